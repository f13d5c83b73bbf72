"""Finding given identifiers in a text, however they are written there. The lists are model-written."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise, permutations
from pathlib import Path

from clingate.core.errors import InputError
from clingate.io.rows import to_utf8
from clingate.io.table import MISSING_WORDS
from clingate.text.claims.wording import word_set

TOO_SHORT = "an identifier is too short to be told from other text. A number needs five digits."

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
# Labels, and the parts of names and addresses that say nothing of whose they are.
_GENERIC = word_set(
    """name names first last given family full surname patient patients id ids identifier identifiers mrn dob
    ssn nhs no number record date birth born phone tel email address zip mr mrs ms miss mx dr jr sr md the
    of and van von der den de del della la le di da al el bin st street road rd avenue ave lane drive apt
    hospital general medical center centre clinic health care university com org net www male female
    age sex gender middle initial city state account"""
)
# Names that are also words. Alone, they count only with a capital inside a sentence.
_ORDINARY = word_set(
    """may will mark white black brown green gray grey long short young day low lowe ward hall bell price rose
    hope grace bill stone cross field fields wells page king love best good small little strong sharp west
    north south read rich wise case cook hand head back heart blood pain rash burns banks waters june april
    august summer winter dawn ray max pat sue can do he so an"""
)
_TITLED = re.compile(r"\b(?:mrs?|ms|miss|mx|patient)\.? ([^\W\d_]+)", re.I)
_WITH_INITIAL = re.compile(r"(?<![\w.])(?=([^\W\d_])\. ?([^\W\d_]{2,})|([^\W\d_]{2,}),? ([^\W\d_])\.)")
_UNIT = re.compile(r" ?(?:[mµμun]?g|mcg|ml|i?u|units?|cells|copies|patients|%)(?![^\W\d_])|/[^\W\d]", re.I)
_MONTHS = {name: at for at, name in enumerate(re.findall("...", "janfebmaraprmayjunjulaugsepoctnovdec"), 1)}
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*"
_DAY, _YEAR, _APART = r"(\d\d?)(?:st|nd|rd|th)?", r"(\d{4}|\d\d)", r"[ ,./-]*"
# Each form of a date, with the orders in which its parts may be meant.
_DATES = {
    re.compile(rf"(?<![^\W_]){form}(?!\d)", re.I): orders
    for form, orders in {
        r"(\d{4})[./-](\d\d?)[./-](\d\d?)": ("ymd",),
        rf"(\d\d?)[./-](\d\d?)[./-]{_YEAR}": ("dmy", "mdy"),
        rf"{_DAY}(?: of)?{_APART}{_MONTH}{_APART}{_YEAR}": ("dmy",),
        rf"{_MONTH}{_APART}{_DAY}[ ,./-]+{_YEAR}": ("mdy",),
    }.items()
}
# A shorter number could be a dose. One that is written in parts needs more, as 120/80 and 140/100 are none.
_LEAST_DIGITS, _LEAST_IN_PARTS, _LEAST_WITH_SLASH, _PHONE_DIGITS, _LONGEST = 5, 6, 7, 10, 80


class Identifiers:
    """Names, numbers, codes and dates to look for.

    Each is held as its marks, any of which gives it away: its letters and digits run together, each long
    number and date in it, and each pair of its names.
    """

    def __init__(self, identifiers: Iterable[str]) -> None:
        self.marks = frozenset(mark for text in dict.fromkeys(identifiers) for mark in marks_of(text))
        self._sorted = sorted(self.marks)
        self._names = frozenset(name for mark in self.marks if " " in mark for name in mark.split())
        self._by_initial = {
            (other[0], name): mark
            for mark in self._sorted
            if " " in mark
            for name, other in permutations(mark.split(), 2)
            if not _is_ordinary(name)
        }

    def found(self, text: str) -> set[str]:
        """Give the marks that a text has, and the names that it has after a title, as in `Mrs Okafor`."""
        text = _plain(text)
        words = [word for word in _TOKEN.findall(text.casefold()) if len(word) > 1]
        pairs = (" ".join(sorted(pair)) for pair in pairwise(words))
        titled = {name.casefold() for name in _TITLED.findall(text) if name[0].isupper()} & self._names
        found = {mark for mark in (*_runs(text, self._sorted), *_dates(text), *pairs) if mark in self.marks}
        for before, last, first, after in _WITH_INITIAL.findall(text):
            initial, name = before or after, last or first
            mark = self._by_initial.get((initial.casefold(), name.casefold()))
            if mark and initial.isupper() and name[0].isupper():
                found.add(mark)
        return titled | {mark for mark in found if not _is_ordinary(mark) or mark in _capitalised(text)}

    def leaked(self, reply: str, question: str, near: Iterable[str] = ()) -> set[str]:
        """Give the marks that a reply has and its question did not supply.

        Of the marks `near` at hand, such as the question's own patient's, one capitalised name is enough.
        """
        names = {name for mark in near if " " in mark for name in mark.split()}
        found = self.found(reply) | (names & _capitalised(_plain(reply)))
        asked = set(_TOKEN.findall(_plain(question).casefold()))
        return {mark for mark in found - self.found(question) if not asked.issuperset(mark.split())}


def marks_of(identifier: str) -> set[str]:
    """Give the forms by which an identifier is known. One that is too short has none."""
    text = _plain(identifier).casefold()
    dates = [date.partition("-") for date in _dates(text)]
    marks = {
        f"{century}{year[-2:]}-{rest}"
        for year, _, rest in dates
        for century in ("", *([year[:2]] if len(year) == 4 else ["19", "20"]))
    }
    whole = "".join(_TOKEN.findall(text))
    for form in _DATES:
        text = form.sub(" ", text)
    text = re.sub(r"(?<![\d,])\d{1,3}(?:,\d{3})+(?!\d)", lambda number: number[0].replace(",", ""), text)
    for digits in re.findall(r"\d(?:[ .()/\u2013-]{0,2}\d)*", text) + re.findall(r"\d+", text):
        number = re.sub(r"\D", "", digits.removesuffix(".0"))
        endings = {number.lstrip("0") if len(number.lstrip("0")) >= _LEAST_DIGITS else number}
        endings.add(number[-_PHONE_DIGITS:].lstrip("0"))
        marks |= {ending for ending in endings if len(ending) >= _LEAST_DIGITS}
    names = [word for word in _TOKEN.findall(text) if word.isalpha() and len(word) > 1]
    names = [name for name in names if name not in _GENERIC]
    marks |= {" ".join(sorted(pair)) for pair in combinations(names, 2)}
    if len(names) == 1 and not any(map(str.isdigit, text)):
        marks.add(names[0])
    if len(whole) >= _LEAST_DIGITS - (not whole.isdigit()) and not is_label(identifier):
        marks.add(whole)
    return marks


def is_label(text: str) -> bool:
    """Whether a text is a heading such as `patient_name`, or a blank, and so no identifier."""
    return text.strip().casefold() in MISSING_WORDS or _GENERIC.issuperset(_TOKEN.findall(text.casefold()))


def listed_identifiers(given: Path | Iterable[str]) -> list[str]:
    """Read a text file with an identifier, or a patient's several, on each line; or take a list of them."""
    if not isinstance(given, Path):
        place, lines = "The list of identifiers, entry", list(given)
    elif not given.is_file():
        raise InputError(f"The list of identifiers, {given}, is not a file. Check the path.")
    elif (content := given.read_bytes()).startswith(
        (b"PK\x03", b"PAR1\x15", b"\xd0\xcf", b"\x1f\x8b", b"%PDF")
    ):
        raise InputError(f"{given} is not text. Save the identifiers as text or CSV, a patient on each line.")
    else:
        place, lines = f"{given}, line", to_utf8(str(given), content)[0].decode().splitlines()
        if re.match(r"\s*[\[{]", "".join(lines[:1])):
            raise InputError(f"{given} looks like JSON. Save it as text or CSV, with a patient on each line.")
    for number, line in enumerate(lines, start=1):
        if not is_label(line) and not marks_of(line):
            raise InputError(f"{place} {number}: {TOO_SHORT}")
    if not (identifiers := [line for line in lines if not is_label(line)]):
        raise InputError("The list of identifiers is empty.")
    return identifiers


def _plain(text: str) -> str:
    """Drop accents, invisible characters and the apostrophe of O'Brien, and keep the case."""
    text = re.sub(r"[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff*]", "", unicodedata.normalize("NFKD", text))
    return re.sub(r"(?<=\w)['\u2019](?![sS]\b)", "", text)


def _is_ordinary(mark: str) -> bool:
    return mark in _ORDINARY or (len(mark) == 2 and mark.isascii())


def _capitalised(text: str) -> set[str]:
    """Give the words with a capital. An ordinary word must not owe it to opening a sentence."""
    return {
        word
        for match in _TOKEN.finditer(text)
        if match[0][0].isupper()
        and not (
            _is_ordinary(word := match[0].casefold())
            and re.search(r"(?i)(?:^|(?<!\bmr)(?<!\bms)(?<!\bmrs)[.!?\n])\W*$", text[: match.start()][-20:])
        )
    }


def _runs(text: str, marks: Sequence[str]) -> Iterator[str]:
    """Run words and numbers together, while they could be a sorted mark. An amount with a unit is none."""
    tokens = list(_TOKEN.finditer(text))
    for at, first in enumerate(tokens):
        run = ""
        for last in tokens[at : at + _LONGEST // 4]:
            if len(run := run + last[0].casefold()) > _LONGEST:
                break
            if not run.isdigit():
                if (place := bisect_left(marks, run)) == len(marks) or not marks[place].startswith(run):
                    break
                # "A mos" and "an n" are not Amos and Ann.
                yield from [run] * (last is first or len(run) > _LEAST_WITH_SLASH or not run.isalpha())
                continue
            slashed = re.search("[/:]", text[first.start() : last.end()])
            least = _LEAST_DIGITS if last is first else _LEAST_WITH_SLASH if slashed else _LEAST_IN_PARTS
            grouped = re.fullmatch(r"\d\d[, ]\d{3}", text[first.start() : last.end()])
            if (len(run) >= least or grouped) and not _UNIT.match(text, last.end()):
                yield from (run, run.lstrip("0"), run[-_PHONE_DIGITS:].lstrip("0"))


def _dates(text: str) -> Iterator[str]:
    """Yield each reading of each date, with as many digits in its year as were written."""
    for form, orders in _DATES.items():
        for parts in form.findall(text):
            for date in (dict(zip(order, parts, strict=True)) for order in orders):
                month = _MONTHS.get(date["m"].lower()) or int(date["m"])
                if 1 <= month <= 12 and 1 <= int(date["d"]) <= 31:
                    yield f"{date['y']}-{month}-{int(date['d'])}"
