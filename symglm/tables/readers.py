"""Parquet and delimited files as Arrow batches, through DuckDB."""

import glob
import io
import re
import shutil
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from symglm.errors import DataError
from symglm.tables.frames import no_such_column
from symglm.tables.options import passing

_HEAD_ROWS = 50
_LENIENT = "all_varchar = true, strict_mode = false"  # only to find the delimiter: reading so would lose rows silently
# Every field is text, and only a field that a row lacks is NULL. No comment mark or other quote is ever guessed.
_DIALECT = """quote = '"', escape = '"', comment = '', null_padding = true, parallel = false, nullstr = '\x01'"""


@contextmanager
def connected(path: object) -> Iterator[Any]:
    """A connection that downloads nothing, writes nothing and keeps little."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except (duckdb.Error, OSError, UnicodeError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {str(path)!r}: {_cause(error)}") from error


class ParquetReader:
    """Parquet files, whose columns are matched by name. Folders named like year=2024 give a column too."""

    delimiter = None

    def __init__(self, paths: Sequence[Path], title: str) -> None:
        self.title = title
        files = ", ".join(_literal(glob.escape(str(path))) for path in paths)
        in_folders = "" if len(paths) > 1 else ", hive_partitioning = false"
        self._source = f"read_parquet([{files}], union_by_name = true{in_folders})"
        with connected(title) as connection:
            self.names: list[str] = connection.sql(f"SELECT * FROM {self._source}").columns
            self.n_rows: int = connection.sql(f"SELECT count(*) FROM {self._source}").fetchall()[0][0]

    def batches(self, columns: Sequence[str], size: int, start: int) -> Iterator[Any]:
        picked = ", ".join(f"#{self.names.index(name) + 1}" for name in columns)
        with connected(self.title) as connection:
            for batch in connection.sql(f"SELECT {picked} FROM {self._source}").to_arrow_reader(size):
                yield batch.rename_columns(list(columns))


class DelimitedReader:
    """One delimited file. Its header is the first row that names the most of the `expected` columns."""

    def __init__(self, path: Path, title: str, delimiter: str | None, expected: Collection[str]) -> None:
        self.title = title
        file = _literal(glob.escape(str(path)))
        given = "" if delimiter is None else f", delim = {_literal(delimiter)}"
        with connected(title) as connection:
            sniff = f"SELECT Delimiter, len(Columns) FROM sniff_csv({file}, {_LENIENT}, {_DIALECT}{given})"
            self.delimiter, widest = connection.sql(sniff).fetchall()[0]
            # Two spare columns show a row that has too many fields.
            fields = [f"c{position}" for position in range(widest + 2)]
            types = ", ".join(f"{field}: 'VARCHAR'" for field in fields)
            blank = " AND ".join(["trim(c0) = ''", *(f"coalesce(trim({field}), '') = ''" for field in fields[1:])])
            self._source = (
                f"read_csv({file}, auto_detect = false, columns = {{{types}}}, delim = {_literal(self.delimiter)}, "
                f"header = false, hive_partitioning = false, {_DIALECT}) WHERE c0 IS NULL OR NOT ({blank})"
            )
            head = connection.sql(f"SELECT * FROM {self._source} LIMIT {_HEAD_ROWS}").fetchall()
        rows = [[field.strip() for field in row if field is not None] for row in head]
        if not any(rows):
            raise DataError(f"{title!r} is empty.")
        wanted = {_folded(name) for name in expected}
        self._header = max(range(len(rows)), key=lambda at: _likeness(rows[at], wanted))
        self.names = _spelled_as(rows[self._header], expected)
        below = [row for row in rows[self._header + 1 :] if row]
        # Rows may end in a delimiter that the header lacks, or lack one that it ends in.
        self._most = len(self.names) + bool(below and all(row[len(self.names) :] == [""] for row in below))
        named = max(position for position, name in enumerate(self.names) if name) + 1
        self._fewest = self._most if self._most > len(self.names) else named

    def batches(self, columns: Sequence[str], size: int, start: int) -> Iterator[Any]:
        for name in columns:
            if self.names.count(name) != 1:
                problem = f"There is more than one column named {name!r}." if name in self.names else None
                raise DataError(f"In {self.title!r}: {problem or no_such_column(name, self.names)}")
        ragged = f"c{self._fewest - 1} IS NULL OR c{self._most} IS NOT NULL"
        if self._most > len(self.names):
            ragged += f" OR trim(c{self._most - 1}) <> ''"
        picked = "".join(f", c{self.names.index(name)}" for name in columns)
        skip = self._header + 1
        with connected(self.title) as connection:
            for batch in connection.sql(f"SELECT {ragged}{picked} FROM {self._source}").to_arrow_reader(size):
                batch, skip = batch.slice(min(skip, len(batch))), max(skip - len(batch), 0)
                if batch.column(0).true_count:
                    raise DataError(
                        f"In {self.title!r}, row {start + batch.column(0).index(True).as_py()} does not have the "
                        f"{len(self.names)} fields of the header. A field that holds a {self.delimiter!r} needs "
                        "quotes around it, and each quote must be closed."
                    )
                start += len(batch)
                yield batch.select(range(1, len(columns) + 1)).rename_columns(list(columns))


def copy_as_utf8(path: Path, encoding: str, copy: Path) -> Path:
    """The same text, uncompressed, in UTF-8 and with one kind of line end."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding) as text, copy.open("w", encoding="utf-8") as out:
            shutil.copyfileobj(text, out)
    except (OSError, UnicodeError) as error:
        raise DataError(f"Cannot read {str(path)!r}: {_cause(error)}") from error
    return copy


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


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
    if "sniffing" in text or "invalid state" in text:
        return (
            f"its rows follow no one layout. Check that each quote is closed, or pass {passing('delimiter', ';')}. "
            f"If it mixes kinds of line end, pass {passing('encoding', 'utf-8')}, which reads a tidied copy."
        )
    return " ".join(re.split("Possible (fixes|Solution)", text)[0].split())[:400]
