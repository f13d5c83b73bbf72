"""Inspect's logs: .json, or .eval, which is a zip of JSON files with Zstandard in later releases."""

from __future__ import annotations

import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clingate.core.errors import InputError
from clingate.core.vocabulary import Better
from clingate.imported import data
from clingate.imported.data import Benchmark, Score, first_that_agrees, item_key, number, verified

_ZSTANDARD = 93
_LARGEST_MEMBER = 2**30
_LOCAL_HEADER = struct.Struct("<26xHH")
_DAMAGED = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, pa.ArrowException)
_TOOL = "Inspect"
_LOG = "a log of Inspect"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "no": 0.0}
_MEANS = ("accuracy", "mean")
_SPREADS = ("stderr", "bootstrap_stderr", "bootstrap_std", "std", "var", "ci", "ci_wilson")


class _Sample(NamedTuple):
    """One epoch of one item. `metadata` has only the plain values, any of which may name its cluster."""

    id: str
    item: str
    scores: Mapping[str, Any]
    errored: bool
    metadata: Mapping[str, str | float]


def read_inspect(path: Path) -> list[Benchmark]:
    """Read a log, or each finished log of a folder."""
    logs = {}
    # A folder of logs also holds listings, whose names do not start with a date.
    for file in data.files_in(path, "*.eval", "[0-9][0-9][0-9][0-9]-*.json"):
        with data.shaped_like(file, _LOG):
            log = read_archive(file, _sample) if file.suffix.lower() == ".eval" else _read_plain(file)
            logs[file] = (log["eval"].get("task_id"), log.get("status") == "success", log)
    if not logs:
        raise InputError(f"{path}: No .eval or .json log of Inspect is here.")
    finished = {task for task, succeeded, _ in logs.values() if succeeded and task}
    benchmarks = []
    for file, (task, succeeded, log) in logs.items():
        if not succeeded and task not in finished:
            raise InputError(f"{file}: The evaluation did not finish. Finish it with `inspect eval-retry`.")
        if succeeded:
            with data.shaped_like(file, _LOG):
                benchmarks.append(_benchmark(file, log))
    return benchmarks


def read_archive(path: Path, thinned: Callable[[Mapping[str, Any]], Any]) -> dict[str, Any]:
    """Read an .eval log into the shape of a .json one, in memory. Each sample is `thinned` as it is read."""
    try:
        with data.opening(path), path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            # A sample that was run again is in the zip twice, and the later one counts.
            members = {member.filename: member for member in archive.infolist()}

            def read(name: str) -> Any:
                return data.parsed(_content(path, stream, archive, members[name]), str(path))

            if "header.json" not in members:
                return {**read("_journal/start.json"), "status": "started"}
            samples = (name for name in members if name.startswith("samples/") and name.endswith(".json"))
            return {
                **read("header.json"),
                "samples": [thinned(read(name)) for name in samples],
                "reductions": read("reductions.json") if "reductions.json" in members else [],
            }
    except _DAMAGED:
        raise InputError(
            f"{path}: This is not an Inspect .eval log, or it is cut short or damaged."
        ) from None


def _content(path: Path, stream: IO[bytes], archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > _LARGEST_MEMBER:
        raise InputError(f"{path}: One of its samples is larger than 1 GB.")
    if member.compress_type != _ZSTANDARD:
        return archive.read(member)
    # Python's zipfile reads Zstandard only from 3.14.
    stream.seek(member.header_offset)
    stream.seek(sum(_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))), 1)
    packed = pa.BufferReader(stream.read(member.compress_size))
    content: bytes = pa.CompressedInputStream(packed, "zstd").read(member.file_size)
    if zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile
    return content


def _read_plain(file: Path) -> dict[str, Any]:
    log = data.read_json(file)
    return {**log, "samples": list(map(_sample, log.get("samples") or ()))}


def _sample(sample: Mapping[str, Any]) -> _Sample:
    """Thin a sample. Messages get new ids and choices may be shuffled, so neither identifies its item."""
    asked = sample["input"]
    if not isinstance(asked, str):
        asked = [(message.get("role"), message["content"]) for message in asked]
    item = item_key(str(sample["id"]), asked, sorted(sample.get("choices") or ()) or sample.get("target"))
    scores = {name: score["value"] for name, score in (sample.get("scores") or {}).items()}
    metadata = (sample.get("metadata") or {}).items()
    plain = {key: value for key, value in metadata if isinstance(value, str | int | float)}
    return _Sample(str(sample["id"]), item, scores, bool(sample.get("error")), plain)


def _benchmark(file: Path, log: Mapping[str, Any]) -> Benchmark:
    spec, results = log["eval"], log.get("results") or {}
    samples: list[_Sample] = log["samples"]
    if log.get("invalidated"):
        raise InputError(
            f"{file}: Some samples were marked invalid. Run them again with `inspect eval-retry`."
        )
    if not samples or not results.get("scores"):
        raise InputError(f"{file}: It has no scored samples. Log the samples, and run `inspect score`.")
    epochs: dict[str, list[_Sample]] = {}
    for sample in samples:
        epochs.setdefault(sample.id, []).append(sample)

    scores: list[Score] = []
    detailed: list[Score] = []
    doubtful = set()
    for entry in results["scores"]:
        given = [[_part(run.scores.get(entry["scorer"]), entry) for run in runs] for runs in epochs.values()]
        for score, is_detailed in _scores(entry, given, _reduced(log, entry, list(epochs)), str(file)):
            (detailed if is_detailed else scores).append(score)
        # Inspect's plain mean counts a value that it cannot read as 0.
        metrics = entry["metrics"].values()
        has_plain_mean = any(_is_mean(metric) and not metric.get("params") for metric in metrics)
        for position, sample in enumerate(samples):
            value = _part(sample.scores.get(entry["scorer"]), entry)
            if sample.errored or _is_blank(value) or (_mark(value) is None and has_plain_mean):
                doubtful.add(position)
    asked = max(results.get("total_samples", 0), len(samples))
    is_sample = len(epochs) < (spec["dataset"].get("samples") or 0)
    notes = ["Each item's epochs count as one score."] if len(samples) > len(epochs) else []
    if (clusters := _clusters(file, log)) is not None:
        notes.append("The intervals allow for the clusters of items that the log declares.")
    return Benchmark(
        tool=f"{_TOOL} {spec.get('packages', {}).get('inspect_ai', '')}".strip(),
        source=str(file),
        name=PurePosixPath(spec["task"]).name,
        model=spec["model"],
        variants=(str(spec.get("created", "")),),
        items=[runs[0].item for runs in epochs.values()],
        scores=scores,
        detailed=detailed,
        asked=asked,
        failed=len(doubtful) + asked - len(samples),
        narrowed="Inspect ran only some of the items" if is_sample else "",
        notes=notes,
        clusters=clusters,
    )


def _clusters(file: Path, log: Mapping[str, Any]) -> NDArray[np.intp] | None:
    """Number each item's cluster, if any metric declares one. Items that share any such key are joined."""
    spec, samples = log["eval"], log["samples"]
    owners = (spec, *(spec.get("scorers") or ()), *log["results"]["scores"])
    if not (keys := sorted({key for owner in owners for key in _cluster_keys(owner.get("metrics"))})):
        return None
    ids = [sample.id for sample in samples]
    groupings = [[sample.metadata.get(key) for sample in samples] for key in keys]
    for key, names in zip(keys, groupings, strict=True):
        if any(map(_is_blank, names)):
            raise InputError(
                f"{file}: A metric is clustered by '{key}', but some samples have no text or number under "
                "that key of their metadata."
            )
    return np.array(list(dict(zip(ids, data.joined_clusters([ids, *groupings]), strict=True)).values()))


def _cluster_keys(metrics: Any) -> Iterator[str]:
    """Find each `cluster` setting at any depth, since a metric such as `grouped` holds another."""
    if isinstance(metrics, dict):
        if isinstance(key := metrics.get("cluster"), str):
            yield key
        metrics = list(metrics.values())
    for part in metrics if isinstance(metrics, list) else ():
        yield from _cluster_keys(part)


def _scores(
    entry: Mapping[str, Any], given: Sequence[Sequence[Any]], reduced: Sequence[Any] | None, source: str
) -> Iterator[tuple[Score, bool]]:
    """Yield a scorer's scores, and whether each has a name of its own. `given` has each item's epochs."""
    reducer = entry.get("reducer") not in (None, "mean") and entry["reducer"]
    names = dict.fromkeys((entry["scorer"], entry["name"]))
    slice_ = ".".join(names) + (f"/{reducer}" if reducer else "")
    marks = [[_mark(value) or 0.0 for value in epochs if not _is_blank(value)] for epochs in given]
    forms = [(_means(marks), None), (_means(marks), np.array([list(map(len, marks))], dtype=float))]
    if reducer:
        marks = [[] if _is_blank(value) else [_mark(value) or 0.0] for value in reduced or ()]
        forms = [(_means(marks), None)]

    for name, metric in entry["metrics"].items():
        if (metric.get("group") or metric["name"]).rpartition("/")[2] in _SPREADS:
            continue
        better: Better = "higher" if name == "accuracy" or name.endswith(("_acc", "_accuracy")) else "neither"
        score = Score(name, slice_, number(metric["value"]), better=better)
        if _is_mean(metric) and score.reported is not None:
            tried = [replace(score, values=values, weights=weights) for values, weights in forms]
            score = first_that_agrees(*tried)
            # With settings, it may turn grades into numbers in a way of its own.
            if score.values is None and not metric.get("params"):
                verified(tried[0], source, _TOOL)
        yield score, bool(metric.get("group")) or "group_key" in (metric.get("params") or ())
    if not reducer and not any(map(_is_mean, entry["metrics"].values())):
        yield from ((score, False) for score in _unreported(slice_, given))


def _unreported(slice_: str, given: Sequence[Sequence[Any]]) -> Iterator[Score]:
    """The means of a scorer for which Inspect gives none, such as IFEval's, whose values have parts."""
    scored = [[value for value in epochs if not _is_blank(value)] for epochs in given]
    values = [value for epochs in scored for value in epochs]
    keys: list[str | None] = [None]
    if values and all(isinstance(value, dict) for value in values):
        # A key that only some items have may be taken from their data.
        keys = [key for key in values[0] if all(key in value for value in values)]
    for key in keys:
        parts = [[value if key is None else value.get(key) for value in epochs] for epochs in scored]
        marks = [[_mark(value) for value in epochs if not _is_blank(value)] for epochs in parts]
        if any(marks) and not any(None in epochs for epochs in marks):
            yield Score("mean", slice_ if key is None else f"{slice_}.{key}", None, _means(marks))


def _reduced(log: Mapping[str, Any], entry: Mapping[str, Any], ids: Sequence[str]) -> list[Any] | None:
    """Each item's one score, as the entry's reducer made it of the epochs."""
    for reduction in log.get("reductions") or ():
        if (reduction["scorer"], reduction.get("reducer")) == (entry["scorer"], entry.get("reducer")):
            values = {str(sample["sample_id"]): sample["value"] for sample in reduction["samples"]}
            return [_part(values.get(name), entry) for name in ids]
    return None


def _part(value: Any, entry: Mapping[str, Any]) -> Any:
    return value.get(entry["name"], value) if isinstance(value, dict) else value


def _is_mean(metric: Mapping[str, Any]) -> bool:
    return metric["name"].removeprefix("inspect_ai/") in _MEANS and not metric.get("group")


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _mark(value: Any) -> float | None:
    """Read a value as Inspect does, or give None for one that it cannot read and counts as 0."""
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    return number(value)


def _means(marks: Sequence[Sequence[Any]]) -> np.ndarray:
    return np.array([[sum(epochs) / len(epochs) if epochs else math.nan for epochs in marks]])
