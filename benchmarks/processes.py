"""The wall time and peak memory of a command."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil


def cost_of(
    command: list[str], folder: Path, store: Path, statuses: tuple[int, ...] = (0,)
) -> tuple[float, float]:
    """Seconds, and the greatest resident megabytes seen in samples 20 ms apart."""
    environment = os.environ | {"CLINGATE_STORE": str(store)}
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode not in statuses:
        raise RuntimeError(f"{command} ended with status {process.returncode}")
    return time.perf_counter() - start, peak / 1e6
