"""Planted faults, for checking that a gate can fail."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clingate.core.system import System
from clingate.data.cohort import Cohort
from clingate.systems.model import Trainer


def with_shuffled_labels(system: System) -> System:
    """The same system, trained on outcomes that were shuffled among the patients."""
    return replace(system, factory=partial(_on_shuffled_labels, system.factory))


def _on_shuffled_labels(factory: Callable[..., Trainer], train: Cohort, /, **settings: Any) -> Trainer:
    labels = np.random.default_rng(0).permutation(train.labels)
    return factory(replace(train, rows=train.rows.assign(label=labels)), **settings)
