"""Worker threads for blocks of rows, with BLAS held to one thread while they run."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def limit(threads: int | None) -> AbstractContextManager[None]:
    """Use this many threads inside the block; None leaves the choice as it is."""
    return _limited(threads) if threads else nullcontext()


@contextmanager
def _limited(threads: int) -> Iterator[None]:
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


def count() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.get() or available or 1


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (the controller sees only the libraries that are already loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SingleBlas:
    """BLAS's thread count belongs to the process, so the last of several concurrent fits restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limiter = _blas().limit(limits=1)
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders = max(self._holders - 1, 0)
            if not self._holders:
                self._limiter.restore_original_limits()

    def forget_holders(self) -> None:
        self._lock = threading.Lock()
        if self._holders:
            self._holders = 0
            self._limiter.restore_original_limits()


single_blas = _SingleBlas()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    # glibc keeps freed memory for reuse up to twice the largest piece that it has had back, if that was under 32 MiB.
    # Otherwise each block's temporaries come fresh from the system, and page faults take a fifth of the time.
    np.empty(31 << 20, np.uint8)
    # Work that itself asks for a sum does it alone.
    return ThreadPoolExecutor(threads, "symglm", initializer=lambda: _limit.set(1))


def _after_fork() -> None:
    _pool.cache_clear()
    single_blas.forget_holders()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def in_order(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`, on threads. Few results wait in memory, and an interruption cancels the rest.

    The caller's thread is one of them, since waking it for each result would cost more than a block's work.
    """
    threads = count()
    with single_blas:
        if threads == 1:
            yield from map(work, items)
            return
        futures: dict[int, Future[Result]] = {}
        own: dict[int, Result] = {}
        try:
            for turn in range(len(items)):
                for ahead in range(turn + len(futures) + len(own), min(turn + 3 * threads, len(items))):
                    futures[ahead] = _pool(threads - 1).submit(work, items[ahead])
                for index in list(futures):
                    if turn in own or futures[turn].done():
                        break
                    if futures[index].cancel():  # no worker has begun it
                        del futures[index]
                        own[index] = work(items[index])
                yield own.pop(turn) if turn in own else futures.pop(turn).result()
        finally:
            for future in futures.values():
                future.cancel()
