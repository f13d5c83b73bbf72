import shutil

import pytest

FIXTURES = '''

class Fragile(LogisticRegression):
    """Does what the file `fault` says, once. Its fit depends on the seed and on a module of the user's."""

    def fit(self, inputs, labels):
        import os, signal, time
        import numpy as np
        from lab.settings import ROWS

        with open("fits.log", "a") as log:
            print(os.getpid(), file=log)
        try:
            # Not spelt out, or it would count as an input that has gone.
            os.rename("FAULT".lower(), "happened")
        except FileNotFoundError:
            pass
        else:
            exec(open("happened").read())
        rows = np.random.default_rng(self.random_state).choice(len(labels), ROWS)
        return super().fit(np.asarray(inputs)[rows], np.asarray(labels)[rows])


@pytest.fixture(scope="session")
def fragile():
    return clingate.classifier(Fragile())
'''
SCENARIO = """\
task: risk_prediction
data: {file: cohort.csv, label: died, id: mrn}
perturbations: [noise]
shadow_models: 4
systems:
  first: {fixture: logistic, role: reference, metrics: [auroc]}
  model: {fixture: fragile, seeds: 3}
"""


@pytest.fixture(scope="session")
def new_fragile(new_suite, patients):
    """Makes a suite whose second system can be told to meet a fault."""

    def make():
        suite = new_suite()
        for folder in (suite.root / "evals").glob("*/"):
            shutil.rmtree(folder)
        patients(1000).drop(columns=["risk", "hospital"]).to_csv(suite.root / "cohort.csv", index=False)
        suite.append("fixtures/models.py", FIXTURES)
        suite.write("lab/settings.py", "ROWS = 400\n")
        suite.write("evals/tabular_own/death.yaml", SCENARIO)
        suite.write("thresholds.yaml", "version: 1\ngates: [{metric: auroc, min: 0.7}]\n")
        return suite

    return make


@pytest.fixture
def fragile(new_fragile):
    return new_fragile()


@pytest.fixture(scope="session")
def undisturbed(new_fragile):
    result = new_fragile().pytest()
    assert result.status == 0, result.output
    return result
