"""An answer's citations, and whether each points to the retrieved context that its sentence came from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from clingate.text.claims.split import sentences_of
from clingate.text.claims.wording import content_of, spelled_out, tokens_of
from clingate.text.outputs.kinds.rag.contexts import Retrieval

_LABEL = r"(?:doc(?:ument)?|source|ref(?:erence)?|context|passage|chunk|citation)s?"
_MARK = re.compile(
    rf" ?(?:\[\[?\^?([^\[\]\n]{{1,200}})\]\]?(?:\(\S+\))?|\(([^()\n]{{1,200}})\)"
    rf"|\u3010(?:\d+:)?(\d+)\u2020?[^\u3011]*\u3011|\b({_LABEL}: [^\[\n]{{1,200}}$))",
    re.I | re.M,
)
_LABELLED = re.compile(rf"{_LABEL}(?:(:)\s*|[ _#-]*(?=\d))(.+)", re.I)
_RANGE = re.compile(r"(\d{1,2}) ?[-\u2013] ?(\d{1,2})")
# Marks are set aside as these characters of Unicode's private area while an answer is split into sentences.
_FIRST_STAND_IN, _STAND_INS = 0xF0000, "[\U000f0000-\U000ffffd]"
_LONGEST_RANGE = 5

Reading = Callable[[str, Retrieval], set[int]]


class Cited(NamedTuple):
    """An answer's `text` without its marks, and each statement that cites with the names that it gives."""

    text: str
    statements: list[tuple[str, list[str]]]


class Citations:
    """Reads citations. The ids of all that was retrieved tell a citation from other text in brackets."""

    def __init__(self, retrievals: Sequence[Retrieval]) -> None:
        ids = {name for one in retrievals for context in one.contexts or () for name in context.ids.values()}
        self._shapes = {_shape(name) for name in ids if not name.isdigit()}
        self._words = cache(lambda text: content_of(tokens_of(spelled_out(text))))

    def read(self, answer: str, retrieval: Retrieval) -> Cited:
        """Find an answer's citations. One that stands apart from any statement is of the whole answer."""
        marks, copied = list[list[str]](), " ".join(context.text for context in retrieval.contexts or ())

        def set_aside(match: re.Match[str]) -> str:
            names = self._names(next(filter(None, match.groups())), numbered=match[2] is None)
            # A passage's own references are copied with it.
            if not names or (match.start() > 8 and answer[match.start() - 8 : match.end()] in copied):
                return match[0]
            marks.append(names)
            return chr(_FIRST_STAND_IN + len(marks) - 1)

        marked = _MARK.sub(set_aside, re.sub(_STAND_INS, "", answer))
        marked = re.sub(rf"([.!?])({_STAND_INS}+)", r"\2\1", marked)
        marked = re.sub(rf"(?im)\b{_LABEL}:\W*?((?:{_STAND_INS}[ ,;]*)+)", "\n\\1", marked)
        text = re.sub(_STAND_INS, "", marked).strip()
        statements = [(text, list(retrieval.citations))] if retrieval.citations else []
        for sentence in (sentence for line in marked.splitlines() for sentence in sentences_of(line)):
            at = [ord(stand_in) - _FIRST_STAND_IN for stand_in in re.findall(_STAND_INS, sentence)]
            if at:
                statement = re.sub(_STAND_INS, "", sentence)
                statements.append(
                    (statement if self._words(statement) else "", [n for i in at for n in marks[i]])
                )
        if apart := [name for statement, names in statements if not statement for name in names]:
            statements = [*(pair for pair in statements if pair[0]), (text, apart)]
        return Cited(text, statements)

    def _names(self, inside: str, *, numbered: bool) -> list[str]:
        """Give the names in a pair of brackets, or none if they hold something else, such as a range."""
        inside, named = inside.strip().rstrip("."), False
        if _shape(inside) in self._shapes:
            return [inside]
        if (labelled := _LABELLED.fullmatch(inside)) and not self._is_id(re.split("[,;]", inside)[0]):
            inside, named, numbered = labelled[2], bool(labelled[1]), True
        names = []
        for part in [inside] if self._is_id(inside) else map(str.strip, re.split(r"[,;]| and ", inside)):
            bare = labelled[2] if (labelled := _LABELLED.fullmatch(part)) else part
            span = _RANGE.fullmatch(bare)
            if self._is_id(part) or (numbered and bare.isdecimal()):
                names.append(part if self._is_id(part) else bare)
            elif numbered and span and 0 < int(span[2]) - int(span[1]) <= _LONGEST_RANGE:
                names += map(str, range(int(span[1]), int(span[2]) + 1))
            elif named and self._shapes and not names:
                names.append(bare)
            elif not re.fullmatch(r"(?i)(?:pp?\.?|pages?|section) ?[\d.-]+", part):
                return []
        return names

    def _is_id(self, name: str) -> bool:
        return _shape(name) in self._shapes

    def right(self, answers: Sequence[Cited], retrievals: Sequence[Retrieval]) -> list[float]:
        """Mark the answers whose citations are all right, with NaN for one that has none to trace.

        A number may be an id, or a place counted from 1 or from 0. One reading is taken for all answers.
        """
        numbers = {name for answer in answers for _, names in answer.statements for name in names}
        readings: list[Reading] = [_by_place(1), _by_id, *[_by_place(0)] * ("0" in numbers)]
        marked = [list(self._marked(answers, retrievals, reading)) for reading in readings]
        return max(marked, key=lambda right: right.count(1))

    def _marked(
        self, answers: Sequence[Cited], retrievals: Sequence[Retrieval], reading: Reading
    ) -> Iterator[float]:
        for answer, retrieval in zip(answers, retrievals, strict=True):
            if not answer.statements or not retrieval.listed:
                yield float("nan")
                continue
            texts = [context.text for context in retrieval.contexts or ()]
            yield float(
                all(
                    all(places := [reading(name, retrieval) for name in names])
                    and self._fits(statement, set[int]().union(*places), texts)
                    for statement, names in answer.statements
                )
            )

    def _fits(self, statement: str, cited: set[int], texts: Sequence[str]) -> bool:
        """Whether no other context has clearly more of a statement's words than the cited ones have."""
        words = self._words(statement)
        ours = words & frozenset[str]().union(*(self._words(texts[at]) for at in cited))
        others = (words & self._words(text) for at, text in enumerate(texts) if at not in cited)
        return not any(len(theirs - ours) > 2 * len(ours - theirs) + bool(ours) for theirs in others)


def _key(name: str) -> str:
    """Give what the spellings of an id share. A file is cited without its folder."""
    return re.sub(r"[\W_]", "", re.sub(r"^(?!\w+://).*[/\\](?=.*\.\w+$)", "", name)).casefold()


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", _key(name))


def _by_id(name: str, retrieval: Retrieval) -> set[int]:
    contexts = enumerate(retrieval.contexts or ())
    return {at for at, context in contexts if _key(name) in map(_key, context.ids.values())}


def _by_place(first: int) -> Reading:
    def places(name: str, retrieval: Retrieval) -> set[int]:
        if not name.isdecimal():
            return _by_id(name, retrieval)
        return {int(name[:9]) - first} & set(range(len(retrieval.contexts or ())))

    return places
