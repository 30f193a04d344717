"""Telling apart the things that a user may pass as a table."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from symglm.design.streamed import Chunks
from symglm.errors import DataError
from symglm.tables.columns import library_of
from symglm.tables.frames import Frame, as_frame, is_table
from symglm.tables.options import ReadOptions
from symglm.tables.sides import Side


class Table(Protocol):
    names: list[str]

    def whole(self, columns: Sequence[str]) -> Frame | None:
        """All rows at once, or None if they come in chunks. `columns` are those that will be read."""

    def explaining_rows(self) -> AbstractContextManager[None]:
        """Completes the errors raised inside it that name a row."""


class _MemoryTable:
    def __init__(self, frame: Frame) -> None:
        self._frame, self.names = frame, frame.names

    def whole(self, columns: Sequence[str]) -> Frame:
        return self._frame

    def explaining_rows(self) -> AbstractContextManager[None]:
        return nullcontext()


def is_path(data: Any) -> bool:
    paths = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def open_table(data: Any, options: ReadOptions, expected: Iterable[str]) -> Table:
    """`expected` yields the columns that the model is known to need."""
    if is_path(data):
        from symglm.tables.files import FileTable

        return FileTable(data, options, set(expected))
    if options != ReadOptions():
        raise DataError(f"read_options describe files, but the data are of type {type(data).__name__}.")
    if library_of(data) == "dask" and is_table(data):
        from symglm.tables.partitions import DaskTable

        return DaskTable(data)
    return _MemoryTable(as_frame(data))


def columns_read(columns: Iterable[str], sides: Sequence[Side]) -> list[str]:
    return list(dict.fromkeys([*columns, *(side.column for side in sides if side.column is not None)]))


def chunks_of(table: Any, columns: Iterable[str], sides: Sequence[Side]) -> Chunks:
    """The chunks of a table that has no `whole`."""
    for side in sides:
        if side.is_array:
            raise DataError(
                f"{side.title} is given as an array, but these data are read in chunks. Put it in a column and "
                "give the column's name or, for files, read them at once with read_options={'stream': False}."
            )
    return table.chunks(columns_read(columns, sides))
