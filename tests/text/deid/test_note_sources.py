import gzip
import io
import json
import tarfile
import zipfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.core.about import warnings_in
from clingate.core.errors import InputError
from clingate.text.datasets.notes import TYPES, class_of
from clingate.text.datasets.surrogate_notes import generated_notes
from clingate.text.deid.data import load_notes
from clingate.text.deid.files import read_gold, read_predictions
from clingate.text.items import Span

XML = "<r><TEXT><![CDATA[\n\nSeen by Dr. Quill.]]></TEXT><TAGS>{}</TAGS></r>"
TAG = '<NAME start="14" end="19" text="Quill" TYPE="DOCTOR"/>'


def line(**changes):
    return json.dumps({"id": "a", "text": "Quill left", "spans": [{"start": 0, "end": 5}], **changes}) + "\n"


def folder_of(path, files):
    path.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_generated_notes_hold_every_class_with_decoys(notes):
    assert {span.type for note in notes for span in note.spans} == set(TYPES)
    assert set(Counter(note.patient for note in notes).values()) == {1, 2, 3}
    assert len({note.kind for note in notes}) == 6
    assert generated_notes(5, 0) == notes[: len(generated_notes(5, 0))] != generated_notes(5, 1)
    assert all(int(age) > 89 for note in notes for age in note.identifiers("age"))
    marked, text = (
        "|".join(each for note in notes for each in note.identifiers()),
        "".join(n.text for n in notes),
    )
    for decoy in ("Parkinson", "Foley", "650 mg", "5/5", "212000"):
        assert decoy in text
        assert decoy not in marked
    for sign in ("@example", "555"):
        assert text.count(sign) == marked.count(sign)


@settings(max_examples=15)
@given(st.text('a1 \n<>&]"\\é\u0301\xa0\u2028\ufeff中😀'), st.booleans())
def test_the_formats_agree_on_offsets(tmp_path_factory, before, marked):
    before = "\ufeff" * marked + before
    text, start, end = f"{before}Quill.", len(before), len(before) + 5
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    inline = f'{escaped[:-6]}<PHI TYPE="X">Quill</PHI>.'
    for files in (
        {"a.xml": f'<r><TEXT>{escaped}</TEXT><TAGS><X start="{start}" end="{end}"/></TAGS></r>'},
        {"a.xml": f'<r><RECORD ID="a"><TEXT>{inline}</TEXT></RECORD></r>'},
        {"a.txt": text, "a.ann": f"T1\tX {start} {end}\tQuill\r\n"},
        {"a.jsonl": line(text=text, spans=[{"start": start, "end": end, "type": "X"}])},
    ):
        (note,) = read_gold(folder_of(tmp_path_factory.mktemp("gold"), files), restricted=True).notes
        assert (note.id, note.text, note.spans) == ("a", text, (Span(start, end, "X"),))


BOMB = '<!DOCTYPE r [<!ENTITY a "Quill"><!ENTITY b "&a;&a;">]><r><TEXT>&b;</TEXT><TAGS/></r>'
SHIFTED = "".join(f"T{at}\tX {at} {at + 1}\tQuill\n" for at in range(3))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"Quill.xml": BOMB}, "file 1 .* XML entities"),
        ({"Quill.xml": BOMB.replace('"Quill"', 'SYSTEM "Quill.txt"')}, "XML entities"),
        ({"Quill.xml": BOMB.replace("<TEXT>&b;</TEXT><TAGS/>", '<RECORD ID="&b;"/>')}, "XML entities"),
        ({"Quill.xml": BOMB.encode("utf-16")}, "XML entities"),
        ({"Quill.xml": XML.format(f"</TAGS><TAGS>{TAG}")}, "one TAGS"),
        ({"a.xml": '<r><RECORD ID="a"><TEXT/><TEXT><PHI>Quill</PHI></TEXT></RECORD></r>'}, "one TEXT"),
        ({"a.ann": f"T1\tX 0 {'9' * 5000}\tQuill", "a.txt": "Quill"}, "line 1: this is not an id"),
        ({"Quill.xml": XML.format(TAG[1:])}, "loose text in TAGS"),
        ({"Quill.xml": "<r>\n<Quill></r>"}, "line 2: this is not well-formed"),
        ({"Quill.xml": "<r><TEXT>Quill</TEXT></r>"}, "TAGS"),
        ({"Quill.xml": XML.format('<CAD indicator="Quill"/>')}, "tag 1: 'start' and 'end'"),
        ({"Quill.xml": XML.format(TAG.replace("19", "99"))}, "span 1 is empty or outside"),
        ({"Quill.xml": XML.format(TAG), "Quill.ann": ""}, "both BRAT and XML"),
        ({"Quill.ann": ""}, "no .txt file"),
        ({"a.ann": "", "a.txt": "a", "Quill.txt": "Quill"}, "no .ann file"),
        ({"a.ann": "NAME 0 5 Quill", "a.txt": "Quill"}, "line 1: this is not a line of BRAT"),
        ({"a.ann": SHIFTED, "a.txt": "Mr. Quill"}, "most spans do not lie"),
        ({"a.ann": "", "a.txt": b"\nQuill\xe9"}, "line 2: this is not UTF-8"),
        ({"a.jsonl": line() + "Quill"}, "line 2: this is not one JSON object"),
        ({"a.jsonl": line(id="Quill") * 2}, "line 2: its id is also that of .*line 1"),
        ({"a.jsonl": line(spans=None)}, "'spans' is missing"),
        ({"a.jsonl": line(text=None)}, "needs its 'text'"),
        ({"a.jsonl": line(spans=[{"start": -1, "end": 5}])}, "span 1: 'start' and 'end'"),
        ({"a.jsonl": ""}, "holds no notes"),
        ({"Quill.csv": ""}, "is needed"),
    ],
)
def test_bad_gold_is_refused_without_quoting_it(tmp_path_factory, files, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_gold(folder_of(tmp_path_factory.mktemp("gold"), files), restricted=True)
    assert "Quill" not in str(caught.value)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (line(), "nothing for gold note number 2"),
        (line() + line(id="b") + line(id="c"), "line 3: no gold note has its id"),
        (line() + line(id="b", text="[NAME] left"), "line 2: its text is not that of the gold note"),
        (
            line() + line(id="b", text=None, spans=[{"start": 0, "end": 11}]),
            "line 2: span 1 is empty or outside",
        ),
    ],
)
def test_predictions_must_be_for_the_gold_notes(tmp_path, lines, cause):
    folder_of(tmp_path, {"gold.jsonl": line() + line(id="b"), "pred.jsonl": lines})
    with pytest.raises(InputError, match=cause):
        read_predictions(
            tmp_path / "pred.jsonl",
            read_gold(tmp_path / "gold.jsonl", restricted=True),
            restricted=True,
        )


def test_predictions_need_no_text_and_a_slip_is_reported(tmp_path):
    gold = read_gold(folder_of(tmp_path / "gold", {"a.jsonl": line()}), restricted=True)
    pred = folder_of(tmp_path / "pred", {"a.ann": "T1\tPER 0 5\tQuilt\n"})
    spans, (warning,) = read_predictions(pred, gold, restricted=True)
    assert spans == [(Span(0, 5, "PER"),)]
    assert warning.startswith("Warning: 1 to 10 of the predictions quote other text")


def test_gold_offsets_that_cut_words_are_pointed_out(tmp_path):
    folder_of(tmp_path, {"a.jsonl": line(text="A Quill left", spans=[{"start": 3, "end": 8}])})
    assert "inside a word" in read_gold(tmp_path, restricted=True).remarks[0]


def test_predictions_that_include_their_end_are_pointed_out(tmp_path):
    folder_of(tmp_path, {"gold.jsonl": line(), "pred.jsonl": line(spans=[{"start": 0, "end": 4}])})
    gold = read_gold(tmp_path / "gold.jsonl", restricted=True)
    assert "inside a word" in read_predictions(tmp_path / "pred.jsonl", gold, restricted=True)[1][0]


def test_the_pieces_of_a_brat_entity(tmp_path):
    entities = "T1\tX 0 3;9 14\tAnn Quill\nT2\tX 0 7;1 2\tAnn Lee"
    found = read_gold(folder_of(tmp_path, {"a.txt": "Ann Lee, Quill", "a.ann": entities}), restricted=True)
    assert found.notes[0].identifiers() == ("Ann", "Quill", "Ann Lee")
    assert all("name no patient" in warning for warning in warnings_in(found.remarks))


def test_a_trait_is_one_level_in_any_case(tmp_path):
    spans = [{"start": 0, "end": 5, "gender": gender} for gender in ("Female", "female")]
    (note,) = read_gold(folder_of(tmp_path, {"a.jsonl": line(spans=spans)}), restricted=True).notes
    assert {name.gender for name in note.names} == {"female"}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_brat_lines_may_end_in_any_way(tmp_path, end):
    folder_of(tmp_path, {"a.txt": "Ann\r\nQuill", "a.ann": f"T1\tX 0 3\tAnn{end}T2\tX 5 10\tQuill{end}"})
    assert read_gold(tmp_path / "a.ann", restricted=True).notes[0].identifiers() == ("Ann", "Quill")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    return tmp_path


def test_i2b2_2014_gives_its_test_notes_by_patient(data):
    folder = folder_of(data / "i2b2-2014", {})
    for archive, names in (
        ("latest-training-Set1", ["100-01"]),
        ("testing-PHI-Gold", ["110-01", "110-02", "111-01"]),
    ):
        with tarfile.open(folder / f"{archive}.tar.gz", "w:gz") as tar:
            for name, content in [*((f"{each}.xml", XML.format(TAG)) for each in names), ("README", "")]:
                member = tarfile.TarInfo(f"notes/{name}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content.encode()))
    notes = load_notes("i2b2-2014", data, 0, None).notes
    assert [(note.patient, note.identifiers()) for note in notes] == [
        (p, ("Quill",)) for p in ("110", "110", "111")
    ]


def test_i2b2_2006_is_repaired_and_counted_after_decoding(data):
    text = '&gt; <PHI TYPE="DATE">06/02<PHI TYPE="DOCTOR"> by <PHI TYPE="DOCTOR">Quill</PHI> , Quill'
    with zipfile.ZipFile(folder_of(data / "i2b2-2006", {}) / "train.zip", "w") as archive:
        archive.writestr("train.xml", f'<ROOT><RECORD ID="7"><TEXT>{text}</TEXT></RECORD></ROOT>')
    (note,) = load_notes("i2b2-2006", data, 0, None).notes
    assert (note.text, note.spans) == (
        "> 06/02 by Quill , Quill",
        (Span(2, 7, "DATE"), Span(11, 16, "DOCTOR")),
    )


def test_mimic_placeholders_are_filled_only_where_their_type_shows(data):
    text = "Name:  ___   Unit No: ___\n___ Complaint:\nMs. ___ saw Dr. ___ on ___. Na-___"
    tables = {
        "mimic-iv/hosp/patients": "subject_id,gender,anchor_age,anchor_year\n1,F,60,2140",
        "mimic-iv/hosp/admissions": "subject_id,hadm_id,admittime,discharge_location,race,"
        "hospital_expire_flag\n1,11,2150-01-01 08:00:00,HOME,WHITE,0",
        "mimic-iv/hosp/diagnoses_icd": "subject_id,hadm_id,icd_code,icd_version\n1,11,4280,9",
        "mimic-iv-note/note/discharge": "note_id,subject_id,hadm_id,note_type,text\n"
        f'a,1,11,DS,"{text}"\nb,1,11,DS,"{text}"',
    }
    for name, rows in tables.items():
        folder_of((data / name).parent, {f"{(data / name).name}.csv.gz": gzip.compress(f"{rows}\n".encode())})
    found = load_notes("mimic-iv-note", data, 0, None)
    first, second = found.notes
    assert [span.type for span in first.spans] == ["name", "medical_record", "name", "name", "date"]
    assert first.identifiers()[:3] == second.identifiers()[:3]
    assert first.names[0].gender == "female"
    blanked = first.text
    for start, end, _ in reversed(first.spans):
        blanked = f"{blanked[:start]}___{blanked[end:]}"
    assert blanked == text
    assert "semi-synthetic" in found.remarks[0]


def test_every_value_of_asq_phi_is_placed(real_data):
    notes = load_notes("asq-phi", real_data, 0, None).notes
    blocks = (real_data / "asq-phi/synthetic_clinical_queries.txt").read_text().split("===QUERY===")[1:]
    assert len(notes) == len(blocks) == 1051
    listed = 0
    for note, block in zip(notes, blocks, strict=True):
        for tag in (json.loads(each) for each in block.split("\n") if each.startswith("{")):
            assert tag["value"].replace("\u2019", "'") in "|".join(note.identifiers()).replace("\u2019", "'")
            assert class_of(tag["identifier_type"]) in TYPES
            listed += 1
    assert listed == 2973
