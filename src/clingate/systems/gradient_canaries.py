"""Gradient canaries: training rows whose whole gradient lands on weights that no other row touches.

A linear layer is put in front of the network. It passes the real inputs on unchanged, and has a column
of zeros for each canary. A canary is a row with a huge value in its own column, so the trainer samples
it, clips it and adds noise to it like any other row. The auditor sees the weights after every step,
as DP-SGD's analysis allows, notes how far each column moved, and puts the layer back.
"""

from __future__ import annotations

import copy
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from clingate.stats.levels import Floats
from clingate.systems.linear_clipping import is_linear_stack
from clingate.systems.torch import logits

# Far above any clipping norm, and far below where its square would overflow.
_LOUDNESS = 1e7

# Trains a module in place on inputs and labels, and calls its `after_step` after each step.
Train = Callable[..., object]


def canary_scores(
    module: nn.Module, inputs: torch.Tensor, labels: torch.Tensor, included: NDArray[np.bool_], train: Train
) -> Floats | None:
    """How far training moved each canary's weights its way. None if no gradient reaches the inputs."""
    count, width = len(included), inputs.shape[1]
    pull = _pull_of_a_canary(module, inputs.new_zeros(1, width))
    if (direction := pull()) is None:
        return None
    # Canaries take the place of rows, so the sampling rate and the steps are those that were accounted.
    # An excluded one points at a last column, which is never read.
    marked, labels = nn.functional.pad(inputs, (0, count + 1)), labels.clone()
    marked[:count], labels[:count] = 0, 1
    own = np.arange(count)
    marked[own, width + np.where(included, own, count)] = _LOUDNESS

    front = nn.Linear(marked.shape[1], width, bias=False, device=inputs.device)
    passing = nn.init.eye_(front.weight).detach().clone()
    scores = inputs.new_zeros(count)

    def after_step() -> None:
        nonlocal direction
        weights = front.weight.detach()
        if direction is not None:
            scores.add_(direction @ weights[:, width:-1])
        weights.copy_(passing)
        direction = pull()

    # A plain stack stays one, so that the audit meets the same clipping code as the real model.
    layers = list(module) if isinstance(module, nn.Sequential) and is_linear_stack(module) else [module]
    train(nn.Sequential(front, *layers), marked, labels, after_step=after_step)
    return scores.double().cpu().numpy()


def _pull_of_a_canary(module: nn.Module, blank: torch.Tensor) -> Callable[[], torch.Tensor | None]:
    """Gives the direction in which a canary would now move its column."""
    # A twin with the same storage follows the training, without setting off the trainer's hooks.
    twin = copy.deepcopy(module).eval().requires_grad_(False)
    for mirror, weight in zip(twin.parameters(), module.parameters(), strict=True):
        mirror.data = weight.data
    blank.requires_grad_()

    def pull() -> torch.Tensor | None:
        logit = logits(twin, blank.clone())
        if not logit.requires_grad:
            return None
        return nn.functional.normalize(torch.autograd.grad(logit.sum(), blank)[0])[0]

    return pull
