"""A text file's column as numbers, truth values, times or labels. What could be either is refused, never guessed."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from symglm.errors import DataError
from symglm.kernels.contract import Mask
from symglm.tables.ambiguity import BLANKS, FEW_LEVELS, MISSING_WORDS, dressed_number, quoted
from symglm.tables.columns import NUMBER, PADDED, Column, Kind, Labels, as_column, locate, show
from symglm.tables.options import ReadOptions, passing

_GLANCE = 64
_SPACES = "[ \u00a0\u202f]"
_TRUTH = "(?i)true|false"
_ISO_TIME = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?"
_ANY_DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.]\d\d?[-/.]|[- ][A-Za-z]{3,9}[- ])(\d\d){1,2}|[A-Za-z]{3,9} \d\d?, \d{4})"
    r"([T ]\d\d?:\d\d.*)?"
)


@dataclass(frozen=True)
class TextColumn:
    """The fields of one column, the first of which is in row `start`."""

    fields: Any  # an Arrow array of strings
    name: str
    start: int
    options: ReadOptions
    doubted: set[str]  # the columns in which a point may yet mark thousands; a chunk that shows otherwise leaves it

    def read(self, kind: Kind) -> Column:
        may_be_clean = kind in ("numbers", "times") and not self.options.na_values
        if may_be_clean and (clean := self._values(self.fields)) is not None:
            return clean
        text = pc.utf8_trim_whitespace(self.fields)
        if kind == "labels":
            return self._labels(text)
        present = _without(text, ("", *MISSING_WORDS, *self.options.na_values))
        values = self._values(present)
        if kind != "any":
            if values is None:
                raise self._stray_date(present) if kind == "times" else self._stray(present)
            return values
        if values is not None and not _matching(present, PADDED).any():
            return values
        self._require_labels(present)
        return self._labels(text)

    def _values(self, present: Any) -> Column | None:
        """The column as numbers, if all of it is numbers, all truth values or all ISO times."""
        first = present.drop_null()[:_GLANCE] if present.null_count else present[:_GLANCE]
        try:
            if len(first) and _matching(first, _TRUTH).all():
                return as_column(pc.utf8_lower(present).cast(pa.bool_()), self.name)
            if len(first) and _matching(first, _ISO_TIME).all():
                zoned = re.search(r"(Z|:\d\d(\.\d+)?[+-]\d\d:?\d\d)$", first[0].as_py())
                return as_column(present.cast(pa.timestamp("us", "UTC" if zoned else None)), self.name)
            if not _matching(first, self._number).all():
                return None
            plain = self._undressed(present, first)
            return None if plain is None else as_column(without_gaps(plain.cast(pa.float64()), self.options), self.name)
        except pa.ArrowInvalid:
            return None

    @property
    def _number(self) -> str:
        """The pattern of a number under the options. A thousands mark must stand where one belongs."""
        point = re.escape(self.options.decimal or ".")
        whole = r"\d+" + (rf"|[1-9]\d?\d?({self._mark}\d\d\d)+" if self.options.thousands else "")
        return rf"[+-]?((({whole})({point}\d*)?|{point}\d+)([eE][+-]?\d+)?|(?i:inf|infinity|nan))"

    @property
    def _mark(self) -> str:
        return {" ": _SPACES, "'": "['’]", ".": r"\."}.get(self.options.thousands or "", ",")

    def _undressed(self, present: Any, first: Any) -> Any:
        options = self.options
        if self.name in self.doubted:
            self._refuse_doubtful_points(present, first)
        if options.decimal != "," and not options.thousands:
            return present
        if np.count_nonzero(_matching(present, self._number)) < len(present) - present.null_count:
            return None
        plain = pc.replace_substring_regex(present, self._mark, "") if options.thousands else present
        return pc.replace_substring(plain, ",", ".")

    def _refuse_doubtful_points(self, present: Any, first: Any) -> None:
        grouped = r"-?(0|[1-9]\d?\d?(\.\d\d\d)?)"
        if not _matching(first, grouped).all() or (_matching(present, NUMBER) & ~_matching(present, grouped)).any():
            self.doubted.remove(self.name)
        elif (pointed := _matching(present, r"-?\d+\.\d+")).any():
            raise DataError(
                f"{self._found(present, pointed)}, where the point could mark decimals or thousands. "
                f"Pass {passing('decimal', '.')} or {passing('thousands', '.')}."
            )

    def _require_labels(self, present: Any) -> None:
        """Refuse a column that is mostly numbers or dates, unless they are codes such as 007."""
        counts = _without(present, BLANKS).drop_null().value_counts()
        distinct, rows = counts.field("values"), counts.field("counts").to_numpy()

        def mostly(pattern: str) -> bool:
            matches = _matching(distinct, pattern)
            return 2 * rows[matches].sum() > rows.sum() or 2 * matches.sum() > len(matches)

        if mostly(_ANY_DATE):
            raise DataError(f"{self._stray_date(present)} {self._as_factor}")
        if mostly(_TRUTH):
            odd = _is_valid(present) & ~_matching(present, _TRUTH)
            raise DataError(f"{self._found(present, odd)}, among values that are true or false. {self._as_factor}")
        if not mostly(f"{dressed_number(len(distinct))}|{NUMBER}|{_ANY_DATE}"):
            return
        lengths = pc.min_max(pc.utf8_length(distinct)).as_py()
        padded = rows[_matching(distinct, PADDED)].sum()
        # Among numbers of several lengths, a rare 04 is a slip and not the sign of a code.
        regular = lengths["min"] == lengths["max"] or (len(distinct) <= FEW_LEVELS and 25 * padded >= rows.sum())
        if not (regular and padded and _matching(distinct, r"[0-9A-Za-z]+").all()):
            raise self._stray(present)

    def _labels(self, text: Any) -> Labels:
        encoded = _without(text, ("", *self.options.na_values)).dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy()
        spelled = [unicodedata.normalize("NFC", level) for level in _unwrapped(encoded.dictionary).to_pylist()]
        index = {level: code for code, level in enumerate(dict.fromkeys(spelled))}
        if len(index) < len(spelled):
            codes = np.array([*map(index.get, spelled), -1], dtype=np.int32)[codes]
        return Labels(codes, list(index), "spelled")

    def _stray_date(self, present: Any) -> DataError:
        return DataError(
            f"{self._found(present, _is_valid(present) & ~_matching(present, _ISO_TIME))}, but is a column of dates, "
            "which must be valid and written alike, as 2024-01-31 or 2024-01-31 13:45:00."
        )

    def _stray(self, present: Any) -> DataError:
        bad = _is_valid(present) & ~_matching(present, self._number)
        if not bad.any():
            found = self._found(present, _matching(present, PADDED))
            return DataError(
                f"{found}, which could be a number or a code. Remove the zeros in front. {self._as_factor}"
            )
        value = present[int(bad.argmax())].as_py()
        remedies = [passing(*option) for option in self._options_that_read(value)]
        if remedies:
            remedy = f"If the file writes its numbers so, pass {' or '.join(remedies)}."
        else:
            remedy = f"Correct it or, if it means a missing value, pass {passing('na_values', [value[:40]])}."
        return DataError(f"{self._found(present, bad)}, which is not a number. {remedy} {self._as_factor}")

    def _options_that_read(self, value: str) -> list[tuple[str, str]]:
        if re.fullmatch(r"[+-]?\d*,\d+([eE][+-]?\d+)?", value) and self.options.decimal is None:
            return [("decimal", ",")] + [("thousands", ",")] * bool(re.fullmatch(r"[+-]?[1-9]\d?\d?,\d\d\d", value))
        if grouped := re.fullmatch(r"[+-]?[1-9]\d?\d?(?:([., '’\u00a0\u202f])\d\d\d)+([.,]\d+)?", value):
            return [("thousands", {"’": "'"}.get(grouped[1], grouped[1].strip() or " "))]
        return [("decimal", ".")] if re.fullmatch(NUMBER, value, re.ASCII) else []

    def _found(self, present: Any, bad: Mask) -> str:
        first, where = locate(bad, range(self.start, self.start + len(bad))) if bad.any() else (0, f"row {self.start}")
        return f"Column {self.name!r} has {show(present[first].as_py())} in {where}"

    @property
    def _as_factor(self) -> str:
        return f"If the column is a factor, write C({quoted(self.name)})."


def without_gaps(values: Any, options: ReadOptions) -> Any:
    """An Arrow column with null for each of the `na_values`. Among numbers, -999 stands for -999.0 too."""
    if pa.types.is_string(values.type):
        return _without(values, options.na_values)
    codes = [float(word) for word in options.na_values if re.fullmatch(NUMBER, word)]
    numeric = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    if not codes or not any(is_a(values.type) for is_a in numeric):
        return values
    return pc.if_else(pc.is_in(values.cast(pa.float64(), safe=False), pa.array(codes)), None, values)


def _unwrapped(text: Any) -> Any:
    """Without invisible ends, and without the quotes that DuckDB keeps when several spaces come before them."""
    return pc.replace_substring_regex(pc.utf8_trim(text, "\0\u200b\ufeff"), '^"([^"]+)"$', r"\1")


def _without(text: Any, words: tuple[str, ...]) -> Any:
    missing = pc.is_in(text, pa.array(words, text.type))
    return pc.if_else(missing, None, text) if missing.true_count else text


def _matching(text: Any, pattern: str) -> Mask:
    return pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False).to_numpy(zero_copy_only=False)


def _is_valid(text: Any) -> Mask:
    return text.is_valid().to_numpy(zero_copy_only=False)
