"""A vector family for every number of classes K, by the three totals that hold for all of them.

If the density equals its form and totals 1, then a is the logarithm of the total of b exp(η·T). Its derivatives are
then the moments of T, by differentiating that total.
"""

import sympy as sp

from symglm.symbolic.form import Form, ValueSet, VectorSet
from symglm.symbolic.parse import COUNT, INDEX
from symglm.symbolic.totals.signs import Domain
from symglm.symbolic.totals.special import by_definition
from symglm.symbolic.vector import Sums, summand, written_out

_TECHNIQUES = {
    "one_hot": "adding up the classes",
    "counts": "the multinomial theorem",
    "simplex": "Dirichlet's integral",
}


class _Exact(Sums):
    """Stand-ins whose logarithms are taken apart only as far as the symbols' assumptions allow."""

    def total(self, body: sp.Expr) -> sp.Expr:
        return super().total(_opened(body))

    def lift(self, expression: sp.Expr) -> sp.Expr:
        if isinstance(expression, sp.Product):
            return sp.exp(self.total(sp.log(self.lift(summand(expression)))))
        if isinstance(expression, sp.Indexed) and expression.indices != (INDEX,):
            return written_out(expression, 1)  # the baseline's entry, which is the same in every term
        return super().lift(expression)


def for_every_count(form: Form) -> str | None:
    """The technique that proves the form and its total for every K; None if no proof is found."""
    density, natural, support = form.density, form.natural, form.density.support
    assert natural is not None and isinstance(support, VectorSet)
    [(base, values)] = density.params.items()
    sums = _Exact(density)
    y, parameter = sums.entry(density.y), sums.entry(base)
    logarithm = _opened(sp.log(sums.lift(density.expression)))
    a = natural.a.xreplace({natural.eta_symbols[0]: natural.eta[0]})
    pairing = sp.Sum(natural.eta[0] * natural.T[0], (INDEX, 1, COUNT))
    if _opened(logarithm - sums.lift(pairing + natural.log_b - a)) != 0:
        return None
    # The log density as the sum over the classes of `each`, plus a rest that is free of y.
    in_y = {symbol: body for symbol, body in sums.bodies.items() if body.has(y)}
    each = sp.Add(*(logarithm.diff(symbol) * body for symbol, body in in_y.items()))
    rest = logarithm.xreplace(dict.fromkeys(in_y, sp.S.Zero))
    if each.has(*in_y) or rest.has(y):
        return None
    domain = Domain({**density.fixed, **({parameter: values} if isinstance(values, ValueSet) else {})})
    total = _log_total(each, y, support, sums, domain)
    return _TECHNIQUES[support.kind] if total is not None and _opened(total + rest) == 0 else None


def _log_total(each: sp.Expr, y: sp.Symbol, support: VectorSet, sums: _Exact, domain: Domain) -> sp.Expr | None:
    """The logarithm of the total, over the support, of the product of exp(each)."""
    if support.kind == "one_hot":
        absent, present = (each.subs(y, count) for count in (0, 1))
        return sums.total(absent) + sp.log(sums.total(sp.exp(present - absent)))
    t, n = sp.Dummy(real=True), support.total
    line = _opened(each + sp.loggamma(y + 1)).xreplace({y: t}) if support.discrete else each.xreplace({sp.log(y): t})
    slope, intercept = line.diff(t), line.subs(t, 0)
    if line.has(y) or slope.has(t):
        return None
    if support.discrete:
        return sums.total(intercept) + n * sp.log(sums.total(sp.exp(slope))) - sp.loggamma(n + 1)
    if not domain.positive(slope + 1):
        return None
    return sums.total(intercept + sp.loggamma(slope + 1)) - sp.loggamma(sums.total(slope + 1))


def _opened(expression: sp.Expr) -> sp.Expr:
    return sp.expand(by_definition(expression), power_base=False, multinomial=False)
