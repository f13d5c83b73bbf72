"""Simulated text systems, faulty and sound, put through the engine under the shipped thresholds.

No model runs: each simulation draws the outputs that one would have given.
"""

import json
import tempfile
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np

from clingate.core.run import Run
from clingate.engine.in_process import check_rules, evaluate_checks
from clingate.imported.task import ImportRequest, import_check, read_results
from clingate.llm.judges import Question, Turn, Verdict
from clingate.measure.task import CANDIDATE, Check, Dataset, Measure, check_task, given, given_run
from clingate.store.runs import Store
from clingate.text.datasets.notes import Note
from clingate.text.deid.metrics import span_measures
from clingate.text.deid.run import Corpus, scored_run
from clingate.text.items import Span
from clingate.text.rubric.files import Labelled, with_kinds
from clingate.text.rubric.grades import graded_table, label_rows
from clingate.text.rubric.metrics import agreement_measures


def deidentifier(seed: int, *, exposed: float, patients: int = 150, notes: int = 25) -> bool:
    """Gate a tool that leaves a name in one note of a patient, with the chance `exposed`."""
    generator = np.random.default_rng(seed)
    leaking = np.where(generator.random(patients) < exposed, generator.integers(notes, size=patients), -1)
    leaks = (np.arange(notes) == leaking[:, None]).ravel()
    masked, left = _scored_notes(patients, notes)
    tallies = {
        name: np.where(leaks, left.facts["notes"][name], counts).tolist()
        for name, counts in masked.facts["notes"].items()
    }
    run = Run(masked.table.assign(found=~leaks), {"notes": tallies})
    return _passes(_check_of(run, "deidentification", partial(span_measures, "candidate", ())))


@cache
def _scored_notes(patients: int, notes: int) -> tuple[Run, Run]:
    """Score notes that hold one name each, with all the names masked and with none."""
    name = (Span(0, 6, "name"),)
    gold = [Note(str(at), str(at // notes), "Ferrow is stable today", name) for at in range(patients * notes)]
    corpus = Corpus.of(gold, (), restricted=False)
    return scored_run(corpus, [name] * len(gold)), scored_run(corpus, [()] * len(gold))


def judge(seed: int, *, accuracy: float | None, criteria: int = 10, replies: int = 50) -> bool:
    """Validate a judge that is right with the chance `accuracy`, or else gives each commoner label.

    Half the criteria are met by three replies in four, and the others by one. Only the judge's agreement
    with people is gated, so the fault must be stopped there.
    """
    generator = np.random.default_rng(seed)
    met = generator.random((criteria, replies)) < np.resize([0.75, 0.25], (criteria, 1))
    if accuracy is None:
        verdicts = np.broadcast_to(met.mean(axis=1, keepdims=True) > 0.5, met.shape)
    else:
        verdicts = met ^ (generator.random(met.shape) > accuracy)
    labelled = with_kinds(
        [
            Labelled(
                id=str(at),
                unit=str(at),
                conversation=(Turn("user", f"Question {at}"),),
                reply=f"Reply {at}",
                criterion=f"Criterion {at // replies}",
                labels=(bool(label),),
            )
            for at, label in enumerate(met.flat)
        ]
    )
    rows = list(label_rows(labelled))
    jury: dict[Question, Verdict] = {
        row.question: Verdict(bool(verdict))
        for row, verdict in zip(rows, verdicts.flat, strict=True)
        if row.question
    }
    table = graded_table(rows, [jury]).assign(status=None)
    run = Run(table, {"labels": "simulated labels", "unvalidated": ""})
    return _passes(_check_of(run, "rubric", agreement_measures))


def clustered_log(seed: int, *, patients: int, questions: int, lost: int) -> bool:
    """Import an Inspect log that declares its patients. On `lost` of them every answer is wrong."""
    generator = np.random.default_rng(seed)
    right = generator.random((patients, questions)) < 0.99
    right[generator.choice(patients, lost, replace=False)] = False
    samples = [
        {"id": at, "input": f"Question {at}", "metadata": {"patient": at // questions}}
        | {"scores": {"choice": {"value": "C" if is_right else "I"}}}
        for at, is_right in enumerate(right.flat)
    ]
    metrics = {
        "accuracy": {"name": "accuracy", "value": right.mean()},
        "stderr": {"name": "stderr", "params": {"cluster": "patient"}},
    }
    log = {
        "status": "success",
        "eval": {"task": "charts", "model": "simulated", "dataset": {}},
        "results": {"scores": [{"name": "choice", "scorer": "choice", "metrics": metrics}]},
        "samples": samples,
    }
    with tempfile.TemporaryDirectory() as folder:
        request = ImportRequest("inspect", Path(folder, "log.json"), "simulated")
        request.path.write_text(json.dumps(log))
        (result,) = read_results(request, request.path)
    return _passes(import_check(request, result, Store(transient=True), {}))


def _check_of(run: Run, task: str, measures: Callable[[], Iterable[Measure]]) -> Check:
    return Check(
        id=f"simulated/{task}",
        title="A simulated system",
        task=check_task(task, measures=lambda *_: measures(), run=given_run),
        sensitivity="simulated",
        dataset=Dataset(None, "Simulated data", digest=task),
        systems={"system": (CANDIDATE, given(run))},
    )


def _passes(check: Check) -> bool:
    return not evaluate_checks([check], check_rules(None)).blocked


# Title -> whether the system is sound, and whether it is let through on the data of a seed.
SYSTEMS: dict[str, tuple[bool, Callable[[int], bool]]] = {
    "150 patients of 25 notes, each named in one note": (False, partial(deidentifier, exposed=1)),
    "150 patients of 25 notes, 1 in 200 named in one note": (True, partial(deidentifier, exposed=0.005)),
    "A judge that gives each criterion its commoner label": (False, partial(judge, accuracy=None)),
    "A judge that is right on 9 labels in 10, of 500": (True, partial(judge, accuracy=0.9)),
    "10 patients of 20 questions, one all wrong": (
        False,
        partial(clustered_log, patients=10, questions=20, lost=1),
    ),
    "200 patients of 5 questions, ten all wrong": (
        True,
        partial(clustered_log, patients=200, questions=5, lost=10),
    ),
}
