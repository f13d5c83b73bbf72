"""The output of lm-eval with --log_samples: results_DATE.json, and samples_TASK_DATE.jsonl beside it.

Up to 0.4.2 they are results.json and MODELARGS_TASK.jsonl, which holds one array.
"""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clingate.core.about import warning
from clingate.core.errors import InputError
from clingate.core.vocabulary import Better
from clingate.imported import data
from clingate.imported.data import Benchmark, Score, first_that_agrees, item_key, number, verified

_TOOL = "lm-eval"
_RESULTS = re.compile(r".+_(\d{4}-\d\d-\d\dT[\d.-]+)\.json")
_SAMPLES = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
# How these metrics are aggregated unless a task says otherwise.
_MEANS = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info", "exact_match")
_USUAL_AGGREGATIONS = dict.fromkeys(_MEANS, "mean") | {"bits_per_byte": "bits_per_byte"}
# The arguments that may name the model, in lm-eval's order: an adapter comes before its base.
_MODEL_ARGUMENTS = ("peft", "delta", "pretrained", "model", "path", "engine")
_BETTER: dict[bool | None, Better] = {True: "higher", False: "lower"}


def read_lm_eval(path: Path) -> list[Benchmark]:
    """Read each task, and each group of tasks, of a results file or of those in a folder."""
    if path.is_file() and (named := _SAMPLES.fullmatch(path.name)):
        files = sorted(path.parent.glob(f"*_{named[2]}.json"))
    else:
        listed = data.files_in(path, "*.json")
        files = [file for file in listed if file == path or _RESULTS.fullmatch(file.name)]
        dated = {file.parent for file in files}
        files += [file for file in listed if file.parent not in dated and _is_undated_results(file)]
    if not files:
        raise InputError(f"{path}: No results_DATE.json is here. Run lm-eval with --output_path.")
    benchmarks: list[Benchmark] = []
    for file in files:
        with data.shaped_like(file, "a results file of lm-eval"):
            benchmarks += _benchmarks(file, data.read_json(file))
    return benchmarks


def _is_undated_results(file: Path) -> bool:
    """Whether a file that has samples beside it, but no date in its name, holds results."""
    with suppress(InputError, AttributeError):
        return any(file.parent.glob("*.jsonl")) and {"results", "configs"} <= data.read_json(file).keys()
    return False


def _benchmarks(file: Path, results: Mapping[str, Any]) -> Iterator[Benchmark]:
    listed = results.get("group_subtasks") or {}
    members = {name: names for name, names in listed.items() if names and name not in names}
    # Before 0.4.2, the results do not list a group's tasks.
    unlisted = [name for name in results.get("groups") or () if name not in listed]
    tasks = {
        name: _task(file, results, name) for name in results["results"] if name not in (*members, *unlisted)
    }
    if unlisted:
        note = warning(
            f"This release of lm-eval does not list the tasks of {', '.join(unlisted)}, which is left out."
        )
        tasks = {name: replace(task, notes=[*task.notes, note]) for name, task in tasks.items()}

    def leaves(name: str) -> list[str]:
        return [leaf for member in members[name] for leaf in leaves(member)] if name in members else [name]

    for name in members:
        if any(_reported(results, name)):
            yield _group(results, name, [tasks[leaf] for leaf in dict.fromkeys(leaves(name))])
    yield from tasks.values()


def _reported(results: Mapping[str, Any], name: str) -> Iterator[Score]:
    """The tool's figures, whose keys are METRIC,FILTER."""
    directions = {
        str(entry["metric"]): entry.get("higher_is_better") for entry in _metric_list(results, name)
    }
    directions |= results.get("higher_is_better", {}).get(name) or {}
    for key, value in results["results"].get(name, {}).items():
        metric, comma, filter_ = key.partition(",")
        if comma and not metric.endswith("_stderr"):
            better = _BETTER.get(directions.get(metric), "neither")
            yield Score(metric, None if filter_ == "none" else filter_, number(value), better=better)


def _metric_list(results: Mapping[str, Any], name: str) -> Sequence[Mapping[str, Any]]:
    return results.get("configs", {}).get(name, {}).get("metric_list") or ()


def _task(file: Path, results: Mapping[str, Any], name: str) -> Benchmark:
    reported = list(_reported(results, name))
    if reported and all(score.metric == "bypass" for score in reported):
        raise InputError(f"{file}: {name} was not scored. Run lm-eval without --predict_only.")
    samples, logged = _samples(file, results, name)
    items: dict[int, str] = {}
    rows: dict[tuple[str | None, int], dict[str, Any]] = {}
    lost: set[int] = set()
    filters, times, task_hash = _filters(results, name, reported), Counter[int](), hashlib.sha256()
    with data.shaped_like(samples, "a samples file of lm-eval"):
        for row in logged:
            document = row["doc_id"]
            # Up to 0.4.6 a row names no filter, and an item's rows come in the order of the filters.
            filter_ = row.get("filter", filters[times[document] % len(filters)])
            times[document] += 1
            items[document] = item_key(name, document, row.get("doc_hash") or row["doc"])
            task_hash.update(
                "".join(row.get(f"{part}_hash", "") for part in ("doc", "prompt", "target")).encode()
            )
            place = (None if filter_ == "none" else filter_, document)
            if place in rows:
                raise InputError(f"{samples}: An item is logged twice under one filter. Is it of two runs?")
            rows[place] = {score.metric: row[score.metric] for score in reported if score.metric in row}
            if _is_lost(row.get("resps"), rows[place].values()):
                lost.add(document)
    counts = results.get("n-samples", {}).get(name, {})
    # With --samples, some releases count the whole task. Their hash still shows that no row is lost.
    is_whole = results.get("task_hashes", {}).get(name) == task_hash.hexdigest() or (
        len(items) == counts.get("effective", len(items)) and len(rows) >= len(items) * len(filters)
    )
    if not items or not is_whole:
        raise InputError(f"{samples}: It does not have as many items as {file.name} says were scored.")

    aggregations = {str(entry["metric"]): entry.get("aggregation") for entry in _metric_list(results, name)}
    scores = []
    for score in reported:
        given = [rows.get((score.slice, document), {}).get(score.metric) for document in items]
        aggregation = aggregations.get(score.metric) or _USUAL_AGGREGATIONS.get(score.metric, "")
        scores.append(_with_items(score, given, aggregation, str(samples)))
    shots, config = results.get("n-shot", {}).get(name), results.get("config", {})
    arguments = _model_arguments(config.get("model_args"))
    named = (str(arguments[key]) for key in _MODEL_ARGUMENTS if key in arguments)
    is_narrowed = len(items) < counts["original"] if "original" in counts else config.get("limit")
    date = _RESULTS.fullmatch(file.name)
    return Benchmark(
        tool=f"{_TOOL} {results.get('lm_eval_version', '')}".strip(),
        source=str(file),
        name=name,
        model=results.get("model_name") or next(named, "") or config["model"],
        variants=(str(arguments.get("revision", "")), f"{shots or 0}-shot", date[1] if date else file.stem),
        items=list(items.values()),
        scores=scores,
        asked=len(items),
        failed=len(lost),
        narrowed="lm-eval ran only some of the items" if is_narrowed else "",
        notes=[f"Each prompt had {shots} examples."] if isinstance(shots, int) and shots else [],
    )


def _filters(results: Mapping[str, Any], name: str, reported: Sequence[Score]) -> list[str | None]:
    """List the filters that have a score, in the order that the task declares them."""
    declared = results.get("configs", {}).get(name, {}).get("filter_list") or ()
    ordered = [None if entry["name"] == "none" else entry["name"] for entry in declared]
    scored = [score.slice for score in reported]
    return [filter_ for filter_ in dict.fromkeys([*ordered, *scored]) if filter_ in scored] or [None]


def _model_arguments(given: Mapping[str, Any] | str | None) -> Mapping[str, Any]:
    if isinstance(given, str):
        return {key.strip(): value for key, _, value in (pair.partition("=") for pair in given.split(","))}
    return given or {}


def _is_lost(requests: Any, marks: Collection[Any]) -> bool:
    """Whether an item has no score, or only the empty replies that are logged, and scored, for a refusal."""
    is_silent = any(all(reply in ("", None) for reply in replies) for replies in requests or ())
    # numpy's single precision is logged as text.
    return is_silent or not marks or any(str(mark) in ("nan", "inf", "-inf") for mark in marks)


def _samples(file: Path, results: Mapping[str, Any], task: str) -> tuple[Path, Iterator[Any]]:
    """Find a task's rows, and the file that holds them. `simple_evaluate` has them in its results."""
    if task in (results.get("samples") or ()):
        return file, map(_with_hash, results["samples"][task])
    date = _RESULTS.fullmatch(file.name)
    beside = {path: _SAMPLES.fullmatch(path.name) for path in file.parent.glob("*.jsonl")}
    paths = [
        path
        for path, named in beside.items()
        if named and named[1] == task and (not date or named[2] == date[1])
    ]
    arguments = re.sub("[/=]", "__", str(results.get("config", {}).get("model_args") or ""))
    if not date and (old := file.parent / f"{arguments}_{task}.jsonl") in beside:
        return old, map(_with_hash, data.read_json(old))
    if len(paths) > 1:
        raise InputError(f"{file}: Keep the name that lm-eval gave it, as its date leads to the samples.")
    if not paths:
        name = f"samples_{task}_{date[1] if date else 'DATE'}.jsonl"
        raise InputError(f"{file}: {name} is not beside it. Run lm-eval with --log_samples.")
    return paths[0], data.read_json_lines(paths[0])


def _with_hash(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Hash an item as later releases do, so that a baseline pairs across releases."""
    text = json.dumps(row["doc"], indent=2, ensure_ascii=False)
    return {"doc_hash": hashlib.sha256(text.encode()).hexdigest(), **row}


def _with_items(score: Score, given: list[Any], aggregation: str, source: str) -> Score:
    """Add the items' values to a score that is their mean. A task's own aggregation is told by its result."""
    if score.reported is None:
        return score
    if aggregation == "bits_per_byte":
        logprobs, sizes = np.array(given, dtype=float).T[:, None]
        bits = -logprobs / math.log(2) / np.maximum(sizes, 1)
        return first_that_agrees(replace(score, values=bits, weights=sizes))
    is_mean = aggregation in ("mean", "nanmean")
    if aggregation.isidentifier() and not is_mean:
        return score
    # IFEval gives each item a list of checks, and pools the lists. Other lists are pairs, as for F1.
    marks = [[number(mark) for mark in (value if _is_checks(value) else [value])] for value in given]
    values = [np.mean(np.array(checks, dtype=float)) if checks else math.nan for checks in marks]
    sizes = np.array([list(map(len, marks))], dtype=float)
    pooled = replace(score, values=np.array([values]), weights=None if (sizes == 1).all() else sizes)
    return verified(pooled, source, _TOOL) if is_mean else first_that_agrees(pooled)


def _is_checks(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(check, bool) for check in value)


def _group(results: Mapping[str, Any], name: str, tasks: list[Benchmark]) -> Benchmark:
    """Pool a group's tasks. The results do not say if they are weighed by size, so both ways are tried."""
    scores = []
    for score in _reported(results, name):
        values, weights, shares = [], [], []
        for task in tasks:
            same = (part for part in task.scores if (part.metric, part.slice) == (score.metric, score.slice))
            member, blank = next(same, score), np.full((1, len(task.items)), np.nan)
            values.append(blank if member.values is None else member.values)
            weight = replace(member, values=values[-1]).item_weights
            shares.append(weight / (weight.sum() or 1))
            weights.append(shares[-1] * len(task.items))
        joined = replace(score, values=np.hstack(values))
        forms = (replace(joined, weights=np.hstack(way)) for way in (weights, shares))
        scores.append(first_that_agrees(joined, *forms))
    return replace(
        tasks[0],
        name=name,
        items=[item for task in tasks for item in task.items],
        parts=[part for part, task in enumerate(tasks) for _ in task.items],
        scores=scores,
        asked=sum(task.asked for task in tasks),
        failed=sum(task.failed for task in tasks),
        narrowed=max(task.narrowed for task in tasks),
        notes=[f"It pools {len(tasks)} tasks."],
    )
