"""Ghost clipping in one backward pass, for a plain stack of linear layers.

Opacus's general version takes two passes and a hook on every layer, which is most of the time of a
step for a small network. The result is the same, and the tests hold it to that.
"""

from __future__ import annotations

import torch
from torch import nn

from clingate.systems.torch import flat_logits

_ROW_WISE = (nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid, nn.Dropout, nn.Identity)
# Opacus adds the same, to keep a zero norm from being divided by.
_TINY = 1e-6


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
        and not any(part._forward_hooks or part._forward_pre_hooks for part in module.modules())
        and all(weight.requires_grad for weight in weights)
        and len(set(map(id, weights))) == len(weights)
    )


def set_clipped_gradients(stack: nn.Module, inputs: torch.Tensor, labels: torch.Tensor, clip: float) -> None:
    """Set each weight's `grad` to the sum over rows of the row's gradient, clipped to norm `clip`."""
    assert isinstance(stack, nn.Sequential)
    layers, before, after = [], [], []
    values = inputs
    for layer in stack:
        entering, values = values, layer(values)
        if isinstance(layer, nn.Linear):
            layers.append(layer)
            before.append(entering)
            after.append(values)
    loss = nn.functional.binary_cross_entropy_with_logits(
        flat_logits(values, len(labels)), labels, reduction="sum"
    )
    backprops = torch.autograd.grad(loss, after)

    with torch.no_grad():
        # A row's weight gradient is an outer product, so its norm is a product of two norms.
        squared = torch.zeros_like(labels)
        for layer, entering, backprop in zip(layers, before, backprops, strict=True):
            squared += backprop.square().sum(1) * (entering.square().sum(1) + (layer.bias is not None))
        scale = (clip / (squared.sqrt() + _TINY)).clamp(max=1).unsqueeze(1)
        for layer, entering, backprop in zip(layers, before, backprops, strict=True):
            clipped = backprop * scale
            layer.weight.grad = clipped.T @ entering
            if layer.bias is not None:
                layer.bias.grad = clipped.sum(0)
