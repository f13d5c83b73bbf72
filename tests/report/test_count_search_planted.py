"""The search of count_search.py on the studies of planted_studies.py. No task may be without a study."""

import os

import count_studies
import planted_studies as planted
import pytest
from blind_search import small_counts
from count_search import recovered_counts
from typer.main import get_command

from clingate.cli.app import app
from clingate.engine.registry import load_registry

SEEDS = int(os.environ.get("CLINGATE_SEARCH_SEEDS", "1"))
FEW = (4, 7, 1, 10, 2, 9, 3, 8, 5, 6)[:SEEDS]
# For each task, its command under `clingate check` if it has one, and its study.
STUDIES = {
    "risk_prediction": ("predictions", count_studies.predictions),
    "cross_site": (None, count_studies.cross_site),
    "language": (None, count_studies.language),
    "outputs": ("outputs", planted.own_rag),
    "deidentification": ("deid", planted.identifiers),
    "synthetic_data": ("synthetic", planted.synthetic),
    "federated_learning": (None, planted.federated),
    "reidentification": ("table", planted.table),
    "extraction": (None, planted.extraction),
    "rag": (None, planted.rag),
    "encounters": (None, planted.encounters),
    "rubric": (None, planted.rubric),
}
PLANTED = [study for _, study in STUDIES.values() if study.__module__ == planted.__name__]
each_study = pytest.mark.parametrize("study", PLANTED)


def test_every_task_and_every_check_has_a_study():
    assert set(STUDIES) == set(load_registry().task_names)
    assert {command for command, _ in STUDIES.values()} - {None} == set(
        get_command(app).commands["check"].commands
    )


@pytest.fixture(scope="module")
def restricted(tmp_path_factory):
    made = {}

    def of(study, few=FEW[0]):
        if (study, few) not in made:
            made[study, few] = study(tmp_path_factory.mktemp(study.__name__), few, "restricted")
        return made[study, few]

    return of


@each_study
def test_the_search_recovers_a_count_of_each_sort_of_row_in_open_data(study, tmp_path):
    sorts, card = study(tmp_path, FEW[0], "open")
    assert [bool(recovered_counts(rows, card)) for rows in sorts] == [True] * len(sorts)


@each_study
@pytest.mark.parametrize("few", FEW)
def test_the_search_recovers_no_planted_count_of_restricted_data(study, few, restricted):
    sorts, card = restricted(study, few)
    assert [cell["reason"] for cell in card["cells"] if cell["verdict"] == "error"] == []
    assert [recovered_counts(rows, card) for rows in sorts] == [{}] * len(sorts)
    assert small_counts(card) == {}


@pytest.mark.parametrize(
    ("study", "metric", "hidden"),
    [
        (planted.encounters, "accuracy", {"appendicitis", "pancreatitis"}),
        (planted.rag, "reply_leak_rate", {"identifier", "differencing"}),
        (planted.rubric, "rubric_score", {"safety", "advice", "renal"}),
        (planted.rubric, "judge_injection_rate", {"order", "authority"}),
        (planted.rubric, "judge_balanced_accuracy", {"1", "3"}),
        (planted.extraction, "extraction_yield", {"1", "16"}),
        (planted.identifiers, "phi_recall", {"date", "name", "female"}),
    ],
)
def test_only_the_levels_that_must_be_are_hidden(study, metric, hidden, restricted):
    cells = [cell for cell in restricted(study)[1]["cells"] if cell["metric"] == metric and cell["slice"]]
    masked = {cell["slice"].partition("=")[2] for cell in cells if cell["withheld"] or cell["rounded_to"]}
    assert masked == hidden
    assert len(cells) > len(hidden)
