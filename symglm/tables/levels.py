"""Settling the levels of a factor, over one table or many chunks, and coding rows by them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from symglm.kernels.contract import Mask
from symglm.tables.columns import Labels, Level, Origin

_GLANCE = 1 << 14  # rows that nearly always show every level


@dataclass(frozen=True)
class Seen:
    """The levels that occur in some rows. Adding two gives those of all their rows."""

    levels: frozenset[Level]
    declared: Sequence[Level] | None
    origin: Origin

    def __add__(self, other: "Seen") -> "Seen":
        declared = self.declared if self.declared == other.declared else None
        return Seen(self.levels | other.levels, declared, self.origin)

    def settle(self) -> list[Level]:
        """The levels in their declared order, or else sorted."""
        if self.declared is not None:
            return [level for level in self.declared if level in self.levels]
        levels = list(self.levels)
        if self.origin == "spelled":
            spelled = [value_spelled(level) for level in levels]
            values, types = set(spelled), set(map(type, spelled))
            # As numbers, codes such as 1.1 and 1.10 would be one level, which 1 and 1.0 are.
            n_codes = len({str(level).removesuffix(".0") for level in levels})
            if types == {bool} or (types <= {int, float} and len(values) == n_codes):
                levels = [float(value) if float in types else value for value in values]
        return sorted(levels, key=lambda level: (isinstance(level, str), level))


def both_seen(first: Seen | None, second: Seen | None) -> Seen | None:
    return first + second if first and second else first or second


def seen_in(labels: Labels, counted: Mask | None) -> Seen:
    """The levels of the counted rows."""
    codes = labels.codes if counted is None else labels.codes[counted]
    present = np.zeros(len(labels.levels) + 1, dtype=bool)
    present[codes[:_GLANCE]] = True
    if not present[:-1].all():
        present[codes[_GLANCE:]] = True
    levels = frozenset(labels.levels[code] for code in np.flatnonzero(present[:-1]).tolist())
    return Seen(levels, list(labels.levels) if labels.origin == "declared" else None, labels.origin)


def level_table(labels: Labels, levels: Sequence[Level]) -> NDArray[np.signedinteger]:
    """For each code, its level's position in `levels`; -1 for an unseen level and, at the end, for a missing one."""
    index: dict[Level, int] = {level: position for position, level in enumerate(levels)}
    table = [index.get(level, -1) for level in labels.levels]
    for code, level in enumerate(labels.levels):
        if table[code] < 0:
            table[code] = index.get(value_spelled(level) if isinstance(level, str) else str(level), -1)
    return np.array([*table, -1], dtype=np.min_scalar_type(-len(levels) - 2))


def value_spelled(level: Level) -> Level:
    """The number or truth value that a text spells plainly, or else the text: `007` and `1e3` are codes."""
    if not isinstance(level, str):
        return level
    if level.lower() in ("true", "false"):
        return level.lower() == "true"
    whole, point, fraction = level.removeprefix("-").partition(".")
    plain = level.isascii() and len(level) < 40 and whole.isdigit() and (whole == "0" or whole[0] != "0")
    if not plain or (point and not fraction.isdigit()):
        return level
    return float(level) if point else int(level)
