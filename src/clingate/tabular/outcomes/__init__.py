"""The kinds of outcome that a model can predict. The tabular tasks reach each through `OutcomeKind`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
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
from clingate.tabular.outcomes.settings import OutcomeSettings


class Scored(Sample, Protocol):
    """A Sample of a model's predictions."""

    def rescored(self, scores: Floats) -> Self:
        """Give the same rows other predictions, on the same resamples."""


S = TypeVar("S", bound=Scored)


class OutcomeKind(Hashable, Protocol[S]):
    """What depends on the kind of outcome. `kinds.kind_of` makes one from its settings.

    `rows` are those of a cohort or of a run's table. They have `label` (binary: 0 or 1; survival: 0 censored,
    1 event, 2 competing event; regression: a float; multi-class: the class's code), `time` for survival, and
    perhaps `weight`. `predicted` is (seeds, rows), or (seeds, rows, outputs) for a kind with `outputs`.
    """

    @property
    def settings(self) -> OutcomeSettings:
        """What the user said of the outcome."""

    @property
    def takes(self) -> tuple[str, ...]:
        """The fields of the settings that fit this kind. Any other is refused."""

    @property
    def needs(self) -> tuple[str, ...]:
        """Those of them that must be given."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of `rows` that hold the outcome."""

    @property
    def label_type(self) -> type[np.number]:
        """The type of `label`."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The classes or horizons that a model predicts for, or nothing if it gives one number a row."""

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

    def more_measures(self, read: Read[S], own_metrics: Sequence[Metric]) -> Iterable[Measure]:
        """Measure the whole sample in further ways, such as class by class, and state what is left out."""

    def plots(self, metric: Metric[S], sample: S) -> Iterable[Exhibit | None]:
        """Draw the plots that go with a metric."""

    def fairness(self, read: Read[S], column: str) -> Iterable[Measure]:
        """Measure the standard gaps between the levels of a group column."""

    def between_sites(self, read: Read[S], split: Split[S]) -> Iterable[Measure]:
        """Measure the gaps in error rates between the sites that `split` gives."""

    def read_outcome(
        self, selection: Selection, label: str, event: str | None, scores: Sequence[str]
    ) -> None:
        """Add its `columns` to the selection's rows, NaN where missing. `scores` name any predictions."""

    def read_scores(self, selection: Selection, scores: Sequence[str]) -> Floats:
        """Read a column for each of its `outputs`, or the one column, as one seed's predictions or NaN."""

    def size(self, rows: pd.DataFrame, *, restricted: bool) -> str:
        """State the numbers of rows, patients and outcomes, without a small count of restricted data."""

    def counts(self, rows: pd.DataFrame) -> tuple[int, ...]:
        """Count the rows with each outcome that `size` states or implies."""

    def stated(self, rows: pd.DataFrame, *, of: str, restricted: bool) -> Iterable[tuple[str, str]]:
        """State its settings for a report, such as a cut-off that comes from the development rows `of`."""

    def hints(self, rows: pd.DataFrame, predicted: Floats) -> Iterable[str]:
        """Warn of likely slips in a file's predictions, such as scores that run the wrong way."""

    def dichotomy(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Reduce each outcome to 0 or 1, for rough checks such as that for a feature that gives it away."""

    def canary_outcomes(self, count: int, generator: np.random.Generator) -> dict[str, NDArray[Any]]:
        """Draw outcomes for invented rows. A column that is left out is drawn from the cohort's."""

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


def output_columns(name: str, predicted: Floats) -> dict[str, Floats]:
    """Lay one seed's predictions out as a table's columns: `name`, or `name#J` for the J-th output."""
    if predicted.ndim == 1:
        return {name: predicted}
    return {f"{name}#{index}": output for index, output in enumerate(predicted.T)}


def outputs_in(rows: pd.DataFrame, name: str) -> Floats:
    """Read back what `output_columns` laid out."""
    several = [column for column in rows.columns if column.startswith(f"{name}#")]
    return np.asarray(rows[several or name].to_numpy(dtype=float))
