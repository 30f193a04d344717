"""Derived results on disk. The cache only ever saves time: whatever goes wrong with it is a miss."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from symglm import atomic

_SYMPY_SIDE = ("symbolic", "verify", "families", "codegen")


def folder() -> Path:
    """$SYMGLM_CACHE, or else the user's cache folder."""
    if chosen := os.environ.get("SYMGLM_CACHE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("symglm", appauthor=False)


def key(*texts: str) -> str:
    """A name for the result of `texts`, which changes with the code that derives and generates."""
    return _digest(json.dumps([_source_digest(), *texts]).encode())


def read(key: str) -> str | None:
    """The text stored under `key`, or None if there is none or it is damaged."""
    with suppress(OSError, ValueError, RuntimeError):
        checksum, _, text = (folder() / key).read_bytes().decode().partition("\n")
        if checksum == _digest((key + text).encode()):
            return text
    return None


def write(key: str, text: str) -> None:
    """Store `text` if the folder allows it."""
    with suppress(OSError, ValueError, RuntimeError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        atomic.write_text(folder() / key, f"{_digest((key + text).encode())}\n{text}")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@cache
def _source_digest() -> str:
    package = Path(__file__).parent
    paths = sorted(path for part in _SYMPY_SIDE for path in (package / part).rglob("*.py"))
    return _digest(b"\0".join(path.read_bytes() for path in paths))
