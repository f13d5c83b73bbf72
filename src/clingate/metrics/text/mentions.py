"""Extraction, scored on the distinct mentions of each text. A reply gives their words, not their offsets."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clingate.metrics.text.normalisers import NORMALISERS, Normaliser
from clingate.stats.bootstrap import Bootstrap, Draws, as_draws, ratio

_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+", re.MULTILINE)


class Counts(NamedTuple):
    matched: int
    predicted: int
    gold: int


def listed(reply: str) -> list[str]:
    """The entries between semicolons or on lines of their own. `none` is the empty list."""
    entries = [entry.strip() for entry in re.split(r"[;\n]", _BULLET.sub("", reply))]
    return [entry for entry in entries if entry.lower().strip(". ") not in ("", "none")]


def mention_counts(reply: str, references: Sequence[str], normaliser: Normaliser = "clinical") -> Counts:
    normalise = NORMALISERS[normaliser]
    given, gold = ({normalise(text) for text in texts} - {""} for texts in (listed(reply), references))
    return Counts(len(given & gold), len(given), len(gold))


def span_f1(matched: ArrayLike, predicted: ArrayLike, gold: ArrayLike, bootstrap: Bootstrap) -> Draws:
    """Pooled over the rows, and undefined if none has a mention on either side."""
    return as_draws(ratio(*bootstrap.sums(np.multiply(matched, 2), np.add(predicted, gold))))
