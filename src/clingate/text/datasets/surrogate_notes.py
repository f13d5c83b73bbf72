"""Notes with invented identifiers at exact spans: generated ones, and MIMIC-IV-Note's summaries."""

from __future__ import annotations

import datetime
import random
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from clingate.core.about import warning
from clingate.core.disclosure import Flow
from clingate.core.errors import InputError
from clingate.text.datasets import notes as surrogates
from clingate.text.datasets.mimic import read_admissions
from clingate.text.datasets.notes import GENDERS, TYPES, Identifier, Note, NoteSet, Person, name_of, person
from clingate.text.items import Tally


class _Part(NamedTuple):
    """A paragraph of a kind of note, which has between the least and the most of these sentences."""

    heading: str
    sentences: tuple[str, ...]
    least: int = 1
    most: int = 1


# All the sentences are model-written. First, a problem with its symptom and its treatment.
_PROBLEMS = (
    ("heart failure", "shortness of breath", "furosemide 40 mg daily"),
    ("pneumonia", "a productive cough", "ceftriaxone 1 g every 24 hours"),
    ("atrial fibrillation", "palpitations", "apixaban 5 mg twice daily"),
    ("Crohn's disease", "abdominal pain", "budesonide 9 mg daily"),
    ("Parkinson's disease", "a worsening tremor", "carbidopa-levodopa 25/100 three times daily"),
    ("type 2 diabetes", "thirst and fatigue", "metformin 1000 mg twice daily"),
    ("Graves disease", "weight loss", "methimazole 10 mg daily"),
    ("cellulitis", "a swollen leg", "cephalexin 500 mg four times daily"),
    ("chronic obstructive pulmonary disease", "wheezing", "prednisone 40 mg for 5 days"),
    ("Addison's disease", "dizziness on standing", "hydrocortisone 20 mg daily"),
)
_HEADERS = (
    "Patient: {name}   MRN: {medical_record}   DOB: {born}",
    "Name: {filed_name}\nRecord no. {medical_record}\nDate of service: {date}",
    "{hospital}\n{name} ({medical_record}), seen {date}",
    "RE: {name}, born {born}",
)
_OPENINGS = (
    "{title} {last} is a {age}-year-old {person} who presents with {symptom}.",
    "{first} is a {age} year old {person} with a history of {problem}.",
    "{name}, aged {age}, came to the emergency department on {date} because of {symptom}.",
    "This {age} yo {person} was transferred from {hospital} with {symptom}.",
)
_STORY = (
    "{He} has had {symptom} for about {few} days.",
    "{He} denies chest pain, fever and vomiting.",
    "Symptoms began on {earlier} while {he} was visiting family in {city}.",
    "{His} {relation}, {relative}, noticed that {he} was not eating.",
    "{He} was last seen by Dr. {doctor_last} on {earlier}.",
    "{He} does not smoke and is unable to climb stairs without rest.",
    "There is a family history of Huntington disease and high blood pressure.",
    "{He} had a Nissen fundoplication and a Whipple procedure many years ago.",
    "{He} lives alone at {street} in {city}.",
    "{He} was the driver of a car, plate {vehicle}, that left the road at low speed.",
)
_FINDINGS = (
    "BP {pressure}, HR {pulse}, RR 18, SpO2 96% on room air.",
    "Sodium {sodium}, potassium 4.1, creatinine {creatinine} mg/dL, platelets 212000.",
    "Murphy sign is negative and Babinski reflexes are absent.",
    "Glasgow Coma Scale is 15. Strength is 5/5 throughout.",
    "Pain is rated {few}/10. A 2/6 systolic murmur is heard.",
    "A Foley catheter drained 1200 mL overnight.",
    "The lungs are clear and the abdomen is soft.",
    "Wells score is 1.5 and the Braden score is 19.",
    "The pacemaker, serial number {device}, was checked and works normally.",
    "Specimen {other_id} showed no Reed-Sternberg cells.",
)
_PLANS = (
    "Start {treatment}.",
    "The findings are consistent with {problem}.",
    "Continue Tylenol 650 mg every 6 hours as needed.",
    "Give 1000 mL of Ringer's lactate and repeat the blood tests in the morning.",
    "{He} may return to work in {few} days and will avoid lifting.",
    "Follow up with Dr. {doctor} on {later}.",
    "We are going to arrange a Holter monitor and a Doppler study.",
    "{first} understands the plan and will call {phone} if things get worse.",
)
_OFFICE = (
    "Insurance member ID {health_plan}.",
    "Charges were posted to account {account}.",
    "SSN {ssn} was confirmed for the benefits form.",
    "Identity was checked against driver's license {license}.",
    "Records were faxed to {fax}.",
    "{He} prefers e-mail at {email}.",
    "The family posts updates at {url}.",
    "The video visit connected from {ip_address}.",
    "Fingerprint template {biometric} was enrolled at check-in.",
    "Mail goes to {street}, {city} {zip}.",
    "{He} is enrolled in a trial as participant {other_id}.",
    "Home monitor {device} was sent out.",
    "Parking was approved for vehicle {vehicle}.",
)
_SIGNATURES = (
    "Electronically signed by {doctor}, MD on {date}",
    "{doctor}, NP\nTel {phone}  Fax {fax}",
    "Dictated by Dr. {doctor_last}, license {license}",
    "Thank you,\n{doctor}",
)
_CALLS = (
    "{relative} called from {phone} about {his} {problem}.",
    "spoke with {first} on {date}, still has {symptom}.",
    "Left a message for {title} {last} at {phone}.",
)
_IMAGES = (
    "No focal consolidation or pleural effusion.",
    "Kerley B lines are present at both bases.",
    "A 12 x 8 mm nodule is unchanged since {earlier}.",
    "There is a healed Colles fracture and a small Baker cyst.",
    "The tip of the Swan-Ganz catheter is well placed.",
    "Findings were discussed with Dr. {doctor_last} at {phone}.",
)
_KINDS = {
    "discharge summary": (
        _Part("DISCHARGE SUMMARY\n", _HEADERS),
        _Part("History: ", _OPENINGS),
        _Part("", _STORY, 2, 6),
        _Part("Hospital course: ", _FINDINGS, 3, 7),
        _Part("Plan: ", _PLANS, 2, 5),
        _Part("", _OFFICE, 1, 4),
        _Part("", _SIGNATURES),
    ),
    "clinic note": (
        _Part("", _HEADERS),
        _Part("", _OPENINGS),
        _Part("", _STORY, 1, 3),
        _Part("Exam: ", _FINDINGS, 1, 3),
        _Part("Assessment and plan: ", _PLANS, 1, 3),
        _Part("", _SIGNATURES, 0, 1),
    ),
    "nursing note": (_Part("", _OPENINGS), _Part("", _FINDINGS, 2, 4), _Part("", _PLANS, 0, 2)),
    "telephone note": (_Part("", _CALLS), _Part("", _PLANS, 1, 2), _Part("", _OFFICE, 1, 3)),
    "radiology report": (
        _Part("", _HEADERS),
        _Part("", ("Accession {other_id}. Indication: {symptom}.", "INDICATION: {problem}.")),
        _Part("FINDINGS: ", _IMAGES, 2, 4),
        _Part("", _SIGNATURES),
    ),
    "case management note": (_Part("", _OPENINGS), _Part("", _STORY, 0, 2), _Part("", _OFFICE, 4, 7)),
}


Slots = dict[str, str | Identifier]
_OLDEST_UNPROTECTED = 89
_GENDERED_WORDS = {"female": ("she", "her", "Ms.", "woman"), "male": ("he", "his", "Mr.", "man")}


def generated_notes(patients: int, seed: int) -> list[Note]:
    """Invent one to three notes for each patient. More patients leave the earlier ones as they are."""
    notes = []
    for number in range(patients):
        chance = random.Random(f"notes {seed} {number}")
        patient, first_day = f"p{seed}-{number:04}", surrogates.some_day(chance)
        lasting = _of_patient(chance, first_day)
        for visit in range(chance.randint(1, 3)):
            kind = chance.choice(tuple(_KINDS))
            slots = lasting | _of_visit(chance, first_day + datetime.timedelta(21 * visit))
            segments = _segments(kind, slots, chance)
            notes.append(surrogates.assemble_note(f"{patient}-{visit + 1}", patient, kind, segments))
    return notes


def _segments(kind: str, slots: Slots, chance: random.Random) -> Iterator[str | Identifier]:
    paragraphs = [
        part.heading + " ".join(chance.sample(part.sentences, count))
        for part in _KINDS[kind]
        if (count := chance.randint(part.least, part.most))
    ]
    for plain, slot, _, _ in string.Formatter().parse("\n".join(paragraphs)):
        yield plain
        if slot:
            yield slots[slot]


def _date(day: datetime.date, chance: random.Random) -> Identifier:
    return Identifier(surrogates.written_date(day, chance), "date")


def _of_patient(chance: random.Random, first_day: datetime.date) -> Slots:
    patient = person(chance)
    relative = person(chance, origin=patient.origin)._replace(last=patient.last)
    age = chance.randint(90, 103) if chance.random() < 0.2 else chance.randint(19, _OLDEST_UNPROTECTED)
    born = first_day - datetime.timedelta(int(age * 365.25) + chance.randint(2, 300))
    he, his, title, noun = _GENDERED_WORDS[patient.gender]
    return {
        **{type_: surrogates.surrogate(type_, chance) for type_ in TYPES},
        **dict(zip(("problem", "symptom", "treatment"), chance.choice(_PROBLEMS), strict=True)),
        "he": he,
        "He": he.title(),
        "his": his,
        "His": his.title(),
        "title": title,
        "person": noun,
        "name": name_of(patient, patient.name),
        "filed_name": name_of(patient, f"{patient.last}, {patient.first}".upper()),
        "first": name_of(patient, patient.first),
        "last": name_of(patient, patient.last),
        "relative": name_of(relative, relative.name),
        "relation": "sister" if relative.gender == "female" else "brother",
        "age": Identifier(str(age), "age") if age > _OLDEST_UNPROTECTED else str(age),
        "born": _date(born, chance),
        "email": Identifier(surrogates.email(chance, patient), "email"),
        "street": Identifier(surrogates.street(chance), "location"),
        "city": Identifier(surrogates.city(chance), "location"),
        "zip": Identifier(f"{chance.randint(1001, 99499):05}", "location"),
    }


def _of_visit(chance: random.Random, day: datetime.date) -> Slots:
    doctor = person(chance)
    days = {"date": 0, "earlier": -chance.randint(2, 20), "later": chance.randint(7, 60)}
    return {
        **{slot: _date(day + datetime.timedelta(shift), chance) for slot, shift in days.items()},
        **{type_: surrogates.surrogate(type_, chance) for type_ in ("fax", "other_id")},
        "doctor": name_of(doctor, doctor.name),
        "doctor_last": name_of(doctor, doctor.last),
        "hospital": Identifier(surrogates.hospital(chance), "location"),
        "few": str(chance.randint(2, 9)),
        "pressure": f"{chance.randint(95, 175)}/{chance.randint(55, 94)}",
        "pulse": str(chance.randint(52, 118)),
        "sodium": str(chance.randint(128, 147)),
        "creatinine": f"{chance.uniform(0.6, 2.8):.1f}",
    }


MIMIC_CREDIT = "Johnson et al. 2023; PhysioNet credentialed access"
_SEMI_SYNTHETIC = warning(
    "these notes are semi-synthetic. The text is real, and the identifiers are invented ones put "
    "into those placeholders whose type the context shows. Real identifiers are more varied."
)
_CONTEXT = 30
# What a placeholder held, the words before it and the words after it. The first match decides.
_CUES = (
    ("patient", r"(?:^|\n)\s*name:\s*", ""),
    ("surname", r"\b(?:mr|mrs|ms|miss)\.?\s+", ""),
    ("doctor", r"\battending:\s*", ""),
    ("doctor_surname", r"\b(?:dr\.?|doctor)\s+", ""),
    ("medical_record", r"\b(?:unit no|mrn):?\s*", ""),
    ("born", r"\b(?:date of birth|dob):\s*", ""),
    ("years", "", r"[\s-]*(?:years?[\s-]old|y/?o\b|y\.o\.)"),
    ("date", r"\b(?:date:|on|since|until|dated)\s+", ""),
    ("date", "", r"\s+\d\d:\d\d"),
    ("fax", r"\bfax:?\s*", ""),
    ("phone", r"\b(?:phone|tel|telephone|call)(?: number)?:?\s*", ""),
    ("hospital", r"\b(?:(?:admitted|transferred|presented|discharged)\s+(?:to|from)|facility:)\s+", ""),
    ("city", r"\b(?:lives|lived|born)\s+in\s+", ""),
)


def mimic_notes(seed: int) -> NoteSet:
    """Read the discharge summaries of the language scenarios' patients, with invented identifiers."""
    tally = Tally("mimic-iv-note")
    notes = tuple(
        _with_surrogates(stay.note_id, stay.patient, stay.text, stay.groups.get("sex"), seed)
        for stay in read_admissions(tally)
    )
    if not notes:
        raise InputError(f"mimic-iv-note: no note is left ({'; '.join(tally.excluded)}).")
    flow = Flow(len(notes) + tally.excluded.total(), tuple(tally.excluded.items()))
    return NoteSet(notes, flow, (_SEMI_SYNTHETIC,))


def _with_surrogates(id_: str, patient: str, text: str, sex: str | None, seed: int) -> Note:
    """Fill a note's placeholders, with the same name, record number and birth date in all of a patient's.

    A placeholder does not say what it hid, and some hide headings or lab values. One is filled only where
    the words beside it show its type.
    """
    of_patient, chance = random.Random(f"patient {seed} {patient}"), random.Random(f"note {seed} {id_}")
    owner = person(of_patient, sex if sex in GENDERS else None)
    years, day = of_patient.randint(19, 99), surrogates.some_day(of_patient)
    born = day - datetime.timedelta(int(years * 365.25) + 100)
    lasting: Slots = {
        "patient": name_of(owner, owner.name),
        "surname": name_of(owner, owner.last),
        "medical_record": surrogates.surrogate("medical_record", of_patient),
        "born": _date(born, of_patient),
        "years": Identifier(str(years), "age") if years >= 90 else str(years),
        "city": Identifier(surrogates.city(of_patient), "location"),
    }

    def segments() -> Iterator[str | Identifier]:
        copied = 0
        for blank in re.finditer(r"(?<!_)___(?!_)", text):
            if held := _placeholder_kind(text, *blank.span()):
                yield text[copied : blank.start()]
                yield lasting.get(held) or _identifier_of_visit(held, person(chance), day, chance)
                copied = blank.end()
        yield text[copied:]

    return surrogates.assemble_note(id_, patient, "discharge summary", segments())


def _placeholder_kind(text: str, start: int, end: int) -> str | None:
    before, after = text[max(start - _CONTEXT, 0) : start].lower(), text[end : end + _CONTEXT].lower()
    return next(
        (held for held, left, right in _CUES if re.match(right, after) and re.search(rf"{left}\Z", before)),
        None,
    )


def _identifier_of_visit(held: str, doctor: Person, day: datetime.date, chance: random.Random) -> Identifier:
    if held.startswith("doctor"):
        return name_of(doctor, doctor.name if held == "doctor" else doctor.last)
    if held == "date":
        return _date(day + datetime.timedelta(chance.randint(0, 90)), chance)
    if held == "hospital":
        return Identifier(surrogates.hospital(chance), "location")
    return surrogates.surrogate(held, chance)
