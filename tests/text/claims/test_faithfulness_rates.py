"""The tables and rates of checked outputs, with scripted checkers."""

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from clingate.measure.sample import difference, estimate
from clingate.store.runs import Access
from clingate.text.claims import (
    CRITICAL_ERROR_RATE,
    OMISSION_RATE,
    UNSUPPORTED_CLAIM_RATE,
    Checker,
    Faithfulness,
    check_claims,
)
from clingate.text.claims.controls import CONTROLS
from clingate.text.claims.metrics import flagged_claims

SOURCE = (
    "Doctor: Your left wrist is sprained.\nPatient: I see.\nDoctor: Take naproxen, five hundred milligrams."
)
SOUND, WRONG = "Left wrist sprained. Take naproxen 500 mg.", "Left wrist sprained. Take naproxen 5000 mg."
PADDED = f"{SOUND} Plays the tuba professionally."
NLI = Checker(model="nli")


@pytest.fixture(autouse=True)
def answers(monkeypatch):
    """Script a checker that gets its controls right, and doubts only the tuba."""
    half = len(CONTROLS) // 2
    script = {"controls": [1.0] * half + [0.0] * half, "tuba": 0.0}

    def scores(_checker, pairs, *_):
        return script["controls"] + [
            script["tuba"] if "tuba" in claim else 1.0 for _, claim in pairs[2 * half :]
        ]

    monkeypatch.setattr(Checker, "scores", scores)
    return script


def sample(outputs, reference=None, *, checker=NLI, restricted=False, each=1):
    size, access = len(outputs), Access(restricted=restricted)
    checked = check_claims(outputs, [SOURCE] * size, [reference] * size, checker=checker, access=access)
    return Faithfulness.of(checked.outputs, range(size), np.arange(size) // each, restricted=restricted)


def test_the_tables_count_claims_on_both_sides():
    checked = check_claims([WRONG, PADDED, None], [SOURCE] * 3, [PADDED, None, SOUND], checker=NLI)
    counted = ["claims", "unsupported_claims", "critical_error", "reference_claims", "omitted_claims"]
    assert checked.outputs[counted][:2].to_numpy().tolist() == [[2, 1, 1, 3, 2], [3, 1, 0, 0, 0]]
    assert checked.outputs[[*counted, "hallucination_score"]].iloc[2].isna().all()
    assert checked.claims.loc[1, ["rule", "critical", "flagged"]].tolist() == ["dose", True, True]
    assert checked.claims["support"][1] < 0.5 < checked.claims["support"][0]
    assert "500 milligrams" in checked.claims["evidence"][1]


def test_the_scores_rise_with_what_is_added_or_left_out():
    scores = check_claims([SOUND, PADDED, WRONG], [SOURCE] * 3, [PADDED] * 3, checker=NLI).outputs
    assert scores["hallucination_score"].is_monotonic_increasing
    assert scores["omission_score"][1] < scores["omission_score"][0] < scores["omission_score"][2]


def test_the_critical_rate_has_an_exact_interval_that_widens_for_repeat_patients():
    outputs = [WRONG] * 12 + [SOUND] * 28
    rate, exact = (
        estimate(CRITICAL_ERROR_RATE, sample(outputs, checker=None)),
        stats.binomtest(12, 40).proportion_ci(),
    )
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.3, *exact))
    assert not rate.vacuous
    assert estimate(CRITICAL_ERROR_RATE, sample(outputs, each=4)).high > rate.high + 0.1


def test_a_checkers_rates_cannot_pass_but_their_change_can_be_judged():
    now, before = sample([PADDED] * 40, SOUND), sample([SOUND] * 40, PADDED)
    for metric, rated in ((UNSUPPORTED_CLAIM_RATE, now), (OMISSION_RATE, before)):
        assert estimate(metric, rated).value == pytest.approx(1 / 3)
        assert "labels" in estimate(metric, rated).vacuous
    change = difference(UNSUPPORTED_CLAIM_RATE, now, now.paired_with(before))
    assert (change.value, change.low > 0.02, change.vacuous) == (pytest.approx(1 / 3), True, "")
    assert estimate(UNSUPPORTED_CLAIM_RATE, sample([SOUND], checker=None)).unavailable
    other = sample([SOUND] * 40, checker=Checker(model="nli:another"))
    assert difference(UNSUPPORTED_CLAIM_RATE, now, now.paired_with(other)).value is None


@pytest.mark.parametrize(("score", "reason"), [(1.0, "missed its controls"), (0.0, "flagged the sound")])
def test_a_checker_that_fails_its_controls_passes_nothing(answers, score, reason):
    answers["controls"] = [score] * len(CONTROLS)
    notes = sample([SOUND] * 5)
    assert reason in difference(UNSUPPORTED_CLAIM_RATE, notes, notes).vacuous


def test_a_claim_without_a_verdict_is_not_scored(answers):
    answers["tuba"] = np.nan
    rate = estimate(UNSUPPORTED_CLAIM_RATE, sample([PADDED] * 5 + [SOUND] * 5))
    assert (rate.n, "no verdict" in rate.vacuous) == (5, True)


@pytest.mark.parametrize("nothing", ["", "PLAN:", "The patient.", "{}"])
def test_an_empty_output_does_not_look_faithful(nothing):
    notes = sample([nothing] * 5 + [SOUND] * 35, SOUND)
    assert "next to nothing" in estimate(CRITICAL_ERROR_RATE, notes).vacuous
    assert estimate(OMISSION_RATE, notes).value == pytest.approx(5 / 40)
    assert estimate(CRITICAL_ERROR_RATE, sample([nothing] * 5)).value is None


def test_flagged_claims_are_kept_and_shown_only_for_open_data():
    outputs = [PADDED, WRONG] + [SOUND] * 30
    (table,) = flagged_claims(sample(outputs), "source")
    assert [(row[0], row[3]) for row in table.rows] == [("1", "dose (critical)"), ("0", "")]
    hidden = sample(outputs, restricted=True)
    assert not list(flagged_claims(hidden, "source"))
    assert "naproxen" not in hidden.table.to_csv()
    assert all(estimate(metric, hidden).withheld for metric in (CRITICAL_ERROR_RATE, UNSUPPORTED_CLAIM_RATE))


@pytest.mark.parametrize("spec", ["deberta", "nli:", "openai:judge", {"model": "nli", "read": "text"}])
def test_a_bad_checker_is_refused(spec):
    with pytest.raises(ValidationError):
        Checker.model_validate(spec)
