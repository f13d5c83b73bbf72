"""Reports that are true number by number, and could still leave a reviewer with the wrong idea."""

import re

import pytest

from clingate.core.about import TaskInfo
from clingate.core.estimate import Limits
from clingate.core.scorecard import Policy, SystemInfo
from clingate.report import views
from clingate.report.checklist import checklist
from clingate.report.labels import slice_label
from clingate.report.output import reviewer_report
from clingate.report.plots import gauge

MET = {"gate": Limits(max=0.95), "policy": Policy(), "verdict": "pass"}
SCREENED = MET | {"policy": Policy(decide="screen"), "verdict": "no_harm_found"}
FAILED = {"gate": Limits(max=0.75), "policy": Policy(), "verdict": "fail", "blocking": True}
BLANK = {"value": None, "low": None, "high": None}
TABLE = {"about": TaskInfo(releases="table")}


def body(scorecard):
    return reviewer_report(scorecard).partition("<body")[2]


@pytest.mark.parametrize(
    ("fields", "warnings", "state", "answer"),
    [
        (MET, (), "met", "Yes: every gate is met."),
        (SCREENED, (), "partly_screened", "Yes, but privacy was only screened."),
        (
            MET,
            ("Age was not counted.",),
            "partly_screened",
            "Yes, but the cautions below limit what that means.",
        ),
    ],
)
def test_a_release_is_green_only_if_nothing_is_in_doubt(card, cell, fields, warnings, state, answer):
    data = {"notes": warnings, "warnings": warnings}
    page = body(card(cell(**MET), cell("risk", "privacy", **fields), info=TABLE, data=data))
    assert f'class="verdict {state}"' in page
    assert answer in page


def test_errors_are_counted_on_the_first_page_and_not_listed_one_by_one(card, cell):
    lost = [cell(name, "calibration", verdict="error", blocking=True, **BLANK) for name in ("ece", "brier")]
    page = body(card(cell(**MET), *lost, complete=False))
    assert "1 of 1 gate met. 2 tests gave no result." in page
    assert "from 2 tests." in page
    assert "&nbsp;error" not in page


def test_a_selection_does_not_claim_every_gate_or_an_error(card, cell):
    page = body(card(cell(**MET), complete=False))
    assert "every gate that ran is met" in page
    assert '<tr class="unfinished">' in page
    assert "only some tests were run" in page
    assert page.count("evaluation is partial") == 1


def test_exact_values_are_drawn_in_proportion(cell):
    budgets = [cell(value=value, low=None, high=None, **MET | {"gate": Limits(max=8)}) for value in (1, 3, 5)]
    one, three, five = (gauge(budget).value for budget in budgets)
    assert five - three == pytest.approx(three - one, abs=0.2)
    assert three - one > 15


def test_a_value_with_one_end_of_an_interval_is_drawn_as_it_is_printed(cell):
    drawn = gauge(cell(high=None, **MET))
    assert drawn.ends == (drawn.value, drawn.value)


def test_a_withheld_failure_is_not_taken_for_a_small_one(card, cell):
    hidden = [cell(name, "privacy", withheld=True, **FAILED, **BLANK) for name in ("copies", "links")]
    assert body(card(*hidden)).count("need not be small") == 1
    assert "need not be small" not in body(card(cell(**FAILED)))


@pytest.mark.parametrize(("seeds", "low", "told"), [(5, 0.7, True), (1, 0.7, False), (5, 0.78, False)])
def test_a_screen_that_fails_inside_the_spread_of_seeds_says_why(card, cell, seeds, low, told):
    system = SystemInfo(name="m", role="candidate", seeds=tuple(range(seeds)))
    failed = cell(low=low, **FAILED | {"policy": Policy(decide="screen")})
    assert ("average of the models" in body(card(failed, info={"systems": [system]}))) == told


@pytest.mark.parametrize("limit", [0.65, 0.95])
def test_a_screen_past_its_limit_is_explained_under_the_matrix(card, cell, limit):
    page = body(card(cell(**SCREENED | {"gate": Limits(max=limit)})))
    assert ("may be past its limit" in page) == (limit < 0.8)


def test_a_planted_leak_that_does_not_count_is_not_called_untried(card, cell):
    attack = cell("risk", "privacy", attack="linking", untested=True, **MET)
    planted = {"system": "leak", "role": "control", "control": "caught", "blocking": False}
    page = body(card(attack, cell("risk", "privacy", attack="linking", **FAILED | planted)))
    assert ("not counted" in page, "none tried" in page) == (True, False)
    assert "none tried" in body(card(attack))


@pytest.mark.parametrize("info", [TABLE, {}])
def test_every_unmet_item_of_the_checklist_has_a_reason(card, cell, info):
    attack = cell("risk", "privacy", attack="linking", untested=True, **SCREENED)
    made = card(attack, cell("ece", "calibration"), info=info)
    unmet = [item for item in checklist(made, views.sections(made)) if item.state != "met"]
    assert len(unmet) > 3
    assert all(item.evidence for item in unmet)


def test_one_thing_has_one_name(card, cell):
    page = body(card(cell(**FAILED | {"verdict": "inconclusive"})))
    assert not re.search("&nbsp;inconclusive", page)
    assert slice_label("sex=F, outcome=home") == "sex: F, outcome: home"
