"""One distribution for each row, seen through a generated module."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symglm.kernels.contract import Array, Constant, Module

Index = NDArray[np.intp]


@dataclass(frozen=True)
class Rows:
    """Predictors, (k, n), and constants, with the positions that messages give for them."""

    module: Module
    z: Array
    fixed: Mapping[str, Constant]
    positions: Index

    def __len__(self) -> int:
        return self.z.shape[1]

    def take(self, which: Any) -> "Rows":
        fixed = {name: value[which] if isinstance(value, np.ndarray) else value for name, value in self.fixed.items()}
        return Rows(self.module, self.z[:, which], fixed, self.positions[which])

    def distinct(self) -> tuple["Rows", Index]:
        """The different distributions, and which of them each row has."""
        table = np.vstack([self.z, *(value for value in self.fixed.values() if isinstance(value, np.ndarray))])
        order = np.lexsort(table)
        opens = np.r_[True, (np.diff(table[:, order]) != 0).any(axis=0)]
        owner = np.empty(len(self), np.intp)
        owner[order] = np.cumsum(opens) - 1
        return self.take(order[opens]), owner

    def moments(self) -> tuple[Array, Array]:
        """Mean and variance, which may not be finite."""
        return self.module.row_mean(self.z, **self.fixed), self.module.row_variance(self.z, **self.fixed)

    def log_density(self, y: Array) -> Array:
        """−inf wherever it is not finite. A scalar response may have a leading axis of alternatives."""
        loss = self.module.row_loss(self.z, y, **self.fixed)
        return np.where(np.isfinite(loss) & self.module.in_support(y, **self.fixed), -loss, -np.inf)
