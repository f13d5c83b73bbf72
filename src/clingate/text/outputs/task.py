"""The `outputs` task: a file of items, and systems that are applications or files of their outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import pandas as pd
from pydantic import Field, model_validator

from clingate.core.about import TaskInfo, warning
from clingate.core.record import config_error
from clingate.core.run import Run
from clingate.core.scenario import Scenario, System
from clingate.core.vocabulary import OWN_DATA, Profile
from clingate.io.folders import locate
from clingate.io.selection import Options
from clingate.measure.task import Context, Dataset, Measure, Progress, Task
from clingate.measure.wrappers import GROUP_GAP, overall
from clingate.text.items import drawn
from clingate.text.outputs.data import Inputs, ItemFile, items_of, read_items
from clingate.text.outputs.kind import GROUNDS
from clingate.text.outputs.kinds import KINDS, misfit
from clingate.text.outputs.metrics import SCORED_FRACTION, item_scores, read_outputs
from clingate.text.outputs.review import write_review
from clingate.text.outputs.run import Scoring, as_reviewed, dataset_of, labelled, run_system

_KEYS = Options(event="", patient="`patient`", one_parameter="`where: {PARAMCD: VALUE}`")


class OutputsScenario(Scenario):
    """A scenario of `outputs`, which gates applications, or files of their outputs, on a table of items.

    Parameters
    ----------
    data
        The table of items, and how their outputs are scored.
    groups
        The columns by which the main score is screened for gaps.
    """

    data: dict[Profile, ItemFile] = Field(min_length=1)
    groups: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for profile, spec in self.data.items():
            if mistake := misfit(spec, "`{}`".format):
                raise config_error(mistake[1], "data", profile, mistake[0])
        self._refuse_in_systems(
            seeds="An application is called once for each item. Remove this key.",
            compare_to="Compare outputs through a baseline.",
        )
        return self


def measures(spec: ItemFile, groups: Sequence[str]) -> Iterator[Measure]:
    """List the measures of a kind of output, and the share of items that they cover."""
    headline, *others = KINDS[spec.kind].measures(spec, read_outputs, tuple(dict.fromkeys(groups)))
    yield replace(headline, item_scores=item_scores)
    yield from others
    yield overall(SCORED_FRACTION, read_outputs)


_ABOUT = TaskInfo(technology="Application that writes text", facts={"Test items": "test_size"})


def about(spec: ItemFile) -> TaskInfo:
    """Say what reports put first for a kind of output."""
    primary = next(measures(spec, ())).metric.name
    return _ABOUT.but(primary=primary)


def _prepare(scenario: OutputsScenario, context: Context) -> Dataset[Scoring]:
    spec = scenario.data[context.profile]
    kind, file = KINDS[spec.kind], locate(spec.file, context.root)
    selection = read_items(
        file, spec, scenario.groups, _KEYS, likely=kind.layout.names if kind.layout else ()
    )
    if kind.layout:
        spec = kind.layout.columns(spec, selection.table, ())
    if context.limit is not None and context.limit < len(selection.table):
        ids = pd.Index(selection.rows.get("id", selection.row_numbers()))
        selection.keep(ids.isin(drawn(ids, context.limit)), "not in the sample")
        selection.notes.append(warning("this evaluation used only a sample of the items."))
    items = items_of(selection, spec, scenario.groups)
    inputs = Inputs(spec, items, selection.table, context.root, context.access)
    dataset = dataset_of(inputs, selection, spec.title or Path(spec.file).name)
    if context.reviewed and spec.kind == "rag":
        return replace(dataset, key=dataset.key + GROUNDS, content=replace(dataset.content, reviewed=True))
    return dataset


def _run(scoring: Scoring, system: System, seeds: range, progress: Progress) -> Run:
    """Make a run to store, which needs its answers' contexts only if people are to label them."""
    run = run_system(scoring, system, seeds, progress)
    return run if scoring.reviewed else replace(run, table=run.table.drop(columns=GROUNDS, errors="ignore"))


def _review(scoring: Scoring, run: Run, labels: Path | None, sample: Path | None) -> Run | None:
    if scoring.inputs.spec.kind != "note" and GROUNDS not in run.table:
        return None
    if labels is not None:
        run = labelled(labels, scoring.inputs, run)
    if sample is not None:
        write_review(sample, *as_reviewed(scoring.inputs, run))
    return run


def _source(scenario: OutputsScenario, profile: Profile) -> str:
    """Name the demo's visits, so that what is expected of them reaches no file of the user's."""
    spec = scenario.data[profile]
    is_demo = (spec.file, spec.sensitivity) == ("fixtures/visits.jsonl", "simulated")
    return "demo-visits" if is_demo else OWN_DATA


OUTPUTS = Task(
    name="outputs",
    scenario=OutputsScenario,
    metrics=(*(metric for kind in KINDS.values() for metric in kind.metrics), GROUP_GAP, SCORED_FRACTION),
    sensitivity=lambda scenario, profile: scenario.data[profile].sensitivity,
    source=_source,
    review=_review,
    coverage=(SCORED_FRACTION.name,),
    measures=lambda scenario, _system, context: measures(scenario.data[context.profile], scenario.groups),
    prepare=_prepare,
    run=_run,
    about=_ABOUT,
    about_scenario=lambda scenario, profile: about(scenario.data[profile]),
)
