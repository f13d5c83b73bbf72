"""The Python API: the checks and a suite's evaluation as functions that return a Scorecard.

Each function only reads its keywords, and imports its feature when it is called.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from clingate.core.errors import InputError, called_from_python, suggest
from clingate.core.output_folder import fresh_folder
from clingate.core.scenario import System
from clingate.core.scorecard import Scorecard
from clingate.core.vocabulary import Sensitivity
from clingate.engine.in_process import run_check
from clingate.engine.pytest_process import run_pytest, suite_root
from clingate.io.formats import Frame, Source
from clingate.measure.task import Check

PathLike = str | os.PathLike[str]
TableLike = pd.DataFrame | PathLike
Names = str | Iterable[str]


def check_predictions(
    table: TableLike,
    *,
    label: str,
    score: Names | Mapping[Any, str],
    event: object = None,
    outcome: str | None = None,
    time: str | None = None,
    horizon: float | Iterable[float] = (),
    competing: object = (),
    ranking: bool = False,
    weight: str | None = None,
    id: str | None = None,
    patient: str | None = None,
    groups: Names = (),
    site: str | None = None,
    risk_factors: Names = (),
    where: Names | Mapping[str, object] = (),
    join: TableLike | list[TableLike] | tuple[TableLike, ...] = (),
    on: Names = (),
    describe: Names = (),
    cutoff: float | None = None,
    baseline: TableLike | None = None,
    train: TableLike | None = None,
    sheet: str | None = None,
    categories: Names = (),
    name: str | None = None,
    intended_use: str = "",
    sensitivity: Sensitivity = "restricted",
    thresholds: PathLike | None = None,
    strict: bool = False,
    out: PathLike | None = None,
) -> Scorecard:
    """Gate a table of predicted risks, as `clingate check predictions` does.

    Parameters
    ----------
    table : A DataFrame, or the path of a file, with a row for each prediction.
    label, score : The columns of the outcome and of its prediction. For a model with several outputs,
        `score` maps each class or horizon to its column. A list is of models, each paired with the first.
    event : The label's value for an event, unless that is 1, yes or true.
    outcome : `binary` (the default), `survival`, `regression` or `multiclass`.
    time : The column of the time of the event or of censoring. It implies `survival`.
    horizon : The time, or times, that the risks are for.
    competing : The label's value, or values, for a competing event.
    ranking : The scores only order the patients, as points and linear predictors do.
    weight : The column of sampling weights.
    id : The column that names each row. `baseline` needs it.
    patient : The column that names the patient, where rows repeat.
    groups : Columns to check fairness by. They may be crossed or banded, as in "sex*age:40,65".
    site : The column of the hospital or centre.
    risk_factors : Those of these columns between whose levels true risks, and so error rates, differ.
    where : Keep only these rows, as `{"ITTFL": "Y", "ARM": ["A", "B"]}` or `["ITTFL=Y", "AGE>=65"]`.
    join, on : Other tables whose columns to add, and the key of them all or of each in turn.
    describe : More columns for the table of patient characteristics.
    cutoff : Flag risks from here up. The default is the event rate.
    baseline : An earlier model's predictions for the same rows.
    train : Predictions for the training rows, for membership inference.
    sheet : The sheet of a workbook.
    categories : Columns that hold codes, such as a label with many numbered values.
    name : What reports, gates and waivers call the system, in place of `model`.
    intended_use : What the model is for, as the report states it.
    sensitivity : `restricted` hides counts of 1 to 10; `open` and `simulated` do not.
    thresholds : A file of gates and waivers. The default is the shipped one.
    strict : Ignore its waivers.
    out : A folder for the reports. Without it, none is written.

    Examples
    --------
    >>> card = clingate.check_predictions(frame, label="died", score="risk", patient="mrn", groups=["sex"])
    >>> card.assert_ships()
    """
    from clingate.io.filters import filters_of
    from clingate.io.joins import joins_of
    from clingate.tabular.models.prediction_file import PredictionColumns
    from clingate.tabular.outcomes.settings import OutcomeSettings, with_scores
    from clingate.tabular.prediction.check import PredictionInputs, prediction_check

    def read() -> Check:
        if label is None or score is None:
            raise InputError("Name the outcome with `label` and the prediction with `score`.")
        others = join if isinstance(join, list | tuple) else [] if join is None else [join]
        sources = [_source(other, f"join {at}") for at, other in enumerate(others, start=1)]
        settings = OutcomeSettings(
            _text(outcome),
            _text(time),
            _horizons(horizon),
            _names(competing),
            (),
            cutoff,
            bool(ranking),
            _text(weight),
        )
        if isinstance(score, Mapping):
            named = tuple(f"{_name(key)}={_name(column)}" for key, column in score.items())
        else:
            named = _names(score) if isinstance(score, list | tuple) else (_name(score),)
        settings, scores = with_scores(settings, named)
        columns = PredictionColumns(
            score=scores,
            label=_name(label),
            event=_text(event),
            id=_text(id),
            patient=_text(patient),
            groups=_names(groups),
            site=_text(site),
            where=filters_of(where),
            joins=joins_of(sources, _names(on)),
            describe=_names(describe),
            sheet=_text(sheet),
            categories=_names(categories),
        )
        inputs = PredictionInputs(
            _source(table),
            columns,
            settings,
            baseline=None if baseline is None else _source(baseline, "baseline"),
            train=None if train is None else _source(train, "train"),
            risk_factors=_names(risk_factors),
        )
        return prediction_check(inputs, sensitivity)

    return _run_check(read, sensitivity, thresholds, out, strict, name, intended_use)


def check_synthetic(
    train: TableLike,
    holdout: TableLike | None = None,
    synthetic: TableLike | None = None,
    *,
    label: str | None = None,
    event: object = None,
    outcome: str | None = None,
    time: str | None = None,
    horizon: float | Iterable[float] = (),
    competing: object = (),
    groups: Names = (),
    risk_factors: Names = (),
    patient: str | None = None,
    secret: str | None = None,
    quasi: Names = (),
    exposed: PathLike | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    analyses: Names = (),
    rules: Names = (),
    exclude: Names = (),
    categories: Names = (),
    name: str | None = None,
    intended_use: str = "",
    sensitivity: Sensitivity = "restricted",
    thresholds: PathLike | None = None,
    strict: bool = False,
    out: PathLike | None = None,
) -> Scorecard:
    """Gate a table of synthetic rows, as `clingate check synthetic` does.

    Parameters
    ----------
    train : The real rows that the synthesizer was trained on. Each table is a DataFrame or a path.
    holdout : Real rows of other patients, whom it never saw. Without them, nothing passes.
    synthetic : Its output, which is required.
    label : The column of an outcome to predict, which measures utility.
    event : The label's value for an event, unless that is 1, yes or true.
    outcome, time, horizon, competing : The kind of outcome and its settings, as in `check_predictions`.
    groups : Columns to check fairness by. They need `label`.
    risk_factors : Those of the groups between whose levels true risks, and so error rates, differ.
    patient : The column that names the patient in the two real tables.
    secret : The column that the inference attack guesses. The default is the label, or the last column.
    quasi : Columns that an attacker is likely to know.
    exposed : A private file in which to list the synthetic rows to remove.
    epsilon, delta : The privacy budget that the synthesizer declares. Reports show it as not verified.
    analyses : Regressions to fit to the real and the synthetic rows, such as "cox: days, event ~ arm + age".
    rules : Conditions that every row must meet, such as "end >= start".
    exclude : Columns to leave unchecked.
    categories : Columns that hold codes, whatever they look like.
    name, intended_use, sensitivity, thresholds, strict, out : As in `check_predictions`.

    Examples
    --------
    >>> card = clingate.check_synthetic(train=seen, holdout=unseen, synthetic=generated, label="died")
    >>> card.to_frame().query("dimension == 'privacy'")
    """
    from clingate.tabular.outcomes.settings import OutcomeSettings
    from clingate.tabular.synthetic.check import synthetic_check
    from clingate.tabular.synthetic.data import SyntheticFiles

    def read() -> Check:
        if synthetic is None:
            raise InputError("`synthetic` is needed: the table of synthetic rows.")
        files = SyntheticFiles(
            train=_source(train, "train"),
            holdout=None if holdout is None else _source(holdout, "holdout"),
            synthetic=_source(synthetic, "synthetic"),
            label=_text(label),
            event=_text(event),
            patient=_text(patient),
            secret=_text(secret),
            groups=_names(groups),
            quasi=_names(quasi),
            analyses=_names(analyses),
            rules=_names(rules),
            outcome=OutcomeSettings(_text(outcome), _text(time), _horizons(horizon), _names(competing)),
            exclude=_names(exclude),
            categories=_names(categories),
            risk_factors=_names(risk_factors),
        )
        listing, folder = (None if path is None else _path(path) for path in (exposed, out))
        return synthetic_check(files, sensitivity, exposed=listing, out=folder, epsilon=epsilon, delta=delta)

    return _run_check(read, sensitivity, thresholds, out, strict, name, intended_use)


def check_table(
    table: TableLike,
    *,
    quasi: Names,
    secret: str | None = None,
    patient: str | None = None,
    sheet: str | None = None,
    categories: Names = (),
    name: str | None = None,
    intended_use: str = "",
    sensitivity: Sensitivity = "restricted",
    thresholds: PathLike | None = None,
    strict: bool = False,
    out: PathLike | None = None,
) -> Scorecard:
    """Gate a de-identified table of real patients, as `clingate check table` does.

    Parameters
    ----------
    table : The table as it would be released: a DataFrame, or the path of a file.
    quasi : Its quasi-identifiers, the columns whose values an attacker may know.
    secret : A column whose value must not follow from them.
    patient : The column that names the patient, where rows repeat.
    categories : Columns that hold codes and identify nobody, whatever their names suggest.
    sheet, name, intended_use, sensitivity, thresholds, strict, out : As in `check_predictions`.

    Examples
    --------
    >>> clingate.check_table(frame, quasi=["age_band", "sex", "region"], secret="diagnosis").assert_ships()
    """
    from clingate.tabular.reidentification.check import table_check
    from clingate.tabular.reidentification.data import Columns

    def read() -> Check:
        columns = Columns(_names(quasi), _text(secret), _text(patient), _names(categories))
        return table_check(_source(table), columns, _text(sheet), sensitivity)

    return _run_check(read, sensitivity, thresholds, out, strict, name, intended_use)


def check_deid(
    gold: TableLike,
    pred: TableLike,
    *,
    ignore: Names = (),
    flagged: PathLike | None = None,
    categories: Names = (),
    name: str | None = None,
    intended_use: str = "",
    sensitivity: Sensitivity = "restricted",
    thresholds: PathLike | None = None,
    strict: bool = False,
    out: PathLike | None = None,
) -> Scorecard:
    """Gate a de-identification tool's output, as `clingate check deid` does.

    Parameters
    ----------
    gold : The true spans: a file or folder of i2b2 XML, BRAT, JSON or CoNLL, or a DataFrame with a row for
        each note. Its columns are `id`, `text`, `spans` and perhaps `patient`, and `spans` holds lists such
        as `[{"start": 0, "end": 4, "type": "name"}]`.
    pred : The tool's spans, in any of those forms. It needs no `text`. Or, with no spans, each note's `id`
        and the redacted or surrogate text that would be `released`.
    ignore : Types of gold span to leave unscored.
    flagged : A private file in which to list every missed identifier and false alarm.
    categories : Taken as by every check. No field of a note is read as a number, so it changes nothing.
    name, intended_use, sensitivity, thresholds, strict, out : As in `check_predictions`.

    Examples
    --------
    >>> clingate.check_deid(gold="annotated/", pred=detected, ignore=["PROFESSION"]).blocked
    """
    from clingate.text.deid.check import deid_check

    def read() -> Check:
        sources = _source(gold, "gold"), _source(pred, "pred")
        listing, folder = (None if path is None else _path(path) for path in (flagged, out))
        return deid_check(*sources, _names(ignore), sensitivity, flagged=listing, out=folder)

    return _run_check(read, sensitivity, thresholds, out, strict, name, intended_use)


def check_outputs(
    table: TableLike,
    *,
    kind: str,
    output: str | System | Callable[[dict[str, str]], object] | None = None,
    source: str | None = None,
    reference: str | None = None,
    id: str | None = None,
    patient: str | None = None,
    groups: Names = (),
    inputs: Names = (),
    checker: str | Mapping[str, object] | None = None,
    match: str | Callable[[str, str], object] | None = None,
    any_of: bool = False,
    pattern: str | None = None,
    judge: str | Mapping[str, object] | None = None,
    json_schema: PathLike | dict[str, Any] | None = None,
    contexts: str | None = None,
    context_ids: str | None = None,
    citations: str | None = None,
    relevant_ids: str | None = None,
    relevant_passages: str | None = None,
    answerable: str | None = None,
    unanswerable: str | None = None,
    abstention: str | None = None,
    identifiers: Names = (),
    identifier_list: PathLike | Iterable[object] | None = None,
    baseline: TableLike | None = None,
    worse: PathLike | None = None,
    flagged: PathLike | None = None,
    review: PathLike | None = None,
    labels: TableLike | None = None,
    remote: Names = (),
    where: Names | Mapping[str, object] = (),
    sheet: str | None = None,
    categories: Names = (),
    name: str | None = None,
    intended_use: str = "",
    sensitivity: Sensitivity = "restricted",
    thresholds: PathLike | None = None,
    strict: bool = False,
    out: PathLike | None = None,
) -> Scorecard:
    """Gate a table of outputs, as `clingate check outputs` does, or an application on a table of items.

    Parameters
    ----------
    table : A DataFrame, or the path of a file, with a row for each item.
    kind : `note`, `rag`, `answer`, `set` or `json`. For `rag`, columns with usual names need no naming.
    output : The column of outputs. Or an application to call on each row: a function, plain or async, or a
        `clingate.application`.
    inputs : The columns that an application gets. The default is all but the reference.
    source, reference : The columns of what each output was made from, and of the right output.
    checker : For notes and RAG: `nli` for the shipped entailment model, `nli:NAME_OR_DIR`, or a judge's SPEC.
    match : For answers: `exact` (the default), `contains`, `pattern`, `judge`, or a function from an output
        and its reference to a score from 0 to 1.
    any_of : A reference that is a list means that any of its answers will do.
    pattern, judge : A regular expression that picks the answer out; the SPEC of a model that grades it.
    json_schema : The JSON Schema that outputs must fit, or its path.
    contexts, context_ids, citations : For RAG: the columns, or the keys of what the application returns, with
        what was retrieved, with its ids, and with what was cited.
    relevant_ids, relevant_passages : The column of the documents that should be retrieved.
    answerable, unanswerable : The column that says whether any document answers the question.
    abstention : A regular expression for the system's own way of declining.
    identifiers, identifier_list : What no answer may repeat: in columns, and in a list or a text file.
    baseline, worse : Earlier outputs for the same ids, and a private file for the items that got worse.
    flagged : For notes and RAG: a private file in which to list every flagged claim and omitted fact.
    review, labels : For notes and RAG: a private file for a sample to label, and that file with its labels.
    remote : The addresses of servers on other machines that may be sent restricted text.
    id, patient, groups, where, sheet, categories : As in `check_predictions`.
    name, intended_use, sensitivity, thresholds, strict, out : As in `check_predictions`.

    Examples
    --------
    >>> clingate.check_outputs(frame, kind="set", output="coded", reference="codes").assert_ships()
    """
    from clingate.io.filters import filters_of
    from clingate.text.outputs.check import OutputsRequest, outputs_check
    from clingate.text.outputs.system import application

    def read() -> Check:
        columns = {"id": id, "patient": patient, "source": source, "reference": reference, "sheet": sheet}
        columns |= {"contexts": contexts, "context_ids": context_ids, "citations": citations}
        columns |= {"relevant_ids": relevant_ids, "relevant_passages": relevant_passages}
        columns |= {"answerable": answerable, "unanswerable": unanswerable}
        keys: dict[str, Any] = {key: _text(name) for key, name in columns.items()}
        keys |= {"kind": kind, "match": match, "any_of": any_of or None, "pattern": pattern, "judge": judge}
        keys |= {"inputs": _names(inputs) or None, "checker": checker}
        keys |= {"abstention": abstention, "identifiers": _names(identifiers) or None}
        if isinstance(identifier_list, str | os.PathLike):
            keys["identifier_list"] = os.fspath(identifier_list)
        elif isinstance(identifier_list, pd.DataFrame):
            raise InputError("`identifier_list` takes a path, a list or a Series, and not a DataFrame.")
        elif identifier_list is not None:
            keys["identifier_list"] = _names(list(identifier_list))
        system = application(output) if callable(output) else output
        keys["json_schema"] = os.fspath(json_schema) if isinstance(json_schema, os.PathLike) else json_schema
        request = OutputsRequest(
            file=_source(table),
            output=system if isinstance(system, System) else _text(system),
            keys=keys | {"sensitivity": sensitivity},
            where=filters_of(where),
            groups=_names(groups),
            baseline=None if baseline is None else _source(baseline, "baseline"),
            worse=None if worse is None else _path(worse),
            flagged=None if flagged is None else _path(flagged),
            review=None if review is None else _path(review),
            labels=None if labels is None else _source(labels, "labels"),
            out=None if out is None else _path(out),
            remote=_names(remote),
            categories=_names(categories),
        )
        return outputs_check(request)

    return _run_check(read, sensitivity, thresholds, out, strict, name, intended_use)


def evaluate(
    suite_folder: PathLike,
    *,
    profile: str | None = None,
    scenarios: Names = (),
    marks: str | None = None,
    keywords: str | None = None,
    set: Names | Mapping[str, object] = (),
    limit: int | None = None,
    priority: int | None = None,
    models: Names = (),
    judges: Names = (),
    device: str | None = None,
    cluster: str | None = None,
    fresh: bool = False,
    strict: bool = False,
    thresholds: PathLike | None = None,
    baseline: PathLike | None = None,
    save_baseline: PathLike | None = None,
    worse: PathLike | None = None,
    review: PathLike | None = None,
    labels: PathLike | None = None,
    out: PathLike | None = None,
) -> Scorecard:
    """Run a suite as pytest does, in a new process. The keywords stand for pytest's options.

    Parameters
    ----------
    suite_folder : The folder with the suite's pyproject.toml, or its folder of scenarios.
    profile : Which data: `demo` (the default), `open` or `credentialed`.
    scenarios : Globs that select scenarios by id.
    marks, keywords : Expressions that select cases, as `-m` and `-k` do, such as `"tabular and privacy"`.
    set : Keys of the scenario files to override, as `{"seed": 1}` or `["seed=1"]`.
    limit : Use at most this many test items.
    priority : Only scenarios of this priority or higher; 1 is the highest.
    models, judges : SPECs of the language models to gate, and of those that grade them.
    device : `auto` (the default), `cpu`, `cuda` or `mps`.
    cluster : The address of a Dask scheduler that computes the runs.
    fresh : Ignore stored runs.
    strict : Ignore waivers, and `expect: blocked`.
    thresholds : A file of gates and waivers. The default is the suite's thresholds.yaml.
    baseline, save_baseline : The name, or the .zip file, of an evaluation to compare with, or to keep.
    worse : A private folder in which to list the items that score lower than in the baseline.
    review, labels : A private folder for samples that people are to label, and one with the labels.
    out : A folder for the reports. Without it, none is written. Runs go to the store either way.

    Examples
    --------
    >>> card = clingate.evaluate("my-suite", scenarios=["tabular_dp/*"], out="reports")
    >>> card.assert_ships()
    """
    reports, folder = _cleared(out), _path(suite_folder).absolute()
    root = suite_root(folder)
    if isinstance(set, Mapping):
        set = [f"{key}={json.dumps(value, default=str, ensure_ascii=False)}" for key, value in set.items()]
    single = {"profile": profile, "limit": limit, "priority": priority, "device": device, "cluster": cluster}
    single |= {"baseline": _baseline(baseline, root), "save-baseline": _baseline(save_baseline, root)}
    paths = {"worse": worse, "review": review, "labels": labels, "thresholds": thresholds}
    single |= {name: _seen_from(root, path) for name, path in paths.items() if path is not None}
    repeated = {"scenario": scenarios, "set": set, "model": models, "judge": judges}
    options = [f"--eval-{name}={value}" for name, value in single.items() if value is not None]
    options += [f"--eval-{name}={value}" for name, values in repeated.items() for value in _names(values)]
    options += [f"{flag}={text}" for flag, text in (("-m", marks), ("-k", keywords)) if text is not None]
    options += [f"--eval-{name}" for name, chosen in (("fresh", fresh), ("strict", strict)) if chosen]
    return run_pytest(root, folder, options, reports)


def _run_check(
    read: Callable[[], Check],
    sensitivity: Sensitivity,
    thresholds: PathLike | None,
    out: PathLike | None,
    strict: bool,
    name: str | None,
    intended_use: str,
) -> Scorecard:
    folder = None if out is None else _path(out)
    with nullcontext() if folder is None else fresh_folder(folder), called_from_python():
        if sensitivity not in (known := get_args(Sensitivity)):
            raise InputError(f"`sensitivity` cannot be '{sensitivity}'. {suggest(str(sensitivity), known)}")
        return run_check(
            read,
            sensitivity,
            None if thresholds is None else _path(thresholds),
            folder,
            strict=strict,
            name=_text(name),
            intended_use=_text(intended_use) or "",
        )


def _cleared(out: PathLike | None) -> Path | None:
    """Remove the older reports first, so that none outlives a mistake in another keyword."""
    if out is None:
        return None
    with fresh_folder(_path(out)):
        return _path(out)


def _source(table: TableLike, argument: str = "") -> Source:
    if isinstance(table, pd.DataFrame):
        return Frame(table, argument)
    return _path(table, f"`{argument or 'table'}` needs a pandas DataFrame or a path")


def _path(path: object, need: str = "A path is needed") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{need}, not a value of type {type(path).__name__}.")
    return Path(path).expanduser()


def _seen_from(root: Path, path: PathLike) -> str:
    """Restate the caller's path from the suite's root. Each cell quotes it, in its command to rerun."""
    return os.path.relpath(_path(path).resolve(), root.resolve())


def _baseline(name: PathLike | None, root: Path) -> str | None:
    return _seen_from(root, str(name)) if str(name).endswith(".zip") else _text(name)


def _text(value: object) -> str | None:
    return None if value is None else _name(value)


def _name(value: object) -> str:
    """Turn a name into text. A column given in its place is refused, since messages quote names."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise InputError(f"The name of a column, or one value, is needed, not a {type(value).__name__}.")
    return str(value)


def _horizons(horizon: float | Iterable[float]) -> tuple[float, ...]:
    return () if horizon is None else tuple(horizon) if isinstance(horizon, Iterable) else (horizon,)


def _names(names: object) -> tuple[str, ...]:
    """Turn a list of names, one name or None into a tuple."""
    if isinstance(names, Iterable) and not isinstance(names, str | pd.Series | pd.DataFrame):
        return tuple(map(_name, names))
    return () if names is None else (_name(names),)
