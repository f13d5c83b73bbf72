"""Which parts of an identifier still show in a stretch of released text. The lists are model-written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from clingate.text.claims.wording import spelled_out
from clingate.text.datasets.notes import TYPES, class_of, is_known
from clingate.text.deid.alignment import Word, words_of
from clingate.text.items import Span

TITLES = frozenset(("mr", "mrs", "ms", "miss", "mx", "dr", "doctor", "prof"))
_PARTICLES = "md rn np phd jr sr ii iii de del der la van von al el bin"
_KINDS_OF_PLACE = (
    "the and for saint north south east west new street avenue ave road lane drive court boulevard blvd way "
    "place apt suite unit room floor ward box county city hospital medical center centre clinic infirmary "
    "health healthcare care general memorial regional community university institute department home manor"
)
_FILLERS = "year years old http https www com org net edu gov html"
_NO_NAME = TITLES.union(_PARTICLES.split())
_COMMON = _NO_NAME.union(_KINDS_OF_PLACE.split(), _FILLERS.split())
_TAG = re.compile(
    "x+|(?:first|last|sur)?name|redacted|removed|masked|phi|pii|person|patient|doctor|location|address|city"
    "|hospital|date|time|day|month|year|age|(?:tele)?phone|fax|email|number|id|identifier|mrn|ssn|url"
)
_SHORT_TAGS = TITLES.union(("pt", "nm", "fn", "ln", "pn", "per"))
_CODES = frozenset(TYPES) - {"name", "location", "date", "age", "email"}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBER = {name[:size]: at for at, name in enumerate(_MONTHS.split(), 1) for size in (None, 3, 4)}
_MONTH = f"(?<![a-z])({'|'.join(_MONTH_NUMBER)})(?![a-z])"
_DAY = r"(\d\d?)(?!\d)(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"(?<!\d)(?:\d{4} ?[-/.] ?(\d\d?) ?[-/.] ?(\d\d?)|(?:19|20)\d\d(\d\d)(\d\d)"
    r"|(\d\d?) ?[-/.] ?(\d\d?)(?: ?[-/.] ?(?:\d\d){1,2})?"
    rf"|{_DAY}[-/. ]*(?:of )?{_MONTH}(?:[-/., ]*(?:\d\d){{1,2}})?|{_MONTH}[-/. ]*{_DAY})(?!\d)"
)
_NINETY_OR_MORE = re.compile(r"90 ?(?:\+|or |and )|(?:[>≥]=?|over|above) ?90")
_YEAR = re.compile(r"(?:19|20)\d\d")
# The fewest characters that count: as a fragment beside a mask, as a word inside another, and as a code.
_FRAGMENT, _EMBEDDED, _CODE = 3, 4, 5


@dataclass(frozen=True, repr=False)
class Stretch:
    """Released `text` and its `words`, less tags such as [NAME]. It stands for the `original` words, if any.

    An empty word parts those that were not neighbours.
    """

    text: str
    words: Sequence[str]
    original: Sequence[str] = ()

    @classmethod
    def of(cls, text: str, words: Iterable[str], original: Sequence[str]) -> Stretch:
        """Make the stretch that took the place of some words."""
        kept = ["" if _TAG.fullmatch(word) and word not in original else word for word in words]
        return cls(" ".join(text.casefold().split()), kept, original)

    @cached_property
    def _joined(self) -> tuple[str, set[int]]:
        words = [word or " " for word in self.words]
        return "".join(words), {0, *accumulate(map(len, words))}

    def edges(self, piece: str) -> Iterator[tuple[bool, bool]]:
        """For each place of a piece, whatever its spacing, say whether it begins a word and ends one."""
        joined, breaks = self._joined
        at = -1
        while piece and (at := joined.find(piece, at + 1)) >= 0:
            yield at in breaks, at + len(piece) in breaks

    def has(self, piece: str) -> bool:
        """Say whether a piece is there as whole words."""
        return any(map(all, self.edges(piece)))

    def shows(self, piece: str) -> bool:
        """Say whether a piece is there, even if it is run together with something on one side."""
        return any(map(any if len(piece) >= _EMBEDDED else all, self.edges(piece)))

    def shows_end_of(self, piece: str) -> bool:
        """Say whether a word is the first or the last few characters of a piece, as in "Smi**"."""
        ends = (end for word in self.words if len(end := word.strip("x")) >= _FRAGMENT)
        return any(piece.startswith(end) or piece.endswith(end) for end in ends)

    @cached_property
    def invents_numbers(self) -> bool:
        """Whether it has a number of its own, so that what else it shares may be a surrogate's by chance."""
        original = " ".join(self.original)
        numbers = (word for word in self.words if word.isdigit() and word not in self.original)
        return not original or any(len(number) < _FRAGMENT or number not in original for number in numbers)

    @cached_property
    def invents_words(self) -> bool:
        """Whether it has a word of its own, likewise."""
        original = "".join(self.original)
        return not original or any(word.isalpha() and word.strip("x") not in original for word in self.words)

    @cached_property
    def days(self) -> set[tuple[int, int]]:
        """The month and day of each date in it."""
        return _days(self.text)


def _days(text: str) -> set[tuple[int, int]]:
    """Read dates in any usual form. Two numbers are month and day, unless the first is over 12."""
    days = set()
    for match in _DATE.finditer(text):
        first, second = filter(None, match.groups())
        month, day = (_MONTH_NUMBER.get(part) or int(part) for part in (first, second))
        days.add((day, month) if month > _MONTH_NUMBER["dec"] or not second.isdigit() else (month, day))
    return days


@dataclass(frozen=True, repr=False)
class Identifier:
    """A gold span's class, text and parts. `uncut` is its words with any letters that they run into."""

    kind: str
    text: str
    parts: Sequence[Word]
    uncut: str

    @classmethod
    def of(cls, note: str, span: Span, uncut: str) -> Identifier:
        """Read a span. One whose label says little is a date if it is written as one."""
        text, kind = note[span.start : span.end], class_of(span.type)
        parts, text = words_of(text, span.start, whole_runs=True), " ".join(text.casefold().split())
        vague = kind == "other" or not is_known(kind)
        return cls("date" if vague and _DATE.match(text) else kind, text, parts, uncut)

    @cached_property
    def whole(self) -> str:
        """Its letters and digits."""
        return "".join(part.text for part in self.parts)

    @cached_property
    def numbers(self) -> list[Word]:
        """Its runs of digits."""
        return [part for part in self.parts if part.text.isdigit()]

    @cached_property
    def is_code(self) -> bool:
        """Whether it is a number, whose letters say nothing by themselves."""
        one_word = " " not in self.text and self.kind not in TYPES
        return bool(self.numbers) and (self.kind in _CODES or one_word)

    @cached_property
    def telling_words(self) -> list[Word]:
        """Its words that could point to someone: not "Dr", "Street", an initial or a domain."""
        common, least = (_NO_NAME, 2) if self.kind == "name" else (_COMMON, _FRAGMENT)
        parts = self.parts[: len(words_of(self.text.partition("@")[0]))] if "@" in self.text else self.parts
        words = [part for part in parts if not part.text.isdigit() and part.text not in common]
        return [word for word in words if len(word.text) >= (least if word.text.isascii() else 2)]

    @property
    def is_unique(self) -> bool:
        """Whether no surrogate or ordinary phrase would equal it by chance."""
        if self.kind in ("date", "age"):
            return False
        full_name = self.kind == "name" and len(self.telling_words) > 1
        return full_name or self.kind == "email" or (bool(self.numbers) and len(self.whole) >= _CODE)

    def is_whole_in(self, stretch: Stretch) -> bool:
        """Say whether all of it is in a stretch, and is too long to be a surrogate of another kind."""
        return len(self.parts) > 1 and len(self.whole) >= _EMBEDDED and stretch.has(self.whole)

    def left_in(self, stretch: Stretch) -> Sequence[Word]:
        """Give its parts that show in a stretch, if they say anything of the patient."""
        if self.kind == "age" and _NINETY_OR_MORE.search(stretch.text) and self.whole.startswith("90"):
            return []
        if stretch.has(self.whole) or stretch.has(self.uncut):
            return self.parts
        if self.kind == "age" and self._age_in_words(stretch):
            return self.parts
        if self.kind == "date":
            return self._date_left(stretch)
        return [*self._numbers_left(stretch), *self.words_left(stretch)]

    def words_left(self, stretch: Stretch) -> list[Word]:
        """Give its telling words that show in a stretch, wholly, in part, or as a name's initials."""
        words = self.telling_words
        if self.kind == "url" and (stretch.invents_words or stretch.invents_numbers):
            # A surrogate may keep the site.
            words = [word for word in words if word == self.parts[-1]]
        elif self.kind == "date" or (self.is_code and self.kind != "url"):
            return []
        initials = {word.text[0] for word in words}
        # A Chinese name has no space, and its first character is the surname.
        telling = (len(words) > 1 and not stretch.invents_words) or max(initials, default="") >= "\u3400"
        if self.kind == "name" and telling and initials <= set(stretch.words):
            return words
        if self.kind == "name" and stretch.original and self._joined_initials().intersection(stretch.words):
            return words
        if stretch.invents_words:
            is_left = stretch.shows if self.kind in ("name", "email") else stretch.has
            return [word for word in words if is_left(word.text)]
        return [word for word in words if stretch.shows(word.text) or stretch.shows_end_of(word.text)]

    def _joined_initials(self) -> set[str]:
        """Give a name's initials as one word, in either order, with and without any middle ones."""
        if len(words := self.telling_words) < 2:
            return set()
        every = "".join(part.text[0] for part in self.parts if part.text not in _NO_NAME)
        outer = words[0].text[0] + words[-1].text[0]
        return {every, every[1:] + every[0], outer, outer[::-1]} - _SHORT_TAGS

    def _age_in_words(self, stretch: Stretch) -> bool:
        ours, theirs = (set(re.findall(r"\d+", spelled_out(text))) for text in (self.uncut, stretch.text))
        return bool(ours & theirs) and not (
            ours == {"90"} and _NINETY_OR_MORE.search(spelled_out(stretch.text))
        )

    def _date_left(self, stretch: Stretch) -> Sequence[Word]:
        """A date shows by its day of the year or, beside a mask, by its month. The year alone may stay."""
        if _days(self.text) & stretch.days:
            return self.parts
        if stretch.days or stretch.invents_numbers:
            return []
        shown = [part for part in self.parts if part.text in stretch.words]
        numbers = sum(part.text.isdigit() for part in shown)
        return shown if numbers > 1 or any(part.text in _MONTH_NUMBER for part in shown) else []

    def _numbers_left(self, stretch: Stretch) -> Iterator[Word]:
        last_four = self.whole[-_EMBEDDED:] if self.is_code and len(self.whole) > _EMBEDDED else ""
        if any(ends for _, ends in stretch.edges(last_four)):
            yield from (part for part in self.parts if part.end > self.parts[-1].end - _EMBEDDED)
        whole_number = "".join(part.text for part in self.numbers)
        # All but the end of an IP address is a network's, and a surrogate may keep it.
        is_long = self.is_code and self.kind != "ip_address" and len(whole_number) >= _CODE + 2
        if is_long and stretch.has(whole_number[:-2]):
            yield from self.numbers
        for part in self.numbers:
            digits = part.text
            telling = len(digits) >= _EMBEDDED and not _YEAR.fullmatch(digits)
            # Safe Harbor lets a ZIP code keep three digits.
            region = self.kind == "location" and len(digits) == _CODE and stretch.has(digits[:_FRAGMENT])
            if (
                ((telling or self.kind == "age") and stretch.shows(digits))
                or (len(digits) >= _CODE + 2 and stretch.shows(digits[:-2]))
                or (not stretch.invents_numbers and not region and stretch.shows_end_of(digits))
            ):
                yield part
