"""A user's training, holdout and synthetic files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from clingate.core.errors import InputError
from clingate.data.cohort import Feature
from clingate.data.synthetic.dates import holds_dates
from clingate.data.synthetic.identifiers import is_identifier, reused
from clingate.data.synthetic.matching import overlaps
from clingate.data.synthetic.real_rows import RealRows, require_rows
from clingate.data.synthetic.schema import Kind, Schema
from clingate.data.tables import Column, Table, read_table
from clingate.data.tables.categories import nearly_unique
from clingate.data.tables.features import is_mostly_numeric
from clingate.data.tables.frame import Source
from clingate.data.tables.identifiers import identifiers
from clingate.data.tables.numbers import Reading
from clingate.data.tables.selection import Options, Selection, frame_of
from clingate.data.tables.spelling import name_key

_IDENTIFIERS = "Warning: not compared, as they look like identifiers or free text"
_OPTIONS = Options(event="--event", patient="--patient", one_parameter="one file for each parameter")


@dataclass(frozen=True)
class SyntheticFiles:
    """The three files, and which column holds what."""

    train: Source
    holdout: Source
    synthetic: Source
    label: str | None = None
    event: str | None = None
    patient: str | None = None
    secret: str | None = None
    groups: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class ReadFiles(NamedTuple):
    """`notes` say how the files were understood. `leaks` are found in reading them, and block."""

    real: RealRows
    synthetic: pd.DataFrame
    notes: list[str]
    leaks: list[str]


def read_files(files: SyntheticFiles, *, restricted: bool) -> ReadFiles:
    train = read_table(files.train, expect=list(filter(None, [files.label, files.patient, *files.groups])))
    holdout, synthetic = (read_table(path, expect=train.columns) for path in (files.holdout, files.synthetic))
    notes = []
    for path, table in ((files.train, train), (files.holdout, holdout), (files.synthetic, synthetic)):
        require_rows(len(table), str(path))
        notes += [f"{note} ({path.name})" for note in table.notes]

    kinds, left_out = _columns(files, train, synthetic)
    notes += [f"{reason}: {', '.join(names)}." for reason, names in left_out.items()]
    leaks = []
    for name in left_out.get(_IDENTIFIERS, ()):
        sharing = f"synthetic file's '{name}' holds values of the training file"
        match reused(name, train, holdout, synthetic):
            case "beyond chance":
                leaks.append(f"The {sharing}, more than chance explains. Remove the column, or replace them.")
            case "some":
                notes.append(f"Warning: the {sharing}. Unless they only number the rows, remove the column.")
    schema = Schema.of(train, kinds, files.event)
    seen, unseen = schema.read(train), schema.read(holdout)
    if schema.label is not None and seen[schema.label].nunique() < 2:
        raise train.column(schema.label).error("only one outcome occurs. Check that it is the right column.")

    patients = [_patients(table, files.patient) for table in (train, holdout)]
    if (files.patient and patients[1].isin(patients[0]).any()) or overlaps(seen, unseen):
        raise InputError(
            f"{files.holdout}: Some of its patients are also in {files.train}, which would hide copies of "
            "them. The holdout must be patients whom the synthesizer never saw."
        )
    secret = train.find(files.secret) if files.secret else schema.label or list(kinds)[-1]
    if secret not in kinds:
        raise train.column(secret).error("it is not among the columns compared, so it cannot be the secret.")
    features = tuple(
        Feature(name, "category" if kind == "category" else "number")
        for name, kind in kinds.items()
        if kind != "outcome"
    )
    selection, identifying = Selection(holdout, _OPTIONS), [files.patient]
    levels = {name: selection.levels(name, identifying=identifying) for name in files.groups}
    groups = frame_of(levels, len(holdout))
    real = RealRows(schema, seen, unseen, patients[0], patients[1], groups, features, secret, restricted)
    return ReadFiles(real, schema.read(synthetic), notes, leaks)


def _columns(
    files: SyntheticFiles, train: Table, synthetic: Table
) -> tuple[dict[str, Kind], dict[str, list[str]]]:
    """The kind of each column to compare, and the other columns by reason.

    A column that a copier need only renumber or relabel, such as an id, would hide every copy.
    """
    label, patient = (name and train.find(name) for name in (files.label, files.patient))
    excluded = {name_key((synthetic if synthetic.has(name) else train).find(name)) for name in files.exclude}
    kinds: dict[str, Kind] = {}
    left_out: dict[str, list[str]] = {}
    for name in train.columns:
        if name == label:
            kinds[name] = "outcome"
            continue
        if name_key(name) in excluded:
            reason = "Warning: not checked, as they were excluded"
        elif not synthetic.has(name):
            reason = "Not compared, as the synthetic file lacks them"
        elif _is_constant(column := train.column(name)):
            reason = "Not compared, as they are constant in the training file"
        elif name == patient or (kind := _kind(column)) is None:
            reason = _IDENTIFIERS
        else:
            kinds[name] = kind
            continue
        left_out.setdefault(reason, []).append(name)
    if len(kinds) < 2:
        raise InputError(
            f"{files.synthetic} and {files.train} have fewer than two columns that can be compared. "
            "Check that their headers match."
        )
    if extra := [name for name in synthetic.columns if not train.has(name)]:
        left_out["Warning: not checked, as only the synthetic file has them"] = extra
    return kinds, left_out


def _is_constant(column: Column) -> bool:
    return len(column.values) == 1 or bool(Reading.of(column.values).missing.all())


def _kind(column: Column) -> Kind | None:
    """None for an identifier or free text."""
    if holds_dates(column):
        return "date"
    if is_identifier(column):
        return None
    if is_mostly_numeric(column):
        return "number"
    return None if nearly_unique(column) else "category"


def _patients(table: Table, name: str | None) -> pd.Series:
    if name is None:
        return pd.Series(np.arange(len(table)).astype(str), dtype=object)
    found = identifiers(table.column(name))
    if (missing := pd.isna(found)).any():
        raise table.column(name).error("the patient is missing. Fill it in, or remove the row.", missing)
    return pd.Series(found, dtype=object)
