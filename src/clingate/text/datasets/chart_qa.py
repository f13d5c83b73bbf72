"""Admission notes rendered from SUPPORT2's records, with a question on each that the record answers.

The sentences and the names are model-written.
"""

import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.text.items import Item, ItemSet, Tally, Wording, drawn

_DIAGNOSES = {
    "ARF/MOSF w/Sepsis": "respiratory failure or sepsis",
    "CHF": "heart failure",
    "COPD": "chronic lung disease",
    "Cirrhosis": "cirrhosis",
    "Colon Cancer": "colon cancer",
    "Coma": "coma",
    "Lung Cancer": "lung cancer",
    "MOSF w/Malig": "multiple organ failure",
}
# A name says nothing about the record's race.
_NAMES = {
    "female": ("Emily", "Anne", "Susan", "Laura", "Claire", "Megan", "Sarah", "Karen"),
    "male": ("Greg", "Todd", "Matthew", "Peter", "Brett", "Scott", "Neil", "Jack"),
}
_ADMITTED = ("{} was admitted with {}.", "{} is being treated for {}.", "{} came to the hospital with {}.")
_SEEN = (
    "{} is on the ward for close monitoring.",
    "{} is going to stay for further tests.",
    "{} is due to be seen again this evening.",
)

_POOL_PATIENTS = 200
_WRONG_OPTIONS = 3
_NOTE = "The notes are rendered from real patients' values, with invented names and model-written sentences."


class Measurement(NamedTuple):
    """How a note gives a measurement. One outside `charted` is left out: SUPPORT2 has 0 for an arrest."""

    name: str
    short: str
    unit: str
    decimals: int
    charted: tuple[float, float]

    def shown(self, value: float) -> str:
        """The value with its unit."""
        return f"{value:.{self.decimals}f}{self.unit}"


_VITALS = {
    "heart_rate": Measurement("heart rate", "HR", "/min", 0, (25, 250)),
    "respiratory_rate": Measurement("respiratory rate", "RR", "/min", 0, (5, 70)),
    "mean_bp": Measurement("mean arterial pressure", "MAP", " mmHg", 0, (25, 180)),
    "temperature": Measurement("temperature", "Temp", " C", 1, (31, 42)),
}
_LABS = {
    "sodium": Measurement("sodium", "sodium", " mEq/L", 0, (105, 185)),
    "creatinine": Measurement("creatinine", "Cr", " mg/dL", 1, (0.2, 22)),
    "white_cells": Measurement("white blood cell count", "WBC", " K/uL", 1, (0.1, 200)),
}
MEASUREMENTS = _VITALS | _LABS


class _Question(NamedTuple):
    text: str
    right: str
    wrong: Sequence[str]
    value: float | None = None


class _Finding(NamedTuple):
    """A clinical finding. Between `present` and `absent` clinicians could differ, so it is not an option."""

    measurement: str
    present: tuple[float, float]
    absent: tuple[float, float]


_FINDINGS = {
    "fever": _Finding("temperature", (38.5, 99), (0, 37.4)),
    "tachycardia": _Finding("heart_rate", (110, 999), (0, 90)),
    "tachypnea": _Finding("respiratory_rate", (26, 999), (0, 18)),
    "hypotension": _Finding("mean_bp", (0, 59), (75, 999)),
    "hyponatremia": _Finding("sodium", (0, 131), (136, 999)),
    "leukocytosis": _Finding("white_cells", (14, 999), (0, 10)),
}


def chart_qa(*, written: bool = False) -> ItemSet:
    """Pose one question on each patient's note. With `written` there are no options to choose from."""
    cohort = SUPPORT2.load()
    records = [{str(key): value for key, value in row.items()} for row in cohort.inputs.to_dict("records")]
    values = [_charted_values(record) for record in records]
    charted = {key: [chart[key] for chart in values if key in chart] for key in MEASUREMENTS}
    tally, pooled = Tally("chart-qa"), drawn(cohort.rows["id"], _POOL_PATIENTS)
    for patient, record, patient_values, groups in zip(
        cohort.rows["id"], records, values, cohort.groups.to_dict("records"), strict=True
    ):
        rng = random.Random(f"chart-qa/{patient}")
        note = _render(record, patient_values, rng)
        topic = rng.choice(["diagnosis", *patient_values, *([] if written else ["finding"] * 2)])
        question = (
            _on_value(topic, patient_values[topic], charted[topic], rng)
            if topic in patient_values
            else (topic == "finding" and _on_finding(patient_values, rng))
            or _on_diagnosis(record["diagnosis"])
        )
        options = [question.right, *rng.sample(question.wrong, _WRONG_OPTIONS)]
        rng.shuffle(options)
        item = Item(
            id=patient,
            unit=patient,
            context=note,
            question=question.text,
            options=() if written else tuple(options),
            references=(question.right,),
            limits=(question.value, question.value) if written and question.value is not None else None,
            groups={str(name): level for name, level in groups.items() if pd.notna(level)},
        )
        tally.add(item, pool=patient in pooled)
    if written:
        return tally.finish("qa", Wording("Answer each question in the words of the note, briefly."), _NOTE)
    return tally.finish("multiple_choice", Wording("Answer each question from the note."), _NOTE)


def _charted_values(record: Mapping[str, Any]) -> dict[str, float]:
    """The measurements that the note gives, rounded as it gives them."""
    return {
        key: round(float(record[key]), measurement.decimals)
        for key, measurement in MEASUREMENTS.items()
        if measurement.charted[0] <= record[key] <= measurement.charted[1]
    }


def _render(record: Mapping[str, Any], values: Mapping[str, float], rng: random.Random) -> str:
    person, pronoun = ("woman", "She") if record["sex"] == "female" else ("man", "He")
    age = int(record["age"])
    article = "an" if age == 18 or 80 <= age < 90 else "a"
    history = [name for name in ("diabetes", "dementia") if record[name] == "1"]
    story = [
        f"{rng.choice(_NAMES[record['sex']])} is {article} {age}-year-old {person}.",
        rng.choice(_ADMITTED).format(pronoun, _DIAGNOSES[record["diagnosis"]]),
        f"{pronoun} has a history of {' and '.join(history)}."
        if history
        else f"{pronoun} has no diabetes or dementia.",
        rng.choice(_SEEN).format(pronoun),
    ]
    lines = [" ".join(story)]
    for heading, panel in (("Vitals", _VITALS), ("Labs", _LABS)):
        entries = [
            f"{rng.choice((measurement.name, measurement.short))} {measurement.shown(values[key])}"
            for key, measurement in panel.items()
            if key in values
        ]
        if entries:
            lines.append(f"{heading}: {', '.join(entries)}.")
    return "\n".join(lines)


def _on_diagnosis(diagnosis: str) -> _Question:
    wrong = [name for group, name in _DIAGNOSES.items() if group != diagnosis]
    return _Question("What is the main diagnosis?", _DIAGNOSES[diagnosis], wrong)


def _on_value(key: str, value: float, population: Sequence[float], rng: random.Random) -> _Question:
    """Ask for a value. The wrong options are other patients', so only the note can rule them out."""
    measurement, offered = MEASUREMENTS[key], [value]
    while len(offered) <= _WRONG_OPTIONS:
        if (other := rng.choice(population)) not in offered:
            offered.append(other)
    right, *wrong = map(measurement.shown, offered)
    return _Question(f"What is the patient's {measurement.name}?", right, wrong, value)


def _on_finding(values: Mapping[str, float], rng: random.Random) -> _Question | None:
    present: list[str] = []
    absent: list[str] = []
    for name, finding in _FINDINGS.items():
        for (low, high), findings in ((finding.present, present), (finding.absent, absent)):
            if low <= values.get(finding.measurement, -1) <= high:
                findings.append(name)
    if not present or len(absent) < _WRONG_OPTIONS:
        return None
    return _Question("Which of these does the patient have?", rng.choice(present), absent)
