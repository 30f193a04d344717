"""Refusing, before any work is done, an output that cannot be written or that would destroy an input."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from symglm.cli.exits import UsageError


def require_writable(out: str | None, *files: str, data: Iterable[str] = ()) -> None:
    """`files` are inputs that may be paths, and `data` are files, folders or globs of tables."""
    if out is None:
        return
    target = Path(os.path.realpath(out))
    if not out or out.endswith(("/", os.sep)) or (os.path.exists(out) and not os.path.isfile(out)):
        raise UsageError(f"--out takes the path of a regular file, and {out!r} is not one.")
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "Its folder does not exist", out)
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), out)
    if not target.exists():
        return
    inputs: list[str | Path] = [name for name in files if os.path.isfile(name)]
    for name in data:
        from symglm.tables.files import find_files

        inputs += find_files(name)
    for path in inputs:
        if target.samefile(path):
            raise UsageError(f"--out {out!r} would overwrite the input {os.fspath(path)!r}. Choose another path.")
