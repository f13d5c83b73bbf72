"""How the simulated hospitals differ, and the unit error that can be planted at one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

# Concept -> (scale, shift): its value is written as value * scale + shift, under the usual code.
UnitError = Mapping[str, tuple[float, float]]

# A laboratory that reports in SI units, loaded into a table that expects conventional ones.
SI_LABS: UnitError = {
    "creatinine": (88.4, 0.0),
    "urea_nitrogen": (0.357, 0.0),
    "glucose": (0.0555, 0.0),
    "bilirubin": (17.1, 0.0),
    "albumin": (10.0, 0.0),
    "hemoglobin": (10.0, 0.0),
}


@dataclass(frozen=True)
class Site:
    """Case mix, habits of measurement and assay offsets. The laws of illness are the same everywhere."""

    mean_age: float = 64.0
    female_share: float = 0.44
    # In standard deviations of the population's severity of illness.
    severity: float = 0.0
    surgical_share: float = 0.35
    vitals_per_day: int = 6
    # Multiplies the odds that a lab is ordered.
    testing: float = 1.0
    # Added to each value, in the concept's unit.
    offsets: Mapping[str, float] = field(default_factory=dict)


ACADEMIC_CENTRE = Site()
COMMUNITY_HOSPITALS = Site(
    mean_age=63.0,
    female_share=0.46,
    severity=-0.15,
    surgical_share=0.22,
    vitals_per_day=8,
    testing=0.6,
    offsets={"creatinine": 0.05, "sodium": -0.5, "bicarbonate": 0.7, "temperature": -0.1},
)
SWISS_UNIVERSITY_HOSPITAL = Site(
    mean_age=62.0,
    female_share=0.36,
    severity=0.05,
    surgical_share=0.5,
    vitals_per_day=10,
    testing=1.6,
    offsets={"sodium": -1.5, "chloride": 2.0, "temperature": 0.2, "mean_bp": -2.0},
)
