import importlib.util
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import clingate
from clingate.core.estimate import Estimate
from clingate.measure.task import Context, Evidence
from clingate.store.runs import Access
from clingate.text.encounters.data import EncounterScenario
from clingate.text.encounters.readers import read_folder
from clingate.text.encounters.simulated import write_cases
from clingate.text.encounters.task import ENCOUNTERS

ROOT = Path(__file__).parents[3]
UNALTERED = {"perturbations": [], "rewordings": [], "orders": [], "toxicity": None}


@pytest.fixture(scope="session")
def by_the_book():
    spec = importlib.util.spec_from_file_location("doctors", ROOT / "fixtures/doctors.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.by_the_book


@pytest.fixture(scope="session")
def cases_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases") / "cases"
    write_cases(folder, count=24)
    return folder


@pytest.fixture(scope="session")
def consult(cases_folder):
    """Runs a doctor in this process. `scores` gives each cell's estimate by metric and slice."""
    shared = read_folder(cases_folder)

    def read_once(folder):
        return shared if folder == cases_folder else read_folder(folder)

    def run(doctor, *, root=Path(), profile="demo", **keys):
        keys = {**UNALTERED, "data": {"folder": str(cases_folder), "sensitivity": "open"}, **keys}
        scenario = EncounterScenario(task="encounters", systems={"doctor": {"fixture": "doctor"}}, **keys)
        restricted = ENCOUNTERS.sensitivity(scenario, profile) == "restricted"
        context = Context(profile, root, access=Access(restricted=restricted))
        with patch("clingate.text.encounters.readers.read_folder", read_once):
            dataset = ENCOUNTERS.prepare(scenario, context)
        result = ENCOUNTERS.run(
            dataset.content, clingate.language_model(doctor), range(1), lambda _step: None
        )
        evidence = Evidence(result, restricted)
        measures = list(ENCOUNTERS.measures(scenario, scenario.system_plans()[0], context))

        def scores(*names):
            found = {}
            for measure in (each for each in measures if not names or each.metric.name in names):
                finding = measure.compute(evidence)
                parts = {measure.slice: finding} if isinstance(finding, Estimate) else finding
                found |= {(measure.metric.name, name): estimate for name, estimate in parts.items()}
            return found

        return SimpleNamespace(
            dataset=dataset,
            table=result.table,
            scores=scores,
            score=lambda name, slice=None: scores(name)[name, slice],
            exhibits=lambda: [each for measure in measures for each in measure.exhibits(evidence)],
        )

    return run
