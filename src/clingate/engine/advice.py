"""Telling the owner of version 1 thresholds what the shipped policy of version 2 would stop."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace

from clingate.core.advice import for_engineers
from clingate.core.estimate import Estimate
from clingate.core.gating import judge
from clingate.core.scorecard import Cell
from clingate.engine.options import shipped_thresholds
from clingate.engine.plan import Case

_MOST_LINES = 5


def caught_by_version_2(case: Case, cells: Sequence[Cell], estimates: Sequence[Estimate]) -> Iterator[str]:
    """State each failure that the shipped policy finds in a cell of this case that has no gate."""
    policy = shipped_thresholds()[0].model_copy(update={"waivers": ()})
    screens = case.screens * len(cells)
    for cell, estimate in zip(cells, estimates, strict=True):
        if cell.role == "candidate" and cell.verdict == "reported":
            subject = replace(case.subject(cell.slice), screens=screens)
            if (judged := judge(subject, estimate, policy, datetime.date.today())).verdict == "fail":
                yield f"{cell.scenario}, {cell.system}: {judged.reason}"


def version_notices(name: str, caught: Sequence[str]) -> Iterator[str]:
    """Say that the file `name` is of version 1, and what it let through."""
    yield for_engineers(
        f"{name} is of version 1, and keeps its meaning. Version 2 can screen every group and site, and "
        "refuses a gate that does nothing. `clingate init DIR` writes such a file."
    )
    yield from (f"The shipped thresholds of version 2 would block {line}" for line in caught[:_MOST_LINES])
    if len(caught) > _MOST_LINES:
        yield f"The shipped thresholds of version 2 would block {len(caught) - _MOST_LINES:,} more cells."
