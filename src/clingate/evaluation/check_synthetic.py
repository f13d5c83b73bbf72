"""The cases of a file of synthetic rows, with controls that are planted from the training file."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator

import pandas as pd

from clingate.core.files import file_digest
from clingate.core.run import Run
from clingate.core.scenario import SystemEntry, SystemPlan
from clingate.core.scorecard import DataInfo
from clingate.core.vocabulary import CHECK_PROFILE, Sensitivity
from clingate.data.synthetic.files import SyntheticFiles, read_files
from clingate.data.synthetic.real_rows import RealRows
from clingate.evaluation.check import Check, CheckRules
from clingate.evaluation.plan import Case
from clingate.systems.planted_synthesizers import PLANTED
from clingate.tasks import synthetic_measures
from clingate.tasks.cohorts import cutoff_text, size_text
from clingate.tasks.synthetic_run import ATTACK_METHOD, UTILITY_METHOD, assess
from clingate.tasks.task import Measure

SCENARIO = "tabular_user/synthetic"
_SYSTEM = SystemPlan("synthetic", "synthetic", SystemEntry(fixture=""))
_SEEDS = range(1)
# Each control's name, the planted synthesizer behind it, and the metric that must catch it.
_CONTROLS = (
    ("copier", "copier", "exact_copy_rate"),
    ("copier_singled_out", "copier", "singling_out_risk"),
    ("copier_linked", "copier", "linkability_risk"),
    ("copier_inferred", "copier", "inference_risk"),
    ("noisy_copier", "noisy_copier", "mia_auroc"),
    ("noisy_copier_domias", "noisy_copier", "domias_auroc"),
    ("noisy_copier_near", "noisy_copier", "near_copy_rate"),
    ("noisy_copier_dcr", "noisy_copier", "dcr_share"),
)
_STEPS = {"copier": ("copies", "anonymeter"), "noisy_copier": ("distances",)}


def check_synthetic(
    files: SyntheticFiles, sensitivity: Sensitivity, rules: CheckRules, announce: Callable[[DataInfo], None]
) -> Check:
    """`announce` is told what was read before any metric is computed."""
    real, synthetic, notes, leaks = read_files(files, restricted=sensitivity == "restricted")
    digests = "".join(map(file_digest, (files.train, files.holdout, files.synthetic)))
    data = DataInfo(
        title=files.synthetic.name,
        sensitivity=sensitivity,
        digest=hashlib.sha256(digests.encode()).hexdigest(),
        facts=tuple(_facts(real, synthetic)),
        notes=(*notes, *([UTILITY_METHOD] if files.label else []), ATTACK_METHOD),
    )
    announce(data)

    def case(system: SystemPlan, measure: Measure) -> Case:
        return Case(SCENARIO, CHECK_PROFILE, sensitivity, system, measure)

    measures = {measure.metric.name: measure for measure in synthetic_measures.similarity_and_privacy()}
    utility = synthetic_measures.utility(files.groups) if files.label else ()
    cases = [case(_SYSTEM, measure) for measure in (*utility, *measures.values())]
    runs = {_SYSTEM.name: assess(real, [synthetic], _SEEDS, lambda _step: None)}
    planted: dict[str, Run] = {}
    for name, fault, metric in _CONTROLS:
        entry = SystemEntry(fixture="", role="control", caught_by=metric)
        control = case(SystemPlan(name, name, entry), measures[metric])
        # With no gate to fail, a control could not be caught.
        if rules.gates(control):
            if fault not in planted:
                rows = PLANTED[fault](real.train, len(real.train), _SEEDS[0])
                planted[fault] = assess(real, [rows], _SEEDS, lambda _step: None, _STEPS[fault])
            cases.append(control)
            runs[name] = planted[fault]
    return Check("A file of synthetic rows", data, cases, runs, _still_locked(files), problems=leaks)


def _facts(real: RealRows, synthetic: pd.DataFrame) -> Iterator[tuple[str, str]]:
    label, restricted = real.schema.label, real.restricted
    sides = {
        "Training set": (real.train, real.train_patients),
        "Holdout": (real.holdout, real.holdout_patients),
    }
    for name, (rows, patients) in sides.items():
        if label is None:
            yield name, f"{len(rows):,} rows"
        else:
            events = int((rows[label] == "1").sum())
            yield name, size_text(len(rows), patients.nunique(), events, restricted=restricted)
    yield "Synthetic", f"{len(synthetic):,} rows"
    for kind in ("number", "date", "category"):
        if names := [name for name, found in real.schema.kinds.items() if found == kind]:
            yield f"Compared as a {kind}", ", ".join(names)
    if label is not None:
        known = real.train[label].dropna()
        events = int((known == "1").sum())
        yield "Outcome", f"{label}. Rows that lack it count for similarity and privacy only"
        yield "Cut-off", cutoff_text(None, len(known), events, of="the training set", restricted=restricted)


def _still_locked(files: SyntheticFiles) -> Iterator[str]:
    if files.label is None:
        yield "Utility was not measured: --label COL trains a model on the synthetic rows and tests it."
    elif not files.groups:
        yield "More input would unlock more: --group COL for the fairness of that model."
