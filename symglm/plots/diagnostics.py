"""A picture of a model's residuals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import betaincinv, ndtri

from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array
from symglm.model import Model
from symglm.model.options import require_choice
from symglm.plots.canvas import GUIDE, Axes, Figure, label, new_figure, note, titled
from symglm.plots.fitted import heading, unguarded, with_rows

Kind = Literal["quantile", "deviance", "pearson"]

MOST_POINTS = 5000
_EXTREMES = 100
_BINS = 20


@dataclass(frozen=True)
class _Residuals:
    name: str
    values: Array  # (rows,), or (rows, classes)
    fitted: Array  # of the same shape
    along: str  # what `fitted` is


def residuals(
    model: Model,
    kind: Kind | None = None,
    *,
    seed: int = 0,
    data: Any = None,
    read_options: Mapping[str, Any] | None = None,
) -> Figure:
    """The residuals and their spread against the fitted mean, their normal Q-Q plot, and each row's influence.

    By default they are quantile residuals, which are standard normal if the model is right, whatever its family; `seed`
    jitters them for a discrete y. A vector response, or a family without a density, gets Pearson's. A model from a file
    needs the `data` of its fit.
    """
    model = with_rows(model, data, read_options)
    info = model.estimate.kernel.info
    is_vector = not info["predictors"]
    kind = kind or ("quantile" if info["has_density"] and not is_vector else "pearson")
    require_choice("kind", kind, ("quantile", "deviance", "pearson"))
    counted = np.concatenate([*model.estimate.training_design().map(_counted)])
    found = _residuals(model, kind, seed, counted)
    # Only quantile residuals are meant to be normal, and a penalised fit has no Cook's distance.
    normal, influence = kind == "quantile", not model.estimate.penalised
    count = 2 + normal + influence
    down, across = (2, 2) if count == 4 else (1, count)
    figure = new_figure(4.7 * across, 0.6 + 3.6 * down, heading(model))
    panels = iter(figure.subplots(down, across).flat)
    classes = model.estimate.coding.classes if found.values.ndim == 2 else None
    _against_fit(titled(next(panels), found.along, found.name, "Trend"), found, 1, classes)
    _against_fit(titled(next(panels), found.along, f"|{found.name}|", "Spread"), found, 2, None)
    if normal:
        _normal_quantiles(titled(next(panels), "standard normal quantile", found.name, "Normal Q-Q"), found.values)
    if influence:
        axes = titled(next(panels), "leverage", "Cook's distance", "Influence (rows counted from 0)")
        _influence(axes, model.leverage()[counted], model.cooks_distance()[counted], model.rows[counted])
    thinned = f" Of {counted.sum():,} rows, a sample and the most extreme are drawn." * bool(
        counted.sum() > MOST_POINTS
    )
    note(figure, f"Lines: the mean (trend) and root mean square (spread) of groups of rows.{thinned}")
    return figure


def _counted(block: Any) -> Any:
    return np.ones(len(block), bool) if block.weights is None else block.weights > 0


def _residuals(model: Model, kind: Kind, seed: int, counted: Any) -> _Residuals:
    values = model.residuals(kind, seed=seed)[counted]
    if kind != "quantile":
        with np.errstate(all="ignore"):
            values = values / np.sqrt(model.dispersion)
    model = unguarded(model)  # rows of weight zero are not drawn
    try:
        fitted, along = model.predict()[counted], "fitted mean"
    except DataError:  # a heavy tail may leave no mean
        fitted, along = model.predict(kind="link")[counted].reshape(len(values), -1)[:, 0], "first linear predictor"
    if fitted.shape != values.shape:
        raise SymglmError(f"A vector response has no {kind} residual for each class. Use kind='pearson'.")
    if not np.isfinite(values).any():
        raise DataError(f"No {kind} residual is finite: the fit is perfect, or the response has no variance.")
    scaled = "scaled " * (kind != "quantile" and model.estimate.kernel.info["has_dispersion"])
    return _Residuals(f"{scaled}{kind.replace('pearson', 'Pearson')} residual", values, fitted, along)


def _drawn(*coordinates: Array) -> Any:
    """Which points to draw: all, or an even sample and those at either end of each coordinate."""
    count = len(coordinates[0])
    if count <= MOST_POINTS:
        return slice(None)
    ends = [np.argsort(values)[np.r_[:_EXTREMES, -_EXTREMES:0]] for values in coordinates]
    return np.unique(np.concatenate([np.random.default_rng(0).choice(count, MOST_POINTS, replace=False), *ends]))


def _scatter(axes: Axes, x: Array, y: Array, color: str = "C0") -> None:
    drawn = _drawn(x, y)
    alpha = float(np.clip(12 / np.sqrt(len(x[drawn]) + 1), 0.25, 0.8))
    axes.plot(x[drawn], y[drawn], "o", markersize=3, markeredgewidth=0, color=color, alpha=alpha, rasterized=True)


def _against_fit(axes: Axes, found: _Residuals, power: int, classes: Any) -> None:
    """The residuals and their mean by group, which should be near 0; or their size and root mean square, near 1."""
    lines, fitted, values = [], found.fitted, found.values if power == 1 else np.abs(found.values)
    axes.axhline(power - 1, **GUIDE)
    for entry, (x, y) in enumerate(zip(np.atleast_2d(fitted.T), np.atleast_2d(values.T), strict=True)):
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        _scatter(axes, x, y, f"C{entry}")
        # Rows of equal fit share a group, or else their order in the data would show as a trend.
        edges = np.quantile(x, np.linspace(0, 1, min(_BINS, len(x) // 25 + 1) + 1)[1:-1]) if len(x) else []
        groups = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
        centre, mean = (np.bincount(groups, part) / np.bincount(groups) for part in (x, y**power))
        lines += axes.plot(
            centre,
            mean ** (1 / power),
            ".-" if len(mean) > 1 else "-",
            color="C3" if values.ndim == 1 else f"C{entry}",
            zorder=3,
        )
    if fitted.min() > 0 and fitted.max() > 50 * np.quantile(fitted, 0.25):
        axes.set_xscale("log")
    if classes is not None and len(classes) <= 10:
        axes.legend(lines, [label(name, 20) for name in classes], fontsize="small")


def _normal_quantiles(axes: Axes, values: Array) -> None:
    ordered = np.sort(values[np.isfinite(values)])
    count = len(ordered)
    ranks = np.arange(1.0, count + 1)[_drawn(ordered)]
    expected = ndtri((ranks - 0.5) / count)
    band = (ndtri(betaincinv(ranks, count + 1 - ranks, tail)) for tail in (0.025, 0.975))
    axes.fill_between(expected, *band, color="0.85", linewidth=0, label="95% pointwise band")
    axes.axline((0, 0), slope=1, **GUIDE)
    axes.plot(expected, ordered[ranks.astype(int) - 1], "o", markersize=3, markeredgewidth=0, rasterized=True)
    lost = len(values) - count
    axes.legend(frameon=False, fontsize="small", title=f"{lost:,} infinite, not drawn" if lost else None)


def _influence(axes: Axes, leverage: Array, distance: Array, rows: Any) -> None:
    finite = np.isfinite(distance)
    leverage, distance, rows = leverage[finite], distance[finite], rows[finite]
    _scatter(axes, leverage, distance)
    axes.margins(0.1)
    axes.locator_params(axis="x", nbins=5)
    # Rows that are alike share a point, so each label has its own side.
    for worst, side in zip(np.argsort(distance)[::-1], ((4, 3), (4, -9), (-4, 3)), strict=False):
        point = leverage[worst], distance[worst]
        axes.plot(*point, "o", markersize=4, color="C3")
        align = "left" if side[0] > 0 else "right"
        axes.annotate(str(rows[worst]), point, side, textcoords="offset points", ha=align, fontsize="small")
