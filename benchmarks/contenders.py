"""symglm and its peers behind one signature.

A contender takes a problem and a tolerance, puts the data in the container that it likes, and returns the call to be
timed. That call returns a function, not timed, that gives the numbers by which accuracy is judged.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from workloads import CHECKED_ROWS, Problem

import symglm

Timed = Callable[[], Callable[[], Any]]
Contender = Callable[[Problem, float], Timed]
PEER_NAMES = {"bernoulli": "binomial"}


def symglm_model(problem: Problem, **options: Any) -> tuple[Callable[[], Any], Any]:
    options |= {"family": problem.family, "link": problem.link, "fixed": problem.fixed, **problem.penalty}
    if not isinstance(problem.X, pd.DataFrame):
        return partial(symglm.fit, problem.X, problem.y, **options), problem.head
    table = problem.X.assign(claims=problem.y, exposure=problem.offset)
    formula = "claims ~ " + " + ".join(problem.X)
    return partial(symglm.glm, formula, table, offset="exposure", **options), problem.head.assign(exposure=0.0)


def symglm_fit(problem: Problem, **options: Any) -> Timed:
    fit, head = symglm_model(problem, **options)
    return lambda: partial(fit().predict, head)


def symglm_errors(problem: Problem, **options: Any) -> Timed:
    fit, _ = symglm_model(problem, **options)
    return lambda: partial(np.log, fit().se)


def glum_model(problem: Problem, tolerance: float, **options: Any) -> Any:
    import glum

    family = PEER_NAMES.get(problem.family, problem.family)
    if "power" in problem.fixed:
        family = glum.TweedieDistribution(problem.fixed["power"])
    settings = {"alpha": 0, **problem.penalty, **options}
    link = problem.link or "auto"
    return glum.GeneralizedLinearRegressor(
        family=family, link=link, gradient_tol=tolerance, drop_first=True, **settings
    )


def glum(problem: Problem, tolerance: float) -> Timed:
    model = glum_model(problem, tolerance)
    return lambda: partial(model.fit(problem.X, problem.y, offset=problem.offset).predict, problem.head)


def glum_errors(problem: Problem, tolerance: float) -> Timed:
    model, X, y = glum_model(problem, tolerance), problem.X, problem.y
    # glum scales its covariance by n / (n - p).
    share = 1 - (X.shape[1] + 1) / len(y)
    return lambda: partial(np.log, model.fit(X, y).std_errors(X, y, robust=False, dispersion=1) * np.sqrt(share))


def scikit_learn(solver: str, problem: Problem, tolerance: float) -> Timed:
    from sklearn import linear_model, pipeline, preprocessing

    settings = {"solver": solver, "tol": tolerance, "max_iter": 2000}
    alpha = problem.penalty.get("alpha", 0)
    if problem.family in ("bernoulli", "categorical"):
        model = linear_model.LogisticRegression(C=1 / (alpha * len(problem.y)) if alpha else np.inf, **settings)
    elif problem.family == "gaussian":
        model = linear_model.Ridge(0, solver="cholesky")
    else:
        power = {"poisson": 1, "gamma": 2}.get(problem.family) or problem.fixed["power"]
        model = linear_model.TweedieRegressor(power=power, alpha=0, link="log", **settings)
        model = linear_model.PoissonRegressor(alpha=0, **settings) if power == 1 else model
        model = linear_model.GammaRegressor(alpha=0, **settings) if power == 2 else model
    if solver == "lbfgs" and not sparse.issparse(problem.X):
        model = pipeline.make_pipeline(preprocessing.StandardScaler(), model)

    def means(fitted: Any) -> np.ndarray:
        if not hasattr(fitted, "predict_proba"):
            return fitted.predict(problem.head)
        return fitted.predict_proba(problem.head)[:, 1 if problem.family == "bernoulli" else slice(None)]

    return lambda: partial(means, model.fit(problem.X, problem.y))


def rustystats_model(problem: Problem) -> tuple[Callable[[], Any], Any]:
    import polars
    import rustystats

    frame = problem.X if isinstance(problem.X, pd.DataFrame) else pd.DataFrame(problem.X).add_prefix("x")
    terms = {name: {"type": "linear" if kind.kind == "f" else "categorical"} for name, kind in frame.dtypes.items()}
    table = polars.from_pandas(frame.assign(y=problem.y))
    settings = {"family": PEER_NAMES.get(problem.family, problem.family), "link": problem.link}
    if problem.family == "negative_binomial":
        settings = {"family": "negbinomial", "theta": "estimate"}
    settings |= {"offset": problem.offset, "var_power": problem.fixed.get("power", 1.5)}
    return partial(rustystats.glm_dict, "y", terms, table, **settings), table.head(CHECKED_ROWS)


def rustystats(problem: Problem, tolerance: float) -> Timed:
    model, head = rustystats_model(problem)
    offset = None if problem.offset is None else np.zeros(len(head))
    return lambda: partial(model().fit(tol=tolerance, compute_covariance=False).predict, head, offset=offset)


def rustystats_errors(problem: Problem, tolerance: float) -> Timed:
    model, _ = rustystats_model(problem)
    return lambda: partial(np.log, model().fit(tol=tolerance).bse())


def skglm(problem: Problem, tolerance: float) -> Timed:
    from skglm import SparseLogisticRegression

    model, X = SparseLogisticRegression(problem.penalty["alpha"], tol=tolerance), np.asfortranarray(problem.X)
    model.fit(np.asfortranarray(X[:300]), problem.y[:300])  # compile first
    return lambda: partial(lambda fitted: fitted.predict_proba(problem.head)[:, 1], model.fit(X, problem.y))


def statsmodels(name: str, method: str, problem: Problem, tolerance: float) -> Timed:
    """The discrete model of that name."""
    import statsmodels.api as sm

    X = sm.add_constant(problem.X)

    def run() -> Callable[[], Any]:
        stop = {"tol" if method == "newton" else "gtol": tolerance}
        result = getattr(sm, name)(problem.y, X).fit(method=method, maxiter=500, disp=0, skip_hessian=True, **stop)
        return partial(result.predict, X[:CHECKED_ROWS])

    return run


def statsmodels_formula(problem: Problem, tolerance: float) -> Timed:
    import statsmodels.formula.api as smf

    table, formula = problem.X.assign(claims=problem.y), "claims ~ " + " + ".join(problem.X)
    model = partial(smf.poisson, formula, table, offset=problem.offset)
    return lambda: partial(model().fit(tol=tolerance, disp=0).predict, problem.head)


def statsmodels_dirichlet(problem: Problem, tolerance: float) -> Timed:
    """statsmodels has no Dirichlet regression, so it gets a hand-written likelihood and gradient."""
    import statsmodels.api as sm
    from statsmodels.base.model import GenericLikelihoodModel

    X, logs = sm.add_constant(problem.X), np.log(problem.y)

    class Dirichlet(GenericLikelihoodModel):
        def loglike(self, theta: np.ndarray) -> float:
            alpha = np.exp(X @ theta.reshape(X.shape[1], -1))
            return special.gammaln(alpha.sum(axis=1)).sum() + ((alpha - 1) * logs - special.gammaln(alpha)).sum()

        def score(self, theta: np.ndarray) -> np.ndarray:
            alpha = np.exp(X @ theta.reshape(X.shape[1], -1))
            return (X.T @ (alpha * (special.psi(alpha.sum(axis=1))[:, None] - special.psi(alpha) + logs))).ravel()

    def run() -> Callable[[], Any]:
        start = np.zeros(X.shape[1] * logs.shape[1])
        result = Dirichlet(problem.y[:, 0], X).fit(start, "bfgs", 5000, gtol=tolerance, disp=0, skip_hessian=True)
        return lambda: special.softmax(X[:CHECKED_ROWS] @ result.params.reshape(X.shape[1], -1), axis=1)

    return run


def path_alphas(problem: Problem) -> np.ndarray:
    largest = np.abs((problem.y - problem.y.mean()) @ problem.X).max() / len(problem.y)
    return np.geomspace(largest, largest / 1000, 100)


def symglm_path(problem: Problem, **options: Any) -> Timed:
    path = partial(symglm.penalty_path, problem.X, problem.y, problem.family, alphas=path_alphas(problem), **options)
    return lambda: partial(lambda found: [model.predict(problem.head) for model in found.models], path())


def glum_path(problem: Problem, tolerance: float) -> Timed:
    model = glum_model(problem, tolerance, alpha=list(path_alphas(problem)), alpha_search=True, l1_ratio=1)
    return lambda: partial(
        lambda fitted: special.expit(fitted.coef_path_ @ problem.head.T + fitted.intercept_path_[:, None]),
        model.fit(problem.X, problem.y),
    )


def symglm_predict(problem: Problem, **options: Any) -> Timed:
    model = symglm_model(problem, **options)[0]()
    return lambda: partial(np.asarray, model.predict(problem.X))


def glum_predict(problem: Problem, tolerance: float) -> Timed:
    model = glum_model(problem, min(tolerance, 1e-9)).fit(problem.X, problem.y)
    return lambda: partial(np.asarray, model.predict(problem.X))


def scikit_learn_predict(problem: Problem, tolerance: float) -> Timed:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=min(tolerance, 1e-9)).fit(problem.X, problem.y)
    return lambda: partial(np.asarray, model.predict_proba(problem.X)[:, 1])
