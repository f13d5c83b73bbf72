"""Linear layers through oneDNN, which uses AVX-512 on any maker's CPU, as torch's default does not."""

import platform
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

# oneDNN lays a weight out for about this many rows of input.
_TYPICAL_ROWS = 512


class _PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), _TYPICAL_ROWS)
        self._bias = None if bias is None else bias.detach().clone()
        self._width = len(weight)

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.numel():
            return inputs.new_empty(*inputs.shape[:-1], self._width)
        output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self._packed, self._bias, "none", [], "")
        return output


def use_onednn(network: Any) -> Any:
    """Swap a network's linear layers for oneDNN's where that applies. It then serves for inference only."""
    if network.device.type != "cpu" or network.dtype != torch.float32 or not _works():
        return network
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear:
                setattr(parent, name, _PackedLinear(layer.weight, layer.bias))
            elif type(layer) is Conv1D:
                setattr(parent, name, _PackedLinear(layer.weight.T, layer.bias))
            else:
                continue
            # Frees each weight as it is copied.
            layer.weight = nn.Parameter(torch.empty(0))
    return network


def _works() -> bool:
    """Try the two operators, which torch does not promise."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    weight = torch.arange(6.0).reshape(2, 3)
    try:
        return torch.equal(_PackedLinear(weight, None)(weight), weight @ weight.T)
    except (AttributeError, RuntimeError):
        return False
