"""Newton's step under an L1 penalty, by an active-set method that leaves exact zeros."""

import numpy as np

from symglm.kernels.contract import Array, Mask
from symglm.train.curvature import Curvature


def proximal_step(curvature: Curvature, gradient: Array, theta: Array, l1: Array, accuracy: float) -> Array:
    """The d that minimises gradient·d + d·Hd/2 + l1·|theta + d|. Each round lowers that sum."""
    coef, slope = theta.copy(), gradient.copy()
    settled = False  # the coefficients that are not zero are at their best
    for _ in range(50 + (20 if accuracy else 2 * len(theta))):
        active = (coef != 0) | (l1 == 0)
        entering = _entering(slope, l1, active, curvature.diagonal)
        if settled and not entering.any():
            break
        signs = np.where(entering, -np.sign(slope), np.sign(coef))
        while True:
            move = -curvature.solve(slope + l1 * signs, accuracy, active | entering)
            backwards = entering & (move * signs <= 0)
            if not backwards.any():
                break
            entering &= ~backwards
        if settled and not entering.any():
            break
        crossing = (l1 > 0) & (coef * (coef + move) < 0)
        settled = not crossing.any()
        new = coef + move if settled else _up_to_zeros(curvature, slope, l1, coef, move, crossing)
        slope += curvature.times(new - coef)
        coef = new
    return coef - theta


def _entering(slope: Array, l1: Array, active: Mask, diagonal: Array) -> Mask:
    """The zeros that most want to move. Few enter at once, since with more columns than rows all may want to."""
    excess = np.where(active, 0, np.abs(slope) - l1 * (1 + 1e-11)) / np.sqrt(diagonal)
    room = max(20, int(active.sum()))
    return excess > (max(np.partition(excess, -room - 1)[-room - 1], 0) * (1 - 1e-9) if len(excess) > room else 0)


def _up_to_zeros(curvature: Curvature, slope: Array, l1: Array, coef: Array, move: Array, crossing: Mask) -> Array:
    """Go as far as pays, holding each coefficient at zero once it gets there."""
    arrivals = np.full_like(coef, np.inf)
    arrivals[crossing] = -coef[crossing] / move[crossing]
    first, length = arrivals.min(), 1.0
    while True:
        length = max(length, first)
        new = np.where(arrivals <= length, 0, coef + length * move)
        change = new - coef
        if length == first or change @ (slope + curvature.times(change) / 2) + l1 @ (np.abs(new) - np.abs(coef)) < 0:
            return new
        length = length / 3 if length > 1e-3 else first
