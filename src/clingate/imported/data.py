"""One model's results on one benchmark, and reading the JSON of the tools that make them.

The JSON holds the text of the items, so no error quotes it, and the results keep none of it.
"""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from clingate.core.errors import InputError
from clingate.core.vocabulary import Better, Dimension
from clingate.stats.bootstrap import Floats

# Some metrics are summed in single precision.
_TOLERANCE = 1e-6


@dataclass(frozen=True, repr=False, eq=False)
class Score:
    """One metric's `values`: a row for each trial, a column for each item, and NaN where there is none.

    A score that is no mean has only the tool's own figure, `reported`. A `perturbed` score is the same
    metric on altered items; it is `unaltered` if the perturbation found nothing to change in any.
    """

    metric: str
    slice: str | None
    reported: float | None
    values: Floats | None = None
    weights: Floats | None = None
    better: Better = "neither"
    dimension: Dimension = "accuracy"
    perturbed: Dimension | None = None
    unaltered: bool = False

    @property
    def item_weights(self) -> Floats:
        """The weight of each of the `values`, which is 0 where there is no score."""
        assert self.values is not None
        return np.where(np.isnan(self.values), 0.0, 1.0 if self.weights is None else self.weights)

    @property
    def mean(self) -> float:
        """The mean over each trial's items, and then over the trials."""
        if self.values is None:
            return math.nan
        sums, totals = np.nansum(self.values * self.item_weights, axis=1), self.item_weights.sum(axis=1)
        return float(np.mean(sums[totals > 0] / totals[totals > 0])) if totals.any() else math.nan

    @property
    def agrees(self) -> bool:
        """Whether that mean is the figure that the tool reported."""
        return self.reported is not None and math.isclose(
            self.mean, self.reported, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE / 1000
        )


@dataclass(frozen=True, repr=False, eq=False)
class Benchmark:
    """One model's scores on `items`, which are fingerprints. Of the `asked` attempts, `failed` were lost.

    `parts` numbers each item's task, in a group of tasks. `narrowed` says how the run fell short of the
    whole benchmark. A `detailed` score may be named after the items' own data. `clusters` numbers each item's
    patient or source, if the results declare that items share them. `model` is a whole name or path, and
    `variants` are what may tell two runs of it apart, the most telling first.
    """

    tool: str
    source: str
    name: str
    model: str
    items: Sequence[str]
    scores: Sequence[Score]
    asked: int
    failed: int = 0
    parts: Sequence[int] | None = None
    narrowed: str = ""
    notes: Sequence[str] = ()
    detailed: Sequence[Score] = ()
    clusters: NDArray[np.intp] | None = None
    variants: Sequence[str] = ()


def item_key(*parts: object) -> str:
    """Hash an item's id and content, so that another question under the same id is another item."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def joined_clusters(groupings: Iterable[Iterable[object]]) -> NDArray[np.intp]:
    """Number the smallest clusters that split no group. Each grouping names the group of every item."""
    codes = np.array([pd.factorize(pd.Series(list(names), dtype=object))[0] for names in groupings])
    items = np.arange(codes.shape[1])
    firsts = np.concatenate([np.unique(row, return_index=True)[1][row] for row in codes])
    links = (np.tile(items, len(codes)), firsts)
    graph = sparse.coo_array((np.ones(codes.size), links), shape=(len(items), len(items)))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


def verified(score: Score, source: str, tool: str) -> Score:
    """Check a score that the tool calls a mean. The error quotes no number, which may give a small count."""
    if not score.agrees:
        where = f" [{score.slice}]" if score.slice else ""
        raise InputError(
            f"{source}: The per-item results of {score.metric}{where} do not average to the figure that "
            f"{tool} reported. The files may be cut short, edited or from different runs."
        )
    return score


def first_that_agrees(*forms: Score) -> Score:
    """Pick the form of a score whose mean is the tool's figure. If none is, keep only that figure."""
    first = forms[0]
    bare = Score(first.metric, first.slice, first.reported, better=first.better, dimension=first.dimension)
    return next((form for form in forms if form.agrees), bare)


def number(value: object) -> float | None:
    """Read a finite number or truth value, perhaps from text, as lm-eval writes most of numpy's types."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = float({"true": "1", "false": "0"}.get(value.lower(), value))
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def name_of(text: str) -> str:
    """Spell a name in the characters that scenarios, systems and metrics may have."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-") or "unnamed"


def files_in(path: Path, *patterns: str) -> list[Path]:
    """List the file itself, or the files that match at any depth of a folder."""
    if not path.exists():
        raise InputError(f"{path}: There is no such file or folder.")
    if not path.is_dir():
        return [path]
    files = {file for pattern in patterns for file in path.rglob(pattern) if file.is_file()}
    return sorted(file for file in files if not file.name.startswith("."))


def read_json(path: Path) -> Any:
    """Read a file of JSON."""
    with opening(path):
        return parsed(path.read_bytes(), str(path))


def read_json_lines(path: Path) -> Iterator[Any]:
    """Read a file with a JSON value on each line."""
    with opening(path), path.open("rb") as stream:
        for number, line in enumerate(stream, start=1):
            if line.strip():
                yield parsed(line, str(path), number)


def parsed(content: bytes, source: str, line: int | None = None) -> Any:
    """Parse JSON, or raise an error that gives only its place."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        line = line or getattr(error, "lineno", None)
        place = f"{source}, line {line}" if line else source
        raise InputError(f"{place}: This is not valid JSON. The file may be cut short or edited.") from None


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn a failure to read a file into one message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: The file cannot be read: {error.strerror or 'it is damaged'}.") from None


@contextmanager
def shaped_like(path: Path, what: str) -> Iterator[None]:
    """Turn JSON of another shape into one message."""
    try:
        yield
    except (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError(
            f"{path}: This is not {what}: a field is missing or of another kind. "
            "Is it the output of another tool?"
        ) from None
