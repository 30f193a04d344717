"""From a scalar density to its exponential-family form."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symglm.errors import CurvedFamilyError, NotExponentialFamilyError, SymglmError
from symglm.symbolic import normalization, points, positivity
from symglm.symbolic.declare import fresh_name
from symglm.symbolic.form import Density, Natural, ValueSet
from symglm.symbolic.implicit import Inverse
from symglm.symbolic.invert import invert
from symglm.symbolic.logs import split_log
from symglm.symbolic.parse import bound_symbol, to_text
from symglm.symbolic.ranges import beyond_box, image
from symglm.symbolic.separate import Separation, Variables, dimension, separate
from symglm.symbolic.sets import assumptions
from symglm.symbolic.span import pivots
from symglm.symbolic.tidy import tidy
from symglm.symbolic.totals.pieces import generic, pins
from symglm.symbolic.totals.signs import Domain

_OTHER_WAY = "symglm.likelihood(...) fits any smooth density, with one predictor for each parameter."


def with_logarithm(density: Density) -> Density:
    """The density with its logarithm filled in."""
    assert density.expression is not None
    variables = Variables.of(density)
    expression = positivity.positive_part(density.expression, variables)
    logarithm = split_log(expression, points.probe(variables.sets))
    support = positivity.usable_support(expression, variables)
    return replace(density, support=support, expression=expression, log_expression=logarithm)


def derive_natural(density: Density) -> tuple[Density, Natural]:
    """The exponential-family form. For a kernel, the density comes back with its sets cut to where it converges."""
    assert density.expression is not None and density.log_expression is not None
    variables = Variables.of(density)
    separation = separate(_generic(density.log_expression, variables), variables)
    _require_regular(separation, density, variables)
    box = [image(eta, variables.params, variables.fixed) for eta in separation.eta]
    if density.is_kernel:
        box = normalization.convergent(separation, box, variables)
    symbols = eta_symbols(box, [str(symbol) for symbol in variables.sets])
    equations = dict(zip(symbols, separation.eta, strict=True))
    if density.is_kernel:
        variables = _within(dict(zip(separation.eta, box, strict=True)), variables)
        density = replace(density, params=variables.params)
    normalization.require_total(density.expression, variables, kernel=density.is_kernel)
    sets = variables.declared
    inverse = invert(equations, list(variables.params), sets) or _implicit(equations, variables)
    if inverse is None:
        raise SymglmError(
            f"η = {', '.join(map(to_text, separation.eta))} cannot be inverted over the declared sets.\nIf two "
            f"parameter values give the same η, narrow the sets. Otherwise, {_OTHER_WAY}"
        )
    a, log_b = _log_partition(separation, density, variables, inverse, equations)
    condition = beyond_box(inverse, dict(zip(symbols, box, strict=True)), variables.params, variables.fixed)
    return density, Natural(separation.eta, symbols, separation.T, a, log_b, inverse, tuple(box), condition)


def eta_symbols(box: Sequence[ValueSet], taken: Sequence[str]) -> tuple[sp.Symbol, ...]:
    """eta, or eta1, eta2, ..., under a name that the density does not use."""
    stem = fresh_name(("eta", "theta"), taken)
    names = [stem] if len(box) == 1 else [f"{stem}{i + 1}" for i in range(len(box))]
    return tuple(sp.Symbol(name, **assumptions(values)) for name, values in zip(names, box, strict=True))


def _generic(expression: sp.Expr, variables: Variables) -> sp.Expr:
    """The expression less the pieces that only fill in single values of a parameter."""
    return generic(expression, pins(expression, variables.params, [variables.y]))


def _require_regular(separation: Separation, density: Density, variables: Variables) -> None:
    count, names = len(variables.params), ", ".join(map(str, variables.params))
    if separation.resisting:
        term = min(separation.resisting, key=sp.count_ops)
        involved = ", ".join(str(symbol) for symbol in variables.params if term.has(symbol))
        reason = f"the term {to_text(term)} of its logarithm is not (a function of {involved}) × (a function of y)"
        if dimension(density.log_expression, variables) <= count:
            raise SymglmError(
                f"Numerically this looks like an exponential family, but as written {reason}.\n"
                f"Write the density as a product of simpler factors. Or else: {_OTHER_WAY}"
            )
        holding = f" Or declare {involved} in fixed." if involved != names else ""
        raise NotExponentialFamilyError(f"Not an exponential family: {reason}.\n{_OTHER_WAY}{holding}")
    free = _freedom(separation.eta, variables)
    if free < len(separation.eta):
        raise CurvedFamilyError(
            f"This is a curved exponential family: its {len(separation.T)} sufficient statistics "
            f"({', '.join(map(to_text, separation.T))}) have natural parameters "
            f"({', '.join(map(to_text, separation.eta))}) that can vary in only {free} direction(s).\n{_OTHER_WAY}"
        )
    if free < count:
        through = f"only through {', '.join(map(to_text, separation.eta))}" if free else "only by a constant factor"
        raise SymglmError(
            f"The data cannot determine {names}: the density depends on {'them' if count > 1 else 'it'} {through}.\n"
            "Use fewer parameters, or declare some in fixed."
        )


def _freedom(eta: Sequence[sp.Expr], variables: Variables) -> int:
    """The rank of η's Jacobian."""
    jacobian = [[part.diff(symbol) for symbol in variables.params] for part in eta]
    tables = (
        {i: [points.value(entry, point) for entry in row] for i, row in enumerate(jacobian)}
        for point in points.sample(variables.declared, points.TYPICAL)
    )
    return max(len(pivots(table)) for table in tables)


def _implicit(equations: Mapping[sp.Symbol, sp.Expr], variables: Variables) -> dict[sp.Symbol, sp.Expr] | None:
    """The one parameter as the root of its equation, if η is proved to rise or to fall with it."""
    if len(equations) != 1:
        return None
    [(symbol, eta)], [(parameter, values)] = equations.items(), variables.params.items()
    if not (direction := Domain(variables.declared).sign(eta.diff(parameter))):
        return None
    x = bound_symbol(fresh_name(("x", "u"), [str(s) for s in (*variables.sets, symbol)]), values.low, discrete=False)
    rising = sp.Lambda(x, (direction * eta).xreplace({parameter: x}))
    return {parameter: Inverse(direction * symbol, rising, values.low, values.high)}


def _within(bounds: Mapping[sp.Expr, ValueSet], variables: Variables) -> Variables:
    """The parameters' sets, narrowed so that each η that depends on one parameter alone keeps to its bounds."""
    params = dict(variables.params)
    for eta, values in bounds.items():
        inner = [symbol for symbol in params if eta.has(symbol)]
        if len(inner) == 1 and values != image(eta, variables.params, variables.fixed):
            level = sp.Dummy(**assumptions(values))
            if inverse := invert({sp.Dummy(real=True): eta}, inner, variables.declared):
                [root] = inverse.values()
                [target] = root.free_symbols - set(variables.fixed)
                params[inner[0]] = image(root.subs(target, level), {level: values}, variables.fixed)
    return replace(variables, params=params)


def _log_partition(
    separation: Separation,
    density: Density,
    variables: Variables,
    inverse: Mapping[sp.Symbol, sp.Expr],
    equations: Mapping[sp.Symbol, sp.Expr],
) -> tuple[sp.Expr, sp.Expr]:
    """a(η) and log b(y)."""
    probes = points.probe(variables.declared)
    a = separation.a
    total = (
        normalization.normalizer(_generic(density.expression, variables), variables) if density.is_kernel else sp.S.One
    )
    if total is None or a.has(sp.Sum, sp.Integral):
        return normalization.held_log_partition(separation, list(equations), variables), separation.log_b
    a += split_log(_generic(total, variables), probes, factor=True)
    if sp.Tuple(*inverse.values()).has(Inverse):
        constant, a = tidy(a, probes).as_independent(*inverse, as_Add=True)
        return a.xreplace(inverse), separation.log_b - constant
    mapped = points.extended(probes, equations)
    a = tidy(tidy(a, probes).subs(inverse), mapped)
    for symbol in filter(lambda symbol: symbol.is_negative, equations):
        size = sp.Dummy(positive=True)  # so that eta/sqrt(-eta) cancels
        a = a.subs(symbol, -size).subs(size, -symbol)
    return _constants_placed(a, separation.log_b, list(equations))


def _constants_placed(a: sp.Expr, log_b: sp.Expr, eta: Sequence[sp.Symbol]) -> tuple[sp.Expr, sp.Expr]:
    """A term that is free of η can stand in either; it goes to b, unless it merges as in log(-2*eta)/2."""
    constant, a = a.as_independent(*eta, as_Add=True)
    number = sp.Add(*(term for term in sp.Add.make_args(constant) if term.is_number))
    a = sp.Add(*map(_right_way_up, sp.Add.make_args(a)))
    for term in sp.ordered(sp.Add.make_args(a)):
        weight, function = term.as_coeff_Mul()
        plain = isinstance(function, sp.log) and function.args[0].as_coeff_Mul()[1] in eta
        if plain and (inside := sp.exp(number / weight)).is_Rational:
            return a - term + weight * sp.log(inside * function.args[0]), log_b - constant + number
    return a, log_b - constant


def _right_way_up(term: sp.Expr) -> sp.Expr:
    """-log(u/v) as log(v/u)."""
    inverted = isinstance(-term, sp.log) and sp.denom((-term).args[0]) != 1
    return sp.log(1 / (-term).args[0]) if inverted else term
