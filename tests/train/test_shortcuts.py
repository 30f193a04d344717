import multiprocessing
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from simulated import columns, distance, problem, responses
from threadpoolctl import threadpool_info, threadpool_limits

import symglm

N = 60_000


def awkward(kind, family):
    X, z, rng = columns(N, 8)
    weights = None
    if kind == "rare events":
        z = z / 2 - 8
    elif kind == "huge weights":
        weights = np.where(np.arange(N) % 9973 == 17, 1e6, 1.0)
    elif kind == "high leverage":
        X[[11, 30_011, 50_111]] *= 300
    elif kind == "rare column":
        X[:, 0] = np.isin(np.arange(N), range(100, 106))
    y = responses(family, z, rng)
    if kind == "rare column":
        y[100:106] = [0, 1, 1, 0, 1, 1]
    order = np.argsort(y) if kind == "sorted" else slice(None)
    return X[order], y[order], weights


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
@pytest.mark.parametrize("kind", ["plain", "sorted", "rare events", "huge weights", "high leverage", "rare column"])
def test_shortcuts_reach_plain_newtons_optimum(kind, family):
    X, y, weights = awkward(kind, family)
    plain = symglm.fit(X, y, family, weights=weights, shortcuts=False)
    assert distance(symglm.fit(X, y, family, weights=weights), plain) < 2e-5


@pytest.mark.parametrize("family", ["gamma", "categorical", "negative_binomial"])
def test_shortcuts_serve_every_kind_of_family(family):
    X, y = problem(family, N, 6)
    assert distance(symglm.fit(X, y, family), symglm.fit(X, y, family, shortcuts=False)) < 2e-6


def test_a_sample_of_a_sample_leads_to_the_same_optimum():
    X, y = problem("poisson", 400_000, 3)
    assert_allclose(symglm.fit(X, y, "poisson").coef, symglm.fit(X, y, "poisson", shortcuts=False).coef, atol=1e-8)


def test_the_result_does_not_depend_on_the_threads():
    X, y = problem("bernoulli", 100_000, 12)
    first, *others = (symglm.fit(X, y, "bernoulli", threads=threads).coef for threads in (1, 1, 2, 5))
    assert all(np.array_equal(first, other) for other in others)


def test_concurrent_fits_agree_and_leave_blas_as_it_was():
    X, y = problem("poisson", 80_000, 10)
    expected = symglm.fit(X, y, "poisson").coef
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda _: symglm.fit(X, y, "poisson").coef, range(6)))
        assert threadpool_info() == before
    assert all(np.array_equal(result, expected) for result in results)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent():
    X, y = problem("poisson", 80_000, 10)
    expected = symglm.fit(X, y, "poisson", threads=2).coef
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(symglm.fit(X, y, "poisson", threads=2).coef, expected)), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_an_interrupted_fit_leaves_blas_as_it_was():
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y = problem("poisson", 80_000, 10)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with pytest.raises(KeyboardInterrupt):
            symglm.fit(X, y, "poisson", on_step=interrupt)
        assert threadpool_info() == before


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda X: X.astype(np.float32)], ids=["C", "F", "f32"])
def test_a_million_rows_need_little_extra_memory(form):
    X, y = problem("bernoulli", 1_000_000, 20)
    X = form(X)
    symglm.fit(X[:500], y[:500], "bernoulli")
    tracemalloc.start()
    symglm.fit(X, y, "bernoulli", threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * X.nbytes


def test_fitting_a_built_in_family_imports_no_sympy():
    program = (
        "import sys, symglm; symglm.fit([[0.], [1.], [2.], [3.]], [0, 1, 0, 1], 'bernoulli').se;"
        "assert not {'sympy', 'mpmath', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def assert_optimal(X, y, model, alpha, l1_ratio):
    coef = model.coef[1:]
    residuals = expit(X @ coef + model.coef[0]) - y
    slopes = X.T @ residuals / len(y) + alpha * (1 - l1_ratio) * coef
    assert abs(residuals.mean()) < 1e-8
    assert_allclose(slopes[coef != 0], -alpha * l1_ratio * np.sign(coef[coef != 0]), atol=1e-7)
    assert (abs(slopes[coef == 0]) <= alpha * l1_ratio + 1e-7).all()


@pytest.mark.parametrize("n, p", [(300, 10), (40, 300), (50, 3000), (40_000, 20)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_penalised_fits_are_optimal(n, p, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    X[:, 1] = X[:, 0]
    y = rng.binomial(1, expit(X[:, 0] - X[:, 2]))
    model = symglm.fit(X, y, "bernoulli", alpha=0.02, l1_ratio=l1_ratio)
    assert_optimal(X, y, model, 0.02, l1_ratio)
    assert (model.coef == 0).any() == bool(l1_ratio)


@pytest.mark.parametrize("p, l1_ratio", [(40, 0), (6000, 0), (6000, 1)])
def test_sparse_fits_are_optimal(p, l1_ratio):
    rng = np.random.default_rng(0)
    X = sparse.random_array((5000, p), density=8 / p, rng=rng, format="csr")
    y = rng.binomial(1, expit(X @ rng.normal(size=p)))
    assert_optimal(X, y, symglm.fit(X, y, "bernoulli", alpha=2e-4, l1_ratio=l1_ratio), 2e-4, l1_ratio)


@pytest.fixture
def many_levels():
    rng = np.random.default_rng(0)
    codes = np.arange(30_000) % 3000
    return pd.DataFrame(
        {"shop": [f"s{code:04}" for code in codes], "big": codes >= 1500, "y": 1 + rng.poisson(3, 30_000)}
    )


def test_a_factor_with_thousands_of_levels(many_levels):
    model = symglm.glm("y ~ shop", many_levels, "poisson")
    assert_allclose(model.predict(many_levels), many_levels.groupby("shop").y.transform("mean"), rtol=1e-7)


def test_aliasing_is_found_among_thousands_of_levels(many_levels):
    assert len(symglm.glm("y ~ shop + big", many_levels, "poisson").aliased) == 1


@pytest.mark.parametrize("level", ["s0000", "s1234"])
def test_separation_is_found_among_thousands_of_levels(many_levels, level):
    many_levels.loc[many_levels.shop == level, "y"] = 0
    with pytest.raises(symglm.SeparationError, match=level):
        symglm.glm("y ~ shop", many_levels, "poisson")
