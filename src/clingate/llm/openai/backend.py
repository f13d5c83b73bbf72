"""The `openai:` back end, and the probe that finds out what a server really does."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from clingate.llm import interface
from clingate.llm.interface import Generate, ModelError, NoReplyError, Prompt, Reply, Request, Score, Status
from clingate.llm.openai.client import Answer, Echo, Failure, Transport, generated
from clingate.llm.spec import ModelSpec
from clingate.llm.tokens import common_length

_CHAT, _COMPLETIONS = "chat/completions", "completions"
# One for each try, in case a server always fails on some text.
PROBES = tuple(
    f"Count on in words: one, two, {word}," for word in ("three", "four", "five", "six", "ten", "nine")
)
_OPTIONS = frozenset({"temperature", "seed", "stop", "logprobs"})
_MOST_STOPS, _MOST_COMPLETION_ALTERNATIVES = 4, 5
_LENGTH_KEYS = ("max_model_len", "context_length", "context_window", "n_ctx")
_FAILURES_BEFORE_DOUBT = 32
_LIKELY_TOKEN = re.compile(r" ?[a-z]{1,4}| ?[A-Z][a-z]{0,3}|.", re.S)
_TOKENS_PER_MESSAGE, _TOKENS_PER_CHAT = 8, 32
_LEAST_CONTEXT = 256


@dataclass(frozen=True)
class _Endpoint:
    """How one of a server's two endpoints wants to be asked."""

    path: str
    limit_name: str = "max_tokens"
    options: frozenset[str] = _OPTIONS
    gives_logprobs: bool = False

    def body(self, model: str, request: Generate) -> dict[str, Any]:
        chat = self.path == _CHAT
        wanted: dict[str, Any] = {"temperature": request.temperature, "seed": request.seed}
        # With 0, some servers leave the log-probabilities out.
        wanted["logprobs"] = chat or min(max(request.alternatives, 1), _MOST_COMPLETION_ALTERNATIVES)
        if request.stop:  # Every stop string is also applied to the reply here.
            wanted["stop"] = list(request.stop[:_MOST_STOPS])
        body = {name: value for name, value in wanted.items() if name in self.options}
        if chat and request.alternatives and "logprobs" in body:
            body["top_logprobs"] = request.alternatives
        if request.tools:
            body["tools"] = list(map(dict, request.tools))
        if request.json_schema is not None:
            schema = {"name": "reply", "schema": dict(request.json_schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        prompt = {"messages": _chat_records(request.prompt)} if chat else {"prompt": request.prompt}
        return {"model": model, self.limit_name: request.max_tokens, **prompt, **body}


@dataclass(frozen=True)
class _Dialect:
    capabilities: interface.Capabilities
    chat: _Endpoint | None
    completions: _Endpoint | None
    # The `max_tokens` with which the server echoes log-probabilities, if it does.
    echo_tokens: int | None


def _echo_body(model: str, text: str, max_tokens: int) -> dict[str, Any]:
    return {
        "model": model,
        "prompt": text,
        "echo": True,
        "logprobs": 1,
        "max_tokens": max_tokens,
        "temperature": 0,
    }


class _Probe:
    """Finds out what a server really does, by sending it invented text. HTTP 200 alone proves nothing."""

    def __init__(self, transport: Transport, spec: ModelSpec) -> None:
        self._transport, self._spec = transport, spec
        self._served_as, self._last_failure = "", ""

    def dialect(self) -> _Dialect:
        chat, completions = self._endpoint(_CHAT), self._endpoint(_COMPLETIONS)
        endpoints = [endpoint for endpoint in (chat, completions) if endpoint]
        if not endpoints:
            raise ModelError(
                f"The server at {self._spec.base_url} takes neither chats nor completions for "
                f"'{self._spec.name}'. {self._last_failure} Check the name, and whether the address should "
                "end in /v1."
            )
        echo_tokens = next((count for count in (0, 1) if completions and self._echoes(count)), None)
        listing = self._listing()
        lengths = [self._spec.context_length, *map(listing.get, _LENGTH_KEYS)]
        stated = [length for length in lengths if isinstance(length, int) and length > 1]
        names = filter(None, (self._served_as, str(listing.get("root") or "")))
        capabilities = interface.Capabilities(
            score=echo_tokens is not None,
            complete=completions is not None,
            chat=chat is not None,
            reply_logprobs=all(endpoint.gives_logprobs for endpoint in endpoints),
            takes_temperature=all("temperature" in endpoint.options for endpoint in endpoints),
            context_length=min(stated, default=None),
            exact_token_counts=False,
            served_by=" ".join(dict.fromkeys(names)),
        )
        return _Dialect(capabilities, chat, completions, echo_tokens)

    def still_answers(self, endpoint: _Endpoint) -> bool:
        return self._try(endpoint) is not None

    def _endpoint(self, path: str) -> _Endpoint | None:
        if whole := self._try(_Endpoint(path)):
            return whole
        for limit_name in ("max_tokens", "max_completion_tokens") if path == _CHAT else ("max_tokens",):
            if endpoint := self._try(_Endpoint(path, limit_name, frozenset())):
                for option in sorted(_OPTIONS):
                    endpoint = self._try(replace(endpoint, options=endpoint.options | {option})) or endpoint
                return endpoint
        return None

    def _try(self, endpoint: _Endpoint) -> _Endpoint | None:
        request = Generate("", 16, stop=("@@",), fixed_length=True)
        answer = self._ask(
            endpoint.path, lambda text: endpoint.body(self._spec.name, replace(request, prompt=text))
        )
        if answer is None or (endpoint.path == _COMPLETIONS and answer.choices[0].text is None):
            return None
        self._served_as = self._served_as or answer.model or ""
        reply = generated(answer, request)
        # A stop string would cut a model's thinking short.
        options = endpoint.options - {"stop"} if reply.reasoning else endpoint.options
        measured = reply.logprob is not None or (reply.ok and not reply.text and bool(answer.tokens))
        return replace(endpoint, options=options, gives_logprobs=measured)

    def _echoes(self, max_tokens: int) -> bool:
        answer = self._ask(_COMPLETIONS, lambda text: _echo_body(self._spec.name, text, max_tokens))
        echoes = [Echo.of(answer, text, max_tokens) for text in PROBES] if answer else []
        return any(echo and echo.logprob_from(1) is not None for echo in echoes)

    def _ask(self, path: str, body: Callable[[str], Mapping[str, Any]]) -> Answer | None:
        outcome = self._transport.first_answer(path, map(body, PROBES))
        if not isinstance(outcome, Failure):
            return Answer.read(outcome)
        # Some servers refuse an option with 500. Any other transient fault says nothing of what they can do.
        if outcome.transient and outcome.code not in (200, 500):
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


def _chat_records(prompt: Prompt) -> list[dict[str, Any]]:
    messages = (interface.Message("user", prompt),) if isinstance(prompt, str) else prompt
    return interface.message_records(messages)


class Server:
    """A Backend that asks a server with OpenAI's interface."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec

    @cached_property
    def _transport(self) -> Transport:
        return Transport(self._spec)

    @cached_property
    def _dialect(self) -> _Dialect:
        return _Probe(self._transport, self._spec).dialect()

    def capabilities(self) -> interface.Capabilities:
        """Say what the server can do, probing it on the first call."""
        return self._dialect.capabilities

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Estimate each prompt's tokens, erring high."""
        return [_estimated_tokens(prompt) for prompt in prompts]

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
        """Yield replies by position as they arrive, with `concurrency` requests in flight."""
        self.capabilities()
        # In this order a server can reuse the prefixes that it has cached.
        waiting = iter(sorted(range(len(requests)), key=lambda at: _text(requests[at].prompt)))
        running: dict[Future[Reply], int] = {}
        pool, failures = ThreadPoolExecutor(self._spec.concurrency), 0
        try:
            while True:
                for at in itertools.islice(waiting, self._spec.concurrency - len(running)):
                    running[pool.submit(self._reply, requests[at])] = at
                if not running:
                    return
                done = wait(running, return_when=FIRST_COMPLETED).done
                ready = {running.pop(future): future.result() for future in done if not future.exception()}
                yield ready
                for future in done:
                    future.result()
                all_failed = all(reply.status is Status.FAILED for reply in ready.values())
                failures = failures + len(ready) if all_failed else 0
                if failures >= _FAILURES_BEFORE_DOUBT:
                    self._check_alive()
                    failures = 0
        finally:
            if running:
                self.close()
            pool.shutdown(wait=False)

    def close(self) -> None:
        """Stop the requests in flight, and close the connections."""
        if transport := vars(self).pop("_transport", None):
            transport.close()

    def _check_alive(self) -> None:
        """Raise if the server is gone, since each remaining request would wait out its retries."""
        endpoint = self._dialect.chat or self._dialect.completions
        if endpoint and not _Probe(self._transport, self._spec).still_answers(endpoint):
            raise ModelError(
                f"The server at {self._spec.base_url} now fails every request. Replies so far are kept."
            )

    def _reply(self, request: Request) -> Reply:
        try:
            return self._score(request) if isinstance(request, Score) else self._generate(request)
        except NoReplyError as error:
            return error.reply

    def _generate(self, request: Generate) -> Reply:
        as_text = isinstance(request.prompt, str) and not request.tools
        endpoint = (as_text and self._dialect.completions) or self._dialect.chat
        if endpoint is None:
            raise NoReplyError(Status.UNSUPPORTED, "The server takes no chats.")
        self._check_room(request.prompt, request.max_tokens)
        answer = self._post(endpoint.path, endpoint.body(self._spec.name, request))
        # Some servers cut a prompt to their context and say nothing. No word takes less than a token.
        if _LEAST_CONTEXT <= (answer.counts.input_tokens or 0) < len(_text(request.prompt).split()):
            raise NoReplyError(Status.TOO_LONG, "The server read only a part of the prompt.")
        return generated(answer, request)

    def _score(self, request: Score) -> Reply:
        if not isinstance(request.prompt, str) or not self._dialect.capabilities.score:
            raise NoReplyError(Status.UNSUPPORTED, "The server gives no log-probabilities of such a prompt.")
        prompt, continuation = interface.split_spaces(request.prompt, request.continuation)
        self._check_room(prompt + continuation, 1)
        echo, served_by = self._echo(prompt + continuation)
        start = echo.start_of(continuation)
        if start is None:
            start = common_length(self._echo(prompt)[0].tokens, echo.tokens) if prompt else 1
        if (logprob := echo.logprob_from(start)) is None:
            raise NoReplyError(
                Status.FAILED, "The server gave no log-probability for a token that is scored."
            )
        usage = interface.Usage(start, len(echo.tokens) - start)
        return Reply(Status.OK, logprob=logprob, usage=usage, served_by=served_by)

    def _echo(self, text: str) -> tuple[Echo, str]:
        max_tokens = self._dialect.echo_tokens or 0
        answer = self._post(_COMPLETIONS, _echo_body(self._spec.name, text, max_tokens))
        if (echo := Echo.of(answer, text, max_tokens)) is None:
            raise NoReplyError(Status.FAILED, "The server's log-probabilities do not cover the prompt.")
        return echo, answer.served_by

    def _check_room(self, prompt: Prompt, output: int) -> None:
        length = self._dialect.capabilities.context_length
        if length and _estimated_tokens(prompt) + output > length:
            raise NoReplyError(
                Status.TOO_LONG, f"By estimate, it does not fit the context of {length} tokens."
            )

    def _post(self, path: str, body: Mapping[str, Any]) -> Answer:
        outcome = self._transport.post(path, body)
        if isinstance(outcome, Failure):
            raise NoReplyError(outcome.status, outcome.detail)
        if (answer := Answer.read(outcome)) is None:
            raise NoReplyError(Status.FAILED, "The server's answer is not in OpenAI's form.")
        return answer


def _text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n".join(message.content for message in prompt)


def _estimated_tokens(prompt: Prompt) -> int:
    """A token for up to four letters, and for each other byte. Text may be sent as a chat of one message."""
    spelt = _text(prompt).encode(errors="replace").decode("latin-1")
    messages = 1 if isinstance(prompt, str) else len(prompt)
    return len(_LIKELY_TOKEN.findall(spelt)) + _TOKENS_PER_MESSAGE * messages + _TOKENS_PER_CHAT
