"""What is lost when items are disturbed, or are about someone else; and gaps between groups."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.metrics.groups import Levels, levels_of
from clingate.metrics.predictions import Predictions
from clingate.metrics.robustness import share_text
from clingate.stats.gaps import widest_gap
from clingate.stats.intervals import across_seeds
from clingate.stats.item_means import NOTHING_SCORED, mean_difference, mean_score, rate_of, standing_in
from clingate.stats.levels import Floats
from clingate.tasks.task import Finding
from clingate.tasks.text.results import Results

# The share of changed items that may have no scored pair like them before a drop is given up.
_MOST_UNREPRESENTED = 0.02
_FEW_CHANGED = 0.1


def drop(results: Results, variants: Sequence[str], virtue: str, *, worst_case: bool = False) -> Estimate:
    """The mean over all items of the original's score minus the altered one's, or minus the lowest of all.

    An unchanged item needs no request and so cannot fail. Leaving out failed pairs would therefore dilute
    the drop; instead, the scored pairs stand in for failed ones that had as many changed forms.
    """
    changed = np.array([results.changed_by(variant) for variant in variants])
    forms = changed.sum(axis=0)
    if not forms.any():
        return undefined("It changed no item. If it cannot apply to this data, leave it out of the scenario.")
    clean = results.scores()
    losses = [
        np.where(own, clean - results.scores(name), 0) for name, own in zip(variants, changed, strict=True)
    ]
    loss = np.maximum(np.max(losses, axis=0), 0) if worst_case else losses[0]
    weights = np.array([standing_in(~np.isnan(trial), forms) for trial in loss])
    if (len(forms) - weights.sum(axis=1).min()) > _MOST_UNREPRESENTED * np.count_nonzero(forms):
        return undefined("Too few items were scored in their original form and in every changed one.")

    estimate = mean_difference(loss, results.units, weights)
    if worst_case and estimate.low is not None:
        estimate = estimate.updated(low=max(estimate.low, 0))
    return results.unless_guessing(estimate, virtue).noting(_reach(results, forms > 0, estimate))


def _reach(results: Results, changed: np.ndarray, estimate: Estimate) -> str:
    count, share = int(changed.sum()), float(changed.mean())
    if results.restricted and is_small(count, len(changed) - count):
        return f"It changed {'few' if share < 0.5 else 'nearly all'} items."
    text = f"It changed {share_text(share)} of items"
    if share < _FEW_CHANGED:
        text += ", so few that even losing them all would be a small drop"
    if share == 1 or estimate.value is None or results.restricted:
        return f"{text}."
    return f"{text}; among those the drop is {round(estimate.value / share, 3) + 0.0:.3f}."


def group_gap(results: Results, column: str) -> Estimate:
    levels = _levels(results, column)
    if isinstance(levels, Estimate):
        return levels
    if len(levels.rows) < 2:
        return levels.too_few("two levels")
    parts = {name: _within(results, rows) for name, rows in levels.rows.items()}
    if any(np.isnan(part).all(axis=1).any() for part in parts.values()):
        return undefined("In some trial, no item of one group was scored.")
    trials = [
        widest_gap([rate_of(part[trial], results.units) for part in parts.values()])
        for trial in range(len(results.run.seeds))
    ]
    ranked = sorted(parts, key=lambda name: float(np.nanmean(parts[name])))
    used = ~np.isnan(np.array(list(parts.values()))).all(axis=(0, 1))
    gap = levels.masked(results.units.counted(across_seeds(trials, (0, 1)), used))
    gap = gap.noting(f"It is highest for {ranked[-1]} and lowest for {ranked[0]}. {levels.left_out}")
    return results.unless_guessing(gap, "fair")


def by_level(results: Results, column: str) -> Finding:
    levels = _levels(results, column)
    if isinstance(levels, Estimate):
        return {column: levels}
    estimates = {
        f"{column}={name}": mean_score(_within(results, rows), results.units)
        for name, rows in levels.rows.items()
    }
    # With the whole and the other levels, a withheld level's score could be had by subtraction.
    hidden = not levels.counts_shown or any(estimate.withheld for estimate in estimates.values())
    shown = {name: levels.masked(estimate).updated(withheld=hidden) for name, estimate in estimates.items()}
    return shown or {column: levels.too_few("a level")}


def _within(results: Results, items: np.ndarray) -> Floats:
    return np.where(np.isin(np.arange(len(results.items)), items), results.scores(), np.nan)


def _levels(results: Results, column: str) -> Levels | Estimate:
    """Among the items that were scored, with their positions among all."""
    values = pd.Series([item.groups.get(column) for item in results.items], dtype=object)
    if values.isna().all():
        return unavailable(f"The data has no column for {column}.")
    scores = pd.DataFrame(results.scores()).mean().to_numpy()
    scored = np.flatnonzero(~np.isnan(scores))
    if not len(scored):
        return undefined(NOTHING_SCORED)
    outcomes = Predictions.of(
        scores[scored] >= 0.5, scores[scored], results.units.codes[scored], restricted=results.restricted
    )
    levels = levels_of(outcomes, column, values.iloc[scored])
    return Levels(
        column,
        {name: scored[rows] for name, rows in levels.rows.items()},
        levels.left_out,
        levels.counts_shown,
    )
