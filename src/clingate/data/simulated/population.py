"""Patients, their hospital admissions and their ICU stays, before any database records them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.data.simulated.physiology import MINUTES_PER_DAY, ORGANS, measurements
from clingate.data.simulated.sites import Site

_PATIENTS_PER_BLOCK = 2500
_RACES = {"white": 0.68, "black": 0.12, "hispanic": 0.06, "asian": 0.04, "other": 0.04, "unknown": 0.06}
_ORGAN_LOADING = 0.6
# Log-odds of dying in the ICU for one standard deviation of failure.
_DANGER = {"circulation": 0.7, "lungs": 0.5, "kidneys": 0.4, "liver": 0.35, "brain": 0.75, "immunity": 0.2}
_BASE_LOG_ODDS = -3.5
_SECOND_ADMISSION_RATE = 0.08


@dataclass(frozen=True, repr=False, eq=False)
class Block:
    """Some of a site's patients. A large population is made and written a block at a time."""

    stays: pd.DataFrame
    measurements: pd.DataFrame


def simulate(site: Site, patients: int, seed: int) -> Iterator[Block]:
    for first in range(0, patients, _PATIENTS_PER_BLOCK):
        rng = np.random.default_rng([seed, first])
        numbers = np.arange(first, min(first + _PATIENTS_PER_BLOCK, patients))
        stays = _stays(numbers, site, rng)
        yield Block(stays, measurements(stays, site, rng))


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
    back = first[returns]
    # Some gaps are under an hour (a transfer), and some over three days.
    gap = np.where(rng.random(len(back)) < 0.1, 30, rng.lognormal(7.8, 0.9, len(back)).clip(max=20_000))
    second = _icu_stays(
        back.assign(visit=2, began=back["began"] + back["minutes"] + gap.astype(int)), site, rng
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
        for organ in ORGANS
    }
    log_odds = (
        _BASE_LOG_ODDS
        + sum(weight * organs[organ] for organ, weight in _DANGER.items())
        + 0.025 * (people["age"] - 64)
        - 0.4 * people["surgical"]
    )
    days = np.exp(0.75 + 0.25 * severity + rng.normal(0, 0.75, count)).clip(0.1, 30)
    return people.assign(
        **organs,
        severity=severity,
        log_odds=log_odds,
        icu_death=_happens(log_odds, rng),
        minutes=(days * MINUTES_PER_DAY).astype(int),
    )


def _happens(log_odds: pd.Series, rng: np.random.Generator) -> pd.Series:
    return log_odds > rng.logistic(size=len(log_odds))
