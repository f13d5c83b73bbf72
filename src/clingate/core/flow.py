"""The count of rows from a source to an analysis, so that none vanishes unnoticed."""

from __future__ import annotations

from dataclasses import dataclass

from clingate.core.disclosure import SMALL_COUNT, is_small


@dataclass(frozen=True)
class Flow:
    """Rows read, and rows excluded by each reason in the order applied."""

    read: int
    excluded: tuple[tuple[str, int], ...] = ()

    @property
    def kept(self) -> int:
        return self.read - sum(rows for _, rows in self.excluded)

    def without(self, reason: str, rows: int) -> Flow:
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
            ("Rows read", span(self.kept, *(rows for _, rows in self.excluded))),
            *((f"Excluded: {reason}", span(rows)) for reason, rows in self.excluded),
            ("Rows kept", span(self.kept)),
        ]
