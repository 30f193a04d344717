"""One fit in one set of columns: find a start, descend, and vouch for the result or say what went wrong."""

from dataclasses import replace
from math import inf, sqrt

import numpy as np

from symglm.design.block import Design
from symglm.design.memory import MemoryDesign
from symglm.errors import ConvergenceError, SymglmError
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.train import boundary
from symglm.train.constants import JointTerms, unknown_constants
from symglm.train.curvature import Curvature, weakest_share
from symglm.train.failures import not_converged, raise_if_not_finite
from symglm.train.firth import FirthObjective
from symglm.train.gradient import GradientDescent, StochasticGradient
from symglm.train.loop import Outcome, Rules, descend
from symglm.train.newton import ROUGH_SHARE, Newton
from symglm.train.objective import Objective, Point
from symglm.train.penalty import Penalty
from symglm.train.problem import Options, Solution
from symglm.train.rank import SOUND_SHARE, independent
from symglm.train.separation import raise_if_separated
from symglm.train.start import in_memory, starts
from symglm.train.steering import hessian_cost, steered
from symglm.train.step import Direction, Step
from symglm.train.terms import FamilyTerms

# The tolerance in standard errors, and the limit on iterations.
_DEFAULTS = {"newton": (2e-7, 200), "gd": (1e-8, 20_000), "sgd": (0.05, 2000)}
# With more rows than this for each coefficient, standard errors go on shrinking but no further digits are wanted.
_AMPLE_ROWS = 400
REASONS = {
    "converged": "converged: within {:.2g} standard errors of the optimum",
    "rounding": "converged: as close to the optimum as rounding allows",
}


class IllConditioned(Exception):
    """The columns need a closer look before they can be fitted."""


class Run:
    """If `wary`, nobody has yet checked the columns' rank, and the first Hessian has to show that it is full."""

    def __init__(self, design: Design, kernel: Kernel, options: Options, wary: bool) -> None:
        self._design, self._options, self._wary = design, options, wary
        self._unknown = unknown_constants(design, kernel)
        self._terms = terms = JointTerms(kernel, self._unknown) if self._unknown else FamilyTerms(kernel)
        rows = terms.extended(design) if isinstance(terms, JointTerms) else design
        penalty = Penalty.of(rows, options.alpha, options.l1_ratio)
        self._objective = FirthObjective(rows, terms) if options.firth else Objective(rows, terms, penalty)
        tolerance, max_iter = _DEFAULTS[options.solver]
        if options.solver == "newton" and rows.n_obs > _AMPLE_ROWS * self._objective.size > 0:
            tolerance *= sqrt(max(1, _density(rows) * rows.n_obs / (_AMPLE_ROWS * self._objective.size)))
        self._rules = Rules(
            options.tolerance or tolerance, options.max_iter or max_iter, None, self._doubt, options.on_step
        )
        self._doubted = options.firth

    def solution(self) -> Solution:
        theta, point, direction = self._begin()
        if not len(theta):
            return self._finish(Outcome("rounding", point, None, [point.value]))
        outcome = descend(self._objective, point, direction, self._rules)
        if outcome.status == "jammed":
            self._doubt()
            # A convex loss has one optimum, which the barrier finds; with others it can lead astray.
            outcome = outcome if self._terms.convex else self._persist(outcome.point.theta)
        if outcome.status == "jammed" and not self._options.firth:
            outcome = self._persist(boundary.along_barrier(self._objective, self._terms, theta))
        self._vouch_for(outcome)
        return self._finish(outcome)

    def _persist(self, theta: Array) -> Outcome:
        """Keep descending while the edge of the domain cuts steps short but has not been reached."""
        for _ in range(10):
            direction = self._direction(plain=True)
            outcome = descend(self._objective, self._objective.evaluate(theta, direction.order), direction, self._rules)
            theta = outcome.point.theta
            if outcome.status != "jammed" or boundary.touches_edge(self._objective.design, self._terms, theta):
                break
        return outcome

    def _direction(self, plain: bool = False) -> Direction:
        objective, options = self._objective, self._options
        if options.solver == "newton":
            return Newton(
                objective, hessian_cost(objective) if (options.shortcuts and not plain) or options.firth else 0
            )
        if options.solver == "gd":
            return GradientDescent(objective, options.learning_rate)
        if not isinstance(objective.design, MemoryDesign):
            raise SymglmError("solver='sgd' shuffles the rows, so it needs them in memory. Use solver='newton'.")
        return StochasticGradient(objective, objective.design, options.learning_rate, options.batch_size, options.seed)

    def _begin(self) -> tuple[Array, Point, Direction]:
        objective, options = self._objective, self._options
        if options.start is not None:
            theta = options.start
            if self._unknown:
                theta = np.append(theta, next(starts(objective.design, self._terms))[len(theta) :])
            if first := self._first(theta, steer=False):
                return theta, *first
        for theta in starts(objective.design, self._terms):
            if first := self._first(theta, steer=options.solver == "newton" and options.shortcuts):
                return theta, *first
            raise_if_not_finite(self._design)
            if self._wary:
                raise IllConditioned
        raise ConvergenceError(
            f"No coefficients were found that give every row a valid, finite fit under the link "
            f"{self._terms.kernel.info['link']}. Add an intercept, check the offset, or use the default link "
            "(link=None)."
        )

    def _first(self, theta: Array, steer: bool) -> tuple[Point, Direction] | None:
        objective = self._objective
        if not len(theta):
            point = objective.evaluate(theta, "gradient")
            return (point, self._direction()) if point.value < inf else None
        if not self._terms.convex:
            row = in_memory(objective.design).whole.take(slice(1))
            # A long step could land on a plateau, far past the optimum.
            self._rules.longest = np.where(self._terms.logarithmic(row.predictors(theta)[:, 0], row), 2, inf)
        if steer and (first := steered(objective, theta, self._rules.longest)):
            if first[0].theta is not theta and not objective.design.in_memory:
                self._rules.longest = None  # so near the optimum, measuring each step is not worth a pass
            return first
        direction = self._direction()
        point = objective.evaluate(theta, direction.order)
        if point.curvature is not None and point.rough and weakest_share(point.curvature) < ROUGH_SHARE:
            point = objective.evaluate(theta, "exact")
        if point.curvature is None:
            return None
        if self._wary and weakest_share(point.curvature) < SOUND_SHARE:
            raise IllConditioned
        return point, direction

    def _doubt(self) -> None:
        if not self._doubted:
            self._doubted = True
            kernel = self._terms.guessed() if isinstance(self._terms, JointTerms) else self._terms.kernel
            raise_if_separated(self._design, kernel, bool(self._objective.penalty))

    def _vouch_for(self, outcome: Outcome) -> None:
        objective, step = self._objective, outcome.step
        if objective.matrix_free and not objective.penalty and step and _has_flat_direction(step.curvature):
            self._doubt()
            if self._wary:
                raise IllConditioned
        if outcome.succeeded and step and not self._is_minimum(outcome.point, step):
            outcome = replace(outcome, status="stuck")
        if step and outcome.status in ("converged", "rounding", "stuck"):
            onward = boundary.along_plateau(objective, self._terms, outcome.point.theta, step)
            if onward is not None:
                outcome = replace(outcome, status="drifting", step=replace(step, newton=onward))
        # A loose tolerance can be met on the way to infinity.
        if not outcome.succeeded or (self._options.tolerance or _DEFAULTS[self._options.solver][0]) > 1e-6:
            self._doubt()
        if not outcome.succeeded:
            if outcome.status == "jammed":
                raise boundary.on_boundary(objective.design, self._terms, outcome.point.theta)
            raise not_converged(outcome, objective.design.layout, self._options.solver)
        if step and not self._terms.unrestricted:
            optimum = outcome.point.theta + step.newton
            if boundary.touches_edge(objective.design, self._terms, optimum):
                raise boundary.on_boundary(objective.design, self._terms, optimum)

    def _is_minimum(self, point: Point, step: Step) -> bool:
        if not self._terms.convex:
            free = (point.theta + step.newton != 0) | (self._objective.penalty.l1 is None)
            if self._objective.penalty.l1 is not None and not step.curvature.definite_on(free):
                # The lasso may share a coefficient among dependent columns in many ways, all equally good.
                free = independent(self._objective.design, free)
            if not step.curvature.definite_on(free):
                return False
        if step.decrement <= max(1e-4, self._rules.tolerance**2) * step.unit:
            return True
        # Only a dispersion that is itself rounding error, as in a perfect fit, excuses a long way left to go.
        # It also looks so when the rows that do not fit have run off to a plateau, but then the step is long.
        reach = self._objective.reach
        return self._terms.has_dispersion and (
            self._terms.convex or reach(step.newton).max() <= 1e-6 * max(reach(point.theta).max(), 1)
        )

    def _finish(self, outcome: Outcome) -> Solution:
        objective, point, step, values = self._objective, outcome.point, outcome.step, outcome.values
        theta, loss = point.theta, point.loss
        if (
            self._options.solver == "newton"
            and step
            and (outcome.status == "converged" or objective.penalty.l1 is not None)
        ):
            # So short a step changes the objective just as its quadratic model says, which saves a pass.
            theta, value = theta + step.vector, point.value + step.slope + step.decrement / 2
            loss = value - objective.penalty.value(theta)
            if value < values[-1] and step.decrement > 1e-20 * step.unit:
                values.append(value)
        kernel = self._terms.kernel
        if isinstance(self._terms, JointTerms):
            theta, kernel = self._terms.separate(theta)
        if self._unknown or self._options.firth or self._options.tolerance:
            loss = Objective(self._design, FamilyTerms(kernel), Penalty()).evaluate(theta, "gradient").loss
        history = tuple([value / objective.design.total_weight for value in values])
        reason = REASONS[outcome.status].format(self._rules.tolerance)
        return Solution(theta, np.zeros(len(theta), bool), kernel, self._unknown, loss, history, reason)


def _density(design: Design) -> float:
    """The share of the rows that bear on a typical column, which is small for a factor's levels."""
    if not isinstance(design, MemoryDesign):
        return 1.0  # every step is then a true Newton step, and ends far inside the tolerance
    return min(matrix.row_size / matrix.shape[1] for matrix in design.whole.matrices if matrix.shape[1])


def _has_flat_direction(curvature: Curvature) -> bool:
    """A Hessian that is not written out is singular if a random vector cannot be recovered from its product."""
    scales = np.sqrt(curvature.pivots)
    probe = np.random.default_rng(0).standard_normal(len(scales)) / scales
    return not np.linalg.norm((curvature.solve(curvature.times(probe), 1e-7) - probe) * scales) < 1e-2
