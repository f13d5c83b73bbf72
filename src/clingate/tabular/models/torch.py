"""Training and running a PyTorch network."""

from __future__ import annotations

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
from clingate.tabular.models.model import Build, Encoder, Model, Trainer, Training, require_both_outcomes

_PREDICTION_BATCH = 65_536

# Trains a module in place on inputs and labels, and returns the guarantee that it thereby has.
Loop = Callable[[nn.Module, torch.Tensor, torch.Tensor, int], Guarantee | None]


def plain_trainer(build: Build | None, training: Training, train: Cohort) -> Trainer:
    """Make the trainer of a network without privacy."""
    return network_trainer(build, training, train, Encoder.of(train), partial(plain_sgd, training=training))


def plain_sgd(
    module: nn.Module, inputs: torch.Tensor, labels: torch.Tensor, seed: int, training: Training
) -> None:
    """Train a module in place, on shuffled batches."""
    optimizer, order = sgd(module, training), np.random.default_rng(seed)
    loss = nn.BCEWithLogitsLoss()
    for _ in range(training.epochs):
        for rows in np.array_split(order.permutation(len(labels)), batches(len(labels), training)):
            batch = torch.from_numpy(rows).to(labels.device)
            optimizer.zero_grad()
            loss(logits(module, inputs[batch]), labels[batch]).backward()
            optimizer.step()


def network_trainer(
    build: Build | None, training: Training, train: Cohort, encoder: Encoder, loop: Loop
) -> Trainer:
    """Make a trainer that builds a new module for each seed, and trains it with `loop`."""
    require_both_outcomes(train)
    device = _usable(training.device)
    # The first optimizer imports much of torch, which is no part of any model's training time.
    sgd(nn.Linear(1, 1), training).step()

    def fit(seed: int) -> Model:
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        inputs = torch.from_numpy(encoder(train.inputs)).to(device)
        labels = torch.from_numpy(train.labels.astype(np.float32)).to(device)
        torch.manual_seed(seed)
        width = inputs.shape[1]
        module = (build(width) if build else perceptron(width, training.hidden)).to(device).train()
        guarantee = loop(module, inputs, labels, seed)
        module.eval()

        @torch.no_grad()
        def predict(rows: pd.DataFrame) -> NDArray[np.float64]:
            parts = torch.split(torch.from_numpy(encoder(rows)), _PREDICTION_BATCH)
            scores = torch.cat([logits(module, part.to(device)).cpu() for part in parts])
            return torch.sigmoid(scores.double()).numpy()

        if device.type != "cuda":
            return Model(predict, guarantee=guarantee, device=str(device))
        torch.cuda.synchronize(device)
        name, peak = torch.cuda.get_device_name(device), torch.cuda.max_memory_allocated(device)
        return Model(predict, guarantee=guarantee, device=f"{device} ({name})", gpu_bytes=peak)

    return fit


def perceptron(inputs: int, hidden: tuple[int, ...]) -> nn.Module:
    """Build a multilayer perceptron with one logit."""
    widths = (inputs, *hidden)
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 1))


def sgd(module: nn.Module, training: Training) -> torch.optim.Optimizer:
    """Make the optimizer of a module's weights."""
    return torch.optim.SGD(
        module.parameters(), training.learning_rate, training.momentum, weight_decay=training.weight_decay
    )


def batches(rows: int, training: Training) -> int:
    """Count the batches in an epoch."""
    return math.ceil(rows / training.batch_size)


def logits(module: nn.Module, inputs: torch.Tensor) -> torch.Tensor:
    """Run a module, for one logit for each row."""
    return flat_logits(module(inputs), len(inputs))


def flat_logits(outputs: torch.Tensor, rows: int) -> torch.Tensor:
    """Flatten logits. A column would broadcast against the clipping factors, and void the guarantee."""
    if outputs.numel() != rows:
        raise InputError("The module must return one logit for each row.")
    return outputs.reshape(rows)


def _usable(name: str) -> torch.device:
    device = torch.device(name)
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if not present.get(device.type, True):
        raise InputError(f"torch cannot use the device '{name}' on this machine. Try --eval-device cpu.")
    return device
