"""DP-SGD by Opacus with ghost clipping, and the canaries and the trial that check its clipping."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from opacus.accountants import PRVAccountant
from opacus.grad_sample import GradSampleModuleFastGradientClipping
from opacus.optimizers import DPOptimizerFastGradientClipping
from opacus.utils.fast_gradient_clipping_utils import DPTensorFastGradientClipping
from opacus.validators import ModuleValidator
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from clingate.core.advice import advised
from clingate.core.errors import InputError
from clingate.core.scorecard import Guarantee
from clingate.privacy import accounting
from clingate.stats.bootstrap import Floats
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.linear_stack import is_linear_stack, passages
from clingate.tabular.models.model import (
    AuditableTrainer,
    Build,
    Encoder,
    Model,
    NoiselessTraining,
    PrivateTraining,
    Trainer,
    first_rows,
    later_rows_unused,
    require_both_outcomes,
)
from clingate.tabular.models.objectives import LOGISTIC, Objective, objective_of
from clingate.tabular.models.state import nothing_kept_elsewhere, state_unchanged
from clingate.tabular.models.torch import batches, descent, logits, network_trainer

# Opacus adds the same, to keep a zero norm from being divided by.
_TINY = 1e-6
# Far above any clipping norm, and far below where its square would overflow.
_LOUDNESS = 1e7
_ROWS = 8
_TRIALS = 16
# So small that every row is clipped, whatever the size of its gradient.
_TIGHT_CLIP = 1e-3
_ROUNDING = 1.002

# Trains a module in place on inputs and labels, and calls its `after_step` after each step.
Train = Callable[..., object]
SetGradients = Callable[..., None]


def private_trainer(build: Build | None, training: PrivateTraining, train: Cohort) -> Trainer:
    """Make the trainer of a network under DP-SGD, with the noise that its budget needs."""
    # With k rows for a patient the guarantee would weaken to k times epsilon.
    repeats = not train.rows["patient"].is_unique
    unit = "one patient (only each patient's first row is used)" if repeats else "one patient"
    if train.rows_are_patients:
        unit = accounting.ONE_ROW
    notes, train = later_rows_unused(train), first_rows(train)
    require_both_outcomes(train)
    delta = accounting.delta_for(training.delta, len(train))
    per_epoch = batches(len(train), training)
    sample_rate, steps = 1 / per_epoch, training.epochs * per_epoch
    noise = accounting.noise_for(training.epsilon, delta, sample_rate, steps)
    # Accounted now and cached, so that it is no part of the first seed's training time.
    accounting.epsilon_of(((noise, sample_rate, steps),), delta)

    encoder, objective = Encoder.of(train), objective_of(train)
    outside: tuple[str, ...] = ()
    if encoder.learnt:
        learnt = f"The ranges or levels of {', '.join(encoder.learnt)} were learnt from the training rows"
        outside = (advised(f"{learnt}, which epsilon does not cover.", "Declare `ranges` and `levels`."),)
    if objective.learnt:
        outside = (*outside, objective.learnt)

    def loop(
        module: nn.Module,
        inputs: torch.Tensor,
        labels: torch.Tensor,
        seed: int,
        after_step: Callable[[], None] | None = None,
    ) -> Guarantee:
        history = dp_sgd(module, inputs, labels, seed, training, noise, after_step, objective)
        return accounting.guarantee_of(
            history, claimed=training.epsilon, delta=delta, clip=training.clip, unit=unit, outside=outside
        )

    def audit(included: NDArray[np.bool_], seed: int) -> tuple[Model, Floats | None]:
        scores = None

        def watched(module: nn.Module, inputs: torch.Tensor, labels: torch.Tensor, seed: int) -> None:
            nonlocal scores
            scores = _canary_scores(module, inputs, labels, included, partial(loop, seed=seed), objective)

        return network_trainer(build, training, train, encoder, watched, objective)(seed), scores

    fit = network_trainer(build, training, train, encoder, loop, objective)
    notes += accounting.cautions(outside)
    return AuditableTrainer(lambda seed: replace(fit(seed), notes=notes), audit)


def dp_sgd(
    module: nn.Module,
    inputs: torch.Tensor,
    labels: torch.Tensor,
    seed: int,
    training: PrivateTraining,
    noise: float,
    after_step: Callable[[], None] | None = None,
    objective: Objective = LOGISTIC,
    proximal_mu: float = 0.0,
) -> accounting.History:
    """Train in place on Poisson batches, and give the noise, rate and number of the steps really taken."""
    _require_private(module, inputs.shape[1], training, objective)
    per_epoch = batches(len(labels), training)
    optimizer = (_Noiseless if isinstance(training, NoiselessTraining) else _Optimizer)(
        torch.optim.SGD(module.parameters()),
        noise_multiplier=noise,
        max_grad_norm=training.clip,
        expected_batch_size=len(labels) / per_epoch,
    )
    accountant = PRVAccountant()
    optimizer.attach_step_hook(accountant.get_optimizer_hook_fn(sample_rate=1 / per_epoch))

    descend, sampler = descent(module, training, proximal_mu), np.random.default_rng(seed)
    watch = nullcontext() if is_linear_stack(module) else nothing_kept_elsewhere(module, inputs.shape[1])
    with watch, accounting.quiet(), _clipping(module, optimizer, training.clip, objective) as set_gradients:
        for _ in range(training.epochs * per_epoch):
            rows = np.flatnonzero(sampler.random(len(labels)) < 1 / per_epoch)
            batch = torch.from_numpy(rows).to(labels.device)
            set_gradients(inputs.index_select(0, batch), labels.index_select(0, batch))
            # Opacus adds the noise, takes the mean and counts the step.
            optimizer.pre_step()
            descend()
            if after_step is not None:
                after_step()
    return tuple(accountant.history)


def _require_private(module: nn.Module, width: int, training: PrivateTraining, objective: Objective) -> None:
    # Opacus looks only at layers with trainable weights.
    if any(isinstance(layer, _BatchNorm) for layer in module.modules()):
        raise InputError("BatchNorm mixes the rows of a batch, which voids the guarantee. Use LayerNorm.")
    if faults := ModuleValidator.validate(module, strict=False):
        raise InputError(f"Opacus cannot train this module privately: {faults[0]}")
    if GradSampleModuleFastGradientClipping.validate(module, strict=False):
        raise InputError(
            "Opacus cannot train a layer that has both weights of its own and a buffer. If the buffer is "
            "constant, keep it in a layer that has no weights of its own."
        )

    if not is_linear_stack(module):
        with accounting.quiet():
            _require_bounded_rows(module, width, training, objective)


class _Optimizer(DPOptimizerFastGradientClipping):  # type: ignore[misc]
    def accumulate(self) -> None:
        """Each step has one batch, so nothing is added up; the inherited deep copy is slow."""
        for weight in self.params:
            weight.summed_grad = weight.grad.detach()


class _Noiseless(_Optimizer):
    def add_noise(self) -> None:
        for weight in self.params:
            weight.grad = weight.summed_grad


@contextmanager
def _clipping(
    module: nn.Module, optimizer: _Optimizer, clip: float, objective: Objective
) -> Iterator[SetGradients]:
    """Yield a function that sets the weights' gradients to a batch's clipped sum."""
    if is_linear_stack(module):
        yield partial(set_clipped_gradients, module, clip=clip, objective=objective)
        return
    wrapped = GradSampleModuleFastGradientClipping(module, max_grad_norm=clip)

    def by_opacus(inputs: torch.Tensor, labels: torch.Tensor, counted: torch.Tensor | int = 1) -> None:
        optimizer.zero_grad()
        # Every step is watched, since invented rows may not set off what real ones do.
        with state_unchanged(module):
            losses = counted * objective.losses(logits(wrapped, inputs, objective), labels)
            DPTensorFastGradientClipping(wrapped, optimizer, losses).backward()

    yield by_opacus
    wrapped.remove_hooks()


def set_clipped_gradients(
    stack: nn.Module, inputs: torch.Tensor, labels: torch.Tensor, clip: float, objective: Objective = LOGISTIC
) -> None:
    """Set each weight's `grad` to the sum over rows of the row's gradient, clipped to norm `clip`.

    This is ghost clipping in one backward pass. Opacus's general version takes two and a hook on every layer,
    which is most of a small network's step. The result is the same, and the tests hold it to that.
    """
    passed = passages(stack, inputs, lambda outputs: objective.gradient(outputs, labels))
    # A row's weight gradient is an outer product, so its norm is a product of two norms.
    squared = inputs.new_zeros(len(labels))
    for layer, entering, backprop in passed:
        squared += backprop.square().sum(1) * (entering.square().sum(1) + (layer.bias is not None))
    scale = (clip / (squared.sqrt() + _TINY)).clamp(max=1).unsqueeze(1)
    for passage in passed:
        passage.set_gradients(passage.backprop * scale)


def _require_bounded_rows(
    module: nn.Module, width: int, training: PrivateTraining, objective: Objective
) -> None:
    """Try the bound that DP-SGD rests on: one more row moves the clipped sum by at most the clip.

    Opacus's ghost clipping misses a weight that is used outside its own layer, and rows that affect each
    other, and says nothing. This tries a copy on invented rows, and leaves the random state as it was.
    """
    trial, clip = copy.deepcopy(module).cpu(), min(training.clip, _TIGHT_CLIP)
    generator = torch.Generator().manual_seed(0)
    weights = [weight for weight in trial.parameters() if weight.requires_grad]
    for weight in weights:
        # A layer that starts at zero would hide the gradients behind it.
        weight.data += 0.05 * torch.randn(weight.shape, generator=generator)

    @torch.no_grad()
    def predicted(inputs: torch.Tensor, seed: int = 0) -> torch.Tensor:
        torch.default_generator.manual_seed(seed)
        return logits(trial, inputs.clone(), objective)

    idle = _Optimizer(torch.optim.SGD(weights), noise_multiplier=0, max_grad_norm=clip, expected_batch_size=1)
    with torch.random.fork_rng(devices=[]), _clipping(trial, idle, clip, objective) as set_gradients:

        def clipped_sum(inputs: torch.Tensor, *targets: torch.Tensor) -> torch.Tensor:
            torch.default_generator.manual_seed(0)
            set_gradients(inputs.clone(), *targets)
            return torch.cat([weight.grad.reshape(-1) for weight in weights if weight.grad is not None])

        examples = objective.targets(objective.examples)
        for _ in range(_TRIALS):
            inputs = torch.rand(_ROWS, width, generator=generator)
            labels = examples[torch.randint(len(examples), (_ROWS,), generator=generator)]
            fewer: tuple[torch.Tensor, ...] = inputs[:-1], labels[:-1]
            if not torch.equal(predicted(inputs), predicted(inputs, seed=1)):
                # Dropout repeats only in a batch of the same size, so a row with no gradient fills the gap.
                counted = torch.arange(_ROWS) < _ROWS - 1
                fewer = inputs * counted.unsqueeze(1), labels, counted
            moved = (clipped_sum(inputs, labels) - clipped_sum(*fewer)).norm() / clip
            if not moved <= _ROUNDING:
                raise InputError(
                    f"This module cannot be trained privately: on invented rows, one more row moved the "
                    f"clipped gradient by {moved:.3g} times `clip`. Use each weight only by calling its own "
                    "layer, and do not let the rows of a batch affect each other."
                )


def _canary_scores(
    module: nn.Module,
    inputs: torch.Tensor,
    labels: torch.Tensor,
    included: NDArray[np.bool_],
    train: Train,
    objective: Objective,
) -> Floats | None:
    """Score how far training moved each canary's weights its way. None if no gradient reaches the inputs.

    A linear layer is put in front of the network. It passes the real inputs on unchanged, and has a column of
    zeros for each canary. A canary is a row with a huge value in its own column, so its whole gradient lands
    on weights that no other row touches, and the trainer samples it, clips it and adds noise like any other.
    The auditor sees the weights after every step, as DP-SGD's analysis allows, notes how far each column
    moved, and puts the layer back.
    """
    count, width = len(included), inputs.shape[1]
    target = objective.targets(objective.examples)[-1:].to(labels.device)
    pull = _pull_of_a_canary(module, inputs.new_zeros(1, width), target, objective)
    if (direction := pull()) is None:
        return None
    # Canaries take the place of rows, so the sampling rate and the steps are those that were accounted.
    # An excluded one points at a last column, which is never read.
    marked, labels = nn.functional.pad(inputs, (0, count + 1)), labels.clone()
    marked[:count], labels[:count] = 0, target
    canary = np.arange(count)
    marked[canary, width + np.where(included, canary, count)] = _LOUDNESS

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
    return scores.cpu().double().numpy()


def _pull_of_a_canary(
    module: nn.Module, blank: torch.Tensor, target: torch.Tensor, objective: Objective
) -> Callable[[], torch.Tensor | None]:
    """Make a function that gives the direction in which a canary moves its column at the present weights."""
    # A twin with the same storage follows the training, without setting off the trainer's hooks.
    twin = copy.deepcopy(module).eval().requires_grad_(False)
    for mirror, weight in zip(twin.parameters(), module.parameters(), strict=True):
        mirror.data = weight.data
    blank.requires_grad_()

    def pull() -> torch.Tensor | None:
        loss = objective.losses(logits(twin, blank.clone(), objective), target)
        if not loss.requires_grad:
            return None
        return nn.functional.normalize(torch.autograd.grad(-loss.sum(), blank)[0])[0]

    return pull
