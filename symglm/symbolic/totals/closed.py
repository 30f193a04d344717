"""The sum or integral of a term over a support, in closed form."""

from collections.abc import Callable, Mapping

import sympy as sp
from sympy.polys.polyerrors import BasePolynomialError

from symglm.symbolic.bounded import Result, attempt
from symglm.symbolic.form import ValueSet
from symglm.symbolic.totals.algebra import Algebra
from symglm.symbolic.totals.integrals import integral
from symglm.symbolic.totals.series import series
from symglm.symbolic.totals.total import Total

# The search is limited by counts. This is for a monstrous input, and far above what any known density needs.
_SECONDS = 5


def search(function: Callable[[], Result | None], seconds: float) -> Result | None:
    """Look for something for a limited time. Where SymPy declares an expression beyond it, nothing is found."""
    try:
        return attempt(function, seconds) if seconds > 0 else None
    except (NotImplementedError, RecursionError, BasePolynomialError, sp.PoleError):
        return None


def total_over(term: sp.Expr, y: sp.Symbol, support: ValueSet, algebra: Algebra) -> Total | None:
    """The total, with only the needs that the domain does not settle. It is oo if one of them is never met."""
    if support.discrete:
        total = series(term, y, support, algebra)
    else:
        total = integral(term, y, support.low, support.high, algebra)
    if total is None:
        return None
    needs = [algebra.tidy(need) for need in total.needs if not algebra.positive(need)]
    needs = list(dict.fromkeys(need for need in needs if not algebra.positive(need)))
    if any(algebra.nonnegative(-need) for need in needs):
        return Total(sp.oo, (sp.S.Zero,), total.steps)
    value = algebra.tidy(total.value)
    return None if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else Total(value, tuple(needs), total.steps)


def conditional_form(
    term: sp.Expr, y: sp.Symbol, support: ValueSet, sets: Mapping[sp.Symbol, ValueSet]
) -> Total | None:
    """The sum or integral of `term` over the support, with the condition under which it converges; None if not found.

    Where it converges absolutely for no value of the symbols, the value is oo and the condition is false. The value
    may have removable singularities, as (exp(t) - 1) / t has.
    """
    total = search(lambda: total_over(term, y, support, Algebra(sets)), _SECONDS)
    return total and Total(sp.powsimp(total.value, combine="exp", deep=True), total.needs, total.steps)


def closed_form(term: sp.Expr, y: sp.Symbol, support: ValueSet, sets: Mapping[sp.Symbol, ValueSet]) -> sp.Expr | None:
    """The sum or integral of `term` over the support, if it is found and proved to converge inside all the sets."""
    total = conditional_form(term, y, support, sets)
    # Lerch's function is slower to compute than the sum that it names.
    return total.value if total and not total.needs and not total.value.has(sp.lerchphi) else None
