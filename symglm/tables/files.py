"""A file, a folder or a glob as a table, read at once or in chunks."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from symglm.design.block import Result
from symglm.design.streamed import Chunks
from symglm.errors import DataError
from symglm.tables.columns import Column, Kind, listed
from symglm.tables.frames import Frame, no_such_column
from symglm.tables.options import ReadOptions
from symglm.tables.readers import DelimitedReader, ParquetReader
from symglm.tables.text import TextColumn, without_gaps

STREAMED_FROM = 256 << 20  # bytes of text, or of the Parquet columns in use at 8 a value
_CHUNK_VALUES = 1 << 21
_ROW = re.compile(r"\brow (\d+)")
_BATCH_ROWS = 1 << 16  # DuckDB holds a few batches for each of its threads
_PARQUET = (".parquet", ".pq", ".parq")
_DELIMITED = (".csv", ".tsv", ".tab")
_COMPRESSED = (".gz", ".zst")
_UNREADABLE = (".xlsx", ".xls", ".ods", ".zip", ".xz", ".json", ".pkl", ".feather", ".arrow", ".sav", ".dta", ".rds")


class FileTable:
    """`expected` names the columns that the model is known to need, by which a header is found under a title."""

    def __init__(self, given: Any, options: ReadOptions, expected: Collection[str]) -> None:
        self.options = options
        paths = [path for one in (given if isinstance(given, list | tuple) else [given]) for path in find_files(one)]
        self.title = str(paths[0]) if len(paths) == 1 else os.path.commonpath([path.absolute() for path in paths])
        parquet = {_is_parquet(path) for path in paths}
        if len(parquet) > 1:
            raise DataError(f"{self.title!r} holds both Parquet and text files. Name one kind, as in 'folder/*.csv'.")
        self._text_size = sum(path.stat().st_size * (5 if path.suffix in _COMPRESSED else 1) for path in paths)
        self._readers: Sequence[ParquetReader | DelimitedReader]
        if True in parquet:
            self._readers = [ParquetReader(paths, self.title)]
        else:
            self._readers = [DelimitedReader(path, options, expected) for path in paths]
        self.names = [name for name in self._readers[0].names if name]
        self.is_text = True not in parquet
        # Semicolons come from the locales in which 1.234 is a thousand and more.
        doubt = options.decimal is None and any(reader.delimiter == ";" for reader in self._readers)
        self.doubted = {*self.names} if doubt else set()
        self._starts = [0] * len(self._readers)
        self._require(options.factors)

    def _require(self, columns: Collection[str]) -> None:
        for name in columns:
            if name not in self.names:
                raise DataError(f"In {self.title!r}: {no_such_column(name, self.names)}")

    def whole(self, columns: Sequence[str]) -> Frame | None:
        """All rows at once, or None if they are to be streamed. Columns other than these are read when asked for."""
        reader, stream = self._readers[0], self.options.stream
        size = 8 * reader.n_rows * len(columns) if isinstance(reader, ParquetReader) else self._text_size
        if stream or (stream is None and (size > STREAMED_FROM or self.options.chunk_rows)):
            return None
        (table,) = self.tables(columns, None)
        return self.frame(table, 0)

    def chunks(self, columns: Sequence[str]) -> Chunks:
        return _FileChunks(self, columns)

    def heads(self, columns: Sequence[str]) -> Iterator[Frame]:
        start = 0
        for table in self.tables(columns, _default_rows(columns)):
            yield self.frame(table, start)
            start += len(table)

    def chunk_rows(self, columns: Sequence[str]) -> int:
        return self.options.chunk_rows or _default_rows(columns)

    def tables(self, columns: Sequence[str], size: int | None) -> Iterator[Any]:
        """Arrow tables of at least `size` rows, but for the last. There is always one."""
        self._require(columns)
        batches: list[Any] = []
        start = given = 0
        for number, reader in enumerate(self._readers):
            self._starts[number] = start
            for batch in reader.batches(columns, min(size or _BATCH_ROWS, _BATCH_ROWS)):
                batches.append(batch)
                start += len(batch)
                if size is not None and start - given >= size:
                    yield pa.Table.from_batches(batches)
                    batches, given = [], start
        if batches or not start:
            yield pa.Table.from_batches(batches) if batches else pa.table(dict.fromkeys(columns, pa.array([], "str")))

    def frame(self, table: Any, start: int) -> Frame:
        # A method of the frame as its getter would be a cycle, and keep each chunk until the collector runs.
        frame = self.names, len(table), partial(_values, self, table), start
        return _TextFrame(self, *frame) if self.is_text else Frame(*frame)

    @contextmanager
    def explaining_rows(self) -> Iterator[None]:
        """Add to a message that names a row what is counted, and in which file the row is."""
        try:
            yield
        except DataError as error:
            if (named := _ROW.search(str(error))) is None or "counted from 0" in str(error):
                raise
            row = int(named[1])
            if not self.is_text:
                raise DataError(f"{error} (Rows of {self.title!r} are counted from 0.)") from None
            number = max(at for at, start in enumerate(self._starts) if start <= row and (start or not at))
            within = f"; this is row {row - self._starts[number]} of" if number else ", in"
            title = self._readers[number].title
            note = f"Rows are counted from 0, without the header and blank rows{within} {title!r}."
            raise DataError(f"{error} ({note})") from None


class _TextFrame(Frame):
    is_text = True

    def __init__(self, files: FileTable, *frame: Any) -> None:
        super().__init__(*frame)
        self._options, self._doubted = files.options, files.doubted

    def _convert(self, values: Any, name: str, kind: Kind) -> Column:
        return TextColumn(values.combine_chunks(), name, self.rows.start, self._options, self._doubted).read(kind)


def _default_rows(columns: Sequence[str]) -> int:
    return max(_CHUNK_VALUES // max(len(columns), 4), 1024)


def _values(files: FileTable, table: Any, position: int) -> Any:
    name = files.names[position]
    values = (table if name in table.column_names else next(files.tables([name], None)))[name]
    if files.options.na_values and not files.is_text:
        return without_gaps(values.combine_chunks(), files.options)
    return values


class _FileChunks(Chunks):
    def __init__(self, files: FileTable, columns: Sequence[str]) -> None:
        self._files, self._columns = files, columns
        self._size = files.chunk_rows(columns)

    def map(self, work: Callable[[Any], Result]) -> Iterator[Result]:
        self.passes += 1
        self.report(start := 0)
        with self._files.explaining_rows():
            for table in self._files.tables(self._columns, self._size):
                yield work(self._files.frame(table, start))
                self.report(start := start + len(table))
        if self.n_rows not in (None, start):
            raise DataError(f"{self._files.title!r} has changed: it had {self.n_rows:,} rows and now has {start:,}.")
        self.n_rows = start


def find_files(given: Any) -> list[Path]:
    """The files that a path, a folder or a glob stands for, in the order in which they are read."""
    name = os.fspath(given)
    if "://" in name:
        raise DataError(f"{name!r} is a remote address, and only local files are read. Download it first.")
    path = Path(name).expanduser()
    if path.is_file():
        return [path]
    if name and path.is_dir():
        visible = (p for p in path.rglob("*") if not any(part[0] in "._" for part in p.relative_to(path).parts))
        found = [p for p in visible if _suffix(p) in (*_PARQUET, *_DELIMITED)]
        problem = f"The folder {name!r} holds no file that ends in {listed((*_DELIMITED, *_PARQUET))}."
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]
        problem = f"There is no file {name!r}." if not path.exists() else f"{name!r} is not a regular file."
    if not (files := sorted(p for p in found if p.is_file())):
        raise DataError(problem)
    return files


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix in _COMPRESSED else path).suffix.lower()


def _is_parquet(path: Path) -> bool:
    if _suffix(path) in _UNREADABLE:
        raise DataError(f"{str(path)!r} is not a CSV, TSV or Parquet file. Save it as one, or pass a data frame.")
    return _suffix(path) in _PARQUET
