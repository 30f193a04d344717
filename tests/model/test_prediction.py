import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import symglm


def test_kinds_for_two_classes(table):
    model = symglm.fit(table[["x"]], np.where(table.yes, "yes", "no"), "bernoulli")
    new = np.array([[-9.0], [9.0]])
    z = model.coef[0] + model.coef[1] * new[:, 0]
    p = special.expit(z)
    assert_allclose(model.predict(new, "link"), z)
    assert_allclose(model.predict(new), p)
    assert_allclose(model.predict(new, "parameters")["p"], p)
    assert_allclose(model.predict(new, "variance"), p * (1 - p))
    assert_allclose(model.predict(new, "probability"), np.c_[1 - p, p])
    assert list(model.predict(new, "class")) == list(model.classes) == ["no", "yes"]


def test_kinds_for_several_classes(table):
    model = symglm.glm("colour ~ x", table, "categorical")
    p = special.softmax(np.c_[np.zeros(150), model.predict(table, "link")], axis=1)
    assert_allclose(model.predict(table), p)
    assert_allclose(model.predict(), p)
    assert_array_equal(model.predict(table, "class"), model.classes[p.argmax(axis=1)])


def test_many_blocks_chunks_and_no_rows(table):
    model = symglm.fit(table[["x"]].to_numpy(), table["count"], "poisson", threads=2)
    new = np.linspace(-2, 2, 100_000)[:, None]
    chunks = list(model.predict_chunks(new))
    assert len(chunks) > 1
    assert_allclose(model.predict(new), np.exp(model.coef[0] + model.coef[1] * new[:, 0]))
    assert_array_equal(np.concatenate(chunks), model.predict(new))
    assert model.predict(new[:0]).shape == (0,)
    new[[7, 99_000]] = [[np.nan], [np.inf]]
    with pytest.raises(symglm.DataError, match="missing, infinite or overflowing value in rows 7, 99000 "):
        model.predict(new)


def test_rows_that_have_no_prediction_are_named(table):
    X = table[["x"]].to_numpy()
    with pytest.raises(symglm.DataError, match=r"outside the domain of the link .* in row 1 "):
        symglm.fit(X, table.positive, "gamma", "inverse").predict([[0.0], [100.0]])
    with pytest.raises(symglm.DataError, match=r"mean of the response is infinite.* in row 2 "):
        symglm.fit(X, table["count"], "poisson").predict([[0.0], [1.0], [1e5]])


def test_interval_for_a_mean_ends_with_the_domain(table):
    model = symglm.glm("positive ~ x", table, "gamma", "identity")
    band = model.predict_interval(table.head(1).assign(x=-0.99 * model.coef[0] / model.coef[1]))
    assert 0 <= band.low[0] < 1e-300 < band.mean[0] < band.high[0]


def test_mean_that_depends_on_the_dispersion(table):
    lognormal = symglm.derive(
        "exp(-(log(y) - mu)**2 / (2*sigma**2)) / (y*sigma*sqrt(2*pi))",
        support="(0, oo)",
        params={"mu": "(-oo, oo)"},
        fixed={"sigma": "(0, oo)"},
    )
    X, y = table[["x"]].to_numpy().copy(), table.positive.to_numpy()
    model, on_logs = symglm.fit(X, y, lognormal), symglm.fit(X, np.log(y))
    assert_allclose(model.residuals("pearson"), on_logs.residuals("response"), atol=1e-8)
    assert_allclose(model.loglik, on_logs.loglik - np.log(y).sum())
    new, expected = X.copy(), np.exp(on_logs.predict() + on_logs.dispersion / 2)
    model = symglm.fit(X, y, lognormal)
    X[:] = 0
    assert_allclose(model.predict(new), expected)


def test_simulation_is_seeded_and_follows_the_fit(table):
    model = symglm.glm("positive ~ x", table, "gamma", "log")
    new = table.iloc[np.zeros(4000, int)]
    draws = model.simulate(new, seed=1)
    assert_array_equal(draws, model.simulate(new, seed=1))
    shape = 1 / model.dispersion
    assert stats.kstest(draws, stats.gamma(shape, scale=model.predict(new)[0] / shape).cdf).pvalue > 0.01
    assert_allclose(model.simulate(new, seed=2, weights=4.0).var(), draws.var() / 4, rtol=0.15)
    assert set(symglm.glm("colour ~ x", table, "categorical").simulate(seed=0)) == {"blue", "green", "red"}


def test_quantile_residuals_of_counts_lie_in_their_jumps(table):
    model = symglm.glm("count ~ x", table, "poisson")
    u, fitted = stats.norm.cdf(model.residuals("quantile", seed=3)), stats.poisson(model.predict())
    share = (u - fitted.cdf(table["count"] - 1)) / fitted.pmf(table["count"])
    assert share.min() >= 0
    assert share.max() <= 1
    assert stats.kstest(share, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha must be a number that is not negative, not -1"),
        ({"alpha": float("nan")}, "alpha must be"),
        ({"l1_ratio": 2}, "l1_ratio must be"),
        ({"solver": "lbfgs"}, "'newton', 'gd' or 'sgd'"),
        ({"max_iter": 2.5}, "positive integer"),
        ({"threads": 0}, "threads must be"),
        ({"intercept": "no"}, "True or False"),
        ({"start": [0.0]}, "but the model has 2"),
        ({"alpha": 1, "firth": True}, "Use one of them"),
        ({"learning_rate": 0.1}, "takes no learning_rate"),
        ({"l1ratio": 1}, "Did you mean 'l1_ratio'"),
    ],
)
def test_bad_options(table, options, message):
    with pytest.raises(symglm.SymglmError, match=message):
        symglm.fit(table[["x"]], table.real, **options)


def test_bad_requests_for_predictions(table):
    model = symglm.glm("count ~ x", table, "poisson")
    for ask, message in [
        (lambda: model.predict(table, "response"), "must be one of 'mean'"),
        (lambda: model.predict(table, "class"), "needs a response of class labels"),
        (lambda: model.predict(offset=1.0), "none were passed"),
        (lambda: model.predict(table, ofset=1.0), "Did you mean 'offset'"),
    ]:
        with pytest.raises(symglm.SymglmError, match=message):
            ask()


def test_fitting_and_summarising_arrays_imports_nothing_heavy():
    script = (
        "import sys, symglm\n"
        "model = symglm.fit([[0], [1], [2], [3]], [1, 0, 3, 5], 'poisson')\n"
        "model.summary(), model.predict([[4]])\n"
        "print({'sympy', 'pandas', 'scipy.stats', 'rich', 'formulaic'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_draws_are_independent_of_data_made_from_the_same_seed():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    y = rng.random(2000) < x
    model = symglm.fit(x, y, "bernoulli")
    assert abs(np.corrcoef(model.residuals("quantile", seed=0), x)[0, 1]) < 0.08
    assert np.abs(symglm.fit(x, model.simulate(seed=0), "bernoulli").coef - model.coef).max() < 0.7
