"""A picture of the fitted mean along one column."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np

from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array, Mask
from symglm.model import Model
from symglm.model.prediction import NewRows, determined
from symglm.plots.canvas import Axes, ConciseDateFormatter, Figure, assignments, label, new_figure, note, shown, titled
from symglm.plots.fitted import heading, require_model, unguarded
from symglm.plots.holding import Sweep, sweep
from symglm.tables.columns import listed

MOST_LEVELS = 150
_RUG = 400


def effect(
    model: Model,
    column: str,
    level: float = 0.95,
    *,
    at: Mapping[str, Any] | None = None,
    values: Iterable[Any] | None = None,
    data: Any = None,
    **about: Unpack[NewRows],
) -> Figure:
    """The fitted mean along one numeric column or factor, with its pointwise confidence band.

    The other columns are held at the values in `at`, or else numbers at their medians and factors at their first level.
    `values` are those of `column` to draw; by default its levels, or its range. A model from a file knows only the
    levels, and takes ranges and medians from `data`. `offset` and `fixed` are numbers that replace those of the fit.
    """
    require_model(model)
    estimate, passed = model.estimate, dict(about)
    offset, fixed = passed.pop("offset", None), dict(about.get("fixed") or {})
    if (total := estimate.coding.unknown_total(estimate.coding.sides)) is not None:
        fixed.setdefault(total, 1)
    line = sweep(model, column, values, at or {}, data, passed | {"offset": offset, "fixed": fixed})
    if line.separate and len(line.values) > MOST_LEVELS:
        raise SymglmError(f"The plot holds at most {MOST_LEVELS} levels, and {column!r} has {len(line.values):,}.")
    drawn = _determined(model, column, line, offset=offset, fixed=fixed)
    if estimate.penalised:
        mean, band = model.predict(line.rows, offset=offset, fixed=fixed), None
    else:
        mean, _, *band = unguarded(model).predict_interval(line.rows, level, offset=offset, fixed=fixed)
    curves = np.reshape([mean, *(band or (mean, mean))], (3, len(mean), -1)).T
    curves[:, ~drawn] = np.nan
    tall = 1.9 + len(line.values) * (0.2 + 0.1 * len(curves))
    figure = new_figure(7.5, min(max(tall, 3), 60) if line.separate else 4.8, heading(model))
    axes = figure.subplots()
    handles = (_levels if line.separate else _curves)(axes, line, curves)
    titled(axes, *((_quantity(model), column) if line.separate else (column, _quantity(model))))
    if len(curves) > 1:
        names = [label(name, 25) for name in estimate.coding.classes or ()]
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    held = line.held | fixed | ({} if offset is None else {"offset": offset})
    words = "A penalised fit has no valid band." if band is None else f"With {100 * level:.4g}% confidence intervals."
    words += f" Held at {assignments(held)}." * bool(held)
    note(figure, words + " The fit does not determine the levels that have no point." * (not drawn.all()))
    return figure


def _determined(model: Model, column: str, line: Sweep, **about: Any) -> Mask:
    """Aliasing may leave out some levels, as an empty cell does, but no part of a curve."""
    estimate = model.estimate
    if (relations := estimate.solution.relations) is None:
        return np.ones(len(line.values), bool)
    found = np.concatenate([*estimate.coding.encode_new(line.rows, **about).map(partial(determined, relations))])
    if not (found.any() if line.separate else found.all()):
        raise DataError(
            f"The fit does not determine the mean along {column!r}: the aliased columns ({listed(model.aliased, 8)}) "
            "followed from the others in every fitted row, and on this line they do not. Hold the other columns at "
            "values that occur together, with at=, or fit without the aliased ones."
        )
    return found


def _quantity(model: Model) -> str:
    estimate = model.estimate
    response, kind = estimate.layout.response, estimate.kernel.info["response"]
    if kind == "binary" and estimate.coding.classes is not None:
        return f"probability that {response} is {estimate.coding.classes[1]}"
    return {"one_hot": "probability", "simplex": "mean share", "counts": "mean count"}.get(kind, f"mean of {response}")


def _curves(axes: Axes, line: Sweep, curves: Array) -> list[Any]:
    handles = []
    for entry, (mean, low, high) in enumerate(curves.transpose(0, 2, 1)):
        axes.fill_between(line.values, low, high, color=f"C{entry}", alpha=0.2, linewidth=0)
        handles += axes.plot(line.values, mean, color=f"C{entry}")
    if isinstance(line.values[0], np.datetime64):
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    if line.seen is not None:
        ticks = np.sort(line.seen)[np.linspace(0, len(line.seen) - 1, min(_RUG, len(line.seen))).astype(int)]
        axes.vlines(ticks, 0, 0.025, transform=axes.get_xaxis_transform(), color="0.2", alpha=0.3, linewidth=0.7)
    return handles


def _levels(axes: Axes, line: Sweep, curves: Array) -> list[Any]:
    handles, rows = [], np.arange(len(line.values))
    for entry, (mean, low, high) in enumerate(curves.transpose(0, 2, 1)):
        place = rows + 0.6 * (entry - (len(curves) - 1) / 2) / len(curves)
        axes.hlines(place, low, high, color=f"C{entry}")
        handles += axes.plot(mean, place, "o", color=f"C{entry}", markersize=5)
    axes.set_yticks(rows, [label(shown(value), 30) for value in line.values])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    return handles
