"""Training and running a PyTorch network."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from clingate.core.errors import InputError
from clingate.core.scorecard import Guarantee
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.linear_stack import is_linear_stack, passages
from clingate.tabular.models.model import (
    Build,
    Encoder,
    Model,
    PrivateTraining,
    Trainer,
    Training,
    require_both_outcomes,
)
from clingate.tabular.models.objectives import LOGISTIC, Objective, objective_of

_PREDICTION_BATCH = 65_536

# Trains a module in place on inputs and labels, and returns the guarantee that it thereby has.
Loop = Callable[[nn.Module, torch.Tensor, torch.Tensor, int], Guarantee | None]


def plain_trainer(build: Build | None, training: Training, train: Cohort) -> Trainer:
    """Make the trainer of a network without privacy."""
    objective = objective_of(train)
    loop = partial(plain_sgd, training=training, objective=objective)
    return network_trainer(build, training, train, Encoder.of(train), loop, objective)


def plain_sgd(
    module: nn.Module,
    inputs: torch.Tensor,
    labels: torch.Tensor,
    seed: int,
    training: Training,
    objective: Objective = LOGISTIC,
    proximal_mu: float = 0.0,
) -> None:
    """Train a module in place, on shuffled batches."""
    descend, order = descent(module, training, proximal_mu), np.random.default_rng(seed)

    def by_autograd(rows: torch.Tensor, targets: torch.Tensor) -> None:
        module.zero_grad()
        torch.autograd.backward(objective.mean_loss(logits(module, rows, objective), targets))

    def directly(rows: torch.Tensor, targets: torch.Tensor) -> None:
        for passage in passages(module, rows, partial(objective.gradient, targets=targets, of_mean=True)):
            passage.set_gradients(passage.backprop)

    # Only autograd calls a hook on a weight.
    hooks = (weight._backward_hooks or weight._post_accumulate_grad_hooks for weight in module.parameters())
    set_gradients = directly if is_linear_stack(module) and not any(hooks) else by_autograd
    for _ in range(training.epochs):
        shuffled = torch.from_numpy(order.permutation(len(labels))).to(labels.device)
        for batch in shuffled.tensor_split(batches(len(labels), training)):
            set_gradients(inputs.index_select(0, batch), labels.index_select(0, batch))
            descend()


def network_trainer(
    build: Build | None,
    training: Training,
    train: Cohort,
    encoder: Encoder,
    loop: Loop,
    objective: Objective = LOGISTIC,
) -> Trainer:
    """Make a trainer that builds a new module for each seed, and trains it with `loop`."""
    require_both_outcomes(train)
    device = _usable(training.device)
    if isinstance(training, PrivateTraining):
        # The first optimizer imports much of torch, which is no part of any model's training time.
        torch.optim.SGD([torch.zeros(1)]).zero_grad()

    def fit(seed: int) -> Model:
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        inputs = torch.from_numpy(encoder(train.inputs)).to(device)
        labels = objective.targets(train.rows).to(device)
        torch.manual_seed(seed)
        module = _new_module(build, inputs.shape[1], training.hidden, objective.outputs).to(device).train()
        guarantee = loop(module, inputs, labels, seed)
        module.eval()

        @torch.no_grad()
        def predict(rows: pd.DataFrame) -> NDArray[np.float64]:
            parts = torch.split(torch.from_numpy(encoder(rows)), _PREDICTION_BATCH)
            scores = torch.cat([logits(module, part.to(device), objective).cpu() for part in parts])
            return objective.predictions(scores.double()).numpy()

        if device.type != "cuda":
            return Model(predict, guarantee=guarantee, device=str(device))
        torch.cuda.synchronize(device)
        name, peak = torch.cuda.get_device_name(device), torch.cuda.max_memory_allocated(device)
        return Model(predict, guarantee=guarantee, device=f"{device} ({name})", gpu_bytes=peak)

    return fit


def _new_module(build: Build | None, inputs: int, hidden: tuple[int, ...], outputs: int) -> nn.Module:
    """Build the perceptron or the user's module, whose `build` may also ask for the number of outputs."""
    if build is None:
        return perceptron(inputs, hidden, outputs)
    try:
        inspect.signature(build).bind(inputs)
    except TypeError:
        module: nn.Module = build(inputs, outputs)
    else:
        module = build(inputs)
    return module


def perceptron(inputs: int, hidden: tuple[int, ...], outputs: int = 1) -> nn.Module:
    """Build a multilayer perceptron."""
    widths = (inputs, *hidden)
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(widths[-1], outputs))


def descent(module: nn.Module, training: Training, proximal_mu: float = 0.0) -> Callable[[], None]:
    """Make the step of `torch.optim.SGD`, whose own bookkeeping takes longer than a small network's update.

    `proximal_mu` is FedProx's pull toward the present weights. It reads no data, so it costs no privacy.
    """
    weights = list(module.parameters())
    shared = {weight: weight.detach().clone() for weight in weights if proximal_mu}
    velocities: dict[torch.Tensor, torch.Tensor] = {}

    def step() -> None:
        for weight in weights:
            if (gradient := weight.grad) is None:
                continue
            values = weight.detach()
            if proximal_mu:
                gradient = gradient.add(values - shared[weight], alpha=proximal_mu)
            if training.weight_decay:
                gradient = gradient.add(values, alpha=training.weight_decay)
            if weight in velocities:
                gradient = velocities[weight].mul_(training.momentum).add_(gradient)
            elif training.momentum:
                velocities[weight] = gradient.clone()
            values.add_(gradient, alpha=-training.learning_rate)

    return step


def batches(rows: int, training: Training) -> int:
    """Count the batches in an epoch."""
    return math.ceil(rows / training.batch_size)


def logits(module: nn.Module, inputs: torch.Tensor, objective: Objective = LOGISTIC) -> torch.Tensor:
    """Run a module, for outputs in the shape that the objective takes."""
    return objective.shaped(module(inputs), len(inputs))


def _usable(name: str) -> torch.device:
    device = torch.device(name)
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if not present.get(device.type, True):
        raise InputError(f"torch cannot use the device '{name}' on this machine. Try --eval-device cpu.")
    return device
