"""What the textbooks say of the classical families holds for their generated code."""

import numpy as np
import pytest
from scipy import special, stats
from symglm.generated import (
    bernoulli_logit,
    binomial_logit,
    categorical_canonical,
    dirichlet_alpha_log,
    gamma_log,
    gaussian_canonical,
    gaussian_log,
    multinomial_canonical,
    poisson_log,
    student_t_identity_log_log,
    tweedie_log,
    zero_truncated_poisson_canonical,
)

ONE = np.ones((1, 1))


def test_the_logistic_function_has_the_derivative_g_times_one_minus_g():
    eta = np.linspace(-8, 8, 17)
    g = bernoulli_logit.mean(eta)
    np.testing.assert_allclose(g, special.expit(eta), rtol=1e-14)
    np.testing.assert_allclose(bernoulli_logit.variance(eta), g * (1 - g), rtol=1e-11)


def test_softmax_and_its_gradient():
    eta = np.array([0.7, -0.5, -0.1])
    phi = categorical_canonical.mean(eta)
    np.testing.assert_allclose(phi, [0.57, 0.17, 0.26], atol=0.005)
    np.testing.assert_allclose(categorical_canonical.variance(eta), np.diag(phi) - np.outer(phi, phi))
    np.testing.assert_allclose(categorical_canonical.log_partition(eta), special.logsumexp(eta))
    theta = eta[1:] - eta[0]
    np.testing.assert_allclose(categorical_canonical.predict(theta, ONE), [phi])
    for index, one_hot in enumerate(np.eye(3)):
        np.testing.assert_allclose(categorical_canonical.gradient(theta, ONE, [index]), (phi - one_hot)[1:])
        assert categorical_canonical.loss(theta, ONE, [one_hot]) == pytest.approx(-np.log(phi[index]))


def test_one_newton_step_solves_least_squares():
    rng = np.random.default_rng(0)
    X, y, theta = rng.normal(size=(30, 3)), rng.normal(size=30), rng.normal(size=3)
    step = np.linalg.solve(
        *(f(theta, X, y, sigma=1) for f in (gaussian_canonical.hessian, gaussian_canonical.gradient))
    )
    np.testing.assert_allclose(theta - step, np.linalg.lstsq(X, y)[0])


def test_nothing_overflows_at_700():
    z = np.array([[-700.0, 700.0]])
    np.testing.assert_allclose(bernoulli_logit.row_loss(z, np.array([True, False])), 700)
    np.testing.assert_allclose(bernoulli_logit.row_information(z).ravel(), np.exp(-700.0), rtol=1e-12)
    loss, _, hessian = categorical_canonical.row_second_order(np.array([[700.0], [-700.0]]), np.eye(3)[:, [2]])
    assert loss == pytest.approx(1400)
    assert hessian[0, 0, 0] == pytest.approx(np.exp(-700.0), rel=1e-12, abs=0)


def test_vector_losses_are_the_log_densities():
    counts, shares, theta = np.array([300, 0, 41]), np.array([0.2, 0.1, 0.7]), np.array([0.3, -1.0, 2.0])
    p = special.softmax([0, *theta[1:]])
    assert multinomial_canonical.loss(theta[1:], ONE, [counts]) == pytest.approx(
        -stats.multinomial(341, p).logpmf(counts)
    )
    np.testing.assert_allclose(multinomial_canonical.row_variance(theta[1:, None], n=341)[:, 0], 341 * p * (1 - p))
    truth = stats.dirichlet(np.exp(theta))
    assert dirichlet_alpha_log.loss(theta, ONE, [shares]) == pytest.approx(-truth.logpdf(shares))
    np.testing.assert_allclose(dirichlet_alpha_log.predict(theta, ONE)[0], truth.mean())
    np.testing.assert_allclose(dirichlet_alpha_log.row_variance(theta[:, None])[:, 0], truth.var())


def test_the_information_of_a_dominant_share_keeps_its_digits():
    assert dirichlet_alpha_log.row_information(np.array([[27.0], [0], [0], [0]]))[0, 0, 0] == pytest.approx(3, rel=1e-9)


def test_deviances():
    z, y = np.array([[0.3, -1.0, 2.0]]), np.array([0.0, 2.0, 7.0])
    mu, p = np.exp(z[0]), special.expit(z[0])
    np.testing.assert_allclose(poisson_log.row_deviance(z, y), 2 * special.kl_div(y, mu))
    np.testing.assert_allclose(gaussian_log.row_deviance(z, y - 2, sigma=1), (y - 2 - mu) ** 2)
    np.testing.assert_allclose(gamma_log.row_deviance(z, y + 1, shape=1), 2 * ((y + 1) / mu - 1 - np.log((y + 1) / mu)))
    expected = 2 * (special.rel_entr(y, 7 * p) + special.rel_entr(7 - y, 7 - 7 * p))
    np.testing.assert_allclose(binomial_logit.row_deviance(z, y, n=7), expected)
    expected = 2 * (-4 * np.sqrt(y) + 2 * y / np.sqrt(mu) + 2 * np.sqrt(mu))
    np.testing.assert_allclose(tweedie_log.row_deviance(z, y, power=1.5), expected)
    np.testing.assert_allclose(tweedie_log.row_deviance(z, y, power=1), poisson_log.row_deviance(z, y))
    counts = np.array([[0.0], [2.0], [5.0]])
    expected = 2 * special.rel_entr(counts[:, 0], 7 * special.softmax([0, 0.3, -1.0])).sum()
    np.testing.assert_allclose(multinomial_canonical.row_deviance(z.T[:2], counts, n=7), expected)


def test_a_deviance_whose_mean_has_no_inverse_is_solved_for():
    module, z = zero_truncated_poisson_canonical, np.array([[-1.0, 0.5, 3.0, 9.0]])
    np.testing.assert_allclose(module.row_deviance(z, module.row_mean(z)), 0, atol=1e-9)
    # At y = 1 the best fit is a limit, in which the loss is 0.
    np.testing.assert_allclose(module.row_deviance(z, np.ones(4)), 2 * module.row_loss(z, np.ones(4)))


def test_large_responses_keep_their_digits():
    z = np.array([[1e9]])
    assert gaussian_canonical.row_first_order(z, z[0] + 1, sigma=1)[0] == pytest.approx(0.5)
    z = np.log([[1e12]])
    assert poisson_log.row_deviance(z, np.exp(z[0]) + 3e6) == pytest.approx(9, rel=1e-5)


def test_a_start_suits_the_scale_of_the_data():
    y = 1e9 + 1e3 * np.random.default_rng(0).standard_t(4, 500)
    centre, log_scale, log_freedom = student_t_identity_log_log.start(y, None)
    assert abs(centre - 1e9) < 500 and abs(log_scale - np.log(1e3)) < 1 and abs(log_freedom) < 3


def test_weights_equal_repetition():
    X, y, theta, times = np.array([[1, 0.5], [1, -1], [1, 2]]), np.array([3, 0, 1]), [0.1, 0.2], [2, 0, 1]
    for function in (poisson_log.loss, poisson_log.gradient, poisson_log.hessian):
        repeated = function(theta, X.repeat(times, axis=0), y.repeat(times))
        np.testing.assert_allclose(function(theta, X, y, weights=times), repeated)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: poisson_log.loss([0.0], np.ones((2, 1)), [1, -1]), "outside the support in row 1"),
        (lambda: poisson_log.loss([0.0], np.ones((2, 1)), [[1], [1]]), "y must have the shape"),
        (lambda: poisson_log.gradient([0.0, 1.0], ONE, [1]), "theta must hold 1 coefficient"),
        (lambda: categorical_canonical.loss([0.0], ONE, [2]), "outside the support"),
        (lambda: binomial_logit.predict([0.0], ONE, n=2.5), "n is outside its declared set"),
        (lambda: student_t_identity_log_log.predict([0.0, 0.0, -1.0], ONE), "infinite or undefined in row 0"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
