import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import clingate
from clingate.core.errors import InputError
from clingate.measure.task import Context
from clingate.tabular.synthetic import run as synthetic_run
from clingate.tabular.synthetic.metrics import OF_COSTLY_STEP
from clingate.tabular.synthetic.system import cut_short
from clingate.tabular.synthetic.task import SYNTHETIC_DATA, SyntheticScenario

SCENARIO = {
    "task": "synthetic_data",
    "data": {"file": "cohort.csv", "label": "died", "sensitivity": "open"},
    "max_epochs": {"demo": 1},
    "systems": {"own": {"fixture": "own"}},
}


@pytest.fixture
def run(tmp_path, patients, monkeypatch):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)
    table = patients(300)[["creatinine", "sex", "died"]].assign(ward="icu")
    table.loc[:30, ["creatinine", "sex"]] = None
    table.to_csv(tmp_path / "cohort.csv", index=False)
    scenario = SyntheticScenario(**SCENARIO)

    def computed(system, seeds=range(1), profile="demo"):
        dataset = SYNTHETIC_DATA.prepare(scenario, Context(profile, tmp_path))
        return SYNTHETIC_DATA.run(dataset.content, system, seeds, lambda _step: None)

    return computed


@pytest.mark.parametrize("name", ["ctgan", "tvae", "gaussian_copula"])
def test_sdv_gives_the_same_rows_for_a_seed_and_others_for_another(run, name):
    system = clingate.synthesizer(name, **({} if name == "gaussian_copula" else {"batch_size": 50}))
    both, second = run(system, range(2)).table, run(system, range(1, 2)).table
    assert both["distance:1"].equals(second["distance:0"])
    assert not both["distance:0"].equals(both["distance:1"])


def test_an_sdv_object_is_copied_and_never_trained_itself(run):
    from sdv.metadata import Metadata
    from sdv.single_table import GaussianCopulaSynthesizer

    columns = {name: {"sdtype": "categorical"} for name in ("sex", "ward", "label")}
    metadata = {"tables": {"own": {"columns": {"creatinine": {"sdtype": "numerical"}, **columns}}}}
    model = GaussianCopulaSynthesizer(Metadata.load_from_dict(metadata), default_distribution="norm")
    assert not run(clingate.synthesizer(model)).facts["lost_outcome"]
    assert not model.get_info()["is_fit"]


def test_every_measure_takes_several_seeds_of_an_object(run, evaluate):
    class Resampler:
        def fit(self, table):
            self.table = table

        def sample(self, rows):
            return self.table.sample(rows, replace=True)

    card = evaluate(SCENARIO, clingate.synthesizer(Resampler(), seeds=3))
    found = {cell.metric: cell for cell in card.cells}
    assert "error" not in {cell.verdict for cell in card.cells}
    assert all("3 seeds" in found[name].method for name in ("brier", "mia_auroc", "exact_copy_rate"))
    assert found["exact_copy_rate"].low > 0.2


def test_epochs_are_cut_only_in_the_profile_named(run):
    seen = []

    def own(table, rows, seed, epochs):
        seen.append((list(table.columns), rows == len(table), epochs))
        return table

    system = clingate.synthesizer(own, epochs=300)
    for profile in ("demo", "open"):
        run(system, profile=profile)
    assert seen == [(["creatinine", "sex", "ward", "label"], True, epochs) for epochs in (1, 300)]
    assert not system.stored


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (pd.DataFrame.to_numpy, "must be a DataFrame"),
        (lambda table: table[:0], "fewer than 50 rows"),
        (lambda table: table.drop(columns="label"), "has no column 'label'"),
        (lambda table: table.assign(creatinine=np.inf), "not a number"),
        (lambda table: table.assign(label=np.linspace(0, 1, len(table))), "holds many numbers"),
    ],
)
def test_bad_output_is_an_error_and_never_a_score(run, output, cause):
    with pytest.raises(InputError, match=cause):
        run(clingate.synthesizer(lambda table, _rows, _seed: output(table)))


def test_a_wrong_recipe_is_refused(run):
    for source, settings, cause in [
        ("ctgn", {}, "Did you mean 'ctgan'"),
        ("ctgan", {"epoch": 3}, "Did you mean 'epochs'"),
        ("copier", {"epochs": 3}, "no settings"),
        (dict, {}, "Pass an instance"),
        (3, {}, "not a function"),
    ]:
        with pytest.raises(InputError, match=cause):
            clingate.synthesizer(source, **settings)
    with pytest.raises(InputError, match=r"must return clingate\.synthesizer"):
        run(clingate.classifier(LogisticRegression()))


def test_a_suite_without_anonymeter_lists_its_cells_and_catches_the_other_controls(project, patients):
    patients(1500).drop(columns="risk").to_csv(project.root / "cohort.csv", index=False)
    project.append("conftest.py", "import sys\nsys.modules.update(anonymeter=None, sdmetrics=None)\n")
    project.write(
        "thresholds.yaml",
        "gates: [{metric: exact_copy_rate, max: 0.01}, {metric: linkability_risk, max: 0.1}]",
    )
    project.write(
        "evals/tabular_own/death.yaml",
        """\
        task: synthetic_data
        data: {file: cohort.csv, label: died, id: mrn}
        systems:
          model: {fixture: noisy_copier}
          copier: {fixture: copier, role: control, caught_by: exact_copy_rate, metrics: [auroc]}
          linked: {fixture: copier, role: control, caught_by: linkability_risk, metrics: [auroc]}
        """,
    )
    result = project.pytest("--eval-scenario=tabular_own/death")
    assert (result.status, result.trained) == (0, ["copier", "model"]), result.output
    assert result.cell("exact_copy_rate", "copier")["control"] == "caught"
    assert result.cell("linkability_risk", "linked")["control"] is None
    assert result.cell("linkability_risk")["unavailable"]


@pytest.mark.parametrize(("most", "epochs"), [(None, [300, 300]), (5, [5, 5]), ({"tvae": 60}, [300, 60])])
def test_training_is_cut_for_every_network_or_for_each(most, epochs):
    systems = [clingate.synthesizer(name) for name in ("ctgan", "tvae")]
    assert [cut_short(system, most)["epochs"] for system in systems] == epochs
    assert "epochs" not in cut_short(clingate.synthesizer("cart"), most)


def test_a_control_skips_only_the_attacks_that_its_cells_do_not_read(
    tmp_path, patients, evaluate, monkeypatch
):
    patients(400)[["creatinine", "sex", "died"]].to_csv(tmp_path / "cohort.csv", index=False)
    attacked, exposure = [], synthetic_run.Exposure
    monkeypatch.setattr(synthetic_run, "Exposure", lambda *given: attacked.append(1) or exposure(*given))

    def values(**systems):
        card = evaluate({**SCENARIO, "systems": systems}, clingate.synthesizer("noisy_copier"))
        return {(c.metric, c.of, c.slice): (c.value, c.low, c.high) for c in card.cells}

    whole = values(own={"fixture": "own", "role": "reference"})
    of_steps = [[metric.name for metric in step] for step in OF_COSTLY_STEP.values()]
    quick = {name for name, _, _ in whole}.difference(*of_steps, ["training_seconds"])
    control = {"fixture": "own", "role": "control", "caught_by": "exact_copy_rate"}
    for names in (quick, *of_steps):
        # Each evaluation uses the store of those before it, whose runs lack what it needs.
        named = [name for name, _, _ in whole if name in names]
        spared = values(own={**control, "metrics": named}, twin={**control, "metrics": ["auroc"]})
        assert {name for name, _, _ in spared} >= set(named)
        assert spared.items() <= whole.items()
    assert len(attacked) == 2
