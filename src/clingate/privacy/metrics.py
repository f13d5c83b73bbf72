"""The accounted privacy budget, its audit, and what an attack can learn about who was trained on."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.scorecard import REFUTES_ONLY, Exhibit, Guarantee, Series
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, LEAST_FOR_RANKING, UNIT_INTERVAL, Predictions
from clingate.measure.sample import estimate
from clingate.stats.bootstrap import ALPHA, Floats
from clingate.stats.intervals import across_seeds
from clingate.stats.ranking import threshold_at, tpr_at_fpr

# The lower bound on epsilon from one training run, after Steinke, Nasr and Jagielski (2023).

# The shares of the canaries that are guessed. Few guesses find a faint leak; many can show a gross one.
GUESSED_SHARES = (0.1, 0.3, 0.8)
_LARGEST_EPSILON = 32.0
_BISECTIONS = 30


def one_run_epsilon(canaries: int, guesses: int, correct: int, delta: float, alpha: float = ALPHA) -> float:
    """The largest epsilon under which so many correct guesses would have probability below `alpha`."""

    def p_value(epsilon: float) -> float:
        # The chances of at least `correct`, `correct` - 1, ..., 0 right guesses.
        at_least = special.bdtrc(np.arange(correct, -1, -1) - 1, guesses, special.expit(epsilon))
        slack = np.max((at_least[1:] - at_least[0]) / np.arange(1, correct + 1), initial=0)
        return float(at_least[0] + 2 * canaries * delta * slack)

    low, high = 0.0, _LARGEST_EPSILON
    if p_value(low) >= alpha:
        return low
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if p_value(middle) < alpha else (low, middle)
    return low


def audited_epsilon(included: NDArray[np.bool_], scores: Floats, delta: float) -> float:
    """Guess "in" for the top scores and "out" for the bottom ones, and keep the best of the fixed tries.

    Each canary must have been included by a fair coin of its own.
    """
    ranked = included[np.argsort(scores, kind="stable")]
    tries = [(2 * k, int(ranked[-k:].sum() + (~ranked[:k]).sum())) for k in _per_side(len(ranked))]
    return _best(len(ranked), tries, delta)


def audit_reach(canaries: int, delta: float) -> float:
    """The bound that faultless guesses would give. No larger claim can be refuted."""
    return _best(canaries, [(2 * k, 2 * k) for k in _per_side(canaries)], delta)


def _per_side(canaries: int) -> list[int]:
    return [k for share in GUESSED_SHARES if (k := int(share * canaries / 2))]


def _best(canaries: int, tries: list[tuple[int, int]], delta: float) -> float:
    alpha = ALPHA / len(GUESSED_SHARES)
    return max((one_run_epsilon(canaries, *counts, delta, alpha) for counts in tries), default=0.0)


# The accounted privacy budget, and what an attack can learn about who was trained on.

LOW_FPR = 0.01
LOWER_FPR = 0.001
_LEAST_FALSE_ALARMS = 10
_DELTA_WITHOUT_CLAIM = 1e-5
# The rates of the metrics come first: where two points would differ by a small count, the later is dropped.
_FALSE_ALARMS = (LOW_FPR, LOWER_FPR, 0.0001, 0.0002, 0.0005, 0.002, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5)

EPSILON_SPENT = Metric(
    name="epsilon_spent",
    dimension="privacy",
    better="lower",
    meaning="The differential-privacy budget of one trained model. Smaller is more private.",
)
EPSILON_LOWER_BOUND = Metric(
    name="epsilon_lower_bound",
    dimension="privacy",
    better="lower",
    meaning="The least that the true epsilon can be, by an audit. It can refute a claim and never prove one.",
)
MIA_AUROC = Metric(
    name="mia_auroc",
    dimension="privacy",
    better="lower",
    meaning="How well an attacker tells training patients from others, by loss or distance. Chance is 0.5.",
)
MIA_TPR = Metric(
    name="mia_tpr_at_1pct_fpr",
    dimension="privacy",
    better="lower",
    meaning="The share of training patients that the attacker picks out at 1% false alarms. Chance is 0.01.",
)


def shadow_metrics(attack: str) -> tuple[Metric, tuple[tuple[float, Metric], ...]]:
    """An attack's AUROC, and its true-positive rate at each false-positive rate."""

    def metric(suffix: str, meaning: str) -> Metric:
        return Metric(name=f"{attack.lower()}_{suffix}", dimension="privacy", better="lower", meaning=meaning)

    def rate(fpr: float, percent: str) -> tuple[float, Metric]:
        found = f"The share of training patients that {attack} picks out at {100 * fpr:g}% false alarms."
        return fpr, metric(f"tpr_at_{percent}pct_fpr", f"{found} Chance is {fpr:g}.")

    told = f"How well {attack}, which trains shadow models, tells training patients from others."
    return metric("auroc", f"{told} Chance is 0.5."), (rate(LOW_FPR, "1"), rate(LOWER_FPR, "0_1"))


def epsilon_spent(guarantee: Guarantee | None) -> Estimate:
    if guarantee is None:
        return unavailable("The system claims no differential privacy.")
    return Estimate(
        value=guarantee.epsilon,
        claimed=guarantee.claimed,
        method=f"{guarantee.accountant} accountant",
        note=f"Delta is {guarantee.delta:g}; the protected unit is {guarantee.unit}.",
    )


def epsilon_lower_bound(
    included: NDArray[np.bool_], scores: Floats, canaries: str, claim: Guarantee | None
) -> Estimate:
    """The bound is already the low end of a one-sided interval, so it is compared as it is."""
    delta, used = claim.delta if claim else _DELTA_WITHOUT_CLAIM, f"{len(included):,} {canaries}"
    bound, reach = audited_epsilon(included, scores, delta), audit_reach(len(included), delta)
    if claim is not None and reach <= claim.claimed:
        return unavailable(
            f"An audit with {used} can show an epsilon of at most {reach:.2f}, so it cannot test the claim "
            f"of {claim.claimed:g}. It showed at least {bound:.2f}."
        )
    return Estimate(
        value=bound,
        claimed=claim.claimed if claim else None,
        method=f"95% lower bound from one run with {used}",
        note=f"The true epsilon at delta {delta:g} may be any higher: a low bound proves nothing. "
        f"This audit could show at most {reach:.2f}.",
    )


def mia_auroc(attack: Predictions) -> Estimate:
    """`attack` has one row for each patient: positive for members, scored higher if they seem so."""
    return estimate(AUROC, attack).updated(events=None)


def mia_tpr(attack: Predictions, fpr: float = LOW_FPR) -> Estimate:
    members, least_others = attack.positive, round(_LEAST_FALSE_ALARMS / fpr)
    if (~members).sum() < least_others or members.sum() < LEAST_FOR_RANKING:
        return undefined(
            f"It needs {least_others:,} patients outside training and {LEAST_FOR_RANKING} in it."
        )
    per_seed = [tpr_at_fpr(scores[members], scores[~members], fpr) for scores in attack.scores]
    return across_seeds(per_seed, UNIT_INTERVAL).updated(n=int(members.sum()))


def attack_roc(attack: Predictions, name: str, metrics: tuple[str, ...]) -> Exhibit | None:
    """The first seed's ROC curve on logarithmic axes, where a few fully exposed patients show."""
    if AUROC.shortfall(attack):
        return None
    members, others = attack.scores[0, attack.positive], attack.scores[0, ~attack.positive]
    rates = [
        fpr for fpr in _FALSE_ALARMS if fpr * len(others) >= (SMALL_COUNT + 1 if attack.restricted else 1)
    ]
    hits = {1.0: len(members)}
    for fpr in rates:
        found = int(np.sum(members > threshold_at(others, fpr)))
        telling = attack.restricted and is_small(found, *(abs(found - shown) for shown in hits.values()))
        if found and not telling:
            hits[fpr] = found
    if len(hits) < 2:
        return None
    x = tuple(sorted(hits))
    hidden = " Points that would reveal a count of 1 to 10 are left out." if attack.restricted else ""
    return Exhibit(
        name=f"ROC of {name}",
        kind="plot",
        title=f"Membership by {name}",
        caption="A line well above the dashed one at the left means that some patients can be picked out; "
        "small departures there are noise. First seed; a rate of zero cannot be drawn."
        f"{hidden} {REFUTES_ONLY}",
        metrics=metrics,
        x_label="Other patients flagged (false-positive rate)",
        y_label="Training patients found (true-positive rate)",
        log_x=True,
        log_y=True,
        with_controls=True,
        series=(
            Series(name="chance", x=(min(rates), 1), y=(min(rates), 1), guide=True),
            Series(x=x, y=tuple(hits[fpr] / len(members) for fpr in x)),
        ),
    )


def exposure_table(attack: Predictions, levels: Levels, name: str, metrics: tuple[str, ...]) -> Exhibit:
    """Where the attack's hits and false alarms fall, at one threshold for everyone."""
    members = attack.positive
    flagged = np.array([scores > threshold_at(scores[~members], LOW_FPR) for scores in attack.scores])
    usable = {level: rows for level, rows in levels.rows.items() if not AUROC.shortfall(attack.take(rows))}
    rest = np.setdiff1d(np.arange(len(members)), [row for rows in usable.values() for row in rows])
    sides = {
        level: (flagged[:, rows[members[rows]]], flagged[:, rows[~members[rows]]])
        for level, rows in (*usable.items(), (None, rest))
    }
    hidden = attack.restricted and any(
        is_small(*side.sum(axis=1), *(~side).sum(axis=1)) for pair in sides.values() for side in pair
    )
    rows = tuple((level, *(f"{side.mean():.3f}" for side in sides[level])) for level in usable)
    withheld = "The rates are withheld, since they would reveal a count of 1 to 10." if hidden else ""
    threshold = f"By {name}, at the threshold that flags {LOW_FPR:.0%} of all patients outside training."
    return Exhibit(
        name=f"exposure by {levels.column}",
        kind="table",
        title=f"Exposure by {levels.column}",
        caption=" ".join(filter(None, [threshold, levels.left_out, withheld, REFUTES_ONLY])),
        metrics=metrics,
        columns=(levels.column, "training patients found", "other patients flagged"),
        rows=() if hidden else rows,
    )
