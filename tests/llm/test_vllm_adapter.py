"""The `vllm:` adapter. vLLM needs a GPU, so transformers stands in, with the shapes of vLLM's outputs."""

import os
import sys
from types import SimpleNamespace

import pytest
import torch
import transformers
from tiny_models import CONTEXT

from clingate.llm.interface import Generate, Score, Status
from clingate.llm.model import open_model
from clingate.llm.spec import parse_spec


class Engine:
    ending = "length"

    def __init__(self, model, **options):
        self.network = transformers.AutoModelForCausalLM.from_pretrained(model)
        Engine.options = options

    def generate(self, prompts, settings, use_tqdm):
        return [
            self.answer(each["prompt_token_ids"], own) for each, own in zip(prompts, settings, strict=True)
        ]

    @torch.no_grad()
    def answer(self, prompt, settings):
        assert len(prompt) + settings.max_tokens <= self.options["max_model_len"]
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
    monkeypatch.setattr(os, "environ", dict(os.environ))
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


def test_an_aborted_request_is_a_failure(engine, monkeypatch):
    monkeypatch.setattr(Engine, "ending", "abort")
    replies = engine.ask_live([Score("What is the", " dose"), Generate("The patient", 2, fixed_length=True)])
    assert {reply.status for reply in replies} == {Status.FAILED}
