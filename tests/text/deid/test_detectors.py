import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clingate
from clingate.core.errors import InputError
from clingate.store.runs import Access, Store
from clingate.text.deid.detectors import detect, in_windows
from clingate.text.items import Span

LAST_LINE = "\nSeen by Dr. Quill"
LONG_NOTE = ("The patient rested well.\n" * 2000)[: 50_000 - len(LAST_LINE)] + LAST_LINE


def found_by(system, *texts, access=None):
    detectors = system.factory(**system.settings)
    return [detection.spans for detection in detect(detectors, texts, access or Access(), print)]


def names(text):
    return [Span(*match.span(), "name") for match in re.finditer(r"\b(?:Quill|uill)\b", text)]


@given(st.lists(st.sampled_from(["Quill", "tranquill", "a", "\n"]), max_size=300), st.integers(100, 300))
def test_windows_find_what_reading_whole_does(words, size):
    text = " ".join(words)
    assert in_windows(names, text, size) == names(text)


def test_a_function_that_reads_only_the_start_needs_windows():
    def truncating(text):
        return names(text[:512])

    assert found_by(clingate.deidentifier(truncating), LONG_NOTE) == [[]]
    assert found_by(clingate.deidentifier(truncating, window=512), LONG_NOTE) == [[(49_995, 50_000, "name")]]


@pytest.mark.parametrize(
    "span",
    [
        (0, 5, "PER"),
        {"start": 0, "end": 5, "entity_group": "PER"},
        SimpleNamespace(start=0, end=5, entity_type="PER"),
        SimpleNamespace(start=0, end=1, start_char=0, end_char=5, label_="PER", label=380),
    ],
)
def test_spans_as_other_tools_give_them(span):
    assert found_by(clingate.deidentifier(lambda text: [span]), "Quill") == [[(0, 5, "PER")]]


@pytest.mark.parametrize(
    "reply", [None, b"Quill", {}, ["Quill"], [(0, 6)], [(-1, 2)], [(0.5, 2)], [("Quill", 1)]]
)
def test_a_reply_that_is_not_spans_is_an_error(reply):
    with pytest.raises(InputError) as caught:
        found_by(clingate.deidentifier(lambda text: reply), "Quill")
    assert "Quill" not in str(caught.value)


def test_a_union_masks_what_any_member_does_and_shares_their_work():
    calls, access = [], Access(Store())
    first = clingate.deidentifier(lambda text: calls.append(text) or [(0, 3, "a")], version="1")
    union = clingate.deidentifier([first, lambda text: [(2, 7, "b"), (9, 10)]])
    assert found_by(first, "Quill left", access=access) == [[(0, 3, "a")]]
    assert found_by(union, "Quill left", access=access) == [[(0, 7, "b"), (9, 10, "other")]]
    assert (len(calls), first.stored, union.stored) == (1, True, False)


@pytest.mark.parametrize(
    ("detector", "settings"),
    [("presidoi", {}), ([], {}), ("presidio", {"clinicl": True}), ("philter", {"version": "1"})],
)
def test_mistaken_recipes(detector, settings):
    with pytest.raises(InputError):
        clingate.deidentifier(detector, **settings)


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    """A BERT whose weights are set to tag the pieces of one name, wherever they stand."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tagger")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "Qu", "##ill", "Anne", "##tte", "a"]
    vocabulary = {piece: at for at, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    sizes = {
        "hidden_size": 4,
        "num_hidden_layers": 0,
        "num_attention_heads": 1,
        "max_position_embeddings": 128,
    }
    config = transformers.BertConfig(
        vocab_size=10, id2label=dict(enumerate(["O", "B-PER", "I-PER"])), **sizes
    )
    model = transformers.BertForTokenClassification(config)
    with torch.no_grad():
        model.bert.embeddings.word_embeddings.weight.copy_(9 * torch.eye(4)[[0, 0, 0, 0, 0, 2, 0, 1, 0, 0]])
        model.classifier.weight.copy_(torch.eye(3, 4))
    model.save_pretrained(folder)
    return clingate.deidentifier(f"hf:{folder}", device="cpu")


def test_a_token_classifier_reads_a_long_note_whole(tagger):
    crowded = "Quill, " * 300
    assert found_by(tagger, LONG_NOTE, "", "😀 Annette Quill and Anne", crowded) == [
        [(49_995, 50_000, "PER")],
        [],
        [(2, 15, "PER"), (20, 24, "PER")],
        [(at, at + 5, "PER") for at in range(0, len(crowded), 7)],
    ]


def test_presidio_with_and_without_clinical_recognisers(monkeypatch):
    monkeypatch.setattr("requests.Session.send", lambda *_, **__: pytest.fail("It tried to download."))
    text = "MRN: 4821, a 93-year-old on 5 mg. Write to quill@example.org today."
    (stock,) = found_by(clingate.deidentifier("presidio", spacy=None), text)
    clinical, long = found_by(clingate.deidentifier("presidio", spacy=None, clinical=True), text, LONG_NOTE)
    assert [(text[start:end], type_) for start, end, type_ in stock] == [
        ("quill@example.org", "EMAIL_ADDRESS")
    ]
    assert [text[start:end] for start, end, _ in clinical] == ["4821", "93", "quill@example.org"]
    assert long == [(49_995, 50_000, "PERSON")]


def test_philter_masks_what_its_own_output_does(real_data, notes):
    import philter_lite

    text = notes[0].text
    spans, long = found_by(clingate.deidentifier("philter"), text, LONG_NOTE[-2000:])
    filters = philter_lite.load_filters(f"{philter_lite.__path__[0]}/configs/philter_delta.toml")
    output = philter_lite.transform_text_asterisk(text, philter_lite.detect_phi(text, filters)[0])
    masked = {at for start, end, _ in spans for at in range(start, end) if text[at].isalnum()}
    assert masked == {at for at, letter in enumerate(output) if letter == "*"} != set()
    assert long[-1].start <= 1995 < long[-1].end == 2000
