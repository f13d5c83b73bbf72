"""What commands share: finding the suite, printing a table, and bad input as one message."""

from __future__ import annotations

import shlex
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from clingate.core.errors import ClingateError, InputError

if TYPE_CHECKING:
    from clingate.engine.options import Options
    from clingate.engine.suite import Suite

BLOCKED = 1
BAD_INPUT = 2


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """Turn bad input into one message and exit status 2."""
    try:
        yield
    except ClingateError as error:
        typer.echo(f"clingate: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print rows in aligned columns, and a blank line."""
    from clingate.report.terminal import aligned

    typer.echo("\n".join(aligned(header, list(rows))) + "\n")


def suite_here(options: Options) -> Suite:
    """Load the suite of the nearest pyproject.toml, or else the shipped one."""
    from clingate.engine.options import shipped_suite
    from clingate.engine.suite import load_suite

    root, settings = _nearest()
    if not settings:
        return load_suite(shipped_suite(), shipped_suite() / "evals", options)
    extensions = settings.get("clingate_extensions", [])
    if extensions:
        sys.path.insert(0, str(root))
    modules = shlex.split(extensions) if isinstance(extensions, str) else extensions
    return load_suite(root, root / settings["clingate_suite"], options, modules)


def suite_folder_here() -> Path | None:
    """Return the folder of scenarios that the nearest pyproject.toml declares, if one does."""
    root, settings = _nearest()
    return root / str(settings["clingate_suite"]) if settings else None


def _nearest() -> tuple[Path, dict[str, Any]]:
    for root in (Path.cwd(), *Path.cwd().parents):
        if "clingate_suite" in (settings := _pytest_settings(root / "pyproject.toml")):
            return root, settings
    return Path.cwd(), {}


def _pytest_settings(pyproject: Path) -> dict[str, Any]:
    if not pyproject.is_file():
        return {}
    try:
        table = tomllib.loads(pyproject.read_text(encoding="utf-8-sig")).get("tool", {}).get("pytest", {})
    except (OSError, ValueError) as error:
        raise InputError(f"{pyproject}: The file cannot be read: {error}.") from None
    return dict(table.get("ini_options", table))
