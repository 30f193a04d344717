"""A design whose rows are read and coded anew, a chunk at a time, on every pass."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from symglm.design.block import Block, Layout, Result
from symglm.design.memory import MemoryDesign, add_up, concatenate

# Told the number of the pass, from 1, the rows that it has read, and how many there are if that is known yet.
Progress = Callable[[int, int, int | None], None]

_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_SAMPLE_ROWS = 200_000
_SAMPLE_ENTRIES = 4_000_000


@contextmanager
def reporting(progress: Progress | None) -> Iterator[None]:
    """Tell `progress` of every pass over streamed or distributed rows that runs inside the block."""
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)


class Chunks(ABC):
    """The user's rows in consecutive pieces, each of which knows its position."""

    passes = 0
    n_rows: int | None = None  # known after the first pass

    @abstractmethod
    def map(self, work: Callable[[Any], Result]) -> Iterator[Result]:
        """One pass, with the results in order."""

    def total(self, work: Callable[[Any], Result], add: Callable[[Result, Result], Result] = operator.add) -> Result:
        """One pass, with the results added in a fixed order."""
        return reduce(add, self.map(work))

    def survey(self, work: Callable[[Any], Result]) -> Result:
        """`total`, for work that needs the rows' positions only to word an error."""
        return self.total(work)

    def report(self, rows_read: int) -> None:
        if (progress := _progress.get()) is not None:
            progress(self.passes, rows_read, self.n_rows)


@dataclass(frozen=True)
class _Census:
    n_rows: int
    n_obs: int
    total_weight: float
    per_row: frozenset[str]
    sampled: list[Block]

    def __add__(self, other: "_Census") -> "_Census":
        return _Census(
            self.n_rows + other.n_rows,
            self.n_obs + other.n_obs,
            self.total_weight + other.total_weight,
            self.per_row | other.per_row,
            self.sampled + other.sampled,
        )


class _Rows:
    """What a design shares with those derived from it."""

    def __init__(self, chunks: Chunks, encode: Callable[[Any], Block], layout: Layout, n_obs: int | None) -> None:
        self.chunks, self.encode, self.layout, self.expected = chunks, encode, layout, n_obs

    @cached_property
    def census(self) -> _Census:
        """One pass that checks and counts the rows, and keeps a sample of a size that any machine holds."""
        if self.expected is None:
            self.expected = self._count(1, 0).n_obs
        return self._count(self.expected, None)

    def sample(self, size: int) -> Block:
        census = self.census
        if sum(map(len, census.sampled)) < 0.9 * min(size, census.n_obs) and size > _SAMPLE_ROWS:
            census = self._count(census.n_obs, size)
        if len(census.sampled) > 1:
            census.sampled[:] = [concatenate(census.sampled)]
        return MemoryDesign(census.sampled[0], self.layout).sample(size).whole

    def _count(self, n_obs: int, size: int | None) -> _Census:
        return self.chunks.total(partial(_count_chunk, self.encode, self.layout, n_obs, size))


class StreamedDesign:
    """`encode` turns a chunk into a checked Block. Knowing `n_obs` beforehand saves a pass."""

    in_memory = False
    n_rows: int
    n_obs: int
    total_weight: float
    per_row: frozenset[str]

    def __init__(
        self, chunks: Chunks, encode: Callable[[Any], Block], layout: Layout, n_obs: int | None = None
    ) -> None:
        self.layout = layout
        self._rows = _Rows(chunks, encode, layout, n_obs)
        self._changes: tuple[Callable[[Block], Block], ...] = ()

    @property
    def passes(self) -> int:
        """How often the data have been read, for this design or for those derived from it."""
        return self._rows.chunks.passes

    def __getattr__(self, name: str) -> Any:
        # Counting takes a pass, which prediction does without.
        if name not in StreamedDesign.__annotations__:
            raise AttributeError(name)
        return getattr(self._rows.census, name)

    def sum(self, work: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        return self._rows.chunks.total(partial(_sum_chunk, self._opener(), work), _add_sums)

    def map(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        for results in self._rows.chunks.map(partial(_map_chunk, self._opener(), work)):
            yield from results

    def sample(self, size: int) -> MemoryDesign:
        return MemoryDesign(_changed(self._changes, self._rows.sample(size)), self.layout)

    def derived(self, change: Callable[[Block], Block], layout: Layout) -> "StreamedDesign":
        derived = StreamedDesign(self._rows.chunks, self._rows.encode, layout)
        derived._rows, derived._changes = self._rows, (*self._changes, change)
        return derived

    def reread(self, chunks: Chunks, encode: Callable[[Any], Block]) -> "StreamedDesign":
        """The same rows, read with more in each block's `extra`. They need no new count, and the sample lacks it."""
        design = StreamedDesign(chunks, encode, self.layout)
        design._rows.census = self._rows.census
        return design

    def _opener(self) -> Callable[[Any], MemoryDesign]:
        return partial(_open_chunk, self._rows.encode, self._changes, self.layout)


def _changed(changes: tuple[Callable[[Block], Block], ...], block: Block) -> Block:
    return reduce(lambda changed, change: change(changed), changes, block)


def _open_chunk(encode: Callable[[Any], Block], changes: tuple[Any, ...], layout: Layout, chunk: Any) -> MemoryDesign:
    return MemoryDesign(_changed(changes, encode(chunk)), layout)


def _sum_chunk(opener: Callable[[Any], MemoryDesign], work: Callable[[Block], Any], chunk: Any) -> tuple[Any, ...]:
    design = opener(chunk)
    return design.sum(work) if design.n_obs else ()


def _add_sums(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return add_up((first, second)) if first and second else first or second


def _map_chunk(opener: Callable[[Any], MemoryDesign], work: Callable[[Block], Result], chunk: Any) -> list[Result]:
    design = opener(chunk)
    return list(design.map(work)) if design.n_rows else []


def _count_chunk(encode: Callable[[Any], Block], layout: Layout, n_obs: int, size: int | None, chunk: Any) -> _Census:
    design = MemoryDesign(encode(chunk), layout)
    if size is None:
        row_size = sum(matrix.row_size for matrix in design.whole.matrices)
        size = min(_SAMPLE_ROWS, max(int(_SAMPLE_ENTRIES / max(row_size, 1)), 10_000))
    share = int(np.ceil(size * design.n_obs / n_obs))
    # Chosen by position, the rows are copies that keep no chunk alive.
    sampled = [design.sample(share).whole.take(np.arange(min(share, design.n_obs)))] if share else []
    return _Census(design.n_rows, design.n_obs, design.total_weight, design.per_row, sampled)
