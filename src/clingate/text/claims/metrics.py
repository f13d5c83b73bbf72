"""The rates of unsupported claims, omissions and critical errors, over outputs clustered by patient."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.margins import Margins
from clingate.core.scorecard import Exhibit
from clingate.measure.items import Items, mean_metric
from clingate.measure.levels import Levels, levels_of
from clingate.measure.metric import LEAST_SCORED, Metric
from clingate.measure.sample import Counts
from clingate.measure.task import Measure
from clingate.measure.wrappers import Options, Read, by_group, overall
from clingate.stats import margins
from clingate.stats.bootstrap import Floats
from clingate.stats.item_means import NOTHING_SCORED, PATIENTS, UnitKind, Units, rate_of
from clingate.text.claims.check import gravest_first
from clingate.text.exhibits import shortened

_UNLABELLED = (
    "It is the checker's rate, which is not the true one, so it cannot pass without people's labels."
)
_TRIVIAL = "Too many outputs say next to nothing of their source, or only copy it, and those make no errors."
_UNJUDGED = "The checker gave no verdict on the claims of too many outputs."
_MOST_ROWS, _LONGEST_TEXT = 200, 700


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Faithfulness(Items):
    """Checked outputs as a Sample. `table` has the columns of `Checked.outputs`, and a row for each item."""

    table: pd.DataFrame
    group_values: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        ids: ArrayLike,
        patients: ArrayLike,
        groups: Mapping[str, Sequence[Any]] | None = None,
        *,
        restricted: bool,
        unit_kind: UnitKind = PATIENTS,
    ) -> Self | Estimate:
        """Make a sample of a run's rows, with each one's id, patient and groups, or say why there is none."""
        if "unsupported_claims" not in table or table.empty:
            return unavailable("The outputs were not checked against a source.")
        return cls(
            ids=np.asarray(ids),
            units=Units.of(patients, unit_kind),
            restricted=restricted,
            table=table.reset_index(drop=True),
            group_values=groups or {},
        )

    def column(self, name: str) -> Floats:
        """Give a column of numbers, for all items, kept or not."""
        return self.table[name].to_numpy(dtype=float, na_value=np.nan)

    def fact(self, name: str) -> str:
        """Give `checker` or `checker_doubt`, which are the same in every row that was checked."""
        return next(iter(self.table[name].dropna()), "")

    def critical(self) -> Floats:
        """Mark the outputs with a critical error. A trivial one without any is not counted as sound."""
        critical = self.column("critical_error")
        return np.where((self.column("trivial") == 1) & (critical == 0), np.nan, critical)

    def unsupported(self) -> Floats:
        """Give each output's share of unsupported claims."""
        return self._share("unsupported_claims", "claims")

    def omitted(self) -> Floats:
        """Give each output's share of its reference's claims that it leaves out: all, if it is trivial."""
        share = self._share("omitted_claims", "reference_claims")
        return np.where(self.column("trivial") == 1, np.maximum(share, 1), share)

    def _share(self, part: str, whole: str) -> Floats:
        judged = (self.column(whole) > 0) & (self.column("unjudged_claims") == 0)
        return np.asarray(self.column(part) / np.where(judged, self.column(whole), np.nan))

    def doubt(self, *, of_checker: bool) -> str:
        """Say why few errors would show nothing: trivial outputs, or else a checker that is at fault."""
        checked = self.chosen & ~np.isnan(self.column("trivial"))
        allowed = (1 - LEAST_SCORED) * checked.sum()
        if self.column("trivial")[checked].sum() > allowed:
            return _TRIVIAL
        if of_checker and np.count_nonzero(self.column("unjudged_claims")[checked]) > allowed:
            return _UNJUDGED
        return self.fact("checker_doubt") if of_checker else ""

    def counts(self, estimate: Estimate) -> Counts:
        """Give the number of outputs that an estimate leaves out, which its n would show."""
        left_out = int(self.chosen.sum()) - (estimate.n or 0)
        hidden = (estimate.n or 0, estimate.patients or 0) if is_small(left_out) else ()
        return Counts(from_n=[left_out], from_value=hidden)

    @property
    def groups(self) -> list[str]:
        """The names of the items' groups."""
        return list(self.group_values)

    def levels(self, column: str) -> Levels | Estimate:
        """Split the outputs that were checked by one of their groups."""
        values = pd.Series(list(self.group_values.get(column, ())), dtype=object)
        if values.isna().all():
            return unavailable(f"The data has no column for {column}.")
        critical = self.column("critical_error")
        if not len(checked := np.flatnonzero(~np.isnan(critical))):
            return undefined(NOTHING_SCORED)
        patients, hits = self.units.codes[checked], critical[checked] == 1
        levels = levels_of(column, values.iloc[checked], patients, hits, restricted=self.restricted)
        return replace(levels.within(checked), withheld_together=True)


def _rate(
    name: str, label: str, meaning: str, scores: Callable[[Faithfulness], Floats], *, by_checker: bool
) -> Metric[Faithfulness]:
    """Make the mean of a score of each output, with the reasons for which it cannot pass."""
    described: Metric = Metric(
        name=name, label=label, meaning=meaning, dimension="safety", better="lower", since=2
    )
    mean = mean_metric(described, scores)

    def shortfall(sample: Faithfulness) -> Estimate | None:
        if by_checker and not sample.fact("checker"):
            return unavailable("No checker is named, so only the rules were applied.")
        if scores is Faithfulness.omitted and not np.nansum(sample.column("reference_claims")):
            return unavailable("There is no reference.")
        if np.isnan(sample.within(scores(sample))).all():
            return undefined(sample.doubt(of_checker=by_checker) or "No output makes a claim.")
        return None

    def estimate(sample: Faithfulness) -> Estimate:
        assert mean.estimate is not None
        doubt = sample.doubt(of_checker=by_checker) or (_UNLABELLED if by_checker else "")
        result = mean.estimate(sample).updated(vacuous=doubt)
        return result.noting(f"By {sample.fact('checker')}.") if by_checker else result

    def difference(now: Faithfulness, before: Faithfulness) -> Estimate:
        assert mean.difference is not None
        if by_checker and now.fact("checker") != before.fact("checker"):
            return undefined("The baseline was not checked by the same checker.")
        return mean.difference(now, before).updated(vacuous=now.doubt(of_checker=by_checker))

    def limits(sample: Faithfulness) -> Margins | None:
        rate = rate_of(sample.within(scores(sample))[0], sample.units)
        return margins.of_rate(rate) if rate.rows and not shortfall(sample) else None

    def with_and_without(sample: Faithfulness) -> list[float]:
        kept = sample.within(scores(sample))
        return [int((kept > 0).sum()), int((kept < 1).sum())]

    return replace(
        mean,
        shortfall=shortfall,
        estimate=estimate,
        difference=difference,
        margins=limits,
        discloses=with_and_without,
    )


CRITICAL_ERROR_RATE = _rate(
    "critical_error_rate",
    "share of outputs with a critical error",
    "The share of outputs that contradict their source in a dose, unit, side, negation, drug or diagnosis.",
    Faithfulness.critical,
    by_checker=False,
)
UNSUPPORTED_CLAIM_RATE = _rate(
    "unsupported_claim_rate",
    "share of claims unsupported",
    "The share of an output's claims for which the checker finds no support in its source.",
    Faithfulness.unsupported,
    by_checker=True,
)
OMISSION_RATE = _rate(
    "omission_rate",
    "share of the reference omitted",
    "The share of a reference's claims that the output leaves out.",
    Faithfulness.omitted,
    by_checker=True,
)
FAITHFULNESS_METRICS = (CRITICAL_ERROR_RATE, UNSUPPORTED_CLAIM_RATE, OMISSION_RATE)


def faithfulness_measures(
    read: Read[Faithfulness],
    groups: Iterable[str] = (),
    *,
    checker: bool,
    references: bool,
    **options: Unpack[Options],
) -> Iterator[Measure]:
    """Measure the rates that a scenario allows, on the whole and in each group, with the flagged claims."""
    columns = list(dict.fromkeys(groups))
    for metric, applies, exhibits in (
        (CRITICAL_ERROR_RATE, True, partial(flagged_claims, against="source")),
        (UNSUPPORTED_CLAIM_RATE, checker, None),
        (OMISSION_RATE, checker and references, partial(flagged_claims, against="output")),
    ):
        if applies:
            yield overall(metric, read, exhibits=exhibits, **options)
            yield from (by_group(metric, read, column, **options) for column in columns)


def flagged_claims(sample: Faithfulness, against: str) -> Iterator[Exhibit]:
    """Show the flagged claims with their evidence, the gravest first. Restricted data gets no table."""
    if sample.restricted:
        return
    flagged = gravest_first(sample.ids, sample.table["flagged_claims"])
    rows = tuple(
        (
            item,
            shortened(claim, _LONGEST_TEXT),
            shortened(evidence, _LONGEST_TEXT),
            f"{rule} (critical)" if critical else rule,
            f"{support:.2f}",
        )
        for item, side, claim, evidence, rule, critical, support in flagged
        if side == against
    )[:_MOST_ROWS]
    omitted = against == "output"
    total = np.nansum(sample.column("omitted_claims" if omitted else "unsupported_claims"))
    caption = f"{len(rows):,} of {total:,.0f}, the gravest first. Evidence has its shorthand spelled out."
    yield Exhibit(
        name="omitted claims" if omitted else "flagged claims",
        kind="table",
        title="What the outputs leave out" if omitted else "Claims that the source does not support",
        topic="replies",
        caption=caption if rows else "No claim was flagged.",
        metrics=(OMISSION_RATE.name,) if omitted else (CRITICAL_ERROR_RATE.name, UNSUPPORTED_CLAIM_RATE.name),
        columns=("item", "claim", "nearest in the output" if omitted else "evidence", "rule", "support"),
        rows=rows,
    )
