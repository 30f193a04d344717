import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import linalg, stats

import symglm


@pytest.fixture
def softmax(table):
    reference = sm.MNLogit(table.colour.astype("category").cat.codes, sm.add_constant(table[["x", "u"]]))
    return symglm.glm("colour ~ x + u", table, "categorical"), reference.fit(disp=0, tol=1e-12)


def test_softmax_statistics(softmax):
    model, reference = softmax
    assert model.names[:2] == ["green/Intercept", "green/x"]
    assert_allclose(model.cov(), reference.cov_params(), rtol=1e-5)
    assert_allclose((model.aic, model.null_deviance), (reference.aic, -2 * reference.llnull), rtol=1e-6)
    assert_allclose(model.test(["x", "u"]).statistic, reference.llr, rtol=1e-6)
    assert list(model.anova().df) == [0, 2, 2]


def test_softmax_sandwiches_and_influence(softmax, table):
    model, reference = softmax
    bread, X, p = reference.cov_params().to_numpy(), reference.model.exog, reference.predict()[:, 1:]
    residuals = reference.model.wendog[:, 1:] - p
    rows = [np.kron(np.eye(2), x) for x in X]
    hats = [(np.diag(q) - np.outer(q, q)) @ row @ bread @ row.T for q, row in zip(p, rows, strict=True)]
    assert_allclose(model.leverage(), [np.trace(hat) for hat in hats], rtol=1e-5)
    for kind, power in {"HC0": 0, "HC2": 0.5, "HC3": 1}.items():
        inflations = [linalg.fractional_matrix_power(np.eye(2) - hat, -power).real for hat in hats]
        scores = np.einsum("nap,nab,nb->np", rows, inflations, residuals)
        assert_allclose(model.cov(kind), bread @ scores.T @ scores @ bread, rtol=1e-4)
    assert_allclose(model.cooks_distance(), np.einsum("np,pq,nq->n", scores, bread, scores) / 6, rtol=1e-4)
    sums = np.eye(15)[table.site].T @ reference.model.score_obs(reference.params.to_numpy().ravel("F"))
    assert_allclose(model.cov("cluster", "site"), bread @ sums.T @ sums @ bread * 15 / 14, rtol=1e-4)


def test_softmax_intervals_are_probabilities(softmax, table):
    model, reference = softmax
    new = table.head(5).assign(x=[-6, -1, 0, 1, 6])
    mean, se, low, high = model.predict_interval(new)
    assert ((low > 0) & (low < mean) & (mean < high) & (high < 1)).all()
    for p, x, errors in zip(mean, np.c_[np.ones(5), new.x, new.u], se, strict=True):
        jacobian = np.kron((np.diag(p) - np.outer(p, p))[:, 1:], x)
        assert_allclose(errors**2, np.diag(jacobian @ reference.cov_params().to_numpy() @ jacobian.T), rtol=1e-4)


def test_location_and_scale(table):
    model = symglm.glm("spread ~ x", table, "gaussian_location_scale", formulas={"sigma": "~ u"})
    fitted = model.predict(table, "parameters")
    standardised = (table.spread - fitted["mu"]) / fitted["sigma"]
    assert_allclose(model.deviance, -2 * stats.norm.logpdf(table.spread, fitted["mu"], fitted["sigma"]).sum())
    assert_allclose(model.null_deviance, -2 * stats.norm.logpdf(table.spread, *stats.norm.fit(table.spread)).sum())
    assert_allclose(model.residuals("pearson"), standardised)
    assert_allclose(model.residuals("quantile"), standardised, atol=1e-7)
    assert_allclose(model.leverage().sum(), 4)
    constant = symglm.glm("spread ~ x", table, "gaussian_location_scale")
    assert_allclose(model.test("sigma/u").statistic, 2 * (model.loglik - constant.loglik), rtol=1e-7)
    assert list(model.anova("drop").index) == ["Full", "mu/x", "sigma/u"]
    with pytest.raises(symglm.SymglmError, match="no deviance residuals"):
        model.residuals("deviance")


def test_general_likelihood_uses_the_observed_information(table):
    from statsmodels.tools.numdiff import approx_hess

    def loss(theta):
        scale = np.exp(theta[0] + theta[1] * table.x)
        return -stats.weibull_min.logpdf(table.positive, np.exp(theta[2]), scale=scale).sum()

    model = symglm.glm("positive ~ x", table, "weibull")
    assert_allclose(model.cov(), np.linalg.inv(approx_hess(model.coef, loss)), rtol=1e-3, atol=1e-7)
    assert_allclose(model.aic, 2 * loss(model.coef) + 6)


def test_dirichlet(table):
    model = symglm.glm("s0 + s1 + s2 ~ x", table, "dirichlet")
    shares, alpha = table[["s0", "s1", "s2"]].to_numpy(), model.predict(table, "parameters")["alpha"]
    assert_allclose(model.loglik, sum(map(stats.dirichlet.logpdf, shares, alpha)))
    errors = shares - alpha / alpha.sum(axis=1, keepdims=True)
    assert_allclose(model.residuals("pearson"), errors / np.sqrt(list(map(stats.dirichlet.var, alpha))))
    assert_allclose(model.simulate(table.head(4), seed=0).sum(axis=1), 1)
