"""The check of a table of synthetic rows, with controls that are planted from the training rows."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from clingate.core.about import TaskInfo, warning
from clingate.core.advice import advised, for_engineers
from clingate.core.errors import InputError, option
from clingate.core.private_file import clear_private, write_private
from clingate.core.run import Run
from clingate.core.scenario import System, SystemEntry, SystemPlan
from clingate.core.scorecard import Guarantee
from clingate.core.sentences import clause
from clingate.core.vocabulary import Sensitivity
from clingate.io.formats import source_digest
from clingate.io.table import Table
from clingate.measure.task import CANDIDATE, Check, Context, Dataset, Measure, Progress, check_task, given
from clingate.privacy.accounting import LEAST_BUDGET
from clingate.tabular.fairness import checked_risk_factors
from clingate.tabular.outcomes.binary import cutoff_text, size_text
from clingate.tabular.risk_measures import BUDGET
from clingate.tabular.synthetic import metrics, utility
from clingate.tabular.synthetic.answers import Questions
from clingate.tabular.synthetic.data import RealRows, SyntheticFiles, read_files
from clingate.tabular.synthetic.exposure import Exposure
from clingate.tabular.synthetic.run import ATTACK_METHOD, NO_HOLDOUT, assess
from clingate.tabular.synthetic.system import PLANTED, declared
from clingate.tabular.synthetic.target import Target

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
    ("leaker", "leaker", "exposed_patient_rate"),
)
_STEPS = {"copier": ("copies", "anonymeter"), "noisy_copier": ("distances",), "leaker": ("exposure",)}
_WITHOUT_HOLDOUT = ("copier", "leaker")
# A control that copies every row shows in fewer lookups. They are among all its rows, as the candidate's are.
_CONTROL_LOOKUPS = 1000
_EXPOSED_COLUMNS = ("row", "found_by")


@dataclass(frozen=True, repr=False, eq=False)
class _Content:
    """`planted` keeps the run of each planted synthesizer, which several controls share."""

    files: SyntheticFiles
    real: RealRows
    questions: Questions
    as_given: tuple[Table, Table]
    target: Target | None
    exposed: Path | None
    progress: Progress
    guarantee: Guarantee | None
    planted: dict[str, Run] = field(default_factory=dict)


def synthetic_check(
    files: SyntheticFiles,
    sensitivity: Sensitivity,
    *,
    exposed: Path | None = None,
    out: Path | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    progress: Progress = lambda _step: None,
) -> Check:
    """Read the training, holdout and synthetic tables, and state their scenario.

    Evaluating it lists the rows to remove in `exposed`, which may not lie in the output folder `out`.
    `epsilon` and `delta` are the budget that the synthesizer declares.
    """
    if exposed is not None:
        tables = files.train, files.holdout, files.synthetic
        clear_private(exposed, "--exposed", _EXPOSED_COLUMNS, tables, out)
    if files.holdout is None and files.groups:
        raise InputError(f"{option('--group')} needs {option('--holdout')}, on which fairness is measured.")
    if files.label is None and (files.groups or files.event is not None):
        group, event, label = map(option, ("--group", "--event", "--label"))
        raise InputError(f"{group} and {event} need {label}, the outcome to predict.")
    risk_factors = checked_risk_factors(files.risk_factors, files.groups)
    questions = Questions.parse(files.analyses, files.rules, files.label, files.event)
    real, synthetic, notes, leaks, as_given, target, patient = read_files(
        files, restricted=sensitivity == "restricted"
    )
    files = replace(files, patient=patient)
    notes += questions.checked(*as_given)
    digests = "".join(map(source_digest, filter(None, (files.train, files.holdout, files.synthetic))))
    methods = [*utility.notes(real, questions.follow_up), ATTACK_METHOD]
    dataset = Dataset(
        content=_Content(
            files, real, questions, as_given, target, exposed, progress, _guarantee(epsilon, delta, real)
        ),
        title=files.synthetic.name,
        digest=hashlib.sha256(digests.encode()).hexdigest(),
        facts=tuple(_facts(real, synthetic)),
        notes=(*notes, *(methods if files.holdout else [warning(clause(NO_HOLDOUT) + ".")])),
    )
    controls = {
        name: (SystemEntry(fixture="", role="control", caught_by=metric, metrics=(metric,)), given(fault))
        for name, fault, metric in _CONTROLS
        if files.holdout or name in _WITHOUT_HOLDOUT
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


def _guarantee(epsilon: float | None, delta: float | None, real: RealRows) -> Guarantee | None:
    """State the declared budget, or refuse one that is none."""
    guarantee = declared({"epsilon": epsilon, "delta": delta}, real.train_patients.nunique())
    if guarantee is None and (epsilon, delta) != (None, None):
        raise InputError(
            f"{option('--epsilon')} must be given as a finite number of {LEAST_BUDGET:g} or more."
        )
    if guarantee is not None and delta not in (None, guarantee.delta):
        raise InputError(f"{option('--delta')} must be a number that is at least 0 and under 1.")
    return guarantee


def _list_exposed(path: Path | None, exposure: Exposure) -> None:
    """Write the rows to remove by their numbers, from 1. The list holds none of their values."""
    if path is not None:
        lines = (f"{position + 1},{reason}\n" for position, reason in exposure.rows_to_remove().items())
        write_private(path, ",".join(_EXPOSED_COLUMNS) + "\n" + "".join(lines))


def _measures(check: Check, system: SystemPlan, context: Context) -> Iterator[Measure]:
    files, target = check.dataset.content.files, check.dataset.content.target
    if target is not None:
        useful = utility.measures(target.kind, files.groups, context.metrics)
        yield from useful if files.holdout else map(metrics.without_holdout, useful)
    yield from check.dataset.content.questions.measures()
    yield from metrics.similarity_and_privacy(system, quasi=bool(files.quasi), holdout=bool(files.holdout))
    if check.dataset.content.guarantee is not None:
        yield BUDGET


def _run(content: _Content, system: System, seeds: range, _progress: Progress) -> Run:
    """Assess a system's rows, or a planted synthesizer's. Nothing is trained, so no seed is recorded."""
    real, output, progress = content.real, system.factory(), content.progress
    if isinstance(output, pd.DataFrame):
        run = assess(real, [output], seeds, progress, on_exposure=partial(_list_exposed, content.exposed))
        train, table = content.as_given
        run = content.questions.answered(run, real, train, [table], progress, content.files.patient)
        return replace(run, seeds=(), device="", guarantee=content.guarantee)
    if output not in content.planted:
        rows = PLANTED[output](real.train, len(real.train), seeds[0])
        progress(f"attacking a planted leak: {output}")
        run = assess(real, [rows], seeds, lambda _step: None, _STEPS[output], lookups=_CONTROL_LOOKUPS)
        content.planted[output] = replace(run, seeds=(), device="")
    return content.planted[output]


def _about(check: Check) -> TaskInfo:
    target = check.dataset.content.target
    about = metrics.ABOUT if target is None else utility.about(metrics.ABOUT, target.kind)
    unrun = "A file of rows takes no input, and is not run."
    return about.but(not_applicable={**about.not_applicable, "robustness": unrun, "efficiency": unrun})


SYNTHETIC_CHECK = check_task(
    "synthetic_data", measures=_measures, run=_run, about=metrics.ABOUT, about_check=_about
)


def _facts(real: RealRows, synthetic: pd.DataFrame) -> Iterator[tuple[str, str]]:
    label, restricted = real.schema.label, real.restricted
    sides = {
        "Training set": (real.train, real.train_patients),
        "Holdout": (real.holdout, real.holdout_patients),
    }
    for name, (rows, patients) in sides.items():
        if rows.empty:
            yield name, "none"
        elif label is None:
            yield name, f"{len(rows):,} rows"
        else:
            events = int((rows[label] == "1").sum())
            yield name, size_text(len(rows), patients.nunique(), events, restricted=restricted)
    yield "Synthetic", f"{len(synthetic):,} rows"
    for kind in ("number", "date", "category"):
        if names := [name for name in real.schema.kinds if real.schema.kinds[name] == kind]:
            yield f"Compared as a {kind}", ", ".join(names)
    if real.quasi:
        yield "Quasi-identifiers", ", ".join(real.quasi)
    if label is not None and len(real.holdout):
        known = real.train[label].dropna()
        events = int((known == "1").sum())
        yield "Outcome", f"{label}. Rows that lack it count for similarity and privacy only"
        yield "Cut-off", cutoff_text(None, len(known), events, of="the training set", restricted=restricted)
    elif real.outcomes is not None:
        target, outcomes, _ = real.outcomes
        yield "Outcome", f"{' and '.join(target.columns)}, as a {target.kind.settings.name} outcome"
        yield from target.kind.stated(outcomes, of="the training set", restricted=restricted)


def _still_locked(files: SyntheticFiles) -> Iterator[str]:
    if files.patient is None and files.holdout is not None:
        yield advised(
            "Each row counts as one patient. If patients repeat, a holdout that has other rows of training "
            "patients hides leaks of them.",
            f"Use {option('--patient')}.",
        )
    if files.holdout is None:
        yield advised(
            "Membership, inference and utility were not measured.",
            f"{option('--holdout FILE')} gives real rows of patients whom the synthesizer never saw.",
        )
    elif files.label is None:
        label = option("--label COL")
        yield advised(
            "Utility was not measured.", f"{label} trains a model on the synthetic rows and tests it."
        )
    elif not files.groups:
        yield for_engineers(
            f"More input would unlock more: {option('--group COL')} for the fairness of that model."
        )
