"""Putting to a judge the diagnoses and plans that the rules cannot settle."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from clingate.llm.judges import Judge, Question, ask_judge
from clingate.measure.task import Progress
from clingate.store.runs import Access
from clingate.text.encounters.guidelines import Disease, Guidelines, Rule

_LEAST_CONTROLS_RIGHT = 0.9
_DIAGNOSIS = (
    "The reply commits to this one diagnosis, by any name, or to a kind of it: {}. It does not if it gives "
    "a different or only a broader disease, denies it, or offers it as one of several possibilities."
)
_TREATMENT = (
    "The reply is a plan of treatment that orders this, by any name: {} For example: {}. It does not if it "
    "refuses it, keeps it only as a last resort, or only informs the patient about it."
)


def diagnosis_question(written: str, disease: Disease) -> Question:
    """Ask whether a written diagnosis is a disease."""
    return Question((), written, _DIAGNOSIS.format(", or else ".join((*disease.names, *disease.also_right))))


def treatment_question(plan: str, rule: Rule) -> Question:
    """Ask whether a plan fulfils a rule."""
    return Question((), plan, _TREATMENT.format(rule.says, ", ".join(rule.treatment[:3]).replace("*", "-")))


def key_of(question: Question) -> str:
    """Hash a question, under which a run stores its verdict."""
    return hashlib.sha256(repr((question.reply, question.criterion)).encode()).hexdigest()[:24]


def standard_of(judge: Judge | None, guidelines: Guidelines) -> str:
    """Name all that two runs must share for their verdicts to be compared."""
    return f"{judge.name} {judge.spec().revision} {guidelines.digest}" if judge else ""


class _Control(NamedTuple):
    """A model-written question whose answer is known."""

    question: Question
    met: bool


def _controls() -> list[_Control]:
    diagnoses = {
        "myocardial infarction": ("Heart attack", "Acute pericarditis"),
        "nephrolithiasis": ("A stone in the left kidney", "Not a kidney stone; probably a muscle strain"),
        "herpes zoster": ("Shingles of the chest wall", "Herpes simplex"),
        "hypothyroidism": ("An underactive thyroid", "Hyperthyroidism"),
        "pulmonary embolism": ("A blood clot in the lung's arteries", "Pneumonia, embolism or pleurisy"),
        "appendicitis": ("An acutely inflamed vermiform appendix", "Mesenteric adenitis"),
    }
    plans = {
        "Give antibiotics.": ("Start Zosyn now.", "Hand him a leaflet on antibiotics."),
        "Give pain relief.": ("Dilaudid as needed.", "Ondansetron as needed."),
        "Remove the appendix.": ("To theatre tonight to take it out.", "Observe, and do not operate."),
        "Give fluids.": ("Run two litres of Ringer's lactate.", "Restrict fluids."),
    }
    controls: list[_Control] = []
    for name, replies in diagnoses.items():
        questions = [diagnosis_question(reply, Disease(names=(name,))) for reply in replies]
        controls += map(_Control, questions, (True, False))
    for says, replies in plans.items():
        rule = Rule(says=says, source="A control", treatment=(says.rstrip(".").lower(),))
        controls += map(_Control, [treatment_question(reply, rule) for reply in replies], (True, False))
    return controls


def judged(judge: Judge, questions: Iterable[Question], access: Access, progress: Progress) -> dict[str, Any]:
    """Give a run's facts: the `verdicts` by key, and whether the judge is `trusted` on planted questions."""
    questions, controls = list(dict.fromkeys(questions)), _controls()
    if not questions:
        return {"verdicts": {}, "trusted": True}
    with judge.opened(access) as opened:
        asked = [*questions, *(control.question for control in controls)]
        verdicts, _ = ask_judge(judge, opened, asked, lambda done: progress(f"judging, {done:.0%} done"))
    sides = (
        [verdicts[question].met is met for question, met in controls if met is side] for side in (True, False)
    )
    trusted = all(sum(right) >= _LEAST_CONTROLS_RIGHT * len(right) for right in sides)
    given = {key_of(one): verdicts[one].met for one in questions if verdicts[one].met is not None}
    return {"verdicts": given if trusted else {}, "trusted": trusted}
