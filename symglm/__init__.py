"""Write a density; get its exponential-family form, proved, and a fast GLM."""

from importlib import import_module
from typing import Any

from symglm.errors import (
    ConvergenceError,
    CurvedFamilyError,
    DataError,
    NotExponentialFamilyError,
    NotNormalizedError,
    ParseError,
    SeparationError,
    SymglmError,
)

# Imported on first use, so that fitting a built-in family never loads SymPy.
_HOMES = {
    "Family": "families",
    "derive": "families",
    "family": "families",
    "from_natural": "families",
    "from_variance": "families",
    "likelihood": "families",
    "Report": "verify",
    "generate": "codegen",
    "check": "testing",
    "Model": "model",
    "fit": "model",
    "glm": "model",
    "load": "model",
    "CrossValidation": "model",
    "PenaltyPath": "model",
    "cross_validate": "model",
    "penalty_path": "model",
}

__all__ = [
    "ConvergenceError",
    "CurvedFamilyError",
    "DataError",
    "NotExponentialFamilyError",
    "NotNormalizedError",
    "ParseError",
    "SeparationError",
    "SymglmError",
]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'symglm' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"symglm.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
