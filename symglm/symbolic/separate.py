"""A log density as a sum of products of a part in the parameters and a part in y."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from symglm.symbolic import points
from symglm.symbolic.form import Density, ValueSet
from symglm.symbolic.logs import exponential, factored, scaled
from symglm.symbolic.points import Point
from symglm.symbolic.sets import Sets, listed
from symglm.symbolic.span import Grid, pivots, relation
from symglm.symbolic.tidy import combined, compact, distributed, opened, shortest, tidy
from symglm.symbolic.totals.pieces import break_points
from symglm.symbolic.vocabulary import can_expand

Pair = tuple[sp.Expr, sp.Expr]  # (part in the parameters, part in y)
_MAX_REWRITES = 8


@dataclass(frozen=True)
class Separation:
    """log density = eta·T + log_b − a + the resisting terms, with `a` in the parameters and no statistic redundant."""

    eta: tuple[sp.Expr, ...]
    T: tuple[sp.Expr, ...]
    log_b: sp.Expr
    a: sp.Expr
    resisting: tuple[sp.Expr, ...]


@dataclass(frozen=True)
class Variables:
    """The symbols of a scalar density, by role, with their sets."""

    y: sp.Symbol
    support: ValueSet
    params: Sets
    fixed: Sets

    @classmethod
    def of(cls, density: Density) -> "Variables":
        """Those of a density with a scalar response."""
        assert isinstance(density.support, ValueSet)
        params = {symbol: values for symbol, values in density.params.items() if isinstance(values, ValueSet)}
        return cls(density.y, density.support, params, density.fixed)

    @property
    def declared(self) -> Sets:
        """The sets of the constants and the parameters."""
        return {**self.fixed, **self.params}

    @property
    def sets(self) -> Sets:
        """Every symbol's set."""
        return {**self.declared, self.y: self.support}


def separate(log_density: sp.Expr, variables: Variables) -> Separation:
    """Group the terms of `log_density` by statistic."""
    y, probes = variables.y, points.probe(variables.sets)
    pairs, resisting = pairs_of(distributed(opened(log_density, probes)), variables, probes)
    members = listed(variables.support)
    if resisting and members and len(members) <= len(variables.params) + 1:
        # On so few points, the indicator of each can serve as a statistic.
        values = [(tidy(sp.Add(*resisting).subs(y, member), probes), member) for member in members]
        pairs, resisting = pairs + [(value, _where(sp.Eq(y, member), sp.S.One)) for value, member in values], []
    coefficients: defaultdict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero, {y: sp.S.Zero})
    log_b = a = sp.S.Zero
    for coefficient, statistic in pairs:
        if not coefficient.has(*variables.params):
            log_b += coefficient * statistic
        elif not statistic.has(y):
            a -= coefficient * statistic
        else:
            coefficients[statistic] += coefficient
    responses = Grid.over({y: variables.support}, variables.fixed, _landmarks(log_density, variables))
    by_statistic, constant = _merged([(c, t) for t, c in coefficients.items()], responses, first=y)
    turned = [_without_zeros(tidy(c, probes), t, variables) for c, t in by_statistic]
    by_coefficient, remainder = _merged(turned, Grid.over(variables.params, variables.fixed))
    final = []
    for statistic, coefficient in by_coefficient:
        # An offset, like the -1 of y^(a - 1), belongs to just one part of a merged statistic.
        offset = coefficient.as_independent(*variables.params, as_Add=True)[0] if statistic.is_Add else sp.S.Zero
        remainder += offset * statistic
        final.append(_textbook(coefficient - offset, statistic, y, probes))
    final.sort(key=lambda pair: (pair[1] != y, *_complexity(pair[1])))
    eta, statistics = (tuple(pair[side] for pair in final) for side in (0, 1))
    return Separation(eta, statistics, tidy(log_b + remainder, probes), a - constant, tuple(resisting))


def pairs_of(total: sp.Expr, variables: Variables, probes: Sequence[Point]) -> tuple[list[Pair], list[sp.Expr]]:
    """The terms of `total` that come apart, and those that resist."""
    pairs: list[Pair] = []
    resisting = []
    for term in sp.ordered(sp.Add.make_args(total)):
        found = _pairs(term, variables, probes, _MAX_REWRITES)
        pairs += found or []
        resisting += [term] * (found is None)
    together = _pairs(factored(sp.Add(*resisting)), variables, probes, _MAX_REWRITES) if resisting[1:] else None
    return (pairs, resisting) if together is None else (pairs + together, [])


def dimension(log_density: sp.Expr, variables: Variables) -> int:
    """The rank of the double-centred table of log densities: an exponential family's number of statistics."""
    responses = Grid.over({variables.y: variables.support}, variables.fixed, _landmarks(log_density, variables))
    setting = responses.settings[0]
    others = points.sample(variables.params, len(variables.params) + 3, given=setting)
    first, *columns = [log_density.xreplace(point) for point in others]
    return len(pivots(responses.table([sp.S.One, *(column - first for column in columns)], setting))) - 1


def _pairs(term: sp.Expr, variables: Variables, probes: Sequence[Point], budget: int) -> list[Pair] | None:
    y = variables.y
    coefficient, rest = term.as_independent(y, as_Add=False)
    statistic, mixed = rest.as_independent(*variables.params, as_Add=False)
    if mixed == 1:
        if statistic.is_Add:
            parts = [part.as_independent(y, as_Add=False) for part in sp.ordered(statistic.args)]
            return [(coefficient * factor, part) for factor, part in parts]
        return [(coefficient, statistic)]
    for factor in sp.ordered(sp.Mul.make_args(mixed)) if budget and can_expand(mixed) else ():
        for rewritten in _rewrites(factor, variables, probes):
            if rewritten != factor or factor.is_Add:
                parts = sp.ordered(sp.Add.make_args(rewritten))
                others = coefficient * statistic * sp.Mul(*(f for f in sp.Mul.make_args(mixed) if f != factor))
                found = [_pairs(others * part, variables, probes, budget - 1) for part in parts]
                return None if None in found else [pair for some in found for pair in some or ()]
    return None


def _rewrites(factor: sp.Expr, variables: Variables, probes: Sequence[Point]) -> Iterator[sp.Expr]:
    """Equal forms of a factor that holds both y and a parameter, which may come apart where it does not."""
    base, exponent = factor.as_base_exp()
    if factor.is_Add:
        yield factor
    elif isinstance(factor, sp.Piecewise):
        yield _cases(factor, variables, probes)
    elif exponent != 1:
        yield sp.Mul(*(base**part for part in sp.Add.make_args(sp.expand_mul(exponent))))
        yield sp.expand_multinomial(factor, deep=False) if exponent.is_Integer and exponent > 0 else factor
        yield factored(base) ** exponent
        yield next(_rewrites(base, variables, probes), base) ** exponent
    elif isinstance(factor, sp.Abs):
        yield sp.Abs(factored(factor.args[0]))
    elif isinstance(factor, sp.sin | sp.cos | sp.sinh | sp.cosh):
        u, v = sp.Dummy(), sp.Dummy()
        parts = sp.expand_mul(factor.args[0]).as_independent(variables.y, as_Add=True)
        yield sp.expand_trig(factor.func(u + v)).xreplace(dict(zip((u, v), parts, strict=True)))


def _cases(cases: sp.Piecewise, variables: Variables, probes: Sequence[Point]) -> sp.Expr:
    """A Piecewise whose conditions are free of the parameters, as a sum over its pieces."""
    terms, earlier = [], sp.false
    for piece, condition in cases.args:
        if isinstance(condition, sp.Eq) and condition.lhs == variables.y:
            piece = piece.subs(*condition.args)
        pairs, resisting = pairs_of(piece, variables, probes)
        if resisting or condition.has(*variables.params):
            return cases
        terms += [coefficient * _where(condition & ~earlier, statistic) for coefficient, statistic in pairs]
        earlier |= condition
    return sp.Add(*terms)


def _where(condition: sp.Basic, statistic: sp.Expr) -> sp.Expr:
    return sp.Piecewise((statistic, condition), (0, True))


def _landmarks(expression: sp.Expr, variables: Variables) -> list[Point]:
    """Values of y on and around the places where `expression` changes from one formula to another."""
    y, support = variables.y, variables.support
    places = [place for place in break_points(expression, y) if place.free_symbols <= set(variables.fixed)]
    if support.members or (support.discrete and not y.is_integer):
        return [{y: member} for member in support.members or ()]
    if support.discrete:
        origin = support.low if support.low != -sp.oo else sp.S.Zero
        places = [origin + sp.floor((place - origin) / support.step) * support.step for place in places]
    step = support.step or sp.Rational(1, 7)
    return [{y: place + step * shift} for place in sp.ordered(places) for shift in range(-3, 4)]


def _merged(pairs: Sequence[Pair], grid: Grid, first: sp.Expr | None = None) -> tuple[list[Pair], sp.Expr]:
    """The sum of weight * function over `pairs`, with no function a combination of simpler ones and a constant.

    Gives the remaining pairs, and the sum of what became constant on the grid.
    """
    weights: dict[sp.Expr, sp.Expr] = {}
    constant = sp.S.Zero
    for weight, function in sorted(pairs, key=lambda pair: (pair[1] != first, *_complexity(pair[1]))):
        found = relation(function, list(weights), grid)
        if found is None:
            weights[function] = weight
        else:
            constant += found[0] * weight
            weights = {f: w + scaled(r, weight) for (f, w), r in zip(weights.items(), found[1:], strict=True)}
    return [(weight, function) for function, weight in weights.items()], constant


def _complexity(expression: sp.Expr) -> tuple[int, tuple]:
    return sp.count_ops(expression), sp.default_sort_key(expression)


def _without_zeros(coefficient: sp.Expr, statistic: sp.Expr, variables: Variables) -> Pair:
    """(statistic, coefficient), with constant factors that may be 0 moved to the first, so that none is divided by."""
    constant, rest = coefficient.as_independent(*variables.params, as_Add=False)
    doubtful = sp.Mul(*(factor for factor in sp.Mul.make_args(constant) if _may_vanish(factor, variables.fixed)))
    return (statistic * doubtful, constant / doubtful * rest) if coefficient != 0 else (statistic, coefficient)


def _may_vanish(factor: sp.Expr, fixed: Sets) -> bool:
    if factor.is_nonzero or factor.as_base_exp()[1].is_negative:
        return False
    values = [points.value(factor, point) for point in points.probe(fixed)]
    return not (all(number > 0 for number in values) or all(number < 0 for number in values))


def _textbook(coefficient: sp.Expr, statistic: sp.Expr, y: sp.Symbol, probes: Sequence[Point]) -> Pair:
    """The pair with T(y) bare of constant factors that cannot be 0."""
    statistic = tidy(statistic, probes)
    statistic = shortest(combined(statistic), factored(statistic).replace(lambda part: part.is_Add, combined))
    if statistic.is_Add and statistic.has(sp.exp) and can_expand(product := exponential(statistic)):
        statistic = shortest(statistic, sp.log(sp.expand_mul(product)))  # log(exp(y) - 1) - y as log(1 - exp(-y))
    factors = sp.Mul.make_args(statistic)
    scale = [factor for factor in factors if not factor.has(y) and factor.is_nonzero]
    eta = tidy(coefficient * sp.Mul(*scale), probes)
    bare = sp.Mul(*(factor for factor in factors if factor not in scale))
    return shortest(combined(eta), compact(eta, probes)), bare
