"""Whether the coefficients can run to infinity without any row's loss rising.

The generated module says where each row's predictors may go. A direction in the coefficients that suits every row is
a feasible point of a linear programme, which is solved on a few rows; rows that object are added until none does.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from symglm.design.block import Block, Design, Layout
from symglm.errors import SeparationError
from symglm.kernels.contract import Array, Mask
from symglm.kernels.kernel import Kernel
from symglm.train.penalty import intercept_mask
from symglm.train.sums import per_predictor

_SHOWN = 12
# With at most so many unknowns, a programme is quick enough to solve for a better message alone.
_QUICK = 100


@dataclass(frozen=True)
class _Unknowns:
    """The coefficients that are free to run off, and the baseline levels, so that those can be named too."""

    names: list[str]
    to_coef: Any  # sparse, (P, unknowns)
    is_intercept: Mask


def raise_if_separated(design: Design, kernel: Kernel, penalised: bool) -> None:
    unknowns = _unknowns(design.layout, penalised)
    pull = design.sum(partial(_pull, kernel))[0] @ unknowns.to_coef
    if not pull.any():
        return
    sample = design.sample(max(1000, 10 * unknowns.to_coef.shape[0]))
    rows = partial(_constraints, kernel, unknowns.to_coef)
    culprits = _of_one_sign(design if _of_one_sign(sample, rows).any() else sample, rows)
    if not culprits.any():
        culprits = _combination(design, sample, rows, pull, unknowns.is_intercept)
    elif (culprits & unknowns.is_intercept).any():  # then every column of one sign would be blamed as well
        culprits &= unknowns.is_intercept
    elif len(culprits) <= _QUICK:  # a small level may be a mere symptom of a column that separates the other rows too
        others = partial(_untouched, rows, culprits)
        (pull,) = design.sum(lambda block: (others(block).sum(axis=0),))
        culprits = culprits | _combination(design, sample, others, pull, unknowns.is_intercept)
    if culprits.any():
        raise SeparationError(_message(design.layout, kernel, unknowns, culprits))


def _unknowns(layout: Layout, penalised: bool) -> _Unknowns:
    from scipy import sparse

    intercepts = intercept_mask(layout)
    free = np.flatnonzero(intercepts | (not penalised))
    all_names = layout.names
    names, columns = [all_names[j] for j in free], [sparse.eye_array(len(intercepts), format="csc")[:, free]]
    starts = np.cumsum([0, *layout.widths])
    for index, levels in enumerate(() if penalised else layout.baselines):
        for name, others in levels.items() if layout.intercepts[index] else ():
            column = np.zeros((len(intercepts), 1))
            column[starts[index]], column[starts[index] + np.array(others, np.intp)] = 1, -1
            columns.append(sparse.csc_array(column))
            names.append(f"{layout.predictors[index]}/{name}" if len(layout.predictors) > 1 else name)
    is_intercept = np.concatenate([intercepts[free], np.zeros(len(names) - len(free), bool)])
    return _Unknowns(names, sparse.hstack(columns, format="csr"), is_intercept)


def _escapes(kernel: Kernel, block: Block) -> tuple[Array, Mask]:
    module: Any = kernel.module
    return module.escape_constraints(block.y, **kernel.constants_for(block.fixed))


def _pull(kernel: Kernel, block: Block) -> tuple[Array]:
    """The sum of all the constraints: positive along a direction only if some row gains by it."""
    directions, applies = _escapes(kernel, block)
    return (block.transposed_times(directions.T @ applies.astype(float)),)


def _constraints(kernel: Kernel, to_coef: Any, block: Block) -> Any:
    """A sparse matrix whose product with a direction has no negative entry if no row of the block objects."""
    from scipy import sparse

    directions, applies = _escapes(kernel, block)
    matrices = [matrix.to_sparse() for matrix in per_predictor(block, directions.shape[1])]
    stacked = [
        sparse.hstack([matrix[np.flatnonzero(rows)] * share for matrix, share in zip(matrices, direction, strict=True)])
        for direction, rows in zip(directions, applies, strict=True)
    ]
    return sparse.csr_array(sparse.vstack(stacked) @ to_coef if stacked else (0, to_coef.shape[1]))


def _untouched(rows: Any, unknowns: Mask, block: Block) -> Any:
    constraints = rows(block)
    return constraints[np.flatnonzero(abs(constraints) @ unknowns.astype(float) == 0)]


def _of_one_sign(design: Design, rows: Any) -> Mask:
    """An unknown whose constraints all have one sign separates the data by itself."""
    positive, negative = design.sum(partial(_sign_counts, rows))
    return (positive > 0) != (negative > 0)


def _sign_counts(rows: Any, block: Block) -> tuple[Array, Array]:
    constraints = rows(block)
    return (constraints > 0).sum(axis=0), (constraints < 0).sum(axis=0)


def _objections(rows: Any, direction: Array, share: float, block: Block) -> tuple[list[Any], list[float], list[float]]:
    constraints = rows(block)
    margins = constraints @ direction
    worst = np.argsort(margins)[: max(8, int(share * len(block)))]
    return [constraints[worst[margins[worst] < 0]]], [margins.min(initial=0)], [margins.max(initial=0)]


def _combination(design: Design, sample: Design, rows: Any, pull: Array, is_intercept: Mask) -> Mask:
    """Unknowns that together separate the data, none of them needlessly; none if the data are not separated."""
    from scipy import sparse

    known = sparse.vstack(sample.sum(lambda block: ([rows(block)],))[0], format="csr")
    sizes_in = partial(_direction_sizes, design, known, rows, pull, is_intercept)
    sizes = sizes_in(np.ones(len(pull), bool))
    needed = is_intercept.copy()
    # Try to do without each, the least used first, until as many are needed as a message shows.
    while len(pull) <= _QUICK and (needed & ~is_intercept).sum() < _SHOWN and sizes[~needed].any():
        least = np.arange(len(pull)) == np.where(needed | (sizes == 0), np.inf, sizes).argmin()
        allowed = ((sizes > 0) & ~least) | is_intercept
        if allowed.any() and (fewer := sizes_in(allowed)).any():
            sizes = fewer
        else:
            needed |= least
    return sizes > 0


def _direction_sizes(design: Design, known: Any, rows: Any, pull: Array, is_intercept: Mask, allowed: Mask) -> Array:
    """How much the best separating direction of unit L1 norm uses each unknown; zeros if there is no such direction."""
    from scipy import optimize, sparse

    scales = abs(sparse.vstack([known, sparse.csr_array(pull[None] / design.n_obs)], format="csr")).max(axis=0)
    scales = scales.toarray().ravel()
    scales[scales == 0] = 1
    price, gain = np.tile(np.where(is_intercept, 1e-3, 1)[allowed], 2), (pull / scales)[allowed]
    direction = np.zeros(len(pull))
    for _ in range(100):
        # Asking for a gain of 1 instead would call for huge coefficients where few rows gain, and HiGHS then gives up.
        system = known[:, np.flatnonzero(allowed)].multiply(1 / scales[allowed])
        system = sparse.vstack([sparse.hstack([-system, system]), sparse.csr_array(price[None])])
        limits, options = np.append(np.zeros(known.shape[0]), 1), {"primal_feasibility_tolerance": 1e-10}
        answer = optimize.linprog(np.append(-gain, gain), system, limits, options=options)
        if answer.status or answer.fun > -1e-7:
            break
        direction[allowed] = np.subtract(*np.split(answer.x, 2))
        objections, lowest, highest = design.sum(
            partial(_objections, rows, direction / scales, 2 * len(pull) / design.n_obs)
        )
        if max(highest) > 1e-9 and min(lowest) >= -1e-10 * max(highest):
            sizes = np.abs(direction)
            return np.where(sizes > 1e-8 * sizes.max(), sizes, 0)
        if min(lowest) >= (known @ (direction / scales)).min(initial=0):  # the programme knew, and let it pass
            break
        known = sparse.vstack([known, *objections], format="csr")
    return np.zeros(len(pull))


def _message(layout: Layout, kernel: Kernel, unknowns: _Unknowns, culprits: Mask) -> str:
    columns = culprits & ~unknowns.is_intercept
    names = [unknowns.names[j] for j in np.flatnonzero(columns if columns.any() else culprits)]
    listed = ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else "")
    firth = ", use firth=True" if kernel.has("row_information_slope") else ""
    if not columns.any() and len(layout.predictors) > 1:
        return (
            f"No finite estimate exists: the fit keeps improving in every row as {listed} runs to infinity, as it does "
            f"when a class or a kind of value never occurs in {layout.response}. Leave out that class, or choose a "
            "simpler family."
        )
    if not columns.any():
        return (
            f"No finite estimate exists: {layout.response} is at the same edge of its support in every row, so the "
            f"fit keeps improving as {listed} runs to infinity. Check the response{firth} or add rows with other "
            "values."
        )
    return (
        f"No finite estimate exists: {layout.response} is separated by {listed}. There the response is always at an "
        "edge of its support (all zeros, say, or one class), so the fit keeps improving as coefficients run to "
        f"infinity. Remove such columns, merge such levels with others{firth} or add a penalty (alpha > 0)."
    )
