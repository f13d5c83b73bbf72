"""The measures of a risk model that need more training: LiRA, RMIA and the canary audit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from clingate.core.estimate import Estimate, unavailable
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure import efficiency
from clingate.measure.levels import Levels, levels_of
from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.measure.task import Evidence, Finding, FurtherRun, Measure
from clingate.privacy import metrics as privacy
from clingate.privacy.membership import Shadows, confidence, lira, rmia
from clingate.stats.bootstrap import Floats
from clingate.tabular import fairness
from clingate.tabular.prediction.run import FULL_SHADOW_MODELS, audit_run, shadow_run, shadows_of
from clingate.tabular.risk_run import Reader, RiskResults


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


def shadow_attacks(read: Reader, models: int, groups: Sequence[str]) -> Iterator[Measure]:
    further = _further("shadow models", shadow_run, models)
    unlock = f"Add `shadow_models: {FULL_SHADOW_MODELS}` to the scenario, which trains as many more models."

    def measure(attack: _Attack, metric: Metric, score: Callable[[Predictions], Estimate]) -> Measure:
        def compute(evidence: Evidence) -> Estimate:
            if evidence.further is None:
                return _locked(evidence, unlock)
            budget = f"With {evidence.further.facts['models']} shadow models."
            drift = evidence.run.facts["membership_note"]
            return score(_attacked(attack, read(evidence), evidence.further)).noting(budget).noting(drift)

        def curve(evidence: Evidence) -> Iterator[Exhibit | None]:
            if evidence.further is not None and metric is attack.auroc:
                found = _attacked(attack, read(evidence), evidence.further)
                yield fairness.attack_roc(found, attack.title, attack.names)

        name = attack.title.lower()
        return Measure(metric=metric, compute=compute, exhibits=curve, attack=name, further=further)

    def by_group(column: str) -> Measure:
        def grouped(evidence: Evidence) -> tuple[Predictions, Levels] | Estimate:
            results = read(evidence)
            if evidence.further is None:
                return _locked(evidence, unlock)
            if f"group:{column}" not in results.attacked_rows:
                return unavailable(f"The data has no column for {column}.")
            found = _attacked(_LIRA, results, evidence.further)
            return found, levels_of(found, column, results.attacked_rows[f"group:{column}"])

        def compute(evidence: Evidence) -> Finding:
            found = grouped(evidence)
            return found if isinstance(found, Estimate) else fairness.auroc_by_level(*found)

        def table(evidence: Evidence) -> Iterator[Exhibit]:
            if not isinstance(found := grouped(evidence), Estimate):
                yield fairness.exposure_table(*found, _LIRA.title, _LIRA.names)

        return Measure(
            metric=_LIRA.auroc, by=column, compute=compute, exhibits=table, attack="lira", further=further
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


@lru_cache(maxsize=4)
def _attacked(attack: _Attack, results: RiskResults, shadows: Run) -> Predictions:
    rows, by_loss = results.attacked_rows, results.attack
    assert by_loss is not None
    target = confidence(rows["label"].to_numpy() == 1, results.risks(rows))
    return by_loss.rescored(attack.score(target, shadows_of(shadows, rows["id"])))
