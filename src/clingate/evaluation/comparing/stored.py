"""Finding the run behind a cell of a scorecard, and the measure that scored it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from clingate.core.errors import ClingateError
from clingate.core.run import DamagedRunError, Run, read_run
from clingate.core.scorecard import OVERRIDDEN
from clingate.core.store import Store
from clingate.core.vocabulary import CHECK_PROFILE, IMPORTED_PREFIX, PROFILES
from clingate.evaluation.comparing.entries import CellKey, Entry
from clingate.evaluation.options import Options
from clingate.evaluation.plan import context_of
from clingate.evaluation.suite import Suite
from clingate.tasks.imported import measures as imported
from clingate.tasks.task import Evidence, Measure

_RUNS_GONE = "the stored runs are gone"
_NO_RUNS = "a check stores no runs"
_NO_MEASURE = "the suite of this folder does not have the scenario or its metric"
# A scorecard keeps its --eval-set values only in these notices. Without them, a difference is unpaired.
_OVERRIDE = re.compile(re.escape(OVERRIDDEN) + r"((?!systems\.).*)", re.S)
_ANY_LEVEL = "*"


class UnpairedError(ClingateError):
    """The message is a clause that says why."""


@dataclass(repr=False, eq=False)
class StoredRuns:
    """`load_suite` gives the suite at hand, whose scenarios say how runs are scored."""

    store: Store
    load_suite: Callable[[Options], Suite]
    _runs: dict[str, Run | None] = field(default_factory=dict)
    _measures: dict[Entry, dict[CellKey, Measure]] = field(default_factory=dict)
    _suites: dict[Options, Suite | None] = field(default_factory=dict)

    def evidence(self, entry: Entry, measure: Measure, *, restricted: bool) -> Evidence:
        more = entry.system.further_runs.get(measure.further.name) if measure.further else None
        return Evidence(self.run(entry.system.run), restricted, further=self.run(more) if more else None)

    def run(self, key: str) -> Run:
        if key not in self._runs:
            self._runs[key] = self._read(key)
        if (run := self._runs[key]) is None:
            raise UnpairedError(_RUNS_GONE if key else _NO_RUNS)
        return run

    def measure(self, entry: Entry, key: CellKey) -> Measure:
        if entry not in self._measures:
            listed = self._listed(entry)
            self._measures[entry] = {
                (m.metric.name, m.of, _ANY_LEVEL if m.by else m.slice): m for m in listed
            }
        known = self._measures[entry]
        measure = known.get(key) or (known.get((key[0], key[1], _ANY_LEVEL)) if key[2] else None)
        if measure is None:
            raise UnpairedError(_NO_MEASURE)
        return measure

    def _read(self, key: str) -> Run | None:
        """The key comes from a file that anyone may have written."""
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
            return imported.measures(self.run(entry.system.run))
        profile = next((each for each in PROFILES if each == card.profile), None)
        if profile is None:
            return ()
        overrides = tuple(found[1] for notice in card.notices if (found := _OVERRIDE.fullmatch(notice)))
        attempts = (Options(profile, (name,), overrides), Options(profile, (), overrides), Options(profile))
        suite = next(filter(None, map(self._suite, attempts if overrides else attempts[2:])), None)
        scenario = next((each for each in suite.in_profile if each.id == name), None) if suite else None
        if suite is None or scenario is None:
            return ()
        plans = scenario.spec.system_plans()
        plan = min(plans, key=lambda each: (each.name != entry.system.name, each.entry.role != "candidate"))
        return scenario.task.measures(scenario.spec, plan, context_of(suite))

    def _suite(self, options: Options) -> Suite | None:
        if options not in self._suites:
            try:
                self._suites[options] = self.load_suite(options)
            except ClingateError:
                self._suites[options] = None
        return self._suites[options]
