"""Write a density; get its exponential-family form, proved, and a fast GLM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from symglm import export, plots, sklearn, testing  # noqa: F401
    from symglm.codegen import generate
    from symglm.families import Family, derive, family, from_natural, from_variance, likelihood
    from symglm.model import CrossValidation, Model, PenaltyPath, cross_validate, fit, glm, load, penalty_path
    from symglm.testing import check
    from symglm.verify import Report

__all__ = [
    "ConvergenceError",
    "CrossValidation",
    "CurvedFamilyError",
    "DataError",
    "Family",
    "Model",
    "NotExponentialFamilyError",
    "NotNormalizedError",
    "ParseError",
    "PenaltyPath",
    "Report",
    "SeparationError",
    "SymglmError",
    "check",
    "cross_validate",
    "derive",
    "family",
    "fit",
    "from_natural",
    "from_variance",
    "generate",
    "glm",
    "likelihood",
    "load",
    "penalty_path",
]

# Each is imported on first use, so that fitting a built-in family never loads SymPy.
_SUBMODULES = ("export", "plots", "sklearn", "testing")
_HOMES = {
    "families": ("Family", "derive", "family", "from_natural", "from_variance", "likelihood"),
    "verify": ("Report",),
    "codegen": ("generate",),
    "model": ("CrossValidation", "Model", "PenaltyPath", "cross_validate", "fit", "glm", "load", "penalty_path"),
    "testing": ("check",),
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"symglm.{name}")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f"symglm.{home}"), name)
            return value
    raise AttributeError(f"module 'symglm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
