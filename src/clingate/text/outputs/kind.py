"""What a kind of output provides. Each has a module in `kinds`, and an entry in `kinds.KINDS`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clingate.core.run import Run
from clingate.io.table import Table
from clingate.measure.metric import Metric
from clingate.measure.task import Measure, Progress
from clingate.measure.wrappers import Read
from clingate.text.datasets.own_items import text_column
from clingate.text.outputs.data import Inputs, ItemFile
from clingate.text.outputs.metrics import Outputs

# The column of a scorer's run with what an output was checked against, where the system itself gave that.
GROUNDS = "grounds"
# The column with all of an output's flagged claims. A run has it only until they are in the user's file.
ALL_FLAGGED = "all_flagged"


@dataclass(frozen=True, repr=False)
class Scorer:
    """Scores the outputs of one file of items.

    `score` gets the rows that have an output, with the items' columns, `output`, what was `returned`
    beside it as JSON, and any input that it `echoed`.
    Its run has the same index and only new columns, among them a `score` from 0 to 1, by
    which items are said to get worse. A `status` other than "ok" counts against coverage.
    `method` is a sentence for the report. A baseline must have the same one, and the same `key`.
    Unless it is `repeatable`, no run that it scored is used again. `expected` has a hash of whatever else
    than its reference each item is scored against, which a baseline must share too. `cautions` are
    warnings about the method.
    """

    score: Callable[[pd.DataFrame, Progress], Run]
    method: str
    key: str = ""
    repeatable: bool = True
    expected: Sequence[str] | None = None
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Layout:
    """How a kind reads a file whose columns have customary `names`.

    `columns` fills in the keys that were not given, knowing the columns of outputs. `output` finds that
    column. `beside` gives, as JSON, what each row has that an application would return beside its output.
    """

    names: tuple[str, ...]
    columns: Callable[[ItemFile, Table, Sequence[str]], ItemFile]
    output: Callable[[ItemFile, Table], str]
    beside: Callable[[ItemFile, Table], Sequence[str]]


@dataclass(frozen=True, repr=False, kw_only=True)
class Kind:
    """A kind of output, with the keys of `ItemFile` that it `needs` and the further ones that it `takes`.

    `scorer` refuses bad references and settings, before any application is called. `measures` gets the
    group columns, reads no data, and gives its headline first.
    A `structured` output is the whole object that an application returns. Any other is under one of the
    `output_names`.
    """

    title: str
    metrics: tuple[Metric, ...]
    scorer: Callable[[Inputs], Scorer]
    measures: Callable[[ItemFile, Read[Outputs], Sequence[str]], Iterable[Measure]]
    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    structured: bool = False
    output_names: tuple[str, ...] = ("output", "answer")
    layout: Layout | None = None


def refuse_references(inputs: Inputs, faulty: Iterable[bool], message: str) -> None:
    """Raise an error that points at the first of the marked references, if any is marked."""
    if (rows := np.fromiter(faulty, bool)).any():
        assert inputs.spec.reference is not None
        raise text_column(inputs.table, inputs.spec.reference).error(message, rows)
