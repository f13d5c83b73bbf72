"""A trial of the bound that DP-SGD rests on: one more row moves the clipped sum by at most the clip.

Opacus's ghost clipping misses a weight that is used outside its own layer, and rows that affect each
other, and says nothing.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager

import torch
from torch import nn

from clingate.core.errors import InputError
from clingate.systems.torch import logits

_ROWS = 8
_TRIALS = 16
# So small that every row is clipped, whatever the size of its gradient.
_TIGHT_CLIP = 1e-3
_ROUNDING = 1.002

SetGradients = Callable[[torch.Tensor, torch.Tensor], None]
Clipping = Callable[[nn.Module, float], AbstractContextManager[SetGradients]]


def require_bounded_rows(module: nn.Module, width: int, clip: float, clipping: Clipping) -> None:
    """Tries a copy on invented rows, and leaves the module and the random state as they were."""
    trial, clip = copy.deepcopy(module).cpu(), min(clip, _TIGHT_CLIP)
    generator = torch.Generator().manual_seed(0)
    weights = [weight for weight in trial.parameters() if weight.requires_grad]
    for weight in weights:
        # A layer that starts at zero would hide the gradients behind it.
        weight.data += 0.05 * torch.randn(weight.shape, generator=generator)

    @torch.no_grad()
    def predicted(inputs: torch.Tensor, seed: int = 0) -> torch.Tensor:
        torch.default_generator.manual_seed(seed)
        return logits(trial, inputs.clone()).sigmoid()

    with torch.random.fork_rng(devices=[]), clipping(trial, clip) as set_gradients:

        def clipped_sum(inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
            torch.default_generator.manual_seed(0)
            set_gradients(inputs.clone(), labels)
            return torch.cat([weight.grad.reshape(-1) for weight in weights if weight.grad is not None])

        for _ in range(_TRIALS):
            inputs = torch.rand(_ROWS, width, generator=generator)
            labels = torch.randint(2, (_ROWS,), generator=generator).float()
            fewer = inputs[:-1], labels[:-1]
            if not torch.equal(predicted(inputs), predicted(inputs, seed=1)):
                # Dropout repeats only in a batch of the same size, so a row with no gradient fills the gap.
                blanked = nn.functional.pad(inputs[:-1], (0, 0, 0, 1))
                fewer = blanked, torch.cat([labels[:-1], predicted(blanked)[-1:]])
            moved = (clipped_sum(inputs, labels) - clipped_sum(*fewer)).norm() / clip
            if not moved <= _ROUNDING:
                raise InputError(
                    f"This module cannot be trained privately: on invented rows, one more row moved the "
                    f"clipped gradient by {moved:.3g} times `clip`. Use each weight only by calling its own "
                    "layer, and do not let the rows of a batch affect each other."
                )
