"""The rule for small counts in restricted data: 1 to 10 are never shown, nor derivable."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

# The label of the fact by which a report knows that the flow of rows was recorded.
ROWS_READ = "Rows read"
SMALL_COUNT = 10
# A step of rounding must be worth this many items, so that many counts round to the same rate.
_ITEMS_PER_STEP = 5
_STEPS = (0.01, 0.02, 0.05, 0.1)
LEAST_TO_ROUND = round(_ITEMS_PER_STEP / _STEPS[-1])


def is_small(*counts: float) -> bool:
    """Whether any of the counts must be hidden. Zero may be shown."""
    return any(0 < count <= SMALL_COUNT for count in counts)


def is_small_share(share: float, of: int) -> bool:
    """Whether a share of so many items is a small count of them, or leaves a small count."""
    count = round(abs(share) * of)
    return abs(abs(share) * of - count) < 1e-9 and is_small(count, of - count)


def as_ratio(value: float, most: int) -> tuple[int, int] | None:
    """Give the two counts, of which the second is `most` or less, that a value's digits spell out, if any."""
    if not math.isfinite(value):
        return None
    ratio = Fraction(abs(value)).limit_denominator(max(most, 1))
    return ratio.as_integer_ratio() if abs(ratio - abs(value)) < 1e-14 else None


def rounding_step(items: int) -> float:
    """Choose the step for a rate whose counts are hidden, as its full digits would give them back."""
    return next((step for step in _STEPS if step * items >= _ITEMS_PER_STEP), _STEPS[-1])


def count_text(count: int, *, restricted: bool) -> str:
    """Write a count, or its range if it must be hidden."""
    return f"1 to {SMALL_COUNT}" if restricted and is_small(count) else f"{count:,}"


@dataclass(frozen=True)
class Flow:
    """Rows read, and rows excluded by each reason in the order applied, so that none vanishes unnoticed."""

    read: int
    excluded: tuple[tuple[str, int], ...] = ()

    @property
    def kept(self) -> int:
        """The number of rows that are left."""
        return self.read - sum(rows for _, rows in self.excluded)

    def without(self, reason: str, rows: int) -> Flow:
        """Return the flow with one more exclusion."""
        return Flow(self.read, (*self.excluded, (reason, int(rows))))

    def lines(self, *, restricted: bool) -> list[tuple[str, str]]:
        """Labels and counts to show.

        For restricted data a small exclusion is given as a range, and so is the number of rows
        read, from which it could otherwise be had by subtraction.
        """

        def span(*counts: int) -> str:
            hidden = [count for count in counts if restricted and is_small(count)]
            known = sum(counts) - sum(hidden)
            if not hidden:
                return f"{known:,}"
            return f"{known + len(hidden):,} to {known + SMALL_COUNT * len(hidden):,}"

        return [
            (ROWS_READ, span(self.kept, *(rows for _, rows in self.excluded))),
            *((f"Excluded: {reason}", span(rows)) for reason, rows in self.excluded),
            ("Rows kept", span(self.kept)),
        ]


def share_text(share: float) -> str:
    """Write a share as a whole percentage, which never reads as none or all unless it is all."""
    return "under 1%" if share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
