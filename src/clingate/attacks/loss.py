"""The loss attack on membership: a model tends to be surer of the patients that it was trained on."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from clingate.metrics.predictions import Predictions
from clingate.stats.levels import Floats


def loss_attack(member: NDArray[np.bool_], positive: NDArray[np.bool_], risks: Floats) -> Predictions:
    """Score each patient by the probability given to their true outcome, which ranks as the loss does.

    There must be one row for each patient. `risks` has one row for each seed.
    """
    return Predictions.of(member, np.where(positive, risks, 1 - risks))
