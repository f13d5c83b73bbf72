"""A language model's replies as a Sample: the score of each, and the constant replies that it must beat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.measure.items import Items
from clingate.measure.levels import Levels, levels_of
from clingate.measure.sample import Counts, Perturbed
from clingate.stats.bootstrap import Floats
from clingate.stats.item_means import NOTHING_SCORED, PATIENTS, UnitKind, Units, mean_difference
from clingate.text.answers import ORIGINAL, item_in
from clingate.text.items import Item, Kind
from clingate.text.matching import Normaliser, exact_match, mention_counts, rouge, token_f1
from clingate.text.prompts import WITH_OPTIONS
from clingate.text.reading import answer_score

_Value = TypeVar("_Value")
_CONSTANTS_TRIED = 10
_rouge = lru_cache(maxsize=4096)(rouge)


def _item_span_f1(reply: str, item: Item, normaliser: Normaliser) -> float:
    matched, predicted, gold = mention_counts(reply, item.references, normaliser)
    # Saying "none" is right where there is none. Saying nothing is not.
    return 2 * matched / (predicted + gold) if predicted + gold else float(bool(reply))


# The scores of a written reply, each by the name of the metric that is its mean.
WRITTEN_SCORES: Mapping[str, Callable[[str, Item, Normaliser], float]] = {
    "accuracy": lambda reply, item, normaliser: answer_score(reply, item.references, item.limits, normaliser),
    "exact_match": lambda reply, item, _: exact_match(reply, item.references),
    "token_f1": lambda reply, item, normaliser: token_f1(reply, item.references, normaliser),
    "item_span_f1": _item_span_f1,
    "rouge_1": lambda reply, item, _: _rouge(reply, item.references).rouge_1,
    "rouge_2": lambda reply, item, _: _rouge(reply, item.references).rouge_2,
    "rouge_l": lambda reply, item, _: _rouge(reply, item.references).rouge_l,
}
# The score that drops, gaps and gains are taken in.
HEADLINE: Mapping[Kind, str] = {
    "multiple_choice": "accuracy",
    "classification": "accuracy",
    "qa": "accuracy",
    "extraction": "item_span_f1",
    "summarization": "rouge_2",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Replies(Items):
    """The replies of a run. Its grids have a row for each trial, a column for each item, and NaN if unscored.

    `table` has the run's rows, each with its `column` in the grids and whether it was `scored`. `variants`
    are the forms of the items that it stands for.
    `shown_score` names the score that is shown by group, if not the headline. If some items have no answer,
    the model must beat guessing on the `answerable` ones. `token_limit` is the key that limits a reply.
    `unpooled` has the items in each level of the columns whose levels are measured however small.
    """

    run: Run
    table: pd.DataFrame
    items: Sequence[Item]
    kind: Kind
    normaliser: Normaliser = "clinical"
    variants: Sequence[str] = (ORIGINAL,)
    shown_score: str | None = None
    answerable: Replies | None = None
    token_limit: str = "max_tokens"
    unpooled: Mapping[str, Mapping[str, NDArray[np.intp]]] = field(default_factory=dict)
    # Its slices and perturbed forms share this, so it holds only what is true of them all.
    _memo: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run, rows: pd.DataFrame, unit_kind: UnitKind = PATIENTS, **fields: Any) -> Self:
        """Make a sample of some or all of a run's rows."""
        table = rows.assign(column=pd.factorize(rows["id"])[0], scored=rows["status"] == "ok")
        first = table[table["variant"] == ORIGINAL].drop_duplicates("id")
        items = list(map(item_in, first["id"], first["key"]))
        units = Units.of([item.unit for item in items], unit_kind)
        return cls(run=run, table=table, items=items, ids=first["id"].to_numpy(), units=units, **fields)

    def under(self, variants: Sequence[str]) -> Self:
        """Stand for these forms of the items. An item that one did not change keeps its original reply."""
        return replace(self, variants=variants)

    def rows(self, variant: str = ORIGINAL) -> pd.DataFrame:
        """Give this slice's rows of one variant, scored or not."""
        rows = self._all_rows(variant)
        return rows if self.kept is None else rows[self.kept[rows["column"]]]

    def grid(self, value: Callable[[Any], float]) -> Floats:
        """Apply a function to each scored row. Under several variants, an item takes its lowest value."""
        return self._lowest(lambda variant: self._grid(value, variant))

    def scores(self, name: str | None = None) -> Floats:
        """Give the grid of one of WRITTEN_SCORES, by default the headline. A marked reply has its credit."""
        name = name or HEADLINE[self.kind]

        def score(row: Any) -> float:
            if self.kind in WITH_OPTIONS or (name == "accuracy" and "how" in self.table):
                return float(row.credit)
            # A perturbation may have rewritten the reference too.
            item = item_in(row.id, row.key)
            return WRITTEN_SCORES[name](row.reply, item, self.normaliser)

        return self._lowest(lambda variant: self._once((name, variant), lambda: self._grid(score, variant)))

    def gain_over_constant(self) -> Estimate:
        """Estimate the headline score, less that of the best reply that ignores the item."""
        scores = self.scores()
        scored = ~np.isnan(scores).all(axis=0)
        constants = self._once("constants", lambda: np.array(list(self._constant_scores())))
        best = max(constants, key=lambda constant: constant[scored].sum())
        gain = mean_difference(scores - best, self.units)
        totals = (best[scored].sum(), *np.nansum(scores, axis=1))
        small = any(is_small(total, scored.sum() - total) for total in totals)
        gain = gain.updated(withheld=gain.withheld or small)
        if gain.value is None or self.restricted:
            return gain
        return gain.noting(f"The best constant answer scores {best[scored].mean():.3f}.")

    def counts(self, estimate: Estimate) -> Counts:
        """Give the numbers of unscored items, which an estimate's n would show."""
        unscored = self._once("unscored", self._unscored_counts)
        # The gate cannot check a count that is hidden, so it is checked here.
        units = estimate.patients if self.units.kind.is_patient else self.units.count(self.chosen)
        hidden = (estimate.n or 0, units or 0) if is_small(*unscored) else ()
        return Counts(from_n=unscored, from_value=hidden)

    @property
    def groups(self) -> list[str]:
        """The names of the items' groups."""
        return list({**self.unpooled, **{column: None for item in self.items for column in item.groups}})

    def levels(self, column: str) -> Levels | Estimate:
        """Split the items that were scored by one of their groups."""
        scores = pd.DataFrame(self.scores(self.shown_score)).mean().to_numpy()
        if column in self.unpooled:
            return Levels(column, self.unpooled[column], members=self.members(scores), withheld_together=True)
        values = pd.Series([item.groups.get(column) for item in self.items], dtype=object)
        if values.isna().all():
            return unavailable(f"The data has no column for {column}.")
        scored = np.flatnonzero(~np.isnan(scores))
        if not len(scored):
            return undefined(NOTHING_SCORED)
        patients, right = self.units.codes[scored], scores[scored] >= 0.5
        levels = levels_of(column, values.iloc[scored], patients, right, restricted=self.restricted)
        return replace(levels.within(scored), withheld_together=True)

    def perturbed(self, names: Sequence[str], *, worst_case: bool = False) -> Perturbed[Self]:
        """Pair the original replies with those under a perturbation, or with each item's lowest scoring."""
        forms = np.sum([self._changed_by(name) for name in names], axis=0)
        altered = replace(self, variants=(ORIGINAL, *names) if worst_case else names, forms=forms)
        return Perturbed(self, altered, float((forms > 0).mean()), len(self), "items", diluted=True)

    def vacuous(self, claim: str) -> str:
        """Doubt a claim unless the model beats guessing, which is perfectly robust, fair and unbiased."""
        whole = replace(self, kept=None, variants=(ORIGINAL,)) if self.answerable is None else self.answerable
        if (whole.gain_over_constant().low or 0) > 0:
            return ""
        return f"The model is not shown to beat the best constant answer, and guessing is perfectly {claim}."

    def _once(self, key: object, compute: Callable[[], _Value]) -> _Value:
        if key not in self._memo:
            self._memo[key] = compute()
        value: _Value = self._memo[key]
        return value

    def _all_rows(self, variant: str) -> pd.DataFrame:
        return self._once(("rows", variant), lambda: self.table[self.table["variant"] == variant])

    def _changed_by(self, variant: str) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self)), self._all_rows(variant)["column"])

    def _grid(self, value: Callable[[Any], float], variant: str) -> Floats:
        rows = self._all_rows(variant)
        rows = rows[rows["scored"]]
        grid = np.full((len(self.run.seeds), len(self)), np.nan)
        grid[rows["trial"], rows["column"]] = [value(row) for row in rows.itertuples()]
        return grid

    def _lowest(self, grid_of: Callable[[str], Floats]) -> Floats:
        original = grid_of(ORIGINAL)
        altered = [
            original
            if variant == ORIGINAL
            else np.where(self._changed_by(variant), grid_of(variant), original)
            for variant in self.variants
        ]
        return self.within(np.min(altered, axis=0))

    def _unscored_counts(self) -> list[int]:
        """Count the unscored rows of each trial and variant, and the items that no trial scored."""
        unscored = (~self.table["scored"]).groupby([self.table["trial"], self.table["variant"]]).sum()
        never = ~self._all_rows(ORIGINAL).groupby("id")["scored"].any()
        return [*unscored, int(never.sum())]

    def _constant_scores(self) -> Iterator[list[float]]:
        """Each item's score under each likely constant answer: every letter, and the commonest references."""
        counts = Counter(reference for item in self.items for reference in item.references)
        common = [text for text, _ in counts.most_common(_CONSTANTS_TRIED)]
        if self.kind in WITH_OPTIONS:
            for position in range(max(len(item.options) for item in self.items)):
                yield [float(position in item.right_options) for item in self.items]
            yield [float(common[0] in item.references) for item in self.items]
            return
        if self.kind == "extraction":
            common = ["none", *("; ".join(common[: size + 1]) for size in range(len(common)))]
        score = WRITTEN_SCORES[HEADLINE[self.kind]]
        for reply in common:
            scores = np.array([score(reply, item, self.normaliser) for item in self.items])
            if self.kind == "summarization" and counts[reply] == 1 < len(scores):
                # A constant could not know one item's own summary, so there it scores as on the others.
                own = np.array([reply in item.references for item in self.items])
                scores[own] = scores[~own].mean()
            yield list(scores)
