"""Turn bad input into one message and exit status 2."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from clingate.core.errors import ClingateError

BLOCKED = 1
BAD_INPUT = 2


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except ClingateError as error:
        typer.echo(f"clingate: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None
