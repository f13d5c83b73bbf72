"""A user's own cohort table, as a scenario describes it under `data`, and its model inputs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from clingate.core.about import warning
from clingate.core.advice import advised
from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import InputError
from clingate.core.record import ConfigModel, Text
from clingate.core.vocabulary import Sensitivity
from clingate.io.clinical import holds_codes, is_mostly_numeric, measurement_notes, measurements, without_unit
from clingate.io.filters import Filters, Range, row_filter, rows_with
from clingate.io.folders import locate
from clingate.io.joins import Join
from clingate.io.selection import Options, Selection, frame_of
from clingate.io.table import MISSING_WORDS, Column, Table, tidy, value_key
from clingate.io.values import (
    Reading,
    Texts,
    categories,
    has_percent_signs,
    nearly_unique,
    refuse_shared_patients,
)
from clingate.stats.survival import EVENT
from clingate.tabular.cohort import Cohort, Feature
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.outcomes.binary import BINARY
from clingate.tabular.outcomes.kinds import kind_of, yaml_key
from clingate.tabular.outcomes.settings import WEIGHT, OutcomeSettings, read_weights
from clingate.tabular.overlap import ids_in, likely_patients, repeats_rows

_SUSPECT_AUROC = 0.95
_SUSPECT_CORRELATION = 0.95
_MOST_NUMERIC_CODES = 50

_OPTIONS = Options(event="`event`", patient="`patient`", one_parameter="`where: {PARAMCD: VALUE}`")
_SLIVER = 0.1
_NO_PATIENT = warning(
    "no patient column is named, so each row counts as one patient. If patients repeat, scores "
    "are flattered and intervals too narrow."
)
# What pandas and R call a saved row index.
_INDEX_COLUMN = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__|\.\.\.1")


def as_list(given: object) -> object:
    """Let one value stand for a list of it."""
    return given if isinstance(given, list | tuple) else [given]


class OwnJoin(ConfigModel):
    """Another file, whose columns are added to the rows that have the same key.

    Parameters
    ----------
    file
        The table, in any format.
    on
        The column that is the key, or a list of such columns.
    sheet
        The sheet of a workbook.
    """

    file: str
    on: Annotated[tuple[Text, ...], BeforeValidator(as_list), Field(min_length=1)]
    sheet: Text | None = None


class OwnTable(ConfigModel):
    """A cohort's file, and which column holds what.

    Parameters
    ----------
    file
        The table, in any format. `~` and `$VARIABLES` are expanded.
    label
        The column of the outcome.
    event
        The label's value for an event, unless that is 1, yes or true.
    outcome
        What the event is, in words. Sites are compared only if it is the same. Default: the label's name.
    kind
        The kind of outcome: `binary` (the default), `survival`, `regression` or `multiclass`.
    time
        The column of the time of the event or of censoring. It implies `survival`.
    competing
        The label's value, or list of values, for a competing event.
    classes
        For `multiclass`, the list of classes.
    weight
        The column of sampling weights. They apply to the metrics and not to training.
    patient
        The column that names the patient. Without it, each row counts as a patient, and reports warn of that.
    id
        The column that names each row. A file of predictions is matched by it.
    site
        The column of the hospital or centre.
    split
        A column that says `train` or `test`. A patient on both sides is refused. Default: a random split by
        patient.
    test_from
        A date or a number at which `split`, then a column of dates or numbers, is cut. Earlier rows train,
        and the rest test. The later rows of a patient who also has earlier ones are left out and counted.
    where
        Filters that a row must meet, as in `{ITTFL: Y, ARM: [A, B]}` or `[ITTFL=Y, AGE>=65]`.
    join
        Tables whose columns to add, as in `[{file: adsl.xpt, on: USUBJID}]`.
    features
        The model's inputs. Default: every column with no other role, except saved row indexes and empty
        columns.
    exclude
        Columns to leave out of the features.
    labs
        The features that are laboratory values.
    categories
        The columns that hold codes, whatever they look like.
    ranges
        The usual range of each number, as in `{age: [18, 90]}`, from public knowledge and not from the rows.
        A label that is a number may have one too.
    levels
        The levels of each category, as in `{sex: [F, M]}`, also from public knowledge.
    sheet
        The sheet of a workbook.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    title
        The data's name in reports.
    """

    file: str
    label: Text
    event: Text | None = None
    outcome: Text | None = None
    kind: Text | None = None
    time: Text | None = None
    competing: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()
    classes: tuple[Text, ...] = ()
    weight: Text | None = None
    patient: Text | None = None
    id: Text | None = None
    site: Text | None = None
    split: Text | None = None
    test_from: Text | None = None
    where: Filters = ()
    join: Annotated[tuple[OwnJoin, ...], BeforeValidator(as_list)] = ()
    features: tuple[Text, ...] | None = None
    exclude: tuple[Text, ...] = ()
    labs: tuple[Text, ...] = ()
    categories: tuple[Text, ...] = ()
    ranges: dict[Text, tuple[FiniteFloat, FiniteFloat]] = {}
    levels: dict[Text, tuple[Text, ...]] = {}
    sheet: Text | None = None
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None

    @field_validator("file", mode="before")
    @classmethod
    def _one_file(cls, value: object) -> object:
        if isinstance(value, list | tuple | dict):
            raise ValueError("name one file here, and any others under `join`")
        return value

    @field_validator("test_from")
    @classmethod
    def _a_date_or_a_number(cls, start: str | None) -> str | None:
        if start is not None and not isinstance(row_filter(f"split>={start}")[1], Range):
            raise ValueError("give a date such as 2024-01-31, or a number such as a year")
        return start

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.test_from is not None and self.split is None:
            raise ValueError("`test_from` needs `split`: the column of dates")
        for name, (low, high) in self.ranges.items():
            if low >= high:
                raise ValueError(f"the range of '{name}' must be [low, high], with low below high")
        for name, levels in self.levels.items():
            if name in self.ranges or name in self.labs:
                raise ValueError(f"'{name}' has `levels`, so it cannot be under `ranges` or `labs` too")
            if not levels or len({level.strip().casefold() for level in levels}) < len(levels):
                raise ValueError(f"the levels of '{name}' must be a list of different values")
        for name in self.categories:
            if name in self.ranges or name in self.labs:
                raise ValueError(f"'{name}' is under `categories`, so it cannot be under `ranges` or `labs`")
        return self

    @property
    def settings(self) -> OutcomeSettings:
        """What the table says of its outcome."""
        return OutcomeSettings(
            self.kind, self.time, competing=self.competing, classes=self.classes, weight=self.weight
        )

    def role_columns(self) -> list[str]:
        """The columns that say something about a row, and so are not features."""
        named = (
            self.label,
            self.time,
            self.weight,
            self.patient,
            self.id,
            self.site,
            self.split,
            *(name for name, _ in self.where),
            *(key.partition("=")[0].strip() for join in self.join for key in join.on),
        )
        return [name for name in named if name is not None]


def load_own_cohort(
    spec: OwnTable, groups: Sequence[str], root: Path, kind: OutcomeKind[Any] = BINARY
) -> Cohort:
    """Read the cohort. A relative `file` starts from `root`."""
    expect = [*spec.role_columns(), *groups, *(spec.features or ())]
    path, joins = locate(spec.file, root), [Join(locate(j.file, root), j.on, j.sheet) for j in spec.join]
    selection = Selection.read(
        path, expect, _OPTIONS, spec.sheet, spec.categories, where=spec.where, joins=joins
    )
    # Another site may have other names for its columns.
    own = {name: getattr(spec.settings, name) for name in ("time", "competing", "weight")}
    kind = kind_of(replace(kind.settings, **own), yaml_key)
    kind.read_outcome(selection, spec.label, spec.event, ())
    selection.read_identifiers(spec.id, spec.patient)
    selection.drop_missing(*kind.columns, "id", "patient")
    if spec.split is not None and spec.test_from is not None:
        _split_by_date(selection, spec.split, spec.test_from)
    else:
        selection.read_split(spec.split)
    read_weights(selection, kind.settings)

    ids = selection.rows["id"] if spec.id is not None else selection.row_numbers()
    patients = selection.rows.get("patient", ids)
    rows: dict[str, NDArray[Any]] = {"id": ids, "patient": patients}
    rows |= {role: selection.rows[role] for role in (*kind.columns, WEIGHT) if role in selection.rows}
    rows["label"] = rows["label"].astype(kind.label_type)
    labels = kind.dichotomy(frame_of(rows, len(ids)))
    identifying = (spec.id, spec.patient)
    if spec.site is not None:
        rows["site"] = selection.levels(spec.site, identifying=identifying)
    if spec.split is not None:
        rows["split"] = selection.rows["split"]
        refuse_shared_patients(selection.table.column(spec.split), rows["split"], patients)
    levels = {name: selection.levels(name, identifying=identifying) for name in groups}
    if spec.patient is None:
        selection.notes.append(_NO_PATIENT)
    ranges = {selection.table.find(name): usual for name, usual in spec.ranges.items()}
    is_number = kind.settings.name == "regression"
    label_range = ranges.pop(selection.table.find(spec.label), None) if is_number else None
    features, inputs = _read_features(spec, selection, ranges)
    event_times = np.where(rows["label"] == EVENT, rows["time"], np.nan) if "time" in rows else None
    warnings = filter(None, (_leakage_warning(*feature, labels, event_times) for feature in inputs.items()))
    cohort = Cohort(
        outcome=spec.outcome or spec.label + ("" if spec.event is None else f" = {spec.event}"),
        features=features,
        rows=frame_of(rows, len(ids)),
        inputs=frame_of(inputs, len(ids)),
        groups=frame_of(levels, len(ids)),
        flow=selection.flow,
        notes=(*selection.notes, *warnings),
        rows_are_patients=spec.patient is None,
        likely_patients=ids_in(likely_patients(selection.table), len(ids)) if spec.patient is None else None,
        kind=kind,
        label_range=label_range,
    )
    if spec.split is not None:
        records, in_test = cohort.records(), rows["split"] == "test"
        if repeats_rows(records[~in_test], records[in_test]):
            raise selection.table.column(spec.split).error(
                "test rows repeat training rows, more than chance explains, which flatters every score. "
                "Put all of a patient's rows on one side."
            )
    return cohort


def _split_by_date(selection: Selection, name: str, start: str) -> None:
    """Train on the rows before `start`, and test on the later rows of patients who are new since then."""
    column = selection.table.column(name)
    before, later = (rows_with(column, Range(((sign, start),))) for sign in ("<", ">="))
    if not (before.any() and later.any()):
        raise column.error("the split needs rows before `test_from` and rows from it on. Check that date.")
    selection.rows["split"] = np.array([None, "train", "test"])[before + 2 * later]
    selection.drop_missing("split")
    selection.notes.append(f"Training rows have '{name}' before {start}, and test rows have it from then on.")
    if "patient" in selection.rows:
        patients, in_test = pd.Series(selection.rows["patient"]), selection.rows["split"] == "test"
        returning = in_test & patients.isin(patients[~in_test]).to_numpy()
        if np.array_equal(returning, in_test):
            raise column.error(
                "every patient from `test_from` on was also seen before, so none is left to test."
            )
        selection.keep(~returning, "later row of a patient seen before the test period")


def _feature_names(spec: OwnTable, table: Table) -> dict[str, str]:
    """Each feature's column in the file, and its name in the cohort."""
    excluded = {table.find(name) for name in spec.exclude}
    if spec.features is None:
        excluded |= {table.find(name) for name in spec.role_columns()}
        return {
            name: name for name in table.columns if name not in excluded and not _INDEX_COLUMN.fullmatch(name)
        }
    names = {table.find(name): name for name in spec.features if table.find(name) not in excluded}
    for key in ("label", "time", "id", "patient", "split"):
        name = getattr(spec, key)
        if name is not None and table.find(name) in names:
            raise InputError(f"{table.places.source}: '{name}' is the `{key}`. Remove it from `features`.")
    return names


def _read_features(
    spec: OwnTable, selection: Selection, ranges: Mapping[str, tuple[float, float]]
) -> tuple[tuple[Feature, ...], dict[str, NDArray[Any]]]:
    table = selection.table
    names = _feature_names(spec, table)
    labs = {table.find(name) for name in spec.labs}
    levels = {table.find(name): listed for name, listed in spec.levels.items()}
    for key, described in (("labs", labs), ("ranges", ranges), ("levels", levels)):
        if stray := sorted(set(described) - set(names) - set(map(table.find, spec.exclude))):
            raise InputError(
                f"{table.places.source}: '{stray[0]}' is under `{key}` but is not a feature. "
                f"Add it to `features`, or remove it from `{key}`."
            )
    features, inputs = [], {}
    for heading, name in names.items():
        column = table.column(heading)
        if Reading.of(column.values).missing.all():
            if spec.features is not None:
                raise column.error("it has no values. Remove it from `features`.")
            selection.notes.append(f"The column '{name}' has no values, and is not a feature.")
            continue
        feature, inputs[name] = _read_feature(
            name, column, is_lab=heading in labs, usual=ranges.get(heading), levels=levels.get(heading)
        )
        features.append(feature)
        if feature.kind == "category":
            if heading not in levels and not column.is_category and is_mostly_numeric(column):
                selection.notes.append(f"The values of '{name}' look like codes, and are read as a category.")
            continue
        selection.notes += measurement_notes(name, column, declared=heading in labs or heading in ranges)
        selection.notes += _range_warnings(feature, inputs[name])
        if has_percent_signs(column):
            selection.notes.append(f"The values of '{name}' are percentages, and were divided by 100.")
    if not features:
        raise InputError(
            f"{table.places.source} has no column left as a feature. Check `features` and `exclude`."
        )
    return tuple(features), inputs


def _read_feature(
    name: str,
    column: Column,
    *,
    is_lab: bool,
    usual: tuple[float, float] | None,
    levels: Sequence[str] | None,
) -> tuple[Feature, NDArray[Any]]:
    """The feature's description and values. What the user declared decides its kind; else the cells do."""
    if levels is not None:
        return Feature(name, "category", levels=tuple(levels)), _declared_levels(column, levels)
    declared = is_lab or usual is not None
    if not declared and (column.is_category or holds_codes(column)):
        return Feature(name, "category"), categories(column)
    remedy = "List the column under `categories` if it holds codes, or else under `exclude`."
    column = without_unit(column, remedy)
    if declared or is_mostly_numeric(column):
        remedy += "" if declared else " Under `labs` or `ranges`, its words are read as missing."
        values = measurements(column, remedy, declared=declared)
        return Feature(name, "lab" if is_lab else "number", usual), values
    if nearly_unique(column):
        raise column.error(
            "nearly every row has its own text, as in an identifier, a date or free text, so it cannot be "
            "a feature. List it under `exclude` or `categories`, or give it as `id` or `patient`."
        )
    return Feature(name, "category"), categories(column)


def _range_warnings(feature: Feature, values: NDArray[np.float64]) -> list[str]:
    """Warn of a range that does not fit the values, which an encoder would clip or shrink to nothing."""
    if feature.usual is None or not len(known := values[~np.isnan(values)]):
        return []
    (low, high), (least, most) = feature.usual, np.quantile(known, [0.025, 0.975])
    if ((known < low) | (known > high)).mean() > 0.5:
        fault = "are outside its declared range"
    elif 0 < most - least < _SLIVER * (high - low):
        fault = "fill a small part of its declared range"
    else:
        return []
    text = f"most values of '{feature.name}' {fault}, which may hide it from a model."
    return [advised(warning(text), "Check that `ranges` has the usual range, in the table's unit.")]


def _declared_levels(column: Column, levels: Sequence[str]) -> Texts:
    # YAML turns `yes` into true, so the looser match is needed too.
    loose = {value_key(level): level for level in levels}
    exact = {tidy(level).casefold(): level for level in levels}
    values = [tidy(value).casefold() for value in column.values.to_pylist()]
    level_of_value = [exact.get(value, loose.get(value_key(value))) for value in values]
    unknown = [
        level is None and value not in MISSING_WORDS
        for level, value in zip(level_of_value, values, strict=True)
    ]
    if any(unknown):
        raise column.error(
            "the value is not among those listed under `levels`. Add it there.",
            np.array(unknown)[column.codes],
        )
    return np.array(level_of_value, dtype=object)[column.codes]


def _leakage_warning(
    name: str, values: NDArray[Any], labels: NDArray[np.int8], event_times: NDArray[np.float64] | None
) -> str | None:
    how = gives_away(values, labels)
    # Censoring keeps a copy of the time from separating the outcomes.
    if not how and event_times is not None and values.dtype.kind == "f":
        both = pd.DataFrame({"feature": values, "time": event_times})
        correlation = both.corr("spearman", min_periods=2 * SMALL_COUNT).to_numpy()[0, 1]
        how = "following the time of the event" if abs(correlation) >= _SUSPECT_CORRELATION else ""
    if not how:
        return None
    return advised(
        warning(f"the feature '{name}' nearly gives the label away by {how}."),
        "If it is not known at the time of prediction, list it under `exclude`.",
    )


def gives_away(values: NDArray[Any], labels: NDArray[np.int8]) -> str:
    """Say by what a feature alone nearly separates the outcomes, as one recorded after them does."""
    missing = pd.isna(values)
    is_numeric = values.dtype.kind == "f"
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    if separates(missing, labels):
        return "whether it is missing"
    if is_numeric and separates(values[~missing], labels[~missing]):
        return "its value"
    has_levels = not is_numeric or len(levels) <= _MOST_NUMERIC_CODES
    return "its level" if has_levels and separates(_rates(codes, labels), labels) else ""


def separates(scores: NDArray[Any], labels: NDArray[np.int8], least: float = _SUSPECT_AUROC) -> bool:
    """Tell whether scores rank the outcomes, in either direction, with at least this AUROC."""
    events = int(labels.sum())
    others = len(labels) - events
    if min(events, others) <= SMALL_COUNT:
        return False
    ranks = pd.Series(scores, dtype=float).rank().to_numpy()
    auroc = (ranks[labels == 1].mean() - (events + 1) / 2) / others
    return bool(max(auroc, 1 - auroc) >= least)


def _rates(codes: NDArray[np.intp], labels: NDArray[np.int8]) -> NDArray[np.float64]:
    """The event rate of each row's level in the other half of the rows, so that rare levels prove nothing."""
    half = np.random.default_rng(0).random(len(codes)) < 0.5
    rates = np.empty(len(codes))
    for held_out in (half, ~half):
        rows = np.bincount(codes[~held_out], minlength=codes.max() + 1)
        events = np.bincount(codes[~held_out], labels[~held_out], minlength=codes.max() + 1)
        rates[held_out] = ((events + labels.mean()) / (rows + 1))[codes[held_out]]
    return rates
