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

_LONGEST_WORD = 40
_FIRST_WORD = re.compile(r"(?:\(\?<[!=][^)]*\))*([A-Za-z']+)")
_ARTICLE = re.compile(r"(?<![\w-])(?:an?|An|(?<![a-z,] )A) $")
_VOWEL_SOUND = re.compile(r"(?!u[rs][aeiu]|uni|eu|one)[aeiou]", re.IGNORECASE)


class Edit(NamedTuple):
    """A replacement of the characters from `start` to `end`. If `text` was moved, it began at `origin`."""

    start: int
    end: int
    text: str
    origin: int | None = None


class Change(NamedTuple):
    """An edit as a report quotes it."""

    before: str
    after: str


@dataclass(frozen=True, repr=False)
class Rewrite:
    """A text with its edits, which are in order and do not overlap. Its repr shows no text."""

    source: str
    edits: tuple[Edit, ...] = ()

    @cached_property
    def text(self) -> str:
        """The edited text."""
        parts, copied = [], 0
        for edit in self.edits:
            parts += [self.source[copied : edit.start], edit.text]
            copied = edit.end
        return "".join(parts) + self.source[copied:]

    @property
    def changes(self) -> tuple[Change, ...]:
        """Each edit as a quote. One of spacing has the words on each side, as alone it shows nothing."""
        return tuple(map(self._change, self.edits))

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Find a span of the source in the edited text. One that cuts a replaced word takes all the new."""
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


def word_set(text: str) -> frozenset[str]:
    """Make a set of the words between the spaces."""
    return frozenset(text.split())


def any_of(text: str) -> str:
    """Make a pattern for any of the patterns between the spaces. An underscore stands for a space."""
    return "|".join(text.split()).replace("_", " ")


# Words that carry a dose or a drug. The lists are model-written, and no list of drugs is whole. A word is
# only replaced or misspelt if another list names it, so a missing drug can at worst be written in capitals.
_NUMBER_WORDS = any_of(
    "half one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty "
    "sixty seventy eighty ninety hundred thousand"
)
# Protected wherever they stand.
_DOSING = word_set(
    "mg mcg ug µg μg g kg ng pg ml dl cc meq mmol mol iu miu mmhg milligram milligrams microgram micrograms "
    "gram grams milliliter milliliters dose doses dosage tablet tablets tab tabs capsule capsules puff puffs "
    "once twice thrice daily nightly weekly monthly hourly every per bid tid qid qd qhs prn po iv im sc sq "
    "orally intravenous intravenously intramuscular intramuscularly subcutaneously sublingual bolus"
)
# Protected after a number, with the space between.
_UNITS = _DOSING | word_set(
    "l u unit units drop drops spray sprays pill pills liter liters times percent mm cm m in lb lbs oz c f "
    "hg pound pounds second seconds min minute minutes h hr hrs hour hours day days week weeks month months "
    "year years a"
)
_DRUG_ENDINGS = tuple(
    word_set(
        "mab nib pril sartan olol ilol alol dipine statin azole cillin mycin micin cycline oxacin vir vudine "
        "azepam azolam barbital caine triptan tidine setron parin xaban gatran gliptin gliflozin glutide "
        "glitazone formin thiazide semide tanide olone sone sonide terol tropium lukast oxetine triptyline "
        "pramine apine idone peridol azine profen fenac coxib codone morphone fentanil dronate platin "
        "rubicin taxel poside tabine trexate limus sporine fungin penem osin afil fibrate phrine amine "
        "stigmine curium curonium flurane quine pentin racetam dopa grel grelor teplase prost estrel purinol"
    )
)
_DRUGS = word_set(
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
_DRUG_PHRASES = any_of(
    "normal_saline vitamin_[a-k] [a-z]+ic_acid activated_charcoal packed_red_(?:blood_)?cells "
    "fresh_frozen_plasma nit[a-z]+_oxide st\\.?_john.s_wort by_mouth as_needed at_bedtime "
    "(?:sodium|potassium|calcium|magnesium|ferrous)_[a-z]+(?:ide|ate) "
    "(?:once|twice|times)_(?:a|each)_(?:day|week|month)"
)


_WORD = re.compile(r"\w+(?:['\u2019]\w+)*")
_NUMBER = rf"\d|\b(?:{_NUMBER_WORDS})\b"
_UNIT = rf"(?:{'|'.join(sorted(_UNITS))})\b"
_PHRASES = re.compile(
    rf"(?:{_NUMBER})(?:[\d.,/%-]*\d)?(?:[ -]{_UNIT}|\s*[^\W\d]*/\w+)*"
    rf"|\b(?:{_DRUG_PHRASES}|{NEGATING_PHRASES})\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=1 << 16)
def is_protected(word: str) -> bool:
    """Whether a word holds a number, a dose, a drug or a negation."""
    lower = word.lower()
    return (
        is_negating(word)
        or lower in _DOSING
        or lower in _DRUGS
        or (lower != "examine" and lower.endswith(_DRUG_ENDINGS))
        or any(map(str.isdigit, word))
    )


class Guarded:
    """A text, with the spans that no perturbation may touch: quantities, drugs, negations and `keep`."""

    def __init__(self, text: str, keep: Iterable[tuple[int, int]] = ()) -> None:
        self.text, self._keep = text, tuple(keep)

    def keeping(self, spans: Iterable[tuple[int, int]]) -> Guarded:
        """Protect these spans too."""
        return Guarded(self.text, (*self._keep, *spans))

    def is_free(self, start: int, end: int) -> bool:
        """Whether these characters may be replaced; or, for none, whether text may be put in there."""
        if start == end:
            return not 0 < start < len(self.text) or 0 in self._kept[start - 1 : end + 1]
        return 1 not in self._kept[start:end]

    @cached_property
    def words(self) -> list[re.Match[str]]:
        """The words of the text, in order."""
        return list(_WORD.finditer(self.text))

    @cached_property
    def _kept(self) -> bytearray:
        kept = bytearray(len(self.text))
        words = (word.span() for word in self.words if is_protected(word[0]))
        for start, end in (*self._keep, *words, *(phrase.span() for phrase in _PHRASES.finditer(self.text))):
            kept[start:end] = b"\1" * len(kept[start:end])
        return kept


class Lexicon:
    """Words and phrases with their replacements, of which a value may hold several between bars.

    Each key is a pattern that starts with a whole word, after any look-behinds, and the first that fits wins.
    One in lower case fits its capitalised form too. Nothing inside a hyphenated word is replaced.
    """

    def __init__(self, entries: Mapping[str, str]) -> None:
        self._entries = entries

    def edits(self, guarded: Guarded, rng: random.Random) -> Iterator[Edit]:
        """Replace each listed phrase that is not protected, keeping its capital and its article right."""
        text, done = guarded.text, 0
        for word in guarded.words:
            if word.start() < done:
                continue
            for pattern, replacements in self._by_first_word.get(word[0], ()):
                if (match := pattern.match(text, word.start())) and guarded.is_free(*match.span()):
                    yield from _replace(guarded, match, rng.choice(replacements), done)
                    done = match.end()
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


def _replace(guarded: Guarded, match: re.Match[str], new: str, earliest: int) -> Iterator[Edit]:
    old, before = match[0], guarded.text[max(match.start() - 8, 0) : match.start()]
    starts_sentence = not before.strip() or before.endswith((". ", "? ", "\n"))
    is_acronym = old[:2].isalpha() and (old[:2].isupper() or len(old) == 2)
    if old[0].isupper() and (starts_sentence or not is_acronym):
        new = new[0].upper() + new[1:]
    if article := _ARTICLE.search(before):
        fitting = article[0][0] + ("n" if _VOWEL_SOUND.match(new) else "")
        start = match.start() - len(article[0])
        if fitting != article[0].strip() and start >= earliest and guarded.is_free(start, match.start()):
            yield Edit(start, match.start() - 1, fitting)
    yield Edit(match.start(), match.end(), new)
