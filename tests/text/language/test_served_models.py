"""--eval-model, interrupted and failing runs, and what may be sent or shown."""

import json
import os
import runpy
import socket
import subprocess
import sys
import threading
import zlib
from pathlib import Path
from types import SimpleNamespace

import pytest

import clingate
from clingate.core.errors import InputError
from clingate.engine.options import Options
from clingate.engine.plan import every_case
from clingate.engine.suite import load_suite
from clingate.llm import model as language_model
from clingate.llm.interface import Reply, Status
from clingate.llm.replies import KeyValueCache

ROOT = Path(__file__).parents[3]
FakeServer = runpy.run_path(str(ROOT / "tests/llm/fake_server.py"))["FakeServer"]
ELSEWHERE = "https://models.invalid/v1"


def test_a_killed_run_sends_only_what_is_missing_and_shows_no_restricted_text(new_suite, bench, reader):
    project, halfway, release = new_suite(), threading.Event(), threading.Event()
    bench.quiz(70, sensitivity="restricted")
    for name in ("quiz.jsonl", "evals/text_own/quiz.yaml"):
        project.write(name, (bench.root / name).read_text())

    def answer(prompt):
        if len(server.prompts) == 60 and not halfway.is_set():
            halfway.set()
            release.wait(60)
        return reader(prompt)

    with FakeServer(answer) as server:
        options = ["--eval-scenario=text_own/*", f"--eval-model={server.spec}"]
        options += [f"--eval-set=systems.openai-fake.{each}" for each in ("concurrency=1", "revision=1")]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment["CLINGATE_STORE"] = str(project.root.parent / "store")
        command = [sys.executable, "-m", "pytest", "evals", *options]
        with subprocess.Popen(command, cwd=project.root, env=environment, stdout=subprocess.DEVNULL) as first:
            reached = halfway.wait(200)
            first.kill()
        release.set()
        assert reached
        before = list(server.prompts)
        result = project.pytest(*options)
    after = server.prompts[len(before) :]
    assert len(set(before + after)) == 2 * result.cell("scored_fraction", "openai-fake")["n"]
    # The one under way, and at most one more whose reply was about to be stored.
    assert before[-1] in after
    assert set(before) & set(after) <= set(before[-2:])
    assert result.cell("accuracy", "openai-fake")["value"] == 1
    assert f"--eval-model={server.spec}" in result.cell("accuracy", "openai-fake")["rerun"]
    assert not any(secret in result.everything.lower() for secret in ("quillward", "zq00", "zp00", "spleen"))


def test_a_server_that_fails_for_good_blocks_and_does_not_lower_accuracy(bench, reader):
    def unlucky(prompt):
        return 500 if zlib.crc32(prompt.encode()) % 10 < 3 else None

    with FakeServer(reader, unlucky) as server:
        recipe = clingate.language_model(server.spec, retries=0, revision="1")
        card = bench.quiz().evaluate(recipe)
        failed = sorted(filter(unlucky, server.prompts))
        assert len(server.prompts) == len(set(server.prompts))
        assert (card("accuracy").value, card("perturbation_drop", "casing").value) == (1, 0)
        assert card("scored_fraction").value == pytest.approx(0.7, abs=0.1)
        assert (card("scored_fraction").verdict, card.scorecard.blocked) == ("fail", True)

        server.fault, server.prompts[:] = None, []
        card = bench.evaluate(recipe, only=["scored_fraction"])
        assert sorted(server.prompts) == failed
        assert (card("scored_fraction").value, card("scored_fraction").verdict) == (1, "pass")

        server.prompts[:] = server.probes[:] = []
        bench.evaluate(recipe, only=["accuracy"]), bench.evaluate(recipe, limit=30, only=["accuracy"])
        assert not server.prompts + server.probes
        bench.evaluate(recipe, limit=5, fresh=True, only=["accuracy"])
        assert len(server.prompts) == 10


def test_a_server_that_hangs_blocks_and_the_rerun_is_as_if_it_had_not(project, bench, reader, tmp_path):
    bench.quiz(60, shots=0, perturbations=[], timed=0)
    for name in ("quiz.jsonl", "evals/text_own/quiz.yaml"):
        project.write(name, (bench.root / name).read_text())
    project.write(
        "thresholds.yaml", "gates: [{metric: accuracy, min: 0.5}, {metric: scored_fraction, min: 0.98}]"
    )
    answered, mended, turn = [], threading.Event(), threading.Lock()

    def answer(prompt):
        with turn:
            if early := len(answered) < 40:
                answered.append(prompt)
        if not early:
            mended.wait(200)
        return "?" if zlib.crc32(prompt.encode()) % 8 == 0 else reader(prompt)

    with FakeServer(answer) as server:
        settings = [
            f"--eval-set=systems.openai-fake.{each}"
            for each in ("timeout=3", "retries=0", "concurrency=20", "revision=1")
        ]
        options = ["--eval-scenario=text_own/*", f"--eval-model={server.spec}", *settings]
        hung = project.pytest(*options)
        mended.set()
        verdicts = [hung.cell(name, "openai-fake")["verdict"] for name in ("scored_fraction", "accuracy")]
        assert (hung.status, verdicts) == (1, ["fail", "not_estimable"])
        assert "20 failed" in hung.cell("scored_fraction", "openai-fake")["note"]
        assert (hung.out / "report.html").read_text().rstrip().endswith("</html>")
        assert {"scorecard.csv", "summary.md", "pytest.html"} <= {path.name for path in hung.out.iterdir()}

        missing, server.prompts[:] = sorted(set(server.prompts) - set(answered)), []
        rerun = project.pytest(*options)
        assert (rerun.status, sorted(server.prompts)) == (0, missing)
        resumed = rerun.values
        assert 0.5 < rerun.cell("accuracy", "openai-fake")["value"] < 1
        assert project.pytest(*options, CLINGATE_STORE=str(tmp_path / "other")).values == resumed


def test_timing_gives_up_on_a_model_that_is_slow_to_fail(bench, scripted, monkeypatch):
    monkeypatch.setattr("clingate.text.timing._MOST_SECONDS_LOST", 0)
    model, sizes = scripted(lambda _: Reply(Status.FAILED)), []
    answer = model.answer
    model.answer = lambda requests: sizes.append(len(requests)) or answer(requests)
    bench.quiz(30, shots=0, perturbations=[]).evaluate(model, only=["accuracy"])
    assert sizes == [1, 29]


def test_latency_leaves_out_the_time_spent_storing_replies(bench, scripted, reader, monkeypatch):
    spent, put = [], KeyValueCache.put
    clock = SimpleNamespace(perf_counter=lambda: sum(spent))
    for module in ("llm.model", "text.timing"):
        monkeypatch.setattr(f"clingate.{module}.time", clock)
    monkeypatch.setattr(KeyValueCache, "put", lambda *arguments: spent.append(1) or put(*arguments))
    model = scripted(lambda prompt: spent.append(0.25) or reader(prompt))
    cell = bench.quiz(30, shots=0, perturbations=[]).evaluate(model, only=["latency_ms"])("latency_ms")
    assert cell.value == 250


def test_a_score_of_few_replies_does_not_pass_even_alone(bench, scripted, reader):
    model = scripted(lambda prompt: reader(prompt) if "She " in prompt else Reply(Status.FAILED))
    cell = bench.quiz(shots=0).evaluate(model, only=["accuracy"])("accuracy")
    assert (cell.value, cell.verdict, "scored_fraction" in cell.reason) == (1, "not_estimable", True)


def test_your_own_code_is_stored_only_with_a_version(bench, scripted, reader):
    bench.quiz(items=2, perturbations=[])
    for version, expected in ((None, 2), (None, 2), ("1", 2), ("1", 0), ("2", 2)):
        model = scripted(reader)
        bench.evaluate(clingate.language_model(model, version=version), only=["accuracy"])
        assert len(model.asked) == expected


@pytest.mark.parametrize(
    ("sensitivity", "permitted", "sent"),
    [
        ("restricted", (), False),
        ("restricted", ("https://models.invalid", f"{ELSEWHERE}/other", "https://*"), False),
        ("restricted", (f"{ELSEWHERE}/",), True),
        ("open", (), True),
    ],
)
def test_restricted_data_leaves_only_with_permission(
    bench, scripted, reader, monkeypatch, sensitivity, permitted, sent
):
    stand_in, opened = scripted(reader), []
    monkeypatch.setattr(language_model, "_backend", lambda spec: opened.append(spec) or stand_in)
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, None)
    bench.quiz(items=3, sensitivity=sensitivity)
    card = bench.evaluate(f"openai:large@{ELSEWHERE}", remote_models=permitted, only=["accuracy"])
    assert (bool(opened), bool(stand_in.asked)) == (sent, sent)
    assert ("clingate_remote_models" in card("accuracy").reason) == (not sent)
    assert ("was sent to" in clingate.score_matrix(card.scorecard, verbose=True)) == (
        sent and sensitivity == "restricted"
    )


@pytest.mark.parametrize("spec", ["hf:HuggingFaceTB/SmolLM2-135M-Instruct", "hf:./smollm2", "vllm:dp"])
def test_the_demos_expected_block_reaches_no_given_model(spec):
    suite = load_suite(ROOT, ROOT / "evals", Options(models=(spec,)))
    cases = [
        case for case in every_case(suite) if (case.scenario, case.profile) == ("text_qa/chart_qa", "demo")
    ]
    assert {case.system.name for case in cases} == {
        spec.partition(":")[0] + "-" + Path(spec.partition(":")[2]).name
    }
    assert not any(case.expected for case in cases)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ("gpt2",)}, "--eval-model: A model is named as"),
        (
            {"models": ("hf:gpt2",), "scenarios": ("tabular_dp/*",)},
            "No selected scenario evaluates a language model",
        ),
        ({"overrides": ("systems.smollm2.model=hf:gpt2",)}, "No selected scenario has the key"),
    ],
)
def test_a_model_that_cannot_be_used_is_a_usage_error(options, message):
    with pytest.raises(InputError, match=message):
        load_suite(ROOT, ROOT / "evals", Options(**options))


@pytest.mark.parametrize("sensitivity", ["open", "restricted"])
def test_items_are_shown_for_open_data_alone(bench, scripted, reader, sensitivity):
    def model(prompt):
        if "Case 7 " in prompt:
            return Reply(Status.FAILED)
        return "<b>Quux</b>" if "breath" in prompt or "Case 4 " in prompt else reader(prompt)

    card = bench.quiz(shots=0, perturbations=["abbreviation"], sensitivity=sensitivity).evaluate(
        scripted(model)
    )
    clingate.write_reports(card.scorecard, bench.root / "out")
    everything = "".join(path.read_text() for path in (bench.root / "out").iterdir())
    if sensitivity == "restricted":
        assert not any(secret in everything.lower() for secret in ("quux", "quillward", "zq0", "breath"))
        # One item failed and one was wrong, of 120.
        assert not any(
            str(count) in json.dumps([cell.n for cell in card.scorecard.cells]) for count in (119, 118)
        )
        hidden = ("accuracy", "scored_fraction", "gain_over_constant", "ece", "accuracy_at_10pct")
        assert all(card(name).withheld for name in hidden)
        return
    ((item, prompt, reply, reference, _),) = card.exhibit("worst items").rows
    assert (item, reply, reference[0]) == ("zq0004", "<b>Quux</b>", reader(prompt))
    assert prompt.startswith("Note: Case 4 concerns")
    flip = card.exhibit("perturbations that cost a mark").rows[0]
    assert (flip[0], flip[2], flip[4]) == ("abbreviation", "“SOB” → “shortness of breath”", "<b>Quux</b>")
    report = (bench.root / "out/report.html").read_text()
    assert all(text in report for text in ("Case 4 concerns", "&lt;b&gt;Quux", "“shortness of breath”"))


def test_a_drop_of_a_few_restricted_items_is_gated_and_not_shown(bench, scripted, reader):
    model = scripted(lambda prompt: "?" if "CASE 8 " in prompt else reader(prompt))
    cell = bench.quiz(shots=0, sensitivity="restricted").evaluate(model)("perturbation_drop", "casing")
    assert (cell.value, cell.withheld, cell.verdict) == (None, True, "pass")


@pytest.mark.parametrize(
    "override",
    [
        "systems.openai-fake.key_variable=sk-planted",
        "systems.openai-fake.header_variables={api-key: sk-planted}",
        "judge={model: 'openai:fake@http://127.0.0.1:9/v1?api-key=sk-planted'}",
    ],
)
def test_a_key_that_is_given_in_an_override_is_refused_and_written_nowhere(project, override):
    result = project.pytest("--eval-model=openai:fake@http://127.0.0.1:9/v1", f"--eval-set={override}")
    assert result.status == 4
    assert override.partition("=")[0] in result.everything
    assert "sk-planted" not in result.everything
