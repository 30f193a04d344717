"""The examples that properties are tried on, drawn from the declared sets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from symglm.kernels.contract import Array, Mask
from symglm.symbolic.form import ValueSet, VectorSet
from symglm.symbolic.totals import numeric_value
from symglm.testing.spans import QUARTERS, SIGNED, Span

Fixed = Mapping[str, float]
MODERATE = 3.0  # within a factor of e**3, about 20, of the usual value
MILD = 1.0
_WIDE_CONSTANTS = 4.6  # 0.01 to 100
_WIDE_RESPONSES = 6.9  # 0.001 to 1000


@dataclass(frozen=True)
class Example:
    fixed: Fixed

    def shown(self) -> dict[str, Any]:
        """As plain lists and numbers."""
        own = {part.name: np.asarray(getattr(self, part.name)).tolist() for part in fields(self)[1:]}
        return own | ({"fixed": dict(self.fixed)} if self.fixed else {})


@dataclass(frozen=True)
class Rows(Example):
    """The arguments of the row-wise functions."""

    z: Array  # (k, n)
    y: Array  # (n,) or (K, n)


@dataclass(frozen=True)
class Sweep(Example):
    """One row, and the predictor that is to run over its whole range."""

    z: Array  # (k,)
    y: Array  # () or (K,)
    along: int


@dataclass(frozen=True)
class Data(Example):
    """The arguments of `loss`, `gradient` and `hessian`."""

    theta: Array
    X: Array
    y: Array  # (n,) or (n, K)

    @property
    def z(self) -> Array:
        return self.theta.reshape(-1, self.X.shape[1]) @ self.X.T


@dataclass(frozen=True)
class Space:
    """Where constants, predictors and responses live."""

    constants: Mapping[str, tuple[sp.Symbol, ValueSet]]  # by keyword
    support: ValueSet | VectorSet
    sizes: Sequence[tuple[int, int]]  # the numbers of predictors and of entries of y that occur together
    bounds: Callable[[Fixed], Sequence[tuple[Any, Any]]]  # of each predictor, or one pair for all
    inside: Callable[[Array, Fixed], Mask]
    is_costly: bool = False  # a sum or integral is numeric, which far from the usual values takes for ever
    marks: Mapping[str, Sequence[float]] = field(default_factory=dict)  # where formulas change, by declared name

    @property
    def reach(self) -> float:
        return MILD if self.is_costly else MODERATE

    def symbols(self, fixed: Fixed) -> dict[sp.Symbol, float]:
        return {self.constants[keyword][0]: value for keyword, value in fixed.items()}

    def spans(self, fixed: Fixed, k: int) -> list[Span]:
        spans = [Span(float(low), float(high)) for low, high in self.bounds(fixed)]
        return spans if len(spans) == k else spans * k

    def total(self, fixed: Fixed) -> float:
        assert isinstance(self.support, VectorSet)
        return float(numeric_value(self.support.total, self.symbols(fixed), 17))

    def rows(self, n: int, most: float = MODERATE) -> st.SearchStrategy[Rows]:
        reach = min(most, self.reach)

        @st.composite
        def drawn(draw: st.DrawFn) -> Rows:
            fixed, k, entries = self._setting(draw, reach)
            z = np.array([[span.at(reach * draw(SIGNED)) for _ in range(n)] for span in self.spans(fixed, k)])
            return Rows(fixed, z, self._responses(draw, fixed, entries, n, reach))

        return drawn().filter(lambda rows: self.inside(rows.z, rows.fixed).all())

    def batches(self) -> st.SearchStrategy[Rows]:
        """Two rows whose constants are lists, with a value for each."""

        def joined(pair: tuple[Rows, Rows]) -> Rows:
            fixed: dict[str, Any] = {keyword: [rows.fixed[keyword] for rows in pair] for keyword in self.constants}
            return Rows(fixed, np.hstack([rows.z for rows in pair]), np.hstack([rows.y for rows in pair]))

        row = replace(self, sizes=self.sizes[-1:]).rows(1)
        return st.tuples(row, row).map(joined)

    def data(self) -> st.SearchStrategy[Data]:
        """Three rows and two columns. The predictors of each row lie between two points of the domain."""

        @st.composite
        def drawn(draw: st.DrawFn) -> Data:
            fixed, k, entries = self._setting(draw, self.reach)
            ends = np.array([[span.at(self.reach * draw(SIGNED)) for _ in range(2)] for span in self.spans(fixed, k)])
            scale = (1.0, 2.0, -0.5, 4.0)[draw(QUARTERS)]
            theta = np.column_stack([ends[:, 0] / scale, (ends[:, 1] - ends[:, 0]) / 2]).ravel()
            X = np.array([[scale, 0.5], [scale, 2.0], [scale, 0.25]])
            return Data(fixed, theta, X, self._responses(draw, fixed, entries, len(X), MODERATE).T)

        return drawn().filter(lambda data: self.inside(data.z, data.fixed).all())

    def sweeps(self, spans: Callable[[Fixed, int], list[Span]]) -> st.SearchStrategy[Sweep]:
        """`spans` gives the intervals of the variables, from the constants and the number of predictors."""
        wide = not self.is_costly

        @st.composite
        def drawn(draw: st.DrawFn) -> Sweep:
            fixed, k, entries = self._setting(draw, _WIDE_CONSTANTS if wide else MILD)
            y = self._responses(draw, fixed, entries, 1, _WIDE_RESPONSES if wide else MODERATE)[..., 0]
            ranges = spans(fixed, k)
            limit = sweep_limit(len(ranges))
            z = [span.far(draw(SIGNED), limit) if wide else span.at(MILD * draw(SIGNED)) for span in ranges]
            return Sweep(fixed, np.array(z), y, draw(QUARTERS) % len(z) if len(z) > 1 else 0)

        return drawn()

    def _setting(self, draw: st.DrawFn, reach: float) -> tuple[dict[str, float], int, int]:
        fixed: dict[str, float] = {}
        for keyword, (symbol, values) in self.constants.items():
            fixed[keyword] = draw(Span.of(values, self.symbols(fixed)).strategy(reach, self.marks.get(symbol.name, ())))
        return fixed, *self.sizes[draw(QUARTERS) % len(self.sizes) if len(self.sizes) > 1 else 0]

    def _responses(self, draw: st.DrawFn, fixed: Fixed, entries: int, n: int, reach: float) -> Array:
        if isinstance(self.support, ValueSet):
            member = Span.of(self.support, self.symbols(fixed)).strategy(reach, self.marks.get("y", ()))
            return np.array([draw(member) for _ in range(n)])
        shares = np.exp(reach / 2 * np.array([[draw(SIGNED) for _ in range(n)] for _ in range(entries)]))
        if self.support.kind == "one_hot":
            return np.eye(entries)[:, shares.argmax(axis=0)]
        # Binary fractions, so that the entries add up exactly.
        unit = 2.0**-16 if self.support.kind == "simplex" else 1.0
        reached = np.round(self.total(fixed) * shares.cumsum(axis=0) / shares.sum(axis=0) / unit) * unit
        return np.diff(reached, axis=0, prepend=0)


def sweep_limit(variables: int) -> float:
    """How far from zero, or from an end of its interval, accuracy is promised for each predictor."""
    return 700.0 if variables == 1 else 30.0
