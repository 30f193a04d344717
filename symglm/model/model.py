"""The fitted model that users hold."""

from typing import Any

import numpy as np

from symglm.kernels.contract import Array
from symglm.model.estimate import Estimate


class Model:
    """A fitted model."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate

    @property
    def names(self) -> list[str]:
        """The coefficients' names."""
        return self.estimate.layout.names

    @property
    def coef(self) -> Array:
        """The coefficients; NaN where a column is aliased."""
        return np.where(self.estimate.solution.aliased, np.nan, self.estimate.solution.theta)

    @property
    def history(self) -> tuple[float, ...]:
        """The objective at the start and after each iteration."""
        return self.estimate.solution.history

    @property
    def stop_reason(self) -> str:
        """Why the solver stopped."""
        return self.estimate.solution.stop_reason

    def predict(self, new: Any, *, offset: Any = None, fixed: Any = None) -> Array:
        """E[y] for new rows."""
        kernel, theta = self.estimate.kernel, self.estimate.solution.theta
        design = self.estimate.coding.encode_new(new, offset=offset, fixed=fixed)
        parts = design.map(lambda b: kernel.module.row_mean(b.predictors(theta), **kernel.constants_for(b.fixed)))
        return np.concatenate(list(parts), axis=-1).T
