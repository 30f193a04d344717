"""Newton's direction. Where a Hessian is dear, an old one steers for as long as it makes good progress."""

from math import inf, log, sqrt

from symglm.kernels.contract import Array
from symglm.train.curvature import Curvature, Factored, weakest_share
from symglm.train.lasso import proximal_step
from symglm.train.objective import Objective, Order, Point
from symglm.train.step import Move, Step

# Single precision cannot tell columns apart that are more alike than this.
ROUGH_SHARE = 1e-4
FINAL_GOAL = 1e-6


class Newton:
    """`cost` is that of a Hessian in gradient passes; 0 asks for a fresh one at every step.

    `goal` is about how near it will have to come, in standard errors.
    """

    finishes = True

    def __init__(
        self, objective: Objective, cost: float = 0.0, borrowed: Point | None = None, goal: float = FINAL_GOAL
    ) -> None:
        self._objective, self._cost, self._goal = objective, cost, goal
        self._plain = not cost
        self.order: Order = "gradient" if borrowed else "exact" if self._plain or objective.terms.quadratic else "rough"
        self._curvature: Curvature | None = borrowed.curvature if borrowed else None
        self._row_curvature = borrowed.row_curvature if borrowed else 0.0
        self._formed_at: Array | None = None  # None while the Hessian is a sample's
        self._age = self._setbacks = 0
        self._decrement = self._earlier = inf

    def propose(self, point: Point) -> Step:
        if point.curvature is not None:
            self._adopt(point)
        elif self._curvature is not None:
            step = self._step(point, self._curvature)
            if not self._too_slow(step):
                return self._remember(step)
            self._setbacks += self._formed_at is not None
            self._plain |= self._setbacks > 3 and self._objective.exact_hessian
            self._curvature = None
        if self._curvature is None:
            self._adopt(self._objective.evaluate(point.theta, "exact" if self._plain else "rough"))
        if self._curvature is None:  # the Hessian overflowed
            raise FloatingPointError
        return self._remember(self._step(point, self._curvature))

    def _adopt(self, point: Point) -> None:
        if point.rough and point.curvature is not None and weakest_share(point.curvature) < ROUGH_SHARE:
            self._plain = self._objective.exact_hessian
            point = self._objective.evaluate(point.theta, "exact")
        self._curvature, self._row_curvature = point.curvature, point.row_curvature
        self._formed_at, self._age = point.theta, 0

    def _step(self, point: Point, curvature: Curvature) -> Step:
        objective = self._objective
        unit = objective.unit(point, self._row_curvature)
        accuracy = self._accuracy(unit) if objective.matrix_free else 0.0
        if objective.penalty.l1 is None:
            vector = -curvature.solve(point.gradient, accuracy)
            slope = float(point.gradient.dot(vector))
            decrement = -slope
        else:
            vector = proximal_step(curvature, point.gradient, point.theta, objective.penalty.l1, accuracy)
            slope = float(point.gradient @ vector) + objective.penalty.kinked_change(point.theta, vector)
            decrement = float(vector @ curvature.times(vector))
        current = (
            objective.exact_hessian and (not self._age or objective.terms.quadratic) and self._formed_at is not None
        )
        return Step(vector, slope, vector, decrement, unit, curvature, current)

    def _accuracy(self, unit: float) -> float:
        """Solve no better than the quadratic model deserves, which the last steps' progress shows."""
        if self._earlier == inf:
            return 0.1
        return min(max(self._decrement / self._earlier, 2e-3), 0.1)

    def _remember(self, step: Step) -> Step:
        self._earlier, self._decrement = self._decrement, step.decrement
        far = step.decrement > 0.01 * step.unit * self._objective.design.n_obs
        if self._objective.terms.quadratic and self._formed_at is not None and not self._objective.matrix_free:
            self.order = "gradient"
        elif self._plain:
            self.order = "exact"
        else:
            self.order = "rough" if far and self._cost < 3 else "gradient"
        return step

    def _too_slow(self, step: Step) -> bool:
        """Whether a new Hessian would pay for itself."""
        if self._objective.terms.quadratic and self._formed_at is not None:
            return False
        if self._plain:
            return True
        last = self._goal**2 * step.unit
        if self._decrement == inf or step.decrement <= last:
            return False
        rate = step.decrement / self._decrement
        if not rate < 1:
            return True
        passes_left = log(last / step.decrement or 1e-300) / log(rate)
        return self._age >= sqrt(self._cost) - 0.5 and passes_left > self._cost + 5

    def observe(self, point: Point, step: Step, move: Move) -> bool:
        if self._objective.terms.quadratic and step.current and not self._objective.matrix_free:
            return False
        if move.point is None or move.length != 1 or self._plain:
            self._curvature = None
            self._plain |= move.length != 1 and self._objective.exact_hessian and (self._cost < 5 or not step.current)
        elif move.point.curvature is None and isinstance(self._curvature, Factored):
            self._curvature = self._curvature.updated(step.vector, move.point.gradient - point.gradient)
        self._age += 1
        return not step.current and self._age > 1

    def vouches(self, point: Point, step: Step) -> bool:
        # Rows that have run off to a flat tail since the Hessian was formed leave no trace in the gradient.
        # A sample with a finite optimum, or a penalty, rules that out.
        if not self._age or step.current or self._formed_at is None or self._objective.penalty:
            return True
        if self._objective.reach(point.theta - self._formed_at).max() < 8:
            return True
        self._curvature = None
        return False
