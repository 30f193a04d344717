"""Both sides of each identity as numbers, at points across the domain."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import mpmath
import sympy as sp

from symglm.symbolic.bounded import attempt
from symglm.symbolic.points import sample
from symglm.symbolic.totals.evaluate import (
    Number,
    UnresolvedError,
    compile_all,
    compile_expression,
    context,
    numeric_value,
    real_value,
    take_cancellation,
)
from symglm.symbolic.totals.numeric import numeric_moments
from symglm.verify.case import At, Case
from symglm.verify.report import Counterexample

_SECONDS_TO_CONFIRM = 1.5
_PRECISIONS = ((3, 20), (12, 60), (12, 200))  # further digits: asked of a total, and carried in the arithmetic
_RESPONSES_PER_POINT = 6


@dataclass(frozen=True)
class Sides:
    """Two numbers that should be equal, what they are, and the size against which their difference is judged."""

    left_name: str
    left: Number
    right_words: str  # which lead up to the number
    right: Number
    scale: Number
    where: At = field(default_factory=dict)  # beyond the parameters

    def agree(self, digits: int) -> bool:
        """Whether both are finite and equal to so many digits."""
        return bool(abs(self.left - self.right) <= self.scale / 10**digits < context().inf)


Measure = Callable[[At, int], dict[str, list[Sides]]]  # at a point and to so many digits: the sides, by check


@dataclass(frozen=True)
class Effort:
    """How hard to look."""

    digits: int
    points: int
    seconds: float  # of CPU time


@dataclass
class Finding:
    """How an identity fared."""

    digits: int
    points: int = 0  # where it held
    skipped: int = 0  # where it could not be computed
    failure: str = ""
    counterexample: Counterexample | None = None


def examine(case: Case, names: Sequence[str], effort: Effort) -> dict[str, Finding]:
    """Compare the sides of the named checks, point after point until the effort is spent."""
    findings: dict[str, Finding] = {}
    held = case.natural is not None and case.form.a.has(sp.Sum, sp.Integral)  # slow, and at the edges very slow
    # A wrong total is the cause of whatever else fails, so it comes first.
    for measure, served, points in (
        (measure_totals, ("normalization", "mean", "variance"), case.points[: effort.points]),
        (_measure_variance_function, ("variance_function",), case.points + case.edges),
        (_measure_form, ("form",), case.points + ([] if held else case.edges)),
        (_measure_convexity, ("convexity",), case.points[: 1 if held else effort.points]),
    ):
        asked = [name for name in served if name in names]
        seconds = effort.seconds / (1 if measure is measure_totals else 2)
        findings |= compare(partial(measure, case), asked, points, effort.digits, seconds)
    return findings


def compare(
    measure: Measure, names: Sequence[str], points: list[At], digits: int, seconds: float
) -> dict[str, Finding]:
    """Hold the sides that `measure` gives against each other, at each point that there is time for."""
    deadline = time.thread_time() + seconds
    findings = {name: Finding(digits) for name in names}
    for at in points:
        open_findings = {name: finding for name, finding in findings.items() if not finding.failure}
        if not open_findings:
            break
        measured = _settled(measure, at, digits, deadline)
        for name, finding in open_findings.items():
            if not measured:
                finding.skipped += 1
            elif wrong := next((sides for sides in measured[name] if not sides.agree(digits)), None):
                finding.failure, finding.counterexample = _describe(wrong, at)
            else:
                finding.points += 1
    return findings


def _settled(measure: Measure, at: At, digits: int, deadline: float) -> dict[str, list[Sides]]:
    """The sides at a point; none if they cannot be computed.

    A gap may come from rounding, so it is believed only once more precision leaves it as it is.
    """

    def at_precision(extra: int, guard: int) -> dict[str, list[Sides]]:
        take_cancellation()
        try:
            with context().workdps(digits + guard):
                measured = measure(at, digits + extra)
        except UnresolvedError:
            return {}
        spoilt = any(not context().isfinite(sides.left - sides.right) for sides in _wrong(measured, digits))
        return {} if spoilt and take_cancellation() else measured

    best: dict[str, list[Sides]] = {}
    gaps: list[Number] = []
    for extra, guard in _PRECISIONS:
        # A gap gets its second look however late it is.
        seconds = _SECONDS_TO_CONFIRM if best else deadline - time.thread_time()
        measured = attempt(partial(at_precision, extra, guard), seconds) if seconds > 0 else None
        if measured is None:
            break
        best, earlier = measured or best, gaps
        gaps = [side.left / side.right - 1 if side.right else side.left for side in _wrong(measured, digits)]
        steady = len(gaps) == len(earlier) and all(
            abs(new - old) < abs(new) / 100 for new, old in zip(gaps, earlier, strict=True)
        )
        if measured and (not gaps or (steady and -1 not in gaps)):
            break
    return best


def _wrong(measured: dict[str, list[Sides]], digits: int) -> list[Sides]:
    return [sides for found in measured.values() for sides in found if not sides.agree(digits)]


def _describe(sides: Sides, at: At) -> tuple[str, Counterexample]:
    def text(number: Any, digits: int) -> str:
        if context().isnan(number):
            return "not a real number"
        return str(mpmath.nstr(number, digits)).removesuffix(".0").replace("+inf", "inf")

    digits = next((digits for digits in (10, 20) if not sides.agree(digits - 2)), 30)
    point = {str(symbol): text(numeric_value(value, {}), 10) for symbol, value in (at | sides.where).items()}
    left, right = text(sides.left, digits), text(sides.right, digits)
    place = ", ".join(f"{symbol} = {value}" for symbol, value in point.items())
    return f"at {place}: {sides.left_name} is {left}, but {sides.right_words} {right}", Counterexample(
        point, left, right
    )


def _values(expressions: Iterable[sp.Expr], at: At) -> list[Number]:
    """Several values at one point, with what they share, such as a series, computed once."""
    return [real_value(part, {}) for part in compile_all(expressions, at)]


def measure_totals(case: Case, at: At, digits: int) -> dict[str, list[Sides]]:
    """The density's total and moments, summed or integrated, against 1 and the derivatives of a."""
    ctx = context()
    T, pairs = (case.form.T, list(case.hessian)) if case.natural else ((), [])
    total, *moments = numeric_moments(case.density, [*T, *(T[i] * T[j] for i, j in pairs)], case.ranges, at, digits)
    name = f"the {'sum' if case.discrete else 'integral'} of the density"
    found = {
        "normalization": [Sides(name, total, "it must be", ctx.one, ctx.one), *signs(case, at, _responses(case, at))]
    }
    if case.natural is None:
        return found
    claimed = _values([*case.gradient, *case.hessian.values()], case.with_eta(at))
    mean = moments[: len(T)]
    covariance = {(i, j): raw - mean[i] * mean[j] for (i, j), raw in zip(pairs, moments[len(T) :], strict=True)}
    spreads = [ctx.sqrt(abs(covariance[i, i])) for i in range(len(T))]
    marks = [""] if len(T) == 1 else [str(i + 1) for i in range(len(T))]
    found["mean"] = [
        Sides(f"∂a/∂η{mark}", claimed[i], f"E[T{mark}] is", mean[i], abs(mean[i]) + spreads[i])
        for i, mark in enumerate(marks)
    ]
    found["variance"] = [
        Sides(
            f"∂²a/∂η{marks[i]}²" if i == j else f"∂²a/∂η{marks[i]}∂η{marks[j]}",
            second,
            f"Var[T{marks[i]}] is" if i == j else f"Cov[T{marks[i]}, T{marks[j]}] is",
            covariance[i, j],
            spreads[i] * spreads[j],
        )
        for (i, j), second in zip(pairs, claimed[len(T) :], strict=True)
    ]
    return found


def _measure_convexity(case: Case, at: At, digits: int) -> dict[str, list[Sides]]:
    """The least eigenvalue of a's Hessian against 0."""
    ctx, size = context(), len(case.gradient)
    hessian = dict(zip(case.hessian, _values(case.hessian.values(), case.with_eta(at)), strict=True))
    matrix = ctx.matrix([[hessian[max(i, j), min(i, j)] for j in range(size)] for i in range(size)])
    values = list(ctx.eigsy(matrix, eigvals_only=True)) if all(map(ctx.isfinite, matrix)) else [ctx.nan]
    name = "∂²a/∂η²" if size == 1 else "the least eigenvalue of ∇²a"
    return {"convexity": [_not_negative(name, min(values), max(map(abs, values)), {})]}


def _not_negative(name: str, value: Number, scale: Number, where: At) -> Sides:
    zero = context().zero
    return Sides(name, zero if value >= 0 else value, "it must be at least", zero, scale, where)


def _responses(case: Case, at: At) -> list[At]:
    variables = dict(case.ranges)
    points = sample(variables, _RESPONSES_PER_POINT, given=at)
    return [{variable: point[variable] for variable in variables} for point in points]


def signs(case: Case, at: At, responses: list[At]) -> list[Sides]:
    """The density, or else the variance function, against 0. A function can total 1 and still be no density."""
    if case.variance is not None:
        [value], ctx = _values([case.variance], at), context()
        return [] if value > 0 else [Sides("V", value, "it must be above", ctx.zero, scale=-ctx.one)]  # never agree
    density = compile_expression(case.entered, at)
    return [_not_negative("the density", real_value(density, _as_numbers(y)), context().zero, y) for y in responses]


def _as_numbers(point: At) -> dict[sp.Symbol, Number]:
    return dict(zip(point, _values(point.values(), {}), strict=True))


def against_form(case: Case, at: At, responses: list[At]) -> list[Sides]:
    """The entered density against b exp(eta·T − a)."""
    entered, rebuilt = compile_all([case.entered, case.rebuilt], at)
    found, factor = [], None
    for y in responses:
        left, right = (real_value(side, _as_numbers(y)) for side in (entered, rebuilt))
        if case.is_kernel and right:
            factor = factor or left / right
            left /= factor or 1
        found.append(Sides("the density", left, "b exp(η·T − a) is", right, abs(left), y))
    return found


def _measure_form(case: Case, at: At, digits: int) -> dict[str, list[Sides]]:
    """The density against its form, and eta against its round trip through the parameters."""
    responses, eta = _responses(case, at), _values(case.form.eta, at)
    there = {symbol: at[symbol] for symbol in case.fixed} | dict(zip(case.form.eta_symbols, eta, strict=True))
    inverse = case.form.params_of_eta
    back = _values(case.form.eta, at | dict(zip(inverse, _values(inverse.values(), there), strict=True)))
    trips = [
        Sides("η", old, "after a round trip through the parameters it is", new, 1 + abs(old))
        for old, new in zip(eta, back, strict=True)
    ]
    return {"form": signs(case, at, responses) + against_form(case, at, responses) + trips}


def _measure_variance_function(case: Case, at: At, digits: int) -> dict[str, list[Sides]]:
    """The derivatives of a against the mean and the variance function that it was integrated from."""
    (mu,) = case.params
    sides = [*case.gradient, case.hessian[0, 0], mu, case.variance]
    first, second, mean, expected = _values(sides, case.with_eta(at))
    return {
        "variance_function": [
            Sides("∂a/∂η", first, "the mean is", mean, 1 + abs(mean)),
            Sides("∂²a/∂η²", second, "V is", expected, abs(expected)),
        ],
    }
