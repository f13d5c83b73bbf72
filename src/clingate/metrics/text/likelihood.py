"""How well a model predicts text."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from clingate.stats.bootstrap import Bootstrap, Draws, as_draws, ratio


def bits_per_byte(log_probabilities: ArrayLike, byte_counts: ArrayLike, bootstrap: Bootstrap) -> Draws:
    """Pooled over the rows, from each one's natural log-probability and its length in UTF-8."""
    bits = np.asarray(log_probabilities, dtype=float) / -math.log(2)
    return as_draws(ratio(*bootstrap.sums(bits, np.asarray(byte_counts))))
