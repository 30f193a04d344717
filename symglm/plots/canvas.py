"""What all the pictures share: the figure, the look of its axes, and labels from users' text."""

import io
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

try:
    from matplotlib.axes import Axes
    from matplotlib.dates import ConciseDateFormatter
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError('Plots need matplotlib. In the checkout of symglm, run: pip install ".[plot]"') from error

__all__ = [
    "GUIDE",
    "Axes",
    "ConciseDateFormatter",
    "Figure",
    "assignments",
    "label",
    "new_figure",
    "note",
    "shown",
    "titled",
]

GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9, "linestyle": "--", "zorder": 1}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        # A notebook shows a plain Figure only once pyplot has been used.
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def new_figure(width: float, height: float, title: str) -> Figure:
    """The size is in inches."""
    figure = _Figure((width, height), layout="constrained")
    figure.suptitle(label(title, int(9.5 * width), lines=2))
    return figure


def note(figure: Figure, text: str) -> None:
    """Small print under the picture."""
    figure.supxlabel(label(text, int(14 * figure.get_figwidth()), lines=4), fontsize="small", color="0.3")


def titled(axes: Axes, x: str, y: str, title: str = "") -> Axes:
    """Name the axes, and give them the common look."""
    axes.set(xlabel=label(x, 70), ylabel=label(y, 50))
    axes.set_title(label(title, 70), fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    return axes


def label(text: object, width: int = 45, lines: int = 1) -> str:
    """Text that fits, and that matplotlib does not read as mathematics. A cut keeps both ends, which tell it apart."""
    plain = "".join(c if c.isprintable() else " " for c in str(text))
    if len(plain) > (room := width * lines):
        plain = f"{plain[: room // 2]}…{plain[-(room // 2 - 1) :]}"
    return (textwrap.fill(plain, width) if lines > 1 else plain).replace("$", r"\$")


def shown(value: Any) -> str:
    """A number to four digits, or a label as it is."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def assignments(values: Mapping[str, Any]) -> str:
    """Such as "mu = 1, sigma = 2"."""
    return ", ".join(f"{name} = {shown(value)}" for name, value in values.items())
