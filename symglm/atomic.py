"""Writing a file so that readers see all of it or none."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)  # a pipe or a device is written to, never replaced
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)  # so that a private file stays private
        scratch.replace(target)
    except OSError as error:
        if error.filename is not None and Path(error.filename) == scratch:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
