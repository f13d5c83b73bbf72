"""Keeping a cluster busy with the runs that some cases need, and then with their resampling."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from clingate.core.errors import ClingateError
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.engine.cluster.client import Cluster
from clingate.engine.plan import Case
from clingate.engine.planner import Fixtures, ScenarioMistakeError
from clingate.engine.run_spec import RunSpec
from clingate.engine.run_status import needs
from clingate.engine.runner import Runner, Scoring
from clingate.engine.scores import find_score, keep_score, measure
from clingate.measure.task import Progress
from clingate.store.runs import Store

# Resampling as a job for the cluster, which would otherwise stand idle while pytest did it.


def order_of_scores(scorings: Iterable[Scoring], store: Store) -> RunSpec | None:
    """For those scores of one system that the store lacks, and may keep."""
    batch = [each for each in scorings if each.key is not None and find_score(store, each.key) is None]
    if not batch:
        return None
    case = batch[0].case
    return RunSpec(
        key=f"scores of {case.id}",
        keep=False,
        scenario=case.scenario,
        name=case.system.name,
        further="scores",
        restricted=case.restricted,
        work=_measured,
        content=batch,
        system=System(dict),
        seeds=range(0),
    )


def is_for_scores(order: RunSpec) -> bool:
    return order.work is _measured


def keep_scores(result: Run, store: Store) -> None:
    for key, content in result.table.itertuples(index=False):
        keep_score(store, key, content)


def _measured(batch: Sequence[Scoring], _system: System, _seeds: range, _progress: Progress) -> Run:
    rows = [(each.key, measure(each.case, each.evidence, each.old).model_dump_json()) for each in batch]
    return Run(pd.DataFrame(rows, columns=["key", "measurement"]))


# Keeping a cluster busy with the runs that some cases need, and then with their scores.


@dataclass(repr=False, eq=False)
class Dispatcher:
    """A failure, or an exception that is `passed_over`, is left for its own cases to report."""

    runner: Runner
    fixtures: Fixtures
    cluster: Cluster
    passed_over: tuple[type[BaseException], ...] = ()
    _started: set[str] = field(default_factory=set)
    # By scenario and system, the cases whose runs are not all stored.
    _waiting: dict[tuple[str, str], list[Case]] = field(default_factory=dict)

    def compute(self, cases: Sequence[Case]) -> None:
        """Store each run and score as soon as the cluster has it."""
        for case in cases:
            self._waiting.setdefault((case.scenario, case.system.name), []).append(case)
        self._send()
        while (finished := self.cluster.next_finished()) is not None:
            order = finished.order
            with suppress(ClingateError):
                if is_for_scores(order):
                    keep_scores(finished.result(), self.runner.store)
                else:
                    self.runner.run(order, finished.result)
            if not is_for_scores(order):
                self._send(order.scenario)

    def _send(self, scenario: str | None = None) -> None:
        for system, cases in list(self._waiting.items()):
            if scenario not in (None, system[0]):
                continue
            lacking = [case for case in cases if self._start_runs(case)]
            if not lacking:
                del self._waiting[system]
                if order := order_of_scores(self._scorings(cases), self.runner.store):
                    self.cluster.start(order, when_idle=True)

    def _start_runs(self, case: Case) -> bool:
        """Whether the case has a run to wait for."""
        waits = False
        try:
            for need in needs(self.runner, case, self.fixtures):
                waits |= need.state != "stored"
                if need.state == "to compute" and need.order.key not in self._started:
                    self._started.add(need.order.key)
                    self.cluster.start(need.order)
        except ScenarioMistakeError:
            raise
        except ClingateError:
            return False
        except self.passed_over:
            return False
        return waits

    def _scorings(self, cases: Sequence[Case]) -> Iterator[Scoring]:
        for case in cases:
            with suppress(ClingateError, *self.passed_over):
                # Scoring would compute a missing run here and now, and hold up the others.
                if all(need.state == "stored" for need in needs(self.runner, case, self.fixtures)):
                    yield self.runner.scoring(case, self.fixtures)
