"""Turning the tokens and log-probabilities of a model that runs here into replies."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Sequence

from clingate.systems.language.chat import finished, stop_place
from clingate.systems.language.interface import Generate, Reply, Status, Usage
from clingate.systems.language.tokens import Encoded, Tokens, Vocabulary

_NOT_FINITE = Reply(Status.FAILED, detail="The model's output is not finite. Try a wider precision.")


class Draft:
    """A reply as it grows by one token at a time."""

    def __init__(self, request: Generate, encoded: Encoded, vocabulary: Vocabulary) -> None:
        self.request, self.prompt, self.done = request, encoded.prompt, False
        self._thinking, self._vocabulary = encoded.thinking, vocabulary
        self._ids: list[int] = []
        self._logprobs: list[float] = []
        self._ended = False
        self._alternatives: tuple[tuple[str, float], ...] = ()
        # Decoded alone, a SentencePiece token would lose its leading space.
        self._lead = () if vocabulary.config.is_encoder_decoder else encoded.prompt[-4:]
        self._lead_length = len(vocabulary.decode(self._lead))

    @property
    def alternatives_wanted(self) -> int:
        return 0 if self._logprobs else self.request.alternatives

    def offer(self, likeliest: Iterable[tuple[int, float]]) -> None:
        finite = sorted((pair for pair in likeliest if math.isfinite(pair[1])), key=lambda pair: -pair[1])
        self._alternatives = tuple(
            (self._decoded([token]), logprob) for token, logprob in finite[: self.request.alternatives]
        )

    def add(self, token: int, logprob: float) -> None:
        self._logprobs.append(logprob)
        if token in self._vocabulary.end_ids:
            self._ended = True
        else:
            self._ids.append(token)
        full = len(self._ids) >= self.request.max_tokens
        self.done = self._ended or full or math.isnan(logprob) or self._stop() is not None

    def reply(self) -> Reply:
        if not all(map(math.isfinite, self._logprobs)):
            return _NOT_FINITE
        kept = len(self._ids)
        if (place := self._stop()) is not None:
            while kept and len(self._text(kept - 1)) >= place:
                kept -= 1
        raw = Reply(
            Status.OK,
            self._text(len(self._ids)),
            math.fsum(self._logprobs[:kept]) if kept else None,
            Usage(len(self.prompt), len(self._logprobs)),
            alternatives=self._alternatives,
        )
        return finished(raw, self.request, at_limit=not self._ended, thinking=self._thinking)

    def _text(self, count: int) -> str:
        return self._decoded(self._ids[:count])

    def _decoded(self, ids: Sequence[int]) -> str:
        return self._vocabulary.decode([*self._lead, *ids])[self._lead_length :]

    def _stop(self) -> int | None:
        if not self.request.stop:
            return None
        return stop_place(self._text(len(self._ids)), self.request.stop, thinking=self._thinking)


def sampling_seed(request: Generate, prompt: Tokens) -> int:
    """With the prompt in it, prompts that share a seed are still sampled independently."""
    return zlib.crc32(repr((request.seed, prompt)).encode())


def scored(encoded: Encoded, logprob: float) -> Reply:
    if not math.isfinite(logprob):
        return _NOT_FINITE
    return Reply(Status.OK, logprob=logprob, usage=Usage(len(encoded.prompt), len(encoded.continuation)))
