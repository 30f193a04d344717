"""Arrays, lists, numeric data frames and sparse matrices as a Design."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symglm.design.block import Block, Design, Layout, Matrix
from symglm.design.dense import DenseMatrix
from symglm.design.memory import MemoryDesign
from symglm.design.streamed import StreamedDesign
from symglm.errors import DataError
from symglm.kernels.contract import Info, Mask
from symglm.kernels.kernel import Kernel
from symglm.tables.coding import Coding, Encoded, carrying, require_rows
from symglm.tables.columns import (
    Column,
    Labels,
    Level,
    as_array,
    as_column,
    as_numbers,
    library_of,
    listed,
    number_spelled,
)
from symglm.tables.frames import as_frame, is_table
from symglm.tables.levels import both_seen
from symglm.tables.response import Response, classes_seen, join_response, response_kind, settle_response
from symglm.tables.sides import Constants, Extra, Side, bind_constants, counted_rows, extra_sides, sides_of
from symglm.tables.sources import is_path

if TYPE_CHECKING:
    from symglm.tables.partitions import DaskArrays


class ArrayRows(NamedTuple):
    """Rows `start` onward of the user's arrays, as they were given."""

    X: Any
    y: Any
    sides: Sequence[Side]
    start: int = 0

    def read_sides(self, n_rows: int) -> tuple[range, list[Side], Mask | None]:
        """The rows' positions, their sides, and which of them count."""
        rows = range(self.start, self.start + n_rows)
        sides = [side.read(None, n_rows) for side in self.sides]
        return rows, sides, counted_rows(sides, rows)


class ArrayCoding(Coding):
    """Columns as given, after an intercept if there is one. They have names if they came in a data frame."""

    def __init__(
        self, kernel: Kernel, response: Response, sides: Sequence[Side], columns: int | Sequence[str], intercept: bool
    ) -> None:
        super().__init__(kernel, response, sides)
        self.names = None if isinstance(columns, int) else tuple(columns)
        self.intercept = intercept
        named = _column_names(columns if isinstance(columns, int) else tuple(columns), intercept)
        predictors = response.predictors(kernel.info)
        self.width = len(named) - intercept
        self.layout = Layout(predictors, (named,) * len(predictors), (intercept,) * len(predictors), response.name)

    @property
    def terms(self) -> tuple[dict[str, list[int]], ...]:
        terms = {name: [position] for position, name in enumerate(self.layout.columns[0]) if position >= self.intercept}
        return (terms,) * len(self.layout.predictors)

    def encode_new(
        self,
        data: Any,
        *,
        offset: Any = None,
        fixed: Mapping[str, Any] | None = None,
        weights: Any = None,
        with_response: bool = False,
        extra: Extra = None,
        read_options: Any = None,
    ) -> Design:
        """`data` is X or files, or (X, y) `with_response`. X is not scanned for NaN, which shows in the predictors."""
        X, y = data if with_response else (data, None)
        if not with_response and (read_options or (type(X) is not np.ndarray and is_path(X))):
            from symglm.tables.table_coding import for_tables

            about = {"offset": offset, "fixed": fixed, "weights": weights, "extra": extra, "read_options": read_options}
            return for_tables(self).encode_new(X, **about)
        sides = self.new_sides(sides_of(self.kernel, weights, offset, fixed, extra), with_response)
        if type(X) is not np.ndarray and library_of(X) == "dask":
            return StreamedDesign(_dask_arrays(X, self.names).chunks(y, sides), self.encode, self.layout)
        return MemoryDesign(self.encode(ArrayRows(X, y, sides)), self.layout)

    def encode(self, given: ArrayRows) -> Block:
        matrix, _ = read_matrix(given.X, self.intercept, self.names)
        if matrix.shape[1] - self.intercept != self.width:
            raise DataError(
                f"The model was fitted on {self.width} columns, but X has {matrix.shape[1] - self.intercept}. "
                f"Its shape must be (rows, {self.width})."
            )
        rows, sides, counted = given.read_sides(matrix.shape[0])
        if given.y is None:
            return self.block((matrix,), None, sides, rows, None)
        return self.block((matrix,), read_response(given.y, self.kernel.info, len(rows))[2], sides, rows, counted)

    def to_json(self) -> dict[str, Any]:
        columns = self.width if self.names is None else list(self.names)
        return {"kind": "arrays", "columns": columns, "intercept": self.intercept, **super().to_json()}


def encode_arrays(
    X: Any,
    y: Any,
    kernel: Kernel,
    *,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    fixed: Mapping[str, Any] | None = None,
) -> Encoded:
    """Check all but the entries of X, which the solver reads anyway. Several predictors all share X."""
    constants = bind_constants(kernel, fixed)
    kernel, info, intercept = constants.kernel, kernel.info, bool(intercept)
    given = sides_of(kernel, weights, offset, constants.per_row or None)
    if type(X) is not np.ndarray and library_of(X) == "dask":
        return _encode_partitions(_dask_arrays(X), y, constants, given, intercept)
    matrix, names = read_matrix(X, intercept)
    rows, sides, counted = ArrayRows(X, y, given).read_sides(matrix.shape[0])
    require_rows(len(rows), len(rows) if counted is None else int(counted.sum()))
    name, parts, column = read_response(y, info, len(rows))
    response = settle_response(name, parts, classes_seen(column, info, counted), info)
    coding = ArrayCoding(kernel, response, given, names or matrix.shape[1] - intercept, intercept)
    block = coding.block((matrix,), column, sides, rows, counted)
    design, with_extra = MemoryDesign(block, coding.layout), partial(carrying, block, coding.layout, None, len(rows))
    return Encoded(design, kernel, constants.dispersion, constants.given, 0, coding, with_extra)


def _dask_arrays(X: Any, wanted: Sequence[str] | None = None) -> "DaskArrays":
    from symglm.tables.partitions import DaskArrays

    return DaskArrays(X, wanted)


def _encode_partitions(X: "DaskArrays", y: Any, constants: Constants, sides: list[Side], intercept: bool) -> Encoded:
    kernel, chunks = constants.kernel, X.chunks(y, sides)
    n_rows, n_counted, (name, parts), seen = chunks.total(partial(_survey_partition, kernel.info), _add_surveys)
    require_rows(n_rows, n_counted)
    response = settle_response(name, parts, seen, kernel.info)
    coding = ArrayCoding(kernel, response, sides, X.names or X.width, intercept)
    design = StreamedDesign(chunks, coding.encode, coding.layout, n_counted)
    require_rows(design.n_rows, design.n_obs)  # counting them checks every row

    def with_extra(extra: Extra) -> Design:
        return design.reread(X.chunks(y, sides + extra_sides(extra)), coding.encode)

    return Encoded(design, kernel, constants.dispersion, constants.given, 0, coding, with_extra)


def _survey_partition(info: Info, given: ArrayRows) -> tuple[Any, ...]:
    rows, _, counted = given.read_sides(given.X.shape[0])
    *names, column = read_response(given.y, info, len(rows))
    return len(rows), len(rows) if counted is None else int(counted.sum()), names, classes_seen(column, info, counted)


def _add_surveys(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return first[0] + second[0], first[1] + second[1], first[2], both_seen(first[3], second[3])


def read_matrix(X: Any, intercept: bool, wanted: Sequence[str] | None = None) -> tuple[Matrix, list[str] | None]:
    """X and its column names, if it has any. From a data frame, `wanted` picks the columns by name."""
    names = None
    if type(X) is not np.ndarray:
        if library_of(X) == "scipy":
            return _sparse_matrix(X, intercept), None
        if is_table(X):
            X, names = _table_numbers(X, wanted)
        elif isinstance(X, str) or not (hasattr(X, "__len__") or hasattr(X, "__array__")):
            raise DataError(f"X must be an array or a table, not {type(X).__name__}. For a formula or a file, use glm.")
        X = as_array(X, "X")
    if X.ndim != 2:
        if X.ndim != 1:
            raise DataError(f"X must have the shape (rows, columns), but its shape is {X.shape}.")
        X = X[:, None]
    if X.dtype.kind not in "fiub":
        columns = [as_column(X[:, j], f"Column {j} of X", "numbers") for j in range(X.shape[1])]
        X = np.array(columns, dtype=np.float64).reshape(X.shape[::-1]).T
    return DenseMatrix(X, intercept), names


def read_response(y: Any, info: Info, n_rows: int) -> tuple[str, Sequence[Level], Column]:
    """The name of y, the names of its columns, and its values."""
    name: str = "y"
    parts: Sequence[Level] = (name,)
    if y is None:
        raise DataError("The response y is None.")
    if isinstance(y, list | tuple):
        y = as_array(y, "y")
    if type(y) is not np.ndarray and is_table(y):
        frame = as_frame(y)
        name, parts, kind = " + ".join(frame.names), frame.names, response_kind(info, len(frame.names))
        column = join_response([frame.column(part, kind) for part in frame.names], parts, info)
    elif getattr(y, "ndim", 1) == 2:
        y = y.toarray() if library_of(y) == "scipy" else as_array(y, "y")
        if len(y) != n_rows:
            raise DataError(f"X has {n_rows:,} rows, but y has the shape {y.shape}.")
        parts = range(y.shape[1])
        column = join_response(list(y.T), parts if len(parts) > 1 else [name], info)
    else:
        if isinstance(label := getattr(y, "name", None), str) and label:
            name = label
        column = as_column(y, f"The response {name!r}", response_kind(info, 1))
    if (length := len(column) if isinstance(column, Labels) else column.shape[-1]) != n_rows:
        raise DataError(f"X has {n_rows:,} rows, but y has {length:,}.")
    return name, parts, column


@lru_cache(maxsize=32)
def _column_names(columns: int | tuple[str, ...], intercept: bool) -> tuple[str, ...]:
    names = tuple(f"x{j}" for j in range(columns)) if isinstance(columns, int) else columns
    if not names and not intercept:
        raise DataError("X has no columns and there is no intercept, so there is nothing to fit.")
    if intercept and "Intercept" in names:
        raise DataError("X already has a column named 'Intercept'. Pass intercept=False, or remove the column.")
    return ("Intercept", *names) if intercept else names


def _table_numbers(table: Any, wanted: Sequence[str] | None) -> tuple[Any, list[str] | None]:
    frame = as_frame(table)
    # pandas numbers the columns of a frame that was given no names.
    unnamed = frame.names == [str(j) for j in range(len(frame.names))]
    names = frame.names if wanted is None or unnamed else list(wanted)
    plain = library_of(table) == "pandas" and all(isinstance(t, np.dtype) and t.kind == "f" for t in table.dtypes)
    if plain and names == frame.names and len(set(names)) == len(names):
        return table.to_numpy(), None if unnamed else names
    values = np.empty((len(names), len(frame.rows)))
    for position, name in enumerate(names):
        column = frame.column(name)
        if isinstance(column, Labels):
            if column.origin != "found" or any(isinstance(number_spelled(level), str) for level in column.levels):
                raise DataError(
                    f"Column {name!r} of X holds labels ({listed(column.levels, 4)}), not numbers. "
                    "Use glm with a formula, which codes factors."
                )
            column = as_numbers(column, name)
        values[position] = column
    return values.T, None if unnamed else names


def _sparse_matrix(X: Any, intercept: bool) -> Matrix:
    from symglm.design.sparse import SparseMatrix

    if X.ndim != 2 or X.dtype.kind not in "fiub":
        raise DataError(f"X must be a matrix of real numbers, but has the shape {X.shape} and the type {X.dtype}.")
    csr = X.tocsr().astype(np.float64, copy=False)
    # This test caches its answer on the matrix, so it runs on a new one that shares the user's arrays.
    csr = type(csr)((csr.data, csr.indices, csr.indptr), shape=csr.shape)
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return SparseMatrix(csr, intercept)
