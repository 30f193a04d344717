"""Expressions in vectors of K entries.

SymPy differentiates a Sum wrongly by its own index, and does not substitute inside one. So each Sum is lifted out into
a scalar stand-in, and each vector into one typical entry.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from symglm.errors import SymglmError
from symglm.symbolic.form import Density, Form, VectorSet
from symglm.symbolic.parse import COUNT, INDEX

OTHER_INDEX = sp.Symbol("l", integer=True, positive=True)


@dataclass(frozen=True)
class Expanded:
    """A vector family with its K entries written out. With a baseline, the caller pins `eta_symbols[0]` to 0."""

    y: tuple[sp.Symbol, ...]
    params: tuple[sp.Symbol, ...]
    expression: sp.Expr
    log_expression: sp.Expr
    eta: tuple[sp.Expr, ...]
    eta_symbols: tuple[sp.Symbol, ...]
    T: tuple[sp.Expr, ...]
    a: sp.Expr
    log_b: sp.Expr
    params_of_eta: Mapping[sp.Symbol, sp.Expr]


class Sums:
    """Scalar stand-ins for sums over the classes, and for the typical entry of each vector."""

    def __init__(self, density: Density | None = None) -> None:
        self.entries: dict[sp.Symbol, sp.Indexed] = {}
        self.bodies: dict[sp.Symbol, sp.Expr] = {}
        vectors = {density.y: density.support, **density.params} if density else {}
        # The sums that the density's sets prescribe.
        self.known = {self.entry(base): own.total for base, own in vectors.items() if isinstance(own, VectorSet)}

    def entry(self, base: sp.IndexedBase) -> sp.Symbol:
        """The stand-in for base[k]."""
        self.entries[base.label] = base[INDEX]
        return base.label

    def total(self, body: sp.Expr) -> sp.Expr:
        """The sum over the classes of a lifted expression, with whatever is the same for all of them taken out."""
        result = sp.S.Zero
        for term in sp.ordered(sp.Add.make_args(body)):
            factor, varying = term.as_independent(*self.entries, as_Add=False)
            if varying.is_Add:
                result += factor * self.total(varying)
            elif varying == 1 or varying in self.known:
                result += factor * self.known.get(varying, COUNT)
            else:
                named = {summand: symbol for symbol, summand in self.bodies.items()}
                fresh = sp.Dummy(f"S{len(named)}", real=True, positive=varying.is_positive or None)
                self.bodies[symbol := named.get(varying, fresh)] = varying
                result += factor * symbol
        return result

    def lift(self, expression: sp.Expr) -> sp.Expr:
        """The expression in the stand-ins."""
        if isinstance(expression, sp.Indexed):
            return self.entry(expression.base) if expression.indices == (INDEX,) else expression
        if isinstance(expression, sp.Sum):
            return self.total(self.lift(summand(expression)))
        return expression.func(*map(self.lift, expression.args)) if expression.args else expression

    def restore(self, expression: sp.Expr) -> sp.Expr:
        """The reverse of `lift`."""
        sums = {s: sp.Sum(self.restore(b), (INDEX, 1, COUNT)) for s, b in self.bodies.items() if expression.has(s)}
        firsts = {entry: entry for entry in expression.atoms(sp.Indexed)}
        return expression.xreplace({**firsts, **self.entries, **sums})


def summand(total: sp.Sum | sp.Product) -> sp.Expr:
    """What a sum or product over the classes runs over. SymPy merges one that holds just another; this parts them."""
    if set(total.limits) != {sp.Tuple(INDEX, 1, COUNT)}:
        raise SymglmError("In a vector family, every sum and product must run over (k, 1, K).")
    return total.func(total.function, *total.limits[:-1]) if total.limits[1:] else total.function


def partial(expression: sp.Expr, base: sp.IndexedBase, index: sp.Symbol) -> sp.Expr:
    """The derivative by base[index] of an expression in base[k] and in sums over k, none inside another."""
    sums = Sums()
    entry, lifted = sums.entry(base), sums.lift(expression)
    result = sp.KroneckerDelta(INDEX, index) * sums.restore(lifted.diff(entry))
    for symbol, body in sums.bodies.items():
        slope = body.diff(entry).xreplace({stand_in: e.base[index] for stand_in, e in sums.entries.items()})
        result += sums.restore(lifted.diff(symbol)) * slope
    return result


def written_out(expression: sp.Expr, count: int, at: int | None = None) -> sp.Expr:
    """The expression for K = `count`, with k = `at` outside its sums. Entries become symbols y_1, y_2 and so on."""
    if isinstance(expression, sp.Sum | sp.Product):
        parts = (written_out(summand(expression), count, position + 1) for position in range(count))
        return (sp.Add if isinstance(expression, sp.Sum) else sp.Mul)(*parts)
    if isinstance(expression, sp.Indexed):
        label = expression.base.label
        return sp.Symbol(f"{label}_{written_out(expression.indices[0], count, at)}", **label.assumptions0)
    if expression == COUNT or (expression == INDEX and at is not None):
        return sp.Integer(count if expression == COUNT else at)
    return (
        expression.func(*(written_out(part, count, at) for part in expression.args)) if expression.args else expression
    )


def entries(expression: sp.Expr, count: int) -> tuple[sp.Expr, ...]:
    """An expression in k, written out for each class."""
    return tuple(written_out(expression, count, position + 1) for position in range(count))


def expand(form: Form, count: int) -> Expanded:
    """A vector family for K = `count`."""
    density, natural = form.density, form.natural
    assert natural is not None
    [(parameter, inverse)] = natural.params_of_eta.items()
    return Expanded(
        y=entries(density.y[INDEX], count),
        params=entries(parameter, count),
        expression=written_out(density.expression, count),
        log_expression=written_out(density.log_expression, count),
        eta=entries(natural.eta[0], count),
        eta_symbols=entries(natural.eta_symbols[0], count),
        T=entries(natural.T[0], count),
        a=written_out(natural.a, count),
        log_b=written_out(natural.log_b, count),
        params_of_eta=dict(zip(entries(parameter, count), entries(inverse, count), strict=True)),
    )
