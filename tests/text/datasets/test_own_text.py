import json

import pandas as pd
import pytest
from pydantic import TypeAdapter, ValidationError

from clingate.core.errors import InputError
from clingate.core.record import first_mistake
from clingate.text.datasets.sources import TextData, text_source

ROWS = pd.DataFrame(
    {
        "id": ["007", "008", "009", "010"],
        "note": ['Quill, "tired".\nNo fever.', 'Quill, "tired".\nNo fever.', "Well.", "Cough."],
        "question": ["Fever?", "Rash?", "Pain?", "Wheeze?"],
        "first": ["None", "yes", "Mg", "x"],
        "second": ["High", "no", "mg", "y"],
        "third": ["Low", "", "g", "z"],
        "answer": ["A", "b", "(B)", ""],
        "sex": ["F", "F", "", "M"],
    }
)
CHOICE = {
    "context": "note",
    "question": "question",
    "options": ["first", "second", "third"],
    "answer": "answer",
}
RIGHT = [("None",), ("no",), ("mg",)]


def declared(**keys):
    return TypeAdapter(TextData).validate_python(keys)


@pytest.fixture
def load(tmp_path):
    def load(rows, file="q.csv", groups=(), **keys):
        path = tmp_path / file
        {
            ".csv": lambda: rows.to_csv(path, index=False),
            ".txt": lambda: path.write_bytes(rows.to_csv(sep=";").replace("\n", "\r\n").encode("utf-16")),
            ".xlsx": lambda: rows.to_excel(path, index=False),
            ".parquet": lambda: rows.to_parquet(path),
            ".jsonl": lambda: rows.to_json(path, orient="records", lines=True),
        }[path.suffix]()
        return text_source(declared(file=file, **keys), groups, tmp_path).load()

    return load


def test_every_format_gives_the_same_items(load):
    files = ("q.csv", "q.txt", "q.xlsx", "q.parquet", "q.jsonl")
    found, *others = (load(ROWS, file, ["sex"], id="id", **CHOICE) for file in files)
    assert (
        {other.digest() for other in others} == {found.digest()} != {load(ROWS, id="id", **CHOICE).digest()}
    )
    assert [item.references for item in found.items] == RIGHT
    assert [(item.id, item.unit, len(item.options), item.groups) for item in found.items] == [
        ("007", "007", 3, {"sex": "F"}),
        ("008", "007", 2, {"sex": "F"}),
        ("009", "009", 3, {}),
    ]
    assert (found.kind, found.flow.read, found.flow.excluded) == (
        "multiple_choice",
        4,
        (("missing answer", 1),),
    )


@pytest.mark.parametrize("file", ["q.csv", "q.parquet", "q.jsonl"])
@pytest.mark.parametrize("form", [list, json.dumps, lambda row: dict(zip("BA", row[::-1], strict=True))])
def test_options_in_one_column(load, file, form):
    rows = ROWS.assign(choices=[form([*row]) for row in zip(ROWS["first"], ROWS["second"], strict=True)])
    assert [item.references for item in load(rows, file, **CHOICE | {"options": "choices"}).items] == RIGHT


@pytest.mark.parametrize(
    ("answers", "answer_as"),
    [(["none", "No", "mg"], None), ([0, 1, 1], "number_from_0"), ([1.0, 2.0, 2.0], "number_from_1")],
)
def test_answers_by_text_or_declared_position(load, answers, answer_as):
    found = load(ROWS[:3].assign(answer=answers), answer_as=answer_as, **CHOICE)
    assert [item.references for item in found.items] == RIGHT


@pytest.mark.parametrize(
    ("changes", "keys", "cause"),
    [
        (
            {"answer": [1, 2, 1, 2]},
            {},
            "line 2, column 'answer': the answer names no option. Give its letter",
        ),
        ({"answer": ["A", "C", "A", "A"]}, {}, "line 4, column 'answer': the answer names no option"),
        ({"answer": ["Low", "no", "MG", "x"]}, {}, "the answer names no option"),
        ({"answer": list("ABAB"), "first": "B", "second": "A"}, {}, "could be letters or the options' text"),
        ({"first": ""}, {}, "an option is blank"),
        ({"first": "['Quill' 'b']"}, {"options": "first"}, "a question needs 2 to 26 options"),
        ({"answer": ""}, {}, "no row is left (missing answer)"),
        ({}, {"question": "questions"}, "Did you mean 'question'?"),
        ({}, {"id": "note"}, "the id repeats"),
        ({"answer": "Quill"}, {"options": None, "labels": ["yes", "no"]}, "not one of `labels`"),
        ({"answer": "Quill"}, {"options": None, "tolerance": 0.1}, "column 'answer'"),
        ({"part": ["train", "test"] * 2}, {"split": "part", "patient": "note"}, "also in training"),
    ],
)
def test_faults_name_the_place_and_quote_no_cell(load, changes, keys, cause):
    with pytest.raises(InputError) as error:
        load(ROWS.assign(**changes), **CHOICE | keys)
    assert cause in str(error.value)
    assert "Quill" not in str(error.value)


def test_classes_take_their_declared_names(load):
    rows = ROWS.assign(answer=["1.0", "FALSE", "NA", "Yes"])
    for labels, names in (
        ([True, False], ("yes", "no")),
        ({1: "urgent", 0: "routine"}, ("urgent", "routine")),
    ):
        found = load(rows, context="note", answer="answer", labels=labels)
        assert (found.kind, {item.options for item in found.items}) == ("classification", {names})
        assert [item.right_options for item in found.items] == [(0,), (1,), (0,)]


@pytest.mark.parametrize("answer", ['["E11.9", "I10"]', "['a b', 'c']", '{"drug": "x"}', '[{"drug": "x"}]'])
def test_an_answer_that_could_be_meant_two_ways_is_refused(load, answer):
    with pytest.raises(InputError, match=r"column 'answer'.*`any_of: true`.*`set` or `json`"):
        load(ROWS.assign(answer=["a", answer, "b", "c"]), question="question", answer="answer")


def test_a_list_of_one_answer_needs_no_declaration(load):
    rows = ROWS.assign(answer=['["flu"]', '["Flu", "the flu."]', "[sic]", "b"])
    found = load(rows, question="question", answer="answer")
    assert [item.references[0] for item in found.items] == ["flu", "Flu", "[sic]", "b"]


def test_written_answers(load):
    keys = {"question": "question", "answer": "answer"}
    found = load(ROWS.assign(answer=["None", '["flu", "influenza"]', "[sic]", "[]"]), any_of=True, **keys)
    assert [item.references for item in found.items] == [("None",), ("flu", "influenza"), ("[sic]",)]
    found = load(ROWS.assign(answer=["10%", "-2,5%", "40%", "NA"]), tolerance=0.1, **keys)
    assert [item.limits for item in found.items] == [(9, 11), (-2.75, -2.25), (36, 44)]


def test_a_split_gives_examples_that_share_no_note_with_the_test(load):
    found = load(ROWS[:3].assign(part=["test", "train", "train"]), split="part", **CHOICE)
    assert ([item.id for item in found.items], [item.id for item in found.pool]) == (["row #1"], ["row #3"])
    assert found.flow.read - found.flow.kept == 1


def test_a_file_is_restricted_before_it_is_read():
    source = text_source(declared(file="absent.csv", **CHOICE), ["sex"])
    assert (source.sensitivity, source.kind, source.groups) == ("restricted", "multiple_choice", ("sex",))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("medqaa", "Did you mean 'medqa'?"),
        ({"context": None, "question": None}, "Name the column that the model reads"),
        ({"labels": ["a", "b"]}, "not both"),
        ({"answer": "Note"}, "The model would be shown this column"),
        ({"options": ["first", "first"]}, "named twice"),
        ({"options": None, "labels": ["yes", "Yes"]}, "The labels must differ"),
        ({"tolerance": 0.1}, "is for written answers"),
        ({"option": []}, "Did you mean 'options'?"),
    ],
)
def test_mistakes_in_the_scenario(data, cause):
    with pytest.raises(ValidationError) as error:
        TypeAdapter(TextData).validate_python(
            data if isinstance(data, str) else {"file": "q", **CHOICE, **data}
        )
    assert cause in first_mistake(error.value)[1]


def test_a_context_that_is_always_blank_is_refused(load):
    with pytest.raises(InputError, match="every cell is blank"):
        load(ROWS.assign(chart=""), **{**CHOICE, "context": "chart"})
