"""Telling what text stands for, and refusing what could be read in two ways."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symglm.errors import DataError
from symglm.tables.columns import NUMBER, PADDED, Kind, Level, listed, number_spelled, show
from symglm.tables.levels import value_spelled
from symglm.tables.options import passing

# A number as a locale or a spreadsheet dresses it: 1,5  1 234  1'234.50  $12  12%  (12)  −3
_DRESSED = "[(+\\-−]? ?[$€£¥]? ?-?[.,]?\\d[\\d.,' \u00a0\u202f’]*([eE][+-]?\\d+)? ?[%$€£¥]?[)-]?"
# A number with a unit or a sign beside it: USD 12.50  <0.5  ₹12  41kg  3 days. E11.9, Store 12 and 4B are labels.
_WITH_UNIT = r"(\D*[^A-Za-z\d])?\d[\d.,]*[.,]\d+\D*|\D*[$€£¥₹₩₽] ?\d+\D*|-?\d+( |[A-Za-z])[A-Za-z]\D{0,8}"
MISSING_WORDS = ("NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null", "None", "#N/A", "<NA>", "\\N")
BLANKS = (*MISSING_WORDS, "", ".", "?", "-", "--", "–", "—")
FEW_LEVELS = 20


def dressed_number(n_levels: int) -> str:
    """The pattern of text that stands for a number. A few values with a unit, such as doses, make a good factor."""
    return _DRESSED + f"|{_WITH_UNIT}" * (n_levels > FEW_LEVELS)


def are_measurements(levels: Sequence[Level]) -> bool:
    """Whether a table's text is many numbers, not all of them whole. Codes such as 1.1 and 1.10 are not."""
    if len(levels) <= FEW_LEVELS or isinstance(number_spelled(levels[0]), str):
        return False
    values = [number_spelled(level) for level in levels]
    numbers = {value for value in values if not isinstance(value, str)}
    return len(numbers) == len(values) and any(number % 1 for number in numbers)


def refuse_numbers_as_levels(column: str, levels: Sequence[Level], few: int = FEW_LEVELS) -> None:
    """A table's text is a factor, unless it looks like numbers that a stray entry or a dressing kept as text."""
    texts = [str(level).strip() for level in levels]
    dressed = re.compile(dressed_number(len(texts)))
    numeric = [text for text in texts if dressed.fullmatch(text) and not re.fullmatch(PADDED, text)]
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


def refuse_two_spellings(column: str, levels: Sequence[Level]) -> None:
    """Levels that differ only in case, or in a full stop, are probably one."""
    spellings: dict[str, str] = {}
    for level in map(str, levels):
        key = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
        if (other := spellings.setdefault(key, level)) != level:
            raise DataError(
                f"Column {column!r} has both {show(other)} and {show(level)}. Spell them alike or, if they "
                f"are different levels, write C({quoted(column)}) or pass {passing('factors', [column])}."
            )


def refuse_other_measure_of_time(column: str, fitted: Kind, found: Kind, in_text: bool) -> None:
    """Dates count as seconds since 1970, and a spreadsheet's numbers for them as days since 1900."""
    if (fitted, found) == ("numbers", "times"):
        raise DataError(f"Column {column!r} holds dates, but held plain numbers in the fit. Give it as it was there.")
    if (fitted, found) == ("times", "numbers") and in_text:
        raise DataError(f"Column {column!r} holds plain numbers, but held dates in the fit. Write them as 2024-01-31.")


@dataclass(frozen=True)
class Ending:
    """A column's last value, and the sum, the size and the count of those above it. Chunks' endings add up."""

    last: float
    row: int | None  # None if the fit leaves it out
    total: float
    largest: float
    n_nonzero: int

    @staticmethod
    def of(column: Any, row: int | None) -> "Ending":
        values = np.where(np.isfinite(column), column, 0.0)
        above = values[:-1]
        with np.errstate(over="ignore", invalid="ignore"):
            total = float(above.sum())
        return Ending(float(values[-1]), row, total, float(np.abs(above).max(initial=0)), int(np.count_nonzero(above)))

    def __add__(self, later: "Ending") -> "Ending":
        total, largest = self.total + self.last + later.total, max(self.largest, abs(self.last), later.largest)
        return Ending(later.last, later.row, total, largest, self.n_nonzero + bool(self.last) + later.n_nonzero)

    @property
    def is_total(self) -> bool:
        # A spreadsheet rounds what it saves. In a series that doubles, each value is nearly the sum of those before.
        return abs(self.last) > 2.1 * self.largest and abs(self.total - self.last) <= 1e-4 * abs(self.last)


def refuse_row_of_totals(endings: Mapping[str, Ending]) -> None:
    """A spreadsheet often ends in one. Ten values or more hardly add up to the last row by chance."""
    totals = {column: ending for column, ending in endings.items() if ending.row is not None and ending.is_total}
    if sum(ending.n_nonzero for ending in totals.values()) >= 10:
        column, ending = next(iter(totals.items()))
        raise DataError(
            f"Column {column!r} has {show(ending.last)} in row {ending.row}, which is the sum of all the rows above. "
            "Remove that row of totals or, if it is an observation, move it up."
        )


def quoted(column: str) -> str:
    """A column's name as a formula needs it."""
    return column if column.isidentifier() else f"`{column}`"
