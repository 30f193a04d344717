"""A fit to a sample of the rows gives a start close to the optimum, and a Hessian good enough to steer by."""

from dataclasses import replace

from symglm.design.memory import MemoryDesign
from symglm.kernels.contract import Array
from symglm.train.curvature import Factored, weakest_share
from symglm.train.loop import Rules, descend
from symglm.train.newton import Newton
from symglm.train.objective import Objective, Point
from symglm.train.rank import SOUND_SHARE
from symglm.train.start import in_memory

# Below this many multiplications in a Hessian, the calls cost more than the arithmetic.
_CHEAP_HESSIAN = 1_500_000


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
    size = max(design.n_obs // 16, 30 * objective.size, 1000)
    return design.sample(size).packed() if 5 * size <= design.n_obs else None


def steered(objective: Objective, theta: Array, longest: Array | None) -> tuple[Point, Newton] | None:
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
    direction = Newton(objective, cost, borrowed if cost else None)
    point = objective.evaluate(fitted.theta, direction.order)
    # A few rows of great weight or leverage that the sample missed can make its answer worse than none.
    expected = objective.size / share * objective.unit(point, borrowed.row_curvature)
    if objective.penalty.l1 is None and point.gradient @ curvature.solve(point.gradient) > 30 * expected:
        better = point.value < objective.evaluate(theta, "gradient").value
        direction = Newton(objective, cost)
        point = objective.evaluate(fitted.theta if better else theta, "exact")
    return (point, direction) if point.value < float("inf") else None


def _fit_sample(objective: Objective, theta: Array, longest: Array | None) -> Point | None:
    first = steered(objective, theta, longest)
    if first is None:
        point = objective.evaluate(theta, "exact")
        if point.curvature is None or (objective.terms.convex and weakest_share(point.curvature) < SOUND_SHARE):
            return None
        first = point, Newton(objective, hessian_cost(objective))
    try:
        # Tight enough to show that the optimum is finite, which then holds for all the rows too.
        outcome = descend(objective, *first, Rules(2e-3, 14, longest, _give_up))
    except _Unfit:
        return None
    point = outcome.point
    if outcome.succeeded and point.curvature is None:
        point = objective.evaluate(point.theta, "exact")
    return point if outcome.succeeded and point.curvature and weakest_share(point.curvature) >= SOUND_SHARE else None
