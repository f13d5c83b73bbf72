"""Calling an application on many items at once, each with a time limit and retries."""

from __future__ import annotations

import asyncio
import contextvars
import ctypes
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from clingate.core.record import ConfigModel
from clingate.measure.metric import LEAST_SCORED
from clingate.measure.task import Progress

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_LEAST_TRIED = 20
_PROGRESS_STEPS = 10


class Limits(ConfigModel):
    """How many calls run at once, the seconds that each may take, and how often a failed one is repeated."""

    concurrency: int = Field(default=8, ge=1, le=512)
    timeout: float = Field(default=300, gt=0)
    retries: int = Field(default=2, ge=0, le=20)


@dataclass(frozen=True)
class Failure:
    """Why a call gave nothing, in clingate's own words. One that is `transient` is tried again."""

    reason: str
    transient: bool = True
    pause: float = 0


TIMED_OUT = Failure("the application took too long")


def call_all(
    function: Callable[[Any], object],
    items: Sequence[dict[str, str]],
    limits: Limits,
    log: Callable[[BaseException], object],
    progress: Progress,
) -> list[object]:
    """Give each item's result, or its Failure. `log` gets what the function raises."""
    results: list[object] = [Failure("not sent, as every earlier call had failed")] * len(items)
    # So many failures block whatever the rest would give.
    hopeless = max(_LEAST_TRIED, len(items) * (1 - LEAST_SCORED) + 1)
    done = failed = 0

    async def work(waiting: Iterator[int]) -> None:
        nonlocal done, failed
        while not failed == done >= hopeless and (at := next(waiting, None)) is not None:
            results[at] = await _with_retries(function, items[at], limits, log)
            done, failed = done + 1, failed + isinstance(results[at], Failure)
            if done % max(len(items) // _PROGRESS_STEPS, 1) == 0:
                progress(f"calling the application, {done / len(items):.0%} done")

    loop, waiting = Future[asyncio.Task[Any] | None](), iter(range(len(items)))

    async def everything() -> None:
        loop.set_result(asyncio.current_task())
        await asyncio.gather(*(work(waiting) for _ in range(limits.concurrency)))

    # A thread of its own, since the caller's may be running a loop, as a notebook's is.
    _, finished = _in_thread(lambda: asyncio.run(everything()))
    try:
        finished.result()
    except KeyboardInterrupt:
        if task := loop.result():
            task.get_loop().call_soon_threadsafe(task.cancel)
        finished.exception()
        raise
    return results


async def _with_retries(
    function: Callable[[Any], object],
    item: dict[str, str],
    limits: Limits,
    log: Callable[[BaseException], object],
) -> object:
    for attempt in range(limits.retries + 1):
        try:
            async with asyncio.timeout(limits.timeout) as deadline:
                # A copy, so that a retry does not see what the last try changed.
                result = await _call(function, dict(item))
        except (Exception, SystemExit) as error:
            log(error)
            # Its text could quote the item.
            result = (
                TIMED_OUT if deadline.expired() else Failure(f"the application raised {type(error).__name__}")
            )
        if result is None:
            result = Failure("the application returned None", transient=False)
        if not (isinstance(result, Failure) and result.transient) or attempt == limits.retries:
            break
        await asyncio.sleep(min(max(_FIRST_PAUSE * 2**attempt, result.pause), _LONGEST_PAUSE))
    return result


async def _call(function: Callable[[Any], object], item: dict[str, str]) -> object:
    if inspect.iscoroutinefunction(function):
        return await function(item)
    thread, future = _in_thread(lambda: function(item))
    try:
        result = await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        # Left running, it could print a patient's text after the run has stopped keeping that private.
        if thread.is_alive() and thread.ident is not None:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
            )
        raise
    return await result if inspect.isawaitable(result) else result


def _in_thread(work: Callable[[], object]) -> tuple[threading.Thread, Future[object]]:
    """Start a daemon thread, since a call that hangs would keep a pool's from ever exiting."""
    future = Future[object]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        with suppress(SystemExit):
            try:
                result = work()
            except BaseException as error:
                # An awaited future cannot carry these.
                fatal = isinstance(error, StopIteration | SystemExit)
                future.set_exception(RuntimeError(repr(error)) if fatal else error)
            else:
                future.set_result(result)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    return thread, future
