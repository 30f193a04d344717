"""What a fit leaves behind: the state that every statistic is computed from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from symglm.design.block import Design, Layout
from symglm.design.memory import MemoryDesign
from symglm.errors import SymglmError
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.tables import Coding
from symglm.train.problem import Options, Solution


@dataclass(slots=True)
class Estimate:
    """A solution, how to read new data for it, and the training rows if they are still at hand."""

    solution: Solution
    layout: Layout
    coding: Coding
    options: Options
    formula: str | None
    given: Mapping[str, float | str]  # the constants that the user gave, by name: a number, or where the rows' are
    given_dispersion: float | None
    n_obs: int
    n_dropped: int
    threads: int | None = None
    design: Design | None = None
    with_extra: Callable[[Mapping[str, Any]], Design] | None = None  # the design again, carrying further columns
    response_sum: float | None = None  # as it was when fitted
    known: dict[str, Any] = field(default_factory=dict)  # the statistics computed so far

    @property
    def kernel(self) -> Kernel:
        return self.solution.kernel

    @property
    def coef(self) -> Array:
        return np.where(self.solution.aliased, np.nan, self.solution.theta)

    @property
    def aliased(self) -> list[str]:
        return [name for name, left_out in zip(self.layout.names, self.solution.aliased, strict=True) if left_out]

    @property
    def rank(self) -> int:
        return int((~self.solution.aliased).sum())

    @property
    def penalised(self) -> bool:
        return self.options.alpha > 0

    @property
    def estimates_dispersion(self) -> bool:
        return self.kernel.info["has_dispersion"] and self.given_dispersion is None

    @property
    def test_df(self) -> float | None:
        """The residual degrees of freedom where tests are t and F; None where they are z and chi-squared."""
        return self.n_obs - self.rank if self.estimates_dispersion else None

    def carrying(self, name: str, values: Any) -> "Estimate":
        """The same, with a table's column, or a value for each of the user's rows, in each block's `extra`."""
        self.training_design()
        assert self.with_extra is not None
        return replace(self, design=self.with_extra({name: values}))

    def training_design(self) -> Design:
        if self.design is None:
            raise SymglmError(
                "This needs the training rows, which a saved or copied model does not hold. Fit the model again."
            )
        return self.design


@np.errstate(all="ignore")  # a row of weight zero may hold anything
def response_sum(design: Design) -> float | None:
    """A second fingerprint for a y that may be the user's own array: the loss is blind to y where a predictor is 0."""
    y = design.whole.y if isinstance(design, MemoryDesign) else None
    if y is None or y.ndim != 1:
        return None
    return float(np.add.reduce(y))
