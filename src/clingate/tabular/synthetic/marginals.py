"""Differentially private synthesis from noisy marginals, by OpenDP's MST and AIM.

Each column is cut into a few cells. OpenDP chooses which marginals of them to measure, adds the noise, and
fits a graphical model. Drawing rows from that model spends nothing more.
"""

from __future__ import annotations

import itertools
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import opendp.prelude as dp
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from opendp.extras import mbi
from opendp.extras.polars import Bound

from clingate.core.advice import advised
from clingate.core.disclosure import SMALL_COUNT
from clingate.core.scorecard import Guarantee
from clingate.privacy.accounting import ONE_ROW, delta_for
from clingate.tabular.cohort import Cohort, Feature

Mechanism = Literal["mst", "aim"]

_USUAL_QUANTILES = (0.025, 0.975)
# AIM is asked to keep every pair of columns, and those with the outcome first of all.
_OUTCOME_WEIGHT = 4.0
_OUTSIDE = (
    "The number of training patients and the choice of settings are taken as public.",
    "The budget is for one table. Releasing the tables of several seeds or settings adds their budgets.",
    "This report is not itself differentially private.",
)


@dataclass(frozen=True)
class Cells:
    """The cells of one column: its `levels`, or the bins between its `edges`, numbered from 1.

    Cell 0 is for any other value, and a missing one. A column that is `complete` has no such cell.
    """

    levels: tuple[Any, ...] = ()
    edges: tuple[float, ...] = ()
    complete: bool = False

    @property
    def numbers(self) -> range:
        """The cells' numbers."""
        return range(self.complete, len(self.edges) or len(self.levels) + 1)

    def of(self, column: pd.Series) -> NDArray[np.int64]:
        """Number each value's cell. A number beyond the edges is in the bin at that end."""
        if not self.edges:
            return np.asarray(pd.Index(self.levels).get_indexer(pd.Index(column)) + 1, np.int64)
        values = column.to_numpy(float, na_value=np.nan)
        return np.where(np.isnan(values), 0, np.searchsorted(self.edges[1:-1], values) + 1)

    def values(self, cells: NDArray[np.int64], generator: np.random.Generator) -> pd.Series:
        """Draw a value in each cell. That of cell 0 is missing."""
        if not self.edges:
            return pd.Series(np.array([None, *self.levels], dtype=object)[cells]).infer_objects()
        low, high = np.take(self.edges, cells - 1), np.take(self.edges, cells)
        return pd.Series(low + generator.random(len(cells)) * (high - low)).where(cells > 0)


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """A mechanism, set up for one training table. `first_rows` marks the one row that a patient gives."""

    mechanism: Mechanism
    cells: dict[str, Cells]
    first_rows: NDArray[np.bool_]
    rho: float
    rounds: int | None
    guarantee: Guarantee

    def make(self, train: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
        """Spend the budget, and draw rows. The seed does not reach OpenDP's noise, which is secure."""
        # OpenDP reserves some names, so the columns go by number.
        names = {f"c{at}": name for at, name in enumerate(self.cells) if len(self.cells[name].numbers) > 1}
        table = train[self.first_rows]
        frame = pl.LazyFrame({code: self.cells[name].of(table[name]) * 1.0 for code, name in names.items()})
        measurement: Any
        measurement, _, _ = mbi.make_contingency_table(
            dp.lazyframe_domain([dp.series_domain(code, dp.atom_domain(T=float)) for code in names]),
            dp.frame_distance(dp.symmetric_distance()),
            dp.zero_concentrated_divergence(),
            d_in=_one_row(),
            d_out=self.rho,
            # With `keys`, each column would gain a cell for nulls, which noise then fills.
            cuts={
                code: [cell + 0.5 for cell in self.cells[name].numbers[:-1]] for code, name in names.items()
            },
            algorithm=self._algorithm(list(names)),
        )
        assert measurement.map(_one_row()) <= self.rho
        # JAX advises double precision, which would change it for the whole process.
        with warnings.catch_warnings(action="ignore"):
            # The default method, "round", fills each column in sorted order, which invents correlations.
            drawn = measurement(frame).model.synthetic_data(rows, method="sample").df
        generator, made = np.random.default_rng(seed), pd.DataFrame(index=range(rows), columns=train.columns)
        for code, name in names.items():
            cells = self.cells[name]
            made[name] = cells.values(drawn[code].to_numpy(np.int64) + cells.numbers.start, generator)
        return made

    def _algorithm(self, columns: list[str]) -> Any:
        if self.mechanism == "mst":
            return mbi.MST()
        pairs = [
            mbi.Count(pair, weight=_OUTCOME_WEIGHT if columns[-1] in pair else 1.0)
            for pair in itertools.combinations(columns, 2)
        ]
        return mbi.AIM(queries=pairs, rounds=self.rounds or 2 * len(columns))


def plan_for(
    mechanism: Mechanism,
    train: Cohort,
    table: pd.DataFrame,
    *,
    epsilon: float,
    delta: float | None,
    bins: int,
    rounds: int | None = None,
) -> Plan:
    """Choose the cells of a cohort's `table`, and the largest zCDP budget that is within (epsilon, delta)."""
    dp.enable_features("contrib")
    first_rows = ~train.rows["patient"].duplicated().to_numpy()
    delta, features = delta_for(delta, int(first_rows.sum())), {f.name: f for f in train.features}
    cells, learnt = {}, []
    for name, column in table[first_rows].items():
        declared = _declared_cells(features.get(str(name)), column, bins)
        cells[str(name)] = declared or _learnt_cells(column, bins)
        learnt += [] if declared else [str(name)]
    # Rounded down to a few bits, as OpenDP's shares of other budgets can add up to a little more than it.
    exact = dp.binary_search(lambda rho: _epsilon_of(rho, delta) <= epsilon, bounds=(1e-12, 2.0 * epsilon))
    fraction, exponent = np.frexp(exact)
    rho = float(np.ldexp(np.floor(fraction * 256) / 256, exponent))
    unprotected = advised(
        f"The ranges or levels of these columns were read from the training rows: {', '.join(learnt)}.",
        "Declare them under `ranges` and `levels` in `data` before a table is released.",
    )
    guarantee = Guarantee(
        epsilon=_epsilon_of(rho, delta),
        claimed=epsilon,
        delta=delta,
        accountant="OpenDP",
        unit=ONE_ROW if train.rows_are_patients else "one patient, of whom only the first row is used",
        mechanism=f"{mechanism.upper()} measures marginals of the columns with discrete Gaussian noise, at "
        f"a zCDP budget of {rho:.3g}.",
        outside=((unprotected,) if learnt else ()) + _OUTSIDE,
    )
    return Plan(mechanism, cells, first_rows, rho, rounds, guarantee)


def _declared_cells(feature: Feature | None, column: pd.Series, bins: int) -> Cells | None:
    """Give the cells that follow from public knowledge. An outcome of 0 or 1 has no other values."""
    if feature is None:
        return Cells(levels=(0, 1), complete=True) if column.isin((0, 1)).all() else None
    if feature.levels is not None:
        # An indicator declares only its 1.
        return Cells(levels=("0", "1") if feature.levels == ("1",) else feature.levels)
    if feature.usual is None:
        return None
    spaced = np.geomspace if feature.log and feature.usual[0] > 0 else np.linspace
    return Cells(edges=tuple(spaced(*feature.usual, bins + 1)))


def _learnt_cells(column: pd.Series, bins: int) -> Cells:
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > bins:
        low, high = column.quantile(list(_USUAL_QUANTILES))
        return Cells(edges=tuple(np.linspace(float(low), float(high), bins + 1)))
    counts = column.value_counts()
    return Cells(levels=tuple(sorted(counts.index[counts > SMALL_COUNT])))


def _one_row() -> list[Any]:
    return [Bound(per_group=1)]


def _epsilon_of(rho: float, delta: float) -> float:
    """Convert a zCDP budget by OpenDP's own map, through a Gaussian mechanism that spends exactly it."""
    space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
    gaussian = dp.m.make_gaussian(*space, scale=(2 * rho) ** -0.5)
    converted: Any = dp.c.make_zCDP_to_approxDP(gaussian)
    return float(converted.map(1.0).epsilon(delta))
