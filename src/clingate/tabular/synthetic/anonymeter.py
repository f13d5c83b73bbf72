"""anonymeter's attacks: singling out, linkability and inference. Each is run on the holdout too.

The tables are recoded first. anonymeter's distance is undefined for a missing number, its queries
mishandle quotes, and its time grows with the number of distinct values.
"""

import math
import operator
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anonymeter.evaluators import InferenceEvaluator, LinkabilityEvaluator, SinglingOutEvaluator
from anonymeter.stats.confidence import residual_success

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, undefined
from clingate.core.libraries import errors_only, seeded_globals
from clingate.stats.intervals import shrinking
from clingate.tabular.overlap import is_discrete
from clingate.tabular.synthetic.attacks import MOST_LOOKUPS, Points, Space, nearest

_QUERIES = 1000
_QUERY_COLUMNS = 6
_ATTEMPTS = 5 * _QUERIES
_RANKS = np.linspace(0, 1, 501)
_COMPARISONS = (operator.eq, operator.ne, operator.gt, operator.lt, operator.ge, operator.le)
_NEIGHBOURS = 10
# Linking sorts every synthetic row for each target, so a large table gets fewer targets.
_LINK_TARGETS, _FEWEST_LINK_TARGETS, _LINK_PAIRS = 1000, 200, 10_000_000
_UNINFORMATIVE = "The attack did no better than guessing, so it is uninformative: it does not show safety."

Tables = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


def singling_out(tables: Tables, seed: int) -> Estimate:
    """Conditions that fit one synthetic row, tried on equal numbers of training and holdout rows."""
    train, holdout, synthetic = _recoded(tables, ranked=True)
    train, holdout = train.drop_duplicates(), holdout.drop_duplicates()
    size, columns = min(len(train), len(holdout)), min(_QUERY_COLUMNS, train.shape[1])
    members, others = (table.sample(size, random_state=seed) for table in (train, holdout))
    with _quietly(seed):
        attack = SinglingOutEvaluator(members, synthetic, _QUERIES, columns, others, _ATTEMPTS, seed)
        results = attack.evaluate(mode="multivariate").results()
    # Only the sampled share of the training rows could be singled out.
    estimate = _risk(results, _guessing_rate(members, synthetic, columns, seed), scale=len(train) / size)
    return estimate.noting(f"Conditions on {columns} columns.")


def _guessing_rate(members: pd.DataFrame, synthetic: pd.DataFrame, columns: int, seed: int) -> float:
    """Give the share of random conditions that single out a member.

    They are drawn as anonymeter draws its own, whose levels come in another order in each process.
    """
    generator, singled = np.random.default_rng(seed), 0
    levels = {name: synthetic[name].unique() for name in synthetic.columns}
    for _ in range(_QUERIES):
        fits = np.ones(len(members), bool)
        for name in generator.choice(synthetic.columns, columns, replace=False):
            values, level = members[name].to_numpy(), generator.choice(levels[name])
            compare = _COMPARISONS[generator.integers(2 if values.dtype == object else len(_COMPARISONS))]
            known = pd.notna(values)
            fits &= (known != (compare is operator.eq)) if pd.isna(level) else known & compare(values, level)
        singled += int(fits.sum() == 1)
    return singled / _QUERIES


def linkability(tables: Tables, seed: int) -> Estimate:
    """Whether alternate columns of a patient, held apart, lead to the same synthetic rows."""
    train, holdout, synthetic = _recoded(tables, ranked=False)
    rows, halves = len(synthetic), (list(train.columns[::2]), list(train.columns[1::2]))
    targets = min(len(train), len(holdout), _LINK_TARGETS, max(_FEWEST_LINK_TARGETS, _LINK_PAIRS // rows))
    with _quietly(seed):
        attack = LinkabilityEvaluator(train, synthetic, halves, targets, _NEIGHBOURS, holdout)
        results = attack.evaluate(n_jobs=1).results()
    # anonymeter's own guesses cannot be seeded, so this is their expected rate.
    guessing = 1 - math.comb(rows - _NEIGHBOURS, _NEIGHBOURS) / math.comb(rows, _NEIGHBOURS)
    return _risk(results, guessing).noting(f"Alternate columns, {_NEIGHBOURS} neighbours.")


def inference(tables: Tables, space: Space, secret: str, seed: int) -> Estimate:
    """Whether the synthetic row that is nearest in the other columns gives the secret away."""
    numeric = not is_discrete(tables[0][secret])
    known = np.array(tables[0].columns != secret)
    points = np.concatenate([space.train, space.holdout])[:, known]
    # anonymeter's tolerance of 5% accepts any negative guess, so sizes are guessed.
    secrets = [table[secret].abs() if numeric else table[secret] for table in tables]
    real = pd.concat(secrets[:2], ignore_index=True).to_frame("secret")
    train, holdout = real.iloc[: len(tables[0])], real.iloc[len(tables[0]) :]
    guesser = _NearestRow(points, space.synthetic[:, known], secrets[2].to_numpy())
    targets = min(len(train), len(holdout), MOST_LOOKUPS)
    # Guesses at random are drawn without replacement, so there must be one for each target.
    pool = secrets[2].sample(targets, replace=True, random_state=seed).to_frame("secret")
    with _quietly(seed):
        attack = InferenceEvaluator(
            train, pool.set_axis(train.index[:targets]), [], "secret", numeric, targets, holdout, guesser
        )
        results = attack.evaluate(n_jobs=1).results()
    return _risk(results, results.n_baseline / targets).noting(f"The secret is {secret}.")


@dataclass(frozen=True, repr=False, eq=False)
class _NearestRow:
    """anonymeter's predictor, on a distance that allows for gaps. Targets are indexed by real row."""

    real: Points
    synthetic: Points
    secrets: np.ndarray

    def predict(self, targets: pd.DataFrame) -> pd.Series:
        closest = nearest(self.real[targets.index], self.synthetic).row
        return pd.Series(self.secrets[closest], index=targets.index)


def _risk(results: Any, guessing: float, scale: float = 1.0) -> Estimate:
    """anonymeter's risk: successes on training rows, as a share of those that the holdout leaves open."""
    attempts, hits, chance_hits = results.n_attacks_ori, int(results.n_success), int(results.n_control)
    if hits / attempts <= guessing:
        return undefined(_UNINFORMATIVE)
    if chance_hits == attempts:
        return undefined("The attack always succeeds on the holdout too, so it is uninformative.")
    risk, error = residual_success(results.attack_rate, results.control_rate)
    ends = (risk, risk - error, max(risk, 0) + error)
    value, low, high = (min(max(float(end) * scale, 0.0), 1.0) for end in ends)
    return Estimate(
        value=value,
        low=low,
        high=high,
        method="anonymeter, Wilson intervals",
        n=attempts,
        withheld=is_small(hits, chance_hits, hits - chance_hits, attempts - hits),
        outlook=shrinking(value, low, high),
    )


def _recoded(tables: Tables, *, ranked: bool) -> list[pd.DataFrame]:
    """Give the tables plain names and levels. Numbers become ranks, or else have their gaps filled."""
    together, columns = pd.concat(tables, ignore_index=True), {}
    for position, (_, column) in enumerate(together.items()):
        if is_discrete(column):
            values = pd.Series(pd.factorize(column)[0].astype(str), dtype=object)
        elif ranked:
            ranks = np.searchsorted(np.unique(column.quantile(_RANKS)), column)
            values = pd.Series(ranks, dtype=float).where(column.notna())
        else:
            values = column.fillna(column.median())
        columns[f"c{position}"] = values
    recoded, ends = pd.DataFrame(columns), np.cumsum([len(table) for table in tables])
    return [recoded.iloc[end - len(table) : end] for table, end in zip(tables, ends, strict=True)]


@contextmanager
def _quietly(seed: int) -> Iterator[None]:
    """Seed anonymeter and silence it. What it warns of becomes an undefined estimate."""
    with errors_only("anonymeter"), seeded_globals(seed), warnings.catch_warnings(action="ignore"):
        yield
