"""The pytest plugin. It loads in every project, so it does nothing until a suite's cases are asked for."""

import gc
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress

import pytest

from clingate.core.errors import ClingateError
from clingate.plugin import arguments, hooks, safeguards


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    """Declare the hooks that a suite's own plugins may implement."""
    pluginmanager.add_hookspecs(hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare the `--eval-*` options and the ini keys."""
    arguments.declare(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    """Remove older reports now, since a broken conftest ends pytest before it is configured."""
    given = early_config.known_args_namespace
    if arguments.suite_folder(early_config, given.file_or_dir) is None:
        return (yield)
    if arguments.runs_cases(given) and "PYTEST_XDIST_WORKER" not in os.environ:
        # Activation tries again, and reports the error.
        with suppress(ClingateError):
            safeguards.begin(early_config, given)
    try:
        with _gc_paused():
            return (yield)
    except SystemExit as ending:
        if ending.code:
            raise
        raise pytest.UsageError("The suite's code called sys.exit(0) while it was being loaded.") from None


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Activate the plugin if the paths on the command line reach into a suite."""
    if not config.getini(arguments.SUITE_KEY):
        arguments.refuse_stray_options(config)
        return
    config.addinivalue_line(
        "markers", "scenarios(*globs): one case for each system and metric of these scenarios"
    )
    folder = arguments.suite_folder(config, config.args)
    if folder is None or config.option.help:
        return
    try:
        with _gc_paused():
            from clingate.plugin.activation import activate

            activate(config, folder)
    except ClingateError as error:
        raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """Give `-n auto` a worker for each GPU. With none, or with a number set, xdist decides."""
    if arguments.suite_folder(config, config.args) is None or "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    from clingate.plugin.sharing import gpus_to_share

    return len(gpus_to_share(config.option.eval_device)) or None


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause garbage collection, which only slows imports: they make many objects and no garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_on:
            gc.enable()
