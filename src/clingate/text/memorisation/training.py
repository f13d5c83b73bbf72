"""Training LoRA adapters on a model's top layers, and merging them into it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from clingate.core.errors import InputError, import_extra
from clingate.core.libraries import seeded_globals
from clingate.core.scorecard import Guarantee
from clingate.llm.tokens import Tokens
from clingate.text.memorisation.model import CausalModel, Loss, blocks_of
from clingate.text.memorisation.system import FineTuning

# The learning rate falls to nothing over this last share of the steps.
_COOLING = 0.3
_REPORTS = 4


def frozen_layers(model: CausalModel, settings: FineTuning) -> int:
    """Count the lower blocks that are not trained."""
    count = len(blocks_of(model.network))
    if (settings.layers or 0) > count:
        raise InputError(f"`layers` is {settings.layers}, and '{settings.base}' has {count}.")
    return count - (settings.layers or count)


def fine_tune(
    model: CausalModel,
    patients: Sequence[Sequence[str]],
    settings: FineTuning,
    seed: int,
    public: Sequence[str] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Guarantee | None:
    """Train in place on each patient's passages. A sampled softmax always has the tokens of `public`."""
    rows = iter(model.encode([passage for passages in patients for passage in passages]))
    records = [[next(rows) for _ in passages] for passages in patients]
    known = {token for row in model.encode(public) for token in row}
    with seeded_globals(seed):
        loss = Loss(model, settings.sampled_softmax, known, seed)
        adapted = with_adapters(model, settings)
        adam = torch.optim.Adam([weight for weight in adapted.parameters() if weight.requires_grad])

        def before_step(step: int, steps: int) -> None:
            adam.param_groups[0]["lr"] = settings.learning_rate * min(1, (1 - step / steps) / _COOLING)
            if step % math.ceil(steps / _REPORTS) == 0:
                progress(f"training, {step / steps:.0%} done")

        guarantee = None
        if settings.epsilon is None:
            _train(model, adam, loss, list(chain(*records)), settings, seed, before_step)
        else:
            import_extra("opacus", "finetune")
            from clingate.text.memorisation.dp_sgd import train_privately

            guarantee = train_privately(model, adam, loss, records, settings, seed, before_step)
    model.network = adapted.merge_and_unload().eval()
    return guarantee


def with_adapters(model: CausalModel, settings: FineTuning) -> Any:
    """Put an adapter on each linear layer of the top blocks. Dropout stays off."""
    peft = import_extra("peft", "finetune")
    blocks = blocks_of(model.network)[frozen_layers(model, settings) :]
    top = {part for block in blocks for part in block.modules()}
    layers = {
        name: layer
        for name, layer in model.network.named_modules()
        if layer in top and type(layer) in (nn.Linear, Conv1D)
    }
    config = peft.LoraConfig(
        r=settings.rank,
        lora_alpha=settings.rank,
        target_modules=list(layers),
        fan_in_fan_out=any(type(layer) is Conv1D for layer in layers.values()),
    )
    adapted = peft.get_peft_model(model.network, config).eval()
    # Opacus watches only layers that are in training mode.
    for layer in adapted.modules():
        if any(weight.requires_grad for weight in layer.parameters(recurse=False)):
            layer.train()
    return adapted


def _train(
    model: CausalModel,
    adam: torch.optim.Optimizer,
    loss: Loss,
    rows: Sequence[Tokens],
    settings: FineTuning,
    seed: int,
    before_step: Callable[[int, int], None],
) -> None:
    shuffler, per_epoch = np.random.default_rng(seed), math.ceil(len(rows) / settings.batch_size)
    orders = (shuffler.permutation(len(rows)) for _ in range(settings.epochs))
    for step, drawn in enumerate(part for order in orders for part in np.array_split(order, per_epoch)):
        before_step(step, settings.epochs * per_epoch)
        chosen = [rows[at] for at in drawn]
        loss.draw(token for row in chosen for token in row)
        for batch in model.batches(chosen):
            torch.autograd.backward(loss([chosen[at] for at in batch]).sum() / len(chosen))
        nn.utils.clip_grad_norm_(adam.param_groups[0]["params"], 1.0)
        adam.step()
        adam.zero_grad()
