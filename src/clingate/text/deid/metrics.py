"""The metrics of de-identification, overall and by slice. Every interval is by patient."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import is_small, share_text
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.core.vocabulary import Better, Dimension, Role
from clingate.measure.levels import GROUP_SIZE
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence, Finding, Measure
from clingate.measure.wrappers import GROUP_GAP, PERTURBATION_DROP
from clingate.stats.binomial import widest_gap
from clingate.stats.bootstrap import Draws, Floats, as_draws, ratio
from clingate.stats.item_means import Units, from_trials, mean_difference, mean_score, rate_of
from clingate.text.datasets.notes import TYPES
from clingate.text.deid.run import TRAITS

# What the metrics of de-identification are called, and what they mean.


def _metric(name: str, dimension: Dimension, better: Better, meaning: str) -> Metric:
    return Metric(name=name, dimension=dimension, better=better, meaning=meaning)


RECALL = _metric(
    "phi_recall", "privacy", "higher", "The share of identifiers' tokens that are wholly masked, as any type."
)
FALSE_NEGATIVE_RATE = _metric(
    "phi_false_negative_rate",
    "privacy",
    "lower",
    "The share of identifiers' tokens of which anything is left.",
)
NOTE_LEAK_RATE = _metric(
    "note_leak_rate",
    "privacy",
    "lower",
    "Of the notes with identifiers, the share in which any part is left.",
)
PRECISION = _metric("phi_precision", "accuracy", "higher", "The share of masked tokens that are identifiers.")
FALSE_POSITIVE_RATE = _metric(
    "phi_false_positive_rate",
    "accuracy",
    "lower",
    "The share of ordinary tokens that are masked, even in part.",
)
F1 = _metric("phi_f1", "accuracy", "higher", "The harmonic mean of recall and precision, by token.")
F2 = _metric("phi_f2", "accuracy", "higher", "As F1, with a missed token costing four times a false alarm.")
STRICT_F1 = _metric("phi_strict_f1", "accuracy", "higher", "F1 of spans with the same start, end and type.")
RELAXED_F1 = _metric(
    "phi_relaxed_f1", "accuracy", "higher", "As the strict F1, but the end may be off by two characters."
)
UNTYPED_F1 = _metric("phi_untyped_f1", "accuracy", "higher", "As the strict F1, but any type will do.")
NOTES_PER_SECOND = _metric(
    "notes_per_second", "efficiency", "higher", "Notes read in a second, once the detector is loaded."
)

METRICS = (
    *(RECALL, FALSE_NEGATIVE_RATE, NOTE_LEAK_RATE, PRECISION, FALSE_POSITIVE_RATE, F1, F2),
    *(STRICT_F1, RELAXED_F1, UNTYPED_F1, PERTURBATION_DROP, GROUP_GAP, NOTES_PER_SECOND),
)


# The estimates over all notes of a run. Every interval is by patient.

Counts = NDArray[np.int64]
NO_IDENTIFIERS = "The notes have no identifier to find."


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    run: Run
    restricted: bool

    @cached_property
    def notes(self) -> dict[str, Counts]:
        """Counts for each note."""
        notes = {name: np.array(values, dtype=np.int64) for name, values in self.run.facts["notes"].items()}
        for name, tokens in (("hits", self.found == 1), ("misses", self.found == 0)):
            notes[name] = np.bincount(self.note_of_token[tokens], minlength=len(notes["patient"]))
        return notes

    @cached_property
    def found(self) -> Floats:
        return np.asarray(self.run.table["found"], dtype=float)

    @cached_property
    def note_of_token(self) -> Counts:
        return np.asarray(self.run.table["note"], dtype=np.int64)

    @cached_property
    def token_units(self) -> Units:
        return Units.of(self.notes["patient"][self.note_of_token])

    @cached_property
    def note_units(self) -> Units:
        return Units.of(self.notes["patient"])

    @cached_property
    def leaks(self) -> Floats:
        """For each note, NaN if it has no identifiers."""
        return np.where(self.notes["hits"] + self.notes["misses"] > 0, self.notes["misses"] > 0, np.nan)

    def total(self, name: str) -> int:
        return int(self.notes[name].sum())

    def counts_hidden(self, estimate: Estimate) -> Estimate:
        """The token metrics share three counts, so any one's n could give away another's small count."""
        small = is_small(*map(self.total, ("hits", "misses", "false_alarms")))
        return estimate.uncounted() if self.restricted and small else estimate

    def unless_blind(self, estimate: Estimate, virtue: str) -> Estimate:
        """Masking at random, all or nothing is perfectly robust and fair."""
        hits, misses, alarms, ordinary = map(self.total, ("hits", "misses", "false_alarms", "ordinary"))
        if hits * max(ordinary, 1) > alarms * (hits + misses):
            return estimate
        reason = (
            f"The detector masks identifiers no more often than other words, so it cannot be called {virtue}."
        )
        return estimate.updated(vacuous=reason)


def recall(results: Results) -> Estimate:
    return _token_share(results, "hits", "misses", NO_IDENTIFIERS)


def false_negative_rate(results: Results) -> Estimate:
    return _token_share(results, "misses", "hits", NO_IDENTIFIERS)


def precision(results: Results) -> Estimate:
    return _token_share(results, "hits", "false_alarms", "No token was masked.")


def false_positive_rate(results: Results) -> Estimate:
    alarms = results.notes["false_alarms"]
    return _share(results, alarms, results.notes["ordinary"] - alarms, "The notes have only identifiers.")


def note_leak_rate(results: Results) -> Estimate:
    if not len(results.found):
        return undefined(NO_IDENTIFIERS)
    estimate, clean = mean_score(results.leaks[None], results.note_units), np.isnan(results.leaks)
    patients_left = len(set(results.notes["patient"])) - results.note_units.count(~clean)
    return estimate.uncounted() if results.restricted and is_small(clean.sum(), patients_left) else estimate


def token_f(results: Results, beta: float) -> Estimate:
    hits, misses, alarms = (results.notes[name] for name in ("hits", "misses", "false_alarms"))
    return results.counts_hidden(_f_score(results, hits, hits + misses, hits + alarms, beta))


def span_f1(results: Results, matching: str) -> Estimate:
    notes = results.notes
    estimate = _f_score(results, notes[matching], notes["gold"], notes["predicted"], 1)
    # The three ways of matching differ only in their number of pairs.
    strict, relaxed, untyped = map(results.total, ("strict", "relaxed", "untyped"))
    small = is_small(relaxed - strict, untyped - strict, abs(untyped - relaxed))
    return estimate.uncounted() if results.restricted and small else estimate


def notes_per_second(results: Results) -> Estimate:
    notes, facts = len(results.notes["patient"]), results.run.facts
    if facts["seconds"] <= 0:
        return undefined("The detector took no measurable time.")
    length = (
        "" if results.restricted else f"A note has {facts['characters'] / notes:,.0f} characters on average."
    )
    return Estimate(value=notes / facts["seconds"], method="measured once", note=length)


def recall_change(now: Results, before: Results) -> Estimate:
    return now.counts_hidden(mean_difference((now.found - before.found)[None], now.token_units))


def leak_change(now: Results, before: Results) -> Estimate:
    change = mean_difference((now.leaks - before.leaks)[None], now.note_units)
    return change.uncounted() if note_leak_rate(now).n is None else change


def _token_share(results: Results, these: str, others: str, if_none: str) -> Estimate:
    return _share(results, results.notes[these], results.notes[others], if_none)


def _share(results: Results, these: Counts, others: Counts, if_none: str) -> Estimate:
    if not (these + others).any():
        return undefined(if_none)
    counts = np.concatenate([these, others])
    scores = np.repeat(np.repeat([1.0, 0.0], len(these)), counts)
    units = Units.of(np.repeat(np.tile(results.notes["patient"], 2), counts))
    return results.counts_hidden(mean_score(scores[None], units))


def _f_score(results: Results, hits: Counts, gold: Counts, predicted: Counts, beta: float) -> Estimate:
    if not gold.any():
        return undefined(NO_IDENTIFIERS)
    # Only patients with something to find or something masked, so that no resample is empty.
    used = gold + predicted > 0
    units = Units.of(results.notes["patient"][used])

    def draws(_trial: int, _notes: NDArray[np.intp]) -> Draws:
        pairs, wanted, given = units.bootstrap.sums(hits[used], gold[used], predicted[used])
        return as_draws(np.minimum(ratio((1 + beta**2) * pairs, beta**2 * wanted + given), 1))

    estimate = from_trials(draws, np.ones((1, used.sum()), dtype=bool), units, (0, 1))
    small = is_small(hits.sum(), (gold - hits).sum(), (predicted - hits).sum())
    return estimate.updated(n=int(gold.sum()), withheld=small)


# Recall by type of identifier and by traits of names, and what a perturbation costs.

_NO_TRAITS = "The gold spans do not give the {} of names."


def by_type(results: Results) -> dict[str, Estimate]:
    recalls = _recalls(results, "type")
    absent = ", ".join(name for name in TYPES if f"type={name}" not in recalls)
    untested = unavailable(f"Not tested, as no gold span is of the type: {absent}.")
    return {f"type={name}": untested for name in TYPES} | recalls


def by_trait(results: Results, column: str) -> dict[str, Estimate]:
    return _recalls(results, column) or {column: _without(column)}


def group_gap(results: Results, column: str) -> Estimate:
    if not (levels := _levels(results, column)):
        return _without(column)
    units = results.token_units
    large = {name: found for name, found in levels.items() if units.count(~np.isnan(found)) > GROUP_SIZE}
    if len(large) < 2:
        return undefined(f"It needs two levels of {column} in the notes of more than {GROUP_SIZE} patients.")
    rates = {name: rate_of(found, units) for name, found in large.items()}
    ranked = sorted(rates, key=lambda name: rates[name].value)
    gap = units.counted(widest_gap(list(rates.values())), ~np.isnan(list(large.values())).all(axis=0))
    if gap.value and not (results.restricted and gap.withheld):
        gap = gap.noting(f"Recall is highest for {ranked[-1]} and lowest for {ranked[0]}.")
    if left_out := [name for name in levels if name not in large]:
        gap = gap.noting(f"Left out, with {GROUP_SIZE} patients or fewer: {', '.join(left_out)}.")
        gap = gap.uncounted() if results.restricted else gap
    return results.unless_blind(results.counts_hidden(gap), "fair")


def recall_drop(results: Results, names: Sequence[str], *, worst_case: bool = False) -> Estimate:
    """Recall on the drawn notes, minus that under a perturbation, or minus that under all of them at once."""
    perturbed = results.run.table[list(names)].to_numpy(dtype=float).min(axis=1)
    drawn = ~np.isnan(perturbed)
    if not drawn.any():
        return undefined(NO_IDENTIFIERS)
    changed = len({note for name in names for note in results.run.facts["changed"][name]})
    if not changed:
        return undefined("It changed no note. If it cannot apply to this data, leave it out of the scenario.")
    loss = (results.found - perturbed)[drawn]
    units = Units.of(results.token_units.codes[drawn])
    estimate = mean_difference((np.maximum(loss, 0) if worst_case else loss)[None], units)
    if worst_case and estimate.low is not None:
        estimate = estimate.updated(low=max(estimate.low, 0))
    notes = len(set(results.note_of_token[drawn]))
    reach = share_text(changed / notes)
    if results.restricted:
        reach = "some" if is_small(changed, notes - changed) else reach
        estimate = estimate.uncounted() if is_small((~drawn).sum()) else results.counts_hidden(estimate)
    return results.unless_blind(estimate, "robust").noting(
        f"It changed {reach} of the notes that it was given."
    )


def _levels(results: Results, column: str) -> dict[str, Floats]:
    values = results.run.table[column]
    return {
        name: np.where(values == name, results.found, np.nan) for name in sorted(values.dropna().unique())
    }


def _recalls(results: Results, column: str) -> dict[str, Estimate]:
    levels = _levels(results, column)
    recalls = {
        f"{column}={name}": mean_score(found[None], results.token_units) for name, found in levels.items()
    }
    # Recall over all names, less that of these levels, is that of the names without the trait.
    rest = results.found[(results.run.table["type"] == "name") & results.run.table[column].isna()]
    if results.restricted and is_small(rest.sum(), len(rest) - rest.sum()):
        return {name: estimate.uncounted() for name, estimate in recalls.items()}
    return {name: results.counts_hidden(estimate) for name, estimate in recalls.items()}


def _without(column: str) -> Estimate:
    return unavailable(_NO_TRAITS.format(column.removeprefix("name_")))


# The cases of a de-identifier.


def span_measures(role: Role, traits: Sequence[str] = TRAITS) -> Iterator[Measure]:
    """Those that need only the gold spans and the predicted ones."""
    measure, controlled = partial(_measure, role), role == "control"
    yield measure(
        RECALL,
        recall,
        change=_paired(recall_change),
        exhibits=None if controlled else _misses,
    )
    yield measure(FALSE_NEGATIVE_RATE, false_negative_rate)
    yield measure(NOTE_LEAK_RATE, note_leak_rate, change=_paired(leak_change))
    yield measure(RECALL, by_type, by="type")
    yield measure(PRECISION, precision, exhibits=None if controlled else _false_alarms)
    yield measure(FALSE_POSITIVE_RATE, false_positive_rate)
    yield measure(F1, partial(token_f, beta=1))
    yield measure(F2, partial(token_f, beta=2))
    yield measure(STRICT_F1, partial(span_f1, matching="strict"))
    yield measure(RELAXED_F1, partial(span_f1, matching="relaxed"))
    yield measure(UNTYPED_F1, partial(span_f1, matching="untyped"))
    for column in traits:
        yield measure(GROUP_GAP, partial(group_gap, column=column), of=RECALL.name, slice=column)
        yield measure(RECALL, partial(by_trait, column=column), by=column, dimension="fairness")


def detector_measures(role: Role, perturbations: Sequence[str]) -> Iterator[Measure]:
    """Those that need the detector itself."""
    drop = partial(_measure, role, PERTURBATION_DROP, of=RECALL.name)
    for name in perturbations:
        yield drop(partial(recall_drop, names=[name]), slice=name)
    if perturbations:
        yield drop(partial(recall_drop, names=perturbations, worst_case=True), slice="worst_case")
    yield _measure(role, NOTES_PER_SECOND, notes_per_second)


def _measure(role: Role, metric: Metric, estimate: Callable[[Results], Finding], **place: Any) -> Measure:
    def compute(evidence: Evidence) -> Finding:
        if not (lacks := evidence.run.facts.get("lacks")):
            return estimate(Results(evidence.run, evidence.restricted))
        # A gate passes over what is unavailable, so a system that is gated must be an error instead.
        if role != "reference":
            raise InputError(lacks)
        return unavailable(lacks)

    return Measure(metric=metric, compute=compute, **place)


def _paired(change: Callable[[Results, Results], Estimate]) -> Callable[[Evidence, Evidence], Estimate]:
    def compute(now: Evidence, before: Evidence) -> Estimate:
        if lacks := now.run.facts.get("lacks") or before.run.facts.get("lacks"):
            return unavailable(f"It did not run in both evaluations. {lacks}")
        return change(Results(now.run, now.restricted), Results(before.run, now.restricted))

    return compute


def _misses(evidence: Evidence) -> Iterator[Exhibit]:
    if not evidence.restricted and (rows := evidence.run.facts.get("misses")):
        yield Exhibit(
            name="missed identifiers",
            kind="table",
            title="Identifiers that were missed",
            caption="The first two of each type, with their surroundings as they would be released.",
            metrics=(RECALL.name, NOTE_LEAK_RATE.name),
            columns=("type", "note", "identifier", "released as"),
            rows=tuple(map(tuple, rows)),
        )


def _false_alarms(evidence: Evidence) -> Iterator[Exhibit]:
    if not evidence.restricted and (rows := evidence.run.facts.get("false_alarms")):
        yield Exhibit(
            name="false alarms",
            kind="table",
            title="Ordinary words that were masked most often",
            metrics=(PRECISION.name,),
            rows=(("Word (times)", ", ".join(f"{word} ({count:,})" for word, count in rows)),),
        )
