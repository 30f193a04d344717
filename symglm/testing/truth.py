"""What each generated function should give at one point, computed on demand at one precision."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symglm.kernels.contract import Array
from symglm.symbolic.totals.evaluate import Number, context
from symglm.testing.law import Law, Numbers, derivatives, slopes
from symglm.testing.spans import Span


def truth_at(
    law: Law, x: Array, spans: Sequence[Span], y: Array, constants: Mapping[sp.Symbol, float], bits: int
) -> "Truth":
    """`x` holds the predictors, or for `a` and its derivatives the natural parameters, and `spans` their intervals."""
    given = (*constants.items(), *zip(law.y, np.ravel(y).tolist(), strict=True))
    return _remembered(law, tuple(x.tolist()), tuple(spans), given, bits)


class Truth:
    def __init__(
        self, law: Law, x: Sequence[float], spans: Sequence[Span], given: Sequence[tuple[sp.Symbol, float]], bits: int
    ) -> None:
        self.law, self.given, self.bits = law, dict(given), bits
        self.at = {symbol: context().convert(value) for symbol, value in given}
        with context().workprec(bits):
            self.point: Numbers = np.array([context().convert(value) for value in x], object)
            self.steps = self._steps(self.point, spans)
            self._coarse_steps = self._steps(self.point, spans, most=80)
            self.x = self.point + self.steps / 3  # beside any removable singularity

    def get(self, name: str) -> Numbers:
        """The flat values of one of the properties below; NaN where they cannot be computed."""
        with context().workprec(self.bits):
            try:
                return np.array(getattr(self, name), object).ravel()
            except ArithmeticError:
                return np.array([context().nan], object)

    def _steps(self, x: Numbers, spans: Sequence[Span], most: float = np.inf) -> Numbers:
        """Steps that leave a second difference the whole range of doubles below the value, if the bits allow."""
        power = int(min(self.bits // 4, max(100, (self.bits - 1200) // 2), most))
        sizes = [min(1 + abs(v), abs(v - s.low), abs(s.high - v)) for v, s in zip(x, spans, strict=True)]
        return np.array([context().ldexp(size, -power) for size in sizes], object)

    @cached_property
    def _loss(self) -> tuple[Number, Numbers, Numbers]:
        return derivatives(lambda z: self.law.loss(z, self.at), self.x, self.steps)

    @cached_property
    def loss(self) -> Number:
        return self.law.loss(self.x, self.at)

    @property
    def deviance(self) -> Number:
        return 2 * self.loss

    @property
    def gradient(self) -> Numbers:
        return self._loss[1]

    @property
    def hessian(self) -> Numbers:
        return self._loss[2]

    @property
    def parameters(self) -> list[Number]:
        placed = self.law.placed(self.point, self.at)
        return [placed[parameter] for parameter in self.law.parameters]

    @property
    def estimated(self) -> list[Number]:
        placed = self.law.placed(self.x, self.at)
        return [placed[constant] for constant in self.law.estimated]

    def _cumulants_at(self, eta: Numbers) -> tuple[Number, Numbers, Numbers]:
        spans = [Span.of(values, self.given) for values in self.law.eta_sets]
        return derivatives(lambda moved: self.law.a(moved, self.at), eta, self._steps(eta, spans))

    def _information_at(self, z: Numbers, covariance: Numbers) -> Numbers:
        jacobian = slopes(lambda moved: self.law.eta(moved, self.at), z, self.steps)
        return jacobian.T @ covariance @ jacobian

    @cached_property
    def _moments(self) -> tuple[Number, Numbers, Numbers]:
        return self._cumulants_at(self.law.eta(self.x, self.at))

    @property
    def mean(self) -> Numbers:
        return self._moments[1][: len(self.law.y)]

    @property
    def variance(self) -> Numbers:
        return np.diagonal(self._moments[2])[: len(self.law.y)]

    @cached_property
    def information(self) -> Numbers:
        return self._information_at(self.x, self._moments[2])

    @cached_property
    def information_slope(self) -> Numbers:
        def information(z: Numbers) -> Any:
            return self._information_at(z, self._cumulants_at(self.law.eta(z, self.at))[2])[0]

        # A third difference at the usual steps is below the last bit, where two precisions can share a wrong value.
        return slopes(information, self.x, self._coarse_steps)

    @cached_property
    def cumulants(self) -> tuple[Number, Numbers, Numbers]:
        return self._cumulants_at(self.x)

    @property
    def a(self) -> Number:
        return self.cumulants[0]

    @property
    def a_gradient(self) -> Numbers:
        return self.cumulants[1]

    @property
    def a_hessian(self) -> Numbers:
        return self.cumulants[2]


# Sweeps and shrinking come back to the same points.
_remembered = lru_cache(maxsize=2048)(Truth)
