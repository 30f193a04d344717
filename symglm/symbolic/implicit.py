"""The inverse of a rising function that has none in closed form, as an expression."""

import sympy as sp


class Inverse(sp.Function):
    """Inverse(level, Lambda(x, f), low, high) is the x between low and high at which the rising f equals level."""

    is_real = True

    @classmethod
    def eval(cls, level: sp.Expr, function: sp.Lambda, low: sp.Expr, high: sp.Expr) -> sp.Expr | None:
        return next((symbol for symbol in sp.ordered(level.free_symbols) if function(symbol) == level), None)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        level, function, *_ = self.args
        [x], f = function.variables, function.expr
        return ((level - f).diff(symbol) / f.diff(x)).xreplace({x: self})

    def _eval_evalf(self, prec: int) -> sp.Float | None:
        from symglm.symbolic.totals.evaluate import numeric_value  # which knows this class

        return None if self.free_symbols else sp.Float(numeric_value(self, {}, prec // 3), precision=prec)

    def _sympystr(self, printer: sp.printing.StrPrinter) -> str:
        level, function, low, high = self.args
        parts = (function.expr, sp.Tuple(*function.variables, low, high), level)
        return f"inverse({', '.join(map(printer._print, parts))})"

    def _latex(self, printer: sp.printing.latex, exp: str | None = None) -> str:
        level, function, *_ = map(printer._print, self.args)
        plain = rf"{function}^{{-1}}\left({level}\right)"
        return plain if exp is None else rf"\left({plain}\right)^{{{exp}}}"
