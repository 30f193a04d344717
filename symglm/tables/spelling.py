"""Telling numbers from labels in text, and refusing text that could be either."""

import re
from collections.abc import Sequence

from symglm.errors import DataError
from symglm.tables.columns import Level, listed, show
from symglm.tables.levels import value_spelled
from symglm.tables.options import passing

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
PADDED = r"[+-]?0\d+"
# A number as a locale or a spreadsheet dresses it: 1,5  1 234  1'234.50  $12  12%  (12)  −3
DRESSED = "[(+\\-−]? ?[$€£¥]? ?-?[.,]?\\d[\\d.,' \u00a0\u202f’]*([eE][+-]?\\d+)? ?[%$€£¥]?[)-]?"
MISSING_WORDS = ("NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null", "None", "#N/A", "<NA>", "\\N")
BLANKS = (*MISSING_WORDS, "", ".", "?", "-", "--", "–", "—")
FEW_LEVELS = 20


def refuse_numbers_as_levels(column: str, levels: Sequence[Level]) -> None:
    """A table's text is a factor, unless it looks like numbers that a stray entry or a dressing kept as text."""
    texts = [str(level).strip() for level in levels]
    numeric = [text for text in texts if re.fullmatch(DRESSED, text) and not re.fullmatch(PADDED, text)]
    blanks = [text for text in texts if text in BLANKS]
    if not numeric or 2 * len(numeric) <= len(texts) - len(blanks):
        return
    are_codes = any(re.fullmatch(PADDED, text) for text in texts)
    are_few = len(numeric) <= FEW_LEVELS and all(re.fullmatch(r"-?\d+", text) for text in numeric)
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


def quoted(column: str) -> str:
    """A column's name as a formula needs it."""
    return column if column.isidentifier() else f"`{column}`"
