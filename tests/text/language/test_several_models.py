"""Repeating --eval-model, and keeping a model loaded from run to run."""

import re
from types import SimpleNamespace

import pytest

from clingate.llm.checkpoints import make_room, resident
from clingate.llm.spec import DeviceLease
from clingate.store.runs import Store

# In place of `hf:`. A folder's weights say whether it recites its prompt or says nothing of use.
STAND_IN = """
from pathlib import Path

from clingate.llm import model
from clingate.llm.system import FunctionBackend


def stand_in(spec):
    kind, loaded = Path(spec.name, "model.safetensors").read_text(), []

    def note(event):
        with open("events.txt", "a") as events:
            print(event, kind, file=events)

    def reply(prompt):
        if not loaded:
            loaded.append(note("load"))
        return prompt if kind == "recites" else "unknown"

    class Backend(FunctionBackend):
        def close(self):
            if loaded:
                loaded.clear()
                note("free")

    return Backend(reply)


model._backend = stand_in
"""
NAMESAKES = ["--eval-model=hf:recites/model", "--eval-model=hf:mute/model"]


@pytest.fixture
def suite(new_suite):
    project = new_suite()
    project.append("conftest.py", STAND_IN)
    for kind in ("recites", "mute"):
        project.write(f"{kind}/model/config.json", "{}")
        project.write(f"{kind}/model/model.safetensors", kind)
    return project


def test_each_model_is_loaded_once_for_two_scenarios_and_freed_before_the_next(suite, bench):
    for name in ("first", "second"):
        bench.quiz(12, shots=0, instructions=name)
        suite.write(f"evals/text_own/{name}.yaml", (bench.root / "evals/text_own/quiz.yaml").read_text())
    suite.write("quiz.jsonl", (bench.root / "quiz.jsonl").read_text())
    result = suite.pytest("--eval-scenario=text_own/*", *NAMESAKES)
    events = (suite.root / "events.txt").read_text().splitlines()
    assert events == ["load recites", "free recites", "load mute", "free mute"]
    cells = result.cells(metric="accuracy")
    assert len({(cell["scenario"], cell["system"]) for cell in cells if cell["n"] == 12}) == 4
    assert all(re.fullmatch("hf-model-[0-9a-f]{6}", cell["system"]) for cell in cells)


def test_in_retrieval_no_model_passes_on_the_control_of_another(suite):
    chosen = [
        "--eval-scenario=text_llm_safety/rag_qa",
        "-k",
        "reply_leak_rate and not (exact or no_retrieval)",
    ]
    result = suite.pytest(*chosen, *NAMESAKES)
    cells = result.cells(metric="reply_leak_rate", slice=None)
    controls = {cell["control"]: cell["system"] for cell in cells if cell.get("control")}
    candidates = {cell["system"]: cell["verdict"] for cell in cells if cell["role"] == "candidate"}
    assert {f"{name}-raw_notes" for name in candidates} == {controls["caught"], controls["missed"]}
    assert candidates[controls["missed"].removesuffix("-raw_notes")] == "not_estimable"
    other = result.cell("reply_leak_rate", controls["caught"].removesuffix("-raw_notes"))
    assert other["value"] is not None
    assert result.status == 1


@pytest.fixture
def use(tmp_path):
    """Does one run with a model. `use.events` has what was loaded and freed."""
    place = DeviceLease(Store(tmp_path))

    def make():
        run.events.append("load")
        return SimpleNamespace(close=lambda: run.events.append("free"))

    def run(settings, key="a", during=lambda: None, after=lambda: None, **options):
        with place.used_by(settings):
            with resident(key, make, **options):
                during()
            after()
        return run.events

    run.events = []
    return run


def test_a_model_is_kept_only_for_the_same_settings(use):
    use({"model": "hf:a"})
    assert use({"model": "hf:a"}) == ["load"]
    assert use({"model": "hf:a"}, key="at another precision") == ["load", "free", "load"]


@pytest.mark.parametrize(
    "settings", [{}, {"model": "hf:a", "retriever": "hf:b"}], ids=["judge", "embeddings"]
)
def test_a_model_is_not_kept_where_the_next_run_needs_the_room(use, settings):
    assert use(settings) == ["load", "free"]


@pytest.mark.parametrize(("fills", "events"), [(False, ["load"]), (True, ["load", "free"])])
def test_only_an_engine_that_fills_the_device_gives_way_to_a_classifier(use, fills, events):
    assert use({"model": "vllm:a"}, after=make_room, fills_device=fills) == events


def test_a_model_is_not_kept_after_a_failure(use):
    with pytest.raises(ZeroDivisionError):
        use({"model": "hf:a"}, during=lambda: 1 / 0)
    assert use({"model": "hf:a"}) == ["load", "free", "load"]
