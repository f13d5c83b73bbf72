"""Mocks of OpenAI, Azure, Gemini, Ollama and vLLM, which refuse and drop what their sources and users say.

Each completes an evaluation, or gets the true diagnosis. All are on 127.0.0.1.
"""

import datetime
import ipaddress
import logging
import runpy
import ssl
from dataclasses import asdict
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import clingate
from clingate.core.errors import InputError
from clingate.llm.interface import Generate, Message, ModelError, Reply, Status
from clingate.llm.model import open_model
from clingate.llm.replies import KeyValueCache, identify, request_key
from clingate.llm.spec import parse_spec
from clingate.store.runs import Store

_fake = runpy.run_path(str(Path(__file__).parents[2] / "llm/fake_server.py"))
FakeServer, tokens_of = _fake["FakeServer"], _fake["tokens_of"]
CHAT = (Message("user", "Which organ?"),)
KEY, TENANT = "sk-planted0Key4Tests9wxyz", "planted-tenant-value"
STANDARD = {
    "model",
    "messages",
    "max_tokens",
    "max_completion_tokens",
    "temperature",
    "top_p",
    "stop",
    "seed",
}
STANDARD |= {"logprobs", "top_logprobs"}
VERSION = "2024-10-21"


def error(code, message, **fields):
    return code, {"error": {"message": message, **fields}}, {}


class OpenAI(FakeServer):
    """A reasoning model. It thinks for 200 hidden tokens, and GPT-5 answers 400 if it has no room to."""

    def __init__(self, answer, *, gpt_5=True, efforts=("low", "medium", "high")):
        super().__init__(answer, chat_only=True)
        self.gpt_5, self.efforts = gpt_5, efforts

    def respond(self, path, request):
        if "messages" not in request:
            return error(404, "This is a chat model.")
        effort = request.get("reasoning_effort", "medium")
        unsupported = {"max_tokens", "stop", *(["temperature", "top_p"] if effort != "none" else [])}
        for name in request.keys() - (STANDARD - unsupported) - {"store", "reasoning_effort"}:
            return error(400, f"Unsupported parameter: '{name}' is not supported with this model.")
        if effort not in self.efforts:
            return error(400, f"'reasoning_effort' does not support '{effort}' with this model.")
        if request.get("logprobs"):
            return error(403, "You are not allowed to request logprobs from this model")
        thought = 0 if effort == "none" else 200
        room = request["max_completion_tokens"] - thought
        if room <= 0 and self.gpt_5:
            return error(
                400, "Could not finish the message because max_tokens or model output limit was reached."
            )
        code, answer, headers = super().respond(path, request | {"max_completion_tokens": max(room, 0)})
        answer["usage"]["completion_tokens_details"] = {"reasoning_tokens": thought}
        return code, answer, headers


class Azure(FakeServer):
    """A deployment with an old version of the API, behind a gateway that wants a header of its own."""

    def __init__(self, answer=lambda _: "Yes", tls=None):
        super().__init__(answer, chat_only=True, tls=tls)

    def __enter__(self):
        super().__enter__()
        self.address = self.url.replace("/v1", "/openai/deployments/triage")
        self.spec = f"openai:fake@{self.address}?api-version={VERSION}"
        return self

    def route(self, target, headers):
        path, _, query = target.partition("?")
        if headers["api-key"] != KEY and headers["Authorization"] != "Bearer eyJ.entra":
            return error(401, f"Access denied due to invalid subscription key {headers['api-key']}.")
        if headers["X-Tenant"] != TENANT:
            return error(403, f"The gateway knows no tenant {headers['X-Tenant']} for key ...{KEY[-4:]}.")
        if query != f"api-version={VERSION}":
            return error(404, "Resource not found")
        if not path.startswith("/openai/deployments/triage/"):
            return error(404, "The API deployment for this resource does not exist.")
        return path.replace("/openai/deployments/triage", "/v1")

    def respond(self, path, request):
        if unknown := request.keys() - STANDARD:
            return error(400, f"Unrecognized request argument supplied: {min(unknown)}")
        if request.get("top_logprobs", 0) > 5:
            return error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
        if request.get("max_tokens", 0) > 16384:
            return error(400, "max_tokens is too large. This model supports at most 16384 completion tokens.")
        return super().respond(path, request)


class Gemini(FakeServer):
    """It wraps an error in a list, filters the fourth case, and finds the fifth too long."""

    def __init__(self, answer):
        super().__init__(answer, self.hindrance, chat_only=True)

    def respond(self, path, request):
        if unknown := request.keys() - (STANDARD - {"seed", "logprobs"}):
            return 400, [error(400, f'Invalid JSON payload received. Unknown name "{min(unknown)}"')[1]], {}
        return super().respond(path, request)

    def hindrance(self, text):
        if "Case 4 " in text:
            return 200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}, {}
        message = "The input token count (200000) exceeds the maximum number of tokens allowed (131072)."
        return "Case 5 " in text and (400, [error(400, message)[1]], {})


class Ollama(FakeServer):
    """It ignores unknown fields, and drops turns from the front until the rest fits."""

    def __init__(self, answer=lambda _: "A", context=4096):
        super().__init__(
            answer, chat_only=True, edit=lambda answer, _: answer.update(system_fingerprint="fp_ollama")
        )
        self.context = context

    def respond(self, path, request):
        kept = list(request.get("messages", ()))
        sizes = [len(tokens_of(message["content"])) + 1 for message in kept]
        while len(kept) > 1 and sum(sizes) > self.context:
            del kept[0], sizes[0]
        return super().respond(path, request | {"messages": kept})


class Vllm(FakeServer):
    """With no reasoning parser, and a checkpoint whose own penalty changes the answer.

    Its template opens the thinking, whose first line is a wrong guess.
    """

    THOUGHT = (
        "Z\nis my first guess, but let me go through all of the options one by one to be sure.\n</think>\n\n"
    )

    def __init__(self, answer):
        super().__init__(answer, chat_only=True, listing={"max_model_len": 32768, "owned_by": "vllm"})

    def respond(self, path, request):
        outcome = super().respond(path, request)
        if outcome == 404:
            return outcome
        choice = outcome[1]["choices"][0]
        text = choice["message"]["content"] if request.get("repetition_penalty") == 1 else "Z"
        if request.get("chat_template_kwargs", {}).get("enable_thinking", True):
            text = self.THOUGHT + text
        for stop in request.get("stop", ()):
            text = text.partition(stop)[0]
        tokens = tokens_of(text)
        choice["message"]["content"] = "".join(tokens[: request["max_tokens"]])
        choice["finish_reason"] = "length" if len(tokens) > request["max_tokens"] else "stop"
        return outcome


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    for name in ("OPENAI_API_KEY", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    monkeypatch.setenv("TENANT", TENANT)
    monkeypatch.setattr("clingate.llm.openai.client._FIRST_PAUSE", 0.001)


@pytest.fixture
def evaluate(bench):
    """Evaluate a served model on 40 items, and give the cells of accuracy and of the share scored."""

    def run(spec, *, quiz=(), **settings):
        bench.quiz(40, **{"shots": 0, "perturbations": [], "timed": 0, **dict(quiz)})
        card = bench.evaluate(clingate.language_model(spec, **settings), only=["accuracy", "scored_fraction"])
        clingate.write_reports(card.scorecard, bench.root / "out")
        return card("accuracy"), card("scored_fraction")

    return run


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """The PEM file of a private authority, and a server's context with a certificate that it signed."""
    folder, now, day = (
        tmp_path_factory.mktemp("tls"),
        datetime.datetime.now(datetime.UTC),
        datetime.timedelta(1),
    )
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    pem = serialization.Encoding.PEM

    def certificate(name, public_key, *extensions):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={text}") for text in ("Test CA", name))
        builder = x509.CertificateBuilder(
            issuer, subject, public_key, x509.random_serial_number(), now - day, now + day
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(public_key),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        )
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(signer, hashes.SHA256()).public_bytes(pem)

    signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)
    authority = certificate(
        "Test CA", signer.public_key(), x509.BasicConstraints(True, 0), signs_certificates
    )
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "ca.pem").write_bytes(authority)
    (folder / "server.pem").write_bytes(private + certificate("server", key.public_key(), loopback))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return folder / "ca.pem", context


def ask(spec, request, store=None, **settings):
    with open_model(parse_spec(spec, **settings), store) as model:
        return model.generate([request])[0]


def ask_azure(spec, request=None, **settings):
    return ask(spec, request or Generate(CHAT, 8), **{"header_variables": {"X-Tenant": "TENANT"}, **settings})


def long_chat(turns):
    """Each turn has 200 words and 300 tokens, so that the count of words does not show a small cut."""
    roles = ("user", "assistant")
    return tuple(Message(roles[at % 2], "dose, five " * 100) for at in range(turns))


@pytest.mark.parametrize("gpt_5", [False, True])
def test_openais_reasoning_models_complete_an_evaluation(evaluate, reader, bench, gpt_5):
    with OpenAI(reader, gpt_5=gpt_5) as server:
        accuracy, scored = evaluate(server.spec, thinking_tokens=500, reasoning_effort="low")
    assert (accuracy.value, scored.value) == (1, 1)
    assert {(sent["store"], sent["reasoning_effort"]) for sent in server.requests} == {(False, "low")}
    assert "own sampling" in (bench.root / "out/report.html").read_text()


@pytest.mark.parametrize("gpt_5", [False, True])
def test_a_reply_that_is_all_thinking_is_cut_off_and_no_failure(gpt_5):
    with OpenAI(lambda _: "A", gpt_5=gpt_5) as server, open_model(parse_spec(server.spec)) as model:
        assert model.generate([Generate(CHAT, 5, fixed_length=True)])[0].status is Status.TRUNCATED
        assert model.capabilities.served_by == "fake"


def test_thinking_is_turned_off_where_it_can_be_and_is_otherwise_an_error():
    with OpenAI(lambda _: "A", efforts=("none", "medium")) as server:
        assert ask(server.spec, Generate(CHAT, 5), thinking=False).text == "A"
        assert server.requests[0]["temperature"] == 0
        with pytest.raises(ModelError, match="does not support 'low' with this model"):
            ask(server.spec, Generate(CHAT, 5), reasoning_effort="low")
        server.efforts = ("medium",)
        with pytest.raises(ModelError, match="still thinks"):
            ask(server.spec, Generate(CHAT, 5), thinking=False)
    with Azure() as server, pytest.raises(ModelError, match="no way to make 'fake' think"):
        ask_azure(server.spec, thinking=True)


def test_azure_completes_an_evaluation_and_no_secret_is_written(evaluate, reader, bench, company, caplog):
    authority, tls = company
    with caplog.at_level(logging.DEBUG), Azure(reader, tls) as server:
        accuracy, scored = evaluate(server.spec, ca_file=authority, header_variables={"X-Tenant": "TENANT"})
    assert (accuracy.value, scored.value) == (1, 1)
    written = b"".join(path.read_bytes() for path in bench.root.rglob("*") if path.is_file())
    assert b"deployments/triage" in written
    assert not any(secret[:14].encode() in written + caplog.text.encode() for secret in (KEY, TENANT))


def test_azure_takes_the_portals_address_a_token_and_five_alternatives(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "eyJ.entra")
    with Azure() as server:
        portal = server.spec.replace("?", "/chat/completions?")
        assert ask_azure(portal, Generate(CHAT, 1, fixed_length=True, alternatives=20)).text == "Yes"
    assert server.requests[0]["top_logprobs"] == 5


def test_azures_key_goes_to_no_other_server():
    with FakeServer() as server:
        ask(server.spec, Generate(CHAT, 8))
    assert set(server.keys) == {None}


def test_the_identity_holds_no_key_header_or_version_of_the_api():
    plain = "openai:m@https://127.0.0.1:9/openai/deployments/triage"
    settings = {"header_variables": {"X-Tenant": "TENANT"}, "key_variable": "OTHER", "ca_file": "ca.pem"}
    assert identify(parse_spec(f"{plain}?api-version={VERSION}", **settings)) == identify(parse_spec(plain))
    for spec, given in (
        (f"{plain}?api-version={KEY}", {}),
        (f"{plain}?api-version={VERSION}&api-key={KEY}", {}),
        (plain, {"header_variables": {"X-Tenant": TENANT}}),
    ):
        with pytest.raises(InputError) as caught:
            parse_spec(spec, **given)
        assert "planted" not in str(caught.value)


@pytest.mark.parametrize(
    ("in_address", "variables", "diagnosis"),
    [
        (("triage", "other"), {}, "deployment for this resource does not exist"),
        ((VERSION, "2020-01-01"), {}, "Resource not found.*the api-version"),
        (("", ""), {"AZURE_OPENAI_API_KEY": "planted-wrong"}, "refuses the key.*AZURE_OPENAI_API_KEY"),
        (("", ""), {"TENANT": "planted-wrong"}, "refuses access.*gateway knows no tenant"),
        (("", ""), {"TENANT": ""}, "the header X-Tenant is not set"),
    ],
)
def test_a_mistake_with_azure_is_named_and_no_secret_is(monkeypatch, in_address, variables, diagnosis):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with Azure() as server, pytest.raises(ModelError, match=diagnosis) as caught:
        ask_azure(server.spec.replace(*in_address))
    assert not any(secret in str(caught.value) for secret in ("planted", KEY[-4:]))


def test_a_refusal_is_quoted_only_if_invented_text_gets_it_too():
    with Azure() as server:
        with pytest.raises(ModelError, match="at most 16384 completion tokens"):
            ask_azure(server.spec, Generate(CHAT, 20_000))
        server.fault = lambda text: error(400, f"Cannot parse: {text}")
        reply = ask_azure(server.spec)
    assert (reply.status, reply.detail) == (Status.FAILED, "The server answered HTTP 400.")


def test_a_companys_certificate_is_trusted_only_once_it_is_named(company, monkeypatch, tmp_path):
    authority, tls = company
    with Azure(tls=tls) as server:
        with pytest.raises(ModelError, match=r"not trusted \(unable to get local issuer.*ca_file"):
            ask_azure(server.spec)
        assert not server.probes
        (tmp_path / "notes.txt").write_text("No certificate.")
        for name, cause in (("absent.pem", "No such file"), ("notes.txt", "holds no certificate")):
            with pytest.raises(ModelError, match=cause):
                ask_azure(server.spec, ca_file=tmp_path / name)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        assert ask_azure(server.spec).ok


@pytest.mark.skipif("sys.platform == 'darwin'", reason="The keychain has no stand-in.")
def test_the_systems_store_is_trusted(company, monkeypatch):
    authority, tls = company
    monkeypatch.setattr(
        ssl.SSLContext, "set_default_verify_paths", lambda self: self.load_verify_locations(authority)
    )
    with Azure(tls=tls) as server:
        assert ask_azure(server.spec).ok


def test_a_connection_that_fails_shows_the_systems_reason():
    with FakeServer() as server, pytest.raises(ModelError, match=r"cannot be reached.*\[SSL"):
        ask(server.spec.replace("http:", "https:"), Generate(CHAT, 8), timeout=2)


def test_geminis_refusal_and_overflow_are_counted_and_not_sent_again(evaluate, reader):
    with Gemini(reader) as server:
        accuracy, scored = evaluate(server.spec, revision="1")
        assert (accuracy.value, scored.value) == (1, 38 / 40)
        assert ("1 refused" in scored.note, "1 too long" in scored.note) == (True, True), scored.note
        sent = len(server.prompts)
        evaluate(server.spec, revision="1", quiz={"items": 39})
        assert len(server.prompts) == sent


def test_ollamas_truncation_is_diagnosed_and_the_remedy_completes_an_evaluation(evaluate, reader, bench):
    def needs_instructions(prompt):
        return reader(prompt) if "Reply with the letter" in prompt else "Z"

    def quiz(size, **keys):
        make(size, **keys)
        notes = bench.root / "quiz.jsonl"
        notes.write_text(notes.read_text().replace("quillward.", "quillward." + " dose, five" * 330))

    make, bench.quiz, keys = bench.quiz, quiz, {"shots": 4, "items": 4}
    with Ollama(needs_instructions) as server:
        accuracy, _ = evaluate(server.spec, quiz=keys)
        assert (accuracy.verdict, "OLLAMA_CONTEXT_LENGTH" in accuracy.reason) == ("error", True)
        advised = int(accuracy.reason.partition("`context_length: ")[2].partition("`")[0])
        assert 3900 < advised <= 4096
        assert [cell.value for cell in evaluate(server.spec, quiz=keys, context_length=advised)] == [1, 1]


def test_only_a_prompt_that_ollama_did_cut_is_an_error():
    with Ollama() as server:
        # By estimate this one is too long, but it is read whole.
        assert ask(server.spec, Generate(long_chat(13), 8)).usage.input_tokens > 3900
        with pytest.raises(ModelError, match="drops the start"):
            ask(server.spec, Generate(long_chat(15), 8))
        server.context = 32768
        assert ask(server.spec, Generate(long_chat(15), 8)).ok


def test_ollamas_long_replies_from_before_the_check_are_asked_again(tmp_path):
    store, requests = Store(tmp_path), [Generate(CHAT, 8), Generate(long_chat(3), 8)]
    with Ollama() as server:
        cache = KeyValueCache(store, identify(parse_spec(server.spec, revision="1")).key)
        old = asdict(Reply(Status.OK, "old", served_by="fake fp_ollama"))
        cache.put(dict.fromkeys(map(request_key, requests), old))
        cache.close()
        for _ in range(2):
            assert [ask(server.spec, request, store, revision="1").text for request in requests] == [
                "old",
                "A",
            ]
    assert len(server.prompts) == 1


@pytest.mark.parametrize("settings", [{"thinking_tokens": 100}, {"thinking": False}])
def test_vllm_completes_an_evaluation_without_the_checkpoints_sampling(evaluate, reader, settings):
    with Vllm(reader) as server:
        assert [cell.value for cell in evaluate(server.spec, **settings)] == [1, 1]
    assert {(sent["top_k"], sent["top_p"], sent["min_p"]) for sent in server.requests} == {(-1, 1, 0)}


def test_thinking_that_a_servers_template_opened_is_never_the_answer():
    with Vllm(lambda _: "B") as server:
        cut = ask(server.spec, Generate(CHAT, 1, fixed_length=True, alternatives=5))
        whole = ask(server.spec, Generate(CHAT, 99, ("\n",)))
    assert (cut.status, cut.text, whole.status, whole.text) == ("truncated", "", "ok", "B")
