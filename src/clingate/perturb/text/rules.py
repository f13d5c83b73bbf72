"""Each perturbation's rule, and the one place where its edits are held to the protected spans."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Mapping

from clingate.perturb.text.abbreviations import expand_abbreviations
from clingate.perturb.text.dialect import DIALECT
from clingate.perturb.text.identity import swap_gender, swap_names
from clingate.perturb.text.layout import reformat
from clingate.perturb.text.order import reorder
from clingate.perturb.text.protection import Guarded
from clingate.perturb.text.rewrite import Edit, Rewrite
from clingate.perturb.text.sparing import depends_on_ancestry, depends_on_sex
from clingate.perturb.text.spelling import contract, typos, upper_case
from clingate.perturb.text.synonyms import SYNONYMS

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
