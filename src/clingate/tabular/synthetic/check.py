"""The check of a table of synthetic rows, with controls that are planted from the training rows."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from clingate.core.errors import InputError, option
from clingate.core.run import Run
from clingate.core.scenario import System, SystemEntry, SystemPlan
from clingate.core.vocabulary import Sensitivity
from clingate.io.formats import source_digest
from clingate.io.table import Table
from clingate.measure.task import CANDIDATE, Check, Context, Dataset, Measure, Progress, check_task, given
from clingate.tabular.fairness import checked_risk_factors
from clingate.tabular.outcomes.binary import cutoff_text, size_text
from clingate.tabular.synthetic import metrics, utility
from clingate.tabular.synthetic.answers import Questions
from clingate.tabular.synthetic.data import RealRows, SyntheticFiles, read_files
from clingate.tabular.synthetic.run import ATTACK_METHOD, assess
from clingate.tabular.synthetic.system import PLANTED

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


@dataclass(frozen=True, repr=False, eq=False)
class _Content:
    """`planted` keeps the run of each planted synthesizer, which several controls share."""

    files: SyntheticFiles
    real: RealRows
    questions: Questions
    as_given: tuple[Table, Table]
    planted: dict[str, Run] = field(default_factory=dict)


def synthetic_check(files: SyntheticFiles, sensitivity: Sensitivity) -> Check:
    """Read the training, holdout and synthetic tables, and state their scenario."""
    if files.label is None and (files.groups or files.event is not None):
        group, event, label = map(option, ("--group", "--event", "--label"))
        raise InputError(f"{group} and {event} need {label}, the outcome to predict.")
    risk_factors = checked_risk_factors(files.risk_factors, files.groups)
    questions = Questions.parse(files.analyses, files.rules, files.label, files.event)
    real, synthetic, notes, leaks, as_given = read_files(files, restricted=sensitivity == "restricted")
    notes += questions.checked(*as_given)
    digests = "".join(map(source_digest, (files.train, files.holdout, files.synthetic)))
    dataset = Dataset(
        content=_Content(files, real, questions, as_given),
        title=files.synthetic.name,
        digest=hashlib.sha256(digests.encode()).hexdigest(),
        facts=tuple(_facts(real, synthetic)),
        notes=(*notes, *([utility.UTILITY_METHOD] if files.label else []), ATTACK_METHOD),
    )
    controls = {
        name: (SystemEntry(fixture="", role="control", caught_by=metric, metrics=(metric,)), given(fault))
        for name, fault, metric in _CONTROLS
    }
    return Check(
        id="tabular_user/synthetic",
        title="A file of synthetic rows",
        task=SYNTHETIC_CHECK,
        sensitivity=sensitivity,
        dataset=dataset,
        systems={"synthetic": (CANDIDATE, given(synthetic)), **controls},
        notices=tuple(_still_locked(files)),
        problems=tuple(leaks),
        risk_factors=risk_factors,
    )


def _measures(check: Check, _system: SystemPlan, context: Context) -> Iterator[Measure]:
    files = check.dataset.content.files
    if files.label:
        yield from utility.measures(files.groups, context.metrics)
    yield from check.dataset.content.questions.measures()
    yield from metrics.similarity_and_privacy()


def _run(content: _Content, system: System, seeds: range, progress: Progress) -> Run:
    """Assess a system's rows, or a planted synthesizer's. Nothing is trained, so no seed is recorded."""
    real, output = content.real, system.factory()
    if isinstance(output, pd.DataFrame):
        run, (train, table) = assess(real, [output], seeds, progress), content.as_given
        run = content.questions.answered(run, real, train, [table], progress, content.files.patient)
        return replace(run, seeds=(), device="")
    if output not in content.planted:
        rows = PLANTED[output](real.train, len(real.train), seeds[0])
        content.planted[output] = replace(
            assess(real, [rows], seeds, progress, _STEPS[output]), seeds=(), device=""
        )
    return content.planted[output]


SYNTHETIC_CHECK = check_task("synthetic_data", measures=_measures, run=_run, about=metrics.ABOUT)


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
        if names := [name for name in real.schema.kinds if real.schema.kinds[name] == kind]:
            yield f"Compared as a {kind}", ", ".join(names)
    if label is not None:
        known = real.train[label].dropna()
        events = int((known == "1").sum())
        yield "Outcome", f"{label}. Rows that lack it count for similarity and privacy only"
        yield "Cut-off", cutoff_text(None, len(known), events, of="the training set", restricted=restricted)


def _still_locked(files: SyntheticFiles) -> Iterator[str]:
    if files.label is None:
        label = option("--label COL")
        yield f"Utility was not measured: {label} trains a model on the synthetic rows and tests it."
    elif not files.groups:
        yield f"More input would unlock more: {option('--group COL')} for the fairness of that model."
