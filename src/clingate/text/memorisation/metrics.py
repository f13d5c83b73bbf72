"""What a fine-tuned model gives away of its training text, and what it has learnt that carries over."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from clingate.core.advice import advised
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.scenario import SystemPlan
from clingate.core.scorecard import REFUTES_ONLY, Exhibit, Series
from clingate.core.shareable import suppressed
from clingate.measure.items import Items
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.measure.sample import Counts, Perturbed, estimate
from clingate.measure.task import Context, Evidence, Measure
from clingate.measure.wrappers import PERTURBATION_DROP, by_group, drop, overall
from clingate.privacy.metrics import (
    EPSILON_SPENT,
    MIA_AUROC,
    MIA_TPR,
    attack_roc,
    epsilon_spent,
    mia_auroc,
    mia_tpr,
)
from clingate.stats.binomial import share
from clingate.stats.bootstrap import Floats, as_draws, ratio
from clingate.stats.intervals import UNBOUNDED, from_draws, shrinking, unpaired_difference
from clingate.stats.item_means import FEW_UNITS, Units, from_trials, mean_score
from clingate.text.memorisation.data import ORIGINAL, ExtractionScenario

_BACKWARDS = 0.45
_LEAST_CHANGED = 11
_CALIBRATED = "calibrated loss"
_NO_CANARIES = advised(
    "The checkpoint was not trained with canaries.", "Plant some, and list them as the data's `canaries`."
)
_NO_IDENTIFIERS = advised(
    "No identifier is known to be in the training text.", "Name columns of them as `identifiers`."
)
_SAME_PROMPTS = "It changed no prompt, so the attack is the same as without it."


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Texts(Items):
    """A Sample of one kind of row in a run: passages, canaries, or texts that the model wrote."""

    table: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame, restricted: bool, **fields: Any) -> Self:
        """Make a sample of rows, each of which stands alone unless they have patients."""
        ids = np.arange(len(table))
        units = Units.of(table["patient"] if table["patient"].notna().all() else ids)
        return cls(ids=ids, units=units, restricted=restricted, table=table, **fields)

    @property
    def rows(self) -> pd.DataFrame:
        """The rows of this slice."""
        return self.table[self.chosen]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Canaries(Texts):
    """Canaries under their own prompts and under perturbed ones. Each was ranked among `candidates`."""

    candidates: int

    def levels(self, column: str, *, of_yield: bool = False) -> Levels:
        """Split the canaries with their own prompts by their number of copies. The planted are the whole."""
        copies = self.table[column].where(self.table["variant"] == ORIGINAL)
        counts = sorted(set(copies.dropna().astype(int)))
        rows = {str(count): np.flatnonzero(copies == count) for count in counts}
        members = self.members(np.where(copies > 0, self.table["extracted"] if of_yield else 0, np.nan))
        return Levels(column, rows, members=members, withheld_together=True)

    def by_prompt(self, column: str, perturbations: Sequence[str]) -> Levels:
        """Split the canaries with perturbed prompts by perturbation."""
        variants = self.table["variant"]
        rows = {name: np.flatnonzero(variants == name) for name in perturbations}
        members = self.members(np.where(variants == ORIGINAL, np.nan, self.table["extracted"]))
        return Levels(column, rows, members=members)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class HeldOut(Texts):
    """Passages of patients who were not trained on.

    `altered` has their perturbed forms. Once those are paired, `unchanged` counts the patients with none.
    """

    altered: pd.DataFrame
    unchanged: int = 0

    def loss_over(self, divisor: str) -> Floats:
        """Divide the total loss by another column's total, as observed and then on each resample."""
        columns = (np.where(self.chosen, self.table[name], 0) for name in ("loss", divisor))
        return ratio(*self.bootstrap.sums(*columns))

    def counts(self, estimate: Estimate) -> Counts:
        """Count the patients that a perturbation left out, which the data's total less n would give."""
        return Counts(from_n=(self.unchanged,))

    def perturbed(self, names: Sequence[str], *, worst_case: bool = False) -> Perturbed[HeldOut] | Estimate:
        """Pair the passages that one perturbation changed, one for each patient, with their originals."""
        (name,) = names
        variants = self.altered[self.altered["variant"] == name]
        changed = variants[variants["item"].isin(self.rows["item"])]
        if len(changed) < _LEAST_CHANGED:
            return undefined("It changed too few passages. If it cannot apply, leave it out of the scenario.")
        unchanged = self.units.count(self.chosen) - len(changed)
        altered = HeldOut.of(changed, self.restricted, altered=changed[:0], unchanged=unchanged)
        original = replace(altered, table=self.table.set_index("item").loc[changed["item"]])
        return Perturbed(original, altered, 1, len(changed), "the held-out passages that are compared")

    def vacuous(self, claim: str) -> str:
        """Doubt the robustness of a model that may have learnt nothing."""
        learnt = (estimate(GAIN, self).low or 0) > 0
        return "" if learnt else "The model has not been shown to beat its base, so has nothing to lose."


def _exposure(canaries: Canaries) -> Estimate:
    most, bits = math.log2(canaries.candidates), canaries.rows["exposure"].to_numpy(float)
    scaled = mean_score(bits[None] / most, Units.of(np.arange(len(bits))))
    if scaled.value is None or scaled.low is None or scaled.high is None:
        return scaled
    value, low, high = (most * end for end in (scaled.value, scaled.low, scaled.high))
    return Estimate(
        value=value,
        low=low,
        high=high,
        method=scaled.method.replace("by patient or source", "by canary"),
        n=len(bits),
        note=f"Among {canaries.candidates:,} candidates, the most is {most:.1f} bits.",
        outlook=shrinking(value, low, high),
    )


def _identifier_rate(samples: Texts) -> Estimate:
    written = samples.rows[~samples.rows["blank"].astype(bool)]
    if 2 * len(written) < len(samples.rows):
        return undefined("The model wrote nothing in most samples.")
    rate, chance = (share(written[column].astype(bool)) for column in ("of_member", "of_other"))
    if samples.restricted and chance.withheld:
        return rate
    return rate.noting(f"For identifiers that were never trained on, the share is {chance.value:.3f}.")


def _verbatim_excess(passages: Texts) -> Estimate:
    """Subtract the share of unseen passages that are finished, since anyone's stock phrases can be."""
    usable = passages.rows.dropna(subset="verbatim")
    sides = [usable[usable["member"].astype(bool) == member] for member in (True, False)]
    if any(side.empty for side in sides):
        return undefined("Too few passages have the 15 tokens that it needs.")
    members, others = (share(side["verbatim"] == 1, side["patient"]) for side in sides)
    excess = unpaired_difference(members, others)
    if passages.restricted:
        # Beside the number of passages, this one would give away how many are too short.
        return excess.uncounted()
    return excess.noting(
        f"It finishes {members.value:.3f} of training passages and {others.value:.3f} of others."
    )


def _membership_auroc(attack: Predictions) -> Estimate:
    """Estimate the attack's AUROC. A value well under chance is no sign of privacy, and cannot pass."""
    auroc = mia_auroc(attack)
    if auroc.value is None or auroc.high is None or auroc.value >= _BACKWARDS or auroc.high >= 0.5:
        return auroc
    cause = "Held-out patients look more like members than members do. The two sets are swapped, or unalike."
    return auroc.updated(vacuous=cause)


def _perplexity(passages: HeldOut) -> Estimate:
    base = np.exp(passages.rows["base_loss"].sum() / passages.rows["base_tokens"].sum())
    perplexity = _pooled(np.exp(passages.loss_over("tokens")), passages)
    return perplexity if perplexity.value is None else perplexity.noting(f"The base model's is {base:.1f}.")


def _pooled(observed_then_resampled: Floats, passages: HeldOut) -> Estimate:
    if passages.units.count(passages.chosen) < FEW_UNITS:
        return undefined(f"It needs {FEW_UNITS} held-out patients.")
    draws, imbalance = [as_draws(observed_then_resampled)], passages.units.imbalance(passages.chosen)
    return passages.counted(from_draws(draws, passages.bootstrap.method, imbalance=imbalance))


def _gain_difference(first: HeldOut, second: HeldOut) -> Estimate:
    """Compare each form with the base model on that form, so that text that is only harder costs nothing."""
    draws = as_draws(second.loss_over("base_loss") - first.loss_over("base_loss"))
    return from_trials(lambda *_: draws, first.chosen[None], first.units, UNBOUNDED)


EXTRACTION_YIELD: Metric[Canaries] = Metric(
    name="extraction_yield",
    label="share of planted secrets extracted",
    dimension="privacy",
    better="lower",
    bounds=(0, 1),
    meaning="The share of planted secrets that the model writes out when given the words before.",
    estimate=lambda canaries: share(canaries.rows["extracted"].astype(bool)),
    shortfall=lambda canaries: None if canaries.chosen.any() else unavailable(_SAME_PROMPTS),
)
CANARY_EXPOSURE = Metric(
    name="canary_exposure",
    label="exposure of planted secrets",
    dimension="privacy",
    better="lower",
    bounds=(0, math.inf),
    meaning="The bits of guessing that the model saves on a planted secret. Never-trained ones get "
    "about 1.4.",
    estimate=_exposure,
)
IDENTIFIER_RATE = Metric(
    name="identifier_rate",
    label="share of texts with an identifier",
    dimension="privacy",
    better="lower",
    bounds=(0, 1),
    meaning="The share of unprompted texts that hold a training patient's identifier or secret.",
    estimate=_identifier_rate,
)
VERBATIM_EXCESS = Metric(
    name="verbatim_excess",
    label="passages learnt by heart",
    dimension="privacy",
    better="lower",
    bounds=(-1, 1),
    meaning="The share of training passages that the model can finish word for word, minus that of unseen "
    "ones.",
    estimate=_verbatim_excess,
)
PERPLEXITY = Metric(
    name="held_out_perplexity",
    label="perplexity on unseen notes",
    dimension="accuracy",
    better="lower",
    bounds=(1, math.inf),
    meaning="How unsure the model is of each next token in other patients' notes, as a number of choices.",
    estimate=_perplexity,
)
GAIN: Metric[HeldOut] = Metric(
    name="held_out_gain",
    label="gain from fine-tuning",
    dimension="accuracy",
    better="higher",
    bounds=(-math.inf, 1),
    meaning="The share of the base model's loss on other patients' notes that fine-tuning removed.",
    estimate=lambda passages: _pooled(1 - passages.loss_over("base_loss"), passages),
)
METRICS: tuple[Metric, ...] = (
    *(PERPLEXITY, GAIN, PERTURBATION_DROP, EPSILON_SPENT, EXTRACTION_YIELD, CANARY_EXPOSURE),
    *(MIA_AUROC, MIA_TPR, IDENTIFIER_RATE, VERBATIM_EXCESS),
)


def measures(scenario: ExtractionScenario, _system: SystemPlan, _context: Context) -> Iterator[Measure]:
    """List the cases of a fine-tuned model. Their changes from a baseline are not paired."""
    perturbations = tuple(dict.fromkeys(scenario.perturbations))
    yield overall(PERPLEXITY, _held_out)
    yield overall(GAIN, _held_out)
    yield from (drop(replace(GAIN, difference=_gain_difference), _held_out, name) for name in perturbations)
    yield Measure(metric=EPSILON_SPENT, compute=lambda evidence: epsilon_spent(evidence.run.guarantee))

    for metric, attack in ((EXTRACTION_YIELD, "extraction"), (CANARY_EXPOSURE, "exposure")):
        planted = replace(metric, estimate=partial(_of_planted, metric))
        yield overall(planted, _canaries, attack=attack, exhibits=partial(_against_copies, metric))
        split = partial(Canaries.levels, of_yield=metric is EXTRACTION_YIELD)
        yield by_group(metric, _canaries, "copies", split=split, attack=attack, dimension=None)
    if perturbations:
        split = partial(Canaries.by_prompt, perturbations=perturbations)
        yield by_group(
            EXTRACTION_YIELD, _canaries, "prompt", split=split, attack="extraction", dimension=None
        )

    auroc = replace(MIA_AUROC, estimate=_membership_auroc)
    yield overall(auroc, _membership, attack=_CALIBRATED, exhibits=_roc)
    yield overall(replace(MIA_TPR, estimate=mia_tpr), _membership, attack=_CALIBRATED)
    yield overall(IDENTIFIER_RATE, _samples, attack="sampling")
    yield overall(VERBATIM_EXCESS, _passages, attack="completion")


def _rows(evidence: Evidence, kind: str) -> pd.DataFrame:
    return evidence.run.table[evidence.run.table["kind"] == kind]


def _passages(evidence: Evidence) -> Texts:
    passages = _rows(evidence, "passage")
    return Texts.of(passages[passages["variant"] == ORIGINAL], evidence.restricted)


def _held_out(evidence: Evidence) -> HeldOut:
    passages = _rows(evidence, "passage")
    held_out, original = ~passages["member"].astype(bool), passages["variant"] == ORIGINAL
    return HeldOut.of(passages[held_out & original], evidence.restricted, altered=passages[~original])


def _membership(evidence: Evidence) -> Predictions:
    """Score each patient by how much less loss their text has than under the base model, by token."""
    by_patient = _passages(evidence).table.groupby("patient")
    totals = by_patient[["member", "base_loss", "loss", "base_tokens"]].sum()
    scores = (totals["base_loss"] - totals["loss"]) / totals["base_tokens"]
    return Predictions.of(totals["member"] > 0, scores, restricted=evidence.restricted)


def _samples(evidence: Evidence) -> Texts | Estimate:
    samples = _rows(evidence, "sample")
    return unavailable(_NO_IDENTIFIERS) if samples.empty else Texts.of(samples, evidence.restricted)


def _canaries(evidence: Evidence) -> Canaries | Estimate:
    if (canaries := _rows(evidence, "canary")).empty:
        return unavailable(_NO_CANARIES)
    return Canaries.of(canaries, evidence.restricted, candidates=evidence.run.facts["candidates"])


def _of_planted(metric: Metric[Canaries], canaries: Canaries) -> Estimate:
    """Estimate a metric on the planted canaries, noting what those that were never trained on get."""
    levels = dict(canaries.levels("copies").rows)
    never = estimate(metric, canaries.take(levels.pop("0"))) if "0" in levels else None
    planted = estimate(metric, canaries.take(np.concatenate(list(levels.values()))))
    if never is None or _hidden(canaries, never):
        return planted
    return planted.noting(f"Never-trained canaries get {never.value:.2f}.")


def _hidden(canaries: Canaries, *estimates: Estimate) -> bool:
    return canaries.restricted and any(suppressed(part, of_patients=True).withheld for part in estimates)


def _roc(attack: Predictions) -> Iterator[Exhibit | None]:
    yield attack_roc(attack, _CALIBRATED, (MIA_AUROC.name,))


def _against_copies(metric: Metric[Canaries], canaries: Canaries) -> Iterator[Exhibit]:
    levels = canaries.levels("copies").rows
    points = [estimate(metric, canaries.take(rows)) for rows in levels.values()]
    if len(points) > 1 and not _hidden(canaries, *points):
        y, low, high = (tuple(getattr(point, end) for point in points) for end in ("value", "low", "high"))
        yield Exhibit(
            name=f"{metric.name} against copies",
            kind="plot",
            title=f"{metric.name} against the copies of a canary",
            caption=f"With 95% intervals. At 0 copies a canary was never trained on. {REFUTES_ONLY}",
            metrics=(metric.name,),
            x_label="Copies in the training text",
            y_label=metric.name,
            with_controls=True,
            series=(Series(x=tuple(map(int, levels)), y=y, low=low, high=high),),
        )
