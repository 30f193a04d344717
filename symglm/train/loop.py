"""The one solver loop, and the rule that ends it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Literal

import numpy as np

from symglm.kernels.contract import Array
from symglm.train.curvature import weakest_share
from symglm.train.objective import Objective, Point
from symglm.train.step import Direction, Step, line_search

Status = Literal["converged", "rounding", "limit", "stuck", "jammed", "drifting"]

# Healthy fits need fewer Newton steps than this.
_PATIENCE = 14
# A generous relative error for a step solved from independent columns.
_SOLVING_ERROR = 1e-12


@dataclass(slots=True)
class Rules:
    tolerance: float  # the distance to the optimum that may be left, in standard errors
    max_iter: int
    longest: Array | None = None  # the most that a first step may change each predictor
    on_doubt: Callable[[], None] | None = None  # called when the optimum may lie at infinity
    on_step: Callable[[int, float], None] | None = None


@dataclass(slots=True)
class Outcome:
    status: Status
    point: Point
    step: Step | None  # proposed at the point and not taken
    values: list[float] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        return self.status in ("converged", "rounding")


class _Progress:
    """Judges each proposed step, by measures that ignore the units of the columns, the response and the weights."""

    def __init__(self, rules: Rules, objective: Objective) -> None:
        self._rules, self._objective = rules, objective
        # Whether a convex loss, or a lone penalised predictor, has a finite optimum is for the separation test to say.
        testable = objective.terms.convex or (objective.penalty and len(objective.design.layout.predictors) == 1)
        self._flat = 0.0 if testable else max(1e-3, 1e-7 * objective.design.n_obs)
        self._previous = self._stride = inf
        self._stalls = self._drifts = 0
        self._first: Array = np.empty(0)
        self._yardstick = self._first  # the Hessian's diagonal when the loss last fell appreciably

    def judge(self, point: Point, step: Step, finishes: bool) -> Status | None:
        decrement, unit, tolerance = step.decrement, step.unit, self._rules.tolerance
        previous, self._previous = self._previous, decrement
        if previous == inf:
            self._first = self._yardstick = step.curvature.diagonal
            if finishes and self._lands(point, step):
                return "converged"
        if decrement > unit:
            self._yardstick = step.curvature.diagonal
        rate = decrement / previous if decrement < previous < inf else 1.0
        left = decrement * max(rate, 1e-6) if finishes and decrement < 1e-7 * unit else decrement
        near = left <= tolerance**2 * unit
        stalled = step.current and rate > 0.1 and previous < inf
        if not near and not stalled and rate > 1e-12 and previous < inf:
            return None
        size = float(self._yardstick.dot(point.theta**2))
        stride = float(self._yardstick.dot(step.newton**2))
        # Towards an optimum at infinity the loss flattens, but the coefficients keep striding.
        moving = stride > max(1e-3, 1e4 * tolerance**2) * unit and stride > 1e-20 * size
        if near and not moving:
            return "converged"
        if stride <= 1e-31 * size:
            return "rounding"
        if stalled and not moving and decrement < max(1e-6 * unit, 1e-27 * size):
            self._stalls += 1
        # Far out on a plateau the loss is mostly rounding error, so a drift has to be called before that.
        fading = stalled and rate < 0.9 and decrement < min(self._flat * unit, stride / 100)
        # Strides that shorten are closing in on a finite optimum, however far out it is.
        self._drifts = self._drifts + 1 if fading and stride > 0.8 * self._stride else 0
        self._stride = stride
        if self._drifts >= 4:
            return "drifting"
        return "rounding" if self._stalls >= 4 else None

    def _lands(self, point: Point, step: Step) -> bool:
        """Whether the loss is quadratic and rounding cannot spoil its one Newton step, which then needs no check."""
        objective = self._objective
        if not (objective.terms.quadratic and objective.terms.unrestricted and step.current):
            return False
        if point.rough or objective.matrix_free or objective.penalty.l1 is not None:
            return False
        # A step that explains nearly everything would shrink the standard errors, and lose the loss to cancellation.
        modest = step.decrement < 0.99 * step.unit * objective.design.n_obs
        allowed = self._rules.tolerance * weakest_share(step.curvature)
        return modest and step.decrement * _SOLVING_ERROR**2 < allowed**2 * step.unit

    def flattened(self, step: Step) -> bool:
        """Whether some combination of coefficients has lost nearly all of its curvature."""
        return not step.curvature.definite or bool(np.count_nonzero(step.curvature.pivots < 1e-8 * self._first))


def descend(objective: Objective, point: Point, direction: Direction, rules: Rules) -> Outcome:
    progress = _Progress(rules, objective)
    values = [point.value]
    blocked, longest = 0, rules.longest
    for _ in range(2 * rules.max_iter + 2):  # not every round moves
        try:
            step = direction.propose(point)
        except FloatingPointError:
            return Outcome("stuck", point, None, values)
        status = progress.judge(point, step, direction.finishes)
        if status and not direction.vouches(point, step):
            continue
        # A loss that dies away faster than an exponential stalls in short strides, just as rounding makes it do.
        suspect = status and (status == "rounding" or progress.flattened(step))
        if rules.on_doubt and (suspect or len(values) > _PATIENCE):
            rules.on_doubt()
        if status or len(values) > rules.max_iter:
            return Outcome(status or "limit", point, step, values)
        length = 1.0
        if longest is not None and (step.current or step.decrement > step.unit):
            length = 1 / max(1, float((objective.reach(step.vector) / longest).max()))
            longest = longest * 1.5 if length < 1 else longest
        far = len(values) > 3 and step.current and step.decrement > step.unit * objective.design.n_obs
        saddle = not step.curvature.definite and step.decrement < step.unit
        move = line_search(objective, point, step, direction.order, length, far if objective.terms.convex else saddle)
        hopeful = direction.observe(point, step, move)
        blocked = blocked + 1 if move.blocked else max(blocked - 1, 0)
        if blocked > 6 or (move.blocked and move.point is None):
            return Outcome("jammed", point, step, values)
        if move.point is not None:
            point = move.point
            values.append(point.value)
            if rules.on_step:
                rules.on_step(len(values) - 1, point.value / objective.design.total_weight)
        elif not hopeful:
            if rules.on_doubt:
                rules.on_doubt()
            return Outcome("rounding" if step.decrement < 1e-8 * step.unit else "stuck", point, step, values)
    return Outcome("limit", point, None, values)
