"""The specification of one run: all that is needed to compute it, in this process or in another."""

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
from clingate.store.code_identity import source_digest_for
from clingate.store.fingerprint import clingate_modules, fingerprint
from clingate.store.runs import Store

# The spine, the shared packages and the features. A run's key leaves out the features that it does not use.
RUN_CODE = ("core", "stats", "measure", "store", "io", "privacy", "llm", "tabular", "text", "imported")


@dataclass(frozen=True, repr=False, eq=False)
class Recipe:
    """A configured system, and its fingerprint if it can have one."""

    system: System
    identity: str | None


@dataclass(frozen=True, repr=False, eq=False)
class RunSpec:
    """A run to compute. Without `keep`, it serves only this evaluation. `judges` are SPECs."""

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
        """How lines of progress name the run."""
        return f"{self.scenario} {self.name}:" + (f" {self.further}," if self.further else "")

    def execute(self, store: Store, progress: Progress) -> Run:
        """Compute the run. It raises only ClingateError, whose message is safe to share, and Paused."""
        with capture_private_output(
            store, f"The system {self.name}", restricted=self.restricted, let_through=(Paused,)
        ):
            return self.work(self.content, self.system, self.seeds, progress)

    def compute_here(self, lease: DeviceLease, progress: Progress) -> Run:
        """Compute the run in this process, on the leased device, and report its progress."""
        with lease.used_by(self.system.settings):
            start = time.perf_counter()
            progress(f"{self.label} starting")
            run = self.execute(lease.store, lambda step: progress(f"{self.label} {step}"))
        progress(f"{self.label} computed in {time.perf_counter() - start:.1f} s")
        return run


def run_spec(
    scenario: SuiteScenario,
    plan: SystemPlan,
    recipe: Recipe,
    dataset: Dataset[Any],
    further: FurtherRun | None,
    *,
    restricted: bool,
    evaluation: str,
) -> RunSpec:
    """Specify a system's run, or its `further` run, under a key that covers all that it depends on."""
    task, spec, system = scenario.task, scenario.spec, recipe.system
    work, further_name = (further.run, further.name) if further else (task.run, None)
    seeds = range(spec.seed, spec.seed + (1 if further else system.seeds))
    task_code = fingerprint(work)
    keep = recipe.identity is not None and task_code is not None
    if keep:
        modules = clingate_modules(task, work, system.factory, dict(system.settings))
        identity: object = (recipe.identity, source_digest_for(RUN_CODE, modules))
    else:
        identity = (evaluation, scenario.id, plan.name)
    parts = (task.name, further_name, spec.revision, task_code, dataset.digest, dataset.key, seeds, identity)
    key, judges = hashlib.sha256(repr(parts).encode()).hexdigest(), _judges(scenario)
    names = (scenario.id, plan.name, further_name)
    return RunSpec(key, keep, *names, restricted, work, dataset.content, system, seeds, judges)


def _judges(scenario: SuiteScenario) -> tuple[str, ...]:
    judge = scenario.document.content.get("judge") if scenario.task.takes_judge else None
    entries = judge if isinstance(judge, list) else [judge] if judge else []
    return tuple(str(entry.get("model") if isinstance(entry, dict) else entry) for entry in entries)
