"""Statistics of predicted measurements, as smooth functions of sums. An error is predicted less observed."""

from __future__ import annotations

from typing import Any

import numpy as np

from clingate.stats.bootstrap import Floats
from clingate.stats.smooth import Smooth


def mean(values: Floats) -> Smooth:
    """Give the mean of a value."""
    centre, spread = _centre_and_spread(values)
    return Smooth(
        lambda n, total: centre + spread * total / n, (np.ones(len(values)), (values - centre) / spread)
    )


def rmse(observed: Floats, predicted: Floats) -> Smooth:
    """Give the root mean squared error. Squares of skewed errors have a far longer tail than the errors."""
    squared = mean((predicted - observed) ** 2)
    return Smooth(lambda *sums: np.sqrt(squared.function(*sums)), squared.columns, unseen=2)


def r2(observed: Floats, predicted: Floats) -> Smooth:
    """Give one less the squared error over that of the best constant, which is the mean."""
    n, y, squares, errors = _standardised(observed, predicted)
    return Smooth(lambda n, y, yy, ee: 1 - ee / _scatter(n, y, yy), (n, y, squares, errors**2))


def standardised_mean_error(observed: Floats, predicted: Floats) -> Smooth:
    """Give the mean error over the standard deviation of the observed values."""
    return Smooth(lambda n, y, yy, e: e / np.sqrt(n * _scatter(n, y, yy)), _standardised(observed, predicted))


def slope(observed: Floats, predicted: Floats) -> Smooth:
    """Give the least-squares slope of the observed values on the predicted ones."""
    (centre, spread), rough = _centre_and_spread(predicted), 0.0
    x, y = (predicted - centre) / spread, (observed - observed.mean()) / spread
    if np.ptp(predicted):
        # Sums of residuals keep their precision where predictions are nearly perfect.
        rough = float(x @ y / (x @ x))
    r = y - rough * x
    columns = (np.ones(len(x)), x, x**2, r, x * r)
    return Smooth(lambda n, x, xx, r, xr: rough + (xr - x * r / n) / _scatter(n, x, xx), columns)


def _scatter(count: Any, total: Any, squares: Any) -> Any:
    return squares - total**2 / count


def _standardised(observed: Floats, predicted: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    centre, spread = _centre_and_spread(observed)
    y = (observed - centre) / spread
    return np.ones(len(y)), y, y**2, (predicted - observed) / spread


def _centre_and_spread(values: Floats) -> tuple[float, float]:
    """Give the mean and the standard deviation. Equal values get exact zeros from them."""
    return (float(values.mean()), float(values.std())) if np.ptp(values) else (float(values[0]), 1.0)
