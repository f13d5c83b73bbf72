"""The `deidentification` task."""

from collections.abc import Iterator

from clingate.core.about import warning
from clingate.core.disclosure import count_text, is_small
from clingate.core.scenario import SystemPlan
from clingate.measure.task import Context, Dataset, Measure, Task
from clingate.store.code_identity import library_digest
from clingate.text.deid.data import DeidScenario, note_source
from clingate.text.deid.metrics import ABOUT, METRICS, detector_measures, span_measures
from clingate.text.deid.run import Corpus, DeidData, require_labels, run_detector
from clingate.text.items import drawn
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, require


def _measures(scenario: DeidScenario, system: SystemPlan, _context: Context) -> Iterator[Measure]:
    yield from span_measures(system.entry.role)
    yield from detector_measures(system.entry.role, tuple(dict.fromkeys(scenario.perturbations)))


def _prepare(scenario: DeidScenario, context: Context) -> Dataset[DeidData]:
    data, wanted = scenario.data[context.profile], scenario.patients.get(context.profile)
    source, perturbations = note_source(data), tuple(dict.fromkeys(scenario.perturbations))
    restricted = source.sensitivity == "restricted"
    whole = source.load(context.root, scenario.seed, wanted)
    require(perturbations)
    require_labels(scenario.ignore, whole.notes, restricted=restricted)

    everyone = {note.patient for note in whole.notes}
    patients = drawn(everyone, min(filter(None, [wanted, context.limit, len(everyone)])))
    notes = [note for note in whole.notes if note.patient in patients]
    perturbed = frozenset(drawn(patients, scenario.perturbed.get(context.profile) or len(patients)))
    corpus = Corpus.of(notes, scenario.ignore, restricted=restricted)

    flow, warnings = whole.flow, []
    if patients != everyone:
        flow = flow.without("not in the sample", len(whole.notes) - len(notes))
        warnings.append(warning("this evaluation used only a sample of the patients."))
    if perturbations and perturbed != patients:
        hidden = restricted and is_small(len(patients - perturbed))
        size = "" if hidden else f"{count_text(len(perturbed), restricted=restricted)} "
        warnings.append(warning(f"the perturbations were tried on the notes of a sample of {size}patients."))
    textattack = set(perturbations) & set(NEEDS_TEXTATTACK) and library_digest("textattack")
    return Dataset(
        content=DeidData(corpus, perturbations, perturbed, scenario.seed, context.access),
        title=source.title,
        credit=source.credit,
        origin="semi-synthetic" if data == "mimic-iv-note" else None,
        digest=corpus.digest,
        pairing=corpus.overlap,
        key=repr((perturbations, len(perturbed), scenario.seed, restricted, textattack)),
        facts=(*(flow.lines(restricted=restricted)[:-1] if flow.excluded else ()), *corpus.facts()),
        notes=(*whole.remarks, *warnings),
    )


DEIDENTIFICATION = Task(
    name="deidentification",
    scenario=DeidScenario,
    metrics=METRICS,
    sensitivity=lambda scenario, profile: note_source(scenario.data[profile]).sensitivity,
    measures=_measures,
    prepare=_prepare,
    run=run_detector,
    about=ABOUT,
)
