"""Telling what text stands for, and refusing what could be read in two ways."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from symglm.errors import DataError
from symglm.kernels.contract import Array
from symglm.tables.columns import NUMBER, PADDED, Level, listed, number_spelled, show
from symglm.tables.levels import value_spelled
from symglm.tables.options import passing

# A number as a locale or a spreadsheet dresses it: 1,5  1 234  1'234.50  $12  12%  (12)  −3
DRESSED = "[(+\\-−]? ?[$€£¥]? ?-?[.,]?\\d[\\d.,' \u00a0\u202f’]*([eE][+-]?\\d+)? ?[%$€£¥]?[)-]?"
MISSING_WORDS = ("NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null", "None", "#N/A", "<NA>", "\\N")
BLANKS = (*MISSING_WORDS, "", ".", "?", "-", "--", "–", "—")
FEW_LEVELS = 20


def are_measurements(levels: Sequence[Level]) -> bool:
    """Whether a table's text is many numbers, not all of them whole, as no factor is."""
    if len(levels) <= FEW_LEVELS or isinstance(number_spelled(levels[0]), str):
        return False
    values = [number_spelled(level) for level in levels]
    numbers = [value for value in values if not isinstance(value, str)]
    return len(numbers) == len(values) and any(number % 1 for number in numbers)


def refuse_numbers_as_levels(column: str, levels: Sequence[Level], few: int = FEW_LEVELS) -> None:
    """A table's text is a factor, unless it looks like numbers that a stray entry or a dressing kept as text."""
    texts = [str(level).strip() for level in levels]
    numeric = [text for text in texts if re.fullmatch(DRESSED, text) and not re.fullmatch(PADDED, text)]
    blanks = [text for text in texts if text in BLANKS]
    if not numeric or 2 * len(numeric) <= len(texts) - len(blanks):
        return
    are_codes = any(re.fullmatch(PADDED, text) for text in texts)
    are_few = len(numeric) <= few and all(re.fullmatch(r"-?\d+", text) for text in numeric)
    if are_codes or (are_few and not blanks):
        return
    strays = [text for text in texts if not re.fullmatch(NUMBER, text)]
    cause = f", such as {show(strays[0])}, which is no number" if strays else ""
    raise DataError(
        f"Column {column!r} looks numeric ({listed(numeric, 4)}) but holds text{cause}. "
        f"Convert it to numbers or, if it is a factor, write C({quoted(column)})."
    )


def refuse_gap_as_level(title: str, levels: Sequence[Level]) -> None:
    """In a file's factor, NA is a level among words and codes. Among plain numbers it may well be a gap."""
    gaps = [level for level in levels if level in MISSING_WORDS]
    others = [value_spelled(level) for level in levels if level not in gaps]
    if gaps and others and not any(isinstance(level, str) for level in others):
        raise DataError(
            f"{title} has {show(gaps[0])} among numbers. If that means a missing value, pass "
            f"{passing('na_values', gaps[:1])}; if it is a level, list it, as in C(x, levels=[1, 2, 'NA'])."
        )


def refuse_two_spellings(column: str, levels: Sequence[Level], earlier: dict[str, str]) -> None:
    """Levels that differ only in case are probably one. `earlier` gathers those of the column's chunks."""
    for level in map(str, levels):
        key = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
        if (other := earlier.setdefault(key, level)) != level:
            raise DataError(
                f"Column {column!r} has both {show(other)} and {show(level)}. Spell them alike or, if they "
                f"are different levels, write C({quoted(column)}) or pass {passing('factors', [column])}."
            )


def refuse_row_of_totals(column: str, values: Array) -> None:
    """A spreadsheet often ends in one. Ten positive values or more hardly add up to the next by chance."""
    above = values[:-1]
    if (above > 0).sum() < 10 or (above < 0).any():
        return
    with np.errstate(all="ignore"):
        is_total = abs(np.nansum(above) / values[-1] - 1) < 1e-6
    if is_total:
        raise DataError(
            f"Column {column!r} has {show(values[-1])} in row {len(above)}, which is the sum of all the rows above. "
            "Remove that row of totals or, if it is an observation, move it up."
        )


def quoted(column: str) -> str:
    """A column's name as a formula needs it."""
    return column if column.isidentifier() else f"`{column}`"
