"""A user's own cohort table, as a scenario describes it under `data`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, FiniteFloat, field_validator, model_validator

from clingate.core.errors import InputError
from clingate.core.files import data_folder
from clingate.core.record import Declaration
from clingate.core.vocabulary import Sensitivity
from clingate.data.cohort import Cohort, Feature
from clingate.data.tables import Table, read_table
from clingate.data.tables.features import is_empty, read_feature
from clingate.data.tables.giveaway import giveaway_warning
from clingate.data.tables.numbers import has_percent_signs
from clingate.data.tables.selection import Options, Selection, frame_of
from clingate.data.tables.split import refuse_shared_patients, sides

_OPTIONS = Options(event="`event`", patient="`patient`", one_parameter="`where: {PARAMCD: VALUE}`")
_NO_PATIENT = (
    "Warning: no `patient` column is named, so each row counts as one patient. If patients repeat, scores "
    "are flattered and intervals too narrow."
)
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)\}?")
# What pandas and R call a saved row index.
_INDEX_COLUMN = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__|\.\.\.1")

# YAML reads yes, no, true and false as booleans.
Text = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]


class OwnTable(Declaration):
    """The file, and which column holds what. `ranges` and `levels` are public knowledge."""

    file: str
    label: Text
    event: Text | None = None
    outcome: Text | None = None
    patient: Text | None = None
    id: Text | None = None
    site: Text | None = None
    split: Text | None = None
    where: dict[Text, Text] = {}
    features: tuple[Text, ...] | None = None
    exclude: tuple[Text, ...] = ()
    labs: tuple[Text, ...] = ()
    ranges: dict[Text, tuple[FiniteFloat, FiniteFloat]] = {}
    levels: dict[Text, tuple[Text, ...]] = {}
    sheet: Text | None = None
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None

    @field_validator("file", mode="before")
    @classmethod
    def _one_file(cls, value: object) -> object:
        if isinstance(value, list | tuple | dict):
            raise ValueError("joins of several tables are not supported: merge them into one file first")
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, (low, high) in self.ranges.items():
            if low >= high:
                raise ValueError(f"the range of '{name}' must be [low, high], with low below high")
        for name, levels in self.levels.items():
            if name in self.ranges or name in self.labs:
                raise ValueError(f"'{name}' has `levels`, so it cannot be under `ranges` or `labs` too")
            if not levels or len({level.strip().casefold() for level in levels}) < len(levels):
                raise ValueError(f"the levels of '{name}' must be a list of different values")
        return self

    def role_columns(self) -> list[str]:
        """The columns that say something about a row, and so are not features."""
        named = (self.label, self.patient, self.id, self.site, self.split, *self.where)
        return [name for name in named if name is not None]


def load_own_cohort(spec: OwnTable, groups: Sequence[str], root: Path) -> Cohort:
    """Read the cohort. A relative `file` starts from `root`."""
    expect = [*spec.role_columns(), *groups, *(spec.features or ())]
    table = read_table(locate(spec.file, root), expect=expect, sheet=spec.sheet)
    for name in expect:
        table.find(name)
    selection = Selection(table, _OPTIONS)
    selection.filter(list(spec.where.items()))
    selection.read_label(spec.label, spec.event)
    selection.read_identifiers(spec.id, spec.patient)
    selection.drop_missing("label", "id", "patient")
    if spec.split is not None:
        selection.rows["split"] = sides(selection.table.column(spec.split))
        selection.drop_missing("split")

    ids = selection.rows["id"] if spec.id is not None else selection.row_numbers()
    labels = selection.rows["label"].astype(np.int8)
    rows: dict[str, NDArray[Any]] = {
        "id": ids,
        "patient": selection.rows.get("patient", ids),
        "label": labels,
    }
    identifying = (spec.id, spec.patient)
    if spec.site is not None:
        rows["site"] = selection.levels(spec.site, identifying=identifying)
    if spec.split is not None:
        rows["split"] = selection.rows["split"]
        refuse_shared_patients(selection.table.column(spec.split), rows["split"], rows["patient"])
    levels = {name: selection.levels(name, identifying=identifying) for name in groups}
    if spec.patient is None:
        selection.notes.append(_NO_PATIENT)
    features, inputs = _read_features(spec, selection)
    warnings = filter(None, (giveaway_warning(name, values, labels) for name, values in inputs.items()))
    return Cohort(
        outcome=spec.outcome or spec.label + ("" if spec.event is None else f" = {spec.event}"),
        features=features,
        rows=frame_of(rows, len(ids)),
        inputs=frame_of(inputs, len(ids)),
        groups=frame_of(levels, len(ids)),
        flow=selection.flow,
        notes=(*selection.notes, *warnings),
        rows_are_patients=spec.patient is None,
    )


def locate(file: str, root: Path) -> Path:
    def expand(match: re.Match[str]) -> str:
        if match[1] == "CLINGATE_DATA":
            return str(data_folder())
        if match[1] not in os.environ and not (root / file).exists():
            raise InputError(
                f"`file` uses the variable {match[1]}, which is not set. Set it, or give the path."
            )
        return os.environ.get(match[1], match[0])

    # Unlike Path.expanduser, this leaves a name such as ~cohort.csv alone.
    return root / os.path.expanduser(_VARIABLE.sub(expand, file))  # noqa: PTH111


def _feature_names(spec: OwnTable, table: Table) -> dict[str, str]:
    """Each feature's column in the file, and its name in the cohort."""
    excluded = {table.find(name) for name in spec.exclude}
    if spec.features is None:
        excluded |= {table.find(name) for name in spec.role_columns()}
        return {
            name: name for name in table.columns if name not in excluded and not _INDEX_COLUMN.fullmatch(name)
        }
    names = {table.find(name): name for name in spec.features if table.find(name) not in excluded}
    for key, name in (
        ("label", spec.label),
        ("id", spec.id),
        ("patient", spec.patient),
        ("split", spec.split),
    ):
        if name is not None and table.find(name) in names:
            raise InputError(f"{table.places.source}: '{name}' is the `{key}`. Remove it from `features`.")
    return names


def _read_features(
    spec: OwnTable, selection: Selection
) -> tuple[tuple[Feature, ...], dict[str, NDArray[Any]]]:
    table = selection.table
    names = _feature_names(spec, table)
    labs = {table.find(name) for name in spec.labs}
    ranges = {table.find(name): usual for name, usual in spec.ranges.items()}
    levels = {table.find(name): listed for name, listed in spec.levels.items()}
    for key, described in (("labs", labs), ("ranges", ranges), ("levels", levels)):
        if stray := sorted(set(described) - set(names) - set(map(table.find, spec.exclude))):
            raise InputError(
                f"{table.places.source}: '{stray[0]}' is under `{key}` but is not a feature. "
                f"Add it to `features`, or remove it from `{key}`."
            )
    features, inputs = [], {}
    for found, name in names.items():
        column = table.column(found)
        if is_empty(column):
            if spec.features is not None:
                raise column.error("it has no values. Remove it from `features`.")
            selection.notes.append(f"The column '{name}' has no values, and is not a feature.")
            continue
        feature, inputs[name] = read_feature(
            name, column, is_lab=found in labs, usual=ranges.get(found), levels=levels.get(found)
        )
        features.append(feature)
        if feature.kind != "category" and has_percent_signs(column):
            selection.notes.append(f"The values of '{name}' are percentages, and were divided by 100.")
    if not features:
        raise InputError(
            f"{table.places.source} has no column left as a feature. Check `features` and `exclude`."
        )
    return tuple(features), inputs
