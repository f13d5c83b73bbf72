"""anonymeter's attacks: singling out, linkability and inference. Each is run on the holdout too.

The first two are computed here, many times faster than by its evaluators and with the same results but
for the choice among tied neighbours. The tables are recoded first, as its distance is undefined for a missing
number.
"""

import math
import operator
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anonymeter.evaluators import InferenceEvaluator
from anonymeter.stats.confidence import residual_success, success_rate
from numpy.typing import NDArray

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, undefined
from clingate.core.libraries import errors_only, seeded_globals
from clingate.stats.bootstrap import Z
from clingate.stats.intervals import shrinking
from clingate.tabular.overlap import is_discrete
from clingate.tabular.synthetic.attacks import (
    MOST_LOOKUPS,
    Points,
    Space,
    against_chance,
    distances,
    nearest,
    unmeasurable,
)

_QUERIES = 1000
_QUERY_COLUMNS = 6
_ATTEMPTS = 5 * _QUERIES
_RANKS = np.linspace(0, 1, 501)
_COMPARISONS = (operator.eq, operator.ne, operator.gt, operator.lt, operator.ge, operator.le)
_NEIGHBOURS = 10
# Linking measures every synthetic row for each target, so a large table gets fewer targets.
_LINK_TARGETS, _FEWEST_LINK_TARGETS, _LINK_PAIRS = 1000, 200, 10_000_000
_UNINFORMATIVE = "The attack did no better than guessing, so it is uninformative: it does not show safety."

Tables = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]
Cells = NDArray[np.int32]
# Some columns, the least value that each may have, and how far above that it may be.
Condition = tuple[NDArray[np.intp], Cells, NDArray[np.uint32]]


def singling_out(tables: Tables, seed: int) -> Estimate:
    """Conditions that fit one synthetic row, tried on equal numbers of training and holdout rows."""
    train, holdout, synthetic = _recoded(tables, ranked=True)
    train, holdout = train.drop_duplicates(), holdout.drop_duplicates()
    size, columns = min(len(train), len(holdout)), min(_QUERY_COLUMNS, train.shape[1])
    members, others = (table.sample(size, random_state=seed) for table in (train, holdout))
    conditions = _unique_conditions(synthetic.drop_duplicates(), columns, seed)
    if not conditions:
        return unmeasurable(Estimate(), 0, "No condition fits just one synthetic row.")
    hits, chance_hits = (
        sum(_fitting(cells, condition) == 1 for condition in conditions)
        for cells in map(_cells, (members, others))
    )
    guessing = _guessing_rate(members, synthetic, columns, seed)
    # Only the sampled share of the training rows could be singled out. A narrow table has few conditions, and
    # counting the missing ones as failures, as anonymeter does, would let even a copy of it pass.
    attempts = len(conditions) if columns == train.shape[1] else _QUERIES
    estimate = _risk(attempts, hits, chance_hits, guessing, scale=len(train) / size)
    return estimate.noting(f"Conditions on {columns} columns.")


def _holds_numbers(table: pd.DataFrame) -> list[bool]:
    return [not is_discrete(column) for _, column in table.items()]


def _cells(table: pd.DataFrame) -> Cells:
    """Give a recoded table as columns of whole numbers, with -1 for a gap."""
    return np.ascontiguousarray(table.astype(float).fillna(-1).to_numpy(np.int32).T)


def _fitting(cells: Cells, condition: Condition) -> int:
    columns, least, span = condition
    # A value below the least wraps round to a huge one.
    return int(np.count_nonzero(((cells[columns] - least).view(np.uint32) <= span).all(axis=0)))


def _unique_conditions(synthetic: pd.DataFrame, columns: int, seed: int) -> list[Condition]:
    """Draw conditions that fit just one row: its levels and gaps, and numbers at least as extreme."""
    generator, cells = np.random.default_rng(seed), _cells(synthetic)
    medians = synthetic.select_dtypes(float).median().reindex(synthetic.columns).to_numpy(float)[:, None]
    above, below = cells > medians, (cells <= medians) & (cells >= 0)
    least = np.where(below, 0, cells).astype(np.int32)
    span = np.where(above, cells.max(), np.where(below, cells, 0)).astype(np.uint32)
    unique: dict[bytes, Condition] = {}
    for _ in range(_ATTEMPTS // _QUERIES):
        for row in generator.integers(len(synthetic), size=_QUERIES):
            chosen = np.sort(generator.choice(len(cells), columns, replace=False))
            condition = chosen, least[chosen, row, None], span[chosen, row, None]
            if _fitting(cells, condition) == 1:
                unique.setdefault(chosen.tobytes() + cells[chosen, row].tobytes(), condition)
                if len(unique) == _QUERIES:
                    return list(unique.values())
    return list(unique.values())


def _guessing_rate(members: pd.DataFrame, synthetic: pd.DataFrame, columns: int, seed: int) -> float:
    """Give the share of random conditions that single out a member.

    They are drawn as anonymeter draws its own, whose levels come in another order in each process.
    """
    generator, singled = np.random.default_rng(seed), 0
    levels = [column.astype(float).unique() for _, column in synthetic.items()]
    held, ordered = members.to_numpy(float).T.copy(), _holds_numbers(members)
    for _ in range(_QUERIES):
        fits = np.ones(len(members), bool)
        for at in generator.choice(len(levels), columns, replace=False):
            values, level = held[at], levels[at][generator.integers(len(levels[at]))]
            compare = _COMPARISONS[generator.integers(len(_COMPARISONS) if ordered[at] else 2)]
            known = ~np.isnan(values)
            fits &= known != (compare is operator.eq) if np.isnan(level) else known & compare(values, level)
        singled += int(fits.sum() == 1)
    return singled / _QUERIES


def linkability(tables: Tables, seed: int, quasi: Collection[str] = ()) -> Estimate:
    """Whether two parts of a patient's record, held apart, lead to the same synthetic rows.

    The parts are alternate columns, or the quasi-identifiers and the rest if that links more patients.
    """
    train, holdout, synthetic = _recoded(tables, ranked=False)
    rows, names = len(synthetic), tables[0].columns
    targets = min(len(train), len(holdout), _LINK_TARGETS, max(_FEWEST_LINK_TARGETS, _LINK_PAIRS // rows))
    generator = np.random.RandomState(seed)
    sides = [table.sample(targets, random_state=generator) for table in (train, holdout)]
    splits = {"Alternate columns": np.arange(len(names)) % 2 == 0}
    if 0 < len(quasi) < len(names):
        splits["The quasi-identifiers and the other columns"] = names.isin(list(quasi))
    # anonymeter's own guesses cannot be seeded, so this is their expected rate.
    guessing = 1 - math.comb(rows - _NEIGHBOURS, _NEIGHBOURS) / math.comb(rows, _NEIGHBOURS)

    def risk(split: str) -> Estimate:
        hits, chance_hits = (_linked(side, synthetic, splits[split]) for side in sides)
        return _risk(targets, hits, chance_hits, guessing).noting(f"{split}, {_NEIGHBOURS} neighbours.")

    return max(map(risk, splits), key=lambda estimate: -1 if estimate.value is None else estimate.value)


def _linked(targets: pd.DataFrame, synthetic: pd.DataFrame, in_first_part: NDArray[np.bool_]) -> int:
    """Count the targets whose two parts have a synthetic neighbour in common."""
    values, is_number = (
        np.vstack([targets.to_numpy(float), synthetic.to_numpy(float)]),
        _holds_numbers(targets),
    )
    spread = np.where(is_number, np.ptp(values, axis=0), 0)
    points = ((values - values.min(axis=0)) / np.where(spread > 0, spread, 1)).astype(np.float32)
    neighbours = []
    for part in (in_first_part, ~in_first_part):
        chunks = distances(*np.split(points[:, part], [len(targets)]))
        neighbours.append(np.vstack(list(map(_nearest_rows, chunks))))
    return int((neighbours[0][:, :, None] == neighbours[1][:, None, :]).any(axis=(1, 2)).sum())


def _nearest_rows(distance: Points) -> NDArray[np.intp]:
    """Give each target's neighbours. Of tied rows it takes the first, so that every machine agrees."""
    furthest = np.partition(distance, _NEIGHBOURS - 1)[:, _NEIGHBOURS - 1, None]
    nearer, tied = distance < furthest, distance == furthest
    room = _NEIGHBOURS - nearer.sum(axis=1, keepdims=True)
    return np.nonzero(nearer | (tied & (tied.cumsum(axis=1) <= room)))[1].reshape(-1, _NEIGHBOURS)


def inference(tables: Tables, space: Space, secret: str, seed: int, lookups: int = MOST_LOOKUPS) -> Estimate:
    """Whether the synthetic row that is nearest in the other columns gives the secret away."""
    numeric = not is_discrete(tables[0][secret])
    known = np.array(tables[0].columns != secret)
    points = np.concatenate([space.train, space.holdout])[:, known]
    # anonymeter's tolerance of 5% accepts any negative guess, so sizes are guessed.
    secrets = [table[secret].abs() if numeric else table[secret] for table in tables]
    real = pd.concat(secrets[:2], ignore_index=True).to_frame("secret")
    train, holdout = real.iloc[: len(tables[0])], real.iloc[len(tables[0]) :]
    guesser = _NearestRow(points, space.synthetic[:, known], secrets[2].to_numpy())
    targets = min(len(train), len(holdout), lookups)
    # Guesses at random are drawn without replacement, so there must be one for each target.
    pool = secrets[2].sample(targets, replace=True, random_state=seed).to_frame("secret")
    with _quietly(seed):
        attack = InferenceEvaluator(
            train, pool.set_axis(train.index[:targets]), [], "secret", numeric, targets, holdout, guesser
        )
        results = attack.evaluate(n_jobs=1).results()
    hits, chance_hits = int(results.n_success), int(results.n_control)
    return _risk(targets, hits, chance_hits, results.n_baseline / targets).noting(f"The secret is {secret}.")


@dataclass(frozen=True, repr=False, eq=False)
class _NearestRow:
    """anonymeter's predictor, on a distance that allows for gaps. Targets are indexed by real row."""

    real: Points
    synthetic: Points
    secrets: np.ndarray

    def predict(self, targets: pd.DataFrame) -> pd.Series:
        closest = nearest(self.real[targets.index], self.synthetic).row
        return pd.Series(self.secrets[closest], index=targets.index)


def _risk(attempts: int, hits: int, chance_hits: int, guessing: float, scale: float = 1.0) -> Estimate:
    """anonymeter's risk: successes on training rows, as a share of those that the holdout leaves open."""
    risk, error = residual_success(*(success_rate(attempts, n, 0.95) for n in (hits, chance_hits)))
    ends = (risk, risk - error, max(risk, 0) + error)
    value, low, high = (min(max(float(end) * scale, 0.0), 1.0) for end in ends)
    estimate = Estimate(
        value=value,
        low=low,
        high=high,
        method="anonymeter, Wilson intervals",
        n=attempts,
        withheld=is_small(hits, chance_hits, hits - chance_hits, attempts - hits),
        outlook=shrinking(value, low, high),
    )
    if hits / attempts <= guessing:
        return unmeasurable(estimate, 0, _UNINFORMATIVE)
    if chance_hits == attempts:
        return undefined("The attack always succeeds on the holdout too, so it is uninformative.")
    clean_error = residual_success(*[success_rate(attempts, chance_hits, 0.95)] * 2).error
    return against_chance(estimate, 0, (clean_error * scale / Z) ** 2)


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
