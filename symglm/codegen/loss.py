"""One row's loss as an exact expression in the predictors, and the lowest that it can be."""

from collections.abc import Collection
from dataclasses import dataclass

import sympy as sp

from symglm.codegen import analysis
from symglm.codegen.compose import Composition
from symglm.codegen.expectations import TARGET, Expectations
from symglm.symbolic import points
from symglm.symbolic.logs import scaled
from symglm.symbolic.ranges import limit
from symglm.symbolic.sets import listed
from symglm.symbolic.tidy import compact, tidy
from symglm.symbolic.vocabulary import can_expand


@dataclass(frozen=True)
class Loss:
    """The negative log density in two parts. Where a(eta) has no closed form, it is left out."""

    varying: sp.Expr
    free: sp.Expr  # of the predictors

    @property
    def whole(self) -> sp.Expr:
        """Both parts."""
        return self.varying + self.free


def loss_of(model: Composition) -> Loss:
    """The natural form suits the canonical link; otherwise the density as entered is nearer to the parameters."""
    family, natural, density = model.family, model.family.natural, model.family.density
    is_entered = density.log_expression is not None and not density.is_kernel and not family.numeric
    if natural is None or (is_entered and not model.canonical and not natural.a.has(sp.Piecewise)):
        assert density.log_expression is not None
        whole = -density.log_expression.replace(sp.log, _log_of_difference)
    else:
        eta = natural.eta_symbols if model.canonical else natural.eta
        a = sp.S.Zero if family.numeric else natural.a if model.canonical else family.in_parameters(natural.a)
        whole = a - sum(part * statistic for part, statistic in zip(eta, natural.T, strict=True)) - (natural.log_b or 0)
    in_z = model.at_z(whole) if density.variance is None else analysis.with_plain_exponents(model.at_z(whole))
    return split(_with_square(in_z, model), model.z)


def _log_of_difference(argument: sp.Expr) -> sp.Expr:
    """log(q**a - q**b) as a log(q) + log(1 - q**(b - a)), the form of a density that is cut into counts."""
    terms = sp.Add.make_args(argument)
    if len(terms) == 2:
        for first, second in (terms, terms[::-1]):
            (base, a), (other, b) = first.as_base_exp(), (-second).as_base_exp()
            if base == other and base.is_positive and not (a.is_number or b.is_number):
                return a * sp.log(base) + sp.log(1 - base ** (b - a))
    return sp.log(argument)


def with_vanishing_powers(loss: sp.Expr, family: Expectations, predictors: Collection[sp.Symbol]) -> sp.Expr:
    """The loss with y = 0 as a case of its own if it holds y**f(z), whose derivative would be 0 * log(0) there."""
    y = family.y
    powers = (power for power in loss.atoms(sp.Pow) if power.exp.has(*predictors) and power.base.has(y))
    if family.support.low == 0 and family.support.low_closed and any(p.base.subs(y, 0) == 0 for p in powers):
        return sp.Piecewise((loss.subs(y, 0), sp.Eq(y, 0)), (loss, True))
    return loss


def exponent_of(model: Composition) -> sp.Expr | None:
    """log(b) + eta*T in the predictors, whose total over the support gives a(eta)."""
    natural = model.family.natural
    if natural is None or natural.log_b is None:
        return None
    return natural.log_b + sum(eta * statistic for eta, statistic in zip(model.eta, natural.T, strict=True))


def split(loss: sp.Expr, predictors: Collection[sp.Symbol]) -> Loss:
    """Take out the terms that are free of the predictors, multiplying out nothing else."""
    if not loss.has(*predictors):
        return Loss(sp.S.Zero, loss)
    if loss.is_Add:
        parts = [split(term, predictors) for term in loss.args]
        return Loss(sp.Add(*(part.varying for part in parts)), sp.Add(*(part.free for part in parts)))
    if isinstance(loss, sp.log) and loss.args[0].is_Mul and (opened := sp.expand_log(loss, deep=False)) != loss:
        return split(opened, predictors)
    coefficient, rest = loss.as_independent(*predictors, as_Add=False)
    if coefficient != 1 and (inner := split(rest, predictors)).free != 0:
        return Loss(coefficient * inner.varying, scaled(coefficient, inner.free))
    return Loss(loss, sp.S.Zero)


def derivatives(expression: sp.Expr, predictors: Collection[sp.Symbol]) -> tuple[list[sp.Expr], list[list[sp.Expr]]]:
    """The gradient, and the rows of the Hessian's lower triangle."""
    z = list(predictors)
    gradient = [expression.diff(symbol) for symbol in z]
    return gradient, [[entry.diff(symbol) for symbol in z[: row + 1]] for row, entry in enumerate(gradient)]


def offset(model: Composition, loss: Loss) -> sp.Expr:
    """By how much the varying part exceeds a(eta) - eta*T(y), which the predictors do not change."""
    natural = model.family.natural
    assert natural is not None
    return tidy(-(natural.log_b or sp.S.Zero) - loss.free, model.points)


def lowest(model: Composition, loss: Loss) -> sp.Expr | None:
    """The least that the varying part can be for each y under any link, if that has a closed form."""
    family, natural = model.family, model.family.natural
    if natural is None or family.matching is None:
        return None
    (parameter,), (eta,), (statistic,) = family.params, natural.eta_symbols, natural.T
    # In the parameter, whose assumptions let powers and logarithms simplify.
    assert family.of_statistics is not None
    least = family.in_parameters(natural.a - eta * family.of_statistics[0])
    if family.matching[0] != TARGET:
        at = points.extended(family.points, {TARGET: family.of_statistics[0]})
        least = tidy(least.xreplace({parameter: family.matching[0]}), at)
    least = least.xreplace({parameter: statistic, TARGET: statistic})
    least += offset(model, loss)
    least = analysis.by_case(lambda case: _with_limits(case, family), least, set(family.fixed), family.support.low)
    # The inverse of the mean need not hold for a y that is no mean of the family.
    gap = loss.varying - least
    return least if all(points.value(gap, at) > -1e-20 for at in model.points + _far_responses(model)) else None


def _far_responses(model: Composition) -> list[dict]:
    family = model.family
    given = {symbol: value for symbol, value in model.points[0].items() if symbol != family.y}
    return points.sample({family.y: family.support}, 8, decades=2, given=given)


def _with_limits(least: sp.Expr, family: Expectations) -> sp.Expr:
    """At an end of the support the best fit may be a limit, as in y*log(y)."""
    y, support = family.y, family.support
    inner = sp.Dummy("y", real=True)
    limits = {}
    for end, closed, side in ((support.low, support.low_closed, "+"), (support.high, support.high_closed, "-")):
        # An end that is chosen by the constants has each of its finite cases.
        for place in [piece for piece, _ in end.args] if isinstance(end, sp.Piecewise) else [end]:
            if closed and place.is_finite and least.subs(y, place).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
                limits[place] = limit(least.xreplace({y: inner}), inner, place, side)
    values = {limits[member] if member in limits else least.subs(y, member) for member in listed(support) or ()}
    if len(values) == 1 and None not in values:
        return values.pop()
    cases = [(value, sp.Eq(y, place)) for place, value in limits.items() if value is not None]
    return sp.Piecewise(*cases, (least, True))


def _with_square(loss: sp.Expr, model: Composition) -> sp.Expr:
    """Complete the square of a loss that is quadratic in a statistic, so that large responses keep their digits."""
    natural, y = model.family.natural, model.family.y
    if natural is None or model.family.numeric or not can_expand(loss):
        return loss
    # Only a square of the statistic in log b, or as a statistic itself, is worth the expansion.
    squares = sp.expand_mul(sp.Add(*natural.T, natural.log_b or 0)).atoms(sp.Pow)
    statistic = next((part for part in natural.T if part**2 in squares), None)
    lent = sp.S.Zero
    if (variance := model.family.density.variance) is not None and variance.is_number:
        # There is no b(y) to hold the square.
        statistic, lent = y, y**2 / (2 * variance)
    if statistic is None:
        return loss
    t = sp.Dummy("t", real=True)
    expanded = sp.expand((loss + lent).xreplace({statistic: t}), log=False, power_exp=False)
    powers = sp.collect(expanded, t, evaluate=False)
    second, first = powers.pop(t**2, sp.S.Zero), powers.pop(t, sp.S.Zero)
    rest = sp.Add(*(power * factor for power, factor in powers.items()))
    if second == 0 or not first.has(*model.z) or (first + second).has(t, y):
        return loss
    centre = compact(-first / (2 * second), model.points)
    remainder = sp.expand(rest - second * centre**2, log=False, power_exp=False)
    if sp.count_ops(remainder) >= sp.count_ops(rest) and remainder != 0:
        return loss
    return (second * (t - centre) ** 2 + remainder).xreplace({t: statistic}) - lent
