"""The scenario that `init --from` states: of the table's predictions, or of a model trained on it."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from string import Template
from typing import Any

from clingate.cli.options import CheckOptions, PredictionOptions
from clingate.cli.starter.files import template
from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import NAME
from clingate.io.filters import row_filter
from clingate.io.formats import read_table
from clingate.io.guessing import guess_columns
from clingate.io.joins import joins_of
from clingate.io.selection import Options, Selection
from clingate.io.table import MISSING_WORDS
from clingate.io.values import categories
from clingate.tabular.datasets.own_cohort import OwnTable, load_own_cohort
from clingate.tabular.fairness import checked_risk_factors
from clingate.tabular.outcomes.kinds import kind_of
from clingate.tabular.prediction.check import prediction_check
from clingate.tabular.prediction.file_task import items_digest

TABLES_VARIABLE = "CLINGATE_TABLES"
_SYSTEM = "model"
_TABLES_NOTE = f"conftest.py says where ${TABLES_VARIABLE} is."
_LOGISTIC = ("LogisticRegression", "max_iter=1000")
_ESTIMATORS = {"binary": _LOGISTIC, "multiclass": _LOGISTIC, "regression": ("Ridge", "")}
_MOST_CLASSES = 20
_OPTIONS = Options("--event", "--patient", "--where PARAMCD=VALUE", "--category", str)


@dataclass(frozen=True)
class Request:
    """What `init --from` was given."""

    file: Path
    table: PredictionOptions
    common: CheckOptions
    exclude: Sequence[str]

    @property
    def paths(self) -> list[Path]:
        """Every table that the scenario names."""
        return list(filter(None, (self.file, *(self.table.join or ()), self.table.train)))

    @cached_property
    def tables(self) -> Path:
        """The folder that holds them all."""
        return Path(os.path.commonpath([path.parent.resolve() for path in self.paths]))

    def place(self, path: Path) -> str:
        """Name a table as the scenario does."""
        name = (path.parent.resolve() / path.name).relative_to(self.tables).as_posix()
        if re.search(r"\$\{?[A-Za-z_]|[\ud800-\udfff]", name):
            raise InputError(f"{path}: A scenario cannot name a file with a $ or a byte that is not UTF-8.")
        return f"${TABLES_VARIABLE}/{name}"


@dataclass(frozen=True)
class Draft:
    """A scenario that is ready to be written, with its fixture's file and what to tell the user.

    `earlier` has each system's run in the file that --baseline names, and `digest` that of their rows.
    `package` is what must be installed to run it.
    """

    id: str
    comment: str
    keys: dict[str, Any]
    fixtures: str
    remarks: Sequence[str] = ()
    earlier: dict[str, Run] = field(default_factory=dict)
    digest: str = ""
    package: str = "clingate"

    @property
    def gated_tasks(self) -> Sequence[str]:
        """The `task` of its gates. A cohort's also serve a federation, which has no other gate."""
        return ["risk_prediction", *["federated_learning"] * ("features" in self.keys["data"])]


def of_predictions(request: Request) -> Draft:
    """Read the table as `check predictions` does, and state the same scenario."""
    table, inputs = request.table, request.table.inputs(request.file, request.common)
    if request.exclude:
        raise InputError("--exclude is for a table that a model is trained on. With --score, none is.")
    check = prediction_check(inputs, request.common.sensitivity.value)
    if check.problems:
        raise InputError(" ".join(check.problems))
    columns, given = list(check.systems), table.score or []
    names = _system_names(request, columns)
    scores = columns if len(columns) > 1 else [given if len(inputs.kind.outputs) > 1 else given[0]]
    systems = {
        name: {"fixture": "predictions", "score": score, "compare_to": name != names[0] and names[0]}
        for name, score in zip(names, scores, strict=True)
    }
    data = _data(request) | {"describe": table.describe, "train": table.train and request.place(table.train)}
    earlier = dict(zip(names, check.baseline.values(), strict=False))
    return Draft(
        check.id,
        f"Each system is known by its predictions, and is judged on every row. {_TABLES_NOTE}",
        _keys(request, "predictions", check.title, data, systems),
        template("predictions.py.txt"),
        [f"{label}: {text}" for label, text in check.dataset.facts if label == "Evaluated"],
        earlier,
        items_digest(inputs.kind, earlier[names[0]]) if earlier else "",
    )


def of_cohort(request: Request) -> Draft:
    """Read the table as a cohort, and state a scenario that trains a simple model on its other columns."""
    table, settings = request.table, request.table.settings()
    for flag, value in (
        ("--baseline", table.baseline),
        ("--train", table.train),
        ("--describe", table.describe),
    ):
        if value:
            raise InputError(f"{flag} is for a table of predictions. Name their column with --score.")
    groups = table.group or ()
    checked_risk_factors(table.risk_factor or (), groups, table.site)
    data = _data(request)
    if settings.name == "multiclass":
        settings = replace(settings, classes=_classes(request))
        data["classes"] = settings.classes
    for where in table.where or ():
        row_filter(where)
    kind, stated = kind_of(settings), {key: value for key, value in data.items() if value is not None}
    here = {"file": str(request.file.absolute()), "join": _joins(request, lambda path: str(path.absolute()))}
    cohort = load_own_cohort(
        OwnTable.model_validate(stated | here | {"exclude": request.exclude}), groups, Path(), kind
    )
    features = [feature.name for feature in cohort.features]
    if settings.name == "survival":
        # scikit-learn has no model of a time to an event, and this one allows for competing events.
        model, fixtures, package = "small network", template("survival.py.txt"), "clingate[torch]"
    else:
        (model, arguments), package = _ESTIMATORS[settings.name], "clingate"
        fixtures = Template(template("cohort.py.txt")).substitute(estimator=model, arguments=arguments)
    remarks = [f"With no --score, the suite trains a {model} on: {', '.join(features)}."]
    remarks += ["It needs the extra `torch`."] * (package != "clingate")
    if (score := guess_columns(read_table(request.file, sheet=table.sheet)).score) in features:
        remarks.append(f"If '{score}' holds your model's predictions, start again with --score.")
    systems = {_system_names(request, [_SYSTEM])[0]: {"fixture": "model"}}
    return Draft(
        "tabular_user/cohort",
        f"The model is trained on 60% of the patients, and judged on the rest. {_TABLES_NOTE}\n"
        "List under `features` only what is known at the time of prediction.",
        _keys(request, "risk_prediction", None, data | {"features": features}, systems),
        fixtures,
        remarks,
        package=package,
    )


def _classes(request: Request) -> tuple[str, ...]:
    """List the label's values in the rows that are kept. The scenario names them, so none may be rare."""
    table, label = request.table, request.table.label or ""
    selection = Selection.read(
        *(request.file, [label], _OPTIONS, table.sheet, request.common.category or ()),
        where=tuple(map(row_filter, table.where or ())),
        joins=joins_of(table.join or (), table.on or ()),
    )
    column = selection.table.column(label)
    blank = MISSING_WORDS - {"none"}
    rows = Counter(level for level in categories(column) if level and level.casefold() not in blank)
    if len(rows) > _MOST_CLASSES or min(rows.values(), default=0) <= SMALL_COUNT:
        raise column.error(
            f"a model needs at most {_MOST_CLASSES} classes, each with more than {SMALL_COUNT} rows. "
            "Merge the rare ones, or leave them out with --where."
        )
    return tuple(sorted(rows))


def _system_names(request: Request, columns: Sequence[str]) -> list[str]:
    """Name one system as --name does, and several by their columns, in the characters allowed."""
    if (name := request.common.name) is not None and len(columns) > 1:
        raise InputError("--name names one system. Several are each named by their column.")
    if name is not None and not NAME.fullmatch(name):
        raise InputError("--name may have only letters, digits, _ and -, and cannot start with -.")
    names: list[str] = []
    for column in columns:
        usable = name or re.sub(r"^-|[^A-Za-z0-9_-]+", "_", column)
        usable = usable if usable.strip("_") else _SYSTEM
        while usable in names:
            usable += f"-{len(names) + 1}"
        names.append(usable)
    return names


def _joins(request: Request, place: Callable[[Path], str]) -> list[dict[str, Any]]:
    paths = request.table.join or ()
    joins = joins_of(paths, request.table.on or ())
    return [{"file": place(path), "on": join.on} for path, join in zip(paths, joins, strict=True)]


def _data(request: Request) -> dict[str, Any]:
    table = request.table
    same = ("sheet", "label", "event", "time", "competing", "weight", "id", "patient", "site", "where")
    return {
        "file": request.place(request.file),
        "join": _joins(request, request.place),
        "kind": table.outcome,
        **{key: getattr(table, key) for key in same},
        "categories": request.common.category,
        "sensitivity": request.common.sensitivity.value,
    }


def _keys(
    request: Request, task: str, title: str | None, data: dict[str, Any], systems: dict[str, Any]
) -> dict[str, Any]:
    table = request.table
    return {
        "task": task,
        "title": title,
        "marks": ["tabular"],
        "data": data,
        "horizon": table.horizon,
        "cutoff": table.cutoff,
        "ranking": table.ranking,
        "groups": table.group,
        "risk_factors": table.risk_factor,
        "systems": systems,
    }
