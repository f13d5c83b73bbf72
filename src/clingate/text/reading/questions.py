"""What a question asks for: the words that name the quantity, and its unit."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from clingate.text.reading.units import unit_asked

_ASKS = re.compile(r"\b(?:what|which|how|when|calculate|compute|estimate)\b", re.IGNORECASE)
_NAME_ENDS = re.compile(
    r" (?:using|based on|in terms of|according to|given|if|for this|from) ", re.IGNORECASE
)
_GIST = re.compile(r"([\w ]*) \[(\w*)\] \[(.*)\](?: <([\w ]*)>)?")
# What follows the thing that is asked for, as in "which drug | was stopped" or "which drug | causes this".
_PREDICATE = re.compile(r".*?\b(?:is|are|was|were|do|does|did|has|have|had|should)\b|\w+ \w+", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]{2,}")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ies|ed|es|is|ic|[sey])$")
_IDLE = frozenset(
    re.findall(
        r"\w+",
        "what which how when many much is are was were the of in for to and or by on at as an this "
        "that there it about most likely main he she they "
        "patient patients his her their does did do has have be should with calculate compute estimate",
    )
)


@dataclass(frozen=True, repr=False)
class Asked:
    """The `words` that name what is asked for, their `initials`, and its `unit`. Any may be empty.

    `predicate` has the stems of what the question says of that thing, or is None if they are not known.
    """

    words: frozenset[str] = frozenset()
    initials: str = ""
    unit: str = ""
    predicate: frozenset[str] | None = None

    def overlap(self, label: str) -> int:
        """Count the words that a label shares with the name. Its initials count as two."""
        words = words_of(label)
        return len(words & self.words) + 2 * (self.initials in words - self.words)


def words_of(text: str) -> frozenset[str]:
    """Give a text's words in lower case, but for those that name nothing."""
    return frozenset(_WORD.findall(text.lower())) - _IDLE


def stem(word: str) -> str:
    """Cut a word down to what its forms share, so that "taking" answers "take"."""
    return _ENDING.sub("", word.lower())


@lru_cache(maxsize=1024)
def asked_in(question: str) -> Asked:
    """Read the last sentence that asks something, since a question may open with a whole case."""
    if kept := _GIST.fullmatch(question):
        predicate = None if kept[4] is None else frozenset(kept[4].split())
        return Asked(words_of(kept[1]), kept[2], kept[3], predicate)
    end = question.rfind("?") + 1 or len(question)
    sentence = re.split(r"[.?!]\s|\n", question[:end].rstrip(". \n"))[-1]
    asking = sentence[opening.start() :] if (opening := _ASKS.search(sentence)) else sentence
    unit = unit_asked(asking, question[end:])
    name = _NAME_ENDS.split(asking)[0].replace(f" in {unit}" if unit else "?", "")
    ordered = [word for word in _WORD.findall(re.sub(r"\(.*?\)", "", name).lower()) if word not in _IDLE]
    head = _PREDICATE.match(asking) if opening else None
    predicate = frozenset(map(stem, words_of(asking[head.end() :]))) if head else None
    return Asked(words_of(name), "".join(word[0] for word in ordered), unit, predicate)


def gist(question: str, reply: str) -> str:
    """Cut a question down to what reading this reply needs: its unit, and the words that the reply repeats.

    A run keeps this, so that its replies can be read again though a restricted question is not kept.
    """
    asked, said = asked_in(question), words_of(reply)
    stems = {*map(stem, said)}
    repeated = " ".join(sorted(word for word in asked.words if stem(word) in stems))
    is_echoed = asked.predicate is not None and asked.predicate <= stems
    predicate = f" <{' '.join(sorted(asked.predicate or ()))}>" * is_echoed
    return f"{repeated} [{asked.initials * (asked.initials in said)}] [{asked.unit}]{predicate}"
