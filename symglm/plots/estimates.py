"""Pictures of coefficients: with their intervals, and along a path of penalties."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symglm.errors import SymglmError
from symglm.model import CrossValidation, Model, PenaltyPath, covariance, hypotheses, summary
from symglm.plots.canvas import GUIDE, Axes, Figure, label, new_figure, note, titled
from symglm.plots.fitted import heading, require_model
from symglm.train.penalty import intercept_mask

MOST_COEFFICIENTS = 150
_NAMED_LINES = 10  # as many as matplotlib has colours


def coefficients(
    model: Model,
    level: float = 0.95,
    *,
    names: str | Sequence[str] | None = None,
    cov: covariance.Kind = "model",
    groups: Any = None,
) -> Figure:
    """The coefficients with their Wald intervals; those of a penalised fit, which has none, alone.

    `names` chooses terms or coefficients. By default it is all but the intercepts, which would set the scale.
    `cov` and `groups` choose the covariance, as in `Model.cov`.
    """
    require_model(model)
    estimate = model.estimate
    slopes = ~intercept_mask(estimate.layout)
    chosen = np.flatnonzero(slopes | ~slopes.any()) if names is None else np.array(hypotheses.chosen(estimate, names))
    if len(chosen) > MOST_COEFFICIENTS:
        raise SymglmError(
            f"The plot holds at most {MOST_COEFFICIENTS} coefficients, not {len(chosen):,}. Choose some with names=."
        )
    columns = summary.coefficient_columns(estimate, level, cov, groups)
    labels = [
        label(name) + " (aliased)" * bool(out) for name, out in zip(model.names, estimate.solution.aliased, strict=True)
    ]
    # Each parameter has a scale of its own, but the classes of a vector response share one.
    ends = np.cumsum(estimate.layout.widths if estimate.kernel.info["predictors"] else [len(labels)])
    owners = np.searchsorted(ends, chosen, side="right")
    parts = [chosen[owners == owner] for owner in np.unique(owners)]
    figure = new_figure(7.5, 1.4 + 0.5 * len(parts) + 0.28 * len(chosen), heading(model))
    for axes, part in zip(
        figure.subplots(len(parts), squeeze=False, height_ratios=[*map(len, parts)]).flat, parts, strict=True
    ):
        rows = np.arange(len(part))
        titled(axes, "", "").axvline(0, **GUIDE)
        axes.plot(columns["coef"][part], rows, "o", color="C0", markersize=5)
        if "low" in columns:
            axes.hlines(rows, columns["low"][part], columns["high"][part], color="C0")
        axes.set_yticks(rows, [labels[position] for position in part])
        axes.set_ylim(len(part) - 0.4, -0.6)
    if "low" in columns:
        axes.set_xlabel(f"coefficient, with its {100 * level:.4g}% interval" + f" ({cov})" * (cov != "model"))
    else:
        axes.set_xlabel("penalised coefficient (no valid interval)" if estimate.penalised else "coefficient")
    note(figure, f"Each is per unit of its own column, on the scale of z in {estimate.kernel.info['link']}.")
    return figure


def path(fitted: PenaltyPath) -> Figure:
    """The coefficients against the penalty, from `penalty_path`; from `cross_validate`, the held-out deviance too."""
    if not isinstance(fitted, PenaltyPath):
        raise SymglmError(
            f"This plot takes what penalty_path or cross_validate returns, not a {type(fitted).__name__}."
        )
    alphas, first = fitted.alphas, fitted.models[0]
    validated = isinstance(fitted, CrossValidation)
    figure = new_figure(8.5, 7 if validated else 4.8, heading(first))
    panels = figure.subplots(1 + validated, sharex=True, squeeze=False, height_ratios=[3, 2][: 1 + validated])[:, 0]
    penalty = f"alpha (l1_ratio = {first.estimate.options.l1_ratio:g}), from strong to weak"
    _trace(titled(panels[0], "" if validated else penalty, "coefficient"), fitted)
    if alphas.all():
        panels[0].set_xscale("log")
    else:
        panels[0].set_xscale("symlog", linthresh=alphas[alphas > 0].min(initial=1.0))
        panels[0].set_xlim(left=0)
    panels[0].invert_xaxis()
    if isinstance(fitted, CrossValidation):
        below = titled(panels[1], penalty, "held-out deviance ± 1 se")
        below.fill_between(alphas, fitted.deviance - fitted.se, fitted.deviance + fitted.se, alpha=0.2, linewidth=0)
        below.plot(alphas, fitted.deviance, ".-")
        for alpha, name, style in ((fitted.alpha, "least", "--"), (fitted.alpha_1se, "within 1 se", ":")):
            for axes in panels:
                axes.axvline(alpha, label=f"{name}: {alpha:.3g}", **GUIDE).set_linestyle(style)
        below.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure


def _trace(axes: Axes, fitted: PenaltyPath) -> None:
    """The largest coefficients get a colour and a name."""
    slopes = np.flatnonzero(~intercept_mask(fitted.models[0].estimate.layout))
    coef, names = fitted.coef[:, slopes], fitted.names
    order = np.argsort(-np.nan_to_num(np.abs(coef)).max(axis=0), kind="stable")
    named, others = order[:_NAMED_LINES], order[_NAMED_LINES:]
    marker = "o" if len(coef) == 1 else ""
    lines = axes.plot(fitted.alphas, coef[:, named], marker=marker)
    labels = [label(names[position], 30) for position in slopes[named]]
    if len(others):
        # One broken line draws thousands of coefficients quickly.
        gaps = np.vstack([coef[:, others], np.full(len(others), np.nan)]).T.ravel()
        along = np.tile(np.append(fitted.alphas, np.nan), len(others))
        lines += axes.plot(along, gaps, color="0.75", linewidth=0.7, marker=marker, zorder=1.5)
        labels.append(f"{len(others):,} more")
    axes.axhline(0, **GUIDE)
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
