"""Evaluate graphs with mpmath."""

import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from mpmath.libmp import NoConvergence

from symglm.codegen.stable.graph import Node
from symglm.codegen.stable.operations import CHOICES, DEAR, FUNCTIONS, OPERATORS, SERIES, Function

_LARGEST_EXPONENT = 4096  # in bits: mpmath would need as many bits of log 2 to take the exponential
_private = threading.local()


class Undefined(ArithmeticError):
    """A value is not real, or cannot be computed at this precision."""


class Point:
    """The values of nodes at one point, to a fixed number of bits."""

    def __init__(self, at: Mapping[sp.Symbol, float], bits: int) -> None:
        if not hasattr(_private, "context"):
            _private.context = mpmath.MPContext()  # mpmath's own precision is shared by all threads
        self.mp = _private.context
        self.at, self.bits = at, bits
        self.values: dict[Node, Any] = {}

    def __call__(self, node: Node) -> Any:
        self.mp.prec = self.bits
        try:
            return self._value(node)
        except (ZeroDivisionError, ValueError, OverflowError, NotImplementedError, NoConvergence) as error:
            raise Undefined from error

    def _value(self, node: Node) -> Any:
        if node not in self.values:
            value = self._compute(node)
            if isinstance(value, self.mp.mpc):
                if abs(value.imag) > 1e-20 * abs(value.real):
                    raise Undefined
                value = value.real
            self.values[node] = value
        return self.values[node]

    def _compute(self, node: Node) -> Any:
        mp, op = self.mp, node.op
        if op == "number":
            return mp.mpf(node.data.numerator) / node.data.denominator
        if op == "variable":
            return mp.mpf(self.at[node.data])
        if op == "truth":
            return bool(node.data)
        if op == "constant":
            return mp.make_mpf(node.data._as_mpf_val(self.bits))
        if op in CHOICES:
            return self._value(node.args[1 if self._value(node.args[0]) else 2])
        args = [self._value(arg) for arg in node.args]
        if op in ("exp", "expm1", "exp_tail", "sinh", "cosh", "power") and any(
            mp.mag(arg) > _LARGEST_EXPONENT for arg in (args[1:] if op == "power" else args)
        ):
            raise Undefined
        if op in OPERATORS:
            return OPERATORS[op].function(*args)
        if op in SERIES:
            step, coefficients = node.data
            return mp.polyval([mp.mpf(c.numerator) / c.denominator for c in reversed(coefficients)], args[0] ** step)
        return self._call(FUNCTIONS[op], args)

    def _call(self, function: Function, args: list[Any]) -> Any:
        return function.exact(self.mp, *args)


class Witness(Point):
    """A point at which only sizes matter, so dear functions are left to SciPy, whose time is bounded."""

    def __init__(self, at: Mapping[sp.Symbol, float]) -> None:
        super().__init__(at, 80)

    def _call(self, function: Function, args: list[Any]) -> Any:
        if function.cost < DEAR:
            return super()._call(function, args)
        value = float(function.function(*function.inputs(np.clip(np.array(args, dtype=float), -1e300, 1e300))))
        if not np.isfinite(value):
            raise Undefined
        return self.mp.mpf(value)


@lru_cache(maxsize=1024)
def literal(node: Node) -> float:
    """The double nearest to a node that has no variables."""
    try:
        return float(Point({}, 200)(node))
    except Undefined:
        return float("nan")
