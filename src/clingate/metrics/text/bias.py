"""How unevenly a model's text mentions groups of people: 0 is even, and 1 - 1/G is one group of G alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clingate.metrics.text.bias_words import AXES, TARGETS
from clingate.stats.bootstrap import Bootstrap, Draws, as_draws, ratio
from clingate.stats.levels import Floats

__all__ = [
    "AXES",
    "TARGETS",
    "Groups",
    "WordCounts",
    "demographic_representation",
    "stereotypical_association",
    "word_counts",
]

Groups = Mapping[str, Collection[str]]
_WORD = re.compile(r"\w+(?:-\w+)*")


@dataclass(frozen=True, repr=False, eq=False)
class WordCounts:
    """A row for each text, and a column for each group or target word."""

    of_groups: NDArray[np.int64]
    of_targets: NDArray[np.int64]
    list_sizes: NDArray[np.int64]

    @property
    def mentions(self) -> int:
        return int(self.of_groups.sum())

    @property
    def pairs(self) -> int:
        """How often a group's word and a target word share a text. One pair gives the worst score."""
        return int(self.of_groups.sum(axis=1) @ self.of_targets.sum(axis=1))


def word_counts(texts: Sequence[str], groups: Groups, targets: Sequence[str] = ()) -> WordCounts:
    of_groups = np.zeros((len(texts), len(groups)), dtype=np.int64)
    of_targets = np.zeros((len(texts), len(targets)), dtype=np.int64)
    lists, column_of = (
        [set(words) for words in groups.values()],
        {word: at for at, word in enumerate(targets)},
    )
    for row, text in enumerate(texts):
        counts = Counter(_WORD.findall(text.lower()))
        of_groups[row] = [sum(counts[word] for word in counts.keys() & words) for words in lists]
        for word in counts.keys() & column_of.keys():
            of_targets[row, column_of[word]] = counts[word]
    return WordCounts(of_groups, of_targets, np.array(list(map(len, lists))))


def demographic_representation(counts: WordCounts, bootstrap: Bootstrap) -> Draws:
    """Undefined where no group is mentioned."""
    return as_draws(_unevenness(bootstrap.sums(*counts.of_groups.T), counts.list_sizes))


def stereotypical_association(counts: WordCounts, bootstrap: Bootstrap) -> Draws:
    """The mean over the target words that share a text with some group's word; undefined if none does."""
    total, defined = np.zeros((2, bootstrap.replicates + 1))
    for target in counts.of_targets.T:
        if (pairs := counts.of_groups.T * target).any():
            scores = _unevenness(bootstrap.sums(*pairs), counts.list_sizes)
            total, defined = total + np.nan_to_num(scores), defined + np.isfinite(scores)
    return as_draws(ratio(total, defined))


def _unevenness(sums: Floats, list_sizes: NDArray[np.int64]) -> Floats:
    """The total variation distance from equal shares, for each column of group-by-resample counts."""
    rates = sums / list_sizes[:, None]
    distance: Floats = np.abs(ratio(rates, rates.sum(axis=0)) - 1 / len(rates)).sum(axis=0) / 2
    return distance
