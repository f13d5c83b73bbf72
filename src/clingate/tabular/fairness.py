"""Gaps between groups of patients: in how a model treats them, and in whom an attack exposes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate, undefined
from clingate.core.scorecard import REFUTES_ONLY, Exhibit, Series
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, UNIT_INTERVAL, Predictions, RiskMetric
from clingate.privacy.metrics import LOW_FPR, LOWER_FPR
from clingate.stats.binomial import Rate, clustered_rate, widest_gap
from clingate.stats.intervals import across_seeds
from clingate.stats.ranking import threshold_at
from clingate.tabular.outcomes.binary import LEAST_FOR_RATES
from clingate.tabular.robustness import paired_difference

# Gaps between groups of patients in how the model treats them.

DEMOGRAPHIC_PARITY_GAP = Metric(
    name="demographic_parity_gap",
    dimension="fairness",
    better="lower",
    meaning="The widest difference between groups in the share flagged, true differences in risk included.",
    wrapper=True,
)
EQUALIZED_ODDS_GAP = Metric(
    name="equalized_odds_gap",
    dimension="fairness",
    better="lower",
    meaning="The widest difference between groups in sensitivity or in the false-positive rate.",
    wrapper=True,
)

# Each rate is the share flagged among rows with this outcome; None is all rows.
_RATES = {"share flagged": None, "sensitivity": True, "false-positive rate": False}
# For each usable level, its rate under each seed.
_GroupRates = Mapping[str, Sequence[Rate]]


def demographic_parity_gap(predictions: Predictions, levels: Levels) -> Estimate:
    return _gap(predictions, levels, ["share flagged"])


def equalized_odds_gap(predictions: Predictions, levels: Levels) -> Estimate:
    return _gap(predictions, levels, ["sensitivity", "false-positive rate"])


def by_level(metric: RiskMetric, predictions: Predictions, levels: Levels) -> dict[str, Estimate]:
    """The metric within each usable level, keyed by slice."""
    estimates = {
        f"{levels.column}={name}": levels.masked(metric.estimate(predictions.take(rows)))
        for name, rows in levels.rows.items()
    }
    return estimates or {levels.column: levels.too_few("a level")}


def change_by_level(
    metric: RiskMetric, now: Predictions, before: Predictions, levels: Levels
) -> dict[str, Estimate]:
    """The paired change within each level that is large enough for the metric."""
    parts = {name: (now.take(rows), before.take(rows)) for name, rows in levels.rows.items()}
    return {
        f"{levels.column}={name}": levels.masked(paired_difference(metric, *pair))
        for name, pair in parts.items()
        if metric.shortfall(pair[0]) is None
    }


def rates_table(predictions: Predictions, levels: Levels) -> Exhibit:
    """The rates behind the gaps. Where they would give away a small count, only who was left out."""
    rates = {name: _group_rates(predictions, levels, name) for name in _RATES}
    rows = tuple(
        (
            level,
            f"{len(members):,}",
            f"{predictions.positive[members].sum():,}",
            *(f"{_mean(family[level]):.3f}" if level in family else "too few" for family in rates.values()),
        )
        for level, members in levels.rows.items()
    )
    hidden = predictions.restricted and (not levels.counts_shown or _has_small_cell(predictions, levels))
    withheld = " The rates are withheld, since they would reveal a count of 1 to 10." if hidden else ""
    return Exhibit(
        name=f"rates by {levels.column}",
        kind="table",
        title=f"Rates by {levels.column}",
        caption=(levels.left_out + withheld).strip(),
        metrics=(EQUALIZED_ODDS_GAP.name, DEMOGRAPHIC_PARITY_GAP.name),
        columns=(levels.column, "n", "events", *_RATES),
        rows=() if hidden else rows,
    )


def _gap(predictions: Predictions, levels: Levels, rate_names: Sequence[str]) -> Estimate:
    if len(levels.rows) < 2:
        return levels.too_few("two levels")
    if predictions.rarer_outcome == 0:
        return undefined("Only one outcome occurs.")
    families = {name: _group_rates(predictions, levels, name) for name in rate_names}
    notes = [levels.left_out]
    for name, family in families.items():
        if thin := [level for level in levels.rows if level not in family]:
            notes.append(f"Left out of the {name}, with too few cases: {', '.join(thin)}.")
    if any(len(family) < 2 for family in families.values()):
        reason = f"It needs two levels of {levels.column} with {LEAST_FOR_RATES} cases or more in each rate."
        return undefined(" ".join(filter(None, [reason, *notes])))

    per_seed = [
        widest_gap(*([rates[seed] for rates in family.values()] for family in families.values()))
        for seed in range(len(predictions.scores))
    ]
    used = predictions.take(np.concatenate(list(levels.rows.values())))
    estimate = levels.masked(used.counted(across_seeds(per_seed, UNIT_INTERVAL)))
    if predictions.restricted and levels.counts_shown and _has_small_cell(predictions, levels):
        # The small count may be in the levels that were left out, which the totals would then give.
        estimate = estimate.blurred(
            min(rates[0].rows for each in families.values() for rates in each.values())
        )
    return estimate.noting(" ".join(filter(None, [_widest_pair(families), *notes])))


def _group_rates(predictions: Predictions, levels: Levels, name: str) -> _GroupRates:
    outcome, rates = _RATES[name], {}
    for level, members in levels.rows.items():
        rows = members if outcome is None else members[predictions.positive[members] == outcome]
        if len(rows) >= LEAST_FOR_RATES:
            flags = predictions.scores[:, rows] >= predictions.cutoff
            rates[level] = [clustered_rate(flagged, predictions.patients[rows]) for flagged in flags]
    return rates


def _widest_pair(families: Mapping[str, _GroupRates]) -> str:
    means = {
        name: {level: _mean(rates) for level, rates in family.items()} for name, family in families.items()
    }
    name = max(means, key=lambda name: np.ptp(list(means[name].values())))
    ranked = sorted(means[name], key=means[name].__getitem__)
    return f"The {name} is highest for {ranked[-1]} and lowest for {ranked[0]}."


def _has_small_cell(predictions: Predictions, levels: Levels) -> bool:
    parts = [predictions.take(rows) for rows in levels.rows.values()]
    for seed, scores in enumerate(predictions.scores):
        cells = np.array([part.confusion(part.scores[seed]) for part in parts], dtype=int).reshape(-1, 4)
        if is_small(*cells.flat, *(predictions.confusion(scores) - cells.sum(axis=0))):
            return True
    return False


def _mean(rates: Sequence[Rate]) -> float:
    return float(np.mean([rate.value for rate in rates]))


# Who a membership attack exposes: its ROC curve, and its success within each group of patients.

# The rates of the metrics come first: where two points would differ by a small count, the later is dropped.
_FALSE_ALARMS = (LOW_FPR, LOWER_FPR, 0.0001, 0.0002, 0.0005, 0.002, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5)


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


def auroc_by_level(attack: Predictions, levels: Levels) -> dict[str, Estimate]:
    # Beside the counts of the test set, those of restricted members could be subtracted to small ones.
    return {
        name: each.uncounted() if attack.restricted else each.updated(events=None)
        for name, each in by_level(AUROC, attack, levels).items()
    }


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
