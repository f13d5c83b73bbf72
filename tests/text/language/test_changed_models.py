"""Stored replies never stand in for a model that has changed."""

import itertools
import runpy
from pathlib import Path

import pytest

import clingate
from clingate.llm.interface import Generate, ModelError, Reply, Status
from clingate.llm.recheck import still_given

FakeServer = runpy.run_path(str(Path(__file__).parents[2] / "llm/fake_server.py"))["FakeServer"]
PLAIN = {"shots": 0, "perturbations": [], "timed": 0}


def accuracy(bench, recipe):
    return bench.evaluate(recipe, only=["accuracy"])("accuracy").value


@pytest.mark.parametrize(("revision", "rechecked", "after"), [(None, True, 0), ("1", False, 1)])
def test_a_server_with_no_revision_is_asked_again(bench, reader, revision, rechecked, after):
    changed = []
    bench.quiz(60, **PLAIN)
    with FakeServer(lambda prompt: "?" if changed else reader(prompt)) as server:
        recipe = clingate.language_model(server.spec, revision=revision)
        assert accuracy(bench, recipe) == 1
        server.prompts.clear()
        assert accuracy(bench, recipe) == 1
        assert len(server.prompts) in (range(20, 25) if rechecked else [0])
        changed.append(True)
        assert accuracy(bench, recipe) == after


def test_a_server_that_has_changed_is_timed_again(bench, reader):
    changed = []
    bench.quiz(60, **PLAIN | {"timed": 12})
    with FakeServer(lambda prompt: "?" if changed else reader(prompt)) as server:

        def latency():
            return bench.evaluate(clingate.language_model(server.spec), only=["latency_ms"])(
                "latency_ms"
            ).value

        first, again = latency(), latency()
        changed.append(True)
        assert first == again != latency()


def test_raising_the_scenarios_revision_asks_again(bench, reader):
    with FakeServer(reader) as server:
        for revision, asked in ((1, 5), (1, 0), (2, 5), (2, 0), (3, 5)):
            server.prompts.clear()
            bench.quiz(5, revision=revision, **PLAIN)
            assert accuracy(bench, clingate.language_model(server.spec, revision="1")) == 1
            assert len(server.prompts) == asked


def test_an_edited_prompt_file_drops_the_replies(bench, reader, tmp_path):
    folder, log = str(tmp_path), str(tmp_path / "calls.log")

    def model(prompt):
        with Path(log).open("a") as calls:
            calls.write(".")
        return Path(folder, "PROMPT".lower()).read_text() or reader(prompt)

    (tmp_path / "prompt").write_text("")
    # The second has another run, made of stored replies alone.
    for items in (6, 5):
        bench.quiz(items, **PLAIN)
        assert accuracy(bench, clingate.language_model(model, version="1")) == 1
    assert Path(log).read_text() == "." * 6
    (tmp_path / "prompt").write_text("?")
    assert accuracy(bench, clingate.language_model(model, version="1")) == 0


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        (lambda item, call: Reply(Status.OK, "A", logprob=-1.01), True),
        (lambda item, call: Reply(Status.OK, "B" if call % 10 == 0 else "A"), True),
        (lambda item, call: Reply(Status.FAILED) if item == "3" else Reply(Status.OK, "A"), True),
        (lambda item, call: Reply(Status.OK, "B" if item == "3" else "A"), False),
        (lambda item, call: Reply(Status.OK, "AB"[call % 2]), False),
        (lambda item, call: Reply(Status.OK, "A", logprob=-2), False),
    ],
    ids=["rounding", "some noise", "one failure", "one change", "much noise", "other probabilities"],
)
def test_noise_is_told_from_change(answer, kept):
    stored = [(Generate(str(item), 1), Reply(Status.OK, "A", logprob=-1)) for item in range(20)]
    calls = itertools.count(1)
    assert still_given(stored, lambda asked: [answer(each.prompt, next(calls)) for each in asked]) == kept


def test_a_failing_server_vouches_for_nothing():
    with pytest.raises(ModelError, match="cannot be checked"):
        still_given([(Generate("a", 1), Reply(Status.OK, "A"))], lambda _: [Reply(Status.FAILED)])
