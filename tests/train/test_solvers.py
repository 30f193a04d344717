import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from simulated import distance, problem

import symglm

FAMILIES = ["bernoulli", "poisson", "gamma", "gaussian", "categorical"]


def test_newton_solves_least_squares_in_one_step():
    X, y = problem("gaussian", 200, 4)
    model = symglm.fit(X, y, "gaussian", max_iter=1)
    assert len(model.history) == 2
    assert_allclose(model.coef, np.linalg.lstsq(sm.add_constant(X), y)[0], rtol=1e-9)


def test_newton_converges_quadratically_on_logistic_regression():
    X, y = problem("bernoulli", 400, 4)
    history = np.array(symglm.fit(X, y, "bernoulli").history)
    gaps = history[:-1] - history[-1]
    gaps = gaps[gaps > 1e-14]
    assert len(gaps) >= 3
    assert (gaps[1:] < 10 * gaps[:-1] ** 2).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_gradient_descent_reaches_newtons_optimum_on_unscaled_columns(family):
    X, y = problem(family, 500, 5)
    newton, descent = symglm.fit(X, y, family), symglm.fit(X, y, family, solver="gd")
    assert_allclose(descent.coef, newton.coef, rtol=1e-6, atol=1e-6)
    assert np.diff(descent.history).max() < 1e-12


@pytest.mark.parametrize("family", FAMILIES)
def test_sgd_comes_within_a_tenth_of_a_standard_error(family):
    X, y = problem(family, 600, 4)
    assert distance(symglm.fit(X, y, family, solver="sgd"), symglm.fit(X, y, family)) < 0.1


def test_sgd_follows_its_seed():
    X, y = problem("bernoulli", 300, 3)
    first, again, other = (symglm.fit(X, y, "bernoulli", solver="sgd", seed=seed).coef for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("options", [{"solver": "gd"}, {"solver": "sgd", "batch_size": 100}], ids=str)
def test_a_learning_rate_gives_the_textbook_update(options):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 2)), rng.binomial(1, 0.5, 100)
    seen = []
    with pytest.raises(symglm.ConvergenceError):
        symglm.fit(
            X, y, "bernoulli", intercept=False, start=[1.0, -1.0], learning_rate=0.3, max_iter=1,
            on_step=lambda _, value: seen.append(value), **options,
        )  # fmt: skip
    z = X @ ([1, -1] + 0.3 * (y - expit(X @ [1, -1])) @ X / 100)
    assert_allclose(seen, [np.mean(np.logaddexp(0, z) - y * z)])


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "gamma"])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_stopping_ignores_the_scale_of_columns_and_weights(family, scale):
    X, y = problem(family, 300, 3)
    plain = symglm.fit(X, y, family)
    scaled = symglm.fit(X * [scale, 1, 1 / scale], y, family, weights=np.full(300, scale))
    assert len(scaled.history) == len(plain.history)
    assert_allclose(scaled.coef * [1, scale, 1, 1 / scale], plain.coef, rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("family, link", [("gaussian", "identity"), ("gamma", "inverse"), ("gamma", "identity")])
def test_stopping_ignores_the_scale_of_the_response(family, link, scale):
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    y = rng.gamma(5, 1 + X @ [1, 2])
    expected = scale * symglm.fit(X, y, family, link).predict(X)
    assert_allclose(symglm.fit(X, scale * y, family, link).predict(X), expected, rtol=1e-7)


@pytest.mark.parametrize("solver", ["newton", "gd", "sgd"])
def test_running_out_of_iterations_is_an_error(solver):
    X, y = problem("poisson", 300, 3)
    with pytest.raises(symglm.ConvergenceError, match="max_iter"):
        symglm.fit(X, y, "poisson", solver=solver, max_iter=1)


@pytest.mark.parametrize("n", [50, 40_000])
@pytest.mark.parametrize("family", ["bernoulli", "gaussian", "student_t"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_entry_is_named(n, family, bad):
    X, y = problem(family, n, 3)
    X[n - 7, 1] = bad
    with pytest.raises(symglm.DataError, match=f"{bad} in row {n - 7}"):
        symglm.fit(X, y, family)


def test_inputs_are_left_alone():
    X, y = problem("poisson", 30_000, 3)
    arrays = X, y, np.full(len(y), 2.0), np.full(len(y), 0.1)
    for array in arrays:
        array.flags.writeable = False
    assert np.isfinite(symglm.fit(X, y, "poisson", weights=arrays[2], offset=arrays[3]).se).all()


@pytest.mark.parametrize("n", [400, 30_000])
def test_a_constant_is_estimated_by_maximum_likelihood(n):
    X, y = problem("negative_binomial", n, 3)
    model = symglm.fit(X, y, "negative_binomial")
    start = np.append(model.coef, 1.05 / model.fixed["r"])
    reference = sm.NegativeBinomial(y, sm.add_constant(X)).fit(start, method="newton", disp=0)
    assert_allclose(np.append(model.coef, 1 / model.fixed["r"]), reference.params, rtol=1e-6)


@pytest.mark.parametrize("family", ["student_t", "gaussian_location_scale", "weibull"])
@pytest.mark.parametrize("scale", [1e-6, 1e7])
def test_likelihoods_need_no_start_whatever_the_units(family, scale):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(400, 1))
    y = 30 + X[:, 0] + rng.standard_t(4, 400)
    expected = symglm.fit(X, y, family).loglik - 400 * np.log(scale)
    assert_allclose(symglm.fit(X, scale * y, family).loglik, expected, rtol=1e-9)
