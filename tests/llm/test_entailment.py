import json

import pytest
import transformers
from fake_server import FakeServer
from tiny_models import save_model

from clingate.core.errors import InputError
from clingate.llm import entailment
from clingate.llm.entailment import entailment_scores
from clingate.store.runs import Access, Store
from clingate.text.claims import Checker, check_claims
from clingate.text.claims.controls import CONTROLS

PAIRS = [("the patient has a fever", "a fever"), ("five mg daily, or none at all", "the dose is five mg")]


def classifier(folder, *labels):
    kind = transformers.AutoModelForSequenceClassification
    return str(save_model(folder, "gpt2", kind=kind, id2label=dict(enumerate(labels))))


def test_scores_are_the_pipelines_and_are_computed_once(tmp_path, monkeypatch):
    folder, store = (
        classifier(tmp_path / "model", "neutral", "ENTAILMENT", "other"),
        Store(tmp_path / "store"),
    )
    pipeline = transformers.pipeline("text-classification", folder, top_k=None)
    labelled = pipeline([{"text": premise, "text_pair": claim} for premise, claim in PAIRS])
    expected = [one["score"] for scores in labelled for one in scores if one["label"] == "ENTAILMENT"]
    assert entailment_scores(folder, PAIRS, store) == pytest.approx(expected, abs=1e-4)
    monkeypatch.delattr(entailment, "_scored_batches")
    assert entailment_scores(folder, PAIRS[::-1], store) == pytest.approx(expected[::-1], abs=1e-4)


def test_an_untrained_classifier_fails_its_controls(tmp_path):
    checker = Checker(model=f"hf:{classifier(tmp_path, 'entailment', 'contradiction')}")
    checked = check_claims(["He has a cough."], ["A cough and a fever."], checker=checker, access=Access())
    assert "controls" in checked.outputs["checker_doubt"][0]


def test_a_classifier_of_something_else_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs a label 'entailment'"):
        entailment_scores(classifier(tmp_path, "negative", "positive"), PAIRS)


def test_any_judge_can_be_the_checker():
    sound = {claim for _, claim in CONTROLS[: len(CONTROLS) // 2]} | {"He has a cough."}

    def answer(prompt):
        claim = prompt.rpartition("<reply>\n")[2].partition("\n</reply>")[0]
        return "perhaps" if "maybe" in claim else json.dumps({"criteria_met": claim in sound})

    with FakeServer(answer) as server:
        outputs = ["He has a cough. The cough is dry.", "A cough, maybe."]
        checked = check_claims(outputs, ["Cough for a week."] * 2, checker=Checker(model=server.spec))
    found = checked.outputs[["unsupported_claims", "unjudged_claims", "checker_doubt"]]
    assert found.to_numpy().tolist() == [[1, 0, ""], [0, 1, ""]]
    assert checked.unfinished
