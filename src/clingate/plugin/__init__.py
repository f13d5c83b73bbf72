"""The pytest plugin. It loads in every project, so it does nothing until a suite's cases are asked for."""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import suppress

import pytest

from clingate.core.errors import ClingateError
from clingate.core.output_folder import clear_reports
from clingate.plugin import arguments, hooks


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    arguments.declare(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    # A conftest that cannot be imported, or an unknown option, ends pytest before it is configured.
    given = early_config.known_args_namespace
    if (
        arguments.suite_folder(early_config, given.file_or_dir) is not None
        and arguments.runs_cases(given)
        and "PYTEST_XDIST_WORKER" not in os.environ
    ):
        with suppress(ClingateError):
            clear_reports(arguments.output_folder(early_config, given))
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if not config.getini(arguments.SUITE_KEY):
        return
    config.addinivalue_line(
        "markers", "scenarios(*globs): one case for each system and metric of these scenarios"
    )
    folder = arguments.suite_folder(config, config.args)
    if folder is None or config.option.help:
        return
    from clingate.plugin.activation import activate

    try:
        activate(config, folder)
    except ClingateError as error:
        raise pytest.UsageError(str(error)) from None
