"""A picture of how fast Newton's method and gradient descent near the optimum."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from symglm.errors import ConvergenceError, SymglmError
from symglm.model import Model
from symglm.model.options import solver_options
from symglm.plots.canvas import GUIDE, Figure, new_figure, note, titled
from symglm.plots.fitted import heading, with_rows
from symglm.train import solve

_ROUNDING = 1e-15


def convergence(
    model: Model,
    *,
    learning_rate: float | None = None,
    max_iter: int = 100,
    data: Any = None,
    read_options: Mapping[str, Any] | None = None,
) -> Figure:
    """Fit the model again by plain Newton and by gradient descent, and draw how far each is above the minimum.

    A `learning_rate` gives the textbook's fixed step, and `max_iter` ends gradient descent. A model from a file needs
    the `data` of its fit.
    """
    estimate = with_rows(model, data, read_options).estimate
    own, design = estimate.options, estimate.training_design()
    if own.firth or (own.alpha and own.l1_ratio):
        raise SymglmError(
            "Gradient descent fits neither a lasso nor Firth's correction, so there is nothing to compare."
        )
    shared = {"alpha": own.alpha, "shortcuts": False}
    descent: list[float] = []
    steps = {"solver": "gd", "learning_rate": learning_rate, "max_iter": max_iter, "tolerance": 1e-8}
    options = solver_options(shared | steps | {"on_step": lambda _, objective: descent.append(objective)})
    newton = solve(design, estimate.kernel, solver_options(shared | {"tolerance": 1e-8})).history
    with suppress(ConvergenceError):  # how far it got is what the picture shows
        solve(design, estimate.kernel, options)
    # Both set out from the same point.
    histories = np.array(newton), np.array([newton[0], *descent])
    least = min(history.min() for history in histories)
    floor = _ROUNDING * (max(abs(least), abs(newton[0])) or 1.0)
    rule = "whitened columns, adaptive step" if learning_rate is None else f"learning rate {learning_rate:g}"
    figure = new_figure(7.5, 4.8, heading(model))
    axes = titled(figure.subplots(), "iteration", "objective above its minimum")
    for history, name, style in zip(histories, ("Newton", f"gradient descent ({rule})"), ("o-", ".-"), strict=True):
        gaps = np.maximum(history - least, floor)
        axes.semilogy(gaps[: np.argmin(gaps) + 1] if gaps.min() == floor else gaps, style, label=name)
    axes.axhline(floor, label="rounding error", **GUIDE)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.legend(frameon=False)
    note(figure, "An iteration of Newton's method costs more, as it forms the Hessian.")
    return figure
