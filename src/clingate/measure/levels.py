"""The levels of a group or site column: pooling the small ones, and what their counts disclose."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.core.vocabulary import POOLED

SITE = "site"
MISSING = "(missing)"
GROUP_SIZE = 100
MOST_LEVELS = 500
_MOST_NAMED = 12


class Members(NamedTuple):
    """The row numbers of all that was split into levels, with each row's patient and outcome.

    Where n counts `items` of several rows, as a rubric's examples are of criteria, those are numbered too.
    """

    rows: NDArray[np.intp]
    patients: NDArray[np.intp]
    hits: NDArray[Any]
    items: NDArray[np.intp] | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Levels:
    """The row numbers of each level that is large enough for a gap, and a sentence on those `left_out`.

    Small levels are pooled into one. If that is still small it is `spare`: measured and screened, and in no
    gap's interval. `patients` counts those of each level, where that is not its number of rows, and `total`
    those of the sample, where some are in no level. `pooled` is a sentence on what the pool holds.

    The levels of restricted data have `members`, from which `complements.protected` finds those that are
    `uncounted`, `blurred` or `withheld`. Where `counts_shown` is false, all are uncounted. An uncounted level
    is rounded more coarsely for a metric that `restates_counts`. Where the metric is a mean, the whole and
    the other levels would give a withheld one exactly, so they are `withheld_together`.
    A site with `references` is compared with those rows, and not with the other sites.
    """

    column: str
    rows: Mapping[str, NDArray[np.intp]]
    left_out: str = ""
    counts_shown: bool = True
    uncounted: Collection[str] = ()
    withheld_together: bool = False
    restates_counts: bool = False
    references: Mapping[str, NDArray[np.intp]] | None = None
    spare: Mapping[str, NDArray[np.intp]] = field(default_factory=dict)
    patients: Mapping[str, int] = field(default_factory=dict)
    total: int = 0
    pooled: str = ""
    members: Members | None = None
    blurred: Collection[str] = ()
    withheld: Collection[str] = ()
    # Whether a level of one of the sample's columns lies within a level of another, or shares items with it.
    nested: bool = False
    # Whether another sample shows these levels' counts, so that only other columns can be hidden.
    published: bool = False
    memo: dict[object, Any] = field(default_factory=dict, init=False)

    @cached_property
    def every(self) -> dict[str, NDArray[np.intp]]:
        """The rows of every level that is measured."""
        return {**self.rows, **self.spare}

    def within(self, rows: NDArray[np.intp]) -> Self:
        """Renumber levels that were made of only these rows of a sample."""
        large, spare = ({name: rows[at] for name, at in part.items()} for part in (self.rows, self.spare))
        members = self.members and self.members._replace(rows=rows[self.members.rows])
        return replace(self, rows=large, spare=spare, members=members)

    def share(self, name: str) -> float:
        """Give the share of the patients who are in a level."""
        return self._share(self._count(name))

    def share_outside(self, names: Iterable[str]) -> float:
        """Give the share of the patients who are in none of these levels."""
        return self._share(max(self._everyone() - sum(map(self._count, names)), 0))

    def _count(self, name: str) -> int:
        return self.patients[name] if self.patients else len(self.every[name])

    def _everyone(self) -> int:
        return self.total or sum(map(self._count, self.every))

    def _share(self, count: int) -> float:
        if self.uncounted or not self.counts_shown:
            # A count that may be hidden is rounded up to the next ten.
            count += -count % SMALL_COUNT
        return min(count / max(self._everyone(), 1), 1)

    def is_counted(self, name: str) -> bool:
        """Whether a level's numbers of rows, patients and events may be shown."""
        return self.counts_shown and name not in self.uncounted

    def hides(self, name: str) -> bool:
        """Whether anything of a level's estimate is hidden."""
        return not self.is_counted(name) or name in self.blurred or name in self.withheld

    def all_masked(self, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
        """Hide what the levels' estimates would give away between them."""
        unforeseen = (part for name, part in estimates.items() if name not in self.withheld)
        together = self.withheld_together and (
            not self.counts_shown or any(part.withheld or is_small(part.n or 0) for part in unforeseen)
        )

        def masked(name: str, part: Estimate) -> Estimate:
            part = part.updated(withheld=True) if together or name in self.withheld else part
            part = part.updated(complemented=True) if self.members and self.hides(name) else part
            if not self.is_counted(name):
                return (part.blurred_by_outcome() if self.restates_counts else part).uncounted()
            return part.blurred(len(self.every[name])) if name in self.blurred else part

        return {name: masked(name, part) for name, part in estimates.items()}

    def too_few(self, wanted: str) -> Estimate:
        """Say that a metric needs more large levels than there are."""
        reason = f"It needs {wanted} of {self.column} with more than {GROUP_SIZE} patients."
        return undefined(reason).omitting(self.left_out).updated(uncovered=1)


def levels_of(
    column: str, values: pd.Series, patients: NDArray[np.intp], hits: NDArray[np.bool_], *, restricted: bool
) -> Levels:
    """Split rows by their `values`, pooling the levels of GROUP_SIZE patients or fewer.

    Missing values are a level of their own. `patients` numbers each row's patient, and `hits` marks the rows
    with the event, or with a right answer, whose number must not be given away either.
    """
    codes, names = pd.factorize(values.astype(object).where(values.notna(), MISSING), sort=True)
    stride = int(patients.max(initial=0)) + 1
    sizes = np.bincount(pd.unique(codes * stride + patients) // stride, minlength=len(names))
    usable = np.flatnonzero(sizes > GROUP_SIZE)
    if len(usable) > MOST_LEVELS:
        raise InputError(f"The column '{column}' has more than {MOST_LEVELS} large levels. Band it first.")
    rows = {str(names[int(code)]): np.flatnonzero(codes == code) for code in usable}

    pool = np.flatnonzero(sizes[codes] <= GROUP_SIZE)
    counts = [len(pd.unique(patients[part])) for part in (*rows.values(), pool)]
    in_pool = counts[-1]

    # A rare level's name could identify its patients, or be a stray identifier.
    least = SMALL_COUNT if restricted else 0
    named = [str(name) for name in names[(sizes > least) & (sizes <= GROUP_SIZE)][:_MOST_NAMED]]
    if len(named) < len(names) - len(usable):
        named.append("levels too rare or too many to name")
    listed = f"with {GROUP_SIZE} patients or fewer: {', '.join(named)}."
    # With no large level the pool is the whole sample, which says nothing of the column.
    pooled = {POOLED: pool} if rows and in_pool > least else {}
    large = pooled if in_pool > GROUP_SIZE else {}
    by_level = dict(zip((*rows, POOLED), counts, strict=True))
    return Levels(
        column,
        rows | large,
        left_out=f"Left out, {listed}" if named and not large else "",
        spare={} if large else pooled,
        patients=by_level,
        # A patient with rows in two levels counts in both.
        total=sum(by_level.values()),
        pooled=f"Pooled, {listed}" if pooled else "",
        members=Members(np.arange(len(codes)), patients, hits) if restricted else None,
    )
