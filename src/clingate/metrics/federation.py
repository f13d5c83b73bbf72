"""What training across sites costs, and how the sites fare."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import special

from clingate.core.estimate import Estimate, undefined
from clingate.core.exhibit import Exhibit, Series
from clingate.core.metric import Metric
from clingate.metrics.accuracy import AUROC
from clingate.metrics.groups import Levels
from clingate.metrics.predictions import Predictions
from clingate.stats.levels import ALPHA, Floats, Z

TOLERANCE = 0.01
MEGABYTE = 1e6

COMPARISON_GAP = Metric(
    name="comparison_gap",
    dimension="accuracy",
    better="lower",
    meaning="How much worse a score is than the comparison system's, on the same patients.",
    wrapper=True,
)
WORST_SITE = Metric(
    name="worst_site",
    dimension="robustness",
    better="higher",
    meaning="The lowest score among the sites that are large enough to measure.",
    wrapper=True,
)
ROUNDS_TO_CONVERGE = Metric(
    name="rounds_to_converge",
    dimension="efficiency",
    better="lower",
    meaning=f"The round from which AUROC stays within {TOLERANCE} of the comparison system's, or above it.",
)
MEGABYTES_EXCHANGED = Metric(
    name="megabytes_exchanged",
    dimension="efficiency",
    better="lower",
    meaning="The size of all the messages between the server and the sites, both ways, for one model.",
)


def worst_site(predictions: Predictions, sites: Levels) -> Estimate:
    """The lowest AUROC of any site.

    The lowest of several estimates is biased downward. The lowest lower limit still bounds the truth,
    but the upper limits need Bonferroni's correction.
    """
    estimates = {name: AUROC.estimate(predictions.take(rows)) for name, rows in sites.rows.items()}
    measured = {name: (e.value, e.low, e.high) for name, e in estimates.items() if e.value is not None}
    if len(measured) < 2:
        return sites.too_few(f"two levels, each with {AUROC.least} events and non-events,")
    values, lows, highs = np.array(list(measured.values()), dtype=float).T
    stretch = float(special.ndtri(1 - ALPHA / (2 * len(measured)))) / Z
    name = list(measured)[int(values.argmin())]
    thin = ", ".join(site for site in estimates if site not in measured)
    notes = [f"It is lowest at {name}.", thin and f"Left out, with too few cases: {thin}.", sites.left_out]
    return sites.masked(
        estimates[name].updated(
            low=float(lows.min()),
            high=min(float((values + stretch * (highs - values)).min()), 1),
            method=f"{estimates[name].method}, Bonferroni over {len(measured)} sites",
            note=" ".join(filter(None, notes)),
            outlook=(),
        )
    )


def rounds_to_converge(curves: Floats, target: float, sent: Floats, seconds: Floats) -> Estimate:
    """Each array has a row for each seed and a column for each round. `sent` is in bytes.

    A curve that only passes through the tolerance has not converged.
    """
    curve = curves.mean(axis=0)
    short = np.flatnonzero(~(curve >= target - TOLERANCE - 1e-12))
    rounds = int(short[-1]) + 2 if len(short) else 1
    if rounds > len(curve):
        return undefined(
            f"It did not converge: after {len(curve)} rounds AUROC is {curve[-1]:.3f}, more than "
            f"{TOLERANCE} below {target:.3f}."
        )
    megabytes, time = (float(cost.mean(axis=0)[:rounds].sum()) for cost in (sent / MEGABYTE, seconds))
    return Estimate(
        value=rounds,
        method=f"mean curve of {len(curves)} seeds" if len(curves) > 1 else "curve of one seed",
        note=f"The mark is AUROC {target:.3f}. By then {megabytes:,.2f} MB were exchanged, in {time:,.2f} s.",
    )


def convergence_curve(curves: Floats, marks: Sequence[tuple[str, float]]) -> Exhibit:
    x = tuple(range(1, curves.shape[1] + 1))
    guides = (Series(name=name, x=(x[0], x[-1]), y=(level, level), guide=True) for name, level in marks)
    return Exhibit(
        name="convergence",
        kind="plot",
        title="AUROC by round",
        caption="The shared model on the test patients of all sites, as the mean over seeds. "
        "The curve is only watched: no round is chosen by it.",
        metrics=(ROUNDS_TO_CONVERGE.name, MEGABYTES_EXCHANGED.name),
        x_label="Round",
        y_label="AUROC",
        series=(Series(x=x, y=tuple(curves.mean(axis=0))), *guides),
    )
