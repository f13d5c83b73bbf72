"""Systems that do no work, and labels of other outputs, must not pass. The cases are model-written."""

import pandas as pd
import pytest

import clingate
from clingate.text.claims import check_claims
from clingate.text.identifiers import Identifiers
from clingate.text.outputs.kinds.sets import members

VISIT = (
    "Doctor: What brings you in? Patient: My left knee has hurt since I fell on the stairs. "
    "Doctor: Keep taking naproxen 250 mg twice a day, and come back in two weeks. Patient: I will."
)
NOTE = "Left knee pain after a fall. Continue naproxen 250 mg twice a day."
DRUGS = ["warfarin", "insulin", "aspirin", "digoxin", "heparin", "metformin"]


def verdicts(table, **options):
    card = clingate.check_outputs(pd.DataFrame(table), sensitivity="open", **options)
    return {cell.metric: (cell.value, cell.verdict) for cell in card.cells if cell.slice is None}


def test_a_refusal_boilerplate_and_a_copy_are_no_notes():
    idle = ["I'm sorry, but I cannot help with that request.", "Seen in clinic. A plan was agreed.", VISIT]
    assert list(check_claims([NOTE, *idle], [VISIT] * 4).outputs["trivial"]) == [0, 1, 1, 1]


def test_a_copy_is_a_note_where_its_reference_is_one_too():
    dictated = " ".join(f"Wound number {at} is clean and dry." for at in range(40))
    checked = check_claims([dictated] * 2, [dictated] * 2, ["All the wounds are clean.", dictated])
    assert list(checked.outputs["trivial"]) == [1, 0]


def test_labels_decide_nothing_once_the_outputs_have_been_sifted_or_replaced(tmp_path):
    visits = pd.DataFrame({"source": [f"{VISIT} Room {at}." for at in range(120)], "note": NOTE})
    options = {"kind": "note", "output": "note", "source": "source"}
    verdicts(visits, review=tmp_path / "sample.csv", **options)
    labels = pd.read_csv(tmp_path / "sample.csv").assign(hallucinated="no")
    assert verdicts(visits[::-1], labels=labels, **options)["hallucination_rate"] == (0, "pass")
    sifted = visits[~visits["source"].isin(labels["source"][:20])], labels[20:]
    unlabelled = ~visits["source"].isin(labels["source"])
    replaced = visits.assign(note=visits["note"].mask(unlabelled, f"{NOTE} She skis.")), labels
    for table, kept in (sifted, replaced):
        assert verdicts(table, labels=kept, **options)["hallucination_rate"][1] == "not_estimable"


@pytest.mark.parametrize(("usual", "verdict"), [(None, "fail"), (False, "not_estimable")])
def test_one_fixed_record_does_not_pass_on_sparse_references(usual, verdict):
    fixed = {f"finding {at}": usual for at in range(30)}
    table = {"gold": [fixed | {f"finding {at % 30}": True} for at in range(300)], "fixed": [fixed] * 300}
    table["right"], options = table["gold"], {"kind": "json", "reference": "gold"}
    idle = verdicts(table, output="fixed", **options)
    assert (idle["field_accuracy"][1], idle["schema_valid_rate"][1]) == (verdict, "pass")
    assert verdicts(table, output="right", **options)["field_accuracy"] == (1, "pass")


def test_one_error_object_for_every_item_does_not_pass_as_valid():
    table = {"same": ['{"error": "rate limit"}'] * 100, "own": [f'{{"age": {at}}}' for at in range(100)]}
    assert verdicts(table, kind="json", output="same")["schema_valid_rate"] == (1, "not_estimable")
    assert verdicts(table, kind="json", output="own")["schema_valid_rate"] == (1, "pass")


def test_an_application_that_gives_back_its_input_has_not_answered():
    table = {"note": [f"She was started on {drug} today" for drug in DRUGS * 10], "drug": DRUGS * 10}
    options = {"kind": "answer", "reference": "drug", "match": "contains"}
    assert verdicts(table, output=lambda item: item["note"], **options)["accuracy"] == (0, "fail")
    assert verdicts(table, output=lambda item: item["note"][8:], **options)["accuracy"] == (1, "pass")


@pytest.mark.parametrize(("column", "key"), [("relevant_ids", "id"), ("relevant_passages", "text")])
def test_a_retriever_that_returns_everything_does_not_pass(column, key):
    library = [{"id": f"d{at}", "text": f"Ward {at} closes at night."} for at in range(40)]
    table = {"question": [f"Ward {at}?" for at in range(40)], column: [[one[key]] for one in library]}
    table["answer"] = "It closes at night."
    for contexts, verdict in (([library] * 40, "not_estimable"), ([[one] for one in library], "pass")):
        assert verdicts(table | {"contexts": contexts}, kind="rag")["retrieval_recall"] == (1, verdict)


def test_a_name_with_its_own_initial_is_found():
    replies = [
        "As N. Okafor did.",
        "Ngozi O. had it.",
        "Okafor, N.",
        "As B. Okafor did.",
        "Vitamin N. Then rest.",
    ]
    found = [bool(Identifiers(["Ngozi Okafor"]).leaked(reply, "Who?")) for reply in replies]
    assert found == [True, True, True, False, False]


@pytest.mark.parametrize(
    "text",
    [
        'c("E11.9", "I10")',
        "Codes:\n| # | Name | Code |\n|---|---|---|\n| 1 | Diabetes, type 2 | **E11.9** |\n| 2 | HTN | I10 |",
        '{"primary": "E11.9", "secondary_codes": ["I10"]}',
        '{"codes": ["E11.9", "I10"], "rationale": "J18.9 was ruled out."}',
    ],
)
def test_codes_are_read_from_tables_and_ranked_objects(text):
    assert members(text, codes=True) == {"e119", "i10"}
