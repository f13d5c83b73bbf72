"""The report on a table that is up for release, and its forest plot."""

import base64
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from clingate.core.about import Requirement, TaskInfo
from clingate.core.estimate import Limits
from clingate.core.scorecard import AppliedWaiver, Exhibit, Policy, Series
from clingate.report import decisions, views
from clingate.report.checklist import checklist, guidelines
from clingate.report.output import reviewer_report, summary
from clingate.report.plots import line_plot
from clingate.report.terminal import score_matrix

ABOUT = TaskInfo(
    releases="table",
    checklist=(
        Requirement(asks="Classes were counted", metrics=("class_size",), advice="Name the columns."),
    ),
    not_applicable={"robustness": "A table has no inputs."},
)
MET = {"gate": Limits(max=0.95), "policy": Policy(), "verdict": "pass"}
SCREENED = MET | {"policy": Policy(decide="screen"), "verdict": "no_harm_found"}
FAILED = MET | {"verdict": "fail", "blocking": True}
WAIVED = MET | {"verdict": "fail", "waiver": AppliedWaiver(up_to=1, why="Agreed.")}


@pytest.mark.parametrize(
    ("privacy", "sentence"),
    [
        ([MET], "This table may be released"),
        ([SCREENED], "This table may be released, though privacy was only screened"),
        ([MET, SCREENED], "This table may be released, though privacy was in part only screened"),
        ([WAIVED], "This table may be released if you accept the gates that are not met"),
        ([FAILED], "This table may not be released"),
        ([FAILED | {"verdict": "inconclusive"}], "This table may not be released on this evidence"),
        ([{}], "No gate judged whether this table may be released without exposing anyone"),
    ],
)
def test_every_output_says_whether_the_table_may_be_released(card, cell, privacy, sentence):
    cells = [cell(**MET), *(cell("class_size", "privacy", **fields) for fields in privacy)]
    made = card(*cells, info={"about": ABOUT})
    assert decisions.release(made) == sentence
    assert all(sentence in write(made) for write in (summary, reviewer_report))
    # The page's own answer is a yes or a no, and it adds the sentence only where that says more.
    page = reviewer_report(made).partition("<body")[2]
    assert (sentence in page) == sentence.startswith("No gate")
    assert ("Yes, but privacy was only screened." in page) == ("screened" in sentence)
    assert sentence in " ".join(score_matrix(made).split())
    assert "May this table be released?" in reviewer_report(made)
    assert not re.search("Model evaluation|May this ship|Validation checklist", reviewer_report(made))
    assert "be released" not in reviewer_report(card(*cells))


def test_nothing_is_released_by_a_partial_or_faulty_evaluation(card, cell):
    made = card(cell("class_size", "privacy", **MET), info={"about": ABOUT})
    assert decisions.release(made.model_copy(update={"complete": False})) == ""
    assert "may not be released" in decisions.release(made.with_problem("It holds identifiers."))


def test_the_checklist_is_a_releases(card, cell):
    def items(*cells):
        made = card(*cells, info={"about": ABOUT})
        sections = views.sections(made)
        assert not list(guidelines(sections))
        assert views.coverage(sections[0], "robustness").state == "inapplicable"
        return {item.asks.split(",")[0]: item for item in checklist(made, sections)}

    asked = ("Classes were counted", "Each attack found a leak that was planted for it")
    asked += ("Each limit on privacy was decided",)
    sound = items(cell("class_size", "privacy", attack="linking", **MET), cell("ece", "calibration"))
    assert {sound[asks].state for asks in asked} == {"met"}
    assert not re.search("perturbation|external|Subgroups|calibration", " ".join(sound))
    weak = items(cell("risk", "privacy", attack="linking", untested=True, **SCREENED))
    assert {weak[asks].state for asks in asked} == {"not met"}
    assert "Name the columns." in weak[asked[0]].evidence


@pytest.mark.parametrize("ratios", [(0.54, 1.02), (0.1, 30), (1e-4, 1e3)])
def test_a_forest_plot_puts_ratios_where_its_labels_say(ratios):
    ends = {"low": tuple(ratio / 1.3 for ratio in ratios), "high": tuple(ratio * 1.3 for ratio in ratios)}
    series = (Series(name="real", x=(0, 1), y=ratios, **ends), Series(x=(0,), y=(1,), guide=True))
    forest = Exhibit(name="f", kind="plot", title="", series=series, x_names=("<arm>", "age"), log_y=True)
    parts = list(ET.fromstring(base64.b64decode(line_plot([forest, forest]))).iter())
    ticks = [(float(part.get("x")), np.log(float(part.text))) for part in parts if part.get("class") == "x"]
    inside = next(part for part in parts if part.get("clip-path"))
    marks = [float(part.get("d")[1:].split()[0]) for part in inside if part.get("class") == "mark"]
    read = np.exp(np.polyval(np.polyfit(*zip(*ticks, strict=True), 1), marks))
    assert read == pytest.approx(ratios, rel=0.01)
    assert [part.text for part in parts if part.get("class") == "y"] == ["<arm>", "age"]
