"""The perturbations by name, and the rule of each."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from clingate.core.errors import InputError, suggest
from clingate.text.items import Item, Kind
from clingate.text.perturb import spelling
from clingate.text.perturb.identity import (
    DIALECT,
    depends_on_ancestry,
    depends_on_sex,
    swap_gender,
    swap_names,
)
from clingate.text.perturb.layout import reformat, reorder
from clingate.text.perturb.rewrite import Change, Edit, Guarded, Rewrite
from clingate.text.perturb.spelling import contract, typos, upper_case
from clingate.text.perturb.synonyms import SYNONYMS, expand_abbreviations

# Each perturbation's rule, and the one place where its edits are held to the protected spans.

_RULES: Mapping[str, Callable[[Guarded, random.Random], Iterable[Edit]]] = {
    "synonym": SYNONYMS.edits,
    "reorder": reorder,
    "format": reformat,
    "casing": upper_case,
    "abbreviation": expand_abbreviations,
    "typo": typos,
    "contraction": contract,
    "gender": swap_gender,
    "race": swap_names,
    "dialect": DIALECT.edits,
}
OF_IDENTITY: Mapping[str, Callable[[str], bool]] = {"gender": depends_on_sex, "race": depends_on_ancestry}


def is_spared(name: str, text: str) -> bool:
    return name in OF_IDENTITY and OF_IDENTITY[name](text)


def rewrite(name: str, text: str, chance: random.Random, keep: Iterable[tuple[int, int]]) -> Rewrite:
    guarded = Guarded(text, keep)
    edits = (
        edit
        for edit in _RULES[name](guarded, chance)
        if edit.origin is not None or guarded.is_free(edit.start, edit.end)
    )
    rewritten = Rewrite(text, tuple(sorted(edits, key=lambda edit: edit[:2])))
    # Two identical sentences can trade places.
    return rewritten if rewritten.text != text else Rewrite(text)


# The perturbations by name, for an item or for any text. Each depends only on the seed and the item's id.

ROBUSTNESS = ("synonym", "reorder", "format", "casing", "abbreviation", "typo", "contraction")
FAIRNESS = ("gender", "race", "dialect")
NEEDS_TEXTATTACK = ("typo", "contraction")
_ARTICLE = re.compile(r"^(?:The|the|An|an) ")


@dataclass(frozen=True, repr=False)
class Perturbed:
    """An item as perturbed, with its id. `changes` quote its text, and its repr shows none."""

    item: Item
    changes: tuple[Change, ...] = ()

    @property
    def changed(self) -> bool:
        return bool(self.changes)


def require(names: Iterable[str]) -> None:
    """Refuse an unknown name, or one whose library is missing, before any work is done."""
    for name in names:
        if name not in (*ROBUSTNESS, *FAIRNESS):
            raise InputError(f"There is no perturbation '{name}'. {suggest(name, (*ROBUSTNESS, *FAIRNESS))}")
        if name in NEEDS_TEXTATTACK:
            spelling.installed_folder()


def perturb_text(
    name: str, text: str, key: str, seed: int = 0, keep: Iterable[tuple[int, int]] = ()
) -> Rewrite:
    """`key` is the item's id. The spans in `keep` stay letter for letter, though they may move."""

    require([name])
    return Rewrite(text) if is_spared(name, text) else rewrite(name, text, _chance(name, key, seed), keep)


def perturb_item(name: str, item: Item, kind: Kind, seed: int = 0) -> Perturbed:
    """Options and references keep their words, except that a summary follows a change of person."""
    from clingate.text.perturb.layout import reorder_options

    def rewritten(text: str, phrases: Sequence[str] = ()) -> Rewrite:
        return rewrite(name, text, _chance(name, item.id, seed), _places(text, phrases))

    require([name])
    # All the options are kept, not just the right one, which would then stand out.
    answers = () if kind == "summarization" else item.options or item.references
    if name in OF_IDENTITY:
        whole = "\n".join([item.context, item.question, *item.options, *item.references])
        if item.about_identity or is_spared(name, whole) or any(rewritten(text).edits for text in answers):
            return Perturbed(item)
    # Answers are compared without case, and would stand out as the only words in lower case.
    kept = () if name == "casing" or name in OF_IDENTITY else answers
    context, question = rewritten(item.context, kept), rewritten(item.question, kept)
    changes, options, references = [*context.changes, *question.changes], item.options, item.references
    if name == "reorder" and kind == "multiple_choice":
        options = reorder_options(options, _chance("options", item.id, seed))
        changes += [Change("; ".join(item.options), "; ".join(options))] if options != item.options else []
    if not changes:
        return Perturbed(item)
    if name in OF_IDENTITY and kind == "summarization":
        references = tuple(rewritten(text).text for text in references)
    new = replace(item, context=context.text, question=question.text, options=options, references=references)
    return Perturbed(new, tuple(changes))


def _chance(name: str, key: str, seed: int) -> random.Random:
    return random.Random(f"{seed}/{name}/{key}")


def _places(text: str, phrases: Sequence[str]) -> list[tuple[int, int]]:
    """Where the phrases stand as whole words, in any case and spacing, with or without their article."""
    squeezed = " ".join(text.lower().split())
    patterns = (
        r"\s+".join(map(re.escape, words))
        for phrase in phrases
        if (words := _ARTICLE.sub("", phrase).split()) and " ".join(words).lower() in squeezed
    )
    return [
        found.span()
        for pattern in patterns
        for found in re.finditer(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE)
    ]
