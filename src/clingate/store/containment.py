"""Running users' code so that a failure becomes a safe message, and restricted data stays private."""

import ctypes
import logging
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TextIO

from clingate.core.errors import ClingateError
from clingate.store.code_identity import is_library
from clingate.store.runs import RunFailedError, Store

_LONGEST_MESSAGE = 500


@contextmanager
def capture_private_output(
    store: Store, what: str, *, restricted: bool, let_through: tuple[type[BaseException], ...] = ()
) -> Iterator[None]:
    """Do as `safe_errors`, and for restricted data send all that is printed or logged to the private log."""
    with safe_errors(store, what, restricted=restricted, let_through=let_through), ExitStack() as stack:
        # A check has a transient store, and runs no code of the user's that might print.
        if restricted and not store.transient:
            stack.enter_context(_output_sent_to(stack.enter_context(_private_log(store))))
        yield


@contextmanager
def safe_errors(
    store: Store, what: str, *, restricted: bool, let_through: tuple[type[BaseException], ...] = ()
) -> Iterator[None]:
    """Turn any exception into a ClingateError, with its traceback in a private log.

    For restricted data the exception's own text is never passed on, and warnings go to the log.
    """
    try:
        with _warnings_logged(store) if restricted else nullcontext():
            yield
        return
    except KeyboardInterrupt:
        raise
    except let_through:
        raise
    except ClingateError as error:
        failure = error.with_traceback(None)
        failure.__context__ = None
    except BaseException as error:
        withheld = "its text is withheld, as the data is restricted"
        text = withheld if restricted else str(error)[:_LONGEST_MESSAGE]
        summary = f"{what} raised {type(error).__name__}{_users_line(error)}: {text.rstrip('.')}."
        failure = RunFailedError(f"{summary} {log_traceback(store, error)}")
    raise failure from None


def log_traceback(store: Store, error: BaseException) -> str:
    """Write a traceback to the private log, and say where it is."""
    try:
        with _private_log(store) as log:
            traceback.print_exception(error, file=log)
    except OSError as failure:
        return f"The traceback cannot be written to the store: {failure.strerror}."
    return f"The traceback is in {log.name}"


def _private_log(store: Store) -> TextIO:
    path = store.folder("logs") / f"{store.evaluation}.log"
    path.touch(mode=0o600)
    return path.open("a", buffering=1, encoding="utf-8", errors="replace")


@contextmanager
def _warnings_logged(store: Store) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        finally:
            for warning in caught:
                with _private_log(store) as log:
                    log.write(f"{warning.category.__name__}: {warning.message}\n")


def _users_line(error: BaseException) -> str:
    """Name the innermost line of the user's own code in a traceback."""
    frames = [
        f" at {Path(frame.f_code.co_filename).name}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_library(frame.f_globals.get("__name__", "builtins"))
    ]
    return frames[-1] if frames else ""


@contextmanager
def _output_sent_to(log: TextIO) -> Iterator[None]:
    _flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    hooks, disabled = (sys.unraisablehook, threading.excepthook), logging.root.manager.disable
    for descriptor in saved:
        os.dup2(log.fileno(), descriptor)
    # pytest's hooks and log handlers would carry text into its reports.
    sys.unraisablehook, threading.excepthook = sys.__unraisablehook__, threading.__excepthook__
    logging.disable(logging.CRITICAL)
    try:
        with redirect_stdout(log), redirect_stderr(log):
            yield
    finally:
        _flush()
        logging.disable(disabled)
        sys.unraisablehook, threading.excepthook = hooks
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


def _flush() -> None:
    """Empty Python's buffers and C's, so that nothing is written after the descriptors are switched."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None and not stream.closed:
            stream.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)
