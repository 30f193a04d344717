"""A family as its user sees it."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from symglm.errors import NotExponentialFamilyError
from symglm.families import record as records
from symglm.families import steps
from symglm.families.render import Format, render
from symglm.symbolic import moments
from symglm.symbolic.form import Natural
from symglm.symbolic.sets import between

if TYPE_CHECKING:
    from symglm.verify import Report


class Family:
    """A density and its form b(y) exp(η·T(y) − a(η)), in SymPy expressions.

    Get one from `derive`, `family`, `likelihood`, `from_natural` or `from_variance`. In a family of K classes, each
    tuple holds one expression in the index k. A general likelihood has no form, and raises NotExponentialFamilyError
    when asked for a part of it.

    Attributes:
        definition: The text that it was made from.
        form: The records that the verifier and the code generator read.
    """

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.definition, self.form = records.from_record(record)
        self._text = json.dumps(record, sort_keys=True)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Family":
        """The family that `to_record` wrote. Its text passes the allow-list parser, and nothing is derived anew."""
        return cls(record)

    def to_record(self) -> dict[str, Any]:
        """The definition and the derived form, as JSON."""
        return json.loads(self._text)

    @property
    def name(self) -> str:
        """What reports and generated code call it."""
        return self.form.name

    @property
    def y(self) -> sp.Symbol:
        """The response."""
        return self.form.density.y

    @property
    def eta(self) -> tuple[sp.Expr, ...]:
        """The natural parameters, in the declared parameters."""
        return self._natural.eta

    @property
    def eta_symbols(self) -> tuple[sp.Symbol, ...]:
        """The symbols that stand for `eta` in `a`, `mean` and `variance`."""
        return self._natural.eta_symbols

    @property
    def T(self) -> tuple[sp.Expr, ...]:
        """The sufficient statistics. y comes first where it is one."""
        return self._natural.T

    @cached_property
    def a(self) -> sp.Expr:
        """The log-partition function."""
        return self._evaluable(self._natural.a)

    @cached_property
    def b(self) -> sp.Expr | None:
        """The base measure; None for a family known only by its variance function."""
        log_b = self._natural.log_b
        return None if log_b is None else moments.base_measure(self.form.density, log_b)

    @cached_property
    def mean(self) -> tuple[sp.Expr, ...]:
        """∇a, which is E[T]."""
        return tuple(map(self._evaluable, self._derivatives[0]))

    @cached_property
    def variance(self) -> sp.ImmutableMatrix:
        """∇²a, which is Cov[T]. For K classes it holds the one entry (k, l)."""
        return self._derivatives[1].applyfunc(self._evaluable)

    @cached_property
    def domain(self) -> sp.Set:
        """The set of η; for K classes, that of each entry."""
        natural = self._natural
        symbols, sets = natural.eta_symbols, natural.eta_sets
        varying = [values.low.has(sp.Piecewise) or values.high.has(sp.Piecewise) for values in sets]
        sides = [sp.S.Reals if v else sp.Interval.open(s.low, s.high) for v, s in zip(varying, sets, strict=True)]
        extra = (between(symbol, values) for symbol, values, v in zip(symbols, sets, varying, strict=True) if v)
        box, variable = (sp.ProductSet(*sides), symbols) if sides[1:] else (sides[0], symbols[0])
        condition = sp.And(natural.eta_condition, *extra)
        return box if condition is sp.true else sp.ConditionSet(variable, condition, box)

    @cached_property
    def response_function(self) -> tuple[sp.Eq, ...]:
        """The equations mu = g(η) = ∇a, where mu stands for E[T]."""
        names = moments.mean_symbols(self.form.density, self._natural)
        return tuple(sp.Eq(name, part, evaluate=False) for name, part in zip(names, self.mean, strict=True))

    @cached_property
    def canonical_link(self) -> tuple[sp.Eq, ...] | None:
        """The equations η = g⁻¹(mu); None where no closed form is found."""
        links = moments.canonical_link(self.form.density, self._natural, self._derivatives[0])
        return links and tuple(sp.Eq(s, link, evaluate=False) for s, link in zip(self.eta_symbols, links, strict=True))

    def verify(self) -> "Report":
        """Check that the density sums to 1, and that ∇a and ∇²a are its moments."""
        return self._report

    def explain(self, format: Format = "text") -> str:
        """The steps from the density to the update rule, as "text", "markdown" or "latex"."""
        return render(steps.title(self), steps.derivation(self), format)

    @cached_property
    def _report(self) -> "Report":
        from symglm.verify import verify_form

        return verify_form(self.form)

    @property
    def _natural(self) -> Natural:
        if self.form.natural is None:
            raise NotExponentialFamilyError(f"{self.name} is a general likelihood, so it has no η, T, a or b.")
        return self.form.natural

    @cached_property
    def _derivatives(self) -> tuple[tuple[sp.Expr, ...], sp.ImmutableMatrix]:
        return moments.derivatives(self.form.density, self._natural)

    def _evaluable(self, expression: sp.Expr) -> sp.Expr:
        return moments.evaluable(expression, self.form.density, self._natural)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return Family, (self.to_record(),)

    def __repr__(self) -> str:
        return f"<Family {self.name!r}: {self.definition.expression} on {self.definition.support}>"

    def __str__(self) -> str:
        return render(steps.title(self), steps.summary(self), "text")

    def _repr_markdown_(self) -> str:
        return render(steps.title(self), steps.summary(self), "markdown")
