"""`clingate data`: list, fetch and verify the open data sets."""

from __future__ import annotations

from typing import Annotated

import typer

from clingate.cli.errors import refusing_bad_input
from clingate.core.errors import InputError
from clingate.core.files import data_folder
from clingate.data.icu.layout import naming_file_errors
from clingate.data.open_data.fetch import fetch_file
from clingate.data.open_data.registry import data_set_named, data_sets
from clingate.data.open_data.verify import presence, state_of

app = typer.Typer(help="List, fetch and verify open data.", no_args_is_help=True)

Names = Annotated[list[str] | None, typer.Argument(help="Names from `clingate data list`.")]


@app.command("list")
def list_data_sets() -> None:
    """Show each open data set, its licence and credit, and whether it is in the data folder."""
    typer.echo(f"Data folder (CLINGATE_DATA): {data_folder()}")
    for data_set in data_sets().values():
        typer.echo(f"\n{data_set.name}: {presence(data_set)}")
        typer.echo(f"  {data_set.title}\n  {data_set.licence}; {data_set.credit}")


@app.command()
def fetch(
    names: Names = None,
    everything: Annotated[bool, typer.Option("--all", help="Fetch every data set.")] = False,
) -> None:
    """Download the files that the data folder lacks."""
    with refusing_bad_input():
        if not (names or everything):
            raise InputError(
                f"Name the data sets to fetch, or give --all. They are: {', '.join(data_sets())}."
            )
        for data_set in [data_set_named(name) for name in names or data_sets()]:
            typer.echo(f"{data_set.name}: {data_set.licence}; {data_set.credit}")
            for file in data_set.files:
                typer.echo(f"  {file.path}: {'fetched' if fetch_file(data_set, file) else 'already there'}")


@app.command()
def verify(names: Names = None) -> None:
    """Compare files with their published checksums: by default, of every data set that is there."""
    with refusing_bad_input(), naming_file_errors():
        chosen = [data_set_named(name) for name in names or ()] or [
            data_set for data_set in data_sets().values() if presence(data_set) != "not fetched"
        ]
        if not chosen:
            raise InputError(f"{data_folder()} holds no open data set. Run `clingate data fetch NAME`.")
        faulty = []
        for data_set in chosen:
            for file in data_set.files:
                state = state_of(data_set, file)
                excused = state == "missing" and file.optional
                typer.echo(f"{state:<8} {data_set.name}/{file.path}{' (optional)' if excused else ''}")
                if state != "ok" and not excused:
                    faulty.append(f"{data_set.name}/{file.path}")
        if faulty:
            raise InputError(
                f"Not as published, in {data_folder()}: {', '.join(faulty)}. "
                "Delete any that differ, then run `clingate data fetch NAME`."
            )
