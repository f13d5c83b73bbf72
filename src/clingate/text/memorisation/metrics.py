"""What a fine-tuned model gives away of its training text, and what it has learnt that carries over."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.scenario import SystemPlan
from clingate.core.scorecard import REFUTES_ONLY, Exhibit, Series
from clingate.core.shareable import suppressed
from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.measure.task import Context, Evidence, Finding, Measure
from clingate.measure.wrappers import PERTURBATION_DROP
from clingate.privacy import metrics
from clingate.privacy.metrics import EPSILON_SPENT, MIA_AUROC, MIA_TPR, attack_roc, mia_auroc
from clingate.stats.binomial import share
from clingate.stats.bootstrap import Floats, as_draws, ratio
from clingate.stats.intervals import UNBOUNDED, from_draws, shrinking, unpaired_difference
from clingate.stats.item_means import FEW_UNITS, Units, from_trials, mean_score
from clingate.text.memorisation.data import ORIGINAL, ExtractionScenario

# What a fine-tuned language model gives away of its training text.

_BACKWARDS = 0.45


def _leak(name: str, meaning: str) -> Metric:
    return Metric(name=name, dimension="privacy", better="lower", meaning=meaning)


EXTRACTION_YIELD = _leak(
    "extraction_yield", "The share of planted secrets that the model writes out when given the words before."
)
CANARY_EXPOSURE = _leak(
    "canary_exposure",
    "The bits of guessing that the model saves on a planted secret. Never-trained ones get about 1.4.",
)
IDENTIFIER_RATE = _leak(
    "identifier_rate", "The share of unprompted texts that hold a training patient's identifier or secret."
)
VERBATIM_EXCESS = _leak(
    "verbatim_excess",
    "The share of training passages that the model can finish word for word, minus that of unseen ones.",
)


def extraction_yield(canaries: pd.DataFrame) -> Estimate:
    return share(canaries["extracted"].astype(bool))


def canary_exposure(canaries: pd.DataFrame, candidates: int) -> Estimate:
    most = math.log2(candidates)
    bits = canaries["exposure"].to_numpy(float)
    scaled = mean_score(bits[None] / most, Units.of(np.arange(len(bits))))
    if scaled.value is None or scaled.low is None or scaled.high is None:
        return scaled
    value, low, high = (most * each for each in (scaled.value, scaled.low, scaled.high))
    return Estimate(
        value=value,
        low=low,
        high=high,
        method=scaled.method.replace("by patient or source", "by canary"),
        n=len(bits),
        note=f"Among {candidates:,} candidates, the most is {most:.1f} bits.",
        outlook=shrinking(value, low, high),
    )


def identifier_rate(samples: pd.DataFrame, *, restricted: bool) -> Estimate:
    written = samples[~samples["blank"].astype(bool)]
    if 2 * len(written) < len(samples):
        return undefined("The model wrote nothing in most samples.")
    estimate, chance = (share(written[column].astype(bool)) for column in ("of_member", "of_other"))
    if restricted and chance.withheld:
        return estimate
    return estimate.noting(f"For identifiers that were never trained on, the share is {chance.value:.3f}.")


def verbatim_excess(passages: pd.DataFrame, *, restricted: bool) -> Estimate:
    """Stock phrases can be finished for anyone, which the unseen passages allow for."""
    usable = passages[passages["verbatim"].notna()]
    sides = [usable[usable["member"].astype(bool) == member] for member in (True, False)]
    if any(side.empty for side in sides):
        return undefined("Too few passages have the 15 tokens that it needs.")
    members, others = (share(side["verbatim"] == 1, side["patient"]) for side in sides)
    excess = unpaired_difference(members, others)
    if restricted:
        # Beside the number of passages, this one would give away how many are too short.
        return excess.uncounted()
    return excess.noting(
        f"It finishes {members.value:.3f} of training passages and {others.value:.3f} of others."
    )


def membership(passages: pd.DataFrame, *, restricted: bool) -> Predictions:
    """Each patient's score is how much less loss their text has than under the base model, by token."""
    totals = passages.groupby("patient")[["member", "base_loss", "loss", "base_tokens"]].sum()
    scores = (totals["base_loss"] - totals["loss"]) / totals["base_tokens"]
    return Predictions.of(totals["member"] > 0, scores, restricted=restricted)


def membership_auroc(attack: Predictions) -> Estimate:
    """A value well under chance is no sign of privacy."""
    estimate = mia_auroc(attack)
    if (
        estimate.value is None
        or estimate.high is None
        or estimate.value >= _BACKWARDS
        or estimate.high >= 0.5
    ):
        return estimate
    cause = "Held-out patients look more like members than members do. The two sets are swapped, or unalike."
    return estimate.updated(vacuous=cause)


# What a fine-tuned language model has learnt that carries over to other patients' text.

PERPLEXITY = Metric(
    name="held_out_perplexity",
    dimension="accuracy",
    better="lower",
    meaning="How unsure the model is of each next token in other patients' notes, as a number of choices.",
)
GAIN = Metric(
    name="held_out_gain",
    dimension="accuracy",
    better="higher",
    meaning="The share of the base model's loss on other patients' notes that fine-tuning removed.",
)
_LEAST_CHANGED = 11


def perplexity(held_out: pd.DataFrame) -> Estimate:
    units = Units.of(held_out["patient"])
    base = np.exp(held_out["base_loss"].sum() / held_out["base_tokens"].sum())
    estimate = _pooled(np.exp(_quotient(held_out, "tokens", units)), units)
    return estimate if estimate.value is None else estimate.noting(f"The base model's is {base:.1f}.")


def gain(held_out: pd.DataFrame) -> Estimate:
    units = Units.of(held_out["patient"])
    return _pooled(1 - _quotient(held_out, "base_loss", units), units)


def gain_lost(held_out: pd.DataFrame, perturbed: pd.DataFrame) -> Estimate:
    """Each form is compared with the base model on that form, so text that is simply harder costs nothing."""
    if len(perturbed) < _LEAST_CHANGED:
        return undefined("It changed too few passages. If it cannot apply, leave it out of the scenario.")
    originals, units = held_out.set_index("item").loc[perturbed["item"]], Units.of(perturbed["patient"])
    draws = as_draws(_quotient(perturbed, "base_loss", units) - _quotient(originals, "base_loss", units))
    estimate = from_trials(lambda *_: draws, np.ones((1, len(perturbed)), bool), units, UNBOUNDED)
    if (gain(held_out).low or 0) <= 0:
        estimate = estimate.updated(
            vacuous="The model has not been shown to beat its base, so has nothing to lose."
        )
    return estimate.noting("Among held-out passages that it changed.")


def _quotient(passages: pd.DataFrame, divisor: str, units: Units) -> Floats:
    return ratio(*units.bootstrap.sums(passages["loss"].to_numpy(float), passages[divisor].to_numpy(float)))


def _pooled(observed_then_resampled: Floats, units: Units) -> Estimate:
    everyone = np.ones(len(units.codes), bool)
    if units.count(everyone) < FEW_UNITS:
        return undefined(f"It needs {FEW_UNITS} held-out patients.")
    return units.counted(from_draws([as_draws(observed_then_resampled)], units.bootstrap.method), everyone)


# The cases of a fine-tuned model, read from its run.

METRICS = (
    *(PERPLEXITY, GAIN, PERTURBATION_DROP, EPSILON_SPENT, EXTRACTION_YIELD, CANARY_EXPOSURE),
    *(MIA_AUROC, MIA_TPR, IDENTIFIER_RATE, VERBATIM_EXCESS),
)
_NO_CANARIES = (
    "The checkpoint was not trained with canaries. Plant some, and list them as the data's `canaries`."
)
_NO_IDENTIFIERS = "No identifier is known to be in the training text. Name columns of them as `identifiers`."
_CALIBRATED = "calibrated loss"
_OfCanaries = Callable[[pd.DataFrame, Evidence], Estimate]


def measures(scenario: ExtractionScenario, _system: SystemPlan, _context: Context) -> Iterator[Measure]:
    perturbations = tuple(dict.fromkeys(scenario.perturbations))
    yield Measure(metric=PERPLEXITY, compute=lambda evidence: perplexity(_held_out(evidence)))
    yield Measure(metric=GAIN, compute=lambda evidence: gain(_held_out(evidence)))
    for name in perturbations:
        yield Measure(metric=PERTURBATION_DROP, of=GAIN.name, slice=name, compute=partial(_drop, name))
    yield Measure(
        metric=EPSILON_SPENT, compute=lambda evidence: metrics.epsilon_spent(evidence.run.guarantee)
    )

    for metric, score, attack in (
        (EXTRACTION_YIELD, _yield, "extraction"),
        (CANARY_EXPOSURE, _bits, "exposure"),
    ):
        plot = partial(_against_copies, metric.name, score)
        yield Measure(metric=metric, attack=attack, compute=partial(_planted, score), exhibits=plot)
        yield Measure(metric=metric, attack=attack, by="copies", compute=partial(_by_copies, score))
    if perturbations:
        by_prompt = partial(_by_prompt, perturbations)
        yield Measure(metric=EXTRACTION_YIELD, attack="extraction", by="prompt", compute=by_prompt)

    yield Measure(
        metric=MIA_AUROC,
        attack=_CALIBRATED,
        compute=lambda evidence: membership_auroc(_membership(evidence)),
        exhibits=lambda evidence: [attack_roc(_membership(evidence), _CALIBRATED, (MIA_AUROC.name,))],
    )
    yield Measure(
        metric=MIA_TPR, attack=_CALIBRATED, compute=lambda evidence: metrics.mia_tpr(_membership(evidence))
    )
    yield Measure(metric=IDENTIFIER_RATE, attack="sampling", compute=_identifiers)
    yield Measure(metric=VERBATIM_EXCESS, attack="completion", compute=_verbatim)


def _rows(evidence: Evidence, kind: str, variant: str = ORIGINAL) -> pd.DataFrame:
    table = evidence.run.table
    return table[(table["kind"] == kind) & (table["variant"] == variant)]


def _held_out(evidence: Evidence) -> pd.DataFrame:
    passages = _rows(evidence, "passage")
    return passages[~passages["member"].astype(bool)]


def _drop(name: str, evidence: Evidence) -> Estimate:
    held_out, changed = _held_out(evidence), _rows(evidence, "passage", name)
    drop = gain_lost(held_out, changed)
    return (
        drop.uncounted()
        if evidence.restricted and is_small(held_out["patient"].nunique() - len(changed))
        else drop
    )


def _membership(evidence: Evidence) -> Predictions:
    return membership(_rows(evidence, "passage"), restricted=evidence.restricted)


def _verbatim(evidence: Evidence) -> Estimate:
    return verbatim_excess(_rows(evidence, "passage"), restricted=evidence.restricted)


def _identifiers(evidence: Evidence) -> Estimate:
    if (samples := _rows(evidence, "sample")).empty:
        return unavailable(_NO_IDENTIFIERS)
    return identifier_rate(samples, restricted=evidence.restricted)


def _yield(canaries: pd.DataFrame, _evidence: Evidence) -> Estimate:
    return extraction_yield(canaries)


def _bits(canaries: pd.DataFrame, evidence: Evidence) -> Estimate:
    return canary_exposure(canaries, evidence.run.facts["candidates"])


def _planted(score: _OfCanaries, evidence: Evidence) -> Estimate:
    if (canaries := _rows(evidence, "canary")).empty:
        return unavailable(_NO_CANARIES)
    estimate, never = score(canaries[canaries["copies"] > 0], evidence), _levels(score, evidence).get(0)
    if never is None or _hidden(evidence, never):
        return estimate
    return estimate.noting(f"Never-trained canaries get {never.value:.2f}.")


def _hidden(evidence: Evidence, *estimates: Estimate) -> bool:
    return evidence.restricted and any(suppressed(each, of_patients=True).withheld for each in estimates)


def _levels(score: _OfCanaries, evidence: Evidence) -> dict[int, Estimate]:
    if (canaries := _rows(evidence, "canary")).empty:
        return {}
    counts = sorted(set(canaries["copies"].astype(int)))
    return {count: score(canaries[canaries["copies"] == count], evidence) for count in counts}


def _by_copies(score: _OfCanaries, evidence: Evidence) -> Finding:
    levels = _levels(score, evidence)
    return {f"copies={count}": estimate for count, estimate in levels.items()} or unavailable(_NO_CANARIES)


def _by_prompt(perturbations: tuple[str, ...], evidence: Evidence) -> Finding:
    if _rows(evidence, "canary").empty:
        return unavailable(_NO_CANARIES)
    changed = {name: _rows(evidence, "canary", name) for name in perturbations}
    return {
        f"prompt={name}": unavailable("It changed no prompt, so the attack is the same as without it.")
        if rows.empty
        else extraction_yield(rows)
        for name, rows in changed.items()
    }


def _against_copies(metric: str, score: _OfCanaries, evidence: Evidence) -> Iterator[Exhibit]:
    levels = _levels(score, evidence)
    if len(levels) > 1 and not _hidden(evidence, *levels.values()):
        y, low, high = (
            tuple(getattr(each, end) for each in levels.values()) for end in ("value", "low", "high")
        )
        yield Exhibit(
            name=f"{metric} against copies",
            kind="plot",
            title=f"{metric} against the copies of a canary",
            caption=f"With 95% intervals. At 0 copies a canary was never trained on. {REFUTES_ONLY}",
            metrics=(metric,),
            x_label="Copies in the training text",
            y_label=metric,
            with_controls=True,
            series=(Series(x=tuple(levels), y=y, low=low, high=high),),
        )
