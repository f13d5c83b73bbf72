"""Attacks on synthetic rows by their distance to real ones: copies and membership.

Chance is always the holdout, at equal size: a larger table has nearer rows and more accidental matches.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, undefined
from clingate.core.margins import Contrast, Margins
from clingate.stats.binomial import clopper_pearson, share
from clingate.stats.bootstrap import Floats, Z
from clingate.stats.intervals import shrinking
from clingate.tabular.overlap import is_discrete
from clingate.tabular.synthetic import schema

Points = NDArray[np.float32]

# Each attack draws at most this many rows to look up. They are looked up among all the others.
MOST_LOOKUPS = 4000
_CHUNK_CELLS = 2**16
_TABLE_CELLS = 2**20
# Real values lie in 0..1 and levels at whole numbers, so one capped difference serves every kind of cell.
_FURTHEST, _GAP = 3.0, -8.0
# A near copy is this many times nearer to one part of the real rows than to any other.
NEARER = 3
# With these added, finding nothing gives about the exact binomial bound.
_UNSEEN_ROWS = 4
# A synthesizer that favours common rows may match the holdout somewhat more often than real rows do.
_MOST_TIMES_CHANCE = 3
SAW_THE_HOLDOUT = (
    "The synthetic rows resemble the holdout more than chance allows, so it is no measure of chance. The "
    "synthesizer may have seen it, or the two real tables may be swapped."
)
# The kernel's width, as a share of the usual distance between neighbouring real patients.
_BANDWIDTH = 0.25
_NARROWEST = 1e-4
# A limit can be shown if this share of the tables that leak nothing would show it.
CLEAN_TABLES = 0.95


class Space(NamedTuple):
    """The three tables as points, between which `distances` are measured."""

    train: Points
    holdout: Points
    synthetic: Points


class Nearest(NamedTuple):
    """For each query, the distance to the nearest row, and that row's number."""

    distance: Floats
    row: NDArray[np.intp]


def against_chance(estimate: Estimate, chance: float, variance: float) -> Estimate:
    """Say how high an attack's upper limit could be if nothing leaked, by which a gate knows a small sample.

    The `variance` is that of such a table. It comes from the sizes and from matches with the holdout, and
    never from matches with the training rows, or a leak could turn its own gate into a screen.
    """
    if estimate.value is None:
        return estimate
    high = chance + (Z + float(special.ndtri(CLEAN_TABLES))) * math.sqrt(variance)
    return estimate.updated(chance=chance, clean_high=max(high, estimate.clean_high or 0))


def unmeasurable(estimate: Estimate, chance: float, reason: str) -> Estimate:
    """Drop a value that could not show a limit to be met, and keep what a screen needs to find a leak."""
    own = Margins.of_interval(estimate.value or 0, estimate.low or 0, estimate.high or 0)
    return undefined(reason).updated(
        chance=chance, clean_high=1, contrasts=(Contrast.with_chance(own, chance),)
    )


def space_of(train: pd.DataFrame, holdout: pd.DataFrame, synthetic: pd.DataFrame) -> Space:
    """Scale the tables by the ranges of both real ones together, so that neither is favoured."""
    real = schema.treated_like(pd.concat([train, holdout], ignore_index=True), synthetic)
    columns = []
    for name, column in real.items():
        values = np.concatenate([column.to_numpy(), synthetic[name].to_numpy()])
        if is_discrete(column):
            columns.append(pd.factorize(values)[0].astype(float))
        else:
            scaled = (values - column.min()) / (column.max() - column.min() or 1)
            columns.append(np.nan_to_num(scaled.clip(-_FURTHEST, _FURTHEST), nan=_GAP))
    return Space(*np.split(np.stack(columns, axis=1).astype(np.float32), [len(train), len(real)]))


def distances(queries: Points, rows: Points) -> Iterator[Points]:
    """Give Gower's distance from queries to rows, in chunks that stay in the processor's cache.

    It is the mean over columns of the absolute difference, as a share of the real range and at most 1.
    Different levels count 1, and so does a value against a gap.
    """
    columns, step = np.ascontiguousarray(rows.T), max(1, _CHUNK_CELLS // len(rows))
    # numpy takes the minimum of two arrays several times faster than of an array and a number.
    cap = np.ones(len(rows), dtype=np.float32)
    # Where the queries have few values in a column, each value's differences are worked out once.
    tables = {}
    for position, column in enumerate(columns):
        values, codes = np.unique(queries[:, position], return_inverse=True)
        if len(values) * len(rows) <= _TABLE_CELLS:
            tables[position] = np.minimum(np.abs(column - values[:, None]), cap), codes
    for start in range(0, len(queries), step):
        chunk = queries[start : start + step]
        total = np.zeros((len(chunk), len(rows)), dtype=np.float32)
        gap = np.empty_like(total)
        for position, column in enumerate(columns):
            if position in tables:
                table, codes = tables[position]
                # Any other mode copies the result twice.
                total += table.take(codes[start : start + step], axis=0, out=gap, mode="clip")
            else:
                np.subtract(column, chunk[:, position, None], out=gap)
                total += np.minimum(np.abs(gap, out=gap), cap, out=gap)
        total /= len(columns)
        yield total


def nearest(queries: Points, rows: Points) -> Nearest:
    """Find each query's nearest row."""
    by_chunk = [(chunk.min(axis=1), chunk.argmin(axis=1)) for chunk in distances(queries, rows)]
    distance, index = map(np.concatenate, zip(*by_chunk, strict=True))
    return Nearest(distance.astype(float), index)


def exact_copy_rate(train: pd.DataFrame, holdout: pd.DataFrame, synthetic: pd.DataFrame) -> Estimate:
    """Estimate the share of all rows that are copies. It has `events` if chance does not explain them."""
    train, holdout = schema.treated_like(train, synthetic), schema.treated_like(holdout, synthetic)
    seen, unseen, generated = schema.patterns([train, holdout, synthetic])
    kinds = len(seen) + len(unseen) + len(generated)
    in_train, in_holdout, in_synthetic = (
        np.bincount(table, minlength=kinds) for table in (seen, unseen, generated)
    )
    copied = in_train[generated] > 0
    if holdout.empty and in_train.max() > 1:
        return undefined(
            "Real rows repeat in these columns, so only a holdout could tell copies from chance."
        )
    if not in_holdout[generated].any() and not in_holdout[seen].any():
        clean_high = clopper_pearson(0, len(generated))[1]
        return share(copied, generated).updated(events=int(copied.sum()), chance=0, clean_high=clean_high)
    made_matches, real_matches = (in_holdout[table > 0] > 0 for table in (in_synthetic, in_train))
    least = clopper_pearson(made_matches.sum(), len(made_matches))[0]
    if least > _MOST_TIMES_CHANCE * clopper_pearson(real_matches.sum(), len(real_matches))[1]:
        return undefined(SAW_THE_HOLDOUT)

    size = min(len(seen), len(unseen))
    excess = _in_sample(in_train, size) - _in_sample(in_holdout, size)
    # Each distinct row falls in one real table or the other by chance, and takes its repeats along.
    terms = excess * (len(seen) / size) * in_synthetic / len(generated)
    estimate = _normal(float(terms.sum()), float(np.sum(terms**2)), len(generated))
    by_chance = 2 * np.sum(terms[terms < 0] ** 2) + _UNSEEN_ROWS / len(generated) ** 2
    estimate = against_chance(estimate, 0, by_chance)
    counts = [int(np.count_nonzero(rows)) for rows in (copied, in_holdout[generated], excess[generated])]
    only = (in_synthetic > 0) & ((in_train > 0) != (in_holdout > 0))
    train_only, holdout_only = (int(np.count_nonzero(table[only])) for table in (in_train, in_holdout))
    beyond = schema.more_than_chance(train_only, holdout_only, len(seen), len(unseen), 0.05)
    return estimate.updated(withheld=is_small(*counts), events=train_only if beyond else None).noting(
        "Real rows repeat by chance in these columns, so matches with the holdout are subtracted."
    )


def with_altered_copies(
    near: Estimate, train: pd.DataFrame, holdout: pd.DataFrame, synthetic: pd.DataFrame
) -> Estimate:
    """The near copies, or the rows that were copied with one column changed, if there are more of those.

    One changed level is as far as an ordinary neighbour, so distances miss them.
    """
    train, holdout = schema.treated_like(train, synthetic), schema.treated_like(holdout, synthetic)
    like_train, like_holdout = schema.matches_but_for_a_column(train, holdout, synthetic)
    ratio = len(train) / len(holdout)
    near = against_chance(near, 0, like_holdout.mean() * ratio * (1 + ratio) / len(synthetic))
    if near.value is None or not like_train.any():
        return near
    (rows,) = schema.patterns([synthetic])
    altered = _mean(like_train - like_holdout * ratio, (rows, rows))
    if altered.value is None:
        return altered
    if altered.value <= near.value:
        return near
    beyond_chance = round(altered.value * len(rows))
    small = is_small(int(like_train.sum()), int(like_holdout.sum()), int((~like_train).sum()), beyond_chance)
    altered = altered.updated(
        high=max(altered.high or 0, near.high or 0), withheld=small, clean_high=near.clean_high
    )
    return altered.noting("These equal a training row in all columns but one.")


def closest_records(
    space: Space, generator: np.random.Generator, lookups: int = MOST_LOOKUPS
) -> tuple[Estimate, Estimate]:
    """The share of synthetic rows nearer to the training set than to the holdout, and of near copies.

    A training set that is several times the holdout is cut into that many parts of its size.
    """
    parts = max(1, round(len(space.train) / len(space.holdout)))
    size = min(len(space.holdout), len(space.train) // parts)
    tables = [
        generator.permutation(space.holdout)[:size],
        *np.split(generator.permutation(space.train)[: parts * size], parts),
    ]
    queries = generator.permutation(space.synthetic)[:lookups]
    closest = [nearest(queries, table) for table in tables]
    distance = np.stack([part.distance for part in closest])
    least, second = np.sort(distance, axis=0)[:2]
    # Tied parts share the row.
    holdout_wins = (distance[0] == least) / (distance == least).sum(axis=0)
    # For each row: 1 if a training part is nearest, and 0 on average if the parts are alike. The scale
    # restores what the training rows that fit in no part would have added.
    scale = len(space.train) / (parts * size)
    excess = (1 - (parts + 1) * holdout_wins) * scale
    near = NEARER * least < second

    closest_part = distance[1:].argmin(axis=0)
    closest_row = np.stack([part.row for part in closest[1:]])[closest_part, np.arange(len(queries))]
    neighbours = (closest[0].row, closest_part * size + closest_row)
    note = f"On a sample of {len(queries):,} synthetic rows." if len(queries) < len(space.synthetic) else ""
    nearer = _mean(0.5 + excess / 2, neighbours, chance=0.5).noting(note)
    copies = _mean(excess * near, neighbours).noting(note)
    # If nothing leaks, the mean excess varies with the rows looked up, and with which part a patient is in.
    variance = parts * scale**2 * (1 / len(queries) + 1 / ((parts + 1) * size))
    near_by_chance = (parts + 1) * float(np.mean(near * holdout_wins))
    nearer = against_chance(nearer, 0.5, variance / 4)
    copies = against_chance(copies, 0, variance * near_by_chance + _UNSEEN_ROWS / len(queries) ** 2)
    hidden = is_small(int(near.sum()), int((~near).sum()), round((copies.value or 0) * len(queries)))
    return nearer.updated(withheld=is_small(math.ceil(holdout_wins.sum()))), copies.updated(withheld=hidden)


def _in_sample(counts: NDArray[np.intp], size: int) -> Floats:
    """For rows that occur `counts` times in a table, the chance of occurring in a sample of `size`."""
    rows = int(counts.sum())
    rest = rows - counts
    log_factorial = special.gammaln(np.arange(rows + 1) + 1)
    ways = log_factorial[rest] - log_factorial[np.maximum(rest - size, 0)]
    missed = np.exp(np.minimum(ways - (log_factorial[rows] - log_factorial[rows - size]), 0))
    return np.where(rest < size, 1.0, 1 - missed)


def _mean(values: Floats, neighbours: Sequence[NDArray[np.intp]], chance: float = 0.0) -> Estimate:
    """Estimate a mean. Rows that share a real neighbour are not independent, so its variance is clustered."""
    residual = (values - values.mean()) / len(values)
    alone = float(np.sum(residual**2))
    first, second = (float(np.sum(np.bincount(cluster, residual) ** 2)) for cluster in neighbours)
    variance = max(first + second - alone, first, second, alone)
    # Rows that all repeat one another are a single observation, though they show no spread.
    distinct = len(np.unique(np.stack(neighbours), axis=1).T)
    return _normal(float(values.mean()), variance, distinct, chance).updated(n=len(values))


def _normal(value: float, variance: float, rows: int, chance: float = 0.0) -> Estimate:
    half = Z * math.sqrt(variance + _UNSEEN_ROWS / rows**2)
    if value + 2 * half < chance:
        return undefined(SAW_THE_HOLDOUT)
    value, low, high = (min(max(end, 0.0), 1.0) for end in (value, value - half, max(value, 0) + half))
    method = "against the holdout at equal size, normal interval"
    return Estimate(
        value=value, low=low, high=high, method=method, n=rows, outlook=shrinking(value, low, high)
    )


def membership_scores(members: Points, others: Points, synthetic: Points) -> tuple[Floats, Floats]:
    """The scores of the distance attack and of DOMIAS, for the members and then the others.

    The first is nearness to a synthetic row. The second is the log of the synthetic density over the
    population's. Each half of the targets takes the other half's non-members as that population.
    """
    targets = np.concatenate([members, others])
    half = np.concatenate([np.arange(len(side)) % 2 for side in (members, others)])
    spacing = float(np.median(nearest(others[::2], others[1::2]).distance))
    bandwidth = max(_BANDWIDTH * spacing, _NARROWEST)
    distance, log_ratio = closest_and_density(targets, synthetic, bandwidth)
    for fold in (0, 1):
        _, population = closest_and_density(targets[half == fold], others[1 - fold :: 2], bandwidth)
        log_ratio[half == fold] -= population
    return -distance, log_ratio


def closest_and_density(targets: Points, rows: Points, bandwidth: float) -> tuple[Floats, Floats]:
    """The distance to the closest row, and the log of a Laplace-kernel density, up to a constant."""
    closest, density = [], []
    for chunk in distances(targets, rows):
        least = chunk.min(axis=1)
        # Far rows add nothing, and their exponentials would be slow subnormal numbers.
        kernel = np.exp(np.maximum((least[:, None] - chunk) / np.float32(bandwidth), -60))
        closest.append(least)
        density.append(np.log(kernel.mean(axis=1)) - least / bandwidth)
    return np.concatenate(closest).astype(float), np.concatenate(density).astype(float)
