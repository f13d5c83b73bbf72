"""Catching a server that drops the start of a long prompt and says nothing, as Ollama does."""

import itertools
import math
import threading
from collections.abc import Callable

from clingate.llm.interface import Message, ModelError, Prompt, Usage

# A count below this is no context. The server is then not counting tokens.
LEAST_CONTEXT = 256
# Ollama's smallest default. No server is suspected below it.
_SURELY_READ = 2048
_GROWTH = 1.5
# Each word is at least one token.
_TURN_WORDS = 32
FILLER = " ".join(["water", "house", "green", "table"] * (_TURN_WORDS // 4))
_EXCHANGE = (Message("user", FILLER), Message("assistant", FILLER))
_TURN_TOKENS = 2 * _TURN_WORDS


class TruncationCheck:
    """Tests a server with invented chats as long as the real ones, and then each prompt that may be cut.

    `tokens_read` sends a prompt, and gives the server's count of its tokens, or None if there is none.
    """

    def __init__(self, address: str, tokens_read: Callable[[Prompt], int | None]) -> None:
        self._address, self._tokens_read = address, tokens_read
        self._lock = threading.Lock()
        self._whole_up_to: float = _SURELY_READ
        self._context: int | None = None

    def require_whole(self, prompt: Prompt, estimated: int, usage: Usage) -> None:
        """Raise if the server lost part of a prompt of `estimated` tokens, before or while writing."""
        if usage.input_tokens is None:
            return
        written = usage.output_tokens or 0
        if (context := self._context_below(estimated + written)) is None:
            return
        if usage.input_tokens + written <= context + _TURN_TOKENS:
            # What is put in front of a prompt that was cut is dropped too.
            longer = self._tokens_read(_lengthened(prompt))
            if longer is not None and longer > usage.input_tokens:
                return
        raise ModelError(
            f"The server at {self._address} has a context of about {context:,} tokens, and drops the "
            "start of a longer prompt without saying so. Raise its context (for Ollama, with "
            f"OLLAMA_CONTEXT_LENGTH), or set `context_length: {context}` to use fewer examples."
        )

    def _context_below(self, needed: int) -> int | None:
        """The context to which the server cuts prompts, if it does so and that is less than `needed`."""
        with self._lock:
            if self._context is None and needed > self._whole_up_to:
                exchanges = math.ceil(_GROWTH * needed / (2 * _TURN_WORDS))
                read = self._tokens_read((*_EXCHANGE * exchanges, _EXCHANGE[0]))
                if read is None or read < LEAST_CONTEXT:  # It refuses what is too long, or does not count.
                    self._whole_up_to = math.inf
                elif read < needed:
                    self._context = read
                else:
                    self._whole_up_to = read
        return self._context if self._context is not None and self._context < needed else None


def _lengthened(prompt: Prompt) -> Prompt:
    """Put a few words in front of a prompt, though after its system message, which servers keep."""
    if isinstance(prompt, str):
        return f"Hello.\n\n{prompt}"
    system = tuple(itertools.takewhile(lambda message: message.role == "system", prompt))
    first, *rest = prompt[len(system) :] or (Message("user", ""),)
    return (*system, Message(first.role, f"Hello.\n\n{first.content}", first.tool_calls), *rest)
