"""What one case measured, the cells that the gates make of it, and the cache of measurements.

The cache lets a threshold be edited with no resampling. It derives wholly from runs and code, both of which
are in its keys, and can be deleted at any time.
"""

from __future__ import annotations

import datetime
import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import Field

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, undefined
from clingate.core.files import mark_used, write_text
from clingate.core.gating import as_control, judge, with_coverage, without_result
from clingate.core.record import Record
from clingate.core.scorecard import Cell, DataInfo, Exhibit, SystemInfo
from clingate.core.shareable import with_complements, without_counts
from clingate.core.thresholds import Thresholds
from clingate.engine.advice import caught_by_version_2
from clingate.engine.plan import Case
from clingate.measure.metric import LEAST_SCORED, Metric
from clingate.measure.task import UNSLICED, Evidence, Task, by_slice
from clingate.measure.wrappers import change
from clingate.store.code_identity import RUN_CODE, library_digest, source_digest_for
from clingate.store.fingerprint import clingate_modules, fingerprint
from clingate.store.reads import unchanged
from clingate.store.runs import Store

_RISK_FACTOR = (
    "It is not screened, since {} is a risk factor: true risks give such gaps, so calibration decides."
)
_CASE_MIX = "If the true risk differs by {}, a sound model does this too: name it as a risk factor."
_UNTESTED = "No control shows that this attack can find a leak here."


class Measurement(Record):
    """A case's estimates by slice. It does not depend on any threshold."""

    estimates: dict[str, Estimate]
    exhibits: tuple[Exhibit, ...] = ()
    variant: str = ""
    reads: dict[str, str] = Field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class Score:
    """What the `score` fixture gives a test. `controls` test its attack; one that gave no result is None."""

    case: Case
    measurement: Measurement
    data: DataInfo
    system: SystemInfo
    controls: Mapping[str, Score | None] = field(default_factory=dict)
    prerequisites: tuple[Score, ...] = ()

    def __repr__(self) -> str:
        return f"<score of {self.case.id}>"

    @property
    def estimates(self) -> Mapping[str, Estimate]:
        """The case's estimates by slice."""
        return self.measurement.estimates


class CaseResult(Record):
    """A gated case, in the form that travels from a worker to the controller."""

    case: str
    cells: tuple[Cell, ...]
    exhibits: tuple[Exhibit, ...] = ()
    data: DataInfo | None = None
    system: SystemInfo | None = None
    usage_error: str | None = None
    lost_items: tuple[str, ...] = ()
    caught_by_version_2: tuple[str, ...] = ()

    @property
    def blocks(self) -> bool:
        """Whether any of its cells blocks."""
        return any(cell.blocking for cell in self.cells)

    @property
    def has_result(self) -> bool:
        """Whether the case ran to its end."""
        return all(cell.verdict not in ("error", "not_run") for cell in self.cells)


def measure(case: Case, evidence: Evidence, baseline: Evidence | None = None) -> Measurement:
    """Compute a case's estimates and exhibits, or its change from the `baseline`."""
    variant = case.measure.variant(evidence) if case.measure.variant else ""
    if case.is_change:
        return Measurement(estimates=change(case.measure, evidence, baseline, case.version), variant=variant)
    estimates = by_slice(case.measure.compute(evidence)) or {
        UNSLICED: undefined("There was nothing to measure.")
    }
    drawn = case.measure.exhibits(evidence) if case.measure.exhibits and case.system.swept is None else ()
    owner = {"scenario": case.scenario, "system": case.system.name}
    exhibits = tuple(exhibit.model_copy(update=owner) for exhibit in drawn if exhibit)
    if case.restricted and any(estimate.step and estimate.n is None for estimate in estimates.values()):
        exhibits = tuple(map(without_counts, exhibits))
    return Measurement(estimates=estimates, exhibits=exhibits, variant=variant)


def judged(score: Score, thresholds: Thresholds, rerun: str = "") -> CaseResult:
    """Apply the gates to a score. A missed control or an unmet prerequisite keeps it from passing."""
    case, today = score.case, datetime.date.today()
    controls = {
        name: control
        for name, control in score.controls.items()
        if control is None or control.measurement.variant in ("", score.measurement.variant)
    }
    missed = next((name for name, control in controls.items() if not _caught(control, thresholds)), None)
    weakness = f"The attack missed its control, {missed}, so finding little here shows nothing."
    untested = bool(case.measure.attack) and not controls and case.system.entry.role != "control"
    doubt = _doubt(score, thresholds)

    def cell_of(slice_: str, estimate: Estimate) -> Cell:
        if doubt and estimate.value is not None:
            estimate = estimate.noting(doubt)
        if untested and estimate.value is not None:
            estimate = estimate.noting(_UNTESTED)
        subject = replace(case.subject(slice_), screens=case.screens * len(score.estimates))
        if case.measure.error_rates and thresholds.only_reports(subject.address):
            estimate = estimate.noting(_RISK_FACTOR.format(subject.address.column))
        cell = judge(subject, estimate, thresholds, today)
        if (
            case.measure.error_rates
            and cell.verdict == "fail"
            and cell.policy
            and cell.policy.decide == "screen"
        ):
            cell = cell.model_copy(update={"reason": f"{cell.reason} {_CASE_MIX.format(cell.column)}"})
        # A leak that a weak attack finds is still a leak.
        if not missed or cell.verdict == "fail" or estimate.is_blank:
            return cell
        rules = thresholds if cell.policy else Thresholds(gates=())
        weak = judge(case.subject(slice_), Estimate(note=weakness, claimed=estimate.claimed), rules, today)
        # Losing its value must not bring a cell within a waiver that the value was past.
        return cell if cell.blocking and not weak.blocking else weak

    of_parts = case.restricted and len(score.estimates) > 1 and not case.measure.metric.wrapper
    estimates = with_complements(score.estimates) if of_parts else score.estimates
    if case.restricted and _shows_lost_items(score):
        estimates = {name: part.uncounted() for name, part in estimates.items()}
    if doubt:
        estimates = {name: part.updated(vacuous=part.vacuous or doubt) for name, part in estimates.items()}
    cells = [cell_of(name, estimate) for name, estimate in estimates.items()]
    cells = with_coverage(cells, list(estimates.values()))
    advice = caught_by_version_2(case, cells, list(estimates.values())) if thresholds.version == 1 else ()
    if case.expected:
        known = {"blocking": False, "expected": case.expected}
        cells = [cell.model_copy(update=known) if cell.blocking else cell for cell in cells]
    # An attack that is not installed has not missed. Nor has it caught, so nothing can pass on it.
    if case.catches and not (case.measure.attack and all(cell.unavailable for cell in cells)):
        cells = as_control(cells)
    exhibits = score.measurement.exhibits
    if missed:
        exhibits = tuple(
            exhibit.model_copy(update={"caption": f"{weakness} {exhibit.caption}"})
            if exhibit.system
            else exhibit
            for exhibit in exhibits
        )
    shared = {"case": case.id, "rerun": rerun, "attack": case.measure.attack, "untested": untested}
    return CaseResult(
        case=case.id,
        cells=tuple(cell.model_copy(update=shared) for cell in cells),
        exhibits=exhibits,
        data=score.data,
        system=score.system,
        lost_items=_lost_items(score, thresholds) if any(cell.policy for cell in cells) else (),
        caught_by_version_2=tuple(advice),
    )


def unjudged(case: Case, verdict: Literal["error", "not_run"], reason: str, rerun: str = "") -> CaseResult:
    """Make the result, which blocks, of a case that has no score."""
    cell = without_result(case.subject(), verdict, reason)
    return CaseResult(case=case.id, cells=(cell.model_copy(update={"case": case.id, "rerun": rerun}),))


def _shows_lost_items(score: Score) -> bool:
    """Whether the items that were asked, less those that a score counts, are a small count."""
    shares = (other for other in score.prerequisites if other.case.metric.name in score.case.coverage)
    asked = [share.n for other in shares for share in other.estimates.values() if share.n]
    counted = [part.n for part in score.estimates.values() if part.n]
    return any(is_small(total - n) for total in asked for n in (*counted, sum(counted)))


def _caught(control: Score | None, thresholds: Thresholds) -> bool:
    return control is not None and any(cell.control == "caught" for cell in judged(control, thresholds).cells)


def _doubt(score: Score, thresholds: Thresholds) -> str:
    """Say which of a score's prerequisites keep it from passing, if any do."""
    unmet = _unmet_prerequisites(score, thresholds)
    causes = dict.fromkeys(cause for cell, cause in unmet if cell.name not in score.case.measure.despite)
    return f"It rests on {'; '.join(causes)}." if causes else ""


def _lost_items(score: Score, thresholds: Thresholds) -> tuple[str, ...]:
    """List the unwaived shortfalls of coverage, which block even if only this score is selected."""
    return tuple(
        f"{cell.scenario}, {cell.system}: Too many items were not scored, by {cause}."
        for cell, cause in _unmet_prerequisites(score, thresholds)
        if cell.metric in score.case.coverage and (cell.blocking or cell.verdict == "reported")
    )


def _unmet_prerequisites(score: Score, thresholds: Thresholds) -> Iterator[tuple[Cell, str]]:
    """Give each cell that a score rests on and that falls short, with its name and how it does."""
    case = score.case
    shares = (other for other in score.prerequisites if other.case.metric.name in case.coverage)
    counted = any(share.value is not None for other in shares for share in other.estimates.values())
    for prerequisite in score.prerequisites if case.system.entry.role == "candidate" else ():
        now = replace(prerequisite.case, is_change=False)
        cells = judged(prerequisite, thresholds).cells
        for cell, estimate in zip(cells, prerequisite.estimates.values(), strict=True):
            if prerequisite.case.is_change:
                gate = thresholds.gate_for(now.subject(cell.slice).address)
                least = gate.min if gate and gate.min is not None else LEAST_SCORED
                if estimate.before is not None and estimate.before < least:
                    old = now.subject(cell.slice).cell(verdict="fail", blocking=False, reason="")
                    yield old, f"the baseline's {old.name}, which is below {least:g}"
            elif cell.policy and cell.verdict not in ("pass", "no_harm_found"):
                yield cell, f"{cell.name}, which did not pass"
            # Leaving out the gate on coverage must not let a score pass on the few items that were scored.
            elif not cell.policy and cell.metric in case.coverage and not _shows_enough(estimate, counted):
                yield cell, f"{cell.name}, which has no gate and is not a share of {LEAST_SCORED} or more"


def _shows_enough(coverage: Estimate, counted: bool) -> bool:
    """Whether enough was scored. A share that does not apply lost nothing, if another was `counted`."""
    return (coverage.unavailable and counted) or LEAST_SCORED <= (coverage.value or 0) <= 1


def scoring_code(task: Task[Any, Any], own_metrics: tuple[Metric, ...]) -> str | None:
    """Hash all the code that measures a task's runs. It is None if the user's own cannot be hashed."""
    code = fingerprint(task, own_metrics)
    source = source_digest_for((*RUN_CODE, "engine"), clingate_modules(task, own_metrics))
    return code and code + source + library_digest("numpy") + library_digest("scipy")


def score_key(inputs: object) -> str:
    """Make the key of a measurement, whose `inputs` must have a repr that covers all that it reads."""
    return _sha(repr(inputs))


def find_score(store: Store, key: str) -> Measurement | None:
    """Return the cached measurement under a key, unless it is missing, damaged or out of date."""
    path = store.root / "scores" / key
    with suppress(OSError, ValueError):
        checksum, _, content = path.read_text(encoding="utf-8").partition("\n")
        if checksum == _sha(key + content):
            mark_used(path)
            kept = Measurement.model_validate_json(content)
            return kept if unchanged(kept.reads) else None
    return None


def keep_score(store: Store, key: str, content: str) -> Measurement:
    """Cache a measurement's JSON, and read it back so that a fresh score equals a cached one."""
    with suppress(OSError):
        write_text(store.folder("scores") / key, f"{_sha(key + content)}\n{content}", private=True)
    return Measurement.model_validate_json(content)


def _sha(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
