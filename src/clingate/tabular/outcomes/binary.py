"""The OutcomeKind of a binary outcome."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError
from clingate.core.scorecard import Exhibit
from clingate.io.selection import Selection
from clingate.io.values import has_percent_signs, numbers, probabilities
from clingate.measure.metric import Metric
from clingate.measure.predictions import (
    Predictions,
    RiskMetric,
)
from clingate.measure.task import Gating, Measure
from clingate.measure.wrappers import Read, Split
from clingate.privacy.membership import confidence
from clingate.stats import margins
from clingate.stats.bootstrap import Floats
from clingate.tabular.fairness import odds_between_sites, parity_and_odds
from clingate.tabular.outcomes.binary_metrics import (
    AUPRC,
    AUROC,
    BRIER,
    CALIBRATION_INTERCEPT,
    CALIBRATION_SLOPE,
    ECE,
    F1,
    NET_BENEFIT,
    NPV,
    OBSERVED_TO_EXPECTED,
    PPV,
    SENSITIVITY,
    SPECIFICITY,
    metrics,
)
from clingate.tabular.outcomes.binary_plots import decision_curve, reliability_diagram
from clingate.tabular.outcomes.ranking import ONLY_RANK, left_out
from clingate.tabular.outcomes.settings import WEIGHT, OutcomeSettings

# The standard errors by which a score must run the wrong way before a hint says so.
CLEARLY = 3.0
# Every breakdown of each of these would crowd the matrix, so they get only those that a gate asks for.
_ON_REQUEST = (
    *(AUROC, AUPRC, F1, SENSITIVITY, SPECIFICITY, PPV, NPV, NET_BENEFIT),
    *(BRIER, ECE, CALIBRATION_SLOPE, CALIBRATION_INTERCEPT, OBSERVED_TO_EXPECTED),
)
_OF_AN_ORDER = (AUROC, AUPRC)
_OF_A_CUTOFF = (F1, SENSITIVITY, SPECIFICITY, PPV, NPV)


@dataclass(frozen=True)
class Binary:
    """The OutcomeKind of a yes-or-no event. Risks are flagged from the cut-off, or else the event rate.

    With `ranking`, scores are any numbers, and only a cut-off that was given flags them.
    """

    settings: OutcomeSettings = field(default_factory=OutcomeSettings)

    takes = ("cutoff", "ranking", "weight")
    needs = ()
    columns = ("label",)
    label_type = np.int8
    outputs = ()
    primary = AUROC

    @property
    def calibration(self) -> tuple[Metric[Predictions], ...]:
        """The metrics of calibration that are measured at every site."""
        return self._allowed(ECE, CALIBRATION_SLOPE, CALIBRATION_INTERCEPT)

    @property
    def in_the_large(self) -> tuple[Metric[Predictions], ...]:
        """Observed over expected events."""
        return self._allowed(OBSERVED_TO_EXPECTED)

    @property
    def drifting(self) -> tuple[Metric[Predictions], ...]:
        """The metrics of calibration that are measured under every perturbation."""
        return self._allowed(ECE, CALIBRATION_INTERCEPT)

    @property
    def _flags(self) -> bool:
        return not self.settings.ranking or self.settings.cutoff is not None

    def _allowed(self, *wanted: Metric[Predictions]) -> tuple[Metric[Predictions], ...]:
        of_ranking = (*_OF_AN_ORDER, *(_OF_A_CUTOFF if self._flags else ()))
        return tuple(metric for metric in wanted if not self.settings.ranking or metric in of_ranking)

    def metrics(self, own_metrics: Iterable[Metric]) -> Mapping[Metric[Predictions], Gating]:
        """List those of the built-in metrics, and of the suite's own risk metrics, that the scores allow."""
        own = [metric for metric in own_metrics if isinstance(metric, RiskMetric)]
        taken = {metric.name for metric in own}
        every = (*(metric for metric in metrics() if metric.since == 1 or metric.name not in taken), *own)
        gating: dict[Metric[Predictions], Gating] = {
            metric: "on request" if metric in _ON_REQUEST else "explicit" for metric in self._allowed(*every)
        }
        # These have always had slices by site, which is all that `slice: "*"` has meant for them.
        gating.update(dict.fromkeys(self.calibration, "by name"))
        return gating

    def more_measures(self, read: Read[Predictions], own_metrics: Sequence[Metric]) -> Iterable[Measure]:
        """State that the metrics which the scores do not allow were not measured."""
        return left_out(Binary().metrics(own_metrics), self.metrics(own_metrics))

    def plots(self, metric: Metric[Predictions], sample: Predictions) -> list[Exhibit | None]:
        """Draw the reliability diagram for the calibration error, and the decision curve for net benefit."""
        plots = ((ECE, reliability_diagram), (NET_BENEFIT, decision_curve))
        return [draw(sample) for plotted, draw in plots if plotted == metric]

    def fairness(self, read: Read[Predictions], column: str) -> Iterable[Measure]:
        """Measure demographic parity and equalized odds."""
        return parity_and_odds(read, column) if self._flags else ()

    def between_sites(self, read: Read[Predictions], split: Split[Predictions]) -> Iterable[Measure]:
        """Measure equalized odds."""
        return [odds_between_sites(read, split)] if self._flags else []

    def read_outcome(
        self, selection: Selection, label: str, event: str | None, scores: Sequence[str]
    ) -> None:
        """Read the outcome as 0 or 1."""
        selection.read_label(label, event, score=scores[0] if scores else None)

    def read_scores(self, selection: Selection, scores: Sequence[str]) -> Floats:
        """Read the scores as probabilities, or as any numbers that rank."""
        return (
            numbers(selection.table.column(*scores))
            if self.settings.ranking
            else read_risks(selection, *scores)
        )

    def size(self, rows: pd.DataFrame, *, restricted: bool) -> str:
        """State the numbers of rows, patients and events."""
        return size_text(len(rows), rows["patient"].nunique(), self.counts(rows)[0], restricted=restricted)

    def counts(self, rows: pd.DataFrame) -> tuple[int, ...]:
        """Count the rows with the event, and those without."""
        events = int(rows["label"].sum())
        return events, len(rows) - events

    def stated(self, rows: pd.DataFrame, *, of: str, restricted: bool) -> Iterable[tuple[str, str]]:
        """State the cut-off, and what a ranking leaves out."""
        if self.settings.ranking:
            rest = "" if self._flags else ", nor anything at a cut-off, as none is given"
            yield "Left out", f"{ONLY_RANK}{rest}"
        if self._flags:
            events, rate = self.counts(rows)[0], self.facts(rows)["event_rate"]
            yield (
                "Cut-off",
                cutoff_text(self.settings.cutoff, len(rows), events, of=of, restricted=restricted, rate=rate),
            )

    def hints(self, rows: pd.DataFrame, predicted: Floats) -> Iterable[str]:
        """Warn if patients with the event have the lower scores."""
        if ranks_backwards(self.sample(rows, predicted, self.facts(rows))):
            yield warning(
                "patients with the event have lower scores than those without, so the score seems reversed. "
                "It may be the chance of no event, or the wrong value may be named as the event."
            )

    def dichotomy(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Give the outcome as it is."""
        return rows["label"].to_numpy(dtype=np.int8)

    def canary_outcomes(self, count: int, generator: np.random.Generator) -> dict[str, NDArray[Any]]:
        """Toss a coin for each."""
        return {"label": generator.integers(2, size=count, dtype=np.int8)}

    def strata(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Keep the patients who had the event apart from those who did not."""
        return rows["label"].to_numpy(dtype=np.int8)

    def predict(self, output: Floats, rows: int) -> Floats:
        """Require one probability for each row."""
        if output.shape not in ((rows,), (rows, 1)):
            raise InputError("The system must return one risk for each row: the probability of the event.")
        if np.isinf(output).any() or (not self.settings.ranking and ((output < 0) | (output > 1)).any()):
            raise InputError("The system returned values outside 0 to 1. It must give probabilities.")
        return output.reshape(-1)

    def facts(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Give the event rate."""
        return {"event_rate": float(np.average(rows["label"], weights=rows.get(WEIGHT)))}

    def sample(
        self, rows: pd.DataFrame, predicted: Floats, facts: Mapping[str, Any], **fields: Any
    ) -> Predictions:
        """Make the Predictions of these rows, flagged at the cut-off."""
        cutoff = facts["event_rate"] if self.settings.cutoff is None else self.settings.cutoff
        sample = Predictions.of(
            rows["label"], predicted, rows["patient"], cutoff=cutoff, weights=rows.get(WEIGHT)
        )
        return replace(sample, ids=rows["id"].to_numpy(), **fields)

    def loss(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give minus the probability of the true outcome, which ranks as the log loss does."""
        if self.settings.ranking:
            return -self.confidence(rows, predicted)
        return -np.where(rows["label"] == 1, predicted, 1 - predicted)

    def confidence(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give the log odds of the true outcome. A ranking's standardised scores stand in for them."""
        if self.settings.ranking:
            centred = predicted - predicted.mean(axis=-1, keepdims=True)
            spread = np.maximum(centred.std(axis=-1, keepdims=True), 1e-300)
            return np.asarray(np.where(rows["label"] == 1, centred, -centred) / spread)
        return confidence(rows["label"].to_numpy() == 1, predicted)


BINARY = Binary()


def ranks_backwards(predictions: Predictions) -> bool:
    """Tell whether the first seed's AUROC is far enough below a half that chance does not explain it."""
    area = margins.of_auroc(
        predictions.positive, predictions.scores[0], predictions.patients, predictions.weights
    )
    return area is not None and area.is_beyond(0.5, -1, CLEARLY)


def read_risks(selection: Selection, name: str) -> Floats:
    """Read a column of probabilities, and note it if they are written as percentages."""
    column = selection.table.column(name)
    risks = probabilities(column)
    if has_percent_signs(column):
        selection.notes.append(f"The scores in '{name}' are percentages, and were divided by 100.")
    return risks


def size_text(rows: int, patients: int, events: int, *, restricted: bool) -> str:
    """State the numbers of rows, patients and events, without a small count of restricted data."""
    with_event = f"{count_text(events, restricted=restricted)} events"
    if restricted and is_small(rows - events):
        with_event = "all but 1 to 10 with the event"
    counts = (count_text(count, restricted=restricted) for count in (rows, patients))
    return "{} rows, {} patients, {}".format(*counts, with_event)


def cutoff_text(
    cutoff: float | None, rows: int, events: int, *, of: str, restricted: bool, rate: float | None = None
) -> str:
    """State the cut-off: as given, or the event rate `of` some rows unless that discloses a small count."""
    if cutoff is not None:
        return f"{cutoff:g}, as given"
    hidden = restricted and is_small(events, rows - events)
    rate = events / rows if rate is None else rate
    return f"the event rate of {of}" + ("" if hidden else f", {rate:.4f}")
