import importlib.util
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import pytest
from recipe_suites import evaluate_suite, stated_suite

import clingate
from clingate.core.errors import InputError
from clingate.engine.options import Options
from clingate.engine.plan import context_of
from clingate.engine.suite import Suite
from clingate.store.runs import Store
from clingate.text.encounters.readers import read_folder
from clingate.text.encounters.simulated import write_cases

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


@dataclass
class Consultation:
    suite: Suite
    card: clingate.Scorecard

    @cached_property
    def dataset(self):
        (scenario,) = self.suite.scenarios
        return scenario.task.prepare(scenario.spec, context_of(self.suite))

    @property
    def passed(self):
        return {key for key, cell in self.scores().items() if cell.verdict == "pass"}

    def scores(self, *metrics):
        """The cells of these metrics, or of all, by metric and slice."""
        cells = [cell for cell in self.card.cells if not metrics or cell.metric in metrics]
        return {(cell.metric, cell.slice): cell for cell in cells}

    def score(self, metric, slice=None):
        return self.scores()[metric, slice]

    def exhibits(self):
        return self.card.exhibits


@pytest.fixture(scope="session")
def consult(cases_folder, tmp_path_factory):
    """Evaluates a doctor under the shipped gates. An error that ends every case is raised."""
    shared = read_folder(cases_folder)

    def read_once(folder):
        return shared if folder == cases_folder else read_folder(folder)

    def run(doctor, *, root=Path(), profile="demo", only=None, **keys):
        scenario = {"task": "encounters", "systems": {"doctor": {"fixture": "doctor"}}, **UNALTERED}
        scenario |= {"data": {"folder": str(cases_folder), "sensitivity": "open"}, **keys}
        suite = stated_suite({"text_own/belly": scenario}, root=root, options=Options(profile=profile))
        store = Store(tmp_path_factory.mktemp("runs"))
        with patch("clingate.text.encounters.readers.read_folder", read_once):
            card = evaluate_suite(suite, clingate.language_model(doctor), store, only=only)
        if all(cell.verdict == "error" for cell in card.cells):
            raise InputError(card.cells[0].reason)
        return Consultation(suite, card)

    return run
