"""A design whose rows are all in memory."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symglm.design import threads
from symglm.design.block import Block, Layout, Matrix, Result
from symglm.design.coded import CodedMatrix
from symglm.design.dense import DenseMatrix

# A block should stay in cache from its predictors to its gradient, yet dwarf the cost of the calls that work on it.
_BLOCK_ENTRIES = 400_000
_BLOCK_ROWS = (2048, 32_768)
# Blocks are added up in runs that do not depend on the number of threads, so neither does the result.
_RUNS = 32
_PACKED_ENTRIES = 150_000


def add_up(results: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return reduce(lambda total, part: tuple(map(operator.add, total, part)), results)


class MemoryDesign:
    in_memory = True

    def __init__(self, block: Block, layout: Layout) -> None:
        self.whole, self.layout = block, layout
        self.n_rows = self.n_obs = len(block)
        self.total_weight = float(self.n_rows)
        self.per_row = frozenset(block.fixed)
        if block.weights is not None:
            self.n_obs, self.total_weight = int(np.count_nonzero(block.weights)), float(block.weights.sum())
        self._step = _BLOCK_ROWS[0]
        if self.n_rows > self._step:
            row_size = sum(matrix.row_size for matrix in block.matrices) + len(layout.predictors) ** 2
            fitting = min(max(_BLOCK_ENTRIES / row_size, _BLOCK_ROWS[0]), _BLOCK_ROWS[1])
            blocks = 1 if self.n_rows < 1.5 * fitting else 2 * round(self.n_rows / fitting / 2)  # even, to share well
            self._step = -(-self.n_rows // blocks)

    def _block(self, start: int) -> Block:
        return self.whole.take(slice(start, start + self._step))

    def sum(self, work: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        if self.n_obs == self.n_rows <= self._step:
            return work(self.whole)

        def run(starts: range) -> tuple[Any, ...]:
            blocks: Iterable[Block] = map(self._block, starts)
            if self.n_obs < self.n_rows:
                blocks = filter(len, map(_without_zero_weights, blocks))
            results = map(work, blocks)
            first = next(results, ())
            return first and reduce(lambda total, part: add_up((total, part)), results, first)

        starts = range(0, self.n_rows, self._step)
        length = -(-len(starts) // _RUNS)
        runs = [starts[index : index + length] for index in range(0, len(starts), length)]
        return run(starts) if len(runs) == 1 else add_up(filter(None, threads.in_order(run, runs)))

    def map(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        if self.n_rows <= self._step:
            return iter([work(self.whole)])
        return threads.in_order(lambda start: work(self._block(start)), range(0, self.n_rows, self._step))

    def sample(self, size: int) -> "MemoryDesign":
        if size >= self.n_obs:
            return MemoryDesign(_without_zero_weights(self.whole), self.layout)
        rows = _spread_rows(self.n_obs, size)
        if self.whole.weights is not None and self.n_obs < self.n_rows:
            rows = np.flatnonzero(self.whole.weights)[rows]
        return MemoryDesign(self.whole.take(rows), self.layout)

    def derived(self, change: Callable[[Block], Block], layout: Layout) -> "MemoryDesign":
        return MemoryDesign(change(self.whole), layout)

    def packed(self) -> "MemoryDesign":
        """For many passes over few rows, a dense copy is quicker than the user's own layout."""
        matrices: Sequence[Any] = self.whole.matrices
        for matrix in matrices:
            rows, width = matrix.shape
            worthwhile = width <= 4 * matrix.row_size or rows * width * width <= _PACKED_ENTRIES
            if not (hasattr(matrix, "packed") and rows * width <= _PACKED_ENTRIES and worthwhile):
                return self
        block = self.whole.with_matrices([matrix.packed() for matrix in matrices])
        return MemoryDesign(_without_zero_weights(block) if self.n_obs < self.n_rows else block, self.layout)


@lru_cache(maxsize=4)
def _spread_rows(n_rows: int, size: int) -> NDArray[np.intp]:
    """One row from each of `size` stretches: sorted rows are covered evenly, and periodic ones do not alias."""
    edges = np.arange(size + 1) * n_rows // size
    return edges[:-1] + (np.random.default_rng(0).random(size) * np.diff(edges)).astype(np.intp)


def _without_zero_weights(block: Block) -> Block:
    return block if block.weights is None or block.weights.all() else block.take(np.flatnonzero(block.weights))


def concatenate(blocks: Sequence[Block]) -> Block:
    """One block of the rows of several that are coded alike."""
    first = blocks[0]
    return Block(
        tuple(map(_stack_matrices, zip(*(block.matrices for block in blocks), strict=True))),
        _stack([block.y for block in blocks]),
        np.concatenate([np.asarray(block.rows, dtype=np.intp) for block in blocks]),
        _stack([block.weights for block in blocks]),
        _stack([block.offset for block in blocks]),
        {name: _stack([block.fixed[name] for block in blocks]) for name in first.fixed},
        _stack([block.dispersion for block in blocks]),
        {name: _stack([block.extra[name] for block in blocks]) for name in first.extra},
    )


def _stack(pieces: Sequence[NDArray[Any] | None], axis: int = -1) -> Any:
    return None if pieces[0] is None else np.concatenate(pieces, axis)  # type: ignore[arg-type]


def _stack_matrices(pieces: Sequence[Any]) -> Matrix:
    first = pieces[0]
    if isinstance(first, CodedMatrix):
        numeric = [_stack(parts) for parts in zip(*(matrix.numeric for matrix in pieces), strict=True)]
        cells, values = _stack([matrix.cells for matrix in pieces], 0), _stack([matrix.values for matrix in pieces], 0)
        return CodedMatrix(numeric, cells, values, first.placement)
    if isinstance(first, DenseMatrix):
        return DenseMatrix(np.concatenate([matrix.X for matrix in pieces]), first.intercept)
    from scipy import sparse

    from symglm.design.sparse import SparseMatrix

    return SparseMatrix(sparse.vstack([matrix.to_sparse() for matrix in pieces], format="csr"), False)
