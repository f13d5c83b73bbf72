"""Notes and summaries, which are checked claim by claim against their source."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from clingate.core.estimate import Estimate
from clingate.core.run import Run
from clingate.measure.task import Evidence, Measure, Progress
from clingate.measure.wrappers import Read
from clingate.text.claims import FAITHFULNESS_METRICS, Checked, Faithfulness, check_claims
from clingate.text.claims.labelled import HALLUCINATION_RATE, labelled_measures
from clingate.text.datasets.own_items import text_column
from clingate.text.outputs.data import GROUP, Inputs, ItemFile
from clingate.text.outputs.kind import ALL_FLAGGED, Kind, Scorer
from clingate.text.outputs.metrics import Outputs


def _scorer(inputs: Inputs) -> Scorer:
    checker, access = inputs.spec.checker, inputs.access
    assert inputs.spec.source is not None
    if (blank := (inputs.items["source"] == "").to_numpy()).any():
        raise text_column(inputs.table, inputs.spec.source).error("the source is blank.", blank)

    def score(rows: pd.DataFrame, progress: Progress) -> Run:
        notes, sources, references = (rows[name].tolist() for name in ("output", "source", "reference"))
        checked = check_claims(notes, sources, references, checker=checker, access=access, progress=progress)
        table = checked_columns(inputs, checked).set_axis(rows.index)
        flagged = table["unsupported_claims"] + table["omitted_claims"]
        unflagged = 1 - flagged / (table["claims"] + table["reference_claims"]).clip(lower=1)
        sound = (table["critical_error"] == 0) & (table["trivial"] == 0)
        return Run(table.assign(score=unflagged.where(sound, 0.0)), provisional=checked.unfinished)

    return claims_scorer(inputs, score, "source")


def checked_columns(inputs: Inputs, checked: Checked) -> pd.DataFrame:
    """Give the columns that checking claims adds to a run."""
    listed = {ALL_FLAGGED: checked.all_flagged()} if inputs.lists_flagged else {}
    return checked.outputs.assign(**listed)


def claims_scorer(inputs: Inputs, score: Callable[[pd.DataFrame, Progress], Run], against: str) -> Scorer:
    """Describe a function that checks claims, once its checker is known to be allowed the text."""
    if (checker := inputs.spec.checker) is None:
        return Scorer(score, f"Claims are checked against their {against} by rule, with no model.")
    checker.require_permission(inputs.access)
    method = f"Claims are checked against their {against} by rule and by {checker.name}."
    served = checker.judge is not None and checker.judge.spec().backend == "openai"
    return Scorer(score, method, checker.identity(), repeatable=not served)


def _measures(spec: ItemFile, read: Read[Outputs], groups: Sequence[str]) -> Iterator[Measure]:
    def checked(evidence: Evidence) -> Faithfulness | Estimate:
        if isinstance(outputs := read(evidence), Estimate):
            return outputs
        table = outputs.run.table
        levels = {name: table[GROUP + name].tolist() for name in outputs.groups}
        return Faithfulness.of(table, outputs.ids, outputs.units.codes, levels, restricted=outputs.restricted)

    return labelled_measures(
        checked, groups, checker=spec.checker is not None, references=spec.reference is not None
    )


NOTE = Kind(
    title="notes",
    metrics=(*FAITHFULNESS_METRICS, HALLUCINATION_RATE),
    scorer=_scorer,
    measures=_measures,
    needs=("source",),
    takes=("checker",),
)
