"""An order for one run: all that is needed to compute it, in this process or in another."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clingate.core.run import Run
from clingate.core.scenario import System, SystemPlan
from clingate.engine.containment import capture_private_output
from clingate.engine.suite import SuiteScenario
from clingate.llm.spec import DeviceLease
from clingate.measure.shards import Paused
from clingate.measure.task import Dataset, FurtherRun, Progress
from clingate.store.code_identity import own_source_digest
from clingate.store.fingerprint import fingerprint
from clingate.store.runs import Store

_RUN_CODE = ("core", "imported", "llm", "measure", "privacy", "stats", "tabular", "text")


@dataclass(frozen=True, repr=False, eq=False)
class Recipe:
    """A configured system, and its fingerprint if it can have one."""

    system: System
    identity: str | None


@dataclass(frozen=True, repr=False, eq=False)
class RunSpec:
    """Without `keep`, the run serves only this evaluation. `judges` are SPECs."""

    key: str
    keep: bool
    scenario: str
    name: str
    further: str | None
    restricted: bool
    work: Callable[[Any, System, range, Progress], Run]
    content: Any
    system: System
    seeds: range
    judges: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.scenario} {self.name}:" + (f" {self.further}," if self.further else "")

    def execute(self, store: Store, progress: Progress) -> Run:
        """Raises only ClingateError, whose message is safe to share, and Paused."""
        with capture_private_output(
            store, f"The system {self.name}", restricted=self.restricted, let_through=(Paused,)
        ):
            return self.work(self.content, self.system, self.seeds, progress)

    def compute_here(self, place: DeviceLease, progress: Progress) -> Run:
        with place.used_by(self.system.settings):
            start = time.perf_counter()
            progress(f"{self.label} starting")
            run = self.execute(place.store, lambda step: progress(f"{self.label} {step}"))
        progress(f"{self.label} computed in {time.perf_counter() - start:.1f} s")
        return run


def order_for(
    scenario: SuiteScenario,
    plan: SystemPlan,
    recipe: Recipe,
    dataset: Dataset[Any],
    further: FurtherRun | None,
    *,
    restricted: bool,
    evaluation: str,
) -> RunSpec:
    task, spec = scenario.task, scenario.spec
    work = further.run if further else task.run
    seeds = range(spec.seed, spec.seed + (1 if further else recipe.system.seeds))
    task_code, more = fingerprint(work), further.name if further else None
    keep = recipe.identity is not None and task_code is not None
    parts = (
        *(task.name, more, spec.revision, task_code, own_source_digest(*_RUN_CODE)),
        *(dataset.digest, dataset.key, seeds),
        recipe.identity if keep else (evaluation, scenario.id, plan.name),
    )
    key = hashlib.sha256(repr(parts).encode()).hexdigest()
    judge = scenario.document.content.get("judge") if task.takes_judge else None
    entries = judge if isinstance(judge, list) else [judge] if judge else []
    judges = tuple(str(entry.get("model") if isinstance(entry, dict) else entry) for entry in entries)
    return RunSpec(
        key,
        keep,
        scenario.id,
        plan.name,
        more,
        restricted,
        work,
        dataset.content,
        recipe.system,
        seeds,
        judges,
    )
