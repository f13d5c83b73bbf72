"""Partial leaks to plant: ways to disguise a copy of real rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

_COLUMNS_FOR_EACH_CHANGE = 8
_LEAKED_SHARE, _LEAST_LEAKED = 0.02, 25
_NOISE = 0.1


def with_columns_changed(
    rows: pd.DataFrame, donors: pd.DataFrame, generator: np.random.Generator, columns: int | None = None
) -> pd.DataFrame:
    """Give each row other patients' values in some `columns`: by default, in one of every eight."""
    columns = columns or max(1, round(rows.shape[1] / _COLUMNS_FOR_EACH_CHANGE))
    changed = generator.random(rows.shape).argsort(axis=1) < columns
    others = shuffled(donors, len(rows), generator).set_axis(rows.index)
    return rows.mask(changed, others)


def with_noise(rows: pd.DataFrame, donors: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """Add noise of a tenth of a standard deviation to each number."""
    spreads = donors.select_dtypes(float).std().fillna(0)
    noisy = {
        str(name): rows[name] + generator.normal(0, _NOISE * sd, len(rows)) for name, sd in spreads.items()
    }
    return rows.assign(**noisy)


def with_two_figures(rows: pd.DataFrame, *_: object) -> pd.DataFrame:
    """Round each number to two significant figures."""
    numbers = rows.select_dtypes(float)
    return rows.assign(
        **{str(name): numbers[name].map(lambda value: float(f"{value:.2g}")) for name in numbers}
    )


# The first is the one that the control uses.
DISGUISES: dict[str, Callable[[pd.DataFrame, pd.DataFrame, np.random.Generator], pd.DataFrame]] = {
    "one column in eight changed": with_columns_changed,
    "noise of 0.1 standard deviations": with_noise,
    "numbers rounded to two figures": with_two_figures,
}


def shuffled(table: pd.DataFrame, rows: int, generator: np.random.Generator) -> pd.DataFrame:
    """Draw each column of so many rows on its own."""
    drawn = {name: column.iloc[generator.integers(len(table), size=rows)] for name, column in table.items()}
    return pd.DataFrame({name: column.reset_index(drop=True) for name, column in drawn.items()})


def leaker(train: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    """Hide 2% of the training rows, or 25 if that is more, among shuffled ones, with some columns changed."""
    generator = np.random.default_rng([seed, 2])
    count = min(max(round(_LEAKED_SHARE * len(train)), _LEAST_LEAKED), len(train), rows)
    leaked = with_columns_changed(train.sample(count, random_state=generator), train, generator)
    return pd.concat([leaked, shuffled(train, rows, generator)], ignore_index=True)[:rows]
