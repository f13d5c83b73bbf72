"""Requests as token ids, and tokens as replies, for the back ends that run on this machine."""

import json
import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from clingate.llm import interface
from clingate.llm.checkpoints import checkpoint_folder, load_pretrained, load_tokenizer
from clingate.llm.interface import Capabilities, Generate, NoReplyError, Prompt, Reply, Request, Score, Status
from clingate.llm.spec import ModelSpec
from clingate.llm.template import ChatTemplate
from clingate.llm.thinking import ANY_FAMILY, Thinking

Tokens = tuple[int, ...]
_LENGTH_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "n_ctx")
# A tokenizer with no limit gives a huge number.
_NO_LIMIT = 10**9
_NOT_FINITE = Reply(Status.FAILED, detail="The model's output is not finite. Try a wider precision.")


@dataclass(frozen=True, repr=False)
class Encoded:
    """A request as token ids. `thinking` says how to read its reply, which may not hold a `barred` token."""

    prompt: Tokens
    continuation: Tokens = ()
    thinking: Thinking = ANY_FAMILY
    barred: int | None = None


class Vocabulary:
    """A checkpoint's tokenizer, chat template and limits, without its weights."""

    def __init__(
        self,
        folder: Path,
        context_length: int | None = None,
        thinking: bool | None = None,
        effort: str | None = None,
    ) -> None:
        self.config = load_pretrained("AutoConfig", folder)
        self._tokenizer = load_tokenizer(folder)
        self._template = ChatTemplate(self._tokenizer, thinking, effort)
        text = self.config.get_text_config()
        stated = next(filter(None, (getattr(text, key, None) for key in _LENGTH_KEYS)), None)
        limits = [context_length, stated or self._tokenizer.model_max_length]
        self.context_length = min((limit for limit in limits if limit and limit < _NO_LIMIT), default=None)
        configured_end = getattr(text, "eos_token_id", None)
        self.end_ids = _id_set(self._tokenizer.eos_token_id, configured_end, _stated_end(folder))
        # Some tokenizers also close each text, which would end the prompt's document.
        marked, bare = (self._tokenizer.encode("a", add_special_tokens=special) for special in (True, False))
        start = marked.index(bare[0])
        self._opening = tuple(marked[:start])
        self._closing = tuple(marked[start + len(bare) :]) if self.config.is_encoder_decoder else ()

    def capabilities(self) -> Capabilities:
        """Say what a model with this tokenizer can do."""
        chat = bool(self._tokenizer.chat_template)
        return Capabilities(score_chat=chat, chat=chat, context_length=self.context_length)

    @property
    def may_think(self) -> bool:
        """Whether the model has marks for thinking."""
        return self._template.marks is not None

    def count(self, prompt: Prompt) -> int:
        """Count a prompt's tokens, with its chat template."""
        try:
            return len(self._prompt_ids(self._render(prompt), prompt))
        except NoReplyError:  # Its request will say why.
            return sum(len(self._ids(message.content)) for message in prompt if not isinstance(message, str))

    def encode_all(
        self, requests: Sequence[Request], after_score: int = 0
    ) -> tuple[dict[int, Encoded], dict[int, Reply]]:
        """Encode the requests that can be run, and give replies to those that cannot, both by position."""
        usable, rejected = {}, {}
        rendered: dict[Prompt, tuple[str, Tokens]] = {}
        for at, request in enumerate(requests):
            try:
                usable[at] = self._within_context(self._encode(request, rendered), request, after_score)
            except NoReplyError as error:
                rejected[at] = error.reply
        return usable, rejected

    def decode(self, ids: Sequence[int]) -> str:
        """Spell tokens, special ones too, as the tags of thinking and tool calls may be among them."""
        return str(self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))

    def _encode(self, request: Request, rendered: dict[Prompt, tuple[str, Tokens]]) -> Encoded:
        direct = interface.wants_direct_answer(request)
        if isinstance(request, Generate):
            text = self._render(request.prompt, request.tools, direct=direct)
            ids = self._prompt_ids(text, request.prompt)
            if isinstance(request.prompt, str):
                return Encoded(ids)
            barred = self._template.barred_token(direct=direct)
            return Encoded(ids, thinking=self._template.thinking_after(text), barred=barred)
        if isinstance(request.prompt, str):
            request = Score(*interface.split_spaces(request.prompt, request.continuation))
        if request.prompt not in rendered:
            text = self._render(request.prompt, direct=direct)
            rendered[request.prompt] = text, self._prompt_ids(text, request.prompt)
        return self._split(request, *rendered[request.prompt])

    def _split(self, request: Score, text: str, prompt: Tokens) -> Encoded:
        """Tokenize prompt and continuation as one text. A token that spans both is the continuation's."""
        if self.config.is_encoder_decoder or not text:
            return Encoded(prompt, self._ids(request.continuation))
        whole = self._prompt_ids(text + request.continuation, request.prompt)
        shared = common_length(prompt, whole)
        if shared == 0:
            return Encoded(self._prompt_ids("", ""), whole)
        return Encoded(whole[:shared], whole[shared:])

    def _within_context(self, encoded: Encoded, request: Request, after_score: int) -> Encoded:
        if isinstance(request, Score) and not encoded.continuation:
            raise NoReplyError(Status.FAILED, "The tokenizer makes no token of the continuation.")
        output = (
            request.max_tokens if isinstance(request, Generate) else len(encoded.continuation) + after_score
        )
        needed = (max if self.config.is_encoder_decoder else sum)((len(encoded.prompt), output))
        if self.context_length and needed > self.context_length:
            raise NoReplyError(
                Status.TOO_LONG, f"It does not fit the context of {self.context_length} tokens."
            )
        return encoded

    def _render(
        self, prompt: Prompt, tools: Sequence[Mapping[str, Any]] = (), *, direct: bool = False
    ) -> str:
        if not isinstance(prompt, str):
            return self._template.render(prompt, tools, direct=direct)
        if tools:
            raise NoReplyError(Status.UNSUPPORTED, "Messages and tools need a chat, and a chat template.")
        return prompt

    def _prompt_ids(self, text: str, prompt: Prompt) -> Tokens:
        ids = self._ids(text)
        # A template writes its own opening token, and so may a user.
        if isinstance(prompt, str) and ids[: len(self._opening)] != self._opening:
            ids = self._opening + ids
        start = _id_set(self._tokenizer.bos_token_id) or self.end_ids
        return ids + self._closing or (min(start, default=0),)

    def _ids(self, text: str) -> Tokens:
        text = text.encode(errors="replace").decode()  # A tokenizer refuses a lone surrogate.
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))


class LocalBackend:
    """The part of a local Backend that needs only the checkpoint's vocabulary."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._folder = spec, checkpoint_folder(spec.name, spec.revision)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        spec = self._spec
        return Vocabulary(self._folder, spec.context_length, spec.thinking, spec.reasoning_effort)

    def capabilities(self) -> Capabilities:
        """Say what the model can do."""
        return self._vocabulary.capabilities()

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Count each prompt's tokens exactly."""
        return [self._vocabulary.count(prompt) for prompt in prompts]


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of the prefix that two sequences share."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))


def _stated_end(folder: Path) -> Any:
    """The one thing taken from a model's generation settings: the tokens that end its turn."""
    path = folder / "generation_config.json"
    return json.loads(path.read_text(encoding="utf-8")).get("eos_token_id") if path.is_file() else None


def _id_set(*given: int | list[int] | None) -> frozenset[int]:
    return frozenset(
        token for ids in given if ids is not None for token in ([ids] if isinstance(ids, int) else ids)
    )


class Draft:
    """A reply as it grows by one token at a time."""

    def __init__(self, request: Generate, encoded: Encoded, vocabulary: Vocabulary) -> None:
        self.request, self.prompt, self.done = request, encoded.prompt, False
        self.barred, self._thinking, self._vocabulary = encoded.barred, encoded.thinking, vocabulary
        self._ids: list[int] = []
        self._logprobs: list[float] = []
        self._ended = False
        self._alternatives: tuple[tuple[str, float], ...] = ()
        # Decoded alone, a SentencePiece token would lose its leading space.
        self._lead = () if vocabulary.config.is_encoder_decoder else encoded.prompt[-4:]
        self._lead_length = len(vocabulary.decode(self._lead))

    @property
    def alternatives_wanted(self) -> int:
        """How many of the likeliest tokens to `offer` before the next is added."""
        return 0 if self._logprobs else self.request.alternatives

    def offer(self, likeliest: Iterable[tuple[int, float]]) -> None:
        """Keep the likeliest first tokens, from pairs of an id and its log-probability."""
        finite = sorted((pair for pair in likeliest if math.isfinite(pair[1])), key=lambda pair: -pair[1])
        self._alternatives = tuple(
            (self._decoded([token]), logprob) for token, logprob in finite[: self.request.alternatives]
        )

    def add(self, token: int, logprob: float) -> None:
        """Append a token, and note whether the reply is done."""
        self._logprobs.append(logprob)
        if token in self._vocabulary.end_ids:
            self._ended = True
        else:
            self._ids.append(token)
        full = len(self._ids) >= self.request.max_tokens
        self.done = self._ended or full or math.isnan(logprob) or self._stop() is not None

    def reply(self) -> Reply:
        """Make the reply, with the log-probability of the tokens before any stop string."""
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
            interface.Usage(len(self.prompt), len(self._logprobs)),
            alternatives=self._alternatives,
        )
        return interface.finished(raw, self.request, at_limit=not self._ended, thinking=self._thinking)

    def _text(self, count: int) -> str:
        return self._decoded(self._ids[:count])

    def _decoded(self, ids: Sequence[int]) -> str:
        return self._vocabulary.decode([*self._lead, *ids])[self._lead_length :]

    def _stop(self) -> int | None:
        if not self.request.stop:
            return None
        return interface.stop_place(self._text(len(self._ids)), self.request.stop, thinking=self._thinking)


def sampling_seed(request: Generate, prompt: Tokens) -> int:
    """Seed a request's sampling. The prompt is part of it, so that prompts are sampled independently."""
    return zlib.crc32(repr((request.seed, prompt)).encode())


def scored(encoded: Encoded, logprob: float) -> Reply:
    """Make the reply to a Score."""
    if not math.isfinite(logprob):
        return _NOT_FINITE
    usage = interface.Usage(len(encoded.prompt), len(encoded.continuation))
    return Reply(Status.OK, logprob=logprob, usage=usage)
