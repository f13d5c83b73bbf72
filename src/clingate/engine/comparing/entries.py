"""Which systems can be set side by side, and the paired difference between two."""

import importlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path

from clingate.core.about import MetricKind
from clingate.core.errors import ClingateError, InputError
from clingate.core.estimate import Estimate
from clingate.core.run import DamagedRunError, Run, read_run
from clingate.core.scorecard import Cell, ScenarioInfo, Scorecard, SystemInfo
from clingate.core.shareable import rounded, suppressed
from clingate.core.vocabulary import CHECK_PROFILE, IMPORTED_PREFIX, PROFILES
from clingate.engine.options import Options
from clingate.engine.plan import context_of
from clingate.engine.suite import Suite
from clingate.engine.upgrade import read_scorecard
from clingate.measure.task import Evidence, Finding, Measure
from clingate.stats.intervals import unpaired_difference
from clingate.store.containment import capture_private_output
from clingate.store.runs import Store

_SCORECARD = "scorecard.json"
CellKey = tuple[str, str | None, str | None]


@dataclass(frozen=True, repr=False, eq=False)
class Entry:
    """One system of one scenario in one evaluation."""

    evaluation: str
    scorecard: Scorecard
    scenario: ScenarioInfo
    system: SystemInfo

    @cached_property
    def cells(self) -> dict[CellKey, Cell]:
        """Its cells, by metric, wrapped metric and slice."""
        place = (self.scenario.id, self.system.name)
        return {key_of(cell): cell for cell in self.scorecard.cells if (cell.scenario, cell.system) == place}

    @property
    def restricted(self) -> bool:
        """Whether its data is restricted, or not known."""
        return self.scenario.data is None or self.scenario.data.sensitivity == "restricted"

    @property
    def terms(self) -> dict[str, object]:
        """What two entries of one scenario must share to be compared, by the words for a difference."""
        data, topics = self.scenario.data, self.scenario.about.facts
        return {
            "The data or the items differ": data and data.digest,
            "The scenario's revision differs": self.scenario.revision,
            "The judge differs": data and tuple(t for name, t in data.facts if topics.get(name) == "judge"),
        }

    @property
    def name(self) -> str:
        """The system, with its evaluation."""
        return f"{self.system.name} ({self.evaluation})"

    def kind(self, metric: str) -> MetricKind:
        """Return the kind of one of its metrics."""
        return self.scorecard.metric(metric).kind


@dataclass(frozen=True, repr=False, eq=False)
class Contest:
    """Entries by the name of their entrant. `title` names the scenario, and the system if it has several."""

    title: str
    entries: Mapping[str, Entry]


def key_of(cell: Cell) -> CellKey:
    """Give the key by which the cells of different entries meet."""
    return cell.metric, cell.of, cell.slice


def read_evaluations(paths: Sequence[Path]) -> dict[str, Scorecard]:
    """Read scorecards, each named by as much of its folder's path as tells it from the others."""
    files = [path / _SCORECARD if path.is_dir() else path for path in paths]
    for path, file in zip(paths, files, strict=True):
        if not file.is_file():
            raise InputError(f"{path}: No {_SCORECARD} is here. Give the output folder of an evaluation.")
    places = [(file.parent if file.name == _SCORECARD else file).resolve() for file in files]
    depth = next(n for n in count(1) if len({place.parts[-n:] for place in places}) == len(set(places)))
    seen: Counter[str] = Counter()
    evaluations = {}
    for place, file in zip(places, files, strict=True):
        name = "/".join(place.parts[-depth:])
        seen[name] += 1
        evaluations[name if seen[name] == 1 else f"{name} ({seen[name]})"] = read_scorecard(file)
    return evaluations


def cohorts(evaluations: Mapping[str, Scorecard]) -> list[list[Entry]]:
    """Gather all systems but controls by scenario, revision, items and judge."""
    gathered: dict[tuple[object, ...], list[Entry]] = {}
    for name, scorecard in evaluations.items():
        for scenario in scorecard.scenarios:
            for system in scenario.systems:
                if scenario.data is not None and system.role != "control":
                    entry = Entry(name, scorecard, scenario, system)
                    gathered.setdefault((scenario.id, *entry.terms.values()), []).append(entry)
    return list(gathered.values())


def contests(cohort: Sequence[Entry]) -> Iterator[Contest]:
    """Match evaluations candidate for candidate. Where that fails, each candidate is an entrant."""
    scenario, sides = cohort[0].scenario.id, dict[str, dict[str, Entry]]()
    for entry in cohort:
        if entry.system.role == "candidate":
            sides.setdefault(entry.evaluation, {})[entry.system.name] = entry
    entries = [entry for side in sides.values() for entry in side.values()]
    if len(entries) < 2:
        return
    if len(entries) == len(sides):
        yield Contest(scenario, {entry.evaluation: entry for entry in entries})
    elif len(sides) > 1 and len({frozenset(side) for side in sides.values()}) == 1:
        for system in sides[entries[0].evaluation]:
            yield Contest(f"{scenario}, {system}", {name: side[system] for name, side in sides.items()})
    else:
        yield Contest(scenario, {entry.name: entry for entry in entries})


def not_compared(
    evaluations: Mapping[str, Scorecard], all_cohorts: Sequence[Sequence[Entry]]
) -> Iterator[str]:
    """Write a sentence for each scenario on which some evaluations cannot meet."""
    for scenario in dict.fromkeys(cell.scenario for card in evaluations.values() for cell in card.cells):
        rivals = [cohort for cohort in all_cohorts if cohort[0].scenario.id == scenario]
        groups = [list(dict.fromkeys(entry.evaluation for entry in cohort)) for cohort in rivals]
        if len(rivals) > 1:
            terms = [cohort[0].terms for cohort in rivals]
            differ = next(words for words in terms[0] if len({of_cohort[words] for of_cohort in terms}) > 1)
            yield f"{scenario}: {differ} between {' and '.join(map(_bracketed, groups))}."
        present = {(entry.evaluation, entry.system.name) for cohort in rivals for entry in cohort}
        absent = []
        for name, card in evaluations.items():
            systems = {c.system for c in card.cells if c.scenario == scenario and c.role == "candidate"}
            if failed := sorted(system for system in systems if (name, system) not in present):
                yield f"{scenario}: In {name}, {', '.join(failed)} gave no result."
            if not systems:
                absent.append(name)
        if absent:
            yield f"{scenario}: No candidate was evaluated in {', '.join(absent)}."


def _bracketed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"({', '.join(names)})"


# Finding the run behind a cell of a scorecard, and the measure that scored it.

_RUNS_GONE = "the stored runs are gone"
_NO_RUNS = "a check stores no runs"
_NO_MEASURE = "the suite of this folder does not have the scenario or its metric"
_ANY_LEVEL = "*"


class UnpairedError(ClingateError):
    """A difference cannot be paired. The message is a clause that says why."""


@dataclass(repr=False, eq=False)
class StoredRuns:
    """The runs behind scorecards. `load_suite` gives the suite whose scenarios say how to score them."""

    store: Store
    load_suite: Callable[[Options], Suite]
    _runs: dict[str, Run | None] = field(default_factory=dict)
    _measures: dict[Entry, dict[CellKey, Measure]] = field(default_factory=dict)
    _suites: dict[Options, Suite | None] = field(default_factory=dict)

    def evidence(self, entry: Entry, measure: Measure, *, restricted: bool) -> Evidence:
        """Gather the runs that a measure of an entry reads."""
        more = entry.system.further_runs.get(measure.further.name) if measure.further else None
        return Evidence(self.run(entry.system.run), restricted, further=self.run(more) if more else None)

    def run(self, key: str) -> Run:
        """Return a stored run, or raise UnpairedError."""
        if key not in self._runs:
            self._runs[key] = self._read(key)
        if (run := self._runs[key]) is None:
            raise UnpairedError(_RUNS_GONE if key else _NO_RUNS)
        return run

    def measure(self, entry: Entry, key: CellKey) -> Measure:
        """Find the measure that scored a cell, or raise UnpairedError."""
        if entry not in self._measures:
            self._measures[entry] = {
                (measure.metric.name, measure.of, _ANY_LEVEL if measure.by else measure.slice): measure
                for measure in self._listed(entry)
            }
        known = self._measures[entry]
        measure = known.get(key) or (known.get((key[0], key[1], _ANY_LEVEL)) if key[2] else None)
        if measure is None:
            raise UnpairedError(_NO_MEASURE)
        return measure

    def _read(self, key: str) -> Run | None:
        # The key comes from a file that anyone may have written.
        if not re.fullmatch("[0-9a-f]{64}", key):
            return None
        try:
            with (self.store.root / "runs" / f"{key}.zip").open("rb") as stream:
                return read_run(stream)
        except (OSError, DamagedRunError):
            return None

    def _listed(self, entry: Entry) -> Iterable[Measure]:
        card, name = entry.scorecard, entry.scenario.id
        if card.profile == CHECK_PROFILE and name.startswith(IMPORTED_PREFIX):
            # An import has no scenario file. Its run says what was measured.
            imported = importlib.import_module("clingate.imported.metrics")
            return list(imported.measures(self.run(entry.system.run)))
        profile = next((known for known in PROFILES if known == card.profile), None)
        if profile is None:
            return ()
        overrides = tuple(override for override in card.overrides if not override.startswith("systems."))
        attempts = (Options(profile, (name,), overrides), Options(profile, (), overrides), Options(profile))
        suite = next(filter(None, map(self._suite, attempts if overrides else attempts[2:])), None)
        scenario = next((known for known in suite.in_profile if known.id == name), None) if suite else None
        if suite is None or scenario is None:
            return ()
        plans = scenario.spec.system_plans()
        plan = min(plans, key=lambda plan: (plan.name != entry.system.name, plan.entry.role != "candidate"))
        return scenario.task.measures(scenario.spec, plan, context_of(suite))

    def _suite(self, options: Options) -> Suite | None:
        if options not in self._suites:
            try:
                self._suites[options] = self.load_suite(options)
            except ClingateError:
                self._suites[options] = None
        return self._suites[options]


_NO_TEST = "the metric has no paired test"
_OTHER_VALUES = "the stored runs do not give the scorecards' values under one set of settings"
_ROUNDED = "the values are rounded to hide small counts"


@dataclass(repr=False, eq=False)
class Pairing:
    """Differences between entries: paired from their stored runs, or else from their intervals."""

    stored: StoredRuns
    _estimates: dict[tuple[int, Entry, CellKey], Estimate] = field(default_factory=dict)

    def difference(self, first: Entry, second: Entry, key: CellKey) -> tuple[Estimate, str]:
        """Estimate `first` minus `second`, and say why it is unpaired, if it is. It may be `withheld`."""
        cells = (entry.cells[key] for entry in (first, second))
        ends = [Estimate(value=cell.value, low=cell.low, high=cell.high) for cell in cells]
        if first.system.run and first.system.run == second.system.run and ends[0] == ends[1]:
            return Estimate(value=0, low=0, high=0, method="the same run"), ""
        restricted = first.restricted or second.restricted
        try:
            with capture_private_output(self.stored.store, "Pairing", restricted=restricted):
                paired = self._paired(first, second, key, restricted)
        except ClingateError as error:
            why = str(error) if isinstance(error, UnpairedError) else _OTHER_VALUES
            return unpaired_difference(*ends), why
        if not restricted:
            return paired.updated(withheld=False, step=0), ""
        return rounded(suppressed(paired, of_patients=True)), ""

    def is_vacuous(self, entry: Entry, key: CellKey) -> bool:
        """Tell from its run whether a value shows nothing. A scorecard says so only where it might pass."""
        try:
            with capture_private_output(self.stored.store, "Pairing", restricted=entry.restricted):
                self.stored.run(entry.system.run)
                return bool(self._rescored(self.stored.measure(entry, key), entry, key).vacuous)
        except ClingateError:
            return False

    def _paired(self, first: Entry, second: Entry, key: CellKey, restricted: bool) -> Estimate:
        for entry in (first, second):
            self.stored.run(entry.system.run)
        measure = self.stored.measure(first, key)
        if measure.change is None or measure.compares:
            raise UnpairedError(_NO_TEST)
        if first.cells[key].rounded_to or second.cells[key].rounded_to:
            raise UnpairedError(_ROUNDED)
        # A scorecard does not hold its scenario's settings, such as a cut-off, and they may have changed.
        for entry in (first, second):
            again = self._rescored(measure, entry, key).value
            if again is None or not math.isclose(again, entry.cells[key].value or 0, abs_tol=1e-9):
                raise UnpairedError(_OTHER_VALUES)
        sides = (self.stored.evidence(entry, measure, restricted=restricted) for entry in (first, second))
        paired = _slice(measure.change(*sides), key)
        if paired.value is None or paired.low is None:
            raise UnpairedError(_NO_TEST)
        return paired

    def _rescored(self, measure: Measure, entry: Entry, key: CellKey) -> Estimate:
        name = (id(measure), entry, key)
        if name not in self._estimates:
            evidence = self.stored.evidence(entry, measure, restricted=entry.restricted)
            self._estimates[name] = _slice(measure.compute(evidence), key)
        return self._estimates[name]


def _slice(finding: Finding, key: CellKey) -> Estimate:
    return finding if isinstance(finding, Estimate) else finding.get(key[2] or "", Estimate())
