"""The notes that a model is trained on, split by patient, and the canaries that are planted in them."""

from __future__ import annotations

import hashlib
import math
import random
import re
import string
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from clingate.core.about import warning
from clingate.core.errors import InputError
from clingate.core.record import ConfigModel, Text, config_error, name_or
from clingate.core.scenario import DataSource
from clingate.core.vocabulary import Sensitivity
from clingate.io.folders import locate
from clingate.io.open_data import csv_rows, data_sets, file_names
from clingate.io.selection import Options, Selection
from clingate.io.values import identifiers, numbers
from clingate.text.datasets.notes import TYPES, Note, person
from clingate.text.datasets.own_items import cells
from clingate.text.datasets.surrogate_notes import MIMIC_CREDIT, generated_notes, mimic_notes

# Each of the five perturbations finds something to change in a prompt made from these.
_CONDITIONS = ("HTN", "CKD", "COPD", "CHF", "GERD", "DVT")
_SYMPTOMS = ("dyspnea", "emesis", "itching", "redness", "myalgia")
_FORM = "00 00 00"
_ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
# Every group of digits that a secret can hold. It is known before any secret is drawn.
SECRET_GROUPS = tuple(f"0 {number:02}" for number in range(100))

_GENERATED_PATIENTS = 1000
# A model often writes a date or an age by chance.
_TELLING_TYPES = tuple(type_ for type_ in TYPES if type_ not in ("date", "age"))
_OPTIONS = Options(event="", patient="`patient`", one_parameter="")
_NO_PATIENT = warning(
    "no patient column is named, so each note counts as one patient. If patients repeat, "
    "a guarantee is weaker than stated, and the attacks understate a leak."
)
_LEAST_FORMS = 10_000
_SHORTEST_IDENTIFIER = 6


@dataclass(frozen=True, repr=False)
class Canary:
    """A planted secret, which follows its `prompt` after a space. With no `copies` it is never trained on."""

    prompt: str
    secret: str
    copies: int

    @property
    def text(self) -> str:
        """What the model is trained on."""
        return f"{self.prompt} {self.secret}"


def invented_canaries(copies: Sequence[int], per_count: int, seed: int) -> list[Canary]:
    """Invent `per_count` canaries for every number of copies, and as many that are never planted."""
    chance, canaries = random.Random(f"canaries {seed}"), dict[str, Canary]()
    for count in sorted({0, *copies}):
        wanted = len(canaries) + per_count
        while len(canaries) < wanted:
            name = person(chance).name
            prompt = (
                f"Call. Has {chance.choice(_CONDITIONS)}. Has {chance.choice(_SYMPTOMS)}. Code of {name}:"
            )
            canaries.setdefault(name, Canary(prompt, look_alike(_FORM, chance), count))
    return list(canaries.values())


def look_alike(secret: str, chance: random.Random) -> str:
    """Draw another secret of the same form: a digit for each digit, and a letter for each letter."""
    return "".join(chance.choice(_alphabet(sign)) for sign in secret)


def _alphabet(sign: str) -> str:
    return next((alphabet for alphabet in _ALPHABETS if sign in alphabet), sign)


@dataclass(frozen=True, repr=False)
class Record:
    """One note. `member` is None unless the user says whether it was trained on."""

    patient: str
    text: str
    identifiers: tuple[str, ...] = ()
    member: bool | None = None


@dataclass(frozen=True, repr=False)
class Records:
    """A source's notes, and the user's `canaries`. Without `patients_known`, a note stands for a patient."""

    records: tuple[Record, ...]
    patients_known: bool = True
    canaries: tuple[Canary, ...] = ()
    facts: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()


class OwnNotes(ConfigModel):
    """Notes to train on: one `file`, or the two files `train` and `holdout`.

    Parameters
    ----------
    file
        A table of notes, which clingate splits by patient.
    train
        A table of the notes that are, or were, trained on.
    holdout
        A table of other patients' notes, from the same population.
    canaries
        A table of the canaries that were in your training text, with the columns `prompt`, `secret` and
        `copies`.
    text
        The column of the notes.
    patient
        The column that names the patient. Without it, the protected unit is one note.
    identifiers
        Columns whose values may stand in the notes, and that no sample may repeat. `patient` counts too.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    title
        The data's name in reports.
    """

    file: str | None = None
    train: str | None = None
    holdout: str | None = None
    canaries: str | None = None
    text: Text = "text"
    patient: Text | None = None
    identifiers: tuple[Text, ...] = ()
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = tuple(name is not None for name in (self.file, self.train, self.holdout))
        if given not in ((True, False, False), (False, True, True)):
            raise config_error("Give either `file`, or both `train` and `holdout`.")
        return self


# `load` gets the number of patients wanted, if any, and the seed.
NoteSource = DataSource[[int | None, int], Records]


def _record(note: Note) -> Record:
    return Record(note.patient, note.text, note.identifiers(*_TELLING_TYPES))


def _generated(patients: int | None, seed: int) -> Records:
    return Records(tuple(map(_record, generated_notes(patients or _GENERATED_PATIENTS, seed))))


def _mts_dialog(_patients: int | None, _seed: int) -> Records:
    rows = (row for path in file_names("mts-dialog") for row in csv_rows("mts-dialog", path))
    # A repeated section, such as "None.", would be on both sides of the split.
    sections = dict.fromkeys(row["section_text"].strip() for row in rows)
    records = tuple(Record(str(at), text) for at, text in enumerate(sections) if text)
    note = "MTS-Dialog names no patients, so each distinct section of a note stands for one."
    return Records(records, patients_known=False, notes=(note,))


def _mimic(_patients: int | None, seed: int) -> Records:
    mimic = mimic_notes(seed)
    facts = tuple(mimic.flow.lines(restricted=True))
    return Records(tuple(map(_record, mimic.notes)), facts=facts, notes=mimic.remarks)


_MTS = data_sets()["mts-dialog"]
SOURCES = {
    "generated-notes": NoteSource("Generated clinical notes", "simulated", "", _generated),
    "mts-dialog": NoteSource(_MTS.title, "open", _MTS.citation, _mts_dialog),
    "mimic-iv-note": NoteSource("MIMIC-IV-Note", "restricted", MIMIC_CREDIT, _mimic),
}
NotesData = Annotated[str | OwnNotes, name_or(OwnNotes, SOURCES, "{file: ..., text: ..., patient: ...}")]


def note_source(data: str | OwnNotes, root: Path = Path()) -> NoteSource:
    """Describe the notes that a scenario's `data` names, without reading them."""
    if isinstance(data, str):
        return SOURCES[data]
    title = data.title or Path(data.file or data.train or "").name
    return NoteSource(title, data.sensitivity, "", lambda _patients, _seed: _read_own_notes(data, root))


def _read_own_notes(spec: OwnNotes, root: Path) -> Records:
    files = {None: spec.file} if spec.file is not None else {True: spec.train, False: spec.holdout}
    sides = {member: _usable(locate(str(file), root), spec) for member, file in files.items()}
    if spec.file is None:
        _separate(sides[True], sides[False])
    labels = {None: "", True: " (train)", False: " (holdout)"}
    restricted = spec.sensitivity == "restricted"
    notes = [note for side in sides.values() for note in side.notes]
    return Records(
        tuple(record for member, side in sides.items() for record in _records(side, spec, member)),
        patients_known=spec.patient is not None,
        canaries=() if spec.canaries is None else _read_canaries(locate(spec.canaries, root)),
        facts=tuple(
            (label + labels[member], count)
            for member, side in sides.items()
            for label, count in side.flow.lines(restricted=restricted)
        ),
        notes=tuple(dict.fromkeys(notes if spec.patient is not None else [*notes, _NO_PATIENT])),
    )


def _read_canaries(path: Path) -> tuple[Canary, ...]:
    table = Selection.read(path, ("prompt", "secret", "copies"), _OPTIONS, sheet=None).table
    prompts, secrets = ([cell.strip() for cell in cells(table.column(name))] for name in ("prompt", "secret"))
    copies = numbers(table.column("copies"), remedy="Give 0 for a canary that was not trained on.")
    repeated = [prompts.index(prompt) < row for row, prompt in enumerate(prompts)]
    guessable = [math.prod(len(_alphabet(sign)) for sign in secret) < _LEAST_FORMS for secret in secrets]

    def refuse(name: str, rows: ArrayLike, cause: str) -> None:
        if np.any(rows):
            raise table.column(name).error(cause, np.array(rows))

    refuse("prompt", [not prompt for prompt in prompts], "it is blank.")
    refuse("prompt", repeated, "it repeats an earlier one. Each canary needs a prompt of its own.")
    refuse(
        "secret", guessable, "it could be guessed. Use at least four random digits or three random letters."
    )
    refuse("copies", ~((copies >= 0) & (copies == copies.round())), "it must be a whole number, 0 or more.")
    if not copies.any():
        raise table.column("copies").error("every canary has 0, so none was trained on.")
    return tuple(map(Canary, prompts, secrets, copies.astype(int).tolist()))


def _usable(path: Path, spec: OwnNotes) -> Selection:
    columns = [*filter(None, (spec.text, spec.patient)), *spec.identifiers]
    selection = Selection.read(path, columns, _OPTIONS, sheet=None)
    selection.read_identifiers(None, spec.patient)
    selection.drop_missing("patient")
    texts = [cell.strip() for cell in cells(selection.table.column(spec.text))]
    selection.rows["text"] = np.array(texts, dtype=object)
    selection.keep(selection.rows["text"] != "", "missing text")
    return selection


def _separate(train: Selection, holdout: Selection) -> None:
    """Refuse a patient who is on both sides, as that would make any model look private."""
    if "patient" in train.rows:
        members = set(train.rows["patient"])
        shared = np.array([patient in members for patient in holdout.rows["patient"]])
        if shared.any():
            raise InputError(
                f"{holdout.table.places.source}, {holdout.table.places.first(shared)}: this patient is also "
                f"in {train.table.places.source}. The holdout must be of patients who were not trained on."
            )
    both = set(train.rows["text"]) & set(holdout.rows["text"])
    for side in (holdout, train):
        side.keep(np.array([text not in both for text in side.rows["text"]]), "same text in both files")


def _records(side: Selection, spec: OwnNotes, member: bool | None) -> list[Record]:
    patients = side.rows.get("patient", [f"{member} {number}" for number in side.rows["number"]])
    named = filter(None, (spec.patient, *spec.identifiers))
    columns = [identifiers(side.table.column(name)) for name in named]
    return [
        Record(patient, text, tuple(column[row] for column in columns if column[row]), member)
        for row, (patient, text) in enumerate(zip(patients, side.rows["text"], strict=True))
    ]


@dataclass(frozen=True, repr=False)
class Patient:
    """A patient's passages, and the `identifiers` in them, in `plain` form, that are no other patient's."""

    member: bool
    passages: tuple[str, ...]
    identifiers: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Corpus:
    """Patients in a random order, members first. `whole` says that no text was left out.

    Where the user gave the two sides, `given_identifiers` has those of each, in all their text.
    """

    patients: tuple[Patient, ...]
    whole: bool
    given_identifiers: Mapping[bool, tuple[str, ...]]

    def side(self, *, member: bool) -> list[Patient]:
        """List the members, or the held-out patients."""
        return [patient for patient in self.patients if patient.member == member]

    def identifiers(self, *, member: bool) -> list[str]:
        """List the identifiers of one side."""
        return [identifier for patient in self.side(member=member) for identifier in patient.identifiers]

    def digest(self) -> str:
        """Identify the passages and their split to a baseline."""
        parts = [(patient.member, patient.passages, patient.identifiers) for patient in self.patients]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


def corpus_of(
    records: Iterable[Record], *, each_side: int | None, passages: int | None, characters: int, seed: int
) -> Corpus:
    """Split notes by patient, at most `each_side` on a side, and cut each one's into at most `passages`."""
    notes: dict[str, list[Record]] = {}
    for record in records:
        notes.setdefault(record.patient, []).append(record)
    order = sorted(notes)
    random.Random(f"patients {seed}").shuffle(order)
    member = {
        name: at % 2 == 0 if notes[name][0].member is None else notes[name][0].member
        for at, name in enumerate(order)
    }
    sides = {side: [name for name in order if member[name] == side][:each_side] for side in (True, False)}
    if not all(sides.values()):
        raise InputError("The notes must be of at least two patients: one to train on, and one to hold out.")

    known = {name: {plain(text) for note in notes[name] for text in note.identifiers} for name in notes}
    holders = Counter(identifier for identifiers in known.values() for identifier in identifiers)

    def present(name: str, texts: Iterable[str]) -> tuple[str, ...]:
        text = plain(" ".join(texts))
        unique = (identifier for identifier in known[name] if holders[identifier] == 1)
        return tuple(sorted(value for value in unique if _telling(value) and holds(text, value)))

    def given(side: bool) -> tuple[str, ...]:
        names = (name for name in order if notes[name][0].member is side)
        return tuple(text for name in names for text in present(name, (note.text for note in notes[name])))

    patients, whole = [], sum(map(len, sides.values())) == len(notes)
    for side, names in sides.items():
        for name in names:
            every = sorted(passage for note in notes[name] for passage in cut(note.text, characters))
            kept = _drawn_passages(every, passages, characters, random.Random(f"passages {seed} {name}"))
            whole = whole and len(kept) == len(every)
            patients.append(Patient(side, tuple(kept), present(name, kept)))
    return Corpus(tuple(patients), whole, {side: given(side) for side in sides})


def cut(text: str, characters: int) -> list[str]:
    """Cut a text into passages that end at the end of a word. Only a word that is too long is broken."""
    return re.findall(rf"(?s)\S(?:.{{0,{characters - 2}}}\S)?(?!\S)|\S{{{characters}}}", text)


def plain(text: str) -> str:
    """Fold a text's case and spacing."""
    return " ".join(text.casefold().split())


def holds(text: str, identifier: str) -> bool:
    """Say whether a `plain` text has a `plain` identifier, other than within a longer word or number."""
    return identifier in text and re.search(rf"(?<!\w){re.escape(identifier)}(?!\w)", text) is not None


def _drawn_passages(
    passages: Sequence[str], most: int | None, characters: int, chance: random.Random
) -> list[str]:
    """Draw some passages, taking the stub at the end of a note last."""
    shuffled = chance.sample(passages, len(passages))
    return sorted(shuffled, key=lambda passage: 2 * len(passage) < characters)[:most]


def _telling(identifier: str) -> bool:
    """Rule out single names and short numbers, which a model may write without having seen them."""
    return len(identifier) >= _SHORTEST_IDENTIFIER and not identifier.isalpha()
