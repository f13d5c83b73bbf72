"""The backward pass of a plain stack of layers, written out, since autograd is most of a small one's step."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

_ROW_WISE = (nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid, nn.Dropout, nn.Identity)


class Passage(NamedTuple):
    """A batch at a linear layer: what entered it, and the gradient of the loss for what left it."""

    layer: nn.Linear
    entering: Tensor
    backprop: Tensor

    def set_gradients(self, backprop: Tensor) -> None:
        """Set the `grad` of the layer's weights, summed over the rows of `backprop`."""
        self.layer.weight.grad = backprop.T @ self.entering
        if (bias := self.layer.bias) is not None:
            bias.grad = backprop.sum(0)


def is_linear_stack(module: nn.Module) -> bool:
    """Whether each layer is a trainable Linear of its own, or acts on each value alone."""
    if type(module) is not nn.Sequential:
        return False
    weights = [weight for layer in module for weight in layer.parameters()]
    return (
        all(
            type(layer) in (nn.Linear, *_ROW_WISE) and not getattr(layer, "inplace", False)
            for layer in module
        )
        and not any(map(_is_customised, module.modules()))
        and all(weight.requires_grad for weight in weights)
        and len(set(map(id, weights))) == len(weights)
    )


def _is_customised(layer: nn.Module) -> bool:
    hooks = (layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks, layer._backward_pre_hooks)
    return any(hooks) or "forward" in vars(layer)


@torch.no_grad()
def passages(stack: nn.Module, inputs: Tensor, gradient_of: Callable[[Tensor], Tensor]) -> list[Passage]:
    """Pass a batch through a stack and back. `gradient_of` gives that of the loss for the stack's outputs."""
    assert isinstance(stack, nn.Sequential)
    visited: list[tuple[nn.Module, Tensor, Tensor]] = []
    values = inputs
    for layer in stack:
        if isinstance(layer, nn.Linear | nn.ReLU):
            entering, values = values, layer.forward(values)
            visited.append((layer, entering, values))
        else:
            with torch.enable_grad():
                leaving = layer(entering := values.detach().requires_grad_())
            visited.append((layer, entering, leaving))
            values = leaving.detach()

    passed, backprop = [], gradient_of(values).view_as(values)
    while visited:
        layer, entering, leaving = visited.pop()
        if isinstance(layer, nn.Linear):
            passed.append(Passage(layer, entering, backprop))
            backprop = backprop @ layer.weight if visited else backprop
        elif isinstance(layer, nn.ReLU):
            backprop = backprop * leaving.sign()
        else:
            (backprop,) = torch.autograd.grad(leaving, entering, backprop)
    return passed[::-1]
