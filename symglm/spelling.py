"""A link as the user wrote it, reduced to text."""

import json
from collections.abc import Mapping
from typing import Any

from symglm.errors import SymglmError

Spelling = str | dict[str, str] | None


def spelling_of(link: Any) -> Spelling:
    """None, a name or an expression, or one of the last two by parameter. A SymPy expression stands for its text."""
    if link is None:
        return None
    if isinstance(link, Mapping):
        return {_text(name): _text(value) for name, value in link.items() if value is not None} or None
    return _text(link)


def key_of(spelling: Spelling) -> str:
    """One line that is the same for equal spellings."""
    if isinstance(spelling, dict):
        return json.dumps(spelling, sort_keys=True)
    return "null" if spelling is None else json.dumps(spelling)


def _text(value: Any) -> str:
    if isinstance(value, str) or hasattr(value, "free_symbols"):
        return str(value).strip()
    raise SymglmError(
        'A link is a name such as "log", an expression such as "-log(-log(mu))", or a dictionary of them by '
        f"parameter; got {type(value).__name__}."
    )
