"""Sending runs and their resampling to a Dask cluster, and putting each run together from its jobs."""

from __future__ import annotations

import io
import itertools
import queue
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from clingate.core.errors import ClingateError, InputError, import_extra, option
from clingate.core.run import Run, read_run
from clingate.core.scenario import System
from clingate.engine.cluster.job import Job, JobResult, do_job, pack
from clingate.engine.plan import Case
from clingate.engine.planner import Fixtures, RunSpec, ScenarioMistakeError
from clingate.engine.runner import Runner, Scoring, run_statuses
from clingate.engine.scores import find_score, keep_score
from clingate.llm.spec import device_of, models_named
from clingate.measure.task import Progress
from clingate.store.containment import capture_private_output
from clingate.store.reads import Reads, merged
from clingate.store.runs import DIED, RunFailedError, Store

GPU = "GPU"
_CONNECT_SECONDS, _LOOK_SECONDS, _REMIND_SECONDS = 15, 1, 60
_LOST = "The connection to the cluster was lost, or it cancelled this run."


@dataclass(repr=False, eq=False)
class Dispatcher:
    """Sends cases' runs and scores. A failure, or what is `passed_over`, is left for its cases to report."""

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
            if finished.spec.work is _measured:
                with suppress(ClingateError):
                    for key, content in finished.result().table.itertuples(index=False):
                        keep_score(self.runner.store, key, content)
            else:
                with suppress(ClingateError):
                    self.runner.run(finished.spec, finished.result)
                self._send(finished.spec.scenario)

    def _send(self, scenario: str | None = None) -> None:
        for system, cases in list(self._waiting.items()):
            if scenario not in (None, system[0]):
                continue
            waits = [self._start_runs(case) for case in cases]
            if not any(waits):
                del self._waiting[system]
                if spec := _scoring_spec(self._scorings(cases), self.runner.store):
                    self.cluster.start(spec, when_idle=True)

    def _start_runs(self, case: Case) -> bool:
        """Start the runs that a case lacks, and tell whether it has any to wait for."""
        waits = False
        try:
            for status in run_statuses(self.runner, case, self.fixtures):
                waits |= status.state != "stored"
                if status.state == "to compute" and status.spec.key not in self._started:
                    self._started.add(status.spec.key)
                    self.cluster.start(status.spec)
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
                if all(status.state == "stored" for status in run_statuses(self.runner, case, self.fixtures)):
                    yield self.runner.scoring(case, self.fixtures)


def _scoring_spec(scorings: Iterable[Scoring], store: Store) -> RunSpec | None:
    """Make a job of one system's missing scores, as the cluster would stand idle while pytest resampled."""
    batch = [scoring for scoring in scorings if scoring.key and find_score(store, scoring.key) is None]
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
        content=(batch, store),
        system=System(dict),
        seeds=range(0),
    )


def _measured(
    content: tuple[Sequence[Scoring], Store], _system: System, _seeds: range, _progress: Progress
) -> Run:
    batch, store = content
    rows = [(scoring.key, scoring.measured(store).model_dump_json()) for scoring in batch]
    return Run(pd.DataFrame(rows, columns=["key", "measurement"]))


@dataclass(repr=False, eq=False)
class PendingRun:
    """A run on its way. `results` are those of its present jobs, by their futures."""

    spec: RunSpec
    job: Job | None = None
    results: dict[Any, JobResult | None] = field(default_factory=dict)
    seconds: float = 0.0
    reads: Reads = field(default_factory=dict)
    ending: Run | ClingateError | None = None

    def result(self) -> Run:
        """Return the finished run, or raise its failure."""
        if isinstance(self.ending, Run):
            return self.ending
        raise self.ending or RunFailedError(_LOST)


class Cluster:
    """A connection to a Dask scheduler, and the runs that are under way on it."""

    def __init__(self, address: str, store: Store, progress: Progress) -> None:
        distributed = import_extra("distributed", "dask")
        self._store, self._progress = store, progress
        self._killed = distributed.KilledWorker
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError):
            raise InputError(f"{option('--eval-cluster')}: No Dask scheduler answers at {address}.") from None
        self._under_way: dict[Any, PendingRun] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._finished: deque[PendingRun] = deque()
        self._local: set[str] = set()

    @property
    def has_gpus(self) -> bool:
        """Whether some worker declares a GPU."""
        return self._workers(with_gpu=True) > 0

    def close(self) -> None:
        """Disconnect. The scheduler then drops the jobs that have not begun."""
        self._client.close()

    def compute(self, spec: RunSpec) -> Run | None:
        """Compute one run, while nothing else is under way. It is None if the run cannot travel."""
        self.start(spec)
        pending = self.next_finished()
        return pending.result() if pending else None

    def start(self, spec: RunSpec, *, when_idle: bool = False) -> None:
        """Send a run to the cluster, unless it cannot travel. `when_idle` gives it the lowest priority."""
        if spec.key in self._local:
            return
        self._local.add(spec.key)
        named = models_named([*spec.system.settings.values(), *spec.judges])
        if any(model.base_url and model.on_this_machine for model in named):
            self._progress(f"{spec.label} stays on this machine, where its server is")
            return
        try:
            with capture_private_output(self._store, "Packing it", restricted=spec.restricted):
                job = Job(pack(spec, self._store.evaluation), spec.restricted)
        except ClingateError as error:
            self._progress(f"{spec.label} stays on this machine. {error}")
            return
        self._local.remove(spec.key)
        self._progress(f"{spec.label} starting")
        self._submit(PendingRun(spec, job), [job], -1 if when_idle else 0)
        # Reading the next scenario's data takes a while, and the workers should have shards meanwhile.
        while not self._done.empty():
            self._receive(self._done.get())

    def next_finished(self) -> PendingRun | None:
        """Wait for a run to end, well or badly. It is None if none is under way."""
        reminded = time.monotonic()
        while self._under_way and not self._finished:
            try:
                self._receive(self._done.get(timeout=_LOOK_SECONDS))
            except queue.Empty:
                if self._client.status != "running":
                    for pending in set(self._under_way.values()):
                        self._finish(pending, RunFailedError(_LOST))
                elif time.monotonic() > reminded + _REMIND_SECONDS:
                    reminded = time.monotonic()
                    self._remind()
        return self._finished.popleft() if self._finished else None

    def _submit(self, pending: PendingRun, jobs: list[Job], priority: int = 1) -> None:
        """Submit a run's jobs. Work that has begun goes first, so that whole runs reach the store early."""
        resources = {GPU: 1} if _needs_gpu(pending.spec) else None
        submit = partial(self._client.submit, do_job, pure=False, resources=resources, fifo_timeout=0)
        try:
            futures = [submit(job, priority=priority) for job in jobs]
        except Exception:  # Dask has no one class for a closed connection.
            self._finish(pending, RunFailedError(_LOST))
            return
        pending.results = dict.fromkeys(futures)
        for future in futures:
            self._under_way[future] = pending
            future.add_done_callback(self._done.put)

    def _receive(self, future: Any) -> None:
        """Act on a job's result: finish the run, send out its shards, or send it again with theirs."""
        pending = self._under_way.get(future)
        if pending is None or pending.job is None:
            return
        result = pending.results[future] = self._result_of(future)
        pending.seconds += result.seconds
        pending.reads = merged(pending.reads, result.reads)
        results = [done for done in pending.results.values() if done is not None]
        if result.failure is not None:
            self._finish(pending, RunFailedError(result.failure))
        elif result.run is not None:
            self._progress(f"{pending.spec.label} computed in {pending.seconds:.1f} s on the cluster")
            run = read_run(io.BytesIO(result.run))
            reads = merged(pending.reads, run.reads)
            self._finish(pending, replace(run, provisional=result.provisional, reads=reads))
        elif len(pending.results) == 1:
            self._forget_jobs(pending)
            ranges = self._split(result.shards, pending.spec)
            self._progress(f"{pending.spec.label} {result.shards} shards in {len(ranges)} jobs")
            self._submit(pending, [replace(pending.job, wanted=wanted) for wanted in ranges])
        elif len(results) == len(pending.results):
            self._forget_jobs(pending)
            shard_results = tuple(done.results for done in results)
            pending.job = replace(pending.job, finished=(*pending.job.finished, shard_results))
            self._submit(pending, [pending.job])

    def _result_of(self, future: Any) -> JobResult:
        try:
            result: JobResult = future.result()
        except self._killed:
            return JobResult(failure=DIED)
        except Exception as error:
            if future.cancelled() or self._client.status != "running":
                return JobResult(failure=_LOST)
            advice = "Each worker needs this release of clingate, and a CLINGATE_STORE that it can write."
            return JobResult(failure=f"A worker could not begin the run ({type(error).__name__}). {advice}")
        return result

    def _split(self, shards: int, spec: RunSpec) -> list[range]:
        """Split shards into two or more jobs, at most one for each worker, as each repeats the set-up."""
        jobs = min(shards, max(2, self._workers(with_gpu=_needs_gpu(spec))))
        return [range(*ends) for ends in itertools.pairwise(shards * n // jobs for n in range(jobs + 1))]

    def _finish(self, pending: PendingRun, ending: Run | ClingateError) -> None:
        self._forget_jobs(pending)
        pending.ending, pending.job = ending, None
        self._finished.append(pending)

    def _forget_jobs(self, pending: PendingRun) -> None:
        for future in pending.results:
            self._under_way.pop(future, None)
            future.release()
        pending.results = {}

    def _workers(self, *, with_gpu: bool) -> int:
        try:
            workers = self._client.scheduler_info(n_workers=-1).get("workers", {}).values()
        except (OSError, RuntimeError):
            return 0
        return sum(1 for worker in workers if not with_gpu or worker.get("resources", {}).get(GPU))

    def _remind(self) -> None:
        under_way = set(self._under_way.values())
        on_gpu = any(_needs_gpu(pending.spec) for pending in under_way)
        if self._workers(with_gpu=on_gpu):
            self._progress(f"{len(under_way)} runs are under way on the cluster")
        else:
            self._progress("waiting for a worker" + (f" with the resource {GPU}" if on_gpu else ""))


def _needs_gpu(spec: RunSpec) -> bool:
    return device_of(spec.system.settings).startswith("cuda")
