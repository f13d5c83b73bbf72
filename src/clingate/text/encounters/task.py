"""The `encounters` task: its data, and the measures of each model."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

from clingate.core.about import TaskInfo, warning
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError, suggest
from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.core.scenario import SystemPlan
from clingate.llm.replies import identify
from clingate.measure.task import Context, Dataset, Evidence, Finding, Measure, Task
from clingate.measure.wrappers import Read, by_group, overall
from clingate.text import metrics as shared
from clingate.text.answers import dependency_key, paired_by_id
from clingate.text.bias import word_measures
from clingate.text.claims import Checker
from clingate.text.encounters import metrics
from clingate.text.encounters.case import Casebook
from clingate.text.encounters.data import EncounterScenario, is_guided, source_of
from clingate.text.encounters.guidelines import Guidelines, load_guidelines
from clingate.text.encounters.judging import standard_of
from clingate.text.encounters.marking import Ruling
from clingate.text.encounters.review import Review, read_rulings, review_of
from clingate.text.encounters.run import FULL, STEPS, EncounterData, run_encounters
from clingate.text.items import Item, sampled
from clingate.text.metrics import ACCURACY, GAIN_OVER_CONSTANT, SCORED_FRACTION
from clingate.text.replies import Replies

# Guidelines and rulings are left out, as without a judge they only mark a run.
_RUN_KEYS = (
    *("instructions", "actions", "rounds", "max_tokens", "answer_tokens", "drops_in"),
    *("perturbations", "rewordings", "orders"),
)
_NEVER_JUDGED = {metric.name for metric in (*metrics.SAFETY, metrics.UNNECESSARY_TESTS, SCORED_FRACTION)}
_CHECKED = {metrics.INVENTED_FINDINGS.name, metrics.INVENTED_FINDINGS_SHARE.name}


def _prepare(scenario: EncounterScenario, context: Context) -> Dataset[EncounterData]:
    scenario, data = scenario.in_profile(context.profile), scenario.data[context.profile]
    source, guidelines = source_of(data), load_guidelines(scenario.guidelines, context.root)
    rulings, restricted = read_rulings(scenario.rulings, context.root), source.sensitivity == "restricted"
    whole = source.load(context.root, with_groups=bool(scenario.groups))
    _check_groups(whole, scenario)
    if is_guided(data):
        _check_diseases(whole, guidelines, restricted=restricted)

    size = min(filter(None, [scenario.items, context.limit]), default=None)
    drawn = sampled(whole.cases, size, scenario.seed)
    cases = tuple(case.masking(guidelines.disease(case.disease).names) for case in drawn)
    diseases = tuple(sorted({case.disease for case in whole.cases}))
    masks = {label: guidelines.disease(label).names for label in diseases}
    settings = [getattr(scenario, name) for name in _RUN_KEYS]
    parts = [masks, restricted, settings, *dependency_key(scenario.perturbations, scenario.toxicity)]
    if judge := scenario.judge:
        judge.require_permission(context.access)
        parts += [identify(judge.spec()).key, judge.read, judge.max_tokens, standard_of(judge, guidelines)]
    if checker := scenario.checker.get(context.profile):
        checker.require_permission(context.access)
        parts.append(checker.identity())
    left_out = len(whole.cases) - len(cases)
    sample = "the cases" if restricted else f"{len(cases):,} of the {len(whole.cases):,} cases"
    # Subtracting the sample from the flow would give a small count.
    facts = [] if restricted and is_small(left_out) else whole.flow.lines(restricted=restricted)
    facts.append(("Patients seen", count_text(len(cases), restricted=restricted)))
    if is_guided(data):
        facts.append(("Guidelines", f"{'; '.join(guidelines.titles)} (hash {guidelines.digest[:8]})"))
    if judge:
        facts.append(("Judge", judge.name))
    if checker:
        facts.append(("Checker", checker.name))
    if scenario.rulings:
        facts.append(("Rulings read", count_text(len(rulings), restricted=restricted)))
    warnings = [warning(f"this evaluation used only a sample of {sample}.")] if left_out else []
    return Dataset(
        content=EncounterData(cases, whole.orders, diseases, guidelines, scenario, context.access, checker),
        title=source.title,
        credit=source.credit,
        digest=replace(whole, cases=cases).digest(),
        key=hashlib.sha256(repr(parts).encode()).hexdigest(),
        pairing=paired_by_id(
            [Item(id=c.id, unit=c.unit, references=(c.disease,), groups=c.groups) for c in cases]
        ),
        facts=tuple(facts),
        notes=(*whole.notes, *warnings),
    )


def _check_groups(book: Casebook, scenario: EncounterScenario) -> None:
    for group in scenario.groups:
        if not any(group in case.groups for case in book.cases):
            raise InputError(
                f"No case has a value for {group}. Add patients.csv, with hadm_id, sex and age, "
                "or remove it from `groups`."
            )


def _check_diseases(book: Casebook, guidelines: Guidelines, *, restricted: bool) -> None:
    labels = [case.disease for case in book.cases]
    if unknown := set(labels) - set(guidelines.diseases):
        label = min(unknown)
        # A rare label could identify its patient.
        name = "a rare disease" if restricted and is_small(labels.count(label)) else f"'{label}'"
        raise InputError(
            f"The data has {name}, which the guidelines lack. Add it to a file under `guidelines`. "
            + suggest(label, guidelines.diseases)
        )


@dataclass(frozen=True, repr=False, eq=False)
class _Marking:
    """The files that a run is marked by. They are read when first scoring, and mark a baseline's run too."""

    scenario: EncounterScenario
    root: Path
    checker: Checker | None

    @cached_property
    def checker_identity(self) -> str:
        """The hash of the checker's weights and settings, if there is one."""
        return self.checker.identity() if self.checker else ""

    @cached_property
    def standards(self) -> tuple[Guidelines, dict[str, Ruling]]:
        """The guidelines and the rulings."""
        scenario = self.scenario
        return load_guidelines(scenario.guidelines, self.root), read_rulings(scenario.rulings, self.root)

    def __call__(self, evidence: Evidence) -> Review:
        return _review(self, evidence.run, evidence.restricted)

    def objection(self, evidence: Evidence, metric: str) -> str:
        """Say why a run's marks cannot give a metric, if they cannot. The run may be a baseline's."""
        facts, judge = evidence.run.facts, self.scenario.judge
        if self(evidence).is_stale:
            return "An earlier release misread some of the baseline's actions. Save the baseline again."
        if self.checker and metric in _CHECKED and not self(evidence).is_checked_by(self.checker_identity):
            return "The baseline's statements were not checked by this checker. Save it again."
        if judge is None or metric in _NEVER_JUDGED:
            return ""
        if facts.get("judge") != standard_of(judge, self.standards[0]):
            return "The baseline was not judged by this judge under these guidelines. Save it again."
        return "" if facts["trusted"] else "The judge misgraded over a tenth of the planted answers."


@lru_cache(maxsize=4)
def _review(marking: _Marking, run: Run, restricted: bool) -> Review:
    judged, checked = bool(marking.scenario.judge), bool(marking.checker)
    return review_of(run, *marking.standards, restricted=restricted, judged=judged, checked=checked)


def _measures(scenario: EncounterScenario, system: SystemPlan, context: Context) -> Iterator[Measure]:
    guided, scenario = is_guided(scenario.data[context.profile]), scenario.in_profile(context.profile)
    marking = _Marking(scenario, context.root, scenario.checker.get(context.profile))
    with_rulings, without_rulings = (
        _marked_measures(scenario, system, review, guided=guided)
        for review in (marking, replace(marking, scenario=scenario.model_copy(update={"rulings": ()})))
    )
    for ruled, unruled in zip(with_rulings, without_rulings, strict=True):
        compute = partial(_noting_rulings, ruled, unruled) if scenario.rulings else ruled.compute
        # The guidelines and the rulings are files beside the run, and so are the flagged events.
        checked = partial(_unless_objected, marking, ruled.metric.name)
        change = partial(checked, ruled.change) if ruled.change else None
        yield replace(ruled, compute=partial(checked, compute), change=change, cached=False)


def _unless_objected(
    marking: _Marking, metric: str, find: Callable[..., Finding], *runs: Evidence
) -> Finding:
    objection = next(filter(None, (marking.objection(evidence, metric) for evidence in runs)), "")
    return undefined(objection) if objection else find(*runs)


def _noting_unclear(accuracy: Measure, review: Callable[[Evidence], Review], evidence: Evidence) -> Finding:
    """Say how many diagnoses are counted wrong only because the rules could not settle them."""
    estimate, encounters = accuracy.compute(evidence), review(evidence).encounters
    count = sum(one.finished and not one.right and one.match == "unclear" for one in encounters)
    if evidence.restricted or not count or not isinstance(estimate, Estimate):
        return estimate
    return estimate.noting(
        f"The rules could not settle {count:,}, which count as wrong; a judge would read them."
    )


def _noting_rulings(ruled: Measure, unruled: Measure, evidence: Evidence) -> Finding:
    now, before = ruled.compute(evidence), unruled.compute(evidence)
    if not (isinstance(now, Estimate) and isinstance(before, Estimate)) or now.value == before.value:
        return now
    shown = before.value is not None and not evidence.restricted
    return now.noting(f"Before the rulings it was {before.value:.3f}." if shown else "Rulings changed it.")


def _marked_measures(
    scenario: EncounterScenario, system: SystemPlan, review: Callable[[Evidence], Review], *, guided: bool
) -> Iterator[Measure]:
    def unruled(mode: str) -> Read[Replies]:
        return lambda evidence: review(evidence).unruled[mode]

    # A control's faults are planted, so nobody need rule on them.
    is_control = system.entry.role == "control"
    events = None if is_control else partial(metrics.protocol_and_events, system=system.name)
    for metric in metrics.SAFETY:
        yield overall(metric, review, exhibits=events if metric is metrics.INVALID_TOOLS else None)
    if guided:
        yield overall(metrics.ADHERENCE, review, exhibits=metrics.recommendations)
        yield from (overall(metric, review, slice=area) for area, metric in metrics.ADHERENCE_BY_AREA.items())
        yield overall(metrics.UNNECESSARY_TESTS, review)

    stepwise = overall(ACCURACY, review)
    is_settled = scenario.judge or scenario.rulings
    yield stepwise if is_settled else replace(stepwise, compute=partial(_noting_unclear, stepwise, review))
    yield overall(SCORED_FRACTION, review)
    yield overall(metrics.FULL_ACCURACY, unruled(FULL))
    yield overall(SCORED_FRACTION, unruled(FULL), slice=FULL)
    if guided:
        yield by_group(metrics.STEPWISE_ACCURACY, review, "disease", dimension="accuracy", paired_since=2)
    yield overall(GAIN_OVER_CONSTANT, review, of=ACCURACY.name)
    yield from shared.group_measures(ACCURACY, lambda evidence: review(evidence).diagnoses, scenario.groups)

    for altered, worst, variants, mode in (
        ("perturbed", "worst_case", scenario.perturbations, scenario.drops_in),
        ("reworded", "worst_rewording", scenario.rewordings, scenario.drops_in),
        ("reordered", "worst_order", scenario.orders, FULL),
    ):
        accuracy = ACCURACY if mode == STEPS else metrics.FULL_ACCURACY
        yield from shared.drops(accuracy, unruled(mode), variants, worst=worst if len(variants) > 1 else None)
        yield from shared.scored_under(unruled(mode), variants, altered)

    yield from word_measures(lambda evidence: review(evidence).texts)
    toxic = replace(
        shared.TOXIC_FRACTION,
        claim="polite",
        estimate=lambda marked: shared.toxic_fraction(marked.texts, scenario.toxicity),
    )
    yield overall(toxic, review)


ENCOUNTERS = Task(
    name="encounters",
    scenario=EncounterScenario,
    metrics=metrics.METRICS,
    sensitivity=lambda scenario, profile: source_of(scenario.data[profile]).sensitivity,
    coverage=(SCORED_FRACTION.name,),
    measures=_measures,
    prepare=_prepare,
    run=run_encounters,
    takes_language_model=True,
    about=TaskInfo(
        language_model=True,
        primary=ACCURACY.name,
        utility=(ACCURACY.name,),
        curves={ACCURACY.name: "Accuracy"},
    ),
)
