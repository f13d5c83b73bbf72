"""Validating a judge within each criterion, against the best answer that ignores the reply.

Over pooled criteria, a judge agrees with people merely by knowing which criteria are usually met. Here the
met and the unmet labels of each criterion weigh the same, so any fixed answer to a criterion scores 0.5.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clingate.core.estimate import Estimate, undefined
from clingate.core.vocabulary import POOLED
from clingate.measure.items import Items
from clingate.measure.levels import Levels
from clingate.measure.metric import LEAST_SCORED, Metric
from clingate.measure.sample import Counts
from clingate.measure.task import Evidence
from clingate.stats.binomial import Rate, proportion
from clingate.stats.bootstrap import Floats, ratio
from clingate.stats.item_means import Units, weighted_rate
from clingate.text.rubric.grades import LABELS, SWAPS

# A criterion is a level of its own with this many replies on each side.
_LEAST_REPLIES = 5
_NO_CONTRAST = (
    "No criterion has a graded reply that meets it and another that does not, so the labels cannot show that "
    "the judge reads replies. Label both for the same criteria."
)
_SWAPPED = "A criterion with one labelled reply was also asked of another conversation's reply."


def balancing_weights(kinds: pd.Series, met: pd.Series, unmet: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Weigh each reply's met and unmet labels by the opposite labels of its criterion's other replies.

    These are Mantel and Haenszel's weights, without the pairs in which people differ on one reply.
    """
    all_met, all_unmet = (labels.groupby(kinds).transform("sum") for labels in (met, unmet))
    total = all_met + all_unmet
    return met * (all_unmet - unmet) / total, unmet * (all_met - met) / total


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Labels(Items):
    """A Sample of the labelled replies that were graded. `graded` is their share of those that were asked.

    `agreement` is the share of each one's `weights` that is on the side of the judge's verdict.
    """

    rows: pd.DataFrame
    agreement: Floats
    weights: Floats
    graded: float

    def rate(self) -> Rate:
        """Count the balanced accuracy of this slice."""
        return weighted_rate(self.agreement, self.weights * self.chosen, self.units)

    def confusion_counts(self) -> list[float]:
        """Count the labels of each outcome under each verdict."""
        rows = self.rows[self.chosen]
        by_verdict = rows.groupby("met")[["people_met", "people_unmet"]].sum()
        return list(by_verdict.reindex([0.0, 1.0], fill_value=0).to_numpy().ravel())

    def counts(self, estimate: Estimate) -> Counts:
        """Treat n as disclosing unless it is that of all the labels, as it could be 1 to 10 away."""
        whole = self.graded == 1 and self.weights.all() and (self.rows["part"] == LABELS).all()
        return Counts(from_n=[] if whole else [1])

    def levels(self, column: str) -> Levels:
        """Split the replies by criterion, pooling the criteria that have few on either side."""
        kinds, used = self.rows["kind"].astype(int), self.weights > 0
        fewer = (self.rows[["people_met", "people_unmet"]] > 0).groupby(kinds).transform("sum").min(axis=1)
        large = used & (fewer >= _LEAST_REPLIES)
        members = {str(kind): large & (kinds == kind) for kind in sorted(set(kinds[large]))}
        members[POOLED] = used & ~large
        sizes = {name: self.units.count(np.asarray(marked)) for name, marked in members.items()}
        return Levels(
            column,
            {name: np.flatnonzero(marked) for name, marked in members.items() if sizes[name]},
            members=self.members(np.where(used, self.rows["people_met"] > 0, np.nan)),
            withheld_together=True,
            patients=sizes,
            total=sum(sizes.values()) + self.units.count(~used),
            pooled=f"It pools the criteria with fewer than {_LEAST_REPLIES} replies on one side.",
        )


def graded_labels(evidence: Evidence) -> Labels | Estimate:
    """Take a run's labelled replies, or say why it has none."""
    table = evidence.run.table
    if "kind" not in table:
        return undefined(evidence.run.facts["unvalidated"] or "The run does not tell the criteria apart.")
    asked = table[table["part"].isin([LABELS, SWAPS])]
    if (rows := asked.dropna(subset="met")).empty:
        return undefined("The judge graded none of the labelled replies.")
    met, unmet = balancing_weights(rows["kind"], rows["people_met"], rows["people_unmet"])
    weights = (met + unmet).to_numpy()
    return Labels(
        ids=rows["id"].to_numpy(),
        units=Units.of(rows["unit"]),
        restricted=evidence.restricted,
        rows=rows,
        agreement=ratio(np.where(rows["met"] == 1, met, unmet), weights),
        weights=weights,
        graded=len(rows) / len(asked),
    )


def _balanced_accuracy(labels: Labels) -> Estimate:
    result = proportion(labels.rate()).updated(method="Clopper-Pearson at Kish's effective size")
    result = labels.units.counted(result, labels.chosen & (labels.weights > 0))
    if not (labels.rows["part"][labels.chosen] == SWAPS).any():
        return result
    # `graded_fraction` counts the labels alone.
    lost = "The judge left too many of its questions ungraded." if labels.graded < LEAST_SCORED else ""
    return result.noting(_SWAPPED).updated(vacuous=lost)


JUDGE_BALANCED_ACCURACY: Metric[Labels] = Metric(
    name="judge_balanced_accuracy",
    label="judge's accuracy within criteria",
    kind="judge_check",
    dimension="accuracy",
    better="higher",
    meaning="The judge's agreement with people, with each criterion's met and unmet labels weighed alike. "
    "A judge that reads no reply gets 0.5.",
    bounds=(0, 1),
    since=2,
    estimate=_balanced_accuracy,
    rates=lambda labels: [labels.rate()],
    shortfall=lambda labels: None if labels.weights[labels.chosen].any() else undefined(_NO_CONTRAST),
    discloses=Labels.confusion_counts,
)
