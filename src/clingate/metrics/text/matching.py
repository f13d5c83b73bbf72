"""How well a short reply matches the best of its references. An empty reply scores 0."""

from __future__ import annotations

from collections.abc import Sequence

from clingate.metrics.text.normalisers import NORMALISERS, Normaliser

__all__ = ["Normaliser", "exact_match", "f1", "normalised_match", "token_f1"]


def exact_match(reply: str, references: Sequence[str]) -> float:
    return float(bool(reply.strip()) and reply.strip() in map(str.strip, references))


def normalised_match(reply: str, references: Sequence[str], normaliser: Normaliser = "clinical") -> float:
    """With `helm`, this is its quasi-exact match."""
    normalise = NORMALISERS[normaliser]
    normal = normalise(reply)
    # HELM lets two texts match by both vanishing, as `A` and `the` do.
    if not reply.strip() or (not normal and normaliser != "helm"):
        return exact_match(reply, references)
    return float(normal in map(normalise, references))


def token_f1(reply: str, references: Sequence[str], normaliser: Normaliser = "clinical") -> float:
    """On sets of words, so repeating one gains nothing."""
    normalise = NORMALISERS[normaliser]
    given = set(normalise(reply).split())
    wanted = (set(normalise(reference).split()) for reference in references)
    return max((f1(len(given & gold), len(given), len(gold)) for gold in wanted), default=0.0)


def f1(matched: int, predicted: int, gold: int) -> float:
    return 2 * matched / (predicted + gold) if matched else 0.0
