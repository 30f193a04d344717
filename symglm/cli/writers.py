"""Chunks of a table as CSV, Parquet or JSON."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from symglm import atomic
from symglm.cli.exits import UsageError
from symglm.cli.terminal import emit, to_json

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet runs a field that starts so, unless it is a plain number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*$"


def write_file(chunks: Iterator[pa.Table], out: str) -> tuple[int, list[str]]:
    """Write all of the chunks or nothing. Returns the number of rows and the columns' names."""
    suffix = Path(out).suffix.lower()
    if suffix not in (*_DELIMITERS, ".parquet"):
        raise UsageError(f"--out must end in .csv, .tsv or .parquet, which {out!r} does not.")
    rows, writer = 0, None
    with atomic.replacing(out) as scratch, scratch.open("wb") as file, ExitStack() as stack:
        for chunk in chunks:
            if suffix in _DELIMITERS:
                file.write(_delimited(chunk, _DELIMITERS[suffix], header=not rows))
            else:
                writer = writer or stack.enter_context(parquet.ParquetWriter(file, chunk.schema))
                writer.write_table(chunk)
            rows += len(chunk)
    return rows, chunk.column_names


def write_stdout(chunks: Iterator[pa.Table], as_json: bool) -> None:
    """As CSV, or as a JSON array with an object for each row."""
    for number, chunk in enumerate(chunks):
        if as_json:
            emit(((",\n" if number else "[\n") + ",\n".join(map(to_json, chunk.to_pylist()))).encode())
        else:
            emit(_delimited(chunk, ",", header=not number))
    emit(b"\n]\n" * as_json)


def _delimited(chunk: pa.Table, delimiter: str, header: bool) -> bytes:
    names = _inert(pa.array(chunk.column_names)).to_pylist()
    columns = [_field(name, column) for name, column in zip(chunk.column_names, chunk.columns, strict=True)]
    sink = pa.BufferOutputStream()
    csv.write_csv(pa.table(columns, names), sink, csv.WriteOptions(include_header=header, delimiter=delimiter))
    return sink.getvalue().to_pybytes()


def _field(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    try:
        return _inert(column.cast(pa.string()))
    except pa.ArrowException:
        raise UsageError(f"Column {name!r} ({column.type}) does not fit in CSV. Write to a .parquet file.") from None


def _inert(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """With an apostrophe before what a spreadsheet would take for a formula."""
    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
