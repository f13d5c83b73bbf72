"""A stand-in for CUDA or MPS, which computes on the CPU and refuses what the real device would.

A tensor that is sent there is copied, and its storage is marked with the device. Views, parameters and
`.data` therefore keep their place, as they would not with a subclass of Tensor.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

CPU = torch.device("cpu")
_MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "view_as", "expand_as", "reshape_as"}
_BACKWARD = (Tensor.backward, torch.autograd.backward, torch.autograd.grad)


def _tensors(values):
    for value in values:
        if isinstance(value, Tensor):
            if not value.is_meta:
                yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _place(tensor):
    return getattr(tensor.untyped_storage(), "stand_in", CPU)


def _put(result, device):
    for tensor in _tensors([result]) if device != CPU else ():
        if device.type == "mps" and tensor.dtype == torch.float64:
            raise TypeError("MPS has no float64.")
        tensor.untyped_storage().stand_in = device
    return result


def _numbered(device):
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    return device if device.type in ("cpu", "meta") else torch.device(device.type, device.index or 0)


class _Gradients(TorchDispatchMode):
    """Puts what a backward pass makes, which no function mode sees, on the device of the loss."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, function, _types, args=(), kwargs=None):
        return _put(function(*args, **kwargs or {}), self.device)


class _StandIn(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.used = set()

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        tensors = list(_tensors([*args, *kwargs.values()]))
        if name == "__get__" and tensors:
            return self._attribute(function, tensors[0])
        if function in (Tensor.to, Tensor.cpu, Tensor.type_as) and tensors and tensors[0] is args[0]:
            return self._moved(function, *args, **kwargs)
        if name == "_parse_to":
            return function(*args, **kwargs)
        device = self._common_device(name, tensors)
        if kwargs.get("device") is not None and (device := _numbered(kwargs["device"])).type != "meta":
            if device != CPU and kwargs.get("generator") is not None:
                raise RuntimeError(f"A generator of the CPU cannot draw on {device}.")
            result = function(*args, **kwargs | {"device": CPU})
            # `as_tensor` would hand back its argument.
            return _put(result.clone() if any(result is tensor for tensor in tensors) else result, device)
        if device == CPU or device.type == "meta":
            return function(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError(f"A tensor on {device} cannot become a numpy array.")
        self.used.add(str(device))
        with _Gradients(device) if function in _BACKWARD else nullcontext():
            return _put(function(*args, **kwargs), device)

    def _attribute(self, getter, tensor):
        device = _place(tensor)
        answers = {"device": device, **{f"is_{kind}": device.type == kind for kind in ("cpu", "cuda", "mps")}}
        name = getter.__self__.__name__
        return answers[name] if name in answers else getter(tensor)

    def _moved(self, function, tensor, *args, **kwargs):
        copy = kwargs.pop("copy", False)
        if function is Tensor.cpu:
            device, dtype = CPU, None
        elif args and isinstance(args[0], Tensor):
            device, dtype = _place(args[0]), args[0].dtype
        else:
            named = [*args, kwargs.get("device"), kwargs.get("dtype")]
            device = next(
                (_numbered(v) for v in named if type(v) in (str, int, torch.device)), _place(tensor)
            )
            dtype = next((value for value in named if isinstance(value, torch.dtype)), None)
        if device.type == "meta":
            return tensor.to(device, dtype)
        return _put(tensor.to(CPU, dtype, copy=copy or device != _place(tensor)), device)

    def _common_device(self, name, tensors):
        if not tensors or name in _MAY_MIX:
            return _place(tensors[0]) if tensors else CPU
        # A single number may stay on the CPU.
        places = [place for tensor in tensors if (place := _place(tensor)) != CPU or tensor.dim()] or [CPU]
        # So may an index, but not the values that are assigned through a tensor.
        indexing = name == "__getitem__" or (name == "__setitem__" and _place(tensors[-1]) == places[0])
        if any(place != places[0] and not (indexing and place == CPU) for place in places):
            raise RuntimeError(f"`{name}` got tensors on several devices: {sorted(set(map(str, places)))}.")
        return places[0]


@contextmanager
def stand_in(kind, gpus=1):
    """Pretend to have `gpus` devices of this kind. Yields the set of those that have computed something."""
    answers = {"is_available": True, "device_count": gpus, "synchronize": None, "empty_cache": None}
    if kind == "cuda":
        answers |= {"reset_peak_memory_stats": None, "max_memory_allocated": 1, "get_device_name": "stand-in"}
        answers |= {"current_device": 0, "is_current_stream_capturing": False, "is_bf16_supported": True}
        answers |= {"mem_get_info": (16 << 30, 16 << 30), "memory_reserved": 0, "memory_allocated": 0}
        answers |= {"device": nullcontext()}
    with pytest.MonkeyPatch.context() as patch:
        for name, answer in answers.items():
            patch.setattr(getattr(torch, kind), name, lambda *_, answer=answer, **__: answer)
        patch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
        if kind == "mps":
            patch.setattr(torch, "Event", lambda *_, **__: Mock())
            patch.setattr(torch.backends.mps, "is_available", lambda: True)
            # CTGAN looks at the platform, and not at the device that it is given.
            patch.setattr("platform.system", lambda: "Darwin")
            patch.setattr("platform.machine", lambda: "arm64")
        # A mode holds in one thread only.
        patch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")
        with _StandIn() as mode:
            yield mode.used
