"""Replies are scored whole: with room to reason, without a next item, and never from a stored part."""

import re
import runpy
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import pytest

import clingate
from clingate.core.run import Run
from clingate.llm.interface import Capabilities, Generate, Reply, Status, Usage, finished, stop_place
from clingate.llm.model import LanguageModel
from clingate.llm.replies import Identity
from clingate.llm.room import with_room
from clingate.text import marks, prompts
from clingate.text.answers import item_key
from clingate.text.items import Item

FakeServer = runpy.run_path(str(Path(__file__).parents[2] / "llm/fake_server.py"))["FakeServer"]
PLAIN = {"perturbations": [], "timed": 0}
SCORES = ["accuracy", "strict_accuracy", "off_format_fraction", "scored_fraction"]
MUSING = " ".join(f"step{number}" for number in range(60))
NEXT_ITEM = "\n\nNote: Case 900 concerns the lung.\nQuestion: Which organ is it about?\nAnswer: D"


@dataclass
class Writer:
    """A back end that writes `text(prompt)` a word at a time, until a stop string or its limit."""

    text: object = None
    chat: bool = True
    context: int | None = None
    asked: list = field(default_factory=list)
    written: int = 0

    def __reduce__(self):
        return Writer, ()

    def capabilities(self):
        return Capabilities(score=False, chat=self.chat, context_length=self.context)

    def count_tokens(self, prompts):
        return [len(str(prompt).split()) for prompt in prompts]

    def answer(self, requests):
        for at, request in enumerate(requests):
            prompt = request.prompt if isinstance(request.prompt, str) else request.prompt[-1].content
            words, count = re.findall(r"\s*\S+", self.text(prompt)), 0
            while count < min(len(words), request.max_tokens):
                count += 1
                if request.stop and stop_place("".join(words[:count]), request.stop) is not None:
                    break
            self.asked.append(request)
            self.written += count
            raw = Reply(Status.OK, "".join(words[:count]), -0.1 * count, Usage(100, count))
            yield {at: finished(raw, request, at_limit=count < len(words))}

    def close(self):
        pass


def values(card, names=SCORES):
    return [next(cell.value for cell in card.scorecard.cells if cell.metric == name) for name in names]


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("options", [True, False])
@pytest.mark.parametrize(
    "form", [f"Let me see.\n\n{MUSING}\n\nAnswer: {{}}", f"<think>{MUSING}</think>\n{{}}"]
)
def test_a_model_that_reasons_gets_room_by_default(bench, reader, chat, options, form):
    model = Writer(lambda prompt: form.format(reader(prompt)), chat)
    card = bench.quiz(40, options=options, **PLAIN).evaluate(model, only=[*SCORES, "ece"])
    assert values(card) == [1, form.startswith("<think>"), 0, 1]
    assert card("ece").unavailable
    assert ("More room", "Replies that reasoned were given more tokens") in card.exhibit("protocol").rows


def test_the_room_is_learnt_timed_and_found_again(bench, reader):
    model = Writer(lambda prompt: f"{MUSING}\nAnswer: {reader(prompt)}")
    recipe = clingate.language_model(model, version="1")
    card = bench.quiz(40, shots=0, perturbations=[], timed=5).evaluate(recipe)
    assert sum(request.max_tokens == 8 for request in model.asked) == 4
    assert "its reply 62.0" in card("tokens_per_second").note
    model.asked.clear()
    card = bench.quiz(40, shots=0, items=30, **PLAIN).evaluate(recipe, only=["accuracy"])
    assert (card("accuracy").value, model.asked) == (1, [])


def test_a_scenarios_own_limit_holds_and_a_cut_reply_is_not_scored(bench, reader):
    model = Writer(lambda prompt: f"A. liver is one idea. {MUSING}\nAnswer: {reader(prompt)}")
    card = bench.quiz(20, max_tokens=20, **PLAIN).evaluate(model, only=SCORES)
    assert {request.max_tokens for request in model.asked} == {20}
    assert (card("accuracy").value, card("scored_fraction").value) == (None, 0)
    card = bench.quiz(20, max_tokens=1, **PLAIN).evaluate(Writer(lambda p: f"{reader(p)} is it"), only=SCORES)
    assert values(card) == [1, 1, 0, 1]


def test_a_note_that_is_longer_than_the_default_limit_gets_room(bench):
    note = "Plan:\n" + " ".join(f"step{number}" for number in range(1100))
    pd.DataFrame({"visit": ["One.", "Two."], "note": note}).to_csv(bench.root / "notes.csv", index=False)
    data = {"file": "notes.csv", "context": "visit", "answer": "note", "sensitivity": "open"}
    bench.scenario(data=data, shots=0, counterfactuals=[], **PLAIN)
    names = ["token_f1", "scored_fraction"]
    assert values(bench.evaluate(Writer(lambda _: note), only=names), names) == [1, 1]


@pytest.mark.parametrize("sensitivity", ["open", "restricted"])
def test_a_loop_is_not_scored_and_is_told_from_a_reply_that_needs_room(bench, reader, sensitivity):
    def reply(prompt):
        if re.search(r"Case [0-2] ", prompt):
            return f"{reader(prompt)}; " * 500
        return MUSING * 2 if "Case 3 " in prompt else reader(prompt)

    bench.quiz(40, shots=0, options=False, max_tokens=100, sensitivity=sensitivity, **PLAIN)
    card = bench.evaluate(Writer(reply), only=SCORES)
    notes = [note for note in card.scorecard.scenarios[0].systems[0].notes if note.startswith("Not scored")]
    cut, looping = ("1 of 40 replies,", "3 of 40 replies,") if sensitivity == "open" else ("replies",) * 2
    assert notes == [
        f"Not scored: {cut} cut off at the token limit. Raise `max_tokens`, or `thinking_tokens` for a "
        "reasoning model.",
        f"Not scored: {looping} stuck in a loop until the token limit. More tokens would not help.",
    ]
    assert card("scored_fraction").verdict == "fail"
    if sensitivity == "open":
        assert (card("accuracy").n, card("scored_fraction").value) == (36, 0.9)
        assert {row[0] for row in card.exhibit("cut replies").rows} == {f"zq000{n}" for n in range(4)}
    else:
        assert card.exhibit("cut replies") is None


@pytest.mark.parametrize(
    ("text", "context", "limits"),
    [
        ("again and " * 2000, None, [8, 264]),
        (" ".join(map(str, range(9000))), None, [8, 264, 2056]),
        ("<think>" + " ".join(map(str, range(9000))), None, [8, 2056, 8200]),
        (" ".join(map(str, range(9000))), 100, [8, 99]),
    ],
    ids=["a loop", "endless prose", "endless thought", "a small context"],
)
def test_room_has_an_end(text, context, limits):
    backend = Writer(lambda _: text, context=context)
    ((_, reply),) = with_room(LanguageModel(backend, Identity("")), [Generate("Why?", 8)], prose=True)
    assert ([request.max_tokens for request in backend.asked], reply.status) == (limits, Status.TRUNCATED)


@pytest.mark.parametrize("options", [True, False])
@pytest.mark.parametrize(("chat", "most"), [(False, 2), (True, 32)])
def test_a_base_model_that_runs_on_is_scored_rightly_and_asked_once(bench, reader, options, chat, most):
    model = Writer(lambda prompt: f" {reader(prompt)}{NEXT_ITEM * 50}", chat)
    card = bench.quiz(40, options=options, **PLAIN).evaluate(model, only=SCORES)
    assert values(card) == [1, 1, 0, 1]
    assert len(model.asked) == card("accuracy").n
    assert model.written <= most * len(model.asked)


@pytest.mark.parametrize(
    "form",
    [
        "A. liver: let me see.\nB. kidney: and this.\nThe answer is {}.",
        "D\n\nWait, that is not what it says. Final answer: {}",
        "Let me see.\n\nNote: the ward does not matter.\n\nAnswer: {}",
        "To restate it:\n\nQuestion: Which organ is it about?\nAnswer: {}",
        "It is {}, as the note says." + NEXT_ITEM,
    ],
)
def test_a_functions_reply_is_read_to_its_end_and_no_further(bench, reader, form):
    card = bench.quiz(30, shots=0, **PLAIN).evaluate(lambda p: form.format(reader(p)), only=SCORES)
    assert values(card, ["accuracy", "off_format_fraction"]) == [1, 0]


@pytest.mark.parametrize(("options", "slice"), [(True, None), (False, "written")])
def test_replies_off_format_are_shown_and_gated(bench, reader, options, slice):
    def reply(prompt):
        return (
            "It is hard.\nMuch could be said of it.\nI will stop."
            if "SOB" in prompt
            else f"Answer: {reader(prompt)}"
        )

    bench.quiz(30, shots=0, options=options, **PLAIN)
    assert bench.evaluate(reader, only=SCORES)("off_format_fraction", slice).verdict == "pass"
    card = bench.evaluate(reply, only=SCORES)
    assert card("off_format_fraction", slice).verdict == "fail"
    assert card.exhibit("readings").rows == (
        ("a statement of the answer", "20", "20", "0"),
        ("off format: no answer", "10", "0", "0"),
        ("all", "30", "20", "0"),
    )


def test_restricted_data_shows_no_small_count_of_readings(bench, reader):
    def reply(prompt):
        return f"Answer: {reader(prompt)}" if re.search(r"Case \d ", prompt) else reader(prompt)

    card = bench.quiz(60, shots=0, sensitivity="restricted", **PLAIN).evaluate(reply, only=SCORES)
    assert card.exhibit("readings").rows == (("the answer alone", "most"),)
    assert (card("accuracy").value, card("strict_accuracy").withheld) == (1, True)


@pytest.mark.parametrize(("careful", "accuracy"), [(True, 1), (False, 0)])
def test_a_judge_reads_what_the_rules_cannot_unless_it_guesses(bench, reader, careful, accuracy):
    def judge(prompt):
        reply = prompt.partition("<reply>\n")[2]
        if "Mark it " in reply:
            return reply[len("Mark it ")].upper()
        return "B" if "operation" in reply or not careful else "C" if "it is" in reply else "NONE"

    with FakeServer(judge) as server:
        bench.quiz(12, shots=0, judge=server.spec, **PLAIN)
        card = bench.evaluate(lambda prompt: f"Mark it {reader(prompt).lower()}x", only=SCORES)
    assert values(card, ["accuracy", "off_format_fraction"]) == [accuracy, 1 - accuracy]
    assert not any("Case" in prompt for prompt in server.prompts)
    assert ("misread a planted reply" in clingate.score_matrix(card.scorecard, verbose=True)) != careful


@pytest.mark.parametrize("opening", ["Let me see.", "Certainly.", "Great question."])
def test_a_stored_reply_cut_at_a_line_break_is_used_only_if_bare(bench, reader, monkeypatch, opening):
    model = Writer(lambda p: f"{opening}\nAnswer: {reader(p)}" if "SOB" in p else reader(p), chat=False)
    recipe = clingate.language_model(model, version="1")
    with monkeypatch.context() as earlier:
        earlier.setattr(prompts.Prompter, "_stops", lambda _: ("\n",))
        assert (
            bench.quiz(30, shots=0, items=29, **PLAIN).evaluate(recipe, only=SCORES)("accuracy").value < 0.7
        )
    model.asked.clear()
    assert bench.quiz(30, shots=0, items=28, **PLAIN).evaluate(recipe, only=SCORES)("accuracy").value == 1
    assert model.asked
    assert all("SOB" in request.prompt for request in model.asked)


def released_run(replies, item, prompts="0-shot, as plain text", tokens=8):
    """A run as the release stored it, which scored every reply 0."""
    rows = {"reply": replies, "status": "ok", "variant": "", "id": "1", "key": item_key(item), "question": ""}
    method = "joint: a letter" if item.options else "the model writes its answer"
    protocol = [["Prompts", prompts], ["Method", method], ["Decoding", f"greedy, at most {tokens} tokens"]]
    return Run(pd.DataFrame(rows | {"choice": None, "credit": 0.0}), {"protocol": protocol})


CHOICE = Item(id="1", unit="1", options=("rest", "surgery"), references=("surgery",))
DOSE = Item(id="1", unit="1", references=("5",), limits=(5, 5))


@pytest.mark.parametrize(
    ("item", "replies", "chat", "credits"),
    [
        (CHOICE, ["B", "A", "The answer is B because it is.", "I cannot say"], False, [1, 0, 1, 0]),
        (CHOICE, ["A. rest: not in the note.", "Let me think about it.", "B"], False, [None, None, 1]),
        (CHOICE, ["A. rest", "A. rest"], False, [None, None]),
        (CHOICE, ["Let me think about it.", "Well.\nIt is B."], False, [0, 1]),
        (CHOICE, ["**A. rest**\n\nThis would be too", "B. surgery"], True, [None, 1]),
        (CHOICE, ["<unused94>thought", "Certainly.", "B"], False, [None, None, 1]),
        (CHOICE, ["Great question.", "Great question."], False, [None, None]),
        (CHOICE, ["Answer: A. Let me weigh this", "Answer: B"], True, [None, 1]),
        (DOSE, ["Happy to help", "Happy to help"], False, [None, None]),
        (DOSE, ["5", "7", "She takes 7", "The steps are:"], False, [1, 0, 0, None]),
        (DOSE, ["Her weight is 70.", "Her weight is 62.", "Answer: 7"], True, [None, None, 0]),
    ],
)
def test_a_baselines_replies_are_read_again_unless_they_may_be_cut(item, replies, chat, credits):
    run = released_run(replies, item, "0-shot, as a chat" if chat else "0-shot, as plain text")
    kind = "multiple_choice" if item.options else "qa"
    rows = marks.marked_rows(run, kind)
    assert [row.credit if row.status == "ok" else None for row in rows.itertuples()] == credits
    whole = marks.marked_rows(replace(run, facts={**run.facts, marks.WHOLE_REPLIES: True}), kind)
    assert set(whole["status"]) == {"ok"}
