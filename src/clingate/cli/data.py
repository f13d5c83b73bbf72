"""`clingate data` and `clingate cohort`: the open data sets, and cohorts from native files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clingate.cli.console import refusing_bad_input
from clingate.cli.options import Declared
from clingate.core.disclosure import Flow, is_small
from clingate.core.errors import InputError
from clingate.core.files import data_folder, replacing

if TYPE_CHECKING:
    from clingate.tabular.datasets.icu.extract import Extract

_SOURCES = "The database: mimic-iv, eicu, hirid, challenge-2012, yaib or diabetes-130."
_TASKS = "The outcome: mortality (the default, where it is recorded) or readmission."
_SENSITIVITY = "Restricted data, the default for all but the open demos, has small counts hidden."
_EVENTS = {"hospital_death": "Hospital deaths", "icu_death": "ICU deaths", "readmitted": "Readmitted"}


def cohort(
    source: Annotated[str, typer.Argument(help=_SOURCES)],
    path: Annotated[Path, typer.Argument(help="The folder as downloaded.")],
    out: Annotated[Path, typer.Option(help="The Parquet file to write.")],
    task: Annotated[str | None, typer.Option(help=_TASKS)] = None,
    sensitivity: Annotated[Declared | None, typer.Option(help=_SENSITIVITY)] = None,
) -> None:
    """Write one row for each stay, with its outcomes and its first day's vitals and labs."""
    from clingate.io.folders import naming_file_errors
    from clingate.tabular.datasets.icu.sources import is_open_data, read_extract

    with refusing_bad_input(), naming_file_errors():
        # Checked first, as reading a full database takes minutes.
        if out.suffix.lower() != ".parquet" or out.is_dir():
            raise InputError(f"--out {out}: name a file that ends in .parquet.")
        out.parent.mkdir(parents=True, exist_ok=True)
        restricted = sensitivity == Declared.restricted if sensitivity else not is_open_data(source, path)
        with replacing(out, private=restricted) as scratch:
            extract = read_extract(source, path, task)
            extract.table.to_parquet(scratch, index=False)
    lines = [*_flow_lines(extract, restricted), *_event_lines(extract, restricted)]
    width = max(len(label) for label, _ in lines)
    for label, count in lines:
        typer.echo(f"{label:<{width}}  {count}")
    for note in extract.notes:
        typer.echo(note)
    if restricted:
        typer.echo(
            "Restricted data: counts of 1 to 10 are hidden here, but the file has a row for each stay."
        )
    typer.echo(f"Wrote {out}")


def _flow_lines(extract: Extract, restricted: bool) -> Iterator[tuple[str, str]]:
    """Rows read, each exclusion with the count after it, and rows kept."""
    flow = extract.flow
    read, *exclusions, kept = flow.lines(restricted=restricted)
    yield read
    for done, (label, count) in enumerate(exclusions, start=1):
        # What is left is what the remaining exclusions read, given as a range if any of them is small.
        rest = flow.excluded[done:]
        left = Flow(flow.kept + sum(rows for _, rows in rest), rest).lines(restricted=restricted)[0][1]
        yield label, f"{count} ({left} left)"
    yield kept


def _event_lines(extract: Extract, restricted: bool) -> Iterator[tuple[str, str]]:
    known = {name: extract.table[name].dropna() for name in _EVENTS if name in extract.table}
    events = {name: int(column.sum()) for name, column in known.items() if len(column)}
    for name, count in events.items():
        # Those without the event, and those who died on the ward, can be had by subtraction.
        ward_deaths = events.get("hospital_death", count) - count if name == "icu_death" else 0
        if not restricted:
            before = extract.events_read.get(name)
            yield _EVENTS[name], f"{count:,}" + ("" if before is None else f" ({before:,} before exclusions)")
        elif is_small(count, len(extract.table) - count, ward_deaths):
            yield _EVENTS[name], "hidden"
        else:
            yield _EVENTS[name], f"{count:,}"


app = typer.Typer(help="List, fetch and verify open data.", no_args_is_help=True)

Names = Annotated[list[str] | None, typer.Argument(help="Names from `clingate data list`.")]


@app.command("list")
def list_data_sets() -> None:
    """Show each open data set, its licence and credit, and whether it is in the data folder."""
    from clingate.io.open_data import data_sets, presence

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
    from clingate.io.open_data import data_set_named, data_sets, fetch_file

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
    from clingate.io.folders import naming_file_errors
    from clingate.io.open_data import data_set_named, data_sets, presence, state_of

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
