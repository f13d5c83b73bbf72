"""The check of a de-identification tool's output against gold annotations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from clingate.core.about import warning
from clingate.core.errors import option
from clingate.core.private_file import clear_private
from clingate.core.run import Run
from clingate.core.scenario import System, SystemPlan
from clingate.core.vocabulary import Sensitivity
from clingate.io.formats import Source, same_source
from clingate.measure.task import CANDIDATE, Check, Context, Dataset, Measure, Progress, check_task, given
from clingate.text.datasets.notes import Note
from clingate.text.deid.detectors import Output
from clingate.text.deid.files import read_gold, read_predictions
from clingate.text.deid.metrics import ABOUT, span_measures
from clingate.text.deid.run import TRAITS, Corpus, mistakes, require_labels, scored_run
from clingate.text.flagged import flagged_advice, write_flagged

_COLUMNS = ("note", "finding", "type", "text", "start", "end", "context", "masked as")


def deid_check(
    gold: Source,
    pred: Source,
    ignore: Sequence[str],
    sensitivity: Sensitivity,
    *,
    flagged: Path | None = None,
    out: Path | None = None,
) -> Check:
    """Read the gold spans and the tool's, and state their scenario.

    The tool's mistakes are listed in the private file `flagged`, which may not be in the output folder `out`.
    """
    if flagged is not None:
        clear_private(flagged, "--flagged", _COLUMNS, (gold, pred), out)
    restricted = sensitivity == "restricted"
    notes = read_gold(gold, restricted=restricted)
    require_labels(ignore, notes.notes, restricted=restricted)
    predicted, remarks = read_predictions(pred, notes, restricted=restricted)
    # One export of Label Studio can hold both the gold and a model's predictions.
    if same_source(gold, pred) and predicted == [note.spans for note in notes.notes]:
        both = f"{option('--gold')} and {option('--pred')}"
        remarks.append(warning(f"{both} are the same, so the scores say nothing of any tool."))
    corpus = Corpus.of(notes.notes, ignore, restricted=restricted)
    if flagged is not None:
        write_flagged(flagged, _COLUMNS, _mistake_rows(corpus, predicted))
    dataset = Dataset(
        content=corpus,
        title=_title(gold, notes.notes, restricted) if isinstance(gold, Path) else gold.name,
        digest=corpus.digest,
        facts=corpus.facts(),
        notes=(*notes.remarks, *remarks),
    )
    return Check(
        id="text_user/deid",
        title="The output of a de-identification tool",
        task=DEID_CHECK,
        sensitivity=sensitivity,
        dataset=dataset,
        systems={"detector": (CANDIDATE, given(predicted))},
        if_blocked=flagged_advice(flagged, "the misses and false alarms", restricted=restricted),
    )


def _mistake_rows(corpus: Corpus, predicted: Sequence[Output]) -> Iterator[tuple[object, ...]]:
    """Describe the misses and then the false alarms, each in the order of the notes."""
    for finding, of_kind in zip(("missed", "false alarm"), mistakes(corpus, predicted), strict=True):
        for mistake in of_kind:
            start, end, type_ = mistake.span
            contexts = mistake.context(released=False), mistake.context(released=True)
            yield mistake.note.id, finding, type_, mistake.text, start, end, *contexts


def _title(gold: Path, notes: Sequence[Note], restricted: bool) -> str:
    """Title the notes by their path, unless it is a restricted note's id or its patient's."""
    title = gold.resolve().name
    telling = restricted and any({title, gold.stem} & {note.id, note.patient} for note in notes)
    return "Annotated notes" if telling else title


def _measures(check: Check, system: SystemPlan, _context: Context) -> Iterator[Measure]:
    tokens = check.dataset.content.token_table()
    return span_measures(system.entry.role, [trait for trait in TRAITS if tokens[trait].notna().any()])


def _run(corpus: Corpus, system: System, _seeds: range, _progress: Progress) -> Run:
    return replace(scored_run(corpus, system.factory()), device="")


DEID_CHECK = check_task("deidentification", measures=_measures, run=_run, about=ABOUT)
