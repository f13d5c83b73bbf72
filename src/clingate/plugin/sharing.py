"""Dividing one machine among xdist's workers: each gets its own GPUs and its share of the cores."""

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
    """List the GPUs to divide among workers. There are none if one is named, as in cuda:1."""
    return visible_gpus() if device in ("auto", "cuda") and choose_device(device) == "cuda" else []


def shares(parts: Sequence[_Part], workers: int) -> list[Sequence[_Part]]:
    """Divide the parts into even runs of neighbours. With too few, workers have one each and take turns."""
    if len(parts) < workers:
        return [parts[worker % len(parts) :][:1] if parts else () for worker in range(workers)]
    return [parts[len(parts) * n // workers : len(parts) * (n + 1) // workers] for n in range(workers)]


@dataclass(eq=False)
class Sharing:
    """The plugin that gives each of xdist's local workers its GPUs and cores."""

    device: str

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        """Put each share in its worker's spec, which the replacement of a dead worker inherits."""
        local = [spec for spec in specs if spec.popen]
        gpus, cores = shares(gpus_to_share(self.device), len(local)), shares(_usable_cores(), len(local))
        for spec, worker_gpus, worker_cores in zip(local, gpus, cores, strict=True):
            threads = {name: str(len(worker_cores)) for name in _THREADS}
            spec.env = {**({} if _THREADS[0] in os.environ else threads), **spec.env}
            spec.env[_CORES] = ",".join(map(str, worker_cores))
            if worker_gpus:
                spec.env[VISIBLE_GPUS] = ",".join(worker_gpus)


def keep_to_own_cores() -> None:
    """Pin this worker to its cores, so that no other slows what it times. Only Linux can."""
    cores = os.environ.pop(_CORES, "")
    if cores and hasattr(os, "sched_setaffinity"):
        with suppress(OSError):
            os.sched_setaffinity(0, map(int, cores.split(",")))


def _usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
