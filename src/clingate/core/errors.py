"""Errors whose text clingate wrote, and which are therefore safe to show."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType

_NAMES_LISTED = 12
_IN_PYTHON = ContextVar("in_python", default=False)
_PLURAL_KEYWORDS = ("risk_factor", "group", "scenario", "model", "judge")


class ClingateError(Exception):
    """An error with a message for the user. It never quotes a row, an identifier or a note."""


class InputError(ClingateError):
    """Bad input: the message names the file, the place, the cause and the remedy.

    Parameters
    ----------
    message : The text, which never quotes a row.

    Examples
    --------
    >>> try:
    ...     clingate.check_predictions(frame, label="dead", score="risk")
    ... except clingate.InputError as error:
    ...     print(error)
    the DataFrame has no column 'dead'. Did you mean 'died'?
    """


class MissingExtraError(ClingateError):
    """An optional library is needed and is not installed."""


def option(flag: str, value: str | None = None) -> str:
    """Name an option in a message as the user writes it: as a flag, or as a keyword of the Python API.

    A placeholder, as in "--group COL", is shown only with the flag. `value` is one that the user gave.
    """
    if not _IN_PYTHON.get():
        return flag if value is None else f"{flag} {value}"
    name = flag.split()[0].removeprefix("--").removeprefix("eval-").replace("-", "_")
    keyword = f"{name}s" if name in _PLURAL_KEYWORDS else "categories" if name == "category" else name
    return f"`{keyword}`" if value is None else f"{keyword}={value!r}"


@contextmanager
def called_from_python() -> Iterator[None]:
    """Make `option` name keywords within the block."""
    token = _IN_PYTHON.set(True)
    try:
        yield
    finally:
        _IN_PYTHON.reset(token)


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists them when none is near."""
    names = sorted(set(valid))
    by_lower = {candidate.lower(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    if not names:
        return "There are none to choose from."
    if len(names) <= _NAMES_LISTED:
        return f"Choose from: {', '.join(names)}."
    closest = difflib.get_close_matches(name.lower(), by_lower, n=_NAMES_LISTED, cutoff=0)
    return f"The nearest of {len(names)} names: {', '.join(by_lower[key] for key in closest)}."


def missing_extra(library: str, extra: str) -> MissingExtraError:
    """The error for a library that comes with one of clingate's extras."""
    return MissingExtraError(
        f"{library} is not installed. In a clingate checkout run `uv sync --extra {extra}` "
        f"or `pip install '.[{extra}]'`; otherwise install clingate again with the extra [{extra}]."
    )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise missing_extra(error.name, extra) from None
