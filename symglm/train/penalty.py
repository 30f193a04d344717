"""The elastic-net penalty, on the scale of the summed loss."""

from dataclasses import dataclass

import numpy as np

from symglm.design.block import Design, Layout
from symglm.kernels.contract import Array, Mask


def intercept_mask(layout: Layout) -> Mask:
    mask = np.zeros(sum(layout.widths), bool)
    start = 0
    for width, intercept in zip(layout.widths, layout.intercepts, strict=True):
        if intercept:
            mask[start] = True
        start += width
    return mask


@dataclass(frozen=True)
class Penalty:
    """The strength for each coefficient, or None where that part is absent."""

    l1: Array | None = None
    l2: Array | None = None

    @classmethod
    def of(cls, design: Design, alpha: float, l1_ratio: float) -> "Penalty":
        if not alpha:
            return NO_PENALTY
        strength = alpha * design.total_weight * ~intercept_mask(design.layout)
        return cls(l1_ratio * strength if l1_ratio > 0 else None, (1 - l1_ratio) * strength if l1_ratio < 1 else None)

    def scaled(self, factor: float) -> "Penalty":
        return Penalty(*(None if part is None else factor * part for part in (self.l1, self.l2)))

    def __bool__(self) -> bool:
        return self.l1 is not None or self.l2 is not None

    def kinked(self, theta: Array) -> float:
        return 0.0 if self.l1 is None else float(self.l1 @ np.abs(theta))

    def kinked_change(self, theta: Array, step: Array) -> float:
        if self.l1 is None:
            return 0.0
        # Subtracting the two totals would lose a small step to rounding.
        after = theta + step
        return float(self.l1 @ np.where(after * theta > 0, np.sign(theta) * step, np.abs(after) - np.abs(theta)))

    def value(self, theta: Array) -> float:
        return self.kinked(theta) + (0.0 if self.l2 is None else float(self.l2 @ theta**2) / 2)


NO_PENALTY = Penalty()
