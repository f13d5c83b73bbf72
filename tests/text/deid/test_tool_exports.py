"""The exports of annotation tools and detectors give the spans that their authors meant."""

import json
import zipfile

import pytest

from clingate.core.errors import InputError
from clingate.text.deid import files
from clingate.text.deid.detectors import call_function
from clingate.text.deid.files import read_gold, read_predictions
from clingate.text.deid.tags import entities
from clingate.text.items import Span

TEXTS = ["Ann Quill has SSN\n900-12-3456.", "No news today."]
SPANS = [(Span(0, 9, "NAME"), Span(18, 29, "SSN")), ()]
TOKENS = [
    [
        ("Ann", "B-NAME"),
        ("Quill", "I-NAME"),
        ("has", "O"),
        ("SSN", "O"),
        ("900-12-3456", "B-SSN"),
        (".", "O"),
    ],
    [("No", "O"), ("news", "O"), ("today", "O"), (".", "O")],
]
NOTES = list(zip((7, 8), TEXTS, SPANS, strict=True))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def keyed(spans, *keys):
    return [dict(zip(keys, span, strict=True)) for span in spans]


def own(type_key="type", **more):
    return lines(
        {"id": id_, "text": text, "spans": keyed(spans, "start", "end", type_key), **more}
        for id_, text, spans in NOTES
    )


def regions(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [label]} for a, b, label in spans]


def annotation(text, spans, **more):
    results = [{"type": "labels", "value": value} for value in regions(text, spans)]
    comments = [{"type": "textarea", "value": {"start": a, "end": b, "text": ["sure"]}} for a, b, _ in spans]
    return {"result": [*results, *comments, {"type": "relation"}, {"value": {"choices": ["x"]}}], **more}


def task(id_, text, *annotations, **more):
    return {"id": id_, "data": {"body": text, "note_id": f"n{id_}"}, "annotations": annotations, **more}


def conll(row, between):
    return between + between.join("".join(row.format(*pair) + "\n" for pair in note) for note in TOKENS)


LAYOUTS = {
    "array.json": json.dumps([json.loads(line) for line in own().splitlines()], indent=2),
    "studio.json": json.dumps([task(id_, text, annotation(text, spans)) for id_, text, spans in NOTES]),
    "studio-min.json": json.dumps(
        [
            {"text": text, "id": id_, "annotator": 1, "annotation_id": id_}
            | ({"phi": regions(text, spans)} if spans else {})
            for id_, text, spans in NOTES
        ]
    ),
    "doccano.jsonl": lines(
        {"id": i, "text": text, "label": spans, "Comments": []} for i, text, spans in NOTES
    ),
    "doccano-1.4.jsonl": lines({"id": id_, "data": text, "label": spans} for id_, text, spans in NOTES),
    "doccano-relations.jsonl": lines(
        {
            "id": i,
            "text": text,
            "entities": keyed(spans, "start_offset", "end_offset", "label"),
            "relations": [],
        }
        for i, text, spans in NOTES
    ),
    "presidio-research.json": json.dumps(
        [
            {"full_text": text, "spans": keyed(spans, "start_position", "end_position", "entity_type")}
            for _, text, spans in NOTES
        ]
    ),
    "spacy.json": json.dumps([(text, {"entities": spans}) for _, text, spans in NOTES]),
    "tokens.jsonl": lines(
        dict(zip(("tokens", "ner_tags"), zip(*n, strict=True), strict=True)) for n in TOKENS
    ),
    "2003.txt": conll("{} NN B-NP {}", "-DOCSTART- -X- -X- O\n\n"),
    "studio.conll": "-DOCSTART- -X- O" + conll("{} -X- _ {}", "\n"),
    "tabs.tsv": conll("{}\t{}", "# newdoc\n").replace("\n", "\r\n"),
    **{f"{key}.jsonl": own(key) for key in ("labels", "entity_group", "phiType", "Category", "what")},
}
BY_PRESIDIO = [[{**mark, "score": 0.8} for mark in keyed(s, "start", "end", "entity_type")] for s in SPANS]
PIECES = [
    (0, 3, "B-NAME"),
    (4, 6, "I-NAME"),
    (6, 9, "B-NAME"),
    (10, 13, "O"),
    (18, 21, "B-SSN"),
    (21, 29, "I-SSN"),
]
OUTPUTS = {
    "presidio-lists.json": json.dumps(BY_PRESIDIO),
    "presidio-lines.jsonl": lines(BY_PRESIDIO),
    "presidio-by-id.json": json.dumps({"8": [], "7": BY_PRESIDIO[0]}),
    "pipeline.jsonl": lines(
        [{"id": 8, "entities": []}, {"id": 7, "entities": keyed(PIECES, "start", "end", "entity")}]
    ),
    "beside-gold.jsonl": lines({"id": i, "label": [[0, 2, "X"]], "predictions": s} for i, _, s in NOTES),
    "other-ids.jsonl": lines({"id": -id_, "text": text, "label": spans} for id_, text, spans in NOTES[::-1]),
    "sentences.conll": conll("{} {}", "\n").replace("has O\n", "has O\n\n"),
}


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def paired(saved):
    def read(gold, name, content):
        notes = read_gold(saved("gold.json", gold), restricted=True)
        return read_predictions(saved(name, content), notes, restricted=True)

    return read


@pytest.mark.parametrize("name", LAYOUTS)
def test_gold_in_each_layout(saved, name):
    first, second = read_gold(saved(name, LAYOUTS[name]), restricted=True).notes
    assert first.identifiers("NAME") + first.identifiers("SSN") == ("Ann Quill", "900-12-3456")
    assert (len(first.spans), second.spans) == (2, ())


@pytest.mark.parametrize("name", LAYOUTS | OUTPUTS)
def test_predictions_in_each_layout(paired, name):
    spans, remarks = paired(own(), name, (LAYOUTS | OUTPUTS)[name])
    assert spans == SPANS
    assert not any("inside a word" in remark for remark in remarks)
    assert any("in order" in remark for remark in remarks) == name.startswith("presidio-li")


def test_offsets_in_the_notes_are_moved_to_gold_tokens(saved):
    gold = read_gold(saved("gold.conll", conll("{} {}", "\n")), restricted=True)
    pred = lines({"text": f"  {text}", "spans": [(a + 2, b + 2, t) for a, b, t in s]} for _, text, s in NOTES)
    assert read_predictions(saved("pred.jsonl", pred), gold, restricted=True)[0] == SPANS
    assert "each block of lines counts as a note" in gold.remarks[0]


def test_conll_comments_and_conllevals_two_columns(saved):
    path = saved(
        "a.conll", "# id = a\n# patient = p\n# O O\nAnn B-NAME O\n\n# id = b\n# patient = p\nBo U-X O\n"
    )
    gold = read_gold(path, restricted=True)
    assert [(note.id, note.patient, note.text) for note in gold.notes] == [
        ("a", "p", "# Ann"),
        ("b", "p", "Bo"),
    ]
    assert [note.identifiers() for note in gold.notes] == [("Ann",), ("Bo",)]
    assert read_predictions(path, gold, restricted=True)[0] == [(), ()]


@pytest.mark.parametrize(("found", "status"), [(2, 0), (1, 1)])
def test_a_class_under_another_key_is_gated(saved, check, found, status):
    def notes(marks):
        return lines(
            {"id": at, "text": TEXTS[0], "spans": marks if at < 3 else marks[:1]} for at in range(200)
        )

    marks = regions(TEXTS[0], SPANS[0])
    gold, pred = saved("gold.jsonl", notes(marks)), saved("pred.jsonl", notes(marks[:found]))
    result, cells, _ = check(gold, pred, "--sensitivity", "open")
    assert (result.exit_code, cells["phi_recall", "type=ssn"]["value"]) == (status, 1 - status)


def test_tags_are_joined_and_o_masks_nothing(paired):
    tags = ["B-X", "L-X", "U-X", "O", "I-X", "I-Y", "E-mail", "B-Y", "B-Y"]
    spans = [Span(2 * at, 2 * at + 1, tag) for at, tag in enumerate(tags)]
    assert entities("a " * 9, spans) == (
        *((0, 3, "X"), (4, 5, "X"), (8, 9, "X"), (10, 11, "Y")),
        *((12, 13, "E-mail"), (14, 15, "Y"), (16, 17, "Y")),
    )
    assert len(entities("a b c", [Span(0, 1, "B-X"), Span(4, 5, "I-X")])) == 2
    assert paired(own(), "p.jsonl", own().replace("NAME", "O").replace('"SSN"', '"O"'))[0] == [(), ()]
    pipeline = keyed(PIECES, "start", "end", "entity")
    assert call_function(lambda _: pipeline, None, TEXTS[:1]) == [list(SPANS[0])]


@pytest.mark.parametrize(
    ("before", "shift", "unit"),
    [("😀 ", 1, "UTF-16"), ("née Zoë, ", 2, "UTF-8"), ("a\r\nb\r\n", -2, "CRLF"), ("😀 é\r\n", 0, None)],
)
def test_offsets_in_another_unit_in_one_note_of_many(saved, paired, before, shift, unit):
    def notes(shift):
        start = len(before) + 4
        odd = {"id": "odd", "text": f"{before}Saw Quill", "spans": [(start + shift, start + shift + 5, "X")]}
        return lines([odd, *({"id": at, "text": "Saw Quill", "spans": [(4, 9, "X")]} for at in range(30))])

    gold = read_gold(saved("shifted.jsonl", notes(shift)), restricted=True)
    assert {note.identifiers() for note in gold.notes} == {("Quill",)}
    spans, remarks = paired(notes(0), "pred.jsonl", notes(shift))
    assert spans == [note.spans for note in gold.notes]
    assert [unit in remark for remark in remarks] == ([True] if unit else [])


def test_the_gold_does_not_choose_the_unit(paired):
    gold, pred = (lines([{"id": 1, "text": "😀王小明来了", "spans": [place]}]) for place in ((1, 4), (2, 5)))
    spans, (warning,) = paired(gold, "pred.jsonl", pred)
    assert spans[0][0][:2] == (2, 5)
    assert "may be in UTF-16" in warning


@pytest.mark.parametrize(
    "more", [{"patient_id": 5}, {"Subject ID": 5.0}, {"meta": {"MRN": "5"}}, {"patient": 5, "mrn": 6}]
)
def test_the_patient_under_other_keys(saved, more):
    notes = read_gold(saved("a.jsonl", own(**more)), restricted=True).notes
    assert {(note.patient, note.patient_known) for note in notes} == {("5", True)}


def test_a_type_in_xml_in_any_case(saved):
    path = saved("a.xml", '<r><TEXT>900</TEXT><TAGS><ID start="0" end="3" type="SSN"/></TAGS></r>')
    assert read_gold(path, restricted=True).notes[0].identifiers("SSN") == ("900",)


def test_label_studios_annotators_skips_and_predictions(saved, paired):
    text, (name, ssn) = TEXTS[0], SPANS[0]
    model = {"predictions": [annotation(text, [ssn])]}
    export = [
        task(1, text, annotation(text, [name]), annotation(text, [ssn]), **model),
        task(2, text, annotation(text, [name], ground_truth=True), annotation(text, [ssn]), **model),
        task(3, text, annotation(text, [], was_cancelled=True), **model),
    ]
    gold = read_gold(saved("studio.json", json.dumps(export)), restricted=True)
    assert [note.spans for note in gold.notes] == [(name, ssn), (name,)]
    assert "disagree" in gold.remarks[0]
    assert "1 to 10 of the notes were skipped" in gold.remarks[1]
    assert paired(json.dumps(export), "pred.json", json.dumps(export)) == ([(ssn,), (ssn,)], [])
    for first, second in ((1, 2), ("n1", "n2")):
        pred = lines([{"id": second, "spans": []}, {"id": first, "spans": [name]}])
        assert paired(json.dumps(export), "pred.jsonl", pred)[0] == [(name,), ()]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", own("what").replace("NAME", "Quill"), "span 1: no key is known to hold its type"),
        ("a.jsonl", lines([{"text": "Quill", "label": [[0, 1]], "entities": [[0, 5]]}]), "several lists"),
        ("a.jsonl", lines([{"tokens": ["Quill"], "ner_tags": [1]}]), "by name and not by number"),
        ("a.json", '[\n{"text": "Quill",\n"spans": [}\n]', "line 3: this is not one JSON"),
        ("a.json", json.dumps([task(1, "Quill")]), "no note that has been annotated"),
        ("a.json", json.dumps([task(1, "Quill", "x")]), "record 1: this is not a task"),
        ("a.conll", "Ann B-NAME\nQuill\n", "line 2: CoNLL needs the same columns"),
        ("a.txt", "Ann Quill\n", "no tags"),
    ],
)
def test_doubtful_gold_is_refused(saved, name, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_gold(saved(name, content), restricted=True)
    assert "Quill" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (own().replace("NAME", "LABEL_0"), "may mean O"),
        (own(predictions=[]), "several lists"),
        (lines({"id": i, "label": spans, "output": [[0, 2]]} for i, _, spans in NOTES), "several lists"),
        (
            lines({"id": i, "label": spans, "predictions": None} for i, _, spans in NOTES),
            "'spans' is missing",
        ),
        (lines(BY_PRESIDIO * 2), "cannot be paired"),
        (json.dumps([task(7, "a", predictions=[4])]), "only the ids of its predictions"),
        (json.dumps([task(7, "a", predictions=[{"result": []}] * 2)]), "several predictions"),
    ],
)
def test_doubtful_predictions_are_refused(paired, content, cause):
    with pytest.raises(InputError, match=cause):
        paired(own(), "pred.jsonl", content)


@pytest.mark.parametrize("name", ["a.jsonl", "", "export.zip"])
def test_the_size_limit_holds_for_files_folders_and_archives(tmp_path, saved, monkeypatch, name):
    if name == "export.zip":
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("all.jsonl", own())
    else:
        saved("a.jsonl", own())
    monkeypatch.setattr(files, "MAX_BYTES", len(own()))
    assert len(read_gold(tmp_path / name, restricted=True).notes) == 2
    monkeypatch.setattr(files, "MAX_BYTES", len(own()) - 1)
    with pytest.raises(InputError, match="past the limit"):
        read_gold(tmp_path / name, restricted=True)


def test_pieces_of_words_in_utf16_units(paired):
    gold = lines([{"id": 1, "text": "😀 Saw Quillon.", "spans": [(6, 13, "X")]}])
    pieces = [(7, 9, "B-X"), (9, 11, "I-X"), (11, 14, "I-X")]
    assert paired(gold, "pred.jsonl", "\ufeff" + lines([{"id": 1, "spans": pieces}]))[0] == [((6, 13, "X"),)]
