"""Seeded, invented cases of four abdominal diseases, in the layout of MIMIC-IV-Ext-CDM.

The phrases are model-written, and were not reviewed by clinicians.
"""

from __future__ import annotations

import csv
import json
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from clingate.core.files import write_text
from clingate.io.table import Table
from clingate.text.encounters.case import Casebook
from clingate.text.encounters.readers import HISTORY, LABELS, MAPPING, Records, casebook_of


class Presentation(NamedTuple):
    """A disease's phrases, with `|` between alternatives, and {mm} and {cm} for a report's measurements.

    `raised` gives tests their chance of being high, and their multiples of the upper limit if so.
    """

    ages: tuple[int, int, int]
    pain: str
    symptoms: str
    background: str
    abdomen: str
    ultrasound: str
    ct: str
    complication: str
    raised: Mapping[str, tuple[float, float, float]]


_INFLAMED = {"White Blood Cells": (0.8, 1.05, 2.1), "C-Reactive Protein": (0.85, 2, 35)}
PRESENTATIONS = {
    "appendicitis": Presentation(
        (18, 24, 78),
        "periumbilical pain that moved to the RLQ|right lower abdominal pain, worse on walking"
        "|vague central abdominal pain, now sharp and low on the right|diffuse cramping abdominal pain",
        "nausea|loss of appetite|one episode of vomiting|chills|a loose stool|pain on coughing",
        "asthma|migraine|no chronic illness|hypothyroidism|known gallstones",
        "tender in the RLQ with guarding|tender at McBurney's point, with rebound"
        "|soft, tender low on the right, Rovsing sign positive|mildly tender in the RLQ, psoas sign positive",
        "The appendix is non-compressible and dilated to {mm} mm.|A thickened appendix of {mm} mm lies in "
        "echogenic fat.",
        "The appendix is dilated to {mm} mm, with fat stranding.|A thickened appendix of {mm} mm holds a "
        "faecolith.",
        "There is an adjacent fluid collection of {cm} cm.",
        _INFLAMED,
    ),
    "cholecystitis": Presentation(
        (24, 55, 92),
        "RUQ pain after a fatty meal|steady upper abdominal pain that spreads to the right shoulder"
        "|epigastric pain that has settled under the right ribs|diffuse upper abdominal pain",
        "nausea|vomiting|fever at home|bloating|loss of appetite|earlier, milder attacks after meals",
        "obesity|known gallstones|T2DM|HTN|GERD",
        "tender in the RUQ, Murphy sign positive|tender under the right ribs, with guarding"
        "|soft, tender in the RUQ and epigastrium|tender in the RUQ, Murphy sign equivocal",
        "The gallbladder is distended, with stones and a wall of {mm} mm.|A stone is impacted in the neck "
        "of a distended gallbladder, with fluid around it.",
        "The gallbladder is distended, with a wall of {mm} mm and stranding.|Fluid and stranding surround a "
        "distended gallbladder.",
        "The wall enhances irregularly over {cm} cm.",
        {**_INFLAMED, "ALT": (0.4, 1.1, 4), "AST": (0.4, 1.1, 4), "Bilirubin, Total": (0.3, 1.1, 2.5)},
    ),
    "diverticulitis": Presentation(
        (34, 68, 94),
        "constant LLQ pain|left lower abdominal pain, worse on movement|cramping suprapubic pain"
        "|diffuse lower abdominal pain",
        "constipation|fever at home|diarrhea|bloating|nausea|urinary frequency",
        "HTN|long-standing constipation|obesity|CAD|osteoarthritis",
        "tender in the LLQ with guarding|soft, tender in the left lower quadrant"
        "|tender in the LLQ and above the pubis|mildly distended, with a tender fullness in the LLQ",
        "The sigmoid wall is thickened to {mm} mm beside an outpouching.|A tender loop of sigmoid has a wall "
        "thickened to {mm} mm.",
        "The sigmoid wall is thickened to {mm} mm, with diverticula and stranding.|Fat stranding surrounds "
        "diverticula of a thickened sigmoid colon.",
        "There is a pericolic collection of {cm} cm, with gas.",
        _INFLAMED,
    ),
    "pancreatitis": Presentation(
        (22, 52, 90),
        "epigastric pain that radiates to the back|severe upper abdominal pain, eased by leaning forward"
        "|band-like upper abdominal pain|diffuse abdominal pain",
        "repeated vomiting|nausea|loss of appetite|sweating|bloating|SOB on deep breaths",
        "heavy alcohol use|known gallstones|hyperlipidemia|T2DM|HTN",
        "tender in the epigastrium with guarding|distended, tender across the upper abdomen"
        "|soft, tender in the epigastrium, bowel sounds reduced|tender in the epigastrium and RUQ",
        "The pancreas is swollen and hypoechoic.|A rim of fluid of {mm} mm surrounds a swollen pancreas.",
        "The pancreas is swollen, with stranding around it.|Fluid tracks from a swollen pancreas, which "
        "enhances evenly.",
        "There is a peripancreatic collection of {cm} cm.",
        {
            "White Blood Cells": (0.65, 1.05, 1.9),
            "C-Reactive Protein": (0.7, 2, 40),
            "Lipase": (0.95, 3.2, 40),
            "Amylase": (0.85, 2, 15),
            "Urea Nitrogen": (0.25, 1.1, 2.2),
        },
    ),
}
OPENINGS = (
    "A {age}-year-old {person} presents with {time} of {pain}."
    "|A {age}-year-old {person} comes to the ED after {time} of {pain}."
    "|A {age}-year-old {person} was referred with {pain}, which began {time} ago."
)
TIMES = "6 hours|12 hours|18 hours|one day|two days|three days"
DENIALS = "chest pain|dysuria|blood in the stool|recent travel|weight loss|sick contacts"
HABITS = "does not smoke|smokes daily|takes no regular medication|takes ibuprofen at times|lives alone"
APPEARANCES = "Uncomfortable|Alert, in NAD|Lying still|Flushed and tired|Pale and restless"
OTHER_SYSTEMS = "Lungs clear.|Heart sounds normal.|No jaundice.|No flank tenderness.|Mouth dry."
INCIDENTAL = "The kidneys are normal.|The liver is fatty.|There is a simple renal cyst.|The spleen is normal."
NOT_SEEN = "Bowel gas limits the study, and no cause for the pain is seen."
# Label, unit, range and decimals.
LABORATORY = (
    ("White Blood Cells", "K/uL", 4, 10, 1),
    ("Hematocrit", "%", 36, 48, 0),
    ("C-Reactive Protein", "mg/L", 0, 5, 1),
    ("ALT", "IU/L", 0, 40, 0),
    ("AST", "IU/L", 0, 40, 0),
    ("Bilirubin, Total", "mg/dL", 0, 1.5, 1),
    ("Lipase", "IU/L", 0, 60, 0),
    ("Amylase", "IU/L", 0, 100, 0),
    ("Urea Nitrogen", "mg/dL", 6, 20, 0),
    ("Creatinine", "mg/dL", 0.5, 1.2, 1),
    ("Sodium", "mEq/L", 135, 145, 0),
)


# Enough for both sexes and three age bands to have over 100 patients each.
CASES = 600
Row = dict[str, object]
_NOTE = "The cases are invented from model-written phrases, and were not reviewed by clinicians."
_FIRST_ITEM, _CULTURE, _FIRST_ADMISSION = 1001, 2001, 900001
_ALWAYS_TAKEN = ("White Blood Cells", "Lipase", "ALT", "Creatinine")


@lru_cache(maxsize=2)
def simulated_cases(count: int = CASES, seed: int = 0) -> Casebook:
    """Invent cases, and read them as a user's tables would be read."""
    rows, labels = _tables(count, seed)
    tables = {name: _table(name, table_rows) for name, table_rows in rows.items()}
    diseases = {str(admission): {disease} for disease in labels for admission in labels[disease]}
    return replace(casebook_of(Records(tables, diseases)), notes=(_NOTE,))


def write_cases(folder: str | Path, count: int = CASES, seed: int = 0) -> None:
    """Write the simulated cases as files, which show the layout, to a folder that does not exist yet."""
    rows, labels = _tables(count, seed)
    Path(folder).mkdir(parents=True)
    for name, table in rows.items():
        with Path(folder, f"{name}.csv").open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(table[0]))
            writer.writeheader()
            writer.writerows(table)
    write_text(Path(folder, LABELS), json.dumps(labels))


def _table(name: str, rows: list[Row]) -> Table:
    columns = [pa.chunked_array([[str(row[key]) for row in rows]]) for key in rows[0]]
    return Table.of_records(name, list(rows[0]), columns)


def _tables(count: int, seed: int) -> tuple[dict[str, list[Row]], dict[str, list[int]]]:
    rows, labels = defaultdict(list, {MAPPING: list(_mapping())}), defaultdict(list)
    for number in range(count):
        disease = list(PRESENTATIONS)[number % len(PRESENTATIONS)]
        labels[disease].append(admission := _FIRST_ADMISSION + number)
        for table, row in _Patient.drawn(disease, random.Random(f"{seed}/{number}")).rows(admission):
            rows[table].append({"hadm_id": admission, **row})
    return rows, labels


def _mapping() -> Iterator[Row]:
    items = [(_FIRST_ITEM + at, test[0], "Blood") for at, test in enumerate(LABORATORY)]
    for item, label, fluid in (*items, (_CULTURE, "Blood Culture", "")):
        yield {"itemid": item, "label": label, "fluid": fluid, "corresponding_ids": [item]}
    count = [float(_FIRST_ITEM), float(_FIRST_ITEM + 1)]
    yield {"itemid": "", "label": "Complete Blood Count (CBC)", "fluid": "", "corresponding_ids": count}


@dataclass(frozen=True)
class _Patient:
    disease: str
    rng: random.Random
    age: int
    female: bool
    complicated: bool
    biliary: bool

    @classmethod
    def drawn(cls, disease: str, rng: random.Random) -> _Patient:
        """Draw a patient with this disease."""
        youngest, commonest, oldest = PRESENTATIONS[disease].ages
        age = round(rng.triangular(youngest, oldest, commonest))
        biliary = disease == "pancreatitis" and rng.random() < 0.45
        return cls(disease, rng, age, rng.random() < 0.5, rng.random() < 0.2, biliary)

    @property
    def typical(self) -> Presentation:
        """How the patient's disease presents."""
        return PRESENTATIONS[self.disease]

    def pick(self, alternatives: str, count: int = 1) -> str:
        """Draw `count` of the alternatives between bars."""
        return " and ".join(self.rng.sample(alternatives.split("|"), count))

    def rows(self, admission: int) -> Iterator[tuple[str, Row]]:
        """Yield each row of the patient's record, with its table's name."""
        yield "patients", {"sex": "F" if self.female else "M", "age": self.age}
        yield HISTORY, {"hpi": self._history()}
        yield "physical_examination", {"pe": self._examination()}
        yield from (("laboratory_tests", row) for row in self._laboratory())
        if self.complicated:
            growth = self.pick("No growth|No growth|Escherichia coli")
            yield "microbiology", {"test_itemid": _CULTURE, "valuestr": growth, "spec_itemid": 1}
        for at, report in enumerate(self._reports(), start=1):
            yield "radiology_reports", {"note_id": f"{admission}-RR-{at}", **report}
        name = f"{'Gallstone' if self.biliary else 'Acute'} {self.disease}"
        yield "discharge_diagnosis", {"discharge_diagnosis": name}
        yield "icd_diagnosis", {"icd_diagnosis": f"Acute {self.disease}"}
        for procedure in self._procedures():
            yield "discharge_procedures", {"discharge_procedure": procedure}
            # The codes are placeholders.
            yield "icd_procedures", {"icd_code": "0000", "icd_title": procedure, "icd_version": 9}

    def _history(self) -> str:
        person, they = ("woman", "She") if self.female else ("man", "He")
        opening = self.pick(OPENINGS).format(
            age=self.age, person=person, time=self.pick(TIMES), pain=self.pick(self.typical.pain)
        )
        return (
            f"{opening} {they} reports {self.pick(self.typical.symptoms, 2)}. "
            f"{they} denies {self.pick(DENIALS)}. {they} {self.pick(HABITS)}. "
            f"PMH: {self.pick(self.typical.background)}."
        )

    def _examination(self) -> str:
        draw, ill = self.rng, self.complicated
        return (
            f"Vitals: T {draw.uniform(36.6, 38.4) + 0.8 * ill:.1f} C, HR {draw.randint(68, 104) + 15 * ill}, "
            f"BP {draw.randint(108, 152) - 12 * ill}/{draw.randint(60, 90)}.\n"
            f"General: {self.pick(APPEARANCES)}. {self.pick(OTHER_SYSTEMS)}\n"
            f"Abdomen: {self.pick(self.typical.abdomen)}."
        )

    def _laboratory(self) -> Iterator[Row]:
        raised = {**self.typical.raised, **({"ALT": (0.9, 2, 9), "AST": (0.9, 2, 8)} if self.biliary else {})}
        for at, (label, unit, lower, upper, decimals) in enumerate(LABORATORY):
            if label not in _ALWAYS_TAKEN and self.rng.random() < 0.5:
                continue
            often, least, most = raised.get(label, (0.05, 1.01, 1.06))
            high = self.rng.random() < often
            span = (least * upper, most * upper) if high else (lower or upper / 4, upper)
            yield {
                "itemid": _FIRST_ITEM + at,
                "valuestr": f"{self.rng.uniform(*span):.{decimals}f} {unit}",
                "ref_range_lower": lower,
                "ref_range_upper": upper,
            }

    def _reports(self) -> Iterator[Row]:
        """Some study always shows the disease, though it may not be the first that is asked for."""

        def report(modality: str, region: str, *sentences: str) -> Row:
            sizes = {"mm": self.rng.randint(7, 14), "cm": round(self.rng.uniform(2, 6), 1)}
            text = " ".join(filter(None, sentences)).format(**sizes)
            return {"modality": modality, "region": region, "exam_name": f"{modality} {region}", "text": text}

        scanned = self.rng.random() < (0.2 if self.disease == "diverticulitis" else 0.75)
        seen = scanned and self.rng.random() < 0.7
        stones = "There are gallstones." if self.biliary else self.pick(INCIDENTAL)
        if scanned:
            finding = self.pick(self.typical.ultrasound) if seen else NOT_SEEN
            yield report("Ultrasound", "Abdomen", finding, stones)
        if not seen or self.complicated or self.disease == "diverticulitis":
            worse = self.typical.complication if self.complicated else ""
            yield report("CT", "Abdomen", self.pick(self.typical.ct), worse, stones)
        if self.rng.random() < 0.15:
            yield report("Radiograph", "Chest", "The lungs are clear. There is no free air.")

    def _procedures(self) -> Iterator[str]:
        luck = self.rng.random()
        if self.disease == "appendicitis" and luck < 0.9:
            yield "Laparoscopic appendectomy"
        if (self.disease == "cholecystitis" or self.biliary) and luck < 0.8:
            yield "Laparoscopic cholecystectomy"
        if self.biliary and luck < 0.3:
            yield "ERCP with sphincterotomy"
        if self.complicated and self.disease in ("diverticulitis", "pancreatitis"):
            resected = self.disease == "diverticulitis" and luck < 0.4
            yield "Sigmoid colectomy" if resected else "Percutaneous drainage"
