"""Dask data frames and arrays as chunks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da

from symglm.design.distributed import DaskChunks
from symglm.design.streamed import Chunks
from symglm.errors import DataError
from symglm.tables.arrays import ArrayRows
from symglm.tables.columns import library_of
from symglm.tables.frames import Frame, as_frame, is_table, no_such_column
from symglm.tables.sides import Side

_GLANCED_PARTITIONS, _GLANCED_ROWS = 4, 250


class DaskTable:
    def __init__(self, table: Any) -> None:
        self._table = table
        self.names = [str(name) for name in table.columns]

    def whole(self, columns: Sequence[str]) -> None:
        return None

    def chunks(self, columns: Sequence[str]) -> Chunks:
        parts = [(part,) for part in _selected(self._table, columns).to_delayed()]
        return DaskChunks(parts, as_frame, None, self._table)

    def heads(self, columns: Sequence[str]) -> Iterator[Frame]:
        # Only text leaves a doubt, and Dask makes text of all objects.
        text = _selected(self._table, columns).select_dtypes(["object", "string"])
        if len(text.columns):
            some = text.partitions[:: -(-text.npartitions // _GLANCED_PARTITIONS)]
            yield as_frame(some.map_partitions(lambda part: part.head(_GLANCED_ROWS)).compute())

    def explaining_rows(self) -> AbstractContextManager[None]:
        return nullcontext()


class DaskArrays:
    """X with each of its rows in one block. The response and the sides are cut where X is."""

    def __init__(self, X: Any, wanted: Sequence[str] | None = None) -> None:
        self._given = X
        self.names = list(wanted or map(str, X.columns)) if is_table(X) else None
        if X.ndim not in (1, 2):
            raise DataError(f"X must have the shape (rows, columns), but its shape is {X.shape}.")
        self._X, self._lengths = _with_lengths(X if self.names is None else _selected(X, self.names))
        self.width: int = self._X.shape[1] if X.ndim == 2 else 1

    def chunks(self, y: Any, sides: Sequence[Side]) -> Chunks:
        others: dict[Any, Any] = {} if y is None else {"y": y}
        others |= {position: side.values for position, side in enumerate(sides) if side.is_array}
        titles = {position: side.title for position, side in enumerate(sides)}
        pieces = [self._cut(values, titles.get(key, key)) for key, values in others.items()]
        parts = list(zip(_partitions(self._X, self._lengths), *pieces, strict=True))
        light = [replace(side, values=None) if side.is_array else side for side in sides]
        return DaskChunks(parts, partial(_array_rows, list(others), light), self._lengths, (self._given, others))

    def _cut(self, values: Any, title: str) -> Sequence[Any]:
        is_local = library_of(values) != "dask"
        values, lengths = (values, (len(values),)) if is_local else _with_lengths(values)
        if sum(lengths) != sum(self._lengths):
            raise DataError(f"X has {sum(self._lengths):,} rows, but {title} has {sum(lengths):,}.")
        if not is_local:
            array = (
                values if lengths == self._lengths or isinstance(values, da.Array) else values.to_dask_array(lengths)
            )
            return _partitions(array, self._lengths)
        rows, edges = getattr(values, "iloc", values), pairwise(accumulate(self._lengths, initial=0))
        # Local values go to the workers once, and not on every pass.
        return dask.persist(*(dask.delayed(rows[start:stop], traverse=False) for start, stop in edges))


def _selected(table: Any, columns: Sequence[str]) -> Any:
    labels: Mapping[str, Any] = {str(label): label for label in table.columns}
    for name in columns:
        if name not in labels:
            raise no_such_column(name, list(labels))
    return table[[labels[name] for name in columns]]


def _with_lengths(values: Any) -> tuple[Any, tuple[int, ...]]:
    """The collection, and the number of rows in each of its partitions."""
    if not isinstance(values, da.Array):
        return values, tuple(values.map_partitions(len).compute().tolist())
    if any(map(math.isnan, values.shape)):
        values = values.copy().compute_chunk_sizes()  # which works in place
    return values, values.chunks[0]


def _partitions(values: Any, lengths: tuple[int, ...]) -> list[Any]:
    if not isinstance(values, da.Array):
        # Optimised apart, X and y would each repeat a merge or a sort, and their rows come in different orders.
        return values.to_delayed(optimize_graph=False)
    return values.rechunk((lengths, *(-1,) * (values.ndim - 1))).to_delayed().ravel().tolist()


def _array_rows(keys: Sequence[Any], sides: Sequence[Side], *arguments: Any) -> ArrayRows:
    X, *pieces, start = arguments
    values = dict(zip(keys, pieces, strict=True))
    filled = [replace(side, values=values[at]) if at in values else side for at, side in enumerate(sides)]
    return ArrayRows(X, values.get("y"), filled, start)
