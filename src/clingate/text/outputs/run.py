"""Getting a system's output for every item, and scoring those outputs by their kind."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from clingate.core.disclosure import count_text
from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.io.folders import locate
from clingate.io.formats import Source
from clingate.io.selection import Selection
from clingate.measure.pairing import Overlap, by_items
from clingate.measure.task import Dataset, Progress
from clingate.text.outputs.data import Inputs
from clingate.text.outputs.kind import GROUNDS, Scorer
from clingate.text.outputs.kinds import KINDS
from clingate.text.outputs.metrics import OK
from clingate.text.outputs.review import require_notes, with_labels

BLANK = "the output is blank"


class Output(NamedTuple):
    """One item's output, or as its `status` why there is none. `returned` is the whole structure, as JSON.

    `echoed` is a text that an application was sent and gave back.
    """

    text: str = ""
    status: str = OK
    returned: str = ""
    echoed: str = ""


@dataclass(frozen=True)
class Producer:
    """The factory of every recipe of this task, by whose type the task knows one."""

    produce: Callable[..., Sequence[Output]]

    def __call__(self, inputs: Inputs, progress: Progress, /, **settings: object) -> Sequence[Output]:
        return self.produce(inputs, progress, **settings)


@dataclass(frozen=True, repr=False, eq=False)
class Scoring:
    """The items, and the scorer of their outputs."""

    inputs: Inputs
    scorer: Scorer
    reviewed: bool = False

    @property
    def rule(self) -> str:
        """What must be the same in two runs whose scores are compared."""
        return _sha(self.inputs.spec.kind + self.scorer.method + self.scorer.key)


def dataset_of(inputs: Inputs, selection: Selection, title: str) -> Dataset[Scoring]:
    """Describe the items, after their kind has checked their references and its settings."""
    spec, items, restricted = inputs.spec, inputs.items, inputs.access.restricted
    scorer = KINDS[spec.kind].scorer(inputs)
    if scorer.expected is not None:
        items = items.assign(expected=scorer.expected)
    scoring = Scoring(replace(inputs, items=items), scorer)
    paired = by_items(lambda: items.set_index("id").filter(["unit", "reference", "expected"]))

    def pairing(old: Run, digest: str) -> Overlap | str:
        same = old.facts.get("rule") == scoring.rule
        return paired(old, digest) if same else "its outputs were scored by another rule"

    flow = selection.flow.lines(restricted=restricted)[:-1] if selection.flow.excluded else ()
    every_cell = _sha(repr([column.to_pylist() for column in inputs.table.cells]))
    once = "" if scoring.scorer.repeatable else uuid.uuid4().hex
    read = spec.inputs, spec.reference, spec.contexts, spec.citations
    return Dataset(
        content=scoring,
        title=title,
        digest=_sha(items.to_json() + scoring.rule),
        key=repr((inputs.table.columns, every_cell, *read, restricted, once)),
        pairing=pairing,
        facts=(
            *flow,
            ("Test items", count_text(len(items), restricted=restricted)),
            ("Kind of output", KINDS[spec.kind].title),
        ),
        notes=(*selection.notes, scoring.scorer.method, *scoring.scorer.cautions),
    )


def run_system(scoring: Scoring, system: System, _seeds: range, progress: Progress) -> Run:
    """Get the system's outputs, and score them."""
    if not isinstance(system.factory, Producer):
        raise InputError(
            "This scenario needs a fixture that returns clingate.application(...) or clingate.outputs(...)."
        )
    inputs, settings = scoring.inputs, dict(system.settings)
    if (labels := settings.pop("labels", None)) is not None:
        require_notes(inputs.spec.kind, "`labels`")
    run = scored_run(scoring, system.factory(inputs, progress, **settings), progress)
    return run if labels is None else labelled(locate(str(labels), inputs.root), inputs, run)


def as_reviewed(inputs: Inputs, run: Run) -> tuple[Inputs, Run]:
    """Give the items and outputs that people label. A RAG's are its answers, with their contexts."""
    if inputs.spec.kind != "rag":
        return inputs, run
    if GROUNDS not in run.table:
        raise InputError("People label answers against their contexts, and the system's are not given.")
    spec, items, grounds = inputs.spec, inputs.items, run.table[GROUNDS]
    # The order is drawn by question, since it must not depend on what the system retrieved.
    units = items["unit"] if spec.patient or not spec.source else items["source"]
    items = items.assign(unit=units, source=grounds.fillna(""), reference="")
    spec = spec.model_copy(update={"patient": "unit", "reference": None})
    table = run.table.assign(status=np.where(grounds.notna(), OK, ""))
    return replace(inputs, spec=spec, items=items), replace(run, table=table)


def labelled(labels: Source, inputs: Inputs, run: Run) -> Run:
    """Add people's labels to a run."""
    table = with_labels(labels, *as_reviewed(inputs, run)).table
    return replace(run, table=table.assign(status=run.table["status"]))


def scored_run(scoring: Scoring, outputs: Sequence[Output], progress: Progress) -> Run:
    """Score an output for each item. The run keeps a row for one that is missing, blank or failed."""
    table = scoring.inputs.items.assign(
        # Parquet cannot hold half of a surrogate pair.
        output=[output.text.strip().encode(errors="replace").decode() for output in outputs],
        status=[output.status for output in outputs],
        returned=[output.returned.encode(errors="replace").decode() for output in outputs],
        echoed=[output.echoed for output in outputs],
    )
    table.loc[(table["status"] == OK) & (table["output"] == ""), "status"] = BLANK
    present = table[table["status"] == OK]
    run = scoring.scorer.score(present, progress) if len(present) else Run(pd.DataFrame({"score": []}))
    if "status" in run.table:
        table.loc[run.table.index, "status"] = run.table["status"]
    table = table.drop(columns=["source", "returned", "echoed"]).join(
        run.table.drop(columns="status", errors="ignore")
    )
    unfinished = not table["status"].isin([OK, BLANK]).all()
    facts = {**run.facts, "rule": scoring.rule}
    return replace(run, table=table, facts=facts, device="", provisional=run.provisional or unfinished)


def _sha(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
