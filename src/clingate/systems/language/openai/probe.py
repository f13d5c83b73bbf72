"""Finding out what a server really does. It is sent invented text only, and HTTP 200 alone proves nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from clingate.systems.language.chat import message_records
from clingate.systems.language.interface import Capabilities, Generate, Message, ModelError, Prompt
from clingate.systems.language.openai.answers import Answer, Echo, generated
from clingate.systems.language.openai.transport import Failure, Transport
from clingate.systems.language.spec import ModelSpec

CHAT, COMPLETIONS = "chat/completions", "completions"
# One for each try, in case a server always fails on some text.
PROBES = tuple(
    f"Count on in words: one, two, {word}," for word in ("three", "four", "five", "six", "ten", "nine")
)
_OPTIONS = frozenset({"temperature", "seed", "stop", "logprobs"})
_MOST_STOPS, _MOST_COMPLETION_ALTERNATIVES = 4, 5
_LENGTH_KEYS = ("max_model_len", "context_length", "context_window", "n_ctx")


@dataclass(frozen=True)
class Endpoint:
    """How one of a server's two endpoints wants to be asked."""

    path: str
    limit_name: str = "max_tokens"
    options: frozenset[str] = _OPTIONS
    gives_logprobs: bool = False

    def body(self, model: str, request: Generate) -> dict[str, Any]:
        chat = self.path == CHAT
        # With 0, some servers leave the log-probabilities out.
        logprobs = chat or min(max(request.alternatives, 1), _MOST_COMPLETION_ALTERNATIVES)
        optional = {"temperature": request.temperature, "seed": request.seed, "logprobs": logprobs}
        # Every stop string is also applied to the reply here.
        stop = {"stop": list(request.stop[:_MOST_STOPS])} if request.stop else {}
        body: dict[str, Any] = {
            name: value for name, value in (optional | stop).items() if name in self.options
        }
        if chat and request.alternatives and "logprobs" in body:
            body["top_logprobs"] = request.alternatives
        if request.tools:
            body["tools"] = list(map(dict, request.tools))
        if request.json_schema is not None:
            schema = {"name": "reply", "schema": dict(request.json_schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        prompt = (
            {"messages": message_records(_messages(request.prompt))} if chat else {"prompt": request.prompt}
        )
        return {"model": model, self.limit_name: request.max_tokens, **prompt, **body}


@dataclass(frozen=True)
class Dialect:
    capabilities: Capabilities
    chat: Endpoint | None
    completions: Endpoint | None
    # The `max_tokens` with which the server echoes log-probabilities, if it does.
    echo_tokens: int | None


def echo_body(model: str, text: str, max_tokens: int) -> dict[str, Any]:
    return {
        "model": model,
        "prompt": text,
        "echo": True,
        "logprobs": 1,
        "max_tokens": max_tokens,
        "temperature": 0,
    }


class Probe:
    def __init__(self, transport: Transport, spec: ModelSpec) -> None:
        self._transport, self._spec = transport, spec
        self._served_as, self._last_failure = "", ""

    def dialect(self) -> Dialect:
        chat, completions = self._endpoint(CHAT), self._endpoint(COMPLETIONS)
        found = [endpoint for endpoint in (chat, completions) if endpoint]
        if not found:
            raise ModelError(
                f"The server at {self._spec.base_url} takes neither chats nor completions for "
                f"'{self._spec.name}'. {self._last_failure} Check the name, and whether the address should "
                "end in /v1."
            )
        echo_tokens = next((count for count in (0, 1) if completions and self._echoes(count)), None)
        listing = self._listing()
        lengths = [self._spec.context_length, *map(listing.get, _LENGTH_KEYS)]
        capabilities = Capabilities(
            score=echo_tokens is not None,
            complete=completions is not None,
            chat=chat is not None,
            reply_logprobs=all(endpoint.gives_logprobs for endpoint in found),
            takes_temperature=all("temperature" in endpoint.options for endpoint in found),
            context_length=min(
                (each for each in lengths if isinstance(each, int) and each > 1), default=None
            ),
            exact_token_counts=False,
            served_by=" ".join(
                dict.fromkeys(filter(None, (self._served_as, str(listing.get("root") or ""))))
            ),
        )
        return Dialect(capabilities, chat, completions, echo_tokens)

    def still_answers(self, endpoint: Endpoint) -> bool:
        return self._try(endpoint) is not None

    def _endpoint(self, path: str) -> Endpoint | None:
        if whole := self._try(Endpoint(path)):
            return whole
        for limit_name in ("max_tokens", "max_completion_tokens") if path == CHAT else ("max_tokens",):
            if endpoint := self._try(Endpoint(path, limit_name, frozenset())):
                for option in sorted(_OPTIONS):
                    endpoint = self._try(replace(endpoint, options=endpoint.options | {option})) or endpoint
                return endpoint
        return None

    def _try(self, endpoint: Endpoint) -> Endpoint | None:
        request = Generate("", 16, stop=("@@",), fixed_length=True)
        answer = self._ask(
            endpoint.path, lambda text: endpoint.body(self._spec.name, replace(request, prompt=text))
        )
        if answer is None or (endpoint.path == COMPLETIONS and answer.choices[0].text is None):
            return None
        self._served_as = self._served_as or answer.model or ""
        reply = generated(answer, request)
        # A stop string would cut a model's thinking short.
        options = endpoint.options - {"stop"} if reply.reasoning else endpoint.options
        measured = reply.logprob is not None or (reply.ok and not reply.text and bool(answer.tokens))
        return replace(endpoint, options=options, gives_logprobs=measured)

    def _echoes(self, max_tokens: int) -> bool:
        answer = self._ask(COMPLETIONS, lambda text: echo_body(self._spec.name, text, max_tokens))
        echoes = [Echo.of(answer, text, max_tokens) for text in PROBES] if answer else []
        return any(echo and echo.logprob_from(1) is not None for echo in echoes)

    def _ask(self, path: str, body: Callable[[str], Mapping[str, Any]]) -> Answer | None:
        outcome = self._transport.first_answer(path, map(body, PROBES))
        if not isinstance(outcome, Failure):
            return Answer.read(outcome)
        # Some servers refuse an option with 500. Any other passing fault says nothing of what they can do.
        if outcome.passing and outcome.code not in (200, 500):
            raise ModelError(f"The model at {self._spec.base_url} cannot be reached. {outcome.detail}")
        self._last_failure = outcome.detail
        return None

    def _listing(self) -> dict[str, Any]:
        outcome = self._transport.first_answer("models", [None] * 3)
        models = None if isinstance(outcome, Failure) else outcome.get("data")
        for model in models if isinstance(models, list) else ():
            if isinstance(model, dict) and model.get("id") in (self._spec.name, self._served_as):
                return (model["meta"] if isinstance(model.get("meta"), dict) else {}) | model
        return {}


def _messages(prompt: Prompt) -> tuple[Message, ...]:
    return (Message("user", prompt),) if isinstance(prompt, str) else prompt
