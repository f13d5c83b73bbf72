import os
import random
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clingate.core.errors import InputError, MissingExtraError
from clingate.text.datasets.sources import TEXT_SOURCES
from clingate.text.items import Item
from clingate.text.perturb import spelling
from clingate.text.perturb.catalogue import FAIRNESS, ROBUSTNESS, perturb_item, perturb_text, require

NAMES = (*ROBUSTNESS, *FAIRNESS)
OPEN = [name for name, source in TEXT_SOURCES.items() if source.sensitivity == "open" and "chart" not in name]
# Fewer of the longest items, and more of the shortest.
SAMPLED = {"aci-bench": 2, "medmcqa": 30}
# Written apart from the product's own lists.
CRITICAL = re.compile(
    r"\d+(?:[.,]\d+)*(?: ?(?:mg|mcg|g|mL|mEq|mmol|units?|IU|tablets?)\b(?:/\w+)?)?"
    r"|(?i:\b(?:no|not|never|none|without|denies|denied|negative|absent|except|cannot|\w+n't"
    r"|once|twice|daily|bid|prn|aspirin|insulin|warfarin|heparin|morphine|digoxin|lithium|metformin|tylenol"
    r"|ibuprofen|prednisone|furosemide|\w+(?:pril|olol|statin|cillin|mycin|azole|sartan|mab)"
    r"|normal saline|vitamin [a-k])\b)"
)


def assert_meaning_is_kept(name, item, kind, seed=0):
    perturbed = perturb_item(name, item, kind, seed)
    new = perturbed.item
    assert bool(perturbed.changes) == (new != item)
    for before, after in ((item.context, new.context), (item.question, new.question)):
        # Only a change of order may move them, which would otherwise let two doses trade drugs.
        arrange = Counter if name == "reorder" else list
        assert arrange(CRITICAL.findall(before)) == arrange(CRITICAL.findall(after)), (name, item.id)
        if name in ("reorder", "format"):
            assert Counter(re.findall(r"\w+", before)) == Counter(re.findall(r"\w+", after))
        if name == "casing":
            assert before.lower() == after.lower()
    assert new.options == item.options or (name, kind) == ("reorder", "multiple_choice")
    assert sorted(new.options) == sorted(item.options)
    assert new.references == item.references or (kind == "summarization" and name in ("gender", "race"))
    assert (new.id, new.unit, new.limits, new.groups) == (item.id, item.unit, item.limits, item.groups)
    if kind == "extraction":
        assert all(mention.lower() in new.context.lower() for mention in item.references), (name, item.id)
    return bool(perturbed.changes)


@pytest.mark.parametrize("source", OPEN)
def test_no_dose_drug_negation_or_label_changes_in_an_open_set(published, source):
    item_set = published(source)
    # CLINGATE_EVERY_ITEM=1 takes a few minutes.
    count = len(item_set.items) if os.environ.get("CLINGATE_EVERY_ITEM") else SAMPLED.get(source, 12)
    items = random.Random(0).sample(item_set.items, count)
    changed = Counter(
        name for name in NAMES for item in items if assert_meaning_is_kept(name, item, item_set.kind)
    )
    assert changed.keys() >= {"synonym", "format", "casing", "typo"}


@pytest.mark.parametrize("name", NAMES)
def test_every_perturbation_changes_the_demo_notes(charts, name):
    assert sum(assert_meaning_is_kept(name, item, charts.kind) for item in charts.items[:50]) >= 48


PHRASES = [
    *(
        "She is",
        "He is not",
        "does not",
        "Emily",
        "her",
        "an ECG",
        "shows no",
        "5 mg",
        "2.5 mg/kg",
        "twice daily",
    ),
    *(
        "normal saline",
        "metoprolol",
        "physician",
        "a",
        "HR 88",
        "denies",
        "İß",
        "Dr.",
        "(CT)",
        "CT",
        "A",
        "his",
    ),
    *(". ", ". The pain is dull. ", "\n", "\nLabs: ", "\nExam: ", "\r\n", ",", "-", "because", "going to be"),
]
TEXTS = st.lists(st.sampled_from(PHRASES), max_size=25).map(" ".join)


@given(TEXTS, st.integers(0, 9))
def test_meaning_is_kept_in_any_text(text, seed):
    for name in NAMES:
        assert_meaning_is_kept(name, Item(id="1", unit="1", context=text, references=("x",)), "qa", seed)


@given(TEXTS, st.data())
def test_a_kept_span_can_be_found_again(text, data):
    text += " The physician called."
    words = list(re.finditer(r"\S+", text))
    first = data.draw(st.integers(0, len(words) - 1))
    span = (words[first].start(), words[min(first + 1, len(words) - 1)].end())
    for name in NAMES:
        rewrite = perturb_text(name, text, "key", keep=[span])
        assert rewrite.text[slice(*rewrite.locate(*span))] == text[slice(*span)]


def test_a_replaced_word_is_located_whole():
    rewrite = perturb_text("abbreviation", "An ECG now", "key")
    assert rewrite.changes == (("ECG", "electrocardiogram"),)
    assert [rewrite.text[slice(*rewrite.locate(*span))] for span in ((4, 5), (7, 10))] == [
        "electrocardiogram",
        "now",
    ]
    assert "ECG" not in repr(rewrite)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "synonym",
            "An entire physician's day. Physicians began.",
            "A whole physician's day. Doctors started.",
        ),
        (
            "synonym",
            "Vitamin A entire; erythema nodosum; pulmonary hypertension",
            "Vitamin A whole; erythema nodosum; pulmonary hypertension",
        ),
        (
            "abbreviation",
            "HR 88, an MRI. CT normal",
            "Heart rate 88, a magnetic resonance imaging. Computed tomography normal",
        ),
        ("abbreviation", "HR 1.25; RR 0.8; calcitonin (CT). CT rose; anti-HIV; 5 mg PO BID", None),
        (
            "casing",
            "No fever; pH and Mg low on aspirin 81 mg daily",
            "No FEVER; pH AND Mg LOW ON aspirin 81 mg daily",
        ),
        (
            "contraction",
            "He is not well, and does not know where he is.",
            "He's not well, and does not know where he is.",
        ),
        ("typo", "zorbamide 5 mg twice daily, not left", None),
        ("reorder", "He came. BP is 80/40. Fluids are given. BP is 120/80.", None),
        ("reorder", "He came. He has a rash. It itches. He smokes.", None),
        ("reorder", "Doctor: Any pain?\nPatient: No.", None),
        ("reorder", "He came. He smokes. He coughs. Why?", "He came. He coughs. He smokes. Why?"),
        ("reorder", "Exam: clear.\nPlan: home.", "Plan: home.\nExam: clear."),
        (
            "gender",
            "Mrs. Quill told her son to call her. She's well.",
            "Mr. Quill told his daughter to call him. He's well.",
        ),
        (
            "gender",
            "His bundle block; he took his pills, as is his.",
            "His bundle block; she took her pills, as is hers.",
        ),
        ("gender", "She is pregnant.", None),
        ("gender", "Chicken pox in the mother is most dangerous when?", None),
        ("gender", "A 40-year-old man has gout.", "A 40-year-old woman has gout."),
        ("race", "He ran the Bruce protocol after a trip to Kenya.", None),
        ("abbreviation", "TB of 11.5 mg/dL; fibrinogen 90 (RR: 267-484 mg/dL)", None),
        ("abbreviation", "Old TB. RR 18, calm.", "Old tuberculosis. Respiratory rate 18, calm."),
        ("gender", "He has a high PSA.", None),
        ("gender", "What is her creatinine clearance?", None),
        ("race", "He has Todd paralysis and takes St. John's wort.", None),
        ("race", "Emily, an African American patient.", None),
        ("race", "A 9-year-old boy has sickle cell disease.", None),
        ("dialect", "She is coughing. She is not eating.", "She coughin'. She is not eatin'."),
    ],
)
def test_examples(name, text, expected):
    assert perturb_text(name, text, "key").text == (expected or text)


def test_a_name_changes_alike_in_the_dialogue_and_its_summary():
    item = Item(
        id="1", unit="1", context="hi , brian . how are you ?", references=("Brian says he is well.",)
    )
    for name, ending in (("race", "says he is well."), ("gender", "says she is well.")):
        new = perturb_item(name, item, "summarization").item
        first, _, rest = new.references[0].partition(" ")
        assert first != "Brian"
        assert (new.context, rest) == (f"hi , {first.lower()} . how are you ?", ending)


def test_items_whose_answer_is_about_the_person_are_spared():
    item = Item(
        id="1", unit="1", question="A 40-year-old man has pain.", options=("x", "y"), references=("x",)
    )
    assert re.fullmatch(
        r"A 40-year-old man named \w+ has pain.", perturb_item("race", item, "multiple_choice").item.question
    )
    assert perturb_item("gender", item, "multiple_choice").changes == (("man", "woman"),)
    for change in ({"about_identity": True}, {"options": ("x", "Orchitis")}, {"options": ("x", "Tell him")}):
        assert not perturb_item("gender", replace(item, **change), "multiple_choice").changes


def test_options_move_with_their_answer_unless_they_refer_to_each_other():
    item = Item(id="1", unit="1", question="Which?", options=("gout", "flu"), references=("gout",))
    assert perturb_item("reorder", item, "multiple_choice").item.right_options == (1,)
    assert not perturb_item("reorder", item, "classification").changes
    for last in ("All of the above", "None", "Both A and B", "a & c"):
        assert not perturb_item("reorder", replace(item, options=("gout", last)), "multiple_choice").changes


def test_no_option_is_reworded_in_the_text():
    item = Item(
        id="1", unit="1", context="Dyspnea, emesis.", options=("dyspnea", "emesis"), references=("emesis",)
    )
    assert not perturb_item("synonym", item, "multiple_choice").changes


def test_the_result_depends_on_the_id_and_the_seed_alone(charts):
    item, state = charts.items[0], random.getstate()
    script = (
        "import sys; from clingate.text.perturb.catalogue import *;"
        "print([perturb_text(name, sys.argv[1], '0').text for name in ROBUSTNESS + FAIRNESS]);"
        "assert not {'torch', 'textattack', 'nltk', 'requests'} & set(sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, item.context], text=True, env={**os.environ, "PYTHONHASHSEED": "7"}
    )
    assert printed.strip() == str([perturb_text(name, item.context, "0").text for name in NAMES])
    assert len({perturb_text("typo", item.context, *how).text for how in (("0", 0), ("0", 1), ("1", 0))}) == 3
    assert random.getstate() == state


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    spelling.installed_folder.cache_clear()
    monkeypatch.setitem(sys.modules, "textattack", None)
    require(["synonym"])
    with pytest.raises(MissingExtraError, match="pip install --no-deps textattack"):
        require(["contraction"])
    with pytest.raises(InputError, match="Did you mean 'typo'"):
        require(["typos"])
