import numpy as np
import pandas as pd
import pytest
from scipy import special

import clingate


@pytest.fixture(scope="session")
def cohort():
    """Makes patients whose `risk` is the true one, with an AUROC of 0.85."""

    def make(rows=4000, rate=0.2, seed=0):
        generator, separation = np.random.default_rng(seed), np.sqrt(2) * special.ndtri(0.85)
        died = generator.random(rows) < rate
        marker = generator.normal(size=rows) + separation * died
        return pd.DataFrame(
            {
                "id": np.arange(rows),
                "died": died.astype(int),
                "risk": special.expit(special.logit(rate) + separation * marker - separation**2 / 2),
                "arm": generator.choice(["a", "b", "c"], rows, p=[0.6, 0.25, 0.15]),
            }
        )

    return make


@pytest.fixture
def check(tmp_path):
    """Checks a table of open data, under the shipped thresholds or under these."""

    def run(table, thresholds=None, **options):
        if thresholds is not None:
            options["thresholds"] = tmp_path / "thresholds.yaml"
            options["thresholds"].write_text(thresholds)
        return clingate.check_predictions(
            table, label="died", score="risk", **{"sensitivity": "open"} | options
        )

    return run
