"""An interval for Harrell's C, beside a bootstrap over lifelines and over scikit-survival."""

import numpy as np
from lifelines.utils import concordance_index
from sksurv.metrics import concordance_index_censored

from benchmarks import survival_systems
from benchmarks.timing import against, best_seconds
from clingate.stats import bootstrap, concordance
from clingate.stats.bootstrap import MAX_UNITS, REPLICATES, Bootstrap
from clingate.stats.intervals import from_draws
from clingate.stats.survival import FollowUp

# A peer would take minutes over all the resamples, so only some are timed. Each costs the same.
_TIMED = {"lifelines": 20, "scikit-survival": 3}
_PEERS = {
    "lifelines": lambda time, event, risk: concordance_index(time, -risk, event),
    "scikit-survival": lambda time, event, risk: concordance_index_censored(event == 1, time, risk)[0],
}


def _cohort(patients: int) -> list[np.ndarray]:
    table = survival_systems.sound(np.random.default_rng(0), patients, shares={})
    return [table[name].to_numpy() for name in ("time", "label", "risk")]


def _ours(cohort: list[np.ndarray], max_units: int) -> bootstrap.Draws:
    # Drawing the weights is part of the work, so none may be left from the last try.
    bootstrap.multiplicities.cache_clear()
    bootstrap._multinomial_panels.cache_clear()
    time, event, risk = cohort
    resamples = Bootstrap.of(np.arange(len(time)), max_units=max_units)
    draws = concordance.harrell(FollowUp(time, event, np.ones(len(time)), resamples), risk)
    from_draws([draws], resamples.method)
    return draws


def run(quick: bool = False) -> list[tuple[str, str]]:
    patients = 2000 if quick else 20_000
    cohort, large = _cohort(patients), _cohort(10 * patients)
    ours, draws = best_seconds(lambda: _ours(cohort, patients)), _ours(cohort, patients)
    counts = list(Bootstrap.of(np.arange(patients), max_units=patients).panels())[1].T.astype(int)
    lines, errors = [], []
    for name, peer in _PEERS.items():
        seconds = []
        for drawn, replicate in zip(counts[: _TIMED[name]], draws.replicates, strict=False):
            resample = [column.repeat(drawn) for column in cohort]
            seconds.append(best_seconds(lambda: errors.append(peer(*resample) - replicate), 1))  # noqa: B023
        work = f"{patients:,} patients, {REPLICATES:,} resamples of patients, against {name}"
        lines.append(
            (f"{work} (its best of {len(seconds)}, scaled)", against(ours, min(seconds) * REPLICATES))
        )
    error, spread = np.abs(errors).max(), draws.replicates.std()
    lines.append(
        ("Largest difference in those resamples", f"{error:.1e}, where the standard error is {spread:.1e}")
    )
    small, big = (best_seconds(lambda rows=rows: _ours(rows, MAX_UNITS)) for rows in (cohort, large))
    scaling = f"{big:.3g} s against {small:.3g} s: {big / small:.1f} times as long"
    return [
        *lines,
        (f"{10 * patients:,} patients against {patients:,}, in blocks as a check has them", scaling),
    ]
