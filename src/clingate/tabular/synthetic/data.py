"""The real rows that synthetic ones are judged against, and reading a user's files of both."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clingate.core.about import extended, warning
from clingate.core.advice import advised
from clingate.core.errors import InputError, option
from clingate.io.clinical import holds_codes, is_mostly_numeric, measurement_notes
from clingate.io.dates import holds_dates
from clingate.io.formats import Source, read_table
from clingate.io.guessing import names_patients
from clingate.io.identifying import identifies
from clingate.io.other_sheets import unchecked_sheets
from clingate.io.outcome import outcome_notes
from clingate.io.selection import Options, Selection, frame_of
from clingate.io.table import Column, Table, name_key
from clingate.io.values import Reading, identifiers, nearly_unique, numbers
from clingate.tabular.cohort import Cohort, Feature
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.overlap import is_discrete, numbers_the_rows
from clingate.tabular.synthetic.real_identifiers import known_values, reused
from clingate.tabular.synthetic.schema import Kind, Schema, overlaps, table_of
from clingate.tabular.synthetic.target import Outcomes, Target, outcome_columns

_LEAST_ROWS = 50
_MOST_LEVELS_NAMED = 20
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Names are matched by their last word, so that `iv_fluid` and `uric_acid` are measurements.
_AN_ID = re.compile(r"id|mrn|patient|subject|\w*(?:patient|subj|subject|stay|visit|encounter|record|adm)id")
_PERHAPS_AN_ID = re.compile(r"nbr|number|key")
_FEW_VALUES = 20
_ROWS_FOR_EACH_ID = 10
_NEARLY_UNIQUE = 0.5


_IDENTIFIERS = warning("not compared, as they look like identifiers or free text")
_ONLY_REAL = "Not compared, as the synthetic file lacks them"
_ONLY_SYNTHETIC = warning("not checked, as only the synthetic file has them")


@dataclass(frozen=True, repr=False, eq=False)
class RealRows:
    """The real rows that synthetic ones are judged against.

    `train` is what the synthesizer saw and `holdout` what it did not, both as `schema` reads them. `groups`
    and `sites` are aligned with `holdout`. `features` are the inputs of the model that measures utility, and
    `secret` is the column that the inference attack guesses. `quasi` are those that an attacker is likely to
    know. With no holdout, `holdout` has no rows.
    """

    schema: Schema
    train: pd.DataFrame
    holdout: pd.DataFrame
    train_patients: pd.Series
    holdout_patients: pd.Series
    groups: pd.DataFrame
    features: tuple[Feature, ...]
    secret: str
    restricted: bool
    sites: pd.Series | None = None
    quasi: tuple[str, ...] = ()
    # What the model of utility predicts, if there is an outcome and a holdout.
    outcomes: Outcomes | None = None

    @property
    def first_rows(self) -> pd.DataFrame:
        """One training row for each patient, for the counts that decide what may be shown."""
        return self.train[~self.train_patients.duplicated()]

    def may_show_values(self, name: str) -> bool:
        """Whether a column's values may be shown. One of many levels may be an undeclared identifier."""
        column = self.train[name]
        return not (self.restricted and is_discrete(column) and column.nunique() > _MOST_LEVELS_NAMED)


def require_rows(rows: int, source: str) -> None:
    """Refuse a table that is too small to compare."""
    if rows < _LEAST_ROWS:
        raise InputError(f"{source} has fewer than {_LEAST_ROWS} rows, too few to compare.")


def as_one_table(cohort: Cohort) -> pd.DataFrame:
    """Give the inputs, and last the outcome's columns."""
    return cohort.inputs.assign(**outcome_columns(cohort))


def real_rows_of(
    train: Cohort, holdout: Cohort, secret: str | None, *, restricted: bool, quasi: Sequence[str] = ()
) -> RealRows:
    """Read a cohort's two sides as tables, without the features that are constant in training."""
    frame, target = as_one_table(train), Target.of_cohort(train)
    features = [feature for feature in train.features if frame[feature.name].nunique(dropna=False) > 1]
    if not features:
        raise InputError("Every feature is constant in the training rows.")
    kinds: dict[str, Kind] = {f.name: "category" if f.kind == "category" else "number" for f in features}
    table, unseen = table_of(frame, "The training set"), table_of(as_one_table(holdout), "The holdout")
    schema = Schema.of(table, kinds | target.columns)
    return RealRows(
        schema,
        schema.read(table),
        schema.read(unseen),
        train.rows["patient"],
        holdout.rows["patient"],
        holdout.groups,
        tuple(replace(feature, levels=None) for feature in features),
        secret or target.label,
        restricted,
        holdout.rows.get("site"),
        tuple(dict.fromkeys(quasi)),
        Outcomes(target, target.read(table)[0], target.read(unseen)[0]),
    )


@dataclass(frozen=True)
class SyntheticFiles:
    """The files, and which column holds what."""

    train: Source
    holdout: Source | None
    synthetic: Source
    label: str | None = None
    event: str | None = None
    patient: str | None = None
    secret: str | None = None
    groups: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    risk_factors: tuple[str, ...] = ()
    analyses: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    quasi: tuple[str, ...] = ()
    outcome: OutcomeSettings = field(default_factory=OutcomeSettings)


class ReadFiles(NamedTuple):
    """What the files hold. `notes` say how they were understood, and `leaks` found in them block."""

    real: RealRows
    synthetic: pd.DataFrame
    notes: list[str]
    leaks: list[str]
    # The training and the synthetic table with all their columns, for the user's analyses and rules.
    as_given: tuple[Table, Table]
    target: Target | None
    # The column that names the patient, as given or as it was recognised.
    patient: str | None


def read_files(files: SyntheticFiles, *, restricted: bool) -> ReadFiles:
    """Read the tables, choose the columns to compare, and refuse a holdout that is not one."""
    train = read_table(files.train, expect=list(filter(None, [files.label, files.patient, *files.groups])))
    nobody = train.take(np.zeros(len(train), bool))
    holdout = nobody if files.holdout is None else read_table(files.holdout, expect=train.columns)
    synthetic = read_table(files.synthetic, expect=train.columns)
    train = train.with_categories(files.categories)
    holdout, synthetic = (
        table.with_categories(filter(table.has, files.categories)) for table in (holdout, synthetic)
    )
    notes = []
    for path, table in ((files.train, train), (files.holdout, holdout), (files.synthetic, synthetic)):
        if path is not None:
            require_rows(len(table), str(path))
            notes += [extended(note, f"({path.name})") for note in table.notes]
    if files.patient is None and (likely := _likely_patient(files, train, holdout)):
        files = replace(files, patient=likely)
        notes.append(
            advised(
                f"'{likely}' was taken to name the patient.", f"If it does not, use {option('--exclude')}."
            )
        )

    target = Target.of_table(train, files.label, files.event, files.outcome)
    of_outcome, outcomes = target.columns if target else {}, None
    if target is not None and len(holdout):
        trained_on, remarks = target.read(train)
        outcomes = Outcomes(target, trained_on, target.read(holdout)[0])
        notes += remarks
    kinds, left_out = _columns(files, train, holdout, synthetic, of_outcome)
    notes += [type(reason)(f"{reason}: {', '.join(names)}.") for reason, names in left_out.items()]
    doubts, leaks = unchecked_sheets(files.synthetic, synthetic)
    notes += doubts
    notes += _unmatched_identifiers(synthetic, left_out.get(_ONLY_SYNTHETIC, ()))
    for name, real_name in _identifier_pairs(left_out, train, holdout, synthetic):
        sharing = f"synthetic file's '{name}' holds values of the training file"
        sharing += "" if name == real_name else f"'s '{real_name}'"
        match reused(known_values(synthetic, name), real_name, train, holdout):
            case "beyond chance":
                codes = f"If it holds codes, such as diagnoses, give it as {option('--category')}."
                leaks.append(f"The {sharing}, more than chance explains. Remove or replace them. {codes}")
            case "some":
                notes.append(warning(f"the {sharing}. Unless they only number the rows, remove the column."))
    for name, kind in kinds.items():
        if kind == "number":
            notes += measurement_notes(name, train.column(name))
        elif kind == "outcome":
            notes += outcome_notes(train.column(name))
    schema = Schema.of(train, kinds, files.event).timed_like(train, synthetic)
    seen = schema.read(train)
    unseen = schema.read(holdout) if len(holdout) else seen[:0]
    if schema.label is not None and seen[schema.label].nunique() < 2:
        raise train.column(schema.label).error("only one outcome occurs. Check that it is the right column.")

    patients = [_patients(train, files.patient, "train"), _patients(holdout, files.patient, "holdout")]
    by_name = files.patient and patients[1].isin(patients[0]).any()
    if by_name or overlaps(seen, unseen):
        raise InputError(
            f"{files.holdout}: Some of its patients are also in {files.train}, which would hide copies of "
            "them. The holdout must be patients whom the synthesizer never saw."
            + (f" They were matched by '{files.patient}'." if by_name else "")
        )
    secret = train.find(files.secret) if files.secret else list(of_outcome or kinds)[-1]
    if secret not in kinds:
        raise train.column(secret).error("it is not among the columns compared, so it cannot be the secret.")
    quasi = tuple(dict.fromkeys(map(train.find, files.quasi)))
    for name in (name for name in quasi if name not in kinds):
        raise train.column(name).error("it is not among the columns compared, so it is no quasi-identifier.")
    features = tuple(
        Feature(name, "category" if kind == "category" else "number")
        for name, kind in kinds.items()
        if name not in of_outcome
    )
    if outcomes is not None and not features:
        raise InputError(f"{files.train} has no column to predict the outcome from.")
    options = Options(option("--event"), option("--patient"), "one table for each parameter")
    selection = Selection(holdout, options)
    levels = {name: selection.levels(name, identifying=[files.patient]) for name in files.groups}
    groups = frame_of(levels, len(holdout))
    real = RealRows(
        schema,
        seen,
        unseen,
        patients[0],
        patients[1],
        groups,
        features,
        secret,
        restricted,
        None,
        quasi,
        outcomes,
    )
    return ReadFiles(real, schema.read(synthetic), notes, leaks, (train, synthetic), target, files.patient)


def _likely_patient(files: SyntheticFiles, train: Table, holdout: Table) -> str | None:
    """Find a column that is named like patients, and whose values repeat within or between the real tables.

    Other visits of training patients would pass for a holdout, and hide every leak of them.
    """
    declared = {name_key(name) for name in (*files.exclude, *files.categories)}
    for name in train.columns:
        if not names_patients(name) or name_key(name) in declared or not holdout.has(name):
            continue
        seen, unseen = (known_values(table, name) for table in (train, holdout))
        shared = not seen.isdisjoint(unseen)
        if len(seen) <= _FEW_VALUES or (shared and numbers_the_rows(seen) and numbers_the_rows(unseen)):
            continue
        if shared or pd.Series(identifiers(train.column(name))).dropna().duplicated().any():
            return name
    return None


def _columns(
    files: SyntheticFiles, train: Table, holdout: Table, synthetic: Table, of_outcome: dict[str, Kind]
) -> tuple[dict[str, Kind], dict[str, list[str]]]:
    """The kind of each column to compare, and the other columns by reason.

    A column that a copier need only renumber or relabel, such as an id, would hide every copy.
    """
    patient = files.patient and train.find(files.patient)
    excluded = {name_key((synthetic if synthetic.has(name) else train).find(name)) for name in files.exclude}
    kinds: dict[str, Kind] = {}
    left_out: dict[str, list[str]] = {}
    for name in train.columns:
        if name in of_outcome:
            kinds[name] = of_outcome[name]
            continue
        if name_key(name) in excluded:
            reason: str = warning("not checked, as they were excluded")
        elif not synthetic.has(name):
            reason = _ONLY_REAL
        elif _is_constant(column := train.column(name)):
            reason = "Not compared, as they are constant in the training file"
        elif name == patient or (kind := _kind(column, holdout)) is None:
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
        left_out[_ONLY_SYNTHETIC] = extra
    new = [name for name in extra if name_key(name) not in excluded]
    _refuse_renamed(map(train.column, left_out.get(_ONLY_REAL, ())), map(synthetic.column, new), holdout)
    return kinds, left_out


def _refuse_renamed(real: Iterable[Column], invented: Iterable[Column], holdout: Table) -> None:
    """Refuse columns of one kind that each file has alone, since new headers would hide every copy."""
    kinds = [
        {column.name: _kind(column, holdout) for column in side if not _is_constant(column)}
        for side in (real, invented)
    ]
    if alike := set(kinds[0].values()) & set(kinds[1].values()) - {None}:
        old, new = (", ".join(f"'{name}'" for name in side if side[name] in alike) for side in kinds)
        raise InputError(
            f"Only the training file has {old}, and only the synthetic file has {new}. If a column was "
            f"renamed, give it one name in both. If not, give the new ones as {option('--exclude')}."
        )


def _identifier_pairs(
    left_out: dict[str, list[str]], train: Table, holdout: Table, synthetic: Table
) -> Iterator[tuple[str, str]]:
    """Pair each synthetic column of identifiers with the real ones whose values it may hold."""
    yield from ((name, name) for name in left_out.get(_IDENTIFIERS, ()))
    for name in left_out.get(_ONLY_SYNTHETIC, ()):
        column = synthetic.column(name)
        # Identifiers that only some rows have would pass for a measurement or a category.
        filled = column.counts()[~Reading.of(column.values).missing]
        if _kind(column, holdout) is None or len(filled) > _NEARLY_UNIQUE * filled.sum():
            yield from ((name, real) for real in train.columns if _kind(train.column(real), holdout) is None)


def _unmatched_identifiers(synthetic: Table, names: Iterable[str]) -> Iterator[str]:
    """Warn of direct identifiers that the real tables have no column to compare with."""
    rows = np.arange(len(synthetic))
    if direct := [name for name in names if identifies(synthetic.column(name), rows)]:
        listed = ", ".join(direct)
        yield warning(f"these look like direct identifiers, and are not shown to be invented: {listed}.")


def _is_constant(column: Column) -> bool:
    return len(column.values) == 1 or bool(Reading.of(column.values).missing.all())


def _kind(column: Column, holdout: Table) -> Kind | None:
    """Give the kind of a training column, or None for an identifier or free text."""
    # OMOP's codes are numbers, under names that end as those of identifiers do.
    if column.is_category or name_key(column.name).endswith("conceptid"):
        return "category"
    if holds_dates(column):
        return "date"
    if _is_identifier(column):
        return None
    # A rare code with a letter may occur only in the holdout.
    if holds_codes(column) or (holdout.has(column.name) and holds_codes(holdout.column(column.name))):
        return "category"
    if is_mostly_numeric(column):
        return "number"
    return None if nearly_unique(column) else "category"


def _patients(table: Table, name: str | None, side: str) -> pd.Series:
    """Each row's patient. A row that names none is a patient of its own."""
    rows = pd.Series(np.arange(len(table)).astype(str), dtype=object)
    if name is None:
        return rows
    patients = pd.Series(identifiers(table.column(name)), dtype=object)
    return patients.where(patients.notna(), f"{side} row #" + rows)


def _is_identifier(column: Column) -> bool:
    distinct, rows = len(column.values), len(column.codes)
    numeric, last = is_mostly_numeric(column), ["", *_WORD.findall(column.name)][-1].lower()
    if distinct <= _FEW_VALUES or (numeric and _has_fractions(column)):
        return False
    perhaps = _PERHAPS_AN_ID.fullmatch(last) and distinct > rows / _ROWS_FOR_EACH_ID
    return bool(_AN_ID.fullmatch(last) or perhaps or (numeric and distinct == rows))


def _has_fractions(column: Column) -> bool:
    numeric = pa.array(Reading.of(column.values).numeric)
    return bool((numbers(replace(column, values=pc.if_else(numeric, column.values, ""))) % 1 > 0).any())
