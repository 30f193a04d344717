"""A fit to a sample of the rows gives a start close to the optimum, and a Hessian good enough to steer by."""

from dataclasses import replace
from math import inf, sqrt

from symglm.design.memory import MemoryDesign
from symglm.kernels.contract import Array
from symglm.train.curvature import Factored, weakest_share
from symglm.train.loop import Rules, descend
from symglm.train.newton import FINAL_GOAL, ROUGH_SHARE, Newton
from symglm.train.objective import Objective, Point
from symglm.train.rank import SOUND_SHARE
from symglm.train.start import in_memory

# Below this many multiplications in a Hessian, the calls cost more than the arithmetic.
_CHEAP_HESSIAN = 1_500_000
_FEWEST_ROWS = 1000


class _Unfit(Exception):
    """The sample may have no finite optimum."""


def _give_up() -> None:
    raise _Unfit


def hessian_cost(objective: Objective) -> float:
    """In gradient passes; 0 if it is best formed at every step."""
    design = objective.design
    if not objective.exact_hessian:
        return 2.0
    if objective.matrix_free or not isinstance(design, MemoryDesign):
        return 0.0
    if design.n_obs * objective.size**2 < _CHEAP_HESSIAN:
        return 0.0
    return max(matrix.gram_cost for matrix in design.whole.matrices) * len(design.layout.predictors)


def _sample(objective: Objective) -> MemoryDesign | None:
    design = objective.design
    if objective.matrix_free or not objective.exact_hessian or (objective.terms.quadratic and design.in_memory):
        return None
    if not isinstance(design, MemoryDesign):
        return in_memory(design)
    if design.n_obs < 5 * _FEWEST_ROWS:
        return None
    # Where a Hessian is cheap, a larger sample costs less than the pass that it saves.
    size = max(design.n_obs // (10 if hessian_cost(objective) < 1.5 else 16), 30 * objective.size, _FEWEST_ROWS)
    return design.sample(size).packed() if 5 * size <= design.n_obs else None


def steered(
    objective: Objective, theta: Array, longest: Array | None, goal: float = FINAL_GOAL
) -> tuple[Point, Newton] | None:
    """A first point and the direction to follow from it, or None if the sample is no guide to the whole."""
    sample = _sample(objective)
    if sample is None:
        return None
    share = sample.total_weight / objective.design.total_weight
    fitted = _fit_sample(Objective(sample, objective.terms, objective.penalty.scaled(share)), theta, longest)
    if fitted is None or not isinstance(fitted.curvature, Factored):
        return None
    cost = hessian_cost(objective)
    curvature = Factored(fitted.curvature.matrix / share)
    borrowed = replace(fitted, curvature=curvature, row_curvature=fitted.row_curvature / share)
    direction = Newton(objective, cost, borrowed if cost else None, goal)
    point = objective.evaluate(fitted.theta, direction.order)
    # A few rows of great weight or leverage that the sample missed can make its answer worse than none.
    expected = objective.size / share * objective.unit(point, borrowed.row_curvature)
    if objective.penalty.l1 is None and point.gradient @ curvature.solve(point.gradient) > 30 * expected:
        better = point.value < objective.evaluate(theta, "gradient").value
        direction = Newton(objective, cost)
        point = objective.evaluate(fitted.theta if better else theta, "exact")
    return (point, direction) if point.value < inf else None


def _fit_sample(objective: Objective, theta: Array, longest: Array | None) -> Point | None:
    # If a sample of this sample shows the optimum to be finite, it need only come well within its sampling error.
    tolerance = 0.6 * sqrt(objective.size)
    initial = None
    if not (first := steered(objective, theta, longest, tolerance)):
        point = objective.evaluate(theta, "exact")
        if point.curvature is None or (objective.terms.convex and weakest_share(point.curvature) < SOUND_SHARE):
            return None
        # This fit has to show that the optimum is finite, which then holds for all the rows too.
        first, tolerance, initial = (point, Newton(objective, hessian_cost(objective))), 2e-3, point.curvature
    try:
        outcome = descend(objective, *first, Rules(tolerance, 14, longest, _give_up))
        step = outcome.step
        if initial and step and outcome.succeeded and step.newton @ initial.times(step.newton) > 20 * step.decrement:
            # The loss has flattened along the way that is left. Only a finite optimum is reached in a few more steps.
            point = objective.evaluate(outcome.point.theta, "exact")
            outcome = descend(objective, point, Newton(objective), Rules(2e-7, 3, longest, _give_up))
    except _Unfit:
        return None
    if not (outcome.succeeded and outcome.step):
        return None
    point = outcome.point
    if point.curvature is None:
        distinct = weakest_share(outcome.step.curvature) > 10 * ROUGH_SHARE
        point = objective.evaluate(point.theta, "rough" if distinct else "exact")
    return point if point.curvature and weakest_share(point.curvature) >= SOUND_SHARE else None
