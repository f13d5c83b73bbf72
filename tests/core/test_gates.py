import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clingate.core.estimate import Estimate, Limits, Projection, unavailable, undefined
from clingate.core.gating import Subject, as_control, judge
from clingate.core.sentences import number
from clingate.core.thresholds import Address, Thresholds

TODAY = datetime.date(2027, 1, 1)


def between(low, high, **fields):
    return Estimate(value=(low + high) / 2, low=low, high=high, n=1000, **fields)


def decide(estimate, *gates, waivers=(), slice=None, wrapper=False, **subject):
    rules = {"gates": gates, "waivers": [{"why": "Known.", **waiver} for waiver in waivers]}
    thresholds = Thresholds(
        **{key: [{"metric": "m", **rule} for rule in found] for key, found in rules.items()}
    )
    address = Address("demo", "tabular_dp/mortality", "dp", "m", slice=slice, wrapper=wrapper)
    return judge(Subject(address, "accuracy", **subject), estimate, thresholds, TODAY)


@pytest.mark.parametrize(
    ("estimate", "gate", "verdict", "blocking"),
    [
        (between(0.70, 0.80), {"min": 0.7}, "pass", False),
        (between(0.60, 0.69), {"min": 0.7}, "fail", True),
        (between(0.69, 0.80), {"min": 0.7}, "inconclusive", True),
        (between(0.60, 0.70), {"min": 0.7}, "inconclusive", True),
        (between(0.69, 0.80), {"min": 0.7, "undecided": "warn"}, "inconclusive", False),
        (between(0.60, 0.69), {"min": 0.7, "undecided": "warn"}, "fail", True),
        (between(0.69, 0.80), {"min": 0.7, "decide": "estimate"}, "pass", False),
        (between(0.60, 0.72), {"min": 0.7, "decide": "estimate"}, "fail", True),
        (between(0.7, 1.3), {"min": 0.8, "max": 1.2}, "inconclusive", True),
        (between(1.21, 1.3), {"min": 0.8, "max": 1.2}, "fail", True),
        (undefined("Too few."), {"min": 0.7}, "not_estimable", True),
        (Estimate(value=0.9, thin=True), {"min": 0.7}, "not_estimable", True),
        (Estimate(value=0.9, thin=True), {"min": 0.7, "decide": "estimate"}, "pass", False),
        (undefined("Too few."), {"min": 0.7, "decide": "estimate"}, "not_estimable", True),
        (undefined("Too few."), {"min": 0.7, "undecided": "warn"}, "not_estimable", False),
        (Estimate(value=0.8 - 0.75, low=0, high=1), {"max": 0.05, "decide": "estimate"}, "pass", False),
        (Estimate(value=8.0), {"max": 8}, "pass", False),
        (Estimate(value=8 + 1e-14), {"max": 8}, "fail", True),
        (Estimate(value=3.2, claimed=3), {"max": "claimed"}, "fail", True),
        (Estimate(value=2.9, claimed=3), {"max": "claimed"}, "pass", False),
        (Estimate(value=2.9), {"max": "claimed"}, "reported", False),
        (Estimate(value=2.9), {"max": "claimed", "system": "dp"}, "not_estimable", True),
        (Estimate(), {"max": "claimed"}, "not_estimable", True),
        (unavailable("No claim."), {"max": 8}, "reported", False),
        (unavailable("No claim."), {"max": 8, "system": "dp"}, "not_estimable", True),
        (between(0, 0.1), {"min": 0.7, "scenario": "text_*/*"}, "reported", False),
    ],
)
def test_verdicts(estimate, gate, verdict, blocking):
    cell = decide(estimate, gate)
    assert (cell.verdict, cell.blocking) == (verdict, blocking)


@given(st.lists(st.integers(0, 20), min_size=4, max_size=4))
def test_an_interval_passes_only_if_every_point_does_and_fails_only_if_none_does(numbers):
    (low, high), (least, most) = sorted(numbers[:2]), sorted(numbers[2:])
    inside = [least <= point <= most for point in range(low, high + 1)]
    expected = "pass" if all(inside) else "inconclusive" if any(inside) else "fail"
    assert Limits(min=least, max=most).verdict(between(low, high)) == expected


def test_the_last_matching_gate_wins():
    assert decide(between(0.7, 0.8), {"min": 0.9}, {"min": 0.6, "system": "d*"}).verdict == "pass"
    assert decide(between(0.7, 0.8), {"min": 0.9}, {"min": 0.6, "profile": "open"}).verdict == "fail"


@pytest.mark.parametrize(
    ("pattern", "slice", "wrapper", "covered"),
    [
        (None, "race=black", False, False),
        (None, "race", True, True),
        ("race=*", "race=black", False, True),
        ("*", None, False, False),
        ("whole", None, True, True),
        ("whole", "race=black", True, False),
        ("age=[18, 45)", "age=[18, 45)", False, True),
    ],
)
def test_which_slices_a_gate_covers(pattern, slice, wrapper, covered):
    cell = decide(between(0, 0.1), {"min": 0.7, "slice": pattern}, slice=slice, wrapper=wrapper)
    assert cell.blocking == covered


@pytest.mark.parametrize(
    ("estimate", "gate", "waiver", "remark"),
    [
        (between(0.15, 0.25), {"max": 0.1}, {"up_to": 0.2}, None),
        (between(0.15, 0.25), {"max": 0.1}, {"up_to": 0.2, "until": TODAY}, None),
        (between(0.15, 0.25), {"max": 0.1}, {"up_to": 0.19}, "reaches only to 0.19"),
        (between(0.15, 0.25), {"max": 0.1}, {"up_to": 0.3, "until": "2026-12-31"}, "expired on 2026-12-31"),
        (between(0.6, 0.64), {"min": 0.7}, {"up_to": 0.6}, None),
        (between(0.5, 0.64), {"min": 0.7}, {"up_to": 0.6}, "reaches only"),
        (between(0.7, 0.78), {"min": 0.8, "max": 1.2}, {"up_to": 1.5}, "reaches only"),
        (undefined("Too few."), {"max": 0.1}, {"up_to": 0.2}, None),
    ],
)
def test_waivers(estimate, gate, waiver, remark):
    cell = decide(estimate, gate, waivers=[waiver])
    assert cell.verdict != "pass"
    assert (cell.blocking, cell.waiver is None) == (remark is not None,) * 2
    assert (remark or "") in cell.reason


def test_a_reference_is_only_reported():
    assert decide(between(0, 0.1), {"min": 0.7}, role="reference").verdict == "reported"


@pytest.mark.parametrize(
    ("estimate", "gates", "control"),
    [
        (between(0.9, 1.0), [{"max": 0.55}], "caught"),
        (between(0.4, 0.5), [{"max": 0.55}], "missed"),
        (between(0.5, 0.6), [{"max": 0.55, "undecided": "warn"}], "missed"),
        (between(0.9, 1.0), [], "missed"),
    ],
)
def test_a_control_must_fail_its_gate_whatever_the_waivers(estimate, gates, control):
    (cell,) = as_control([decide(estimate, *gates, waivers=[{"up_to": 1}], role="control", catches=True)])
    assert (cell.control, cell.blocking, cell.waiver) == (control, control == "missed", None)


def test_a_failure_is_one_sentence_with_all_its_figures():
    assert decide(between(0.5, 0.6), {"min": 0.7, "basis": "convention"}).reason == (
        "m is 0.550 (95% interval 0.500 to 0.600, n = 1,000), below the minimum of 0.7 (basis: convention)."
    )


def test_an_inconclusive_gate_says_how_much_data_would_decide_it():
    outlook = (Projection(2, 0.69, 0.75), Projection(5, 0.705, 0.735))
    assert (
        "about 5 times the test data (n near 5,000)"
        in decide(between(0.68, 0.76, outlook=outlook), {"min": 0.7}).reason
    )


def test_rounding_never_hides_which_side_of_a_limit_a_value_is():
    assert number(0.69996, Limits(min=0.7)) == "0.69996"
    assert number(-1e-17) == "0.000"


def test_restricted_numbers_that_reveal_a_small_count_are_gated_but_not_shown():
    estimate = between(0.9, 1.0, withheld=True, events=7)
    hidden = decide(estimate, {"min": 0.99, "decide": "estimate"}, restricted=True)
    assert (hidden.verdict, hidden.value, hidden.low, hidden.events) == ("fail", None, None, None)
    assert "0.95" not in hidden.model_dump_json()
    assert decide(estimate, {"min": 0.5}).value == 0.95


def test_a_waiver_for_a_named_source_does_not_reach_other_data():
    failing, gate = between(0.5, 0.6), {"min": 0.7}
    assert decide(failing, gate, waivers=[{"up_to": 0.5, "data": "support2"}]).blocking
    assert not decide(failing, gate, waivers=[{"up_to": 0.5, "data": "own"}]).blocking
