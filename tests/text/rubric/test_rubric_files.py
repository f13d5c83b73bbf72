"""Users' files of rubrics and labels, and the published sets."""

import gzip
import json

import pandas as pd
import pytest

from clingate.core.errors import InputError
from clingate.text.rubric.data import load_labels, load_rubrics
from clingate.text.rubric.files import content_digest, read_labels, read_rubrics

CHAT = [{"role": "user", "content": "Zq\u2028one"}, {"role": "assistant", "content": "Zq"}]
CHAT = [*CHAT, {"role": "user", "content": "Zq two"}]
RUBRIC = [
    {"criterion": "Zq rest", "points": 2.5, "tags": ["axis:accuracy"]},
    {"criterion": "Zq opium", "points": -4, "tags": []},
]
ROW = {"prompt_id": "007", "prompt": CHAT, "rubrics": RUBRIC, "example_tags": ["theme:triage", "other:x"]}


def test_every_form_gives_the_same_rubrics(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(ROW, ensure_ascii=False), encoding="utf-8")
    pd.DataFrame([ROW]).to_parquet(tmp_path / "b.parquet")
    pd.DataFrame([ROW]).to_csv(tmp_path / "c.csv", index=False)
    flat = {"ID": "007", "Prompt": [json.dumps(CHAT), ""], "Theme": ["Triage", ""], "Axis": ["Accuracy", ""]}
    flat |= {"Criterion": ["Zq rest", "Zq opium"], "Points": [2.5, -4]}
    pd.DataFrame(flat).to_csv(tmp_path / "d.csv", index=False, sep=";", decimal=",")
    found = [read_rubrics(path).examples for path in tmp_path.iterdir()]
    assert len(set(map(content_digest, found))) == 1
    (example,) = found[0]
    assert (example.id, example.themes, example.conversation[0].content) == (
        "007",
        ("triage",),
        "Zq\u2028one",
    )
    assert [(each.points, each.axes) for each in example.criteria] == [(2.5, ("accuracy",)), (-4, ())]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rubrics": RUBRIC[1:]}, "'rubrics': the conversation has no criterion with positive points"),
        ({"rubrics": [{"criterion": "Zq", "points": True}]}, "'rubrics': points must be a number"),
        ({"rubrics": [{"points": 1}]}, "'rubrics': each entry needs text"),
        ({"prompt": CHAT[:2]}, "'prompt': the conversation must end with a message from the user"),
        ({"prompt": [{"role": "Zq", "content": "Zq"}]}, "'prompt': a message's `role`"),
        ({"prompt_id": "007"}, "'prompt_id': an earlier row has the same id"),
    ],
)
def test_a_bad_row_is_named_and_not_quoted(tmp_path, change, message):
    (tmp_path / "r.jsonl").write_text(f"{json.dumps(ROW)}\n{json.dumps(ROW | {'prompt_id': '8'} | change)}\n")
    with pytest.raises(InputError, match=f"r.jsonl, line 2, column {message}") as error:
        read_rubrics(tmp_path / "r.jsonl")
    assert "Zq" not in str(error.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,Other,Fluids,1", "'prompt': it differs"),
        ("b,,Fluids,1", "'prompt': the first row"),
        ("a,,Rest,1", "'criterion': the conversation has it twice"),
        ("b,Asked,Fluids,1", "'id': an earlier id has the same prompt"),
        ("a,,Fluids,", "'points': points must be"),
        ("b,Other,Opium,-1", "'points': the conversation has no criterion"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, line, message):
    (tmp_path / "r.csv").write_text(f"id,prompt,criterion,points\na,Asked,Rest,2\n{line}\n")
    with pytest.raises(InputError, match=f"line 3, column {message}"):
        read_rubrics(tmp_path / "r.csv")


def test_rows_on_one_reply_are_several_peoples_labels(tmp_path):
    path, rows = tmp_path / "l.csv", "prompt,reply,criterion,met\nA,B,C,Yes\nA,B,C,0\nA,D,C,TRUE\n"
    path.write_text(rows)
    assert [each.labels for each in read_labels(path)] == [(True, False), (True,)]
    path.write_text(rows + "A,E,C,\n")
    with pytest.raises(InputError, match="line 5, column 'met'"):
        read_labels(path)


def test_other_text_cannot_pass_for_healthbench(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    (folder := tmp_path / "healthbench").mkdir()
    with pytest.raises(InputError, match="clingate data fetch healthbench"):
        load_rubrics("healthbench:hard")
    assert load_labels("healthbench-meta") is None
    (folder / "hard_mine.jsonl.gz").write_bytes(gzip.compress(json.dumps(ROW).encode()))
    with pytest.raises(InputError, match="canary"):
        load_rubrics("healthbench:hard")
    (folder / "hard_2025-05-08-21-00-10.jsonl").write_text(json.dumps(ROW | {"canary": "healthbench:x"}))
    with pytest.raises(InputError, match="not the published file"):
        load_rubrics("healthbench:hard")


def test_the_published_sets(real_data):
    for name, size in {"healthbench:hard": 1000, "healthbench:consensus": 3671}.items():
        found = load_rubrics(name)
        assert (found.published or len(found.examples), found.quotable) == (size, False)
    amega = load_rubrics("amega")
    points = [each.points for example in amega.examples for each in example.criteria]
    assert (len(points), points.count(-1), amega.quotable) == (1495, 4, False)
    by_case = pd.Series([each.weight for each in amega.examples], [each.unit for each in amega.examples])
    assert list(by_case.groupby(level=0).sum()) == pytest.approx([50] * 24, abs=0.011)
    summaries = load_labels("mts-dialog-scores")
    assert (len(summaries), sum(each.labels[0] for each in summaries)) == (800, 314 + 149)
