"""Solve for unknowns by peeling off outer functions. A numeric round trip chooses each branch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import permutations

import sympy as sp

from symglm.symbolic import points
from symglm.symbolic.logs import factored
from symglm.symbolic.points import Point
from symglm.symbolic.sets import Sets
from symglm.symbolic.tidy import combined, tidy
from symglm.symbolic.vocabulary import can_expand

Equation = tuple[sp.Expr, sp.Expr]  # left == right, with every unknown on the left

_DEPTH = 5  # rewrites in a row, while an unknown occurs more than once
_INVERSES: dict[type, Callable[[sp.Expr], list[sp.Expr]]] = {
    sp.exp: lambda v: [sp.log(v)],
    sp.log: lambda v: [sp.exp(v)],
    sp.Abs: lambda v: [v, -v],
    sp.sin: lambda v: [sp.asin(v), sp.pi - sp.asin(v)],
    sp.cos: lambda v: [sp.acos(v), -sp.acos(v), 2 * sp.pi - sp.acos(v)],
    sp.tan: lambda v: [sp.atan(v), sp.atan(v) + sp.pi],
    sp.cot: lambda v: [sp.pi / 2 - sp.atan(v)],
    sp.sec: lambda v: [sp.acos(1 / v)],
    sp.asin: lambda v: [sp.sin(v)],
    sp.acos: lambda v: [sp.cos(v)],
    sp.atan: lambda v: [sp.tan(v)],
    sp.sinh: lambda v: [sp.asinh(v)],
    sp.cosh: lambda v: [sp.acosh(v), -sp.acosh(v)],
    sp.tanh: lambda v: [sp.atanh(v)],
    sp.coth: lambda v: [sp.atanh(1 / v)],
    sp.asinh: lambda v: [sp.sinh(v)],
    sp.acosh: lambda v: [sp.cosh(v)],
    sp.atanh: lambda v: [sp.tanh(v)],
    sp.erf: lambda v: [sp.erfinv(v)],
    sp.erfc: lambda v: [sp.erfcinv(v)],
    sp.erfinv: lambda v: [sp.erf(v)],
    sp.erfcinv: lambda v: [sp.erfc(v)],
    sp.LambertW: lambda v: [v * sp.exp(v)],
}


def invert(
    equations: Mapping[sp.Symbol, sp.Expr], unknowns: Sequence[sp.Symbol], sets: Sets
) -> dict[sp.Symbol, sp.Expr] | None:
    """Each unknown in terms of the symbols that `equations` define, or None if no closed form is found.

    `sets` holds the unknowns and any constants. The answer is the branch that leads back into those sets.
    """
    probes = points.extended(points.probe(sets), equations)
    found = next(_solutions([(left, right) for right, left in equations.items()], list(unknowns), probes), None)
    return found and {unknown: found[unknown] for unknown in unknowns}


def _solutions(
    equations: list[Equation], unknowns: list[sp.Symbol], probes: Sequence[Point]
) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    if not unknowns:
        yield {}
        return
    yield from _by_substitution(equations, unknowns, probes, plain=True)
    for polar in _polar(equations, unknowns):
        yield from _by_substitution(polar, unknowns, probes, plain=True)
    yield from _by_substitution(equations, unknowns, probes, plain=False)


def _by_substitution(
    equations: list[Equation], unknowns: list[sp.Symbol], probes: Sequence[Point], plain: bool
) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Solve one equation for one unknown, then the rest. `plain` leaves out equations that suit polar coordinates."""
    choices = [(equation, x) for equation in equations for x in unknowns if equation[0].has(x)]
    choices.sort(key=lambda choice: (sum(map(choice[0][0].has, unknowns)), choice[0][0].count(choice[1])))
    for equation, x in choices:
        left, right = equation
        if plain != (sum(map(left.has, unknowns)) == 1 or not left.has(sp.sin, sp.cos)):
            continue
        root = next((root for root in _isolated(left, right, x, probes, _DEPTH) if _returns(root, x, probes)), None)
        if root is None:
            continue
        others = [(tidy(other[0].subs(x, root), probes), other[1]) for other in equations if other is not equation]
        for solution in _solutions(others, [unknown for unknown in unknowns if unknown != x], probes):
            yield solution | {x: tidy(root.subs(solution), probes)}


def _returns(root: sp.Expr, x: sp.Symbol, probes: Sequence[Point]) -> bool:
    """Whether the root gives x back. Far out, the digits of a few points may be used up."""
    spare = len(probes) // 3
    for position, point in enumerate(probes):
        found, true = points.value(root, point), points.value(x, point)
        if not abs(found - true) <= 1e-8 * abs(true):
            spare -= 1
            if spare < 0 or position < len(probes) // 3 or not _is_ill_conditioned(root, point):
                return False
    return bool(probes)


def _is_ill_conditioned(root: sp.Expr, point: Point) -> bool:
    nudged = {s: number * (1 - sp.Rational(1, 10**45)) if number.is_Float else number for s, number in point.items()}
    found = points.value(root, point)
    extreme = any(number.is_Float and not 1e-30 < abs(number) < 1e30 for number in point.values())
    return extreme or not points.is_finite(found) or not abs(points.value(root, nudged) - found) <= 1e-20 * abs(found)


def _isolated(left: sp.Expr, right: sp.Expr, x: sp.Symbol, probes: Sequence[Point], depth: int) -> Iterator[sp.Expr]:
    """Candidates for x, among which are the roots of left == right."""
    if left == x:
        yield right
    elif (peeled := _peeled(left, right, x)) is not None:
        for inner in peeled[1]:
            yield from _isolated(peeled[0], inner, x, probes, depth)
    elif depth and can_expand(left):
        for equation in _rewritten(left, right, x, probes):
            yield from _isolated(*equation, x, probes, depth - 1)


def _peeled(left: sp.Expr, right: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr]] | None:
    """The one operand of `left` that holds x, and what it may equal."""
    if left.is_Add or left.is_Mul:
        free, rest = left.as_independent(x, as_Add=left.is_Add)
        return None if rest == left else (rest, [right - free if left.is_Add else right / free])
    if left.is_Pow and not left.exp.has(x):
        roots = [right ** (1 / left.exp), (-right) ** (1 / left.exp)]
        return left.base, [roots[0], -roots[0], -roots[1]] if left.exp.is_integer else roots[:1]
    if left.is_Pow and not left.base.has(x):
        return left.exp, [sp.log(right) / sp.log(left.base)]
    inverse = _INVERSES.get(type(left))
    return inverse and (left.args[0], inverse(right))


def _rewritten(left: sp.Expr, right: sp.Expr, x: sp.Symbol, probes: Sequence[Point]) -> Iterator[Equation]:
    """Equations that follow from one in which x occurs more than once."""
    yield from _without_logs(left, right, x)
    yield from _polynomial_roots(left, right, x, probes)
    yield from _lambert_roots(left, right, x)
    if left.has(sp.sin) and left.has(sp.cos):
        yield left.replace(sp.sin, lambda angle: sp.tan(angle) * sp.cos(angle)), right
    if left.has(sp.sinh, sp.cosh, sp.tanh):
        yield left.rewrite((sp.sinh, sp.cosh, sp.tanh), sp.exp), right
    if not left.is_Add and (direction := points.sign(left, probes)):
        logarithm = tidy(sp.log(direction * left), probes)
        yield from _lambert_roots(logarithm, sp.log(direction * right), x)
        if all(isinstance(term.as_independent(x)[1], sp.log) for term in sp.Add.make_args(logarithm)):
            yield logarithm, sp.log(direction * right)


def _without_logs(left: sp.Expr, right: sp.Expr, x: sp.Symbol) -> Iterator[Equation]:
    terms = [term.as_independent(x, as_Add=False) for term in sp.ordered(sp.Add.make_args(left))]
    if left.is_Add and all(isinstance(function, sp.log) for _, function in terms):
        ratios = [sp.cancel(coefficient / terms[0][0]) for coefficient, _ in terms]
        if all(ratio.is_Rational for ratio in ratios):
            multiple = sp.ilcm(*(ratio.q for ratio in ratios))
            powers = (function.args[0] ** (multiple * r) for (_, function), r in zip(terms, ratios, strict=True))
            yield sp.Mul(*powers), sp.exp(multiple * right / terms[0][0])
        else:  # k*log(u) may stand beside a function of u^k
            unit = min((coefficient for coefficient, _ in terms), key=sp.count_ops)
            yield sp.Mul(*(function.args[0] ** (c / unit) for c, function in terms)), sp.exp(right / unit)


def _polynomial_roots(left: sp.Expr, right: sp.Expr, x: sp.Symbol, probes: Sequence[Point]) -> Iterator[Equation]:
    """Where the equation is of low degree in one function of x."""
    level = sp.Dummy()
    numerator = sp.together(left - level).as_numer_denom()[0]
    generators = [part for part in sp.Poly(numerator).gens if part.has(x)]
    if len(generators) == 2 and (surd := next((g for g in generators if g.is_Pow and g.exp == sp.S.Half), None)):
        yield from _squared(numerator.subs(level, right), surd, x)
    if len(generators) != 1:
        return
    polynomial = sp.Poly(numerator, *generators)
    (stride,), polynomial = polynomial.deflate()
    inner, coefficients = generators[0] ** stride, [c.subs(level, right) for c in polynomial.all_coeffs()]
    if len(coefficients) == 2:
        yield inner, -coefficients[1] / coefficients[0]
    elif len(coefficients) == 3:
        a, b, c = coefficients
        root = sp.sqrt(factored(sp.expand(b**2 - 4 * a * c)))
        for direction in (1, -1):
            # The second form suits where the first would cancel, or divide by an `a` that passes through 0.
            plain = points.sign(-b, probes) != -direction and points.sign(a, probes) != 0
            yield inner, (-b + direction * root) / (2 * a) if plain else 2 * c / (-b - direction * root)


def _squared(zero: sp.Expr, surd: sp.Expr, x: sp.Symbol) -> Iterator[Equation]:
    """Get rid of one square root."""
    stand_in = sp.Dummy()
    if (polynomial := zero.subs(surd, stand_in).as_poly(stand_in)) is not None:
        reduced = polynomial.rem(sp.Poly(stand_in**2 - surd.base, stand_in))
        if reduced.degree() == 1:
            slope, rest = reduced.all_coeffs()
            for factor in sp.Mul.make_args(factored(sp.expand(slope**2 * surd.base - rest**2))):
                yield from [(factor, sp.S.Zero)] * factor.has(x)


def _lambert_roots(left: sp.Expr, right: sp.Expr, x: sp.Symbol) -> Iterator[Equation]:
    """Where the left side is a*log(u) + b*u + c, or a*u + b*exp(u) + c."""
    others, logs = left.as_independent(sp.log, as_Add=True)
    constant, logs = logs.as_independent(x, as_Add=True)
    left = others + constant + combined(logs)
    for function in sp.ordered(left.atoms(sp.log, sp.exp)):
        u, outer = function.args[0], sp.Dummy()
        replaced = left.xreplace({function: outer})
        if not u.has(x) or (a := replaced.diff(outer)).has(x, outer) or not can_expand(replaced):
            continue
        rest = replaced.xreplace({outer: sp.S.Zero})
        # log(v) may stand beside 1/v as well as beside v.
        for direction in (1, -1) if isinstance(function, sp.log) else (1,):
            v = u**direction
            b = sp.cancel(rest.diff(x) / v.diff(x))
            if b == 0 or b.has(x) or (c := sp.cancel(rest - b * v)).has(x):
                continue
            for branch in (0, -1):
                if isinstance(function, sp.log):
                    slope = direction * a
                    yield v, slope / b * sp.LambertW(b / slope * sp.exp((right - c) / slope), branch)
                else:
                    yield u, (right - c) / b - sp.LambertW(a / b * sp.exp((right - c) / b), branch)


def _polar(equations: list[Equation], unknowns: list[sp.Symbol]) -> Iterator[list[Equation]]:
    """A pair r*cos(u), r*sin(u) as one equation for r and one for u, with the cut of u in the usual places."""
    for first, second in permutations(equations, 2):
        for cosine in sp.ordered(first[0].atoms(sp.cos)):
            angle, radius = cosine.args[0], first[0] / cosine
            ratio = second[0] / sp.sin(angle) / radius
            if not ratio.has(*unknowns):
                others = [equation for equation in equations if equation not in (first, second)]
                for direction in (1, -1):
                    u, v = direction * first[1], direction * second[1] / ratio
                    turns = (sp.atan2(v, u), sp.pi + sp.atan2(-v, -u), sp.pi / 2 + sp.atan2(-u, v))
                    yield from ([(direction * radius, sp.sqrt(u**2 + v**2)), (angle, t), *others] for t in turns)
