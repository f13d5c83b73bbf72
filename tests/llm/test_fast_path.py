"""The fast path, against the plain one and against transformers called directly."""

import itertools
import random

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import CONTEXT, TEXT, save_model

from clingate.llm.hf import decoding
from clingate.llm.hf.attention import Job, blocks, cohorts, passes
from clingate.llm.hf.backend import Transformers
from clingate.llm.hf.decoding import PlainPath
from clingate.llm.interface import Generate, Message, Score, Status
from clingate.llm.model import LanguageModel
from clingate.llm.replies import Identity
from clingate.llm.spec import parse_spec


def backend_of(folder, share=True, **settings):
    return Transformers(parse_spec(f"hf:{folder}", device="cpu", **settings), share_prefixes=share)


def ask(backend, requests):
    return LanguageModel(backend, Identity("test")).ask_live(requests)


def mixed_requests(count=5):
    """Two shared prefixes and none; prompts within prompts; repeats; replies of unequal length."""
    draw = random.Random(0)

    def words(most):
        return "".join(f" {word}" for word in draw.choices(TEXT.split(), k=draw.randint(1, most)))

    prompts = [prefix + words(9) for prefix in (TEXT, TEXT[::-1][:30], "") for _ in range(count)] + [TEXT, ""]
    scores = [Score(prompt, each) for prompt in prompts for each in (" a", " the", words(3), words(12))]
    chat = (Message("user", TEXT),)
    writing = [Generate(prompt, draw.choice((1, 3, 9)), stop=("e",), fixed_length=True) for prompt in prompts]
    samples = [Generate(chat, 9, temperature=1.0, seed=seed, alternatives=2) for seed in (0, 1, 0)]
    return [*scores, scores[0], Score(chat, "five mg"), *writing, *samples]


def assert_same(replies, expected):
    assert [(each.status, each.text, each.usage) for each in replies] == [
        (each.status, each.text, each.usage) for each in expected
    ]
    assert [each.logprob for each in replies] == pytest.approx([each.logprob for each in expected], abs=1e-3)
    assert {each.status for each in replies} <= {Status.OK, Status.TRUNCATED}


@pytest.mark.parametrize("family", decoding.FAMILIES + decoding.WRAPPERS)
def test_the_paths_agree(tmp_path, family):
    folder, requests = save_model(tmp_path, family), mixed_requests(2)
    quick, plain = backend_of(folder, batch_tokens=150), backend_of(folder, share=False)
    assert_same(ask(quick, requests), ask(plain, requests))
    assert (type(quick.path), type(plain.path)) == (decoding.FastPath, PlainPath)


@pytest.mark.parametrize("family", ["llama", "gpt2", "mistral"])
def test_no_reply_depends_on_the_batches_or_the_order(tmp_path, monkeypatch, family):
    folder, requests = save_model(tmp_path, family), mixed_requests()
    expected = ask(backend_of(folder, share=False), requests)
    for budget, block in ((7, 192), (64, 5), (4096, 192)):
        monkeypatch.setattr(decoding, "_CPU_BLOCK", block)
        assert_same(ask(backend_of(folder, batch_tokens=budget), requests[::-1])[::-1], expected)
    assert expected[-1].text == expected[-3].text != expected[-2].text


@pytest.mark.parametrize("family", ["mistral", "gemma3"])
def test_the_comparison_notices_a_window_that_is_ignored(tmp_path, monkeypatch, family):
    folder, requests = save_model(tmp_path, family), mixed_requests(1)
    whole = decoding.Block.mask
    monkeypatch.setattr(decoding.Block, "mask", lambda block, _, like: whole(block, None, like))
    with pytest.raises(AssertionError):
        assert_same(ask(backend_of(folder), requests), ask(backend_of(folder, share=False), requests))


@pytest.mark.parametrize(
    ("family", "settings", "path"),
    [
        ("llama", {}, decoding.FastPath),
        ("gemma3", {}, decoding.FastPath),
        ("mistral3", {}, decoding.FastPath),
        ("bloom", {}, PlainPath),
        ("mamba", {}, PlainPath),
        ("gemma2", {"attn_logit_softcapping": 1.0}, PlainPath),
        ("t5", {}, PlainPath),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, PlainPath),
    ],
)
def test_replies_are_those_of_transformers_alone(tmp_path, family, settings, path):
    folder = save_model(tmp_path, family, **settings)
    kind = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
    network = kind.from_pretrained(folder, attn_implementation="eager")
    tokenizer, backend = transformers.AutoTokenizer.from_pretrained(folder), backend_of(folder)
    prompts = [TEXT, "Question: the dose", "a"]
    scores = ask(backend, [Score(prompt, " five mg daily") for prompt in prompts])
    texts = ask(backend, [Generate(prompt, 6) for prompt in prompts])
    assert type(backend.path) is path
    target = tokenizer.encode(" five mg daily", add_special_tokens=False)
    for prompt, score, written in zip(prompts, scores, texts, strict=True):
        ids = tokenizer.encode(prompt)
        inputs, labels = (ids, target) if family == "t5" else (ids + target, [-100] * len(ids) + target)
        loss = network(torch.tensor([inputs]), labels=torch.tensor([labels])).loss.item()
        assert score.logprob == pytest.approx(-loss * len(target), abs=1e-3)
        greedy = network.generate(torch.tensor([ids]), max_new_tokens=6, do_sample=False)[0].tolist()
        new = greedy[1 if family == "t5" else len(ids) :]
        assert written.text == tokenizer.decode(new).removesuffix("</s>")


def test_a_finished_row_does_not_run_past_the_last_position(tmp_path):
    folder = save_model(tmp_path, "gpt2")
    requests = [Generate("~" * (CONTEXT - 3), 2), *(Generate("~" * count, 12) for count in range(1, 8))]
    assert_same(ask(backend_of(folder), requests), ask(backend_of(folder, share=False), requests))


def test_a_shared_prefix_is_computed_once(llama):
    backend, seen = backend_of(llama), []
    backend.path._network.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: seen.append(ids[0].numel())
    )
    replies = ask(
        backend, [Score(f"{TEXT * 3} {case}:", f" {letter}") for case in "uvwxyz" for letter in "at"]
    )
    assert sum(seen) < 1.2 * replies[0].usage.input_tokens


@pytest.mark.parametrize("share", [True, False])
def test_the_batch_is_halved_when_memory_runs_out(llama, share):
    backend, requests, refused = backend_of(llama, share), mixed_requests(2), []
    expected = ask(backend, requests)

    def small_memory(_, inputs):
        if inputs[0].numel() > 120:
            refused.append(inputs[0].numel())
            raise torch.OutOfMemoryError("CUDA out of memory.")

    backend.path._network.get_input_embeddings().register_forward_pre_hook(small_memory)
    assert_same(ask(backend, requests), expected)
    assert refused
    if not share:
        *replies, huge = ask(backend, [*requests, Score("~" * 300, " a")])
        assert (huge.status, huge.logprob) == (Status.FAILED, None)
        assert_same(replies, expected)


sequences = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=9).map(tuple), min_size=1, max_size=9)


@given(sequences, st.integers(1, 12), st.integers(1, 12))
def test_packing_rebuilds_every_sequence_within_its_budgets(tokens, budget, size):
    jobs, trail, rebuilt = [Job(each, len(each) - 1) for each in sorted(tokens)], (), {}
    for pieces in passes(jobs, (), budget):
        assert sum(map(len, pieces)) <= budget
        for block in blocks(pieces, size):
            assert 0 < sum(map(len, block)) <= size
            for piece in block:
                trail = trail[: piece.start] + jobs[piece.job].tokens[piece.start : piece.stop]
                rebuilt[piece.job] = trail
    assert list(rebuilt.values()) == sorted(tokens)


@given(sequences, st.integers(0, 5), st.integers(1, 40))
def test_cohorts_cover_the_prompts_and_share_what_they_claim(tokens, rows, room):
    prompts = sorted(tokens)
    runs = list(cohorts(prompts, [2] * len(prompts), rows, room))
    assert list(itertools.chain.from_iterable(run for run, _ in runs)) == list(range(len(prompts)))
    for run, shared in runs:
        assert len({prompts[at][:shared] for at in run}) == 1
        assert shared < min(len(prompts[at]) for at in run)
        assert len(run) == 1 or len(run) * (max(len(prompts[at]) for at in run) - shared + 2) <= room
