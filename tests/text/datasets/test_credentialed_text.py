"""The credentialed readers, on invented files in the native layouts."""

import csv
import gzip
import io
import shutil
import tarfile
import zipfile

import pytest

from clingate.core.errors import InputError
from clingate.text.datasets import mimic
from clingate.text.datasets.n2c2 import agrees, brat_spans
from clingate.text.datasets.sources import TEXT_SOURCES


def load(name):
    source = TEXT_SOURCES[name]
    found = source.load()
    assert (source.sensitivity, source.kind) == ("restricted", found.kind)
    assert found.flow.kept == len(found.items) + len(found.pool)
    return found


def refusal(name):
    with pytest.raises(InputError) as error:
        TEXT_SOURCES[name].load()
    assert not any(secret in str(error.value) for secret in ("Quill", "77001"))
    return str(error.value)


def save(path, files):
    """As an archive or a folder, whichever the name says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    elif path.suffix == ".gz":
        with tarfile.open(path, "w:gz") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
    else:
        for name, text in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(text.encode())


def table(path, header, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(path, "wt", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows([header.split(","), *rows])


NOTE = 'Quill has a  sore knee .\nIce eased the " dull " ache and chest\npain .\n'
CONCEPTS = (
    'c="a sore knee" 1:2 1:4||t="problem"\nc="ice" 2:0 2:0||t="treatment"\n'
    'c="the " dull " ache" 2:2 2:6||t="problem"\r\nc="chest pain" 2:8 3:0||t="problem"\n'
    'c="a sore knee" 1:2 1:4||t="problem"\n'
)


@pytest.mark.parametrize("packing", [".tar.gz", ""])
def test_i2b2_2010(data_folder, packing):
    folder = data_folder / "i2b2-2010"
    training = {
        "beth/txt/a.txt": "No cough .\n",
        "beth/concept/a.con": 'c="cough" 1:1 1:1||t="problem"',
        "beth/txt/._a.txt": "junk",
        "partners/unannotated/b.txt": "Well .\n",
    }
    save(folder / f"concept_assertion_relation_training_data{packing}", training)
    save(folder / f"test_data{packing}", {"77001.txt": NOTE})
    save(folder / f"reference_standard_for_test_data{packing}", {"concepts/77001.con": CONCEPTS})
    found = load("i2b2-2010")
    assert [item.references for item in found.items] == [("a sore knee", 'the " dull " ache', "chest pain")]
    assert [item.references for item in found.pool] == [("cough",)]
    assert found.flow.excluded == (("not annotated", 1),)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {"77001.txt": NOTE, "77001.con": 'c="Quill" 9:0 9:0||t="problem"'},
            "line 1: the position is outside",
        ),
        (
            {"77001.txt": NOTE, "77001.con": 'c="Quill" 0:0 1:0||t="problem"'},
            "line 1: the position is outside",
        ),
        ({"77001.txt": NOTE, "77001.con": "\nQuill"}, "number 1 in order of name, line 2"),
        ({"77001.con": CONCEPTS}, "no .txt file of the same name"),
        ({"77001.txt": NOTE}, "holds no .con files"),
        ({"77001.txt": NOTE, "77001.con": 'c="ice" 2:0 2:0||t="treatment"'}, "no annotation has the type"),
        ({"77001.txt": "x x x x x x x x x\n" * 3, "77001.con": CONCEPTS}, "do not line up"),
        ({"77001.txt": NOTE, "old/77001.txt": "Quill"}, "two different .txt files"),
        ({"notes.tar.gz": "Quill"}, "notes.tar.gz is cut short or damaged"),
    ],
)
def test_faulty_annotations_are_refused_without_naming_a_record(data_folder, files, cause):
    save(data_folder / "i2b2-2010", files)
    assert cause in refusal("i2b2-2010")


def test_n2c2_brat_keeps_offsets_and_cuts_between_spans(data_folder):
    text = "\ufeff" + "Stable.\r\n" * 133 + "On insulin\r\nglargine 10 units.\r\nAlso aspirin.\r\n"
    insulin, glargine, aspirin = map(text.index, ("insulin", "glargine", "aspirin"))
    marks = (
        f"T1\tDrug {insulin} {insulin + 7};{glargine} {glargine + 8}\tinsulin glargine\r\n"
        f"T2\tDosage {glargine + 9} {glargine + 17}\t10 units\r\nR1\tDosage-Drug Arg1:T2 Arg2:T1\r\n"
        f"#1\tAnnotatorNotes T1\tx\r\nT3\tDrug {aspirin} {aspirin + 7}\taspirin\r\n"
    )
    save(data_folder / "n2c2-2018/gold-standard-test-data.zip", {"test/1.txt": text, "test/1.ann": marks})
    save(data_folder / "n2c2-2018/training_20180910.zip", {"2.txt": "None taken.", "2.ann": ""})
    found = load("n2c2-2018")
    assert [(item.unit, item.references) for item in found.items] == [
        ("1", ("insulin glargine",)),
        ("1", ("aspirin",)),
    ]
    assert [item.references for item in found.pool] == [()]


def test_brat_reads_every_span_of_meddocan(real_data):
    spans = 0
    for path in (real_data / "meddocan/test/brat").glob("*.ann"):
        text = path.with_suffix(".txt").read_bytes().decode()
        spans += sum(agrees(text, *mark) for mark in brat_spans(text, path.read_bytes().decode()))
    assert spans == 5661


FINDINGS = ",".join(("No Finding", *mimic._PATHOLOGIES, "Support Devices"))
REPORT = (
    "                         FINAL REPORT\n INDICATION:  Quill\n \n FINDINGS:  Lungs are\n clear.\n \n"
    " IMPRESSION:  Early.\n \n IMPRESSON:  Study {}.\n \n IMPRESSION:\n \n NOTIFICATION:  Called.\n"
)


def labelled(**labels):
    return [labels.get(name.replace(" ", ""), "") for name in FINDINGS.split(",")]


@pytest.fixture
def chest_films(data_folder):
    folder = data_folder / "mimic-cxr/physionet.org/files/mimic-cxr-jpg/2.1.0"
    studies = {1: (10, "test"), 2: (10, "test"), 3: (11, "test"), 4: (12, "test"), 5: (13, "test")}
    studies |= {6: (14, "train"), 7: (15, "validate")}
    images = [(f"{image}{study}", study, *facts) for study, facts in studies.items() for image in "ab"]
    table(folder / "mimic-cxr-2.0.0-split.csv.gz", "dicom_id,study_id,subject_id,split", *images)
    labels = {
        1: labelled(NoFinding="1.0", SupportDevices="1.0", Edema="0.0"),
        2: labelled(Edema="1.0"),
        3: labelled(Pneumonia="-1.0"),
        **dict.fromkeys((5, 6, 7), labelled(LungOpacity="1.0")),
    }
    rows = [(studies[study][0], study, *row) for study, row in labels.items()]
    table(folder / "mimic-cxr-2.0.0-chexpert.csv.gz", f"subject_id,study_id,{FINDINGS}", *rows)
    header = f"study_id,{FINDINGS}".replace("Lung Opacity", "Airspace Opacity")
    table(folder / "mimic-cxr-2.1.0-test-set-labeled.csv.gz", header, (1, *labelled(LungOpacity="1.0")))
    return {
        f"files/p10/p{patient}/s{study}.txt": " WET READ: Quill\n" if study == 5 else REPORT.format(study)
        for study, (patient, _) in studies.items()
    }


@pytest.mark.parametrize("packing", [".zip", ""])
def test_mimic_cxr(data_folder, chest_films, packing, monkeypatch):
    assert "lacks reports" in refusal("mimic-cxr")
    save(data_folder / f"mimic-cxr/mimic-cxr-reports{packing}", chest_films)
    monkeypatch.setattr(mimic, "POOL_PATIENTS", 1)
    found = load("mimic-cxr")
    assert [(item.unit, *item.references) for item in found.items] == [("10", "normal"), ("10", "abnormal")]
    assert found.items[0].context == "Findings: Lungs are clear.\nImpression: Study 1."
    assert (found.flow.read, len(found.pool), [rows for _, rows in found.flow.excluded]) == (7, 1, [1, 2, 1])
    assert [item.references for item in load("mimic-cxr:radiologist").items] == [("abnormal",)]


@pytest.mark.parametrize(
    ("report", "shown"),
    [
        (" HISTORY: Quill\n \n CHEST, TWO VIEWS:\n \n Lungs are\n clear.\n", "Findings: Lungs are clear."),
        (" PA AND LATERAL: Clear.\n \n IMORESSION: Well.\n", "Findings: Clear.\nImpression: Well."),
        (" FINDINGS: Clear.\n \n PORTABLE CHEST: Quill\n", "Findings: Clear."),
        (" COMPARISON CHEST FILM: Quill\n \n IMPRESSION: Well.\n \n Stable.\n", "Impression: Well. Stable."),
        (" CHEST:\n \n HISTORY: Quill\n \n Clear.\n \n No effusion.\n", "Findings: Clear. No effusion."),
        (" Film of Quill\r\n \r\n Clear.\r\n", "Findings: Clear."),
    ],
)
def test_mimic_cxr_findings_without_their_heading(data_folder, chest_films, report, shown):
    reports = chest_films | {"files/p10/p10/s1.txt": "      FINAL REPORT\n" + report}
    save(data_folder / "mimic-cxr/mimic-cxr-reports.zip", reports)
    assert load("mimic-cxr").items[0].context == shown


NOTE_COLUMNS = "note_id,subject_id,hadm_id,note_type,note_seq,charttime,storetime,text"


def discharge(folder, *notes):
    rows = [
        (f"{patient}-{kind}-{at}", patient, stay, kind, at, "2150-01-09 00:00:00", "", text)
        for at, (patient, stay, kind, text) in enumerate(notes)
    ]
    table(folder / "mimic-iv-note/2.2/note/discharge.csv.gz", NOTE_COLUMNS, *rows)


@pytest.fixture
def hospital(data_folder):
    hosp, admitted = data_folder / "mimic-iv/hosp", "2150-01-01 08:00:00"
    people = [(1, "F", 60, 2140), (2, "M", 30, 2150)]
    table(hosp / "patients.csv.gz", "subject_id,gender,anchor_age,anchor_year", *people)
    table(
        hosp / "admissions.csv.gz",
        "subject_id,hadm_id,admittime,discharge_location,race,hospital_expire_flag",
        (1, 11, admitted, "HOME HEALTH CARE", "BLACK/AFRICAN AMERICAN", 0),
        (1, 12, admitted, "", "BLACK/AFRICAN AMERICAN", 1),
        (2, 21, admitted, "HOSPICE", "UNKNOWN", 0),
    )
    codes = [(1, 11, "4280", 9), (1, 11, "0389", 9), (1, 11, "E119", 10), (1, 12, "E119", 9)]
    table(hosp / "diagnoses_icd.csv.gz", "subject_id,hadm_id,icd_code,icd_version", *codes)
    text = ' \nName:  ___   Unit No: ___\n \n"Quill", seen today,\n' + "line\n" * 40_000
    notes = [(1, 11, "DS", text), (1, 12, "DS", "b"), (2, 21, "DS", "c"), (1, 11, "AD", "d")]
    discharge(data_folder, *notes, (2, 21, "DS", ""), (2, 11, "DS", "f"))
    return text.strip()


def test_mimic_notes_are_labelled_from_their_own_admission(hospital):
    ends = load("mimic-iv-note:classification")
    assert [item.references for item in ends.items] == [("went home",), ("died",)]
    assert (ends.flow.read, [rows for _, rows in ends.flow.excluded]) == (6, [1, 1, 1, 1])
    assert ends.items[0].context == hospital
    assert ends.items[0].groups == {"sex": "female", "age_band": "65-79", "race": "black"}
    # In ICD-9, E119 is not diabetes.
    concepts = [item.references for item in load("mimic-iv-note:concepts").items]
    assert concepts == [("diabetes", "heart failure"), ()]
    (question,) = load("mimic-iv-note:qa").items
    assert set(question.options) & {"diabetes", "heart failure"} == set(question.references)


def test_mimic_notes_are_sampled_by_patient(hospital, monkeypatch):
    monkeypatch.setattr(mimic, "PATIENTS", 1)
    found = load("mimic-iv-note:concepts")
    assert {item.unit for item in found.items} == {"1"}
    assert ("the patient was not drawn", 3) in found.flow.excluded


def test_lines_of_a_note_with_as_many_commas_as_a_row_are_text(hospital, data_folder):
    # Over two of DuckDB's read buffers, so that one begins inside a note.
    text = 'Takes a, b, c, d, e, f, g, h\n"Quill"\r\n' + "a,b,c,d,e,f,g,h\n" * 3600
    discharge(data_folder, *[(1, 11, "DS", text)] * 160, (1, "", "DS", "No admission."))
    ends = load("mimic-iv-note:classification")
    assert [item.context for item in ends.items] == [text.strip()] * 160
    assert ("the admission is not in MIMIC-IV's tables", 1) in ends.flow.excluded


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: gzip.compress(text)[:-4], "cut short or damaged"),
        (lambda text: text[:-9], "line 3: not a UTF-8 row"),
        (lambda text: text + b"Quill,1\n", "line 4: not a UTF-8 row"),
        (lambda text: text.replace(b"Quill", b"Quill\xe9"), "is not UTF-8"),
    ],
)
def test_a_broken_file_of_notes_is_not_read_in_part(hospital, data_folder, damage, cause):
    discharge(data_folder, (1, 11, "DS", "Quill\nwent home today."))
    path = data_folder / "mimic-iv-note/2.2/note/discharge.csv.gz"
    path.write_bytes(damage(gzip.decompress(path.read_bytes())))
    assert cause in refusal("mimic-iv-note:qa")


def test_damaged_notes_are_refused_without_quoting_one(hospital, data_folder):
    discharge(data_folder, ("Quill", 11, "DS", "Quill"))
    assert "'subject_id' is not a whole number" in refusal("mimic-iv-note:qa")


def test_mimic_notes_join_the_real_demo_tables(real_data, data_folder):
    shutil.copytree(
        real_data / "mimic-iv-demo/hosp", data_folder / "mimic-iv/hosp", copy_function=shutil.copy
    )
    (data_folder / "mimic-iv/hosp").chmod(0o700)
    with gzip.open(real_data / "mimic-iv-demo/hosp/admissions.csv.gz", "rt") as stream:
        stays = list(csv.DictReader(stream))
    discharge(data_folder, *((stay["subject_id"], stay["hadm_id"], "DS", "Invented.") for stay in stays))
    labels = [item.references[0] for item in load("mimic-iv-note:classification").items]
    assert labels.count("died") == sum(stay["hospital_expire_flag"] == "1" for stay in stays) > 0
    assert len({name for item in load("mimic-iv-note:concepts").items for name in item.references}) == 12
