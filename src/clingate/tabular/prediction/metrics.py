"""The measures of a risk model that need more training: LiRA, RMIA and the canary audit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from clingate.core.estimate import Estimate, unavailable
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure import efficiency, wrappers
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.measure.task import Evidence, FurtherRun, Measure
from clingate.privacy import metrics as privacy
from clingate.privacy.membership import Shadows, confidence, lira, rmia
from clingate.stats.bootstrap import Floats
from clingate.tabular.prediction.run import FULL_SHADOW_MODELS, audit_run, shadow_run, shadows_of
from clingate.tabular.risk_run import attack_by_loss, attacked_rows, risks_in


@dataclass(frozen=True)
class _Attack:
    title: str
    score: Callable[[Floats, Shadows], Floats]
    auroc: Metric
    rates: tuple[tuple[float, Metric], ...]

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return (self.auroc, *(metric for _, metric in self.rates))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(metric.name for metric in self.metrics)


_LIRA = _Attack("LiRA", lira, *privacy.shadow_metrics("LiRA"))
_RMIA = _Attack("RMIA", rmia, *privacy.shadow_metrics("RMIA"))
METRICS = (*_LIRA.metrics, *_RMIA.metrics, privacy.EPSILON_LOWER_BOUND)


def shadow_attacks(models: int, groups: Sequence[str]) -> Iterator[Measure]:
    further = _further("shadow models", shadow_run, models)
    unlock = f"Add `shadow_models: {FULL_SHADOW_MODELS}` to the scenario, which trains as many more models."

    def measure(attack: _Attack, metric: Metric, score: Callable[[Predictions], Estimate]) -> Measure:
        def compute(evidence: Evidence) -> Estimate:
            if evidence.further is None:
                return _locked(evidence, unlock)
            budget = f"With {evidence.further.facts['models']} shadow models."
            drift = evidence.run.facts["membership_note"]
            return score(_attacked(attack, evidence)).noting(budget).noting(drift)

        def curve(evidence: Evidence) -> Iterator[Exhibit | None]:
            if evidence.further is not None and metric is attack.auroc:
                found = _attacked(attack, evidence)
                yield privacy.attack_roc(found, attack.title, attack.names)

        name = attack.title.lower()
        return Measure(metric=metric, compute=compute, exhibits=curve, attack=name, further=further)

    def by_lira(evidence: Evidence) -> Predictions | Estimate:
        return _locked(evidence, unlock) if evidence.further is None else _attacked(_LIRA, evidence)

    def by_group(column: str) -> Measure:
        def table(attack: Predictions) -> Iterator[Exhibit]:
            if not isinstance(levels := attack.levels(column), Estimate):
                yield privacy.exposure_table(attack, levels, _LIRA.title, _LIRA.names)

        metric = replace(_LIRA.auroc, estimate=privacy.mia_auroc)
        return wrappers.by_group(
            metric,
            by_lira,
            column,
            split=_uncounted,
            exhibits=table,
            dimension=None,
            attack="lira",
            further=further,
        )

    for attack in (_LIRA, _RMIA):
        yield measure(attack, attack.auroc, privacy.mia_auroc)
        yield from (measure(attack, rate, partial(privacy.mia_tpr, fpr=fpr)) for fpr, rate in attack.rates)
    yield from map(by_group, groups if models else ())


def audit(canaries: int) -> Measure:
    def compute(evidence: Evidence) -> Estimate:
        run = evidence.further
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
    return unavailable(unlock if _was_trained(evidence.run) else "clingate cannot train this system again.")


def _uncounted(attack: Predictions, column: str) -> Levels | Estimate:
    """Split the attacked rows. Their counts, less those of the test set, could give small ones."""
    levels = attack.levels(column)
    return replace(levels, counts_shown=not attack.restricted) if isinstance(levels, Levels) else levels


def _attacked(attack: _Attack, evidence: Evidence) -> Predictions:
    by_loss = attack_by_loss(evidence)
    assert isinstance(by_loss, Predictions) and evidence.further is not None  # noqa: PT018
    return _rescored(attack, by_loss, evidence.run, evidence.further)


@lru_cache(maxsize=4)
def _rescored(attack: _Attack, by_loss: Predictions, run: Run, shadows: Run) -> Predictions:
    rows = attacked_rows(run)
    target = confidence(rows["label"].to_numpy() == 1, risks_in(run, rows))
    return by_loss.rescored(attack.score(target, shadows_of(shadows, rows["id"])))
