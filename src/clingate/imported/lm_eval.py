"""The output of lm-eval with --log_samples: results_DATE.json, and samples_TASK_DATE.jsonl beside it."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from clingate.core.errors import InputError
from clingate.core.vocabulary import Better
from clingate.imported import data
from clingate.imported.data import Benchmark, Score, first_that_agrees, item_key, number, verified

_TOOL = "lm-eval"
_RESULTS = re.compile(r".+_(\d{4}-\d\d-\d\dT[\d.-]+)\.json")
_SAMPLES = re.compile(r"samples_.+_(\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
# How these metrics are aggregated unless a task says otherwise.
_MEANS = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info", "exact_match")
_USUAL_AGGREGATIONS = dict.fromkeys(_MEANS, "mean") | {"bits_per_byte": "bits_per_byte"}
_BETTER: dict[bool | None, Better] = {True: "higher", False: "lower"}


def read_lm_eval(path: Path) -> list[Benchmark]:
    """Read each task, and each group of tasks, of a results file or of those in a folder."""
    if path.is_file() and (date := _SAMPLES.fullmatch(path.name)):
        files = sorted(path.parent.glob(f"*_{date[1]}.json"))
    else:
        listed = data.files_in(path, "*.json")
        files = [file for file in listed if file == path or _RESULTS.fullmatch(file.name)]
    if not files:
        raise InputError(f"{path}: No results_DATE.json is here. Run lm-eval with --output_path.")
    benchmarks: list[Benchmark] = []
    for file in files:
        with data.shaped_like(file, "a results file of lm-eval"):
            benchmarks += _benchmarks(file, data.read_json(file))
    return benchmarks


def _benchmarks(file: Path, results: Mapping[str, Any]) -> Iterator[Benchmark]:
    members = {name: names for name, names in results.get("group_subtasks", {}).items() if names}
    tasks = {name: _task(file, results, name) for name in results["results"] if name not in members}

    def leaves(name: str) -> list[str]:
        return [leaf for member in members[name] for leaf in leaves(member)] if name in members else [name]

    for name in members:
        if any(_reported(results, name)):
            yield _group(results, name, [tasks[leaf] for leaf in dict.fromkeys(leaves(name))])
    yield from tasks.values()


def _reported(results: Mapping[str, Any], name: str) -> Iterator[Score]:
    """The tool's figures, whose keys are METRIC,FILTER."""
    directions = results.get("higher_is_better", {}).get(name, {})
    for key, value in results["results"].get(name, {}).items():
        metric, comma, filter_ = key.partition(",")
        if comma and not metric.endswith("_stderr"):
            better = _BETTER.get(directions.get(metric), "neither")
            yield Score(metric, None if filter_ == "none" else filter_, number(value), better=better)


def _task(file: Path, results: Mapping[str, Any], name: str) -> Benchmark:
    samples, reported = _samples_file(file, name), list(_reported(results, name))
    items: dict[int, str] = {}
    rows: dict[tuple[str | None, int], dict[str, Any]] = {}
    lost: set[int] = set()
    # Older releases do not name an item's filter.
    only_filter = reported[0].slice if reported else None
    with data.shaped_like(samples, "a samples file of lm-eval"):
        for row in data.read_json_lines(samples):
            document, filter_ = row["doc_id"], row.get("filter", only_filter)
            items[document] = item_key(name, document, row.get("doc_hash") or row["doc"])
            place = (None if filter_ == "none" else filter_, document)
            if place in rows:
                raise InputError(
                    f"{samples}: An item is logged twice under one filter. Older releases of lm-eval do "
                    "not name the filter; run the task again with a later one."
                )
            rows[place] = {score.metric: row[score.metric] for score in reported if score.metric in row}
            if _is_lost(row.get("resps"), rows[place].values()):
                lost.add(document)
    counts = results.get("n-samples", {}).get(name, {})
    if not items or len(items) != counts.get("effective", len(items)):
        raise InputError(f"{samples}: It does not have as many items as {file.name} says were scored.")

    listed = results.get("configs", {}).get(name, {}).get("metric_list") or ()
    aggregations = {str(entry["metric"]): entry.get("aggregation") for entry in listed}
    scores = []
    for score in reported:
        given = [rows.get((score.slice, document), {}).get(score.metric) for document in items]
        aggregation = aggregations.get(score.metric) or _USUAL_AGGREGATIONS.get(score.metric, "")
        scores.append(_with_items(score, given, aggregation, str(samples)))
    shots = results.get("n-shot", {}).get(name)
    return Benchmark(
        tool=f"{_TOOL} {results.get('lm_eval_version', '')}".strip(),
        source=str(file),
        name=name,
        model=PurePosixPath(results.get("model_name") or results["config"]["model"]).name,
        items=list(items.values()),
        scores=scores,
        asked=len(items),
        failed=len(lost),
        narrowed="lm-eval ran only some of the items" if len(items) < counts.get("original", 0) else "",
        notes=[f"Each prompt had {shots} examples."] if isinstance(shots, int) and shots else [],
    )


def _is_lost(requests: Any, marks: Collection[Any]) -> bool:
    """Whether an item has no score, or only the empty replies that are logged, and scored, for a refusal."""
    is_silent = any(all(reply in ("", None) for reply in replies) for replies in requests or ())
    # numpy's single precision is logged as text.
    return is_silent or not marks or any(str(mark) in ("nan", "inf", "-inf") for mark in marks)


def _samples_file(results: Path, task: str) -> Path:
    date = _RESULTS.fullmatch(results.name)
    if date is None:
        raise InputError(f"{results}: Keep the name that lm-eval gave it, as its date leads to the samples.")
    name = f"samples_{task}_{date[1]}.jsonl"
    if Path(name).name != name or not (results.parent / name).is_file():
        raise InputError(f"{results}: {name} is not beside it. Run lm-eval with --log_samples.")
    return results.parent / name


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
