"""Seeded tables of follow-up with predicted risks, from sound models and from models with one planted fault.

Hazards are constant, and their logarithm is standard normal about 0.1 a year. That gives a Harrell's C of
about 0.73. Patients drop out at the constant rate that leaves half of them censored, and the horizon is five
years. Sex, age and race are independent of the hazard.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy import optimize, special

from benchmarks.risk_systems import SHARES

HORIZON, HAZARD, END_OF_STUDY = 5.0, 0.1, 15.0
_GRID = np.linspace(-7, 7, 281)


@cache
def drop_out_rate(competing, factors):
    """Find the rate that censors half the patients, when each half of them has it times one of `factors`."""
    ending = HAZARD * np.exp(_GRID) + competing

    def ended(rate):
        leaving = ending + rate * np.array(factors)[:, None]
        return (ending / leaving * -np.expm1(-leaving * END_OF_STUDY)).mean(axis=0)

    return optimize.brentq(lambda rate: ended(rate) @ special.softmax(-(_GRID**2) / 2) - 0.5, 0, 10)


def risk_by(horizon, hazard, competing=0.0):
    """The cumulative incidence under constant hazards."""
    return hazard / (hazard + competing) * -np.expm1(-(hazard + competing) * horizon)


def sound(generator, patients, competing=0.0, by_sex=(1, 1), shares=SHARES, censored=True, rows=1):
    """True risks. `competing` is the hazard of a competing event, and `by_sex` scales the rate of drop-out.

    With several `rows`, a patient's rows share one hazard, one time of censoring and half their luck.
    """
    table = pd.DataFrame(
        {
            name: generator.choice([*levels], patients, p=[*levels.values()])
            for name, levels in shares.items()
        },
        index=range(patients),
    )
    factor = np.where(table["sex"] == "F", *by_sex) if "sex" in table else np.ones(patients)
    lost = generator.exponential(1 / (drop_out_rate(competing, by_sex) * factor)).clip(max=END_OF_STUDY)
    table = table.assign(
        hazard=HAZARD * generator.lognormal(size=patients), lost=lost if censored else np.inf
    )
    table = table.assign(patient=table.index, luck=generator.normal(size=patients))
    table = table.loc[table.index.repeat(rows)].reset_index(drop=True)
    luck = (table.pop("luck") + generator.normal(size=len(table))) / np.sqrt(2)
    rival = generator.exponential(1 / competing, len(table)) if competing else np.full(len(table), np.inf)
    times = np.stack([table.pop("lost"), -special.log_ndtr(luck) / table["hazard"], rival])
    risk = risk_by(HORIZON, table["hazard"], competing)
    return table.assign(time=times.min(axis=0), label=times.argmin(axis=0), risk=risk)


def hazards_multiplied(generator, patients, by, race=None):
    """The predicted hazards are multiplied: everyone's, or those of one race."""
    table = sound(generator, patients)
    factor = np.where((table["race"] == race) | (race is None), by, 1)
    return table.assign(risk=risk_by(HORIZON, factor * table["hazard"]))


def competing_events_ignored(generator, patients):
    """The risks are those of a world with no competing event, as a Cox model that censors them gives."""
    table = sound(generator, patients, competing=0.1)
    return table.assign(risk=risk_by(HORIZON, table["hazard"]))


def group_at_chance(generator, patients):
    """The scores of the group of 5% are shuffled."""
    table = sound(generator, patients)
    group = table["race"] == "D"
    table.loc[group, "risk"] = generator.permutation(table["risk"][group].to_numpy())
    return table
