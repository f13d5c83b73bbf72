"""Where each row of a table sits in its file, so that a message can point at a cell."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


@dataclass(frozen=True, repr=False, eq=False)
class Places:
    """`source` is the file, with its sheet if it has one; `unit` is "line" or "row"."""

    source: str
    unit: str
    numbers: NDArray[np.int64]

    def take(self, selected: Mask) -> Places:
        return replace(self, numbers=self.numbers[selected])

    def first(self, selected: Mask) -> str:
        """The first of the selected rows, as in "line 43"."""
        return f"{self.unit} {self.numbers[selected.argmax()]}"
