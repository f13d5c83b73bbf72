"""Gaps between groups of patients in whom a model flags, and the table of the rates behind them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from clingate.core.errors import InputError, option
from clingate.core.estimate import Estimate, undefined
from clingate.core.scorecard import Exhibit
from clingate.core.vocabulary import Better, group_names
from clingate.io.table import name_key
from clingate.measure.complements import protected
from clingate.measure.levels import SITE
from clingate.measure.metric import Metric
from clingate.measure.predictions import ONE_OUTCOME, UNIT_INTERVAL, Predictions
from clingate.measure.task import Measure
from clingate.measure.wrappers import Read, Split, gap
from clingate.stats.binomial import Rate

# The rows, or the patients of each outcome, that a rate needs.
LEAST_FOR_RATES = 10
_WITHHELD = "withheld"


def _flag_rate(label: str, outcome: bool | None, better: Better) -> Metric[Predictions]:
    """Define the share flagged among the rows with this outcome, or with None among all."""

    def among(predictions: Predictions) -> NDArray[np.bool_]:
        return np.ones(len(predictions), bool) if outcome is None else predictions.positive == outcome

    def rates(predictions: Predictions) -> list[Rate]:
        return [
            predictions.rate(flagged, among(predictions))
            for flagged in predictions.scores >= predictions.cutoff
        ]

    return Metric(
        name=label,
        dimension="fairness",
        better=better,
        bounds=UNIT_INTERVAL,
        meaning="",
        rates=rates,
        shortfall=lambda sample: undefined("too few") if among(sample).sum() < LEAST_FOR_RATES else None,
        discloses=Predictions.confusion_counts,
    )


def _one_outcome(predictions: Predictions) -> Estimate | None:
    return None if predictions.rarer_outcome else undefined(ONE_OUTCOME)


PARITY_RATES = (_flag_rate("share flagged", None, "neither"),)
ODDS_RATES = (_flag_rate("sensitivity", True, "higher"), _flag_rate("false-positive rate", False, "lower"))

DEMOGRAPHIC_PARITY_GAP = Metric(
    name="demographic_parity_gap",
    label="gap in share flagged",
    dimension="fairness",
    better="lower",
    meaning="The widest difference between groups in the share flagged, true differences in risk included.",
    wrapper=True,
    shortfall=_one_outcome,
)
EQUALIZED_ODDS_GAP = Metric(
    name="equalized_odds_gap",
    label="gap in error rates",
    dimension="fairness",
    better="lower",
    meaning="The widest difference between groups in sensitivity or in the false-positive rate.",
    wrapper=True,
    shortfall=_one_outcome,
)


def parity_and_odds(read: Read[Predictions], column: str) -> tuple[Measure, Measure]:
    """Measure demographic parity and equalized odds between the levels of a column."""
    parity = gap(PARITY_RATES, read, column, name=DEMOGRAPHIC_PARITY_GAP, error_rates=True)
    table = partial(rates_table, column=column)
    return parity, gap(ODDS_RATES, read, column, name=EQUALIZED_ODDS_GAP, exhibits=table, error_rates=True)


def odds_between_sites(read: Read[Predictions], split: Split[Predictions]) -> Measure:
    """Measure equalized odds between sites."""
    name = EQUALIZED_ODDS_GAP
    return gap(
        ODDS_RATES, read, SITE, name=name, split=split, dimension="robustness", error_rates=True, since=2
    )


def checked_risk_factors(
    names: Sequence[str], groups: Sequence[str], site: str | None = None
) -> tuple[str, ...]:
    """Refuse a check's risk factors unless each is a group or the site, and name the site as cells do."""
    sites = {name_key(site), SITE} if site is not None else set()
    spellings = {group: set(map(name_key, group_names(group))) for group in groups}
    for name in names:
        if name_key(name) not in sites.union(*spellings.values()):
            given = f"{option('--group')} nor {option('--site')}"
            fault = f"is neither {given}" if sites else f"is not given as {option('--group')}"
            raise InputError(f"{option('--risk-factor', name)}: That column {fault}.")
    keys = set(map(name_key, names))
    return (*(group for group in groups if spellings[group] & keys), *([SITE] if keys & sites else []))


def rates_table(predictions: Predictions, column: str) -> Iterator[Exhibit]:
    """Tabulate the rates behind the gaps, without those that would give a small count."""
    if isinstance(levels := predictions.levels(column), Estimate):
        return
    metrics = (*PARITY_RATES, *ODDS_RATES)

    def rate(metric: Metric[Predictions], part: Predictions) -> str:
        if metric.rates is None or metric.shortfall(part):
            return "too few"
        return f"{np.mean([by_seed.value for by_seed in metric.rates(part)]):.3f}"

    marked = protected(metrics, predictions, levels)

    def row(level: str, part: Predictions) -> tuple[str, ...]:
        counts = (f"{count:,}" for count in (len(part), part.positive.sum()))
        rates = (rate(metric, part) for metric in metrics)
        counted = marked.is_counted(level)
        return (
            level,
            *(text if counted else _WITHHELD for text in counts),
            *(text if counted and level not in marked.withheld else _WITHHELD for text in rates),
        )

    rows = tuple(row(level, predictions.take(at)) for level, at in levels.every.items())
    hidden = any(_WITHHELD in texts[1:] for texts in rows)
    withheld = " What is withheld would reveal a count of 1 to 10, alone or by subtraction." if hidden else ""
    yield Exhibit(
        name=f"rates by {column}",
        kind="table",
        topic="groups",
        title=f"Rates by {column}",
        caption=((levels.pooled or levels.left_out) + withheld).strip(),
        metrics=(EQUALIZED_ODDS_GAP.name, DEMOGRAPHIC_PARITY_GAP.name),
        columns=(column, "n", "events", *(metric.name for metric in metrics)),
        rows=rows,
    )
