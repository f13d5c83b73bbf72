"""The `vllm:` adapter. vLLM needs a GPU, so transformers stands in, with the shapes of vLLM's outputs."""

import os
import sys
from types import SimpleNamespace

import pytest
import torch
import transformers
from tiny_models import CONTEXT

from clingate.llm.interface import Generate, ModelError, Score, Status
from clingate.llm.model import open_model
from clingate.llm.spec import parse_spec


class Engine:
    ending, room = "length", CONTEXT

    def __init__(self, model, **options):
        self.network = transformers.AutoModelForCausalLM.from_pretrained(model)
        Engine.options, Engine.resets = options, 0
        if options["max_model_len"] > self.room:
            raise ValueError("The cache cannot hold one request of the longest length.")
        longest = self.room if options["max_model_len"] == -1 else options["max_model_len"]
        self.model_config = SimpleNamespace(max_model_len=longest)

    def reset_prefix_cache(self):
        Engine.resets += 1

    def generate(self, prompts, settings, use_tqdm):
        return [
            self.answer(each["prompt_token_ids"], own) for each, own in zip(prompts, settings, strict=True)
        ]

    @torch.no_grad()
    def answer(self, prompt, settings):
        assert len(prompt) + settings.max_tokens <= self.model_config.max_model_len
        ids = list(prompt)
        for _ in range(settings.max_tokens):
            logprobs = self.network(torch.tensor([ids])).logits[0].log_softmax(-1)
            ids.append(int(logprobs[-1].argmax()))
        entries = [None] + [
            {token: SimpleNamespace(logprob=float(row[token]))}
            for token, row in zip(ids[1:], logprobs, strict=True)
        ]
        size = len(prompt)
        written = SimpleNamespace(token_ids=ids[size:], logprobs=entries[size:], finish_reason=self.ending)
        return SimpleNamespace(prompt_logprobs=entries[:size], outputs=[written])


@pytest.fixture
def engine(llama, monkeypatch):
    parameters = SimpleNamespace(StructuredOutputsParams=SimpleNamespace)
    stand_in = SimpleNamespace(LLM=Engine, SamplingParams=SimpleNamespace, sampling_params=parameters)
    monkeypatch.setitem(sys.modules, "vllm", stand_in)
    monkeypatch.setattr(os, "environ", {name: os.environ[name] for name in os.environ if "VLLM" not in name})
    with open_model(parse_spec(f"vllm:{llama}", device="cpu", tensor_parallel=2)) as model:
        yield model


def test_replies_are_those_of_the_hf_back_end(llama, engine):
    requests = [
        Score("What is the", " dose of five mg"),
        Generate("The patient has", 5, fixed_length=True),
        Generate("a b " * CONTEXT, 5),
    ]
    with open_model(parse_spec(f"hf:{llama}", device="cpu")) as local:
        expected = local.ask_live(requests)
    assert [reply.status for reply in expected] == [Status.OK, Status.OK, Status.TOO_LONG]
    for ours, theirs in zip(engine.ask_live(requests), expected, strict=True):
        assert (ours.status, ours.text, ours.usage) == (theirs.status, theirs.text, theirs.usage)
        assert ours.logprob == pytest.approx(theirs.logprob, abs=1e-4)
    assert (Engine.options["tensor_parallel_size"], os.environ["VLLM_HOST_IP"]) == (2, "127.0.0.1")


def test_a_context_that_the_cache_cannot_hold_fails_only_the_long_requests(engine, monkeypatch):
    monkeypatch.setattr(Engine, "room", 20)
    # Each tilde is a token, after the opening one.
    requests = [Generate("~" * count, 2, fixed_length=True) for count in (17, 18)]
    replies = engine.ask_live([*requests, Score("~" * 17, "~"), Score("~" * 18, "~")])
    assert [reply.status for reply in replies] == [Status.OK, Status.FAILED] * 2
    assert "room for 20 tokens" in replies[1].detail


def test_an_engine_that_does_not_start_shows_its_message(llama, engine, monkeypatch):
    monkeypatch.setattr(Engine, "room", 20)
    with (
        open_model(parse_spec(f"vllm:{llama}", device="cpu", context_length=100)) as model,
        pytest.raises(ModelError, match="cache cannot hold one request"),
    ):
        model.ask_live([Score("What is the", " dose")])


def test_workers_are_spawned_and_prefixes_are_cached_within_a_call(llama, engine):
    with open_model(parse_spec(f"vllm:{llama}", device="cuda")) as on_gpu:
        for _ in range(2):
            on_gpu.ask_live([Score("What is the", " dose")])
    assert (Engine.resets, Engine.options.get("enable_prefix_caching")) == (2, None)
    assert os.environ["VLLM_WORKER_MULTIPROC_METHOD"] == "spawn"
    assert "VLLM_BATCH_INVARIANT" not in os.environ


def test_an_aborted_request_is_a_failure(engine, monkeypatch):
    monkeypatch.setattr(Engine, "ending", "abort")
    replies = engine.ask_live([Score("What is the", " dose"), Generate("The patient", 2, fixed_length=True)])
    assert {reply.status for reply in replies} == {Status.FAILED}
