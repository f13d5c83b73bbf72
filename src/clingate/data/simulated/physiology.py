"""How the state of each organ shows in vitals and labs. The figures are rounded textbook values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.data.icu.concepts import concepts
from clingate.data.simulated.sites import Site

ORGANS = ("circulation", "lungs", "kidneys", "liver", "brain", "immunity")
MINUTES_PER_DAY = 1440
_ARTEFACT_RATE = 0.002
_ARTEFACTS = {"mean_bp": 350.0, "temperature": 24.0, "spo2": 0.0}


@dataclass(frozen=True)
class Sign:
    """For a skewed lab, `spread` and `noise` are on the log scale."""

    organ: str
    centre: float
    # Between patients; negative where illness lowers the value.
    spread: float
    # Correlation with the organ's state.
    loading: float
    # Between one patient's measurements.
    noise: float
    decimals: int = 0
    # The chance that a lab is ordered on the first day.
    ordered: float = 0.97


SIGNS = {
    "heart_rate": Sign("circulation", 86, 14, 0.55, 9),
    "mean_bp": Sign("circulation", 79, -10, 0.6, 9),
    "systolic_bp": Sign("circulation", 119, -15, 0.6, 13),
    "diastolic_bp": Sign("circulation", 62, -9, 0.45, 8),
    "spo2": Sign("lungs", 96.5, -1.9, 0.65, 1.8),
    "respiratory_rate": Sign("lungs", 19.5, 3.7, 0.7, 3.5),
    "temperature": Sign("immunity", 36.9, 0.5, 0.4, 0.4, 1),
    "gcs_eye": Sign("brain", 3.6, -0.9, 0.85, 0.4),
    "gcs_verbal": Sign("brain", 4.0, -1.6, 0.85, 0.5),
    "gcs_motor": Sign("brain", 5.7, -1.3, 0.85, 0.5),
    "lactate": Sign("circulation", 1.8, 0.52, 0.8, 0.2, 1, 0.55),
    "creatinine": Sign("kidneys", 1.1, 0.58, 0.9, 0.08, 2),
    "urea_nitrogen": Sign("kidneys", 21, 0.62, 0.85, 0.08),
    "sodium": Sign("kidneys", 138.5, -4.4, 0.1, 1.5),
    "potassium": Sign("kidneys", 4.2, 0.5, 0.4, 0.3, 1),
    "chloride": Sign("kidneys", 104, -5.5, 0.1, 1.7),
    "bicarbonate": Sign("circulation", 23.3, -4.2, 0.5, 1.4),
    "glucose": Sign("immunity", 132, 0.27, 0.3, 0.18),
    "bilirubin": Sign("liver", 0.75, 0.9, 0.85, 0.1, 1, 0.45),
    "albumin": Sign("liver", 3.1, -0.6, 0.55, 0.15, 1, 0.3),
    "platelets": Sign("liver", 190, -0.47, 0.45, 0.09),
    "white_cells": Sign("immunity", 11, 0.45, 0.7, 0.14, 1),
    "hemoglobin": Sign("liver", 10.7, -1.9, 0.25, 0.55, 1),
    "ph": Sign("lungs", 7.37, -0.06, 0.55, 0.035, 2, 0.6),
    "inr": Sign("liver", 1.3, 0.25, 0.65, 0.06, 1, 0.85),
}


def measurements(stays: pd.DataFrame, site: Site, rng: np.random.Generator) -> pd.DataFrame:
    """Rows of `stay` (a position in `stays`), `minute`, `concept` and `value`."""
    parts = []
    for name, stay, minute in _schedule(stays, site, rng):
        sign, concept = SIGNS[name], concepts()[name]
        own = np.sqrt(1 - sign.loading**2) * rng.normal(size=len(stays))
        level = sign.spread * (sign.loading * stays[sign.organ].to_numpy() + own)
        deviation = level[stay] + rng.normal(0, sign.noise, len(stay))
        value = sign.centre * np.exp(deviation) if concept.log else sign.centre + deviation
        value = np.clip(value + site.offsets.get(name, 0.0), *concept.plausible).round(sign.decimals)
        if name in _ARTEFACTS:
            value[rng.random(len(value)) < _ARTEFACT_RATE] = _ARTEFACTS[name]
        codes = np.full(len(stay), list(SIGNS).index(name))
        names = pd.Categorical.from_codes(codes, pd.Index(list(SIGNS)))
        parts.append(pd.DataFrame({"stay": stay, "minute": minute, "concept": names, "value": value}))
    return pd.concat(parts).sort_values(["stay", "minute"], kind="stable", ignore_index=True)


def _schedule(
    stays: pd.DataFrame, site: Site, rng: np.random.Generator
) -> Iterator[tuple[str, NDArray[np.int64], NDArray[np.int64]]]:
    """Each concept, and in which stay and minute it is measured. Some fall outside the first day."""
    length = stays["minutes"].to_numpy()
    day = np.minimum(length, MINUTES_PER_DAY)[:, None]

    def rounds(count: int) -> NDArray[np.int64]:
        offsets = np.arange(count) + rng.random((len(stays), count))
        return np.asarray(offsets * day // count, dtype=np.int64)

    vitals = np.column_stack([rounds(site.vitals_per_day), length])
    labs = np.column_stack([rounds(2), -rng.integers(30, 300, len(stays)), length - 1])
    drawn = rng.random(labs.shape) < [1.0, 0.6, 0.2, 0.2]
    for name, sign in SIGNS.items():
        if concepts()[name].kind == "lab":
            # Sicker patients are tested more, so a missing value carries information.
            odds = (
                sign.ordered / (1 - sign.ordered) * site.testing * np.exp(0.5 * stays["severity"].to_numpy())
            )
            ordered = rng.random(len(stays)) < odds / (1 + odds)
            minutes, taken = labs, drawn & ordered[:, None]
        else:
            minutes, taken = vitals, np.zeros(vitals.shape, dtype=bool)
            taken[:, :: 3 if sign.organ == "brain" or name == "temperature" else 1] = True
        yield name, np.nonzero(taken)[0], minutes[taken]
