"""Each kind of output, from a table to its verdicts. The cases are model-written."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import clingate
from clingate.text.outputs.kinds.sets import members
from clingate.text.outputs.mentions import Answers

CODES = [f"E{number}.9" for number in range(10, 29)]
DRUGS = ["warfarin", "insulin", "aspirin", "digoxin", "heparin", "metformin"]
RECORD = {"drug": "warfarin", "dose": {"amount": 5, "unit": "mg"}, "taken": True, "for": ["AF", "DVT"]}
SCHEMA = {
    "type": "object",
    "required": ["drug", "dose"],
    "properties": {"dose": {"properties": {"amount": {"type": "number"}}}},
}


def checked(kind, outputs, references, **options):
    table = pd.DataFrame({"out": outputs, "ref": references}).assign(id=lambda rows: range(len(rows)))
    options = {"sensitivity": "open", "id": "id", **options}
    return clingate.check_outputs(table, kind=kind, output="out", reference="ref", **options)


def cell(card, metric, slice=None):
    (found,) = (cell for cell in card.cells if (cell.metric, cell.slice) == (metric, slice))
    return found


def test_one_code_of_nineteen_scores_a_tenth_and_all_of_them_one():
    one, every = (checked("set", [given] * 200, [CODES] * 200) for given in (CODES[0], CODES[::-1]))
    assert (cell(one, "set_f1").value, cell(one, "set_f1").verdict) == (pytest.approx(0.1), "fail")
    assert (cell(every, "set_f1").value, cell(every, "set_macro_f1").value, every.blocked) == (1, 1, False)


def test_set_f1_equals_scikit_learns():
    chance = np.random.default_rng(0)
    given, gold = ([[c for c in CODES[at:] if chance.random() < 0.1] for _ in range(80)] for at in (0, 2))
    card, binarize = checked("set", given, gold), MultiLabelBinarizer().fit(given + gold).transform
    for metric, average in (("set_f1", "micro"), ("set_macro_f1", "macro")):
        expected = f1_score(binarize(gold), binarize(given), average=average)
        assert cell(card, metric).value == pytest.approx(expected)


def test_a_coder_of_only_the_common_code_fails_macro_f1():
    card = checked("set", ["I10"] * 300, [["I10", *CODES[row : row + 1]] for row in range(300)])
    assert (cell(card, "set_f1").verdict, cell(card, "set_macro_f1").verdict) == ("pass", "fail")


@pytest.mark.parametrize(
    "text",
    [
        '["E11.9", "I10"]',
        "['E119' 'I10']",
        "{'i10', 'e11.9'}",
        "[E11.9, I10]",
        "E11.9;I10;I10",
        "E119 I10",
        "E11.9 and I10.",
        '```json\n{"codes": [{"code": "E11.9"}, {"code": "I10"}]}\n```',
        "Codes:\n1. **E11.9** - Type 2 diabetes, without complications\n2. I10 (hypertension, essential)",
        "- Type 2 diabetes, uncomplicated (E11.9)\n- Hypertension: I10",
        "The codes are: E11.9, I10",
    ],
)
def test_codes_are_read_as_people_write_them(text):
    assert members(text, codes=True) == {"e119", "i10"}


@pytest.mark.parametrize("text", ["not E11.9", "E11.9 ruled out", "E11.9 or E10.9", "I cannot say"])
def test_a_denied_or_hedged_code_is_a_wrong_member(text):
    assert members(text, codes=True) == {text.lower()}


def test_names_keep_their_commas_and_decimals():
    assert members("Diabetes, type 2; Gout", codes=False) == {"diabetes, type 2", "gout"}
    assert members("[250.00, 401.9]", codes=True) == {"25000", "4019"}
    assert cell(checked("set", ["125 mg"] * 2, ["12.5 mg"] * 2), "set_f1").value == 0


def test_perfect_json_scores_one_however_it_is_written():
    turned = {"for": ["DVT", "AF"], "taken": True, "dose": {"unit": "mg", "amount": 5.0}, "drug": "Warfarin"}
    forms = [turned, json.dumps(turned, indent=4), f"Here it is:\n```json\n{json.dumps(RECORD)}\n```"]
    card = checked("json", forms * 40, [RECORD, str(RECORD)] * 60, json_schema=SCHEMA)
    assert ({cell.value for cell in card.cells}, card.blocked) == ({1}, False)


@pytest.mark.parametrize(
    ("output", "accuracy", "valid"),
    [
        ({**RECORD, "route": "oral"}, 5 / 6, 1),
        ({key: RECORD[key] for key in ("dose", "taken", "for")}, 4 / 5, 0),
        ({**RECORD, "taken": 1, "for": ["AF"]}, 3 / 5, 1),
        ({**RECORD, "dose": {"amount": "5", "unit": "mg"}}, 4 / 5, 0),
        (json.dumps(RECORD)[:-1], 0, 0),
        ('{"drug": "warfarin", "drug": "heparin"}', 0, 0),
    ],
)
def test_extra_missing_and_wrong_fields_count(output, accuracy, valid):
    card = checked("json", [output] * 40, [RECORD] * 40, json_schema=SCHEMA)
    assert cell(card, "field_accuracy").value == pytest.approx(accuracy)
    assert (cell(card, "schema_valid_rate").value, card.blocked) == (valid, True)
    assert (cell(card, "schema_valid_rate").verdict == "fail") == (not valid)


def test_accuracy_by_field_equals_scikit_learns_and_stops_one_bad_field(tmp_path):
    chance = np.random.default_rng(0)
    gold = pd.DataFrame(chance.integers(3, size=(200, 12)), columns=list("abcdefghijkl"))
    given = gold.assign(a=chance.integers(3, size=200))
    rows = pd.DataFrame({"out": given.to_dict("records"), "ref": gold.to_dict("records")})
    rows.to_json(file := tmp_path / "rows.jsonl", orient="records", lines=True)
    schema = {"additionalProperties": {"type": "integer"}}
    card = clingate.check_outputs(file, kind="json", output="out", reference="ref", json_schema=schema)
    whole, first = cell(card, "field_accuracy"), cell(card, "field_accuracy", "field=a")
    assert whole.value == pytest.approx(accuracy_score(gold.to_numpy().ravel(), given.to_numpy().ravel()))
    assert first.value == pytest.approx(accuracy_score(gold["a"], given["a"]))
    assert [cell.name for cell in card.cells if cell.blocking] == [first.name]


def test_a_rare_key_of_restricted_data_is_not_named():
    records = [{**RECORD, **({"Quill": 1} if row < 3 else {})} for row in range(60)]
    assert "Quill" not in checked("json", records, records, sensitivity="restricted").model_dump_json()


@pytest.mark.parametrize(
    ("reply", "reference", "stated"),
    [
        ("She was started on Warfarin for a clot.", "warfarin", True),
        ("Not heparin, but **warfarin**.", "warfarin", True),
        ("Warfarin was begun after heparin had failed.", "warfarin", True),
        ("She takes 5mg daily.", "5 mg", True),
        ("No, there is none.", "no", True),
        ("She does not take warfarin.", "warfarin", False),
        ("Warfarin is contraindicated.", "warfarin", False),
        ("warfarin, insulin, aspirin", "warfarin", False),
        ("1. insulin\n2. warfarin", "warfarin", False),
        ("Either warfarin or apixaban.", "warfarin", False),
        (" ".join(f"It could be {drug}." for drug in DRUGS), "warfarin", False),
        ("Yes, there is no doubt.", "no", False),
        ("Yes or no.", "yes", False),
        ("She is HIV-.", "HIV+", False),
        *(
            (f"Give {dose}.", "5 mg", False)
            for dose in ("2.5 mg", "25 mg", ".5 mg", "2-5 mg", "5 mg/kg", ">5 mg")
        ),
    ],
)
def test_containment(reply, reference, stated):
    assert Answers([*DRUGS, reference]).stated(reply, [reference]) is stated


@pytest.mark.parametrize(
    ("options", "right", "wrong"),
    [
        ({}, "The {}.", "It is not {}"),
        ({"match": "contains"}, "I looked.\nIt is {}, I see.", "It is not {}."),
        ({"pattern": r"^Answer: (.+)"}, "Answer: tea\nAnswer: {}", "{}"),
        ({"match": "pattern"}, "It is {}.", "No {}."),
        ({"match": lambda output, reference: output.endswith(reference)}, "x{}", "{}x"),
    ],
)
def test_each_match_passes_right_answers_and_stops_wrong_ones(options, right, wrong):
    gold = DRUGS * 20
    sound, faulty = (
        checked("answer", list(map(form.format, gold)), gold, **options) for form in (right, wrong)
    )
    assert (cell(sound, "accuracy").value, sound.blocked) == (1, False)
    assert (cell(faulty, "accuracy").value, cell(faulty, "accuracy").verdict) == (0, "fail")


def test_only_the_lenient_match_comes_with_a_warning():
    table = pd.DataFrame({"output": ["warfarin", "heparin"] * 30}).assign(drug=lambda rows: rows["output"])
    options = {"kind": "answer", "output": "output", "reference": "drug"}
    cards = (clingate.check_outputs(table, **options, match=match) for match in ("contains", "exact"))
    assert ["overstated" in " ".join(card.scenarios[0].data.warnings) for card in cards] == [True, False]


def test_a_copy_of_the_source_contains_no_answer():
    table = pd.DataFrame({"note": [f"She takes {drug}." for drug in DRUGS], "drug": DRUGS})
    options = {"source": "note", "reference": "drug", "match": "contains", "sensitivity": "open"}
    card = clingate.check_outputs(table, kind="answer", output=lambda item: item["note"], **options)
    assert cell(card, "accuracy").value == 0


def test_one_fixed_answer_does_not_pass():
    card = checked("answer", ["no"] * 400, ["no"] * 380 + ["yes"] * 20)
    assert (cell(card, "accuracy").verdict, cell(card, "gain_over_constant").verdict) == ("pass", "fail")


def test_a_listed_answer_is_refused_unless_any_will_do():
    with pytest.raises(clingate.InputError, match=r"row 1, column 'ref'.*meant two ways.*any_of"):
        checked("answer", ["flu"], [["influenza", "flu"]])
    assert cell(checked("answer", ["flu"], [["influenza", "flu"]], any_of=True), "accuracy").value == 1


@pytest.mark.parametrize(("kind", "right"), [("answer", "a"), ("set", "I10"), ("json", '{"a": 1}')])
@pytest.mark.parametrize("blanks", [20, 200])
def test_blank_outputs_count_against_coverage(kind, right, blanks):
    card = checked(kind, [right] * (200 - blanks) + [None, " "] * (blanks // 2), [right] * 200)
    assert cell(card, "scored_fraction").value == 1 - blanks / 200
    assert "pass" not in {cell.verdict for cell in card.cells}


@pytest.mark.parametrize(
    ("kind", "reference", "options", "message"),
    [
        ("sets", "a", {}, "Did you mean 'set'"),
        ("set", "", {}, "the reference is blank"),
        ("set", '{"a": 1, "b": 2}', {}, "not a list"),
        ("set", "a", {"match": "contains"}, "`match` is for the kind 'answer'"),
        ("json", "a", {}, "not a JSON object"),
        ("json", "{}", {"json_schema": {"type": "thing"}}, "not valid at"),
        ("json", "{}", {"json_schema": {"drug": "text"}}, "has no rule"),
        ("answer", "a", {"match": "contain"}, "Did you mean 'contains'"),
        ("answer", "a", {"match": lambda *_: 2}, "from 0 to 1"),
        ("answer", ".*", {"match": "pattern"}, "needs some text"),
        ("answer", "a", {"source": "ref"}, "is not shown"),
        (
            "answer",
            "a",
            {"judge": "openai:j@https://judge.invalid/v1", "sensitivity": "restricted"},
            "nothing was sent",
        ),
    ],
)
def test_bad_input_is_refused(kind, reference, options, message):
    with pytest.raises(clingate.InputError, match=message):
        checked(kind, ["a"], [reference], **options)
