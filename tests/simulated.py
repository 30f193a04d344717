"""Seeded data for the solver's tests."""

import numpy as np
from scipy.special import expit


def columns(n, p, seed=0):
    """Correlated columns, far from centred and on very different scales, with a predictor of modest size."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    z = X @ rng.normal(0, 0.8 / np.sqrt(p), p)
    return (X + rng.normal(0, 3, p)) * 10 ** rng.uniform(-2, 2, p), z, rng


def responses(family, z, rng):
    if family == "bernoulli":
        return rng.binomial(1, expit(z)).astype(float)
    if family == "poisson":
        return rng.poisson(np.exp(z)).astype(float)
    if family == "gamma":
        return rng.gamma(3, np.exp(z) / 3)
    if family == "negative_binomial":
        return rng.poisson(rng.gamma(2, np.exp(z) / 2)).astype(float)
    if family == "categorical":
        return np.argmax(np.outer(z, [0, 1, -0.5]) + rng.gumbel(size=(len(z), 3)), axis=1)
    return z + rng.normal(size=len(z))


def problem(family, n, p, seed=0):
    X, z, rng = columns(n, p, seed)
    return X, responses(family, z, rng)


def distance(model, reference):
    """The largest gap between two fits' coefficients, in standard errors."""
    return np.max(np.abs(model.coef - reference.coef) / reference.se)
