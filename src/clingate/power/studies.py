"""Simulated studies of a sound model, as counts by outcome and band of risk, at a cost that no size raises.

The model's log-odds are normal, and its risks are true. Groups and sites are independent of risk and of one
another, so each column can deal out the same patients by itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from clingate.core.disclosure import SMALL_COUNT
from clingate.measure.levels import GROUP_SIZE
from clingate.stats.bootstrap import Floats
from clingate.stats.calibration import BINS

Flags = NDArray[np.bool_]

_SCORES = np.linspace(-6, 6, 2400)
_DENSITY = special.softmax(-(_SCORES**2) / 2)
_DECILES = special.ndtri(np.arange(1, BINS) / BINS)
_TAIL_EDGES = np.array([1.45, 1.65, 1.9, 2.2, 2.6, 3.1])
# In standard errors of the event rate, which is the default cut-off and so varies from study to study.
_CUTOFF_EDGES = np.array([-1.6, -0.8, -0.27, 0.27, 0.8, 1.6])


@dataclass(frozen=True)
class SoundModel:
    """True risks, whose log-odds are normal with this `centre` and `spread`."""

    event_rate: float
    centre: float
    spread: float

    @classmethod
    def of(cls, event_rate: float, auroc: float) -> SoundModel:
        """Find the model with this event rate and AUROC."""

        def centred(spread: float) -> SoundModel:
            def excess(centre: float) -> float:
                return float(_DENSITY @ cls(event_rate, centre, spread).risks) - event_rate

            return cls(event_rate, optimize.brentq(excess, -1000, 1000), spread)

        return centred(optimize.brentq(lambda spread: centred(spread).auroc - auroc, 0, 100))

    @property
    def risks(self) -> Floats:
        """The risk at each point of a fine grid."""
        return np.asarray(special.expit(self.centre + self.spread * _SCORES))

    @property
    def auroc(self) -> float:
        """The AUROC in the population."""
        events, others = _DENSITY * self.risks, _DENSITY * (1 - self.risks)
        return float(events @ (np.cumsum(others) - others / 2) / (events.sum() * others.sum()))

    def bands(self, patients: int, cutoff: float | None) -> Bands:
        """Band the risks, finely in the tails and where the cut-off may fall."""
        rate = self.event_rate
        cutoffs = cutoff or rate + _CUTOFF_EDGES * np.sqrt(rate * (1 - rate) / patients)
        quantiles = np.concatenate([_DECILES, _TAIL_EDGES, -_TAIL_EDGES, special.ndtri([1 - rate])])
        starts = np.unique(
            np.r_[0, np.searchsorted(_SCORES, quantiles), np.searchsorted(self.risks, cutoffs)]
        )
        starts = starts[starts < len(_SCORES)]
        shares = np.add.reduceat(_DENSITY, starts)
        risks = np.add.reduceat(_DENSITY * self.risks, starts) / shares
        deciles = np.eye(BINS)[np.searchsorted(_DECILES, _SCORES[starts], "right")]
        return Bands(shares, np.clip(risks, 1e-9, 1 - 1e-9), deciles, self.auroc)


@dataclass(frozen=True, eq=False)
class Bands:
    """Each band's share of the patients, mean risk and decile, and the `auroc` of the unbanded risks."""

    shares: Floats
    risks: Floats
    deciles: Floats
    auroc: float


@dataclass(frozen=True, eq=False)
class Studies:
    """The numbers of patients with the event and without it, by study, level and band of risk.

    `flagged` marks the bands at or above each study's cut-off. The last level of a split is the pool of the
    small ones. As in a check, a level that is not `present` has no cell, and only `large` ones are in a gap.
    """

    bands: Bands
    events: Floats
    others: Floats
    flagged: Flags
    present: Flags
    large: Flags

    @classmethod
    def draw(cls, bands: Bands, patients: int, cutoff: float | None, count: int, seed: int) -> Self:
        """Simulate `count` studies, each with its patients in one level."""
        generator = np.random.default_rng(seed)
        rows = generator.multinomial(patients, bands.shares, (count, 1))
        events = generator.binomial(rows, bands.risks)
        cutoffs = events.sum(axis=-1, keepdims=True) / patients if cutoff is None else cutoff
        flagged, every = np.broadcast_to(bands.risks >= cutoffs, rows.shape), np.ones((count, 1), bool)
        return cls(bands, events.astype(float), (rows - events).astype(float), flagged, every, every)

    def split(self, shares: list[float], seed: tuple[int, ...]) -> Studies:
        """Deal the patients into levels with these shares, and pool the small levels."""
        whole = np.concatenate([self.events, self.others], axis=1).astype(np.int64)
        counts = np.random.default_rng(seed).multinomial(whole, shares).transpose(1, 0, 3, 2).astype(float)
        large = counts.sum(axis=(0, 3)) > GROUP_SIZE
        pool = (counts * ~large[..., None]).sum(axis=2, keepdims=True)
        events, others = np.concatenate([counts, pool], axis=2)
        pooled = pool.sum(axis=(0, 3)) * large.any(axis=1, keepdims=True)
        masks = (np.hstack([large, pooled > least]) for least in (SMALL_COUNT, GROUP_SIZE))
        return Studies(self.bands, events, others, self.flagged, *masks)

    @cached_property
    def rows(self) -> Floats:
        """The number of patients by study, level and band."""
        return self.events + self.others

    @cached_property
    def patients(self) -> Floats:
        """The number of patients by study and level."""
        return np.asarray(self.rows.sum(axis=-1))

    @cached_property
    def event_count(self) -> Floats:
        """The number of events by study and level."""
        return np.asarray(self.events.sum(axis=-1))

    @cached_property
    def rarer_outcome(self) -> Floats:
        """The number with the event or without it, whichever is smaller, by study and level."""
        return np.minimum(self.event_count, self.patients - self.event_count)
