"""Checks that a module learns from the rows only through its gradients, which are all that DP-SGD noises."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging import Logger
from numbers import Number
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from clingate.core.errors import InputError

# The bookkeeping of torch and of Opacus.
_NOT_STATE = {*vars(nn.Module()), "max_batch_len", "autograd_grad_sample_hooks", "ft_compute_sample_grad"}
# Drawing from these changes them, and keeps nothing of the rows.
_GENERATORS = (np.random.Generator, np.random.RandomState, torch.Generator)
_PROBES = 16
_REMEDY = "What a module keeps outside its gradients gets no noise, which voids the guarantee."


@contextmanager
def state_unchanged(module: nn.Module) -> Iterator[None]:
    """Refuse a module if the block changes any of its weights, buffers or attributes."""
    before = dict(_contents(module, "module", set()))
    yield
    after = dict(_contents(module, "module", set()))
    if changed := sorted(name for name in {*before, *after} if before.get(name) != after.get(name)):
        raise InputError(
            f"This module cannot be trained privately: running it changes `{changed[0]}`. {_REMEDY} "
            "Keep no running statistics, as with track_running_stats=False."
        )


@contextmanager
def nothing_kept_elsewhere(module: nn.Module, width: int) -> Iterator[None]:
    """Refuse a module if the block changes what an untrained copy predicts, as a global variable can."""
    untrained = copy.deepcopy(module).cpu().eval()
    probes = torch.rand(_PROBES, width, generator=torch.Generator().manual_seed(0))

    @torch.no_grad()
    def predicted() -> bytes:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return _bytes(copy.deepcopy(untrained)(probes.clone()))

    before = predicted()
    # A module that draws from another generator never repeats itself, so it cannot be checked this way.
    repeats = predicted() == before
    yield
    if repeats and predicted() != before:
        raise InputError(
            "This module cannot be trained privately: training changed what an untrained copy of it "
            f"predicts, so it keeps something in a global, class or enclosing variable. {_REMEDY}"
        )


def _contents(value: Any, name: str, seen: set[int]) -> Iterator[tuple[str, object]]:
    """Name each value that an object holds, at any depth, with a copy that can be compared."""
    if isinstance(value, torch.Tensor):
        yield name, _bytes(value)
    elif isinstance(value, np.ndarray | np.generic | bytearray):
        yield name, np.asarray(value).tobytes()
    elif isinstance(value, Number | str | bytes):
        yield name, repr(value)
    elif id(value) not in seen and not isinstance(value, type | ModuleType | Logger):
        for part, held in _parts(value):
            yield from _contents(held, f"{name}{part}", seen | {id(value)})


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict | list | tuple | set | deque):
        # A key could be a patient's value, so only its position is named.
        items = value.items() if isinstance(value, dict) else value
        return [(f"[{at}]", part) for at, part in enumerate(items)]
    state = object.__getstate__(value) if hasattr(type(value), "__slots__") else None
    attributes = {**getattr(value, "__dict__", {}), **(state[1] if isinstance(state, tuple) else {})}
    if isinstance(value, nn.Module):
        own = {name: part for name, part in attributes.items() if name not in _NOT_STATE}
        attributes = own | value._parameters | value._buffers | value._modules
    if not attributes and not isinstance(value, _GENERATORS):
        # An object that is written in C, such as an array, shows what it holds only to pickle.
        with suppress(TypeError, RuntimeError):
            return [("", value.__reduce_ex__(4)[1:3])]
    return [(f".{name}", part) for name, part in attributes.items()]


def _bytes(tensor: torch.Tensor) -> bytes:
    return tensor.detach().to_dense().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
