"""The items that score lower than in a baseline: a table for open data, and a private file for any."""

from pathlib import Path

import pandas as pd

from clingate.core.private_file import WORSE_COLUMNS, write_private
from clingate.core.safe_csv import csv_text
from clingate.core.scorecard import Exhibit
from clingate.engine.plan import Case
from clingate.measure.task import Evidence

_MOST_ROWS, _LONGEST_TEXT = 100, 600
_ROUNDING = 1e-9


def worse_items(case: Case, evidence: Evidence, baseline: Evidence) -> list[tuple[str, ...]]:
    """List the items that lost their score or any of it, the greatest loss first."""
    assert case.measure.item_scores is not None
    now, before = map(case.measure.item_scores, (evidence, baseline))
    both = now.join(before, how="inner", rsuffix="_before")
    both["loss"] = both["score_before"] - both["score"].fillna(0)
    lost = (both["loss"] > _ROUNDING) | (both["score"].isna() & both["score_before"].notna())
    return [
        (
            str(item),
            _score(row["score_before"]),
            _score(row["score"]),
            row["output_before"],
            row["output"],
            row["reference"],
        )
        for item, row in both[lost].sort_values("loss", ascending=False, kind="stable").iterrows()
    ]


def _score(score: float) -> str:
    return "not scored" if pd.isna(score) else f"{score:.3g}"


def worse_table(case: Case, rows: list[tuple[str, ...]]) -> Exhibit:
    """Show the first of the items that got worse. It is only for data that is not restricted."""
    shown = tuple(
        tuple(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} […]" for text in row)
        for row in rows[:_MOST_ROWS]
    )
    return Exhibit(
        name="worse items",
        kind="table",
        title="The items that got worse",
        caption=f"{len(shown):,} of {len(rows):,}, the greatest loss first." if rows else "None got worse.",
        scenario=case.scenario,
        system=case.system.name,
        metrics=(case.metric.name,),
        columns=WORSE_COLUMNS,
        rows=shown,
    )


def write_worse(case: Case, rows: list[tuple[str, ...]], place: Path) -> None:
    """Write them all to a private file, or in a folder to the file of the case's scenario and system."""
    name = f"{case.scenario.replace('/', '.')}.{case.system.name}.csv"
    text = csv_text(WORSE_COLUMNS, (dict(zip(WORSE_COLUMNS, row, strict=True)) for row in rows))
    write_private(place / name if place.is_dir() else place, text)
