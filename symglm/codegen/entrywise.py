"""Expressions over K classes as functions of one entry and one sum, which SymPy can differentiate soundly."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from symglm.codegen.rows import Output, Sheet
from symglm.errors import SymglmError

# The sum over the classes, its term, and the sum of the other terms.
TOTAL = sp.Symbol("(total)", positive=True)
TERM = sp.Symbol("(term)", positive=True)
OTHERS = sp.Symbol("(others)", positive=True)


@dataclass(frozen=True)
class Summed:
    """The sum of `own` over the classes, plus `outer`, a function of TOTAL, the sum of `term`."""

    own: sp.Expr
    term: sp.Expr
    outer: sp.Expr


def summed(expression: sp.Expr, entries: Mapping[sp.Basic, sp.Symbol], count: sp.Symbol) -> Summed:
    """Split an expression whose sums run over the classes. `entries` gives a symbol for each indexed name."""
    sums = {part: sp.Dummy(real=True) for part in sp.ordered(expression.atoms(sp.Sum))}
    terms = {symbol: part.function.xreplace(entries) for part, symbol in sums.items()}
    outer, own = expression.xreplace(sums), sp.S.Zero
    for symbol, term in list(terms.items()):
        if not (slope := outer.diff(symbol)).has(count, *terms, *entries):
            own, outer = own + slope * term, outer.subs(symbol, 0)
            del terms[symbol]
    if len(terms) > 1 or sp.Tuple(own, *terms.values()).has(sp.Sum, sp.Product, sp.Indexed):
        raise SymglmError(f"Code is generated only where one sum over the classes ties them together: {expression}.")
    symbol, term = next(iter(terms.items()), (TOTAL, sp.S.One))
    # K + Sum(x) is Sum(x + 1).
    if outer.has(count) and outer.has(symbol) and (each := sp.cancel(outer.diff(count) / outer.diff(symbol))).is_number:
        term, outer = term + each, outer.subs(count, 0)
    return Summed(own, term, outer.xreplace({symbol: TOTAL, **entries}))


class Orders:
    """The value and derivatives of a Summed in the entries x, as statements over arrays with the classes first.

    The gradient is own' + outer' term', and the Hessian is diag(own'' + outer' term'') + outer'' term' term'ᵀ.
    """

    def __init__(self, label: str, entry: Sheet, term: sp.Expr, outer: list[Output], total: Sheet) -> None:
        self.label, self.entry, self.total, self.outer = label, entry, total, outer
        self.term = self.parts("term", term, relative=True)

    def parts(self, name: str, expression: sp.Expr, relative: bool = False) -> list[Output]:
        """Ask for a function of one entry, and for its two derivatives."""
        return with_derivatives(self.entry, f"{self.label} {name}", expression, relative)

    def summing(self) -> list[str]:
        """Statements that give `term` and `total`."""
        return [*self.entry.compute({"term": self.entry.value(self.term[0])}), "total = term.sum(axis=0)"]

    def outer_values(self, *orders: int) -> list[str]:
        """Statements that give the outer function, `slope` and `bend`, as far as asked for."""
        return self.total.compute({("outer", "slope", "bend")[o]: self.total.value(self.outer[o]) for o in orders})

    def stable(self, output: Output) -> sp.Expr:
        """A function of one entry, which reads `term` where it holds that."""
        return self.entry.value(output).xreplace({self.entry.value(self.term[0]): TERM})


def with_derivatives(sheet: Sheet, name: str, expression: sp.Expr, relative: bool) -> list[Output]:
    """Ask a sheet of one predictor for an expression and its first two derivatives."""
    (x,) = sheet.space.predictors
    primes = ("", "'", "''")
    return [sheet.scalar(name + primes[o], expression.diff(x, o), relative or o == 2) for o in range(3)]
