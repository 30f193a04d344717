"""Likelihood-ratio, score and Wald tests, and the analysis of deviance."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import isclose, nan
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from symglm.design.block import Block, Design
from symglm.design.threads import limit
from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array, Mask
from symglm.kernels.kernel import Kernel
from symglm.model import covariance, rowwise, statistics
from symglm.model.estimate import Estimate
from symglm.model.options import require_choice, suggestion
from symglm.model.passes import Verified
from symglm.model.submodels import Submodel, refit
from symglm.train.covariance import inverse_information
from symglm.train.penalty import intercept_mask
from symglm.train.sums import weighted

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["lr", "score", "wald"]


class Significance(NamedTuple):
    """The outcome of a test. The statistic is F on `df` and `df_resid` degrees of freedom, or else chi-squared."""

    statistic: float
    df: int
    df_resid: float | None
    p_value: float


def _significance(chi_squared: float, df: int, df_resid: float | None) -> Significance:
    from scipy.special import chdtrc, fdtrc

    if df == 0:
        return Significance(nan, 0, df_resid, nan)
    chi_squared = float(np.maximum(chi_squared, 0.0))  # a difference of deviances can round to below zero
    if df_resid is None:
        return Significance(chi_squared, df, None, float(chdtrc(df, chi_squared)))
    return Significance(chi_squared / df, df, df_resid, float(fdtrc(df, df_resid, chi_squared / df)))


def _scaled(estimate: Estimate, statistic: float, df: int) -> Significance:
    with np.errstate(all="ignore"):
        return _significance(np.float64(statistic) / statistics.dispersion(estimate), df, estimate.test_df)


def test_statistics(estimate: Estimate, errors: Array) -> tuple[Array, Array]:
    """Each coefficient's t or z, and its two-sided p-value."""
    from scipy.special import ndtr, stdtr

    with np.errstate(all="ignore"):
        ratios = estimate.solution.theta / errors
    df = estimate.test_df
    return ratios, 2 * (ndtr(-np.abs(ratios)) if df is None else stdtr(df, -np.abs(ratios)))


def terms(estimate: Estimate) -> dict[str, list[int]]:
    """The coefficients of each term. A term of a vector response spans its classes."""
    layout, found = estimate.layout, dict[str, list[int]]()
    apart = len(estimate.kernel.info["predictors"]) > 1
    starts = np.cumsum([0, *layout.widths[:-1]]).tolist()
    for predictor, start, own in zip(layout.predictors, starts, estimate.coding.terms, strict=True):
        for term, positions in own.items():
            found.setdefault(f"{predictor}/{term}" if apart else term, []).extend(start + j for j in positions)
    return found


def chosen(estimate: Estimate, names: str | Sequence[str]) -> list[int]:
    """The positions of the coefficients that these terms and coefficients name."""
    known = terms(estimate) | {name: [position] for position, name in enumerate(estimate.layout.names)}
    positions = []
    for name in [names] if isinstance(names, str) else names:
        if not isinstance(name, str) or name not in known:
            raise SymglmError(f"The model has no term or coefficient {name!r}.{suggestion(str(name), known)}")
        positions += known[name]
    return list(dict.fromkeys(positions))


def likelihood_rows(estimate: Estimate) -> Design:
    """The training rows, confirmed, for refitting by plain maximum likelihood."""
    if estimate.penalised or estimate.options.firth:
        raise SymglmError(
            "Likelihood-ratio and score tests and profile intervals are not valid for a penalised fit. "
            + ("Use method='wald'." if estimate.options.firth else "Fit with alpha=0 for those.")
        )
    rows = Verified(estimate)
    rows.totals()
    return rows.design


def test(estimate: Estimate, hypothesis: Any, value: Any, method: str | None, kind: str, groups: Any) -> Significance:
    size = len(estimate.solution.theta)
    by_name = isinstance(hypothesis, str) or (
        isinstance(hypothesis, list | tuple) and any(isinstance(name, str) for name in hypothesis)
    )
    wald_only = not by_name or kind != "model" or groups is not None
    method = method if method is not None else "wald" if wald_only or estimate.options.firth else "lr"
    require_choice("method", method, ("lr", "score", "wald"))
    if wald_only and method != "wald":
        raise SymglmError("Only method='wald' takes a matrix of contrasts or a robust covariance.")
    if not by_name:
        contrasts = _contrasts(estimate, hypothesis)
        return _wald(estimate, contrasts, _values(value, len(contrasts)), covariance.root(estimate, kind, groups))
    positions = chosen(estimate, hypothesis)
    held, free = np.zeros(size), np.ones(size, bool)
    held[positions], free[positions] = _values(value, len(positions)), False
    if method == "wald":
        tested = np.flatnonzero(~free & ~estimate.solution.aliased)
        contrasts = (tested[:, None] == np.arange(size)).astype(float)
        return _wald(estimate, contrasts, held[tested], covariance.root(estimate, kind, groups))
    with limit(estimate.threads):
        smaller = refit(likelihood_rows(estimate), estimate.kernel, free, held)
        if np.isnan(smaller.deviance):
            raise DataError(
                "Without those coefficients the predictor is outside the domain of the link "
                f"{estimate.kernel.info['link']}, so there is no model to compare with. Use a Wald test."
            )
        return _nested(estimate, smaller, _whole(estimate), method)


def compare(first: Estimate, second: Estimate) -> Significance:
    smaller, larger = sorted((first, second), key=statistics.n_parameters)
    for estimate in (smaller, larger):
        if estimate.penalised or estimate.options.firth:
            raise SymglmError("A likelihood-ratio test is not valid for penalised fits. Fit both without a penalty.")
    if any(smaller.kernel.info[key] != larger.kernel.info[key] for key in ("family", "link")):
        raise SymglmError("The models differ in family or link, so neither is nested in the other. Compare their AIC.")
    if smaller.n_obs != larger.n_obs:
        raise DataError(f"The models were fitted to {first.n_obs:,} and {second.n_obs:,} rows. Fit both to the same.")
    if smaller.layout.response != larger.layout.response:
        raise DataError(f"The models have different responses, {first.layout.response} and {second.layout.response}.")
    sums = first.response_sum, second.response_sum
    if sums[0] is not None and sums[1] is not None and abs(sums[0] - sums[1]) > 1e-6 * (abs(sums[0]) + first.n_obs):
        raise DataError("The models were fitted to different values of the response. Fit both to the same rows.")
    df = round(statistics.n_parameters(larger) - statistics.n_parameters(smaller))
    if larger.solution.estimated or smaller.solution.estimated:
        # Deviances at different values of a constant are not comparable.
        values = -2 * statistics.loglik(smaller), -2 * statistics.loglik(larger)
        result = _significance(values[0] - values[1], df, None)
    else:
        values = statistics.deviance(smaller), statistics.deviance(larger)
        result = _scaled(larger, values[0] - values[1], df)
        if smaller.given != larger.given:
            raise SymglmError("The models were given different fixed constants, so neither is nested in the other.")
    if df == 0 or (values[0] < values[1] and not isclose(*values, rel_tol=1e-8, abs_tol=1e-8)):
        raise SymglmError(
            "The models are not nested: the larger has no more parameters or fits worse. Compare their AIC."
        )
    return result


def anova(estimate: Estimate, order: str, method: str) -> "pd.DataFrame":
    import pandas as pd

    require_choice("order", order, ("sequential", "drop"))
    require_choice("method", method, ("lr", "score"))
    with limit(estimate.threads):
        rows = likelihood_rows(estimate)
        base, steps = (_added if order == "sequential" else _dropped)(estimate, rows)
        lines = [("Null" if order == "sequential" else "Full", 0, nan, estimate.n_obs - base.rank, base.deviance)]
        tests = [(nan, nan)]
        for term, smaller, larger in steps:
            result, fall = _nested(estimate, smaller, larger, method), smaller.deviance - larger.deviance
            shown = larger if order == "sequential" else smaller
            lines.append((term, result.df, fall, estimate.n_obs - shown.rank, shown.deviance))
            tests.append((result.statistic, result.p_value))
    columns = ["term", "df", "deviance", "df_resid", "resid_deviance", "F" if estimate.estimates_dispersion else "chi2"]
    table = [line + outcome for line, outcome in zip(lines, tests, strict=True)]
    return pd.DataFrame(table, columns=[*columns, "p_value"]).set_index("term")


Step = tuple[str, Submodel, Submodel]  # a term, and the models without and with it


def _added(estimate: Estimate, rows: Design) -> tuple[Submodel, list[Step]]:
    free, steps = intercept_mask(estimate.layout), []
    null = smaller = refit(rows, estimate.kernel, free)
    for term, positions in terms(estimate).items():
        free[positions] = True
        larger = _whole(estimate) if free.all() else refit(rows, estimate.kernel, free)
        steps.append((term, smaller, larger))
        smaller = larger
    return null, steps


def _dropped(estimate: Estimate, rows: Design) -> tuple[Submodel, list[Step]]:
    def factors(term: str) -> set[tuple[str, str]]:
        predictor, name = term.split("/", 1) if len(estimate.kernel.info["predictors"]) > 1 else ("", term)
        return {(predictor, factor) for factor in name.split(":")}

    whole, steps, every = _whole(estimate), [], terms(estimate)
    for term, positions in every.items():
        # A main effect has no meaning of its own while its interaction stays in the model.
        if estimate.formula is None or not any(factors(term) < factors(other) for other in every):
            free = ~np.isin(np.arange(len(whole.theta)), positions)
            steps.append((term, refit(rows, estimate.kernel, free), whole))
    return whole, steps


def _whole(estimate: Estimate) -> Submodel:
    theta, rows = estimate.solution.theta, estimate.training_design()
    return Submodel(theta, statistics.deviance(estimate), np.ones(len(theta), bool), rows, estimate.solution)


def _nested(estimate: Estimate, smaller: Submodel, larger: Submodel, method: str) -> Significance:
    df = larger.rank - smaller.rank
    if method == "lr" or larger.solution is None or np.isnan(smaller.deviance):
        return _scaled(estimate, smaller.deviance - larger.deviance, df)
    theta = smaller.theta[larger.free]
    root = inverse_information(larger.design, replace(larger.solution, theta=theta))
    whitened = larger.design.sum(partial(_score, estimate.kernel, theta))[0] @ root
    return _scaled(estimate, whitened @ whitened, df)


def _score(kernel: Kernel, theta: Array, block: Block) -> tuple[Array]:
    return (block.transposed_times(weighted(block, rowwise.gradient(kernel, block, block.predictors(theta)))),)


def _wald(estimate: Estimate, contrasts: Array, values: Array, root: Array) -> Significance:
    spread, gap = contrasts @ root, contrasts @ estimate.solution.theta - values
    scale = np.linalg.norm(spread, axis=1)
    if not (len(gap) and np.isfinite(spread).all() and scale.any()):
        return _significance(np.inf if gap.any() and not scale.any() else nan, len(gap), estimate.test_df)
    scale[scale == 0] = 1.0
    whitened, _, rank, _ = np.linalg.lstsq(spread / scale[:, None], gap / scale, rcond=1e-13)
    if rank < len(gap):
        raise SymglmError(
            f"The covariance of these {len(gap)} restrictions has rank {rank}: some repeat others, or there are too "
            "few clusters to test so many at once."
        )
    return _significance(whitened @ whitened, len(gap), estimate.test_df)


def _contrasts(estimate: Estimate, hypothesis: Any) -> Array:
    aliased: Mask = estimate.solution.aliased
    contrasts = np.atleast_2d(_numbers(hypothesis))
    if contrasts.ndim != 2 or contrasts.shape[1] != len(aliased) or not np.isfinite(contrasts).all():
        raise SymglmError(
            f"A hypothesis is the names of terms or coefficients, or a matrix of numbers with {len(aliased)} columns."
        )
    if (used := contrasts.any(axis=0) & aliased).any():
        raise SymglmError(f"The hypothesis uses {estimate.layout.names[used.argmax()]!r}, which is aliased.")
    return contrasts


def _values(value: Any, count: int) -> Array:
    values = _numbers(value)
    if values.shape not in ((), (count,)) or not np.isfinite(values).all():
        raise SymglmError(f"value must be a finite number, or one for each of the {count} restrictions.")
    return np.broadcast_to(values, count)


def _numbers(given: Any) -> Array:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        return np.array(nan)
