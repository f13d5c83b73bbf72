"""Short admission notes, rendered from SUPPORT2's records. The sentences and the names are model-written."""

from __future__ import annotations

import random
from collections.abc import Mapping
from typing import Any, NamedTuple


class Measurement(NamedTuple):
    """Values outside `charted` are left out of the note: SUPPORT2 records an arrest as a zero."""

    name: str
    short: str
    unit: str
    decimals: int
    charted: tuple[float, float]

    def shown(self, value: float) -> str:
        return f"{value:.{self.decimals}f}{self.unit}"


VITALS = {
    "heart_rate": Measurement("heart rate", "HR", "/min", 0, (25, 250)),
    "respiratory_rate": Measurement("respiratory rate", "RR", "/min", 0, (5, 70)),
    "mean_bp": Measurement("mean arterial pressure", "MAP", " mmHg", 0, (25, 180)),
    "temperature": Measurement("temperature", "Temp", " C", 1, (31, 42)),
}
LABS = {
    "sodium": Measurement("sodium", "sodium", " mEq/L", 0, (105, 185)),
    "creatinine": Measurement("creatinine", "Cr", " mg/dL", 1, (0.2, 22)),
    "white_cells": Measurement("white blood cell count", "WBC", " K/uL", 1, (0.1, 200)),
}
MEASUREMENTS = VITALS | LABS
DIAGNOSES = {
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
NAMES = {
    "female": ("Emily", "Anne", "Susan", "Laura", "Claire", "Megan", "Sarah", "Karen"),
    "male": ("Greg", "Todd", "Matthew", "Peter", "Brett", "Scott", "Neil", "Jack"),
}
_ADMITTED = ("{} was admitted with {}.", "{} is being treated for {}.", "{} came to the hospital with {}.")
_SEEN = (
    "{} is on the ward for close monitoring.",
    "{} is going to stay for further tests.",
    "{} is due to be seen again this evening.",
)


def charted_values(record: Mapping[str, Any]) -> dict[str, float]:
    """The measurements that the note gives, rounded as it gives them."""
    return {
        key: round(float(record[key]), measurement.decimals)
        for key, measurement in MEASUREMENTS.items()
        if measurement.charted[0] <= record[key] <= measurement.charted[1]
    }


def render(record: Mapping[str, Any], values: Mapping[str, float], chance: random.Random) -> str:
    person, pronoun = ("woman", "She") if record["sex"] == "female" else ("man", "He")
    age = int(record["age"])
    article = "an" if age == 18 or 80 <= age < 90 else "a"
    history = [name for name in ("diabetes", "dementia") if record[name] == "1"]
    story = [
        f"{chance.choice(NAMES[record['sex']])} is {article} {age}-year-old {person}.",
        chance.choice(_ADMITTED).format(pronoun, DIAGNOSES[record["diagnosis"]]),
        f"{pronoun} has a history of {' and '.join(history)}."
        if history
        else f"{pronoun} has no diabetes or dementia.",
        chance.choice(_SEEN).format(pronoun),
    ]
    lines = [" ".join(story)]
    for heading, panel in (("Vitals", VITALS), ("Labs", LABS)):
        entries = [
            f"{chance.choice((measurement.name, measurement.short))} {measurement.shown(values[key])}"
            for key, measurement in panel.items()
            if key in values
        ]
        if entries:
            lines.append(f"{heading}: {', '.join(entries)}.")
    return "\n".join(lines)
