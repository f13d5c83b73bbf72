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
from typer.core import TyperCommand

from clingate.core.about import warning
from clingate.core.errors import ClingateError, InputError

if TYPE_CHECKING:
    from clingate.engine.options import Options
    from clingate.engine.suite import Suite

BLOCKED = 1
BAD_INPUT = 2


class Command(TyperCommand):
    """A command that warns when an option that takes one value is given several, of which the last wins."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = list(args)
        rest = super().parse_args(ctx, args)
        parser: Any = self.make_parser(ctx)
        single = [p for p in self.params if p.param_type_name == "option" and not p.multiple]
        for parameter in (p for p in single if not getattr(p, "is_flag", False)):
            parser.add_option(parameter, parameter.opts, parameter.name, "append", parameter.nargs)
        values = parser.parse_args(given)[0]
        for parameter in () if ctx.resilient_parsing else single:
            if isinstance(repeats := values.get(parameter.name or ""), list) and len(set(repeats)) > 1:
                text = f"{parameter.opts[0]} takes one value, and only its last is used: {repeats[-1]!r}."
                typer.echo(warning(text), err=True)
        return rest


def warn_of_repeats(app: typer.Typer) -> None:
    """Make every command of an app, and of its groups, a `Command`."""
    for command in app.registered_commands:
        command.cls = command.cls if command.cls and issubclass(command.cls, Command) else Command
    for group in app.registered_groups:
        if group.typer_instance is not None:
            warn_of_repeats(group.typer_instance)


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
