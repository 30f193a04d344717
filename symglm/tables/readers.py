"""Parquet and delimited files as Arrow batches, through DuckDB.

DuckDB splits every line, but is told the dialect and gives text, for its guesses go wrong in silence:

- Its sniffer knows no names. It can take a title for the header, or skip all the rows above one that is too long.
  Here the header is the row that names the model's columns, which shows the delimiter too.
- Its type detection makes text of a whole column for one stray entry. `symglm.tables.text` judges instead.
- Its lenient mode drops surplus fields, and the rows after an unclosed quote. Its strict mode refuses mixed line ends
  and lines of spaces. It reads only UTF-8, and skips rows along with a title that has quotes or other line ends.
  So a file with any of these, or any title, is read from a tidied copy.
"""

import csv
import glob
import io
import re
import shutil
import tempfile
import unicodedata
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from symglm.design import threads
from symglm.errors import DataError
from symglm.tables.columns import show
from symglm.tables.frames import no_such_column
from symglm.tables.options import ReadOptions, passing

_HEAD_ROWS = 50
_BLANK = " \t\n,;\u00a0\x1a"
_MOST_THREADS = 4  # each buffers rows of its own, and more would only wait for the coding
_LONGEST_LINE = 2_000_000  # DuckDB's own limit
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

    def __init__(self, path: Path, options: ReadOptions, expected: Collection[str]) -> None:
        self.title, self._path, self._encoding = str(path), path, options.encoding or "utf-8"
        with _reading(self.title), _text(path, self._encoding) as text:
            lines = [
                line.lstrip("\ufeff") for line in islice(iter(lambda: text.readline(_LONGEST_LINE), ""), _HEAD_ROWS)
            ]
            self.delimiter, self._skipped, header, below = _find_header(lines, options, set(map(_folded, expected)))
        self.names = _spelled_as(header, expected)
        # Rows may end in a delimiter that the header lacks, or lack one that it ends in.
        self._width = len(below[0]) if below else len(header)
        if any(header[self._width :]) or any(any(row[len(header) :]) or len(row) != self._width for row in below):
            self._width = len(header)
        if options.encoding or self._skipped > 1:
            self._path = self._tidied_copy()

    def batches(self, columns: Sequence[str], size: int) -> Iterator[Any]:
        for name in columns:
            if self.names.count(name) != 1:
                problem = f"There is more than one column named {name!r}." if name in self.names else None
                raise DataError(f"In {self.title!r}: {problem or no_such_column(name, self.names)}")
        picked, given = [f"c{self.names.index(name)}" for name in columns], 0
        try:
            for batch in _batches(self.title, picked, self._source(), columns, size):
                given += len(batch)
                yield batch
        except DataError:
            if str(self._path) != self.title:
                raise
            self._path = self._tidied_copy()
            yield from _batches(self.title, picked, f"{self._source()} OFFSET {given}", columns, size)

    def _source(self) -> str:
        fields = [f"c{position}" for position in range(self._width)]
        types = ", ".join(f"{field}: 'VARCHAR'" for field in fields)
        blank = " AND ".join(f"coalesce(trim({field}), '') = ''" for field in fields)
        surplus = "".join(f" OR trim({field}) <> ''" for field in fields[len(self.names) :])
        return (
            f"read_csv({_literal(glob.escape(str(self._path)))}, columns = {{{types}}}, "
            f"delim = {_literal(self.delimiter)}, skip = {self._skipped}, {_DIALECT}) "
            f"WHERE CASE WHEN false{surplus} THEN error('a row has more fields than the header') ELSE NOT ({blank}) END"
        )

    def _tidied_copy(self) -> Path:
        """The same lines, uncompressed, in UTF-8, with one kind of line end, and empty unless they hold data."""
        with _reading(self.title), _text(self._path, self._encoding) as text:
            folder = tempfile.mkdtemp(prefix="symglm-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with (copy := Path(folder, "tidied.csv")).open("w", encoding="utf-8", newline="\n") as out:
                out.writelines("\n" for _ in islice(text, self._skipped))
                out.writelines(line if line.strip(_BLANK + self.delimiter) else "\n" for line in text)
        return copy


def _text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding)


def _batches(title: str, picked: Sequence[str], source: str, names: Sequence[str], size: int) -> Iterator[Any]:
    with _connected(title) as connection:
        for batch in connection.sql(f"SELECT {', '.join(picked)} FROM {source}").to_arrow_reader(size):
            yield batch.rename_columns(list(names))


def _find_header(
    lines: list[str], options: ReadOptions, wanted: set[str]
) -> tuple[str, int, list[str], list[list[str]]]:
    """The delimiter, the number of lines up to the header's last, the header, and a few rows below it."""
    found = []
    for mark in options.delimiter or (";\t|," if options.decimal == "," else ",;\t|"):
        reader = csv.reader(lines, delimiter=mark, skipinitialspace=True)
        rows: list[list[str]] = []
        with suppress(csv.Error):  # as when a wrong delimiter makes one huge field of a line
            for row in reader:
                rows.append([field.strip() for field in row])
                if any(rows[-1]):
                    found.append((_likeness(rows[-1], wanted), mark, reader.line_num, len(rows), rows))
    if not found:
        raise csv.Error("it is empty, or has no header in its first lines.")
    (matches, *_), mark, n_lines, n_rows, rows = max(found, key=lambda candidate: candidate[0])
    header = rows[n_rows - 1]
    if not matches and len(header) == 1 and len(wanted & {*re.split(r"\W+", _folded(header[0]))}) > 1:
        raise csv.Error(
            f"its header, {show(header[0])}, is one field. Give the delimiter, as in {passing('delimiter', ' ')}."
        )
    # The last row may be cut short in a field of several lines.
    below = rows[n_rows : len(rows) - (len(lines) == _HEAD_ROWS)]
    return mark, n_lines, header, [row for row in below if any(row)]


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def _likeness(row: Sequence[str], wanted: set[str]) -> tuple[int, bool, int]:
    """The header beats a title that happens to be a column's name, and ties with a later row that holds one."""
    matches = len(wanted & {_folded(field) for field in row})
    return matches, sum(map(bool, row)) > 1, len(row) if matches else 0


def _spelled_as(header: Sequence[str], expected: Collection[str]) -> list[str]:
    """A column that differs only in its letter case from one that is expected, and absent, is that column."""
    absent = {_folded(name): name for name in expected if name not in header}
    return [name if name in expected else absent.get(_folded(name), name) for name in header]


def _cause(error: Exception) -> str:
    text = str(error)
    if isinstance(error, UnicodeError):
        return (
            "it is not text in the expected encoding, which is UTF-8 by default. Give its encoding, as in "
            f'{passing("encoding", "cp1252")}; a spreadsheet\'s "Unicode text" is utf-16.'
        )
    line = re.search(r"Error on Line: (\d+)", text)
    if line and (counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text)):
        said = f"than the {counts[1]} fields of the header."
        if int(counts[2]) < int(counts[1]):
            return f"line {line[1]} has fewer {said} Complete it or, if it is a note, remove it."
        return f"line {line[1]} has more {said} A field that holds the delimiter, as 1,5 may, needs quotes around it."
    if line and "unterminated quote" in text:
        return f"line {line[1]} has a quote that is not closed, or text after one that is."
    return " ".join(re.split("Possible (fixes|Solution)", text)[0].split())[:400]
