"""From SymPy expressions to graphs, keeping their structure."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

import sympy as sp

from symglm.codegen.stable.graph import ONE, ZERO, Level, Node, make, negate, number, product, replace, total, variables
from symglm.codegen.stable.operations import FUNCTIONS
from symglm.errors import SymglmError


class _Held(sp.AtomicExpr):
    """A graph, as a leaf of a SymPy expression."""

    is_commutative = True
    node: Node

    def __new__(cls, node: Node) -> "_Held":
        held = super().__new__(cls)
        held.node = node
        return held

    def _hashable_content(self) -> tuple[int, ...]:
        return self.node.digest, id(self.node)

    def _sympystr(self, printer: Any) -> str:
        return f"graph{self.node.digest}"


class Program(sp.Expr):
    """A graph applied to the values of its variables. SymPy can substitute for those, but not reorder its work."""

    is_commutative = True


def as_expression(node: Node) -> sp.Expr:
    """An expression that lowers to exactly this graph."""
    if node.op == "number":
        return sp.Rational(node.data.numerator, node.data.denominator)
    if not node.args:
        return node.data
    return Program(_Held(node), *(variable.data for variable in variables(node)))


_RENAMED = {
    "Abs": "abs",
    "ceiling": "ceil",
    "Mod": "mod",
    "Not": "not",
    "Equality": "eq",
    "Unequality": "ne",
    "StrictLessThan": "lt",
    "LessThan": "le",
    "StrictGreaterThan": "gt",
    "GreaterThan": "ge",
}
_CHAINED = {"Max": "max", "Min": "min", "And": "and", "Or": "or"}
# Functions that SciPy lacks under that name, in terms of those that it has.
_DEFINITIONS: dict[str, Callable[..., sp.Expr]] = {
    "factorial": lambda n: sp.gamma(n + 1),
    "binomial": lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
    "beta": lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
    "RisingFactorial": lambda x, k: sp.gamma(x + k) / sp.gamma(x),
    "FallingFactorial": lambda x, k: sp.gamma(x + 1) / sp.gamma(x - k + 1),
    "factorial2": lambda n: 2 ** (n / 2) * sp.gamma(n / 2 + 1) * (2 / sp.pi) ** (sp.Mod(n, 2) / 2),
    "catalan": lambda n: sp.gamma(2 * n + 1) / (sp.gamma(n + 1) * sp.gamma(n + 2)),
    "harmonic": lambda n, m=1: sp.digamma(n + 1) + sp.EulerGamma if m == 1 else sp.zeta(m) - sp.zeta(m, n + 1),
    "KroneckerDelta": lambda a, b: sp.Piecewise((1, sp.Eq(a, b)), (0, True)),
    "Heaviside": lambda x, middle=sp.S.Half: sp.Piecewise((0, x < 0), (1, x > 0), (middle, True)),
    "DiracDelta": lambda *args: sp.S.Zero,
    "sinc": lambda x: sp.sin(x) / x,
    **{name: lambda x: x for name in ("re", "conjugate", "UnevaluatedExpr")},
    "im": lambda x: sp.S.Zero,
    "exp_polar": sp.exp,
}
_RECIPROCALS = {"cot": "tan", "sec": "cos", "csc": "sin", "coth": "tanh", "sech": "cosh", "csch": "sinh"}


def polygamma(order: int, x: Node) -> Node:
    """The cheapest node for this derivative of the digamma function."""
    return make(("digamma", "trigamma")[order], x) if order < 2 else make("polygamma", number(order), x)


def _times(*factors: Node) -> Node:
    return product((factor, 1) for factor in factors)


def _besseli(order: Node, x: Node) -> Node:
    scaled = make(f"i{abs(order.data)}e", x) if order.data in (-1, 0, 1) else make("ive", order, x)
    return _times(scaled, make("exp", make("abs", x)))


def _zeta(order: Node, s: Node, a: Node = ONE) -> Node:
    scaled = make("zeta", s, a, order)
    return scaled if a is ONE else _times(scaled, make("power", a, negate(s)))


_BUILDERS: dict[str, Callable[..., Node]] = {
    "besseli": _besseli,
    "besselk": lambda order, x: _times(make("kve", order, x), make("exp", negate(x))),
    "expint": lambda order, x: _times(make("scaled_expint", order, x), make("exp", negate(x))),
    "lowergamma": lambda a, x: _times(make("gamma", a), make("gammainc", a, x)),
    "uppergamma": lambda a, x: _times(make("gamma", a), make("gammaincc", a, x)),
    "LambertW": lambda x, branch=ZERO: make("lambertw", x, branch),
    "acot": lambda x: make("atan", product([(x, -1)])),
    "acoth": lambda x: make("atanh", product([(x, -1)])),
    "betainc_regularized": lambda a, b, low, high: total(
        [make("betainc", a, b, high), negate(make("betainc", a, b, low))]
    ),
}
# Sums of powers, with the position of the exponent s, and a builder that takes the order of the derivative in s.
_POWER_SUMS: dict[str, tuple[int, Callable[..., Node]]] = {
    "zeta": (0, _zeta),
    "polylog": (0, lambda order, s, x: _times(x, make("lerch", x, s, ONE, order))),
    "lerchphi": (1, lambda order, x, s, a: make("lerch", x, s, a, order)),
}


class Lowering:
    """Turns expressions into graphs, remembering the parts that it has seen."""

    def __init__(self, levels: Mapping[sp.Symbol, Level] | None = None) -> None:
        self.levels = levels or {}
        self.done: dict[sp.Basic, Node] = {}

    def __call__(self, expression: sp.Basic) -> Node:
        if expression not in self.done:
            self.done[expression] = self._lower(expression)
        return self.done[expression]

    def _lower(self, expression: sp.Basic) -> Node:
        if expression.is_Symbol or isinstance(expression, sp.Indexed):
            return make("variable", data=expression, level=self.levels.get(expression, Level.RESPONSE))
        if expression.is_Rational or expression.is_Float:
            return number(Fraction(str(expression)))
        if expression in (sp.true, sp.false):
            return make("truth", data=expression)
        if isinstance(expression, sp.NumberSymbol) or expression in (sp.oo, -sp.oo, sp.nan, sp.zoo):
            return make("constant", data=sp.nan if expression is sp.zoo else expression)
        if isinstance(expression, Program):
            root, values = expression.args[0].node, expression.args[1:]
            pairs = zip(variables(root), values, strict=True)
            return replace(root, {old: self(value) for old, value in pairs if value != old.data})
        if expression.is_Add:
            return total(map(self, expression.args))
        if expression.is_Mul or expression.is_Pow:
            return product(map(self._power, sp.Mul.make_args(expression)))
        if isinstance(expression, sp.Piecewise):
            result = self(sp.nan)
            for value, condition in reversed(expression.args):
                result = self(value) if condition == sp.true else make("where", self(condition), self(value), result)
            return result
        if isinstance(expression, sp.Subs):
            pairs = zip(expression.variables, expression.point, strict=True)
            return replace(self(expression.expr), {self(variable): self(value) for variable, value in pairs})
        if isinstance(expression, sp.Derivative):
            return self._derivative(expression)
        if isinstance(expression, sp.hyper):
            return self._hypergeometric(expression)
        return self._call(expression)

    def _power(self, factor: sp.Expr) -> tuple[Node, int]:
        if not factor.is_Pow:
            return self(factor), 1
        base, exponent = factor.args
        if base == 0:
            return make("where", make("eq", self(exponent), ZERO), ONE, ZERO), 1
        if exponent.is_Rational and exponent.q <= 2:
            return self(base) if exponent.is_Integer else make("sqrt", self(base)), exponent.p
        return make("power", self(base), self(exponent)), 1

    def _derivative(self, expression: sp.Derivative) -> Node:
        function = expression.expr
        position, build = _POWER_SUMS.get(type(function).__name__, (None, None))
        if build is not None and set(expression.variables) == {function.args[position]}:
            return build(number(int(expression.derivative_count)), *map(self, function.args))
        evaluated = expression.doit(deep=False)
        if isinstance(evaluated, sp.Derivative):
            raise _unsupported(f"the derivative of {function} in {expression.variables[0]}")
        return self(evaluated)

    def _hypergeometric(self, expression: sp.hyper) -> Node:
        parameters, x = [*map(self, (*expression.ap, *expression.bq))], self(expression.argument)
        name = f"hyp{len(expression.ap)}f{len(expression.bq)}"
        if name in FUNCTIONS:
            return make(name, *parameters, x)
        return make("hyper", x, number(len(expression.ap)), *parameters)

    def _call(self, expression: sp.Basic) -> Node:
        name, args = type(expression).__name__, expression.args
        if name in _DEFINITIONS:
            return self(_DEFINITIONS[name](*args))
        if name == "ITE":
            return self(expression.to_nnf())
        if name == "polygamma" and args[0].is_Integer and args[0] >= 0:
            return polygamma(int(args[0]), self(args[1]))
        if name in _POWER_SUMS:
            return _POWER_SUMS[name][1](ZERO, *map(self, args))
        if name in _BUILDERS:
            return _BUILDERS[name](*map(self, args))
        if name in _RECIPROCALS:
            return product([(make(_RECIPROCALS[name], self(args[0])), -1)])
        if name in _CHAINED:
            return reduce(lambda left, right: make(_CHAINED[name], left, right), map(self, args))
        if name in _RENAMED or (name in FUNCTIONS and name != "polygamma"):
            return make(_RENAMED.get(name, name), *map(self, args))
        raise _unsupported(str(expression))


def _unsupported(what: str) -> SymglmError:
    return SymglmError(
        f"Cannot generate code for {what}: NumPy and SciPy have no such function. Write the density without it, or "
        "hold the parameter that brings it in as a fixed constant."
    )
