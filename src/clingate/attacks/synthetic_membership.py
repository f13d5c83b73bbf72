"""Two attacks that tell who a synthesizer was trained on, from its output alone."""

from __future__ import annotations

import numpy as np

from clingate.attacks.gower import Points, distances, nearest
from clingate.stats.levels import Floats

# The kernel's width, as a share of the usual distance between neighbouring real patients.
_BANDWIDTH = 0.25
_NARROWEST = 1e-4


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
    for own in (0, 1):
        _, population = closest_and_density(targets[half == own], others[1 - own :: 2], bandwidth)
        log_ratio[half == own] -= population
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
