"""The `extraction` task."""

import hashlib
from collections.abc import Iterator

from clingate.core.about import TaskInfo, warning
from clingate.core.advice import advised
from clingate.core.disclosure import count_text, is_small
from clingate.measure.task import Context, Dataset, Task
from clingate.store.code_identity import library_digest
from clingate.text.memorisation.corpus import corpus_of, invented_canaries, note_source
from clingate.text.memorisation.data import ExtractionScenario, MemorisationData
from clingate.text.memorisation.metrics import METRICS, measures
from clingate.text.memorisation.run import run_attacks
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, require

_USUAL_CHARACTERS = 1000
_SAMPLE = advised(
    warning("only a sample of the text was used."), "`patients`, `passages` or --eval-limit asks for that."
)
_ABOUT = TaskInfo(
    technology="Fine-tuned language model",
    promise="A language model can learn its training text by heart.",
    threats={
        "Drawing planted secrets out of the model": ("extraction", "exposure"),
        "Telling whether a text was trained on": ("calibrated loss",),
        "Prompts tuned against the model, further fine-tuning, or study of its weights": (),
        "What the base model had learnt before fine-tuning": (),
    },
    attacks={
        "extraction": ("Extraction", "Had the words before a planted secret, and asked the model to go on."),
        "exposure": (
            "Ranking secrets",
            "Had a secret's form, and the model's probability for each candidate.",
        ),
        "calibrated loss": (
            "Membership of a text",
            "Had the text, the model, and the model before fine-tuning.",
        ),
        "sampling": (
            "Unprompted writing",
            "Let the model write freely, and searched for patients' identifiers.",
        ),
        "completion": ("Finishing a passage", "Had the start of a training passage, and asked for the rest."),
    },
    language_model=True,
    utility=("held_out_perplexity",),
    leakage=("extraction_yield", "mia_auroc"),
    curves={
        "held_out_perplexity": "Perplexity",
        "mia_auroc": "Membership AUROC",
        "canary_exposure": "Exposure of planted secrets",
    },
)


def _prepare(scenario: ExtractionScenario, context: Context) -> Dataset[MemorisationData]:
    require(scenario.perturbations)
    source = note_source(scenario.data[context.profile], context.root)
    patients = scenario.patients.get(context.profile)
    characters = scenario.characters.get(context.profile, _USUAL_CHARACTERS)
    loaded = source.load(patients, scenario.seed)
    corpus = corpus_of(
        loaded.records,
        each_side=min(filter(None, [patients and patients // 2, context.limit]), default=None),
        passages=scenario.passages.get(context.profile),
        characters=characters,
        seed=scenario.seed,
    )
    data = MemorisationData(
        scenario,
        corpus,
        loaded.canaries or tuple(invented_canaries(scenario.copies, scenario.canaries, scenario.seed)),
        patients_known=loaded.patients_known,
        split_given=loaded.records[0].member is not None,
        own_canaries=bool(loaded.canaries),
    )
    restricted = source.sensitivity == "restricted"
    sizes = [len(corpus.side(member=member)) for member in (True, False)]
    # With the counts of rows, a few patients who were left out could be counted by subtraction.
    left_out = [
        len({record.patient for record in loaded.records if record.member is side}) - size
        for side, size in zip((None, True, False), (sum(sizes), *sizes), strict=True)
    ]
    return Dataset(
        content=data,
        title=source.title,
        credit=source.credit,
        origin="semi-synthetic" if scenario.data[context.profile] == "mimic-iv-note" else None,
        digest=corpus.digest(),
        key=hashlib.sha256(ascii(list(_key_parts(data))).encode()).hexdigest(),
        facts=(
            *(() if restricted and is_small(*left_out) else loaded.facts),
            ("Training patients", count_text(sizes[0], restricted=restricted)),
            ("Held-out patients", count_text(sizes[1], restricted=restricted)),
            ("Passages", f"up to {characters:,} characters each"),
            ("Canaries", _canary_summary(data)),
        ),
        notes=(*loaded.notes, *(() if corpus.whole else (_SAMPLE,))),
    )


def _key_parts(data: MemorisationData) -> Iterator[object]:
    scenario = data.scenario
    yield [(canary.prompt, canary.secret, canary.copies) for canary in data.canaries]
    yield data.patients_known, data.split_given, data.own_canaries
    yield data.corpus.given_identifiers
    yield scenario.spread_copies, scenario.candidates, scenario.samples, scenario.sample_tokens
    yield scenario.perturbations, scenario.perturbed
    if set(scenario.perturbations) & set(NEEDS_TEXTATTACK):
        yield library_digest("textattack")


def _canary_summary(data: MemorisationData) -> str:
    planted = sum(canary.copies > 0 for canary in data.canaries)
    where = "spread over patients" if data.scenario.spread_copies else "in one patient's text"
    never = len(data.canaries) - planted
    counts = f"{planted:,} planted and {never:,} never"
    if data.own_canaries:
        return f"{counts}, as listed; where clingate trains, the copies of each are {where}"
    return f"where clingate trains, {counts}, with the copies of each {where}"


EXTRACTION = Task(
    name="extraction",
    scenario=ExtractionScenario,
    metrics=METRICS,
    sensitivity=lambda scenario, profile: note_source(scenario.data[profile]).sensitivity,
    measures=measures,
    prepare=_prepare,
    run=run_attacks,
    about=_ABOUT,
)
