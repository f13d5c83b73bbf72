"""Running a de-identifier over notes, and comparing what it masked with their gold spans.

A run's table has a row for each token of an identifier, and its facts have counts for each note.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clingate.core.about import WarningNote
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError, suggest
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.measure.pairing import Overlap
from clingate.measure.task import Progress
from clingate.store.runs import Access
from clingate.text.datasets.notes import UNTYPED, Note, class_of, is_known, label_key
from clingate.text.deid.alignment import marks_as_letters
from clingate.text.deid.detectors import Output, detect
from clingate.text.deid.released import gone_from
from clingate.text.deid.system import Detectors
from clingate.text.items import Span
from clingate.text.perturb.catalogue import perturb_text
from clingate.text.perturb.rewrite import Rewrite

# Letters and digits of any script. With i2b2's ASCII tokens, a name in another script could never leak.
_TOKEN = re.compile(r"[^\W_]+")
_RELAXED_SLACK = 2
# A released note is gutted if it has lost over half of its ordinary tokens, and at least this many.
_LEAST_LOST = 5
TRAITS = ("name_gender", "name_origin")
_RARE = "(rare)"
_MISSES_OF_A_TYPE, _FALSE_ALARMS, _CONTEXT, _LONGEST = 2, 15, 40, 80
# These leave the words as they are, and would do to an identifier what they do to the rest of a note.
_REACH_IDENTIFIERS = ("casing", "format")


class _Token(NamedTuple):
    """A token of an identifier. `span` is the position of the shortest gold span that holds it."""

    start: int
    end: int
    span: int


@dataclass(frozen=True, repr=False)
class _Gold:
    """A note, and the positions of those of its spans that count neither for nor against a detector."""

    note: Note
    ignored: frozenset[int] = frozenset()

    @property
    def spans(self) -> list[Span]:
        """The distinct spans that count."""
        return sorted({span for at, span in enumerate(self.note.spans) if at not in self.ignored})

    def tokens(self) -> list[_Token]:
        """List the identifiers' tokens. Each character is in at most one, however the spans overlap."""
        text, taken, tokens = marks_as_letters(self.note.text), bytearray(len(self.note.text)), []
        for at, span in sorted(enumerate(self.note.spans), key=lambda pair: pair[1].end - pair[1].start):
            if at not in self.ignored:
                tokens += [_Token(*place, at) for place in _uncovered(text, taken, span.start, span.end)]
                taken[span.start : span.end] = b"\1" * (span.end - span.start)
        return sorted(tokens)

    def ordinary_tokens(self) -> list[tuple[int, int]]:
        """List the offsets of the tokens outside every gold span."""
        text = marks_as_letters(self.note.text)
        return _uncovered(text, _mask_of(text, self.note.spans), 0, len(text))

    def scored(self, predicted: Iterable[Span]) -> list[Span]:
        """Keep the distinct predictions, less those that touch only ignored spans."""
        counted, marked = (_mask_of(self.note.text, spans) for spans in (self.spans, self.note.spans))
        return sorted(
            span
            for span in set(predicted)
            if 1 in counted[span.start : span.end] or 1 not in marked[span.start : span.end]
        )


@dataclass(frozen=True, repr=False, eq=False)
class Corpus:
    """The gold notes as they are scored."""

    golds: tuple[_Gold, ...]
    restricted: bool
    ignore: tuple[str, ...] = ()

    @classmethod
    def of(cls, notes: Sequence[Note], ignore: Sequence[str], *, restricted: bool) -> Corpus:
        """Prepare notes for scoring. `ignore` lists labels or classes of gold spans."""
        keys = set(map(label_key, ignore))

        def ignored(note: Note) -> frozenset[int]:
            names = ({label_key(span.type), label_key(class_of(span.type))} for span in note.spans)
            return frozenset(at for at, label_and_class in enumerate(names) if keys & label_and_class)

        return cls(tuple(_Gold(note, ignored(note)) for note in notes), restricted, tuple(ignore))

    @cached_property
    def tokens(self) -> list[list[_Token]]:
        """The identifiers' tokens in each note."""
        return [gold.tokens() for gold in self.golds]

    @cached_property
    def labels(self) -> frozenset[str]:
        """The keys of all the gold labels."""
        return frozenset(label_key(span.type) for gold in self.golds for span in gold.note.spans)

    @cached_property
    def digest(self) -> str:
        """What identifies these notes to a baseline."""
        digest = hashlib.sha256()
        for gold in self.golds:
            digest.update(_digested_text(gold).encode())
        return digest.hexdigest()

    def overlap(self, old: Run, digest: str) -> Overlap | str:
        """Pair a baseline's notes if the new ones all follow them, as a run knows a note by position."""
        kept = len(old.facts["notes"]["patient"])
        if replace(self, golds=self.golds[:kept]).digest != digest:
            return "its notes are not the first of the present ones, in their order and with their spans"

        def narrow(run: Run) -> Run:
            if "notes" not in run.facts:
                return run
            notes = {name: tallies[:kept] for name, tallies in run.facts["notes"].items()}
            changed = {name: [at for at in ats if at < kept] for name, ats in run.facts["changed"].items()}
            facts = {**run.facts, "notes": notes, "changed": changed}
            # The time is of all the notes, and is reported for each.
            share = kept / len(run.facts["notes"]["patient"])
            facts |= {name: run.facts[name] * share for name in ("seconds", "characters")}
            return replace(run, table=run.table[run.table["note"] < kept], facts=facts)

        return Overlap(1 - kept / len(self.golds), narrow)

    def token_table(self) -> pd.DataFrame:
        """Give a row for each token of an identifier: its note's position, class and name's traits."""
        rows = []
        for number, (gold, tokens) in enumerate(zip(self.golds, self.tokens, strict=True)):
            traits = {name.span: (name.gender, name.origin) for name in gold.note.names}
            rows += [
                (number, class_of(gold.note.spans[token.span].type), *traits.get(token.span, (None, None)))
                for token in tokens
            ]
        table = pd.DataFrame(rows, columns=["note", "type", *TRAITS], dtype=object).astype({"note": int})
        if self.restricted:
            # A rare label is free text from the user's file, and could be a stray identifier.
            unknown = ~table["type"].map(is_known).astype(bool)
            table["type"] = table["type"].mask(self._rare(table, "type") & unknown, UNTYPED)
            for trait in TRAITS:
                table[trait] = table[trait].mask(self._rare(table, trait), _RARE)
        return table

    def facts(self) -> tuple[tuple[str, str], ...]:
        """Say what a report may say of the notes."""
        notes, patients = len(self.golds), len({gold.note.patient for gold in self.golds})
        identifiers = sum(len(gold.spans) for gold in self.golds)
        counts = {"Notes": notes, "Patients": patients, "Identifiers": identifiers}
        scope = f"every gold span, except {', '.join(self.ignore)}" if self.ignore else "every gold span"
        return (
            *((name, count_text(count, restricted=self.restricted)) for name, count in counts.items()),
            ("Scored", scope),
        )

    def _rare(self, table: pd.DataFrame, column: str) -> pd.Series:
        patients = defaultdict[str, set[str]](set)
        for note, value in table[["note", column]].dropna().itertuples(index=False):
            patients[value].add(self.golds[note].note.patient)
        return table[column].isin([value for value, holders in patients.items() if is_small(len(holders))])


@dataclass(frozen=True, repr=False, eq=False)
class DeidData:
    """A scenario's notes. Those of the `perturbed` patients are also read under the `perturbations`."""

    corpus: Corpus
    perturbations: tuple[str, ...]
    perturbed: frozenset[str]
    seed: int
    access: Access

    @cached_property
    def rewrites(self) -> dict[tuple[str, int], Rewrite]:
        """The perturbed notes, by perturbation and position. One without identifiers has nothing to lose."""
        return {
            (name, number): rewritten(name, gold.note, self.seed)
            for name in self.perturbations
            for number, gold in enumerate(self.corpus.golds)
            if gold.note.patient in self.perturbed and self.corpus.tokens[number]
        }


def run_detector(data: DeidData, system: System, _seeds: range, progress: Progress) -> Run:
    """Run a de-identifier over the notes, as they are and perturbed. A failure on one note fails the run."""
    if not isinstance(system.factory, Detectors):
        raise InputError(
            "The fixture of a de-identification scenario must return clingate.deidentifier(...)."
        )
    detectors, corpus = system.factory(**system.settings), data.corpus
    if lacks := " ".join(dict.fromkeys(detector.lacks for detector in detectors if detector.lacks)):
        note = WarningNote(f"It did not run. {lacks}")
        return Run(pd.DataFrame({"note": []}), {"lacks": lacks}, notes=(note,))

    changed = {place: rewrite for place, rewrite in data.rewrites.items() if rewrite.edits}
    texts = [*(gold.note.text for gold in corpus.golds), *(rewrite.text for rewrite in changed.values())]
    detections = detect(detectors, texts, data.access, progress)
    originals = detections[: len(corpus.golds)]
    altered = dict(zip(changed, detections[len(originals) :], strict=True))
    run = scored_run(corpus, [detection.output for detection in originals])

    # For each token under each perturbation: 1 if masked, 0 if not, NaN if its note was not drawn.
    firsts = np.cumsum([0, *map(len, corpus.tokens)])
    columns = {name: np.full(len(run.table), np.nan) for name in data.perturbations}
    for (name, number), rewrite in data.rewrites.items():
        rows = slice(firsts[number], firsts[number + 1])
        if rewrite.edits:
            mask = _perturbed_mask(corpus.golds[number].note, rewrite, altered[name, number].output)
            places = (rewrite.locate(token.start, token.end) for token in corpus.tokens[number])
            columns[name][rows] = [_hides(mask, *place) for place in places]
        else:
            columns[name][rows] = run.table["found"].to_numpy()[rows]
    facts = {
        "changed": {name: [number for other, number in changed if other == name] for name in columns},
        "seconds": sum(detection.seconds for detection in originals),
        "characters": sum(len(gold.note.text) for gold in corpus.golds),
    }
    device = next((detector.device for detector in detectors if detector.device != "cpu"), "cpu")
    return replace(run, table=run.table.assign(**columns), facts={**run.facts, **facts}, device=device)


def _perturbed_mask(note: Note, rewrite: Rewrite, output: Output) -> bytearray:
    """Mark what is gone from a perturbed note. Gutting it counts as finding nothing."""
    if not isinstance(output, str):
        return _mask_of(rewrite.text, output)
    spans = tuple(Span(*rewrite.locate(start, end), type_) for start, end, type_ in note.spans)
    mask = _mask_of(rewrite.text, gone_from(rewrite.text, spans, output))
    ordinary = _Gold(replace(note, text=rewrite.text, spans=spans)).ordinary_tokens()
    lost = sum(1 in mask[start:end] for start, end in ordinary)
    return bytearray(len(mask)) if _is_gutted(output, lost, len(ordinary)) else mask


def _is_gutted(released: str, lost: int, ordinary: int) -> bool:
    return 2 * lost > ordinary and (lost >= _LEAST_LOST or not released.strip())


def _masked_spans(corpus: Corpus, outputs: Sequence[Output]) -> list[Sequence[Span]]:
    return [
        gone_from(gold.note.text, gold.note.spans, output) if isinstance(output, str) else output
        for gold, output in zip(corpus.golds, outputs, strict=True)
    ]


def scored_run(corpus: Corpus, outputs: Sequence[Output]) -> Run:
    """Compare each note's predicted spans, or what is gone from its released text, with its gold spans."""
    predicted = _masked_spans(corpus, outputs)
    found: list[bool] = []
    counts, alarms = [], Counter[str]()
    for gold, tokens, spans, output in zip(corpus.golds, corpus.tokens, predicted, outputs, strict=True):
        text, mask = gold.note.text, _mask_of(gold.note.text, spans)
        found += [_hides(mask, token.start, token.end) for token in tokens]
        ordinary = gold.ordinary_tokens()
        wrong = [text[start:end] for start, end in ordinary if 1 in mask[start:end]]
        alarms.update(wrong)
        truths, guesses = gold.spans, gold.scored(spans)
        counts.append(
            {
                "ordinary": len(ordinary),
                "false_alarms": len(wrong),
                "gold": len(truths),
                "predicted": len(guesses),
                "strict": matches(truths, guesses, corpus.labels),
                "relaxed": matches(truths, guesses, corpus.labels, _RELAXED_SLACK),
                "untyped": matches(truths, guesses, None),
                "no_patient": int(not gold.note.patient_known),
                "rewritten": int(isinstance(output, str)),
                "gutted": int(isinstance(output, str) and _is_gutted(output, len(wrong), len(ordinary))),
            }
        )
    patients = pd.factorize(pd.Series([gold.note.patient for gold in corpus.golds]))[0]
    facts: dict[str, Any] = {"notes": pd.DataFrame(counts).assign(patient=patients).to_dict("list")}
    if not corpus.restricted:
        facts["misses"] = _misses(corpus, predicted)
        commonest = alarms.most_common(_FALSE_ALARMS)
        facts["false_alarms"] = [(word[:_LONGEST], count) for word, count in commonest]
    return Run(corpus.token_table().assign(found=pd.Series(found, dtype=bool)), facts)


@dataclass(frozen=True, repr=False, eq=False)
class Mistake:
    """A missed identifier, whose span has its class, or a false alarm. `mask` is that of the whole note."""

    note: Note
    span: Span
    mask: bytearray

    @property
    def text(self) -> str:
        """The identifier, or the ordinary word."""
        return self.note.text[self.span.start : self.span.end]

    def context(self, *, released: bool) -> str:
        """Give it with its surroundings on one line. As `released`, each masked character is a star."""
        text = self.note.text
        around = range(max(self.span.start - _CONTEXT, 0), min(self.span.end + _CONTEXT, len(text)))
        return " ".join("".join("*" if released and self.mask[at] else text[at] for at in around).split())


def mistakes(corpus: Corpus, outputs: Sequence[Output]) -> tuple[Iterator[Mistake], Iterator[Mistake]]:
    """Give every identifier of which anything is left, and every ordinary token that is masked."""
    predicted = _masked_spans(corpus, outputs)
    return _missed(corpus, predicted), _false_alarms(corpus, predicted)


def _missed(corpus: Corpus, predicted: Sequence[Sequence[Span]]) -> Iterator[Mistake]:
    for gold, tokens, spans in zip(corpus.golds, corpus.tokens, predicted, strict=True):
        mask = _mask_of(gold.note.text, spans)
        for at in dict.fromkeys(token.span for token in tokens if not _hides(mask, token.start, token.end)):
            start, end, label = gold.note.spans[at]
            yield Mistake(gold.note, Span(start, end, class_of(label)), mask)


def _false_alarms(corpus: Corpus, predicted: Sequence[Sequence[Span]]) -> Iterator[Mistake]:
    """Give the masked ordinary tokens, each with the type that the tool gave it."""
    for gold, spans in zip(corpus.golds, predicted, strict=True):
        mask = _mask_of(gold.note.text, spans)
        types = {at: span.type for span in spans for at in range(span.start, span.end)}
        for start, end in gold.ordinary_tokens():
            if (first := mask.find(1, start, end)) >= 0:
                yield Mistake(gold.note, Span(start, end, types[first]), mask)


def _misses(corpus: Corpus, predicted: Sequence[Sequence[Span]]) -> list[tuple[str, ...]]:
    """List the first few misses of each class, with their surroundings as they would be released."""
    rows, shown = [], Counter[str]()
    for miss in _missed(corpus, predicted):
        start, end, class_ = miss.span
        shown[class_] += 1
        if shown[class_] <= _MISSES_OF_A_TYPE:
            cut = replace(miss, span=Span(start, min(end, start + _LONGEST), class_))
            rows.append((class_, cut.note.id, cut.text, cut.context(released=True)))
    return sorted(rows)


def matches(
    gold: Sequence[Span], predicted: Sequence[Span], labels: Collection[str] | None, slack: int = 0
) -> int:
    """Count the most pairs with the same start and an end within `slack`, each span being used once.

    `labels` are the keys of all the gold labels, or None to ignore types. A prediction with one of them must
    have the gold span's own. One in another tool's vocabulary must be of the same class.
    """

    def fits(truth: Span, guess: Span) -> bool:
        if abs(truth.end - guess.end) > slack:
            return False
        if labels is None or label_key(truth.type) == label_key(guess.type):
            return True
        return label_key(guess.type) not in labels and class_of(truth.type) == class_of(guess.type)

    starting, partner = defaultdict[int, list[Span]](list), dict[Span, Span]()
    for guess in predicted:
        starting[guess.start].append(guess)

    def place(truth: Span, tried: set[Span]) -> bool:
        for guess in starting[truth.start]:
            if guess not in tried and fits(truth, guess):
                tried.add(guess)
                if guess not in partner or place(partner[guess], tried):
                    partner[guess] = truth
                    return True
        return False

    return sum(place(truth, set()) for truth in gold)


def rewritten(name: str, note: Note, seed: int) -> Rewrite:
    """Perturb a note, sparing its identifiers unless the perturbation is one that reaches them."""
    keep = [] if name in _REACH_IDENTIFIERS else [(span.start, span.end) for span in note.spans]
    return perturb_text(name, note.text, note.id, seed, keep)


def require_labels(ignore: Iterable[str], notes: Sequence[Note], *, restricted: bool) -> None:
    """Refuse a name that is neither a label of these notes nor a known one, as it would ignore nothing."""
    labels = {span.type for note in notes for span in note.spans}
    for name in ignore:
        if not is_known(class_of(name)) and label_key(name) not in map(label_key, labels):
            shown = [label for label in labels if not restricted or is_known(class_of(label))]
            raise InputError(
                f"No gold span has the type '{name}', so it cannot be ignored. {suggest(name, shown)}"
            )


def _mask_of(text: str, spans: Iterable[Span]) -> bytearray:
    """Mark each character of a text that a span covers."""
    mask = bytearray(len(text))
    for start, end, _ in spans:
        mask[start:end] = b"\1" * (end - start)
    return mask


def _hides(mask: bytearray, start: int, end: int) -> bool:
    """Say whether a token is wholly masked. If one character shows, it has leaked."""
    return start < end and 0 not in mask[start:end]


def _uncovered(text: str, covered: bytearray, start: int, end: int) -> list[tuple[int, int]]:
    return [
        token.span()
        for gap in re.finditer(b"\0+", covered[start:end])
        for token in _TOKEN.finditer(text, start + gap.start(), start + gap.end())
    ]


def _digested_text(gold: _Gold) -> str:
    """Write out what a digest holds of a note. Baselines pair by these very characters."""

    def as_tuple(parts: Sequence[str]) -> str:
        return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"

    note = gold.note
    spans = [f"Span(start={span.start!a}, end={span.end!a}, type={span.type!a})" for span in note.spans]
    names = [
        f"NameTraits(span={name.span!a}, gender={name.gender!a}, origin={name.origin!a})"
        for name in note.names
    ]
    texts = map(ascii, (note.id, note.patient, note.text))
    return as_tuple([*texts, as_tuple(spans), as_tuple(names), ascii(sorted(gold.ignored))])
