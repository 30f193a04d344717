"""Telling apart the things that a user may pass as a table."""

from typing import Any

from symglm.tables.frames import as_frame


def open_table(data: Any, read_options: Any) -> Any:
    return as_frame(data)
