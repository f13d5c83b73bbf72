"""The intervals of `check predictions`, as a script on scikit-learn, scipy and fairlearn.

Given a CSV file, a number of resamples and the group columns, it writes peer.json. Whatever
these libraries can do for many resamples at once is done so. Rates and their gaps need no resamples.
"""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

Interval = tuple[float, float, float]
# Takes outcomes and risks with a row for each resample.
Statistics = Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]]


def auroc(died: np.ndarray, risk: np.ndarray, axis: int = -1) -> np.ndarray:
    """Give the AUROC of every resample from its ranks, which is faster than `roc_auc_score` on each."""
    events = died.sum(axis)
    ranks = (stats.rankdata(risk, axis=axis) * died).sum(axis)
    return (ranks - events * (events + 1) / 2) / (events * (died.shape[axis] - events))


def _of_a_level(died: np.ndarray, risk: np.ndarray) -> dict[str, np.ndarray]:
    odds, events = risk / (1 - risk), died.sum(-1)

    def excess(shift: np.ndarray) -> np.ndarray:
        shifted = odds * np.exp(shift)[..., None]
        return (shifted / (1 + shifted)).sum(-1) - events

    return {
        "auroc": auroc(died, risk),
        "observed_to_expected": events / risk.sum(-1),
        "calibration_intercept": np.atleast_1d(optimize.newton(excess, np.zeros(len(died)), tol=1e-6)),
    }


def _of_all(cutoff: float, edges: np.ndarray) -> Statistics:
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", warm_start=True, tol=1e-6)

    def statistics(died: np.ndarray, risk: np.ndarray) -> dict[str, np.ndarray]:
        flagged, rows, resamples = risk >= cutoff, died.shape[-1], list(zip(died, risk, strict=True))
        hits, flags = (flagged & died).sum(-1), flagged.sum(-1)
        return _of_a_level(died, risk) | {
            "auprc": np.array([average_precision_score(*resample) for resample in resamples]),
            "f1": 2 * hits / (flags + died.sum(-1)),
            "net_benefit": (hits - (flags - hits) * cutoff / (1 - cutoff)) / rows,
            "brier": ((risk - died) ** 2).mean(-1),
            "ece": np.array([abs(np.bincount(edges.searchsorted(r), y - r)).sum() for y, r in resamples])
            / rows,
            "calibration_slope": np.array(
                [model.fit(special.logit(r)[:, None], y).coef_[0, 0] for y, r in resamples]
            ),
        }

    return statistics


def _resampled(table: pd.DataFrame, statistics: Statistics, resamples: int) -> dict[str, Interval]:
    died, risk = table["died"].to_numpy(bool), table["risk"].to_numpy()
    values = statistics(died[None], risk[None])

    def stacked(rows: np.ndarray, axis: int) -> np.ndarray:
        results = np.array(list(statistics(*np.atleast_2d(died[rows], risk[rows])).values()))
        return results if rows.ndim > 1 else results[:, 0]

    options = {"n_resamples": resamples, "batch": 20, "method": "percentile", "rng": 0}
    lows, highs = stats.bootstrap((np.arange(len(table)),), stacked, **options).confidence_interval
    return {name: (values[name][0], *ends) for name, *ends in zip(values, lows, highs, strict=True)}


def _rate(hits: pd.Series, method: str = "exact", level: float = 0.95) -> Interval:
    return hits.mean(), *stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(level, method)


def _widest_gap(families: Sequence[pd.Series]) -> Interval:
    """Give Newcombe's interval over all pairs of groups, with Bonferroni's correction on the low side."""
    pairs = [pair for family in families for pair in permutations(family, 2)]

    def newcombe(level: float) -> Iterator[Interval]:
        for pair in pairs:
            (p, p_low, p_high), (q, q_low, q_high) = (_rate(hits, "wilson", level) for hits in pair)
            yield p - q, p - q - np.hypot(p - p_low, q_high - q), p - q + np.hypot(p_high - p, q - q_low)

    value, _, high = np.max(list(newcombe(0.95)), axis=0)
    return value, max(0, *(low for _, low, _ in newcombe(1 - 0.05 / len(pairs)))), high


def intervals(table: pd.DataFrame, groups: Sequence[str], resamples: int) -> dict[str, Interval]:
    """Give each value and its 95% interval, by the name of its cell."""
    cutoff, edges = table["died"].mean(), table["risk"].quantile(np.arange(1, 10) / 10).to_numpy()
    died, flagged = table["died"] == 1, table["risk"] >= cutoff
    cells = _resampled(table, _of_all(cutoff, edges), resamples) | {
        "sensitivity": _rate(flagged[died]),
        "specificity": _rate(~flagged[~died]),
        "ppv": _rate(died[flagged]),
        "npv": _rate(~died[~flagged]),
    }
    flags_among = {
        "all": lambda _, flags: pd.Series(flags),
        "events": lambda truth, flags: pd.Series(flags[truth == 1]),
        "others": lambda truth, flags: pd.Series(flags[truth == 0]),
    }
    for column in groups:
        flags = MetricFrame(
            metrics=flags_among, y_true=table["died"], y_pred=flagged, sensitive_features=table[column]
        ).by_group
        cells[f"demographic_parity_gap [{column}]"] = _widest_gap([flags["all"]])
        cells[f"equalized_odds_gap [{column}]"] = _widest_gap([flags["events"], flags["others"]])
        for level, rows in table.groupby(column):
            within = _resampled(rows, _of_a_level, resamples)
            cells |= {f"{name} [{column}={level}]": interval for name, interval in within.items()}
    return cells


if __name__ == "__main__":
    file, count, *columns = sys.argv[1:]
    Path("peer.json").write_text(json.dumps(intervals(pd.read_csv(file), columns, int(count))))
