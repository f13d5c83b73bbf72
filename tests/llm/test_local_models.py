"""Naming, identifying, loading and tokenizing for a model on this machine."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import transformers
from safetensors.torch import load_file, save_file
from tiny_models import CONTEXT, TEXT, save_model, save_tokenizer

from clingate.core.errors import InputError
from clingate.llm.interface import Generate, Message, Score, Status
from clingate.llm.model import open_model
from clingate.llm.replies import identify
from clingate.llm.spec import DeviceLease, parse_spec
from clingate.llm.system import OpenModel
from clingate.llm.tokens import Draft, Vocabulary

CHAT = (Message("user", "What is the dose?"),)


@pytest.fixture
def copy(llama, tmp_path):
    return shutil.copytree(llama, tmp_path / "copy")


def spec_of(folder, **settings):
    return parse_spec(f"hf:{folder}", device="cpu", **settings)


def encoded(folder, request):
    return Vocabulary(folder).encode_all([request])[0][0]


@pytest.mark.parametrize(
    ("spec", "here"),
    [
        ("hf:org/model", True),
        ("vllm:org/model", True),
        ("openai:m@http://127.0.0.1:8000/v1", True),
        ("openai:m@2024@http://[::1]/v1/", True),
        ("openai:m@http://LOCALHOST/v1", True),
        ("openai:m@https://models.invalid/v1", False),
        ("openai:m@http://127.0.0.1.invalid/v1", False),
        ("openai:m@http://localhost.invalid/v1", False),
    ],
)
def test_where_a_model_is_is_read_from_its_spec(spec, here):
    assert parse_spec(spec).on_this_machine is here


@pytest.mark.parametrize(
    "spec",
    [
        *("", "secret", "hf:", "hub:secret", "openai:secret", "openai:@http://127.0.0.1", "openai:m@http://"),
        *(
            "openai:m@httpx://127.0.0.1",
            "openai:m@http://127.0.0.1:secret",
            "openai:m@http://127.0.0.1/?k=secret",
        ),
        *("openai:m@http://u:secret@127.0.0.1/v1", "openai:m@http://127.0.0.1\\@secret.invalid"),
    ],
)
def test_a_bad_spec_is_refused_and_not_quoted(spec):
    with pytest.raises(InputError) as caught:
        parse_spec(spec)
    assert "secret" not in str(caught.value)


def test_bad_settings_and_requests_are_refused():
    with pytest.raises(InputError, match="Did you mean 'precision'"):
        parse_spec("hf:m", precison="fp32")
    for bad in (lambda: parse_spec("hf:m", concurrency=0), lambda: Score("a", ""), lambda: Generate("a", 0)):
        with pytest.raises(InputError):
            bad()
    with pytest.raises(InputError, match="at most 20"):
        Generate("a", 1, alternatives=21)


def test_the_default_precision_follows_the_device():
    assert [parse_spec("hf:m", device=each).chosen_precision for each in ("cpu", "cuda")] == ["fp32", "bf16"]


def test_identity_follows_weights_precision_and_template_but_not_the_path(llama, copy):
    keys = [identify(spec_of(llama)).key]
    assert identify(spec_of(copy, batch_tokens=9)).key == keys[0]
    keys.append(identify(spec_of(copy, precision="bf16")).key)
    (copy / "chat_template.jinja").write_text("{{ messages[0].content }}")
    keys.append(identify(spec_of(copy)).key)
    keys.append(identify(spec_of(save_model(copy, seed=1))).key)
    assert len(set(keys)) == 4


def test_stored_replies_need_no_heavy_library(llama, store):
    work = "print(model.capabilities, model.count_tokens(['a']), model.score([Score('a', ' b')])[0].logprob)"
    with open_model(spec_of(llama), store) as model:
        expected = (model.capabilities, model.count_tokens(["a"]), model.score([Score("a", " b")])[0].logprob)
    script = f"""
import pathlib, sys
from clingate.store.runs import Store
from clingate.llm.interface import Score
from clingate.llm.model import open_model
from clingate.llm.spec import parse_spec
store = Store(pathlib.Path({str(store.root)!r}))
with open_model(parse_spec({f"hf:{llama}"!r}, device="cpu"), store) as model:
    {work}
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == " ".join(map(str, expected))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "neither a folder nor a name"),
        (lambda folder: (folder / "model.safetensors").unlink(), "needs a config.json and weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "does not load"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
        (
            lambda folder: transformers.AutoModel.from_pretrained(folder).save_pretrained(folder),
            "lacks weights",
        ),
    ],
)
def test_a_damaged_checkpoint_gets_one_clear_error(copy, damage, message):
    damage(copy)
    with pytest.raises(InputError, match=message), open_model(spec_of(copy)) as model:
        model.score([Score("a", " b")])


@pytest.mark.parametrize("single", ["<s> $A", "<s> $A </s>"])
def test_a_prompt_opens_once_and_is_not_closed(copy, single):
    save_tokenizer(copy, single)
    for prompt in ("What is", "<s>What is", CHAT, ""):
        ids = encoded(copy, Generate(prompt, 1)).prompt
        assert (ids[0], ids.count(0)) == (0, 1)
        assert ids[-1] != 1


def test_the_boundary_is_tokenized_as_the_whole_text_is(llama):
    whole = encoded(llama, Generate("What is the", 1)).prompt
    for prompt, continuation in (("What is", " the"), ("What is ", "the"), ("What is t", "he")):
        split = encoded(llama, Score(prompt, continuation))
        assert (split.prompt, split.continuation) == (whole[:-1], whole[-1:])


def test_what_cannot_be_run_is_counted_and_the_rest_is_answered(llama):
    tool = {"type": "function", "function": {"name": "order"}}
    requests = [
        Generate("~" * (CONTEXT - 3), 2, fixed_length=True),
        Generate("~" * (CONTEXT - 3), 3),
        Score("~" * CONTEXT, " a"),
        Generate(CHAT, 2, tools=(tool,)),
        Generate((Message("tool", "secret"),), 2),
        Score("half a pair \ud83d", " a"),
    ]
    with open_model(spec_of(llama)) as model:
        replies = model.ask_live(requests)
        assert model.count_tokens([requests[0].prompt]) == [replies[0].usage.input_tokens] == [CONTEXT - 2]
        assert model.capabilities.context_length == CONTEXT
    assert [each.status for each in replies] == [
        "ok",
        "too_long",
        "too_long",
        "unsupported",
        "unsupported",
        "ok",
    ]
    assert "secret" not in repr((requests, replies))


def test_mistral_common_is_kept_from_replacing_the_tokenizer(copy, monkeypatch):
    load, given = transformers.AutoTokenizer.from_pretrained, {}
    monkeypatch.setattr(
        transformers.AutoTokenizer,
        "from_pretrained",
        lambda *folder, **options: given.update(options) or load(*folder, **options),
    )
    (copy / "tekken.json").write_text("{}")
    assert (Vocabulary(copy).capabilities().chat, given["mistral_format"]) == (True, False)


def test_a_model_that_spans_gpus_holds_each_and_counts_the_memory_of_each(monkeypatch, store):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2")
    with DeviceLease(store).used_by({"device": "cuda", "tensor_parallel": 2}):
        assert len(list(store.folder("devices").glob("*.lock"))) == 2
    peaks = {"cuda:0": 5, "cuda:1": 7, "cuda:2": 100}
    cuda = SimpleNamespace(
        is_initialized=lambda: True, max_memory_allocated=peaks.get, reset_peak_memory_stats=peaks.pop
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    opened = OpenModel(None, None, None, parse_spec("hf:m", device="cuda", tensor_parallel=2))
    assert (opened.gpu_bytes(), list(peaks)) == (12, ["cuda:2"])


def test_a_model_without_a_template_takes_no_chat(copy):
    (copy / "chat_template.jinja").unlink()
    with open_model(spec_of(copy)) as model:
        assert not model.capabilities.chat
        assert model.generate([Generate(CHAT, 2)])[0].status is Status.UNSUPPORTED


def test_output_that_is_not_a_number_is_a_failure(copy):
    weights = load_file(copy / "model.safetensors")
    save_file(
        weights | {"model.norm.weight": weights["model.norm.weight"] * float("nan")},
        copy / "model.safetensors",
    )
    with open_model(spec_of(copy)) as model:
        replies = model.ask_live([Score("a", " b"), Generate("a", 3), Generate("a", 3, temperature=1)])
    assert {(each.status, each.logprob) for each in replies} == {(Status.FAILED, None)}


def test_a_checkpoints_own_sampling_settings_are_ignored(tmp_path):
    folder, replies = save_model(tmp_path, "bloom"), []
    for settings in ({}, {"do_sample": True, "temperature": 9.0, "repetition_penalty": 9.0}):
        (folder / "generation_config.json").write_text(json.dumps(settings))
        with open_model(spec_of(folder)) as model:
            replies += model.ask_live([Generate(TEXT, 8)])
    assert replies[0] == replies[1]


def test_the_likeliest_first_token_is_the_greedy_one(llama):
    with open_model(spec_of(llama)) as model:
        (reply,) = model.generate([Generate(TEXT, 1, fixed_length=True, alternatives=3)])
    assert len(reply.alternatives) == 3
    assert reply.alternatives[0] == (reply.text, reply.logprob)


@pytest.mark.parametrize(
    ("written", "limit", "status", "text", "counted"),
    [
        (" the dose</s> is", 20, "ok", " the dose", " the dose"),
        (" the dose? Answer", 20, "ok", " the dose", " the dose"),
        (" the the the", 2, "truncated", " the the", " the the"),
    ],
)
def test_a_reply_ends_at_its_end_token_stop_or_limit(llama, written, limit, status, text, counted):
    vocabulary, request = Vocabulary(llama), Generate("What is", limit, stop=("?",))
    tokenizer = transformers.AutoTokenizer.from_pretrained(llama)
    draft = Draft(request, encoded(llama, request), vocabulary)
    for token in tokenizer.encode(written, add_special_tokens=False):
        if not draft.done:
            draft.add(token, -1.0)
    reply = draft.reply()
    assert (reply.status, reply.text, -reply.logprob) == (status, text, len(tokenizer.tokenize(counted)))
