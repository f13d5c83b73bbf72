"""The measures of a risk model that need more training: LiRA, RMIA and the canary audit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from clingate.core.advice import advised
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure import efficiency, wrappers
from clingate.measure.levels import Levels
from clingate.measure.predictions import Predictions
from clingate.measure.task import Evidence, FurtherRun, Measure
from clingate.privacy import metrics as privacy
from clingate.privacy.membership import lira, rmia
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.prediction.run import FULL_SHADOW_MODELS, audit_run, shadow_run, shadows_of
from clingate.tabular.risk_run import attack_by_loss, attacked_rows, risks_in

_LIRA = "LiRA"
_NO_TRAINING = "clingate cannot train this system again."
_SCORERS = {_LIRA: lira, "RMIA": rmia}
_SHADOW_METRICS = {attack: privacy.shadow_metrics(attack) for attack in _SCORERS}
METRICS = (*(metric for three in _SHADOW_METRICS.values() for metric in three), privacy.EPSILON_LOWER_BOUND)


def shadow_attacks(kind: OutcomeKind[Any], models: int, groups: Sequence[str]) -> Iterator[Measure]:
    """Measure LiRA and RMIA with so many shadow models, and LiRA within each group."""
    further = _further("shadow models", shadow_run, models)
    unlock = f"Add `shadow_models: {FULL_SHADOW_MODELS}` to the scenario, which trains as many more models."

    def read(attack: str, evidence: Evidence) -> Predictions | Estimate:
        if evidence.further is None:
            return _locked(evidence, unlock)
        return _shadow_attack(attack, kind, evidence.run, evidence.further, evidence.restricted)

    def note(evidence: Evidence) -> str:
        assert evidence.further is not None
        trained = evidence.further.facts["models"]
        return f"With {trained} shadow models. {evidence.run.facts['membership_note']}"

    for attack, metrics in _SHADOW_METRICS.items():
        yield from privacy.attack_measures(attack, metrics, partial(read, attack), note, further=further)
    for column in dict.fromkeys(groups) if models else ():
        yield wrappers.by_group(
            _SHADOW_METRICS[_LIRA][0],
            partial(read, _LIRA),
            column,
            split=_uncounted,
            exhibits=partial(_exposure, column),
            dimension=None,
            attack="lira",
            further=further,
        )


@lru_cache(maxsize=4)
def _shadow_attack(
    attack: str, kind: OutcomeKind[Any], run: Run, shadows: Run, restricted: bool
) -> Predictions | Estimate:
    if isinstance(by_loss := attack_by_loss(kind, Evidence(run, restricted)), Estimate):
        return by_loss
    rows = attacked_rows(run)
    target = kind.confidence(rows, risks_in(run, rows))
    return by_loss.rescored(_SCORERS[attack](target, shadows_of(shadows, rows["id"])))


def _uncounted(attack: Predictions, column: str) -> Levels | Estimate:
    """Split the attacked rows. Their counts, less those of the test set, could give small ones."""
    levels = attack.levels(column)
    return replace(levels, counts_shown=not attack.restricted) if isinstance(levels, Levels) else levels


def _exposure(column: str, attack: Predictions) -> Iterator[Exhibit]:
    if not isinstance(levels := attack.levels(column), Estimate):
        yield privacy.exposure_table(attack, levels, _LIRA, tuple(m.name for m in _SHADOW_METRICS[_LIRA]))


def audit(canaries: int) -> Measure:
    """Measure the lower bound on epsilon that one training with so many canaries shows."""

    def compute(evidence: Evidence) -> Estimate:
        run = evidence.further
        if run is None and canaries and (untested := evidence.run.guarantee):
            reason = (
                f"An audit was asked for, and cannot test the claim of {untested.claimed:g}. {_NO_TRAINING}"
            )
            return undefined(reason).updated(claimed=untested.claimed)
        if run is None:
            return _locked(evidence, "Add `canaries: 1000` to the scenario, which trains once or twice more.")
        included, scores = run.table["included"].to_numpy(), run.table["score"].to_numpy()
        claim = run.guarantee or evidence.run.guarantee
        return privacy.epsilon_lower_bound(included, scores, run.facts["canaries"], claim)

    return Measure(
        metric=privacy.EPSILON_LOWER_BOUND,
        compute=compute,
        attack="audit",
        variant=lambda evidence: evidence.further.facts["canaries"] if evidence.further else "",
        further=_further("audit", audit_run, canaries),
    )


def _further(name: str, run: Callable[..., Run], size: int) -> FurtherRun:
    return FurtherRun(name, partial(run, size), lambda first: size > 0 and _was_trained(first))


def _was_trained(run: Run) -> bool:
    return bool(run.facts[efficiency.TRAINING_SECONDS.name]) and not run.table["held_out"].all()


def _locked(evidence: Evidence, unlock: str) -> Estimate:
    return unavailable(advised("It was not run.", unlock) if _was_trained(evidence.run) else _NO_TRAINING)
