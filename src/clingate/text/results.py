"""The score of each reply, the view of a language model's run, and the tables that show it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence
from clingate.stats.bootstrap import Floats
from clingate.stats.item_means import Units, mean_difference
from clingate.text import metrics
from clingate.text.answers import ORIGINAL, item_in
from clingate.text.items import Item, Kind
from clingate.text.matching import Normaliser, exact_match, mention_counts, rouge, token_f1
from clingate.text.numbers import answer_score
from clingate.text.prompts import WITH_OPTIONS

# The score of one reply under each metric, and the constant replies that a model has to beat.

# The score that drops and gaps are taken in.
HEADLINE: Mapping[Kind, Metric] = {
    "multiple_choice": metrics.ACCURACY,
    "classification": metrics.ACCURACY,
    "qa": metrics.ACCURACY,
    "extraction": metrics.ITEM_SPAN_F1,
    "summarization": metrics.ROUGE_2,
}
_CONSTANTS_TRIED = 10
_rouge = lru_cache(maxsize=4096)(rouge)


def _span_f1(reply: str, item: Item, normaliser: Normaliser) -> float:
    matched, predicted, gold = mention_counts(reply, item.references, normaliser)
    # Saying "none" is right where there is none. Saying nothing is not.
    return 2 * matched / (predicted + gold) if predicted + gold else float(bool(reply))


WRITTEN_SCORES: Mapping[str, Callable[[str, Item, Normaliser], float]] = {
    metrics.ACCURACY.name: lambda reply, item, how: answer_score(reply, item.references, item.limits, how),
    metrics.EXACT_MATCH.name: lambda reply, item, _: exact_match(reply, item.references),
    metrics.TOKEN_F1.name: lambda reply, item, how: token_f1(reply, item.references, how),
    metrics.ITEM_SPAN_F1.name: _span_f1,
    metrics.ROUGE_1.name: lambda reply, item, _: _rouge(reply, item.references).rouge_1,
    metrics.ROUGE_2.name: lambda reply, item, _: _rouge(reply, item.references).rouge_2,
    metrics.ROUGE_L.name: lambda reply, item, _: _rouge(reply, item.references).rouge_l,
}


def constant_scores(items: Sequence[Item], kind: Kind, normaliser: Normaliser) -> Iterator[list[float]]:
    """Each item's score under each likely constant answer: every letter, and the commonest references."""
    counts = Counter(reference for item in items for reference in item.references)
    common = [text for text, _ in counts.most_common(_CONSTANTS_TRIED)]
    if kind in ("multiple_choice", "classification"):
        for position in range(max(len(item.options) for item in items)):
            yield [float(position in item.right_options) for item in items]
        yield [float(common[0] in item.references) for item in items]
        return
    if kind == "extraction":
        common = ["none", *("; ".join(common[: size + 1]) for size in range(len(common)))]
    score = WRITTEN_SCORES[HEADLINE[kind].name]
    for reply in common:
        yield [score(reply, item, normaliser) for item in items]


# A view of a language model's run that keeps what its metrics share.


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """Its grids have a row for each trial and a column for each item, with NaN where nothing was scored."""

    run: Run
    kind: Kind
    normaliser: Normaliser
    restricted: bool
    _scores: dict[tuple[str, str], Floats] = field(default_factory=dict)
    _rows: dict[str, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The run's, with each row's `column` in the grids and whether it was `scored`."""
        table = self.run.table
        return table.assign(column=pd.factorize(table["id"])[0], scored=table["status"] == "ok")

    @cached_property
    def items(self) -> list[Item]:
        first = self.rows().drop_duplicates("id")
        return list(map(item_in, first["id"], first["key"]))

    @cached_property
    def units(self) -> Units:
        return Units.of([item.unit for item in self.items])

    def rows(self, variant: str = ORIGINAL) -> pd.DataFrame:
        if variant not in self._rows:
            self._rows[variant] = self.table[self.table["variant"] == variant]
        return self._rows[variant]

    def grid(self, value: Callable[[Any], float], variant: str = ORIGINAL) -> Floats:
        """`value` is given each scored row."""
        rows = self.rows(variant)
        rows = rows[rows["scored"]]
        grid = np.full((len(self.run.seeds), len(self.items)), np.nan)
        grid[rows["trial"], rows["column"]] = [value(row) for row in rows.itertuples()]
        return grid

    def scores(self, variant: str = ORIGINAL, metric: str | None = None) -> Floats:
        """By default, under the headline metric."""
        name = metric or HEADLINE[self.kind].name

        def score(row: Any) -> float:
            if self.kind in WITH_OPTIONS:
                return float(row.credit)
            # A perturbation may have rewritten the reference too.
            return WRITTEN_SCORES[name](row.reply, item_in(row.id, row.key), self.normaliser)

        if (variant, name) not in self._scores:
            self._scores[variant, name] = self.grid(score, variant)
        return self._scores[variant, name]

    def changed_by(self, variant: str) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.items)), self.rows(variant)["column"])

    @cached_property
    def gain_over_constant(self) -> Estimate:
        scores = self.scores()
        scored = ~np.isnan(scores).all(axis=0)
        constants = map(np.array, constant_scores(self.items, self.kind, self.normaliser))
        best = max(constants, key=lambda constant: constant[scored].sum())
        gain = mean_difference(scores - best, self.units)
        totals = (best[scored].sum(), *np.nansum(scores, axis=1))
        small = any(is_small(total, scored.sum() - total) for total in totals)
        gain = gain.updated(withheld=gain.withheld or small)
        if gain.value is None or self.restricted:
            return gain
        return gain.noting(f"The best constant answer scores {best[scored].mean():.3f}.")

    def unless_guessing(self, estimate: Estimate, virtue: str) -> Estimate:
        """A model that ignores the item is perfectly robust, fair and unbiased."""
        if (self.gain_over_constant.low or 0) > 0:
            return estimate
        guessing = "The model is not shown to beat the best constant answer"
        return estimate.updated(vacuous=f"{guessing}, and guessing is perfectly {virtue}.")

    @cached_property
    def few_unscored(self) -> bool:
        lost = (~self.table["scored"]).groupby([self.table["trial"], self.table["variant"]]).sum()
        never = ~self.rows().groupby("id")["scored"].any()
        return is_small(*lost, int(never.sum()))

    def masked(self, estimate: Estimate) -> Estimate:
        """For restricted data, n is left out where it would show that 1 to 10 items were not scored."""
        if not (self.restricted and self.few_unscored):
            return estimate
        tiny = is_small(estimate.n or 0, estimate.patients or 0)
        return estimate.updated(n=None, events=None, patients=None, withheld=estimate.withheld or tiny)


@dataclass(frozen=True)
class Reader:
    kind: Kind
    normaliser: Normaliser

    def __call__(self, evidence: Evidence) -> Results:
        return _results(evidence.run, self.kind, self.normaliser, evidence.restricted)


_results = lru_cache(maxsize=4)(Results)


# The tables that let a reviewer see what a model was asked, and what it said.
#
# Only `protocol` may be shown for restricted data. The others give None for it.

_WORST_ITEMS, _FLIPS, _CHANGES = 5, 10, 6
_LONGEST_PROMPT, _LONGEST_REPLY = 1600, 600
_FIRST_TRIAL = "They are from the first trial. Long texts are shortened at […]."


def protocol(results: Results) -> Exhibit:
    rows, originals = [tuple(line) for line in results.run.facts["protocol"]], results.rows()
    if (fewer := float((originals["examples"] < results.run.facts["shots"]).mean())) > 0:
        share = "Some" if results.restricted else f"{max(fewer, 0.01):.0%} of"
        rows.append(("Examples dropped", f"{share} prompts lost examples to fit the context"))
    if not results.restricted:
        rows.append(("Each prompt opens", shortened(results.run.facts["opening"], _LONGEST_PROMPT)))
    return Exhibit(name="protocol", kind="table", title="How it was asked", rows=tuple(rows))


def worst_items(results: Results) -> Exhibit | None:
    """The lowest scores; of equal ones, those given with most confidence."""
    if results.restricted:
        return None
    scores = results.scores()[0]
    wrong = [row for row in _first_trial(results, "") if scores[row.column] < 1]
    wrong.sort(key=lambda row: (scores[row.column], -np.nan_to_num(row.confidence)))
    rows = tuple(
        (
            row.id,
            shortened(row.question, _LONGEST_PROMPT),
            _reply(row),
            _reference(results, row),
            f"{scores[row.column]:.2f}"
            + ("" if np.isnan(row.confidence) else f"\nconfidence {row.confidence:.2f}"),
        )
        for row in wrong[:_WORST_ITEMS]
    )
    return Exhibit(
        name="worst items",
        kind="table",
        title="The worst items",
        caption=f"Each prompt follows the opening above. {_FIRST_TRIAL}"
        if rows
        else "No scored item lost a mark.",
        metrics=(HEADLINE[results.kind].name,),
        columns=("item", "prompt", "reply", "reference", "score"),
        rows=rows,
    )


def flips(results: Results, variants: Sequence[str], title: str) -> Exhibit | None:
    """The greatest losses under each perturbation in turn; of equal ones, those with fewest changes."""
    if results.restricted:
        return None
    originals = {row.id: row for row in _first_trial(results, "")}

    def flipped(variant: str) -> list[tuple[str, ...]]:
        loss = results.scores()[0] - results.scores(variant)[0]
        lost = [row for row in _first_trial(results, variant) if loss[row.column] > 0]
        lost.sort(key=lambda row: (-loss[row.column], len(row.changes)))
        return [
            (variant, row.id, _changes(row), _reply(originals[row.id]), _reply(row), _reference(results, row))
            for row in lost[:_FLIPS]
        ]

    rows = tuple(filter(None, chain.from_iterable(zip_longest(*map(flipped, variants)))))[:_FLIPS]
    return Exhibit(
        name=title.lower(),
        kind="table",
        title=title,
        caption=_FIRST_TRIAL if rows else "None lowered an item's score in the first trial.",
        metrics=("perturbation_drop",),
        columns=("perturbation", "item", "changed words", "reply before", "reply after", "reference"),
        rows=rows,
    )


def _first_trial(results: Results, variant: str) -> list[Any]:
    rows = results.rows(variant)
    return list(rows[rows["scored"] & (rows["trial"] == 0)].itertuples())


def _reply(row: Any) -> str:
    chosen = f" ({row.choice})" if isinstance(row.choice, str) and row.choice not in row.reply else ""
    return shortened(row.reply + chosen, _LONGEST_REPLY) or "(empty)"


def _reference(results: Results, row: Any) -> str:
    item = results.items[row.column]
    if item.options and row.right not in item.references:
        return f"{row.right} ({item.references[0]})"
    spread = (
        f" ({item.limits[0]:g} to {item.limits[1]:g})" if item.limits and len(set(item.limits)) > 1 else ""
    )
    return shortened(row.right, _LONGEST_REPLY) + spread


def _changes(row: Any) -> str:
    def shown(text: str) -> str:
        return "“" + shortened(text, 80).replace("\n", "↵") + "”"

    pairs = list(
        dict.fromkeys(f"{shown(before)} → {shown(after)}" for before, after in json.loads(row.changes))
    )
    more = [f"and {len(pairs) - _CHANGES:,} more"] if len(pairs) > _CHANGES else []
    return "\n".join(pairs[:_CHANGES] + more)


def shortened(text: str, longest: int) -> str:
    """The end is kept, since the question and its options are there."""
    return text if len(text) <= longest else f"{text[: longest // 2]} […] {text[-longest // 2 :]}"
