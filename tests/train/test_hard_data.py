import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import expit
from simulated import problem

import symglm


def grouped(family, n, edge_level, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"zone": rng.choice(["alp", "bay", "cove", "dune"], n), "x": rng.normal(size=n)})
    table["y"] = rng.poisson(2, n) if family == "poisson" else rng.binomial(1, 0.4, n)
    table.loc[table.zone == edge_level, "y"] = 0
    return table


@pytest.mark.parametrize("n", [120, 40_000])
@pytest.mark.parametrize("level", ["alp", "cove"])
@pytest.mark.parametrize(
    "family, link",
    [
        ("poisson", None),
        ("negative_binomial", None),
        *(("bernoulli", link) for link in ("logit", "probit", "cloglog", "log")),
    ],
)
def test_a_level_at_the_edge_of_the_support_is_named(family, link, level, n):
    table = grouped("bernoulli" if family == "bernoulli" else "poisson", n, level)
    with pytest.raises(symglm.SeparationError, match=rf"separated by zone\[(T\.)?{level}\]\. "):
        symglm.glm("y ~ zone + x", table, family, link)


@pytest.mark.parametrize("solver", ["newton", "gd", "sgd"])
@pytest.mark.parametrize("n", [30, 30_000])
def test_complete_separation_by_two_columns_never_converges(solver, n):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"]).eval("y = a - b > 0.3")
    with pytest.raises(symglm.SeparationError, match="by a, b"):
        symglm.glm("y ~ a + b + c", table, "bernoulli", solver=solver)


@pytest.mark.parametrize("weight", [1, 1e5])
@pytest.mark.parametrize("p", [3, 60])
def test_a_rare_level_that_one_step_throws_far_out_is_still_caught(p, weight):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, p)), rng.binomial(1, 0.01, 30_000)
    X[:, 0] = 0
    X[:2, 0] = y[:2] = 1
    with pytest.raises(symglm.SeparationError, match="x0"):
        symglm.fit(X, y, "bernoulli", weights=np.where(X[:, 0], weight, 1))


def test_a_separable_class_is_caught():
    rng = np.random.default_rng(0)
    x = rng.normal(size=90)
    table = pd.DataFrame({"x": x, "noise": rng.normal(size=90), "y": np.where(x > 1, "c", rng.choice(["a", "b"], 90))})
    with pytest.raises(symglm.SeparationError, match=r"by c/x\. "):
        symglm.glm("y ~ x + noise", table, "categorical")


def test_separation_follows_from_the_support_of_a_new_family():
    capped = symglm.derive("w**y / (w**2 + w**3 + w**4)", support="{2, 3, 4}", params={"w": "(0, oo)"})
    table = pd.DataFrame({"treated": [0, 0, 0, 0, 1, 1, 1], "y": [2, 3, 4, 3, 4, 4, 4]})
    with pytest.raises(symglm.SeparationError, match="treated"):
        symglm.glm("y ~ treated", table, capped)
    assert abs(symglm.glm("y ~ treated", table.assign(y=[2, 3, 4, 3, 3, 3, 3]), capped).coef[1]) < 1e-6


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_a_response_that_is_always_zero_has_no_estimate_even_with_a_penalty(alpha):
    with pytest.raises(symglm.SeparationError, match="every row"):
        symglm.fit(np.random.default_rng(0).random((20, 2)), np.zeros(20), "poisson", alpha=alpha)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("overlap", [1e-2, 1e-6])
def test_near_separation_is_fitted(link, overlap):
    x = np.r_[np.linspace(-5, -0.5, 20), overlap, -overlap, np.linspace(0.5, 5, 20)]
    y = np.repeat([0, 1], 21)
    model = symglm.fit(x[:, None], y, "bernoulli", link)
    if link == "logit":  # by symmetry the intercept is 0
        slope = optimize.brentq(lambda b: x[21:] @ expit(-b * x[21:]), 1, 100, xtol=1e-13)
        assert_allclose(model.coef, [0, slope], rtol=1e-5, atol=1e-6)
    assert_allclose(model.deviance, 4 * np.log(2), rtol=20 * overlap + 1e-3)


def test_firth_on_a_saturated_table_adds_a_half_to_each_cell():
    x, y = np.repeat([0.0, 1.0], [10, 6]), np.r_[np.ones(3), np.zeros(7), np.ones(6)]
    model = symglm.fit(x[:, None], y, "bernoulli", firth=True)
    assert_allclose(model.predict([[0], [1]]), [3.5 / 11, 6.5 / 7], rtol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_firth_minimises_its_objective_on_separated_data(link):
    from scipy.stats import logistic, norm

    X = np.random.default_rng(0).normal(size=(25, 2))
    y, ones, curve = X[:, 0] > 0, np.column_stack([np.ones(25), X]), norm if link == "probit" else logistic

    def objective(theta):
        z = ones @ theta
        information = np.exp(2 * curve.logpdf(z) - curve.logcdf(z) - curve.logsf(z))
        return -curve.logcdf(np.where(y, z, -z)).sum() - np.linalg.slogdet(ones.T * information @ ones)[1] / 2

    coef = symglm.fit(X, y, "bernoulli", link, firth=True).coef
    assert_allclose(optimize.minimize(objective, coef, method="Nelder-Mead").x, coef, atol=1e-3)


@pytest.mark.parametrize("n", [100, 40_000])
@pytest.mark.parametrize("family", ["poisson", "gaussian", "categorical", "negative_binomial"])
def test_surplus_columns_are_aliased_from_the_right(family, n):
    X, y = problem(family, n, 3)
    padded = np.column_stack([X[:, 0], np.full(n, 7.0), X[:, 1], 0.1 * X[:, 0] + X[:, 1], np.zeros(n), X[:, 2]])
    model, plain = symglm.fit(padded, y, family), symglm.fit(X, y, family)
    assert {name[-2:] for name in model.aliased} == {"x1", "x3", "x4"}
    kept = ~np.isnan(model.coef)
    assert_allclose(model.coef[kept], plain.coef, atol=1e-5 * plain.se.max())
    assert_allclose(model.se[kept], plain.se, rtol=1e-6)


@pytest.mark.parametrize("kind", ["cubic", "timestamp", "twins"])
def test_ill_conditioned_columns_keep_their_digits(kind):
    rng = np.random.default_rng(0)
    t = np.arange(40.0)
    X = {
        "cubic": (1980 + t[:, None]) ** [1, 2, 3],
        "timestamp": np.column_stack([1.7e9 + t, rng.normal(size=40)]),
        "twins": np.column_stack([t, t + 1e-6 * rng.normal(size=40)]),
    }[kind]
    y = np.sin(t / 9) + rng.normal(0, 0.1, 40)
    with mpmath.workdps(80):
        A = mpmath.matrix(np.column_stack([np.ones(40), X]).tolist())
        inverse = (A.T * A) ** -1
        exact = [float(value) for value in inverse * A.T * mpmath.matrix(y.tolist())]
        spreads = [float(mpmath.sqrt(inverse[j, j])) for j in range(len(exact))]
    model = symglm.fit(X, y, "gaussian")
    assert_allclose(model.coef, exact, rtol=1e-7)
    assert_allclose(model.se / np.sqrt(model.dispersion), spreads, rtol=1e-7)


def test_a_penalised_fit_is_unmoved_by_a_huge_shift():
    X, y = problem("poisson", 200, 3)
    X[:, 0] = np.arange(200) % 7
    options = {"alpha": 0.05, "l1_ratio": 0.1}
    shifted = symglm.fit(X + np.array([1.7e9, 0, 0]), y, "poisson", **options)
    assert_allclose(shifted.coef[1:], symglm.fit(X, y, "poisson", **options).coef[1:], rtol=1e-6)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("family, link", [("poisson", "identity"), ("bernoulli", "log"), ("bernoulli", "identity")])
def test_an_optimum_is_called_interior_or_on_the_boundary_rightly(family, link, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((40, 2))
    mean = 0.05 + 0.45 * X.sum(axis=1)
    y = rng.poisson(2 * mean) if family == "poisson" else rng.binomial(1, mean)
    ones = np.column_stack([np.ones(40), X])
    low, high = {"log": (-np.inf, 0), "identity": (0, np.inf if family == "poisson" else 1)}[link]

    def loss(theta):
        mu = np.clip(np.exp(ones @ theta) if link == "log" else ones @ theta, 1e-300, None)
        return (
            np.sum(mu - y * np.log(mu)) if family == "poisson" else -np.log(np.where(y, mu, abs(1 - mu) + 1e-300)).sum()
        )

    start = [-0.7 if link == "log" else 0.5, 0, 0]
    limits = optimize.LinearConstraint(ones, low, high)
    best = optimize.minimize(loss, start, constraints=limits, method="SLSQP", options={"ftol": 1e-13}).x
    if min((ones @ best - low).min(), (high - ones @ best).min()) > 1e-6:
        assert_allclose(symglm.fit(X, y, family, link).coef, best, atol=1e-4)
    else:
        with pytest.raises(symglm.ConvergenceError, match="on the boundary"):
            symglm.fit(X, y, family, link)


def test_a_boundary_with_zero_slope_is_reported():
    with pytest.raises(symglm.ConvergenceError, match="on the boundary"):
        symglm.glm("y ~ zone", grouped("poisson", 80, "cove"), "poisson", "sqrt")


@pytest.mark.parametrize(
    "family, name", [("negative_binomial", "r/"), ("zero_inflated_poisson", "p/"), ("student_t", "nu/")]
)
def test_a_parameter_that_runs_off_is_named(family, name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "y": rng.binomial(4, 0.5, 300)})
    with pytest.raises(symglm.ConvergenceError, match=f"on the boundary.*{name}"):
        symglm.glm("y ~ x", table, family)


def test_a_start_is_found_with_a_wide_offset_and_no_intercept():
    rng = np.random.default_rng(0)
    X = np.column_stack([1 + rng.random(200), rng.normal(size=200)])
    offset = -30 * X[:, 1] * (X[:, 1] > 0)
    X[:, 1] = offset
    y = rng.gamma(20, (2 * X[:, 0]) / 20)
    assert_allclose(symglm.fit(X, y, "gamma", "identity", intercept=False, offset=offset).coef, [2, -1], atol=0.1)


@pytest.mark.parametrize("spread", [20, 300])
def test_an_offset_that_a_column_cancels(spread):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=100), rng.poisson(3, 100)
    model = symglm.fit(x[:, None], y, "poisson", offset=spread * x)
    assert_allclose(model.coef + np.array([0, spread]), symglm.fit(x[:, None], y, "poisson").coef, atol=1e-7)


def test_a_loose_tolerance_does_not_hide_separation():
    with pytest.raises(symglm.SeparationError, match="cove"):
        symglm.glm("y ~ zone", grouped("bernoulli", 60, "cove"), "bernoulli", "probit", tolerance=0.1)


@pytest.mark.parametrize("family", ["weibull", "gaussian_location_scale"])
@pytest.mark.parametrize("seed", range(3))
def test_an_unbounded_likelihood_is_not_called_converged(family, seed):
    rng = np.random.default_rng(seed)
    with pytest.raises(symglm.ConvergenceError):
        symglm.fit(rng.normal(size=(8, 8)), 1 + rng.random(8), family, alpha=1e-3, l1_ratio=1)


@pytest.mark.parametrize("family", ["gaussian", "gaussian_location_scale"])
def test_a_response_far_from_zero_with_little_noise(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 1))
    y = 1e9 + x[:, 0] + 0.01 * rng.normal(size=2000)
    assert_allclose(symglm.fit(x, y, family).coef[1:], symglm.fit(x, y - 1e9, family).coef[1:], atol=1e-5)


def test_a_small_level_does_not_hide_the_column_that_separates():
    rng = np.random.default_rng(0)
    x = rng.normal(size=80)
    table = pd.DataFrame({"x": x, "y": x > 0, "zone": np.where(x > 1, "rare", rng.choice(["a", "b"], 80))})
    with pytest.raises(symglm.SeparationError, match=r"by x, zone\[T.rare\]\. "):
        symglm.glm("y ~ x + zone", table, "bernoulli")


@pytest.mark.parametrize("seed", range(4))
def test_columns_that_only_widen_the_gap_are_not_blamed(seed):
    X = np.random.default_rng(seed).normal(size=(30, 6))
    with pytest.raises(symglm.SeparationError, match=r"by x2\. "):
        symglm.fit(X, X[:, 2] > 0.3, "bernoulli")


def test_a_class_that_never_occurs_is_named():
    table = pd.DataFrame({"a": [3, 1, 2], "b": [1, 4, 2], "c": 0})
    with pytest.raises(symglm.SeparationError, match="c/Intercept runs to infinity, as it does when a class"):
        symglm.glm("a + b + c ~ 1", table, "multinomial")


@pytest.mark.parametrize("seed", [18, 27, 29, 51, 55])
def test_rounding_on_a_plateau_is_not_taken_for_convergence(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "b", "c"])
    with pytest.raises(symglm.ConvergenceError, match="nu/Intercept runs to infinity"):
        symglm.glm("y ~ a + b + c", table.assign(y=100 * table.a + rng.normal(size=60)), "student_t")


def test_a_constant_that_is_large_but_finite_is_found():
    counts, weights = [90, 110, 80, 120], np.array([1, 1, 5e-3, 5e-3])  # a variance just above the mean
    model = symglm.glm("y ~ 1", {"y": counts}, "negative_binomial", weights=weights)

    def score(r):
        return weights @ [np.sum(1 / (r + np.arange(count))) - np.log1p(100 / r) for count in counts]

    assert_allclose(model.fixed["r"], optimize.brentq(score, 1e3, 1e5), rtol=1e-4)


def test_a_lasso_on_twin_columns_under_a_loss_that_is_not_convex():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 2))
    y, options = rng.gamma(3, np.exp(X[:, 0]) / 3), {"fixed": {"power": 1.5}, "alpha": 0.01, "l1_ratio": 1}
    twins = symglm.fit(X[:, [0, 1, 0]], y, "tweedie", "log", **options)
    assert_allclose(twins.predict(), symglm.fit(X, y, "tweedie", "log", **options).predict(), rtol=1e-6)


def test_one_huge_weight_does_not_loosen_the_stopping_rule():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=60), 1 + rng.poisson(3, 60)
    weights = np.where(np.arange(60) == 5, 1e12, 1)
    # So heavy a row is fitted exactly, which leaves a line through it.
    through = symglm.fit(x - x[5], y, "poisson", intercept=False, offset=np.log(y[5]))
    assert_allclose(symglm.fit(x, y, "poisson", weights=weights).coef[1], through.coef[0], rtol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_a_loss_that_dies_away_doubly_exponentially_does_not_pass_for_converged(seed):
    rng = np.random.default_rng(seed)
    x, treated = rng.normal(size=30), np.arange(30) < 2
    y = treated | (rng.random(30) < expit(3 * x + 1))
    with pytest.raises(symglm.SeparationError, match="x1"):
        symglm.fit(np.column_stack([x, treated]), y, "bernoulli", "cloglog")


@pytest.mark.parametrize(("link", "shift", "seed"), [("logit", -3.3, 2), ("logit", -3.5, 4), ("cloglog", 0, 0)])
def test_a_sample_that_is_separated_too_does_not_vouch_for_the_whole(link, shift, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12_000, 25))
    X[:, 1] = np.arange(12_000) < 16
    y = (X[:, 1] > 0) | (rng.random(12_000) < expit(X[:, 0] + shift))
    with pytest.raises(symglm.SeparationError, match="x1"):
        symglm.fit(X, y, "bernoulli", link)


def test_a_rare_zero_of_an_indicator_separates():
    rng = np.random.default_rng(20)
    X = rng.normal(size=(12_000, 12))
    X[:, 1] = np.arange(12_000) >= 8
    with pytest.raises(symglm.SeparationError, match=r"by x1\. "):
        symglm.fit(X, X[:, 1] * rng.poisson(0.05, 12_000), "poisson")


def test_rows_that_run_off_while_the_others_fit_exactly_are_no_optimum():
    columns = [
        [1.776, 0.449, 0.573, 1.149, 0.986, 0.964, 0.08, 2.52],
        [0.028, 0.135, 0.239, 2.553, 0.116, 2.403, 1.079, 0.164],
        [1.152, 0.456, 1.182, 0.488, 0.706, 0.199, 0.017, 2.306],
        [0, 1, 0, 1, 0, 0, 1, 0],
        [0, 0, 1, 0, 0, 0, 0, 1],
    ]
    y = [1.787, -0.848, 12.59, -0.42, 2.679, 2.819, -0.331, 98.256]
    with pytest.raises(symglm.ConvergenceError):
        symglm.fit(np.transpose(columns), y, "gaussian", "inverse")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_chain_of_mild_dependences_keeps_full_accuracy(family):
    rng = np.random.default_rng(0)
    parts = rng.integers(-50, 50, (400, 6)).astype(float)
    y = rng.poisson(np.exp(parts.sum(axis=1) / 200))
    mixing = np.eye(6) - 40 * np.eye(6, k=1)  # each column is mostly the part that is new in the one before
    plain, chained = symglm.fit(parts, y, family), symglm.fit(parts @ mixing, y, family)
    assert_allclose(chained.predict(), plain.predict(), rtol=1e-6, atol=1e-6)
    assert_allclose([chained.coef[-1], chained.se[-1]], [plain.coef[-1], plain.se[-1]], rtol=1e-6)
