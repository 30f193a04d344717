"""Special functions that NumPy and SciPy lack, or compute slowly."""

import math
from typing import Any

import numpy as np
from scipy import special


def _series(x: Any, *coefficients: float) -> Any:
    """The polynomial with these coefficients, the constant first."""
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    return total + coefficients[0]


def _exp_tail(x: Any, order: int) -> Any:
    """(exp(x) less its first `order` Taylor terms) / x**order."""
    far = np.expm1(x) / x
    if order == 1:
        return np.where(x == 0, 1.0, far)
    for k in range(1, order):
        far = (far - 1 / math.factorial(k)) / x
    return np.where(np.abs(x) < 0.5, _series(x, *(1 / math.factorial(order + k) for k in range(13))), far)


def _log_tail(x: Any, order: int) -> Any:
    """(log(1 + x) less its Taylor terms below x**order) / x**order, without its sign."""
    far = np.log1p(x) / x
    if order == 1:
        return np.where(x == 0, 1.0, far)
    for k in range(1, order):
        far = (1 / k - far) / x
    return np.where(np.abs(x) < 0.125, _series(-x, *(1 / (order + k) for k in range(18))), far)


def _times(weight: Any, value: Any) -> Any:
    """A product that is zero where the weight is, even if the value has overflowed."""
    return np.where(weight == 0, 0.0, weight * value)


def _trigamma(x: Any) -> Any:
    """The derivative of the digamma function, by its recurrence and asymptotic series: SciPy's is far slower."""
    if np.any(x < 0):
        reflected = _trigamma(np.where(x < 0, 1 - x, x))
        return np.where(x < 0, (np.pi / np.sin(np.pi * (x - np.round(x)))) ** 2 - reflected, reflected)
    u = 1 / (x + 10)
    bernoulli = _series(u**2, 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
    total = u * (1 + u * (0.5 + u * bernoulli))
    for k in range(9, -1, -1):
        total += (1 / (x + k)) ** 2
    return total


def _polygamma(order: int, x: Any) -> Any:
    """A higher derivative of the digamma function; NaN far below zero, where SciPy would take -x steps."""
    return special.polygamma(order, np.where(x > -100, x, np.nan))


def _series_step(x: Any, step: Any, *coefficients: float) -> Any:
    """The change in a polynomial in 1/x with no constant term, by divided differences."""
    before, after = 1 / x, 1 / (x + step)
    value = slope = 0.0
    for coefficient in reversed(coefficients):
        value = value * before + coefficient
        slope = slope * after + value
    return -step * before * after * slope


def _loggamma_step(x: Any, step: Any) -> Any:
    """gammaln(x + step) - gammaln(x), for x > 0 and step >= 0, without the cancellation."""
    far = x + 12
    total = (far - 0.5) * np.log1p(step / far) + step * (np.log(far + step) - 1)
    total += _series_step(far, step, 1 / 12, 0, -1 / 360, 0, 1 / 1260, 0, -1 / 1680, 0, 1 / 1188, 0, -691 / 360360)
    return total - sum(np.log1p(step / (x + k)) for k in range(12))


def _digamma_step(x: Any, step: Any) -> Any:
    """digamma(x + step) - digamma(x), for x > 0 and step >= 0, without the cancellation."""
    far = x + 12
    series = -1 / 2, -1 / 12, 0, 1 / 120, 0, -1 / 252, 0, 1 / 240, 0, -1 / 132, 0, 691 / 32760, 0, -1 / 12
    total = np.log1p(step / far) + _series_step(far, step, *series)
    return total + sum(step / (x + k + step) / (x + k) for k in range(12))


def _trigamma_step(x: Any, step: Any) -> Any:
    """trigamma(x + step) - trigamma(x), for x > 0 and step >= 0, without the cancellation."""
    series = 1, 1 / 2, 1 / 6, 0, -1 / 30, 0, 1 / 42, 0, -1 / 30, 0, 5 / 66, 0, -691 / 2730, 0, 7 / 6
    total = _series_step(x + 12, step, *series)
    for k in range(12):
        before, after = 1 / (x + k), 1 / (x + k + step)
        total -= step * after * before * (before + after)
    return total


def _lambertw(x: Any, branch: int) -> Any:
    """A real branch of Lambert's W; NaN where it is complex."""
    w = special.lambertw(x, branch)
    return np.where(w.imag == 0, w.real, np.nan)


def _scaled_expint(s: Any, x: Any) -> Any:
    """exp(x) times the integral of exp(-x t) / t**s from t = 1, by the trapezoidal rule in log(t - 1)."""
    total, width = 0.0, 1 / (1 + x + np.abs(s))
    for v in np.arange(-4, 60, 0.2):
        u = width * np.exp(v - np.exp(-v))
        total = total + 0.2 * u * (1 + np.exp(-v)) * np.exp(-x * u - s * np.log1p(u))
    return np.where(x > 1e-20, total, np.nan)


def _zeta_terms(s: Any, a: Any, order: int) -> Any:
    """a**s times a derivative in s of the sum of (k + a)**-s, less the integral from k = 12 on (Euler–Maclaurin)."""
    total = sum((-np.log(k + a)) ** order * (1 + k / a) ** -s for k in range(12))
    end = 12 + a
    derivatives = [(-np.log(end)) ** m * (end / a) ** -s for m in range(order + 1)]
    total = total + derivatives[order] / 2
    for k, bernoulli in enumerate(special.bernoulli(18)[2:]):
        derivatives = [((s + k) * d + m * derivatives[m - 1]) / end for m, d in enumerate(derivatives)]
        total = total + bernoulli / math.factorial(k + 2) * derivatives[order]
    return np.where(s == np.inf, (-np.log(a)) ** order, total)


def _zeta(s: Any, a: Any, order: int) -> Any:
    """a**s times a derivative in s of Hurwitz's zeta function, for s > 0."""
    log_end = np.log(12 + a)
    parts = sum(math.perm(order, m) * log_end ** (order - m) / (s - 1) ** (m + 1) for m in range(order + 1))
    return _zeta_terms(s, a, order) + (-1) ** order * (12 + a) * (1 + 12 / a) ** -s * parts


def _zeta_regular(x: Any, a: Any, order: int) -> Any:
    """A derivative of zeta(1 + x, a) - 1/x, which has no pole at x = 0."""
    log_end = np.log(12 + a)
    # SciPy's 1F1 fails for the tiniest arguments.
    decay = np.where(np.abs(x) < 1e-18, 1.0, special.hyp1f1(order + 1, order + 2, -x * log_end))
    integral = (-log_end) ** (order + 1) / (order + 1) * decay
    return _zeta_terms(1 + x, a, order) / a ** (1 + x) + integral


def _lerch(x: Any, s: Any, a: Any, order: int) -> Any:
    """A derivative in s of the sum of x**k / (k + a)**s, for |x| <= 1: 64 pairs of terms, then Gregory's formula."""

    decay = 2 * np.log(np.abs(x))

    def pair(k: float) -> Any:
        logs = np.log(2 * k + a), np.log(2 * k + a + 1)
        even, odd = ((-log) ** order * np.exp((k * decay if k else 0) - s * log) for log in logs)
        return even + x * odd

    total = sum(pair(k) for k in range(64))
    # The integral from 64 on, by the trapezoidal rule in a variable in which both ends vanish quickly.
    for t in np.arange(-3.75, 42, 0.25):
        distance = np.exp(t - np.exp(-t))
        if np.all(distance * decay < -800):
            break
        total = total + 0.25 * distance * (1 + np.exp(-t)) * pair(64 + distance)
    differences, gregory = np.array([pair(k) for k in range(64, 76)]), [-1.0]
    for _ in range(12):
        gregory.append(-sum(weight / (len(gregory) + 1 - k) for k, weight in enumerate(gregory)))
        total = total + gregory[-1] * differences[0]
        differences = -np.diff(differences, axis=0)
    return np.where(x == 1, _zeta(s, a, order) / a**s, np.where(np.abs(x) <= 1, total, np.nan))


def _hyp1f1(a: Any, b: Any, x: Any) -> Any:
    """Kummer's function; NaN far above where it overflows, as SciPy would take about x steps."""
    return special.hyp1f1(a, b, np.where(x < 1e6, x, np.nan))


def _hypergeometric(x: Any, n_upper: int, *parameters: Any) -> Any:
    """The series pFq, with the upper parameters first; NaN where it does not settle, or cancels."""
    total = size = term = np.ones(np.broadcast(x, *parameters).shape)
    for k in range(5000):
        upper, lower = (math.prod(p + k for p in part) for part in (parameters[:n_upper], parameters[n_upper:]))
        term = term * x * upper / (lower * (k + 1))
        total, size = total + term, size + np.abs(term)
        if not np.any(np.abs(term) > 1e-18 * size):
            break
    return np.where((np.abs(term) <= 1e-18 * size) & (size <= 1e3 * np.abs(total)), total, np.nan)
