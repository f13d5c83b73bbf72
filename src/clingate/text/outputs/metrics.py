"""A run's outputs as a Sample, and the metric that every kind has."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.measure import metric as shared
from clingate.measure.items import Items
from clingate.measure.levels import Levels, levels_of
from clingate.measure.metric import Metric
from clingate.measure.sample import Counts
from clingate.measure.task import Evidence
from clingate.stats.bootstrap import Floats
from clingate.stats.item_means import NOTHING_SCORED, Units
from clingate.text.outputs.data import GROUP

# The status of an item that was scored. Any other is the reason why it was not.
OK = "ok"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Outputs(Items):
    """The outputs of a run, whose table has a row for every item, scored or not."""

    run: Run

    @property
    def scored(self) -> NDArray[np.bool_]:
        """For each item, whether it is in this slice and has a score."""
        return self.chosen & (self.run.table["status"] == OK).to_numpy(bool)

    def values(self, column: str = "score") -> Floats:
        """Give one of the scorer's columns of numbers, with NaN for the items that are not `scored`."""
        if not (scored := self.scored).any():
            return np.full(len(self), np.nan)
        return np.where(scored, self.run.table[column].to_numpy(float), np.nan)

    def counts(self, estimate: Estimate) -> Counts:
        """Give the number of unscored items, which an estimate's n would show."""
        unscored = int((self.run.table["status"] != OK).sum())
        # The gate cannot check a count that is hidden, so it is checked here.
        hidden = (estimate.n or 0, estimate.patients or 0) if is_small(unscored) else ()
        return Counts(from_n=[unscored], from_value=hidden)

    @property
    def groups(self) -> list[str]:
        """The names of the items' groups."""
        return [name.removeprefix(GROUP) for name in self.run.table.columns if name.startswith(GROUP)]

    def levels(self, column: str) -> Levels | Estimate:
        """Split the items that were scored by one of their groups."""
        values, scored = self.run.table.get(GROUP + column), np.flatnonzero(self.scored)
        if values is None or values.isna().all():
            return unavailable(f"The data has no column for {column}.")
        if not len(scored):
            return undefined(NOTHING_SCORED)
        patients, right = self.units.codes[scored], self.values()[scored] >= 0.5
        levels = levels_of(column, values.iloc[scored], patients, right, restricted=self.restricted)
        return replace(levels.within(scored), withheld_together=True)

    def vacuous(self, claim: str) -> str:
        """Give the scorer's reason to doubt its own scores, such as a judge that missed its controls."""
        return str(self.run.facts.get("doubt", ""))


def read_outputs(evidence: Evidence) -> Outputs:
    """Make the sample of a case's run."""
    return _outputs(evidence.run, evidence.restricted)


@lru_cache(maxsize=4)
def _outputs(run: Run, restricted: bool) -> Outputs:
    ids, units = run.table["id"].to_numpy(), Units.of(run.table["unit"].to_numpy())
    return Outputs(run=run, ids=ids, units=units, restricted=restricted)


def item_scores(evidence: Evidence) -> pd.DataFrame:
    """Give each item's score, output and reference, by its id."""
    table = evidence.run.table.assign(score=read_outputs(evidence).values())
    return table.set_index("id")[["score", "output", "reference"]]


def _scored_fraction(outputs: Outputs) -> Estimate:
    statuses: pd.Series = outputs.run.table["status"][outputs.chosen]
    reasons = Counter(statuses[statuses != OK])
    causes = [why if outputs.restricted else f"{why} ({count:,})" for why, count in reasons.most_common()]
    return Estimate(
        value=float((statuses == OK).mean()),
        method="counted",
        n=len(statuses),
        note=f"Not scored: {'; '.join(causes)}." if causes else "",
        withheld=is_small(reasons.total(), len(statuses) - reasons.total()),
    )


SCORED_FRACTION: Metric[Outputs] = replace(shared.SCORED_FRACTION, estimate=_scored_fraction)
