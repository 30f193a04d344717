"""A table in memory, whichever library holds it."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from symglm.errors import DataError
from symglm.tables.ambiguity import are_measurements
from symglm.tables.columns import Column, Kind, Labels, as_column, library_of, listed


class Frame:
    """Named columns of equal length, which are rows `start` onward of the user's data."""

    is_text = False  # from a text file, whose columns have no types
    has_numbers_as_text = False  # among the columns read so far

    def __init__(self, names: Sequence[Any], n_rows: int, get: Callable[[int], Any], start: int = 0) -> None:
        self.names = [str(name) for name in names]
        self.rows = range(start, start + n_rows)
        self._get = get
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name, []).append(position)

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def column(self, name: str, kind: Kind = "any") -> Column:
        if name not in self:
            raise no_such_column(name, self.names)
        if len(self._positions[name]) > 1:
            raise DataError(f"The data have more than one column named {name!r}. Rename or remove all but one.")
        column = self._convert(self._get(self._positions[name][0]), name, kind)
        if len(column) != len(self.rows):
            raise DataError(f"Column {name!r} has {len(column):,} rows, but the first column has {len(self.rows):,}.")
        return column

    def _convert(self, values: Any, name: str, kind: Kind) -> Column:
        title, start = f"Column {name!r}", self.rows.start
        column = as_column(values, title, "labels" if kind == "labels" else "any", start)
        if kind == "labels" or not isinstance(column, Labels):
            return column
        if kind == "times":
            return _times_spelled(column, title)
        are_strings = column.origin == "found"
        if kind == "any" and not (are_strings and are_measurements(column.levels)):
            return column
        self.has_numbers_as_text |= are_strings
        return as_column(column, title, "numbers", start)


class _FromPandasFrame(Frame):
    """An Arrow table that pandas wrote, whose dictionaries are therefore categories in the user's order."""

    def _convert(self, values: Any, name: str, kind: Kind) -> Column:
        column = super()._convert(values, name, kind)
        if isinstance(column, Labels) and column.origin == "unordered":
            return replace(column, origin="declared")
        return column


def _times_spelled(column: Labels, title: str) -> Column:
    """A model of a file's dates meets them as text once pandas has read the file."""
    try:
        times = np.array([*(datetime.fromisoformat(str(level).strip()) for level in column.levels), None])
    except ValueError as error:
        raise DataError(f"{title} must hold dates or times, such as 2024-01-31 ({error}).") from None
    return as_column(times[column.codes], title)


def no_such_column(name: str, names: Sequence[str]) -> DataError:
    close = difflib.get_close_matches(name, names, 1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return DataError(f"The data have no column {name!r}. {hint}Their columns are {listed(names, 30)}.")


def is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(type(data), "columns")


def as_frame(data: Any, start: int = 0) -> Frame:
    """A pandas, Polars or Arrow table, a record array, a dict of columns, a list of rows as dicts, or one row."""
    if isinstance(data, Frame):
        return data
    library = library_of(data)
    if library == "pandas" and data.ndim == 2:
        names = data.columns.tolist()
        return Frame(names, len(data), lambda position: data[names[position]], start)
    if library == "pyarrow" and hasattr(data, "column"):
        from_pandas = b"pandas" in (data.schema.metadata or {})
        return (_FromPandasFrame if from_pandas else Frame)(data.schema.names, len(data), data.column, start)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    elif library == "pandas" and hasattr(data, "to_dict"):
        data = data.to_dict()
    elif isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        data = {name: [row.get(name) for row in data] for name in {name: None for row in data for name in row}}
    if isinstance(data, Mapping):
        columns = list(data.values())
        single = [isinstance(column, str) or not hasattr(column, "__len__") for column in columns]
        n_rows = next((len(column) for column, one in zip(columns, single, strict=True) if not one), 1)
        columns = [[column] * n_rows if one else column for column, one in zip(columns, single, strict=True)]
        return Frame(list(data), n_rows, columns.__getitem__, start)
    return _through_narwhals(data, start)


def _through_narwhals(data: Any, start: int) -> Frame:
    import narwhals as nw

    table = nw.from_native(data, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame):
        raise DataError(
            "A formula needs a pandas, Polars or Arrow table, a dict of columns or the path of a file, "
            f"but the data are of type {type(data).__name__}."
        )
    names, eager = table.columns, table
    return Frame(names, len(table), lambda position: eager.get_column(names[position]).to_native(), start)
