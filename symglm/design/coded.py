"""A model matrix whose categorical columns stay codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from symglm.design.block import Rows
from symglm.design.dense import DenseMatrix
from symglm.kernels.contract import Array

# With weights it gives floats, which NumPy's stubs do not say.
_totals = cast(Callable[..., Array], np.bincount)


@dataclass(frozen=True)
class Intercept:
    width: int = 1


@dataclass(frozen=True)
class Numeric:
    values: Array  # (columns, n)

    @property
    def width(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Coded:
    """Row i has values[i], or 1, in column codes[i]. The code `width` stands for no column, as for a baseline."""

    codes: NDArray[np.integer[Any]]
    width: int
    values: Array | None = None

    def scaled(self, weights: Array) -> Array:
        return weights if self.values is None else weights * self.values

    def sums(self, weights: Array) -> Array:
        return _totals(self.codes, self.scaled(weights), self.width + 1)[:-1]

    def cross(self, other: "Coded", weights: Array) -> Array:
        cells = np.multiply(self.codes, other.width + 1, dtype=np.intp)
        cells += other.codes
        table = _totals(cells, other.scaled(self.scaled(weights)), (self.width + 1) * (other.width + 1))
        return table.reshape(self.width + 1, -1)[:-1, :-1]


Part = Intercept | Numeric | Coded


class CodedMatrix:
    """`parts` stand side by side, in column order."""

    def __init__(self, n_rows: int, parts: Sequence[Part]) -> None:
        self.parts = tuple(parts)
        ends = list(accumulate((part.width for part in self.parts), initial=0))
        self.shape = (n_rows, ends[-1])
        placed = [(slice(start, stop), part) for start, stop, part in zip(ends, ends[1:], self.parts, strict=False)]
        self._coded = [(columns, part) for columns, part in placed if isinstance(part, Coded)]
        self._plain = [(columns, part) for columns, part in placed if not isinstance(part, Coded)]
        self._plain_columns = [j for columns, _ in self._plain for j in range(columns.start, columns.stop)]
        self._stacked: DenseMatrix | None = None

    @property
    def row_size(self) -> float:
        return len(self._plain_columns) + len(self._coded)

    @property
    def gram_cost(self) -> float:
        coded, plain = len(self._coded), len(self._plain_columns)
        return 1 + plain / 50 + coded * (coded / 2 + plain) / (2 * coded + plain / 4 + 4)

    def take(self, rows: Rows) -> "CodedMatrix":
        def cut(part: Part) -> Part:
            if isinstance(part, Coded):
                # `take` and `bincount` would each widen narrow codes again.
                codes = part.codes[rows].astype(np.intp, copy=False)
                return Coded(codes, part.width, None if part.values is None else part.values[rows])
            return Numeric(part.values[:, rows]) if isinstance(part, Numeric) else part

        n_rows = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        return CodedMatrix(n_rows, [cut(part) for part in self.parts])

    def _dense(self) -> DenseMatrix:
        """The columns that are not coded, in one array."""
        if self._stacked is None:
            ones = np.broadcast_to(1.0, (1, self.shape[0]))
            rows = [part.values if isinstance(part, Numeric) else ones for _, part in self._plain]
            self._stacked = DenseMatrix(np.concatenate([ones[:0], *rows]).T, False)
        return self._stacked

    def times(self, coef: Array) -> Array:
        z = self._dense().times(coef[:, self._plain_columns])
        for columns, part in self._coded:
            effects = np.zeros((len(coef), part.width + 1))
            effects[:, :-1] = coef[:, columns]
            for row, effect in zip(z, effects, strict=True):
                row += part.scaled(effect.take(part.codes, mode="clip"))  # "clip" only skips the bounds check
        return z

    def transposed_times(self, values: Array) -> Array:
        sums = np.empty((len(values), self.shape[1]))
        sums[:, self._plain_columns] = self._dense().transposed_times(values)
        for columns, part in self._coded:
            for total, row in zip(sums, values, strict=True):
                total[columns] = part.sums(row)
        return sums

    def gram(self, weights: Array, rough: bool = False) -> Array:
        gram = np.zeros((self.shape[1], self.shape[1]))
        plain = self._plain_columns
        gram[np.ix_(plain, plain)] = self._dense().gram(weights, rough)
        weighted = self._dense().X.T * weights if self._coded else ()
        for position, (columns, part) in enumerate(self._coded):
            np.fill_diagonal(gram[columns, columns], part.sums(part.scaled(weights)))
            for j, column in zip(plain, weighted, strict=True):
                gram[j, columns] = gram[columns, j] = part.sums(column)
            for others, other in self._coded[:position]:
                gram[columns, others] = table = part.cross(other, weights)
                gram[others, columns] = table.T
        return gram

    def gram_diagonal(self, weights: Array) -> Array:
        diagonal = np.empty(self.shape[1])
        diagonal[self._plain_columns] = self._dense().gram_diagonal(weights)
        for columns, part in self._coded:
            diagonal[columns] = part.sums(part.scaled(weights))
        return diagonal

    def _coded_entries(self) -> list[tuple[Array, NDArray[np.intp], NDArray[np.intp]]]:
        entries = []
        for columns, part in self._coded:
            rows = np.flatnonzero(part.codes < part.width)
            values = np.ones(len(rows)) if part.values is None else part.values[rows]
            entries.append((values, rows, part.codes[rows].astype(np.intp) + columns.start))
        return entries

    def to_array(self) -> Array:
        array = np.zeros(self.shape, order="F")
        array[:, self._plain_columns] = self._dense().X
        for values, rows, columns in self._coded_entries():
            array[rows, columns] = values
        return array

    def packed(self) -> DenseMatrix:
        return DenseMatrix(self.to_array(), False)

    def to_sparse(self) -> Any:
        from scipy import sparse

        plain = sparse.coo_array(self._dense().X)
        entries = [(plain.data, plain.row, np.array(self._plain_columns, np.intp)[plain.col]), *self._coded_entries()]
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, columns)), shape=self.shape)
