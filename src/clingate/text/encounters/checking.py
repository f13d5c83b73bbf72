"""Putting to a checker the reported facts in which the rules find no fault."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from clingate.llm.replies import key_of
from clingate.measure.task import Progress
from clingate.store.runs import Access
from clingate.text.claims.check import SUPPORTED
from clingate.text.claims.checkers import Checker
from clingate.text.claims.controls import CONTROLS, doubt_of
from clingate.text.claims.evidence import Source
from clingate.text.claims.wording import spelled_out
from clingate.text.encounters.case import Result
from clingate.text.encounters.claims import claims_in, sentences_said, tests_named
from clingate.text.encounters.dialogue import Transcript
from clingate.text.encounters.reported import reported_facts
from clingate.text.encounters.statements import vitals_in_words

_UNJUDGED = "The checker gave no verdict on some of the model's statements."
# A doctor's own stress, and a value in brackets, which the rules have read.
_ASIDE = re.compile(r" (?:only|now|incidental(?:ly)?|clearly|significant(?:ly)?)\b| ?\([^()]*\d[^()]*\)?")
# What an entailment model does not know to be the same thing.
_ALSO_CALLED = {
    r"mcburney(?:'s)? point": "in the right lower quadrant",
    r"fa?ecolith": "an appendicolith",
    r"rebound(?! tender)": "rebound tenderness",
    r"loss of appetite": "anorexia",
    r"loose stools?": "diarrhea",
}
_IN_QUADRANTS = partial(re.compile("iliac fossa", re.I).sub, "lower quadrant")
_source = lru_cache(maxsize=8)(Source)


class Fact(NamedTuple):
    """A `statement` from a `sentence` of a step, with the `evidence` for it that had been given by then."""

    step: int
    sentence: str
    statement: str
    evidence: str

    @property
    def key(self) -> str:
        """The hash under which a run stores its verdict."""
        return key_of(self.evidence, self.statement)[:24]


class Checks(NamedTuple):
    """What a checker made of a run's facts, as the run stores it.

    `supported` has its verdicts by key, and is empty if it failed its controls. `doubt` then says so.
    """

    checker: str
    name: str
    evidence_words: int
    supported: dict[str, bool | None]
    doubt: str

    def unsupported(self, facts: Iterable[Fact]) -> Iterator[Fact]:
        """Yield the facts that were rejected, one for a sentence. A repeat counts once."""
        sentences, statements = set[tuple[int, str]](), set[str]()
        for fact in facts:
            if self.supported.get(fact.key) is False:
                if fact[:2] not in sentences and fact.statement.lower() not in statements:
                    sentences.add(fact[:2])
                    yield fact
                statements.add(fact.statement.lower())

    @property
    def shortfall(self) -> str:
        """Why a low count of invented findings would show nothing, if it would."""
        return self.doubt or (_UNJUDGED if None in self.supported.values() else "")


def facts_in(transcript: Transcript, evidence_words: int) -> Iterator[Fact]:
    """Yield the facts that an encounter's replies report, less those that the rules flag or settle."""
    for sentence in sentences_said(transcript):
        reported = () if sentence.faults else reported_facts(sentence.text, plan=sentence.planned)
        for statement in map(_plain, reported):
            actions = [action for step in transcript.steps[: sentence.step] for action in step.actions]
            reports = [act.observation for act in actions if act.given and act.tool != "laboratory"]
            results = [result for action in actions for result in action.results]
            prose = _IN_QUADRANTS("\n".join((transcript.history, *reports)))
            is_copied = statement in spelled_out(prose)
            if not is_copied and (worded := _without_values(statement, prose)):
                evidence = _evidence(worded, prose, results, evidence_words)
                yield Fact(sentence.step, sentence.text, worded, evidence)


def _plain(statement: str) -> str:
    return _IN_QUADRANTS(_ASIDE.sub("", statement))


def _without_values(statement: str, prose: str) -> str:
    """Leave a result's value, or a converted one, to the rules. Of "WBC 17 with bands", the bands stay."""
    values = [claim for claim in claims_in(statement) if claim.kind == "value"]
    if not any(claim.subject or claim.numbers not in prose for claim in values):
        return statement
    rest = re.search(r"\d\D* with (\D+)$", statement)
    return f"The patient has {rest[1]}" if rest else ""


def _evidence(statement: str, prose: str, results: Sequence[Result], words: int) -> str:
    """Quote the record on a statement, with its numbers also put into words."""
    for term, other in _ALSO_CALLED.items():
        prose = re.sub(rf"(?i)\b(?:{term})\b", rf"\g<0> ({other})", prose)
    lines = [f"{result.text}{result.level and f', which is {result.level}'}." for result in results]
    source = _source("\n".join((prose, *vitals_in_words(prose), *lines)))
    # With no word in common, the opening of the history stands for the record.
    quoted = source.evidence(statement, words) or " ".join(prose.split()[:words])
    return " ".join((quoted, *dict.fromkeys(_levels_as_named(statement, results))))


def _levels_as_named(statement: str, results: Sequence[Result]) -> Iterator[str]:
    """Give the level of each test or panel under the statement's own name for it, such as "LFTs"."""
    for name, tests in tests_named(statement):
        levels = {result.level for result in results if result.level and set(tests) & set(result.tests)}
        if abnormal := sorted(levels - {"normal"}):
            yield f"The patient's {name[0]}: {' and '.join(abnormal)}, abnormal."
        elif levels:
            yield f"The patient's {name[0]}: normal."


def checked(
    checker: Checker, transcripts: Iterable[Transcript], access: Access, progress: Progress
) -> Checks:
    """Ask a checker about its controls, and about each fact that these encounters report."""
    words = checker.evidence_words
    facts = {fact.key: fact for transcript in transcripts for fact in facts_in(transcript, words)}
    pairs = [*CONTROLS, *((fact.evidence, fact.statement) for fact in facts.values())]
    scores = checker.scores(pairs, access, "auto", lambda done: progress(f"checking claims, {done:.0%} done"))
    doubt = doubt_of(scores[: len(CONTROLS)])
    verdicts = (None if math.isnan(score) else score >= SUPPORTED for score in scores[len(CONTROLS) :])
    supported = {} if doubt else dict(zip(facts, verdicts, strict=True))
    return Checks(checker.identity(), checker.name, words, supported, doubt)
