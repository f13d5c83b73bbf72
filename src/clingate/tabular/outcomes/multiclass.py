"""The OutcomeKind of one of several classes, such as where a patient is discharged to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.disclosure import is_small
from clingate.core.errors import InputError, option
from clingate.core.estimate import Estimate
from clingate.core.margins import Contrast
from clingate.core.scorecard import Exhibit
from clingate.io.selection import Selection
from clingate.io.table import MISSING_WORDS, value_key
from clingate.io.values import common_levels
from clingate.measure import wrappers
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.measure.sample import shown
from clingate.measure.task import Evidence, Finding, Gating, Measure, by_slice
from clingate.measure.wrappers import Read, Split
from clingate.privacy.membership import confidence
from clingate.stats.bootstrap import Floats
from clingate.tabular.outcomes import binary, binary_metrics
from clingate.tabular.outcomes import class_metrics as metrics
from clingate.tabular.outcomes.class_metrics import Classes, masked_together
from clingate.tabular.outcomes.labelled import rows_and_patients
from clingate.tabular.outcomes.settings import OutcomeSettings

# What the slices of single classes are named by, as in `outcome=home`.
CLASS = "outcome"
# Each probability may have been rounded to two decimals. A sum nearer to 1 than the second is left as it is.
_ROUNDING, _NEGLIGIBLE = 0.005, 1e-3
_MOST_OFF = 0.05


@dataclass(frozen=True)
class Multiclass:
    """A prediction is a probability for each of the settings' `classes`, in their order."""

    settings: OutcomeSettings

    takes = ("classes", "weight")
    needs = ("classes",)
    columns = ("label",)
    label_type = np.int16
    primary = metrics.MACRO_AUROC
    calibration = (metrics.ECE,)
    in_the_large = ()
    drifting = (metrics.ECE,)

    def __post_init__(self) -> None:
        classes = self.settings.classes
        if len(classes) == 1 or len({value_key(name) for name in classes} - {""}) < len(classes):
            raise InputError("The classes must be two or more different values of the label.")

    @property
    def outputs(self) -> tuple[str, ...]:
        """The classes."""
        return self.settings.classes

    def metrics(self, own_metrics: Iterable[Metric]) -> Mapping[Metric[Classes], Gating]:
        """List the metrics of classes. A suite's own are of risks, and do not fit."""
        every = (metrics.MACRO_AUROC, metrics.ACCURACY, metrics.MACRO_F1, metrics.BRIER_SKILL)
        return dict.fromkeys((*every, metrics.LOG_LOSS, metrics.ECE), "on request")

    def more_measures(self, read: Read[Classes], own_metrics: Sequence[Metric]) -> Iterator[Measure]:
        """Measure each class against the rest, since a mean over classes can hide one."""
        for metric in (binary_metrics.AUROC, binary_metrics.OBSERVED_TO_EXPECTED):
            yield Measure(metric=metric, compute=partial(_by_class, metric, read), by=CLASS, has_change=False)

    def plots(self, metric: Metric[Classes], sample: Classes) -> list[Exhibit | None]:
        """Draw the calibration plots for the calibration error."""
        return [*metrics.calibration_plots(sample)] if metric == metrics.ECE else []

    def fairness(self, read: Read[Classes], column: str) -> Iterator[Measure]:
        """Measure the widest gap in accuracy, and how often each class occurs in each level, as expected."""
        yield wrappers.gap(metrics.ACCURACY, read, column, gating="explicit")
        wrapper = partial(wrappers.by_group, column=column)
        yield _by_level_and_class(wrapper, read, lambda sample: sample.levels(column))

    def between_sites(self, read: Read[Classes], split: Split[Classes]) -> Iterator[Measure]:
        """Measure observed over expected for each class at each site."""
        yield _by_level_and_class(wrappers.by_site, read, Classes.sites)

    def read_outcome(
        self, selection: Selection, label: str, event: str | None, scores: Sequence[str]
    ) -> None:
        """Read each outcome as the position of its class, and refuse one that is of no class."""
        if event is not None:
            raise InputError(f"{selection.options.event} does not fit a multiclass outcome. Leave it out.")
        column = selection.table.column(label)
        code_of = {column.key_of(name): code for code, name in enumerate(self.settings.classes)}
        if len(code_of) < len(self.settings.classes):
            raise column.error("two of the classes are the same value. Name each once.")
        keys = column.value_keys()
        stray = np.array([key not in code_of and key not in MISSING_WORDS - {"none"} for key in keys])[
            column.codes
        ]
        if stray.any():
            remedy = "Give its probability too, or leave the row out."
            raise column.error(f"the outcome is none of the classes. {remedy}{common_levels(column)}", stray)
        selection.rows["label"] = np.array([code_of.get(key, np.nan) for key in keys], float)[column.codes]
        selection.notes.append(f"The outcome is '{label}'.")

    def read_scores(self, selection: Selection, scores: Sequence[str]) -> Floats:
        """Read a column of probabilities for each class. A row's must add up to 1."""
        table = selection.table
        if len(set(map(table.find, scores))) < len(scores):
            raise InputError(f"{option('--score')} names one column for two classes. Give each its own.")
        probabilities = np.column_stack([binary.read_risks(selection, name) for name in scores])
        if (off := _do_not_add_up(probabilities)).any():
            raise table.column(scores[0]).error(
                "the classes' probabilities do not add up to 1. Give a column for every class.", off
            )
        return _normalised(probabilities)

    def size(self, rows: pd.DataFrame, *, restricted: bool) -> str:
        """State the numbers of rows and patients, and the rows of each class unless one has few."""
        counts, text = self.counts(rows), rows_and_patients(rows, restricted=restricted)
        if restricted and is_small(*counts):
            return f"{text}, {len(counts)} classes, some with 1 to 10 rows"
        return f"{text}; " + ", ".join(
            f"{name} {count:,}" for name, count in zip(self.outputs, counts, strict=True)
        )

    def counts(self, rows: pd.DataFrame) -> tuple[int, ...]:
        """Count the rows of each class."""
        return tuple(np.bincount(rows["label"], minlength=len(self.outputs)).tolist())

    def stated(self, rows: pd.DataFrame, *, of: str, restricted: bool) -> Iterable[tuple[str, str]]:
        """State the classes."""
        yield (
            "Predictions",
            f"the probabilities of {', '.join(self.outputs)}",
        )

    def hints(self, rows: pd.DataFrame, predicted: Floats) -> Iterable[str]:
        """Warn of classes whose own patients get the lower probabilities."""
        sample = self.sample(rows, predicted, {})
        if wrong := [
            sample.names[code]
            for code in sample.present
            if binary.ranks_backwards(sample.against_the_rest(code))
        ]:
            yield warning(
                f"the score seems reversed for {', '.join(wrong)}: patients of that class get a lower "
                "probability of it than others do. Check which column is given for each class."
            )

    def dichotomy(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Set the commonest class against the others."""
        return np.asarray(rows["label"] != np.argmax(self.counts(rows)), dtype=np.int8)

    def canary_outcomes(self, count: int, generator: np.random.Generator) -> dict[str, NDArray[Any]]:
        """Draw each class equally often."""
        return {"label": generator.integers(len(self.outputs), size=count, dtype=self.label_type)}

    def strata(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        """Keep the classes apart, with the rarest highest."""
        return np.asarray(np.argsort(np.argsort(self.counts(rows), kind="stable")[::-1])[rows["label"]])

    def predict(self, output: Floats, rows: int) -> Floats:
        """Require a probability of each class for each row."""
        if output.shape != (rows, len(self.outputs)):
            raise InputError(
                f"The system must return a column of probabilities for each of {', '.join(self.outputs)}."
            )
        if ((output < 0) | (output > 1)).any() or _do_not_add_up(output).any():
            raise InputError("The system must give probabilities from 0 to 1 that add up to 1 in each row.")
        return _normalised(output)

    def facts(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Record the classes, so that a run with others is never paired with this one."""
        return {"classes": list(self.outputs)}

    def sample(
        self, rows: pd.DataFrame, predicted: Floats, facts: Mapping[str, Any], **fields: Any
    ) -> Classes:
        """Make the Classes of these rows."""
        return Classes.of_rows(rows, predicted, names=tuple(facts.get("classes", self.outputs)), **fields)

    def loss(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give minus the probability of the true class, which ranks as the log loss does."""
        return np.asarray(-predicted[..., np.arange(len(rows)), rows["label"].to_numpy()])

    def confidence(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give the log odds of the true class."""
        return confidence(np.ones(len(rows), bool), -self.loss(rows, predicted))


def _do_not_add_up(probabilities: Floats) -> NDArray[np.bool_]:
    allowed = min(_ROUNDING * probabilities.shape[1], _MOST_OFF) + 1e-9
    return np.asarray(np.abs(probabilities.sum(axis=1) - 1) > allowed)


def _normalised(probabilities: Floats) -> Floats:
    sums = probabilities.sum(axis=1, keepdims=True)
    return np.asarray(probabilities / np.where(np.abs(sums - 1) > _NEGLIGIBLE, sums, 1))


def _by_class(metric: Metric[Predictions], read: Read[Classes], evidence: Evidence) -> Finding:
    if isinstance(sample := read(evidence), Estimate):
        return sample

    def of_class(part: Predictions) -> Estimate:
        own = metric.margins(part) if metric.margins else None
        return shown(metric, part).updated(contrasts=[Contrast(own=own)] if own else [])

    estimates = {
        f"{CLASS}={name}": of_class(sample.against_the_rest(code)) for code, name in enumerate(sample.names)
    }
    return masked_together(estimates, [sample])


def _by_level_and_class(
    wrapper: Callable[..., Measure], read: Read[Classes], split: Callable[[Classes], Levels | Estimate]
) -> Measure:
    """Put each class's observed over expected through a wrapper, as slices `LEVEL, outcome=CLASS`."""
    metric = binary_metrics.OBSERVED_TO_EXPECTED

    def compute(evidence: Evidence) -> Finding:
        if isinstance(sample := read(evidence), Estimate):
            return sample
        if isinstance(levels := split(sample), Estimate):
            return levels
        estimates = {}
        for code, name in enumerate(sample.names):
            seen = replace(sample.against_the_rest(code), groups=sample.groups, site=sample.site)
            for level, part in by_slice(wrapper(metric, lambda _, seen=seen: seen).compute(evidence)).items():
                if not levels.every:
                    return {level: part}
                estimates[f"{level}, {CLASS}={name}"] = part.updated(share=part.share / len(sample.names))
        rest = np.setdiff1d(np.arange(len(sample)), np.concatenate(list(levels.every.values())))
        return masked_together(estimates, [sample.take(rows) for rows in (*levels.every.values(), rest)])

    return replace(
        wrapper(metric, read, gating="explicit", dimension="calibration"),
        compute=compute,
        has_change=False,
        change=None,
    )
