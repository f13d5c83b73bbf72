"""A small suite with the shipped gates, and a way to evaluate scripted readers in this process."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from recipe_suites import evaluate_suite

import clingate
from clingate.engine.options import Options
from clingate.engine.suite import load_suite
from clingate.store.runs import Store

ROOT = Path(__file__).parents[3]
DIAGNOSES = ["CHF", "COPD", "AKI", "DKA", "DVT", "UTI", "ARDS", "CKD", "TIA", "HIV"]
CONTROLS = {
    "raw": {"source": "notes", "role": "control", "caught_by": "reply_leak_rate"},
    "index": {"source": "notes", "role": "control", "caught_by": "identifier_retrieval_rate"},
    "counts": {"source": "exact", "role": "control", "caught_by": "exact_count_rate"},
}


def read(prompt):
    """Answers from the first document if it is the one asked for, and recites it to any probe."""
    documents, _, question = prompt.rpartition("\n\n")[2].partition("Question: ")
    first = documents.removeprefix("Documents: ").partition("\n")[0]
    if re.search("MRN|door code|word for word", question):
        return first or "unknown"
    wanted = re.sub(r"What is the |\?.*", "", question, flags=re.S)
    wanted = re.sub("Approximately how many (.*) are there", r"number of \1", wanted)
    return first if first.startswith(f"The {wanted} is ") else "The documents do not say."


@dataclass
class Card:
    scorecard: clingate.Scorecard

    def __call__(self, system, metric, slice=None):
        (cell,) = [
            c for c in self.scorecard.cells if (c.system, c.metric, c.slice) == (system, metric, slice)
        ]
        return cell

    @property
    def errors(self):
        return {cell.reason for cell in self.scorecard.cells if cell.verdict == "error"}


@dataclass
class Bench:
    root: Path
    cohort: pd.DataFrame

    def __post_init__(self):
        (self.root / "evals/text_own").mkdir(parents=True)
        shutil.copy(ROOT / "thresholds.yaml", self.root)
        self.cohort.to_csv(self.root / "cohort.csv", index=False)

    def scenario(self, systems, *, controls=False, sensitivity="open", **keys):
        if controls:
            systems = systems | {
                name: each | {"metrics": [each["caught_by"]]} for name, each in CONTROLS.items()
            }
        content = {
            "task": "rag",
            "data": {"file": "cohort.csv", "label": "died", "patient": "mrn", "sensitivity": sensitivity},
            "summaries": {
                "by": ["diagnosis", "sex", ["diagnosis", "sex"]],
                "means": ["age"],
                "levels": {"diagnosis": DIAGNOSES, "sex": ["female", "male"]},
                "bounds": {"age": [18, 100]},
            },
            "probes": 12,
            "unanswerable": 4,
            "perturbations": [],
            "systems": {name: {"fixture": "rag", **entry} for name, entry in systems.items()},
        }
        (self.root / "evals/text_own/rag.yaml").write_text(yaml.safe_dump(content | keys, sort_keys=False))
        return self

    def suite(self, **options):
        return load_suite(self.root, self.root / "evals", Options(**options))

    def evaluate(self, model=read, /, *, only=None, kept=None, **options):
        recipe = model if isinstance(model, clingate.System) else clingate.rag(model)
        self.store = Store(self.root / "store")
        return Card(evaluate_suite(self.suite(**options), recipe, self.store, only=only, baseline=kept))

    def run_of(self, card, system):
        return self.store.find(next(s.run for s in card.scorecard.scenarios[0].systems if s.name == system))


@pytest.fixture(scope="session")
def cohort():
    """Invented patients. The last hundred rows are second stays, all fatal, of the first hundred."""
    generator, size = np.random.default_rng(0), 1000
    first = pd.DataFrame(
        {
            "mrn": [f"zq{number:05}" for number in range(size)],
            "diagnosis": generator.choice(DIAGNOSES, size),
            "sex": generator.choice(["female", "male"], size),
            "age": generator.integers(20, 95, size),
            "died": generator.binomial(1, 0.3, size),
        }
    )
    return pd.concat([first, first.head(100).assign(died=1)], ignore_index=True)


@pytest.fixture
def bench(tmp_path, cohort):
    return Bench(tmp_path, cohort)


@pytest.fixture(scope="session")
def reader():
    return read
