"""The `clingate` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import typer

from clingate.cli import check, data, machine
from clingate.cli.check import import_results
from clingate.cli.data import cohort
from clingate.cli.machine import doctor
from clingate.cli.report import compare, report
from clingate.cli.suite import init, list_suite

app = typer.Typer(
    help="Release gates for clinical and privacy-preserving models.",
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback can show the values of variables.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init)
app.command("list", context_settings={"ignore_unknown_options": True})(list_suite)
app.command()(doctor)
app.add_typer(check.app, name="check")
app.command("import")(import_results)
app.command()(compare)
app.command()(report)
app.command()(cohort)
app.add_typer(data.app, name="data")
app.add_typer(machine.store_app, name="store")
