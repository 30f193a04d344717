"""What a direction proposes, and the rule for how far to follow it."""

from dataclasses import dataclass
from math import sqrt
from typing import Protocol

import numpy as np

from symglm.kernels.contract import Array
from symglm.train.curvature import Curvature
from symglm.train.objective import Objective, Order, Point


@dataclass(slots=True)
class Step:
    vector: Array
    slope: float  # of the objective along the vector
    newton: Array  # Newton's step by the latest Hessian, which measures the way that is left
    decrement: float  # its squared length in that Hessian
    unit: float  # the decrement at a distance of one standard error
    curvature: Curvature
    current: bool  # the Hessian is the true one at this point


@dataclass(slots=True)
class Move:
    point: Point | None  # None if nothing better was found
    length: float
    blocked: bool  # by the edge of the domain


class Direction(Protocol):
    order: Order  # what it wants to know at the next point
    finishes: bool  # its last step is Newton's, and worth taking

    def propose(self, point: Point) -> Step: ...

    def observe(self, point: Point, step: Step, move: Move) -> bool:
        """Learn from the move. If it found nothing, say whether another proposal might do better."""

    def vouches(self, point: Point, step: Step) -> bool:
        """Whether a small decrement can be believed. If not, the next proposal measures it afresh."""


def line_search(objective: Objective, point: Point, step: Step, order: Order, length: float, stretch: bool) -> Move:
    """Shorten the step until it is inside the domain and lowers the objective; if `stretch`, also try longer ones."""
    blocked = False
    for trial in range(60):
        new = objective.evaluate(point.theta + (step.vector if length == 1 else length * step.vector), order)
        blocked |= new.outside
        rise = new.value - point.value
        if rise <= 1e-4 * length * step.slope or _falls_by_its_gradient(objective, point, new, step):
            if stretch and not trial and _slope(point, new, step) < 0.3 * step.slope:
                return _stretched(objective, point, step, Move(new, length, False))
            return Move(new, length, blocked)
        order = "gradient"
        lowest = -step.slope * length / (2 * (rise - step.slope * length))  # of the parabola through what is known
        length *= 0.5 if new.outside and trial < 20 else min(max(lowest, 0.1 if trial < 8 else 1e-3), 0.5)
    return Move(None, 0.0, blocked)


def _falls_by_its_gradient(objective: Objective, point: Point, new: Point, step: Step) -> bool:
    """Near the optimum the loss changes by less than its rounding error, but the gradient still tells."""
    spread = step.unit * objective.design.n_obs
    noise = 1e-7 * (abs(point.value) + spread) + 1e-16 * sqrt(spread * (step.curvature.diagonal @ point.theta**2))
    return new.value - point.value <= noise and _slope(point, new, step) <= -0.8 * step.slope


def _slope(point: Point, new: Point, step: Step) -> float:
    return step.slope + float((new.gradient - point.gradient) @ step.vector)


def _stretched(objective: Objective, point: Point, step: Step, best: Move) -> Move:
    """Far up an exponential, a Newton step covers only one unit of the predictor."""
    while best.point is not None and np.isfinite(best.length):
        further = objective.evaluate(point.theta + 2 * best.length * step.vector, "gradient")
        if not further.value < best.point.value or _slope(point, further, step) >= 0:
            break
        best = Move(further, 2 * best.length, False)
    return best
