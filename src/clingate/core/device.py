"""Choosing a device by name, without importing torch."""

import ctypes
import importlib.util
import itertools
import os
import platform
import re
import sys
from pathlib import Path

from clingate.core.errors import InputError, suggest

DEVICES = ("auto", "cpu", "cuda", "mps")
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


def checked_device(name: str) -> str:
    """Return a device's name, or raise InputError if there is no such kind."""
    if name not in DEVICES and not re.fullmatch(r"cuda:\d+", name):
        raise InputError(f"Unknown device '{name}'. {suggest(name, DEVICES)}")
    return name


def choose_device(name: str = "auto") -> str:
    """Turn a device's name into the one to use, without importing torch.

    Parameters
    ----------
    name : `cpu`, `cuda`, `cuda:N` or `mps` is kept. `auto` becomes cuda or mps where both the machine and
        the installed torch have it, and otherwise cpu.

    Examples
    --------
    >>> model.to(clingate.choose_device("auto"))
    """
    if checked_device(name) != "auto":
        return name
    if _torch_has_cuda() and _cuda_devices() > 0:
        return "cuda"
    return "mps" if sys.platform == "darwin" and platform.machine() == "arm64" else "cpu"


def visible_gpus() -> list[str]:
    """List the GPUs as CUDA_VISIBLE_DEVICES names them. CUDA ignores all from a -1 on."""
    if VISIBLE_GPUS not in os.environ:
        return [str(number) for number in range(_cuda_devices())]
    names = (name.strip() for name in os.environ[VISIBLE_GPUS].split(","))
    return list(itertools.takewhile(lambda name: name and not name.startswith("-"), names))


def _torch_has_cuda() -> bool:
    spec = importlib.util.find_spec("torch")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("lib/*torch_cuda.*")))


def _cuda_devices() -> int:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value
