"""DP-SGD by Opacus, in which what is sampled and clipped is a patient, with all of their passages."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import torch
from opacus import GradSampleModule
from opacus.accountants import PRVAccountant
from opacus.optimizers import DPOptimizer

from clingate.core.errors import InputError
from clingate.core.scorecard import Guarantee
from clingate.llm.tokens import Tokens
from clingate.privacy.accounting import delta_for, guarantee_of, noise_for, quiet
from clingate.text.memorisation.model import CausalModel, Loss
from clingate.text.memorisation.system import FineTuning

_OUTSIDE = (
    "Text that k patients share is protected only to k times epsilon, and a larger delta.",
    "Whatever the base model was trained on is not covered.",
)
Record = Sequence[Tokens]


def train_privately(
    model: CausalModel,
    adam: torch.optim.Optimizer,
    loss: Loss,
    patients: Sequence[Record],
    settings: FineTuning,
    seed: int,
    before_step: Callable[[int, int], None],
) -> Guarantee:
    """Train by DP-SGD on Poisson samples of patients, and give the accountant's guarantee."""
    assert settings.epsilon is not None
    delta = delta_for(settings.delta, len(patients))
    per_epoch = math.ceil(len(patients) / settings.batch_size)
    rate, steps = 1 / per_epoch, settings.epochs * per_epoch
    noise = noise_for(settings.epsilon, delta, rate, steps)
    optimizer = DPOptimizer(
        adam, noise_multiplier=noise, max_grad_norm=settings.clip, expected_batch_size=len(patients) * rate
    )
    accountant = PRVAccountant()
    optimizer.attach_step_hook(accountant.get_optimizer_hook_fn(sample_rate=rate))

    watched = GradSampleModule(model.network, loss_reduction="sum")
    sampler = np.random.default_rng(seed)
    with quiet():
        for step in range(steps):
            before_step(step, steps)
            loss.draw()
            drawn = np.flatnonzero(sampler.random(len(patients)) < rate)
            private_step(model, optimizer, loss, [patients[at] for at in drawn])
    watched.to_standard_module()

    history, unit = tuple(accountant.history), "one patient"
    return guarantee_of(
        history, claimed=settings.epsilon, delta=delta, clip=settings.clip, unit=unit, outside=_OUTSIDE
    )


def private_step(model: CausalModel, optimizer: DPOptimizer, loss: Loss, batch: Sequence[Record]) -> None:
    """Take one step, clipping a few patients at a time to bound memory. An empty batch still gets noise."""
    ordered = sorted(batch, key=lambda record: -max(map(len, record)))
    groups: list[list[Record]] = [[]]
    tokens = 0
    for record in ordered:
        size = sum(map(len, set(record)))
        if groups[-1] and tokens + size > model.batch_tokens:
            groups.append([])
            tokens = 0
        groups[-1].append(record)
        tokens += size
    for group in groups:
        _set_patient_gradients(model, optimizer.params, loss, group)
        optimizer.signal_skip_step(group is not groups[-1])
        optimizer.step()
        optimizer.zero_grad()


def _set_patient_gradients(
    model: CausalModel, weights: Sequence[torch.Tensor], loss: Loss, group: Sequence[Record]
) -> None:
    """Sum Opacus's gradient of each passage by patient, since the sum is what it must clip."""
    passages = [(at, *pair) for at, record in enumerate(group) for pair in Counter(record).items()]
    totals = [weight.new_zeros(len(group), *weight.shape) for weight in weights]
    for batch in model.batches([row for _, row, _ in passages]):
        owners, rows, copies = zip(*(passages[at] for at in batch), strict=True)
        losses = loss(rows)
        torch.autograd.backward((losses * losses.new_tensor(copies)).sum())
        for weight, total in zip(weights, totals, strict=True):
            gradients = vars(weight).get("grad_sample")
            if gradients is None or len(gradients) != len(rows):
                raise InputError("A layer of this model mixes a batch's rows, so Opacus cannot train it.")
            total.index_add_(0, torch.tensor(owners, device=total.device), gradients)
            vars(weight)["grad_sample"] = None
    for weight, total in zip(weights, totals, strict=True):
        vars(weight)["grad_sample"] = total
