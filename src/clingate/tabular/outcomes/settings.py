"""What a user says of an outcome and its predictions, on the command line, in Python or in a scenario."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clingate.core.errors import InputError, option
from clingate.io.selection import Selection
from clingate.io.values import numbers

WEIGHT = "weight"


@dataclass(frozen=True)
class OutcomeSettings:
    """The settings of an OutcomeKind. `time` and `weight` name columns, and `competing` values of the label.

    `classes` are in the order of their codes and of a model's outputs. With `ranking`, scores only order the
    patients.
    """

    outcome: str | None = None
    time: str | None = None
    horizons: tuple[float, ...] = ()
    competing: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    cutoff: float | None = None
    ranking: bool = False
    weight: str | None = None

    @property
    def name(self) -> str:
        """The kind of outcome. A time implies survival."""
        return self.outcome or ("binary" if self.time is None else "survival")

    def named_columns(self) -> list[str]:
        """List the columns of the user's table that these settings name."""
        return [name for name in (self.time, self.weight) if name is not None]


def with_scores(settings: OutcomeSettings, scores: Sequence[str]) -> tuple[OutcomeSettings, tuple[str, ...]]:
    """Read each `--score` as COL, CLASS=COL or HORIZON=COL, into the settings and a list of columns.

    Columns with horizons come in the order of the horizons, which is ascending.
    """
    keyed = [(key.strip(), column) for key, equals, column in (s.partition("=") for s in scores) if equals]
    if settings.name == "multiclass":
        if len(keyed) < max(len(scores), 2):
            raise InputError(
                f"Give each class's column of probabilities, as {option('--score', 'CLASS=COL')}."
            )
        classes, columns = zip(*keyed, strict=True)
        return replace(settings, classes=classes), columns
    if settings.name != "survival" or not keyed:
        return settings, tuple(scores)
    try:
        by_horizon = {float(key): column for key, column in keyed}
    except ValueError:
        by_horizon = {}
    if len(by_horizon) < len(scores) or (settings.horizons and set(settings.horizons) != set(by_horizon)):
        raise InputError(f"Give one column of risks for each horizon, as {option('--score', 'HORIZON=COL')}.")
    horizons = tuple(sorted(by_horizon))
    return replace(settings, horizons=horizons), tuple(by_horizon[horizon] for horizon in horizons)


def read_weights(selection: Selection, settings: OutcomeSettings) -> None:
    """Add the sampling weights to the selection's rows, if a column is named. Every row needs one."""
    if settings.weight is None:
        return
    column = selection.table.column(settings.weight)
    weights = numbers(column)
    if (unusable := ~np.asarray(weights > 0)).any():
        raise column.error("a sampling weight must be above 0. Give one, or leave the row out.", unusable)
    selection.rows[WEIGHT] = weights
    selection.notes.append(
        f"Scores, intervals and plots are weighted by '{settings.weight}'. Counts and attacks are not."
    )
