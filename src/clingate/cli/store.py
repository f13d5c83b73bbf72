"""`clingate store`: the size of the private store, and pruning it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from clingate.cli.console import refusing_bad_input, show_table

if TYPE_CHECKING:
    from clingate.store.prune import Size

app = typer.Typer(help="See and prune the store of runs.", no_args_is_help=True)


@app.command()
def size() -> None:
    """Show what the store holds."""
    from clingate.store.prune import sizes
    from clingate.store.runs import Store

    store = Store()
    typer.echo(f"{store.root}\n")
    _show(sizes(store))


@app.command()
def prune(
    older_than: Annotated[
        int, typer.Option(metavar="DAYS", min=0, help="Keep what was used within so many days.")
    ] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be removed.")] = False,
) -> None:
    """Remove runs, replies and caches that were not used lately. Baselines and DP releases are kept."""
    from clingate.store import prune as upkeep
    from clingate.store.runs import Store

    with refusing_bad_input():
        removed = upkeep.prune(Store(), older_than, dry_run=dry_run)
    typer.echo("Would remove:\n" if dry_run else "Removed:\n")
    _show(removed)


def _show(parts: Sequence[Size]) -> None:
    rows = [(part.part, part.entries, part.bytes) for part in parts if part.entries]
    rows.append(("total", sum(row[1] for row in rows), sum(row[2] for row in rows)))
    show_table(("Part", "Entries", "MB"), ((name, f"{n:,}", f"{size / 1e6:,.1f}") for name, n, size in rows))
