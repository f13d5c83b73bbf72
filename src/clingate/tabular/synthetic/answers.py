"""Whether synthetic rows give the same answers: the user's analyses and rules, utility and propensity.

A run's `facts["answers"]` has each case's estimate and exhibits, under its metric and slice.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator

from clingate.core.about import warning
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate
from clingate.core.record import ConfigModel, config_error
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.io.table import Table, name_key
from clingate.io.values import identifiers
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence, Measure, Progress
from clingate.stats.intervals import across_seeds
from clingate.tabular.cohort import Cohort
from clingate.tabular.synthetic import analysis, utility
from clingate.tabular.synthetic.analysis import ESTIMATE_SHIFT, INTERVAL_OVERLAP
from clingate.tabular.synthetic.data import RealRows, as_one_table
from clingate.tabular.synthetic.design import Design
from clingate.tabular.synthetic.formula import Analysis
from clingate.tabular.synthetic.propensity import PROPENSITY_AUROC, propensity_auroc
from clingate.tabular.synthetic.rules import Rule
from clingate.tabular.synthetic.schema import table_of
from clingate.tabular.synthetic.validity import INVALID_ROW_RATE, invalid_row_rate

METRICS = (ESTIMATE_SHIFT, INTERVAL_OVERLAP, PROPENSITY_AUROC, INVALID_ROW_RATE)


@dataclass(frozen=True)
class Questions:
    """What a user asks of a table. `events` has a column's value for an event, where an option gave it."""

    analyses: tuple[Analysis, ...] = ()
    rules: tuple[Rule, ...] = ()
    events: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(
        cls, analyses: Iterable[str], rules: Iterable[str], label: str | None = None, event: str | None = None
    ) -> Questions:
        """Parse the analyses and rules, without repeats, or raise InputError."""
        events = ((name_key(label), event),) if label is not None and event is not None else ()
        distinct = {rule.text: rule for rule in map(Rule.parse, rules)}
        return cls(tuple(dict.fromkeys(map(Analysis.parse, analyses))), tuple(distinct.values()), events)

    @property
    def follow_up(self) -> list[str]:
        """The columns that the Cox models take for times."""
        return [one.time for one in self.analyses if one.time]

    def measures(self) -> Iterator[Measure]:
        """Measure the propensity score, and each analysis and rule as a slice."""
        cases: list[tuple[Metric, str | None]] = [(PROPENSITY_AUROC, None)]
        cases += [
            (metric, one.text) for one in self.analyses for metric in (ESTIMATE_SHIFT, INTERVAL_OVERLAP)
        ]
        cases += [(INVALID_ROW_RATE, rule.text) for rule in self.rules]
        for metric, text in cases:
            key = _key(metric.name, text)
            compute, exhibits = partial(_estimate, key), partial(_exhibits, key)
            yield Measure(metric=metric, slice=text, compute=compute, exhibits=exhibits, has_change=False)

    def checked(self, train: Table, *synthetic: Table) -> list[str]:
        """Raise InputError unless the tables have what is asked of them, and give any warnings."""
        notes: list[str] = []
        for one in self.analyses:
            design = Design.of(one, train, dict(self.events))
            notes += design.notes
            for table in (train, *synthetic):
                design.rows(table, np.arange(len(table)))
        for rule in self.rules:
            for table in synthetic:
                rule.truth(table, train)
            if unseen := rule.unseen_texts(train):
                listed = ", ".join(f"'{text}'" for text in unseen)
                notes.append(
                    warning(f"no real row has {listed}, in the rule '{rule.text}'. Check its spelling.")
                )
        return list(dict.fromkeys(notes))

    def answered(
        self,
        run: Run,
        real: RealRows,
        train: Table,
        synthetic: Sequence[Table],
        progress: Progress,
        patient: str | None = None,
        *,
        propensity: bool = True,
    ) -> Run:
        """Add the answers to the run of each seed's table. `patient` may name a column of those too."""
        own = pd.factorize(real.train_patients)[0]
        tables = [(table, _patients(table, patient)) for table in synthetic]
        frames = [real.schema.read(table) for table in synthetic]
        if real.outcomes is not None:
            progress("training a model on the rows")
            run = utility.added_to(run, real, list(zip(synthetic, frames, strict=True)))
        answers: dict[str, Any] = {}
        if propensity:
            progress("telling synthetic rows from real ones")
            by_seed = [
                propensity_auroc(real.train, frame, own, ids)
                for frame, (_, ids) in zip(frames, tables, strict=True)
            ]
            answers |= _stored({PROPENSITY_AUROC.name: across_seeds(by_seed, PROPENSITY_AUROC.bounds)})
        for one in self.analyses:
            progress("fitting an analysis")
            design = Design.of(one, train, dict(self.events))
            design = design.observed_in(design.rows(train, own))
            rows = [design.rows(*table) for table in tables]
            estimates, drawn, disagrees = analysis.compare(
                design, design.rows(train, own), rows, restricted=real.restricted
            )
            answers |= _stored(estimates, one.text, drawn)
            if disagrees:
                differs = warning(f"the synthetic rows lead to another conclusion about '{one.text}'.")
                run = replace(run, notes=(*run.notes, differs))
        for rule in self.rules:
            judged = [(rule.truth(table, train), ids) for table, ids in tables]
            rate = invalid_row_rate((rule.truth(train, train), own), judged, restricted=real.restricted)
            answers |= _stored({INVALID_ROW_RATE.name: rate}, rule.text)
        return replace(run, facts={**run.facts, "answers": answers})


def _texts(given: object) -> list[object]:
    """Let one entry stand for a list. Without quotes, YAML reads `cox: ...` as a mapping."""
    entries = given if isinstance(given, list | tuple) else [given]
    return [
        " ".join(f"{k}: {v}" for k, v in one.items()) if isinstance(one, dict) else one for one in entries
    ]


def _valid(parse: Callable[[str], object], texts: tuple[str, ...]) -> tuple[str, ...]:
    for position, text in enumerate(texts):
        try:
            parse(text)
        except InputError as error:
            raise config_error(str(error), position) from None
    return texts


class Asking(ConfigModel):
    """The keys of a scenario that state its Questions.

    Parameters
    ----------
    analyses
        Regressions to fit to both the real and the synthetic rows, such as `"cox: days, event ~ arm + age"`.
        The first term is gated.
    rules
        Conditions that every row must meet, such as `"end >= start"`.
    """

    analyses: Annotated[
        tuple[str, ...], BeforeValidator(_texts), AfterValidator(partial(_valid, Analysis.parse))
    ] = ()
    rules: Annotated[
        tuple[str, ...], BeforeValidator(_texts), AfterValidator(partial(_valid, Rule.parse))
    ] = ()

    @property
    def questions(self) -> Questions:
        """The analyses and rules, parsed."""
        return Questions.parse(self.analyses, self.rules)


def table_of_cohort(cohort: Cohort) -> Table:
    """Give the table that a synthesizer learns from, as if it had been read from a file."""
    codes = [feature.name for feature in cohort.features if feature.kind == "category"]
    return table_of(as_one_table(cohort), "The training set").with_categories(codes)


def _patients(table: Table, name: str | None) -> NDArray[np.intp]:
    """Number each synthetic row's patient. A row that names none is a patient of its own."""
    if name is None or not table.has(name):
        return np.arange(len(table))
    codes = pd.factorize(identifiers(table.column(name)))[0]
    # Some synthesizers fill the column with one value.
    if codes.max() < 1:
        return np.arange(len(table))
    return np.asarray(pd.factorize(np.where(codes < 0, -1 - np.arange(len(table)), codes))[0])


def _key(metric: str, text: str | None) -> str:
    return f"{metric} {text or ''}"


def _stored(
    estimates: Mapping[str, Estimate], text: str | None = None, exhibits: Sequence[Exhibit] = ()
) -> dict[str, Any]:
    """Lay estimates out as facts. An exhibit goes with the first metric that it explains."""
    return {
        _key(metric, text): {
            "estimate": estimate.model_dump(mode="json"),
            "exhibits": [drawn.model_dump(mode="json") for drawn in exhibits if drawn.metrics[0] == metric],
        }
        for metric, estimate in estimates.items()
    }


def _answer(key: str, evidence: Evidence) -> Mapping[str, Any]:
    absent = {
        "estimate": {"note": "The run is of an earlier release, which did not measure it."},
        "exhibits": [],
    }
    answer: Mapping[str, Any] = evidence.run.facts.get("answers", {}).get(key, absent)
    return answer


def _estimate(key: str, evidence: Evidence) -> Estimate:
    return Estimate(**_answer(key, evidence)["estimate"])


def _exhibits(key: str, evidence: Evidence) -> list[Exhibit]:
    return [Exhibit(**fields) for fields in _answer(key, evidence)["exhibits"]]
