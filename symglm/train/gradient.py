"""First-order directions: the gradient, and an epoch of stochastic gradient steps.

By default both work on columns whitened once, at the start, so that neither their units nor their correlation matter.
Given a learning rate, they take the textbook step on the columns as they are. Either way Newton's decrement, from a
Hessian formed now and then, measures the distance that is left.
"""

import numpy as np

from symglm.design.memory import MemoryDesign
from symglm.kernels.contract import Array
from symglm.train.curvature import Curvature
from symglm.train.objective import Objective, Order, Point
from symglm.train.step import Move, Step


class GradientDescent:
    finishes = False

    def __init__(self, objective: Objective, learning_rate: float | None) -> None:
        self._objective, self._learning_rate = objective, learning_rate
        self.order: Order = "exact"
        self._rate = 1.0 if learning_rate is None else learning_rate / objective.design.total_weight
        self._whitener: Curvature | None = None
        self._gauge: Point | None = None  # the last point with a Hessian
        self._steps = 0

    def _whiten(self, gradient: Array) -> Array:
        return gradient if self._learning_rate or self._whitener is None else self._whitener.whiten(gradient)

    def _vector(self, point: Point) -> Array:
        return -self._rate * self._whiten(point.gradient)

    def propose(self, point: Point) -> Step:
        if point.curvature is not None:
            self._gauge = point
        elif self._gauge is None:
            self._gauge = self._objective.evaluate(point.theta, "exact")
        curvature = self._gauge.curvature
        if curvature is None:
            raise FloatingPointError
        self._whitener = self._whitener or curvature
        self._steps += 1
        self.order = "gradient" if self._steps & (self._steps - 1) else "exact"
        fresh = self._gauge.theta is point.theta
        newton = -(curvature.solve(point.gradient, 0.1) if fresh else curvature.whiten(point.gradient))
        vector = self._vector(point)
        unit = self._objective.unit(point, self._gauge.row_curvature)
        return Step(
            vector, float(point.gradient @ vector), newton, -float(point.gradient @ newton), unit, curvature, False
        )

    def observe(self, point: Point, step: Step, move: Move) -> bool:
        if move.point is not None and self._learning_rate is None:
            # Barzilai and Borwein's rate: the inverse of the curvature just met.
            bend = float((move.point.gradient - point.gradient) @ step.vector)
            self._rate *= move.length * (min(-step.slope / bend, 10) if bend > 0 else 2)
        return False

    def vouches(self, point: Point, step: Step) -> bool:
        if self._gauge is not None and self._gauge.theta is point.theta:
            return True
        self._gauge = None
        return False


class StochasticGradient(GradientDescent):
    """Proposes where an epoch of shuffled mini-batches ends. The rate halves whenever that gains too little."""

    def __init__(
        self, objective: Objective, design: MemoryDesign, learning_rate: float | None, batch_size: int | None, seed: int
    ) -> None:
        super().__init__(objective, learning_rate)
        self._rows = design.sample(design.n_obs)
        self._batch_size = min(batch_size or max(16, design.n_obs // 100), design.n_obs)
        self._random = np.random.default_rng(seed)
        if learning_rate is None:
            self._rate = min(4 * self._batch_size / design.n_obs, self._batch_size / (4 * objective.size), 0.5)

    def _vector(self, point: Point) -> Array:
        for _ in range(40):
            vector = self._epoch(point.theta) - point.theta
            if point.gradient @ vector < 0:
                return vector
            self._rate /= 2
        return super()._vector(point)

    def _epoch(self, theta: Array) -> Array:
        terms, ridge, count = self._objective.terms, self._objective.penalty.l2, self._rows.n_obs
        order = self._random.permutation(count)
        for start in range(0, count, self._batch_size):
            batch = self._rows.whole.take(order[start : start + self._batch_size])
            z = batch.predictors(theta)
            if not terms.unrestricted and not terms.inside(z, batch).all():
                return theta * np.nan
            score = terms(z, batch, False)[1]
            gradient = batch.transposed_times(score if batch.weights is None else score * batch.weights)
            if ridge is not None:
                gradient += len(batch) / count * ridge * theta
            theta = theta - self._rate * count / self._batch_size * self._whiten(gradient)
        return theta

    def observe(self, point: Point, step: Step, move: Move) -> bool:
        if move.point is None or move.length < 1:
            self._rate /= 2
        elif self._learning_rate is None:
            self._rate *= 1.1
        return move.point is None
