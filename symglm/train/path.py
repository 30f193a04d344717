"""Fits under a sequence of penalties, each from the solution of the one before."""

from dataclasses import dataclass, replace

import numpy as np

from symglm.design import threads
from symglm.design.block import Design
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.train.constants import unknown_constants
from symglm.train.curvature import Factored, weakest_share
from symglm.train.driver import solve
from symglm.train.failures import raise_if_not_finite
from symglm.train.lasso import proximal_step
from symglm.train.objective import LARGEST_FACTORED, Objective, Point
from symglm.train.penalty import NO_PENALTY, Penalty, intercept_mask
from symglm.train.problem import Options, Solution
from symglm.train.rank import restricted
from symglm.train.run import REASONS
from symglm.train.terms import FamilyTerms

# A Hessian keeps twelve digits of a column if this much of it is its own.
_OWN_SHARE = 1e-4


@dataclass(frozen=True)
class Path:
    design: Design
    kernel: Kernel
    options: Options

    def largest_alpha(self) -> float:
        """The least lasso penalty at which only the intercepts are not zero."""
        slopes = ~intercept_mask(self.design.layout)
        steepest = float(np.abs(self._null_gradient()[slopes]).max(initial=0))
        return steepest / self.design.total_weight * (1 + 1e-6)  # on the edge itself, the solver's tolerance decides

    def solutions(self, alphas: Array) -> list[Solution]:
        options, found = self.options, []
        for alpha in alphas.tolist():
            found.append(solve(self.design, self.kernel, replace(options, alpha=alpha)))
            options = replace(options, start=found[-1].theta)
        return found

    @np.errstate(all="ignore")
    def _null_gradient(self) -> Array:
        raise_if_not_finite(self.design)
        intercepts = intercept_mask(self.design.layout)
        null = solve(restricted(self.design, intercepts), self.kernel, Options())
        theta = np.zeros(len(intercepts))
        theta[intercepts] = null.theta
        return Objective(self.design, FamilyTerms(null.kernel), NO_PENALTY).evaluate(theta, "gradient").gradient


@dataclass(frozen=True)
class QuadraticPath(Path):
    """One Hessian and one point tell all of a quadratic loss, so each penalty costs one Newton step and no pass."""

    hessian: Factored
    lowest: Point

    def solutions(self, alphas: Array) -> list[Solution]:
        theta, total, found = self._null(), self.design.total_weight, []
        loss, gradient = self._at(theta)
        with threads.single_blas:
            for alpha in alphas.tolist():
                penalty = Penalty.of(self.design, alpha, self.options.l1_ratio)
                before, curvature = loss + penalty.value(theta), self.hessian
                if penalty.l2 is not None:
                    curvature, gradient = (
                        Factored(curvature.matrix + np.diag(penalty.l2)),
                        gradient + penalty.l2 * theta,
                    )
                if penalty.l1 is None:
                    theta = theta - curvature.solve(gradient)
                else:
                    theta = theta + proximal_step(curvature, gradient, theta, penalty.l1, 0.0)
                loss, gradient = self._at(theta)
                history = before / total, (loss + penalty.value(theta)) / total
                aliased = np.zeros(len(theta), bool)
                found.append(Solution(theta, aliased, self.kernel, (), loss, history, REASONS["rounding"]))
        return found

    def _at(self, theta: Array) -> tuple[float, Array]:
        away = theta - self.lowest.theta
        rise = self.hessian.times(away)
        return self.lowest.loss + float(away @ (self.lowest.gradient + rise / 2)), self.lowest.gradient + rise

    def _null(self) -> Array:
        gradient = self._at(0 * self.lowest.theta)[1]
        return self.hessian.solve(-gradient, free=intercept_mask(self.design.layout))

    def _null_gradient(self) -> Array:
        return self._at(self._null())[1]


@np.errstate(all="ignore")
def path_of(design: Design, kernel: Kernel, options: Options) -> Path:
    terms, size = FamilyTerms(kernel), sum(design.layout.widths)
    quadratic = terms.quadratic and terms.unrestricted and not unknown_constants(design, kernel)
    may_cut = options.shortcuts and options.solver == "newton" and options.on_step is None
    if quadratic and may_cut and 0 < size <= min(design.n_obs, LARGEST_FACTORED):
        objective = Objective(design, terms, NO_PENALTY)
        with threads.single_blas:
            origin = objective.evaluate(np.zeros(size), "exact")
            if isinstance(hessian := origin.curvature, Factored) and weakest_share(hessian) > _OWN_SHARE:
                # Measured from anywhere else, the loss of a close fit would be lost to rounding.
                lowest = objective.evaluate(-hessian.solve(origin.gradient), "gradient")
                return QuadraticPath(design, kernel, options, hessian, lowest)
    return Path(design, kernel, options)
