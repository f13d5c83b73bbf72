"""The plugin that `clingate.evaluate` adds: it selects the suite's folder, and hands the scorecard back."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path

import pytest

from clingate.core.files import write_text
from clingate.plugin import arguments


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--clingate-handover", metavar="FILE", help="Write the scorecard here.")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None]:
    # Only pytest knows which file has its settings, and so where the scenarios are.
    here = early_config.invocation_params.dir
    folder = arguments.suite_folder(early_config, ["."])
    if folder is None:
        raise pytest.UsageError(f"There is no suite in {here}. `clingate init DIR` writes one.")
    args.append(str(folder))
    early_config.known_args_namespace.file_or_dir.append(str(folder))
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    controller = session.config.pluginmanager.get_plugin("clingate-controller")
    if controller is not None:
        write_text(Path(session.config.option.clingate_handover), controller.scorecard.to_json())
