"""The terms on which a task may open a model."""

from __future__ import annotations

from dataclasses import dataclass

from clingate.core.errors import InputError
from clingate.core.store import Store
from clingate.core.vocabulary import REMOTE_KEY


@dataclass(frozen=True)
class Access:
    """Replies are kept in `store`; with `fresh`, older ones are ignored.

    `restricted` data may leave this machine only for the base URLs that are `permitted`.
    """

    store: Store | None = None
    fresh: bool = False
    restricted: bool = True
    permitted: tuple[str, ...] = ()

    def require_permission(self, address: str) -> None:
        """To be called before any contact with a server that is not on this machine."""
        if self.restricted and address.rstrip("/") not in (each.rstrip("/") for each in self.permitted):
            raise InputError(
                f"The data is restricted, and {address} is not on this machine, so nothing was sent. If the "
                f'data\'s agreement allows it, add {REMOTE_KEY} = ["{address}"] to the pytest settings in '
                "pyproject.toml."
            )
