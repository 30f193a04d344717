"""The sign that an expression keeps over the inside of a domain. An answer is proved; None means not known."""

from collections.abc import Iterator, Mapping

import sympy as sp

from symglm.symbolic.form import ValueSet

Sign = int | None

_SIGN_OF_ARGUMENT = (sp.sinh, sp.tanh, sp.asinh, sp.atanh, sp.atan, sp.asin, sp.erf, sp.erfi, sp.LambertW)
_POSITIVE_ARGUMENTS = (sp.gamma, sp.beta, sp.lowergamma)
_BOUNDED = {
    sp.erf: ValueSet(-sp.S.One, sp.S.One, False, False),
    sp.tanh: ValueSet(-sp.S.One, sp.S.One, False, False),
    sp.atan: ValueSet(-sp.pi / 2, sp.pi / 2, False, False),
    # A step marks the ends as values that are taken.
    sp.sin: ValueSet(-sp.S.One, sp.S.One, True, True, sp.S.One),
    sp.cos: ValueSet(-sp.S.One, sp.S.One, True, True, sp.S.One),
}


class Domain:
    """Symbols with their sets. Intervals count as open, and expressions as real."""

    def __init__(self, sets: Mapping[sp.Symbol, ValueSet]) -> None:
        self.sets = dict(sets)
        self._signs: dict[sp.Expr, Sign] = {}
        self._stand_ins: dict[sp.Symbol, sp.Dummy] = {}

    def variable(self, low: sp.Expr, high: sp.Expr, discrete: bool = False) -> sp.Dummy:
        """A new symbol that runs over an open interval, or over the whole numbers from 0 to `high`."""
        if discrete:
            symbol = sp.Dummy("k", integer=True, nonnegative=True)
        else:
            symbol = sp.Dummy("x", positive=True) if self.nonnegative(low) else sp.Dummy("x", real=True)
        self.sets[symbol] = ValueSet(low, high, discrete, discrete, sp.S.One if discrete else None)
        return symbol

    def positive(self, *expressions: sp.Expr) -> bool:
        """Whether all are known to be above 0."""
        return all(self.sign(expr) == 1 for expr in expressions)

    def nonnegative(self, expr: sp.Expr) -> bool:
        """Whether it is known never to be below 0."""
        if self.sign(expr) is not None:
            return self.sign(expr) != -1
        return all(sp.expand(variant).is_nonnegative for variant in self._on_orthant(expr))

    def sign(self, expr: sp.Expr) -> Sign:
        """1, -1 or 0 if the expression has that sign throughout."""
        if expr not in self._signs:
            self._signs[expr] = None  # the rules may come back to it
            self._signs[expr] = self._by_structure(expr) or self._by_assumptions(expr) or self._of_sum(expr)
        return 0 if expr == 0 else self._signs[expr]

    def _by_assumptions(self, expr: sp.Expr) -> Sign:
        if expr.is_Add and not expr.is_number and not expr.is_polynomial():
            return None  # SymPy would take long to say less than the rules here
        return 1 if expr.is_extended_positive else -1 if expr.is_extended_negative else None

    def _by_structure(self, expr: sp.Expr) -> Sign:
        if expr.is_Mul:
            signs = [self.sign(factor) for factor in expr.args]
            return (-1) ** signs.count(-1) if all(signs) else None
        if expr.is_Add:
            strict = {self.sign(term) for term in expr.args if not term.is_nonnegative or term.is_positive}
            return 1 if strict == {1} else -1 if all(self.sign(term) == -1 for term in expr.args) else None
        if expr.is_Pow:
            base = self.sign(expr.base)
            return (-1) ** int(expr.exp % 2) if base == -1 and expr.exp.is_Integer else 1 if base == 1 else None
        if isinstance(expr, sp.log):
            return self.sign(expr.args[0] - 1)
        if isinstance(expr, _SIGN_OF_ARGUMENT) and len(expr.args) == 1:
            return self.sign(expr.args[0])
        if isinstance(expr, sp.Abs):
            return 1 if self.sign(expr.args[0]) else None
        if isinstance(expr, sp.sin | sp.cos):
            angle = expr.args[0] + (sp.pi / 2 if isinstance(expr, sp.cos) else 0)
            return 1 if self.positive(angle, sp.pi - angle) else None
        needs = _positive_if(expr)
        return 1 if needs is not None and self.positive(*needs) else None

    def _of_sum(self, expr: sp.Expr) -> Sign:
        if expr.is_number or not (expr.is_Add or expr.is_Symbol):
            return None
        found = self._by_logs(expr) or self._by_squares(expr)
        if found:
            return found
        if len(expr.atoms(sp.sin, sp.cos)) > 1 or len(expr.atoms(sp.Function)) > 4:
            return None  # slow to search, and all but hopeless
        variants = list(self._on_orthant(expr))
        if variants != [expr]:
            signs = {self.sign(variant) for variant in variants}
            found = signs.pop() if len(signs) == 1 else None
        elif expr.is_Add:
            numerator, denominator = sp.together(expr).as_numer_denom()
            found = self.sign(sp.expand(numerator) / denominator) or self.sign(sp.factor(expr))
        return found or self._by_discriminant(expr) or self._by_bounds(expr)

    def _by_logs(self, expr: sp.Expr) -> Sign:
        """A - B has the sign of log A - log B, which settles exp(x) - 1 and 1 - p**n."""
        if len(expr.args) != 2 or expr.is_rational_function() or {self.sign(term) for term in expr.args} != {1, -1}:
            return None
        above, below = sorted(expr.args, key=lambda term: self.sign(term) == -1)
        powers = [factor.as_base_exp() for factor in sp.Mul.make_args(-above / below)]
        if not self.positive(*(base for base, _ in powers)) or any(base.has(sp.log) for base, _ in powers):
            return None
        return self.sign(sp.Add(*(power * sp.log(base) for base, power in powers)))

    def _by_squares(self, expr: sp.Expr) -> Sign:
        """A + B*sqrt(C) has the sign of the term whose square is larger."""
        roots = [power for power in expr.atoms(sp.Pow) if power.exp == sp.S.Half and not power.is_number]
        if len(roots) != 1 or not self.positive(roots[0].base):
            return None
        rest, surd = expr.as_independent(roots[0], as_Add=True)
        if rest == 0 or not (excess := sp.expand(surd**2 - rest**2)).is_polynomial():
            return None
        return self.sign(surd if larger == 1 else rest) if (larger := self.sign(excess)) else None

    def _by_discriminant(self, expr: sp.Expr) -> Sign:
        for symbol in sp.ordered(expr.free_symbols):
            if expr.is_polynomial(symbol) and sp.degree(expr, symbol) == 2:
                a, b, c = sp.Poly(expr, symbol).all_coeffs()
                if self.positive(sp.expand(4 * a * c - b**2)):
                    return self.sign(a)
        return None

    def _by_bounds(self, expr: sp.Expr) -> Sign:
        bounded = {call: sp.Dummy(real=True) for call in expr.atoms(*_BOUNDED)}
        self.sets |= {symbol: _BOUNDED[type(call)] for call, symbol in bounded.items()}
        return self.sign(expr.xreplace(bounded)) if len(bounded) == 1 else None

    def _on_orthant(self, expr: sp.Expr) -> Iterator[sp.Expr]:
        """Expressions in positive symbols that, between them, take every sign that this one takes on the sets."""
        limited = [symbol for symbol in sp.ordered(expr.free_symbols) if self._is_limited(symbol)]
        # A symbol goes before those that bound it.
        bounds = sp.Tuple(*(end for symbol in limited for end in (self.sets[symbol].low, self.sets[symbol].high)))
        symbol = next((symbol for symbol in limited if not bounds.has(symbol)), None)
        if symbol is None or expr.has(sp.Derivative):
            yield expr
            return
        values = self.sets[symbol]
        low, high = values.low, values.high
        if low.is_infinite or high.is_infinite:
            distance = self._stand_in(symbol, closed=values.discrete)
            variants = [expr.xreplace({symbol: high - distance if low.is_infinite else low + distance})]
        else:
            odds, ends = self._stand_in(symbol, closed=False), [expr.xreplace({symbol: end}) for end in (low, high)]
            if expr.is_polynomial(symbol) and not expr.diff(symbol).has(symbol):
                # A line lies between its values at the ends.
                variants = ends if values.discrete else [sp.expand_mul(ends[0] + odds * ends[1])]
            else:
                variants = [expr.xreplace({symbol: (low + high * odds) / (1 + odds)}), *ends * values.discrete]
        for variant in variants:
            yield from self._on_orthant(variant)

    def _stand_in(self, symbol: sp.Symbol, closed: bool) -> sp.Dummy:
        fresh = sp.Dummy(nonnegative=True) if closed else sp.Dummy(positive=True)
        return self._stand_ins.setdefault(symbol, fresh)

    def _is_limited(self, symbol: sp.Symbol) -> bool:
        """Whether the symbol's set says more than its assumptions do."""
        values = self.sets.get(symbol)
        if values is None or (values.low, values.high) == (-sp.oo, sp.oo):
            return False
        said = symbol.is_nonnegative if values.discrete else symbol.is_positive
        return (values.low, values.high) != (0, sp.oo) or not said


def _positive_if(call: sp.Expr) -> list[sp.Expr] | None:
    """What must be positive for a function's value to be."""
    if isinstance(call, sp.exp | sp.cosh | sp.erfc):
        return []
    if isinstance(call, _POSITIVE_ARGUMENTS):
        return list(call.args)
    if isinstance(call, sp.factorial):
        return [call.args[0] + 1]
    if isinstance(call, sp.besselk | sp.uppergamma | sp.polylog):
        return [call.args[1]]
    if isinstance(call, sp.besseli):
        return [] if call.args[0] == 0 else [call.args[0] + 1, call.args[1]]
    if isinstance(call, sp.zeta):
        return [call.args[0] - 1, *call.args[1:]]
    if isinstance(call, sp.harmonic):
        return [call.args[0]]
    return None
