"""A reply as plain sentences, without its thinking, Markdown, LaTeX or JSON, and what reading it gives."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache, wraps
from typing import Concatenate, Generic, ParamSpec, TypeVar

from clingate.llm.interface import Generate, Reply, Status, finished
from clingate.text.numbers import list_markers

_Value = TypeVar("_Value", covariant=True)
_Settings = ParamSpec("_Settings")
Span = tuple[int, int]


class How(StrEnum):
    """How a reply was read. The last three settle nothing."""

    BARE = "the answer alone"
    STATED = "a statement of the answer"
    PLACED = "first, on a line of its own or in bold"
    INFERRED = "a conclusion in other words"
    JUDGED = "by the judge"
    NONE = "off format: no answer"
    SEVERAL = "off format: several answers, a range or a contradiction"
    OTHER_UNIT = "off format: a unit that does not fit"

    @property
    def settled(self) -> bool:
        """Whether a reply that was read in this way has an answer."""
        return self not in (How.NONE, How.SEVERAL, How.OTHER_UNIT)


@dataclass(frozen=True, repr=False)
class Reading(Generic[_Value]):
    """A reply's final answer, or None, and how it was found or why it was not."""

    how: How
    value: _Value | None = None


_NEXT_QUESTION = re.compile(r"\n[ *#]*(?:Q|Question|Problem|User|Human) ?\d*\** ?:", re.IGNORECASE)


def to_the_next_question(
    read: Callable[Concatenate[str, _Settings], Reading[_Value]],
) -> Callable[Concatenate[str, _Settings], Reading[_Value]]:
    """Stop a reader where a reply, having answered, asks itself another question, as base models do."""

    @wraps(read)
    def read_own_turn(reply: str, /, *args: _Settings.args, **kwargs: _Settings.kwargs) -> Reading[_Value]:
        if question := _NEXT_QUESTION.search(reply):
            own = read(reply[: question.start()], *args, **kwargs)
            if own.how in (How.BARE, How.STATED, How.PLACED):
                return own
        return read(reply, *args, **kwargs)

    return read_own_turn


BULLET = "•"
# Characters for private use mark where bold text and boxes open and close, until their offsets are taken.
_BOLD, _BOX = "\ue000\ue001", "\ue002\ue003"
_CONTEXT = 240
_PLAIN = str.maketrans(
    {
        **{chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)},
        **dict.fromkeys(f'\r`"\u201c\u201d\u200b\ufe0f{_BOLD}{_BOX}', ""),
        **dict.fromkeys("\u2010\u2011\u2012\u2212", "-"),
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\t\u00a0", " "),
        **dict.fromkeys("\u00b5\u03bc", "u"),
        "\u2014": " - ",
        "\u2026": ". ",
        "\u3002": ". ",
    }
)
_BRACES = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
_LATEX_SIGNS = {"approx": "≈", "times": "\u00d7", "cdot": "\u00d7", "div": "÷", "pm": "±", "mu": "u"}
_LATEX_SIGNS |= {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "circ": "°", "sim": "~", "sqrt": "√"}
_LATEX_SIGNS |= {"rightarrow": "→", "Rightarrow": "→", "therefore": "therefore"}
_Rewrite = tuple[str, str | Callable[[re.Match[str]], str]]
_REWRITES: tuple[_Rewrite, ...] = (
    (r"(?is)<(final[_ ]?)?answer>\s*(.{0,400}?)\s*</\1?answer>", r"\nFinal answer: \2\n"),
    (r" {2,}", " "),
    (r"(?i)</?(?:b|strong)>", "**"),
    (r"(?i)</?(?:br|p|li|div|ul|reasoning|explanation|response|output)\s*/?>", "\n"),
    (r"(?i)</?(?:i|em|u|span|code)>|<\|\w+\|>|</s>|<end_of_turn>|~~[^~\n]+~~", ""),
    (r"\{,\}|(?<=\d)(?:\\,|[\u2009\u202f])(?=\d{3}\b)", ","),
    (rf"\\(?:text|math|operatorname)[a-z]*\s*{_BRACES}", r"\1"),
    (rf"\\[dt]?frac{_BRACES}{_BRACES}", r"(\1) ÷ (\2)"),
    (r"\^\{([^{}]*)\}", r"^\1"),
    (rf"\\?(?:boxed|fbox)\s*{_BRACES}", rf"{_BOX[0]}\1{_BOX[1]}"),
    (r"\\\\", "\n"),
    (r"\\(?:begin|end)\{\w+\*?\}|\\[()\[\]!]|\$|&(?= ?(?:=|\\approx))|\\(?=%)", ""),
    (r"\\([A-Za-z]+|[ ,;:])", lambda command: _LATEX_SIGNS.get(command[1], " ")),
    (r"\^°", "°"),
    (r"(?<=\w)\u2013(?=\d)|(?<!\w)\u2013(?=\d)", "-"),
    (r"\u2013", " - "),
    (r"(?m)^ *(?:#+ *|> +(?![\d=]))+|^[ |:*_=-]{3,}$", ""),
    (r"(?m)^ *[-*+•] +(?!\d[\d.]* *$)", f"{BULLET} "),
    (r"(\*\*+|__)(?=\S)([^\n]{1,300}?)\1", rf"{_BOLD[0]}\2{_BOLD[1]}"),
    (r"(?<=[\d)]) ?\* ?(?=[\d(])| \* ", " \u00d7 "),
    (r"\*|(?<!\w)_(?=\w)|(?<=[^\W_])_(?!\w)|(?<!\w)'|'(?!\w)", ""),
    (r"(?i)(?<=\d),?\s+units?: *|(?<=option)_", " "),
    (r"(?m)^ *\| *| *\| *$", ""),
    (r" *\| *", " - "),
    (rf"(?m)^[ {BULLET}]*[✓✔✅☑]", "Correct: "),
    (rf"(?m)^[ {BULLET}]*[✗✘❌✖]", "Incorrect: "),
    (r"[✓✔✅☑]", " (correct)"),
    (r"[✗✘❌✖]", " (incorrect)"),
    (r"[-=]+>|[⇒➡👉]", "→"),
    (r"[^\S\n]+", " "),
    (r"(?m)^ | $", ""),
)
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _REWRITES]
_FENCE = re.compile(r"```[a-z]*(?=\s)")
_OBJECT = re.compile(r'\{\s*"')
# The keys under which an object holds its answer, the surest first.
_KEYS = ("final", "answer", "choice|option|letter|label|verdict|class", "result|value|total|score|date")
_NOT_THE_ANSWER = re.compile(r"reason|expla|rationale|confiden|wrong|incorrect|other|initial|s$|unit")
_SENTENCE_END = re.compile(
    r"\n|;|(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bapprox)(?<!\bans)[.!?]+(?=\s|$)", re.IGNORECASE
)


@dataclass(frozen=True, repr=False)
class Prose:
    """A reply's plain text, with the spans that were bold and those that were boxed."""

    text: str
    bold: tuple[Span, ...] = ()
    boxed: tuple[Span, ...] = ()

    @cached_property
    def _ends(self) -> list[Span]:
        return [(0, 0), *(end.span() for end in _SENTENCE_END.finditer(self.text)), (len(self.text),) * 2]

    def sentence(self, start: int, end: int) -> Span:
        """Widen a span to the sentence that it is in."""
        first = bisect_right(self._ends, start, key=lambda span: span[1], hi=len(self._ends) - 1) - 1
        last = bisect_left(self._ends, end, key=lambda span: span[0], lo=1)
        return self._ends[first][1], self._ends[last][0]

    def before(self, start: int) -> str:
        """Give the words of the sentence up to here, in lower case."""
        return self.text[max(self.sentence(start, start)[0], start - _CONTEXT) : start].lower().lstrip()

    def after(self, end: int) -> str:
        """Give the rest of the sentence, in lower case."""
        return self.text[end : min(self.sentence(end, end)[1], end + _CONTEXT)].lower()

    def lead(self, start: int) -> str:
        """Give what comes just before, whatever sentence or line it is in, in lower case."""
        return self.text[max(start - _CONTEXT, 0) : start].lower()

    def line(self, start: int, end: int) -> tuple[str, str]:
        """Give what stands before a span on its line, and what stands after."""
        return self.lead(start).rpartition("\n")[2], self.text[end : end + _CONTEXT].partition("\n")[0]

    def is_bold(self, start: int, end: int) -> bool:
        """Whether some of a span was bold."""
        return any(start < last and first < end for first, last in self.bold)

    def is_boxed(self, start: int, end: int) -> bool:
        """Whether some of a span was in a box."""
        return any(start < last and first < end for first, last in self.boxed)


@lru_cache(maxsize=256)
def prose_of(reply: str) -> Prose:
    """Take the markup off a reply. An answer in JSON or in tags becomes a statement of the final answer."""
    spoken = finished(Reply(Status.OK, reply), Generate("", 1), at_limit=False).text
    text = "".join(_without_json(_FENCE.sub("", spoken))).translate(_PLAIN)
    for start in sorted(list_markers(text), reverse=True):
        text = text[:start] + re.sub(r"^\d+[.)]", BULLET, text[start:])
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    plain, opened = "", dict[str, int]()
    spans: dict[str, list[Span]] = {_BOLD: [], _BOX: []}
    for part in re.split(f"([{_BOLD}{_BOX}])", text.strip()):
        marks = next((marks for marks in spans if part and part in marks), None)
        if marks is None:
            plain += part.lstrip(" ") if plain[-1:] in ("", " ", "\n") else part
        elif part == marks[0]:
            opened[marks] = len(plain)
        elif marks in opened:
            spans[marks].append((opened.pop(marks), len(plain)))
    return Prose(plain.rstrip(), tuple(spans[_BOLD]), tuple(spans[_BOX]))


def _without_json(text: str) -> Iterator[str]:
    position, decoder = 0, json.JSONDecoder(strict=False, parse_float=str, parse_int=str)
    for opening in _OBJECT.finditer(text):
        if opening.start() < position:
            continue
        try:
            fields, end = decoder.raw_decode(text, opening.start())
            answer = _answer_in(fields)
        except (ValueError, RecursionError):
            continue
        if answer is not None:
            yield f"{text[position : opening.start()]}\nFinal answer: {answer}\n"
            position = end
    yield text[position:]


def _answer_in(value: object) -> str | None:
    if isinstance(value, list):
        return " or ".join(_answer_in(entry) or "" for entry in value)
    if not isinstance(value, dict):
        return ("yes" if value else "no") if isinstance(value, bool) else str(value)
    names = [name for name in value if not _NOT_THE_ANSWER.search(name.lower())]
    ranked = (name for key in _KEYS for name in names if re.search(key, name, re.IGNORECASE))
    if (name := next(ranked, names[0] if len(names) == 1 else None)) is None:
        return None
    unit = value.get("unit") or value.get("units") or ""
    return f"{_answer_in(value[name]) or ''} {unit}".strip()
