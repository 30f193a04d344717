"""Run a graph in double precision, as generated code will, and bound its rounding error along the way.

Choices rest on these bounds because they vary smoothly: the error actually made at a point is a matter of luck in the
last bit, which differs between machines.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symglm.codegen.routines.functions import _series
from symglm.codegen.stable.exact import literal
from symglm.codegen.stable.graph import Level, Node, walk
from symglm.codegen.stable.operations import CHOICES, CONDITIONS, FUNCTIONS, OPERATORS, SERIES, cost

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

ROUNDING = 2.0**-53
_UNDERFLOW = 1e-323
_SPECIAL_UNDERFLOW = 1e-305  # SciPy's functions may give zero well before a double would
_LARGEST = 1.7e308
_LOG_HUGE = 690.0  # an infinity is right if the true value's logarithm passes this
_MAGNIFICATION = 2.0**16  # of an argument's error, so that its effect stands above rounding
_CACHE_SIZE = 400


class Bounded(NamedTuple):
    """Computed values and bounds on their errors. Where a value overflowed, `error` is the true one's logarithm."""

    value: Any
    error: Any

    @property
    def nonzero(self) -> Any:
        return (self.value != 0) | (self.error != 0)

    @property
    def log_size(self) -> Any:
        size = np.log(np.abs(self.value))
        return np.where(np.isinf(self.value), self.error, np.where(self.error <= np.abs(self.value) / 2, size, np.nan))


class Bounds:
    """The bounded values of nodes at a set of points. Use it under `np.errstate(all="ignore")`."""

    def __init__(self, values: Mapping[sp.Symbol, Array]) -> None:
        self.values = values
        self.done: dict[Node, Bounded] = {}
        self.count = 0  # of the nodes evaluated, with dear ones counted several times

    def __call__(self, root: Node) -> Bounded:
        if root not in self.done and len(self.done) > _CACHE_SIZE:
            self.done.clear()
        for node in walk([root], self.done.__contains__):
            self.done[node] = self._compute(node, [self.done[arg] for arg in node.args])
            self.count += 1 + int(cost(node.op)) // 25
        return self.done[root]

    def sign(self, node: Node) -> int:
        """1 or −1 if the node is never seen to have the other sign, otherwise 0."""
        value, error = self(node)
        error = np.where(np.isinf(value), 0, error)
        return 1 if not np.any(value < -error) else -1 if not np.any(value > error) else 0

    def _compute(self, node: Node, args: list[Bounded]) -> Bounded:
        op = node.op
        if op == "variable":
            return Bounded(self.values[node.data], 0.0)
        if op == "truth":
            return Bounded(np.bool_(bool(node.data)), 0.0)
        if op in CONDITIONS:
            return Bounded((OPERATORS.get(op) or FUNCTIONS[op]).function(*(arg.value for arg in args)), 0.0)
        if node.level == Level.NUMBER:
            value = np.float64(literal(node))
            exact = op == "number" and node.data == float(value)
            return Bounded(value, 0.0 if exact else ROUNDING * abs(value))
        if op in CHOICES:
            return Bounded(*(np.where(args[0].value, chosen, other) for chosen, other in zip(*args[1:], strict=True)))
        if op == "mul" and node.args[0].op == "number" and abs(node.args[0].data) in (0.25, 0.5, 2, 4):
            return _multiply(args[0], args[1], rounding=0)
        if op in _RULES:
            return _RULES[op](*args)
        if op in SERIES:
            return _truncated_series(node, args[0])
        return _function(op, args)


def _checked(value: Any, error: Any, log_size: Callable[[], Any]) -> Bounded:
    """Keep an infinity only where the true value is out of range too."""
    overflowed = np.isinf(value)
    if not overflowed.any():
        return Bounded(value, error)
    size = log_size()
    return Bounded(np.where(overflowed & ~(size > _LOG_HUGE), np.nan, value), np.where(overflowed, size, error))


def _sum(value: Any, a: Bounded, b: Bounded) -> Bounded:
    return _checked(value, a.error + b.error + ROUNDING * np.abs(value), lambda: np.fmax(a.log_size, b.log_size))


def _underflow(value: Any, could: Any) -> Any:
    """The error of results too small for all their digits. Arithmetic on such numbers is slow, so it is avoided."""
    small = (np.abs(value) < 1e-300) & could
    return np.where(small, _UNDERFLOW, 0) if small.any() else 0


def _multiply(a: Bounded, b: Bounded, rounding: float = ROUNDING) -> Bounded:
    value = a.value * b.value
    error = np.abs(a.value) * b.error + (np.abs(b.value) + b.error) * a.error + rounding * np.abs(value)
    error = error + _underflow(value, a.nonzero & b.nonzero)
    return _checked(value, error, lambda: a.log_size + b.log_size)


def _divide(a: Bounded, b: Bounded) -> Bounded:
    value = a.value / b.value
    error = (a.error + np.abs(value) * b.error) / np.maximum(np.abs(b.value) - b.error, 0) + ROUNDING * np.abs(value)
    if np.isinf(b.value).any():
        error = np.where(np.isinf(b.value), np.exp(np.log(np.abs(a.value) + a.error) - b.error), error)
    return _checked(value, error + _underflow(value, a.nonzero), lambda: a.log_size - b.log_size)


def _times(weight: Bounded, other: Bounded) -> Bounded:
    return Bounded(*(np.where(weight.nonzero, part, 0) for part in _multiply(weight, other)))


def _exponential(x: Bounded, less_one: bool) -> Bounded:
    slope = np.exp(x.value)
    value = np.expm1(x.value) if less_one else slope
    carried = np.where(x.error < 1e-3, slope * x.error, np.exp(x.value + x.error))
    error = np.where(np.isinf(x.value), 0, carried) + 2 * ROUNDING * np.abs(value) + _underflow(value, x.value != 0)
    return _checked(value, error, lambda: np.where(np.isinf(x.value), 1e300, x.value - x.error))


def _logarithm(value: Any, argument: Any, x: Bounded) -> Bounded:
    error = x.error / np.maximum(argument - x.error, 0) + 2 * ROUNDING * np.abs(value)
    return _checked(value, error, lambda: np.where((argument == 0) & (x.error == 0), np.inf, np.nan))


_RULES: dict[str, Callable[..., Bounded]] = {
    "add": lambda a, b: _sum(a.value + b.value, a, b),
    "sub": lambda a, b: _sum(a.value - b.value, a, b),
    "neg": lambda x: Bounded(-x.value, x.error),
    "abs": lambda x: Bounded(np.abs(x.value), x.error),
    "mul": _multiply,
    "square": lambda x: _multiply(x, x),
    "div": _divide,
    "times": _times,
    "exp": lambda x: _exponential(x, False),
    "expm1": lambda x: _exponential(x, True),
    "log": lambda x: _logarithm(np.log(x.value), x.value, x),
    "log1p": lambda x: _logarithm(np.log1p(x.value), 1 + x.value, x),
}


def _truncated_series(node: Node, x: Bounded) -> Bounded:
    step, coefficients = node.data
    variable = x.value**step
    value = _series(variable, *map(float, coefficients))
    size = _series(np.abs(variable), *(abs(float(coefficient)) for coefficient in coefficients))
    relative = np.where(x.error > 0, np.minimum(x.error / np.abs(x.value), 1), 0)
    carried = len(coefficients) * step * relative * (size - abs(float(coefficients[0])))
    last_term = abs(float(coefficients[-1])) * np.abs(variable) ** (len(coefficients) - 1)
    error = 4 * ROUNDING * size + carried + last_term
    holds = np.isfinite(value) & ((x.value >= 0) | (node.op == "series"))
    return Bounded(np.where(holds, value, np.nan), error)


def _change(function: Callable[..., Any], inputs: list[Any], position: int, step: Any, value: Any) -> Any:
    """How far a function moves if one input does. An infinite input moves to the largest double."""
    x, before, after = inputs[position], inputs[:position], inputs[position + 1 :]
    change = np.abs(function(*before, np.where(np.isinf(x), np.sign(x) * _LARGEST, x + step), *after) - value)
    if np.isnan(change).any():  # the step may have left the function's domain
        change = np.fmin(change, np.abs(function(*before, x - step, *after) - value))
    return change


def _function(op: str, args: list[Bounded]) -> Bounded:
    """Any other function, whose response to the errors of its arguments is found by trying them."""
    known = FUNCTIONS.get(op)
    function = (known or OPERATORS[op]).function
    inputs = known.inputs(arg.value for arg in args) if known else [arg.value for arg in args]
    value = function(*inputs)
    error = (known.roundings if known else 2) * ROUNDING * (np.abs(value) + bool(known and known.crosses_zero))
    for position, arg in enumerate(args):
        if not np.any(arg.error):
            continue
        change = _change(function, inputs, position, _MAGNIFICATION * arg.error, value) / _MAGNIFICATION
        # Near a pole or a branch point, a long step understates the slope.
        if (curved := ~(change * _MAGNIFICATION < 1e-3 * np.abs(value)) | np.isinf(arg.value)).any():
            change = np.where(curved, _change(function, inputs, position, arg.error, value), change)
            # A large value that is this uncertain may have the pole itself within its argument's error.
            change = np.where((np.abs(value) > 1e3) & (change > np.abs(value) / 16), np.inf, change)
        error = error + change
    if op == "power":
        base, exponent = args
        error = error + _underflow(value, base.nonzero)
        return _checked(value, error, lambda: exponent.value * base.log_size)
    nonzero = np.all(np.broadcast_arrays(*(arg.nonzero for arg in args)), axis=0)
    error = error + np.where((np.abs(value) < _SPECIAL_UNDERFLOW) & nonzero, _SPECIAL_UNDERFLOW, 0)
    return Bounded(np.where(np.isinf(value), np.nan, value), error)
