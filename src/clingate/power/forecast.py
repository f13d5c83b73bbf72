"""The chance that a sound model passes each gate of a planned check, and the size that would make it 80%."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clingate.core.thresholds import Gate, matches_any
from clingate.core.vocabulary import CHANGE_SUFFIX, POOLED
from clingate.engine.in_process import suite_of_checks
from clingate.engine.plan import Case, plan
from clingate.engine.suite import Rules
from clingate.measure.levels import SITE
from clingate.measure.metric import Metric
from clingate.power.design import MOST_PATIENTS, Design
from clingate.power.gates import wrapper_of
from clingate.power.studies import Flags, SoundModel, Studies
from clingate.stats.bootstrap import POWER
from clingate.tabular.prediction.check import planned_check
from clingate.tabular.prediction.task import RISK_PREDICTION

# The sizes that are tried: about 6% apart, with two significant digits.
_SIZES = sorted({int(float(f"{size:.2g}")) for size in np.geomspace(10, MOST_PATIENTS, 281)})
# So many of them double the size.
_STRIDE = 12
# A batch of studies has about this many levels in all, which bounds its time and memory.
_BATCH_LEVELS, _LEAST_STUDIES, _MOST_STUDIES = 12_000, 100, 2000
# The chances that are shown rest on this many batches, and each step of a search on one.
_BATCHES = 5


@dataclass(frozen=True)
class Outlook:
    """The `chance` of passing at the planned size, and the `patients` for 80%, or None if no size gives it.

    A gate that a smaller study would pass too, as a screen, is `ample` and has no such number.
    """

    chance: float
    patients: int | None
    ample: bool = False


@dataclass(frozen=True)
class Forecast:
    """The outlook for each gate that can be foreseen and for all of them, and the gates that cannot."""

    gates: Mapping[Gate, Outlook]
    overall: Outlook | None
    unforeseen: tuple[Gate, ...]


@dataclass(frozen=True, eq=False)
class _Gated:
    """A case, with the gate of each of its slices, and that which decides it where it has none."""

    case: Case
    by_slice: Sequence[Gate | None]
    unsliced: Gate | None


class Simulation:
    """Simulates the checks of a design, with the cases and gates that the engine plans for it."""

    def __init__(self, design: Design, rules: Rules, own_metrics: Collection[Metric] = ()) -> None:
        self._design, self._thresholds = design, rules.thresholds
        self._model = SoundModel.of(design.event_rate, design.auroc)
        self._own = {metric.name for metric in own_metrics}
        check = planned_check(tuple(design.groups), design.risk_factors, sites=design.sites is not None)
        self._gated = list(self._gated_cases(plan(suite_of_checks([check], rules))))
        used = {gate for gated in self._gated for gate in (*gated.by_slice, gated.unsliced)}
        self.gates = [gate for gate in dict.fromkeys(rules.thresholds.gates) if gate in used]

    def chance(self, patients: int, gates: Collection[Gate], batches: int = _BATCHES) -> float:
        """Give the share of the simulated studies of this size that pass all of these gates."""
        return float(np.all(list(self._passes(patients, gates, batches).values()), axis=0).mean())

    def forecast(self) -> Forecast:
        """Give the chances at the design's size, and search for the sizes that make them 80%."""
        passes = self._passes(self._design.patients, self.gates, _BATCHES)
        outlooks = {gate: self._outlook([gate], float(passed.mean())) for gate, passed in passes.items()}
        unforeseen = tuple(self._unforeseen())
        if not outlooks:
            return Forecast({}, None, unforeseen)
        chance = float(np.all(list(passes.values()), axis=0).mean())
        sizes = [outlook.patients for outlook in outlooks.values() if not outlook.ample]
        if None in sizes:
            return Forecast(outlooks, Outlook(chance, None), unforeseen)
        least = max(filter(None, sizes), default=0)
        return Forecast(outlooks, self._outlook(self.gates, chance, least), unforeseen)

    def _outlook(self, gates: Collection[Gate], chance: float, least: int = 0) -> Outlook:
        """Find where the chance crosses 80%, from the `least` size that can do or else the planned one.

        The chance need not rise steadily, as a level that outgrows the pool brings a cell of its own.
        """

        def is_enough(size: int) -> bool:
            return self.chance(size, gates, batches=1) >= POWER

        planned = self._design.patients
        if chance < POWER:
            larger = [size for size in _SIZES if size > planned and size >= least]
            reachable = larger and is_enough(larger[-1])
            return Outlook(chance, larger[_first(larger[:-1], is_enough)] if reachable else None)
        smaller = [size for size in _SIZES if least <= size < planned]
        if least:
            return Outlook(chance, [*smaller, planned][_first(smaller, is_enough)])
        if any(gate.decide != "screen" for gate in gates):
            steps_down = _first(smaller[::-1], lambda size: not is_enough(size))
            if steps_down < len(smaller):
                return Outlook(chance, [planned, *smaller[::-1]][steps_down])
        return Outlook(chance, None, ample=True)

    def _passes(self, patients: int, gates: Collection[Gate], batches: int) -> dict[Gate, Flags]:
        design = self._design
        cases = [
            gated for gated in self._gated if any(gate in gates for gate in (*gated.by_slice, gated.unsliced))
        ]
        columns = {gated.case.subject().address.column for gated in cases}
        levels = 1 + sum(len(shares) + 1 for name, shares in design.columns.items() if name in columns)
        count = int(np.clip(_BATCH_LEVELS // levels, _LEAST_STUDIES, _MOST_STUDIES))
        bands = self._model.bands(patients, design.cutoff)
        passes = {gate: np.ones((batches, count), bool) for gate in gates}
        for batch in range(batches):
            whole = Studies.draw(bands, patients, design.cutoff, count, batch)
            by_column: dict[str | None, Studies] = {None: whole}
            for position, (name, shares) in enumerate(design.columns.items(), 1):
                if name in columns:
                    by_column[name] = whole.split(list(shares.values()), (batch, position))
            for gated in cases:
                for gate, blocked in self._blocks(
                    gated, by_column[gated.case.subject().address.column], gates
                ):
                    passes[gate][batch] &= ~blocked
        return passes

    def _blocks(self, gated: _Gated, studies: Studies, gates: Collection[Gate]) -> list[tuple[Gate, Flags]]:
        """Mark the studies in which each gate would block one case."""
        wrapper, blocks = wrapper_of(gated.case), []
        assert wrapper is not None
        # An empty level has no value, and is masked wherever it would count.
        with np.errstate(all="ignore"):
            cells = wrapper(studies)
            for gate in gates:
                if not any(covered := [own == gate for own in gated.by_slice]):
                    continue
                blocked = cells.blocked_by(gate)
                if gated.case.measure.by and self._thresholds.version == 1:
                    blocked[:, -1] = cells.blocked_by(gate, only_if_failed=True)[:, -1]
                blocks.append((gate, np.asarray((blocked & covered).any(axis=1))))
        if gated.unsliced is not None and gated.unsliced in gates:
            blocks.append((gated.unsliced, cells.lacking(gated.unsliced)))
        return blocks

    def _gated_cases(self, cases: Sequence[Case]) -> Iterator[_Gated]:
        for case in cases:
            if wrapper_of(case) is None or self._own & {case.metric.name, case.measure.of}:
                continue
            slices: list[str | None] = [None]
            if (by := case.measure.by) is not None:
                prefix = "" if by == SITE and self._design.sites else f"{by}="
                slices = [prefix + level for level in (*self._design.columns[by], POOLED)]
            gates = [self._thresholds.gate_for(case.subject(name).address) for name in (*slices, None)]
            *by_slice, unsliced = (None if gate and gate.max == "claimed" else gate for gate in gates)
            if any(by_slice):
                yield _Gated(case, by_slice, unsliced)

    def _unforeseen(self) -> Iterator[Gate]:
        """Give the gates on risk models that were not simulated, unless a later gate took their cells."""
        names = {*(metric.name for metric in RISK_PREDICTION.metrics), *self._own}
        cells = [gated.case.subject().address for gated in self._gated]
        version = self._thresholds.version
        for gate in dict.fromkeys(self._thresholds.gates):
            applies = gate.metric.removesuffix(CHANGE_SUFFIX) in names
            applies &= gate.covers_task(RISK_PREDICTION.name) and not gate.is_for_imports
            applies &= matches_any(RISK_PREDICTION.about.outcome, gate.outcome)
            displaced = gate.max != "claimed" and any(
                gate.covers(replace(cell, version=version)) for cell in cells
            )
            if applies and gate not in self.gates and not displaced:
                yield gate


def _first(sizes: Sequence[int], holds: Callable[[int], bool]) -> int:
    """Find the position of the first size for which something holds, or else their number."""
    low, high = 0, 3
    while high < len(sizes) and not holds(sizes[high]):
        low, high = high + 1, high + _STRIDE
    return bisect_left(sizes, True, low, min(high, len(sizes)), key=holds)
