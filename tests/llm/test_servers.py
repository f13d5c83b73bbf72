"""The `openai:` back end against a fake server's faults."""

import email.utils
import time

import pytest
from fake_server import FakeServer, logprob_of

from clingate.llm.interface import Generate, Message, ModelError, Score, Status
from clingate.llm.judges import Judge, Question, Turn, ask_judge
from clingate.llm.model import open_model
from clingate.llm.openai.client import asked_pause
from clingate.llm.room import with_room
from clingate.llm.spec import parse_spec
from clingate.store.runs import Access

pytestmark = pytest.mark.usefixtures("_short_pauses")
ASK = Generate("Which organ?", 8)


def served(server, store=None, **settings):
    return open_model(parse_spec(server.spec, **settings), store)


def test_a_score_is_the_sum_over_the_continuation_alone():
    with FakeServer() as server, served(server) as model:
        replies = model.score([Score("The organ is", " the liver"), Score("The organ is ", "the liver")])
    expected = logprob_of(" the") + logprob_of(" liver")
    assert [(reply.logprob, reply.usage.output_tokens) for reply in replies] == [(expected, 2)] * 2


def test_concurrent_replies_go_to_their_own_requests():
    with FakeServer(str.upper) as server, served(server, concurrency=16) as model:
        replies = model.generate([Generate(f"item {number}", 8) for number in range(60, 0, -1)])
    assert [reply.text for reply in replies] == [f"ITEM {number}" for number in range(60, 0, -1)]


def test_a_chat_only_server_answers_text_and_scores_nothing():
    with FakeServer(chat_only=True) as server, served(server) as model:
        can = model.capabilities
        assert (can.chat, can.complete, can.score) == (True, False, False)
        assert model.generate([ASK])[0].text == "A"
        assert model.score([Score("Which", " organ")])[0].status is Status.UNSUPPORTED


def test_a_server_that_ignores_echo_is_not_trusted_to_score():
    def without_echo(answer, request):
        if request.get("echo"):
            answer["choices"][0] |= {"text": " x", "logprobs": {"tokens": [" x"], "token_logprobs": [-1.0]}}

    with FakeServer(edit=without_echo) as server, served(server) as model:
        assert (model.capabilities.complete, model.capabilities.score) == (True, False)


def test_options_that_a_server_refuses_are_left_out():
    def strict(_path, request):
        return 400 if {"max_tokens", "temperature", "logprobs"} & request.keys() else None

    with FakeServer(refuse=strict, chat_only=True) as server, served(server) as model:
        (reply,) = model.generate([Generate((Message("user", "Which organ?"),), 8)])
        assert (reply.text, reply.logprob, model.capabilities.takes_temperature) == ("A", None, False)


@pytest.mark.parametrize(("code", "tries"), [(500, 3), (429, 3), (408, 3), (400, 1), (501, 1)])
def test_retries_are_bounded_and_a_failure_is_not_stored(store, code, tries):
    with FakeServer(fault=lambda _: code) as server, served(server, store, retries=2) as model:
        assert (model.generate([ASK])[0].status, len(server.prompts)) == (Status.FAILED, tries)
        server.fault = None
        assert model.generate([ASK])[0].ok


def test_a_retry_waits_as_long_as_it_was_asked_to():
    arrivals = []

    def busy_once(_):
        arrivals.append(time.monotonic())
        return (429, {}, {"Retry-After": "0.3"}) if len(arrivals) == 1 else None

    with FakeServer(fault=busy_once) as server, served(server) as model:
        assert model.generate([ASK])[0].ok
    assert arrivals[1] - arrivals[0] >= 0.3


def test_an_answer_that_trickles_for_ever_times_out():
    def blanks():
        for _ in range(1000):
            time.sleep(0.03)
            yield b" "

    with (
        FakeServer(fault=lambda _: (200, blanks(), {})) as server,
        served(server, timeout=1, retries=0) as model,
    ):
        (reply,) = model.generate([ASK])
    assert (reply.status, "in time" in reply.detail) == (Status.FAILED, True)


def test_the_forms_of_retry_after():
    date = email.utils.formatdate(time.time() + 1000, usegmt=True)
    assert asked_pause({"retry-after": date}) == pytest.approx(1000, abs=60)
    assert asked_pause({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert [asked_pause({"retry-after": text}) for text in ("-3", "inf", "soon")] == [0, None, None]


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ((400, {"error": "maximum context length: Which organ?"}, {}), Status.TOO_LONG),
        ((400, {"error": {"code": "content_filter"}}, {}), Status.REFUSED),
        ((200, b"<html>Which organ?", {}), Status.FAILED),
        ((200, {"error": "Which organ?"}, {}), Status.FAILED),
        ((200, {"choices": []}, {}), Status.FAILED),
        ((200, {"choices": [{"text": "A", "finish_reason": "abort"}]}, {}), Status.FAILED),
        ((200, {"choices": [{"text": "The", "finish_reason": "length"}]}, {}), Status.TRUNCATED),
        ((200, {"choices": [{"message": {"content": None}, "finish_reason": "stop"}]}, {}), Status.FAILED),
        ((200, {"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}, {}), Status.REFUSED),
    ],
)
def test_a_bad_answer_is_never_a_reply_and_is_not_quoted(fault, status):
    with FakeServer(fault=lambda _: fault) as server, served(server, retries=0) as model:
        (reply,) = model.generate([ASK])
    assert reply.status is status
    assert "organ" not in reply.detail


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((401, {"error": "Bad key sk-planted"}, {}), "refuses the key"),
        ((429, {"error": "insufficient_quota"}, {}), "quota"),
        ((429, {}, {"Retry-After": "3600"}), "pause of 3600 s"),
        ((307, {}, {"Location": "/v1/elsewhere"}), "redirects"),
    ],
)
def test_a_fault_that_retries_cannot_mend_stops_the_run(monkeypatch, fault, message):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted")
    with (
        FakeServer(fault=lambda _: fault) as server,
        served(server) as model,
        pytest.raises(ModelError, match=message) as caught,
    ):
        model.generate([ASK])
    assert len(server.prompts) == 1
    assert "sk-planted" not in str(caught.value)


def test_the_key_is_sent_and_never_stored(monkeypatch, store, tmp_path):
    monkeypatch.setenv("OTHER_KEY", "sk-planted")
    with FakeServer() as server, served(server, store, key_variable="OTHER_KEY") as model:
        model.generate([ASK])
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert set(server.keys) == {"Bearer sk-planted"}
    assert b"fp_1" in written
    assert b"sk-planted" not in written


def test_a_server_that_dies_ends_the_run_and_its_replies_are_kept(store):
    requests = [Generate(f"item {number:03}", 8) for number in range(200)]
    with FakeServer(refuse=lambda *_: 503 if len(server.prompts) > 10 else None) as server:
        with served(server, store, retries=0, concurrency=1) as model, pytest.raises(ModelError):
            model.generate(requests)
        assert len(server.prompts) < 60
        server.refuse, server.prompts[:] = None, []
        with served(server, store) as model:
            assert all(reply.ok for reply in model.generate(requests))
        assert len(server.prompts) == 190


def test_another_model_at_the_same_address_drops_the_stored_replies(store):
    with FakeServer() as server:
        with served(server, store) as model:
            model.generate([ASK])
        server.answer, server.edit = lambda _: "B", lambda answer, _: answer.update(model="other")
        with served(server, store) as model:
            assert [reply.text for reply in model.generate([ASK, Generate("More?", 8)])] == ["B", "B"]


@pytest.mark.parametrize("value", [None, -9999, 3.0])
def test_a_placeholder_is_not_a_log_probability(value):
    def spoil(answer, request):
        if "liver" in request.get("prompt", ""):
            answer["choices"][0]["logprobs"]["token_logprobs"][-1] = value

    with FakeServer(edit=spoil) as server, served(server) as model:
        assert model.score([Score("The organ is", " the liver")])[0].status is Status.FAILED


def test_a_run_that_began_on_another_models_replies_is_ended(store):
    with FakeServer() as server:
        with served(server, store) as model:
            model.generate([ASK])
        server.answer, server.edit = lambda _: "B", lambda answer, _: answer.update(model="other")
        with served(server, store) as model:
            model.generate([ASK])
            with pytest.raises(ModelError, match="another model"):
                model.generate([Generate("More?", 8)])
        with served(server, store) as model:
            assert model.generate([ASK])[0].text == "B"


class UnseenThinker(FakeServer):
    """It spends 100 tokens of each limit on thinking that it does not show, and counts as `style` does."""

    def __init__(self, answer, style="openai"):
        super().__init__(answer, chat_only=True)
        self.style = style

    def respond(self, path, request):
        thought = min(request["max_tokens"], 100)
        outcome = super().respond(path, request | {"max_tokens": request["max_tokens"] - thought})
        if outcome != 404:
            usage = outcome[1]["usage"]
            usage["total_tokens"] = sum(usage.values()) + thought
            if self.style == "openai":
                usage["completion_tokens"] += thought
                usage["completion_tokens_details"] = {"reasoning_tokens": thought}
        return outcome


@pytest.mark.parametrize("style", ["openai", "gemini"])
def test_thinking_that_is_not_shown_gets_room_and_is_counted(style):
    note = " ".join(f"word{number}" for number in range(50))
    with UnseenThinker(lambda _: note, style) as server, served(server) as model:
        ((_, reply),) = with_room(model, [Generate("Write the note.", 120)])
    assert (reply.status, reply.text, reply.usage.output_tokens) == (Status.OK, note, 150)


def test_a_judge_that_thinks_gets_room():
    question = Question((Turn("user", "May I drive?"),), "No.", "Says not to drive")
    with UnseenThinker(lambda _: "Yes") as server:
        judge = Judge(model=server.spec, max_tokens=64)
        with judge.opened(Access(restricted=False)) as opened:
            verdicts, _ = ask_judge(judge, opened, [question], lambda _: None)
    assert verdicts[question].met is True


def test_a_forbidden_text_fails_alone_and_a_forbidden_key_stops_the_run():
    with FakeServer(fault=lambda text: "drop" in text and 403) as server, served(server) as model:
        replies = model.generate([ASK, Generate("Is there a foot drop?", 8)])
        assert [reply.status for reply in replies] == [Status.OK, Status.FAILED]
        server.refuse = lambda *_: 403
        with pytest.raises(ModelError, match="refuses the key"):
            model.generate([Generate("Which side?", 8)])


def test_the_penalty_for_repeats_is_turned_off_where_other_sampling_is_refused():
    with FakeServer(refuse=lambda _, sent: "top_k" in sent and 400) as server, served(server) as model:
        assert model.generate([ASK])[0].ok
    assert server.requests[0]["repetition_penalty"] == 1
