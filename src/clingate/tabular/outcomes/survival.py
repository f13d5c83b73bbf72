"""A time to an event, which censoring may hide and a competing event may rule out: its OutcomeKind."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.advice import advised
from clingate.core.disclosure import SMALL_COUNT, count_text, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate
from clingate.core.scorecard import Exhibit
from clingate.io.selection import Selection
from clingate.io.values import numbers
from clingate.measure import wrappers
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence, Finding, Gating, Measure
from clingate.measure.wrappers import Read, Split
from clingate.privacy.membership import confidence
from clingate.stats import concordance
from clingate.stats.bootstrap import Floats
from clingate.stats.survival import COMPETING, EVENT, cumulative_incidence
from clingate.tabular.outcomes import survival_metrics as metrics
from clingate.tabular.outcomes import survival_plots as plots
from clingate.tabular.outcomes.binary import read_risks, size_text
from clingate.tabular.outcomes.ranking import left_out
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.outcomes.survival_reading import read_follow_up
from clingate.tabular.outcomes.survival_sample import Followed

_REVERSED, _MANY_FALLING = 0.45, 0.05
# Risks this many times the observed one, at a horizon this many times sooner than the median follow-up.
_FAR_OFF = 4
# So many rows show a shift of this size in the observed risk, between two ways of estimating it.
_ROWS_FOR_SHIFT, _NOTABLE_SHIFT = 1000, 0.02


@dataclass(frozen=True)
class Survival:
    """The OutcomeKind of a time to an event. A prediction is the risk of the event by each horizon.

    With `ranking` it is one score, higher for an earlier event, and the horizon may be left out.
    """

    settings: OutcomeSettings

    columns = ("label", "time")
    label_type = np.int8
    primary = metrics.C_INDEX

    @property
    def takes(self) -> tuple[str, ...]:
        """The settings that fit. A cut-off is a risk."""
        of_risks = () if self.settings.ranking else ("cutoff",)
        return ("time", "horizons", "competing", "ranking", "weight", *of_risks)

    @property
    def needs(self) -> tuple[str, ...]:
        """The column of times and, for risks, the time by which they are."""
        return ("time",) if self.settings.ranking else ("time", "horizons")

    @property
    def outputs(self) -> tuple[str, ...]:
        """The horizons, if there are risks for several."""
        horizons = self._of_risks(*self.settings.horizons)
        return tuple(f"{horizon:g}" for horizon in horizons) if len(horizons) > 1 else ()

    @property
    def calibration(self) -> tuple[Metric[Followed], ...]:
        """The metrics of calibration that are measured at every site."""
        return self._of_risks(metrics.ECE, metrics.CALIBRATION_SLOPE, metrics.CALIBRATION_INTERCEPT)

    @property
    def in_the_large(self) -> tuple[Metric[Followed], ...]:
        """Observed over expected risk."""
        return self._of_risks(metrics.OBSERVED_TO_EXPECTED)

    @property
    def drifting(self) -> tuple[Metric[Followed], ...]:
        """The metrics of calibration that are measured under every perturbation."""
        return self._of_risks(metrics.ECE, metrics.CALIBRATION_INTERCEPT)

    def _of_risks(self, *things: Any) -> tuple[Any, ...]:
        return () if self.settings.ranking else things

    def metrics(self, own_metrics: Iterable[Metric]) -> Mapping[Metric[Followed], Gating]:
        """List the metrics that the scores allow. A suite's own ignore censoring, and are left out."""
        ranking = metrics.OF_RANKING if self.settings.horizons else (metrics.C_INDEX,)
        taken = {metric.name for metric in own_metrics}
        every = (*ranking, *self._of_risks(*metrics.OF_RISKS))
        return {metric: "on request" for metric in every if metric.since == 1 or metric.name not in taken}

    def plots(self, metric: Metric[Followed], sample: Followed) -> list[Exhibit | None]:
        """Draw the curves by risk group, the calibration plot or the decision curve."""
        drawn = {
            metrics.C_INDEX: plots.curves_by_risk,
            metrics.ECE: plots.calibration_plot,
            metrics.NET_BENEFIT: plots.decision_curve,
        }
        return [drawn[metric](sample)] if metric in drawn else []

    def more_measures(self, read: Read[Followed], own_metrics: Iterable[Metric]) -> Iterator[Measure]:
        """Measure the whole sample at each horizon but the last, as slices named `horizon=T`.

        State too what a ranking leaves out.
        """
        of_risks = Survival(replace(self.settings, ranking=False)).metrics(own_metrics)
        yield from left_out(of_risks, self.metrics(own_metrics))
        at_a_horizon = [metric for metric in self.metrics(own_metrics) if metric != metrics.C_INDEX]
        for horizon in self.settings.horizons[:-1]:
            for metric in at_a_horizon:
                view, name, exhibits = (
                    partial(_seen_at, read, horizon),
                    f"horizon={horizon:g}",
                    partial(self.plots, metric),
                )
                yield wrappers.overall(metric, view, slice=name, exhibits=exhibits, whole=True)

    def fairness(self, read: Read[Followed], column: str) -> Iterable[Measure]:
        """Measure the widest gap in concordance, and the AUROC and total risk at the earlier horizons."""
        earlier = self._at_earlier_horizons(partial(wrappers.by_group, column=column), read)
        return [wrappers.gap(metrics.C_INDEX, read, column), *earlier]

    def between_sites(self, read: Read[Followed], split: Split[Followed]) -> Iterable[Measure]:
        """Measure the AUROC and calibration in the large at each site, at the earlier horizons."""
        return self._at_earlier_horizons(wrappers.by_site, read)

    def _at_earlier_horizons(self, wrapper: Callable[..., Measure], read: Read[Followed]) -> list[Measure]:
        in_the_large = self._of_risks(metrics.OBSERVED_TO_EXPECTED, metrics.CALIBRATION_INTERCEPT)
        return [
            _naming(horizon, wrapper(metric, partial(_seen_at, read, horizon), gating="explicit"))
            for horizon in self.settings.horizons[:-1]
            for metric in (metrics.AUROC, *in_the_large)
        ]

    def read_outcome(
        self, selection: Selection, label: str, event: str | None, scores: Sequence[str]
    ) -> None:
        """Read the status and the time."""
        read_follow_up(selection, self.settings, label, event, scores)

    def read_scores(self, selection: Selection, scores: Sequence[str]) -> Floats:
        """Read the risks by each horizon, or any numbers that rank."""
        columns = [selection.table.column(name) for name in scores]
        if self.settings.ranking:
            return numbers(columns[0])
        for column in columns:
            if (outside := np.abs(numbers(column) - 0.5) > 0.5).any():
                raise column.error(
                    "the score is not a risk from 0 to 1. Divide percentages by 100. For points or a linear "
                    f"predictor, add {selection.options.named('--ranking')}.",
                    outside,
                )
        risks = [read_risks(selection, name) for name in scores]
        return np.column_stack(risks) if self.outputs else risks[0]

    def size(self, rows: pd.DataFrame, *, restricted: bool) -> str:
        """State the numbers of rows, patients, events and any competing events."""
        events, _, *rest = self.counts(rows)
        text = size_text(len(rows), rows["patient"].nunique(), events, restricted=restricted)
        if not rest or (restricted and is_small(*self.counts(rows))):
            return text
        return f"{text}, {count_text(rest[0], restricted=restricted)} competing events"

    def counts(self, rows: pd.DataFrame) -> tuple[int, ...]:
        """Count the rows with the event and without and, if events compete, the two kinds of the latter."""
        censored, events, competing = np.bincount(rows["label"], minlength=3).tolist()
        return (events, censored + competing, *((competing, censored) if self.settings.competing else ()))

    def stated(self, rows: pd.DataFrame, *, of: str, restricted: bool) -> Iterator[tuple[str, str]]:
        """State the horizons, what is left out for a ranking, and the cut-off."""
        settings = self.settings
        if horizons := ", ".join(f"{horizon:g}" for horizon in settings.horizons):
            last = " Results that name no horizon are for the last." if len(settings.horizons) > 1 else ""
            yield "Horizon", f"{horizons}, in the unit of '{settings.time}'.{last}"
        if settings.ranking:
            yield "Left out", "The scores only rank, so calibration and net benefit are not measured."
        elif settings.cutoff is not None:
            yield "Cut-off", f"{settings.cutoff:g}, as given"
        else:
            risks = ", ".join(f"{risk:.4f}" for risk in self.facts(rows)["incidence"])
            yield (
                "Cut-off",
                f"the observed risk by the horizon in {of}" + ("" if restricted else f", {risks}"),
            )

    def hints(self, rows: pd.DataFrame, predicted: Floats) -> Iterator[str]:
        """Warn of reversed scores, a horizon in another unit, and censoring that goes with the risk."""
        sample = Followed.of_rows(rows, predicted, self.settings.horizons, replicates=0)
        follow_up, scores = sample.follow_up, sample.scores[0]
        if sample.positive.sum() <= 2 * SMALL_COUNT:
            return
        if concordance.harrell(follow_up, scores).value < _REVERSED:
            yield advised(
                warning("higher scores go with later events, so they seem reversed."),
                "Give one minus a probability of survival, or minus a predicted time.",
            )
        elif (np.diff(sample.predicted[0]) < -1e-6).any(axis=1).mean() > _MANY_FALLING:
            yield warning(
                "for many patients the risk falls from one horizon to the next. "
                "Each must be the risk of the event at any time up to its horizon."
            )
        if self.settings.ranking:
            return
        horizon, observed = follow_up.horizon, follow_up.incidence[0]
        if _FAR_OFF * horizon < np.median(follow_up.time) and scores.mean() > _FAR_OFF * observed:
            yield warning(
                f"the horizon of {horizon:g} is early in follow-up, and the risks are far too high for it. "
                f"Check that it is in the unit of '{self.settings.time}'."
            )
        if len(rows) >= _ROWS_FOR_SHIFT and sample.reaches_horizon:
            bins = follow_up.bins(scores, 5)
            parts = [follow_up.take(np.flatnonzero(bins == index)) for index in np.unique(bins)]
            within = np.average([part.incidence[0] for part in parts], weights=[p.total[0] for p in parts])
            if abs(within - observed) > _NOTABLE_SHIFT:
                yield warning(
                    "censoring seems to depend on the risk, which biases every result but the calibration "
                    "error. Check the groups or sites whose follow-up differs, each on its own."
                )

    def dichotomy(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Mark the rows with the event by the last horizon."""
        horizon = max(self.settings.horizons, default=np.inf)
        return np.asarray((rows["label"] == EVENT) & (rows["time"] <= horizon), np.int8)

    def canary_outcomes(self, count: int, generator: np.random.Generator) -> dict[str, NDArray[Any]]:
        """Toss a coin for each, between an event before the last horizon and follow-up past it."""
        label = generator.integers(2, size=count, dtype=np.int8)
        if not self.settings.horizons:
            return {"label": label}
        share = np.where(label == EVENT, 1 - generator.random(count), 2)
        return {"label": label, "time": share * self.settings.horizons[-1]}

    def strata(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Keep the patients who had the event apart from those who did not."""
        return np.asarray(rows["label"] == EVENT, np.int8)

    def predict(self, output: Floats, rows: int) -> Floats:
        """Require a risk for each row and horizon, or with `ranking` one finite score for each row."""
        shape = (rows, len(self.outputs)) if self.outputs else (rows,)
        if output.shape not in (shape, (*shape, 1)):
            each = f"each of the horizons {', '.join(self.outputs)}" if self.outputs else "the horizon"
            wanted = "one score" if self.settings.ranking else f"the risk of the event by {each}"
            raise InputError(f"The system must return, for each row, {wanted}.")
        if self.settings.ranking and np.isinf(output).any():
            raise InputError("The system returned infinite scores.")
        if not self.settings.ranking and ((output < 0) | (output > 1)).any():
            raise InputError(
                "The system returned values outside 0 to 1. It must give risks, or set `ranking`."
            )
        return output.reshape(shape)

    def facts(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Give the cumulative incidence by each horizon."""
        risks = cumulative_incidence(rows["time"], rows["label"], self.settings.horizons, rows.get("weight"))
        return {"incidence": risks.tolist()}

    def sample(
        self, rows: pd.DataFrame, predicted: Floats, facts: Mapping[str, Any], **fields: Any
    ) -> Followed:
        """Make the sample of these rows, flagged at the cut-off or else at the cumulative incidence."""
        horizons, given = self.settings.horizons, self.settings.cutoff
        cutoffs = self._of_risks(*(facts["incidence"] if given is None else [given] * len(horizons)))
        return Followed.of_rows(rows, predicted, horizons, cutoffs, ids=rows["id"].to_numpy(), **fields)

    def loss(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give minus the probability of what was seen of each row, which ranks as the log loss does."""
        return -self._likelihood(rows, predicted)

    def confidence(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give the log odds of what was seen of each row."""
        return confidence(np.ones(len(rows), bool), self._likelihood(rows, predicted))

    def _likelihood(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give the chance of an event between the horizons that it came between, or of none while followed.

        The hazard is taken as constant in each period. Scores that only rank stand in as their quantiles.
        """
        time, status = rows["time"].to_numpy(float), rows["label"].to_numpy()
        horizons = self.settings.horizons
        if self.settings.ranking:
            ranks = pd.DataFrame(predicted.T).rank().to_numpy().T
            predicted = ranks.reshape(predicted.shape) / (len(rows) + 1)
            horizons = horizons[-1:] or (time.max(),)
        risks = predicted if self.outputs else predicted[..., None]
        free = 1 - np.maximum.accumulate(np.concatenate([0 * risks[..., :1], risks], axis=-1), axis=-1)
        edges, row = np.array([0, *horizons]), np.arange(len(rows))
        seen = np.where(status == COMPETING, edges[-1], np.minimum(time, edges[-1]))
        period = np.searchsorted(horizons, seen)
        along = (seen - edges[period]) / np.diff(edges)[period]
        before, after = free[..., row, period], free[..., row, period + 1]
        has_event = (status == EVENT) & (time <= edges[-1])
        return np.where(has_event, before - after, before ** (1 - along) * after**along)


def _seen_at(read: Read[Followed], horizon: float, evidence: Evidence) -> Followed | Estimate:
    return sample if isinstance(sample := read(evidence), Estimate) else sample.at(horizon)


def _naming(horizon: float, measure: Measure) -> Measure:
    """Name the slices of a measure by level `LEVEL, horizon=T`."""
    ending = f", horizon={horizon:g}"

    def compute(evidence: Evidence) -> Finding:
        if isinstance(levels := measure.compute(evidence), Estimate):
            return levels
        return {name + ending: part for name, part in levels.items()}

    return replace(measure, compute=compute, slice=f"{measure.by}{ending}", has_change=False, change=None)
