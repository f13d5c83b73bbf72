from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special

from clingate.core.disclosure import Flow
from clingate.tabular.cohort import Cohort, Feature


@pytest.fixture(scope="session")
def split():
    """Invented patients with enough columns to be learnt by heart: half to train on, and half not."""
    generator, rows, names = np.random.default_rng(0), 2400, [f"x{index}" for index in range(20)]
    inputs = pd.DataFrame(generator.normal(size=(rows, len(names))), columns=names)
    labels = generator.random(rows) < special.expit(inputs["x0"] + inputs["x1"] - 0.5)
    ids = [f"P{number}" for number in range(rows)]
    cohort = Cohort(
        outcome="death",
        features=tuple(Feature(name, "number", (-2, 2)) for name in names),
        rows=pd.DataFrame({"id": ids, "patient": ids, "label": labels.astype(np.int8)}),
        inputs=inputs,
        groups=pd.DataFrame(index=inputs.index),
        flow=Flow(rows),
    )
    first = np.arange(rows) < rows // 2
    return SimpleNamespace(train=cohort.take(first), test=cohort.take(~first), whole=cohort, threads=1)
