"""Dividing one machine among xdist's workers: each gets its own GPUs and its share of the cores."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import pytest

from clingate.core.device import VISIBLE_GPUS, choose_device, visible_gpus

_CORES = "CLINGATE_WORKER_CORES"
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_Part = TypeVar("_Part")


def gpus_to_share(device: str) -> list[str]:
    """None where a single one is named, as in cuda:1."""
    return visible_gpus() if device in ("auto", "cuda") and choose_device(device) == "cuda" else []


def shares(parts: Sequence[_Part], workers: int) -> list[Sequence[_Part]]:
    """Runs of neighbours, as even as can be. With too few parts, workers have one each and take turns."""
    if len(parts) < workers:
        return [parts[worker % len(parts) :][:1] if parts else () for worker in range(workers)]
    return [parts[len(parts) * n // workers : len(parts) * (n + 1) // workers] for n in range(workers)]


@dataclass(eq=False)
class Sharing:
    device: str

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        """Set in each worker's spec, as the worker that replaces a dead one inherits that and no number."""
        local = [spec for spec in specs if spec.popen]
        gpus, cores = shares(gpus_to_share(self.device), len(local)), shares(_usable_cores(), len(local))
        for spec, own_gpus, own_cores in zip(local, gpus, cores, strict=True):
            threads = {name: str(len(own_cores)) for name in _THREADS}
            spec.env = {**({} if _THREADS[0] in os.environ else threads), **spec.env}
            spec.env[_CORES] = ",".join(map(str, own_cores))
            if own_gpus:
                spec.env[VISIBLE_GPUS] = ",".join(own_gpus)


def keep_to_own_cores() -> None:
    """In a worker, so that another's work does not slow what it times. Only Linux can."""
    cores = os.environ.pop(_CORES, "")
    if cores and hasattr(os, "sched_setaffinity"):
        with suppress(OSError):
            os.sched_setaffinity(0, map(int, cores.split(",")))


def _usable_cores() -> list[int]:
    return (
        sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else [*range(os.cpu_count() or 1)]
    )
