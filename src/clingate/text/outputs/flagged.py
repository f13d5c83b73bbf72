"""The private list of the flagged claims and omitted facts of notes, or of a RAG's answers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clingate.core.private_file import clear_private
from clingate.core.run import Run
from clingate.text.claims.check import gravest_first
from clingate.text.flagged import write_flagged
from clingate.text.outputs.kind import ALL_FLAGGED

_COLUMNS = ("item", "finding", "critical", "rule", "claim", "evidence", "support")


def clear_claims(path: Path, inputs: Sequence[object], out: Path | None) -> None:
    """Refuse an unfit place for the list, and empty it."""
    clear_private(path, "--flagged", _COLUMNS, inputs, out)


def write_claims(path: Path, run: Run) -> None:
    """List all of a run's flagged claims, the gravest first, and then its trivial outputs."""
    table = run.table
    flagged = gravest_first(table["id"], table[ALL_FLAGGED]) if ALL_FLAGGED in table else []
    rows = (
        (
            item,
            "unsupported" if against == "source" else "omitted",
            "yes" if critical else "no",
            rule,
            claim,
            evidence,
            "" if math.isnan(support) else f"{support:.2f}",
        )
        for item, against, claim, evidence, rule, critical, support in flagged
    )
    trivial = table[table["trivial"] == 1] if "trivial" in table else table[:0]
    outputs = ((row.id, "trivial", "no", "", row.output, "", "") for row in trivial.itertuples())
    write_flagged(path, _COLUMNS, (*rows, *outputs))


def without_claims(run: Run) -> Run:
    """Take the list out of a run, so that no metric or report can read it."""
    return replace(run, table=run.table.drop(columns=ALL_FLAGGED, errors="ignore"))
