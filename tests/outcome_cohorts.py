"""Invented patients with an outcome of every kind, and how a scenario describes each."""

import numpy as np
import pandas as pd
from scipy import special

from clingate.tabular.datasets.own_cohort import OwnTable
from clingate.tabular.datasets.sources import scenario_kind, source_of

HORIZON = 5
# Not in sorted order, so that a match by position goes wrong.
CLASSES = ["home", "rehab", "died"]
INPUTS = {
    "patient": "mrn",
    "features": ["age", "creatinine", "sex"],
    "labs": ["creatinine"],
    "ranges": {"age": [40, 90], "creatinine": [0.2, 2]},
    "levels": {"sex": ["F", "M"]},
}
OUTCOMES = {
    "binary": {"label": "died"},
    "survival": {"label": "ended", "event": "1", "time": "years"},
    "competing": {"label": "cause", "event": "relapse", "competing": "death", "time": "years"},
    "regression": {"label": "stay", "kind": "regression"},
    "multiclass": {"label": "discharge", "kind": "multiclass", "classes": CLASSES},
}


def severity(rows):
    return (rows["age"] - 65) / 12 + (rows["creatinine"] - 1.1) / 0.6


def class_probabilities(rows):
    return pd.DataFrame(special.softmax(np.outer(severity(rows), [-1, 0, 1]), axis=1), rows.index, CLASSES)


def true_risk(rows, horizon=HORIZON, *, competing=False):
    """The chance of a relapse by the horizon, or of a relapse or death."""
    relapse = 0.08 * np.exp(severity(rows))
    return (1 - np.exp(-(relapse + 0.05) * horizon)) * (relapse / (relapse + 0.05) if competing else 1)


def invented(count, seed=0):
    generator = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "mrn": [f"P{seed}{number:05}" for number in range(count)],
            "age": generator.normal(65, 12, count).round(2),
            "creatinine": generator.uniform(0.3, 1.9, count).round(3),
            "sex": generator.choice(["F", "M"], count),
            "hospital": generator.choice(["north", "south"], count),
        }
    )
    level = severity(rows)
    times = generator.exponential([12, 1 / 0.08, 1 / 0.05], (count, 3))
    times[:, 1] /= np.exp(level)
    drawn = (generator.random((count, 1)) > class_probabilities(rows).cumsum(axis=1)).sum(axis=1)
    return rows.assign(
        died=(generator.random(count) < special.expit(level)).astype(int),
        years=times.min(axis=1).round(3) + 0.001,
        cause=np.take(["censored", "relapse", "death"], times.argmin(axis=1)),
        ended=(times.argmin(axis=1) > 0).astype(int),
        stay=(200 + 30 * level + generator.normal(0, 20, count)).round(1),
        discharge=np.take(CLASSES, drawn),
    )


def scenario_keys(outcome):
    return {"horizon": HORIZON} if "time" in OUTCOMES[outcome] else {}


def cohort_of(table, folder, outcome, *, data=(), **settings):
    """Read a table as a scenario would. `settings` are the scenario's, such as `horizons`."""
    table.to_csv(folder / "cohort.csv", index=False)
    spec = OwnTable(file="cohort.csv", **INPUTS | OUTCOMES[outcome] | dict(data))
    settings = ({"horizons": (HORIZON,)} if spec.time else {}) | settings
    return source_of(spec, (), folder, scenario_kind(spec, **settings)).load()
