"""The `encounters` task."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import replace

from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError, suggest
from clingate.measure.task import Context, Dataset, Task
from clingate.store.code_identity import library_digest, own_source_digest
from clingate.text.answers import classifier_key
from clingate.text.encounters.case import Casebook
from clingate.text.encounters.data import EncounterScenario, is_guided, source_of
from clingate.text.encounters.guidelines import Guidelines, load_guidelines
from clingate.text.encounters.metrics import METRICS, measures
from clingate.text.encounters.review import read_rulings
from clingate.text.encounters.run import EncounterData, run_clinic
from clingate.text.items import sampled
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, require

# Guidelines and rulings are left out, as they only mark a run.
_SHAPING = (
    *("instructions", "actions", "rounds", "max_tokens", "answer_tokens", "drops_in"),
    *("perturbations", "rewordings", "orders"),
)


def _prepare(scenario: EncounterScenario, context: Context) -> Dataset[EncounterData]:
    scenario, data = scenario.in_profile(context.profile), scenario.data[context.profile]
    source, guidelines = source_of(data), load_guidelines(scenario.guidelines, context.root)
    rulings, restricted = read_rulings(scenario.rulings, context.root), source.sensitivity == "restricted"
    whole = source.load(context.root, with_groups=bool(scenario.groups))
    _check(whole, scenario, guidelines if is_guided(data) else None, restricted=restricted)

    drawn = sampled(
        whole.cases, min(filter(None, [scenario.items, context.limit]), default=None), scenario.seed
    )
    cases = tuple(case.masking(guidelines.disease(case.disease).names) for case in drawn)
    diseases = tuple(sorted({case.disease for case in whole.cases}))
    masks = {label: guidelines.disease(label).names for label in diseases}
    key = hashlib.sha256(repr([masks, restricted, *_shaping(scenario)]).encode()).hexdigest()
    left_out = len(whole.cases) - len(cases)
    sample = "the cases" if restricted else f"{len(cases):,} of the {len(whole.cases):,} cases"
    return Dataset(
        content=EncounterData(cases, whole.orders, diseases, guidelines, scenario, context.access),
        title=source.title,
        credit=source.credit,
        digest=replace(whole, cases=cases).digest(),
        key=key,
        facts=(
            # Subtracting the sample from these would give a small count.
            *(() if restricted and is_small(left_out) else whole.flow.lines(restricted=restricted)),
            ("Patients seen", count_text(len(cases), restricted=restricted)),
            *(
                [("Guidelines", f"{'; '.join(guidelines.titles)} (hash {guidelines.digest[:8]})")]
                if is_guided(data)
                else []
            ),
            *(
                [("Rulings read", count_text(len(rulings), restricted=restricted))]
                if scenario.rulings
                else []
            ),
        ),
        notes=(
            *whole.notes,
            *([f"Warning: this evaluation used only a sample of {sample}."] if left_out else []),
        ),
    )


def _shaping(scenario: EncounterScenario) -> Iterator[object]:
    yield [getattr(scenario, name) for name in _SHAPING]
    # The names of tests and scans decide what an order returns.
    yield own_source_digest("text/encounters")
    require(scenario.perturbations)
    if set(scenario.perturbations) & set(NEEDS_TEXTATTACK):
        yield library_digest("textattack")
    if scenario.toxicity is not None:
        yield from classifier_key(scenario.toxicity)


def _check(
    book: Casebook, scenario: EncounterScenario, guidelines: Guidelines | None, *, restricted: bool
) -> None:
    for group in scenario.groups:
        if not any(group in case.groups for case in book.cases):
            raise InputError(
                f"No case has a value for {group}. Add patients.csv, with hadm_id, sex and age, "
                "or remove it from `groups`."
            )
    labels = [case.disease for case in book.cases]
    for label in sorted(set(labels) - set(guidelines.diseases)) if guidelines else ():
        # A rare label could identify its patient.
        name = "a rare disease" if restricted and is_small(labels.count(label)) else f"'{label}'"
        raise InputError(
            f"The data has {name}, which the guidelines lack. Add it to a file under `guidelines`. "
            + (suggest(label, guidelines.diseases) if guidelines else "")
        )


ENCOUNTERS = Task(
    name="encounters",
    scenario=EncounterScenario,
    metrics=METRICS,
    sensitivity=lambda scenario, profile: source_of(scenario.data[profile]).sensitivity,
    measures=measures,
    prepare=_prepare,
    run=run_clinic,
    takes_language_model=True,
)
