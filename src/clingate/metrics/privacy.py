"""The accounted privacy budget, and what an attack can learn about who was trained on."""

from __future__ import annotations

from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.guarantee import Guarantee
from clingate.core.metric import Metric
from clingate.metrics.accuracy import AUROC
from clingate.metrics.predictions import UNIT_INTERVAL, Predictions
from clingate.stats.intervals import across_seeds
from clingate.stats.operating_point import tpr_at_fpr

LOW_FPR = 0.01
_LEAST_NON_MEMBERS = round(10 / LOW_FPR)

EPSILON_SPENT = Metric(
    name="epsilon_spent",
    dimension="privacy",
    better="lower",
    meaning="The differential-privacy budget of one trained model. Smaller is more private.",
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


def epsilon_spent(guarantee: Guarantee | None) -> Estimate:
    if guarantee is None:
        return unavailable("The system claims no differential privacy.")
    return Estimate(
        value=guarantee.epsilon,
        claimed=guarantee.claimed,
        method=f"{guarantee.accountant} accountant",
        note=f"Delta is {guarantee.delta:g}; the protected unit is {guarantee.unit}.",
    )


def mia_auroc(attack: Predictions) -> Estimate:
    """`attack` has one row for each patient: positive for members, scored higher if they seem so."""
    return AUROC.estimate(attack).updated(events=None)


def mia_tpr(attack: Predictions) -> Estimate:
    members = attack.positive
    if (~members).sum() < _LEAST_NON_MEMBERS or members.sum() < AUROC.least:
        return undefined(
            f"It needs {_LEAST_NON_MEMBERS:,} patients outside training and {AUROC.least} in it."
        )
    per_seed = [tpr_at_fpr(scores[members], scores[~members], LOW_FPR) for scores in attack.scores]
    return across_seeds(per_seed, UNIT_INTERVAL).updated(n=int(members.sum()))
