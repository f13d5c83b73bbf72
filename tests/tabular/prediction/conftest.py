import numpy as np
import pandas as pd
import pytest
from scipy import special

from clingate.core.disclosure import Flow
from clingate.tabular.cohort import Cohort, Feature
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.risk_run import Split


@pytest.fixture(scope="session")
def cohort():
    """Invented patients with enough columns to be learnt by heart."""
    generator, rows, names = np.random.default_rng(0), 2400, [f"x{index}" for index in range(20)]
    inputs = pd.DataFrame(generator.normal(size=(rows, len(names))), columns=names)
    labels = generator.random(rows) < special.expit(inputs["x0"] + inputs["x1"] - 0.5)
    ids = [f"P{number}" for number in range(rows)]
    return Cohort(
        outcome="death",
        features=tuple(Feature(name, "number", (-2, 2)) for name in names),
        rows=pd.DataFrame({"id": ids, "patient": ids, "label": labels.astype(np.int8)}),
        inputs=inputs,
        groups=pd.DataFrame(index=inputs.index),
        flow=Flow(rows),
    )


@pytest.fixture(scope="session")
def split(cohort):
    first = np.arange(len(cohort)) < len(cohort) // 2
    return Split(cohort.take(first), cohort.take(~first), Binary(), threads=1)
