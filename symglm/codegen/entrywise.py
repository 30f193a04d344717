"""Expressions over K classes as functions of one entry and one sum, which SymPy can differentiate soundly."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from symglm.codegen.public import FLOAT_Y
from symglm.codegen.rows import Output, Sheet
from symglm.errors import SymglmError

# The sum over the classes, its term, and the sum of the other terms.
TOTAL = sp.Symbol("(total)", positive=True)
TERM = sp.Symbol("(term)", positive=True)
OTHERS = sp.Symbol("(others)", positive=True)
_SLOPE = sp.Symbol("(slope)", real=True)
NAMES = {TOTAL: "total", TERM: "term", OTHERS: "others", _SLOPE: "slope"}


@dataclass(frozen=True)
class Summed:
    """The sum of `own` over the classes, plus `outer`, a function of TOTAL, the sum of `term`."""

    own: sp.Expr
    term: sp.Expr
    outer: sp.Expr

    def bend(self, x: sp.Symbol) -> sp.Expr:
        """The second derivative in one entry, in which the total is that entry's term and the others."""
        return (self.own + self.outer.xreplace({TOTAL: self.term + OTHERS})).diff(x, 2)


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
    """The value and derivatives of a Summed in its entries x, as statements over arrays with the classes first.

    The gradient is own' + outer' term', and off its diagonal the Hessian is outer'' term' term'ᵀ. With a baseline,
    a(eta + c) = a(eta) + c * total: so x is shifted to a largest entry of 0, and each row of the Hessian sums to 0.
    """

    def __init__(self, label: str, parts: Summed, entry: Sheet, total: Sheet, baseline: bool) -> None:
        self.label, self.parts, self.entry, self.total, self.baseline = label, parts, entry, total, baseline
        (self.x,) = entry.space.predictors
        self.own = [entry.scalar(f"{label} own" + "'" * order, parts.own.diff(self.x, order)) for order in (0, 1)]
        self.term = [entry.scalar(f"{label} term" + "'" * o, parts.term.diff(self.x, o), True) for o in (0, 1)]
        self.outer = [total.scalar("outer" + "'" * o, parts.outer.diff(TOTAL, o), o == 2) for o in (0, 1, 2)]

    def diagonal(self, name: str, expression: sp.Expr) -> Output | None:
        """Ask for the diagonal of a matrix, unless that follows from the rest."""
        return None if self.baseline else self.entry.scalar(name, expression, True)

    def opening(self, array: str, pinned: int, *orders: int, shift: str = "_") -> list[str]:
        """Statements that give x, `term`, `total` and, by their orders, `outer`, `slope` and `bend`."""
        outer = {("outer", "slope", "bend")[order]: self.total.value(self.outer[order]) for order in orders}
        return [
            f"x, {shift} = _shifted({array}, {pinned})" if self.baseline else f"x = {array}",
            *self.entry.compute({"term": self.entry.value(self.term[0])}),
            "total = term.sum(axis=0)",
            *self.total.compute(outer),
        ]

    def value(self) -> tuple[list[str], str]:
        """Statements, and the text of the value."""
        sign, product = self.parts.own.as_coeff_Mul()
        if self.parts.own == 0:
            return [], "outer"
        if sign == -1 and product.is_Mul and {self.entry.writer.names.get(f, f) for f in product.args} == {"y", self.x}:
            return [], 'outer - np.einsum("j...,j...->...", y, x)'
        return self.compute({"own": self._stable(self.own[0])}), "outer + own.sum(axis=0)"

    def gradient(self, name: str) -> list[str]:
        """Statements that give the gradient that name."""
        return self.compute({name: self._stable(self.own[1]) + _SLOPE * self._stable(self.term[1])})

    def matrix(self, diagonal: Output | None, pinned: int) -> tuple[list[str], str]:
        """Statements, and the text of the Hessian with that diagonal, less any pinned class."""
        rise = self._stable(self.term[1])
        if self.parts.term.diff(self.x).has(self.x):
            lines = self.compute({"rise": rise})
        else:
            lines = [f"rise = np.full(x.shape, {self.entry.writer.text(rise)}, dtype=float)"]
        lines.append("scaled = bend * rise")
        if diagonal is None:
            lines.append("diagonal = -scaled * _others(rise)")
        else:
            lines += ["others = _others(term)", *self.compute({"diagonal": self._stable(diagonal)})]
        if pinned:
            return lines, f"_with_diagonal(scaled[{pinned}:, None] * rise[{pinned}:], diagonal[{pinned}:])"
        return lines, "_with_diagonal(scaled[:, None] * rise, diagonal)"

    def compute(self, values: Mapping[str, sp.Expr]) -> list[str]:
        """Statements over the entries, for a function that has already cast y."""
        return [line for line in self.entry.compute(values) if line != FLOAT_Y]

    def _stable(self, output: Output) -> sp.Expr:
        value = self.entry.value(output)
        return TERM if value == self.entry.value(self.term[0]) else value
