"""The levels of a group or site column: which are large enough to measure, and what their counts disclose."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined

SITE = "site"
MISSING = "(missing)"
GROUP_SIZE = 100
MOST_LEVELS = 500
_MOST_NAMED = 12


@dataclass(frozen=True, repr=False, eq=False)
class Levels:
    """The row numbers of each level that is measured, and a sentence on those `left_out`.

    `counts_shown` is false where a restricted level's counts, or subtracting them from the totals, would give
    a count of 1 to 10; `uncounted` names the levels of which that is true alone. Where the metric is a mean,
    the whole and the other levels would give a withheld one exactly, so they are `withheld_together`.
    A metric that `restates_counts` of which one is small, in any level, is rounded in all of them.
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

    def masked(self, estimate: Estimate) -> Estimate:
        """Hide the counts of an estimate over these levels, if they may not be shown."""
        if self.restates_counts:
            return estimate.blurred_by_outcome().uncounted()
        return estimate if self.counts_shown else estimate.uncounted()

    def all_masked(self, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
        """Hide what the levels' estimates would give away between them."""
        withheld = self.withheld_together and (
            not self.counts_shown
            or any(part.withheld or is_small(part.n or 0) for part in estimates.values())
        )
        shown = {name: part.updated(withheld=True) if withheld else part for name, part in estimates.items()}
        return {
            name: self.masked(part).uncounted() if name in self.uncounted else self.masked(part)
            for name, part in shown.items()
        }

    def too_few(self, wanted: str) -> Estimate:
        """Say that a metric needs more large levels than there are."""
        reason = f"It needs {wanted} of {self.column} with more than {GROUP_SIZE} patients."
        return undefined(reason).omitting(self.left_out)


def levels_of(
    column: str, values: pd.Series, patients: NDArray[np.intp], hits: NDArray[np.bool_], *, restricted: bool
) -> Levels:
    """Split rows by their `values`, leaving out levels of GROUP_SIZE patients or fewer.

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

    parts = (*rows.values(), np.flatnonzero(sizes[codes] <= GROUP_SIZE))
    counts = [(len(pd.unique(patients[part])), hits[part].sum(), (~hits[part]).sum()) for part in parts]
    unmeasured = len(pd.unique(patients)) - sum(part[0] for part in counts[:-1])
    small = any(is_small(*part) for part in counts) or is_small(unmeasured)

    # A rare level's name could identify its patients, or be a stray identifier.
    nameable = sizes > (SMALL_COUNT if restricted else 0)
    named = [str(name) for name in names[nameable & (sizes <= GROUP_SIZE)][:_MOST_NAMED]]
    if len(named) < len(names) - len(usable):
        named.append("levels too rare or too many to name")
    left_out = f"Left out, with {GROUP_SIZE} patients or fewer: {', '.join(named)}." if named else ""
    return Levels(column, rows, left_out, not (restricted and small))
