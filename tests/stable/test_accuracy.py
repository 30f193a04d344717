"""Loss, gradient and Hessian of pairs of family and link, against mpmath on the unsimplified expressions."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from stable.running import POSITIVE, REALS, c, counts, interval, run, y, z
from sympy import exp, log, loggamma

from symglm.codegen.stable import Quantity, Space, stabilize

LOGIT, CLOGLOG, PROBIT, LOG = 1 / (1 + exp(-z)), 1 - exp(-exp(z)), sp.erfc(-z / sp.sqrt(2)) / 2, exp(z)
SIZES = (0, 3e-11, 2e-5, 0.004, 0.3, 1.7, 5.2, 9.1, 13, 27, 41, 170, 360, 690)


def binomial(p):
    return y * log(p) + (c - y) * log(1 - p)


def negative_binomial(mu):
    return loggamma(y + c) - loggamma(c) + c * log(c / (c + mu)) + y * log(mu / (c + mu))


# The log density, the support, the constant's set and value, values of y, and the range of z.
CASES = {
    "binomial logit": (binomial(LOGIT), counts(0, c), counts(1), 400, (0, 7, 400), (-700, 700)),
    "binomial probit": (binomial(PROBIT), counts(0, c), counts(1), 12, (0, 5, 12), (-45, 45)),
    "binomial cloglog": (binomial(CLOGLOG), counts(0, c), counts(1), 12, (0, 5, 12), (-700, 6)),
    "zero-truncated binomial": (
        *(binomial(LOGIT) - log(1 - (1 - LOGIT) ** c), counts(1, c), counts(2)),
        *(9, (1, 4, 9), (-400, 400)),
    ),
    "zero-truncated negative binomial": (
        *(negative_binomial(LOG) - log(1 - (c / (c + LOG)) ** c), counts(1), POSITIVE),
        *(2.5, (1, 30), (-400, 400)),
    ),
    "zero-truncated Poisson": (y * z - log(exp(LOG) - 1), counts(1), POSITIVE, 1, (1, 7), (-700, 13)),
    "logarithmic": (y * log(LOGIT) - log(-log(1 - LOGIT)), counts(1), POSITIVE, 1, (1, 6), (-400, 400)),
    "Borel": ((y - 1) * log(LOGIT) - LOGIT * y, counts(1), POSITIVE, 1, (1, 8), (-700, 700)),
    "Lindley": (log(LOG**2 / (1 + LOG)) - LOG * y, POSITIVE, POSITIVE, 1, (0.01, 12), (-700, 700)),
    "inverse Gaussian": (-c * (y - LOG) ** 2 / (2 * LOG**2 * y), POSITIVE, POSITIVE, 1.5, (0.01, 30), (-300, 300)),
    "Pareto": (z + LOG * (log(c) - log(y)), interval(c, sp.oo), POSITIVE, 700, (700.00001, 900), (-700, 700)),
    "continuous Bernoulli": (y * z + log(z / (exp(z) - 1)), interval(0, 1, True), POSITIVE, 1, (0, 0.5), (-700, 700)),
    "truncated exponential": (
        *(z - LOG * y - log(1 - exp(-LOG * c)), interval(0, c, True), POSITIVE),
        *(3, (0.1, 1.5), (-200, 9.5)),
    ),
    "beta by its mean": (
        c * LOGIT * log(y / (1 - y)) - loggamma(c * LOGIT) - loggamma(c * (1 - LOGIT)),
        *(interval(0, 1), POSITIVE, 7.5, (0.01,), (-41, 41)),
    ),
    "truncated normal": (y * z - z**2 / 2 - log(PROBIT), POSITIVE, POSITIVE, 1, (0.1,), (-41, 27)),
    "von Mises": (LOG * y - log(sp.besseli(0, LOG)), interval(-0.9, 0.9), POSITIVE, 1, (0.5,), (-170, 13)),
}


@pytest.mark.parametrize("name", CASES)
def test_holds_ten_digits_in_the_tails_and_near_zero(name):
    log_density, support, allowed, constant, responses, (low, high) = CASES[name]
    exact = [-log_density.diff(z, order) for order in range(4)]
    quantities = {f"f{order}": Quantity(exact[order], relative=order == 2) for order in range(3)}
    result = stabilize(quantities, Space({z: REALS}, {c: allowed, y: support}))
    assert not any(stable.failures for stable in result.quantities.values())
    reference = sp.lambdify((z, y, c), exact, "mpmath", cse=True)
    points = sorted({sign * size for size in SIZES for sign in (1, -1) if low <= sign * size <= high})
    for response in responses:
        computed = run({name: result[name] for name in quantities}, z=points, y=response, c=constant)
        for index, point in enumerate(points):
            lost = 0.25 * min(abs(point), 45) ** 2 if log_density.has(sp.erfc) else 1.4 * abs(point)
            with mpmath.workdps(int(30 + lost + (200 if abs(point) < 1e-3 else 80 * (4 < point < 7)))):
                truth = [float(mpmath.re(f)) for f in reference(*map(mpmath.mpf, (point or 1e-30, response, constant)))]
            for order, values in enumerate(computed.values()):
                scale = (1e-280 if order == 2 else 1) + abs(truth[order]) + (1 + abs(point)) * abs(truth[order + 1])
                value = np.broadcast_to(values, len(points))[index]
                assert abs(value - truth[order]) <= 1e-10 * scale, (order, point, response)
