"""The records that derivation hands to the verifier and the code generator."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import sympy as sp


@dataclass(frozen=True)
class ValueSet:
    """An interval, or the points low, low + step, ... up to high. Ends may be infinite or hold fixed constants."""

    low: sp.Expr
    high: sp.Expr
    low_closed: bool
    high_closed: bool
    step: sp.Expr | None = None  # None: continuous
    members: tuple[sp.Expr, ...] | None = None  # a finite set that was listed in full
    condition: sp.Basic = sp.true  # what else it asks of a member, which `sets.MEMBER` stands for, and the constants

    @property
    def discrete(self) -> bool:
        return self.step is not None or self.members is not None


@dataclass(frozen=True)
class VectorSet:
    """Vectors of K entries that sum to `total`."""

    kind: Literal["one_hot", "counts", "simplex"]
    total: sp.Expr

    @property
    def discrete(self) -> bool:
        return self.kind != "simplex"


@dataclass(frozen=True)
class Classes:
    """What a family with a symbolic number of classes is indexed by.

    Its `y` and parameters are `IndexedBase`s. Its `eta`, `eta_symbols`, `T` and `mean` each hold one expression in
    `index`, and every `Sum` or `Product` runs over (index, 1, count).
    """

    count: sp.Symbol
    index: sp.Symbol
    baseline: bool  # eta[1] is pinned to 0, which leaves count - 1 predictors


@dataclass(frozen=True)
class Density:
    """What the user entered. Symbols carry the assumptions of their sets."""

    y: sp.Symbol
    support: ValueSet | VectorSet
    params: Mapping[sp.Symbol, ValueSet | VectorSet]
    fixed: Mapping[sp.Symbol, ValueSet]
    expression: sp.Expr | None  # None for a family known only by its variance function
    log_expression: sp.Expr | None  # split structurally into a sum of real terms
    is_kernel: bool = False  # the expression lacks its normaliser
    classes: Classes | None = None
    variance: sp.Expr | None = None  # the variance function, in the one parameter, of a family known only by it


@dataclass(frozen=True)
class Natural:
    """The form b(y) exp(eta·T(y) − a(eta))."""

    eta: tuple[sp.Expr, ...]  # in the parameters and constants
    eta_symbols: tuple[sp.Symbol, ...]
    T: tuple[sp.Expr, ...]  # y comes first where it is a statistic
    a: sp.Expr  # in eta_symbols; holds an unevaluated Sum or Integral where it has no closed form
    log_b: sp.Expr | None  # None for a family known only by its variance function
    params_of_eta: Mapping[sp.Symbol, sp.Expr]  # the inverse of eta
    eta_sets: tuple[ValueSet, ...]  # the smallest box around eta's domain
    eta_condition: sp.Basic = sp.true  # what the domain asks beyond that box


@dataclass(frozen=True)
class Form:
    """A density and, unless it is a general likelihood, its exponential-family form."""

    name: str
    description: str
    density: Density
    natural: Natural | None
