"""What a generated module gives the NumPy side. Nothing else about a family crosses.

Row-wise functions take the linear predictors `z` as (k, n), and `y` as (n,), or (K, n) for a vector response (of any
numeric or boolean type). Fixed constants come by keyword, as numbers or (n,) arrays. Results have their full shape and
never alias an input. No function warns or changes its arguments; outside `in_domain` its values mean nothing.
"""

from typing import Any, Literal, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Constant = float | Array


class ConstantInfo(TypedDict):
    name: str  # as the user declared it
    keyword: str  # as the module's functions take it
    set: str
    # What becomes of it when no value is given: an error, the row's total, Pearson's estimate or maximum likelihood.
    role: Literal["required", "row_sum", "dispersion", "estimated"]


class Info(TypedDict):
    family: str
    link: str  # as an equation, such as "log(E[y]) = z"
    predictors: tuple[str, ...]  # their names; empty for a vector response, whose classes name them
    parameters: tuple[str, ...]
    support: str
    response: Literal["binary", "discrete", "continuous", "one_hot", "counts", "simplex"]
    baseline: bool  # a vector response whose first class has no predictor
    constants: tuple[ConstantInfo, ...]
    has_density: bool  # False without b(y)
    has_dispersion: bool  # through a constant of that role, or because only the variance function is known
    canonical: bool  # z = eta, so the predictor at dispersion phi is the fitted one divided by phi
    convex: bool  # the Hessian is positive semi-definite throughout the domain
    quadratic: bool  # the Hessian does not depend on z
    unrestricted: bool  # every real z is in the domain
    start_fits: bool  # `start` uses the data, and is no mere interior point


class Module(Protocol):
    """Members marked optional are absent from the modules of families that lack them."""

    INFO: Info
    RECORD: dict[str, Any]  # JSON: the definition, its derived form and the link; enough to generate this module again
    ACCURACY: dict[str, Any]  # "limits" measured by variable; by quantity, "errors", and "holes" (in words, "failures")

    def row_loss(self, z: Array, y: Array, /, **fixed: Constant) -> Array:
        """The negative log density, (n,); half the unit deviance without b(y)."""

    def row_first_order(self, z: Array, y: Array, /, **fixed: Constant) -> tuple[Array, Array]:
        """The loss less its terms that are free of z, (n,), and the gradient in z, (k, n)."""

    def row_second_order(self, z: Array, y: Array, /, **fixed: Constant) -> tuple[Array, Array, Array]:
        """The same, and the true Hessian in z, (k, k, n)."""

    def row_information(self, z: Array, /, **fixed: Constant) -> Array:
        """Optional (not for a general likelihood): the expected Hessian, (k, k, n)."""

    def row_information_slope(self, z: Array, /, **fixed: Constant) -> Array:
        """Optional (with one predictor, `row_information` and no dispersion): its derivative in z, (n,)."""

    def row_deviance(self, z: Array, y: Array, /, **fixed: Constant) -> Array:
        """Optional (where the saturated fit is finite): twice the loss above the family's lowest for this y, (n,)."""

    def row_mean(self, z: Array, /, **fixed: Constant) -> Array:
        """E[y], (n,) or (K, n); not finite where E[y] is infinite or undefined."""

    def row_variance(self, z: Array, /, **fixed: Constant) -> Array:
        """Var[y], (n,), or that of each entry, (K, n); not finite where there is none."""

    def row_parameters(self, z: Array, /, **fixed: Constant) -> tuple[Array, ...]:
        """The declared parameters, in the order of INFO["parameters"]."""

    def in_domain(self, z: Array, /, **fixed: Constant) -> Mask:
        """Which rows' predictors give a distribution, (n,)."""

    def predictor_bounds(self, **fixed: Constant) -> tuple[tuple[Constant, Constant], ...]:
        """The open interval of each predictor; a vector response has one interval for all."""

    def in_support(self, y: Array, /, **fixed: Constant) -> Mask:
        """Which rows' responses are possible, (n,); False for NaN."""

    def support_grid(self, **fixed: Constant) -> tuple[Constant, Constant, float]:
        """For a scalar response: the support's ends and a step that visits all of it (0 if it is continuous)."""

    def in_sets(self, **fixed: Constant) -> dict[str, Mask]:
        """By keyword, for any of the constants, which of the values lie in the declared set."""

    def start(self, y: Array, weights: Array | None, /, **fixed: Constant) -> Array:
        """Predictors inside the domain, (k,): near the intercept-only fit if INFO["start_fits"]."""

    def escape_constraints(self, y: Array, /, **fixed: Constant) -> tuple[Array, Mask]:
        """A, (c, k), and `applies`, (c, n), which tell where a row's predictors can run off to.

        From any z, row i's loss never rises along d, and z stays in the domain, if A[j] @ d >= 0 for every j with
        applies[j, i].
        """

    def dispersion_of(self, value: Constant, /) -> Constant:
        """Optional (with a constant whose role is "dispersion"): phi from that constant."""

    def constant_of(self, dispersion: Constant, /) -> Constant:
        """Optional, likewise: the inverse of `dispersion_of`."""

    def joint_first_order(self, z: Array, y: Array, /, **fixed: Constant) -> tuple[Array, Array]:
        """Optional (with m constants whose role is "estimated"): `row_first_order` over k + m predictors.

        The last m stand for those constants on an unrestricted scale, so `fixed` holds only the others.
        """

    def joint_second_order(self, z: Array, y: Array, /, **fixed: Constant) -> tuple[Array, Array, Array]:
        """Optional, likewise: `row_second_order` over k + m predictors."""

    def constants_of_predictors(self, u: Array, /) -> tuple[Array, ...]:
        """Optional, likewise: the m constants from their m predictors."""

    def predictors_of_constants(self, *values: Constant) -> tuple[Constant, ...]:
        """Optional, likewise: the inverse of `constants_of_predictors`."""
