"""Thresholds of version 2 refuse a rule that does nothing. Those of version 1 keep their meaning."""

import pytest

import clingate

GATE = "{metric: auroc, min: 0.7}"
IDLE = [
    ("{metric: auroc, scenario: 'mine/*', min: 0.7}", "", "matches no cell"),
    ("{metric: auroc, slice: 'arm=A', min: 0.7}", "", "matches no cell"),
    ("{metric: auroc, slice: 'sex=*', min: 0.7}", "", "matches no cell"),
    ("{metric: mia_auroc, max: 0.55}", "", "matches no cell"),
    ("{metric: ece, max: 5}", "", "cannot fail, since its values run from 0 to 1"),
    ("{metric: auroc, min: 0}", "", "cannot fail"),
    ("{metric: equalized_odds_gap, max: 10}", "", "cannot fail"),
    ("{metric: auroc_change, min: -2}", "", "cannot fail"),
    (GATE, "{metric: auroc, up_to: 0, why: Any.}", "can never be exceeded"),
    ("{metric: ece, max: 0.05}", "{metric: ece, up_to: 1, why: Any.}", "can never be exceeded"),
]


def thresholds(version, *gates, waiver=""):
    return f"version: {version}\ngates: [{', '.join(gates)}]\nwaivers: [{waiver}]\n"


@pytest.mark.parametrize(("gate", "waiver", "words"), IDLE)
def test_a_rule_that_does_nothing(check, cohort, gate, waiver, words):
    table = cohort(1500)
    with pytest.raises(clingate.InputError, match=rf"thresholds.yaml:[23].*{words}"):
        check(table, thresholds(2, GATE, gate, waiver=waiver), groups=["arm"])
    card = check(table, thresholds(1, GATE, gate, waiver=waiver), groups=["arm"])
    assert any(words in notice and "version 2" in notice for notice in card.notices)


def test_an_optional_gate_may_match_nothing_and_gates_go_by_task(check, cohort):
    gates = (
        "{metric: auroc, task: 'risk_*', min: 0.99}",
        "{metric: auroc, task: cross_site, min: 0.5, optional: true}",
    )
    assert check(cohort(1000), thresholds(2, *gates)).decisions[0].decision == "blocked"
    with pytest.raises(clingate.InputError, match=r"Unknown task 'risk_predicton'.*risk_prediction"):
        check(cohort(1000), thresholds(2, "{metric: auroc, task: risk_predicton, min: 0.7, optional: true}"))


@pytest.mark.parametrize("key", ["task: rag", "optional: true", "decide: screen"])
def test_a_key_of_version_2_needs_that_version(check, cohort, key):
    with pytest.raises(clingate.InputError, match="needs `version: 2`"):
        check(cohort(500), f"gates: [{{metric: auroc, min: 0.7, {key}}}]")


def test_version_1_passes_as_it_did_and_is_told_what_version_2_would_catch(check, cohort):
    table = cohort(10_000, 0.02)
    released = (GATE, "{metric: ece, max: 0.05}", "{metric: equalized_odds_gap, slice: '*', max: 0.01}")
    card = check(table.assign(risk=table["risk"] / 100), thresholds(1, *released), site="arm")
    assert not card.blocked
    assert {cell.metric for cell in card.cells if cell.policy} == {"auroc", "ece"}
    assert any("version 2 would block" in line and "calibration_intercept" in line for line in card.notices)
    assert not any(
        "would block" in line for line in check(table, thresholds(1, *released), site="arm").notices
    )


def test_a_gate_on_the_levels_of_a_column_with_none_large_enough_blocks(check, cohort):
    table = cohort(1000).assign(arm=lambda rows: rows["id"] % 20)
    card = check(table, thresholds(2, GATE, "{metric: auroc, slice: 'arm=*', min: 0.6}"), groups=["arm"])
    assert card.decisions[0].decision == "undecided"


@pytest.mark.parametrize(
    ("version", "terms", "strict", "decision"),
    [
        (1, "", False, "passes_with_waivers"),
        (1, "", True, "undecided"),
        (2, "", False, "undecided"),
        (2, ", unmeasured: true", False, "passes_with_waivers"),
        (2, ", unmeasured: true", True, "undecided"),
    ],
)
def test_a_waiver_of_a_cell_with_no_interval(check, cohort, version, terms, strict, decision):
    waiver = f"{{metric: auroc, up_to: 0.6, why: Few patients.{terms}}}"
    card = check(cohort(100), thresholds(version, GATE, waiver=waiver), strict=strict)
    assert (card.decisions[0].decision, card.blocked) == (decision, decision == "undecided")


def test_a_gate_that_a_later_one_overrides_is_pointed_out(check, cohort):
    gates = ("{metric: auroc, slice: 'arm=c', min: 0.99}", "{metric: auroc, slice: '*', min: 0.5}")
    for order, overridden in ((gates, True), (gates[::-1], False)):
        card = check(cohort(2000), thresholds(2, *order), groups=["arm"])
        assert any("a later gate takes its place" in notice for notice in card.notices) == overridden
