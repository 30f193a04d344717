import numpy as np
import pytest
from scipy import special, stats

import symglm
from symglm.kernels.distribution import draw, tails
from symglm.kernels.kernel import Kernel
from symglm.kernels.loading import kernel_for

N = 1500


def by_row(*centres):
    """Parameters that differ from row to row."""
    return [centre * np.random.default_rng(i).uniform(0.9, 1.1, N) for i, centre in enumerate(centres)]


def case(family, centres, reference, predictors=np.log, **options):
    return pytest.param(family, centres, reference, predictors, options, id=f"{family}-{centres}")


def logit_log(values):
    return [special.logit(values[0]), np.log(values[1])]


def located(values):
    return [values[0], *np.log(values[1:])]


CASES = [
    case("poisson", [0.001], stats.poisson),
    case("poisson", [40], stats.poisson),
    case("poisson", [1e10], stats.poisson, tolerance=1e-4),
    case("binomial", [0.9], lambda p: stats.binom(5000, p), special.logit, n=5000),
    case("negative_binomial", [1e5], lambda mu: stats.nbinom(0.05, 0.05 / (0.05 + mu)), r=0.05),
    case("gamma", [1e-9], lambda mu: stats.gamma(0.02, scale=mu / 0.02), shape=0.02),
    case("gaussian", [1e6], lambda mu: stats.norm(mu, 2), lambda mu: np.divide(mu, 4), sigma=2),
    case("inverse_gaussian", [5], lambda mu: stats.invgauss(mu / 0.1, scale=0.1), shape=0.1),
    case("beta", [0.3, 0.6], lambda mu, phi: stats.beta(mu * phi, (1 - mu) * phi), logit_log),
    case("student_t", [1e4, 0.1, 0.3], lambda mu, sigma, nu: stats.t(nu, mu, sigma), located),
    case("weibull", [2, 0.1], lambda scale, shape: stats.weibull_min(shape, scale=scale)),
    case("beta_binomial", [0.5, 0.2], lambda m, s: stats.betabinom(300, m * s, (1 - m) * s), logit_log, n=300),
]


@pytest.mark.parametrize(("family", "centres", "reference", "predictors", "options"), CASES)
def test_draws_and_probabilities_against_scipy(family, centres, reference, predictors, options):
    fixed, parameters, rng = dict(options), by_row(*centres), np.random.default_rng(1)
    tolerance = fixed.pop("tolerance", 1e-7)
    kernel, z, true = kernel_for(family), np.array(predictors(parameters)), reference(*parameters)
    y = draw(kernel, z, fixed, rng)
    assert kernel.module.in_support(y, **fixed).all()
    upto = true.cdf(y)
    below = upto - true.pmf(y) if kernel.info["response"] == "discrete" else upto
    assert stats.kstest(rng.uniform(np.minimum(below, upto), upto), "uniform").pvalue > 1e-3
    np.testing.assert_allclose(tails(kernel, z, y, fixed).cumsum(axis=0)[:2], [below, upto], atol=tolerance, rtol=0)


def test_a_derived_family_with_no_mean():
    zipf = symglm.derive("y^(-s)/zeta(s)", support="{1, 2, ...}", params={"s": "(1, oo)"})
    kernel, z = kernel_for(zipf, {"s": "identity"}), np.full((1, 20_000), 1.2)
    y = draw(kernel, z, {}, np.random.default_rng(0))
    for limit in (1, 1e3, 1e12):
        beyond = special.zeta(1.2, limit + 1) / special.zeta(1.2)
        assert stats.binomtest(int((y > limit).sum()), len(y), beyond).pvalue > 1e-3
        assert tails(kernel, z[:, :1], [limit], {})[2, 0] == pytest.approx(beyond, rel=1e-7)


def test_two_modes_far_apart():
    kernel = kernel_for("zero_inflated_poisson")
    z = np.array([[np.log(1e6)], [special.logit(0.99)]]).repeat(50_000, axis=1)
    y = draw(kernel, z, {}, np.random.default_rng(0))
    assert stats.binomtest(int((y > 0).sum()), len(y), 0.01).pvalue > 1e-3
    assert stats.kstest(y[y > 0], stats.norm(1e6, 1e3).cdf).pvalue > 1e-3


def test_mass_within_rounding_of_an_end_is_rounded_inward():
    y = draw(kernel_for("beta"), np.array([[0.0], [np.log(0.02)]]).repeat(20_000, axis=1), {}, np.random.default_rng(0))
    assert ((y > 0) & (y < 1)).all()
    for share in (y < 1e-14, y > 1 - 1e-14):
        assert stats.binomtest(int(share.sum()), len(y), stats.beta.cdf(1e-14, 0.01, 0.01)).pvalue > 1e-3


def test_far_tails_keep_their_digits_and_points_off_the_support_are_placed():
    lam, y = np.array([3, 1000, 3, 3, 3]), np.array([100, 200, -1, 2.5, np.inf])
    found = tails(kernel_for("poisson"), np.log([lam]), y, {})
    expected = [
        stats.poisson.cdf(np.ceil(y) - 1, lam),
        np.nan_to_num(stats.poisson.pmf(y.clip(max=1e9), lam)),
        stats.poisson.sf(y, lam),
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_seeded_and_with_constants_by_row():
    kernel, n = kernel_for("binomial"), np.arange(1.0, 5001)
    np.testing.assert_array_equal(draw(kernel, np.full((1, len(n)), 40.0), {"n": n}, np.random.default_rng(5)), n)
    first, second = (draw(kernel, np.zeros((1, len(n))), {"n": n}, np.random.default_rng(5)) for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("family", "fixed"), [("categorical", {}), ("multinomial", {"n": 12}), ("dirichlet", {})])
def test_vector_moments(family, fixed):
    kernel, z = kernel_for(family), np.array([[-3.0], [0.5], [1.5]])
    y = draw(kernel, z.repeat(20_000, axis=1), fixed, np.random.default_rng(0))
    mean, variance = kernel.module.row_mean(z, **fixed), kernel.module.row_variance(z, **fixed)
    assert kernel.module.in_support(y, **fixed).all()
    assert (np.abs(y.mean(axis=1, keepdims=True) - mean) < 4 * np.sqrt(variance / 20_000)).all()
    np.testing.assert_allclose(y.var(axis=1, keepdims=True), variance, rtol=0.2)


class Reweighted:
    """A built-in vector family with another density, as a user's could have."""

    def __init__(self, name, log_density):
        self.original, self.log_density = kernel_for(name).module, log_density

    def __getattr__(self, name):
        return getattr(self.original, name)

    def row_loss(self, z, y, **fixed):
        return -self.log_density(y)


def test_counts_that_are_not_multinomial():
    true = stats.dirichlet_multinomial([0.2, 0.5, 0.3], 15)
    kernel = Kernel(Reweighted("multinomial", lambda y: true.logpmf(y.T)), "")
    y = draw(kernel, np.zeros((2, 3000)), {"n": 15}, np.random.default_rng(0))
    expected = 3000 * stats.betabinom.pmf(np.arange(16), 15, 0.2, 0.8)
    assert stats.chisquare(np.bincount(y[0].astype(int), minlength=16), expected).pvalue > 1e-3


def test_shares_that_are_not_dirichlet():
    def logistic_normal(y):
        return stats.norm.logpdf(np.log(y[1:] / y[0]), 1, 3).sum(axis=0) - np.log(y).sum(axis=0)

    y = draw(Kernel(Reweighted("dirichlet", logistic_normal), ""), np.zeros((3, 2000)), {}, np.random.default_rng(0))
    assert stats.kstest(np.log(y[1:] / y[0]).ravel(), stats.norm(1, 3).cdf).pvalue > 1e-3


def test_refusals():
    rng = np.random.default_rng(0)
    with pytest.raises(symglm.SymglmError, match=r"no b\(y\)"):
        draw(kernel_for("tweedie"), np.zeros((1, 2)), {"power": 1.5}, rng)
    with pytest.raises(symglm.SymglmError, match="vector response"):
        tails(kernel_for("dirichlet"), np.zeros((2, 1)), np.full((2, 1), 0.5), {})
    with pytest.raises(symglm.DataError, match=r"row 1, \[-1.0\], give no distribution"):
        draw(kernel_for("poisson", "identity"), np.array([[1.0, -1]]), {}, rng)
    with pytest.raises(symglm.DataError, match=r"row 1 add up to .* too extreme"):
        draw(kernel_for("poisson"), np.array([[0.0, 200]]), {}, rng)
