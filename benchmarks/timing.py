"""Timing that is fair to both sides."""

import time
from collections.abc import Callable


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time of several tries, which is the one least disturbed by the machine."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def against(ours: float, peer: float) -> str:
    return f"{ours:.3g} s against {peer:.4g} s: {peer / ours:,.1f} times faster"
