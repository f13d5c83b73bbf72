"""Sending orders to a Dask scheduler, and putting their runs together from the jobs that come back."""

from __future__ import annotations

import itertools
import queue
import time
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

from clingate.core.errors import ClingateError, InputError, import_extra, option
from clingate.core.run import Run
from clingate.engine.cluster.job import Job, JobResult, do_job, pack
from clingate.engine.containment import capture_private_output
from clingate.engine.run_spec import RunSpec
from clingate.llm.spec import device_of, models_named
from clingate.measure.task import Progress
from clingate.store.runs import DIED, RunFailedError, Store

GPU = "GPU"
_CONNECT_SECONDS, _LOOK_SECONDS, _REMIND_SECONDS = 15, 1, 60
_LOST = "The connection to the cluster was lost, or it cancelled this run."


@dataclass(repr=False, eq=False)
class PendingRun:
    """One order on its way. `answers` are those of its present jobs, by their futures."""

    order: RunSpec
    job: Job | None = None
    answers: dict[Any, JobResult | None] = field(default_factory=dict)
    seconds: float = 0.0
    outcome: Run | ClingateError | None = None

    def result(self) -> Run:
        if isinstance(self.outcome, Run):
            return self.outcome
        raise self.outcome or RunFailedError(_LOST)


class Cluster:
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
        self._staying: set[str] = set()

    @property
    def has_gpus(self) -> bool:
        return self._workers(with_gpu=True) > 0

    def close(self) -> None:
        """The scheduler then drops the jobs that have not begun."""
        self._client.close()

    def compute(self, order: RunSpec) -> Run | None:
        """One run, while nothing else is under way. None if its order cannot travel."""
        self.start(order)
        errand = self.next_finished()
        return errand.result() if errand else None

    def start(self, order: RunSpec, *, when_idle: bool = False) -> None:
        """An order that cannot travel is passed over."""
        if order.key in self._staying:
            return
        self._staying.add(order.key)
        named = models_named([*order.system.settings.values(), *order.judges])
        if any(spec.base_url and spec.on_this_machine for spec in named):
            self._progress(f"{order.label} stays on this machine, where its server is")
            return
        try:
            with capture_private_output(self._store, "Packing it", restricted=order.restricted):
                job = Job(pack(order, self._store.evaluation), order.restricted)
        except ClingateError as error:
            self._progress(f"{order.label} stays on this machine. {error}")
            return
        self._staying.remove(order.key)
        self._progress(f"{order.label} starting")
        self._submit(PendingRun(order, job), [job], -1 if when_idle else 0)
        # Reading the next scenario's data takes a while, and the workers should have pieces meanwhile.
        while not self._done.empty():
            self._receive(self._done.get())

    def next_finished(self) -> PendingRun | None:
        """Waits for an order to end, well or badly. None if none is under way."""
        reminded = time.monotonic()
        while self._under_way and not self._finished:
            try:
                self._receive(self._done.get(timeout=_LOOK_SECONDS))
            except queue.Empty:
                if self._client.status != "running":
                    for errand in set(self._under_way.values()):
                        self._finish(errand, RunFailedError(_LOST))
                elif time.monotonic() > reminded + _REMIND_SECONDS:
                    reminded = time.monotonic()
                    self._remind()
        return self._finished.popleft() if self._finished else None

    def _submit(self, errand: PendingRun, jobs: list[Job], priority: int = 1) -> None:
        """Work that has begun goes first, so that whole runs reach the store early."""
        resources = {GPU: 1} if _needs_gpu(errand.order) else None
        try:
            futures = [
                self._client.submit(
                    do_job, job, pure=False, resources=resources, priority=priority, fifo_timeout=0
                )
                for job in jobs
            ]
        except Exception:  # Dask has no one class for a closed connection.
            self._finish(errand, RunFailedError(_LOST))
            return
        errand.answers = dict.fromkeys(futures)
        for future in futures:
            self._under_way[future] = errand
            future.add_done_callback(self._done.put)

    def _receive(self, future: Any) -> None:
        errand = self._under_way.get(future)
        if errand is None or errand.job is None:
            return
        answer = errand.answers[future] = self._answer_of(future)
        errand.seconds += answer.seconds
        answers = [each for each in errand.answers.values() if each is not None]
        if answer.failure is not None:
            self._finish(errand, RunFailedError(answer.failure))
        elif answer.run is not None:
            self._progress(f"{errand.order.label} computed in {errand.seconds:.1f} s on the cluster")
            self._finish(errand, replace(answer.unpacked_run(), provisional=answer.provisional))
        elif len(errand.answers) == 1:
            self._forget_jobs(errand)
            shares = self._shares(answer.pieces, errand.order)
            self._progress(f"{errand.order.label} {answer.pieces} pieces in {len(shares)} jobs")
            self._submit(errand, [replace(errand.job, wanted=share) for share in shares])
        elif len(answers) == len(errand.answers):
            self._forget_jobs(errand)
            errand.job = replace(errand.job, known=(*errand.job.known, tuple(a.results for a in answers)))
            self._submit(errand, [errand.job])

    def _answer_of(self, future: Any) -> JobResult:
        try:
            answer: JobResult = future.result()
        except self._killed:
            return JobResult(failure=DIED)
        except Exception as error:
            if future.cancelled() or self._client.status != "running":
                return JobResult(failure=_LOST)
            advice = "Each worker needs this release of clingate, and a CLINGATE_STORE that it can write."
            return JobResult(failure=f"A worker could not begin the run ({type(error).__name__}). {advice}")
        return answer

    def _shares(self, pieces: int, order: RunSpec) -> list[range]:
        """Two or more. Each job sets the run up again, so there are no more of them than workers."""
        jobs = min(pieces, max(2, self._workers(with_gpu=_needs_gpu(order))))
        return [range(*ends) for ends in itertools.pairwise(pieces * n // jobs for n in range(jobs + 1))]

    def _finish(self, errand: PendingRun, outcome: Run | ClingateError) -> None:
        self._forget_jobs(errand)
        errand.outcome, errand.job = outcome, None
        self._finished.append(errand)

    def _forget_jobs(self, errand: PendingRun) -> None:
        for future in errand.answers:
            self._under_way.pop(future, None)
            future.release()
        errand.answers = {}

    def _workers(self, *, with_gpu: bool) -> int:
        try:
            workers = self._client.scheduler_info(n_workers=-1).get("workers", {}).values()
        except (OSError, RuntimeError):
            return 0
        return sum(1 for worker in workers if not with_gpu or worker.get("resources", {}).get(GPU))

    def _remind(self) -> None:
        errands = set(self._under_way.values())
        on_gpu = any(_needs_gpu(errand.order) for errand in errands)
        if self._workers(with_gpu=on_gpu):
            self._progress(f"{len(errands)} runs are under way on the cluster")
        else:
            self._progress("waiting for a worker" + (f" with the resource {GPU}" if on_gpu else ""))


def _needs_gpu(order: RunSpec) -> bool:
    return device_of(order.system.settings).startswith("cuda")
