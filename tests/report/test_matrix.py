"""A box of the matrix shows its worst gate, and never a prettier one."""

import pytest

from clingate.core.estimate import Limits
from clingate.core.scorecard import AppliedWaiver, Policy
from clingate.report.matrix import matrix

GATED = {"gate": Limits(min=0.7), "policy": Policy()}
SCREENED = {"gate": Limits(min=0.7), "policy": Policy(decide="screen"), "verdict": "no_harm_found"}


def box(scorecard, dimension="accuracy"):
    return matrix(scorecard).rows[0].boxes[dimension]


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"verdict": "fail", "blocking": True}, "fails"),
        ({"verdict": "fail", "expected": "It is weak."}, "fails"),
        ({"verdict": "inconclusive", "blocking": True}, "undecided"),
        ({"verdict": "inconclusive", "expected": "It is weak."}, "undecided"),
        ({"verdict": "inconclusive", "policy": Policy(undecided="warn")}, "undecided"),
        ({"verdict": "fail", "waiver": AppliedWaiver(up_to=0.5, why="Known.")}, "waived"),
        ({"verdict": "error", "blocking": True, "value": None}, "no_result"),
    ],
)
def test_an_unmet_gate_displaces_the_main_score(card, cell, fields, state):
    shown = box(card(cell(verdict="pass", **GATED), cell("sensitivity", **GATED | fields)))
    assert (shown.state, shown.cell.metric) == (state, "sensitivity")
    assert shown.counts == {state: 1, "met": 1}


def test_the_main_score_heads_a_box_whose_gates_are_met(card, cell):
    shown = box(card(cell("f1", verdict="pass", **GATED), cell(verdict="pass", **GATED), cell("ppv")))
    assert (shown.state, shown.cell.metric, shown.counts) == ("met", "auroc", {"met": 2})


def test_a_screen_is_never_shown_as_met(card, cell):
    assert box(card(cell(**SCREENED), cell("f1"))).state == "screened"
    assert box(card(cell(**SCREENED), cell("f1", verdict="pass", **GATED))).state == "partly_screened"
    assert box(card(cell("f1", **SCREENED), cell(verdict="pass", **GATED))).state == "partly_screened"


def test_the_slice_nearest_its_limit_is_shown_unless_it_has_no_interval(card, cell):
    sites = [cell(slice=f"site={value}", value=value, **SCREENED) for value in (0.8, 0.72, 0.9)]
    few = cell(slice="site=few", value=0.5, low=None, high=None, method="no interval", **SCREENED)
    assert box(card(few, *sites)).cell.value == 0.72


def test_a_share_scored_heads_a_box_only_if_it_fails(card, cell):
    assert box(card(cell("scored_fraction", verdict="pass", **GATED))).state == "missing"
    assert box(card(cell("scored_fraction", verdict="pass", **GATED), cell())).state == "no_gate"
    assert box(card(cell("scored_fraction", verdict="fail", blocking=True, **GATED), cell())).state == "fails"


def test_a_dimension_is_left_out_only_if_it_applies_to_nothing(card, cell):
    shown = matrix(card(cell()))
    assert "toxicity" not in shown.dimensions
    assert [shown.rows[0].boxes[name].state for name in ("accuracy", "privacy")] == ["no_gate", "missing"]
