"""The perturbations by name, for an item or any text. Each depends only on the seed and the item's id."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from clingate.core.errors import InputError, suggest
from clingate.core.record import config_error
from clingate.text.items import Item, Kind
from clingate.text.perturb import identity, layout, spelling, synonyms
from clingate.text.perturb.rewrite import Change, Edit, Guarded, Rewrite

_RULES: Mapping[str, Callable[[Guarded, random.Random], Iterable[Edit]]] = {
    "synonym": synonyms.SYNONYMS.edits,
    "reorder": layout.reorder,
    "format": layout.reformat,
    "casing": spelling.upper_case,
    "abbreviation": synonyms.expand_abbreviations,
    "typo": spelling.typos,
    "contraction": spelling.contract,
    "gender": identity.swap_gender,
    "race": identity.swap_names,
    "dialect": identity.DIALECT.edits,
}
FAIRNESS = ("gender", "race", "dialect")
ROBUSTNESS = tuple(name for name in _RULES if name not in FAIRNESS)
NEEDS_TEXTATTACK = ("typo", "contraction")
WITHOUT_TEXTATTACK = tuple(name for name in ROBUSTNESS if name not in NEEDS_TEXTATTACK)
# Each change of person, and the test of whether it would change the medicine too.
_OF_IDENTITY = {"gender": identity.depends_on_sex, "race": identity.depends_on_ancestry}
_ARTICLE = re.compile(r"^(?:The|the|An|an) ")


@dataclass(frozen=True, repr=False)
class Perturbed:
    """An item as perturbed, with its id. `changes` quote its text, and its repr shows none."""

    item: Item
    changes: tuple[Change, ...] = ()


def check_names(key: str, names: Iterable[str], known: Sequence[str] = ROBUSTNESS) -> None:
    """Refuse, in a scenario's validator, the first of the names under `key` that is not known."""
    for index, name in enumerate(names):
        if name not in known:
            raise config_error(f"Unknown value '{name}'. {suggest(name, known)}", key, index)


def require(names: Iterable[str]) -> None:
    """Refuse an unknown name, or one whose library is missing, before any work is done."""
    for name in names:
        if name not in _RULES:
            raise InputError(f"There is no perturbation '{name}'. {suggest(name, _RULES)}")
        if name in NEEDS_TEXTATTACK:
            spelling.installed_folder()


def perturb_text(
    name: str, text: str, key: str, seed: int = 0, keep: Iterable[tuple[int, int]] = ()
) -> Rewrite:
    """Perturb a text, whose id is `key`. The spans in `keep` stay letter for letter, but may move."""
    require([name])
    spared = name in _OF_IDENTITY and _OF_IDENTITY[name](text)
    return Rewrite(text) if spared else _rewrite(name, text, _rng(name, key, seed), keep)


def perturb_item(name: str, item: Item, kind: Kind, seed: int = 0) -> Perturbed:
    """Perturb an item. Answers keep their words, except that a summary follows a change of person."""

    def rewritten(text: str, phrases: Sequence[str] = ()) -> Rewrite:
        return _rewrite(name, text, _rng(name, item.id, seed), _spans_of(text, phrases))

    require([name])
    # All the options are kept, not just the right one, which would then stand out.
    answers = () if kind == "summarization" else item.options or item.references
    if name in _OF_IDENTITY:
        whole = "\n".join([item.context, item.question, *item.options, *item.references])
        if item.about_identity or _OF_IDENTITY[name](whole) or any(rewritten(text).edits for text in answers):
            return Perturbed(item)
    # Answers are compared without case, and would stand out as the only words in lower case.
    kept = () if name == "casing" or name in _OF_IDENTITY else answers
    context, question = rewritten(item.context, kept), rewritten(item.question, kept)
    changes, options, references = [*context.changes, *question.changes], item.options, item.references
    if name == "reorder" and kind == "multiple_choice":
        options = layout.reorder_options(options, _rng("options", item.id, seed))
        changes += [Change("; ".join(item.options), "; ".join(options))] if options != item.options else []
    if not changes:
        return Perturbed(item)
    if name in _OF_IDENTITY and kind == "summarization":
        references = tuple(rewritten(text).text for text in references)
    new = replace(item, context=context.text, question=question.text, options=options, references=references)
    return Perturbed(new, tuple(changes))


def _rewrite(name: str, text: str, rng: random.Random, keep: Iterable[tuple[int, int]]) -> Rewrite:
    """Apply a rule. This is the one place where its edits are held to the protected spans."""
    guarded = Guarded(text, keep)
    proposed = _RULES[name](guarded, rng)
    edits = (edit for edit in proposed if edit.origin is not None or guarded.is_free(edit.start, edit.end))
    rewritten = Rewrite(text, tuple(sorted(edits, key=lambda edit: edit[:2])))
    # Two identical sentences can trade places.
    return rewritten if rewritten.text != text else Rewrite(text)


def _rng(name: str, key: str, seed: int) -> random.Random:
    return random.Random(f"{seed}/{name}/{key}")


def _spans_of(text: str, phrases: Sequence[str]) -> list[tuple[int, int]]:
    """Where the phrases stand as whole words, in any case and spacing, with or without their article."""
    squeezed = " ".join(text.lower().split())
    patterns = (
        r"\s+".join(map(re.escape, words))
        for phrase in phrases
        if (words := _ARTICLE.sub("", phrase).split()) and " ".join(words).lower() in squeezed
    )
    return [
        match.span()
        for pattern in patterns
        for match in re.finditer(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE)
    ]
