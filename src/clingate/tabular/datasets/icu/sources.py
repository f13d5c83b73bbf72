"""The hospital data sets that a scenario can name, and making a labelled cohort of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from clingate.core.errors import InputError, suggest
from clingate.core.files import data_folder
from clingate.core.vocabulary import Sensitivity
from clingate.io.folders import Files, NotFoundError, locate_tables, naming_file_errors
from clingate.io.open_data import data_sets, is_published
from clingate.tabular.cohort import Cohort, CohortSource, Feature
from clingate.tabular.datasets.icu import challenge, diabetes, eicu, hirid, mimic, yaib
from clingate.tabular.datasets.icu.concepts import SEXES, age_band, concepts
from clingate.tabular.datasets.icu.extract import Extract, Read, Task, cached_extract
from clingate.tabular.datasets.icu.simulated import TWINS, twin_folder


@dataclass(frozen=True)
class Reader:
    """How a database's files are found and read."""

    locate: Callable[[Path], Files]
    read: Read
    # The first is the default.
    tasks: tuple[Task, ...]
    # The tables that say who is in the data, and by which a public copy is recognised.
    patient_tables: tuple[str, ...]


_BOTH: tuple[Task, ...] = ("mortality", "readmission")
_READERS: Mapping[str, Reader] = {
    "mimic-iv": Reader(mimic.locate, mimic.read, _BOTH, ("icustays", "patients", "admissions")),
    "eicu": Reader(eicu.locate, eicu.read, _BOTH, ("patient",)),
    "hirid": Reader(hirid.locate, hirid.read, ("mortality",), ("general_table",)),
    "challenge-2012": Reader(
        challenge.locate, challenge.read, ("mortality",), ("Outcomes-a", "Outcomes-b", "Outcomes-c")
    ),
    "yaib": Reader(yaib.locate, yaib.read, ("mortality",), ("sta", "outc")),
    "diabetes-130": Reader(diabetes.locate, diabetes.read, ("readmission",), ("diabetic_data",)),
}


def _reader_named(name: str) -> Reader:
    if name not in _READERS:
        raise InputError(f"There is no reader '{name}'. {suggest(name, _READERS)}")
    return _READERS[name]


def read_extract(database: str, path: Path, task: str | None = None) -> Extract:
    """The cohort table of the database at `path`, from the cache if it is there."""
    reader = _reader_named(database)
    chosen = next((known for known in reader.tasks if task in (known, None)), None)
    if chosen is None:
        raise InputError(f"{database} has no task '{task}'. Choose from: {', '.join(reader.tasks)}.")
    with naming_file_errors():
        return cached_extract(database, reader.read, reader.locate(path), chosen)


def is_open_data(database: str, path: Path) -> bool:
    """Whether the patients at `path` are those of a published open data set."""
    reader = _reader_named(database)
    with naming_file_errors():
        files = reader.locate(path)
        return all(is_published(file) for table in reader.patient_tables for file in files.get(table, ()))


@dataclass(frozen=True)
class Outcome:
    """An event in words, with its column in the extract of a task."""

    words: str
    column: str
    task: Task


HOSPITAL_DEATH = Outcome("hospital death", "hospital_death", "mortality")
ICU_DEATH = Outcome("ICU death", "icu_death", "mortality")
_ICU_READMISSION = Outcome("ICU readmission within 72 hours", "readmitted", "readmission")
_HOSPITAL_READMISSION = Outcome("hospital readmission within 30 days", "readmitted", "readmission")


def to_cohort(extract: Extract, outcome: Outcome) -> Cohort:
    """Make a labelled cohort of the stays whose outcome is known."""
    table, flow, implausible = extract.table, extract.flow, extract.implausible
    unknown = table[outcome.column].isna()
    if unknown.all():
        raise InputError(f"The source does not record {outcome.words}.")
    if unknown.any():
        table = table[~unknown].reset_index(drop=True)
        if implausible is not None:
            implausible = implausible[~unknown].reset_index(drop=True)
        flow = flow.without(f"{outcome.words} unknown", int(unknown.sum()))
    features = _features(extract)
    rows = {
        "id": _text(table["stay_id"]),
        "patient": _text(table["patient_id"]),
        "label": table[outcome.column].astype("int8"),
    }
    groups = {"sex": _text(table["sex"]), "age_band": _text(age_band(table["age"]))}
    for columns, name in ((rows, "site"), (groups, "race")):
        if table[name].notna().any():
            columns[name] = _text(table[name])
    # Every reader's numbers are floats already, so they are taken as one block.
    inputs = table[[feature.name for feature in features]].assign(
        **{feature.name: _text(table[feature.name]) for feature in features if feature.levels}
    )
    frames = pd.DataFrame(rows), inputs, pd.DataFrame(groups)
    return Cohort(outcome.words, features, *frames, flow, extract.notes, implausible)


def _features(extract: Extract) -> tuple[Feature, ...]:
    measured = (
        Feature(column, concept.kind, concept.usual, concept.log, concept=concept.name)
        for concept in concepts().values()
        if concept.name in extract.supplied
        for column in concept.columns
    )
    return (
        Feature("age", "number", (18.0, 95.0)),
        Feature("sex", "category", levels=SEXES),
        *measured,
        *(feature for feature in diabetes.FEATURES if feature.name in extract.table),
    )


def _text(column: pd.Series) -> pd.Series:
    """Python strings and None, which behave alike in pandas 2 and 3."""
    return column.astype("string").astype(object).where(column.notna(), None)


_DEATHS = {"": HOSPITAL_DEATH, ":icu_death": ICU_DEATH}
# Reader -> the suffix of a source's name -> its outcome.
_OUTCOMES: Mapping[str, Mapping[str, Outcome]] = {
    "mimic-iv": _DEATHS | {":readmission": _ICU_READMISSION},
    "eicu": _DEATHS | {":readmission": _ICU_READMISSION},
    "hirid": {"": ICU_DEATH, ":icu_death": ICU_DEATH},
    "challenge-2012": {"": HOSPITAL_DEATH},
    "diabetes-130": {"": _HOSPITAL_READMISSION},
}
CREDENTIALED = {
    "mimic-iv": ("MIMIC-IV", "Johnson et al. 2023; PhysioNet credentialed access"),
    "eicu": ("eICU", "Pollard et al. 2018; PhysioNet credentialed access"),
    "hirid": ("HiRID", "Faltys et al. 2021; PhysioNet credentialed access"),
}
_FETCH = "Run `clingate data fetch {0}`, or set CLINGATE_DATA to the folder that holds {0}."
_OPEN_READERS = {
    "mimic-iv-demo": "mimic-iv",
    "eicu-demo": "eicu",
    "challenge-2012": "challenge-2012",
    "diabetes-130": "diabetes-130",
}


def _all_sources() -> Iterator[tuple[str, CohortSource]]:
    for name, (title, credit) in CREDENTIALED.items():
        read = partial(_credentialed, name)
        yield from _by_outcome(name, title, "restricted", credit, _OUTCOMES[name], read)
    for name, reader in _OPEN_READERS.items():
        title, credit = data_sets()[name].title, data_sets()[name].citation
        yield from _by_outcome(name, title, "open", credit, _OUTCOMES[reader], partial(_open, name))
    credit = "; ".join(data_sets()[name].citation for name in ("eicu-demo", "yaib-demo"))
    yield from _by_outcome(
        "eicu-demo-hourly", "eICU demo, hourly", "open", credit, _DEATHS, _hourly_eicu_demo
    )
    for name, twin in TWINS.items():
        fault = ", with labs left in SI units" if twin.unit_error else ""
        title = f"Simulated patients in {CREDENTIALED[twin.database][0]}'s layout{fault}"
        outcomes, read = _OUTCOMES[twin.database], partial(_twin, name)
        yield from _by_outcome(name, title, "simulated", "Simulated by clingate", outcomes, read)


def _by_outcome(
    name: str,
    title: str,
    sensitivity: Sensitivity,
    credit: str,
    outcomes: Mapping[str, Outcome],
    read: Callable[[Task], Extract],
) -> Iterator[tuple[str, CohortSource]]:
    def load(outcome: Outcome) -> Cohort:
        with naming_file_errors():
            cohort = to_cohort(read(outcome.task), outcome)
        # HiRID gives each admission a new patient id, so a DP guarantee covers one stay.
        return replace(cohort, rows_are_patients=True) if name == "hirid" else cohort

    for suffix, outcome in outcomes.items():
        yield name + suffix, CohortSource(title, sensitivity, credit, partial(load, outcome))


@contextmanager
def _if_absent(remedy: str) -> Iterator[None]:
    try:
        yield
    except NotFoundError as error:
        raise InputError(f"{error} {remedy}") from None


def _credentialed(name: str, task: Task) -> Extract:
    with _if_absent(f"Put your download from PhysioNet, or a link to it, at CLINGATE_DATA/{name}."):
        return read_extract(name, data_folder() / name, task)


def _open(name: str, task: Task) -> Extract:
    with _if_absent(_FETCH.format(name)):
        return read_extract(_OPEN_READERS[name], data_folder() / name, task)


def _twin(name: str, task: Task) -> Extract:
    return read_extract(TWINS[name].database, twin_folder(name), task)


def _hourly_eicu_demo(task: Task) -> Extract:
    with _if_absent(_FETCH.format("eicu-demo")):
        native = eicu.locate(data_folder() / "eicu-demo")
    with _if_absent(_FETCH.format("yaib-demo")):
        hourly = locate_tables(data_folder() / "yaib-demo/los/eicu_demo", "a YAIB cohort", ("sta", "dyn"))
    stays: Files = {table: native[table] for table in ("patient", "hospital") if table in native}
    return cached_extract("eicu-hourly", yaib.read_with_eicu_outcomes, {**stays, **hourly}, task)


SOURCES: Mapping[str, CohortSource] = dict(_all_sources())
