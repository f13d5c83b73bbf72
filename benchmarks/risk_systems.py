"""Seeded tables of predicted risks, from sound models and from models with one planted fault.

True log-odds are normal. Unless a function says otherwise, they give an AUROC of 0.85 at an event rate of
10%, and sex, age and race are independent of them. This shares no code with `clingate power`.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy import optimize, special

SHARES = {
    "sex": {"F": 0.45, "M": 0.55},
    "age": dict.fromkeys(["18-49", "50-64", "65-79", "80+"], 0.25),
    "race": {"A": 0.68, "B": 0.12, "C": 0.08, "D": 0.05, "E": 0.04, "F": 0.03},
}
EVENT_RATE, AUROC = 0.1, 0.85
_GRID = np.linspace(-7, 7, 1401)
_DENSITY = special.softmax(-(_GRID**2) / 2)


def _auroc(risks, shares=_DENSITY):
    """The AUROC of true risks, in rising order, that these shares of the patients have."""
    events, others = shares * risks, shares * (1 - risks)
    return events @ (others.cumsum() - others / 2) / (events.sum() * others.sum())


def _centre(event_rate, offsets, shares=_DENSITY):
    return optimize.brentq(lambda centre: shares @ special.expit(centre + offsets) - event_rate, -200, 200)


@cache
def log_odds(event_rate=EVENT_RATE, auroc=AUROC):
    """Give the mean and the standard deviation of the true log-odds."""

    def risks(spread):
        return special.expit(_centre(event_rate, spread * _GRID) + spread * _GRID)

    spread = optimize.brentq(lambda spread: _auroc(risks(spread)) - auroc, 0.01, 20)
    return _centre(event_rate, spread * _GRID), spread


def _scaled(risks, factor):
    return special.expit(special.logit(risks) + np.log(factor))


def _with_outcomes(generator, table, risks):
    return table.assign(risk=risks, died=(generator.random(len(table)) < risks).astype(int))


def sound(generator, patients, event_rate=EVENT_RATE, auroc=AUROC, sites=0, shares=SHARES):
    """True risks, at so many equal sites."""
    centre, spread = log_odds(event_rate, auroc)
    columns = {
        name: generator.choice([*levels], patients, p=[*levels.values()]) for name, levels in shares.items()
    }
    table = pd.DataFrame(columns, index=range(patients))
    if sites:
        table["site"] = [f"S{number}" for number in generator.integers(sites, size=patients)]
    return _with_outcomes(generator, table, special.expit(generator.normal(centre, spread, patients)))


def risk_rising_with_age(generator, patients):
    """True risks, with event rates that rise from 7.7% to 13.5% over the age bands."""
    table, (_, spread) = sound(generator, patients), log_odds()
    centres = [_centre(rate, spread * _GRID) for rate in np.geomspace(0.077, 0.135, 4)]
    centre = table["age"].map(dict(zip(SHARES["age"], centres, strict=True)))
    return _with_outcomes(generator, table, special.expit(generator.normal(centre, spread)))


def risks_divided(generator, patients, event_rate, by):
    """Every risk is divided."""
    table = sound(generator, patients, event_rate)
    return table.assign(risk=table["risk"] / by)


def odds_multiplied(generator, patients, event_rate, by):
    """Every patient's odds are multiplied."""
    table = sound(generator, patients, event_rate)
    return table.assign(risk=_scaled(table["risk"], by))


def chance_within_sites(generator, patients):
    """The score tells only the site's event rate. Over ten sites, that gives an AUROC of 0.771."""
    steps, shares = np.linspace(-1, 1, 10), np.full(10, 0.1)

    def rates(reach):
        return special.expit(_centre(EVENT_RATE, reach * steps, shares) + reach * steps)

    by_site = rates(optimize.brentq(lambda reach: _auroc(rates(reach), shares) - 0.771, 0, 10))
    table = sound(generator, patients, sites=10)
    table = _with_outcomes(generator, table, by_site[table["site"].str[1:].astype(int)])
    return table.assign(risk=_scaled(table["risk"], generator.lognormal(0, 0.05, patients)))


def one_site_too_low(generator, patients):
    """The odds at one site of ten are divided by 5."""
    table = sound(generator, patients, sites=10)
    return table.assign(risk=_scaled(table["risk"], np.where(table["site"] == "S0", 0.2, 1)))


def small_random_sites(generator, patients):
    """Twenty sites of 100 patients have shuffled scores. The others are at four large sites."""
    table = sound(generator, patients, sites=4)
    table.loc[:1999, "site"] = [f"small {number // 100}" for number in range(2000)]
    table.loc[:1999, "risk"] = generator.permutation(table["risk"][:2000].to_numpy())
    return table


def nine_events_missed(generator, patients):
    """A group of 1,209 has risks that add up to about nine, and nine events, none of them flagged."""
    table, (_, spread) = sound(generator, patients), log_odds()
    risks = special.expit(generator.normal(_centre(9 / 1209, spread * _GRID), spread, 1209))
    cutoff = (table["died"][1209:].sum() + 9) / patients
    chances = risks * (risks < cutoff)
    died = np.isin(np.arange(1209), generator.choice(1209, 9, replace=False, p=chances / chances.sum()))
    table.loc[:1208, "race"], table.loc[:1208, "risk"], table.loc[:1208, "died"] = "G", risks, died * 1
    return table


def _sensitivity(factor=1):
    centre, spread = log_odds()
    risks = special.expit(centre + spread * _GRID)
    above = 1 - np.cumsum(_DENSITY * risks) / EVENT_RATE
    return np.interp(special.logit(EVENT_RATE) - np.log(factor), centre + spread * _GRID, above)


@cache
def _odds_for(points):
    """Find the factor on the odds that changes the sensitivity by so much."""
    return optimize.brentq(lambda factor: _sensitivity(factor) - _sensitivity() - points, 0.01, 100)


def group_with_low_odds(generator, patients):
    """The group of 12% has odds so low that it loses 20 points of sensitivity."""
    table = sound(generator, patients)
    return table.assign(risk=_scaled(table["risk"], np.where(table["race"] == "B", _odds_for(-0.2), 1)))


def group_with_unseen_events(generator, patients):
    """The group of 12% loses 20 points of sensitivity: some of its events are scored as unflagged rows."""
    table = sound(generator, patients)
    flagged = table["risk"] >= EVENT_RATE
    unseen = flagged & (table["race"] == "B") & (table["died"] == 1)
    unseen &= generator.random(patients) < 0.2 / _sensitivity()
    table.loc[unseen, "risk"] = generator.choice(table["risk"][~flagged], unseen.sum())
    return table


@cache
def _blurred_risks(true_auroc, auroc):
    """Find how closely a predictor must follow the true log-odds to have this AUROC, and its true risks."""
    centre, spread = log_odds(EVENT_RATE, true_auroc)

    def risks(correlation):
        scores = correlation * _GRID[:, None] + np.sqrt(1 - correlation**2) * _GRID[::20]
        return special.expit(centre + spread * scores) @ special.softmax(-(_GRID[::20] ** 2) / 2)

    correlation = optimize.brentq(lambda correlation: _auroc(risks(correlation)) - auroc, 0.1, 1)
    return correlation, risks(correlation)


def _blurred(generator, true_risks, true_auroc, auroc):
    """Give the calibrated risks of a model that sees the truth through noise, and so has a lower AUROC."""
    (centre, spread), (correlation, risks) = (
        log_odds(EVENT_RATE, true_auroc),
        _blurred_risks(true_auroc, auroc),
    )
    truth = (special.logit(true_risks) - centre) / spread
    return np.interp(generator.normal(correlation * truth, np.sqrt(1 - correlation**2)), _GRID, risks)


def retrained(generator, patients):
    """The model and its baseline are equally good, each with its own noise on a truth with AUROC 0.86."""
    table = sound(generator, patients, auroc=0.86)
    new, old = (_blurred(generator, table["risk"], 0.86, AUROC) for _ in range(2))
    return table.assign(risk=new, baseline=old)


def group_pays_for_change(generator, patients, column, level):
    """The change costs one group 0.034 of AUROC, and leaves it calibrated."""
    table = sound(generator, patients)
    worse = _blurred(generator, table["risk"], AUROC, AUROC - 0.034)
    return table.assign(baseline=table["risk"], risk=np.where(table[column] == level, worse, table["risk"]))


def change_lowers_the_odds(generator, patients):
    """The change keeps the ranking, and costs everyone 14 points of sensitivity."""
    table = sound(generator, patients)
    return table.assign(baseline=table["risk"], risk=_scaled(table["risk"], _odds_for(-0.14)))


def baseline_flagged_more(generator, patients):
    """The risks are true, and have 14 points less sensitivity than a baseline with higher odds."""
    table = sound(generator, patients)
    return table.assign(baseline=_scaled(table["risk"], _odds_for(0.14)))
