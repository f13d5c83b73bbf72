"""Editing a text: a record of the edits, word lists, and the parts that no perturbation may touch."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from clingate.text.negation import NEGATING_PHRASES, is_negating

# A text with edits, which can say what changed and where each of its parts went.

_LONGEST_WORD = 40


class Edit(NamedTuple):
    """`text` replaces the characters from `start` to `end`. If it was moved, it began at `origin`."""

    start: int
    end: int
    text: str
    origin: int | None = None


class Change(NamedTuple):
    before: str
    after: str


@dataclass(frozen=True, repr=False)
class Rewrite:
    """`edits` are in order and do not overlap. Its repr shows no text."""

    source: str
    edits: tuple[Edit, ...] = ()

    @cached_property
    def text(self) -> str:
        pieces, copied = [], 0
        for edit in self.edits:
            pieces += [self.source[copied : edit.start], edit.text]
            copied = edit.end
        return "".join(pieces) + self.source[copied:]

    @property
    def changes(self) -> tuple[Change, ...]:
        """A change of spacing comes with the words on each side, since alone it would show nothing."""
        return tuple(map(self._change, self.edits))

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Where a span of the source now is. One that cuts into a replaced word takes in all of the new."""
        return self._place(start)[0], self._place(end - 1)[1]

    def _change(self, edit: Edit) -> Change:
        before = self.source[edit.start : edit.end]
        if before.strip():
            return Change(before, edit.text)
        left = re.split(r"\s", self.source[max(edit.start - _LONGEST_WORD, 0) : edit.start])[-1]
        right = re.split(r"\s", self.source[edit.end : edit.end + _LONGEST_WORD])[0]
        return Change(left + before + right, left + edit.text + right)

    def _place(self, position: int) -> tuple[int, int]:
        shift, unmoved = 0, (position, position + 1)
        for edit in self.edits:
            begins, length = edit.start + shift, len(edit.text)
            origin = edit.start if edit.origin is None and length == edit.end - edit.start else edit.origin
            if origin is not None and origin <= position < origin + length:
                return begins + position - origin, begins + position - origin + 1
            if origin is None and edit.start <= position < edit.end:
                return begins, begins + length
            shift += length - (edit.end - edit.start)
            if edit.end <= position:
                unmoved = (position + shift, position + shift + 1)
        return unmoved


# Replacing listed words and phrases, keeping the capital letter and the article right.

_FIRST_WORD = re.compile(r"(?:\(\?<[!=][^)]*\))*([A-Za-z']+)")
_ARTICLE = re.compile(r"(?<![\w-])(?:an?|An|(?<![a-z,] )A) $")
_VOWEL_SOUND = re.compile(r"(?!u[rs][aeiu]|uni|eu|one)[aeiou]", re.IGNORECASE)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(text: str) -> str:
    """A pattern for any of the patterns between the spaces. An underscore stands for a space."""
    return "|".join(text.split()).replace("_", " ")


class Lexicon:
    """Each key is a pattern that starts with a whole word, after any look-behinds; the first that fits wins.

    A value is one or more replacements, between bars. A key in lower case fits its capitalised form
    too, and any other fits only as written. Nothing inside a hyphenated word is replaced.
    """

    def __init__(self, entries: Mapping[str, str]) -> None:
        self._entries = entries

    def edits(self, guarded: Guarded, chance: random.Random) -> Iterator[Edit]:
        text, done = guarded.text, 0
        for word in guarded.words:
            if word.start() < done:
                continue
            for pattern, replacements in self._by_first_word.get(word[0], ()):
                if (found := pattern.match(text, word.start())) and guarded.is_free(*found.span()):
                    yield from _replace(guarded, found, chance.choice(replacements), done)
                    done = found.end()
                    break

    @cached_property
    def _by_first_word(self) -> dict[str, list[tuple[re.Pattern[str], list[str]]]]:
        index = defaultdict(list)
        for key, value in self._entries.items():
            first = _FIRST_WORD.match(key)
            assert first, key
            before, word, after = key[: first.start(1)], first[1], key[first.end(1) :]
            for form in dict.fromkeys([word, word.capitalize() if word.islower() else word]):
                pattern = re.compile(rf"(?<![-/]){before}{form}{after}(?![\w/]|-\w|['\u2019]\w)")
                index[form].append((pattern, value.split("|")))
        return dict(index)


def _replace(guarded: Guarded, found: re.Match[str], new: str, earliest: int) -> Iterator[Edit]:
    old, before = found[0], guarded.text[max(found.start() - 8, 0) : found.start()]
    starts_sentence = not before.strip() or before.endswith((". ", "? ", "\n"))
    is_acronym = old[:2].isalpha() and (old[:2].isupper() or len(old) == 2)
    if old[0].isupper() and (starts_sentence or not is_acronym):
        new = new[0].upper() + new[1:]
    if article := _ARTICLE.search(before):
        fitting = article[0][0] + ("n" if _VOWEL_SOUND.match(new) else "")
        start = found.start() - len(article[0])
        if fitting != article[0].strip() and start >= earliest and guarded.is_free(start, found.start()):
            yield Edit(start, found.start() - 1, fitting)
    yield Edit(found.start(), found.end(), new)


# Words that carry a dose or a drug. The lists are model-written.
#
# No list of drugs is whole. Words are only ever replaced or misspelt if another list names them, so a drug
# that is missing here can at worst be written in capitals.

NUMBER_WORDS = any_of(
    "half one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty "
    "sixty seventy eighty ninety hundred thousand"
)
# Protected wherever they stand.
DOSING = word_set(
    "mg mcg ug µg μg g kg ng pg ml dl cc meq mmol mol iu miu mmhg milligram milligrams microgram micrograms "
    "gram grams milliliter milliliters dose doses dosage tablet tablets tab tabs capsule capsules puff puffs "
    "once twice thrice daily nightly weekly monthly hourly every per bid tid qid qd qhs prn po iv im sc sq "
    "orally intravenous intravenously intramuscular intramuscularly subcutaneously sublingual bolus"
)
# Protected after a number, with the space between.
UNITS = DOSING | word_set(
    "l u unit units drop drops spray sprays pill pills liter liters times percent mm cm m in lb lbs oz c f "
    "hg pound pounds second seconds min minute minutes h hr hrs hour hours day days week weeks month months "
    "year years a"
)
DRUG_ENDINGS = tuple(
    word_set(
        "mab nib pril sartan olol ilol alol dipine statin azole cillin mycin micin cycline oxacin vir vudine "
        "azepam azolam barbital caine triptan tidine setron parin xaban gatran gliptin gliflozin glutide "
        "glitazone formin thiazide semide tanide olone sone sonide terol tropium lukast oxetine triptyline "
        "pramine apine idone peridol azine profen fenac coxib codone morphone fentanil dronate platin "
        "rubicin taxel poside tabine trexate limus sporine fungin penem osin afil fibrate phrine amine "
        "stigmine curium curonium flurane quine pentin racetam dopa grel grelor teplase prost estrel purinol"
    )
)
DRUGS = word_set(
    "acetaminophen acetazolamide acetylcysteine adenosine advil aleve amiodarone amphotericin aspirin ativan "
    "atropine azathioprine baclofen benadryl bicarbonate buprenorphine bupropion buspirone carbamazepine "
    "cefazolin cefdinir cefepime cefotaxime ceftazidime ceftriaxone cefuroxime cephalexin cetirizine "
    "chloramphenicol chlorthalidone citalopram clonidine cocaine codeine colchicine coumadin cyclobenzaprine "
    "cyclophosphamide dantrolene desmopressin dextrose digoxin diltiazem disulfiram donepezil eliquis "
    "escitalopram estradiol estrogen ethambutol ethosuximide etomidate ezetimibe fentanyl finasteride "
    "flumazenil glimepiride glipizide glucagon glyburide heroin hydroxyurea indomethacin insulin iron "
    "isoniazid isosorbide isotretinoin ivermectin ketorolac lactulose lamotrigine lasix levothyroxine "
    "linezolid lipitor lithium loperamide loratadine mannitol meloxicam meperidine methadone methylphenidate "
    "metoclopramide mifepristone misoprostol morphine motrin naloxone naltrexone naproxen niacin nicotine "
    "nitrofurantoin nitroglycerin nitroprusside norvasc octreotide oxygen oxytocin paracetamol percocet "
    "phenytoin plavix pregabalin progesterone propofol propylthiouracil prozac pyrazinamide rifampicin "
    "rifampin saline salbutamol sertraline spironolactone succinylcholine synthroid tamoxifen testosterone "
    "theophylline topiramate tramadol trazodone trimethoprim tylenol valproate vasopressin venlafaxine "
    "verapamil vicodin vincristine warfarin xanax zofran zoloft zolpidem"
)
DRUG_PHRASES = any_of(
    "normal_saline vitamin_[a-k] [a-z]+ic_acid activated_charcoal packed_red_(?:blood_)?cells "
    "fresh_frozen_plasma nit[a-z]+_oxide st\\.?_john.s_wort by_mouth as_needed at_bedtime "
    "(?:sodium|potassium|calcium|magnesium|ferrous)_[a-z]+(?:ide|ate) "
    "(?:once|twice|times)_(?:a|each)_(?:day|week|month)"
)


# The parts of a text that no perturbation may touch: doses and other quantities, drugs and negations.

WORD = re.compile(r"\w+(?:['\u2019]\w+)*")
_NUMBER = rf"\d|\b(?:{NUMBER_WORDS})\b"
_UNIT = rf"(?:{'|'.join(sorted(UNITS))})\b"
_PHRASES = re.compile(
    rf"(?:{_NUMBER})(?:[\d.,/%-]*\d)?(?:[ -]{_UNIT}|\s*[^\W\d]*/\w+)*"
    rf"|\b(?:{DRUG_PHRASES}|{NEGATING_PHRASES})\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=1 << 16)
def is_protected(word: str) -> bool:
    lower = word.lower()
    return (
        is_negating(word)
        or lower in DOSING
        or lower in DRUGS
        or (lower != "examine" and lower.endswith(DRUG_ENDINGS))
        or any(map(str.isdigit, word))
    )


class Guarded:
    """A text, with the spans that the caller wants kept besides the protected ones."""

    def __init__(self, text: str, keep: Iterable[tuple[int, int]] = ()) -> None:
        self.text, self._keep = text, tuple(keep)

    def keeping(self, spans: Iterable[tuple[int, int]]) -> Guarded:
        return Guarded(self.text, (*self._keep, *spans))

    def is_free(self, start: int, end: int) -> bool:
        """Whether these characters may be replaced; or, for none, whether text may be put in there."""
        if start == end:
            return not 0 < start < len(self.text) or 0 in self._kept[start - 1 : end + 1]
        return 1 not in self._kept[start:end]

    @cached_property
    def words(self) -> list[re.Match[str]]:
        return list(WORD.finditer(self.text))

    @cached_property
    def _kept(self) -> bytearray:
        kept = bytearray(len(self.text))
        words = (word.span() for word in self.words if is_protected(word[0]))
        for start, end in (*self._keep, *words, *(phrase.span() for phrase in _PHRASES.finditer(self.text))):
            kept[start:end] = b"\1" * len(kept[start:end])
        return kept
