"""The plugin that `clingate.evaluate` adds: it selects the suite's folder, and hands the scorecard back."""

from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import pytest

from clingate.core.errors import called_from_python
from clingate.core.files import write_text
from clingate.plugin import arguments


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare the two options that only `clingate.evaluate` passes."""
    parser.addoption("--clingate-handover", metavar="FILE", help="Write the scorecard here.")
    parser.addoption("--clingate-within", metavar="DIR", help="The folder that holds the scenarios.")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None]:
    """Select the folder of scenarios, which only pytest's settings name, and word errors for Python."""
    given = Path(early_config.known_args_namespace.clingate_within)
    folder = arguments.suite_folder(early_config, [str(given)])
    if folder is None:
        raise pytest.UsageError(f"There is no suite in {given}. The command `clingate init DIR` writes one.")
    if not folder.resolve().is_relative_to(given.resolve()):
        raise pytest.UsageError(
            f"{given} is only part of a suite. Give {folder}, and select with `scenarios`."
        )
    args.append(str(folder))
    early_config.known_args_namespace.file_or_dir.append(str(folder))
    session_long = ExitStack()
    session_long.enter_context(called_from_python())
    early_config.add_cleanup(session_long.close)
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    """Write the scorecard, unless pytest found a usage error, which only its own output explains."""
    controller = session.config.pluginmanager.get_plugin("clingate-controller")
    if controller is not None and (controller.usage_error or exitstatus != pytest.ExitCode.USAGE_ERROR):
        write_text(Path(session.config.option.clingate_handover), controller.scorecard.to_json())
