"""The hooks that a suite's own plugins implement. Both are called on the controller alone."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from clingate.core.scorecard import Scorecard


def pytest_clingate_report(scorecard: Scorecard, folder: Path, config: pytest.Config) -> None:
    """Report an evaluation that has ended, whether or not it blocks, to the output `folder`."""


def pytest_clingate_summary(scorecard: Scorecard, terminal: pytest.TerminalReporter) -> None:
    """Write the last section of the terminal's output."""
