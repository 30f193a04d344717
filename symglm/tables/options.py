"""What a file cannot say about itself."""

import codecs
import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from symglm.errors import DataError
from symglm.tables.columns import listed


def _option(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class ReadOptions:
    """The keys of `read_options`, which are also the command line's flags. Each field's metadata holds its help."""

    delimiter: str | None = _option(None, "The character between fields; found from the file by default.")
    decimal: str | None = _option(None, "The decimal mark: . (the default) or ,")
    thousands: str | None = _option(None, "The mark between groups of three digits, such as , or . or a space.")
    encoding: str | None = _option(None, "The text's encoding, such as cp1252 or utf-16; UTF-8 by default.")
    na_values: tuple[str, ...] = _option((), "Further words that mean a missing value, in any column.")
    factors: tuple[str, ...] = _option((), "Columns to read as factors, whatever they hold.")
    stream: bool | None = _option(None, "Read the files in chunks on every pass; by default, only large ones.")
    chunk_rows: int | None = _option(None, "The rows in each chunk when streaming.")

    @property
    def spelling(self) -> dict[str, Any]:
        """The options that say how values are written, which a model reuses on new files."""
        given = {"decimal": self.decimal, "thousands": self.thousands, "na_values": list(self.na_values)}
        return {name: value for name, value in given.items() if value}


def read_options_from(given: Mapping[str, Any] | None, defaults: Mapping[str, Any] | None = None) -> ReadOptions:
    """The user's `read_options`, checked. `defaults` are a fitted model's `spelling`."""
    if given is None and not defaults:
        return ReadOptions()
    if not isinstance(given, Mapping | None):
        raise DataError(f'read_options must be a dict such as {{"decimal": ","}}, not {type(given).__name__}.')
    given = {name: value for name, value in (given or {}).items() if value is not None and not _is_empty(value)}
    names = [option.name for option in fields(ReadOptions)]
    for name in given:
        if name not in names:
            close = difflib.get_close_matches(str(name), names, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"They are {listed(names)}."
            raise DataError(f"There is no read option {name!r}. {hint}")
    marks = ("decimal", "thousands") if given.keys() & {"decimal", "thousands"} else ()
    options = ReadOptions(**{name: value for name, value in (defaults or {}).items() if name not in marks} | given)
    options = replace(
        options, na_values=_words("na_values", options.na_values), factors=_words("factors", options.factors)
    )
    if options.delimiter in ("\\t", "tab"):
        options = replace(options, delimiter="\t")
    if options.thousands == "." and options.decimal is None:
        options = replace(options, decimal=",")
    _check(options)
    return options


def _is_empty(value: Any) -> bool:
    return isinstance(value, list | tuple) and not value


def _words(name: str, given: Any) -> tuple[str, ...]:
    words = [given] if isinstance(given, str | int) else given
    if not isinstance(words, list | tuple | set) or not all(isinstance(word, str | int) for word in words):
        raise DataError(f"The read option {name} must be a list of words, not {given!r}.")
    return tuple(str(word).strip() for word in words)


def _check(options: ReadOptions) -> None:
    delimiter, rows = options.delimiter, options.chunk_rows
    rules = {
        "delimiter": (
            delimiter is None or (isinstance(delimiter, str) and len(delimiter) == 1 and delimiter not in '"\r\n\0'),
            "one character",
        ),
        "decimal": (options.decimal in (None, ".", ","), "'.' or ','"),
        "thousands": (
            options.thousands in (None, ",", ".", " ", "'") and options.thousands != (options.decimal or "."),
            "a comma, a point, a space or an apostrophe, and not the decimal mark",
        ),
        "encoding": (options.encoding is None or _is_text_encoding(options.encoding), "an encoding such as cp1252"),
        "stream": (isinstance(options.stream, bool | None), "True or False"),
        "chunk_rows": (rows is None or (type(rows) is int and 0 < rows <= 10**8), "a whole number from 1 to 10**8"),
    }
    for name, (holds, what) in rules.items():
        if not holds:
            raise DataError(f"The read option {name} must be {what}, but is {getattr(options, name)!r}.")


def _is_text_encoding(name: Any) -> bool:
    try:
        return isinstance(codecs.encode("a", name), bytes)
    except (LookupError, TypeError, ValueError):
        return False


def passing(name: str, value: Any) -> str:
    """How a message tells the user to pass an option, from Python or the command line."""
    flag = value[0] if isinstance(value, list) else value
    return f"read_options={{{name!r}: {value!r}}} (--{name.replace('_', '-')} {flag!r})"
