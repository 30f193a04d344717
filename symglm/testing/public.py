"""Properties of `loss`, `gradient` and `hessian`, whoever wrote them."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from symglm.kernels.contract import Array
from symglm.testing.compare import require, require_close
from symglm.testing.examples import Data
from symglm.testing.subject import PUBLIC, Subject, takes
from symglm.testing.truth import truth_at

_STEPS = 4.0 ** -np.arange(5)
_ROUNDING = 1e-12  # what a function's value may lose, relative to 1 + its size


def value(subject: Subject, name: str, data: Data, **weights: Any) -> Array:
    """The result of one of the three, which must be finite and of the right shape."""
    fixed = {k: v for k, v in data.fixed.items() if subject.generated or takes(subject.functions[name], k)}
    result = subject.call(name, data.theta, data.X, data.y, **fixed, **weights)
    shape = (len(data.theta),) * PUBLIC.index(name)
    require(
        result is not None and np.shape(result) == shape, f"{name} must give the shape {shape}, not {result!r:.200}."
    )
    result = np.asarray(result, float)
    require(np.isfinite(result), f"{name} is {result.tolist()} at theta = {data.theta.tolist()}, inside the domain.")
    return result


def _differences(function: Callable[[float], Array], longest: float) -> tuple[Array, Array]:
    """The derivative at 0 and a bound on its error.

    Central differences at shrinking steps are extrapolated in pairs. A result's error is its distance from its
    neighbours, plus the rounding that its step magnifies, and the result with the least is taken. At a kink, as in
    Huber's loss, any value between the two one-sided slopes is right.
    """
    steps = longest * _STEPS
    ends = np.array([[np.ravel(function(sign * step)) for sign in (1, -1)] for step in steps])
    central = (ends[:, 0] - ends[:, 1]) / (2 * steps[:, None])
    better = central[1:] + (central[1:] - central[:-1]) / 15
    gaps = np.abs(np.diff(better, axis=0))
    rounding = _ROUNDING * (1 + np.abs(ends[2:]).max(axis=1)) / steps[2:, None]
    errors = gaps + np.vstack([gaps[1:], gaps[-1:]]) + rounding
    best = errors.argmin(axis=0), np.arange(errors.shape[1])
    bends = (ends[-2:].sum(axis=1) - 2 * np.ravel(function(0))) / steps[-2:, None]
    jump = np.abs(4 * bends[1] - bends[0]) / 3
    return better[1:][best], 4 * errors[best] + jump


def _matches_differences(subject: Subject, data: Data, name: str, source: str) -> bool:
    z, width = data.z, data.X.shape[1]
    columns = []
    for position, unit in enumerate(np.eye(len(data.theta))):
        span, own = subject.space.spans(data.fixed, len(z))[position // width], z[position // width]
        room = min(1, own.min() - span.low, span.high - own.max())
        longest = room / 32 / np.abs(data.X[:, position % width]).max()

        def moved(step: float, unit: Array = unit) -> Data:
            return replace(data, theta=data.theta + step * unit)

        if not all(subject.space.inside(moved(sign * longest).z, data.fixed).all() for sign in (1, -1)):
            return False
        columns.append(_differences(lambda step: value(subject, source, moved(step)), longest))
    got = value(subject, name, data)
    estimate, bound = (part.T.reshape(got.shape) for part in np.swapaxes(columns, 0, 1))
    require_close(name, got, f"the difference quotient of {source}", estimate, bound + 1e-10 * np.abs(estimate))
    return bool((bound <= 1e-4 * (1 + np.abs(estimate).max())).all())


def gradient_matches(subject: Subject, data: Data) -> bool:
    return _matches_differences(subject, data, "gradient", "loss")


def hessian_matches(subject: Subject, data: Data) -> bool:
    return _matches_differences(subject, data, "hessian", "gradient")


def is_symmetric(subject: Subject, data: Data) -> bool:
    hessian = value(subject, "hessian", data)
    require_close("hessian", hessian, "its transpose", hessian.T)
    return True


def is_convex(subject: Subject, data: Data) -> bool:
    for row in range(len(data.X)):  # one at a time, since a sum could hide a row's negative curvature
        eigenvalues = np.linalg.eigvalsh(value(subject, "hessian", _taken(data, [row])))
        least = -1e-9 * (1e-3 + eigenvalues[-1])
        require(eigenvalues[0] >= least, f"The Hessian of row {row} has the eigenvalue {eigenvalues[0]}.")
    return True


def matches_density(subject: Subject, data: Data) -> bool:
    """Hand-written losses often leave out b(y), so only their changes with theta are compared."""
    spans = subject.space.spans(data.fixed, len(data.z))
    law, constants = subject.law(data.y[0].size), subject.space.symbols(data.fixed)
    if law.is_numeric:
        data = _taken(data, [0])

    def both(at: Data) -> Array:
        rows = [truth_at(law, z, spans, y, constants, 160).get("loss")[0] for z, y in zip(at.z.T, at.y, strict=True)]
        return np.array([value(subject, "loss", at), float(sum(rows)), float(sum(map(abs, rows)))])

    what, (got, exact, size) = "loss", both(data)
    if not (subject.generated and subject.info["has_density"]):
        usual = replace(data, theta=np.array([[span.at(0.25) / data.X[0, 0], 0] for span in spans]).ravel())
        if not subject.space.inside(usual.z, data.fixed).all():
            return False
        base = both(usual)
        what, got, exact = f"loss, less that at theta = {usual.theta.tolist()},", got - base[0], exact - base[1]
        size += abs(base[0]) + base[2]
    if not np.isfinite(size):
        return False
    require_close(what, got, "the density in mpmath", exact, 1e-9 * (1 + size))
    return True


def _taken(data: Data, rows: Any) -> Data:
    return replace(data, X=data.X[rows], y=data.y[rows])


def _sums_rows(subject: Subject, data: Data, counts: list[int], source: str, **weights: Any) -> bool:
    for name in filter(subject.has, PUBLIC):
        rows = np.array([value(subject, name, _taken(data, [row])) for row in np.repeat(range(len(counts)), counts)])
        got = value(subject, name, data, **weights)
        require_close(name, got, source, rows.sum(axis=0), 1e-9 * (1e-3 + np.abs(rows).max()))
    return True


def is_additive(subject: Subject, data: Data) -> bool:
    return _sums_rows(subject, data, [1] * len(data.X), "the sum over single rows")


def takes_weights(subject: Subject) -> bool:
    return all(
        "weights" in inspect.signature(subject.functions[name]).parameters for name in filter(subject.has, PUBLIC)
    )


def weights_repeat(subject: Subject, data: Data) -> bool:
    counts = [3, 1, 0]
    return _sums_rows(subject, data, counts, f"repeating the rows {counts} times", weights=np.array(counts, float))
