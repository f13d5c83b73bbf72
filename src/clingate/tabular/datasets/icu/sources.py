"""The hospital data sets that a scenario can name, and making a labelled cohort of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from clingate.core.errors import InputError, suggest
from clingate.core.files import data_folder
from clingate.core.vocabulary import Sensitivity
from clingate.io.folders import Files, NotFoundError, locate_tables, naming_file_errors
from clingate.io.open_data import data_sets, is_published
from clingate.tabular.cohort import Cohort, CohortSource, Feature
from clingate.tabular.datasets.icu import challenge, diabetes, eicu, hirid, mimic, yaib
from clingate.tabular.datasets.icu import concepts as coding
from clingate.tabular.datasets.icu.concepts import concepts
from clingate.tabular.datasets.icu.extract import Extract, Task, cached
from clingate.tabular.datasets.icu.simulated import TWINS, twin_folder
from clingate.tabular.datasets.icu.sql import Engine, open_engine

# The readers by name, and the one way to run them.

Read = Callable[[Engine, Files, Task], Extract]


@dataclass(frozen=True)
class Reader:
    name: str
    locate: Callable[[Path], Files]
    read: Read
    # The first is the default.
    tasks: tuple[Task, ...]
    # The tables that say who is in the data, and by which a public copy is recognised.
    rosters: tuple[str, ...]

    def task_named(self, name: str | None) -> Task:
        for task in self.tasks:
            if name in (task, None):
                return task
        raise InputError(f"{self.name} has no task '{name}'. Choose from: {', '.join(self.tasks)}.")


_BOTH: tuple[Task, ...] = ("mortality", "readmission")
READERS: Mapping[str, Reader] = {
    reader.name: reader
    for reader in (
        Reader("mimic-iv", mimic.locate, mimic.read, _BOTH, ("icustays", "patients", "admissions")),
        Reader("eicu", eicu.locate, eicu.read, _BOTH, ("patient",)),
        Reader("hirid", hirid.locate, hirid.read, ("mortality",), ("general_table",)),
        Reader(
            "challenge-2012",
            challenge.locate,
            challenge.read,
            ("mortality",),
            ("Outcomes-a", "Outcomes-b", "Outcomes-c"),
        ),
        Reader("yaib", yaib.locate, yaib.read, ("mortality",), ("sta", "outc")),
        Reader("diabetes-130", diabetes.locate, diabetes.read, ("readmission",), ("diabetic_data",)),
    )
}


def reader_named(name: str) -> Reader:
    if name not in READERS:
        raise InputError(f"There is no reader '{name}'. {suggest(name, READERS)}")
    return READERS[name]


def cached_extract(name: str, read: Read, files: Files, task: Task) -> Extract:
    def build() -> Extract:
        with open_engine() as engine:
            return read(engine, files, task)

    return cached(f"{name}-{task}", files, build)


def read_extract(database: str, path: Path, task: str | None = None) -> Extract:
    """The cohort table of the database at `path`, from the cache if it is there."""
    reader = reader_named(database)
    chosen = reader.task_named(task)
    with naming_file_errors():
        return cached_extract(database, reader.read, reader.locate(path), chosen)


def is_open_data(database: str, path: Path) -> bool:
    """Whether the patients at `path` are those of a published open data set."""
    reader = reader_named(database)
    with naming_file_errors():
        files = reader.locate(path)
        return all(is_published(file) for table in reader.rosters for file in files.get(table, ()))


# Make a labelled Cohort of an extract and one of its outcomes.


@dataclass(frozen=True)
class Outcome:
    words: str
    column: str
    task: Task


HOSPITAL_DEATH = Outcome("hospital death", "hospital_death", "mortality")
ICU_DEATH = Outcome("ICU death", "icu_death", "mortality")
ICU_READMISSION = Outcome("ICU readmission within 72 hours", "readmitted", "readmission")
HOSPITAL_READMISSION = Outcome("hospital readmission within 30 days", "readmitted", "readmission")


def to_cohort(extract: Extract, outcome: Outcome) -> Cohort:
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
    groups = {"sex": _text(table["sex"]), "age_band": _text(coding.age_band(table["age"]))}
    for columns, name in ((rows, "site"), (groups, "race")):
        if table[name].notna().any():
            columns[name] = _text(table[name])
    # Every reader's numbers are floats already, so they are taken as one block.
    inputs = table[[feature.name for feature in features]].assign(
        **{feature.name: _text(table[feature.name]) for feature in features if feature.levels}
    )
    return Cohort(
        outcome.words,
        features,
        pd.DataFrame(rows),
        inputs,
        pd.DataFrame(groups),
        flow,
        extract.notes,
        implausible,
    )


def _features(extract: Extract) -> tuple[Feature, ...]:
    measured = (
        Feature(column, concept.kind, concept.usual, concept.log, concept=concept.name)
        for concept in concepts().values()
        if concept.name in extract.supplied
        for column in concept.columns
    )
    return (
        Feature("age", "number", (18.0, 95.0)),
        Feature("sex", "category", levels=coding.SEXES),
        *measured,
        *(feature for feature in diabetes.FEATURES if feature.name in extract.table),
    )


def _text(column: pd.Series) -> pd.Series:
    """Python strings and None, which behave alike in pandas 2 and 3."""
    return column.astype("string").astype(object).where(column.notna(), None)


# The hospital data sets that a scenario can name.

_DEATHS = {"": HOSPITAL_DEATH, ":icu_death": ICU_DEATH}
# Reader -> the suffix of a source's name -> its outcome.
_OUTCOMES: Mapping[str, Mapping[str, Outcome]] = {
    "mimic-iv": _DEATHS | {":readmission": ICU_READMISSION},
    "eicu": _DEATHS | {":readmission": ICU_READMISSION},
    "hirid": {"": ICU_DEATH, ":icu_death": ICU_DEATH},
    "challenge-2012": {"": HOSPITAL_DEATH},
    "diabetes-130": {"": HOSPITAL_READMISSION},
}
CREDENTIALED = {
    "mimic-iv": ("MIMIC-IV", "Johnson et al. 2023; PhysioNet credentialed access"),
    "eicu": ("eICU", "Pollard et al. 2018; PhysioNet credentialed access"),
    "hirid": ("HiRID", "Faltys et al. 2021; PhysioNet credentialed access"),
}
_OPEN_READERS = {
    "mimic-iv-demo": "mimic-iv",
    "eicu-demo": "eicu",
    "challenge-2012": "challenge-2012",
    "diabetes-130": "diabetes-130",
}


def _all_sources() -> Iterator[tuple[str, CohortSource]]:
    for name, (title, credit) in CREDENTIALED.items():
        yield from _family(name, title, "restricted", credit, _OUTCOMES[name], partial(_credentialed, name))
    for name, reader in _OPEN_READERS.items():
        title = data_sets()[name].title
        yield from _family(name, title, "open", _credit(name), _OUTCOMES[reader], partial(_open, name))
    credit = f"{_credit('eicu-demo')}; {_credit('yaib-demo')}"
    yield from _family("eicu-demo-hourly", "eICU demo, hourly", "open", credit, _DEATHS, _hourly_eicu_demo)
    for name, twin in TWINS.items():
        fault = ", with labs left in SI units" if twin.unit_error else ""
        title = f"Simulated patients in {CREDENTIALED[twin.database][0]}'s layout{fault}"
        outcomes = _OUTCOMES[twin.database]
        yield from _family(name, title, "simulated", "Simulated by clingate", outcomes, partial(_twin, name))


def _family(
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


def _credit(name: str) -> str:
    return data_sets()[name].citation


@contextmanager
def _if_absent(remedy: str) -> Iterator[None]:
    try:
        yield
    except NotFoundError as error:
        raise InputError(f"{error} {remedy}") from None


def _fetch_advice(name: str) -> str:
    return f"Run `clingate data fetch {name}`, or set CLINGATE_DATA to the folder that holds {name}."


def _credentialed(name: str, task: Task) -> Extract:
    with _if_absent(f"Put your download from PhysioNet, or a link to it, at CLINGATE_DATA/{name}."):
        return read_extract(name, data_folder() / name, task)


def _open(name: str, task: Task) -> Extract:
    with _if_absent(_fetch_advice(name)):
        return read_extract(_OPEN_READERS[name], data_folder() / name, task)


def _twin(name: str, task: Task) -> Extract:
    return read_extract(TWINS[name].database, twin_folder(name), task)


def _hourly_eicu_demo(task: Task) -> Extract:
    with _if_absent(_fetch_advice("eicu-demo")):
        native = eicu.locate(data_folder() / "eicu-demo")
    with _if_absent(_fetch_advice("yaib-demo")):
        hourly = locate_tables(data_folder() / "yaib-demo/los/eicu_demo", "a YAIB cohort", ("sta", "dyn"))
    stays: Files = {table: native[table] for table in ("patient", "hospital") if table in native}
    return cached_extract("eicu-hourly", yaib.read_with_eicu_outcomes, {**stays, **hourly}, task)


class _Sources(Mapping[str, CohortSource]):
    """Built when first used, so that importing this module reads no file."""

    @cached_property
    def _by_name(self) -> dict[str, CohortSource]:
        return dict(_all_sources())

    def __getitem__(self, name: str) -> CohortSource:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)


SOURCES: Mapping[str, CohortSource] = _Sources()
