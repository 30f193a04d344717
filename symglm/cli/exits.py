"""How a command ends: an exit code for each cause, and one line that names it."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from enum import IntEnum
from typing import Any

import typer

from symglm import errors
from symglm.cli.wording import for_command_line


class Exit(IntEnum):
    """The exit codes. A signal gives 128 plus its number, as in a shell."""

    FAILED = 1
    USAGE = 2
    REFUSED = 3
    DATA = 4
    NO_ESTIMATE = 5
    SYSTEM = 6
    BUG = 70
    BROKEN_PIPE = 141


_CODES = (
    (errors.NotNormalizedError, Exit.FAILED),
    (errors.DataError, Exit.DATA),
    ((errors.SeparationError, errors.ConvergenceError), Exit.NO_ESTIMATE),
    (errors.SymglmError, Exit.REFUSED),
)


class UsageError(typer.TyperException):
    """The command was called wrongly."""

    exit_code = Exit.USAGE


def run(command: Callable[[], int]) -> int:
    """The command's exit code, with whatever it raises told in one line."""
    with _open_streams(), _noting_signals() as signals, warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _tell("warning", str(message))
        try:
            code = command()
        except (KeyboardInterrupt, Exception) as error:
            # A library that is interrupted may raise an error of its own instead.
            if not signals:
                if os.environ.get("SYMGLM_TRACEBACK"):
                    raise
                code, message = _cause(error)
                _tell("error", message)
    return 128 + signals[0] if signals else int(code)


@contextmanager
def _open_streams() -> Iterator[None]:
    """What would go to a stream that the caller has closed is thrown away, as `print` does."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream is None:
                stack.enter_context(redirect(stack.enter_context(open(os.devnull, "w", encoding="utf-8"))))
        yield


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Make a request to stop unwind the stack, as Ctrl-C does, so that scratch files are removed."""
    received: list[int] = []

    def stop(number: int, frame: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    wanted = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in wanted}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _cause(error: BaseException) -> tuple[int, str]:
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        pointer = f" (see '{context.command_path} --help')" if context else ""
        return error.exit_code, error.format_message() + pointer
    for kind, code in _CODES:
        if isinstance(error, kind):
            return code, for_command_line(str(error))
    if isinstance(error, OSError):
        return Exit.SYSTEM, f"{error.filename}: {error.strerror}." if error.filename else str(error)
    if isinstance(error, ImportError):
        return Exit.SYSTEM, str(error)
    if isinstance(error, MemoryError):
        return Exit.SYSTEM, "Out of memory. Read the data in chunks with --stream, or use fewer columns."
    return Exit.BUG, f"This is a bug in symglm: {error!r:.300}. Set SYMGLM_TRACEBACK=1 to see where."


def _tell(kind: str, message: str) -> None:
    from symglm.cli.terminal import printable

    print(f"{kind}: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
