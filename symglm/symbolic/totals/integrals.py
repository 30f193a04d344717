"""Definite integrals, by a short search for substitutions that lead to a master integral."""

from collections.abc import Callable, Iterator

import sympy as sp

from symglm.symbolic.totals.algebra import Algebra, Shape, exponential
from symglm.symbolic.totals.ends import is_smooth, limit_at
from symglm.symbolic.totals.masters import master_integral, periodic_integral
from symglm.symbolic.totals.pieces import intervals
from symglm.symbolic.totals.total import Total, added, affine, term_by_term

ZERO, ONE = sp.S.Zero, sp.S.One
Change = tuple[Callable[[sp.Expr], sp.Expr], sp.Expr, sp.Expr]  # the old variable in the new, and the new one's ends

_MOST_SUBSTITUTIONS = 4  # in a row
_MOST_TRIES = 24  # a count, not a time, so that every run gives the same answer


def _half_tangent(angle: sp.Expr) -> sp.Expr:
    return angle * sp.oo if abs(angle) == sp.pi else sp.tan(angle / 2)


# Functions of an angle, their inverses, and the range over which they are monotone.
_ANGLES: tuple[tuple[Callable[..., sp.Expr], Callable[..., sp.Expr], sp.Expr, sp.Expr], ...] = (
    (sp.cos, sp.acos, ZERO, sp.pi),
    (sp.sin, sp.asin, -sp.pi / 2, sp.pi / 2),
    (_half_tangent, lambda u: 2 * sp.atan(u), -sp.pi, sp.pi),
    (lambda angle: _half_tangent(angle - sp.pi), lambda u: 2 * sp.atan(u) + sp.pi, ZERO, 2 * sp.pi),
)


def integral(term: sp.Expr, y: sp.Symbol, low: sp.Expr, high: sp.Expr, algebra: Algebra) -> Total | None:
    """The integral from low to high, piece by piece if the formula changes on the way."""
    search = _Search(algebra)
    return added(search.changed(term, y, (lambda x: x, *ends), 0) for ends in intervals(term, y, low, high, algebra))


class _Search:
    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.tries = 0

    def changed(self, term: sp.Expr, old: sp.Symbol, change: Change, depth: int) -> Total | None:
        """The integral after a monotone substitution. The ends are those of the old variable's low and high."""
        place, start, end = change
        backwards = start == sp.oo or end == -sp.oo or (end.is_finite and self.algebra.sign(end - start) == -1)
        low, high = (end, start) if backwards else (start, end)
        if term.has(sp.sin, sp.cos, sp.tan) and low.is_finite and high.is_finite and depth == 0:
            angle = self.algebra.variable(low, high)
            if total := self._over_angles(term.xreplace({old: angle}), angle):
                return total
        if low.is_infinite and high.is_infinite:
            new = x = self.algebra.variable(low, high)
        elif low.is_infinite or high.is_infinite:
            x = self.algebra.variable(ZERO, sp.oo)
            new = high - x if low.is_infinite else low + x
        else:
            x = self.algebra.variable(ZERO, ONE)
            new = low + (high - low) * x
        slope = place(new).diff(x) * (-1 if backwards != bool(low.is_infinite and not high.is_infinite) else 1)
        return self._standard(term.xreplace({old: place(new)}) * slope, x, depth)

    def _standard(self, term: sp.Expr, x: sp.Symbol, depth: int) -> Total | None:
        shape = self.algebra.shape(term, x)
        if shape.constant == 0:
            return Total(ZERO, (), ())
        total = master_integral(shape, x, self.algebra)
        self.tries += total is None
        if total or self.tries > _MOST_TRIES:
            return total
        total = term_by_term(shape, self.algebra, lambda part: self._standard(part, x, depth))
        if total or depth == _MOST_SUBSTITUTIONS:
            return total
        held = shape.rest * exponential(shape.exponent)
        for changes in self._substitutions(shape, x):
            total = added(self.changed(held, x, change, depth + 1) for change in changes)
            if total:
                return total.times(shape.constant).after("substitution")
        return self._by_antiderivative(shape, x) if depth == 0 else None

    def _substitutions(self, shape: Shape, x: sp.Symbol) -> Iterator[list[Change]]:
        """Ways to go on, each a list of pieces that cover x's set."""
        low, high = self.algebra.sets[x].low, self.algebra.sets[x].high
        # log(F) as a part stands for a power of F, so only what is within F needs undoing.
        nested = sp.Tuple(shape.rest, *(part.args[0] if isinstance(part, sp.log) else part for part in shape.parts))
        quadratics = [part for part in sp.preorder_traversal(nested) if _is_quadratic(part, x)]
        a, b, c = sp.Poly(quadratics[0], x).all_coeffs() if quadratics else (ONE, ZERO, ZERO)
        centre = sp.cancel(-b / (2 * a))
        under_root = quadratics and nested.has(sp.sqrt(quadratics[0]))
        if low == -sp.oo and under_root and self.algebra.positive(square := sp.expand(c / a - centre**2)):
            yield [(lambda u: centre + sp.sqrt(square) * sp.sinh(u), low, high)]
        seen = set()
        for inner in sp.postorder_traversal(nested):
            if inner not in seen and inner.has(x) and (change := self._undo(inner, x, low, high)):
                seen.add(inner)
                yield [change]
        if high == 1:
            yield [(lambda odds: odds / (1 + odds), ZERO, sp.oo)]
        if low == -sp.oo:
            yield [(lambda t: t, low, centre), (lambda t: t, centre, high)]

    def _undo(self, inner: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Change | None:
        """The substitution u = inner, if that is an exponential, logarithm, power or arctangent of a line in x."""
        base, power = inner.as_base_exp() if isinstance(inner, sp.Expr) else (inner, ONE)
        forward: Callable[[sp.Expr], sp.Expr]
        if power.has(x):
            if base.has(x):
                return None
            argument, forward, inverse = power * sp.log(base), sp.exp, sp.log
        elif isinstance(inner, sp.log) and self.algebra.positive(inner.args[0]):
            argument, forward, inverse = inner.args[0], lambda t: sp.log(t) if t != 0 else -sp.oo, sp.exp
        elif isinstance(inner, sp.atan):
            argument, forward, inverse = inner.args[0], sp.atan, sp.tan
        elif power != 1 and self.algebra.positive(base) and (direction := self.algebra.sign(power)):
            limits = dict(zip((ZERO, sp.oo), (ZERO, sp.oo)[::direction], strict=True))
            argument, forward, inverse = base, lambda t: limits.get(t, t**power), lambda u: u ** (1 / power)
        else:
            return None
        line = affine(argument, x)
        if line is None or not (rising := self.algebra.sign(line[0])):
            return None
        slope, intercept = line
        start, end = (forward(t * rising if t.is_infinite else sp.expand(slope * t + intercept)) for t in (low, high))
        if start.is_finite and end.is_finite and not self.algebra.sign(end - start):
            return None
        return lambda u: (inverse(u) - intercept) / slope, start, end

    def _over_angles(self, term: sp.Expr, x: sp.Symbol) -> Total | None:
        low, high = self.algebra.sets[x].low, self.algebra.sets[x].high
        if total := periodic_integral(self.algebra.shape(term, x), x, high - low):
            return total
        term = self.algebra.tidy(term)
        angles = {call.args[0] for call in term.atoms(sp.sin, sp.cos) if call.has(x)}
        rate = angles.pop() / x if len(angles) == 1 else ZERO
        elsewhere = term.xreplace({call(rate * x): sp.Dummy() for call in (sp.sin, sp.cos)})
        if elsewhere.has(x) or rate.has(x) or not self.algebra.positive(rate):
            return None
        for forward, inverse, first, last in _ANGLES:
            if self.algebra.nonnegative(rate * low - first) and self.algebra.nonnegative(last - rate * high):
                start, end = (forward(rate * angle) for angle in (low, high))
                change = (lambda u, inverse=inverse: inverse(u) / rate, start, end)
                if total := self.changed(term, x, change, 1):
                    return total.after("substitution")
        return None

    def _by_antiderivative(self, shape: Shape, x: sp.Symbol) -> Total | None:
        """Terms g'(x) * exp(rate * g(x)), with g the statistic of one symbol: powers of a distribution function."""
        algebra, values = self.algebra, self.algebra.sets[x]
        for symbol in sp.ordered(sp.Tuple(*shape.parts.values()).free_symbols):
            g = sp.Add(*(coefficient.diff(symbol) * part for part, coefficient in shape.parts.items()))
            if not is_smooth(g, x, algebra) or not algebra.sign(slope := algebra.tidy(g.diff(x))):
                continue
            left = algebra.shape(shape.rest * sp.exp(shape.exponent) / slope, x)
            rate = algebra.tidy(left.exponent / g)
            if left.rest != 1 or rate.has(x) or rate == 0:
                continue
            first, last = limit_at(g, x, values.low, "+", algebra), limit_at(g, x, values.high, "-", algebra)
            if first is not None and last is not None:
                start, end = (ZERO if limit.is_infinite else sp.exp(rate * limit) for limit in (first, last))
                needs = tuple(-rate * sp.sign(limit) for limit in (first, last) if limit.is_infinite)
                value = shape.constant * left.constant * (end - start) / rate
                return Total(value, needs, ("an antiderivative and its limits",))
        return None


def _is_quadratic(expr: sp.Basic, x: sp.Symbol) -> bool:
    return bool(expr.is_Add and expr.is_polynomial(x) and sp.degree(expr, x) == 2)
