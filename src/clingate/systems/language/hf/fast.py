"""The tuned path: each prefix is computed once, tokens are packed, and logits are made only where wanted."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from clingate.systems.language.drafts import Draft, scored
from clingate.systems.language.hf import attention
from clingate.systems.language.hf.attention import Block, Decoding, Memory, Reading
from clingate.systems.language.hf.choosing import Chooser
from clingate.systems.language.hf.packing import Job, Piece, blocks, cohorts, passes
from clingate.systems.language.interface import Reply
from clingate.systems.language.tokens import Encoded, Tokens

# Each is tested against the plain path. Others may mix tokens outside attention, or alter it.
FAMILIES = (
    *("gemma", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama", "mistral", "mixtral", "olmo2"),
    *("phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3"),
)
_CPU_BLOCK, _GPU_BLOCK = 192, 1024
# For each token of a pass's budget: the rows and the slots that decoding may use.
_TOKENS_PER_ROW, _SLOTS_PER_TOKEN = 16, 32


def can_share_prefixes(config: Any) -> bool:
    unusual = any(
        getattr(config, key, None) for key in ("use_bidirectional_attention", "attn_logit_softcapping")
    )
    return config.model_type in FAMILIES and not unusual and not positions_depend_on_length(config)


def positions_depend_on_length(config: Any) -> bool:
    """Such rotary embeddings change with the longest sequence of a batch."""
    described = str(getattr(config.get_text_config(), "rope_parameters", ""))
    return "dynamic" in described or "longrope" in described


class FastPath:
    def __init__(self, network: Any) -> None:
        AttentionInterface.register(attention.NAME, attention.attention)
        network.set_attn_implementation(attention.NAME)
        self._network, self._device = network, network.device
        self._block = _CPU_BLOCK if self._device.type == "cpu" else _GPU_BLOCK

    def score(self, requests: Mapping[int, Encoded], budget: int) -> Iterator[dict[int, Reply]]:
        # Options that differ only in their last token, as letters do, are one job.
        askers: dict[Job, list[int]] = defaultdict(list)
        for at, encoded in requests.items():
            askers[Job(encoded.prompt + encoded.continuation[:-1], len(encoded.prompt) - 1)].append(at)
        jobs = sorted(askers, key=lambda job: job.tokens)
        trail = Memory(max(len(job.tokens) for job in jobs) + self._block)
        parts: dict[int, list[float]] = defaultdict(list)
        for pieces in passes(jobs, (), budget):
            wanted, logits = self._read(jobs, pieces, trail)
            owners, rows, targets, row = [], list[int](), list[int](), 0
            for piece in wanted:
                job = jobs[piece.job]
                for at in askers[job]:
                    owners += [at] * len(piece)
                    rows += range(row, row + len(piece))
                    targets += requests[at].continuation[piece.start - job.first : piece.stop - job.first]
                row += len(piece)
            for at, logprob in zip(
                owners, logits.float().log_softmax(-1)[rows, targets].tolist(), strict=True
            ):
                parts[at].append(logprob)
            whole = [at for at in set(owners) if len(parts[at]) == len(requests[at].continuation)]
            yield {at: scored(requests[at], math.fsum(parts.pop(at))) for at in whole}

    def generate(self, drafts: Mapping[int, Draft], budget: int) -> Iterator[dict[int, Reply]]:
        order = sorted(drafts, key=lambda at: drafts[at].prompt)
        prompts = [drafts[at].prompt for at in order]
        outputs = [drafts[at].request.max_tokens for at in order]
        trail, on_trail = Memory(max(map(len, prompts)) + self._block), Tokens()
        for run, shared in cohorts(prompts, outputs, budget // _TOKENS_PER_ROW, budget * _SLOTS_PER_TOKEN):
            jobs = [Job(prompts[each], len(prompts[each]) - 1) for each in run]
            steps = max(outputs[each] for each in run) - 1
            lengths = [len(job.tokens) for job in jobs]
            decoding = Decoding(trail, shared, lengths, steps, self._device) if steps else None
            logits = [
                self._read(jobs, pieces, trail, decoding)[1] for pieces in passes(jobs, on_trail, budget)
            ]
            on_trail = jobs[-1].tokens
            yield from self._decode(
                {order[each]: drafts[order[each]] for each in run}, torch.cat(logits), decoding
            )

    def _decode(
        self, drafts: dict[int, Draft], logits: Tensor, decoding: Decoding | None
    ) -> Iterator[dict[int, Reply]]:
        rows, chooser = list(drafts), Chooser()
        while True:
            tokens = chooser.extend([drafts.get(at) for at in rows], logits)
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
        self, jobs: Sequence[Job], pieces: Sequence[Piece], trail: Memory, decoding: Decoding | None = None
    ) -> tuple[list[Piece], Tensor]:
        """The parts of the pieces whose logits are wanted, and those logits."""
        tokens, positions, rows, wanted = list[int](), list[int](), list[int](), []
        for piece in pieces:
            job = jobs[piece.job]
            tokens += job.tokens[piece.start : piece.stop]
            positions += range(piece.start, piece.stop)
            if piece.stop > job.first:
                wanted.append(Piece(piece.job, max(piece.start, job.first), piece.stop))
                rows += range(len(tokens) - len(wanted[-1]), len(tokens))
        step = Reading(
            trail, [Block.of(block, self._device) for block in blocks(pieces, self._block)], decoding
        )
        ids, places, kept = (
            torch.tensor(each, device=self._device).long() for each in (tokens, positions, rows)
        )
        return wanted, self._forward(ids, places, kept, step)

    def _forward(
        self, tokens: Tensor, positions: Tensor, kept: Tensor | int, step: Reading | Decoding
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
