"""Symbolic proofs. Each returns how it went, or None if it found no proof, which says nothing of the claim."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symglm.symbolic.parse import to_text
from symglm.symbolic.points import value
from symglm.symbolic.totals.algebra import Algebra
from symglm.symbolic.totals.closed import total_over
from symglm.symbolic.totals.ends import converges, limit_at
from symglm.symbolic.totals.numeric import held_ranges
from symglm.symbolic.totals.pieces import generic, stretches
from symglm.symbolic.totals.total import Total, affine
from symglm.verify.case import Case

_MOST_OPERATIONS = 20  # in a mean; past that, second moments are far slower to sum than the mean is to differentiate
_LONGEST_SHOWN = 100  # characters of a formula


@dataclass(frozen=True)
class Proof:
    """The technique, and what it found."""

    technique: str
    detail: str = ""


class Prover:
    """The proofs of one case, which build on each other."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.algebra = Algebra({**case.sets, **dict(case.ranges)})
        self.noun = "sum" if case.discrete else "integral"
        self.closed_total: Total | None = None  # of the density, with what it needs to converge, once that is found
        self._proved: dict[str, Proof | None] = {}

    def prove(self, name: str) -> Proof | None:
        """The proof of the named check."""
        if name not in self._proved:
            self._proved[name] = None  # stays so if the attempt is cut short
            self._proved[name] = getattr(self, f"_{name}")()
        return self._proved[name]

    def _form(self) -> Proof | None:
        if not self._equals_form(self.case.entered, self.case.rebuilt):
            return None
        return Proof("algebra", "The kernel over this form is free of y." if self.case.is_kernel else "")

    def _equals_form(self, entered: sp.Expr, rebuilt: sp.Expr) -> bool:
        factor = self._constant_over_support(self._generic(entered / rebuilt))
        if factor is None or not (self.case.is_kernel or self.algebra.is_zero(factor - 1)):
            return False
        if (pinned := self._pinned(entered)) is None:
            return False
        for symbol, place in pinned:
            there = rebuilt.subs(symbol, place)
            if there.has(sp.nan, sp.zoo):  # the form stands for its limit, which is the same from both sides
                there = limit_at(rebuilt, symbol, place, "+", self.algebra)
            if there is None or not self._equals_form(entered.subs(symbol, place), there):
                return False
        return True

    def _normalization(self) -> Proof | None:
        if self._held is not None:
            return self._by_definition(self._held)
        total = self.closed_total = self._conditional(self._density)
        return Proof(_techniques([total])) if total and self._totals_one(self.case.density, total) else None

    def _totals_one(self, density: sp.Expr, total: Total | None) -> bool:
        """Whether the total of the general formula is 1, and that of each formula for one value of a parameter."""
        if total is None or total.needs or not self.algebra.is_zero(total.value - 1):
            return False
        if (pinned := self._pinned(density)) is None:
            return False
        special = (density.subs(symbol, place) for symbol, place in pinned)
        return all(self._totals_one(there, self._conditional(self._generic(there))) for there in special)

    def _pinned(self, expr: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr]] | None:
        """The values of parameters that have a formula of their own; None unless all are known."""
        found = []
        for gap in (pin.lhs - pin.rhs for pin in self.case.pins(expr)):
            if self.algebra.sign(gap):
                continue
            lines = ((symbol, affine(gap, symbol)) for symbol in self.case.params)
            roots = [(symbol, -line[1] / line[0]) for symbol, line in lines if line and self.algebra.sign(line[0])]
            if not roots:
                return None
            found.append(roots[-1])
        return found

    def _by_definition(self, held: sp.Sum | sp.Integral) -> Proof | None:
        """The density is a term over that term's own total, so all that is left to show is that the total is finite."""
        ((y, support),), ((bound, over),) = self.case.ranges, held_ranges(held)
        term = held.function.xreplace({bound: y})
        same_range = (over.low, over.high, over.step) == (support.low, support.high, support.step)
        stand_in = sp.Dummy(positive=True)
        if not same_range or not self.algebra.is_zero(self._density.xreplace({held: stand_in}) * stand_in / term - 1):
            return None
        if not converges(term, y, support, self.algebra):
            return None
        return Proof(
            f"the definition of a, whose {self.noun} converges by comparison with a power",
            f"a has no closed form: it is the logarithm of the kernel's own {self.noun}.",
        )

    def _mean(self) -> Proof | None:
        if not self.prove("normalization"):
            return None
        claimed = [self._in_params(first) for first in self.case.gradient]
        if self._summed_mean and self._all_zero(a - b.value for a, b in zip(claimed, self._summed_mean, strict=True)):
            found = [total.value for total in self._summed_mean]
            return Proof(_techniques(self._summed_mean), self._shown("E[T]", found))
        if not self._differentiable:
            return None
        if self._held is not None:
            return Proof(f"differentiating the definition of a under the {self.noun} sign")
        if self._scored_mean and self._all_zero(a - b for a, b in zip(claimed, self._scored_mean, strict=True)):
            technique = f"differentiating the density's total under the {self.noun} sign: its score has mean 0"
            return Proof(technique, self._shown("E[T]", self._scored_mean))
        return None

    def _variance(self) -> Proof | None:
        if not self.prove("mean"):
            return None
        claimed = {pair: self._in_params(second) for pair, second in self.case.hessian.items()}
        T, name = self.case.form.T, "Var[T]" if len(claimed) == 1 else ""
        mean = [total.value for total in self._summed_mean or ()]
        simple = mean and len(self.case.ranges) == 1 and sp.count_ops(mean) <= _MOST_OPERATIONS
        if simple and (raw := self._totals(T[i] * T[j] for i, j in claimed)):
            found = [total.value - mean[i] * mean[j] for total, (i, j) in zip(raw, claimed, strict=True)]
            if self._all_zero(a - b for a, b in zip(claimed.values(), found, strict=True)):
                return Proof(_techniques(raw), self._shown(name, found))
        if not self._differentiable:
            return None
        if self._held is not None:
            return Proof(f"differentiating the definition of a twice under the {self.noun} sign")
        if not self._scored_mean and not mean:
            return None
        # The derivative of E[T] in a parameter is the covariance of T with that parameter's score.
        slopes = sp.Matrix(self._scored_mean or mean).jacobian(list(self.case.params))
        hessian = sp.Matrix(len(T), len(T), lambda i, j: self.algebra.tidy(claimed[max(i, j), min(i, j)]))
        if not self._all_zero(hessian * self._jacobian - slopes):
            return None
        technique = f"differentiating the density's E[T] under the {self.noun} sign"
        return Proof(technique, self._shown(name, [slopes[0] / self._jacobian[0]]))

    def _convexity(self) -> Proof | None:
        if self.case.variance is not None:
            known = self.prove("variance_function") and self.never_negative
            return Proof("∂²a = V(μ), which is positive") if known else None
        if self.prove("variance") and self.never_negative:
            return Proof("the variance identity: a covariance has no negative eigenvalue")
        if len(self.case.hessian) == 1 and self.algebra.positive(self.algebra.tidy(self._curvature)):
            return Proof("the signs of the factors of ∂²a")
        return None

    def _variance_function(self) -> Proof | None:
        (mu,) = self.case.params
        gaps = [self._in_params(self.case.gradient[0]) - mu, self._curvature - self.case.variance]
        return Proof("algebra") if self._all_zero(gaps) else None

    @property
    def _curvature(self) -> sp.Expr:
        return self._in_params(self.case.hessian[0, 0])

    @cached_property
    def never_negative(self) -> bool:
        """Whether the density, or else the variance function, is proved to keep its sign."""
        if self.case.variance is not None:
            return self.algebra.positive(self.case.variance)
        if self._density.has(sp.Piecewise):
            return all(self.algebra.nonnegative(self.algebra.tidy(part)) for part in self._by_stretch(self._density))
        return self._keeps_sign(self._density) or self._keeps_sign(self.algebra.tidy(self._density))

    def _keeps_sign(self, density: sp.Expr) -> bool:
        """Whether the density has no factor that could change its sign with y. One that totals 1 is then a density."""
        varying = (factor for factor in sp.Mul.make_args(density) if factor.has(*dict(self.case.ranges)))
        return all(
            f.is_nonnegative or self.algebra.sign(f) or self.algebra.nonnegative(f.as_base_exp()[0]) for f in varying
        )

    @cached_property
    def _density(self) -> sp.Expr:
        return self._generic(self.case.density)

    @cached_property
    def _held(self) -> sp.Sum | sp.Integral | None:
        """The unevaluated total that normalises a kernel."""
        found = self._density.atoms(sp.Sum, sp.Integral)
        return found.pop() if self.case.is_kernel and len(found) == 1 and len(self.case.ranges) == 1 else None

    @cached_property
    def _jacobian(self) -> sp.Matrix:
        return sp.Matrix(self.case.form.eta).jacobian(list(self.case.params)).applyfunc(self.algebra.tidy)

    @cached_property
    def _differentiable(self) -> bool:
        """Whether totals may be differentiated term by term: the family is exponential, and eta fills an open set."""
        eta = sp.Tuple(*self.case.form.eta)
        analytic = not eta.has(sp.Abs, sp.sign, sp.Piecewise, sp.Min, sp.Max, sp.floor, sp.ceiling, sp.Heaviside)
        if not analytic or any(values.discrete for values in self.case.params.values()) or not self.prove("form"):
            return False
        # An analytic determinant that is not 0 at one point is not 0 on a dense set.
        return self._jacobian.is_square and abs(value(self._determinant, self.case.points[0])) > 1e-25

    @cached_property
    def _determinant(self) -> sp.Expr:
        return self._jacobian.det(method="laplace")

    @cached_property
    def _summed_mean(self) -> list[Total] | None:
        """E[T] by the rules for sums and integrals, which are for statistics that are powers of y."""
        T = sp.Tuple(*self.case.form.T)
        plain = all(isinstance(call, sp.Abs) for call in T.atoms(sp.Function))
        listed = all(support.members for _, support in self.case.ranges)
        return self._totals(T) if self._held is None and (plain or listed) else None

    @cached_property
    def _scored_mean(self) -> list[sp.Expr] | None:
        """E[T] from E[score] = 0, as the entered density's score is the Jacobian of eta times T, less a constant."""
        density = self._generic(self.case.entered)
        if self.case.is_kernel:
            if (total := self._total(density)) is None:
                return None
            density /= total.value
        factors = sp.Mul.make_args(self.algebra.tidy(density))
        score = sp.Matrix([sum(f.diff(symbol) / f for f in factors) for symbol in self.case.params])
        gaps = self._jacobian.T * sp.Matrix(self.case.form.T) - score
        constants = [self._constant_over_support(gap) for gap in gaps]
        if None in constants:
            return None
        solved = self._jacobian.T.adjugate(method="laplace") * sp.Matrix(constants)
        return [self.algebra.tidy(part / self._determinant) for part in solved]

    def _constant_over_support(self, expr: sp.Expr) -> sp.Expr | None:
        """The value of an expression, if it is proved to be the same for all y."""
        first, *others = map(self.algebra.tidy, self._by_stretch(expr))
        same = first.free_symbols <= self.case.sets.keys() and self._all_zero(other - first for other in others)
        return first if same and not first.has(sp.nan, sp.zoo) else None

    def _by_stretch(self, expr: sp.Expr) -> list[sp.Expr]:
        """The expression on each stretch of the support where it has one formula."""
        (y, support), *_ = self.case.ranges
        if not expr.has(sp.Piecewise) and not support.members:
            return [expr]
        return [expr.subs(y, place) for place in stretches(expr, y, support, self.algebra)]

    def _conditional(self, term: sp.Expr) -> Total | None:
        """The total over all the variables, innermost first."""
        total = Total(term, (), ())
        for y, support in reversed(self.case.ranges):
            if total.needs or (outer := total_over(total.value, y, support, self.algebra)) is None:
                return None
            total = Total(outer.value, outer.needs, total.steps + outer.steps)
        return total

    def _total(self, term: sp.Expr) -> Total | None:
        """The total, if it is proved to converge throughout the domain."""
        total = self._conditional(term)
        return None if total is None or total.needs else total

    def _totals(self, factors: Iterable[sp.Expr]) -> list[Total] | None:
        totals = []
        for factor in factors:
            if (total := self._total(factor * self._density)) is None:
                return None
            totals.append(total)
        return totals

    def _all_zero(self, gaps: Iterable[sp.Expr]) -> bool:
        return all(map(self.algebra.is_zero, gaps))

    def _in_params(self, expr: sp.Expr) -> sp.Expr:
        return self._generic(self.case.in_params(expr))

    def _generic(self, expr: sp.Expr) -> sp.Expr:
        """Less the pieces that fill in removable singularities, which are proved apart."""
        return generic(expr, self.case.pins(expr))

    def _shown(self, name: str, values: list[sp.Expr]) -> str:
        if not name or self.case.label or sp.count_ops(values) > 3 * _MOST_OPERATIONS:
            return ""
        texts = [to_text(sp.powsimp(self.algebra.tidy(part), combine="exp")) for part in values]
        text = texts[0] if len(texts) == 1 else f"({', '.join(texts)})"
        return f"From the density, {name} = {text}." if len(text) <= _LONGEST_SHOWN else ""


def _techniques(totals: list[Total]) -> str:
    return " and ".join(dict.fromkeys(step for total in totals for step in total.steps))
