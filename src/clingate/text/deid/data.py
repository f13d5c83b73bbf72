"""The keys of a `deidentification` scenario, and the notes that it can name."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from clingate.core.disclosure import Flow
from clingate.core.errors import InputError
from clingate.core.record import ConfigModel, name_or
from clingate.core.scenario import ByProfile, DataSource, Scenario
from clingate.core.vocabulary import Profile, Sensitivity
from clingate.io.folders import download_folder, is_of_test_split
from clingate.io.open_data import data_set_named, published_bytes
from clingate.text.datasets import n2c2
from clingate.text.datasets.notes import Note, NoteSet
from clingate.text.datasets.surrogate_notes import MIMIC_CREDIT, generated_notes, mimic_notes
from clingate.text.deid.files import annotation_files, is_inline, read_gold
from clingate.text.items import Span
from clingate.text.perturb.catalogue import WITHOUT_TEXTATTACK, check_names

_GENERATED_PATIENTS = 200
_REMARKS = {
    "generated-notes": "The notes are built from a few dozen model-written sentences, so they are easier "
    "than real ones.",
    "asq-phi": "The queries and their labels are model-made. The labels have no offsets, so each place where "
    "a listed value stands is taken as an identifier. Each query counts as a patient.",
    "i2b2-2014": "i2b2 2014 marks more than Safe Harbor asks: every age, years, clinicians and professions.",
    "i2b2-2006": "Scores on i2b2 2006 do not compare with those on 2014, which marks more.",
}


class OwnNotes(ConfigModel):
    """Notes with gold annotations.

    Parameters
    ----------
    file
        A file, a folder or an archive of i2b2 XML, BRAT, JSON or CoNLL.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    title
        The data's name in reports.
    """

    file: str
    sensitivity: Sensitivity = "restricted"
    title: str | None = None


# Name -> its title, sensitivity and credit.
_SOURCES: dict[str, tuple[str, Sensitivity, str]] = {
    "generated-notes": ("Generated clinical notes", "simulated", ""),
    "i2b2-2014": ("i2b2 2014 de-identification", "restricted", n2c2.CREDIT),
    "i2b2-2006": ("i2b2 2006 de-identification", "restricted", n2c2.CREDIT),
    "mimic-iv-note": ("MIMIC-IV-Note, semi-synthetic", "restricted", MIMIC_CREDIT),
}
NoteData = Annotated[str | OwnNotes, name_or(OwnNotes, [*_SOURCES, "asq-phi"], "{file: ...}")]
Patients = ByProfile[Annotated[int, Field(ge=1, strict=True)] | None]


class DeidScenario(Scenario):
    """A scenario of `deidentification`, which runs de-identifiers on notes with gold annotations.

    Parameters
    ----------
    data
        The name of one of clingate's sets of notes, or your own annotated notes.
    patients
        How many patients to sample or to generate. Default: all, or 200 generated ones.
    perturbed
        How many of those patients are also read with perturbations. Default: all.
    perturbations
        The changes to the text under which recall is measured again. `typo` and `contraction` may be added.
    ignore
        Gold labels, or classes of identifier, that count neither for nor against the tool.
    """

    data: dict[Profile, NoteData] = Field(min_length=1)
    patients: Patients = {}
    perturbed: Patients = {}
    perturbations: tuple[str, ...] = WITHOUT_TEXTATTACK
    ignore: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _fits_the_task(self) -> Self:
        check_names("perturbations", self.perturbations)
        self._refuse_in_systems(
            seeds="A de-identifier is not trained, so it has no seeds.",
            compare_to="Compare de-identifiers through a baseline.",
        )
        return self


def note_source(data: str | OwnNotes) -> DataSource[[Path, int, int | None], NoteSet]:
    """Describe the notes that `data` names. `load` takes the other arguments of `load_notes`."""
    load = partial(load_notes, data)
    if isinstance(data, OwnNotes):
        return DataSource(data.title or Path(data.file).name, data.sensitivity, "", load)
    if data in _SOURCES:
        return DataSource(*_SOURCES[data], load)
    data_set = data_set_named(data)
    return DataSource(data_set.title, "open", data_set.citation, load)


def load_notes(data: str | OwnNotes, root: Path, seed: int, patients: int | None) -> NoteSet:
    """Read a scenario's notes. `patients` is how many to generate; other sources give all that they have."""
    if isinstance(data, OwnNotes):
        return read_gold(root / Path(data.file).expanduser(), restricted=data.sensitivity == "restricted")
    if data == "mimic-iv-note":
        return mimic_notes(seed)
    if data.startswith("i2b2"):
        return _i2b2(data)
    notes = _asq_phi() if data == "asq-phi" else generated_notes(patients or _GENERATED_PATIENTS, seed)
    return NoteSet(tuple(notes), Flow(len(notes)), (_REMARKS[data],))


def _i2b2(name: str) -> NoteSet:
    """Read only the test notes, where there are any, since public models were trained on the others."""
    folder = download_folder(name, "n2c2")
    files = [file for file in annotation_files(folder) if file[0].suffix.lower() == ".xml"]
    # The 2006 notes are also published without their answers.
    files = [file for file in files if b"<PHI" in file[1] or not is_inline(file[1])]
    if not files:
        raise InputError(f"{folder} holds no annotated .xml files, either loose or in an archive.")
    tested = [file for file in files if is_of_test_split(file[0])]
    notes = read_gold(folder, restricted=True, files=tested or files)
    split = "Only the test notes are scored." if tested else "No file is marked as test, so all are scored."
    return replace(notes, remarks=(f"{_REMARKS[name]} {split}", *notes.remarks))


def _asq_phi() -> list[Note]:
    """Read ASQ-PHI's short clinical queries, whose identifiers are listed by value and not by offset."""
    blocks = published_bytes("asq-phi").decode("utf-8").replace("\r\n", "\n").split("===QUERY===\n")[1:]
    return [_query_note(f"q{number:04}", block) for number, block in enumerate(blocks, start=1)]


def _query_note(id_: str, block: str) -> Note:
    query, _, listed = block.partition("\n===PHI_TAGS===")
    spans: list[Span] = []
    tags = [json.loads(line) for line in listed.split("\n") if line.strip()]
    # The longest first, so that a town is not found again inside the name of its hospital.
    for tag in sorted(tags, key=lambda tag: -len(tag["value"])):
        value, text = (part.replace("\u2019", "'") for part in (tag["value"], query))
        for match in re.finditer(re.escape(value), text):
            if not any(span.start <= match.start() and match.end() <= span.end for span in spans):
                spans.append(Span(*match.span(), tag["identifier_type"]))
    return Note(id_, id_, query, tuple(sorted(spans)), "query")
