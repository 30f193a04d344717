"""Generated functions against mpmath, far into the tails.

mpmath is too slow to ask everywhere. So each function is also run along a dense sweep of one predictor, and mpmath is
asked where the result is roughest or stops being finite: there a formula gives way to another, or loses digits.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from symglm.kernels.contract import Array, Mask
from symglm.symbolic.totals.evaluate import context
from symglm.testing.compare import require
from symglm.testing.examples import Sweep, sweep_limit
from symglm.testing.law import Numbers
from symglm.testing.result import Violation
from symglm.testing.spans import Span
from symglm.testing.subject import Subject
from symglm.testing.truth import truth_at

TOLERANCE = 1e-10
TINY = 1e-280  # the floor of a quantity that must keep its digits however small it gets
_LARGEST = 1e300
_BESIDE_LARGEST = 1e-4  # times the tolerance, this is the rounding of a matrix's largest entry
_PRECISIONS = (320, 1280, 2560, 3400)  # bits; from the second on, 1 + x keeps any double x
_NUMERIC_PRECISIONS = (160, 200)
_ORDER = 9  # of the differences that measure roughness
_PLACES = 3  # the roughest is often harmless, such as where a value underflows
_JUMP = 70  # what they make of a unit step


@dataclass(frozen=True)
class Output:
    """One result of a generated function, and the property of `Truth` that it must equal."""

    truth: str
    claims: tuple[str, ...]  # the quantities of the module's ACCURACY that it is made of
    floor: float = TINY
    shifted: bool = False  # only up to a term that is free of the predictors
    is_matrix: bool = False


@dataclass(frozen=True)
class View:
    """Functions of the same variables. `evaluate` takes those as (k, n), and gives each output with its rows last."""

    variable: str
    names: Sequence[str]  # of each variable, in ACCURACY
    spans: Sequence[Span]
    inside: Callable[[Array], Mask]
    evaluate: Callable[[Array], Mapping[str, Array]]
    outputs: Mapping[str, Output]


def hold(subject: Subject, example: Sweep, view: View) -> bool:
    """Raise a Violation at any value that is provably off. False if mpmath could settle none."""
    if not view.inside(example.z[:, None]).all():
        return False
    judge = _Judge(subject, example, view)
    settled = [judge.settles(name, example.z) for name in view.outputs]
    if not judge.law.is_numeric:
        for run in view.spans[example.along].sweeps(sweep_limit(len(example.z))):
            x = np.repeat(example.z[:, None], len(run), axis=1)
            x[example.along] = run
            x = x[:, view.inside(x)]
            values = view.evaluate(x) if x.shape[1] > 2 * _ORDER else {}
            for name in view.outputs if values else ():
                require(np.shape(values[name])[-1:] == x.shape[1:], f"{name} does not have an entry for each row.")
                for index in _suspects(
                    values[name].reshape(-1, x.shape[1]), x[example.along], view.outputs[name].floor
                ):
                    judge.settles(name, x[:, index])
    return any(settled)


def _suspects(values: Array, x: Array, floor: float) -> Iterator[int]:
    """The points on either side of the roughest places, and the first and last where a value is not finite."""
    broken = np.flatnonzero(~np.isfinite(values).all(axis=0))
    yield from {*broken[:1], *broken[-1:]}
    slopes = np.abs(np.diff(values) / np.diff(x))
    middle = slice(_ORDER // 2, -(_ORDER // 2) - 1)
    sizes = np.abs([values[:, middle], values[:, 1:][:, _ORDER // 2 : -(_ORDER // 2)]])
    scale = (
        floor + sizes.min(axis=0) + (1 + np.abs(x[middle])) * np.fmin(slopes[:, : 1 - _ORDER], slopes[:, _ORDER - 1 :])
    )
    # A smooth function is nearly a polynomial, or else its logarithm is; the complex one shows a flipped sign.
    plain, logarithmic = (np.abs(np.diff(form, _ORDER)) for form in (values, np.log(values + 0j)))
    roughness = np.fmin(plain, logarithmic * (sizes.max(axis=0) + scale * TOLERANCE))
    roughness = np.nan_to_num(roughness / scale, posinf=0).max(axis=0)
    for _ in range(_PLACES):
        if roughness[place := roughness.argmax()] > _JUMP * TOLERANCE / 4:
            yield from place + _ORDER // 2 + np.arange(2)
            roughness[max(place - _ORDER, 0) : place + _ORDER + 1] = 0


class _Judge:
    def __init__(self, subject: Subject, example: Sweep, view: View) -> None:
        self.view, self.subject = view, subject
        self.law = law = subject.law(example.y.size)
        self.precisions = _NUMERIC_PRECISIONS if law.is_numeric else _PRECISIONS
        self.usual = np.array([span.at(0.25) for span in view.spans])
        constants = subject.space.symbols(example.fixed)
        self.given = {"y": example.y.item()} if example.y.ndim == 0 else {}
        self.truth = lambda x, bits: truth_at(law, x, view.spans, example.y, constants, bits)
        self.values = cache(lambda x: view.evaluate(np.array(x)[:, None]))

    def settles(self, name: str, x: Array) -> bool:
        """Whether the value at x is shown to be right. One that is shown to be wrong raises a Violation."""
        output = self.view.outputs[name]
        got = self.values(tuple(x))[name]
        floor, shift = self._floors(output, x, got.shape), context().zero
        got = got.ravel()
        if np.isinf(floor).all():
            return False
        if output.is_matrix and len(got) > 1:
            floor += _BESIDE_LARGEST * np.nan_to_num(np.abs(got), posinf=0).max()
        if output.shifted:
            exact = self.truth(self.usual, self.precisions[0]).get(output.truth)[0]
            if not (self.view.inside(self.usual[:, None]).all() and abs(exact) < _LARGEST):
                return False
            usual = self.values(tuple(self.usual))[name].item()
            if usual == np.inf and output.truth == "deviance":
                return False  # rightly so where the saturated fit is infinite; the property "deviance" judges that
            require(np.isfinite(usual), f"{name} at {self.view.variable} = {self.usual.tolist()} is {usual}.")
            floor, shift = floor + abs(usual), usual - exact
        return self._compare(name, x, got, floor, np.full(len(got), shift))

    def _floors(self, output: Output, x: Array, shape: tuple[int, ...]) -> Array:
        """An entry with holes has a floor of 1, and within them an infinite one."""
        place = self.given | dict(zip(self.view.names, x, strict=True))
        floors = np.full(shape, output.floor)
        for entry, box in self.subject.holes(output.claims):
            within = all(low <= place[v] <= high for v, (low, high) in box.items() if v in place)
            # A vector family's entries and predictors share their names.
            for index in [()] if self.law.is_vector else {entry, entry[::-1]}:
                floors[index] = np.maximum(floors[index], np.inf if within else 1.0)
        return floors.ravel()

    def _compare(self, name: str, x: Array, got: Array, floor: Array, shift: Numbers) -> bool:
        """A value passes once it agrees at any precision. It fails only where two precisions agree on another."""
        output = self.view.outputs[name]
        unsettled, earlier = np.isfinite(floor), np.full(len(got), np.nan)
        for rung, bits in enumerate(self.precisions):
            exact = self.truth(x, bits).get(output.truth) + shift
            true = exact.astype(float)
            # Too few bits turn a tiny value into an exact zero.
            resolved = (true != 0) | (floor > TINY)
            usable = (np.abs(true) < _LARGEST) & (resolved | (rung > 0))
            error, allowed = np.abs(got - true), TOLERANCE * (floor + np.abs(true))
            steady = np.abs(true - earlier) <= allowed / 10
            if (unsettled & usable & ~(error <= allowed) & (steady | (error < np.abs(true) / 1e4))).any():
                allowed += TOLERANCE * self._sensitivity(output, x, bits, exact - shift)
            unsettled &= ~(usable & (error <= allowed)) & ~(_beyond_doubles(exact) & ~(np.abs(got) < _LARGEST / 2))
            for entry in np.flatnonzero(unsettled & usable & steady & np.isfinite(allowed)):
                what = f"{name}[{entry}]" if len(got) > 1 else name
                raise Violation(
                    f"{what} at {self.view.variable} = {x.tolist()} is {got[entry]}, but mpmath gives {true[entry]}"
                    f"{' after a shift' * output.shifted}; the allowance is {allowed[entry]:.2g}."
                )
            if not unsettled.any():
                return True
            earlier = np.where(resolved | (rung > 1), true, np.nan)
        return False

    def _sensitivity(self, output: Output, x: Array, bits: int, exact: Numbers) -> Array:
        """Σ (1 + |x|) |∂f/∂x|: what rounding the predictors alone does to the value, in units of the rounding."""
        total = np.zeros(len(exact))
        for j, span in enumerate(self.view.spans):
            moved = x.copy()
            room = x[j] - span.low, span.high - x[j]
            moved[j] += 2.0**-20 * min(1 + abs(x[j]), *room) * (1 if room[0] < room[1] else -1)
            change = self.truth(moved, bits).get(output.truth) - exact
            total += np.abs(change).astype(float) * ((1 + abs(x[j])) / abs(moved[j] - x[j]))
        return total


def _beyond_doubles(exact: Numbers) -> Mask:
    return np.array([context().isfinite(value) and abs(value) >= _LARGEST for value in exact])
