"""The accounted privacy budget, its audit, and what an attack can learn about who was trained on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.core.advice import advised
from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.scorecard import REFUTES_ONLY, Exhibit, Guarantee, Series
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, LEAST_FOR_RANKING, UNIT_INTERVAL, Predictions
from clingate.measure.sample import estimate
from clingate.measure.task import Evidence, Finding, FurtherRun, Measure
from clingate.measure.wrappers import Read, overall
from clingate.stats.bootstrap import ALPHA, Floats
from clingate.stats.intervals import across_seeds
from clingate.stats.ranking import threshold_at, tpr_at_fpr

# The shares of the canaries that are guessed. Few guesses find a faint leak; many can show a gross one.
_GUESSED_SHARES = (0.1, 0.3, 0.8)
_LARGEST_EPSILON = 32.0
_BISECTIONS = 30


LOW_FPR = 0.01
_LEAST_FALSE_ALARMS = 10
_DELTA_WITHOUT_CLAIM = 1e-5
# The rates of the metrics come first: where two points would differ by a small count, the later is dropped.
_FALSE_ALARMS = (LOW_FPR, 0.001, 0.0001, 0.0002, 0.0005, 0.002, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5)

EPSILON_SPENT = Metric(
    name="epsilon_spent",
    label="privacy budget spent (epsilon)",
    kind="budget",
    dimension="privacy",
    better="lower",
    bounds=(0, math.inf),
    meaning="The differential-privacy budget of one trained model. Smaller is more private.",
)
EPSILON_LOWER_BOUND = Metric(
    name="epsilon_lower_bound",
    label="audited lower bound on epsilon",
    kind="audit",
    dimension="privacy",
    better="lower",
    bounds=(0, _LARGEST_EPSILON),
    meaning="The least that the true epsilon can be, by an audit. It can refute a claim and never prove one.",
)


def epsilon_spent(guarantee: Guarantee | None) -> Estimate:
    """Give the epsilon that the accountant found, beside the one that was claimed."""
    if guarantee is None:
        return unavailable("The system claims no differential privacy.")
    return Estimate(
        value=guarantee.epsilon,
        claimed=guarantee.claimed,
        method=f"{guarantee.accountant} accountant" if guarantee.accountant else "declared, not verified",
        note=f"Delta is {guarantee.delta:g}; the protected unit is {guarantee.unit}.",
    )


def epsilon_lower_bound(
    included: NDArray[np.bool_], scores: Floats, canaries: str, claim: Guarantee | None
) -> Estimate:
    """Bound epsilon from one training with canaries, after Steinke, Nasr and Jagielski (2023).

    The bound is already the low end of a one-sided interval, so it is compared as it is.
    """
    delta, used = claim.delta if claim else _DELTA_WITHOUT_CLAIM, f"{len(included):,} {canaries}"
    bound, reach = audited_epsilon(included, scores, delta), audit_reach(len(included), delta)
    if claim is not None and reach <= claim.claimed:
        reason = advised(
            f"An audit with {used} can show an epsilon of at most {reach:.2f}, so it cannot test the claim "
            f"of {claim.claimed:g}. It showed at least {bound:.2f}.",
            "Use more canaries, of which there can be one for each training patient, or claim less.",
        )
        return undefined(reason).updated(claimed=claim.claimed)
    return Estimate(
        value=bound,
        claimed=claim.claimed if claim else None,
        method=f"95% lower bound from one run with {used}",
        note=f"The true epsilon at delta {delta:g} may be any higher: a low bound proves nothing. "
        f"This audit could show at most {reach:.2f}.",
    )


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
    return [k for share in _GUESSED_SHARES if (k := int(share * canaries / 2))]


def _best(canaries: int, tries: list[tuple[int, int]], delta: float) -> float:
    alpha = ALPHA / len(_GUESSED_SHARES)
    return max((one_run_epsilon(canaries, *counts, delta, alpha) for counts in tries), default=0.0)


def mia_auroc(attack: Predictions) -> Estimate:
    """Estimate an attack's AUROC. It has a row for each patient, which is positive for a member."""
    return estimate(AUROC, attack).updated(events=None)


def mia_tpr(attack: Predictions, fpr: float = LOW_FPR) -> Estimate:
    """Estimate the share of members that an attack picks out, at a rate of false alarms."""
    members, least_others = attack.positive, round(_LEAST_FALSE_ALARMS / fpr)
    if (~members).sum() < least_others or members.sum() < LEAST_FOR_RANKING:
        return undefined(
            f"It needs {least_others:,} patients outside training and {LEAST_FOR_RANKING} in it."
        )
    per_seed = [tpr_at_fpr(scores[members], scores[~members], fpr) for scores in attack.scores]
    return across_seeds(per_seed, UNIT_INTERVAL).updated(n=int(members.sum()))


def auroc_metric(name: str, attacker: str, meaning: str) -> Metric[Predictions]:
    """Define an attack's AUROC. Attacks are not paired, so a change in it combines two intervals."""
    return Metric(
        name=f"{name}_auroc",
        label=f"{attacker} attack AUROC",
        dimension="privacy",
        better="lower",
        bounds=UNIT_INTERVAL,
        meaning=f"{meaning} Chance is 0.5.",
        estimate=mia_auroc,
    )


def _tpr_metric(name: str, attacker: str, subject: str, fpr: float) -> Metric[Predictions]:
    rate = f"{100 * fpr:g}% false alarms"
    return Metric(
        name=f"{name}_tpr_at_{100 * fpr:g}pct_fpr".replace(".", "_"),
        label=f"{attacker} attack hits at {rate}",
        dimension="privacy",
        better="lower",
        bounds=UNIT_INTERVAL,
        meaning=f"The share of training patients that {subject} picks out at {rate}. Chance is {fpr:g}.",
        estimate=partial(mia_tpr, fpr=fpr),
    )


MIA_AUROC = auroc_metric(
    "mia", "membership", "How well an attacker tells training patients from others, by loss or distance."
)
MIA_TPR = _tpr_metric("mia", "membership", "the attacker", LOW_FPR)


def shadow_metrics(attack: str) -> tuple[Metric[Predictions], ...]:
    """Define an attack's AUROC, and its true-positive rates at 1% and at 0.1% false alarms."""
    meaning = f"How well {attack}, which trains shadow models, tells training patients from others."
    rates = (_tpr_metric(attack.lower(), attack, attack, fpr) for fpr in (LOW_FPR, 0.001))
    return auroc_metric(attack.lower(), attack, meaning), *rates


def attack_measures(
    title: str,
    metrics: Sequence[Metric[Predictions]],
    read: Read[Predictions],
    note: Callable[[Evidence], str],
    *,
    further: FurtherRun | None = None,
    plotted: bool = True,
) -> Iterator[Measure]:
    """Measure a membership attack by each metric, with a `note` on its terms. The first has its ROC curve."""

    def noted(measure: Measure, evidence: Evidence) -> Finding:
        result = measure.compute(evidence)
        if isinstance(result, Estimate) and not result.unavailable:
            return result.noting(note(evidence))
        return result

    def curve(attack: Predictions) -> Iterator[Exhibit | None]:
        yield attack_roc(attack, title, tuple(metric.name for metric in metrics))

    for metric in metrics:
        exhibits = curve if plotted and metric is metrics[0] else None
        measure = overall(metric, read, exhibits=exhibits, attack=title.lower(), further=further)
        yield replace(measure, compute=partial(noted, measure))


def attack_roc(attack: Predictions, name: str, metrics: tuple[str, ...]) -> Exhibit | None:
    """The first seed's ROC curve on logarithmic axes, where a few fully exposed patients show."""
    if AUROC.shortfall(attack):
        return None
    members, others = attack.scores[0, attack.positive], attack.scores[0, ~attack.positive]
    least_alarms = SMALL_COUNT + 1 if attack.restricted else 1
    rates = [fpr for fpr in _FALSE_ALARMS if fpr * len(others) >= least_alarms]
    hits = {1.0: len(members)}
    for fpr in rates:
        exposed = int(np.sum(members > threshold_at(others, fpr)))
        telling = attack.restricted and is_small(exposed, *(abs(exposed - shown) for shown in hits.values()))
        if exposed and not telling:
            hits[fpr] = exposed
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
    """Tabulate where the attack's hits and false alarms fall, at one threshold for everyone."""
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
    thin = ", ".join(level for level in levels.rows if level not in usable)
    omitted = (levels.left_out or levels.pooled, thin and f"Left out, with too few cases: {thin}.")
    return Exhibit(
        name=f"exposure by {levels.column}",
        kind="table",
        title=f"Exposure by {levels.column}",
        caption=" ".join(filter(None, [threshold, *omitted, withheld, REFUTES_ONLY])),
        metrics=metrics,
        columns=(levels.column, "training patients found", "other patients flagged"),
        rows=() if hidden else rows,
    )
