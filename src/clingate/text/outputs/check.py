"""The check of a file of outputs, or of an application on a file of items."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from clingate.core.advice import advised, for_engineers
from clingate.core.errors import InputError, option
from clingate.core.private_file import WORSE_COLUMNS, clear_private
from clingate.core.record import first_mistake
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.io.filters import Filter
from clingate.io.formats import Source
from clingate.io.selection import Options
from clingate.io.table import Table
from clingate.io.values import identifiers
from clingate.measure.task import CANDIDATE, Check, Progress, check_task, given, given_run
from clingate.store.containment import capture_private_output
from clingate.store.runs import Access, Store
from clingate.text.flagged import flagged_advice
from clingate.text.outputs.data import (
    GROUP,
    Inputs,
    ItemFile,
    ids_in,
    items_of,
    read_items,
    read_texts,
    texts,
)
from clingate.text.outputs.flagged import clear_claims, without_claims, write_claims
from clingate.text.outputs.kinds import KINDS, misfit
from clingate.text.outputs.kinds.answer import MATCHES
from clingate.text.outputs.metrics import SCORED_FRACTION
from clingate.text.outputs.review import refuse_unfit_place, require_notes, write_review
from clingate.text.outputs.run import Scoring, as_reviewed, dataset_of, labelled, run_system, scored_run
from clingate.text.outputs.system import joined, outputs_in
from clingate.text.outputs.task import about, measures

_SYSTEM = "outputs"


@dataclass(frozen=True, repr=False, kw_only=True)
class OutputsRequest:
    """What to check. `keys` are those of `ItemFile`, and `remote` the servers that may be sent its text.

    With no `output`, the kind must be able to find that column.
    `worse`, `flagged` and `review` are private files, which may not be in the folder `out`: of the items that
    got worse, of the flagged claims, and of the sample to label.
    """

    file: Source
    output: str | System | None
    keys: Mapping[str, Any]
    where: Sequence[Filter] = ()
    groups: Sequence[str] = ()
    baseline: Source | None = None
    worse: Path | None = None
    flagged: Path | None = None
    review: Path | None = None
    labels: Source | None = None
    out: Path | None = None
    remote: Sequence[str] = ()
    categories: Sequence[str] = ()
    progress: Progress = lambda _step: None


def outputs_check(request: OutputsRequest) -> Check:
    """Read the items and their outputs, score them, and state their scenario."""
    _clear_private_files(request)
    spec, output = _spec(request), request.output
    for_notes = {"--review": request.review, "--labels": request.labels, "--flagged": request.flagged}
    for flag, file in for_notes.items():
        if file is not None:
            require_notes(spec.kind, option(flag))
    columns, layout = [output] if isinstance(output, str) else [], KINDS[spec.kind].layout
    if output is None and layout is None:
        raise InputError(f"The kind '{spec.kind}' needs {option('--output')}.")
    store, restricted = Store(), spec.sensitivity == "restricted"
    options = Options("", option("--patient"), option("--where", "PARAMCD=VALUE"))
    selection = read_items(
        request.file,
        spec,
        request.groups,
        options,
        columns,
        request.categories,
        layout.names if layout else (),
    )
    table, as_given = selection.table, spec
    if layout:
        if output is None:
            columns = [output := layout.output(spec, table)]
        spec = layout.columns(spec, table, columns)
    if spec.reference is not None and table.find(spec.reference) in map(table.find, columns):
        raise InputError(f"{option('--output')} and {option('--reference')} name the same column.")
    access = Access(store, restricted=restricted, permitted=tuple(request.remote))
    items = items_of(selection, spec, request.groups)
    inputs = Inputs(spec, items, table, Path(), access, lists_flagged=request.flagged is not None)

    # Only the user's own code could print a patient's text.
    own_code = not columns or spec.match not in (None, *MATCHES)
    with capture_private_output(store, "The check", restricted=restricted and own_code):
        dataset = dataset_of(inputs, selection, request.file.name)
        earlier = _baseline_run(request, columns, dataset.content, selection.whole)
        if isinstance(output, str):
            run = scored_run(dataset.content, outputs_in(table, output, spec), request.progress)
        else:
            assert output is not None
            run = run_system(dataset.content, output, range(1), request.progress)
    if request.flagged is not None:
        write_claims(request.flagged, run)
    run, earlier = without_claims(run), earlier and without_claims(earlier)
    if request.labels is not None:
        run = labelled(request.labels, inputs, run)
    if request.review is not None:
        write_review(request.review, *as_reviewed(inputs, run))
    log = store.root / "logs" / f"{store.evaluation}.log"
    logged = [f"What the application raised is in the store's private log, logs/{log.name}."] * (
        run.provisional and not columns and log.exists()
    )
    same_items = earlier is None or len(earlier.table) == len(run.table)
    has_claims = "claims" in run.table
    return Check(
        id="text_user/outputs",
        title="A file of outputs" if columns else "An application",
        task=OUTPUTS_CHECK,
        sensitivity=spec.sensitivity,
        dataset=replace(dataset, pairing=None) if same_items else dataset,
        systems={_SYSTEM: (CANDIDATE, given(run))},
        baseline={} if earlier is None else {_SYSTEM: earlier},
        baseline_name=None if request.baseline is None else request.baseline.name,
        worse=request.worse,
        notices=(
            *_columns_found(as_given, spec),
            *_notices(spec, request, has_claims=has_claims),
            *map(for_engineers, logged),
        ),
        if_blocked=flagged_advice(request.flagged, "the flagged claims", restricted=restricted) * has_claims,
    )


def _clear_private_files(request: OutputsRequest) -> None:
    """Refuse an unfit place for any private file, and empty the lists, so that no older one stays."""
    private = {"--review": request.review, "--worse": request.worse, "--flagged": request.flagged}
    places = [(option(flag), path.resolve()) for flag, path in private.items() if path is not None]
    for (flag, place), (other_flag, other_place) in combinations(places, 2):
        if place == other_place:
            raise InputError(f"{flag} and {other_flag} name the same file.")
    named = map(request.keys.get, ("json_schema", "identifier_list"))
    inputs = [request.file, request.labels, request.baseline]
    inputs += [Path(name) for name in named if isinstance(name, str)]
    if request.flagged is not None:
        clear_claims(request.flagged, inputs, request.out)
    if request.review is not None:
        refuse_unfit_place(request.review, request.out)
    if request.worse is not None:
        if request.baseline is None:
            raise InputError(f"{option('--worse')} needs {option('--baseline')}.")
        clear_private(request.worse, "--worse", WORSE_COLUMNS, inputs, request.out)


def _spec(request: OutputsRequest) -> ItemFile:
    def named(key: str) -> str:
        return option(f"--{key.replace('_', '-')}")

    try:
        spec = ItemFile.model_validate({"file": request.file.name, **request.keys})
    except ValidationError as error:
        path, message = first_mistake(error)
        raise InputError(f"{named(str(path[0]))}: {message}" if path else message) from None
    if mistake := misfit(spec, named):
        raise InputError(mistake[1])
    return spec.model_copy(update={"where": tuple(request.where)})


def _baseline_run(
    request: OutputsRequest, columns: Sequence[str], scoring: Scoring, whole: Table
) -> Run | None:
    """Score the baseline's outputs against the present references, on the items that it has."""
    inputs, spec = scoring.inputs, scoring.inputs.spec
    output = columns[0] if columns else "output"
    if request.baseline is None:
        return None
    if spec.id is None:
        raise InputError(f"{option('--baseline')} needs {option('--id')}, by which the rows are paired.")
    table = read_texts(request.baseline, [spec.id, output], None)
    ids, items = pd.Index(ids_in(table, spec.id)), inputs.items.set_index("id")
    outputs = joined(inputs, table, spec.id, output)
    if (lost := ~ids.isin(identifiers(whole.column(spec.id)))).any():
        raise table.column(spec.id).error(
            "the baseline has this item and the file does not, and leaving out hard cases is no gain. "
            "Give the item a row, with a blank output if there is none.",
            lost,
        )
    common = ids.isin(items.index)
    for role, name in (("source", spec.source), ("reference", spec.reference)):
        if name is not None and table.has(name):
            before = pd.Series(texts(table, name), ids)[common]
            if (before != items[role][before.index]).mean() > 0.5:
                raise table.column(name).error(f"most ids have another {role} than in the file of outputs.")
    run = scored_run(scoring, outputs, request.progress)
    return replace(run, table=run.table[items.index.isin(ids)].reset_index(drop=True))


def _columns_found(given: ItemFile, completed: ItemFile) -> Iterator[str]:
    found = [
        f"'{''.join(column)}' as {option('--' + key.replace('_', '-'))}"
        for key, column in completed
        if key != "inputs" and column != getattr(given, key)
    ]
    if found:
        yield for_engineers(f"By their names, these columns were taken: {', '.join(found)}.")


def _notices(spec: ItemFile, request: OutputsRequest, *, has_claims: bool) -> Iterator[str]:
    if spec.patient is None:
        unit = "row" if spec.source is None else "source"
        yield advised(
            f"Each {unit} counts as one patient.", f"If patients repeat, use {option('--patient')}."
        )
    if spec.sensitivity == "restricted" and request.baseline is not None and request.worse is None:
        yield for_engineers(f"{option('--worse FILE')} lists the items that got worse, in a private file.")
    if request.flagged is not None and not has_claims:
        yield for_engineers(f"No claim could be checked, so {option('--flagged')} lists none.")
    elif request.flagged is not None and request.review is not None:
        yield for_engineers("Keep the flagged claims from those who label the sample.")
    if request.review is not None:
        omits = spec.reference and spec.kind == "note"
        omitted = ", and under `facts_omitted` how many of the reference's facts it leaves out"
        yield for_engineers(
            f"Have {request.review.name} labelled, then give it as {option('--labels')}. "
            "If all its rows have labels already, only more outputs can add to them."
        )
        yield for_engineers(
            "In the review file, from the top, write under `hallucinated` yes or no: whether the output "
            f"states anything that its source does not support{omitted if omits else ''}."
        )
    if "checker" in KINDS[spec.kind].takes and spec.checker is None:
        yield advised(
            "Claims were checked only by rule.", f"{option('--checker', 'nli')} also finds unsupported ones."
        )
    elif spec.reference is None and spec.kind != "rag":
        yield for_engineers(
            f"More input would unlock more: {option('--reference COL')} gives the right outputs."
        )


def _groups(check: Check) -> list[str]:
    items = check.dataset.content.inputs.items
    return [name.removeprefix(GROUP) for name in items if name.startswith(GROUP)]


OUTPUTS_CHECK = replace(
    check_task(
        "outputs",
        measures=lambda check, _system, _context: measures(check.dataset.content.inputs.spec, _groups(check)),
        run=given_run,
        about_check=lambda check: about(check.dataset.content.inputs.spec),
    ),
    coverage=(SCORED_FRACTION.name,),
)
