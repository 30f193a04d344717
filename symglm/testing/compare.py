"""Comparing numbers, with a message that shows both."""

from typing import Any

import numpy as np

from symglm.testing.result import Violation


def require_close(what: str, got: Any, source: str, expected: Any, allowed: Any = None) -> None:
    """By default `got` may be off by rounding, relative to the largest expected entry. Like non-finite values agree."""
    got, expected = np.asarray(got, float), np.asarray(expected, float)
    if got.shape != expected.shape:
        raise Violation(f"{what} has the shape {got.shape}, but {source} has {expected.shape}.")
    if allowed is None:
        allowed = 1e-9 * (1e-3 + np.abs(expected[np.isfinite(expected)]).max(initial=0))
    allowed = np.broadcast_to(allowed, got.shape)
    wrong = ~((np.abs(got - expected) <= allowed) | (got == expected) | (np.isnan(got) & np.isnan(expected)))
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        raise Violation(
            f"{what}{list(index) or ''} is {got[index]}, but {source} gives {expected[index]}; "
            f"the allowance is {allowed[index]:.2g}."
        )


def require(holds: Any, message: str) -> None:
    if not np.all(holds):
        raise Violation(message)
