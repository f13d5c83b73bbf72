"""De-identifiers that give redacted or surrogate text. The cases are model-written."""

import datetime
import json
import random
import re
import textwrap

import pandas as pd
import pytest
from recipe_suites import evaluate_suite, stated_suite

import clingate
from clingate.store.runs import Store
from clingate.text.datasets.notes import Note, surrogate, written_date
from clingate.text.deid import alignment
from clingate.text.deid.run import Corpus, scored_run
from clingate.text.items import Span

GATED = ("phi_recall", "note_leak_rate", "patient_leak_rate")


def note_of(marked):
    """Read a note in which each identifier is written as {type:text}."""
    text, spans = "", []
    for plain, type_, value in re.findall(r"([^{]*)(?:\{(\w+):(.*?)\})?", marked):
        text += plain + value
        spans += [Span(len(text) - len(value), len(text), type_)] * bool(value)
    return Note("a", "a", text, tuple(spans))


SEEN = "Seen by {name:John Smith} today."
CALL = "Call {phone:(207) 555-1234} soon."
BORN = "Born {date:03/14/1951} here."
CYST = "Mr. {name:Baker} has a Baker cyst."
TWO = "{name:Ann Smith} was seen by {name:Raj Patel}."
SIGNED = "Seen on {date:3/7/21} in {city:Elm Falls} by {name:Raj Patel}"
MASKED = "Seen on [DATE] in [CITY] by [NAME]"
CASES = [
    (SIGNED, MASKED + "\nPrinted 9/1/24", MASKED + "\nVisit 3/7/21"),
    (SIGNED, "Seen on 5/2/21 in Oak Bay by Tom Falls", MASKED + ", Elm Falls"),
    ("She is {age:93} now.", "She is over ninety now.", "She is ninety-three now."),
    (SEEN, "SEEN  BY\n[NAME] TODAY", "Seen by JOHN\nSMITH today."),
    (SEEN, "Seen by Mark Jones today.", "Seen by Mark Smith today."),
    (SEEN, "Seen by **** today.", "Seen by <NAME>Smith, John</NAME> today."),
    (SEEN, "Seen by today.", "Seen by JohnSmith today."),
    (SEEN, "Seen by XXXX today.", "Seen by J. S. today."),
    (SEEN, "Seen by [**Known lastname 12**] today.", "Seen by [NAME] Smi** today."),
    (SEEN, "De-identified. Seen by [NAME] today.", "File of Smith. Seen by [NAME] today."),
    (SEEN, "Today, [NAME] saw him.", "Today, Smith saw him."),
    (SEEN + " {name:Smith} left.", "Seen by [NAME] today. [NAME] left.", "Seen by [NAME] today. Smith left."),
    (SEEN + " Dr Smith left.", "Seen by [NAME] today. Dr X left.", "Seen by [NAME] today. Dr Smith left."),
    (SEEN + " John Smith left.", "Seen by [NAME] today. He left.", "Seen by [NAME] today. John Smith left."),
    (CYST, "Mr. [NAME] has a Baker cyst.", "Mr. Baker has a [NAME] cyst."),
    ("{name:Will Li} will call.", "[NAME] will call.", "Will [NAME] will call."),
    (TWO, "Eve Jones was seen by Tom Smith.", "Raj Patel was seen by Ann Smith."),
    (TWO, "[NAME] was seen by [NAME].", "[NAME] was seen by [NAME]. Smith"),
    ("Ms. {name:Reda Muñoz} rests.", "Ms. [REDACTED] rests.", "Ms. [REDACTED] Munoz rests."),
    ("Ms. {name:Peña} rests.", "Ms. * rests.", "Ms. " + "Peña".encode().decode("cp1252") + " rests."),
    ("Ask Dr{name:Li} now.", "Ask Dr[NAME] now.", "Ask DrLi now."),
    ("患者{name:张伟}今天入院", "患者王芳今天入院", "患者张某今天入院"),
    (CALL, "Call 207-555-9876 soon.", "Call XXX-XXX-1234 soon."),
    (CALL, "Call 207-555-1299 soon.", "Call 207-555-12** soon."),
    (SEEN, "Seen by AB today.", "Seen by JS today."),
    ("By {name:Pia Tan}.", "By [PT].", "By TP."),
    ("Age {age:97}, by {name:Li}.", "Age <AGE_1e97ab02>, by <DR_97a875c3d2e10f44>.", "Age 97, by 97a875c3."),
    ("Age {age:97}.", "Age [AGE:97abcdef-0097-4e97-a097-97abcdef0012].", "Age 97y."),
    ("{name:Li Wu} is {age:97}.", "NAME:q8ZftR97RpFx/2Lk0w== is [AGE].", "LiWu03141951MRN12345 is 97."),
    ("MRN {mrn:12345678}.", "MRN 0f3a9c1d77e2b4a6.", "MRN 0f3a12345678b4a6."),
    (CALL, "Call [PHONE_1] soon.", "Call 2075551234 soon."),
    (CALL, "Call (***) ***-**** soon.", "Call (207) 555-**** soon."),
    ("MRN {mrn:MR-12345678}.", "MRN MR-90817263.", "MRN ****5678."),
    ("MRN{mrn:12345678} is new.", "MRN[ID] is new.", "MRN12345679 is new."),
    (BORN, "Born 03/29/1951 here.", "Born 14 March 1951 here."),
    (BORN, "Born 1951 here.", "Born 03/XX/1951 here."),
    (BORN, "Born [**2151-7-16**] here.", "Born 1951-03-14 here."),
    ("On {date:Mar 1} and {date:Mar 8}.", "On Mar 8 and Mar 15.", "On Mar 1 and Mar 15."),
    ("Aged {age:90}, 90 kg.", "Aged 90+, 90 kg.", "Aged 90, 90 kg."),
    ("At {street:12 Elm Street} now.", "At 98 Oak Street now.", "At 98 Elm Street now."),
    ("ZIP {zip:02139} now.", "ZIP 021XX now.", "ZIP 0213X now."),
    ("Hospital: {hospital:Elm Hospital}", "Hospital: [HOSPITAL]", "Hospital: Elm [HOSPITAL]"),
    ("To {email:j.roe@example.com}.", "To a.lee@example.com.", "To j.roe@[DOMAIN]."),
]


@pytest.mark.parametrize(("marked", "sound", "leaky"), CASES)
def test_an_identifier_is_left_only_if_a_telling_part_shows(marked, sound, leaky):
    corpus = Corpus.of([note := note_of(marked)], (), restricted=False)
    hidden, leaked, unchanged = (scored_run(corpus, [text]) for text in (sound, leaky, note.text))
    assert hidden.table["found"].all()
    assert not leaked.table["found"].all()
    assert (unchanged.table["found"].any(), unchanged.facts["notes"]["false_alarms"]) == (False, [0])


def test_the_alignment_is_as_long_as_the_textbook_table_gives(monkeypatch):
    monkeypatch.setattr(alignment, "_ROWS_AT_ONCE", 7)
    chance = random.Random(0)
    for _ in range(60):
        first, second = (chance.choices("abcd", k=chance.randrange(30)) for _ in range(2))
        row = [0] * (len(second) + 1)
        for word in first:
            above, row = row, [0]
            for at, other in enumerate(second):
                row.append(above[at] + 1 if word == other else max(above[at + 1], row[-1]))
        pairs = alignment.common_subsequence(first, second)
        assert len(pairs) == row[-1]
        assert all(first[at] == second[to] for at, to in pairs)
        assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))


def replaced(note, by):
    text = note.text
    for start, end, type_ in sorted(note.spans, reverse=True):
        text = text[:start] + by(text[start:end], type_) + text[end:]
    return text


def tagged(note):
    return textwrap.fill(replaced(note, lambda _, type_: f"[{type_}]").upper(), 40)


def with_surrogates(note):
    """Draws from the lists that made the notes, and again if it draws a word of the note's identifiers."""
    chance = random.Random(note.id)

    def telling(text):
        return set(re.findall(r"[^\W_]{2,}", text.lower())) - {"street", "hospital"}

    real = telling(" ".join(note.identifiers("name", "location", "age")))

    def draw(_, type_):
        if type_ == "date":
            return written_date(datetime.date(2020, 2, 29), chance)
        if type_ == "email":
            return "someone@example.com"
        while telling(new := surrogate(type_, chance).text) & real:
            pass
        return new

    return replaced(note, draw)


def checked(notes, release, **options):
    gold = [
        {"id": n.id, "patient": n.patient, "text": n.text, "spans": [s._asdict() for s in n.spans]}
        for n in notes
    ]
    pred = pd.DataFrame({"id": note.id, "redacted_text": release(note)} for note in notes[::-1])
    card = clingate.check_deid(pd.DataFrame(gold), pred, **{"sensitivity": "simulated", **options})
    return card, {cell.metric: cell for cell in card.cells if cell.slice is None}


@pytest.mark.parametrize("release", [tagged, with_surrogates])
def test_a_sound_tool_passes(notes, release):
    card, cells = checked(notes, release)
    assert not card.blocked
    assert (cells["phi_false_positive_rate"].value, cells["phi_strict_f1"].unavailable) == (0, True)


def test_leaks_fail_and_no_text_is_shown(notes, tmp_path):
    _, cells = checked(notes, lambda note: note.text, sensitivity="restricted", out=tmp_path)
    assert {cells[name].verdict for name in GATED} == {"fail"}
    written = "".join(path.read_text() for path in tmp_path.iterdir())
    assert not any(name in written for note in notes for name in note.identifiers("email", "ssn"))

    def keeps_last_digits(note):
        return replaced(note, lambda old, type_: f"***{old[-4:]}" if type_ == "phone" else "***")

    exposed = {note.patient for note in notes if note.identifiers("phone")}
    rate = checked(notes, keeps_last_digits)[1]["patient_leak_rate"]
    assert (rate.verdict, rate.value) == ("fail", pytest.approx(len(exposed) / 150))


def test_gutted_notes_earn_nothing(notes):
    card, cells = checked(notes, lambda _: "")
    assert (card.blocked, cells["phi_recall"].value, cells["phi_false_positive_rate"].value) == (
        True,
        None,
        1,
    )
    failed = {note.id for note in notes[::20]}
    _, cells = checked(notes, lambda note: "I cannot help." if note.id in failed else tagged(note))
    assert {cells[name].verdict for name in GATED} == {"not_estimable"}
    assert cells["note_leak_rate"].n == len(notes) - len(failed)


def test_every_layout_gives_the_same_score(notes, write_notes, check, tmp_path):
    some, folder = notes[:12], tmp_path / "texts"
    gold = write_notes(tmp_path / "gold.jsonl", some)
    texts = {note.id: note.text if at % 3 else tagged(note) for at, note in enumerate(some)}
    table = pd.DataFrame({"Note ID": list(texts), "text": list(texts.values())})
    table.to_csv(tmp_path / "pred.csv", index=False)
    both = table.assign(anonymized=table["text"], text=[note.text for note in some])
    both.drop(columns="Note ID")[::-1].to_json(tmp_path / "pred.jsonl", orient="records", lines=True)
    folder.mkdir()
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text)
    for pred in ("pred.csv", "pred.jsonl", "texts"):
        result, cells, _ = check(gold, tmp_path / pred, "--sensitivity", "simulated")
        assert result.exit_code == 1, result.output
        assert cells["note_leak_rate", None]["value"] == pytest.approx(8 / 12)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"released": None}, "released text is missing"),
        ({"released": "Quill", "masked": "*"}, "several released texts"),
        ({"spans": []}, "other notes have them"),
    ],
)
def test_unclear_records_are_refused(notes, write_notes, check, tmp_path, second, cause):
    records = [{"id": notes[0].id, "released": "Quill"}, {"id": notes[1].id, **second}]
    (tmp_path / "pred.json").write_text(json.dumps(records))
    result, _, written = check(write_notes(tmp_path / "gold.jsonl", notes[:2]), tmp_path / "pred.json")
    assert (result.exit_code, cause in " ".join(written.split()), "Quill" in written) == (2, True, False)


@pytest.mark.parametrize(
    ("table", "cause"),
    [("id,start,end\n007,0,3\n", "has a row for each span"), ("id,released\n7,[NAME]\n", "leading zeros")],
)
def test_a_table_that_cannot_be_paired_is_told_why(table, cause, tmp_path):
    gold = pd.DataFrame([{"id": "007", "text": "Ann", "spans": [{"start": 0, "end": 3, "type": "name"}]}])
    (path := tmp_path / "tool.csv").write_text(table)
    with pytest.raises(clingate.InputError, match=rf"^\S*tool.csv.*{cause}"):
        clingate.check_deid(gold=gold, pred=path)


def test_a_header_may_have_a_hyphen(notes, write_notes, tmp_path):
    table = pd.DataFrame({"Note ID": note.id, "De-identified Text": tagged(note)} for note in notes)
    table.to_excel(path := tmp_path / "released.xlsx", index=False)
    assert not clingate.check_deid(write_notes(tmp_path / "gold.jsonl", notes), path).blocked


@pytest.mark.slow
def test_a_function_may_return_text(notes, write_notes, tmp_path):
    write_notes(tmp_path / "gold.jsonl", notes)
    by_text = {note.text.upper(): tagged(note) for note in notes}

    originals = {note.text for note in notes}

    def sound(text):
        return by_text[text.upper()]

    systems = {
        "sound": clingate.deidentifier(sound, version="1"),
        "unchanged": clingate.deidentifier(lambda text: text),
        "brittle": clingate.deidentifier(lambda text: sound(text) if text in originals else ""),
        "windowed": clingate.deidentifier(lambda text: text, window=100),
    }
    scenario = {
        "task": "deidentification",
        "data": {"file": "gold.jsonl", "sensitivity": "simulated"},
        "perturbations": ["casing"],
        "perturbed": 30,
        "systems": {name: {"fixture": name} for name in systems},
    }
    suite = stated_suite({"text_own/notes": scenario}, root=tmp_path)
    card = evaluate_suite(suite, systems, Store(tmp_path / "store"), only=(*GATED, "perturbation_drop"))
    verdicts = {
        name: {cell.verdict for cell in card.cells if cell.system == name and cell.blocking}
        for name in systems
    }
    assert (verdicts["sound"], verdicts["brittle"], verdicts["windowed"]) == (set(), {"fail"}, {"error"})
    assert "fail" in verdicts["unchanged"]
