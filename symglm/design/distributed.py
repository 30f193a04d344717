"""Chunks that are the partitions of a Dask collection. The work goes to them, and only its results come back."""

import operator
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import accumulate
from typing import Any

import dask
import numpy as np

from symglm.design import threads
from symglm.design.block import Result
from symglm.design.streamed import Chunks
from symglm.errors import SymglmError

_FAN_IN = 16  # results that one task adds up
_WINDOW = 256  # partitions whose results `map` holds at once


class DaskChunks(Chunks):
    """Each of `parts` is some delayed pieces of the same rows, and `open_part(*pieces, first row)` makes their chunk.

    `owners` are their collections, without which the workers would forget persisted data.

    They run on the user's `distributed` client if there is one, and otherwise on Dask's local scheduler.
    """

    def __init__(
        self, parts: Sequence[Sequence[Any]], open_part: Callable[..., Any], lengths: Sequence[int] | None, owners: Any
    ) -> None:
        self._parts, self._open_part, self._owners = parts, open_part, owners
        self._starts: list[int] = []
        if lengths is not None:
            self._set_lengths(lengths)

    def map(self, work: Callable[[Any], Result]) -> Iterator[Result]:
        tasks = self._tasks(work, self._known_starts())
        for first in range(0, len(tasks), _WINDOW):
            results = _compute(*tasks[first : first + _WINDOW])
            self.report(self._starts[first + len(results)])
            yield from map(_unless_error, results)

    def total(self, work: Callable[[Any], Result], add: Callable[[Result, Result], Result] = operator.add) -> Result:
        (result,) = _compute(_tree(self._tasks(work, self._known_starts()), add))
        self.report(self._starts[-1])
        return _unless_error(result)

    def survey(self, work: Callable[[Any], Result]) -> Result:
        if self._starts:
            return self.total(work)
        result, lengths = _compute(_tree(self._tasks(work, [0] * len(self._parts)), operator.add), self._lengths())
        self._set_lengths(lengths)
        self.report(self._starts[-1])
        # The error names a row within its partition. Now that the lengths are known, it can name the user's.
        return self.total(work) if isinstance(result, SymglmError) else result

    def _lengths(self) -> list[Any]:
        return [dask.delayed(len)(part[0]) for part in self._parts]

    def _set_lengths(self, lengths: Sequence[int]) -> None:
        self._starts = list(accumulate(lengths, initial=0))
        self.n_rows = self._starts[-1]

    def _known_starts(self) -> list[int]:
        if not self._starts:
            self.passes += 1
            self._set_lengths(_compute(*self._lengths()))
        return self._starts[:-1]

    def _tasks(self, work: Callable[[Any], Any], starts: Sequence[int]) -> list[Any]:
        self.passes += 1
        self.report(0)
        # One node of the graph, so that the work is serialised once and not for each partition.
        job = dask.delayed(_Job(self._open_part, work), name=f"symglm-job-{uuid.uuid4().hex}", traverse=False)
        run = dask.delayed(_run, pure=False)
        return [run(job, *part, start) for part, start in zip(self._parts, starts, strict=True)]


class _Job:
    """Opaque to Dask, which would otherwise look inside for tasks."""

    def __init__(self, open_part: Callable[..., Any], work: Callable[[Any], Any]) -> None:
        self.open_part, self.work = open_part, work


def _run(job: _Job, *arguments: Any) -> Any:
    # Bad data come back as a value, so that the first bad row is the one reported and no worker logs a crash.
    try:
        with threads.limit(1), threads.single_blas, _spare_heap():
            return job.work(job.open_part(*arguments))
    except SymglmError as error:
        return error


@contextmanager
def _spare_heap() -> Iterator[None]:
    """Keep 24 MB free inside the heap for the blocks' temporaries.

    Dask sets MALLOC_TRIM_THRESHOLD_ on its workers, under which glibc maps each array of over 128 kB afresh unless
    there is such a gap, and the page faults cost more than the arithmetic.
    """
    pieces = [np.empty(120_000, np.uint8) for _ in range(200)]
    del pieces[:-1]
    yield


def _add(add: Callable[[Any, Any], Any], *results: Any) -> Any:
    try:
        return reduce(add, map(_unless_error, results))
    except SymglmError as error:
        return error


def _tree(tasks: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    combine = dask.delayed(_add, pure=False)
    while len(tasks) > 1:
        tasks = [combine(add, *tasks[first : first + _FAN_IN]) for first in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def _compute(*tasks: Any) -> tuple[Any, ...]:
    return dask.compute(*tasks, optimize_graph=False)


def _unless_error(result: Any) -> Any:
    if isinstance(result, SymglmError):
        raise result
    return result
