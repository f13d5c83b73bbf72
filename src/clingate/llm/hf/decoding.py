"""Generating and scoring tokens with transformers, by a tuned path or by one for any architecture."""

from __future__ import annotations

import inspect
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, GenerationConfig

from clingate.llm.hf import attention
from clingate.llm.hf.attention import Block, Decoding, Job, KeyValues, Prefill, Span, blocks, cohorts, passes
from clingate.llm.interface import Reply
from clingate.llm.tokens import Draft, Encoded, Tokens, sampling_seed, scored

# Each is tested against the plain path. Others may mix tokens outside attention, or alter it.
FAMILIES = (
    *("gemma", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama", "ministral3", "mistral", "mixtral"),
    *("olmo2", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3"),
)
# These put an image encoder beside such a model, and hand it text unchanged.
WRAPPERS = ("gemma3", "mistral3")
_CPU_BLOCK, _GPU_BLOCK = 192, 1024
# For each token of a pass's budget: the rows and the slots that decoding may use.
_TOKENS_PER_ROW, _SLOTS_PER_TOKEN = 16, 32
# Generating holds logits for one position of each row, not for all, so it has room for more tokens.
_GENERATION_ROOM = 4


class _Sampler:
    """Picks the next tokens. Both paths use it, so a seed gives one sample whatever else is in the batch."""

    def __init__(self) -> None:
        self._draws: dict[Draft, random.Random] = {}

    def extend(self, drafts: Sequence[Draft | None], logits: Tensor) -> Tensor:
        """Add a token to each unfinished draft from its row of logits, and return every row's token."""
        logprobs = logits.float().log_softmax(-1)
        writing = {row: draft for row, draft in enumerate(drafts) if draft and not draft.done}
        for row, draft in writing.items():
            if draft.barred is not None:
                logprobs[row, draft.barred] = -torch.inf
                logprobs[row] = logprobs[row].log_softmax(-1)
        tokens = logprobs.argmax(-1)
        for row, draft in writing.items():
            if count := draft.alternatives_wanted:
                values, likeliest = logprobs[row].topk(min(count, logprobs.shape[1]))
                draft.offer(zip(likeliest.tolist(), values.tolist(), strict=True))
            if draft.request.temperature:
                tokens[row] = self._sample(draft, logprobs[row])
        ids, chosen = tokens.tolist(), logprobs.gather(1, tokens[:, None])[:, 0].tolist()
        for row, draft in writing.items():
            draft.add(ids[row], chosen[row])
        return tokens

    def _sample(self, draft: Draft, logprobs: Tensor) -> int:
        if draft not in self._draws:
            self._draws[draft] = random.Random(sampling_seed(draft.request, draft.prompt))
        totals = (logprobs.cpu().double() / draft.request.temperature).softmax(-1).cumsum(-1)
        drawn = torch.searchsorted(totals, self._draws[draft].random() * totals[-1], right=True)
        return min(int(drawn), len(totals) - 1)


def can_share_prefixes(config: Any) -> bool:
    """Whether the fast path suits a network."""
    if config.model_type in WRAPPERS:
        config = config.get_text_config()
    unusual = any(
        getattr(config, key, None) for key in ("use_bidirectional_attention", "attn_logit_softcapping")
    )
    return config.model_type in FAMILIES and not unusual and not _positions_depend_on_length(config)


def _positions_depend_on_length(config: Any) -> bool:
    """Whether its rotary embeddings change with the longest sequence of a batch."""
    described = str(getattr(config.get_text_config(), "rope_parameters", ""))
    return "dynamic" in described or "longrope" in described


class FastPath:
    """The tuned path: each prefix is computed once, tokens are packed, and only wanted logits are made."""

    def __init__(self, network: Any) -> None:
        AttentionInterface.register(attention.NAME, attention.attention)
        network.set_attn_implementation(attention.NAME)
        self._network, self._device = network, network.device
        self._block = _CPU_BLOCK if self._device.type == "cpu" else _GPU_BLOCK

    def score(self, requests: Mapping[int, Encoded], budget: int) -> Iterator[dict[int, Reply]]:
        """Yield the replies to Scores, with `budget` tokens to a forward pass."""
        # Options that differ only in their last token, as letters do, are one job.
        askers: dict[Job, list[int]] = defaultdict(list)
        for at, encoded in requests.items():
            askers[Job(encoded.prompt + encoded.continuation[:-1], len(encoded.prompt) - 1)].append(at)
        jobs = sorted(askers, key=lambda job: job.tokens)
        trail = KeyValues(max(len(job.tokens) for job in jobs) + self._block)
        parts: dict[int, list[float]] = defaultdict(list)
        for spans in passes(jobs, (), budget):
            wanted, logits = self._read(jobs, spans, trail)
            owners, rows, targets, row = [], list[int](), list[int](), 0
            for span in wanted:
                job = jobs[span.job]
                for at in askers[job]:
                    owners += [at] * len(span)
                    rows += range(row, row + len(span))
                    targets += requests[at].continuation[span.start - job.first : span.stop - job.first]
                row += len(span)
            logprobs = logits.float().log_softmax(-1)[rows, targets].tolist()
            for at, logprob in zip(owners, logprobs, strict=True):
                parts[at].append(logprob)
            whole = [at for at in set(owners) if len(parts[at]) == len(requests[at].continuation)]
            yield {at: scored(requests[at], math.fsum(parts.pop(at))) for at in whole}

    def generate(self, drafts: Mapping[int, Draft], budget: int) -> Iterator[dict[int, Reply]]:
        """Yield generated replies, decoding together the prompts that share a prefix."""
        order = sorted(drafts, key=lambda at: drafts[at].prompt)
        prompts = [drafts[at].prompt for at in order]
        outputs = [drafts[at].request.max_tokens for at in order]
        trail, on_trail = KeyValues(max(map(len, prompts)) + self._block), Tokens()
        for cohort, shared in cohorts(prompts, outputs, budget // _TOKENS_PER_ROW, budget * _SLOTS_PER_TOKEN):
            jobs = [Job(prompts[row], len(prompts[row]) - 1) for row in cohort]
            steps = max(outputs[row] for row in cohort) - 1
            lengths = [len(job.tokens) for job in jobs]
            decoding = Decoding(trail, shared, lengths, steps, self._device) if steps else None
            logits = [self._read(jobs, spans, trail, decoding)[1] for spans in passes(jobs, on_trail, budget)]
            on_trail = jobs[-1].tokens
            writing = {order[row]: drafts[order[row]] for row in cohort}
            yield from self._decode(writing, torch.cat(logits), decoding)

    def _decode(
        self, drafts: dict[int, Draft], logits: Tensor, decoding: Decoding | None
    ) -> Iterator[dict[int, Reply]]:
        rows, sampler = list(drafts), _Sampler()
        while True:
            tokens = sampler.extend([drafts.get(at) for at in rows], logits)
            yield {at: drafts.pop(at).reply() for at in rows if at in drafts and drafts[at].done}
            if decoding is None or not drafts:
                return
            # Dropping rows copies the rest, so it waits until a quarter are finished.
            if len(drafts) <= 0.75 * len(rows):
                alive = [row for row, at in enumerate(rows) if at in drafts]
                decoding.narrow(alive)
                rows, tokens = [rows[row] for row in alive], tokens[alive]
            # A finished row must not run past the last position that the model has.
            limit = max(decoding.positions[[at in drafts for at in rows]].tolist())
            logits = self._forward(tokens, decoding.positions.clamp(max=limit), 0, decoding)
            decoding.advance()

    def _read(
        self, jobs: Sequence[Job], spans: Sequence[Span], trail: KeyValues, decoding: Decoding | None = None
    ) -> tuple[list[Span], Tensor]:
        """The parts of the spans whose logits are wanted, and those logits."""
        tokens, positions, rows, wanted = list[int](), list[int](), list[int](), []
        for span in spans:
            job = jobs[span.job]
            tokens += job.tokens[span.start : span.stop]
            positions += range(span.start, span.stop)
            if span.stop > job.first:
                wanted.append(Span(span.job, max(span.start, job.first), span.stop))
                rows += range(len(tokens) - len(wanted[-1]), len(tokens))
        calls = [Block.of(block, self._device) for block in blocks(spans, self._block)]
        ids, places = (torch.tensor(numbers, device=self._device) for numbers in (tokens, positions))
        # The rows stay a list, as the last layer may be on another GPU.
        return wanted, self._forward(ids, places, rows, Prefill(trail, calls, decoding))

    def _forward(
        self, tokens: Tensor, positions: Tensor, kept: list[int] | int, step: Prefill | Decoding
    ) -> Tensor:
        output = self._network(
            input_ids=tokens[None],
            position_ids=positions[None],
            logits_to_keep=kept,
            use_cache=False,
            step=step,
        )
        logits: Tensor = output.logits[0]
        return logits


class PlainPath:
    """The path for any architecture: padded batches, through the model's own `forward` and `generate`."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._encoder_decoder = bool(network.config.is_encoder_decoder)
        self._alone = _positions_depend_on_length(network.config)
        # A recurrent model may read its padding.
        self._unpadded = bool(getattr(network, "_is_stateful", False))
        self._trims_logits = "logits_to_keep" in inspect.signature(network.forward).parameters
        # A checkpoint's own settings may sample, or penalise repeats.
        start = network.generation_config.decoder_start_token_id
        network.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            decoder_start_token_id=start, pad_token_id=0
        )

    def score(self, requests: Mapping[int, Encoded], budget: int) -> Iterator[dict[int, Reply]]:
        """Yield the replies to Scores, with `budget` tokens to a batch."""
        lengths = {at: len(encoded.prompt) + len(encoded.continuation) for at, encoded in requests.items()}
        for batch in self._batches(lengths, budget):
            chosen, replies = [requests[at] for at in batch], {}
            for at, encoded, logits in zip(batch, chosen, self._continuation_logits(chosen), strict=True):
                logprobs = logits.float().log_softmax(-1)[range(len(logits)), list(encoded.continuation)]
                replies[at] = scored(encoded, sum(logprobs.tolist()))
            yield replies

    def generate(self, drafts: Mapping[int, Draft], budget: int) -> Iterator[dict[int, Reply]]:
        """Yield generated replies, a batch at a time."""
        # Rows of one batch take equal steps, so none runs past the context.
        groups: dict[tuple[int, int], dict[int, int]] = {}
        for at, draft in drafts.items():
            group = (draft.request.max_tokens, len(draft.prompt) if self._unpadded else 0)
            groups.setdefault(group, {})[at] = len(draft.prompt) + draft.request.max_tokens
        for lengths in groups.values():
            for batch in self._batches(lengths, budget * _GENERATION_ROOM):
                self._write([drafts[at] for at in batch])
                yield {at: drafts[at].reply() for at in batch}

    def _continuation_logits(self, batch: Sequence[Encoded]) -> list[Tensor]:
        if self._encoder_decoder:
            start = (self._network.generation_config.decoder_start_token_id,)
            written = self._padded([start + encoded.continuation[:-1] for encoded in batch])["input_ids"]
            inputs = self._padded([encoded.prompt for encoded in batch]) | {"decoder_input_ids": written}
        else:
            inputs = self._padded([encoded.prompt + encoded.continuation[:-1] for encoded in batch])
        firsts = [0 if self._encoder_decoder else len(encoded.prompt) - 1 for encoded in batch]
        # With a large vocabulary, the logits of a whole prompt would take more memory than the weights.
        skipped = min(firsts) if self._trims_logits else 0
        trimming = {"logits_to_keep": inputs["input_ids"].shape[1] - skipped} if skipped else {}
        logits = self._network(**inputs, **trimming, use_cache=False).logits
        firsts = [first - skipped for first in firsts]
        return [logits[row, firsts[row] :][: len(encoded.continuation)] for row, encoded in enumerate(batch)]

    def _write(self, drafts: Sequence[Draft]) -> None:
        sampler = _Sampler()

        def force_choice(_: Tensor, logits: Tensor) -> Tensor:
            chosen = sampler.extend(drafts, logits)
            return torch.full_like(logits, -torch.inf).scatter_(1, chosen[:, None], 0.0)

        def done(ids: Tensor, *_: object, **__: object) -> Tensor:
            return torch.tensor([draft.done for draft in drafts], device=ids.device)

        self._network.generate(
            **self._padded([draft.prompt for draft in drafts], left=not self._encoder_decoder),
            max_new_tokens=drafts[0].request.max_tokens,
            logits_processor=[force_choice],
            stopping_criteria=[done],
        )

    def _padded(self, rows: Sequence[Tokens], *, left: bool = False) -> dict[str, Tensor]:
        width = max(map(len, rows))

        def padded(row: Tokens) -> Tokens:
            return (0,) * (width - len(row)) + row if left else row + (0,) * (width - len(row))

        tables = {"input_ids": rows, "attention_mask": [(1,) * len(row) for row in rows]}
        device = self._network.device
        return {name: torch.tensor(list(map(padded, table)), device=device) for name, table in tables.items()}

    def _batches(self, lengths: Mapping[int, int], budget: int) -> Iterator[list[int]]:
        """Batch requests, longest first, so that a lack of memory shows at once."""
        waiting = sorted(lengths, key=lambda at: -lengths[at])
        start = 0
        while start < len(waiting):
            size = 1 if self._alone else max(1, budget // lengths[waiting[start]])
            yield waiting[start : start + size]
            start += size
