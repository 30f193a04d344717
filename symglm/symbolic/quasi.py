"""From a variance function V(μ) to η = ∫ dμ/V and a = ∫ μ dμ/V."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from symglm.errors import SymglmError
from symglm.symbolic import points
from symglm.symbolic.form import Density, Natural, ValueSet
from symglm.symbolic.invert import invert
from symglm.symbolic.logs import factored
from symglm.symbolic.natural import eta_symbols
from symglm.symbolic.parse import to_text
from symglm.symbolic.ranges import image
from symglm.symbolic.separate import Variables
from symglm.symbolic.sets import Sets, between, interval
from symglm.symbolic.tidy import combined, tidy
from symglm.symbolic.totals.pieces import generic

Case = tuple[sp.Symbol, sp.Expr]  # a value of a constant at which an integral takes another form


def derive_quasi(density: Density, variance: sp.Expr) -> tuple[Density, Natural]:
    """The form without b(y). It is a Piecewise where it changes at single values of a constant, as μ^power does."""
    variables = Variables.of(density)
    mean = _require_variance(variance, variables)
    special = _special_cases(variance, mean, variables.fixed)
    cases = [(sp.Eq(*case), *_integrals(variance.subs(*case), mean, variables)) for case in special]
    cases.append((sp.true, *_integrals(variance, mean, variables)))
    box = _box([eta for _, eta, _ in cases], special, variables)
    [symbol] = eta_symbols([box], [str(name) for name in variables.sets])
    solved = [_solved(eta, a, symbol, variables) for _, eta, a in cases]

    def by_case(values: Sequence[sp.Expr]) -> sp.Expr:
        return sp.Piecewise(*((value, case[0]) for value, case in zip(values, cases, strict=True)))

    inverses, partitions = zip(*solved, strict=True)
    eta = by_case([eta for _, eta, _ in cases])
    natural = Natural((eta,), (symbol,), (density.y,), by_case(partitions), None, {mean: by_case(inverses)}, (box,))
    return replace(density, variance=variance), natural


def _require_variance(variance: sp.Expr, variables: Variables) -> sp.Symbol:
    if len(variables.params) != 1 or variance.has(variables.y):
        raise SymglmError("A variance function depends on one parameter, the mean, and on constants; not on y.")
    [mean] = variables.params
    for point in points.probe(variables.declared):
        if not points.value(variance, point) > 0:
            raise SymglmError(
                f"The variance {to_text(variance)} is not positive at {points.point_text(point)}. "
                f"Narrow the set of {mean}."
            )
    return mean


def _antiderivative(integrand: sp.Expr, mean: sp.Symbol) -> sp.Expr:
    return sp.integrate(sp.powsimp(factored(integrand)), mean, heurisch=False, meijerg=False)


def _special_cases(variance: sp.Expr, mean: sp.Symbol, fixed: Sets) -> list[Case]:
    """Where SymPy's integral has a piece of its own, or divides by zero."""
    cases = set()
    for integral in (_antiderivative(1 / variance, mean), _antiderivative(mean / variance, mean)):
        zeros = [condition.lhs - condition.rhs for condition in integral.atoms(sp.Eq, sp.Ne)]
        zeros += [power.base for power in integral.atoms(sp.Pow) if power.exp.is_negative]
        for zero in zeros:
            for constant in fixed.keys() & zero.free_symbols if len(zero.free_symbols) == 1 else ():
                roots = sp.roots(zero, constant, filter="R") if zero.is_polynomial() else ()
                cases |= {(constant, root) for root in roots if between(root, fixed[constant]) is sp.true}
    return sorted(cases, key=lambda case: (case[0].name, case[1]))


def _integrals(variance: sp.Expr, mean: sp.Symbol, variables: Variables) -> tuple[sp.Expr, sp.Expr]:
    """η and a, both in the mean."""
    probes = points.probe(variables.declared)
    results = []
    for integrand in (1 / variance, mean / variance):
        integral = _antiderivative(integrand, mean)
        integral = generic(integral, integral.atoms(sp.Eq, sp.Ne))
        integral = integral.replace(sp.log, lambda x: sp.log((points.sign(x, probes) or 1) * x))
        if integral.has(sp.Integral, sp.RootSum, sp.I):
            raise SymglmError(f"Found no closed form for the integral of {to_text(integrand)} over {mean}.")
        results.append(combined(tidy(integral, probes).as_independent(mean, as_Add=True)[1]))
    return results[0], results[1]


def _solved(eta: sp.Expr, a: sp.Expr, symbol: sp.Symbol, variables: Variables) -> tuple[sp.Expr, sp.Expr]:
    """The mean and a, both in η."""
    sets = variables.declared
    inverse = invert({symbol: eta}, list(variables.params), sets)
    if inverse is None:
        raise SymglmError(f"This variance function gives η = {to_text(eta)}, which has no closed-form inverse.")
    a = tidy(a.subs(inverse), points.extended(points.probe(sets), {symbol: eta}))
    return next(iter(inverse.values())), a.as_independent(symbol, as_Add=True)[1]


def _box(etas: Sequence[sp.Expr], special: Sequence[Case], variables: Variables) -> ValueSet:
    """η's interval, which can change at the special values and between them."""
    pieces = [
        (image(eta, variables.params, variables.fixed), sp.Eq(*case)) for eta, case in zip(etas, special, strict=False)
    ]
    stretches: list[tuple[Sets, sp.Basic]] = [({}, sp.true)]
    if len(constants := {constant for constant, _ in special}) == 1:
        [constant] = constants
        cuts = [variables.fixed[constant].low, *(value for _, value in special), variables.fixed[constant].high]
        stretches = [({constant: interval(*ends)}, constant < ends[1]) for ends in pairwise(dict.fromkeys(cuts))]
    pieces += [(image(etas[-1], variables.params, {**variables.fixed, **sets}), where) for sets, where in stretches]
    last = pieces.pop()[0]
    low = sp.Piecewise(*((values.low, where) for values, where in pieces), (last.low, True))
    return interval(low, sp.Piecewise(*((values.high, where) for values, where in pieces), (last.high, True)))
