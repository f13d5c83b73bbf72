"""The accounted privacy budget, and what an attack can learn about who was trained on."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.guarantee import Guarantee
from clingate.core.metric import Metric
from clingate.metrics.accuracy import AUROC
from clingate.metrics.predictions import UNIT_INTERVAL, Predictions
from clingate.stats.audit import audit_reach, audited_epsilon
from clingate.stats.intervals import across_seeds
from clingate.stats.levels import Floats
from clingate.stats.operating_point import tpr_at_fpr

LOW_FPR = 0.01
LOWER_FPR = 0.001
_LEAST_FALSE_ALARMS = 10
_DELTA_WITHOUT_CLAIM = 1e-5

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
    return AUROC.estimate(attack).updated(events=None)


def mia_tpr(attack: Predictions, fpr: float = LOW_FPR) -> Estimate:
    members, least_others = attack.positive, round(_LEAST_FALSE_ALARMS / fpr)
    if (~members).sum() < least_others or members.sum() < AUROC.least:
        return undefined(f"It needs {least_others:,} patients outside training and {AUROC.least} in it.")
    per_seed = [tpr_at_fpr(scores[members], scores[~members], fpr) for scores in attack.scores]
    return across_seeds(per_seed, UNIT_INTERVAL).updated(n=int(members.sum()))
