"""The transforms that learn from the fitted rows: formulaic's own, with their state kept as JSON."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

from symglm.errors import DataError
from symglm.kernels.contract import Array

STATEFUL = {name: TRANSFORMS[name] for name in ("center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc")}
LARGEST_BASIS = 200
State = dict[str, Any]


def check_arguments(name: str, values: Sequence[Any], keywords: Mapping[str, Any]) -> str | None:
    """What is wrong with a transform's arguments after the first, if anything."""
    try:
        options = _options(name, values, keywords)
    except TypeError as error:
        return f"{name} {error}"
    for option in ("df", "degree"):
        size = options.get(option)
        if size is not None and not (type(size) is int and (name != "bs" or option == "df") <= size <= LARGEST_BASIS):
            return f"{option} must be a whole number from 1 to {LARGEST_BASIS}"
    knots = options.get("knots")
    if knots is not None and not (isinstance(knots, list | tuple) and len(knots) <= LARGEST_BASIS):
        return f"knots must be a list of at most {LARGEST_BASIS} numbers"
    return None


def learn(function: Callable[..., Any], x: Any, values: Sequence[Any], keywords: Mapping[str, Any]) -> State:
    """The state that a transform takes from `x`."""
    if function is STATEFUL["poly"] and not (options := _options("poly", values, keywords))["raw"]:
        _require_distinct(len(np.unique(x)), options["degree"])
    state: State = {}
    function(x, *values, **_sorted_knots(keywords), _state=state)
    return {key: _plain(value) for key, value in state.items()}


def apply(
    function: Callable[..., Any], x: Any, values: Sequence[Any], keywords: Mapping[str, Any], state: State
) -> Any:
    """The transform of `x`. A spline is NaN beyond its bounds, so that the caller can name the row."""
    beyond = None
    if function is STATEFUL["bs"] and _options("bs", values, keywords)["extrapolation"] == "raise":
        beyond = (x < state["lower_bound"]) | (x > state["upper_bound"])
        x = np.where(beyond, state["lower_bound"], x)
    own = function in STATEFUL.values()
    held = {key: np.array(value) if own and isinstance(value, list) else value for key, value in state.items()}
    result = function(x, *values, **keywords, _state=held)
    if held.keys() != state.keys():
        raise DataError("its fitted state is incomplete")
    for column in result.values() if beyond is not None else ():
        column[beyond] = np.nan
    return result


@dataclass(frozen=True)
class Spread:
    """A column's range and its first moments, as the few weighted points of its Gauss rule. Chunks' spreads add up."""

    points: Array
    weights: Array
    size: int  # this many points have the column's moments up to 2 * size - 1
    low: float
    high: float

    @staticmethod
    def of(x: Array, size: int, weights: Array | None = None) -> "Spread":
        weights = np.ones(len(x)) if weights is None else weights
        shift = x[0]
        centres, norms = _recurrence(x - shift, weights, size)
        sides = np.diag(np.sqrt(norms[1:] / norms[:-1]), 1)
        points, vectors = np.linalg.eigh(np.diag(centres) + sides + sides.T)
        return Spread(points + shift, norms[0] * vectors[0] ** 2, size, float(x.min()), float(x.max()))

    def __add__(self, other: "Spread") -> "Spread":
        both = Spread.of(np.r_[self.points, other.points], self.size, np.r_[self.weights, other.weights])
        return Spread(both.points, both.weights, self.size, min(self.low, other.low), max(self.high, other.high))


def spread_size(name: str, values: Sequence[Any], keywords: Mapping[str, Any]) -> int | None:
    """How many points of a Spread settle a transform; None if it needs more than a range and moments."""
    options = _options(name, values, keywords)
    if name == "poly":
        return 1 if options["raw"] else options["degree"] + 1
    if "knots" not in options:
        return 2
    at_quantiles = options["df"] is not None
    return None if at_quantiles or options.get("constraints") == "center" else 1


def learn_from_spread(name: str, spread: Spread, values: Sequence[Any], keywords: Mapping[str, Any]) -> State:
    """The state that `learn` would take from all the rows."""
    options = _options(name, values, keywords)
    if "knots" in options or options.get("raw"):
        return learn(STATEFUL[name], np.array([spread.low, spread.high]), values, keywords)
    centres, norms = _recurrence(spread.points, spread.weights, spread.size)
    if name == "poly":
        _require_distinct(len(norms), options["degree"])
        return {"alpha": centres[:-1].tolist(), "norms2": norms.tolist()}
    center, scale = options.get("center", True), options.get("scale", options.get("rescale", False))
    center = float(centres[0]) if center is True else None if center is False else center
    ddof = options.get("ddof", 1)
    if scale is True:
        scale = float(np.sqrt(spread.weights @ (spread.points - (center or 0)) ** 2 / (norms[0] - ddof)))
    return {"ddof": ddof, "center": center, "scale": None if scale is False else scale}


def _recurrence(x: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """The centres and squared norms of the monic orthogonal polynomials; fewer than `size` if x has few values."""
    centres: list[float] = []
    norms: list[float] = []
    previous, current, width = np.zeros(len(x)), np.ones(len(x)), np.ptp(x)
    for degree in range(size):
        squares = weights * current**2
        if degree and (width == 0 or squares.sum() <= (1e-12 * width) ** 2 * norms[-1]):
            break
        norms.append(squares.sum())
        centres.append(float(squares @ x) / norms[-1])
        previous, current = current, (x - centres[-1]) * current - (norms[-1] / norms[-2] if degree else 0) * previous
    return np.array(centres), np.array(norms)


def _require_distinct(count: int, degree: int) -> None:
    if count <= degree:
        raise DataError(f"a polynomial of degree {degree} needs more than {count} distinct values")


def _sorted_knots(keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    return {**keywords, "knots": sorted(keywords["knots"])} if keywords.get("knots") else keywords


def _options(name: str, values: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    bound = inspect.signature(STATEFUL[name]).bind(None, *values, **keywords)
    if "_state" in bound.arguments:
        raise TypeError("has too many arguments")
    bound.apply_defaults()
    return bound.arguments


def _plain(value: Any) -> Any:
    if isinstance(value, dict) and value and value.keys() == set(range(len(value))):
        return [_plain(value[key]) for key in range(len(value))]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
