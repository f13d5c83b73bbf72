"""A system that is a file of predictions made elsewhere, such as in SAS or R."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from clingate.core.errors import InputError
from clingate.core.record import Declaration
from clingate.core.system import System, validated_settings
from clingate.data.cohort import Cohort
from clingate.data.predictions import PredictionColumns, read_predictions
from clingate.systems.model import Model, Trainer


class _Columns(Declaration):
    file: str
    id: str
    score: str
    where: dict[str, str]
    sheet: str | None


def predictions(
    file: str | Path = "", *, id: str = "id", score: str = "score", root: str | Path = Path()
) -> System:
    """Stored risks, joined to the cohort's rows by `id`. A relative `file` starts from `root`.

    A scenario can set `file`, `id`, `score`, `where` and `sheet`. The file is read in every evaluation.
    """
    settings: dict[str, Any] = {"file": str(file), "id": id, "score": score, "where": {}, "sheet": None}
    return System(
        partial(_look_up, Path(root)), settings, check=partial(validated_settings, _Columns), stored=False
    )


def _look_up(root: Path, _train: Cohort, /, **settings: Any) -> Trainer:
    given = _Columns(**settings)
    if not given.file:
        raise InputError("The system needs `file`: the table of predictions.")
    columns = PredictionColumns(
        score=given.score, id=given.id, where=tuple(given.where.items()), sheet=given.sheet
    )
    scores = read_predictions(root / Path(given.file).expanduser(), columns).rows.set_index("id")["score"]

    def predict(inputs: pd.DataFrame) -> pd.Series:
        if not inputs.index.isin(scores.index).all():
            raise InputError(
                f"{given.file} has no prediction for some test rows. The cohort needs `id`, and either a "
                "`split` column that marks the predicted rows as test rows or `test_fraction: 1`."
            )
        return scores.reindex(inputs.index)

    return lambda _seed: Model(predict, trained=False, known_rows=scores.index)
