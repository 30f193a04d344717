"""The statistics of a fit as a whole, each computed when first asked for and then kept in `Estimate.known`."""

from collections.abc import Callable
from functools import partial, wraps
from math import inf, log, nan
from typing import Any, TypeVar

import numpy as np

from symglm.design.block import Block
from symglm.design.threads import limit
from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.model import rowwise
from symglm.model.estimate import Estimate
from symglm.model.null import NullSearch, null_model
from symglm.model.passes import Tally, Verified, weighted_total
from symglm.train.covariance import block_information, inverse_information
from symglm.train.curvature import Factored
from symglm.train.objective import LARGEST_FACTORED
from symglm.train.penalty import intercept_mask
from symglm.train.problem import Solution

Value = TypeVar("Value")

# Past this many coefficients, nothing of the size of their square is computed or stored unasked.
MAX_SQUARE = 1000
_MAX_COVARIANCE = 20_000


def _kept(statistic: Callable[[Estimate], Value]) -> Callable[[Estimate], Value]:
    @wraps(statistic)
    def kept(estimate: Estimate) -> Value:
        if statistic.__name__ not in estimate.known:
            estimate.known[statistic.__name__] = statistic(estimate)
        return estimate.known[statistic.__name__]

    return kept


@_kept
def deviance(estimate: Estimate) -> float:
    return _survey(estimate, "deviance")


@_kept
def pearson(estimate: Estimate) -> float:
    return _survey(estimate, "pearson")


@_kept
def loglik(estimate: Estimate) -> float:
    if not estimate.kernel.info["has_density"]:
        raise SymglmError(
            "This family is known only by its variance function, so it has no log-likelihood, AIC or BIC. "
            "Compare its fits by their deviance."
        )
    if estimate.estimates_dispersion and _likelihood_dispersion(estimate) <= 0:
        return inf
    return _survey(estimate, "loglik")


@_kept
def null_deviance(estimate: Estimate) -> float:
    if not estimate.training_design().in_memory:
        for _ in range(2):
            if _null_search(estimate).running:
                _survey(estimate)
        if (found := _null_search(estimate).deviance) is not None:
            return found
    with limit(estimate.threads):
        null = null_model(Verified(estimate), estimate.kernel)
    return nan if null is None else null.deviance


@_kept
def covariance_root(estimate: Estimate) -> Array:
    """W with W Wᵀ the coefficients' covariance at unit dispersion."""
    if estimate.penalised:
        raise SymglmError(
            "A penalised fit has no valid standard errors, tests or intervals, since the penalty biases its "
            "coefficients. Fit with alpha=0 for those."
        )
    if (size := len(estimate.solution.theta)) > _MAX_COVARIANCE:
        raise SymglmError(
            f"Standard errors are computed for at most {_MAX_COVARIANCE:,} coefficients, and the model has {size:,}."
        )
    rows = _carrying(estimate, "pearson")
    with limit(estimate.threads):
        root = inverse_information(rows, estimate.solution)
    _keep_totals(estimate, rows)
    return root


@_kept
def variances(estimate: Estimate) -> Array:
    """The diagonal of the covariance at unit dispersion."""
    return (covariance_root(estimate) ** 2).sum(axis=1)


@_kept
def model_df(estimate: Estimate) -> float:
    """The rank; under a penalty, the trace of the hat matrix over the coefficients that are not zero."""
    if not estimate.penalised:
        return estimate.rank
    intercepts = intercept_mask(estimate.layout)
    active = (estimate.solution.theta != 0) | intercepts
    ridge = estimate.options.alpha * (1 - estimate.options.l1_ratio)
    if ridge == 0:
        return int(active.sum())
    if len(active) > LARGEST_FACTORED:  # the count is an upper bound, and no guide once it reaches the rows
        return int(active.sum()) if active.sum() < estimate.n_obs else nan
    rows = _carrying(estimate, "pearson")
    information = rows.sum(partial(_information, estimate.solution))[0][np.ix_(active, active)]
    _keep_totals(estimate, rows)
    penalty = ridge * rows.total_weight * ~intercepts[active]
    scale = np.sqrt(np.abs(np.diag(information)) + penalty)
    information = information / np.outer(scale, scale)
    hat = Factored(information + np.diag(penalty / scale**2)).solve(information) if active.any() else information
    return float(hat.trace())


def df_resid(estimate: Estimate) -> float:
    return estimate.n_obs - model_df(estimate)


def dispersion(estimate: Estimate) -> float:
    if not estimate.estimates_dispersion:
        return 1.0 if estimate.given_dispersion is None else estimate.given_dispersion
    df = df_resid(estimate)
    return pearson(estimate) / df if df > 0 else nan


def n_parameters(estimate: Estimate) -> float:
    return model_df(estimate) + len(estimate.solution.estimated) + estimate.estimates_dispersion


def aic(estimate: Estimate) -> float:
    return -2 * loglik(estimate) + 2 * n_parameters(estimate)


def bic(estimate: Estimate) -> float:
    return -2 * loglik(estimate) + log(estimate.n_obs) * n_parameters(estimate)


def constants(estimate: Estimate) -> dict[str, float | str]:
    """By name, the constants that were given or estimated."""
    kernel, values = estimate.kernel, dict(estimate.given)
    for constant in kernel.info["constants"]:
        if constant["keyword"] in estimate.solution.estimated:
            values[constant["name"]] = float(kernel.constants[constant["keyword"]])
        elif constant["role"] == "dispersion" and estimate.estimates_dispersion:
            with np.errstate(all="ignore"):
                values[constant["name"]] = float(kernel.module.constant_of(np.float64(dispersion(estimate))))
    return values


def why_no_errors(estimate: Estimate) -> str | None:
    """Compute the standard errors, or else tell why there are none."""
    if not estimate.penalised and estimate.design is None and "variances" not in estimate.known:
        return "The model was saved without standard errors."
    try:
        variances(estimate)
    except DataError:
        raise
    except SymglmError as error:
        return str(error)
    return None


def complete(estimate: Estimate) -> None:
    """Compute all that a summary shows, so that it outlives the training rows."""
    if estimate.design is None:
        return
    if len(estimate.solution.theta) <= MAX_SQUARE:
        why_no_errors(estimate)
    for statistic in (model_df, dispersion, deviance, null_deviance):
        statistic(estimate)
    if estimate.kernel.info["has_density"]:
        loglik(estimate)


def _likelihood_dispersion(estimate: Estimate) -> float:
    """The dispersion at which the log-likelihood is evaluated: as in R, the mean deviance where it is estimated."""
    if not estimate.estimates_dispersion:
        return dispersion(estimate)
    total = deviance(estimate) if estimate.kernel.has("row_deviance") else pearson(estimate)
    if estimate.kernel.info["canonical"] and total <= 1e-28 * _squared_predictors(estimate):
        return 0.0  # a perfect fit: dividing z by what is left would only magnify its rounding
    return total / estimate.training_design().total_weight


@_kept
def _squared_predictors(estimate: Estimate) -> float:
    return _survey(estimate, "_squared_predictors")


def _log_density(kernel: Kernel, dispersion: float, block: Block, z: Array) -> Array:
    by_row = block.dispersion
    z, fixed = rowwise.at_dispersion(kernel, block.fixed, z, dispersion if by_row is None else by_row)
    log_density = -kernel.module.row_loss(z, rowwise.response(block), **fixed)
    # The block's weights were divided by the rows' dispersions.
    return log_density if by_row is None else log_density * by_row


def _information(solution: Solution, block: Block) -> tuple[Array]:
    return (block_information(solution.kernel, block.predictors(solution.theta), block),)


def _carrying(estimate: Estimate, wanted: str | None) -> Verified:
    """The training rows, set to tally the wanted statistic or, where passes are dear, every one that can be had."""
    kernel, known, dear = estimate.kernel, estimate.known, not estimate.training_design().in_memory
    values = {"deviance": partial(rowwise.deviance, kernel)}
    if estimate.estimates_dispersion:
        values["pearson"] = partial(rowwise.squared_pearson, kernel)
        values["_squared_predictors"] = partial(rowwise.squared_predictor, kernel)
    if wanted == "loglik" or (dear and kernel.info["has_density"] and _has_likelihood_dispersion(estimate)):
        values["loglik"] = partial(_log_density, kernel, _likelihood_dispersion(estimate))
    tallies: dict[str, Tally] = {
        name: partial(weighted_total, row)
        for name, row in values.items()
        if name == wanted or dear
        if name not in known
    }
    if dear and _null_search(estimate).running:
        tallies["null"] = _null_search(estimate).tally()
    return Verified(estimate, tallies)


def _has_likelihood_dispersion(estimate: Estimate) -> bool:
    return not estimate.estimates_dispersion or ("deviance" in estimate.known and _likelihood_dispersion(estimate) > 0)


def _keep_totals(estimate: Estimate, rows: Verified) -> None:
    totals = dict(rows.totals())
    if "null" in totals:
        _null_search(estimate).advance(totals.pop("null"))
    estimate.known.update(totals)


def _survey(estimate: Estimate, wanted: str | None = None) -> Any:
    _keep_totals(estimate, _carrying(estimate, wanted))
    return None if wanted is None else estimate.known[wanted]


@_kept
def _null_search(estimate: Estimate) -> NullSearch:
    return NullSearch.begin(estimate.training_design(), estimate.kernel)
