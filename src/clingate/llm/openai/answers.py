"""Reading a server's answers, to chats, completions and requests for log-probabilities."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from clingate.llm.interface import Generate, Reply, Status, ToolCall, Usage, finished, stop_place
from clingate.llm.recheck import OLLAMA_FINGERPRINT
from clingate.llm.thinking import ANY_FAMILY, Thinking

_NORMAL_ENDS = ("stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn")
_SENTINEL = -9999
# What is left out when echoed tokens are compared with the text: servers spell parts of characters variously.
_UNCOMPARED = re.compile(r"bytes:(\\x[0-9a-f]{2})+|<0x[0-9A-F]{2}>|[^!-~]")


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
    thinking: str | list[_Part] = ""


def _joined(content: str | list[_Part] | None) -> str:
    return "".join(part.text for part in content) if isinstance(content, list) else content or ""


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

    @field_validator("message", mode="before")
    @classmethod
    def _null_is_empty(cls, message: object) -> object:
        return message or {}


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None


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
    def text(self) -> str:
        """What the model wrote, with any thinking that the server left in it."""
        choice = self.choices[0]
        return _joined(choice.text if choice.message.content is None else choice.message.content)

    @property
    def reasoning(self) -> str:
        """The thinking that the server set apart."""
        message = self.choices[0].message
        parts = message.content if isinstance(message.content, list) else ()
        return (
            message.reasoning
            or message.reasoning_content
            or "".join(_joined(part.thinking) for part in parts)
        )

    @property
    def shows_thinking(self) -> bool:
        """Whether the model thought, even if the server hides what it thought."""
        details = self.usage and self.usage.completion_tokens_details
        unseen = self.choices[0].finish_reason == "length" and not self.text and not self.tokens
        parts = ANY_FAMILY.split(self.text)
        written = self.reasoning.strip() or parts.thought or parts.unfinished
        return bool(written or unseen or (details and details.reasoning_tokens))

    @property
    def tokens(self) -> list[_Token]:
        """The tokens that came with log-probabilities."""
        return (self.choices[0].logprobs or _Logprobs()).listed()

    @property
    def served_by(self) -> str:
        """The server's name for the model, with its system fingerprint."""
        names = (self.model, self.system_fingerprint)
        return " ".join(name for name in names if name and name != OLLAMA_FINGERPRINT)

    @property
    def counts(self) -> Usage:
        """The token counts, if the server gave any."""
        if (usage := self.usage) is None:
            return Usage()
        read, written = usage.prompt_tokens, usage.completion_tokens
        thought = (usage.completion_tokens_details or _Details()).reasoning_tokens or 0
        # Gemini counts its thinking in the total alone.
        if read is not None and (apart := (usage.total_tokens or 0) - read - (written or 0)) > 0:
            return Usage(read, (written or 0) + apart, thought or (0 if written is None else apart))
        return Usage(read, written, thought)


def generated(answer: Answer, request: Generate, thinking: Thinking = ANY_FAMILY) -> Reply:
    """Make the reply to a Generate from a server's answer."""
    choice, message = answer.choices[0], answer.choices[0].message
    content = choice.text if message.content is None else message.content
    text = answer.text
    reply = Reply(
        Status.OK,
        text,
        usage=answer.counts,
        reasoning=answer.reasoning,
        tool_calls=tuple(map(_tool_call, message.tool_calls or ())),
        served_by=answer.served_by,
    )
    at_limit = choice.finish_reason == "length"
    # Gemini adds its reason, as in "content_filter: PROHIBITED_CONTENT".
    if message.refusal or (choice.finish_reason or "").startswith("content_filter"):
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
    return finished(reply, request, at_limit=at_limit, thinking=thinking)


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
