"""Where records come from: a cohort, a collection of documents, or a user's own documents."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, PlainValidator, model_validator

from clingate.core.disclosure import Flow
from clingate.core.errors import InputError, suggest
from clingate.core.record import ConfigModel, Text, config_error, name_or
from clingate.core.scenario import DataSource
from clingate.core.vocabulary import Sensitivity
from clingate.io.filters import Filters
from clingate.io.folders import documents, locate
from clingate.io.rows import to_utf8
from clingate.io.selection import Options, Selection
from clingate.io.table import name_key
from clingate.tabular.cohort import Cohort
from clingate.tabular.datasets.icu.concepts import AGE_BANDS, SEXES
from clingate.tabular.datasets.own_cohort import OwnTable
from clingate.tabular.datasets.sources import SOURCES, source_of
from clingate.text.datasets.own_items import OwnItems, cells, load_own_items
from clingate.text.datasets.sources import TEXT_SOURCES
from clingate.text.items import ItemSet
from clingate.text.rag.records import Breakdown, Document, Outcome, Quantity, Records, SummaryPlan

_ONE_DOCUMENT = "one document, since no column names the patient"
# Each named collection, and what a release of it protects.
COLLECTIONS: Mapping[str, str] = {
    "openi": "one report, since Open-i names no patients",
    "mimic-cxr": "one patient",
}

# The levels of the group columns in clingate's own sources.
_GROUP_LEVELS = {
    "sex": SEXES,
    "age_band": tuple(AGE_BANDS),
    "race": ("asian", "black", "hispanic", "other", "white"),
}
_QUALIFIERS = {"diagnosis": "admitted with {}", "age_band": "aged {}", "race": "of {} race"}

_OPTIONS = Options(event="`event`", patient="`patient`", one_parameter="`where: {PARAMCD: VALUE}`")
_SUFFIXES = (".txt", ".md")
_BLANK = "no text"


def narrowed(table: OwnTable, plan: SummaryPlan) -> OwnTable:
    """Narrow a user's table to the columns that are summarised, each read by its public description."""
    levels = {name_key(name): listed for name, listed in (table.levels | plan.levels).items()}
    bounds = {name_key(name): listed for name, listed in (table.ranges | plan.bounds).items()}
    for key, names, known in (("levels", plan.categories, levels), ("bounds", plan.means, bounds)):
        for name in names:
            if name_key(name) not in known:
                raise _undescribed(name, key)
    described = {
        "features": (*plan.categories, *plan.means),
        "levels": {name: levels[name_key(name)] for name in plan.categories},
        "ranges": {name: bounds[name_key(name)] for name in plan.means},
    }
    return table.model_copy(update={**described, "labs": (), "exclude": (), "site": None, "split": None})


def cohort_records(cohort: Cohort, plan: SummaryPlan) -> Records:
    """Make records of a cohort. Groups and bounds come from public descriptions, never from the rows."""
    # Which row is a patient's first depends on no other patient.
    first = ~cohort.rows["patient"].duplicated().to_numpy()
    patient = pd.factorize(cohort.rows["patient"])[0]
    columns = {name: _column(cohort, name) for name in (*plan.categories, *plan.means)}
    levels = {name: _levels(cohort, plan, name, columns[name]) for name in plan.categories}
    firsts = {name: column[first] for name, column in columns.items()}
    repeats = "A patient with several rows counts in the summaries by the first."
    return Records(
        patients=int(first.sum()),
        unit="one row, taken to be one patient" if cohort.rows_are_patients else "one patient",
        breakdowns=tuple(_breakdown(names, levels, firsts, plan) for names in plan.by),
        outcome=Outcome(cohort.outcome, cohort.labels[first] == 1),
        quantities=tuple(_quantity(cohort, plan, name, firsts[name]) for name in plan.means),
        documents=tuple(map(Document, cohort.rows["id"], _notes(cohort, columns, plan), patient.tolist())),
        flow=cohort.flow,
        notes=(*cohort.notes, *([] if first.all() else [repeats])),
    )


def _column(cohort: Cohort, name: str) -> pd.Series:
    tables = (cohort.inputs, cohort.groups, cohort.rows.filter(["site"]))
    for table in tables:
        if name in table:
            return table[name]
    known = [str(column) for table in tables for column in table]
    raise InputError(f"`summaries`: the data has no column '{name}'. {suggest(name, known)}")


def _levels(cohort: Cohort, plan: SummaryPlan, name: str, column: pd.Series) -> tuple[str, ...]:
    declared = {feature.name: feature.levels for feature in cohort.features if feature.levels}
    levels = (_GROUP_LEVELS | declared | plan.levels).get(name)
    if levels is None:
        raise _undescribed(name, "levels")
    if not column.isin(levels).any():
        raise InputError(f"`summaries`: no patient has any of the levels of '{name}'. Check their spelling.")
    return levels


def _quantity(cohort: Cohort, plan: SummaryPlan, name: str, column: pd.Series) -> Quantity:
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(f"`summaries`: '{name}' is not a number, so it has no mean. Put it under `by`.")
    declared = {feature.name: feature.usual for feature in cohort.features if feature.usual}
    bounds = (declared | plan.bounds).get(name)
    if bounds is None:
        raise _undescribed(name, "bounds")
    return Quantity(plan.words(name), bounds, column.to_numpy(dtype=float))


def _undescribed(name: str, key: str) -> InputError:
    reason = "It must be public, so it is never taken from the data."
    return InputError(f"`summaries`: give '{name}' an entry under `{key}`. {reason}")


def _breakdown(
    names: Sequence[str],
    levels: Mapping[str, Sequence[str]],
    columns: Mapping[str, pd.Series],
    plan: SummaryPlan,
) -> Breakdown:
    cells = [dict(zip(names, cell, strict=True)) for cell in product(*(levels[name] for name in names))]
    has = {name: {level: (columns[name] == level).to_numpy() for level in levels[name]} for name in names}
    members = [np.all([has[name][level] for name, level in cell.items()], axis=0) for cell in cells]
    return Breakdown(tuple(_group_words(cell, plan) for cell in cells), np.column_stack(members))


def _group_words(cell: Mapping[str, str], plan: SummaryPlan) -> str:
    before, after = [], []
    for name, level in cell.items():
        words = plan.names.get(level, level)
        if name == "sex" and words in SEXES:
            before.append(words)
        elif name in _QUALIFIERS and name not in plan.names:
            after.append(_QUALIFIERS[name].format(words))
        else:
            after.append(f"whose {plan.words(name)} is {words}")
    return " ".join([*before, "patients", " and ".join(after)]).strip()


def _notes(cohort: Cohort, columns: Mapping[str, pd.Series], plan: SummaryPlan) -> Iterator[str]:
    """Write a line for each row, with the very facts that are summarised."""
    names = [plan.words(name) for name in columns]
    for label, *values in zip(cohort.labels.tolist(), *map(list, columns.values()), strict=True):
        facts = (
            f"{name} {plan.names.get(value, value) if isinstance(value, str) else _number(value)}"
            for name, value in zip(names, values, strict=True)
            if value is not None and value == value
        )
        yield f"Chart: {', '.join([*facts, ('' if label else 'no ') + cohort.outcome])}."


def _number(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Collection:
    """Documents as they were read, with an entry for each in `ids`, `patients`, `texts` and the outcome."""

    ids: Sequence[str]
    patients: Sequence[str]
    texts: Sequence[str]
    outcome: Outcome | None
    unit: str
    flow: Flow
    notes: tuple[str, ...] = ()


def collection_records(collection: Collection, terms: Sequence[str]) -> Records:
    """Make records of documents, broken down by the public terms that each patient's first one mentions."""
    patient = pd.factorize(np.array(collection.patients, dtype=object))[0]
    first = np.unique(patient, return_index=True)[1]
    phrases = (r"\s+".join(map(re.escape, _composed(term).split())) for term in terms)
    patterns = [re.compile(rf"(?<!\w){phrase}(?!\w)", re.IGNORECASE) for phrase in phrases]
    texts = (_composed(collection.texts[at]) for at in first)
    mentions = [[bool(pattern.search(text)) for pattern in patterns] for text in texts]
    groups = tuple(f"patients whose report mentions {term}" for term in terms)
    # One report can mention every term.
    by_term = [Breakdown(groups, np.array(mentions), most=len(terms))] if terms else []
    repeats = "A patient with several documents counts in the summaries by the first."
    return Records(
        patients=len(first),
        unit=collection.unit,
        breakdowns=(Breakdown(("patients",), np.ones((len(first), 1), dtype=bool)), *by_term),
        outcome=collection.outcome and Outcome(collection.outcome.words, collection.outcome.events[first]),
        documents=tuple(map(Document, collection.ids, collection.texts, patient.tolist())),
        flow=collection.flow,
        notes=(*collection.notes, *([repeats] if len(first) < len(patient) else [])),
    )


def _composed(text: str) -> str:
    """Join accents to their letters, since some systems save them apart."""
    return unicodedata.normalize("NFC", text)


def named_collection(name: str) -> Collection:
    """Read one of `COLLECTIONS`, whose outcome is an abnormal radiograph."""
    from clingate.text.datasets.mimic import mimic_cxr

    reports = mimic_cxr(whole=True) if name == "mimic-cxr" else TEXT_SOURCES[name].load()
    abnormal = np.array([item.references == ("abnormal",) for item in reports.items])
    return Collection(
        ids=[item.id for item in reports.items],
        patients=[item.unit for item in reports.items],
        texts=[item.context for item in reports.items],
        outcome=Outcome("abnormal CXR", abnormal),
        unit=COLLECTIONS[name],
        flow=reports.flow,
        notes=reports.notes,
    )


class OwnDocuments(ConfigModel):
    """Documents to retrieve from: a table with one in each row, or a folder of files.

    Parameters
    ----------
    file
        The table, or a folder of `.txt` and `.md` files. A file's id is its path in the folder.
    text
        The column of the documents. Leave it out for a folder.
    id
        The column that names each document.
    patient
        The column that names the patient. Without it, a release protects one document only.
    label
        The column of an outcome, whose rate is released for each term.
    event
        The label's value for an event, unless that is 1, yes or true.
    outcome
        What the event is, in words.
    where
        Filters that a row must meet, as in `{ITTFL: Y, ARM: [A, B]}` or `[ITTFL=Y, AGE>=65]`.
    sheet
        The sheet of a workbook.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    title
        The data's name in reports.
    """

    file: str
    text: Text | None = None
    id: Text | None = None
    patient: Text | None = None
    label: Text | None = None
    event: Text | None = None
    outcome: Text | None = None
    where: Filters = ()
    sheet: Text | None = None
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None

    @model_validator(mode="after")
    def _columns_need_a_table(self) -> Self:
        if self.text is None and (self.id or self.patient or self.where or self.sheet):
            message = "Name the column with the documents as `text`, or a cohort's outcome as `label`."
            raise config_error(message)
        if self.label is None and (self.event or self.outcome):
            raise config_error("Name the column with the outcome as `label`.")
        return self


def own_collection(spec: OwnDocuments, root: Path) -> Collection:
    """Read a user's documents from a table or a folder."""
    path = locate(spec.file, root)
    if spec.text is None:
        return _folder(path)
    roles = (spec.text, spec.id, spec.patient, spec.label)
    selection = Selection.read(
        path, [name for name in roles if name is not None], _OPTIONS, spec.sheet, where=spec.where
    )
    if spec.label is not None:
        selection.read_label(spec.label, spec.event)
    selection.read_identifiers(spec.id, spec.patient)
    selection.drop_missing("label", "id", "patient")
    has_text = [bool(text.strip()) for text in cells(selection.table.column(spec.text))]
    selection.keep(np.array(has_text), _BLANK)
    ids = selection.rows["id"] if spec.id is not None else selection.row_numbers()
    words = spec.outcome or f"{spec.label}" + ("" if spec.event is None else f" = {spec.event}")
    return Collection(
        ids=ids.tolist(),
        patients=selection.rows.get("patient", ids).tolist(),
        texts=cells(selection.table.column(spec.text)),
        outcome=None if spec.label is None else Outcome(words, selection.rows["label"] == 1),
        unit=_ONE_DOCUMENT if spec.patient is None else "one patient",
        flow=selection.flow,
        notes=tuple(selection.notes),
    )


def _folder(folder: Path) -> Collection:
    """Read a folder of documents. A file's name can be a patient's number, so no message gives it."""
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. For a table, name the column with the documents as `text`, "
            "or a cohort's outcome as `label`."
        )
    texts, notes = {}, dict[str, None]()
    for place, content in documents(folder, lambda path: path.suffix.lower() in _SUFFIXES):
        decoded, guessed = to_utf8(f"A file in {folder}", content)
        texts[str(place)] = "\n".join(decoded.decode("utf-8-sig").splitlines()).strip()
        notes |= dict.fromkeys(guessed)
    kept = {name: text for name, text in texts.items() if text}
    if not kept:
        raise InputError(f"{folder} has no {' or '.join(_SUFFIXES)} file with any text.")
    blank = len(texts) - len(kept)
    return Collection(
        ids=list(kept),
        patients=list(kept),
        texts=list(kept.values()),
        outcome=None,
        unit="one file, since nothing names the patient",
        flow=Flow(len(texts), ((_BLANK, blank),) if blank else ()),
        notes=tuple(notes),
    )


def _validated(value: Any) -> Any:
    is_cohort = isinstance(value, dict) and "label" in value and "text" not in value
    example = "{file: ..., label: ...} for a cohort, or {file: ..., text: ...} for documents"
    validator: Any = name_or(OwnTable if is_cohort else OwnDocuments, [*SOURCES, *COLLECTIONS], example)
    return validator.func(value)


RagDataSpec = Annotated[str | OwnTable | OwnDocuments, PlainValidator(_validated)]


def is_collection(data: RagDataSpec) -> bool:
    """Whether a scenario's `data` names documents, and not a cohort."""
    return data in COLLECTIONS if isinstance(data, str) else isinstance(data, OwnDocuments)


def record_source(data: RagDataSpec, plan: SummaryPlan, root: Path = Path()) -> DataSource[[], Records]:
    """Describe the records that a scenario's `data` names: a cohort, or a collection of documents."""

    def load() -> Records:
        if isinstance(data, OwnDocuments):
            return collection_records(own_collection(data, root), plan.terms)
        if isinstance(data, str) and is_collection(data):
            return collection_records(named_collection(data), plan.terms)
        described = data if isinstance(data, str) else narrowed(data, plan)
        return cohort_records(source_of(described, root=root).load(), plan)

    if isinstance(data, OwnDocuments):
        return DataSource(data.title or Path(data.file).name, data.sensitivity, "", load)
    source = TEXT_SOURCES[data] if isinstance(data, str) and is_collection(data) else source_of(data)
    return DataSource(source.title, source.sensitivity, source.credit, load)


class OwnQuestions(ConfigModel):
    """A table of questions about the documents.

    Parameters
    ----------
    file
        The table, in any format.
    question
        The column of questions.
    answer
        The column of right answers.
    document
        The column with the id of the document that holds each answer.
    any_of
        Whether any one value of a list under `answer` is right.
    tolerance
        The relative error allowed. With it, answers are matched as numbers and not as text.
    sheet
        The sheet of a workbook.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    """

    file: str
    question: Text
    answer: Text
    document: Text
    any_of: bool = False
    tolerance: float | None = Field(default=None, ge=0, lt=1)
    sheet: Text | None = None
    sensitivity: Sensitivity = "restricted"

    @model_validator(mode="after")
    def _columns_differ(self) -> Self:
        if self.question.casefold() == self.answer.casefold():
            message = "The model would be shown this column. Name the one with the answers."
            raise config_error(message, "answer")
        return self


def own_questions(spec: OwnQuestions, root: Path, ids: Container[str]) -> ItemSet:
    """Read a user's questions about the documents with these ids. Each item's `unit` is its document."""
    shared = spec.model_dump(include={"file", "question", "answer", "any_of", "tolerance", "sheet"})
    questions = load_own_items(OwnItems(**shared, patient=spec.document), (), root)
    for item in questions.items:
        if item.unit not in ids:
            raise InputError(
                f"{Path(spec.file).name}, {item.id.replace('row #', 'question ')}: no document has the id in "
                f"the column '{spec.document}'. An id is a value of the data's `id`, or a path in its folder."
            )
    return questions
