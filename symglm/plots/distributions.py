"""A picture of a family: its density, its log-partition function and its moments."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symglm.kernels.contract import Array
from symglm.kernels.distribution import draw
from symglm.model.fitting import FamilyLike
from symglm.plots.canvas import Axes, Figure, assignments, label, new_figure, titled
from symglm.plots.members import Chart

_DRAWS = 2000
_GRID = 400
_MOST_BARS = 40


def family(
    family: FamilyLike, *, at: Mapping[str, Any] | None = None, fixed: Mapping[str, float] | None = None
) -> Figure:
    """The densities of a few members of a family, and a(η), the mean and the variance with those members marked.

    `at` gives the members' parameters, as in {"lam": [1, 4, 10]}, and `fixed` the constants; the rest get plain
    values. Several natural parameters get a row of panels each, and a vector response has two classes. A general
    likelihood has no a(η), and a family known by its variance function has no density.
    """
    chart = Chart.of(family, fixed)
    members, info = chart.members(at), chart.kernel.info
    k, top = len(members), int(info["has_density"])
    given = assignments(chart.constants | ({} if info["predictors"] else {"K": 2}))
    figure = new_figure(10.5, 0.5 + 3.3 * top + 2.8 * k, f"{info['family']} ({given})" if given else info["family"])
    grid = figure.add_gridspec(top + k, 3 if info["canonical"] else 2, height_ratios=[3.3] * top + [2.8] * k)
    if top:
        _densities(figure.add_subplot(grid[0, :]), chart, chart.predictors(members))
    for index in range(k):
        _sweep([figure.add_subplot(grid[top + index, j]) for j in range(grid.ncols)], chart, members, index)
    parameters = chart.parameters(chart.predictors(members))
    # A value that was solved for is right to rounding only, so 0 may have become 1e-17.
    rounded = [
        {name: round(float(values[m]), 12) + 0.0 for name, values in parameters.items()}
        for m in range(members.shape[1])
    ]
    first = figure.axes[0]
    handles = [first.plot([], [], "o", color=f"C{m}")[0] for m in range(len(rounded))]
    first.legend(handles, [label(assignments(member), 70) for member in rounded], fontsize="small")
    return figure


def _densities(axes: Axes, chart: Chart, z: Array) -> None:
    kernel, count = chart.kernel, z.shape[1]
    draws = draw(kernel, np.repeat(z, _DRAWS, axis=1), {}, np.random.default_rng(0))
    if draws.ndim == 2:
        total = round(draws[:, 0].sum())
        low, high, step, draws = 0.0, float(total), float(kernel.info["response"] != "simplex"), draws[1]
    else:
        total, (low, high, step) = None, map(float, kernel.module.support_grid(**kernel.constants))
    y, logarithmic = _responses(draws.reshape(count, _DRAWS), low, high, step)
    whole = y if total is None else np.stack([total - y, y])
    possible = kernel.module.in_support(whole, **kernel.constants)
    y, whole, tops = y[possible], whole[..., possible], []
    for member in range(count):
        density = np.exp(-kernel.module.row_loss(np.tile(z[:, [member]], len(y)), whole, **kernel.constants))
        if step and len(y) <= _MOST_BARS:
            width = 0.8 * step / count
            axes.bar(y + width * (member - (count - 1) / 2), density, width, color=f"C{member}")
        else:
            axes.plot(y, density, color=f"C{member}", marker="." if step else "", linewidth=0.5 if step else 1.5)
        # A pole at an end of the support would flatten the other curves.
        has_pole = not step and (density[[0, -1]] > 1.1 * density[[1, -2]]).any()
        tops.append(min(density.max(), 1.5 * np.quantile(density, 0.88)) if has_pole else density.max())
    if logarithmic:
        axes.set(xscale="log", yscale="log")
        axes.set_ylim(bottom=1e-4 * min(tops))
    else:
        axes.set_ylim(0, 1.08 * max(tops))
    titled(axes, "y" if total is None else "y[2]", "probability" if step else "density")
    if step and len(y) <= 21:
        axes.set_xticks(y)


def _responses(draws: Array, low: float, high: float, step: float) -> tuple[Array, bool]:
    """Values of y that cover the bulk of every member, and whether only a log scale can show them all."""
    least, lower, upper, most = np.quantile(draws, [0.002, 0.25, 0.75, 0.998], axis=1, method="nearest")
    reach = 3 * (upper - lower + 2 * step)
    first, last = np.maximum(least, lower - reach).min(), np.minimum(most, upper + reach).max()
    span = last - first + 4 * step
    if not step and low >= 0 and high == np.inf and last > 50 * first > 0 and span > 100 * (upper - lower).min():
        return np.geomspace(least.min(), last, 2 * _GRID), True
    first, last = low if first - low <= span / 2 else first, high if high - last <= span / 2 else last
    if not step:
        # Closer together towards the ends, where a density changes fastest.
        return first + (last - first) * np.sin(np.linspace(0, np.pi / 2, 2 * _GRID)[1:-1]) ** 2, False
    origin = draws[0, 0]
    return origin + step * np.unique(np.round((np.linspace(first, last, _GRID) - origin) / step)), False


def _sweep(panels: list[Axes], chart: Chart, members: Array, index: int) -> None:
    """Vary one predictor through the middle member, and mark the members that lie on that line."""
    middle = members[:, [members.shape[1] // 2]]
    margin = max(0.6, 0.15 * np.ptp(members[index]))
    u = np.tile(middle, _GRID)
    u[index] = np.linspace(members[index].min() - margin, members[index].max() + margin, _GRID)
    line, marks = (_quantities(chart, chart.predictors(points), index) for points in (u, members))
    on_line = np.delete(np.isclose(members, middle, atol=1e-7), index, axis=0).all(axis=0)
    along, *names = line
    for axes, name in zip(panels, names, strict=True):
        titled(axes, along, name).plot(line[along], line[name], color="0.25")
        for member in np.flatnonzero(on_line):
            axes.plot(marks[along][member], marks[name][member], "o", color=f"C{member}")
        finite = line[name][np.isfinite(line[name])]
        if not len(finite):
            axes.text(0.5, 0.5, "infinite or undefined", transform=axes.transAxes, ha="center")
            axes.set(xticks=[], yticks=[])
        elif np.ptp(finite) <= 1e-9 * max(np.abs(finite).max(), 1e-3):  # or rounding errors would fill the panel
            axes.set_ylim(*sorted((0, 2 * finite[0])) if abs(finite[0]) > 1e-12 else (-1, 1))
        elif finite.min() > 0 and finite.max() > 200 * np.median(finite):
            axes.set_yscale("log")


def _quantities(chart: Chart, z: Array, index: int) -> dict[str, Array]:
    """By label, what is on the horizontal axis and then what each panel shows."""
    info = chart.kernel.info
    if not info["canonical"]:
        name = info["predictors"][index]
        found = {name: chart.parameters(z)[name], "E[y]": chart.call("row_mean", z)}
        found["Var[y]"] = chart.call("row_variance", z)
    else:
        eta, entry = (np.vstack([0 * z[:1], z]), index + 1) if info["baseline"] else (z, index)
        mark, several = f"[{entry + 1}]" * (len(eta) > 1), len(eta) > 1
        a, mean, variance = (
            chart.call(name, eta if several else eta[0]) for name in ("log_partition", "mean", "variance")
        )
        statistics = chart.kernel.module.RECORD["family"]["natural"]["T"]
        statistic = statistics[index] if info["predictors"] else statistics[0].replace("[k]", mark)
        statistic = statistic.replace("**", "^") if len(statistic) <= 16 else f"T{mark}"
        found = {f"η{mark}": eta[entry], "a(η)": a}
        found[f"∂a = E[{statistic}]"] = mean[entry] if several else mean
        found[f"∂²a = Var[{statistic}]"] = variance[entry, entry] if several else variance
    inside = chart.call("in_domain", z)
    return {name: np.where(inside & np.isfinite(values), values, np.nan) for name, values in found.items()}
