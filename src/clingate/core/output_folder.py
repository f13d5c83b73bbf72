"""The files of an output folder. This module is light, as it is used before a suite is loaded."""

# os.path answers False where Path raises, as for a folder that cannot be entered.
# ruff: noqa: PTH110, PTH113

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from clingate.core.errors import InputError

PYTEST_REPORT, JUNIT = "pytest.html", "junit.xml"
SCORECARD_REPORTS = ("scorecard.json", "scorecard.csv", "summary.md", "report.html")
REPORTS = (*SCORECARD_REPORTS, PYTEST_REPORT)
DVC_METRICS = "scorecard.metrics/*.json"
# What every release has put in each file. Unlike a list of files, it survives a copy, a checkout and a kill.
_SIGNATURES = {
    "scorecard.json": rb'\A\{\s*"schema": ?\d+,\s*"complete"',
    "scorecard.csv": rb"\Ascenario,data,system,role,dimension,metric,",
    "summary.md": rb"\A## clingate: ",
    "report.html": rb"<title>clingate: ",
    PYTEST_REPORT: rb'<title id="head-title">clingate cases<',
    JUNIT: rb'<property name="blocking[\["]|<testcase classname="clingate"',
    DVC_METRICS: rb'(?s)"verdict": .*"digest": ',
    "comparison.html": rb"<title>clingate comparison: ",
    "comparison.csv": rb"\Aformat,kind,scenario,dimension,metric,entrant,",
}
_SIGNED_WITHIN = 2**20
# The results in a Quarto project that `clingate report` made, which has the script. The rest is the user's.
_QUARTO_SCRIPT = "auroc.R"
_QUARTO_RESULTS = ("benchmark.html", "benchmark.docx", "_results.qmd", "scorecard.csv", "plots/plot-[0-9]*")
_HELD: ContextVar[tuple[Path, ...]] = ContextVar("held", default=())


@contextmanager
def fresh_folder(folder: Path, names: Iterable[str] = SCORECARD_REPORTS) -> Iterator[None]:
    """Hold a folder for an evaluation that will write `names`, and first remove its older reports."""
    with holding(folder):
        clear_reports(folder)
        refuse_to_overwrite(folder, names)
        yield


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other evaluations out of a folder. The lock is on the folder itself, so a kill leaves nothing."""
    if os.path.exists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: The output folder is a file.")
    with ExitStack() as stack:
        if sys.platform != "win32" and folder.resolve() not in _HELD.get():
            import fcntl

            is_new = not os.path.exists(folder)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"{folder}: Another evaluation is using this output folder. Give each its own."
                ) from None
            except OSError:
                # Some file systems have no locks. A folder that cannot be written is named when it is tried.
                pass
            else:
                # A forked process shares the lock, so closing alone would not end it.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
                if is_new:
                    stack.callback(_remove_if_empty, folder)
            stack.callback(_HELD.set, _HELD.get())
            _HELD.set((*_HELD.get(), folder.resolve()))
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def clear_reports(folder: Path) -> None:
    """Remove all that an older evaluation left, so that a green report never outlives a failure."""
    older = own_files(folder, (*REPORTS, JUNIT, DVC_METRICS))
    if os.path.isfile(folder / "quarto" / _QUARTO_SCRIPT):
        older += [path for pattern in _QUARTO_RESULTS for path in (folder / "quarto").glob(pattern)]
    remove_reports(older)


def own_files(folder: Path, names: Iterable[str]) -> list[Path]:
    """List the files of these names that clingate wrote."""
    return [path for name in names for path in sorted(folder.glob(name)) if is_own(path, name)]


def is_own(path: Path, name: str) -> bool:
    """Tell whether a file is clingate's report of this name. An empty file counts, as it holds nothing."""
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as stream:
            start = stream.read(_SIGNED_WITHIN)
    except OSError:
        return False
    return not start or re.search(_SIGNATURES[name], start) is not None


def refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    """Raise if something that clingate did not write has one of these names."""
    for name in names:
        if os.path.exists(folder / name) and not is_own(folder / name, name):
            raise InputError(
                f"{folder / name}: The report cannot be written, as this is not a report of clingate's. "
                "Move it, or choose another output folder."
            )


def remove_reports(paths: Iterable[Path]) -> None:
    """Remove every file that can be removed, empty the others if possible, and then name those."""
    failures = []
    for path in paths:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            failures.append(f"{path}: The older report cannot be removed: {error.strerror}.")
            if not path.is_symlink():
                with suppress(OSError):
                    os.truncate(path, 0)
    if failures:
        raise InputError("\n".join(failures))
