"""The shape of a row's loss: whether it is convex, where it is 0/0, and the directions in which it never rises."""

from itertools import product

import sympy as sp

from symglm.codegen.compose import Composition
from symglm.symbolic import points
from symglm.symbolic.form import ValueSet
from symglm.symbolic.ranges import limit
from symglm.symbolic.sets import interval, listed
from symglm.symbolic.totals import numeric_value
from symglm.symbolic.totals.signs import Domain

_NEAR = sp.Rational(1, 10**12)


def is_convex(model: Composition, hessian: sp.Expr | None) -> bool:
    """Certain where eta is affine in z. For one predictor with this Hessian, otherwise judged at points far apart."""
    if model.eta and not any(part.diff(z).has(*model.z) for part in model.eta for z in model.z):
        return True
    if hessian is None or model.condition is not sp.true:
        return False
    y = model.family.y
    for point in model.points + model.sample(12, 1.6):
        for response in (*_extremes(points.at(model.family.support, point)), point[y]):
            at = {**point, y: response}
            # Cancellation can give any sign, but not the same value at two precisions.
            if (value := points.value(hessian, at)) < 0 and abs(numeric_value(hessian, at, 120) / value - 1) < 1e-6:
                return False
    return True


def _extremes(support: ValueSet) -> list[sp.Expr]:
    near = sp.Rational(1, 10**30)
    return [
        sp.sign(end) / near if end.is_infinite else end if closed else end + inward * near
        for end, closed, inward in ((support.low, support.low_closed, 1), (support.high, support.high_closed, -1))
    ]


def has_gap(model: Composition, expression: sp.Expr) -> bool:
    """Whether an expression is 0/0 somewhere inside the domain other than at z = 0, where a series would fill it."""
    divisors = {power.base for power in expression.atoms(sp.Pow) if power.exp.is_negative and power.base.is_Add}
    point = model.points[0]
    for divisor, z, logged in product(sp.ordered(divisors), model.z, (False, True)):
        # A parameter is z, or its exponential.
        x = sp.Dummy()
        line = divisor.xreplace({sp.exp(z) if logged else z: x})
        if (slope := line.diff(x)) == 0 or slope.has(x) or line.has(z, model.family.y):
            continue
        root = -line.subs(x, 0) / slope
        root = sp.log(root) if logged else root
        place = root.subs(point).evalf(points.DIGITS)
        if root != 0 and place.is_real and points.holds(points.at(model.predictors[z], point), place):
            below, above = (points.value(expression, {**point, z: place + step}) for step in (-_NEAR, _NEAR))
            farther = points.value(expression, {**point, z: place + 1000 * _NEAR})
            if abs(below - above) + abs(above - farther) < 1e-3 * (1 + abs(farther)):
                return True
    return False


def escapes(model: Composition, place: int, direction: int) -> sp.Basic:
    """The condition on y under which one predictor can rise (1) or fall (-1) for ever without raising the loss."""
    z = model.z[place]
    end = model.predictors[z].high if direction > 0 else model.predictors[z].low
    is_open = sp.false
    # SymPy takes a Piecewise for infinite if some of its cases are.
    for case, test in reversed(end.args if isinstance(end, sp.Piecewise) else [(end, sp.true)]):
        is_open = (test & sp.Eq(case, direction * sp.oo)) | (~test & is_open)
    if is_open is sp.false or model.condition.has(z):
        return sp.false
    if model.canonical:
        return is_open & _at_extreme(model, place, direction)
    if model.eta and len(model.z) == 1:
        return is_open & _beyond_every_mean(model, direction)
    return is_open & _by_sign_of_score(model, z, direction)


def _at_extreme(model: Composition, place: int, direction: int) -> sp.Basic:
    """Where a statistic has its highest (1) or lowest (-1) value, which no mean of it exceeds."""
    family, natural = model.family, model.family.natural
    assert natural is not None
    y, support, statistic = family.y, family.support, natural.T[place]
    inside = sp.Symbol("(y)", real=True)
    smooth = statistic.xreplace({y: inside})
    slope = None
    if not smooth.has(sp.Piecewise, sp.KroneckerDelta, sp.floor, sp.Mod):
        slope = Domain({**family.fixed, inside: interval(support.low, support.high)}).sign(smooth.diff(inside))
    if slope:
        end, closed = (support.high, support.high_closed) if slope == direction else (support.low, support.low_closed)
        return (y >= end if slope == direction else y <= end) if closed else sp.false
    if isinstance(statistic, sp.Piecewise):
        possible = [piece for piece, _ in statistic.args]
    else:
        possible = [statistic.subs(y, member) for member in listed(support) or ()]
    if possible and all(value.is_number for value in possible):
        return direction * statistic >= sp.Max(*(direction * value for value in possible))
    if support.discrete and family.closed and len(natural.T) == 1:
        (eta,) = natural.eta_symbols
        return _past(model, limit(natural.a.diff(eta), eta, direction * sp.oo, "+"), direction)
    return sp.false


def _beyond_every_mean(model: Composition, direction: int) -> sp.Basic:
    """The score is eta'(z) (T - E[T]), which keeps its sign if T lies past the limit of E[T]."""
    family, natural = model.family, model.family.natural
    assert natural is not None
    (z,), (eta,), (parameter,) = model.z, model.eta, family.params
    eta_direction = direction * points.sign(eta.diff(z), model.points)
    if eta_direction and model.mean is not None and family.y_is_statistic:
        return _past(model, limit(model.mean, z, direction * sp.oo, "+"), eta_direction)
    end = limit(model.params[parameter], z, direction * sp.oo, "+")
    if not eta_direction or end is None:
        return sp.false
    side = "-" if direction * points.sign(model.params[parameter].diff(z), model.points) > 0 else "+"
    if family.of_statistics != (parameter,):
        if limit(natural.eta[0], parameter, end, side) == eta_direction * sp.oo:
            return _at_extreme(model, 0, eta_direction)
        end = None if family.of_statistics is None else limit(family.of_statistics[0], parameter, end, side)
    return _past(model, end, eta_direction)


def _past(model: Composition, bound: sp.Expr | None, direction: int) -> sp.Basic:
    """Where T is at or beyond a limit of its mean. A limit that some mean is beyond is SymPy's mistake."""
    natural, means = model.family.natural, model.family.of_statistics
    if natural is None or means is None or bound is None or bound.has(sp.oo, -sp.oo):
        return sp.false
    if points.sign(bound - model.at_z(means[0]), model.points) != direction:
        return sp.false
    return natural.T[0] >= bound if direction > 0 else natural.T[0] <= bound


def _by_sign_of_score(model: Composition, z: sp.Symbol, direction: int) -> sp.Basic:
    """The ends of the support, and its inside, where the score is proved to have one sign for all parameters."""
    family = model.family
    y, support, log_density = family.y, family.support, family.density.log_expression
    moved = [name for name, value in model.params.items() if value.has(z)]
    if log_density is None or family.density.is_kernel or len(moved) != 1:
        return sp.false
    if not (support.low_closed or support.high_closed):
        return sp.false
    wanted = direction * points.sign(model.params[moved[0]].diff(z), model.points)
    score = log_density.diff(moved[0])
    inside = sp.Symbol("(y)", real=True, positive=support.low.is_nonnegative or None)
    at_ends = {sp.Eq(y, support.low): sp.false, sp.Eq(y, support.high): sp.false}
    cases = [
        (score.subs(y, support.low) if support.low_closed else None, y <= support.low),
        (score.subs(y, support.high) if support.high_closed else None, y >= support.high),
        (score.xreplace(at_ends).xreplace({y: inside}), (y > support.low) & (y < support.high)),
    ]
    sets = {**family.sets, inside: interval(support.low, support.high)}
    probes = points.sample(sets, 8, decades=1.5)

    def keeps_sign(value: sp.Expr) -> bool:
        if value == 0:
            return True
        return points.sign(value, probes) == wanted and any(
            _proved_sign(form, Domain(sets)) == wanted for form in (value, sp.expand_func(value))
        )

    return sp.Or(*(where for value, where in cases if wanted and value is not None and keeps_sign(value)))


def _proved_sign(expression: sp.Expr, domain: Domain) -> int | None:
    """The digamma function rises, so its values are put in order where their arguments can be."""
    calls = [call for call in sp.ordered(expression.atoms(sp.polygamma)) if call.args[0] == 0]
    values = {call: sp.Dummy(real=True) for call in calls if domain.positive(call.args[1])}
    linear, unpaired = expression.xreplace(values), list(values)
    while unpaired:
        first = unpaired.pop()
        for other in unpaired:
            opposite = sp.expand(linear.diff(values[first]) + linear.diff(values[other])) == 0
            if opposite and (order := domain.sign(sp.expand(first.args[1] - other.args[1]))) is not None:
                linear = sp.expand(linear.xreplace({values[first]: values[other] + order * sp.Dummy(positive=True)}))
                unpaired.remove(other)
                break
    return domain.sign(linear)
