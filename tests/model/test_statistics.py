"""The statistics of one-predictor families, against statsmodels, SciPy and mpmath."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import symglm

families, links = sm.families, sm.families.links
CASES = {
    "gaussian": ("real", "identity", families.Gaussian()),
    "gamma": ("positive", "log", families.Gamma(links.Log())),
    "inverse_gaussian": ("positive", "log", families.InverseGaussian(links.Log())),
    "poisson": ("count", "log", families.Poisson()),
    "bernoulli": ("yes", "probit", families.Binomial(links.Probit())),
}


@pytest.fixture(params=CASES)
def pair(request, table):
    """Our fit and statsmodels', with weights and an offset."""
    response, link, theirs = CASES[request.param]
    model = symglm.glm(f"{response} ~ group + x", table, request.param, link, weights="w", offset="shift")
    reference = smf.glm(f"{response} ~ group + x", table, family=theirs, var_weights=table.w, offset=table["shift"])
    return model, reference.fit(tol=1e-14, tol_criterion="params", use_t=request.param not in ("poisson", "bernoulli"))


def test_coefficients_and_their_tests(pair):
    model, reference = pair
    assert model.names == list(reference.params.index)
    assert_allclose(model.coef, reference.params, rtol=1e-6)
    assert_allclose(model.se, reference.bse, rtol=1e-6)
    assert_allclose(model.cov(), reference.cov_params(), rtol=1e-5)
    assert_allclose(model.p_values, reference.pvalues, rtol=1e-4)
    assert_allclose(model.conf_int(0.9), reference.conf_int(0.1), rtol=1e-5, atol=1e-7)


def test_deviances_and_dispersion(pair):
    model, reference = pair
    ours = model.deviance, model.null_deviance, model.dispersion, model.df_resid, model.n_obs
    assert_allclose(ours, (reference.deviance, reference.null_deviance, reference.scale, reference.df_resid, 150), 1e-6)


def test_residuals(pair):
    model, reference = pair
    for kind in ("response", "pearson", "deviance"):
        assert_allclose(model.residuals(kind), getattr(reference, f"resid_{kind}"), atol=1e-6)


def test_influence(pair):
    model, reference = pair
    leverage = reference.get_hat_matrix_diag(observed=False)
    assert_allclose(model.leverage(), leverage, rtol=1e-5)
    cook = (reference.resid_pearson / (1 - leverage)) ** 2 * leverage / (4 * reference.scale)
    assert_allclose(model.cooks_distance(), cook, rtol=1e-4, atol=1e-10)


def test_sandwiches(pair, table):
    model, reference = pair
    scores = reference.model.score_obs(reference.params.to_numpy(), scale=1.0)
    bread, spare = reference.normalized_cov_params.to_numpy(), 1 - reference.get_hat_matrix_diag(observed=False)
    for kind, factor in {"HC0": 1, "HC1": 150 / 146, "HC2": 1 / spare, "HC3": 1 / spare**2}.items():
        assert_allclose(model.cov(kind), bread @ (scores.T * factor) @ scores @ bread, rtol=1e-4, atol=1e-9)
    sums = pd.DataFrame(scores).groupby(table.site).sum().to_numpy()
    for groups in ("site", table.site, [f"s{site}" for site in table.site]):
        assert_allclose(model.cov("cluster", groups), bread @ sums.T @ sums @ bread * 15 / 14, rtol=1e-4, atol=1e-9)


def test_intervals_for_means(pair, table):
    model, reference = pair
    new = table.head(7)
    linear = reference.get_prediction(new, offset=new["shift"], which="linear")
    cutoff = stats.t.ppf(0.975, 146) if reference.use_t else stats.norm.ppf(0.975)
    link, ours = reference.family.link, model.predict_interval(new)
    assert_allclose(ours.mean, link.inverse(linear.predicted), rtol=1e-6)
    assert_allclose(ours.se, linear.se * link.inverse_deriv(linear.predicted), rtol=1e-5)
    assert_allclose(ours.low, link.inverse(linear.predicted - cutoff * linear.se), rtol=1e-5)
    assert_allclose(ours.high, link.inverse(linear.predicted + cutoff * linear.se), rtol=1e-5)


@pytest.mark.parametrize("link", ["canonical", "identity"])
def test_gaussian_likelihood_counts_the_variance(table, link):
    model, reference = symglm.glm("real ~ x", table, link=link), smf.ols("real ~ x", table).fit()
    expected = reference.llf, reference.aic + 2, reference.bic + np.log(150), np.sqrt(reference.scale)
    assert_allclose((model.loglik, model.aic, model.bic, model.fixed["sigma"]), expected)


def test_weights_multiply_the_log_density(table):
    model = symglm.glm("positive ~ x", table, "gamma", "log", weights="w")
    shape = table.w.sum() / model.deviance
    assert_allclose(model.loglik, table.w @ stats.gamma.logpdf(table.positive, shape, scale=model.predict() / shape))


@pytest.mark.parametrize("by_row", [False, True])
def test_given_dispersion(table, by_row):
    sigma = table.w.to_numpy() if by_row else 2.0
    model = symglm.glm("real ~ x", table, fixed={"sigma": sigma})
    reference = smf.wls("real ~ x", table, weights=np.ones(150) / sigma**2).fit(cov_type="fixed scale")
    assert_allclose(model.se, reference.bse)
    assert_allclose(model.p_values, 2 * stats.norm.sf(abs(reference.tvalues)), rtol=1e-6)
    assert_allclose(model.aic, 4 - 2 * stats.norm.logpdf(table.real, reference.fittedvalues, sigma).sum())
    assert_allclose(model.residuals("quantile"), reference.resid / sigma, atol=1e-7)


def test_binomial_with_trials_by_row(table):
    model = symglm.glm("wins ~ x", table, "binomial", fixed={"n": "trials"})
    counts = np.c_[table.wins, table.trials - table.wins]
    reference = sm.GLM(counts, sm.add_constant(table.x), family=families.Binomial()).fit(tol=1e-12)
    assert_allclose((model.aic, model.null_deviance), (reference.aic, reference.null_deviance))
    assert_allclose(model.predict(table), reference.mu * table.trials, rtol=1e-7)
    assert_allclose(model.residuals("pearson"), reference.resid_pearson, atol=1e-7)
    assert model.fixed == {"n": "trials"}


def test_estimated_constant_is_counted_by_aic_alone(table):
    model = symglm.glm("clumped ~ x", table, "negative_binomial", "log")
    reference = smf.negativebinomial("clumped ~ x", table).fit(method="newton", disp=0)
    assert_allclose((model.fixed["r"], model.aic), (1 / reference.params["alpha"], reference.aic), rtol=1e-6)
    assert model.df_resid == 148


def test_family_without_a_density(table):
    model = symglm.glm("positive ~ x", table, "tweedie", "log", fixed={"power": 1.5})
    reference = smf.glm("positive ~ x", table, family=families.Tweedie(var_power=1.5)).fit(tol=1e-13)
    assert_allclose([*model.se, model.deviance], [*reference.bse, reference.deviance], rtol=1e-6)
    assert_allclose(model.predict(table, "variance"), reference.scale * reference.mu**1.5, rtol=1e-6)
    assert "unavailable" in model.summary()
    for ask in (lambda: model.loglik, lambda: model.aic, model.simulate):
        with pytest.raises(symglm.SymglmError, match="variance function"):
            ask()


def test_null_model_without_an_intercept_is_the_offset(table):
    model = symglm.glm("count ~ 0 + x", table, "poisson", offset="shift")
    assert_allclose(model.null_deviance, families.Poisson().deviance(table["count"], np.exp(table["shift"])))
    outside = symglm.glm("positive ~ 0 + w", table, "gamma", "inverse")
    assert np.isnan(outside.null_deviance)
    assert "undefined" in outside.summary()


def test_rows_of_weight_zero_count_for_nothing(table):
    clean = symglm.glm("positive ~ x", table[20:], "gamma", "log", weights="w")
    table.loc[:19, ["w", "positive"]] = 0.0, -5.0
    model = symglm.glm("positive ~ x", table, "gamma", "log", weights="w")
    for name in ("se", "deviance", "null_deviance", "bic", "df_resid"):
        assert_allclose(getattr(model, name), getattr(clean, name), rtol=1e-7)
    assert_allclose(model.cov("HC3"), clean.cov("HC3"), rtol=1e-7)
    for values, expected in [(model.leverage(), clean.leverage()), (model.residuals(), clean.residuals())]:
        assert_allclose(values, np.r_[np.zeros(20), expected], atol=1e-7)
    assert_allclose(model.residuals("quantile")[20:], clean.residuals("quantile"), atol=1e-6)


def test_dropped_rows_keep_their_clusters_aligned(table):
    table.loc[[3, 40], "x"] = np.nan
    model = symglm.glm("count ~ x", table, "poisson", missing="drop")
    clean = symglm.glm("count ~ x", table.dropna(), "poisson")
    assert_allclose(model.cov("cluster", table.site), clean.cov("cluster", "site"))
    assert list(model.rows) == list(table.dropna().index)
    assert "2 dropped" in model.summary()


def test_aliased_columns(table):
    model = symglm.glm("count ~ x + I(2 * x) + u", table, "poisson")
    clean = symglm.glm("count ~ x + u", table, "poisson")
    assert model.aliased == ["I(2 * x)"]
    for name in ("coef", "se", "p_values"):
        assert_allclose(getattr(model, name), np.insert(getattr(clean, name), 2, np.nan), rtol=1e-6)
    assert_allclose(np.diag(model.cov("HC1")), np.insert(np.diag(clean.cov("HC1")), 2, np.nan), rtol=1e-6)
    assert_allclose(model.aic, clean.aic)
    assert "aliased" in model.summary()


def test_no_residual_degrees_of_freedom():
    model = symglm.fit([[1.0], [2.0]], [1.0, 4.0])
    assert model.df_resid == 0
    assert np.isnan([model.dispersion, *model.se, *model.p_values, *model.conf_int().ravel()]).all()
    assert_allclose(model.predict([[3.0]]), 7)
    assert "No residual degrees of freedom" in model.summary()


def test_perfect_fit():
    x = np.arange(8.0)
    model = symglm.fit(x, 1 + 2 * x)
    assert model.dispersion < 1e-25
    assert model.loglik > 200
    assert_allclose(model.conf_int(method="profile"), [[1, 1], [2, 2]])
    assert_allclose(model.predict(x, "parameters")["mu"], 1 + 2 * x)


def test_huge_counts():
    x = np.linspace(0, 1, 12)
    y = np.random.default_rng(0).poisson(1e12 * np.exp(3 * x))
    model = symglm.fit(x, y, "poisson")
    with mpmath.workdps(50):
        means = [mpmath.exp(mpmath.mpf(z)) for z in model.predict(x, "link")]
        loglik = sum(k * mpmath.log(m) - m - mpmath.loggamma(k + 1) for k, m in zip(y.tolist(), means, strict=True))
        saturated = sum(k * mpmath.log(k) - k - mpmath.loggamma(k + 1) for k in y.tolist())
    assert_allclose(model.deviance, float(2 * (saturated - loglik)), rtol=1e-6)
    assert_allclose(model.loglik, float(loglik), rtol=1e-7)


def test_sandwich_keeps_its_digits_on_a_raw_cubic(table):
    table["year"] = 2000 + 8 * table.x
    raw = symglm.glm("count ~ year + I(year**2) + I(year**3)", table, "poisson")
    centred = symglm.glm("count ~ x + I(x**2) + I(x**3)", table, "poisson")
    assert_allclose(raw.cov("HC3")[3, 3] * 8**6, centred.cov("HC3")[3, 3], rtol=1e-5)
    assert_allclose(raw.leverage(), centred.leverage(), rtol=1e-5)


@pytest.mark.parametrize("changed", ["X", "y", "weights", "NaN"])
@pytest.mark.parametrize("ask", ["se", "deviance", "null_deviance", "loglik", "residuals", "predict", "anova"])
def test_changed_arrays_are_refused(table, changed, ask):
    X, y, weights = table[["x", "u"]].to_numpy().copy(), table["count"].to_numpy(float), table.w.to_numpy().copy()
    model = symglm.fit(X, y, "poisson", weights=weights)
    {"X": X, "y": y, "weights": weights, "NaN": X}[changed][5] += np.nan if changed == "NaN" else 1
    with pytest.raises(symglm.DataError, match="changed since the fit"):
        getattr(model, ask)()


def test_change_that_leaves_the_loss_alone_is_refused():
    y = np.array([0.0, 1.0] * 5)
    model = symglm.fit(np.empty((10, 0)), y, "bernoulli")
    y[0] = 1
    with pytest.raises(symglm.DataError, match="changed since the fit"):
        model.residuals()


def test_rounding_is_not_taken_for_a_change():
    rng = np.random.default_rng(0)
    X = np.asfortranarray(1.7e9 + rng.normal(size=(60_000, 3)))
    weights = rng.integers(0, 3, len(X))
    model = symglm.fit(X, rng.poisson(np.exp(0.3 * (X[:, 0] - X[:, 1]))), "poisson", weights=weights)
    assert_allclose((model.residuals() ** 2).sum(), model.deviance, rtol=1e-6)


def test_bad_clusters_and_lone_rows_are_refused(table):
    table.loc[9, "group"] = "lone"
    model = symglm.glm("real ~ group", table)
    for arguments, message in [
        (("HC3",), "leverage is 1 in row 9 "),
        (("HC4",), "must be one of"),
        (("cluster",), "needs groups"),
        (("HC0", table.site), "no other kind"),
        (("cluster", np.ones(150)), "at least 2 clusters"),
        (("cluster", table.site[1:]), "149"),
        (("cluster", table.site.where(table.index != 4)), "row 4 "),
    ]:
        with pytest.raises(symglm.SymglmError, match=message):
            model.cov(*arguments)
