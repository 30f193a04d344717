"""Sums and integrals over a support, in closed form or as numbers."""

from collections.abc import Mapping

import sympy as sp

from symglm.symbolic.bounded import attempt
from symglm.symbolic.form import ValueSet
from symglm.symbolic.totals.evaluate import UnresolvedError, numeric_value
from symglm.symbolic.totals.numeric import numeric_total

__all__ = ["UnresolvedError", "closed_form", "numeric_total", "numeric_value"]


def closed_form(term: sp.Expr, y: sp.Symbol, support: ValueSet, sets: Mapping[sp.Symbol, ValueSet]) -> sp.Expr | None:
    """The sum or integral of `term` over the support, or None."""
    if support.members is not None:
        return sp.Add(*(term.subs(y, member) for member in support.members))
    total = sp.summation if support.discrete else sp.integrate
    found = attempt(lambda: sp.simplify(total(term, (y, support.low, support.high))), 2)
    return None if found is None or found.has(sp.Sum, sp.Integral) else found
