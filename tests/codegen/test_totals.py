"""The routine that generated modules use for sums and integrals with no closed form."""

import numpy as np
import pytest
from scipy import special

from symglm.codegen.routines.moments import _moments

COUNTS, LINE = (0, np.inf, 1.0), (-np.inf, np.inf, 0.0)
# The log weight and a function; the support; values of the parameter; the log total, the mean and the variance.
CASES = {
    "narrow to wide counts": (
        lambda y, x: (y * np.log(x) - special.gammaln(y + 1), y),
        COUNTS,
        [1e-250, 1e-9, 0.7, 20, 9000],
        lambda x: (x, x, x),
    ),
    "a long tail of counts": (
        lambda y, x: (-x * y, y),
        COUNTS,
        [1e-9, 1e-3, 5],
        lambda x: (-np.log(-np.expm1(-x)), 1 / np.expm1(x), np.exp(x) / np.expm1(x) ** 2),
    ),
    "a power law": (
        lambda y, x: (-x * np.log(y), y),
        (1, np.inf, 1.0),
        [3.1, 6],
        lambda x: (
            np.log(special.zeta(x)),
            special.zeta(x - 1) / special.zeta(x),
            special.zeta(x - 2) / special.zeta(x) - (special.zeta(x - 1) / special.zeta(x)) ** 2,
        ),
    ),
    "both ends of a finite set": (
        lambda y, x: (x * y + np.log(special.binom(900, y)), y),
        (0, 900, 1.0),
        [-30, 0, 9],
        lambda x: (900 * np.logaddexp(0, x), 900 * special.expit(x), 900 * special.expit(x) * special.expit(-x)),
    ),
    "a pole at an end": (
        lambda y, x: ((x - 1) * np.log(y) - y, np.log(y)),
        (0, np.inf, 0.0),
        [0.1, 1, 3000],
        lambda x: (special.gammaln(x), special.psi(x), special.polygamma(1, x)),
    ),
    "a distant kink": (lambda y, x: (-abs(y - x), y), LINE, [-1e4, 0.3], lambda x: (np.log(2), x, 2)),
    "two peaks": (
        lambda y, x: (np.logaddexp(-((y - x) ** 2) / 2, -((y + x) ** 2) / 2), y + 1),
        LINE,
        [1, 25],
        lambda x: (np.log(8 * np.pi) / 2, 1, 1 + x**2),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_totals_hold_ten_digits(name):
    terms, support, values, exact = CASES[name]
    x = np.array([*values, values[0]], dtype=float)
    with np.errstate(all="ignore"):
        total, means, covariances = _moments(lambda y, z: terms(y, z[0]), support, x[None])
    np.testing.assert_allclose(total, exact(x)[0], rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(means[0], exact(x)[1], rtol=1e-10)
    np.testing.assert_allclose(covariances[0, 0], exact(x)[2], rtol=1e-10)


def test_what_diverges_is_not_finite_and_spoils_nothing_else():
    s = np.array([1.05, 2.0, 2.5])
    with np.errstate(all="ignore"):
        total, means, covariances = _moments(lambda y, z: (-z[0] * np.log(y), y), (1, np.inf, 1.0), s[None])
    np.testing.assert_allclose(total, np.log(special.zeta(s)), rtol=1e-10)
    np.testing.assert_allclose(means[0], [np.inf, np.inf, special.zeta(1.5) / special.zeta(2.5)], rtol=1e-10)
    assert not np.isfinite(covariances).any()
