"""Whether a density is positive where its support says that it is."""

from dataclasses import replace

import mpmath
import sympy as sp

from symglm.errors import NotExponentialFamilyError, NotNormalizedError, SymglmError
from symglm.symbolic import points
from symglm.symbolic.form import ValueSet
from symglm.symbolic.points import Point, point_text
from symglm.symbolic.separate import Variables

_NARROW = "Check the density, and narrow the support or the declared sets to where it is positive."


def positive_part(expression: sp.Expr, variables: Variables) -> sp.Expr:
    """The density less any pieces that are 0 outside its support.

    Refuses one that is negative or undefined at a point of its sets, or whose zeros move with a parameter.
    """
    probes = points.sample(variables.sets, 20)
    if not probes:
        raise SymglmError("The support or a declared set is empty. Write each from its lowest value to its highest.")
    values = [points.value(expression, point) for point in probes]
    for point, number in zip(probes, values, strict=True):
        if not number >= 0 or not points.is_finite(number) or not any(values):
            state = f"is {mpmath.nstr(number, 6)}" if points.is_finite(number) else "has no finite real value"
            raise NotNormalizedError(f"The density {state} at {point_text(point)}.\n{_NARROW}")
        if number == 0:
            _require_fixed_zero(expression, point, variables)
    positive = expression.replace(lambda part: isinstance(part, sp.Piecewise), _without_zeros)
    for point, number in zip(probes, values, strict=True):
        if not points.close(points.value(positive, point), number):
            if number == 0:
                raise SymglmError(f"The density is 0 at {point_text(point)}.\n{_NARROW}")
            return expression  # those pieces were terms of a sum or an exponent
    return positive


def usable_support(expression: sp.Expr, variables: Variables) -> ValueSet:
    """The support, with each end of an interval left open where the density is 0 or infinite, as y^(a - 1) is at 0."""
    support = variables.support
    if support.discrete:
        return support
    settings = points.sample(variables.declared, points.TYPICAL)

    def usable(end: sp.Expr) -> bool:
        values = [points.value(expression, {**point, variables.y: end.subs(point)}) for point in settings]
        return any(points.is_finite(number) and number > 0 for number in values)

    low_closed, high_closed = support.low_closed and usable(support.low), support.high_closed and usable(support.high)
    return replace(support, low_closed=low_closed, high_closed=high_closed)


def _without_zeros(cases: sp.Piecewise) -> sp.Expr:
    *pieces, (last, _) = [piece for piece in cases.args if piece.expr != 0] or cases.args
    return sp.Piecewise(*pieces, (last, True)) if len(pieces) + 1 < len(cases.args) else cases


def _require_fixed_zero(expression: sp.Expr, point: Point, variables: Variables) -> None:
    constants = {symbol: point[symbol] for symbol in variables.fixed}
    for other in points.sample(variables.params, given=constants, decades=2):
        if points.value(expression, {**point, **other}) > 1e-300:
            raise NotExponentialFamilyError(
                f"The support depends on a parameter, so this is not an exponential family: the density is 0 at "
                f"{point_text(point)}, but not at {point_text({**point, **other})}.\nNor can symglm.likelihood fit it, "
                "as it is not smooth: declare that parameter in fixed."
            )
