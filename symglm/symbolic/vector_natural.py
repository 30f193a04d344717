"""From the density of a vector of K entries to its exponential-family form, by the scalar steps on one summand."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import sympy as sp

from symglm.errors import NotExponentialFamilyError, SymglmError
from symglm.symbolic import normalization, points
from symglm.symbolic.declare import fresh_name, indexed, scope
from symglm.symbolic.form import Density, Natural, ValueSet, VectorSet
from symglm.symbolic.invert import invert
from symglm.symbolic.logs import split_log
from symglm.symbolic.parse import COUNT, INDEX, to_text
from symglm.symbolic.ranges import image
from symglm.symbolic.separate import Variables, pairs_of
from symglm.symbolic.sets import REALS, interval
from symglm.symbolic.tidy import combined, distributed, tidy
from symglm.symbolic.vector import Sums, entries, summand, written_out

_UNIT = interval(sp.S.Zero, sp.S.One)


class _Lifted(Sums):
    """A vector density's stand-ins, with the sets from which their signs are judged."""

    def __init__(self, density: Density) -> None:
        super().__init__(density)
        assert isinstance(density.support, VectorSet)
        [(self.base, values)] = density.params.items()
        self.y, self.parameter = self.entry(density.y), self.entry(self.base)
        self.on_simplex = isinstance(values, VectorSet)
        self.fixed = {**density.fixed, COUNT: ValueSet(sp.Integer(2), sp.oo, True, False, sp.S.One)}
        self.values = values if isinstance(values, ValueSet) else _UNIT
        counts = ValueSet(sp.S.Zero, density.support.total, True, True, sp.S.One)
        self.support = _UNIT if density.support.kind == "simplex" else counts

    def lift(self, expression: sp.Expr) -> sp.Expr:
        if isinstance(expression, sp.Product):
            return sp.exp(self.total(self.log(self.lift(summand(expression)))))
        return super().lift(expression)

    def log(self, expression: sp.Expr) -> sp.Expr:
        return distributed(split_log(expression, self.probes()))

    def holding(self, entry: sp.Symbol) -> list[sp.Symbol]:
        """The entry, and the sums that depend on it."""
        found = [entry]
        for symbol, body in self.bodies.items():
            found += [symbol] * body.has(*found)
        return found

    def probes(self) -> list[dict]:
        sums = {symbol: interval(sp.S.Zero, sp.oo) if symbol.is_positive else REALS for symbol in self.bodies}
        return points.probe({**self.fixed, self.parameter: self.values, self.y: self.support, **sums})


def derive_vector(density: Density) -> tuple[Density, Natural]:
    """The density with its logarithm and classes filled in, and its form, in which each class has one statistic."""
    assert density.expression is not None and density.classes is not None
    lifted = _Lifted(density)
    log_density = lifted.log(lifted.lift(density.expression))
    if log_density.has(*lifted.entries, INDEX, sp.Indexed):
        raise SymglmError("In a vector density, each entry must have the index k and stand in sum(...) or prod(...).")
    _require_total(density)
    coefficient, statistic, rest = _separated(log_density, lifted)
    log_b, a = rest.as_independent(*lifted.holding(lifted.parameter), as_Add=True)
    # Where the statistics have a constant sum, adding a number to every η changes nothing.
    baseline = statistic == lifted.y
    values = image(coefficient, {lifted.parameter: lifted.values}, lifted.fixed)
    box = REALS if baseline else values
    eta_base = indexed(fresh_name(("eta", "theta"), scope(density)), box)
    inverse, shift = _inverse(coefficient, lifted.entry(eta_base), lifted, baseline, values)
    a = -_substituted(a, inverse, lifted) - lifted.known[lifted.y] * shift
    a = tidy(a, points.extended(lifted.probes(), {eta_base.label: coefficient}))
    eta = lifted.restore(coefficient)
    eta = combined(eta - eta.xreplace({INDEX: sp.S.One})) if baseline else eta
    natural = Natural(
        eta=(eta,),
        eta_symbols=(eta_base[INDEX],),
        T=(lifted.restore(statistic),),
        a=lifted.restore(a),
        log_b=lifted.restore(log_b),
        params_of_eta={lifted.base[INDEX]: lifted.restore(inverse)},
        eta_sets=(box,),
    )
    classes = replace(density.classes, baseline=baseline)
    return replace(density, log_expression=lifted.restore(log_density), classes=classes), natural


def _separated(log_density: sp.Expr, lifted: _Lifted) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """c, t and r with log_density = Σ c(θ[k]) t(y[k]) + r, where no term of r holds both θ and y."""
    in_y, in_parameter = lifted.holding(lifted.y), lifted.holding(lifted.parameter)
    variables = Variables(lifted.y, lifted.support, {lifted.parameter: lifted.values}, lifted.fixed)
    coefficients: defaultdict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    rest = sp.S.Zero
    for term in sp.Add.make_args(sp.expand_mul(log_density)):
        if not (term.has(*in_y) and term.has(*in_parameter)):
            rest += term
            continue
        factor, total = term.as_independent(*in_y, *in_parameter, as_Add=False)
        pairs, resisting = pairs_of(factor * lifted.bodies.get(total, total), variables, lifted.probes())
        if resisting or any(part.has(*lifted.bodies) for pair in pairs for part in pair):
            raise NotExponentialFamilyError(
                f"Not an exponential family with one statistic for each class: the term "
                f"{to_text(lifted.restore(term))} of its logarithm is not a sum of (a function of {lifted.base}[k]) × "
                "(a function of y[k])."
            )
        for coefficient, statistic in pairs:
            if coefficient.has(lifted.parameter) and statistic.has(lifted.y):
                coefficients[statistic] += coefficient
            else:
                rest += lifted.total(coefficient * statistic)
    if len(coefficients) != 1:
        raise NotExponentialFamilyError(f"A vector family needs one statistic a class; this has {len(coefficients)}.")
    [(statistic, coefficient)] = coefficients.items()
    return coefficient, statistic, rest


def _inverse(
    coefficient: sp.Expr, eta: sp.Symbol, lifted: _Lifted, baseline: bool, values: ValueSet
) -> tuple[sp.Expr, sp.Expr]:
    """θ[k] in η, and the shift s, the same for all classes, with c(θ[k]) = η[k] + s."""
    found = invert({eta: coefficient}, [lifted.parameter], {**lifted.fixed, lifted.parameter: lifted.values})
    if found is not None and not lifted.on_simplex and (values == REALS or not baseline):
        return found[lifted.parameter], sp.S.Zero
    if found is not None and lifted.on_simplex and baseline:
        weight = found[lifted.parameter]
        rate = sp.cancel(weight.diff(eta) / weight)
        if not rate.has(eta):  # a shift then scales all the entries alike, so one shift makes them sum to 1
            return weight / lifted.total(weight), -sp.log(lifted.total(weight)) / rate
    raise SymglmError(
        f"η[k] = {to_text(lifted.restore(coefficient))} cannot be inverted over the set of {lifted.base}. Use "
        "simplex(K) for the probabilities of classes, and an interval for each entry otherwise."
    )


def _substituted(expression: sp.Expr, inverse: sp.Expr, lifted: _Lifted) -> sp.Expr:
    """The expression with the parameter replaced inside its sums."""
    bodies = {s: b for s, b in lifted.bodies.items() if expression.has(s)}
    replaced = {s: _substituted(b, inverse, lifted) for s, b in bodies.items()}
    return expression.xreplace({lifted.parameter: inverse} | {s: lifted.total(b) for s, b in replaced.items()})


def _require_total(density: Density) -> None:
    """Check the total at one point, for two classes on the simplex and three otherwise."""
    assert isinstance(density.support, VectorSet)
    count = 2 if density.support.kind == "simplex" else 3
    [(base, values)] = density.params.items()
    y, params = entries(density.y[INDEX], count), entries(base[INDEX], count)
    sets = {**density.fixed, **dict.fromkeys(params, values if isinstance(values, ValueSet) else _UNIT)}
    [point] = points.sample(sets, 1)
    if isinstance(values, VectorSet):
        point |= {symbol: point[symbol] / sum(point[other] for other in params) for symbol in params}
    expression = written_out(density.expression, count)
    if density.support.kind == "simplex":
        total = normalization.quick_total(expression.subs(y[1], 1 - y[0]), y[0], _UNIT, point)
    else:
        size = points.value(density.support.total, point)
        counts = [c for c in product(range(int(size) + 1), repeat=count) if sum(c) == size] if size <= 30 else []
        values_at = [points.value(expression, point | dict(zip(y, map(sp.Integer, c), strict=True))) for c in counts]
        total = sum(values_at) if counts else None
    normalization.judge(total, density.support, {COUNT: sp.Integer(count), **point}, kernel=False)
