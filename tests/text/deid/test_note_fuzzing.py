"""Any file of annotations is read as it stands, or refused in one message that quotes none of it."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clingate.core.about import warnings_in
from clingate.core.errors import InputError
from clingate.text.deid.files import read_gold

TEXT = "Seen by Dr. Zqxa and Zqxb today."
PLACES = [(12, 16), (21, 25)]
PIECES = [
    *(
        piece.encode()
        for piece in (*'<>&"/;:,[]{}\\\t\n\r\0 019-.T', "\ufeff", "é", "\u0663", "&#0;", "\\ud800")
    ),
    *(b"\xff", b"]]>", b"<PHI>", b"</PHI>", b"<TAGS/>", b"null", b"1e9", b"9" * 5000),
]


def written(places):
    """The note in each format whose spans quote their text."""
    marks = [(start, end, TEXT[slice(*true)]) for (start, end), true in zip(places, PLACES, strict=True)]
    tags = "".join(f'<X start="{start}" end="{end}" text="{quote}"/>' for start, end, quote in marks)
    spans = [{"start": start, "end": end, "text": quote} for start, end, quote in marks]
    return {
        "a.xml": f"<r><TEXT><![CDATA[{TEXT}]]></TEXT><TAGS>{tags}</TAGS></r>",
        "a.ann": "".join(
            f"T{at}\tX {start} {end}\t{quote}\n" for at, (start, end, quote) in enumerate(marks)
        ),
        "a.jsonl": json.dumps({"id": "a", "text": TEXT, "spans": spans}),
    }


FILES = written(PLACES) | {
    "2006.xml": '<r><RECORD ID="a"><TEXT><PHI TYPE="X">Zqxa</PHI> and <PHI>Zqxb</PHI>.</TEXT></RECORD></r>'
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The one note and whether it drew a warning, or None if the file was refused."""
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "a.txt").write_text(TEXT)

    def read(name, content):
        (folder / name).write_bytes(content)
        try:
            found = read_gold(folder / name, restricted=True)
        except InputError as error:
            message = str(error)
        else:
            (note,) = found.notes
            return note, bool(warnings_in(found.remarks))
        assert message.startswith(str(folder / name))
        assert "zqx" not in message.lower()
        return None

    return read


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=100)
@given(at=st.integers(0, 200), lost=st.integers(0, 3), added=st.lists(st.sampled_from(PIECES), max_size=2))
def test_damage_loses_no_identifier(read, name, at, lost, added):
    content = FILES[name].encode()
    at %= len(content)
    if found := read(name, content[:at] + b"".join(added) + content[at + lost :]):
        note, warned = found
        assert all(0 <= start < end <= len(note.text) for start, end, _ in note.spans)
        assert warned or len(note.spans) == 2
        assert warned or {"Zqxa", "Zqxb"} & set(note.identifiers())


@pytest.mark.parametrize("name", written(PLACES))
@settings(max_examples=15)
@example(0, 0)
@example(1, 1)
@example(-1, -1)
@example(0, -1)
@given(st.integers(-3, 3), st.integers(-3, 3))
def test_shifted_offsets_are_refused(read, name, starts, ends):
    places = [(start + starts, end + ends) for start, end in PLACES]
    still_on_the_names = [TEXT[slice(*place)].strip() for place in places] == ["Zqxa", "Zqxb"]
    assert bool(read(name, written(places)[name].encode())) == still_on_the_names


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 40) | st.floats() | st.text("1 a\ud800", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["start", "end"]), inner),
    max_leaves=3,
)


@settings(max_examples=100)
@given(st.sampled_from(["id", "patient", "text", "spans", "start", "end", "type", "gender"]), VALUES)
def test_any_json_value_in_any_field(read, key, value):
    record = {"id": "a", "text": TEXT, "spans": [span := {"start": 12, "end": 16}]}
    (record if key in ("id", "patient", "text", "spans") else span)[key] = value
    if found := read("a.jsonl", json.dumps(record).encode()):
        given = [each if isinstance(each, list) else (each["start"], each["end"]) for each in record["spans"]]
        assert {each[:2] for each in found[0].spans} == {tuple(map(float, each)) for each in given}
