"""Sending requests to a server with bounded retries, and reading its answers.

A server's own words are never passed on, since they may quote a prompt or the key.
"""

from __future__ import annotations

import email.utils
import json
import math
import os
import random
import re
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from clingate.core.errors import import_extra
from clingate.llm.interface import Generate, ModelError, Reply, Status, ToolCall, Usage, finished, stop_place
from clingate.llm.spec import ModelSpec
from clingate.store.reads import unrecorded

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 0.25, 30.0, 300.0
_CONNECT_SECONDS = 10.0
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|max(imum)?[ _]model[ _]len"
    r"|(prompt|input) is too long|too many (input )?tokens"
)
_FILTERED = re.compile(r"content_filter|content_policy")
_NORMAL_ENDS = ("stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn")
_SENTINEL = -9999
# What is left out when echoed tokens are compared with the text: servers spell parts of characters variously.
_UNCOMPARED = re.compile(r"bytes:(\\x[0-9a-f]{2})+|<0x[0-9A-F]{2}>|[^!-~]")


@dataclass(frozen=True)
class Failure:
    """Why a request got no answer. One that is `transient` is worth another try."""

    detail: str
    code: int | None = None
    status: Status = Status.FAILED
    transient: bool = False
    asked_pause: float | None = None


class Transport:
    """The HTTP connections to one server, which threads share."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._httpx = spec, import_extra("httpx", "openai")
        key = os.environ.get(spec.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{spec.key_variable} holds characters that no key has.")
        self._client = self._httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=self._httpx.Timeout(spec.timeout, connect=min(spec.timeout, _CONNECT_SECONDS)),
            limits=self._httpx.Limits(max_connections=None, max_keepalive_connections=spec.concurrency),
            # Either would take a prompt to a place that the user did not name.
            follow_redirects=False,
            trust_env=not spec.on_this_machine,
        )
        self._stopped = threading.Event()
        self._not_before = 0.0

    def post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any] | Failure:
        """Send a request, and retry it after a transient failure."""
        return self.first_answer(path, [body] * (self._spec.retries + 1))

    def first_answer(self, path: str, bodies: Iterable[Mapping[str, Any] | None]) -> dict[str, Any] | Failure:
        """Send each body in turn, with growing pauses, until the outcome is one that would not change."""
        outcome: dict[str, Any] | Failure = Failure("The request was not sent.")
        resume = 0.0
        for attempt, body in enumerate(bodies):
            while (pause := max(resume, self._not_before) - time.monotonic()) > 0:
                if self._stopped.wait(pause):
                    break
            if self._stopped.is_set():
                break
            # The model's identity stands for this connection.
            with unrecorded():
                outcome = self._send(path, body)
            if not isinstance(outcome, Failure) or not outcome.transient:
                break
            backoff = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1)
            resume = time.monotonic() + max(backoff, outcome.asked_pause or 0)
            if outcome.code == 429 and outcome.asked_pause:  # A rate limit holds for every thread.
                self._not_before = max(self._not_before, time.monotonic() + outcome.asked_pause)
        return outcome

    def close(self) -> None:
        """Stop all retries, and close the connections."""
        self._stopped.set()
        self._client.close()

    def _send(self, path: str, body: Mapping[str, Any] | None) -> dict[str, Any] | Failure:
        deadline, content = time.monotonic() + self._spec.timeout, bytearray()
        try:
            with self._client.stream(
                "GET" if body is None else "POST",
                f"{self._spec.base_url}/{path}",
                content=None if body is None else json.dumps(body),
                headers={"Content-Type": "application/json"},
            ) as response:
                # httpx times each read, so a gateway that sends blanks while it waits would never time out.
                for part in response.iter_bytes():
                    if time.monotonic() > deadline:
                        return Failure("The server did not finish its answer in time.", transient=True)
                    content += part
        except self._httpx.HTTPError as error:
            return Failure(f"The server gave no answer ({type(error).__name__}).", transient=True)
        if not response.is_success:
            text = content.decode(errors="replace").lower()
            return self._failure(response.status_code, text, response.headers, body is None)
        with suppress(ValueError, RecursionError):
            if isinstance(answer := json.loads(content), dict) and not answer.get("error"):
                return answer
        # Gateways answer 200 before they know the outcome.
        return Failure("The server's answer is an error, or is not JSON.", 200, transient=body is not None)

    def _failure(self, code: int, text: str, headers: Mapping[str, str], optional: bool) -> Failure:
        server, pause = f"The server at {self._spec.base_url}", asked_pause(headers)
        if not optional:
            if code in (401, 403):
                raise ModelError(f"{server} refuses the key (HTTP {code}). Check {self._spec.key_variable}.")
            if code == 402 or (code == 429 and "insufficient_quota" in text):
                raise ModelError(f"{server} says that the account's quota is used up.")
            if 300 <= code < 400:
                raise ModelError(
                    f"{server} redirects (HTTP {code}). Name the final address: none is followed."
                )
        if code != 429 and (code == 413 or _OVERFLOW.search(text)):
            return Failure("The server says that it does not fit the context.", code, Status.TOO_LONG)
        if code == 400 and _FILTERED.search(text):
            return Failure("The server's content filter stopped the prompt.", code, Status.REFUSED)
        transient = code in (408, 409, 429) or (code >= 500 and code != 501)
        if transient and pause and pause > _LONGEST_ASKED_PAUSE:
            raise ModelError(
                f"{server} asks for a pause of {pause:.0f} s. Run again then: replies so far are kept."
            )
        return Failure(f"The server answered HTTP {code}.", code, transient=transient, asked_pause=pause)


def asked_pause(headers: Mapping[str, str]) -> float | None:
    """Read the seconds to wait from `retry-after-ms`, or from `Retry-After` as a number or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            if math.isfinite(number := float(headers.get(name, ""))):
                return max(0.0, number * unit)
    with suppress(ValueError, OverflowError):
        if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, email.utils.mktime_tz(date) - time.time())
    return None


class _Token(BaseModel):
    token: str
    logprob: float | None = None
    bytes: list[int] | None = None
    top_logprobs: list[_Token] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None

    def listed(self) -> list[_Token]:
        """From either shape: a chat's list, or the parallel arrays of completions."""
        if self.content or not self.tokens or len(self.tokens) != len(self.token_logprobs or ()):
            return self.content or []
        pairs = zip(self.tokens, self.token_logprobs or (), strict=True)
        tokens = [_Token(token=token, logprob=logprob) for token, logprob in pairs]
        first = (self.top_logprobs or [None])[0] or {}
        tokens[0].top_logprobs = [_Token(token=token, logprob=logprob) for token, logprob in first.items()]
        return tokens


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] = ""


class _Call(BaseModel):
    id: str | None = None
    function: _Function


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    text: str | None = None
    message: _Message = _Message()
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Answer(BaseModel):
    """The body of a server's answer, to a chat or a completion."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None
    system_fingerprint: str | None = None

    @classmethod
    def read(cls, body: Mapping[str, Any]) -> Answer | None:
        """Read a body, or give None for an unknown shape, which must never become a reply."""
        try:
            return cls.model_validate(body)
        except ValidationError:
            return None

    @property
    def tokens(self) -> list[_Token]:
        """The tokens that came with log-probabilities."""
        return (self.choices[0].logprobs or _Logprobs()).listed()

    @property
    def served_by(self) -> str:
        """The server's name for the model, with its system fingerprint."""
        return " ".join(filter(None, (self.model, self.system_fingerprint)))

    @property
    def counts(self) -> Usage:
        """The token counts, if the server gave any."""
        return Usage(self.usage.prompt_tokens, self.usage.completion_tokens) if self.usage else Usage()


def generated(answer: Answer, request: Generate) -> Reply:
    """Make the reply to a Generate from a server's answer."""
    choice, message = answer.choices[0], answer.choices[0].message
    content = choice.text if message.content is None else message.content
    text = "".join(part.text for part in content) if isinstance(content, list) else content or ""
    reply = Reply(
        Status.OK,
        text,
        usage=answer.counts,
        reasoning=message.reasoning or message.reasoning_content or "",
        tool_calls=tuple(map(_tool_call, message.tool_calls or ())),
        served_by=answer.served_by,
    )
    at_limit = choice.finish_reason == "length"
    if message.refusal or choice.finish_reason == "content_filter":
        detail = "The server refused, or filtered the reply."
        return replace(reply, status=Status.REFUSED, text=message.refusal or text, detail=detail)
    if not at_limit and choice.finish_reason not in _NORMAL_ENDS:
        return replace(reply, status=Status.FAILED, detail="The reply did not end normally.")
    if at_limit and not text:
        return replace(reply, status=Status.TRUNCATED, detail="The tokens ran out before any answer.")
    if content is None and not reply.tool_calls:
        return replace(reply, status=Status.FAILED, detail="The reply has no content.")
    tokens = answer.tokens
    likeliest = [(top.token, _measured(top.logprob)) for top in (tokens and tokens[0].top_logprobs) or ()]
    known = [(token, value) for token, value in likeliest if value is not None]
    known.sort(key=lambda pair: -pair[1])
    logprob = _logprob_of(text[: stop_place(text, request.stop)], tokens)
    reply = replace(reply, logprob=logprob, alternatives=tuple(known[: request.alternatives]))
    return finished(reply, request, at_limit=at_limit)


@dataclass(frozen=True, repr=False)
class Echo:
    """The tokens of a text that was sent, without any that the server added after it."""

    tokens: list[str]
    logprobs: list[float | None]

    @classmethod
    def of(cls, answer: Answer, text: str, generated_at_most: int) -> Echo | None:
        """Find a text's tokens in an answer, or give None if they do not cover all of it."""
        listed, added = answer.tokens, answer.counts.output_tokens
        guesses = [generated_at_most, 0, 1]
        for count in guesses if added is None else [added, *guesses]:
            kept = listed[: max(0, len(listed) - count)]
            spelt = "".join(_UNCOMPARED.sub("", entry.token) for entry in kept)
            if kept and spelt.endswith(_UNCOMPARED.sub("", text)):
                return cls([entry.token for entry in kept], [_measured(entry.logprob) for entry in kept])
        return None

    def start_of(self, continuation: str) -> int | None:
        """Find the continuation's first token, or give None if it is spelt otherwise."""
        tail = ""  # Counted from the end, since an opening token shifts the offsets.
        for at in reversed(range(len(self.tokens))):
            tail = self.tokens[at] + tail
            if len(tail) >= len(continuation):
                return at if continuation.isascii() and tail.endswith(continuation) else None
        return None

    def logprob_from(self, start: int) -> float | None:
        """Sum the log-probabilities from a token on, or give None if any is missing."""
        return _total(self.logprobs[start:])


def _logprob_of(text: str, tokens: Sequence[_Token]) -> float | None:
    """The sum over the first tokens, if they spell `text`. What follows is a stop string or an end token."""
    wanted, spelt = text.encode(errors="replace"), b""
    for count, entry in enumerate(tokens, 1):
        spelt += (
            bytes(byte % 256 for byte in entry.bytes) if entry.bytes else entry.token.encode(errors="replace")
        )
        if wanted and (spelt.startswith(wanted) or spelt.lstrip().startswith(wanted)):
            return _total([_measured(token.logprob) for token in tokens[:count]])
    return None


def _total(logprobs: Sequence[float | None]) -> float | None:
    known = [logprob for logprob in logprobs if logprob is not None]
    return math.fsum(known) if known and len(known) == len(logprobs) else None


def _measured(logprob: float | None) -> float | None:
    return min(logprob, 0.0) if logprob is not None and _SENTINEL < logprob < 1e-3 else None


def _tool_call(call: _Call) -> ToolCall:
    arguments = call.function.arguments
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(call.function.name, text, call.id or "")
