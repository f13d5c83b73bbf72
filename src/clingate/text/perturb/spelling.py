"""Changes to how words are typed: capitals, slips and contractions, some of them TextAttack's."""

from __future__ import annotations

import importlib
import importlib.util
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from clingate.core.errors import MissingExtraError
from clingate.text.perturb.rewrite import Edit, Guarded, Lexicon, is_protected, word_set

_NAME = "textattack"
_PACKAGES = (), ("shared",), ("shared", "utils"), ("transformations",), ("transformations", "word_swaps")
_SWAPS = {
    "word_swap_qwerty": "WordSwapQWERTY",
    "word_swap_neighboring_character_swap": "WordSwapNeighboringCharacterSwap",
    "word_swap_random_character_deletion": "WordSwapRandomCharacterDeletion",
}

# The words that may be misspelt. The list is model-written. None names a drug, a side, a direction of change
# or an amount, and none is a letter away from its opposite.
ORDINARY = word_set(
    "abdomen abdominal about according activity additional admission admitted after again airway alcohol "
    "alert along already although always among analysis another answer anything appear appearance appears "
    "appetite appointment appropriate approximately around arrival arterial artery asked assessment "
    "associated association available because become been before began being believe between biopsy birth "
    "bladder bleeding blood body bones bowel brain breath breathing brother brought called cancer cardiac "
    "cardiomediastinal cause caused causes cells change changes characteristic characterized check chest "
    "child children chronic cigarettes clear clinic clinical comes coming common commonly compared complains "
    "complaint complaints complete complications concentration concerned condition conditions confirm "
    "consistent consolidation contain continue contours control conversation cough could count course "
    "current currently daughter deficiency degenerative department describes determine develop developed "
    "development diabetes diagnosed diagnosis diarrhea different difficulty discharge discomfort discussion "
    "disease diseases disorder doctor doing drinks during early edema effect effects effusion emergency "
    "episode episodes evaluate evaluation evening everything evidence examination exercise experience "
    "experienced explanation extremities factor factors failure family father fatigue feature features "
    "feeling feels female fever finding findings fluid focal follow following found fracture friend friends "
    "from function further general genes genetic given going group groups growth happened having headache "
    "health healthy heart height history home hospital however identified illness imaging important "
    "impression include included includes including indicated infection information initial injury intact "
    "involved involvement issues kidney knew know known laboratory lesion lesions level levels like likely "
    "limits little liver located looking looks lung lungs management measured mechanism mediastinal "
    "mediastinum medical medication medications medicine meeting method methods might model monitoring "
    "morning mother movement muscle mutation mutations nausea nerve night noted noticed number observed "
    "obtained occurs office onset opacity other otherwise outcome outcomes outside oxygenation pain "
    "palpation parents patient patients people performed period person physical physician please pleural "
    "pneumothorax population possible present presentation presented presents pressure previous primary "
    "probably problem problems procedure process protein provided pulmonary pulse question questions "
    "radiograph range rate really reason received recent recently related remained report reported reports "
    "respirations respiratory response responsible result results revealed reveals review rhythm risk "
    "routine school score screening seen serum service several should showed shown shows significant "
    "significantly signs silhouette similar since sister size skin sleep smoking social something sometimes "
    "sounds specific spine stable started statement states status still stomach structures student studies "
    "study suggest surgery surgical swelling symptoms syndrome system taken takes taking talking temperature "
    "tenderness tests than thank that their them therapy there these they thing things think this thoracic "
    "those through throughout time tissue today together treated treatment trouble trying tumor type "
    "ultrasound underlying understand underwent urine used using usually value values vascular vision visit "
    "vital vitals vomiting walking ward weakness weight were what when where whether which while with within "
    "woman women work working would young your"
)

# Of the ordinary words, which comes to about one word in ten.
TYPO_RATE = 0.25
# In capitals these would mean something else: cobalt is not carbon monoxide, nor base pairs blood pressure.
_CASE_MATTERS = word_set("Ca Cl Co Cr Cu Fe Hb Hg Li Mg Mn Na Pb Rh Zn bp ms")


def upper_case(guarded: Guarded, _: random.Random) -> Iterator[Edit]:
    """Write in capitals, as some record systems do. Terms such as pH, and lone letters, keep their case."""
    text, runs = guarded.text, list[list[int]]()
    for match in guarded.words:
        word = match[0].replace("\u2019", "'")
        plain = word == "a" or (word.isascii() and word[1:].islower() and word not in _CASE_MATTERS)
        if plain and guarded.is_free(*match.span()):
            if runs and text[runs[-1][1] : match.start()] == " ":
                runs[-1][1] = match.end()
            else:
                runs.append(list(match.span()))
    return (Edit(start, end, text[start:end].upper()) for start, end in runs)


def typos(guarded: Guarded, rng: random.Random) -> Iterator[Edit]:
    """Misspell at least one word, if any allows it. Only listed words are misspelt, so no drug ever is."""
    words = [
        word
        for word in guarded.words
        if word[0].lower() in ORDINARY and word[0][1:].islower() and guarded.is_free(*word.span())
    ]
    for word in rng.sample(words, max(round(TYPO_RATE * len(words)), bool(words))):
        slips = [
            slip
            for slip in rng.choice(_misspellings(word[0]))
            if slip.lower() not in ORDINARY and not is_protected(slip)
        ]
        if slips:
            yield Edit(word.start(), word.end(), rng.choice(slips))


def contract(guarded: Guarded, rng: random.Random) -> Iterator[Edit]:
    """Contract pairs of words by TextAttack's list. Its transformation miscounts once a word is protected."""
    return _textattack()[1].edits(guarded, rng)


@cache
def installed_folder() -> Path:
    """Find TextAttack's folder without importing anything."""
    spec = importlib.util.find_spec(_NAME)
    if spec is None or spec.origin is None:
        raise MissingExtraError(
            "textattack is not installed, and the perturbations typo and contraction need it. Run "
            "`pip install --no-deps textattack==0.3.11`, or list the scenario's `perturbations` without them."
        )
    return Path(spec.origin).parent


@lru_cache(maxsize=4096)
def _misspellings(word: str) -> tuple[tuple[str, ...], ...]:
    """Misspell by a neighbouring key, by swapping two letters, and by dropping one. The first one stays."""
    return tuple(tuple(swap._get_replacement_words(word)) for swap in _textattack()[0])


@cache
def _textattack() -> tuple[list[Any], Lexicon]:
    """Load TextAttack's misspellings and contractions under empty stand-ins for their packages.

    Importing the package itself starts downloads, needs flair and takes many seconds. The transformations
    are asked for every candidate, which keeps them from the global random state.
    """

    def load(module: str, name: str) -> Any:
        return getattr(importlib.import_module(f"{_NAME}.transformations.{module}"), name)

    with _bare_packages(installed_folder()):
        vars(sys.modules[f"{_NAME}.shared.utils"])["ReprMixin"] = type("ReprMixin", (), {})
        base = load("transformation", "Transformation")
        vars(sys.modules[f"{_NAME}.transformations"])["Transformation"] = base
        swaps = [
            load(f"word_swaps.{module}", name)(random_one=False, skip_first_char=True)
            for module, name in _SWAPS.items()
        ]
        phrases = load("word_swaps.word_swap_contract", "WordSwapContract").reverse_contraction_map.items()
    # English does not contract at the end of a clause.
    return swaps, Lexicon({rf"{full}(?= \w)": short for full, short in phrases if full.count(" ") == 1})


@contextmanager
def _bare_packages(folder: Path) -> Iterator[None]:
    """Stand in for TextAttack's packages, then restore them, so a user's own import of it is unaffected."""

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == _NAME}

    theirs = take_out()
    try:
        for parts in _PACKAGES:
            package = ModuleType(".".join((_NAME, *parts)))
            package.__path__ = [str(folder.joinpath(*parts))]
            sys.modules[package.__name__] = package
        yield
    finally:
        take_out()
        sys.modules.update(theirs)
