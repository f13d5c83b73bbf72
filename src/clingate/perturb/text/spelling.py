"""Changes to how words are typed: capitals, slips and contractions."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import cache

from clingate.perturb.text import textattack
from clingate.perturb.text.lexicon import Lexicon, word_set
from clingate.perturb.text.ordinary_words import ORDINARY
from clingate.perturb.text.protection import Guarded, is_protected
from clingate.perturb.text.rewrite import Edit

# Of the ordinary words, which comes to about one word in ten.
TYPO_RATE = 0.25
# In capitals these would mean something else: cobalt is not carbon monoxide, nor base pairs blood pressure.
_CASE_MATTERS = word_set("Ca Cl Co Cr Cu Fe Hb Hg Li Mg Mn Na Pb Rh Zn bp ms")


def upper_case(guarded: Guarded, _: random.Random) -> Iterator[Edit]:
    """As some record systems print notes. Terms such as pH and IgG, and lone letters, keep their case."""
    text, runs = guarded.text, list[list[int]]()
    for found in guarded.words:
        word = found[0].replace("\u2019", "'")
        plain = word == "a" or (word.isascii() and word[1:].islower() and word not in _CASE_MATTERS)
        if plain and guarded.is_free(*found.span()):
            if runs and text[runs[-1][1] : found.start()] == " ":
                runs[-1][1] = found.end()
            else:
                runs.append(list(found.span()))
    return (Edit(start, end, text[start:end].upper()) for start, end in runs)


def typos(guarded: Guarded, chance: random.Random) -> Iterator[Edit]:
    """At least one, if any word allows it. Only listed words are misspelt, so no drug ever is."""
    words = [
        word
        for word in guarded.words
        if word[0].lower() in ORDINARY and word[0][1:].islower() and guarded.is_free(*word.span())
    ]
    for word in chance.sample(words, max(round(TYPO_RATE * len(words)), bool(words))):
        slips = [
            slip
            for slip in chance.choice(textattack.misspellings(word[0]))
            if slip.lower() not in ORDINARY and not is_protected(slip)
        ]
        if slips:
            yield Edit(word.start(), word.end(), chance.choice(slips))


def contract(guarded: Guarded, chance: random.Random) -> Iterator[Edit]:
    return _contractions().edits(guarded, chance)


@cache
def _contractions() -> Lexicon:
    # English does not contract at the end of a clause.
    phrases = textattack.contractions().items()
    return Lexicon({rf"{full}(?= \w)": short for full, short in phrases if full.count(" ") == 1})
