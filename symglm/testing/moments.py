"""Expectations under the module's own density: of the score, of the Hessian and of y."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from hypothesis import strategies as st
from scipy import special

from symglm.errors import DataError
from symglm.kernels.contract import Array
from symglm.kernels.distribution import rows as distribution
from symglm.kernels.distribution.axes import Line, axis_of
from symglm.kernels.distribution.panels import cover
from symglm.symbolic.form import ValueSet
from symglm.testing.compare import require, require_close
from symglm.testing.examples import MODERATE, Rows
from symglm.testing.result import Violation
from symglm.testing.subject import Subject

_TOLERANCE = 1e-7
_MOST_DOUBT = 1e-4
_MOST_TERMS = 20_000
_FAR = 1e9  # no module promises that its loss keeps any digits at responses beyond this


@dataclass(frozen=True)
class Quadrature:
    """Responses and their probabilities. Each row of `doubts`, as weights, gives a part of a sum's possible error."""

    y: Array
    probabilities: Array
    doubts: Array

    def expect(self, values: Array) -> tuple[Array, Array, Array]:
        """The expectation, its possible error, and the expectation of the absolute value."""
        values = np.where(self.probabilities > 0, values, 0.0)
        doubt = np.abs(values @ self.doubts.T).sum(axis=-1)
        return values @ self.probabilities, np.nan_to_num(doubt, nan=np.inf), np.abs(values) @ self.probabilities


def examples(subject: Subject) -> st.SearchStrategy[Rows]:
    """A vector's rule is not adaptive, so it gets milder parameters."""
    return subject.space.rows(1, MODERATE if isinstance(subject.space.support, ValueSet) else MODERATE / 2)


def moments_hold(subject: Subject, example: Rows) -> bool:
    rule = _scalar_rule(subject, example) if example.y.ndim == 1 else _vector_rule(subject, example)
    if rule is None:
        return False
    z, fixed = example.z, example.fixed
    _, score, hessian = subject.call("row_second_order", np.repeat(z, rule.y.shape[-1], axis=1), rule.y, **fixed)

    def hold(what: str, values: Array, source: str, expected: Array | float) -> bool:
        total, doubt, size = rule.expect(values)
        size = size.max()
        if not (doubt <= _MOST_DOUBT * size).all() or not np.isfinite(size):
            return False
        require_close(
            what, total, source, np.broadcast_to(expected, total.shape), _TOLERANCE * size + 3 * doubt + 1e-14
        )
        return True

    settled = hold("The total probability", np.ones(rule.y.shape[-1]), "a density", 1.0)
    settled &= hold("E[score]", score, "theory", 0.0)
    squared = score[:, None] * score
    if subject.has("row_information"):
        information = subject.call("row_information", z, **fixed)[..., 0]
        hold("E[Hessian]", hessian, "row_information", information)
        hold("Var[score]", squared, "row_information", information)
    else:
        hold("Var[score] - E[Hessian]", squared - hessian, "theory", 0.0)
    mean = subject.call("row_mean", z, **fixed)
    # Where only the two tails' divergence cancels, the absolute values decide.
    if (rule.expect(np.abs(rule.y))[1] <= _MOST_DOUBT * rule.expect(rule.y)[2]).all():
        hold("E[y]", rule.y, "row_mean", mean[..., 0])
        hold("Var[y]", (rule.y - mean) ** 2, "row_variance", subject.call("row_variance", z, **fixed)[..., 0])
    return settled


def _scalar_rule(subject: Subject, example: Rows) -> Quadrature | None:
    axis = axis_of(distribution.Rows(subject.described_by, example.z, example.fixed, np.arange(1)))
    steps, far = [], 0.0
    try:
        for panels in cover(axis, negligible=1e-25):
            steps.append(panels)
            far += panels.shares[np.abs(axis.response(panels.t, panels.row)) > _FAR].sum()
            if far > _MOST_DOUBT:
                return None
    except DataError as error:
        raise Violation(str(error).split(", at the")[0].replace("of row 0 ", "") + ".") from error
    side = np.concatenate([panels.side for panels in steps])
    t, shares, checks = (
        np.concatenate([getattr(p, part) for p in steps], axis=-1) for part in ("t", "shares", "checks")
    )
    each = np.eye(len(side))[:, None]
    doubts = list((checks[:, None] * each).reshape(-1, *t.shape))
    # Where the walk stopped short of the support's end, the last panel stands for the tail.
    for panel in (np.flatnonzero(side == s)[-1] for s in np.unique(side)):
        if not (axis.discrete and axis.response(t[-1, panel])[0] in subject.call("support_grid", **example.fixed)[:2]):
            doubts.append(10 * shares * each[panel])
    inside = np.clip(t, *axis.cuts) if isinstance(axis, Line) else t
    y = axis.response(inside)
    doubts += [100 * shares * (t < inside), 100 * shares * (t > inside), shares * (y < -_FAR), shares * (y > _FAR)]
    return Quadrature(y.ravel(), shares.ravel(), np.reshape(doubts, (len(doubts), -1)))


def _vector_rule(subject: Subject, example: Rows) -> Quadrature | None:
    support, entries = subject.space.support, len(example.y)
    assert not isinstance(support, ValueSet)
    total = subject.space.total(example.fixed)
    if support.kind == "simplex":
        if entries > 3:
            return None
        y, weights, doubts = _simplex_nodes(entries)
    else:
        places = round(total) + entries - 1
        if special.comb(places, entries - 1) > _MOST_TERMS:
            return None
        bars = np.array(list(combinations(range(places), entries - 1))).T
        y = np.diff(bars, axis=0, prepend=-1, append=places) - 1.0
        weights, doubts = np.ones(y.shape[1]), np.zeros((1, y.shape[1]))
    loss = subject.call("row_loss", np.repeat(example.z, y.shape[1], axis=1), y, **example.fixed)
    require(~np.isnan(loss), "row_loss is NaN at some point of the support.")
    return Quadrature(y, weights * np.exp(-loss), doubts * np.exp(-loss))


def _simplex_nodes(entries: int) -> tuple[Array, Array, Array]:
    """A product of tanh-sinh rules over the shares that each entry takes of what is left."""
    u, step = np.linspace(-4.8, 4.8, 81, retstep=True)
    share, rest = special.expit(2 * np.sinh(u)), special.expit(-2 * np.sinh(u))
    grid = np.indices([len(u)] * (entries - 1)).reshape(entries - 1, -1)
    left = np.cumprod(np.vstack([np.ones(grid.shape[1]), rest[grid]]), axis=0)
    y = np.vstack([left[:-1] * share[grid], left[-1]])
    weights = y.prod(axis=0) * (2 * step * np.cosh(u))[grid].prod(axis=0)
    coarse = (2.0 * (grid % 2 == 0)).prod(axis=0)
    return y, weights, weights * np.array([coarse - 1, 10 * np.isin(grid, (0, len(u) - 1)).any(axis=0)])
