"""The Python API: the checks and a suite's evaluation as functions that return a Scorecard.

The commands call `run_check` and `run_import`. The public functions add only the reading of their keywords.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from clingate.core.errors import ClingateError, InputError, suggest
from clingate.core.output_folder import clear_reports
from clingate.core.scorecard import Scorecard
from clingate.core.vocabulary import Sensitivity
from clingate.engine.assembly import NO_GATE
from clingate.engine.baseline import baseline_path, read_baseline, save_baseline
from clingate.engine.check import check_rules, evaluate_checks
from clingate.engine.containment import shielded
from clingate.engine.pytest_process import run_pytest
from clingate.imported import task as imported
from clingate.io.formats import Frame, Source
from clingate.measure.task import Check
from clingate.report.output import write_reports
from clingate.store.runs import Store
from clingate.tabular.models.prediction_file import PredictionColumns, row_filter
from clingate.tabular.prediction.check import PredictionInputs, prediction_check
from clingate.tabular.synthetic.check import synthetic_check
from clingate.tabular.synthetic.data import SyntheticFiles
from clingate.text.deid.check import deid_check

PathLike = str | os.PathLike[str]
TableLike = pd.DataFrame | PathLike
Names = str | Iterable[str]

# An option in a message, with the placeholder for its value. A user's own text stands in quotes or a path.
_OPTION = re.compile(
    r"(?<![^\s(])--(?:eval-)?(label|score|event|id|patient|group|site|where|cutoff|baseline|train|sheet|gold"
    r"|pred|thresholds|profile|scenario|set|limit|priority|save-baseline|model|judge|device|cluster)(?![\w-])"
    r"(?: (?:COL|FILE)\b(?!=)| (?=\S+=))?"
)
_PLURAL = ("group", "scenario", "model", "judge")


def check_predictions(
    table: TableLike,
    *,
    label: str,
    score: str,
    event: object = None,
    id: str | None = None,
    patient: str | None = None,
    groups: Names = (),
    site: str | None = None,
    where: Names | Mapping[str, object] = (),
    cutoff: float | None = None,
    baseline: TableLike | None = None,
    train: TableLike | None = None,
    sheet: str | None = None,
    sensitivity: Sensitivity = "restricted",
    thresholds: PathLike | None = None,
    out: PathLike | None = None,
) -> Scorecard:
    """Gate a table of predicted risks, as `clingate check predictions` does.

    Parameters
    ----------
    table : A DataFrame, or the path of a file, with a row for each prediction.
    label, score : The columns of the outcome and of its predicted probability.
    event : The label's value for an event, unless that is 1, yes or true.
    id : The column that names each row. `baseline` needs it.
    patient : The column that names the patient, where rows repeat.
    groups : Columns to check fairness by.
    site : The column of the hospital or centre.
    where : Keep only these rows, as `{"ITTFL": "Y"}` or `["ITTFL=Y"]`.
    cutoff : Flag risks from here up. The default is the event rate.
    baseline : An earlier model's predictions for the same rows.
    train : Predictions for the training rows, for membership inference.
    sheet : The sheet of a workbook.
    sensitivity : `restricted` hides counts of 1 to 10; `open` and `simulated` do not.
    thresholds : A file of gates and waivers. The default is the shipped one.
    out : A folder for the reports. Without it, none is written.

    Example
    -------
    >>> card = clingate.check_predictions(frame, label="died", score="risk", patient="mrn", groups=["sex"])
    >>> card.assert_ships()
    """

    def read() -> Check:
        if label is None or score is None:
            raise InputError("Name the outcome with --label and the prediction with --score.")
        columns = PredictionColumns(
            score=_name(score),
            label=_name(label),
            event=_text(event),
            id=_text(id),
            patient=_text(patient),
            groups=_names(groups),
            site=_text(site),
            where=_filters(where),
            sheet=_text(sheet),
        )
        inputs = PredictionInputs(
            _source(table),
            columns,
            cutoff,
            baseline=None if baseline is None else _source(baseline, "baseline"),
            train=None if train is None else _source(train, "train"),
        )
        return prediction_check(inputs, sensitivity)

    return _called(read, sensitivity, thresholds, out)


def check_synthetic(
    train: TableLike,
    holdout: TableLike,
    synthetic: TableLike,
    *,
    label: str | None = None,
    event: object = None,
    groups: Names = (),
    patient: str | None = None,
    secret: str | None = None,
    exclude: Names = (),
    sensitivity: Sensitivity = "restricted",
    thresholds: PathLike | None = None,
    out: PathLike | None = None,
) -> Scorecard:
    """Gate a table of synthetic rows, as `clingate check synthetic` does.

    Parameters
    ----------
    train : The real rows that the synthesizer was trained on. Each table is a DataFrame or a path.
    holdout : Real rows of other patients, whom it never saw.
    synthetic : Its output.
    label : The column of an outcome to predict, which measures utility.
    event : The label's value for an event, unless that is 1, yes or true.
    groups : Columns to check fairness by. They need `label`.
    patient : The column that names the patient in the two real tables.
    secret : The column that the inference attack guesses. The default is the label, or the last column.
    exclude : Columns to leave unchecked.
    sensitivity, thresholds, out : As in `check_predictions`.

    Example
    -------
    >>> card = clingate.check_synthetic(train=seen, holdout=unseen, synthetic=generated, label="died")
    >>> card.to_frame().query("dimension == 'privacy'")
    """

    def read() -> Check:
        files = SyntheticFiles(
            train=_source(train, "train"),
            holdout=_source(holdout, "holdout"),
            synthetic=_source(synthetic, "synthetic"),
            label=_text(label),
            event=_text(event),
            patient=_text(patient),
            secret=_text(secret),
            groups=_names(groups),
            exclude=_names(exclude),
        )
        return synthetic_check(files, sensitivity)

    return _called(read, sensitivity, thresholds, out)


def check_deid(
    gold: TableLike,
    pred: TableLike,
    *,
    ignore: Names = (),
    sensitivity: Sensitivity = "restricted",
    thresholds: PathLike | None = None,
    out: PathLike | None = None,
) -> Scorecard:
    """Gate a de-identification tool's output, as `clingate check deid` does.

    Parameters
    ----------
    gold : The true spans: a file or folder of i2b2 XML, BRAT or JSON Lines, or a DataFrame with a row for
        each note. Its columns are `id`, `text`, `spans` and perhaps `patient`, and `spans` holds lists such
        as `[{"start": 0, "end": 4, "type": "name"}]`.
    pred : The tool's spans, in any of those forms. It needs no `text`.
    ignore : Types of gold span to leave unscored.
    sensitivity, thresholds, out : As in `check_predictions`.

    Example
    -------
    >>> clingate.check_deid(gold="annotated/", pred=detected, ignore=["PROFESSION"]).blocked
    """

    def read() -> Check:
        return deid_check(_source(gold, "gold"), _source(pred, "pred"), _names(ignore), sensitivity)

    return _called(read, sensitivity, thresholds, out)


def evaluate(
    suite_folder: PathLike,
    *,
    profile: str | None = None,
    scenarios: Names = (),
    set: Names | Mapping[str, object] = (),
    limit: int | None = None,
    priority: int | None = None,
    models: Names = (),
    judges: Names = (),
    device: str | None = None,
    cluster: str | None = None,
    fresh: bool = False,
    thresholds: PathLike | None = None,
    baseline: PathLike | None = None,
    save_baseline: PathLike | None = None,
    out: PathLike | None = None,
) -> Scorecard:
    """Run a suite as pytest does, in a new process. Each keyword is one of the `--eval-*` options.

    Parameters
    ----------
    suite_folder : The folder with the suite's pyproject.toml and conftest.py.
    profile : Which data: `demo` (the default), `open` or `credentialed`.
    scenarios : Globs that select scenarios by id.
    set : Keys of the scenario files to override, as `{"seed": 1}` or `["seed=1"]`.
    limit : Use at most this many test items.
    priority : Only scenarios of this priority or higher; 1 is the highest.
    models, judges : SPECs of the language models to gate, and of those that grade them.
    device : `auto` (the default), `cpu`, `cuda` or `mps`.
    cluster : The address of a Dask scheduler that computes the runs.
    fresh : Ignore stored runs.
    thresholds : A file of gates and waivers. The default is the suite's thresholds.yaml.
    baseline, save_baseline : The name, or the .zip file, of an evaluation to compare with, or to keep.
    out : A folder for the reports. Without it, none is written. Runs go to the store either way.

    Example
    -------
    >>> card = clingate.evaluate("my-suite", scenarios=["tabular_dp/*"], out="reports")
    >>> card.assert_ships()
    """
    if isinstance(set, Mapping):
        set = [f"{key}={json.dumps(value, default=str, ensure_ascii=False)}" for key, value in set.items()]
    with _errors_in_keywords():
        single = {"profile": profile, "limit": limit, "priority": priority, "device": device}
        single |= {
            "cluster": cluster,
            "baseline": _baseline(baseline),
            "save-baseline": _baseline(save_baseline),
        }
        single["thresholds"] = None if thresholds is None else str(_path(thresholds).absolute())
        repeated = {"scenario": scenarios, "set": set, "model": models, "judge": judges}
        options = [f"--eval-{name}={value}" for name, value in single.items() if value is not None]
        options += [f"--eval-{name}={value}" for name, values in repeated.items() for value in _names(values)]
        options += ["--eval-fresh"] if fresh else []
        return run_pytest(_path(suite_folder), options, None if out is None else _path(out))


def run_check(
    read: Callable[[], Check],
    sensitivity: Sensitivity,
    thresholds: Path | None,
    out: Path | None,
    reword: Callable[[Scorecard], Scorecard] = lambda scorecard: scorecard,
) -> Scorecard:
    """Evaluate the check that `read` states, and write its reports if there is an `out`."""
    with shielded(Store(), "The check", restricted=sensitivity == "restricted"):
        rules = check_rules(thresholds)
        scorecard = reword(evaluate_checks([read()], rules))
        if out is not None:
            write_reports(scorecard, out)
    return scorecard


def run_import(request: imported.ImportRequest, out: Path) -> Scorecard:
    """Evaluate another tool's results, store their runs, and write the reports."""
    store = Store()
    try:
        with shielded(store, "The import", restricted=request.sensitivity == "restricted"):
            scorecard = _imported(request, store)
            write_reports(scorecard, out)
    finally:
        store.clear_scratch()
    return scorecard


def _imported(request: imported.ImportRequest, store: Store) -> Scorecard:
    save_as = request.save_as and baseline_path(request.save_as, store, Path.cwd())
    results, kept = imported.read_results(request, request.path), None
    if (name := request.saved_baseline) is None:
        earlier = imported.earlier_output(request)
    else:
        kept = read_baseline(name, baseline_path(name, store, Path.cwd()))
        earlier = imported.saved_runs(kept.scorecard, kept.runs)
    checks = [imported.import_check(request, result, store, earlier) for result in results]
    rules = check_rules(request.thresholds, imported.metrics_of(results))
    scorecard = evaluate_checks(checks, rules, kept)
    if problems := tuple(imported.missing_gates(scorecard, results, request.thresholds)):
        # These say what NO_GATE does, and what to do about it.
        problems += tuple(problem for problem in scorecard.problems if problem != NO_GATE)
        scorecard = scorecard.model_copy(update={"problems": problems, "blocked": True})
    notices = list(imported.notices(scorecard, earlier))
    if save_as:
        try:
            save_baseline(save_as, scorecard, rules.thresholds, store)
            notices.append(f"Saved as the baseline '{request.save_as}'.")
        except ClingateError as error:
            scorecard = scorecard.with_problem(f"The results were not saved as a baseline. {error}")
    return scorecard.model_copy(update={"notices": (*scorecard.notices, *notices)})


def _called(
    read: Callable[[], Check], sensitivity: Sensitivity, thresholds: PathLike | None, out: PathLike | None
) -> Scorecard:
    """Run a check for a Python caller."""
    with _errors_in_keywords():
        folder = None if out is None else _path(out)
        if folder is not None:
            clear_reports(folder)
        if sensitivity not in (known := get_args(Sensitivity)):
            raise InputError(f"sensitivity= cannot be '{sensitivity}'. {suggest(str(sensitivity), known)}")
        gates = None if thresholds is None else _path(thresholds)
        return run_check(read, sensitivity, gates, folder, _advice_in_keywords)


def _in_keywords(message: str) -> str:
    """Messages are written once, for the command line. This names keywords in place of its options."""
    return _OPTION.sub(
        lambda option: option[1].replace("-", "_") + "s" * (option[1] in _PLURAL) + "=", message
    )


@contextmanager
def _errors_in_keywords() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(_in_keywords(str(error))) from None


def _advice_in_keywords(scorecard: Scorecard) -> Scorecard:
    def reworded(record: Any, *fields: str) -> Any:
        texts = {field: tuple(map(_in_keywords, getattr(record, field))) for field in fields}
        return record.model_copy(update=texts)

    scenarios = (
        one.model_copy(update={"data": reworded(one.data, "notes", "warnings")})
        for one in scorecard.scenarios
    )
    advised: Scorecard = reworded(scorecard, "notices")
    return advised.model_copy(update={"scenarios": tuple(scenarios)})


def _source(table: TableLike, argument: str = "") -> Source:
    if isinstance(table, pd.DataFrame):
        return Frame(table, argument)
    return _path(table, f"{argument or 'table'}= needs a pandas DataFrame or a path")


def _path(path: object, need: str = "A path is needed") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{need}, not a value of type {type(path).__name__}.")
    return Path(path).expanduser()


def _baseline(name: PathLike | None) -> str | None:
    """A file is found from the caller's directory, and not from the suite's."""
    return str(_path(name).absolute()) if str(name).endswith(".zip") else _text(name)


def _text(value: object) -> str | None:
    return None if value is None else _name(value)


def _name(value: object) -> str:
    """Messages quote a name, so a column that is given in place of its name must not become one."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise InputError(f"The name of a column, or one value, is needed, not a {type(value).__name__}.")
    return str(value)


def _names(names: object) -> tuple[str, ...]:
    """One name, or none, serves as a list."""
    if isinstance(names, Iterable) and not isinstance(names, str | pd.Series | pd.DataFrame):
        return tuple(map(_name, names))
    return () if names is None else (_name(names),)


def _filters(where: Names | Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    if isinstance(where, Mapping):
        return tuple((_name(column), _name(value)) for column, value in where.items())
    return tuple(map(row_filter, _names(where)))
