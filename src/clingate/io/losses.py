"""Telling whether the rows that an analysis loses are those of some groups, or of some outcome."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from clingate.core.disclosure import SMALL_COUNT, share_text
from clingate.io.groups import group_levels, terms_in
from clingate.io.table import Mask, Table

NOTABLE_PERCENTS = (1, 5, 10, 25, 50)
# An outcome is singled out if its odds of being lost are this many times the others', beyond chance.
_ODDS_RATIO, _Z = 1.5, 3.3


def selective_loss(
    table: Table, lost: Mask, lack: str, groups: Sequence[str], label: str | None
) -> Iterator[str]:
    """Name the levels of groups that lose most of their rows, and an outcome that loses more than others."""

    def has(group: str) -> bool:
        return all(table.has(column) for column, _ in terms_in(table, group))

    for name in filter(has, groups):
        gone, kept, gone_elsewhere, kept_elsewhere = _counts(table, lost, name)
        # Scores for a test set alone leave out most rows of every level, and single out none.
        halved = kept / (kept + gone) < kept_elsewhere / (kept_elsewhere + gone_elsewhere) / 2
        if halved.any():
            yield (
                f"most rows have {lack} where '{name}' is {', '.join(map(str, gone.index[halved]))}, so no "
                f"gate covers them. They are {share_text(gone[halved].sum() / len(lost))} of the rows."
            )
    if label is not None and table.has(label):
        gone, kept, gone_elsewhere, kept_elsewhere = cells = [n + 0.5 for n in _counts(table, lost, label)]
        log_odds_ratio = np.log(gone * kept_elsewhere / (kept * gone_elsewhere))
        least = np.maximum(np.log(_ODDS_RATIO), _Z * np.sqrt(sum(1 / cell for cell in cells)))
        for level, share in (gone / (gone + kept))[log_odds_ratio > least].nlargest(1).items():
            if passed := [step for step in NOTABLE_PERCENTS if 100 * share > step]:
                yield (
                    f"over {passed[-1]}% of the rows where '{label}' is {level} have {lack}, which is more "
                    "than for other outcomes. Leaving them out may flatter the model."
                )


def _counts(table: Table, lost: Mask, group: str) -> list[pd.Series]:
    """Count each level's lost and kept rows, and those of all other rows."""
    by_level = pd.Series(lost).groupby(group_levels(table, group))
    # A rare level's name could identify its patients.
    gone = (counts := by_level.sum())[counts > SMALL_COUNT]
    kept = by_level.size()[gone.index] - gone
    return [gone, kept, lost.sum() - gone, (~lost).sum() - kept]
