"""Thinking in each family's marks. The templates are model-written, and end a prompt as the real ones do."""

import shutil
from dataclasses import asdict

import pytest
import torch
import transformers
from tiny_models import TEMPLATE, save_model, save_tokenizer

import clingate
from clingate.core.errors import InputError
from clingate.llm.interface import Generate, Message, Reply, Score, Status, finished
from clingate.llm.model import LanguageModel, open_model
from clingate.llm.replies import Identity, KeyValueCache, identify, request_key
from clingate.llm.spec import parse_spec
from clingate.llm.system import FunctionBackend
from clingate.llm.tokens import Draft, Vocabulary

CHAT = (Message("user", "What is the dose?"),)
TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</s>{% endfor %}"
ON_BY_DEFAULT = TURNS + "<bot>\n<think>\n{% if enable_thinking is false %}\n\n</think>\n\n{% endif %}"
OFF_BY_DEFAULT = TURNS + "<bot>{{ '<think>' if thinking else '</think>' }}"
ALWAYS = TURNS + "<bot>{{ '<think>\\n' }}"
GEMMA_4 = "{{ '<|think|>' if enable_thinking }}" + TURNS
GEMMA_4 += "<bot>{{ '<|channel>thought\\n<channel|>' if not enable_thinking }}"
GPT_OSS = "Reasoning: {{ reasoning_effort or 'medium' }}{# <|channel|>final<|message|> #}" + TURNS
GPT_OSS += "<|start|>assistant"
UNHEARD_OF = (
    "{% for m in messages %}<{{ m.role }}>{% if m.reasoning_content %}<muse>{{ m.reasoning_content }}<done>"
    "{% endif %}{{ m.content }}</s>{% endfor %}{% if add_generation_prompt %}<assistant>OPENING{% endif %}"
)
FORMS = [
    "<think>\n{}\n</think>\n\n",
    "<thinking>{}</thinking>",
    "<unused94>thought\n{}<unused95>",
    "<|channel>thought\n{}<channel|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>",
    "analysis{}assistantfinal",
    "[THINK]{}[/THINK]",
    "<seed:think>{}</seed:think>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>",
    "◁think▷{}◁/think▷",
    "<thought>{}</thought>\n",
    "<reasoning>{}</reasoning>",
]
THOUGHT = "Maybe A.\nNo."


@pytest.fixture
def with_template(llama, tmp_path):
    def make(template):
        folder = shutil.copytree(llama, tmp_path / "model", dirs_exist_ok=True)
        (folder / "chat_template.jinja").write_text(template)
        return folder

    return make


def prompt_of(folder, request, *settings):
    vocabulary = Vocabulary(folder, None, *settings)
    return vocabulary.decode(vocabulary.encode_all([request])[0][0].prompt)


@pytest.mark.parametrize("form", [*FORMS, "## Thinking\n\n{}\n\n## Final Response\n\n"])
def test_the_answer_is_what_follows_the_thinking(form):
    raw = Reply(Status.OK, form.format(THOUGHT) + "B\nNext", logprob=-1.0)
    reply = finished(raw, Generate(CHAT, 99, ("\n",)), at_limit=True)
    assert (reply.status, reply.text, reply.reasoning, reply.logprob) == ("ok", "B", THOUGHT, None)


@pytest.mark.parametrize("form", FORMS)
def test_a_first_guess_is_never_the_answer(form):
    raw = Reply(Status.OK, form.partition("{}")[0] + THOUGHT)
    reply = finished(raw, Generate(CHAT, 9, ("\n",), fixed_length=True), at_limit=True)
    assert (reply.status, reply.text, reply.reasoning) == ("truncated", "", THOUGHT)


@pytest.mark.parametrize(
    "text", ["B <reasoning>Low sodium.</reasoning>", "analysis of urine", " I think B", "## Thinking\nB"]
)
def test_a_plain_answer_is_left_whole(text):
    reply = finished(Reply(Status.OK, text, logprob=-1.0), Generate(CHAT, 99), at_limit=False)
    assert (reply.status, reply.text, reply.logprob) == ("ok", text, -1.0)


@pytest.mark.parametrize(
    ("template", "on", "off"),
    [
        (ON_BY_DEFAULT, "<think>\n", "<think>\n\n</think>\n\n"),
        (OFF_BY_DEFAULT, "<bot><think>", "<bot></think>"),
        (ALWAYS, "<think>\n", "<think>\n\n</think>\n\n"),
        (GEMMA_4, "<bot>", "<|channel>thought\n<channel|>"),
        (GPT_OSS, "<|start|>assistant", "<|start|>assistant<|channel|>final<|message|>"),
        (UNHEARD_OF.replace("OPENING", "<muse>"), "<muse>", "<muse><done>"),
    ],
)
def test_thinking_is_switched_and_options_are_scored_after_it(with_template, template, on, off):
    folder = with_template(template)
    assert prompt_of(folder, Generate(CHAT, 9), True).endswith(on)
    assert prompt_of(folder, Generate(CHAT, 9), False).endswith(off)
    for thinking in (None, True):
        assert prompt_of(folder, Score(CHAT, "~"), thinking).endswith(off)
        assert prompt_of(folder, Generate(CHAT, 1, alternatives=5), thinking).endswith(off)


@pytest.mark.parametrize(
    ("template", "written"),
    [
        (ALWAYS, "Maybe A.\nNo.</think>\nB\nNext"),
        (UNHEARD_OF.replace("OPENING", ""), "<muse>Maybe A.\nNo.<done>B\nNext"),
        (UNHEARD_OF.replace("OPENING", "<muse>"), "Maybe A.\nNo.<done>B\nNext"),
    ],
)
def test_a_reply_is_read_by_its_own_templates_marks(with_template, template, written):
    folder, request = with_template(template), Generate(CHAT, 99, ("\n",))
    vocabulary = Vocabulary(folder)
    draft = Draft(request, vocabulary.encode_all([request])[0][0], vocabulary)
    for token in transformers.AutoTokenizer.from_pretrained(folder).encode(written, add_special_tokens=False):
        if not draft.done:
            draft.add(token, -1.0)
    assert (draft.reply().text, draft.reply().reasoning) == ("B", THOUGHT)


def test_medgemma_is_told_to_think_or_kept_from_it(tmp_path):
    # A network that always writes the token that opens the thinking.
    folder = save_model(tmp_path, "gpt2", vocab_size=301, tie_word_embeddings=False)
    save_tokenizer(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<unused94>"])
    tokenizer.save_pretrained(folder)
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    with torch.no_grad():
        network.transformer.ln_f.weight.zero_()
        network.transformer.ln_f.bias.fill_(1)
        network.lm_head.weight[tokenizer.convert_tokens_to_ids("<unused94>")] = 1
    network.save_pretrained(folder)
    statuses = []
    for thinking in (None, False):
        with open_model(parse_spec(f"hf:{folder}", device="cpu", thinking=thinking)) as model:
            statuses += [model.generate([Generate(CHAT, 3, fixed_length=True)])[0].status]
    assert statuses == ["truncated", "ok"]
    assert "system: SYSTEM INSTRUCTION: think silently" in prompt_of(folder, Generate(CHAT, 3), True)


def test_a_setting_that_the_template_would_ignore_is_refused(llama, with_template):
    assert "Reasoning: low" in prompt_of(with_template(GPT_OSS), Generate(CHAT, 9), None, "low")
    with pytest.raises(InputError, match="takes no `reasoning_effort`"):
        Vocabulary(llama, None, None, "low")
    with pytest.raises(InputError, match="no way to think"):
        Vocabulary(llama, None, True)
    with pytest.raises(InputError, match="only to a chat"):
        clingate.language_model(f"hf:{llama}", thinking=True).configured({"chat": False})


def test_thinking_that_a_users_back_end_left_in_is_set_apart():
    class Own(FunctionBackend):
        def answer(self, requests):
            yield {0: Reply(Status.OK, "[THINK]A?[/THINK]B"), 1: Reply(Status.OK, "[THINK]A?")}

    model = LanguageModel(Own(str), Identity("own"))
    replies = model.generate([Generate(CHAT, 8), Generate(CHAT, 9)])
    model.close()
    assert [(reply.status, reply.text) for reply in replies] == [("ok", "B"), ("truncated", "")]


def test_a_broken_template_shows_its_message(with_template):
    with pytest.raises(InputError, match="needs a persona"):
        prompt_of(with_template("{{ raise_exception('It needs a persona.') }}"), Generate(CHAT, 9))


def test_a_templates_date_is_fixed_and_part_of_the_identity(llama, with_template):
    folder = with_template("{{ 'On ' + strftime_now('%d %b %Y') if strftime_now is defined }}" + TEMPLATE)
    assert prompt_of(folder, Generate(CHAT, 9)).startswith("On 01 Jan 2026")
    assert identify(parse_spec(f"hf:{folder}", device="cpu")).facts["date in prompts"] == "2026-01-01"
    assert "date in prompts" not in identify(parse_spec(f"hf:{llama}", device="cpu")).facts


@pytest.mark.parametrize("served", [False, True])
def test_each_setting_of_thinking_has_its_own_replies(llama, served):
    name = "openai:m@http://127.0.0.1:9/v1" if served else f"hf:{llama}"
    settings = [{}, {"thinking": True}, {"thinking": "off"}, {"reasoning_effort": "low"}]
    assert len({identify(parse_spec(name, device="cpu", **given)).key for given in settings}) == 4


def test_stored_replies_are_kept_read_again_or_asked_again(with_template, store):
    spec = parse_spec(f"hf:{with_template(ALWAYS)}", device="cpu")
    stored = {
        Generate(CHAT, 2): Reply(Status.OK, "B"),
        Generate(CHAT, 3): Reply(Status.OK, "<unused94>thought\nA?<unused95>B"),
        Generate(CHAT, 4, ("\n",)): Reply(Status.OK, "<unused94>thought"),
        Score("The dose", " is"): Reply(Status.OK, logprob=-1.0),
        Score(CHAT, "B"): Reply(Status.OK, logprob=-1.0),
    }
    cache = KeyValueCache(store, identify(spec).key)
    cache.put({request_key(request): asdict(reply) for request, reply in stored.items()})
    cache.close()
    with open_model(spec, store) as model:
        replies = [*model.generate(list(stored)[:3]), *model.score(list(stored)[3:])]
    assert [reply.stored for reply in replies] == [True, True, False, True, False]
    assert (replies[1].text, replies[1].reasoning) == ("B", "A?")
