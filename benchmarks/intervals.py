"""Intervals for AUROC and for group gaps, beside scipy and fairlearn."""

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame
from scipy import special, stats

from benchmarks.predictions_peer import auroc
from benchmarks.timing import against, best_seconds
from clingate.measure.gaps import gap_between_levels
from clingate.measure.predictions import Predictions
from clingate.stats import bootstrap, ranking
from clingate.stats.intervals import from_draws
from clingate.tabular.fairness import ODDS_RATES, PARITY_RATES


def _cohort(rows: int) -> tuple[np.ndarray, np.ndarray, pd.Series]:
    generator = np.random.default_rng(0)
    risks = special.expit(generator.normal(-1.7, 1.2, rows))
    return generator.random(rows) < risks, risks, pd.Series(generator.choice(list("abcd"), rows))


def _auroc(rows: int, replicates: int) -> list[tuple[str, str]]:
    labels, risks, _ = _cohort(rows)
    found = {}

    def ours(max_units: int) -> None:
        # Drawing the weights is part of the work, so none may be left from the last try.
        bootstrap.multiplicities.cache_clear()
        resamples = bootstrap.Bootstrap.of(np.arange(rows), replicates=replicates, max_units=max_units)
        estimate = from_draws([ranking.auroc(labels, risks, resamples)], resamples.method)
        found[max_units] = f"{estimate.low:.4f} to {estimate.high:.4f}"

    def peer() -> None:
        options = {"paired": True, "method": "percentile", "batch": 5, "rng": 0}
        low, high = stats.bootstrap(
            (labels, risks), auroc, n_resamples=replicates, **options
        ).confidence_interval
        found["peer"] = f"{low:.4f} to {high:.4f}"

    peer_seconds = best_seconds(peer, 1)
    return [
        (
            f"AUROC interval, {rows:,} rows, {replicates:,} resamples of single patients on both sides",
            against(best_seconds(lambda: ours(rows)), peer_seconds),
        ),
        (
            f"Not like for like: the same with the {bootstrap.MAX_UNITS:,} blocks that a check uses",
            f"{best_seconds(lambda: ours(bootstrap.MAX_UNITS), 5):.3g} s",
        ),
        (
            "The three intervals: patients; blocks; scipy",
            "; ".join(found[key] for key in (rows, bootstrap.MAX_UNITS, "peer")),
        ),
    ]


def _gaps(rows: int, replicates: int) -> list[tuple[str, str]]:
    labels, risks, groups = _cohort(rows)
    cutoff, found = float(labels.mean()), {}

    def ours() -> None:
        predictions = Predictions.of(labels, risks, cutoff=cutoff)
        levels = predictions.split_by("group", groups)
        found["ours"] = [
            gap_between_levels(rates, predictions, levels).value for rates in (PARITY_RATES, ODDS_RATES)
        ]

    def peer() -> None:
        frame = MetricFrame(
            # Plain numpy rates are faster here than fairlearn's own metric functions.
            metrics={
                "flagged": lambda _, flags: flags.mean(),
                "tpr": lambda truth, flags: flags[truth == 1].mean(),
                "fpr": lambda truth, flags: flags[truth == 0].mean(),
            },
            y_true=labels.astype(int),
            y_pred=(risks >= cutoff).astype(int),
            sensitive_features=groups,
            n_boot=replicates,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        )
        frame.difference_ci()
        gaps = frame.difference()
        found["peer"] = [gaps["flagged"], max(gaps["tpr"], gaps["fpr"])]

    line = against(best_seconds(ours, 5), best_seconds(peer, 1))
    np.testing.assert_allclose(found["ours"], found["peer"], atol=1e-12)
    return [
        (
            f"Not like for like: both gaps of 4 groups by formula; fairlearn with {replicates:,} resamples",
            line,
        )
    ]


def run(quick: bool = False) -> list[tuple[str, str]]:
    rows, replicates = (20_000, 20) if quick else (100_000, 1000)
    # fairlearn gets a tenth of the replicates: it takes over a second for each.
    return [*_auroc(rows, replicates), *_gaps(rows, replicates // 10)]
