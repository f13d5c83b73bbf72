"""The lower bound on epsilon from one training run, after Steinke, Nasr and Jagielski (2023)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.stats.levels import ALPHA, Floats

# The shares of the canaries that are guessed. Few guesses find a faint leak; many can show a gross one.
GUESSED_SHARES = (0.1, 0.3, 0.8)
_LARGEST_EPSILON = 32.0
_BISECTIONS = 30


def one_run_epsilon(canaries: int, guesses: int, correct: int, delta: float, alpha: float = ALPHA) -> float:
    """The largest epsilon under which so many correct guesses would have probability below `alpha`."""

    def p_value(epsilon: float) -> float:
        # The chances of at least `correct`, `correct` - 1, ..., 0 right guesses.
        at_least = special.bdtrc(np.arange(correct, -1, -1) - 1, guesses, special.expit(epsilon))
        slack = np.max((at_least[1:] - at_least[0]) / np.arange(1, correct + 1), initial=0)
        return float(at_least[0] + 2 * canaries * delta * slack)

    low, high = 0.0, _LARGEST_EPSILON
    if p_value(low) >= alpha:
        return low
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if p_value(middle) < alpha else (low, middle)
    return low


def audited_epsilon(included: NDArray[np.bool_], scores: Floats, delta: float) -> float:
    """Guess "in" for the top scores and "out" for the bottom ones, and keep the best of the fixed tries.

    Each canary must have been included by a fair coin of its own.
    """
    ranked = included[np.argsort(scores, kind="stable")]
    tries = [(2 * k, int(ranked[-k:].sum() + (~ranked[:k]).sum())) for k in _per_side(len(ranked))]
    return _best(len(ranked), tries, delta)


def audit_reach(canaries: int, delta: float) -> float:
    """The bound that faultless guesses would give. No larger claim can be refuted."""
    return _best(canaries, [(2 * k, 2 * k) for k in _per_side(canaries)], delta)


def _per_side(canaries: int) -> list[int]:
    return [k for share in GUESSED_SHARES if (k := int(share * canaries / 2))]


def _best(canaries: int, tries: list[tuple[int, int]], delta: float) -> float:
    alpha = ALPHA / len(GUESSED_SHARES)
    return max((one_run_epsilon(canaries, *counts, delta, alpha) for counts in tries), default=0.0)
