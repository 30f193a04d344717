"""A family as the verifier sees it: a density over scalar variables, and points at which to test it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest

import sympy as sp

from symglm.symbolic.form import Natural, ValueSet
from symglm.symbolic.points import TYPICAL, inside, sample
from symglm.symbolic.totals.evaluate import numeric_value
from symglm.symbolic.totals.numeric import Ranges
from symglm.symbolic.totals.pieces import pins

At = dict[sp.Symbol, sp.Expr]

POINTS = 8
_MARGIN = sp.Rational(1, 10**4)


@dataclass(frozen=True)
class Case:
    """A scalar family, one branch of it, or a vector family with its number of classes written out."""

    entered: sp.Expr  # the density or kernel
    is_kernel: bool
    ranges: Ranges
    params: Mapping[sp.Symbol, ValueSet]
    fixed: Mapping[sp.Symbol, ValueSet]
    natural: Natural | None
    variance: sp.Expr | None = None  # the variance function, of a family known only by it
    label: str = ""  # such as "K = 3", where a family makes several cases

    @property
    def sets(self) -> dict[sp.Symbol, ValueSet]:
        """The sets of the constants and parameters."""
        return {**self.fixed, **self.params}

    @property
    def discrete(self) -> bool:
        """Whether totals are sums."""
        return self.ranges[0][1].discrete

    @property
    def is_multiple_integral(self) -> bool:
        """Whether a numerical total is so costly that it is taken to few digits."""
        return len(self.ranges) > 1 and not self.discrete

    @property
    def form(self) -> Natural:
        """The exponential-family form, where the caller knows that there is one."""
        assert self.natural is not None
        return self.natural

    def in_params(self, expr: sp.Expr) -> sp.Expr:
        """A function of eta as one of the parameters."""
        places = dict(zip(self.form.eta_symbols, self.form.eta, strict=True))
        # subs, unlike xreplace, keeps an unevaluated derivative apart from the place where it is taken.
        return expr.subs(places, simultaneous=True) if expr.has(sp.Derivative) else expr.xreplace(places)

    @cached_property
    def rebuilt(self) -> sp.Expr:
        """b(y) exp(eta·T(y) − a(eta)), in the parameters."""
        pairing = sp.Add(*(eta * T for eta, T in zip(self.form.eta, self.form.T, strict=True)))
        return sp.exp(self.form.log_b + pairing - self.in_params(self.form.a))

    @property
    def density(self) -> sp.Expr:
        """What should total 1: the entered density or, for a kernel, its multiple that the form stands for."""
        return self.rebuilt if self.is_kernel else self.entered

    @cached_property
    def gradient(self) -> list[sp.Expr]:
        """The derivatives of a, in eta."""
        return [self.form.a.diff(eta) for eta in self.form.eta_symbols]

    @cached_property
    def hessian(self) -> dict[tuple[int, int], sp.Expr]:
        """The lower triangle of a's second derivatives, in eta."""
        return {(i, j): self._second(i, j) for i in range(len(self.gradient)) for j in range(i + 1)}

    def _second(self, i: int, j: int) -> sp.Expr:
        symbols = self.form.eta_symbols
        second = self.gradient[i].diff(symbols[j])
        # SymPy mixes up its dummies when it differentiates an unevaluated derivative, as of polylog(s, z) by s, by z.
        return second if second.free_symbols <= self.form.a.free_symbols else self.gradient[j].diff(symbols[i])

    def with_eta(self, at: At) -> At:
        """A point of the parameters, with the natural parameters as exact functions of it."""
        return dict(zip(self.form.eta_symbols, self.form.eta, strict=True)) | at

    @cached_property
    def points(self) -> list[At]:
        """Points across the inside of the domain, the same on every run: central and outlying ones by turns."""
        central, outlying = (
            [at for at in sample(self.sets, 3 * POINTS, decades=decades) if self.admits(at)] for decades in (0.6, 1.2)
        )
        # The later points of a sample reach the smallest values of whole-numbered constants.
        mixed = (at for pair in zip_longest(central, outlying[TYPICAL:]) for at in pair if at is not None)
        return list(islice(mixed, POINTS))

    @cached_property
    def edges(self) -> list[At]:
        """Points just inside the parameters' finite ends, where a domain that was declared too wide shows."""
        moved = (
            at | {symbol: (end + inward * _MARGIN).subs(at)}
            for at in self.points[:1]
            for symbol, values in self.params.items()
            for end, inward in ((values.low, 1), (values.high, -1))
            if not values.discrete and not end.is_infinite
        )
        return [at for at in moved if inside(self.sets, at) and self.admits(at)]

    def pins(self, expr: sp.Expr) -> list[sp.Basic]:
        """The conditions under which an expression has a formula of its own for one value of a parameter."""
        return pins(expr, self.params, dict(self.ranges))

    def admits(self, at: At) -> bool:
        """Whether a point of the sets also meets what the domain of eta asks beyond them."""
        return self.natural is None or bool(numeric_value(self.form.eta_condition, self.with_eta(at)) == 1)
