"""From a file's bytes to the scores that would be gated."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.core.errors import InputError
from clingate.tabular.models.prediction_file import PredictionColumns, read_predictions

COLUMNS = PredictionColumns(score="risk", label="died", id="id")
ROWS = [{"id": f"zqx{number}", "died": number % 2, "risk": (number + 1) / 16} for number in range(6)]
FILES = {
    "t.csv": "id,died,risk\n" + "".join("{id},{died},{risk}\n".format(**row) for row in ROWS),
    "t.jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
}
PIECES = [
    *(piece.encode() for piece in ',;"\t\n\r\0 09.-%e{}[]:\\é\ufeff'),
    b"\xff",
    b"NA",
    b"e999",
    b"\\ud800",
]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.floats(0, 1)
    | st.text("a \ud800", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=2,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The predictions, or None if the file was refused."""
    folder = tmp_path_factory.mktemp("fuzz")

    def read(name, content):
        (folder / name).write_bytes(content)
        try:
            return read_predictions(folder / name, COLUMNS)
        except InputError as error:
            message = str(error)
        assert message.startswith(str(folder / name))
        assert "zqx" not in message
        return None

    return read


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=60)
@given(at=st.integers(0, 300), lost=st.integers(0, 2), added=st.lists(st.sampled_from(PIECES), max_size=2))
def test_damage_changes_no_other_row(read, name, at, lost, added):
    content = FILES[name].encode()
    at %= len(content)
    if found := read(name, content[:at] + b"".join(added) + content[at + lost :]):
        rows = set(found.rows[["id", "label", "score"]].itertuples(index=False, name=None))
        touched = range(content.count(b"\n", 0, at), content.count(b"\n", 0, at + lost) + 1)
        assert rows >= {
            tuple(row.values()) for line, row in enumerate(ROWS, name == "t.csv") if line not in touched
        }
        assert found.rows["score"].between(0, 1).all()
        assert found.flow.read >= len(ROWS) or any("Skipped" in note for note in found.notes)


@given(VALUES)
def test_any_json_value_as_a_score(read, value):
    found = read("t.jsonl", (FILES["t.jsonl"] + json.dumps({"id": "a", "died": 1, "risk": value})).encode())
    if type(value) in (int, float) and 0 <= value <= 1:
        assert found.rows["score"].iloc[-1] == value
    elif found:
        assert (len(found.rows), found.flow.excluded) == (len(ROWS), (("missing score", 1),))
