"""A source of any length, as passages among which a claim's evidence is found."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from clingate.text.claims.split import pieces, sentences_of, statements_of
from clingate.text.claims.stance import Stance, answered, is_asked, names_a_drug, stance_at
from clingate.text.claims.vocabulary import CONCEPTS
from clingate.text.claims.wording import content_of, spelled_out, stem, tokens_of

_ROLE = (
    r"(?:doctor|dr|physician|clinician|provider|nurse|patient|pt|guest|family|parent|speaker|user|assistant)"
)
_SPEAKER = re.compile(
    rf"\[({_ROLE}[\w ]{{0,16}})\]:?|(?:^|(?<=[.?!\])] ))[ \t*]*"
    rf"({_ROLE}(?:[_ ]?\d|_\w+|\.? (?-i:[A-Z])\w+)?|^[DPQA])\**:\**",
    re.I | re.M,
)
_PASSAGE_WORDS, _QUESTION_TOKENS = 30, 25


@dataclass(frozen=True, repr=False)
class Passage:
    """A sentence, or part of a long one, spelled out. In a dialogue it has a `speaker` and a `turn`."""

    text: str
    speaker: str = ""
    turn: int = 0

    @property
    def tokens(self) -> tuple[str, ...]:
        """Its words, numbers and concepts."""
        return tokens_of(self.text)


class Source:
    """A transcript or a document, indexed by the words of its passages."""

    def __init__(self, text: str) -> None:
        self.passages = list(_passages(text))
        self._holding: dict[str, list[int]] = defaultdict(list)
        for at, passage in enumerate(self.passages):
            for word in content_of(passage.tokens):
                self._holding[word].append(at)
        self.content = frozenset(self._holding)
        self._turn_numbers = {
            turn: at for at, turn in enumerate(dict.fromkeys(p.turn for p in self.passages))
        }
        self._words = sum(len(passage.text.split()) for passage in self.passages)

    @cached_property
    def turns(self) -> list[tuple[str, ...]]:
        """The tokens of each turn of a dialogue, or of each sentence of a document."""
        turns: dict[int, list[str]] = defaultdict(list)
        for passage in self.passages:
            turns[passage.turn] += passage.tokens
        return [tuple(turn) for turn in turns.values()]

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """All its tokens, in order."""
        return tuple(token for turn in self.turns for token in turn)

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where each token stands among `tokens`."""
        places = defaultdict(list)
        for at, token in enumerate(self.tokens):
            places[token].append(at)
        return dict(places)

    @property
    def is_dialogue(self) -> bool:
        """Whether it has speakers."""
        return any(passage.speaker for passage in self.passages[-1:])

    def speaks_of(self, word: str) -> bool:
        """Whether it has a stem, or for a concept one of its hints."""
        hints = CONCEPTS[word].hints if word in CONCEPTS else ()
        return word in self.content or any(
            all(stem(token) in self.content or token in self.places for token in tokens_of(hint))
            for hint in hints
        )

    def holding_all(self, words: frozenset[str]) -> list[Passage]:
        """Find the passages that have every one of these stems."""
        places = [set(self._holding.get(word, ())) for word in words]
        return [self.passages[at] for at in sorted(set.intersection(*places))] if places else []

    def stances(self, concept: str) -> Iterator[tuple[Stance, tuple[str, ...]]]:
        """Yield how each mention stands to a concept or a stem, with the tokens around it."""
        for number in sorted(
            {self._turn_numbers[self.passages[at].turn] for at in self._holding.get(concept, ())}
        ):
            turn = self.turns[number]
            for at in (at for at, token in enumerate(turn) if stem(token) == concept):
                near = turn[max(0, at - 10) : at + 10]
                end = next((end for end in range(at, len(turn)) if turn[end] in ".?!"), len(turn) - 1)
                start = next((start + 1 for start in range(at, -1, -1) if turn[start] in ".?!"), 0)
                sentence = turn[start : min(end + 1, at + _QUESTION_TOKENS)]
                # Speech with neither speakers nor stops has questions too, but no telling where they end.
                ends = self.is_dialogue or "?" in sentence
                if not is_asked(sentence, at - start):
                    yield stance_at(turn, at), near
                elif ends and len(turn) - at <= _QUESTION_TOKENS and number + 1 < len(self.turns):
                    answer = self.turns[number + 1]
                    stance = answered(turn[max(start, at - 10) :], answer)
                    if concept == "allergy" and names_a_drug(answer):
                        yield "affirmed", answer
                    # An answer that names the thing itself is a mention of its own.
                    elif stance != "unclear" or concept not in map(stem, answer):
                        yield stance, near
                else:
                    yield "unclear", near

    def evidence(self, claim: str, words: int) -> str:
        """Quote, in about this many words, the passages that together have most of a claim's rare words."""
        if self._words <= words:
            return self._quoted(list(range(len(self.passages))))
        weights = self._weights(content_of(tokens_of(claim)))
        chosen, left = set[int](), words

        def take(places: list[int]) -> None:
            nonlocal left
            for at in places:
                size = len(self.passages[at].text.split())
                if at not in chosen and (size <= left or not chosen):
                    chosen.add(at)
                    left -= size

        best, unquoted = list[int](), set(weights)
        # A second passage is quoted even if the first has every word, since the source may correct itself.
        while len(best) < words // 10 and (unquoted or len(best) < max(2, words // 50)):
            scores: dict[int, float] = defaultdict(float)
            for word, weight in weights.items():
                for at in self._holding[word]:
                    scores[at] += weight if word in unquoted else weight / 4
            if not (untried := scores.keys() - best):
                break
            best.append(max(untried, key=lambda at: (scores[at], -at)))
            take([best[-1], *self._partners(best[-1])])
            unquoted -= content_of(self.passages[best[-1]].tokens)
        for step in range(1, words // 50 + 1):
            around = (at + side for at in best[:2] for side in (step, -step))
            take(
                [at for at in around if 0 <= at < len(self.passages) and content_of(self.passages[at].tokens)]
            )
        return self._quoted(sorted(chosen))

    def _weights(self, wanted: frozenset[str]) -> dict[str, float]:
        """Weigh a claim's words by their rarity here. A concept counts twice; hints stand in for one."""
        absent = (CONCEPTS[word] for word in wanted - self.content if word in CONCEPTS)
        hinted = {
            word for concept in absent for hint in concept.hints for word in content_of(tokens_of(hint))
        }
        return {
            word: math.log(1 + len(self.passages) / len(self._holding[word])) * (1 + (word in CONCEPTS))
            for word in sorted((wanted | hinted) & self.content)
        }

    def _partners(self, at: int) -> list[int]:
        """Find the answer to a passage that ends a turn, and the question of one that opens a turn."""
        passage = self.passages[at]
        sides = [side for side in (at + 1, at - 1) if passage.speaker and 0 <= side < len(self.passages)]
        others = [side for side in sides if self.passages[side].turn != passage.turn]
        asks = [side for side in others if self._asks(min(side, at))]
        return asks or ([at + 1] if passage.text.endswith("?") and at + 1 < len(self.passages) else [])

    def _asks(self, at: int) -> bool:
        tokens = self.passages[at].tokens
        return bool(tokens) and is_asked(tokens, len(tokens) - 1)

    def _quoted(self, places: list[int]) -> str:
        parts, turn = [], -1
        for passage in (self.passages[at] for at in places):
            opens = passage.speaker and passage.turn != turn
            parts.append(f"{passage.speaker}: {passage.text}" if opens else passage.text)
            turn = passage.turn
        return " ".join(parts)


def _passages(text: str) -> Iterator[Passage]:
    labels = list(_SPEAKER.finditer(text))
    speakers = [(label[1] or label[2]).replace("_", " ").capitalize() for label in labels]
    # A note may have one "Patient:" and one "Physician:" at its head, or an "A:" and a "P:" at its foot.
    if len(set(speakers)) < 2 or (len(labels) < 4 and len(text) > 300 * len(labels)):
        labels, speakers = [], []
    written = list(statements_of(text[: labels[0].start()] if labels else text))
    for turn, statement in enumerate(written):
        yield from (Passage(spelled_out(piece), turn=turn) for piece in pieces(statement))
    ends = [*(label.start() for label in labels[1:]), len(text)]
    for turn, (label, speaker, end) in enumerate(zip(labels, speakers, ends, strict=False), len(written)):
        for sentence in sentences_of(spelled_out(text[label.end() : end])):
            yield from (Passage(piece, speaker, turn) for piece in pieces(sentence, _PASSAGE_WORDS))
