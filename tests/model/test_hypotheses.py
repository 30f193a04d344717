import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import symglm


def poisson(formula, table, **keywords):
    return smf.glm(formula, table, family=sm.families.Poisson(), **keywords).fit(tol=1e-13)


def test_the_three_tests(table):
    model = symglm.glm("count ~ group + x", table, "poisson")
    whole, smaller = poisson("count ~ group + x", table), poisson("count ~ x", table)
    expected = {
        "lr": smaller.deviance - whole.deviance,
        "score": smaller.score_test(exog_extra=whole.model.exog[:, 1:3])[0].item(),
        "wald": whole.wald_test(np.eye(4)[1:3], scalar=True).statistic,
    }
    for method, statistic in expected.items():
        result = model.test("group", method=method)
        assert (result.df, result.df_resid) == (2, None)
        assert_allclose((result.statistic, result.p_value), (statistic, stats.chi2.sf(statistic, 2)), rtol=1e-5)
    assert_allclose(symglm.glm("count ~ x", table, "poisson").compare(model).statistic, expected["lr"])


def test_values_contrasts_and_robust_covariance(table):
    model, reference = symglm.glm("real ~ group + x", table), smf.ols("real ~ group + x", table).fit()
    for method in ("lr", "score", "wald"):
        assert_allclose(model.test("x", 0.3, method=method).p_value, reference.f_test("x = 0.3").pvalue, rtol=1e-6)
    contrasts, values = np.array([[0, 1, -1, 0], [1, 0, 0, 2]]), [0.0, 1.0]
    assert_allclose(model.test(contrasts, values).p_value, reference.f_test((contrasts, values)).pvalue, rtol=1e-6)
    robust = reference.get_robustcov_results("HC3")
    assert_allclose(model.test("group", cov="HC3").p_value, robust.f_test(np.eye(4)[1:3]).pvalue, rtol=1e-6)


def test_analysis_of_deviance_is_that_of_variance_for_the_gaussian(table):
    ours = symglm.glm("real ~ group * x", table).anova()
    theirs = sm.stats.anova_lm(smf.ols("real ~ group * x", table).fit())[:-1]
    assert list(ours.index) == ["Null", *theirs.index]
    assert_allclose(ours[["df", "deviance", "F", "p_value"]][1:], theirs[["df", "sum_sq", "F", "PR(>F)"]], rtol=1e-6)


def test_dropping_terms_respects_interactions_and_aliasing(table):
    model = symglm.glm("count ~ group * x + u + I(2 * u)", table, "poisson")
    dropped = model.anova("drop")
    assert dict(dropped.df) == {"Full": 0, "u": 0, "I(2 * u)": 0, "group:x": 2}
    assert_allclose(dropped.resid_deviance["group:x"], poisson("count ~ group + x + u", table).deviance)


def test_comparing_models_with_an_estimated_constant(table):
    small, large = (symglm.glm(f"clumped ~ {terms}", table, "negative_binomial", "log") for terms in ("1", "x"))
    reference = smf.negativebinomial("clumped ~ x", table).fit(method="newton", disp=0)
    assert_allclose(large.compare(small).statistic, reference.llr, rtol=1e-5)


def test_profile_interval_ends_where_the_deviance_has_risen_by_the_cutoff(table):
    table = table.head(25)
    model = symglm.glm("count ~ x + u", table, "poisson")
    (ends,) = model.conf_int(0.9, "profile", names="x")
    assert ends[0] < model.coef[1] < ends[1]
    for end in ends:
        rise = poisson("count ~ u", table, offset=end * table.x).deviance - model.deviance
        assert_allclose(rise, stats.chi2.ppf(0.9, 1), rtol=1e-6)


def test_profile_interval_stays_in_a_restricted_domain():
    y = np.array([0.0, 1, 0, 0, 1, 0])
    model = symglm.fit(np.empty((6, 0)), y, "poisson", "identity")
    assert model.conf_int()[0, 0] < 0
    for end in model.conf_int(method="profile")[0]:
        assert_allclose(2 * (model.loglik - stats.poisson.logpmf(y, end).sum()), stats.chi2.ppf(0.95, 1), rtol=1e-6)


def test_refusals(table):
    model = symglm.glm("count ~ group + x", table, "poisson")
    firth = symglm.glm("yes ~ x", table, "bernoulli", firth=True)
    for ask, message in [
        (lambda: model.test("grop"), "Did you mean 'group'"),
        (lambda: model.test([1, 0]), "4 columns"),
        (lambda: model.test([[0, 1, 0, 0], [0, 2, 0, 0]]), "rank 1"),
        (lambda: model.test("x", [1, 2]), "value must be"),
        (lambda: model.test("x", method="lr", cov="HC0"), "Only method='wald'"),
        (lambda: model.conf_int(95), "between 0 and 1"),
        (lambda: model.compare(symglm.glm("count ~ x", table[1:], "poisson")), "150 and 149 rows"),
        (lambda: model.compare(symglm.glm("count ~ x", table)), "differ in family"),
        (lambda: model.compare(symglm.glm("count ~ C(site)", table, "poisson")), "not nested"),
        (lambda: firth.conf_int(method="profile"), "method='wald'"),
    ]:
        with pytest.raises(symglm.SymglmError, match=message):
            ask()


def test_intervals_cover_for_a_derived_family(truncated):
    rng = np.random.default_rng(5)
    x, truth, runs = rng.normal(size=80), np.array([0.5, 0.4]), 600
    rate = np.exp(truth[0] + truth[1] * x)
    draws = stats.poisson.ppf(rng.uniform(np.exp(-rate), 1, (runs, 80)), rate)
    covered = {"wald": [], "mean": [], "profile": []}
    for run, y in enumerate(draws):
        model = symglm.fit(x, y, truncated)
        low, high = model.conf_int().T
        covered["wald"] += list((low < truth) & (truth < high))
        band = model.predict_interval(x[:1])
        covered["mean"].append(band.low[0] < rate[0] / -np.expm1(-rate[0]) < band.high[0])
        if run < 100:
            ((low, high),) = model.conf_int(method="profile", names="x0")
            covered["profile"].append(low < truth[1] < high)
    for hits in covered.values():
        assert abs(np.mean(hits) - 0.95) < 3 * np.sqrt(0.95 * 0.05 / min(len(hits), runs))


def test_models_of_different_responses_are_not_compared(table):
    with pytest.raises(symglm.DataError, match="different values of the response"):
        symglm.glm("count ~ x + u", table, "poisson").compare(
            symglm.glm("count ~ x", table.assign(count=table.clumped), "poisson")
        )


def test_anova_goes_on_where_the_null_model_is_outside_the_domain(table):
    model = symglm.glm("positive ~ 0 + group + u", table, "gamma", "inverse")
    lines = model.anova(method="score")
    assert lines.p_value.isna().tolist() == [True, True, False]
    assert_allclose(lines.p_value["u"], model.test("u", method="score").p_value)
    with pytest.raises(symglm.DataError, match="no model to compare with"):
        model.test(["group", "u"])
