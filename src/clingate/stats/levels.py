"""The confidence level and the constants that follow from it."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ALPHA = 0.05
Z = 1.959963984540054
POWER = 0.8
Z_POWER = 0.8416212335729143
# The multiples of the present data for which an interval is projected.
DATA_FACTORS = (1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 100.0)
