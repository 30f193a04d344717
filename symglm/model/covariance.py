"""The coefficients' covariance of each kind, as a root: products with it keep their accuracy on collinear columns."""

from typing import Any, Literal

import numpy as np

from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array
from symglm.model import influence, statistics
from symglm.model.estimate import Estimate
from symglm.model.options import require_choice
from symglm.model.passes import Verified

Kind = Literal["model", "HC0", "HC1", "HC2", "HC3", "cluster"]

_LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}


def root(estimate: Estimate, kind: str = "model", groups: Any = None) -> Array:
    """R, (P, rank), with R Rᵀ the covariance; its rows are zero where a column is aliased."""
    require_choice("The kind of covariance", kind, ("model", *_LEVERAGE_POWERS, "cluster"))
    if (kind == "cluster") != (groups is not None):
        raise SymglmError("The covariance 'cluster' needs groups=, a label for each row, and no other kind takes them.")
    bread = statistics.covariance_root(estimate)
    if kind == "model":
        return bread * np.sqrt(statistics.dispersion(estimate))
    if kind == "cluster":
        meat = _cluster_meat(estimate, bread, groups)
    else:
        meat = influence.row_meat(estimate, _LEVERAGE_POWERS[kind])
    df = statistics.df_resid(estimate)
    if df <= 0:
        return np.full_like(bread, np.nan)
    values, vectors = np.linalg.eigh(meat * (estimate.n_obs / df if kind == "HC1" else 1.0))
    return bread @ (vectors * np.sqrt(np.where(values > 1e-15 * values.max(initial=0.0), values, 0.0)))


def matrix(estimate: Estimate, kind: str, groups: Any) -> Array:
    factor = np.where(estimate.solution.aliased[:, None], np.nan, root(estimate, kind, groups))
    return factor @ factor.T


def standard_errors(estimate: Estimate, kind: str = "model", groups: Any = None) -> Array:
    if kind == "model" and groups is None:
        variances = statistics.variances(estimate) * statistics.dispersion(estimate)
    else:
        variances = (root(estimate, kind, groups) ** 2).sum(axis=1)
    return np.where(estimate.solution.aliased, np.nan, np.sqrt(variances))


def _cluster_meat(estimate: Estimate, bread: Array, groups: Any) -> Array:
    scores = influence.cluster_scores(Verified(estimate.carrying("groups", groups)), bread)
    if len(scores) < 2:
        raise DataError("A clustered covariance needs at least 2 clusters, and all rows are in the same one.")
    return scores.T @ scores * (len(scores) / (len(scores) - 1))
