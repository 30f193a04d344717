"""The error of each form of one quantity, at every point of the sample."""

import numpy as np

from symglm.codegen.stable.bounds import Array, Bounds, Mask
from symglm.codegen.stable.graph import Node
from symglm.codegen.stable.sample import Sample

PROMISED = 1e-10
AIM = 2e-11  # a form is kept only where it has this margin
_RELATIVE_FLOOR = 1e-280
_HUGE = 1e290  # values beyond this are as good as out of range


class Judge:
    """Every form teaches a little about the true value: where it is out of range, and how large the allowance is."""

    def __init__(self, sample: Sample, bounds: Bounds, relative: bool, active: Mask) -> None:
        self.sample, self.bounds = sample, bounds
        self.floor = _RELATIVE_FLOOR if relative else 1.0
        self.active = active.copy()  # the points where the quantity is needed, and fits in a double
        self.scale = np.full(len(active), self.floor)
        self.truth = np.full(len(active), np.nan)
        self.truth_error = np.full(len(active), np.nan)
        self.results: dict[Node, tuple[Array, Array]] = {}

    def learn(self, form: Node) -> None:
        """Evaluate a form."""
        if form in self.results:
            return
        shape = (1 + len(self.sample.predictors), len(self.active))
        values, errors = (np.broadcast_to(part, shape) for part in self.bounds(form))
        value, error = self.results[form] = values[0].copy(), errors[0].copy()
        self.active &= ~(np.isinf(value) | (np.abs(value) - error > _HUGE))
        errors = np.where(np.isinf(values), np.nan, errors)
        scale = self.floor + np.fmax(np.abs(value) - errors[0], 0)
        for row, symbol in enumerate(self.sample.predictors, 1):
            z = self.sample.values[symbol]
            change = np.abs(values[row] - value) - errors[row] - errors[0]
            scale += np.fmax((1 + np.abs(z[0])) * change / np.abs(z[row] - z[0]), 0)
        self.scale = np.fmax(self.scale, np.minimum(scale, 1e307))
        known = np.isnan(self.truth) & (errors[0] < AIM * self.scale)
        self.truth[known], self.truth_error[known] = value[known], error[known]

    def errors(self, form: Node) -> Array:
        """The bound on each point's error, as a share of its allowance's scale; infinite where there is none."""
        self.learn(form)
        value, error = self.results[form]
        # A form that disagrees with an accurate earlier one rests on an identity that does not hold there.
        error = np.maximum(error, np.fmax(np.abs(value - self.truth) - 4 * self.truth_error, 0))
        return np.where(self.active, np.where(np.isfinite(value + error), error / self.scale, np.inf), 0)

    def failing(self, form: Node) -> Mask:
        """The points, other than fresh ones, at which the form misses the aim."""
        return (self.errors(form) > AIM) & ~self.sample.fresh
