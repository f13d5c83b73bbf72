"""Choosing a device by name, without importing torch."""

import ctypes
import importlib.util
import itertools
import os
import platform
import re
import sys
from pathlib import Path
from typing import NamedTuple

from clingate.core.errors import InputError, suggest

DEVICES = ("auto", "cpu", "cuda", "mps")
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
# Compute capabilities. CUDA 13 runs on nothing before Turing.
_TURING, _AMPERE = (7, 5), (8, 0)
# Members of the driver's CUdevice_attribute.
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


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
        the installed torch have it, and otherwise cpu. A driver or a GPU too old for torch counts as none.

    Examples
    --------
    >>> model.to(clingate.choose_device("auto"))
    """
    if checked_device(name) != "auto":
        return name
    if _torch_can_use_cuda():
        return "cuda"
    return "mps" if sys.platform == "darwin" and platform.machine() == "arm64" else "cpu"


def visible_gpus() -> list[str]:
    """List the GPUs as CUDA_VISIBLE_DEVICES names them. CUDA ignores all from a -1 on."""
    if VISIBLE_GPUS not in os.environ:
        return [str(number) for number in range(_driver().gpus)]
    names = (name.strip() for name in os.environ[VISIBLE_GPUS].split(","))
    return list(itertools.takewhile(lambda name: name and not name.startswith("-"), names))


def lacks_bf16() -> bool:
    """Whether the first GPU is older than Ampere, as a T4 is, and so has no bfloat16 arithmetic."""
    driver = _driver()
    return driver.gpus > 0 and driver.capability < _AMPERE


class _Driver(NamedTuple):
    """The number of GPUs, the latest major version of CUDA that runs, and the first GPU's capability."""

    gpus: int = 0
    cuda: int = 0
    capability: tuple[int, int] = (0, 0)


def _torch_can_use_cuda() -> bool:
    """Whether the driver and the GPU are new enough for torch's CUDA. Any minor version will do."""
    built_for = _cuda_of_torch()
    if built_for is None:
        return False
    driver = _driver()
    dropped = built_for >= 13 and driver.capability < _TURING
    return driver.gpus > 0 and driver.cuda >= built_for and not dropped


def _cuda_of_torch() -> int | None:
    """Read the major version of CUDA that torch was built for, if any."""
    spec = importlib.util.find_spec("torch")
    if not (spec and spec.origin and (path := Path(spec.origin).with_name("version.py")).is_file()):
        return None
    stated = re.search(r"^cuda\b.*= *['\"](\d+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return int(stated[1]) if stated else None


def _driver() -> _Driver:
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return _Driver()
    count, version, first, major, minor = (ctypes.c_int(0) for _ in range(5))
    failed = (
        library.cuInit(0)
        or library.cuDeviceGetCount(ctypes.pointer(count))
        or library.cuDriverGetVersion(ctypes.pointer(version))
        or library.cuDeviceGet(ctypes.pointer(first), 0)
        or library.cuDeviceGetAttribute(ctypes.pointer(major), _CAPABILITY_MAJOR, first)
        or library.cuDeviceGetAttribute(ctypes.pointer(minor), _CAPABILITY_MINOR, first)
    )
    return _Driver() if failed else _Driver(count.value, version.value // 1000, (major.value, minor.value))
