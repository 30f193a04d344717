"""Dask data frames and arrays as chunks."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da

from symglm.design.distributed import DaskChunks
from symglm.design.streamed import Chunks
from symglm.errors import DataError
from symglm.tables.arrays import ArrayRows
from symglm.tables.columns import as_array, library_of
from symglm.tables.frames import as_frame, is_table, no_such_column
from symglm.tables.sides import Side


class DaskTable:
    def __init__(self, table: Any) -> None:
        self._table = table
        self.names = [str(name) for name in table.columns]

    def whole(self, columns: Sequence[str]) -> None:
        return None

    def chunks(self, columns: Sequence[str]) -> Chunks:
        parts = [(part,) for part in _selected(self._table, columns).to_delayed()]
        return DaskChunks(parts, as_frame, None, self._table)

    def explaining_rows(self) -> AbstractContextManager[None]:
        return nullcontext()


class DaskArrays:
    """X with each of its rows in one block. The response and the sides are cut where X is."""

    def __init__(self, X: Any, wanted: Sequence[str] | None = None) -> None:
        self._given, self.names = X, None
        if is_table(X):
            self.names = list(wanted or map(str, X.columns))
            X = _selected(X, self.names)
        X = _with_lengths(X)
        if X.ndim not in (1, 2):
            raise DataError(f"X must have the shape (rows, columns), but its shape is {X.shape}.")
        self._X = X[:, None] if X.ndim == 1 else X
        self.width: int = self._X.shape[1]

    def chunks(self, y: Any, sides: Sequence[Side]) -> Chunks:
        arrays: dict[Any, Any] = {"X": self._X} | ({} if y is None else {"y": y})
        arrays |= {position: side.values for position, side in enumerate(sides) if side.is_array}
        titles = {position: side.title for position, side in enumerate(sides)}
        aligned = [self._aligned(values, titles.get(key, key)) for key, values in arrays.items()]
        blocks = [array.to_delayed().ravel().tolist() for array in aligned]
        parts = list(zip(*blocks, strict=True))
        light = [replace(side, values=None) if side.is_array else side for side in sides]
        return DaskChunks(
            parts, partial(_array_rows, list(arrays), light), self._X.chunks[0], (self._given, arrays, aligned)
        )

    def _aligned(self, values: Any, title: str) -> Any:
        is_local = library_of(values) != "dask"
        array = da.from_array(as_array(values, title), chunks=-1, name=False) if is_local else _with_lengths(values)
        if array.shape[:1] != self._X.shape[:1]:
            raise DataError(f"X has {self._X.shape[0]:,} rows, but {title} has the shape {array.shape}.")
        array = array.rechunk((self._X.chunks[0], *(-1,) * (array.ndim - 1)))
        # Local values go to the workers once, and not on every pass.
        return array.persist() if is_local else array


def _selected(table: Any, columns: Sequence[str]) -> Any:
    labels: Mapping[str, Any] = {str(label): label for label in table.columns}
    for name in columns:
        if name not in labels:
            raise no_such_column(name, list(labels))
    return table[[labels[name] for name in columns]]


def _with_lengths(values: Any) -> Any:
    if not isinstance(values, da.Array):
        return values.to_dask_array(lengths=True)
    # compute_chunk_sizes works in place, and the array is the user's.
    return values if all(size == size for size in values.shape) else values.copy().compute_chunk_sizes()


def _array_rows(keys: Sequence[Any], sides: Sequence[Side], *arguments: Any) -> ArrayRows:
    *pieces, start = arguments
    values = dict(zip(keys, pieces, strict=True))
    filled = [replace(side, values=values[at]) if at in values else side for at, side in enumerate(sides)]
    return ArrayRows(values["X"], values.get("y"), filled, start)
