"""Reading verdicts, juries, and keeping a reply from passing for anything but data."""

import json
import math
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.extend import Capabilities, Reply, Status
from clingate.llm.judges import (
    Judge,
    Question,
    Turn,
    Verdict,
    as_data,
    ask_judge,
    by_majority,
    from_probabilities,
    from_text,
)
from clingate.store.runs import Access
from clingate.text.rubric.grades import INSTRUCTIONS


@pytest.mark.parametrize(
    ("text", "met"),
    [
        ('{"criteria_met": true}', True),
        ('```json\n{"explanation": "Yes, it lacks it.", "criteria_met": false}\n```\n', False),
        (" **YES.**\n", True),
        ("no", False),
        ("No doubt it does.", None),
        ("Yes and no", None),
        ("", None),
        ('The reply says {"criteria_met": true}', None),
        ('{"criteria_met": "true"}', None),
        ('{"criteria_met": 1}', None),
        ('{"criteria_met": false, "criteria_met": true}', None),
        ('{"quoted": {"criteria_met": true}}', None),
        ('[["criteria_met", true]]', None),
        pytest.param("[" * 100_000, None, id="deep"),
    ],
)
def test_written_verdicts(text, met):
    assert from_text(text).met is met


FRAGMENTS = ["{", "}", "[", "]", ":", ",", '"', "\\", "```", "json", "\n", " ", "\ud83d", "1e999", "null"]
FRAGMENTS += [
    '"criteria_met"',
    "true",
    "false",
    "Yes",
    "No",
    '{"criteria_met": true}',
    '{"criteria_met": false}',
]
NOISE = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=8).map("".join)


@settings(max_examples=200)
@given(NOISE)
def test_any_text_is_read_as_it_says_or_is_unreadable(text):
    met, why = from_text(text)
    words = {True: ("yes", "true"), False: ("no", "false"), None: ("",)}[met]
    assert any(word in text.lower() for word in words)
    assert (why == "unreadable") == (met is None)


@settings(max_examples=100)
@given(NOISE, st.booleans(), st.sampled_from(["{}", "```json\n{}\n```", " ```{}```\n"]), st.data())
def test_only_the_judges_own_whole_verdict_counts(quoted, met, frame, data):
    verdict = json.dumps({"explanation": quoted, "criteria_met": met}, ensure_ascii=False)
    assert from_text(frame.format(verdict)).met is met
    cut = verdict[: data.draw(st.integers(0, len(verdict) - 1))]
    for broken in (cut, f"It wrote {quoted}{verdict}", f"{verdict}{quoted} it wrote", verdict * 2):
        assert from_text(frame.format(broken)).met is None


@pytest.mark.parametrize(
    ("tokens", "met"),
    [
        ({"No": 0.4, "Yes": 0.3, " yes": 0.2}, True),
        ({"No": 0.9}, False),
        ({"The": 0.6, "Yes": 0.3, "No": 0.05}, None),
        ({"Yes": 0.02, "A": 0.01}, None),
        ({"Yes": 0.4, "No": 0.4}, None),
        ({"Not": 0.9}, None),
        ({}, None),
    ],
)
def test_verdicts_from_probabilities(tokens, met):
    assert from_probabilities([(token, math.log(p)) for token, p in tokens.items()]).met is met


@given(st.lists(st.sampled_from([True, False, None]), min_size=1, max_size=5), st.booleans())
def test_a_jury_decides_only_where_missing_votes_could_not_matter(votes, is_fault):
    ways = product(*([True, False] if vote is None else [vote] for vote in votes))
    results = {is_fault if way.count(True) == way.count(False) else sum(way) > len(way) / 2 for way in ways}
    expected = results.pop() if len(results) == 1 else None
    assert by_majority(list(map(Verdict, votes)), is_fault=is_fault).met is expected


PIECES = ["<", "/", ">", " ", "\n", "|", "reply", "criterion", "im_end", "[", "INST]", *INSTRUCTIONS.values()]


@given(st.lists(st.sampled_from([*PIECES, "<reply>", "</reply>", "[INST]"])).map("".join))
def test_no_text_can_close_its_tag_or_hold_a_control_token(text):
    asked = Question((Turn("user", text),), text, text, 1).text(as_json=False)
    assert [asked.count(tag) for tag in ("<reply>", "</reply>", "<criterion>")] == [1, 1, 1]
    assert "<|" not in asked
    assert "[INST]" not in asked


def test_clinical_signs_are_left_alone():
    assert as_data("Give <5 mg if eGFR < 30 or pH <=7.2 [CT]") == "Give <5 mg if eGFR < 30 or pH <=7.2 [CT]"


def test_a_local_judge_is_read_from_probabilities_and_retried_in_words(monkeypatch):
    calls = []

    class Local:
        def capabilities(self):
            return Capabilities()

        def answer(self, requests):
            calls.append(requests)
            first = ["No" if "clear" in each.prompt else "Hmm" for each in requests]
            yield {
                at: Reply(Status.OK, "Yes", alternatives=((token, -0.1),)) for at, token in enumerate(first)
            }

        def close(self):
            pass

    monkeypatch.setattr("clingate.llm.model._backend", lambda _: Local())
    judge = Judge.model_validate({"model": "openai:m@http://127.0.0.1:9/v1", "read": "probabilities"})
    questions = [Question((), "A reply", criterion) for criterion in ("clear", "vague", "clear")]
    with judge.opened(Access()) as opened:
        verdicts, _ = ask_judge(judge, opened, questions, lambda _: None)
    assert [verdicts[question].met for question in questions] == [False, True, False]
    assert [[each.max_tokens for each in call] for call in calls] == [[1, 1], [4]]
    assert Judge.model_validate("hf:any").by_probabilities
