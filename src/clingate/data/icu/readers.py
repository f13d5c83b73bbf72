"""The readers by name, and the one way to run them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from clingate.core.errors import InputError, suggest
from clingate.data.icu import challenge, diabetes, eicu, hirid, mimic, yaib
from clingate.data.icu.cache import cached
from clingate.data.icu.engine import Engine, open_engine
from clingate.data.icu.extract import Extract, Task
from clingate.data.icu.layout import Files, naming_file_errors
from clingate.data.open_data.verify import is_published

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
