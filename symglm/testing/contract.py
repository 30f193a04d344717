"""The rest of what the trainer relies on: domain, support, deviance, start, escapes and constants."""

import math
from itertools import permutations, product
from typing import Any

import numpy as np

from symglm.kernels.contract import Array
from symglm.symbolic.form import ValueSet
from symglm.symbolic.totals.evaluate import context
from symglm.testing import public
from symglm.testing.compare import require, require_close
from symglm.testing.examples import Data, Fixed, Rows
from symglm.testing.spans import Span
from symglm.testing.subject import Subject

_OF_BOTH = ("row_loss", "row_first_order", "row_second_order", "row_deviance")
_OF_Z = ("row_information", "row_information_slope", "row_mean", "row_variance", "row_parameters")


def public_sums_rows(subject: Subject, data: Data) -> bool:
    z, y, X, fixed = data.z, data.y.T, data.X, data.fixed
    _, gradient, hessian = subject.call("row_second_order", z, y, **fixed)
    sums = {
        "loss": subject.call("row_loss", z, y, **fixed).sum(),
        "gradient": (gradient @ X).ravel(),
        "hessian": np.einsum("abn,ni,nj->aibj", hessian, X, X).reshape(len(data.theta), -1),
    }
    for name, expected in sums.items():
        allowed = 1e-9 * (1 + np.abs(expected).max() + np.abs(gradient).max())
        require_close(name, public.value(subject, name, data), "the sum of the row-wise function", expected, allowed)
    mean = subject.call("row_mean", z, **fixed)
    if np.isfinite(mean).all():
        require_close("predict", subject.call("predict", data.theta, X, **fixed), "row_mean", mean.T)
    if subject.info["quadratic"]:
        elsewhere = subject.call("row_second_order", z[:, ::-1], y, **fixed)[2]
        require_close("A quadratic loss's Hessian", hessian, "that at other predictors", elsewhere)
    return True


def rows_are_independent(subject: Subject, batch: Rows) -> bool:
    """Rows with constants of their own give together what they give alone, in fresh arrays of the full shape."""
    z, y, fixed = batch.z, batch.y, {keyword: np.array(values) for keyword, values in batch.fixed.items()}
    pair = [Rows({k: float(v[row]) for k, v in fixed.items()}, z[:, [row]], y[..., [row]]) for row in range(2)]
    whole: Any = y.astype(np.int64) if (y == np.round(y)).all() else y

    def results(name: str, z: Array, y: Array, fixed: Any) -> tuple[Array, ...]:
        result = subject.call(name, z, *[y][: name in _OF_BOTH], **fixed)
        return result if isinstance(result, tuple) else (result,)

    for name in filter(subject.has, _OF_BOTH + _OF_Z):
        alone = zip(*(results(name, rows.z, rows.y, rows.fixed) for rows in pair), strict=True)
        for together, parts in zip(results(name, z, whole, fixed), alone, strict=True):
            require(all(np.shape(part)[-1:] == (1,) for part in parts), f"{name} does not have an entry for each row.")
            require_close(name, together, "each row alone", np.concatenate(parts, axis=-1))
            shared = any(np.shares_memory(together, given) for given in (z, whole, *fixed.values()))
            require(not shared, f"{name} returns one of its arguments, not a copy.")
    return True


def deviance_reaches_zero(subject: Subject, rows: Rows) -> bool:
    """Newton's method looks for the row's best predictors, where the deviance must vanish."""
    z, y, fixed = rows.z, rows.y, rows.fixed
    deviance = subject.call("row_deviance", z, y, **fixed)
    require(deviance >= 0, f"row_deviance is {deviance[0]}.")
    if not subject.info["has_density"]:
        require_close("row_loss", subject.call("row_loss", z, y, **fixed), "half of row_deviance", deviance / 2)
    if not subject.has("row_information"):
        return True
    fits_y = subject.law(y.size).has_statistic_y
    lengths = 2.0 ** np.arange(3, -25, -1)
    for _ in range(40):
        loss, gradient = subject.call("row_first_order", z, y, **fixed)
        information = subject.call("row_information", z, **fixed)[..., 0]
        if not (np.isfinite(information).all() and np.isfinite(gradient).all() and np.abs(z).max() < 1e6):
            break
        step = -np.linalg.pinv(information, 1e-30, hermitian=True) @ gradient
        # This is the squared Pearson residual, which vanishes only at the family's best, whatever the link.
        best = -(gradient * step).sum() < 1e-10 and np.linalg.eigvalsh(information)[0] > 0
        if best and (not fits_y or np.allclose(subject.call("row_mean", z, **fixed), y, rtol=1e-6, atol=1e-9)):
            found = subject.call("row_deviance", z, y, **fixed)
            require_close(
                f"row_deviance at the best z = {z[:, 0].tolist()}", found[0], "theory", 0, 1e-8 * (1 + abs(loss[0]))
            )
            return True
        trials = z + step / max(1, np.abs(step).max() / (4 + np.abs(z).max())) * lengths
        losses = subject.call("row_first_order", trials, np.repeat(y, len(lengths), axis=-1), **fixed)[0]
        losses = np.where(subject.space.inside(trials, fixed) & np.isfinite(losses), losses, np.inf)
        if not losses.min() < loss[0]:
            break
        z = trials[:, [losses.argmin()]]
    return False


def domain_is_declared(subject: Subject, rows: Rows) -> bool:
    law, fixed, usual = subject.law(rows.y.size), rows.fixed, rows.z[:, 0]
    spans = subject.space.spans(fixed, len(usual))
    at = {symbol: context().mpf(value) for symbol, value in subject.space.symbols(fixed).items()}

    def moved(j: int, value: float) -> Array:
        return np.where(np.arange(len(usual)) == j, value, usual)

    def valid(z: Array) -> bool:
        return law.gives_distribution([context().mpf(value) for value in z.tolist()], at)

    def folds(j: int, end: float) -> bool:
        sides = (law.placed([*map(context().mpf, moved(j, end + gap).tolist())], at) for gap in (-1e-3, 1e-3))
        before, after = ([float(side[parameter]) for parameter in law.parameters] for side in sides)
        return bool(np.allclose(before, after, rtol=1e-8, atol=1e-8))

    with context().workprec(320):
        for j, span in enumerate(spans):
            sides = ((span.low, -1e-9), (span.high, 1e-9))
            ends = [(end, outward * (1 + abs(end))) for end, outward in sides if math.isfinite(end)]
            require(not (ends and subject.info["unrestricted"]), "INFO says unrestricted, but there are bounds.")
            for value in (usual[j], -usual[j], math.nan, *(end + side * gap for end, gap in ends for side in (-1, 1))):
                z = moved(j, value)
                got = subject.call("in_domain", z[:, None], **fixed)[0]
                # Eta's domain can hold a point that the parameters only approach, as polar ones do the origin.
                expected = value in span and (valid(z) or (subject.info["canonical"] and valid(z + 1e-13)))
                require(got == expected, f"in_domain is {got} at z = {z.tolist()}, against the declared sets.")
            for end, gap in ends:
                tight = not valid(moved(j, end)) or not valid(moved(j, end + gap)) or folds(j, end)
                require(tight, f"predictor_bounds ends at {end}, but the parameters are valid beyond.")
                reached = not law.domain_is_box or valid(moved(j, end - gap))
                require(reached, f"predictor_bounds ends at {end}, beyond the domain.")
    return True


def _probes(span: Span, member: float) -> Array:
    """Values in and around a set."""
    marks = [member, *(end for end in (span.low, span.high) if math.isfinite(end))]
    near = [mark + gap for mark in marks for gap in (0, -1, 1, -0.5, 0.5, -1e-4, 1e-4)]
    return np.array([*near, -member, math.nan, math.inf, -math.inf])


def _require_membership(name: str, values: Any, got: Any, expected: Any) -> None:
    for value, claimed, true in zip(values, got, expected, strict=True):
        require(claimed == true, f"{name} is {claimed} for {value.tolist()}, against the declared set.")


def support_is_declared(subject: Subject, rows: Rows) -> bool:
    space, fixed = subject.space, rows.fixed
    for keyword, (_, values) in space.constants.items():
        span = Span.of(values, space.symbols(fixed))
        probes = _probes(span, fixed[keyword])
        got = subject.call("in_sets", **{**fixed, keyword: probes})[keyword]
        _require_membership(f"in_sets of {keyword}", probes, got, [value in span for value in probes])
    if isinstance(space.support, ValueSet):
        span = Span.of(space.support, space.symbols(fixed))
        probes = _probes(span, rows.y[0])
        expected = [value in span for value in probes]
        *ends, step = subject.call("support_grid", **fixed)
        require_close("support_grid's ends", ends, "the declared support", [span.low, span.high])
        gaps = np.diff(span.members) / step if span.members and step else np.array([0.5])
        require(
            np.allclose(gaps, np.round(gaps)) if span.members else math.isclose(step, span.step),
            f"support_grid has the step {step}.",
        )
    else:
        y, first, second = rows.y[:, 0], *np.eye(len(rows.y))[:2]
        simplex, pair = space.support.kind == "simplex", y[0] + y[1]
        # The second entry becomes negative, zero or fractional, and the first makes up the total.
        traded = [y + (y[1] - value) * (first - second) for value in (-1, 0, pair / math.pi)]
        probes = np.array([y, y + first, 0.9 * y, y + math.nan * first, *traded])
        expected = [True, False, not y.any(), False, False, not simplex, simplex or not pair]
    _require_membership("in_support", probes, subject.call("in_support", probes.T, **fixed), expected)
    return True


def start_is_inside(subject: Subject, rows: Rows) -> bool:
    counts = np.arange(rows.z.shape[1])
    start = subject.call("start", rows.y, counts.astype(float), **rows.fixed)
    require(np.shape(start) == rows.z.shape[:1], f"start has the shape {np.shape(start)}.")
    require(subject.space.inside(start[:, None], rows.fixed), f"start gives {start.tolist()}, outside the domain.")
    return True


def escapes_never_rise(subject: Subject, rows: Rows) -> bool:
    """Where one line tells about all, with one predictor or a convex loss, no escape may be left out either."""
    A, applies = subject.call("escape_constraints", rows.y, **rows.fixed)
    axes = np.eye(len(rows.z))
    directions = [*axes, *-axes, axes.sum(axis=0), -axes.sum(axis=0), *(a - b for a, b in permutations(axes, 2))]
    # With several free predictors, an exact fit escapes along a direction of the row's own, which no list could hold.
    complete = (len(axes) == 1 or (subject.convex and subject.info["baseline"])) and not subject.space.is_costly
    farthest = 1 if subject.space.is_costly else 16
    ahead = np.r_[0, farthest / 2.0 ** np.arange(7, -1, -1), 2.0 ** np.arange(5, 200 * complete)]
    distances = ahead if subject.convex or not complete else np.r_[-ahead[:0:-1], ahead]
    near = (distances >= 0) & (distances <= farthest)
    for row, direction in product(range(rows.z.shape[1]), np.unique(directions, axis=0)):
        z = rows.z[:, [row]] + direction[:, None] * distances
        loss, gradient = subject.call("row_first_order", z, rows.y[..., [row] * len(distances)], **rows.fixed)
        inside, what = subject.space.inside(z, rows.fixed), f"Row {row}'s loss along {direction.tolist()}"
        slopes = direction @ gradient
        if (A[applies[:, row]] @ direction >= 0).all():
            never = inside[near].all() and _never_rises(loss[near])
            require(never, f"{what} goes {loss[near].tolist()}, yet that is listed as an escape.")
        elif complete and slopes[near][0] < -1e-6 and (inside & (slopes <= 0))[distances >= 0].all():
            behind = inside & (distances <= farthest) & np.isfinite(loss)
            falls = _never_rises(loss[behind]) and not (slopes[behind] > 0).any()
            falls = falls and (
                subject.convex or not _is_lone(subject, rows.y[..., row], z[:, distances == 64], direction, rows.fixed)
            )
            require(not falls, f"{what} falls for ever, yet that is not listed as an escape.")
    return True


def _is_lone(subject: Subject, y: Array, far: Array, direction: Array, fixed: Fixed) -> bool:
    """Whether the responses on both sides of y do not escape: like the von Mises's mode, y then has probability 0."""
    if subject.info["response"] != "continuous":
        return False
    beside = y + np.array([-1e-3, 1e-3])
    slopes = direction @ subject.call("row_first_order", far.repeat(2, axis=1), beside, **fixed)[1]
    return bool((subject.call("in_support", beside, **fixed) & ~(slopes <= 0)).all())


def _never_rises(loss: Array) -> bool:
    return bool((np.diff(loss) <= 1e-9 * (1 + np.abs(loss[:-1]))).all())


def constants_convert(subject: Subject, rows: Rows) -> bool:
    fixed = rows.fixed
    if estimated := [fixed[keyword] for keyword in subject.keywords("estimated")]:
        u = np.array(subject.call("predictors_of_constants", *estimated), float)
        if not np.isfinite(u).all():
            return False  # a closed end of the constant's set
        back = np.ravel(subject.call("constants_of_predictors", u[:, None]))
        require_close("constants_of_predictors(predictors_of_constants)", back, "the example", estimated)
    for keyword in subject.keywords("dispersion"):
        dispersion = subject.call("dispersion_of", fixed[keyword])
        require_close(
            "constant_of(dispersion_of)", subject.call("constant_of", dispersion), "the example", fixed[keyword]
        )
        unit: Fixed = {**fixed, keyword: subject.call("constant_of", 1.0)}
        scale = dispersion if subject.info["canonical"] else 1.0
        got = subject.call("row_first_order", rows.z, rows.y, **fixed)[1] * dispersion / scale
        expected = subject.call("row_first_order", rows.z * scale, rows.y, **unit)[1]
        require_close(
            "The gradient times the dispersion",
            got,
            "that at dispersion 1",
            expected,
            1e-9 * (1 + np.abs(expected).max()),
        )
    return True
