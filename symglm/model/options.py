"""Checking the options that a user passes."""

from collections.abc import Callable, Collection, Mapping
from math import isfinite
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from symglm.errors import SymglmError
from symglm.train.problem import Options


class SolverOptions(TypedDict, total=False):
    """The keywords that `fit` and `glm` hand to the solver."""

    alpha: float
    l1_ratio: float
    firth: bool
    shortcuts: bool
    solver: Literal["newton", "gd", "sgd"]
    start: ArrayLike | None
    tolerance: float | None
    max_iter: int | None
    learning_rate: float | None
    batch_size: int | None
    seed: int
    on_step: Callable[[int, float], None] | None


def is_number(value: object) -> bool:
    """Whether this is a finite real number, and no boolean."""
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _are_numbers(value: Any) -> bool:
    try:
        return not np.isinf(np.asarray(value, dtype=float)).any()
    except (TypeError, ValueError):
        return False


Rule = tuple[Callable[[Any], bool], str]

FLAG: Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")
COUNT: Rule = (lambda value: _is_whole(value) and value > 0, "a positive integer")
SEED: Rule = (lambda value: _is_whole(value) and value >= 0, "an integer that is not negative")
FRACTION: Rule = (lambda value: is_number(value) and 0 < value < 1, "a number between 0 and 1")
_POSITIVE: Rule = (lambda value: is_number(value) and value > 0, "a positive number")

_RULES: dict[str, Rule] = {
    "alpha": (lambda value: is_number(value) and value >= 0, "a number that is not negative"),
    "l1_ratio": (lambda value: is_number(value) and 0 <= value <= 1, "a number from 0 (ridge) to 1 (lasso)"),
    "firth": FLAG,
    "shortcuts": FLAG,
    "solver": (lambda value: isinstance(value, str) and value in ("newton", "gd", "sgd"), "'newton', 'gd' or 'sgd'"),
    "start": (_are_numbers, "one finite number for each coefficient"),
    "tolerance": _POSITIVE,
    "max_iter": COUNT,
    "learning_rate": _POSITIVE,
    "batch_size": COUNT,
    "seed": SEED,
    "on_step": (callable, "a function of the iteration and the objective"),
}
_DEFAULTS = Options()


def require(name: str, value: object, rule: Rule) -> None:
    """Refuse a value that breaks the rule."""
    holds, wanted = rule
    if not holds(value):
        raise SymglmError(f"{name} must be {wanted}, not {value!r:.80}.")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is none of the choices."""
    if not (isinstance(value, str) and value in choices):
        raise SymglmError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r:.80}.")


def suggestion(word: str, known: Collection[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known word; empty if none is near."""
    from difflib import get_close_matches

    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(word, known, n=1))


def solver_options(given: Mapping[str, Any]) -> Options:
    """The solver's options from a user's keywords."""
    if not given:
        return _DEFAULTS
    values = {}
    for name, value in given.items():
        if name not in _RULES:
            raise SymglmError(f"There is no option {name!r}.{suggestion(name, _RULES)}")
        default = getattr(_DEFAULTS, name)
        if type(value) is not type(default) or value != default:
            require(name, value, _RULES[name])
            values[name] = value if default is None else type(default)(value)
    if "start" in values:
        # NaN is what an earlier fit has for an aliased column.
        values["start"] = np.nan_to_num(np.array(values["start"], dtype=float).ravel())
    options = Options(**values) if values else _DEFAULTS
    if options.firth and options.alpha:
        raise SymglmError("firth=True and alpha are two different penalties. Use one of them.")
    if options.learning_rate is not None and options.solver == "newton":
        raise SymglmError("Newton's method takes no learning_rate. Leave it out, or pass solver='gd' or 'sgd'.")
    if options.batch_size is not None and options.solver != "sgd":
        raise SymglmError("Only solver='sgd' takes a batch_size.")
    return options


def thread_count(threads: int | None) -> int | None:
    """The `threads` option, checked."""
    if threads is not None:
        require("threads", threads, COUNT)
    return threads
