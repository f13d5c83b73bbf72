"""What is asked of a language model, and what comes back. Text stays out of every repr."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Protocol

from clingate.core.errors import ClingateError, InputError

MOST_ALTERNATIVES = 20


class ModelError(ClingateError):
    """The model cannot be used at all: it does not load, or its server turns every request away."""


@dataclass(frozen=True, repr=False)
class ToolCall:
    name: str
    arguments: str  # As the model wrote them, which may not be JSON.
    id: str = ""


@dataclass(frozen=True, repr=False)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""


# Text is continued as it stands. Messages go through the model's chat template.
Prompt = str | tuple[Message, ...]


@dataclass(frozen=True, repr=False)
class Score:
    """Asks for the log-probability of `continuation` after `prompt`.

    After text, the continuation usually starts with a space; after messages it does not.
    """

    prompt: Prompt
    continuation: str

    def __post_init__(self) -> None:
        if not self.continuation:
            raise InputError("An empty continuation has no log-probability.")


@dataclass(frozen=True, repr=False)
class Generate:
    """Asks for a completion of text, or for the next message of a chat.

    With `fixed_length`, reaching `max_tokens` is a normal end, as when one letter is wanted.
    `tools` are function descriptions in OpenAI's form. `seed` tells samples of one prompt apart.
    `alternatives` asks for that many likeliest first tokens. A reply must fit any `json_schema`.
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
    OK = "ok"
    TRUNCATED = "truncated"  # Cut off at max_tokens, or while still thinking.
    TOO_LONG = "too_long"  # The prompt and the room for the reply exceed the context.
    REFUSED = "refused"  # By the server's content filter, or in its `refusal` field.
    MALFORMED = "malformed"  # It does not fit the request's `json_schema`.
    UNSUPPORTED = "unsupported"  # The back end lacks the capability.
    FAILED = "failed"  # Asked again by the next evaluation.


@dataclass(frozen=True)
class Usage:
    """Token counts; None where a server gave none. For a Score, the output is the continuation."""

    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Reply:
    """Only a reply that is `ok` may be scored. `detail` says why another is not, and quotes no text.

    `logprob` is the sum over the continuation, or over the tokens of `text`; None if unknown.
    `text` leaves out the stop string and any `reasoning`, which a scan for leaks must also read.
    """

    status: Status
    text: str = field(default="", repr=False)
    logprob: float | None = None
    usage: Usage = Usage()
    reasoning: str = field(default="", repr=False)
    tool_calls: tuple[ToolCall, ...] = ()
    # A server may give fewer than were asked for. The probability of a token left out is unknown, not zero.
    alternatives: tuple[tuple[str, float], ...] = field(default=(), repr=False)
    detail: str = ""
    cut: bool = False  # It reached `max_tokens`, as a request of `fixed_length` may.
    served_by: str = ""  # A server's name for the model, with its system fingerprint.
    date: str = ""  # The day on which the model gave it.
    stored: bool = field(default=False, compare=False)

    @property
    def ok(self) -> bool:
        return self.status is Status.OK


@dataclass(frozen=True)
class Capabilities:
    """What a model was found to do. A server that cannot `complete` gets text as one user message."""

    score: bool = True  # Score after text.
    score_chat: bool = False  # Score after messages.
    complete: bool = True
    chat: bool = False
    reply_logprobs: bool = True  # Generated replies carry `logprob`.
    takes_temperature: bool = True  # Otherwise the server samples as it likes.
    context_length: int | None = None
    exact_token_counts: bool = True  # Otherwise they are estimates that err on the high side.
    served_by: str = ""


class Backend(Protocol):
    """One way to run a model. Making one is cheap: it loads or connects when first asked."""

    def capabilities(self) -> Capabilities: ...

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]: ...

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
        """Replies by position in `requests`, in any order, a few at a time as they are ready."""
        ...

    def close(self) -> None: ...
