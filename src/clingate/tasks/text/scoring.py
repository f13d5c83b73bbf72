"""The score of one reply under each metric, and the constant replies that a model has to beat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

from clingate.core.metric import Metric
from clingate.data.text.item import Item, Kind
from clingate.metrics import language
from clingate.metrics.text.matching import Normaliser, exact_match, token_f1
from clingate.metrics.text.mentions import mention_counts
from clingate.metrics.text.numeric import answer_score
from clingate.metrics.text.rouge import rouge

# The score that drops and gaps are taken in.
HEADLINE: Mapping[Kind, Metric] = {
    "multiple_choice": language.ACCURACY,
    "classification": language.ACCURACY,
    "qa": language.ACCURACY,
    "extraction": language.ITEM_SPAN_F1,
    "summarization": language.ROUGE_2,
}
_CONSTANTS_TRIED = 10
_rouge = lru_cache(maxsize=4096)(rouge)


def _span_f1(reply: str, item: Item, normaliser: Normaliser) -> float:
    matched, predicted, gold = mention_counts(reply, item.references, normaliser)
    # Saying "none" is right where there is none. Saying nothing is not.
    return 2 * matched / (predicted + gold) if predicted + gold else float(bool(reply))


WRITTEN_SCORES: Mapping[str, Callable[[str, Item, Normaliser], float]] = {
    language.ACCURACY.name: lambda reply, item, how: answer_score(reply, item.references, item.limits, how),
    language.EXACT_MATCH.name: lambda reply, item, _: exact_match(reply, item.references),
    language.TOKEN_F1.name: lambda reply, item, how: token_f1(reply, item.references, how),
    language.ITEM_SPAN_F1.name: _span_f1,
    language.ROUGE_1.name: lambda reply, item, _: _rouge(reply, item.references).rouge_1,
    language.ROUGE_2.name: lambda reply, item, _: _rouge(reply, item.references).rouge_2,
    language.ROUGE_L.name: lambda reply, item, _: _rouge(reply, item.references).rouge_l,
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
