"""What goes into stabilisation, and what comes out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import sympy as sp

from symglm.symbolic.form import ValueSet

Box = Mapping[sp.Symbol, tuple[float, float]]


@dataclass(frozen=True)
class Space:
    """Where expressions are evaluated. A set's ends may hold the symbols of `others`."""

    predictors: Mapping[sp.Symbol, ValueSet]
    # The response and the fixed constants. A symbol that is listed nowhere ranges over what its assumptions allow.
    others: Mapping[sp.Symbol, ValueSet] = field(default_factory=dict)
    condition: sp.Basic = sp.true  # what the domain asks beyond those sets


@dataclass(frozen=True)
class Quantity:
    """An exact expression f, whose error is |computed − f| / (floor + |f| + Σ (1 + |z|) |∂f/∂z|) over predictors z."""

    expression: sp.Expr
    relative: bool = False  # True: the floor is 1e-280, not 1, so tiny values keep their digits
    # Gives another form of it, if there is one, from those found so far. It is called only for a hole.
    reserve: Callable[[Mapping[str, "Stable"]], sp.Expr | None] = lambda found: None


@dataclass(frozen=True)
class Stable:
    """A quantity in a form that is fit for floating point, and what measuring it showed."""

    expression: sp.Expr  # for `statements` only: it may hold functions that SymPy does not know
    error: float | None  # the worst outside `failures`, rounded up to a power of ten; None if it cannot be measured
    failures: tuple[str, ...] = ()  # where no accurate form was found, such as "z < -350"
    holes: tuple[Box, ...] = ()  # the same as open boxes; a variable that is left out may have any value


@dataclass(frozen=True)
class Stabilized:
    """The stable form of each quantity, by the name that it was given."""

    quantities: Mapping[str, Stable]
    limits: Box  # the least and the greatest value that each variable was measured at

    def __getitem__(self, name: str) -> sp.Expr:
        return self.quantities[name].expression
