"""The wrappers and the rules of gating, for all simulated studies at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from clingate.core.screen import FALSE_ALARMS
from clingate.core.thresholds import Gate
from clingate.engine.plan import Case
from clingate.power.estimates import METRICS, Estimates, flag_rate, stretched
from clingate.power.studies import Flags, Studies
from clingate.stats.bootstrap import ALPHA, Floats, Z
from clingate.tabular.outcomes import binary_metrics

# Which way each metric is worse. With 0 it is neither.
_WORSE = {
    metric.name: {"higher": -1, "lower": 1, "neither": 0}[metric.better]
    for metric in binary_metrics.metrics()
}
# The outcomes among which each rate of a gap is taken, and which way it is worse.
_RATES = {"equalized_odds_gap": (((1, 0), -1), ((0, 1), 1)), "demographic_parity_gap": (((1, 1), 0),)}
_RESAMPLED = ("auroc", "sensitivity", "specificity", "ppv", "npv", "f1", "brier")


@dataclass(frozen=True, eq=False)
class Cells:
    """A case's cells by study and slice. One that is not `measured` has no interval.

    `harm` screens them against a gate. In a study with no cell `present`, the case cannot be estimated.
    """

    value: Floats
    low: Floats
    high: Floats
    present: Flags
    measured: Flags
    harm: Callable[[Gate], Flags]
    # Whether a screen can overturn a pass, and whether one that has nothing to test lets the case through.
    refutable: bool = False
    sliced: bool = True

    def blocked_by(self, gate: Gate, *, only_if_failed: bool = False) -> Flags:
        """Mark the cells that a gate would block."""
        if gate.decide == "screen":
            return self.present & (self.harm(gate) | ~(self.measured | self.sliced | _warns(gate)))
        least, most = (_edges(gate).get(side, side * np.inf) for side in (-1, 1))
        low, high = (self.value, self.value) if gate.decide == "estimate" else (self.low, self.high)
        passed = self.measured & (low >= least) & (high <= most)
        failed = self.measured & ((high < least) | (low > most))
        if self.refutable:
            failed |= passed & self.harm(gate)
        return self.present & (failed if only_if_failed or _warns(gate) else failed | ~passed)

    def lacking(self, gate: Gate) -> Flags:
        """Mark the studies that a gate would block since no level is large enough."""
        return np.asarray(~self.present.any(axis=1) & (gate.decide != "screen") & (not _warns(gate)))


def wrapper_of(case: Case) -> Callable[[Studies], Cells] | None:
    """Find what gives a case's cells, if they can be foreseen."""
    name, of = case.metric.name, case.measure.of or ""
    if name in METRICS:
        return partial(_by_level if case.measure.by else _overall, name, case.screens)
    if name in _RATES or (name == "group_gap" and of in METRICS):
        return partial(_gap, of or name, case.screens)
    if name == "site_gap" and of in _RESAMPLED:
        return partial(_site_gap, of, case.screens)
    return None


def _overall(name: str, screens: int, studies: Studies) -> Cells:
    found = METRICS[name](studies)

    def harm(gate: Gate) -> Flags:
        return _harm(gate, found.value, found.interval(_critical(gate, screens)))

    return Cells(*_ends(found), studies.present, found.enough, harm, sliced=False)


def _by_level(name: str, screens: int, studies: Studies) -> Cells:
    found = METRICS[name](studies)
    tested = _testable(found, studies)

    def harm(gate: Gate) -> Flags:
        margins = (found.exact or found.interval)(_critical(gate, screens * _count(studies.present)))
        return tested & _harm(gate, found.value, margins, _less_the_rest(found, margins, tested))

    return Cells(*_ends(found), studies.present, found.enough, harm)


def _site_gap(name: str, screens: int, studies: Studies) -> Cells:
    found = METRICS[name](studies)
    assert found.error is not None
    measured, margin = studies.large & found.enough, Z * found.error
    by_size = Estimates(found.value, measured, stretched(margin, margin), studies.patients)
    excess, margin, _ = _less_the_rest(by_size, (margin, margin), measured)
    gaps = Estimates(_WORSE[name] * excess, measured, stretched(margin, margin), studies.patients)

    def harm(gate: Gate) -> Flags:
        margins = gaps.interval(_critical(gate, screens * _count(studies.large)))
        return measured & _harm(gate, gaps.value, margins, (gaps.value, *margins))

    return Cells(*_ends(gaps), studies.large & (_count(measured) > 1), measured, harm)


def _gap(name: str, screens: int, studies: Studies) -> Cells:
    families = [(flag_rate(studies, among), worse) for among, worse in _RATES.get(name, ())]
    families = families or [(METRICS[name](studies), _WORSE[name])]

    def harm(gate: Gate) -> Flags:
        tested = [_testable(found, studies) for found, _ in families]
        ways = [[worse] if worse else [-1, 1] for _, worse in families]
        contrasts = sum(_count(part) * len(way) for part, way in zip(tested, ways, strict=True))
        z, harms = _critical(gate, screens * contrasts), []
        for (found, _), part, sides in zip(families, tested, ways, strict=True):
            excess, *margins = _less_the_rest(found, (found.exact or found.interval)(z), part)
            for side in sides:
                shortfall, (below, above) = side * excess, margins[::side]
                harms.append(part & _harm(gate, shortfall, (below, above), (shortfall, below, above)))
        return np.asarray(np.hstack(harms).any(axis=1, keepdims=True))

    usable = [studies.large & found.enough for found, _ in families]
    measured = np.all([_count(part) > 1 for part in usable], axis=0)
    widest = _widest([found for found, _ in families], usable)
    return Cells(*widest, np.ones_like(measured), measured, harm, refutable=True)


def _widest(families: Sequence[Estimates], usable: Sequence[Flags]) -> tuple[Floats, Floats, Floats]:
    """Give the widest difference between two usable levels in any family, and its interval."""
    pairs = sum(_count(part) * (_count(part) - 1) for part in usable)
    corrected, ends = special.ndtri(1 - ALPHA / (2 * pairs)), np.zeros((3, len(usable[0]), 1))
    for found, part in zip(families, usable, strict=True):
        value = np.where(part, found.value, np.nan)
        (far_below, far_above), (below, above) = found.interval(corrected), found.interval(Z)
        for level in range(value.shape[1]):
            gaps = value[:, [level]] - value
            gaps[:, level] = np.nan
            lows = gaps - np.hypot(far_below[:, [level]], far_above)
            highs = gaps + np.hypot(above[:, [level]], below)
            ends = np.fmax(ends, np.fmax.reduce(np.stack([gaps, lows, highs]), axis=-1, keepdims=True))
    return ends[0], ends[1], ends[2]


def _less_the_rest(
    found: Estimates, margins: tuple[Floats, Floats], among: Flags
) -> tuple[Floats, Floats, Floats]:
    """Give each level's value minus the weighted mean of the others', with the margins of that difference."""

    def of_others(terms: Floats) -> Floats:
        terms = np.where(among, terms, 0)
        return np.asarray(terms.sum(axis=1, keepdims=True) - terms)

    weight = of_others(found.weight)
    below, above = (np.sqrt(of_others((found.weight * side) ** 2)) / weight for side in margins)
    excess = found.value - of_others(found.weight * found.value) / weight
    return excess, np.hypot(margins[0], above), np.hypot(margins[1], below)


def _harm(
    gate: Gate,
    value: Floats,
    margins: tuple[Floats, Floats],
    less_the_rest: tuple[Floats, Floats, Floats] | None = None,
) -> Flags:
    """Mark what is significantly past a limit, or past it and significantly worse than the rest."""
    harm = np.zeros(value.shape, bool)
    for side, edge in _edges(gate).items():
        inward, past = int(side < 0), side * (value - edge)
        harm |= past > margins[inward]
        if less_the_rest is not None:
            harm |= (past > 0) & (side * less_the_rest[0] > less_the_rest[1 + inward])
    return harm


def _critical(gate: Gate, tests: Any) -> Any:
    return np.fmax(special.ndtri(1 - FALSE_ALARMS / (tests * len(_edges(gate)))), Z)


def _testable(found: Estimates, studies: Studies) -> Flags:
    return np.asarray(studies.present & np.isfinite(found.value) & (found.enough | (found.exact is not None)))


def _ends(found: Estimates) -> tuple[Floats, Floats, Floats]:
    below, above = found.interval(Z)
    return found.value, found.value - below, found.value + above


def _count(levels: Flags) -> Any:
    return levels.sum(axis=1, keepdims=True)


def _edges(gate: Gate) -> dict[int, float]:
    return {side: edge for side, edge in ((-1, gate.min), (1, gate.max)) if isinstance(edge, float)}


def _warns(gate: Gate) -> bool:
    return gate.undecided == "warn"
