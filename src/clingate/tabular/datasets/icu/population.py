"""Simulated hospitals, their patients and their physiology, before any database records them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.tabular.datasets.icu.concepts import concepts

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

_ORGANS = ("circulation", "lungs", "kidneys", "liver", "brain", "immunity")
_MINUTES_PER_DAY = 1440
_ARTEFACT_RATE = 0.002
_ARTEFACTS = {"mean_bp": 350.0, "temperature": 24.0, "spo2": 0.0}

_PATIENTS_PER_BLOCK = 2500
_RACES = {"white": 0.68, "black": 0.12, "hispanic": 0.06, "asian": 0.04, "other": 0.04, "unknown": 0.06}
_ORGAN_LOADING = 0.6
# Log-odds of dying in the ICU for one standard deviation of failure.
_ORGAN_LOG_ODDS = {
    "circulation": 0.7,
    "lungs": 0.5,
    "kidneys": 0.4,
    "liver": 0.35,
    "brain": 0.75,
    "immunity": 0.2,
}
_BASE_LOG_ODDS = -3.5
_SECOND_ADMISSION_RATE = 0.08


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


@dataclass(frozen=True)
class Sign:
    """How an organ's state shows in a vital or a lab. The figures are rounded textbook values.

    For a skewed lab, `spread` and `noise` are on the log scale.
    """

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


@dataclass(frozen=True, repr=False, eq=False)
class Block:
    """Some of a site's patients. A large population is made and written a block at a time."""

    stays: pd.DataFrame
    measurements: pd.DataFrame


def simulate(site: Site, patients: int, seed: int) -> Iterator[Block]:
    """Simulate a site's patients, with their ICU stays and measurements, a block at a time."""
    for first in range(0, patients, _PATIENTS_PER_BLOCK):
        rng = np.random.default_rng([seed, first])
        numbers = np.arange(first, min(first + _PATIENTS_PER_BLOCK, patients))
        stays = _stays(numbers, site, rng)
        yield Block(stays, _measurements(stays, site, rng))


def _stays(patients: NDArray[np.int64], site: Site, rng: np.random.Generator) -> pd.DataFrame:
    count = len(patients)
    people = pd.DataFrame(
        {
            "patient": patients,
            "age": np.clip(rng.normal(site.mean_age, 16, count), 16, 98).astype(int),
            "female": rng.random(count) < site.female_share,
            "race": rng.choice(list(_RACES), count, p=list(_RACES.values())),
            "frailty": rng.normal(size=count),
            # A day from January to September, so that an admission's stays share a calendar year.
            "day_of_year": rng.integers(0, 270, count),
        }
    )
    first = _admissions(people.assign(years_on=0), site, rng)
    survivors = people[people["patient"].isin(first.loc[~first["hospital_death"], "patient"])]
    again = survivors[rng.random(len(survivors)) < _SECOND_ADMISSION_RATE]
    second = _admissions(again.assign(age=again["age"] + 1, years_on=1), site, rng)
    stays = pd.concat([first, second])
    stays["admission"] = stays["patient"] * 2 + stays["years_on"]
    stays["stay"] = stays["admission"] * 2 + stays["visit"] - 1
    return stays.sort_values("stay", ignore_index=True)


def _admissions(people: pd.DataFrame, site: Site, rng: np.random.Generator) -> pd.DataFrame:
    """One admission for each person: an ICU stay, and for some a second. `began` is minutes into it."""
    people = people.assign(surgical=rng.random(len(people)) < site.surgical_share)
    first = _icu_stays(people.assign(visit=1, began=rng.integers(10, 2000, len(people))), site, rng)
    returns = _happens(-2.5 + 0.5 * first["severity"] + 0.3 * first["lungs"], rng) & ~first["icu_death"]
    returning = first[returns]
    # Some gaps are under an hour (a transfer), and some over three days.
    gap = np.where(
        rng.random(len(returning)) < 0.1, 30, rng.lognormal(7.8, 0.9, len(returning)).clip(max=20_000)
    )
    second = _icu_stays(
        returning.assign(visit=2, began=returning["began"] + returning["minutes"] + gap.astype(int)),
        site,
        rng,
    )
    stays = pd.concat([first, second], ignore_index=True)
    last = stays.drop_duplicates("patient", keep="last").set_index("patient")
    on_ward = _happens(last["log_odds"] * 0.6 - 1.6, rng)
    ward_minutes = np.where(last["icu_death"], 0, rng.integers(600, 10_000, len(last)))
    return stays.assign(
        hospital_death=stays["patient"].map(last["icu_death"] | on_ward).astype(bool),
        admission_minutes=stays["patient"].map(last["began"] + last["minutes"] + ward_minutes),
    )


def _icu_stays(people: pd.DataFrame, site: Site, rng: np.random.Generator) -> pd.DataFrame:
    count = len(people)
    severity = site.severity + 0.5 * people["frailty"] + np.sqrt(0.75) * rng.normal(size=count)
    organs = {
        organ: _ORGAN_LOADING * severity + np.sqrt(1 - _ORGAN_LOADING**2) * rng.normal(size=count)
        for organ in _ORGANS
    }
    log_odds = (
        _BASE_LOG_ODDS
        + sum(weight * organs[organ] for organ, weight in _ORGAN_LOG_ODDS.items())
        + 0.025 * (people["age"] - 64)
        - 0.4 * people["surgical"]
    )
    days = np.exp(0.75 + 0.25 * severity + rng.normal(0, 0.75, count)).clip(0.1, 30)
    return people.assign(
        **organs,
        severity=severity,
        log_odds=log_odds,
        icu_death=_happens(log_odds, rng),
        minutes=(days * _MINUTES_PER_DAY).astype(int),
    )


def _happens(log_odds: pd.Series, rng: np.random.Generator) -> pd.Series:
    return log_odds > rng.logistic(size=len(log_odds))


def _measurements(stays: pd.DataFrame, site: Site, rng: np.random.Generator) -> pd.DataFrame:
    """Rows of `stay` (a position in `stays`), `minute`, `concept` and `value`."""
    parts = []
    for name, stay, minute in _schedule(stays, site, rng):
        sign, concept = SIGNS[name], concepts()[name]
        residual = np.sqrt(1 - sign.loading**2) * rng.normal(size=len(stays))
        level = sign.spread * (sign.loading * stays[sign.organ].to_numpy() + residual)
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
    day = np.minimum(length, _MINUTES_PER_DAY)[:, None]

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
