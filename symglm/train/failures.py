"""Saying why a fit failed."""

from functools import partial

import numpy as np

from symglm.design.block import Block, Design, Layout
from symglm.errors import ConvergenceError, DataError
from symglm.train.loop import Outcome


def raise_if_not_finite(design: Design) -> None:
    """A bad entry spoils the solver's first sums, so the matrix is searched only then."""
    (found,) = design.sum(partial(_first_bad_entry, design.layout))
    if found:
        row, column, value = found[0]
        raise DataError(
            f"Column {column!r} has the value {value} in row {row}. Remove the row or fill in a finite value."
        )


def _first_bad_entry(layout: Layout, block: Block) -> tuple[list[tuple[int, str, float]]]:
    for matrix, names in zip(block.matrices, layout.columns, strict=False):
        if not np.isfinite(matrix.transposed_times(np.ones((1, len(block))))).all():
            entries = matrix.to_sparse().tocoo()
            for bad in np.flatnonzero(~np.isfinite(entries.data))[:1]:
                return ([(int(block.rows[entries.row[bad]]), names[entries.col[bad]], float(entries.data[bad]))],)
    return ([],)


def not_converged(outcome: Outcome, layout: Layout, solver: str) -> ConvergenceError:
    step, count = outcome.step, len(outcome.values) - 1
    steps = f"{count} iteration{'s' * (count != 1)}"
    no_maximum = "The likelihood may have no maximum for these data: try fewer columns, another link"
    if step is None:
        return ConvergenceError(
            f"The Hessian overflowed after {steps}. Rescale the response, the offset or the columns."
            if count < 5
            else f"The fit ran on for {steps}, until its Hessian overflowed. {no_maximum} or a penalty (alpha > 0)."
        )
    if outcome.status == "drifting":
        worst = int(np.argmax(np.abs(step.newton)))
        end = "infinity" if (step.newton[worst] or outcome.point.theta[worst]) > 0 else "minus infinity"
        return ConvergenceError(
            f"The optimum is on the boundary: the fit keeps improving, ever more slowly, as {layout.names[worst]} runs "
            f"to {end}. The data are described by a simpler, limiting family. Choose that one, give the constant in "
            "`fixed`, or use fewer columns for that parameter."
        )
    worst = int(np.argmax(step.curvature.diagonal * step.newton**2))
    distance = np.sqrt(step.decrement / step.unit) if step.unit else np.inf
    cause = "reached its limit" if outcome.status == "limit" else "found no better point"
    remedy = (
        "Raise max_iter, or use solver='newton'."
        if solver != "newton"
        else f"{no_maximum}, a penalty (alpha > 0) or a higher max_iter."
    )
    return ConvergenceError(
        f"The solver {solver!r} {cause} after {steps}, about {distance:.2g} standard errors from an optimum "
        f"and with {layout.names[worst]} still moving. {remedy}"
    )
