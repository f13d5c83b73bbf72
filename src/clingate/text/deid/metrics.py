"""The metrics of de-identification, on samples of notes and of their identifiers' tokens, by patient."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import TaskInfo
from clingate.core.advice import advised
from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.core.vocabulary import POOLED, Role
from clingate.measure.complements import protected
from clingate.measure.items import Items, mean_metric
from clingate.measure.levels import GROUP_SIZE, Levels, levels_of
from clingate.measure.metric import LEAST_SCORED, Metric
from clingate.measure.sample import Counts, Perturbed
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import GROUP_GAP, PERTURBATION_DROP, by_group, drop, gap, overall
from clingate.stats.bootstrap import Floats, as_draws, ratio
from clingate.stats.item_means import Units, from_trials, mean_score
from clingate.text.datasets.notes import TYPES
from clingate.text.deid.run import TRAITS

_NO_IDENTIFIERS = "The notes have no identifier to find."
_GUTTED = "Too many notes came back empty or without most of their words, and those can leak nothing."
_Tally = NDArray[np.intp]
_View = TypeVar("_View")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Notes(Items):
    """A Sample of notes. `tallies` has each one's numbers of hits, misses, false alarms, spans and so on."""

    run: Run
    tallies: pd.DataFrame

    @classmethod
    def of(cls, run: Run, restricted: bool) -> Self:
        """Read the notes of a run."""
        tallies = pd.DataFrame(run.facts["notes"], dtype=np.intp)
        # An earlier release's run has none of these.
        for name in ("no_patient", "rewritten", "gutted"):
            tallies[name] = tallies.get(name, 0)
        note, found = run.table["note"].to_numpy(np.intp), run.table["found"].to_numpy(bool)
        for name, tokens in (("hits", found), ("misses", ~found)):
            tallies[name] = np.bincount(note[tokens], minlength=len(tallies))
        # A gutted note is a failure: it earns nothing for what is gone, and still answers for what is left.
        tallies["hits"] *= 1 - tallies["gutted"]
        units = Units.of(tallies["patient"])
        return cls(ids=np.arange(len(tallies)), units=units, restricted=restricted, run=run, tallies=tallies)

    def tally(self, *names: str) -> list[_Tally]:
        """Give some of the tallies, with 0 for a note outside this slice."""
        return [np.where(self.chosen, self.tallies[name], 0) for name in names]

    def totals(self, *names: str) -> list[int]:
        """Sum some of the tallies over this slice."""
        return [int(tally.sum()) for tally in self.tally(*names)]

    def counts(self, estimate: Estimate) -> Counts:
        """Give the counts that the token metrics share, as one's n could give away another's small count."""
        return Counts(from_n=self.totals("hits", "misses", "false_alarms", "gutted"))

    @property
    def doubt(self) -> str:
        """Why few leaks would show nothing, if they would."""
        return _GUTTED if 1 - self.tallies["gutted"].mean() < LEAST_SCORED else ""


class Leaks(Notes):
    """Notes as wholes, which leak if any part of an identifier is left."""

    def leaked(self) -> Floats:
        """Give 1 for a note that leaks, and NaN for one that has no identifier."""
        hits, misses = self.tally("hits", "misses")
        return np.where(hits + misses > 0, misses > 0, np.nan)

    def counts(self, estimate: Estimate) -> Counts:
        """Count the notes and patients without identifiers, which the data's totals less n would give."""
        clean = self.chosen & np.isnan(self.leaked())
        patients = self.units.count(self.chosen) - self.units.count(self.chosen & ~clean)
        return Counts(from_n=(clean.sum(), patients, *self.totals("gutted")))


class PatientLeaks(Leaks):
    """Notes taken together by patient, who is exposed if any of them leaks."""

    def exposed(self) -> Floats:
        """Give 1 or 0 at the first note with identifiers of each patient, and NaN at the other notes.

        A note that names no patient counts only if it leaks: a clean one may be of a patient who is exposed.
        """
        leaked = pd.Series(self.leaked())
        leaked = leaked[(leaked == 1) | ((leaked == 0) & (self.tallies["no_patient"] == 0))]
        by_patient = leaked.groupby(self.units.codes[leaked.index])
        firsts = by_patient.transform("max")[by_patient.cumcount() == 0]
        return firsts.reindex(range(len(self))).to_numpy(float)

    def counts(self, estimate: Estimate) -> Counts:
        """Count the patients who are left out, and the leaking notes beyond each patient's first."""
        exposed = self.exposed()
        left_out = self.units.count(self.chosen) - int((~np.isnan(exposed)).sum())
        repeats = np.nansum(self.leaked()) - np.nansum(exposed)
        return Counts(from_n=(left_out, *super().counts(estimate).from_n), from_digits=(repeats,))


class SpanMatches(Notes):
    """Notes whose gold and predicted spans are paired in three ways."""

    def counts(self, estimate: Estimate) -> Counts:
        """Give the differences between the three, which differ only in their number of pairs."""
        strict, relaxed, untyped = self.totals("strict", "relaxed", "untyped")
        return Counts(from_n=(relaxed - strict, untyped - strict, abs(untyped - relaxed)))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Tokens(Items):
    """A Sample of the identifiers' tokens in `notes`. `found` is 1 for one that is wholly masked."""

    notes: Notes
    table: pd.DataFrame
    found: Floats

    @classmethod
    def of(cls, run: Run, restricted: bool) -> Tokens:
        """Read the tokens of a run."""
        notes, table = Notes.of(run, restricted), run.table
        ids, found = table["note"].to_numpy(np.intp), table["found"].to_numpy(float)
        found = np.where(found * notes.tallies["gutted"].to_numpy()[ids], np.nan, found)
        units = Units.of(notes.units.codes[ids])
        return cls(ids=ids, units=units, restricted=restricted, notes=notes, table=table, found=found)

    def counts(self, estimate: Estimate) -> Counts:
        """Give the notes' counts, and that of the tokens which a perturbation was not tried on."""
        return Counts(from_n=(*self.notes.counts(estimate).from_n, len(self.notes.run.table) - len(self)))

    def levels(self, column: str) -> Levels | Estimate:
        """Split the tokens by type, or by a trait of names. No level is too small: one leak matters."""
        values = self.table[column]
        names = dict.fromkeys([*(TYPES if column == "type" else ()), *sorted(values.dropna().unique())])
        if not names:
            return unavailable(f"The gold spans do not give the {column.removeprefix('name_')} of names.")
        rows = {name: np.flatnonzero(values == name) for name in names}
        if column == "type" or not self.restricted:
            return Levels(column, rows, members=self.members(self.found))
        # A rare trait could identify its patients.
        rare = [name for name, at in rows.items() if is_small(len(set(self.units.codes[at])))]
        rows = {name: at for name, at in rows.items() if name not in rare}
        rows |= {POOLED: np.flatnonzero(values.isin(rare))} if rare else {}
        return Levels(column, rows, members=self.members(self.found))

    @property
    def groups(self) -> Sequence[str]:
        """The type, and the traits of names, whose levels lie within one type and may within each other."""
        return ("type", *TRAITS)

    def large_levels(self, column: str) -> Levels | Estimate:
        """Split the tokens of names for a gap, pooling the levels that are in the notes of few patients."""
        if isinstance(levels := self.levels(column), Estimate):
            return levels
        values, codes = self.table[column], self.units.codes
        known = np.flatnonzero(values.notna())
        hits = self.found[known] == 1
        pooled = levels_of(column, values.iloc[known], codes[known], hits, restricted=self.restricted)
        pooled = pooled.within(known)
        patients = {name: len(set(codes[rows])) for name, rows in levels.rows.items()}
        if not pooled.rows:
            # A pool of everyone would compare nothing, so each level is screened by itself.
            least = SMALL_COUNT if self.restricted else 0
            spare = {name: rows for name, rows in levels.rows.items() if patients[name] > least}
            pooled = replace(pooled, spare=spare, patients=patients, total=sum(patients.values()))
        without_trait = set(codes[self.table["type"] == "name"]) - set(codes[known])
        hidden = self.restricted and (min(patients.values()) <= GROUP_SIZE or is_small(len(without_trait)))
        # The gap's n is that of the names.
        types = self.levels("type")
        hidden |= isinstance(types, Levels) and "name" in protected([RECALL], self, types).uncounted
        return replace(pooled, total=pooled.total + len(without_trait), counts_shown=not hidden)

    def perturbed(self, names: Sequence[str], *, worst_case: bool = False) -> Perturbed[Tokens] | Estimate:
        """Pair the tokens that were drawn. At worst, one is found only if it is found in every form."""
        altered = self.table[list(names)].to_numpy(float).min(axis=1)
        if not (drawn := self.chosen & ~np.isnan(altered)).any():
            return undefined(_NO_IDENTIFIERS)
        rows = {"ids": self.ids[drawn], "table": self.table[drawn], "found": self.found[drawn]}
        original = replace(self, **rows, units=Units.of(self.units.codes[drawn]), kept=None)
        found = np.minimum(altered, self.found) if worst_case else altered
        tested = set(original.ids)
        changed = tested & {note for name in names for note in self.notes.run.facts["changed"][name]}
        share = len(changed) / len(tested)
        return Perturbed(original, replace(original, found=found[drawn]), share, len(tested), "tested notes")

    def vacuous(self, claim: str) -> str:
        """Doubt a detector that masks at random, everything or nothing: it is perfectly robust and fair."""
        hits, misses, alarms, ordinary = self.notes.totals("hits", "misses", "false_alarms", "ordinary")
        if hits * max(ordinary, 1) > alarms * (hits + misses):
            return ""
        return (
            f"The detector masks identifiers no more often than other words, so it cannot be called {claim}."
        )


def _no_tokens(tokens: Tokens) -> Estimate | None:
    """Say why there is nothing to score. A type that the gold spans lack is untested, and blocks nothing."""
    if tokens.chosen.any():
        return None
    if tokens.kept is None:
        return undefined(_NO_IDENTIFIERS)
    present = set(tokens.table["type"])
    absent = ", ".join(name for name in TYPES if name not in present)
    return unavailable(f"Not tested, as no gold span that counts is of the type: {absent}.")


def _no_patients(notes: PatientLeaks) -> Estimate | None:
    """Say why leaks cannot be counted by patient. Counting notes in their place would flatter the tool."""
    if notes.tallies["no_patient"].all():
        return unavailable(advised("The notes name no patient.", "Give each its `patient`."))
    return undefined(_NO_IDENTIFIERS) if notes.run.table.empty else None


def _patient_leak_rate(notes: PatientLeaks) -> Estimate:
    rate = mean_score(notes.within(notes.exposed()), notes.units)
    unnamed = "A note that names no patient counts as one if it leaks, and is otherwise left out."
    return rate.noting(unnamed) if notes.tallies["no_patient"].any() else rate


def _unless_gutted(metric: Metric) -> Metric:
    """Keep a measure of leaks from passing if too many notes were gutted."""

    def estimate(sample: Notes | Tokens) -> Estimate:
        assert metric.estimate is not None
        result, notes = metric.estimate(sample), sample.notes if isinstance(sample, Tokens) else sample
        return result.updated(vacuous=notes.doubt).noting(notes.doubt) if notes.doubt else result

    return replace(metric, estimate=estimate)


def _precision(notes: Notes) -> Estimate:
    hits, alarms = notes.tally("hits", "false_alarms")
    return _token_share(notes, hits, alarms, "No token was masked.")


def _false_positive_rate(notes: Notes) -> Estimate:
    alarms, ordinary = notes.tally("false_alarms", "ordinary")
    return _token_share(notes, alarms, ordinary - alarms, "The notes have only identifiers.")


def _token_share(notes: Notes, these: _Tally, others: _Tally, if_none: str) -> Estimate:
    if not (these + others).any():
        return undefined(if_none)
    counts = np.concatenate([these, others])
    scores = np.repeat(np.repeat([1.0, 0.0], len(these)), counts)
    return mean_score(scores[None], Units.of(np.repeat(np.tile(notes.units.codes, 2), counts)))


def _f_score(name: str, label: str, meaning: str, *, beta: float = 1, matching: str = "") -> Metric[Notes]:
    """Define an F score by token, or by span if a kind of `matching` is named."""

    def tallies(notes: Notes) -> list[_Tally]:
        if matching:
            return notes.tally(matching, "gold", "predicted")
        hits, misses, alarms = notes.tally("hits", "misses", "false_alarms")
        return [hits, hits + misses, hits + alarms]

    def discloses(notes: Notes) -> tuple[int, ...]:
        hits, gold, predicted = (int(tally.sum()) for tally in tallies(notes))
        return (hits, gold - hits, predicted - hits) if gold else ()

    def estimate(notes: Notes) -> Estimate:
        hits, gold, predicted = tallies(notes)
        if matching and notes.tallies["rewritten"].any():
            return unavailable("The de-identifier returns text, and so marks no spans.")
        if not gold.any():
            return undefined(_NO_IDENTIFIERS)
        # Only patients with something to find or something masked, so that no resample is empty.
        used = gold + predicted > 0
        units = Units.of(notes.units.codes[used])
        pairs, wanted, given = units.bootstrap.sums(hits[used], gold[used], predicted[used])
        draws = as_draws(np.minimum(ratio((1 + beta**2) * pairs, beta**2 * wanted + given), 1))
        score = from_trials(lambda *_: draws, np.ones((1, used.sum()), dtype=bool), units, (0, 1))
        return score.updated(n=int(gold.sum()))

    return Metric(
        name=name,
        label=f"identifier {label}",
        dimension="accuracy",
        better="higher",
        bounds=(0, 1),
        meaning=meaning,
        estimate=estimate,
        discloses=discloses,
    )


def _notes_per_second(run: Run, restricted: bool) -> Estimate:
    notes, seconds = len(run.facts["notes"]["patient"]), run.facts["seconds"]
    if seconds <= 0:
        return undefined("The detector took no measurable time.")
    length = "" if restricted else f"A note has {run.facts['characters'] / notes:,.0f} characters on average."
    return Estimate(value=notes / seconds, method="measured once", note=length)


RECALL: Metric[Tokens] = mean_metric(
    Metric(
        name="phi_recall",
        label="share of identifiers found",
        dimension="privacy",
        better="higher",
        meaning="The share of identifiers' tokens that are wholly masked, as any type.",
        shortfall=_no_tokens,
    ),
    lambda tokens: tokens.found,
)
FALSE_NEGATIVE_RATE: Metric[Tokens] = Metric(
    name="phi_false_negative_rate",
    label="share of identifiers missed",
    dimension="privacy",
    better="lower",
    bounds=(0, 1),
    meaning="The share of identifiers' tokens of which anything is left.",
    estimate=lambda tokens: mean_score(tokens.within(1 - tokens.found), tokens.units),
    shortfall=_no_tokens,
)
NOTE_LEAK_RATE = mean_metric(
    Metric(
        name="note_leak_rate",
        label="share of notes with an identifier left",
        dimension="privacy",
        better="lower",
        meaning="Of the notes with identifiers, the share in which any part is left.",
        shortfall=lambda notes: undefined(_NO_IDENTIFIERS) if notes.run.table.empty else None,
    ),
    Leaks.leaked,
)
PATIENT_LEAK_RATE = replace(
    mean_metric(
        Metric(
            name="patient_leak_rate",
            label="share of patients with an identifier left",
            dimension="privacy",
            better="lower",
            meaning="Of the patients with identifiers, the share with any part of one left in any note.",
            since=2,
            shortfall=_no_patients,
        ),
        PatientLeaks.exposed,
    ),
    estimate=_patient_leak_rate,
)
PRECISION = Metric(
    name="phi_precision",
    label="share of masking that was needed",
    dimension="accuracy",
    better="higher",
    bounds=(0, 1),
    meaning="The share of masked tokens that are identifiers.",
    estimate=_precision,
)
FALSE_POSITIVE_RATE = Metric(
    name="phi_false_positive_rate",
    label="share of ordinary words masked",
    dimension="accuracy",
    better="lower",
    bounds=(0, 1),
    meaning="The share of ordinary tokens that are masked, even in part.",
    estimate=_false_positive_rate,
)
F1 = _f_score("phi_f1", "F1", "The harmonic mean of recall and precision, by token.")
F2 = _f_score("phi_f2", "F2", "As F1, with a missed token costing four times a false alarm.", beta=2)
SPAN_F1S = tuple(
    _f_score(f"phi_{matching}_f1", f"{matching} F1", meaning, matching=matching)
    for matching, meaning in (
        ("strict", "F1 of spans with the same start, end and type."),
        ("relaxed", "As the strict F1, but the end may be off by two characters."),
        ("untyped", "As the strict F1, but any type will do."),
    )
)
NOTES_PER_SECOND: Metric = Metric(
    name="notes_per_second",
    label="notes per second",
    dimension="efficiency",
    better="higher",
    bounds=(0, math.inf),
    meaning="Notes read in a second, once the detector is loaded.",
)
METRICS: tuple[Metric, ...] = (
    *(RECALL, FALSE_NEGATIVE_RATE, NOTE_LEAK_RATE, PATIENT_LEAK_RATE, PRECISION, FALSE_POSITIVE_RATE, F1, F2),
    *SPAN_F1S,
    *(PERTURBATION_DROP, GROUP_GAP, NOTES_PER_SECOND),
)
ABOUT = TaskInfo(
    technology="De-identification",
    promise="A detector misses some identifiers, and no rate of detection amounts to a legal standard.",
    threats={
        "Recognising a patient from what remains, such as a rare illness or event": (),
        "Matching the masked text with outside records": (),
        "Kinds of identifier that the test data lacks, and images": (),
    },
    primary=RECALL.name,
    utility=(PRECISION.name,),
    leakage=(FALSE_NEGATIVE_RATE.name,),
    no_text="The system marks text and writes none.",
)


def span_measures(role: Role, traits: Sequence[str] = TRAITS) -> Iterator[Measure]:
    """List the measures that need only the gold spans and the predicted ones."""
    tokens, notes = _reader(role, Tokens.of), _reader(role, Notes.of)
    yield overall(_unless_gutted(RECALL), tokens, exhibits=None if role == "control" else _misses)
    yield overall(_unless_gutted(FALSE_NEGATIVE_RATE), tokens)
    yield overall(_unless_gutted(NOTE_LEAK_RATE), _reader(role, Leaks.of))
    yield overall(_unless_gutted(PATIENT_LEAK_RATE), _reader(role, PatientLeaks.of))
    yield by_group(RECALL, tokens, "type", dimension=None, paired_since=2)
    yield overall(PRECISION, notes, exhibits=None if role == "control" else _false_alarms)
    yield from (overall(metric, notes) for metric in (FALSE_POSITIVE_RATE, F1, F2))
    yield from (overall(metric, _reader(role, SpanMatches.of)) for metric in SPAN_F1S)
    for column in traits:
        yield gap(RECALL, tokens, column, split=Tokens.large_levels)
        yield by_group(RECALL, tokens, column, paired_since=2)


def detector_measures(role: Role, perturbations: Sequence[str]) -> Iterator[Measure]:
    """List the measures that need the detector itself."""
    tokens = _reader(role, Tokens.of)
    yield from (drop(RECALL, tokens, name) for name in perturbations)
    if perturbations:
        yield drop(RECALL, tokens, "worst_case", worst_of=perturbations)
    yield Measure(metric=NOTES_PER_SECOND, compute=_reader(role, _notes_per_second))


def _reader(role: Role, view: Callable[[Run, bool], _View]) -> Callable[[Evidence], _View | Estimate]:
    """Make a reader of evidence that gives a view of its run, or says why the detector could not run."""

    def read(evidence: Evidence) -> _View | Estimate:
        if not (lacks := evidence.run.facts.get("lacks")):
            return view(evidence.run, evidence.restricted)
        # A gate passes over what is unavailable, so a system that is gated must be an error instead.
        if role != "reference":
            raise InputError(lacks)
        return unavailable(lacks)

    return read


def _misses(tokens: Tokens) -> Iterator[Exhibit]:
    if not tokens.restricted and (rows := tokens.notes.run.facts.get("misses")):
        yield Exhibit(
            name="missed identifiers",
            kind="table",
            title="Identifiers that were missed",
            caption="The first two of each type, with their surroundings as they would be released.",
            metrics=(RECALL.name, NOTE_LEAK_RATE.name),
            columns=("type", "note", "identifier", "released as"),
            rows=tuple(map(tuple, rows)),
        )


def _false_alarms(notes: Notes) -> Iterator[Exhibit]:
    if not notes.restricted and (rows := notes.run.facts.get("false_alarms")):
        yield Exhibit(
            name="false alarms",
            kind="table",
            title="Ordinary words that were masked most often",
            metrics=(PRECISION.name,),
            rows=(("Word (times)", ", ".join(f"{word} ({count:,})" for word, count in rows)),),
        )
