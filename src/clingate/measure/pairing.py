"""Pairing with a baseline that was made on other data: by test item, whatever the inputs were."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clingate.core.about import warning
from clingate.core.run import Run

UNPAIRED = "its rows, inputs or split differ"
REMOVED = "some of its test items are no longer tested, and leaving out hard cases is no gain"
_CHANGED = "the patient or the outcome of some test items has changed"


@dataclass(frozen=True, repr=False, eq=False)
class Overlap:
    """The test items that a baseline has too. `narrow` keeps a run's rows of them, always in one order."""

    added_share: float
    narrow: Callable[[Run], Run]

    @property
    def note(self) -> str:
        """A sentence on which items are paired. Its share is coarse, so that it gives no count back."""
        if not self.added_share:
            return warning("the data is not the baseline's. Its test items and outcomes are, and are paired.")
        tenths = min(round(10 * self.added_share), 9)
        return warning(
            f"{'under 10' if self.added_share < 0.1 else f'about {10 * tenths}'}% of the test items are new "
            "since the baseline. Each change is paired on the items that both have, and covers no others."
        )


# Takes a baseline's run and the digest of its data. Gives their overlap, or why they cannot be paired.
Pairing = Callable[[Run, str], Overlap | str]


def by_items(
    items: Callable[[], pd.DataFrame], tested: Callable[[pd.DataFrame], pd.Series] | None = None
) -> Pairing:
    """Pair runs whose tables name each item, and repeat what must not change of it, such as its outcome.

    Parameters
    ----------
    items
        Gives those columns for the present test items, indexed by the ones that name an item.
    tested
        Marks the rows of a run's table that are of test items, unless all are.

    Examples
    --------
    >>> pairing = by_items(lambda: patients.set_index("mrn")[["right_dose"]])
    """

    def overlap(old: Run, _digest: str) -> Overlap | str:
        now = items()
        names = list(map(str, now.index.names))
        if not {*names, *now.columns} <= set(old.table):
            return UNPAIRED
        # In a run with perturbations, an item's first row is of the item as it is.
        before = old.table[_marks(old, tested)].drop_duplicates(names).set_index(names)
        if not before.index.isin(now.index).all():
            return REMOVED
        kept = now.loc[before.index]
        if not all(np.array_equal(kept[name], before[name]) for name in now):
            return _CHANGED
        return overlap_of(now.index, before.index, tested)

    return overlap


def overlap_of(
    now: pd.Index, before: pd.Index, tested: Callable[[pd.DataFrame], pd.Series] | None = None
) -> Overlap:
    """Give the overlap of two sets of items, whose indexes are named after columns of a run's table."""
    common = now[now.isin(before)]

    def narrow(run: Run) -> Run:
        place = common.get_indexer(run.table.set_index(list(now.names)).index)
        place = np.where(_marks(run, tested), place, len(common))
        order = np.argsort(place, kind="stable")
        return replace(run, table=run.table.iloc[order[place[order] >= 0]].reset_index(drop=True))

    return Overlap(1 - len(common) / len(now), narrow)


def _marks(run: Run, tested: Callable[[pd.DataFrame], pd.Series] | None) -> pd.Series:
    return pd.Series(True, run.table.index) if tested is None else tested(run.table)
