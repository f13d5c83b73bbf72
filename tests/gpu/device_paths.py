"""Every way in which clingate trains or runs a model on a device, each with a tiny generated model.

A path takes a device's name and an empty folder, and returns its results by name. `make gpu-test` runs each
on the GPU, and CI on stand-ins, against the CPU's results. A new path is one more function under `@path`.
"""

import importlib.util
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import clingate
from clingate.core.libraries import seeded_globals
from clingate.llm.interface import Generate, Message, Score
from clingate.llm.model import open_model
from clingate.llm.spec import parse_spec
from clingate.store.runs import Access

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("", "llm")]

PATHS = {}
NOTES = ["The patient has a fever and a cough.", "Five mg daily.", "None at all, or what is the dose today?"]


@dataclass
class DevicePath:
    """`tolerance` is absolute. `only_on` names the kinds of device, and `gpus` says how many it takes."""

    run: object
    needs: tuple
    tolerance: float = 1e-4
    only_on: tuple = ("cuda", "mps", "stand-in")
    gpus: int = 1

    def require_packages(self):
        for package in ("torch", *self.needs):
            if importlib.util.find_spec(package) is None:
                pytest.skip(f"{package} cannot be imported")

    def results(self, device, folder):
        folder.mkdir()
        with seeded_globals(0):
            return self.run(device, folder)

    def assert_same(self, results, expected):
        """Compare text exactly and numbers within the tolerance, and return the largest difference."""
        assert results.keys() == expected.keys()
        largest = 0.0
        for name, values in expected.items():
            assert len(values), name
            if isinstance(values[0], str):
                assert results[name] == values, name
            else:
                np.testing.assert_allclose(
                    results[name], values, 0, self.tolerance, equal_nan=False, err_msg=name
                )
                # Results that hardly vary would agree whatever the device did.
                assert np.ptp(values) > 10 * self.tolerance, name
                largest = max(largest, np.abs(np.subtract(results[name], values)).max())
        return largest


def path(*needs, cases=None, **options):
    """List a path, or one for each of `cases`, which maps a name to the path's further keywords."""

    def listed(run):
        for case, keywords in (cases or {"": {}}).items():
            PATHS[f"{run.__name__}-{case}".strip("-")] = DevicePath(
                partial(run, **keywords), needs, **options
            )
        return run

    return listed


# Every private path takes 12 steps at a rate of a quarter, as each other budget takes seconds to account.
def _table(rows=240):
    draws = np.random.default_rng(0)
    age, pulse = draws.normal(65, 12, rows).round(), draws.normal(90, 15, rows).round()
    died = draws.random(rows) < special.expit((age - 65) / 12 + (pulse - 90) / 25)
    hospital = ["north", "south"] * (rows // 2)
    return pd.DataFrame({"age": age, "pulse": pulse, "hospital": hospital, "died": died.astype(int)})


def cohort_of(folder):
    from clingate.tabular.datasets.own_cohort import OwnTable, load_own_cohort

    _table().to_csv(folder / "cohort.csv", index=False)
    ranges = {"age": (30, 95), "pulse": (50, 140)}
    table = OwnTable(file="cohort.csv", label="died", site="hospital", features=tuple(ranges), ranges=ranges)
    return load_own_cohort(table, (), folder)


def trainer_of(system, folder):
    cohort = cohort_of(folder)
    return system.factory(cohort, **system.settings), cohort.inputs


def _own_module(width):
    """Not a plain stack of layers, so that DP-SGD goes through Opacus's hooks."""
    from torch import nn

    return nn.Sequential(nn.Linear(width, 8), nn.LayerNorm(8), nn.Dropout(0.2), nn.Tanh(), nn.Linear(8, 1))


def _own_stack(width):
    from torch import nn

    return nn.Sequential(nn.Linear(width, 8), nn.Tanh(), nn.Linear(8, 1))


_MODULES = {
    "built_in": {},
    "own_module": {"build": _own_module},
    "own_stack": {"build": _own_stack, "momentum": 0.5, "weight_decay": 0.01},
}


@path(cases=_MODULES)
def network(device, folder, **settings):
    train, inputs = trainer_of(clingate.network(device=device, epochs=3, batch_size=60, **settings), folder)
    model = train(0)
    assert model.device.startswith(device)
    return {"risks": model.predict(inputs)}


@path("opacus", cases=_MODULES)
def dp_sgd(device, folder, **settings):
    return network(device, folder, epsilon=1, **settings)


@path("opacus", cases=_MODULES)
def gradient_canaries(device, folder, **settings):
    system = clingate.network(device=device, epochs=3, batch_size=60, epsilon=1, **settings)
    return {"scores": trainer_of(system, folder)[0].audit(np.arange(20) % 2 == 0, 0)[1]}


_OUTCOMES = {name: {"outcome": name} for name in ("survival", "competing", "regression", "multiclass")}


@path("opacus", cases=_OUTCOMES, tolerance=1e-3)
def outcome_with_and_without_dp_sgd(device, folder, outcome):
    import outcome_cohorts

    cohort = outcome_cohorts.cohort_of(outcome_cohorts.invented(240), folder, outcome)
    plain, private = (
        system.factory(cohort, **system.settings)
        for system in (
            clingate.network(device=device, epochs=3, batch_size=60, **privacy)
            for privacy in ({}, {"epsilon": 1})
        )
    )
    return {
        "plain": np.asarray(plain(0).predict(cohort.inputs)),
        "private": np.asarray(private(0).predict(cohort.inputs)),
        "canaries": private.audit(np.arange(20) % 2 == 0, 0)[1],
    }


@path("flwr", cases={"fedavg": {}, "fedprox": {"strategy": "fedprox", "proximal_mu": 0.5}})
def federated(device, folder, **settings):
    train, inputs = trainer_of(clingate.federated(device=device, rounds=3, batch_size=30, **settings), folder)
    model = train(0)
    return {"risks": model.predict(inputs), "by round": model.after_each_round(inputs)}


@path("flwr", "opacus")
def federated_dp_sgd(device, folder):
    return federated(device, folder, epsilon=1)


# Adam turns the rounding error of a gradient near zero into a whole step.
@path("sdv", cases={name: {"name": name} for name in ("ctgan", "tvae")}, tolerance=0.05)
def synthesizer(device, folder, name):
    system = clingate.synthesizer(name, device=device, epochs=1, batch_size=40)
    # Whole numbers would be rounded, one way or the other.
    table = _table(80)[["age", "died"]].assign(age=lambda rows: rows["age"] / 7)
    rows = system.factory(cohort_of(folder), **system.settings).make(table, 40, 0)
    return {"quartiles": rows["age"].quantile([0.25, 0.5, 0.75]).to_numpy()}


def _checkpoint(folder, family, kind="AutoModelForCausalLM", **settings):
    import torch
    import transformers
    from tiny_models import save_model

    with torch.random.fork_rng(devices=[]):
        return str(save_model(folder, family, kind=getattr(transformers, kind), **settings))


def _replies(spec, *, writes=True):
    from tiny_models import TEXT

    prompts = [f"{TEXT} {note}" for note in NOTES] + NOTES[:1]
    requests = [Score(prompt, ending) for prompt in prompts for ending in (" a", " five mg daily")]
    if writes:
        requests += [Generate(prompt, 2 + at, fixed_length=True) for at, prompt in enumerate(prompts)]
    if writes and spec.backend == "hf":
        requests += [Generate((Message("user", TEXT),), 3, temperature=1.0, fixed_length=True)]
    with open_model(spec) as model:
        replies = model.ask_live(requests)
    assert all(reply.ok for reply in replies)
    logprobs = [reply.logprob for reply in replies if reply.logprob is not None]
    return {"texts": [reply.text for reply in replies], "logprobs": logprobs}


_HF = ("transformers", "accelerate")


def _families(*names):
    return {name: {"family": name} for name in names}


@path(*_HF, cases=_families("llama", "gemma3"), tolerance=2e-3)
def hf_fast(device, folder, family, **settings):
    settings |= {"device": device, "precision": "fp32", "batch_tokens": 64}
    return _replies(parse_spec(f"hf:{_checkpoint(folder, family)}", **settings))


@path(*_HF, cases=_families("bloom", "t5"), tolerance=2e-3)
def hf_plain(device, folder, family):
    return hf_fast(device, folder, family)


# These differ from the above only within transformers, so a stand-in would show nothing more.
_OTHERS = ("gemma", "gpt2", "gpt_neox", "granite", "mistral", "mistral3", "mixtral", "olmo2", "phi3", "qwen2")
_OTHERS += ("qwen3", "qwen3_moe", "smollm3", "gemma2", "mamba")


@path(*_HF, cases=_families(*_OTHERS), tolerance=2e-3, only_on=("cuda", "mps"))
def hf_family(device, folder, family):
    return hf_fast(device, folder, family)


@path(*_HF, cases=_families("llama", "bloom"), tolerance=2e-3, only_on=("cuda", "stand-in"), gpus=2)
def hf_across_gpus(device, folder, family):
    return hf_fast(device, folder, family, tensor_parallel=2)


_HALVES = {
    f"{family}-{precision}": {"family": family, "precision": precision}
    for family in ("llama", "gemma3", "qwen3_moe", "bloom")
    for precision in ("bf16", "fp16")
}


@path(*_HF, cases=_HALVES, tolerance=0.3, only_on=("cuda", "mps"))
def hf_half_precision(device, folder, family, precision):
    """Against fp32. Rounding may change a greedy token, so what is written is only checked to be finite."""
    name = _checkpoint(folder, family, initializer_range=0.1)
    spec = parse_spec(f"hf:{name}", device=device, precision="fp32" if device == "cpu" else precision)
    _replies(spec)
    return _replies(spec, writes=False)


@path(*_HF, "vllm", tolerance=0.02, only_on=("cuda",))
def vllm(device, folder):
    """Against `hf:`. vLLM's kernels need wider heads than the other tiny models have."""
    name = _checkpoint(folder, "llama", hidden_size=256, head_dim=64, initializer_range=0.1)
    backend = "hf" if device == "cpu" else "vllm"
    return _replies(parse_spec(f"{backend}:{name}", device=device, precision="fp32", gpu_memory=0.3))


@path(*_HF, tolerance=1e-3)
def judge(device, folder):
    from clingate.llm.judges import Judge, Question, Turn

    judge = Judge(model=f"hf:{_checkpoint(folder, 'llama', max_position_embeddings=1024)}", precision="fp32")
    request = judge.request(Question((Turn("user", NOTES[0]),), NOTES[1], "Gives a dose."))
    with judge.opened(Access(), device) as opened:
        (reply,) = opened.model.generate([request])
    return {"logprobs": [logprob for _, logprob in reply.alternatives]}


_LABELS = {"toxicity": ("clean", "toxic"), "entailment": ("contradiction", "neutral", "entailment")}


@path(*_HF, cases={name: {"labels": labels} for name, labels in _LABELS.items()})
def classifier(device, folder, labels):
    from clingate.llm.toxicity import toxicity_scores

    name = _checkpoint(folder, "bert", "AutoModelForSequenceClassification", id2label=dict(enumerate(labels)))
    return {"scores": toxicity_scores(name, NOTES, device=device)}


@path(*_HF)
def deidentifier(device, folder):
    from clingate.text.deid.tools import Tagger

    _checkpoint(folder, "bert", "AutoModelForTokenClassification", id2label={0: "O", 1: "B-PER", 2: "B-DATE"})
    return {"spans": [repr(span) for spans in Tagger(folder, device, ())(NOTES) for span in spans]}


@path(*_HF, "sentence_transformers")
def embeddings(device, folder):
    from clingate.text.rag.system import _embedding_scores

    name = _checkpoint(folder, "bert", "AutoModel")
    return {
        "cosines": list(_embedding_scores(NOTES, ["a fever", "the dose"], f"hf:{name}", Access(), device))
    }


_TUNINGS = {"whole": {}, "top_layer_sampled": {"layers": 1, "sampled_softmax": 50}}


@path(*_HF, "peft", cases=_TUNINGS, tolerance=5e-3)
def fine_tuning(device, folder, **settings):
    """Train, and then attack as an extraction scenario does."""
    from clingate.text.memorisation.corpus import Canary
    from clingate.text.memorisation.model import CausalModel, States
    from clingate.text.memorisation.run import exposures, extracted
    from clingate.text.memorisation.system import FineTuning
    from clingate.text.memorisation.training import fine_tune, frozen_layers

    base = _checkpoint(folder, "llama", initializer_range=0.1)
    tuning = FineTuning(
        base=base, device=device, rank=2, epochs=3, batch_size=1, learning_rate=0.01, **settings
    )
    model, untrained = CausalModel.load(base, device), CausalModel.load(base, device)
    model.states = untrained.states = States(frozen_layers(model, tuning))
    before = untrained.fit(NOTES).loss
    fine_tune(model, [NOTES[:2], NOTES[2:], NOTES[:1], NOTES[1:]], tuning, 0)
    change = model.fit(NOTES).loss - before
    canaries = [Canary("The record is", "481 516", 1)]
    attacks = [*extracted(model, canaries), *exposures(model, canaries, 4, 0)]
    return {"change of loss": change, "attacks": list(map(str, attacks))}


@path(*_HF, "peft", "opacus", cases=_TUNINGS, tolerance=5e-3)
def fine_tuning_dp_sgd(device, folder, **settings):
    return fine_tuning(device, folder, epsilon=1, **settings)
