"""How many synthetic rows break a rule of the user's, beside how many real ones do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate
from clingate.core.margins import Contrast
from clingate.measure.metric import Metric
from clingate.stats import margins
from clingate.stats.binomial import clustered_rate, share
from clingate.stats.bootstrap import Floats
from clingate.stats.intervals import across_seeds

INVALID_ROW_RATE = Metric(
    name="invalid_row_rate",
    label="share of rows that break a rule",
    dimension="accuracy",
    better="lower",
    meaning="The share of synthetic rows that break a rule. A screen judges its excess over the real rows'.",
    wrapper=True,
    bounds=(0, 1),
    since=2,
)
# Each row's truth, as `Rule.truth` gives it, and its patient.
Judged = tuple[Floats, NDArray[np.intp]]


def invalid_row_rate(real: Judged, synthetic: Sequence[Judged], *, restricted: bool) -> Estimate:
    """Estimate the share of rows that break a rule, over each seed's table. An unknown breaks nothing."""
    in_real = clustered_rate(real[0] == 0, real[1])
    rates = [margins.of_rate(clustered_rate(truth == 0, patients)) for truth, patients in synthetic]
    by_seed = [share(truth == 0, patients) for truth, patients in synthetic]
    estimate, mean = across_seeds(by_seed, (0, 1)), margins.over_seeds(rates)
    assert mean is not None
    excess = mean.minus(margins.of_rate(in_real)).model_copy(update={"weight": in_real.rows})
    contrast = Contrast(own=excess, rest=excess, subject="it exceeds the real rows' rate")
    estimate = estimate.updated(contrasts=[contrast])
    if restricted and is_small(in_real.hits, in_real.rows - in_real.hits):
        # The excess would give the count away.
        few = f"{'All but ' * (in_real.value > 0.5)}1 to {SMALL_COUNT} of the real rows break it."
        estimate = estimate.blurred(len(synthetic[0][0])).noting(few)
    elif in_real.hits:
        estimate = estimate.noting(f"{100 * in_real.value:.3g}% of the real rows break it.")
    else:
        estimate = estimate.noting("No real row breaks it.")
    decided = min(np.mean(~np.isnan(truth)) for truth, _ in synthetic)
    if decided <= np.mean(~np.isnan(real[0])) / 2:
        reason = "Missing values leave the rule open in most of the synthetic rows that it should decide."
        return estimate.updated(vacuous=reason)
    return estimate
