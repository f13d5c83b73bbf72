"""The metrics of time and memory, and how both are measured."""

from __future__ import annotations

import ctypes
import gc
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from clingate.measure.metric import Metric

TRAINING_SECONDS = Metric(
    name="training_seconds",
    label="training seconds",
    dimension="efficiency",
    better="lower",
    bounds=(0, math.inf),
    meaning="Seconds to train one model.",
)
LATENCY_MS = Metric(
    name="latency_ms",
    label="latency (ms)",
    dimension="efficiency",
    better="lower",
    bounds=(0, math.inf),
    meaning="The median milliseconds for one patient or query, input preparation included, after a warm-up.",
)
PEAK_MEMORY_MB = Metric(
    name="peak_memory_mb",
    label="peak memory (MB)",
    dimension="efficiency",
    better="lower",
    bounds=(0, math.inf),
    meaning="The most memory that training, or running a language model, added: megabytes on host and GPU.",
)


_SAMPLE_SECONDS = 0.01
_WARM_UP_CALLS = 3
_Item = TypeVar("_Item")


@dataclass
class Cost:
    """The time and the memory that a piece of work took."""

    seconds: float = 0.0
    added_bytes: int = 0


@contextmanager
def measured() -> Iterator[Cost]:
    """Measure wall time and the greatest rise in resident memory. Both are filled in when the block ends."""
    import psutil

    _return_free_memory()
    cost, process, finished = Cost(), psutil.Process(), threading.Event()
    before = process.memory_info().rss

    def sample() -> None:
        cost.added_bytes = max(cost.added_bytes, process.memory_info().rss - before)

    def watch() -> None:
        while not finished.wait(_SAMPLE_SECONDS):
            sample()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        finished.set()
        watcher.join()
        sample()


def latencies_ms(call: Callable[[_Item], object], items: Sequence[_Item]) -> list[float]:
    """Time one call for each item, after a warm-up on the first."""
    times = []
    for item in [*list(items[:1]) * _WARM_UP_CALLS, *items]:
        start = time.perf_counter()
        call(item)
        times.append(1000 * (time.perf_counter() - start))
    return times[_WARM_UP_CALLS:]


def _return_free_memory() -> None:
    """Hand free memory back, or work that reuses an earlier model's would seem to need none."""
    gc.collect(1)
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
