"""Standard output, and progress on a terminal. Nothing here reads text as markup."""

import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import typer

from symglm.cli.exits import Exit

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

# Told what is being done, how much of it is done, and how much there is if that is known.
Show = Callable[[str, float, float | None], None]


def printable(text: str) -> str:
    """With control characters spelled out, since those in a user's text would act on the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def emit(data: bytes) -> None:
    """Write to standard output, and end quietly if its reader has gone."""
    try:
        rest = memoryview(data)
        while rest:  # a pipe that closes in mid-write takes a part without complaint
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # Python flushes once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(Exit.BROKEN_PIPE) from None


def say(text: object) -> None:
    """Print lines for a person."""
    emit(f"{printable(str(text).rstrip())}\n".encode(sys.stdout.encoding, "backslashreplace"))


def answer(as_json: bool, content: Any, text: object) -> None:
    """Print the content as JSON, or else the text."""
    say(to_json(content, indent=2) if as_json else text)


def to_json(content: Any, indent: int | None = None) -> str:
    """Strict JSON, with null for a number that is not finite."""
    return json.dumps(_plain(content), indent=indent, allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def progress(doing: str, wanted: bool = True) -> Iterator[Show]:
    """A bar on standard error, only if that is a terminal. It follows passes over streamed files by itself."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from symglm.design.streamed import reporting

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)

        def show(detail: str, done: float, total: float | None) -> None:
            # Rich stops the clock at the total, and another pass may follow.
            bar.update(task, description=f"{doing}: {detail}", completed=done, total=total and total * (1 + 1e-9))

        with reporting(lambda number, rows, total: show(f"pass {number}, {rows:,} rows", rows, total)):
            yield show
