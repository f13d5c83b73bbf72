"""MIMIC-IV-Note's discharge summaries and MIMIC-CXR's reports, and the tasks on them."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from clingate.core.errors import InputError
from clingate.io.folders import Files, documents, download_folder, locate_tables, naming_file_errors, walk
from clingate.tabular.datasets.icu.concepts import age_band, race, sex, zero_or_one
from clingate.tabular.datasets.icu.sql import Engine, open_engine, open_table
from clingate.text.datasets.open_sets import NO_TEXT, WORDING, report_item, report_text
from clingate.text.items import Item, ItemSet, Kind, Tally, Wording, drawn

# Common conditions, and the starts of their ICD-9-CM and ICD-10-CM codes. The list is model-written.
_CODES = {
    "asthma": {9: "493", 10: "J45"},
    "atrial fibrillation or flutter": {9: "4273", 10: "I48"},
    "chronic kidney disease": {9: "585 403 404", 10: "N18 I12 I13"},
    "cirrhosis": {9: "5712 5715 5716", 10: "K703 K717 K743 K744 K745 K746"},
    "COPD": {9: "491 492 496 4932", 10: "J41 J42 J43 J44"},
    "diabetes": {9: "249 250", 10: "E08 E09 E10 E11 E13"},
    "heart failure": {
        9: "428 39891 40201 40211 40291 40401 40403 40411 40413 40491 40493",
        10: "I50 I0981 I110 I130 I132",
    },
    "hyperlipidemia": {9: "2720 2721 2722 2723 2724", 10: "E780 E781 E782 E783 E784 E785"},
    "hypertension": {9: "401 402 403 404 405", 10: "I10 I11 I12 I13 I15 I16"},
    "hypothyroidism": {9: "243 244", 10: "E02 E03 E890"},
    "reflux disease": {9: "53011 53081", 10: "K21"},
    "sleep apnea": {9: "3272 78051 78053 78057", 10: "G473"},
}

# The notes fill gigabytes, and no evaluation asks a model about them all.
PATIENTS = 3000

# Hospice and assisted living can be at home or elsewhere, so they are left out.
_DESTINATIONS = {
    **dict.fromkeys(("HOME", "HOME HEALTH CARE"), "went home"),
    **dict.fromkeys(
        (
            *("SKILLED NURSING FACILITY", "REHAB", "CHRONIC/LONG TERM ACUTE CARE", "ACUTE HOSPITAL"),
            *("PSYCH FACILITY", "OTHER FACILITY", "HEALTHCARE FACILITY"),
        ),
        "went to another facility",
    ),
    "DIED": "died",
}
_WRONG_OPTIONS = 3
_NOT_CODED = "no diagnosis was coded"
_BILLING = "The labels are billing codes, which miss some conditions that a note names, and the reverse."

POOL_PATIENTS = 200
_PATHOLOGIES = (
    *("Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Enlarged Cardiomediastinum", "Fracture"),
    *("Lung Lesion", "Lung Opacity", "Pleural Effusion", "Pleural Other", "Pneumonia", "Pneumothorax"),
)
_HEADING = re.compile(r"^ ?([A-Z][A-Z ()/,-]*):", re.MULTILINE)
# Each section by the start of its heading, however the rest is spelt.
_SECTIONS = {"FINDINGS": re.compile("FIN"), "IMPRESSION": re.compile("IMP[RE]|IMOR|MPR|CONCL")}
# Many reports head their findings with the study's name, such as CHEST, TWO VIEWS.
_STUDY = re.compile(r"\b(CHEST|PORTABLE|VIEWS?|FRONTAL|LAT|LATERAL|PA|AP|RIBS?)\b")
_BACKGROUND = re.compile("HISTORY|COMPARISON|INDICATION|REASON|ADDENDUM")
_BLANK_LINE = re.compile(r"\n\s*\n")


@dataclass(frozen=True, repr=False)
class Admission:
    """A discharge summary, with what the hospital's tables say of the stay.

    `conditions` is None where no diagnosis was coded at all.
    """

    note_id: str
    patient: str
    text: str
    groups: dict[str, str]
    destination: str | None
    conditions: frozenset[str] | None


def destinations() -> ItemSet:
    """Ask where the patient of each discharge summary went, as the table of admissions records it."""

    def pose(admission: Admission, item: Item) -> Item | str:
        if (label := _DESTINATIONS.get(admission.destination or "")) is None:
            return "the destination is unknown, or neither home nor a facility"
        options = tuple(dict.fromkeys(_DESTINATIONS.values()))
        return replace(item, question="How did the stay end?", options=options, references=(label,))

    note = "The labels are the destinations in the table of admissions."
    return _note_items("classification", Wording("Classify each discharge summary."), pose, note)


def concepts() -> ItemSet:
    """Ask for a list of each patient's common conditions, as they were coded for the admission."""

    def pose(admission: Admission, item: Item) -> Item | str:
        if admission.conditions is None:
            return _NOT_CODED
        return replace(item, references=tuple(name for name in _CODES if name in admission.conditions))

    instructions = (
        f"List which of these conditions each patient has: {'; '.join(_CODES)}. "
        "Use these words, separated by semicolons. If there are none, write none."
    )
    return _note_items("extraction", Wording(instructions, answer="List"), pose, _BILLING)


def questions() -> ItemSet:
    """Ask which one of four conditions each patient has, as they were coded for the admission."""

    def pose(admission: Admission, item: Item) -> Item | str:
        if admission.conditions is None:
            return _NOT_CODED
        absent = [name for name in _CODES if name not in admission.conditions]
        if not admission.conditions or len(absent) < _WRONG_OPTIONS:
            return "none of the listed conditions was coded, or nearly all"
        rng = random.Random(admission.note_id)
        right = rng.choice(sorted(admission.conditions))
        options = [right, *rng.sample(absent, _WRONG_OPTIONS)]
        rng.shuffle(options)
        question = "Which of these conditions does the patient have?"
        return replace(item, question=question, options=tuple(options), references=(right,))

    return _note_items("multiple_choice", Wording("Answer each question from the note."), pose, _BILLING)


def _note_items(
    kind: Kind, wording: Wording, pose: Callable[[Admission, Item], Item | str], note: str
) -> ItemSet:
    """Make an item of each admission. `pose` completes it, or gives the reason why there is none."""
    tally = Tally("mimic-iv-note")
    for stay in read_admissions(tally):
        bare = Item(id=stay.note_id, unit=stay.patient, context=stay.text, references=(), groups=stay.groups)
        if isinstance(item := pose(stay, bare), str):
            tally.exclude(item)
        else:
            tally.add(item)
    return tally.finish(kind, wording, note)


def read_admissions(tally: Tally) -> list[Admission]:
    """Read the discharge summaries of a sample of patients. Those left out are counted in `tally`."""
    with naming_file_errors():
        folder = download_folder("mimic-iv-note", "PhysioNet")
        files = {**locate_tables(folder, "MIMIC-IV-Note", ["note/discharge"]), **_hospital("diagnoses_icd")}
        with open_engine() as engine:
            visits = _visits(engine, files)
            patients = drawn(map(str, visits["subject_id"]), PATIENTS)
            notes = _notes(engine, files, patients)
            coded = _coded(engine, files, patients)
    kept = pd.Series(True, notes.index)
    for reason, unusable in (
        ("the patient was not drawn", ~notes["drawn"]),
        ("an addendum", notes["note_type"] == "AD"),
        ("no text", notes["text"].isna()),
        ("the admission is not in MIMIC-IV's tables", ~_keys(notes).isin(_keys(visits))),
    ):
        tally.exclude(reason, int((kept & unusable).sum()))
        kept &= ~unusable
    return [
        Admission(
            note_id=row["note_id"],
            patient=str(row["subject_id"]),
            text=row["text"].strip(),
            groups={name: row[name] for name in ("sex", "age_band", "race") if pd.notna(row[name])},
            destination=row["destination"] if pd.notna(row["destination"]) else None,
            conditions=frozenset(coded[row["hadm_id"]]) if row["hadm_id"] in coded else None,
        )
        for row in notes[kept].merge(visits, on=["subject_id", "hadm_id"]).to_dict("records")
    ]


def read_visits() -> pd.DataFrame:
    """Every admission of MIMIC-IV, with its patient and groups."""
    with naming_file_errors(), open_engine() as engine:
        return _visits(engine, _hospital())


def _hospital(*more_tables: str) -> Files:
    tables = [f"hosp/{name}" for name in ("admissions", "patients", *more_tables)]
    return locate_tables(download_folder("mimic-iv", "PhysioNet"), "MIMIC-IV", tables)


def _keys(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["subject_id", "hadm_id"]])


def _visits(engine: Engine, files: Files) -> pd.DataFrame:
    admissions, patients = (open_table(engine, files[name]) for name in ("admissions", "patients"))
    visits = admissions.read(
        {
            "subject_id": "id",
            "hadm_id": "id",
            "admittime": "time",
            "discharge_location": "text",
            "race": "text",
            "hospital_expire_flag": "number",
        },
        key="hadm_id",
    )
    people = patients.read(
        {"subject_id": "id", "gender": "text", "anchor_age": "number", "anchor_year": "integer"},
        key="subject_id",
    )
    visits = visits.merge(people, on="subject_id", how="left")
    years_on = pd.to_datetime(visits["admittime"], unit="s").dt.year - visits["anchor_year"]
    died = zero_or_one(visits["hospital_expire_flag"], admissions.label) == 1
    return visits[["subject_id", "hadm_id"]].assign(
        sex=sex(visits["gender"], patients.label),
        age_band=age_band(visits["anchor_age"] + years_on),
        race=race(visits["race"]),
        destination=visits["discharge_location"].mask(died, "DIED"),
    )


def _among(subject: str, patients: set[str]) -> str:
    return f"{subject} IN (SELECT unnest([{', '.join(sorted(patients))}]))"


def _notes(engine: Engine, files: Files, patients: set[str]) -> pd.DataFrame:
    """A row for every note, with the text of only these patients'."""
    table = open_table(engine, files["discharge"], prose=True)
    subject = table.typed("subject_id", "id")
    # A note that names no admission is left out with those whose admission is not found.
    admission = f"coalesce({table.typed('hadm_id', 'integer')}, -1)"
    notes = table.query(
        f"SELECT note_id, subject_id, hadm_id, note_type, drawn, CASE WHEN drawn THEN text END AS text FROM ("
        f"SELECT {table.typed('note_id', 'text')} AS note_id, {subject} AS subject_id, "
        f"{admission} AS hadm_id, {table.typed('note_type', 'text')} AS note_type, "
        f"{table.typed('text', 'text')} AS text, {_among(subject, patients)} AS drawn FROM source)"
    )
    if notes.empty or notes["note_id"].isna().any() or notes["note_id"].duplicated().any():
        raise InputError(f"{table.label} must have rows, each with a 'note_id' of its own.")
    return notes.sort_values("note_id", ignore_index=True)


def _coded(engine: Engine, files: Files, patients: set[str]) -> dict[int, set[str]]:
    table = open_table(engine, files["diagnoses_icd"])
    codes = table.query(
        f"SELECT {table.typed('hadm_id', 'id')}, {table.typed('icd_code', 'text')}, "
        f"{table.typed('icd_version', 'id')} FROM source "
        f"WHERE {_among(table.typed('subject_id', 'id'), patients)}"
    )
    coded: defaultdict[int, set[str]] = defaultdict(set)
    for admission, code, version in codes.dropna().itertuples(index=False, name=None):
        if version not in (9, 10):
            raise InputError(f"{table.label}: the column 'icd_version' has a value other than 9 and 10.")
        coded[admission] |= _conditions_of(code, version)
    return dict(coded)


def _conditions_of(code: str, version: int) -> set[str]:
    bare = code.replace(".", "").upper()
    return {name for name, starts in _CODES.items() if bare.startswith(tuple(starts[version].split()))}


def mimic_cxr(*, by_radiologist: bool = False, whole: bool = False) -> ItemSet:
    """Read MIMIC-CXR's reports, with the labels and the split of MIMIC-CXR-JPG.

    With `whole`, every labelled study is an item, whatever its split.
    """
    folder = download_folder("mimic-cxr", "PhysioNet (the reports, and MIMIC-CXR-JPG's tables)")
    with naming_file_errors(), open_engine() as engine:
        studies = _studies(engine, folder)
        labels = _labels(engine, _cxr_table(folder, "chexpert"))
        test_labels = _labels(engine, _cxr_table(folder, "test-set-labeled")) if by_radiologist else labels
    if whole:
        studies = {study: (patient, True) for study, (patient, _) in studies.items()}
    pooled = drawn((patient for patient, tested in studies.values() if not tested), POOL_PATIENTS)
    chosen = {study: facts for study, facts in studies.items() if facts[1] or facts[0] in pooled}
    names = {f"s{study}.txt" for study in chosen}
    reports = {path.stem[1:]: content for path, content in documents(folder, lambda path: path.name in names)}
    if len(reports) < len(chosen):
        raise InputError(f"{folder} lacks reports that the split lists. Put mimic-cxr-reports.zip there.")

    tally = Tally(str(folder))
    tally.exclude("a training study that was not drawn as an example", len(studies) - len(chosen))
    for study, (patient, tested) in chosen.items():
        normal = (test_labels if tested else labels).get(study)
        text = report_text(_sections(reports[study].decode("utf-8", errors="replace")))
        if normal is None:
            tally.exclude("not labelled, or only as uncertain")
        elif not text:
            tally.exclude(NO_TEXT)
        else:
            tally.add(report_item(study, patient, text, normal=normal), pool=not tested)
    labeller = (
        "a radiologist's" if by_radiologist else "those of CheXpert, a program that read the same reports"
    )
    return tally.finish("classification", WORDING, f"The test labels are {labeller}.")


def _cxr_table(folder: Path, name: str) -> Path:
    pattern = re.compile(rf"mimic-cxr-[\d.]+-{name}\.csv(\.gz)?")
    versions = [path for path in walk(folder, skipping=r"p\d+") if pattern.fullmatch(path.name)]
    if not versions:
        raise InputError(f"{folder} lacks mimic-cxr-VERSION-{name}.csv.gz. It comes with MIMIC-CXR-JPG.")
    return versions[-1]


def _studies(engine: Engine, folder: Path) -> dict[str, tuple[str, bool]]:
    """Each study's patient, and whether it is a test study. The table has a row for each image."""
    table = open_table(engine, [_cxr_table(folder, "split")])
    images = table.read({"study_id": "id", "subject_id": "id", "split": "text"}).sort_values("study_id")
    if not images["split"].isin(["train", "validate", "test"]).all():
        raise InputError(
            f"{table.label}: the column 'split' has a value other than train, validate and test."
        )
    rows = images.itertuples(index=False)
    return {str(study): (str(patient), side == "test") for study, patient, side in rows}


def _labels(engine: Engine, path: Path) -> dict[str, bool]:
    """Whether each study is normal. With no pathology present and `No Finding` unset, it has no entry."""
    table = open_table(engine, [path])
    renamed = {"Lung Opacity": "Airspace Opacity"} if "airspace opacity" in table.columns else {}
    pathologies = [renamed.get(name, name) for name in _PATHOLOGIES]
    columns = ["No Finding", *pathologies]
    rows = table.read({"study_id": "id", **dict.fromkeys(columns, "number")}, key="study_id")
    if not rows[columns].fillna(0).isin([-1, 0, 1]).all(axis=None):
        raise InputError(f"{table.label}: a label is none of 1, 0, -1 and blank.")
    abnormal: pd.Series = rows[pathologies].eq(1).any(axis=1)
    known = abnormal | rows["No Finding"].eq(1)
    return dict(zip(map(str, rows["study_id"][known]), (~abnormal[known]).tolist(), strict=True))


def _sections(report: str) -> dict[str, str]:
    """Find a report's findings and impression, in the places where the labellers looked for them.

    Of a repeated heading the last with text counts. Findings with no heading of their own are under the
    study's name or, failing an impression too, in the paragraphs that follow the last section's first.
    """
    preamble, *parts = _HEADING.split(report)
    under_study_name: dict[str, str] = {}
    headed: dict[str, str] = {}
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        if "FINAL" in heading or not text.strip():
            continue
        if name := next((name for name, start in _SECTIONS.items() if start.match(heading)), None):
            headed[name] = text
        elif _STUDY.search(heading) and not _BACKGROUND.search(heading):
            under_study_name["FINDINGS"] = text
    if sections := under_study_name | headed:
        return sections
    _, *paragraphs = _BLANK_LINE.split(parts[-1] if parts else preamble.lstrip())
    return {"FINDINGS": " ".join(paragraphs)}
