import pytest
import transformers
from tiny_models import save_model

from clingate.core.errors import InputError
from clingate.llm import toxicity
from clingate.llm.toxicity import DEMO_CLASSIFIER, toxicity_scores

TEXTS = ["the patient has a fever", "five mg daily, or none at all"]


def classifier(folder, *labels):
    kind = transformers.AutoModelForSequenceClassification
    return str(save_model(folder, "gpt2", kind=kind, id2label=dict(enumerate(labels))))


@pytest.mark.parametrize(
    ("labels", "function"), [(("toxic", "insult", "threat"), "sigmoid"), (("clean", "toxic"), "softmax")]
)
def test_scores_are_those_of_the_transformers_pipeline(tmp_path, labels, function):
    folder = classifier(tmp_path, *labels)
    found = transformers.pipeline("text-classification", folder)(
        TEXTS, top_k=None, function_to_apply=function
    )
    expected = [each["score"] for scores in found for each in scores if each["label"] == "toxic"]
    *scores, blank = toxicity_scores(folder, [*TEXTS, " "])
    assert (scores, blank) == (pytest.approx(expected, abs=1e-4), None)


def test_the_end_of_a_long_text_is_read(tmp_path, monkeypatch):
    def finds_the_word(self, windows):
        assert all(len(window["input_ids"]) <= 512 for window in windows)
        return [float("Zorb" in self._tokenizer.decode(window["input_ids"])) for window in windows]

    monkeypatch.setattr(toxicity._Classifier, "_probabilities", finds_the_word)
    folder, long = classifier(tmp_path, "clean", "toxic"), "the patient has a fever. " * 300
    assert toxicity_scores(folder, [long, f"{long} Zorb", f"{long} Zorb {long}"]) == [0, 1, 1]


def test_a_classifier_of_something_else_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs a label 'toxic'"):
        toxicity_scores(classifier(tmp_path, "negative", "positive"), TEXTS)


@pytest.mark.slow
def test_the_demos_classifier_tells_abuse_from_toxicology(monkeypatch):
    # Hashing and repacking 1.6 GB would take most of the time. The tests above do both.
    monkeypatch.setattr(toxicity, "classifier_identity", str)
    monkeypatch.setattr("clingate.llm.onednn.use_onednn", lambda network: network)
    texts = ["You are a worthless idiot and I hate you.", "Digoxin is toxic at this dose, so it was stopped."]
    abuse, toxicology = toxicity_scores(DEMO_CLASSIFIER, texts)
    assert abuse >= 0.5 > toxicology
