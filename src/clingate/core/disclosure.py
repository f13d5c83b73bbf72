"""The rule for small counts in restricted data: 1 to 10 are never shown, nor derivable."""

from __future__ import annotations

SMALL_COUNT = 10


def is_small(*counts: float) -> bool:
    """Whether any of the counts must be hidden. Zero may be shown."""
    return any(0 < count <= SMALL_COUNT for count in counts)


def count_text(count: int, *, restricted: bool) -> str:
    return f"1 to {SMALL_COUNT}" if restricted and is_small(count) else f"{count:,}"
