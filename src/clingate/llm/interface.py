"""What is asked of a language model and what comes back. Text stays out of every repr."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, Protocol

from clingate.core.errors import ClingateError, InputError, import_extra
from clingate.llm.thinking import ANY_FAMILY, Thinking

MOST_ALTERNATIVES = 20
_TOOL_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.S)


class ModelError(ClingateError):
    """The model cannot be used at all: it does not load, or its server turns every request away."""


class StaleRepliesError(ModelError):
    """A server turned out to have changed after some of its stored replies were used. They are now gone."""


class NoReplyError(Exception):
    """One request cannot be answered. A back end catches this, and gives its `reply`."""

    def __init__(self, status: Status, detail: str) -> None:
        self.reply = Reply(status, detail=detail)


@dataclass(frozen=True, repr=False)
class ToolCall:
    """A model's call of a tool, with the `arguments` as it wrote them, which may not be JSON."""

    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True, repr=False)
class Message:
    """One message of a chat."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""


# Text is continued as it stands. Messages go through the model's chat template.
Prompt = str | tuple[Message, ...]


@dataclass(frozen=True, repr=False)
class Score:
    """A request for the log-probability of a text after a prompt.

    Parameters
    ----------
    prompt, continuation
        After text, the continuation usually starts with a space. After messages it does not.

    Examples
    --------
    >>> request = Score("The answer is", " B")
    """

    prompt: Prompt
    continuation: str

    def __post_init__(self) -> None:
        if not self.continuation:
            raise InputError("An empty continuation has no log-probability.")


@dataclass(frozen=True, repr=False)
class Generate:
    """A request for a completion of text, or for the next message of a chat.

    Parameters
    ----------
    prompt
        Text to continue, or a tuple of messages.
    max_tokens, stop, fixed_length
        Where the reply ends. With `fixed_length`, reaching `max_tokens` is normal, as for a single letter.
    temperature, seed
        How to sample. The seed tells samples of one prompt apart.
    tools, json_schema
        Functions that the model may call, in OpenAI's form, and a schema that the reply must fit.
    alternatives
        How many of the likeliest first tokens to give.

    Examples
    --------
    >>> request = Generate("The dose is", max_tokens=8, stop=(".",))
    """

    prompt: Prompt
    max_tokens: int
    stop: tuple[str, ...] = ()
    fixed_length: bool = False
    temperature: float = 0.0
    seed: int = 0
    tools: tuple[Mapping[str, Any], ...] = ()
    alternatives: int = 0
    json_schema: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.max_tokens < 1 or not self.temperature >= 0 or "" in self.stop:
            raise InputError(
                "A request needs max_tokens of 1 or more, no negative temperature and no empty stop."
            )
        if not 0 <= self.alternatives <= MOST_ALTERNATIVES:
            raise InputError(f"A request may ask for at most {MOST_ALTERNATIVES} alternatives.")


Request = Score | Generate


class Status(StrEnum):
    """How a request ended.

    Examples
    --------
    >>> Reply(Status.REFUSED).ok
    False
    """

    OK = "ok"
    TRUNCATED = "truncated"  # Cut off at max_tokens, or while still thinking.
    TOO_LONG = "too_long"  # The prompt and the room for the reply exceed the context.
    REFUSED = "refused"  # By the server's content filter, or in its `refusal` field.
    MALFORMED = "malformed"  # It does not fit the request's `json_schema`.
    UNSUPPORTED = "unsupported"  # The back end lacks the capability.
    FAILED = "failed"  # Asked again by the next evaluation.


@dataclass(frozen=True)
class Usage:
    """The tokens that a request took.

    Parameters
    ----------
    input_tokens, output_tokens
        None where a server gave no count. For a Score, the output is the continuation.
    thinking_tokens
        Those of the output that a server counts as thinking, which it may not show.

    Examples
    --------
    >>> usage = Usage(input_tokens=120, output_tokens=8)
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    thinking_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request. Only one that is `ok` may be scored.

    Parameters
    ----------
    status, detail
        How the request ended and, if badly, why. The detail must quote no text.
    text, reasoning, tool_calls
        What the model wrote. `text` lacks the stop string and the reasoning, which leak scans must read.
    logprob, usage
        The sum over the continuation or over the tokens of `text`, if known, and the token counts.
    alternatives
        The likeliest first tokens, with log-probabilities. That of a token left out is unknown, not zero.
    cut
        Whether it reached `max_tokens`, as a request of `fixed_length` may.
    served_by, date, stored
        A server's name and fingerprint for the model, the day of the reply, and whether the store gave it.

    Examples
    --------
    >>> Reply(Status.OK, "5 mg").ok
    True
    """

    status: Status
    text: str = field(default="", repr=False)
    logprob: float | None = None
    usage: Usage = Usage()
    reasoning: str = field(default="", repr=False)
    tool_calls: tuple[ToolCall, ...] = ()
    alternatives: tuple[tuple[str, float], ...] = field(default=(), repr=False)
    detail: str = ""
    cut: bool = False
    served_by: str = ""
    date: str = ""
    stored: bool = field(default=False, compare=False)

    @property
    def ok(self) -> bool:
        """Whether the reply may be scored."""
        return self.status is Status.OK


@dataclass(frozen=True)
class Capabilities:
    """What a model can do.

    Parameters
    ----------
    score, score_chat
        Whether it answers a Score after text, and after messages.
    complete, chat
        Whether it continues text, and answers messages. Without `complete`, text is sent as a user's message.
    reply_logprobs, takes_temperature
        Whether generated replies carry `logprob`, and whether it samples as it is asked to.
    context_length, exact_token_counts
        Its context in tokens, and whether counts are exact. Estimates must err on the high side.
    served_by
        A server's name for the model. Stored replies are dropped when it changes.

    Examples
    --------
    >>> chats_only = Capabilities(score=False, complete=False, chat=True)
    """

    score: bool = True
    score_chat: bool = False
    complete: bool = True
    chat: bool = False
    reply_logprobs: bool = True
    takes_temperature: bool = True
    context_length: int | None = None
    exact_token_counts: bool = True
    served_by: str = ""


class Backend(Protocol):
    """One way to run a model. Making one must be cheap: it loads or connects when first asked.

    Examples
    --------
    >>> class Cautious:
    ...     def capabilities(self): return Capabilities(score=False, reply_logprobs=False)
    ...     def count_tokens(self, prompts): return [len(str(prompt)) for prompt in prompts]
    ...     def answer(self, requests): yield dict.fromkeys(range(len(requests)), Reply(Status.OK, "Rest."))
    ...     def close(self): pass
    """

    def capabilities(self) -> Capabilities:
        """Say what the model can do."""

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Count each prompt's tokens, with its chat template."""

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
        """Yield replies by position in `requests`, in any order, a few at a time as they are ready."""

    def close(self) -> None:
        """Free the model or the connection."""


def message_records(messages: Sequence[Message], *, parsed_arguments: bool = False) -> list[dict[str, Any]]:
    """Write messages as records. Servers take a call's arguments as text, and chat templates parsed."""
    records = []
    for message in messages:
        record: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.tool_calls:
            record["tool_calls"] = [_call_record(call, parsed_arguments) for call in message.tool_calls]
        if message.tool_call_id:
            record["tool_call_id"] = message.tool_call_id
        records.append(record)
    return records


def _call_record(call: ToolCall, parsed: bool) -> dict[str, Any]:
    arguments: Any = call.arguments
    with suppress(ValueError):
        arguments = json.loads(arguments) if parsed else arguments
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def split_spaces(prompt: str, continuation: str) -> tuple[str, str]:
    """Move a prompt's last spaces to the continuation, as tokenizers join them to only some words."""
    kept = prompt.rstrip(" ")
    return kept, prompt[len(kept) :] + continuation


def wants_direct_answer(request: Request) -> bool:
    """Whether a request weighs the options that follow a chat, which is never done within thinking."""
    return not isinstance(request.prompt, str) and (isinstance(request, Score) or request.alternatives > 0)


def stop_place(text: str, stop: Sequence[str], *, thinking: Thinking = ANY_FAMILY) -> int | None:
    """Find where the first stop string begins. One that is part of the model's thinking does not count."""
    parts = thinking.split(text)
    places = (parts.answer.find(string) for string in stop)
    return min((parts.start + place for place in places if place >= 0), default=None)


def finished(reply: Reply, request: Generate, *, at_limit: bool, thinking: Thinking = ANY_FAMILY) -> Reply:
    """Cut a raw reply at its stop string, set its thinking and tool calls apart, and give it its status."""
    text = reply.text
    if (place := stop_place(text, request.stop, thinking=thinking)) is not None:
        text, at_limit = text[:place], False
    parts = thinking.split(text)
    text, reasoning = parts.answer, (reply.reasoning + parts.thought).strip()
    calls = reply.tool_calls
    if request.tools and not calls:
        calls = tuple(_call(body, at) for at, body in enumerate(_TOOL_CALL.findall(text)))
        text = _TOOL_CALL.sub("", text)
    # The probability of a whole train of thought is no confidence in its answer.
    if reasoning or parts.start:
        reply = replace(reply, logprob=None, alternatives=())
    reply = replace(reply, text=text, reasoning=reasoning, tool_calls=calls, cut=at_limit)
    if parts.unfinished or (at_limit and reasoning and not text.strip()):
        return replace(reply, status=Status.TRUNCATED, detail="The model was still thinking.")
    if at_limit and not request.fixed_length:
        detail = f"The reply reached {request.max_tokens} tokens."
        return replace(reply, status=Status.TRUNCATED, detail=detail)
    if request.json_schema is not None and not _fits(text, request.json_schema):
        return replace(reply, status=Status.MALFORMED, detail="The reply is not JSON that fits the schema.")
    return reply


def _fits(text: str, schema: Mapping[str, Any]) -> bool:
    """Validate a reply, whatever a server promises. The empty registry keeps a `$ref` from being fetched."""
    registry = import_extra("referencing", "openai").Registry()
    validator = import_extra("jsonschema", "openai").Draft202012Validator(schema, registry=registry)
    try:
        return bool(validator.is_valid(json.loads(text)))
    except (ValueError, RecursionError):
        return False


def _call(body: str, at: int) -> ToolCall:
    """Read a tool call. One that cannot be read keeps its text, and has no name."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        call = json.loads(body)
        return ToolCall(str(call["name"]), json.dumps(call.get("arguments", {})), f"call_{at}")
    return ToolCall("", body, f"call_{at}")
