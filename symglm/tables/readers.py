"""Parquet and delimited files as Arrow batches, through DuckDB."""

import csv
import glob
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from symglm.design import threads
from symglm.errors import DataError
from symglm.tables.frames import no_such_column
from symglm.tables.options import ReadOptions, passing

_HEAD_ROWS = 50
_MOST_THREADS = 4  # each buffers rows of its own, and more would only wait for the coding
_LONGEST_LINE = 2_000_000  # DuckDB's own limit
# DuckDB's serial reader, which null_padding would need, drops all that follows an unclosed quote without a word.
_DIALECT = (
    """auto_detect = false, header = false, quote = '"', escape = '"', comment = '', strict_mode = true, """
    "parallel = true, hive_partitioning = false"
)
# Nothing is downloaded or written.
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}


@contextmanager
def _reading(title: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, csv.Error, OSError, UnicodeError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {title!r}: {_cause(error)}") from error


@contextmanager
def _connected(title: str) -> Iterator[Any]:
    settings = _SETTINGS | {"threads": min(threads.count(), _MOST_THREADS)}
    with _reading(title), duckdb.connect(config=settings) as connection:
        connection.execute("SET enable_progress_bar = false")
        yield connection


class ParquetReader:
    """Parquet files, whose columns are matched by name. Folders named like year=2024 give a column too."""

    delimiter = None

    def __init__(self, paths: Sequence[Path], title: str) -> None:
        self.title = title
        files = ", ".join(_literal(glob.escape(str(path))) for path in paths)
        in_folders = "" if len(paths) > 1 else ", hive_partitioning = false"
        self._source = f"read_parquet([{files}], union_by_name = true{in_folders})"
        with _connected(title) as connection:
            self.names: list[str] = connection.sql(f"SELECT * FROM {self._source}").columns
            self.n_rows: int = connection.sql(f"SELECT count(*) FROM {self._source}").fetchall()[0][0]

    def batches(self, columns: Sequence[str], size: int) -> Iterator[Any]:
        picked = [f"#{self.names.index(name) + 1}" for name in columns]
        return _batches(self.title, picked, self._source, columns, size)


class DelimitedReader:
    """One delimited file. Its header is the first row that names the most of the `expected` columns."""

    def __init__(self, path: Path, title: str, options: ReadOptions, expected: Collection[str]) -> None:
        self.title = title
        with _reading(title):
            self.delimiter, above, header, below = _find_header(path, options, {_folded(name) for name in expected})
        self.names = _spelled_as(header, expected)
        # Rows may end in a delimiter that the header lacks, or lack one that it ends in.
        width = len(below[0]) if below else len(header)
        if any(header[width:]) or any(any(row[len(header) :]) or len(row) != width for row in below):
            width = len(header)
        fields = [f"c{position}" for position in range(width)]
        types = ", ".join(f"{field}: 'VARCHAR'" for field in fields)
        blank = " AND ".join(f"coalesce(trim({field}), '') = ''" for field in fields)
        surplus = "".join(f" OR trim({field}) <> ''" for field in fields[len(header) :])
        self._source = (
            f"read_csv({_literal(glob.escape(str(path)))}, columns = {{{types}}}, delim = {_literal(self.delimiter)}, "
            f"skip = {above + 1}, {_DIALECT}) "
            f"WHERE CASE WHEN false{surplus} THEN error('a row has more fields than the header') ELSE NOT ({blank}) END"
        )

    def batches(self, columns: Sequence[str], size: int) -> Iterator[Any]:
        for name in columns:
            if self.names.count(name) != 1:
                problem = f"There is more than one column named {name!r}." if name in self.names else None
                raise DataError(f"In {self.title!r}: {problem or no_such_column(name, self.names)}")
        picked = [f"c{self.names.index(name)}" for name in columns]
        return _batches(self.title, picked, self._source, columns, size)


def copy_tidied(path: Path, encoding: str, copy: Path) -> Path:
    """The same lines, uncompressed, in UTF-8, with one kind of line end, and empty where they were blank."""
    with _reading(str(path)), _text(path, encoding) as text, copy.open("w", encoding="utf-8", newline="\n") as out:
        out.writelines(line if line.strip(" \t\n,;") else "\n" for line in text)
    return copy


def _text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding)


def _batches(title: str, picked: Sequence[str], source: str, names: Sequence[str], size: int) -> Iterator[Any]:
    with _connected(title) as connection:
        for batch in connection.sql(f"SELECT {', '.join(picked)} FROM {source}").to_arrow_reader(size):
            yield batch.rename_columns(list(names))


def _find_header(path: Path, options: ReadOptions, wanted: set[str]) -> tuple[str, int, list[str], list[list[str]]]:
    """The delimiter, the number of rows above the header, the header, and a few rows below it.

    DuckDB's sniffer knows no names, so it takes a title for the header, and decimal commas below it for delimiters.
    """
    with _text(path, "utf-8-sig") as text:
        lines = list(islice(iter(lambda: text.readline(_LONGEST_LINE), ""), _HEAD_ROWS))
    found = []
    for mark in options.delimiter or (";\t|," if options.decimal == "," else ",;\t|"):
        rows: list[list[str]] = []
        with suppress(csv.Error):  # as when a wrong delimiter makes one huge field of a line
            for row in csv.reader(lines, delimiter=mark, skipinitialspace=True):
                rows.append([field.strip() for field in row])
        found += [(_likeness(row, wanted), mark, above, rows) for above, row in enumerate(rows)]
    if not any(any(rows[above]) for _, _, above, rows in found):
        raise csv.Error("it is empty, or has no header in its first lines.")
    _, mark, above, rows = max(found, key=lambda candidate: candidate[0])
    # The last row may be cut short in a field of several lines.
    below = rows[above + 1 : len(rows) - (len(lines) == _HEAD_ROWS)]
    return mark, above, rows[above], [row for row in below if any(row)]


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def _likeness(row: Sequence[str], wanted: set[str]) -> tuple[int, int]:
    """A row with more fields beats a title that happens to be a column's name."""
    matches = len(wanted & {_folded(field) for field in row})
    return matches, sum(map(bool, row)) if matches else min(sum(map(bool, row)), 2)


def _spelled_as(header: Sequence[str], expected: Collection[str]) -> list[str]:
    """A column that differs only in its letter case from one that is expected, and absent, is that column."""
    absent = {_folded(name): name for name in expected if name not in header}
    return [name if name in expected else absent.get(_folded(name), name) for name in header]


def _cause(error: Exception) -> str:
    text = str(error)
    if isinstance(error, UnicodeError) or "Invalid unicode" in text:
        return (
            f"it is not text in {getattr(error, 'encoding', 'utf-8')}. Give its encoding, as in "
            f'{passing("encoding", "cp1252")}; a spreadsheet\'s "Unicode text" is utf-16.'
        )
    if "invalid state" in text:
        return f"it mixes kinds of line end. Pass {passing('encoding', 'utf-8')}, which reads a tidied copy."
    line = re.search(r"Error on Line: (\d+)", text)
    if line and (counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text)):
        return (
            f"line {line[1]} has {'more' if int(counts[2]) > int(counts[1]) else 'fewer'} than the {counts[1]} fields "
            "of the header. A field that holds the delimiter, as 1,5 may, needs quotes around it."
        )
    if line and "unterminated quote" in text:
        return f"line {line[1]} has a quote that is not closed, or text after one that is."
    return " ".join(re.split("Possible (fixes|Solution)", text)[0].split())[:400]
