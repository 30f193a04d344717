"""A family's moments in closed form, before any link is chosen."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symglm.codegen import analysis
from symglm.symbolic import points
from symglm.symbolic.form import Form, Natural, ValueSet
from symglm.symbolic.logs import exponential
from symglm.symbolic.sets import Sets
from symglm.symbolic.tidy import compact, shortest, tidy
from symglm.symbolic.totals import conditional_form

# A value of the statistic, in the role of its mean.
TARGET = sp.Symbol("(t)", real=True)


@dataclass(frozen=True)
class Moment:
    """A value in the parameters, which is right, and finite, exactly where the condition holds."""

    value: sp.Expr
    condition: sp.Basic = sp.true


class Expectations:
    """For a scalar response. Each is worked out when first asked for, and is None where it has no closed form."""

    def __init__(self, form: Form, totalled: Collection[str] = ()) -> None:
        self.totalled = totalled  # "a", "moments" or both: what is to be numeric even if it has a closed form
        self.form, self.density, self.natural = form, form.density, form.natural
        assert isinstance(form.density.support, ValueSet)
        self.y, self.support = form.density.y, form.density.support
        self.params: Sets = {name: s for name, s in form.density.params.items() if isinstance(s, ValueSet)}
        self.fixed: Sets = form.density.fixed
        self.sets: Sets = {**self.fixed, **self.params}
        self.points = points.sample(self.sets, 6)

    @cached_property
    def numeric(self) -> bool:
        """Whether a(eta) has to be summed or integrated: it has no closed form, or one that SciPy cannot compute."""
        if (natural := self.natural) is None or natural.log_b is None:
            return False
        a = natural.a
        if "a" in self.totalled or a.has(sp.Sum, sp.Integral):
            return True
        return not analysis.has_code(a, *(a.diff(eta) for eta in natural.eta_symbols))

    @property
    def closed(self) -> Natural | None:
        """The exponential-family form, if a(eta) is a closed form."""
        return None if self.numeric else self.natural

    @property
    def y_is_statistic(self) -> bool:
        """Whether E[y] is a derivative of a."""
        return self.natural is not None and self.natural.T[0] == self.y

    def neat(self, expression: sp.Expr) -> sp.Expr:
        """A short form of an expression in the parameters."""

        def shorten(part: sp.Expr) -> sp.Expr:
            opened = tidy(part, self.points)
            return shortest(compact(opened, self.points), opened)

        return analysis.by_case(shorten, expression, set(self.fixed))

    def in_parameters(self, expression: sp.Expr) -> sp.Expr:
        """An expression in eta as one in the parameters."""
        assert self.natural is not None
        values = dict(zip(self.natural.eta_symbols, self.natural.eta, strict=True))
        inverses = {part: value for part in expression.atoms(sp.LambertW) if (value := self._lambert(part, values))}
        return self.neat(analysis.replaced(expression.xreplace(inverses), values))

    def _lambert(self, call: sp.LambertW, eta: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr | None:
        """W(u exp(u)) as u, which SymPy does not see."""
        argument = sp.powsimp(sp.expand(call.args[0].xreplace(eta)), combine="exp")
        candidates = [sp.expand(argument / part) for part in sp.ordered(argument.atoms(sp.exp))]
        candidates += [part.args[0] for part in sp.ordered(argument.atoms(sp.exp))]
        return next((u for u in candidates if analysis.agree(u, call.xreplace(eta), self.points)), None)

    @cached_property
    def of_statistics(self) -> tuple[sp.Expr, ...] | None:
        """E[T]."""
        if (natural := self.closed) is None:
            return None
        if self.density.variance is not None:
            return tuple(self.params)
        return tuple(self._plainest(self.in_parameters(natural.a.diff(eta))) for eta in natural.eta_symbols)

    @cached_property
    def information(self) -> sp.Matrix | None:
        """Fisher's information about the parameters."""
        if self.natural is None or self.of_statistics is None:
            return None
        if self.density.variance is not None:
            return sp.Matrix([1 / self.density.variance])
        params = list(self.params)
        product = sp.Matrix(self.natural.eta).jacobian(params).T * sp.Matrix(self.of_statistics).jacobian(params)
        return product.applyfunc(lambda entry: entry if entry.has(sp.Piecewise) else self.neat(entry))

    @cached_property
    def mean(self) -> Moment | None:
        """E[y]."""
        if self.y_is_statistic:
            return None if self.of_statistics is None else Moment(self.of_statistics[0])
        return self._of_power(1)

    @cached_property
    def variance(self) -> Moment | None:
        """Var[y]."""
        if self.density.variance is not None:
            return Moment(self.density.variance)
        if self.y_is_statistic:
            if (natural := self.closed) is None or self.mean is None:
                return None
            if len(self.params) == 1:
                return Moment(self.neat(self.mean.value.diff(*self.params) / natural.eta[0].diff(*self.params)))
            return Moment(self.in_parameters(natural.a.diff(natural.eta_symbols[0], 2)))
        if self.mean is None or (square := self._of_power(2)) is None:
            return None
        if square.value.is_infinite:
            return square
        return Moment(compact(square.value - self.mean.value**2, self.points), square.condition & self.mean.condition)

    @cached_property
    def matching(self) -> tuple[sp.Expr, sp.Expr] | None:
        """For one statistic: the parameter and the eta at which its mean is TARGET."""
        if (natural := self.closed) is None or len(natural.eta) != 1 or self.of_statistics is None:
            return None
        (parameter,), (mean,) = self.params, self.of_statistics
        if mean == parameter:
            return TARGET, natural.eta[0].xreplace({parameter: TARGET})
        if mean.has(sp.Piecewise, sp.Derivative):
            return None
        if (found := analysis.solved(mean, TARGET, parameter, self.sets)) is None:
            return None
        at = points.extended(self.points, {TARGET: mean})
        return compact(found, at), tidy(natural.eta[0].xreplace({parameter: found}), at)

    def _plainest(self, expression: sp.Expr) -> sp.Expr:
        """The parameter that an expression equals, if there is one."""
        return next((name for name in self.params if analysis.agree(expression, name, self.points)), expression)

    def _of_power(self, power: int) -> Moment | None:
        if "moments" in self.totalled:
            return None
        if (tilted := self._by_tilting(power)) is not None:
            return Moment(self._plainest(tilted))
        density = self.density.expression
        if density is None or self.numeric:
            return None
        if self.density.is_kernel and self.natural is not None and self.natural.log_b is not None:
            exponent = sum(eta * statistic for eta, statistic in zip(self.natural.eta, self.natural.T, strict=True))
            density = exponential(self.natural.log_b + exponent) * exponential(-self.in_parameters(self.natural.a))
        total = conditional_form(self.y**power * density, self.y, self.support, self.sets)
        if total is None or not analysis.has_code(total.value):
            return None
        return Moment(total.value if total.value.is_infinite else self._plainest(total.value), total.condition)

    def _by_tilting(self, power: int) -> sp.Expr | None:
        """Where log y is a statistic, y**power moves its eta, and the moment is a ratio of normalisers."""
        if (natural := self.closed) is None or natural.eta_condition is not sp.true:
            return None
        for statistic, eta, values in zip(natural.T, natural.eta_symbols, natural.eta_sets, strict=True):
            if statistic == sp.log(self.y) and values.high == sp.oo:
                ratio = exponential(self.in_parameters(natural.a.subs(eta, eta + power) - natural.a))
                return shortest(compact(sp.expand_func(ratio), self.points), ratio)
        return None
