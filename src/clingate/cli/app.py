"""The `clingate` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import atexit
import gc

import typer

from clingate.cli import check, data, machine, power, report, suite
from clingate.cli.console import warn_of_repeats
from clingate.core.files import escape_what_cannot_be_printed

# Python's default is 700, at which a tenth of a short check goes on searching the libraries for cycles.
_NEW_OBJECTS_PER_COLLECTION = 200_000


def _prepare() -> None:
    escape_what_cannot_be_printed()
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


app = typer.Typer(
    help="Release gates for clinical and privacy-preserving models.",
    callback=_prepare,
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback can show the values of variables.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(suite.init)
app.command("list", context_settings={"ignore_unknown_options": True})(suite.list_suite)
app.command()(machine.doctor)
app.add_typer(check.app, name="check")
app.command()(power.power)
app.command("import", cls=check.Reporting)(check.import_results)
app.command()(report.compare)
app.command()(report.report)
app.command()(data.cohort)
app.add_typer(data.app, name="data")
app.add_typer(machine.store_app, name="store")
warn_of_repeats(app)
