"""A model matrix whose categorical columns stay codes.

Sums over codes go through SciPy's sparse products, which let other threads run; `numpy.bincount` does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symglm.design.block import Rows
from symglm.design.dense import DenseMatrix
from symglm.kernels.contract import Array


@dataclass(frozen=True)
class Coded:
    """Row i has values[i], or 1, in column codes[i]. The code `width` stands for no column, as for a baseline."""

    codes: NDArray[np.integer[Any]]
    width: int
    values: Array | None = None


@dataclass(frozen=True)
class Placement:
    """Where columns stand in the matrix. Each factor has a cell for each of its columns, and a last one for none."""

    width: int
    plain: NDArray[np.intp]  # the columns that are not coded
    factors: tuple[slice, ...]  # each factor's columns
    starts: tuple[int, ...]  # each factor's first cell, and then the number of cells
    cell_columns: NDArray[np.intp]  # `width` for none


@dataclass
class CodedMatrix:
    numeric: Sequence[Array]  # each (columns, n); they may be the user's own, and are joined only a block at a time
    cells: NDArray[np.integer[Any]]  # (n, factors)
    values: Array | None  # likewise; None for ones
    placement: Placement
    _coded: Any = None
    _dense: DenseMatrix | None = None

    @classmethod
    def of(cls, parts: Sequence[Coded | Array], intercept: bool) -> "CodedMatrix":
        """The parts side by side, after the intercept. One that is not coded has the shape (columns, n)."""
        plain, factors, coded, numeric, width = [0] * intercept, [], [], [], int(intercept)
        for part in parts:
            if isinstance(part, Coded):
                coded.append(part)
                factors.append(slice(width, width := width + part.width))
            else:
                numeric.append(part)
                plain += range(width, width := width + len(part))
        starts = tuple(accumulate((part.width + 1 for part in coded), initial=0))
        cell_columns = np.array([j for columns in factors for j in (*range(columns.start, columns.stop), width)])
        n_rows = len(coded[0].codes)
        cells = np.empty((n_rows, len(coded)), np.min_scalar_type(starts[-1]))
        values = None if all(part.values is None for part in coded) else np.ones(cells.shape)
        for j, part in enumerate(coded):
            np.add(part.codes, starts[j], out=cells[:, j], dtype=cells.dtype, casting="unsafe")
            if values is not None and part.values is not None:
                values[:, j] = part.values
        ones = np.broadcast_to(1.0, (int(intercept), n_rows))
        placement = Placement(width, np.array(plain, np.intp), tuple(factors), starts, cell_columns)
        return cls([ones, *numeric], cells, values, placement)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), self.placement.width

    @property
    def row_size(self) -> float:
        return len(self.placement.plain) + self.cells.shape[1]

    @property
    def gram_cost(self) -> float:
        coded, plain = self.cells.shape[1], len(self.placement.plain)
        return 1 + plain / 50 + coded * (coded + plain / 2) / (2 * coded + plain / 2 + 6)

    def take(self, rows: Rows) -> "CodedMatrix":
        values = None if self.values is None else self.values[rows]
        return CodedMatrix([part[:, rows] for part in self.numeric], self.cells[rows], values, self.placement)

    @property
    def dense(self) -> DenseMatrix:
        """The columns that are not coded."""
        if self._dense is None:
            self._dense = DenseMatrix(np.concatenate(self.numeric).T, False)
        return self._dense

    def _by_cell(self) -> Any:
        """The coded part as a sparse array with a column for each cell."""
        if self._coded is None:
            values = np.ones(self.cells.shape) if self.values is None else self.values
            self._coded = _with_rows_of(values, self.cells, self.placement.starts[-1])
        return self._coded

    def _by_column(self, plain: Array, by_cell: Array) -> Array:
        joined = np.empty((*plain.shape[:-1], self.placement.width + 1))
        joined[..., self.placement.plain], joined[..., self.placement.cell_columns] = plain, by_cell
        return joined[..., :-1]

    def times(self, coef: Array) -> Array:
        effects = np.concatenate([coef.T, np.zeros((1, len(coef)))])[self.placement.cell_columns]
        z = self.dense.times(coef[:, self.placement.plain])
        z += (self._by_cell() @ effects).T
        return z

    def transposed_times(self, values: Array) -> Array:
        return self._by_column(self.dense.transposed_times(values), (self._by_cell().T @ values.T).T)

    def gram_diagonal(self, weights: Array) -> Array:
        squares = self._by_cell()
        if self.values is not None:
            squares = _with_rows_of(self.values**2, self.cells, self.placement.starts[-1])
        return self._by_column(self.dense.gram_diagonal(weights), squares.T @ weights)

    def gram(self, weights: Array, rough: bool = False) -> Array:
        plain, factors, starts = self.placement.plain, self.placement.factors, self.placement.starts
        gram = np.diag(self.gram_diagonal(weights))
        mixed = self._by_cell().T @ np.multiply(self.dense.X, weights[:, None], order="C")
        gram[plain] = self._by_column(self.dense.gram(weights, rough), mixed.T)
        gram[:, plain] = gram[plain].T
        cells = self.cells.T.astype(_index_type(starts[-1] ** 2), order="C")
        weighted = np.multiply(np.ones((len(cells), 1)) if self.values is None else self.values.T, weights, order="C")
        for j in range(1, len(factors)):
            # This factor's table against all the earlier ones, in one product.
            pairs = cells[:j] + (cells[j] - starts[j]) * starts[j]
            terms = weighted[:j] if self.values is None else weighted[:j] * self.values[:, j]
            row = _with_rows_of(terms.reshape(1, -1), pairs.reshape(1, -1), (starts[j + 1] - starts[j]) * starts[j])
            tables = row.toarray().reshape(-1, starts[j])
            for i in range(j):
                gram[factors[j], factors[i]] = table = tables[:-1, starts[i] : starts[i + 1] - 1]
                gram[factors[i], factors[j]] = table.T
        return gram

    def to_array(self) -> Array:
        array = np.zeros((len(self.cells), self.placement.width + 1), order="F")
        array[:, self.placement.plain] = self.dense.X
        rows = np.arange(len(array))[:, None]
        array[rows, self.placement.cell_columns.take(self.cells)] = 1 if self.values is None else self.values
        return array[:, :-1]

    def packed(self) -> DenseMatrix:
        return DenseMatrix(self.to_array(), False)

    def to_sparse(self) -> Any:
        from scipy import sparse

        columns = np.concatenate([self.placement.plain, self.placement.cell_columns])
        joined = sparse.hstack([self.dense.to_sparse(), self._by_cell()], format="csr")
        return joined[:, np.argsort(columns)[: self.placement.width]]


def _index_type(largest: int) -> type[np.signedinteger[Any]]:
    return np.int32 if largest < 2**31 else np.int64


def _with_rows_of(values: Array, columns: NDArray[np.integer[Any]], width: int) -> Any:
    """A sparse array with as many entries in each row as `values` has."""
    from symglm.design.sparse import compressed_rows

    index = _index_type(max(values.size, width))
    starts = np.arange(len(values) + 1, dtype=index) * values.shape[1]
    return compressed_rows(values.ravel(), columns.astype(index, copy=False).ravel(), starts, width)
