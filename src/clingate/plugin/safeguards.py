"""What is set up before a suite's own code is loaded, so that no failure can look like a pass."""

# os.path answers False where Path raises, as for a folder that cannot be entered.
# ruff: noqa: PTH110, PTH113

import argparse
import os
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

import pytest

from clingate.core.files import escape_what_cannot_be_printed
from clingate.core.output_folder import (
    PYTEST_REPORT,
    REPORTS,
    SCORECARD_REPORTS,
    fresh_folder,
    is_own,
    remove_reports,
)
from clingate.plugin import arguments

_EXIT_GUARD = "clingate-exit"


def begin(config: pytest.Config, given: argparse.Namespace) -> None:
    """Hold the output folder until pytest ends, and remove older reports. A second call does nothing."""
    if config.pluginmanager.has_plugin(_EXIT_GUARD):
        return
    escape_what_cannot_be_printed()
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    junit, page = (named_file(config, getattr(given, name, None)) for name in ("xmlpath", "htmlpath"))
    # pytest was told to overwrite the JUnit file, whoever wrote it.
    older = [path for path in (junit, page) if path and os.path.isfile(path)]
    try:
        remove_reports(path for path in older if path == junit or is_own(path, PYTEST_REPORT))
    finally:
        out = arguments.output_folder(config, given)
        cleanup.enter_context(fresh_folder(out, SCORECARD_REPORTS if page else REPORTS))
    config.pluginmanager.register(ExitGuard(cleanup), _EXIT_GUARD)


def named_file(config: pytest.Config, name: str | None) -> Path | None:
    """Return the file that an option of pytest's names, unless it is a device or a folder."""
    if not name:
        return None
    path = arguments.user_path(config, os.path.expandvars(name))
    is_other = path.is_relative_to("/dev") or (os.path.exists(path) and not path.is_file())
    return None if is_other else path.resolve()


class ExitGuard:
    """Stands in for `os._exit`, with which a fixture could end this process with status 0 and no verdict."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._exit, self._process, self._terminal = os._exit, os.getpid(), os.dup(2)
        self._status: int = pytest.ExitCode.TESTS_FAILED
        cleanup.callback(os.close, self._terminal)
        cleanup.enter_context(pytest.MonkeyPatch.context()).setattr(os, "_exit", self._guarded_exit)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """Keep the evaluation's own status, for an exit that comes after it."""
        yield
        self._status = session.exitstatus

    def _guarded_exit(self, status: int) -> NoReturn:
        # A forked process, such as a data loader's, ends in this way as a matter of course.
        if os.getpid() == self._process and status % 256 == 0 and self._status:
            status = self._status
            with suppress(OSError):
                os.write(self._terminal, b"\nERROR: os._exit(0) ended an evaluation that had not passed.\n")
        self._exit(status)
