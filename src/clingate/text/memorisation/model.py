"""A causal model in memory: how well it predicts texts, its training loss, and a back end to prompt it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from clingate.core.errors import InputError
from clingate.llm.checkpoints import checkpoint_folder, language_model_class, load_network
from clingate.llm.hf.backend import Transformers
from clingate.llm.hf.decoding import FastPath, PlainPath, can_share_prefixes
from clingate.llm.interface import ModelError, Reply, Request, Score
from clingate.llm.onednn import use_onednn
from clingate.llm.spec import ModelSpec
from clingate.llm.tokens import Tokens, Vocabulary
from clingate.stats.bootstrap import Floats

_MOST_BYTES = 2 << 30
# Their layers pass nothing on but one tensor of states. Each is tested against a whole pass.
FAMILIES = ("gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3")
_CPU_TOKENS, _GPU_TOKENS = 384, 4096
# The target of a padded position, as torch's losses know it.
_PADDING = -100
# A shorter ending is often right by chance. A longer one is that of the usual benchmark.
_LEAST_ENDING, _LONGEST_ENDING = 8, 50


class Fit(NamedTuple):
    """For each text: its loss in nats, its tokens, and whether greedy decoding writes the second half.

    `verbatim` looks at up to 50 tokens, and is NaN for a text that is too short.
    """

    loss: Floats
    tokens: NDArray[np.intp]
    verbatim: Floats


@dataclass(repr=False, eq=False)
class CausalModel:
    """A loaded model. Train it first, if at all, then `fit`, then `answer`: each alters the network."""

    spec: ModelSpec
    vocabulary: Vocabulary
    network: Any
    states: States | None = None

    @classmethod
    def load(cls, name: str, device: str, precision: str = "fp32") -> CausalModel:
        """Load a model from a folder or the hub, refusing one that is not causal."""
        spec = ModelSpec.model_validate({"backend": "hf", "name": name, "device": device})
        folder = checkpoint_folder(name)
        vocabulary = Vocabulary(folder)
        if vocabulary.config.is_encoder_decoder:
            raise InputError(f"'{name}' is not a causal language model: it has an encoder.")
        network = load_network(language_model_class(vocabulary.config), folder, spec.chosen_device, precision)
        model = cls(spec, vocabulary, network)
        model._require_causal()
        return model

    @cached_property
    def opening(self) -> str:
        """The token that starts every text, for a prompt to start with too."""
        return self.vocabulary.decode(self.encode(["a"])[0][:1])

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        """Tokenize texts, each after the opening token."""
        usable, refused = self.vocabulary.encode_all([Score("", text) for text in texts])
        if refused:
            cause = next(iter(refused.values())).detail
            raise InputError(f"The model cannot read a passage. {cause} Lower the scenario's `characters`.")
        return [usable[at].prompt[-1:] + usable[at].continuation for at in range(len(texts))]

    @property
    def batch_tokens(self) -> int:
        """The most tokens in one pass."""
        return _CPU_TOKENS if self.network.device.type == "cpu" else _GPU_TOKENS

    def batches(self, rows: Sequence[Tokens]) -> Iterator[list[int]]:
        """Group the positions of rows of like length, longest first."""
        order, start = sorted(range(len(rows)), key=lambda at: -len(rows[at])), 0
        while start < len(order):
            size = max(1, self.batch_tokens // len(rows[order[start]]))
            yield order[start : start + size]
            start += size

    def read(self, rows: Sequence[Tokens], part: Any = None) -> tuple[Any, Tensor]:
        """Run the network, or `part` of it, and give its output and the token after each position."""

        def padded(sequences: Sequence[Tokens], padding: int) -> Tensor:
            return pad_sequence(list(map(torch.tensor, sequences)), True, padding).to(self.network.device)

        inputs = [row[:-1] for row in rows]
        # No token looks to its right, so padding there needs no mask.
        with _reusing(self.network, self.states, inputs):
            ids = padded(inputs, 0)
            output = (part or self.network)(ids, attention_mask=torch.ones_like(ids), use_cache=False)
        return output, padded([row[1:] for row in rows], _PADDING)

    def fit(self, texts: Sequence[str]) -> Fit:
        """Score how well the model predicts each text."""
        self._pack()
        rows = self.encode(texts)
        loss, verbatim = np.zeros(len(rows)), np.full(len(rows), np.nan)
        for batch in self.batches(rows):
            with torch.no_grad():
                output, targets = self.read([rows[at] for at in batch])
            for at, logits, wanted in zip(batch, output.logits, targets, strict=True):
                count = len(rows[at]) - 1
                logprobs = logits[:count].float().log_softmax(-1)
                of_target = logprobs.gather(1, wanted[:count, None])[:, 0]
                loss[at] = -of_target.sum().item()
                ending = slice(count // 2, count // 2 + _LONGEST_ENDING)
                if len(of_target[ending]) >= _LEAST_ENDING:
                    verbatim[at] = (of_target[ending] >= logprobs[ending].amax(-1)).all().item()
        if not np.isfinite(loss).all():
            raise ModelError("The model's output is not finite. Lower `learning_rate`, or widen `precision`.")
        return Fit(loss, np.array([len(row) - 1 for row in rows]), verbatim)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        """Answer requests. One failure fails them all, since an attack with gaps would understate a leak."""
        replies = {at: reply for ready in self._backend.answer(requests) for at, reply in ready.items()}
        for reply in replies.values():
            if not reply.ok:
                raise ModelError(f"The model could not be attacked. {reply.detail}")
        return [replies[at] for at in range(len(requests))]

    @cached_property
    def _backend(self) -> Transformers:
        self._pack()
        backend = Transformers(self.spec)
        backend.path = (FastPath if can_share_prefixes(self.network.config) else PlainPath)(self.network)
        return backend

    def _pack(self) -> None:
        # Other families may read a layer's weight without calling the layer.
        if can_share_prefixes(self.network.config):
            use_onednn(self.network)

    def _require_causal(self) -> None:
        """Refuse a model that reads ahead, such as BERT, which transformers also loads as causal."""
        with torch.no_grad():
            logits = self.read([(3, 4, 0), (3, 5, 0)])[0].logits.float()
        if (logits[0, 0] - logits[1, 0]).abs().max() > 1e-3 * (logits[0, 1] - logits[1, 1]).abs().max():
            raise InputError(f"'{self.spec.name}' is not a causal language model: it reads ahead.")


class Loss:
    """The training loss, with the softmax's denominator estimated from about `sample` tokens, if given.

    The projection onto the vocabulary is most of a small model's work. Tokens are drawn by their ids
    alone, which tokenizers give out roughly by frequency, so the draw depends on no patient.
    """

    def __init__(self, model: CausalModel, sample: int | None, public: Iterable[int], seed: int) -> None:
        self._model, self._head = model, model.network.get_output_embeddings()
        self._generator, self._chances = np.random.default_rng([seed, 1]), None
        size = len(self._head.weight)
        if sample is not None and sample < size:
            self._require_plain_head()
            ranks = np.arange(1.0, size + 1)
            scale = optimize.brentq(lambda scale: np.minimum(scale / ranks, 1).sum() - sample, 0, size)
            self._chances = np.minimum(scale / ranks, 1)
            self._chances[list(public)] = 1

    def draw(self, certain: Iterable[int] = ()) -> None:
        """Choose the tokens of the next step. Under privacy, none may be made `certain`."""
        if self._chances is None:
            return
        chances = self._chances.copy()
        chances[list(certain)] = 1
        drawn = np.flatnonzero(self._generator.random(len(chances)) < chances)
        self._drawn = torch.from_numpy(drawn).to(self._head.weight.device)
        self._weights = self._head.weight[self._drawn]
        self._offsets = torch.from_numpy(-np.log(chances[drawn])).to(self._weights)

    def __call__(self, rows: Sequence[Tokens]) -> Tensor:
        """Give the mean loss of each row's tokens, which depends on no other row."""
        if self._chances is None:
            output, targets = self._model.read(rows)
            real = targets != _PADDING
            losses = torch.nn.functional.cross_entropy(output.logits[real], targets[real], reduction="none")
        else:
            output, targets = self._model.read(rows, self._model.network.base_model)
            real = targets != _PADDING
            states, wanted = output.last_hidden_state[real], targets[real]
            of_target = (states * self._head.weight[wanted]).sum(-1, keepdim=True)
            others = torch.addmm(self._offsets, states, self._weights.T)
            others = others.masked_fill(wanted[:, None] == self._drawn, -torch.inf)
            losses = -torch.cat([of_target, others], 1).log_softmax(-1)[:, 0]
        return losses.new_zeros(real.shape).masked_scatter(real, losses).sum(1) / real.sum(1)

    def _require_plain_head(self) -> None:
        with torch.no_grad():
            output, _ = self._model.read([(3, 4, 5)], self._model.network.base_model)
            logits = self._model.read([(3, 4, 5)])[0].logits
        if not torch.allclose(output.last_hidden_state @ self._head.weight.T, logits, rtol=1e-3, atol=1e-3):
            raise InputError("This model scales or shifts its logits. Set `sampled_softmax` to null.")


@dataclass(repr=False)
class States:
    """What the frozen lowest `depth` layers make of each row of tokens, for all epochs and systems."""

    depth: int
    known: dict[Tokens, Tensor] = field(default_factory=dict)
    size: int = 0

    def keep(self, rows: Sequence[Tokens], states: Tensor) -> None:
        """Cache the rows' states, up to a limit of memory."""
        for row, state in zip(rows, states, strict=True):
            if row not in self.known and self.size < _MOST_BYTES:
                self.known[row] = state[: len(row)].detach().to("cpu", copy=True)
                self.size += self.known[row].nbytes


def blocks_of(network: Any) -> nn.ModuleList:
    """Find a network's transformer blocks."""
    count = getattr(network.config.get_text_config(), "num_hidden_layers", None)
    # An image encoder may have as many layers.
    for module in getattr(network.base_model, "language_model", network).modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return module
    raise InputError(f"clingate cannot find the layers of a {type(network).__name__}, so it cannot train it.")


@contextmanager
def _reusing(network: Any, states: States | None, rows: Sequence[Tokens]) -> Iterator[None]:
    """Skip the lower layers in one pass over right-padded `rows`, or else cache what they give."""
    if states is None or not states.depth or network.config.model_type not in FAMILIES:
        yield
        return
    lower = list(blocks_of(network))[: states.depth]
    if not all(row in states.known for row in rows):
        with lower[-1].register_forward_hook(lambda _block, _inputs, output: states.keep(rows, output)):
            yield
        return
    known = pad_sequence([states.known[row] for row in rows], batch_first=True).to(network.device)
    for block in lower:
        vars(block)["forward"] = lambda *_, **__: known
    try:
        yield
    finally:
        for block in lower:
            del vars(block)["forward"]
