"""The kinds of outcome that a model can predict. The tabular tasks reach each through `OutcomeKind`."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.estimate import Estimate
from clingate.core.scorecard import Exhibit
from clingate.io.selection import Selection
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.measure.sample import Perturbed, Sample
from clingate.measure.task import Gating, Measure
from clingate.measure.wrappers import Read, Split
from clingate.stats.bootstrap import Floats


class Scored(Sample, Protocol):
    """A Sample of a model's predictions."""

    def rescored(self, scores: Floats) -> Self:
        """Give the same rows other predictions, on the same resamples."""


S = TypeVar("S", bound=Scored)


class OutcomeKind(Hashable, Protocol[S]):
    """What depends on the kind of outcome. An instance holds its settings, such as a cut-off.

    `rows` are those of a cohort or of a run's table, and `predicted` has their predictions for each seed.
    """

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of `rows` that hold the outcome."""

    @property
    def primary(self) -> Metric[S]:
        """The metric that every scenario measures by group, by site, perturbed and against `compare_to`."""

    @property
    def calibration(self) -> tuple[Metric[S], ...]:
        """The metrics of calibration that are measured at every site, the main one first."""

    @property
    def in_the_large(self) -> tuple[Metric[S], ...]:
        """The metrics of calibration in the large, by which every group and site is screened."""

    @property
    def drifting(self) -> tuple[Metric[S], ...]:
        """The metrics of calibration that are measured under every perturbation."""

    def metrics(self, own_metrics: Iterable[Metric]) -> Mapping[Metric[S], Gating]:
        """List its metrics, with those of a suite's own that fit it, and how their breakdowns are gated."""

    def plots(self, metric: Metric[S], sample: S) -> Iterable[Exhibit | None]:
        """Draw the plots that go with a metric."""

    def fairness(self, read: Read[S], column: str) -> Iterable[Measure]:
        """Measure the standard gaps between the levels of a group column."""

    def between_sites(self, read: Read[S], split: Split[S]) -> Iterable[Measure]:
        """Measure the gaps in error rates between the sites that `split` gives."""

    def read(self, selection: Selection, label: str | None, event: str | None, score: str) -> None:
        """Add a file's `score` to the selection's rows and, unless `label` is None, its outcome."""

    def strata(self, rows: pd.DataFrame) -> NDArray[np.integer]:
        """Number each row's stratum. Patients are split within the highest stratum of their rows."""

    def predict(self, output: Floats, rows: int) -> Floats:
        """Make predictions of a model's output for so many rows, or raise InputError."""

    def facts(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Give what a run must record of the rows that its model was developed on, for `sample`."""

    def sample(
        self,
        rows: pd.DataFrame,
        predicted: Floats,
        facts: Mapping[str, Any],
        *,
        restricted: bool,
        groups: Mapping[str, pd.Series],
        site: pd.Series | Levels | None,
        perturb: Callable[[S, str], Perturbed[S] | Estimate],
    ) -> S:
        """Make the Sample of a run's test rows, which can be split by `groups` and `site`, and perturbed."""

    def loss(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give each row's loss, or a number that ranks the rows as it does, for the loss attack."""

    def confidence(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give the log odds that the model puts on each row's true outcome, for LiRA and RMIA."""
