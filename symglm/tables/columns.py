"""One column of anybody's table as NumPy numbers, or as labels held in codes."""

import datetime
import numbers
import re
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from symglm.errors import DataError
from symglm.kernels.contract import Array, Mask

Level = bool | int | float | str
Kind = Literal["any", "numbers", "times", "labels"]
# Categories are declared in an order or without one. Python objects, and what a file spells, may prove to be numbers.
Origin = Literal["declared", "unordered", "found", "objects", "spelled"]
Positions = range | NDArray[np.intp]

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
PADDED = r"[+-]?0\d+"
_UNPADDED = re.compile(rf"(?!{PADDED}){NUMBER}", re.ASCII)


@dataclass(frozen=True)
class Labels:
    """Row i holds `levels[codes[i]]`, or nothing where its code is -1."""

    codes: NDArray[np.signedinteger]
    levels: Sequence[Level]
    origin: Origin = "found"

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def to_array(self) -> NDArray[np.object_]:
        return np.array([*self.levels, None], dtype=object)[self.codes]


class Times(np.ndarray):
    """Seconds since 1970 that were given as dates or times, so that no other measure of time is taken for them."""


Column = NDArray[Any] | Labels


def kind_of(column: Column) -> Kind:
    return "labels" if isinstance(column, Labels) else "times" if isinstance(column, Times) else "numbers"


def library_of(values: object) -> str:
    """The package that defines the type of `values` or, for a user's subclass, its base. Nothing is imported."""
    return _package_of(cast(Hashable, type(values)))


@lru_cache(maxsize=64)
def _package_of(kind: Any) -> str:
    packages = [base.__module__.partition(".")[0] for base in kind.__mro__]
    known = ("numpy", "pandas", "polars", "pyarrow", "scipy", "dask")
    return next((package for package in packages if package in known), packages[0])


def as_array(values: Any, name: str) -> NDArray[Any]:
    """`values` as an array of any shape, copied only if it must be."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan))
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"The rows of {name} differ in length.") from None
    # NumPy would turn a NaN among words into the word "nan".
    return np.asarray(values, dtype=object) if array.dtype.kind == "U" else array


def as_column(values: Any, name: str, kind: Kind = "any", start: int = 0) -> Column:
    """Numbers with NaN for what is missing, or labels. Times become seconds since 1970. Row 0 is `start`."""
    library = "numpy" if type(values) is np.ndarray else library_of(values)
    column: Column
    if isinstance(values, Labels):
        column = values
    elif library == "pandas" and values.ndim == 1:
        column = _from_pandas(values, name, kind)
    elif library == "pyarrow" and hasattr(values, "type"):
        column = _from_arrow(values, name, kind)
    elif library == "polars" and len(values.shape) == 1 and not values.dtype.is_object():
        # Arrow has no integers of 128 bits.
        column = _from_arrow((values.cast(float) if "Int128" in str(values.dtype) else values).to_arrow(), name, kind)
    else:
        column = _from_numpy(as_array(values, name), name, kind)
    if not isinstance(column, Labels):
        return _number_labels(column) if kind == "labels" else column
    if column.origin == "objects":
        is_text = bool(column.levels) and all(isinstance(level, str) for level in column.levels)
        column, kind = replace(column, origin="found"), "numbers" if kind == "any" and not is_text else kind
    return _label_numbers(column, name, start) if kind == "numbers" else column


def as_numbers(values: Any, name: str) -> Array:
    return np.asarray(as_column(values, name, "numbers"), dtype=np.float64)


def as_labels(values: Any, name: str) -> Labels:
    labels = as_column(values, name, "labels")
    assert isinstance(labels, Labels)
    return labels


def number_spelled(level: Level) -> Level:
    """The number that a text stands for, or else the text. A code such as 007 is no number."""
    return float(level) if isinstance(level, str) and _UNPADDED.fullmatch(level.strip()) else level


def gaps(column: Column) -> Mask | None:
    """The rows that are missing or infinite, or None if there are none."""
    if isinstance(column, Labels):
        return column.codes < 0 if len(column) and column.codes.min() < 0 else None
    if column.dtype.kind != "f":
        return None
    finite = np.isfinite(column)
    return None if finite.all() else ~np.logical_and.reduce(np.atleast_2d(finite))


def locate(bad: Mask, rows: Positions) -> tuple[int, str]:
    """The index of the first bad row, and words for where it is in the user's data."""
    first, others = int(bad.argmax()), np.count_nonzero(bad) - 1
    return first, f"row {rows[first]}" + (f" (and {others:,} more)" if others else "")


def show(value: Any) -> str:
    """A value as a message quotes it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return f"[{listed(value)}]"
    text = repr(value).removesuffix(".0")
    return text if len(text) <= 60 else text[:57] + "..."


def listed(values: Sequence[Any], most: int = 12) -> str:
    return ", ".join(map(show, values[:most])) + (f", ... ({len(values):,} in all)" if len(values) > most else "")


def _from_numpy(array: NDArray[Any], name: str, kind: Kind) -> Column:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{name} must hold one value for each row, but its shape is {array.shape}.")
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "mM":
        return _from_times(array, kind)
    if array.dtype.kind not in "OSUT":
        raise DataError(f"{name} has the type {array.dtype}, but must hold real numbers or labels.")
    items = array.tolist()
    if kind != "labels" and set(map(type, items)) == {float}:
        return np.array(items)
    try:
        index = {item: code for code, item in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise DataError(f"{name} must hold one number or label in each row ({error}).") from None
    return _from_objects(np.fromiter(map(index.__getitem__, items), np.int32, len(items)), list(index), kind)


def _from_times(times: NDArray[Any], kind: Kind) -> Column:
    if kind == "labels":
        unique, codes = np.unique(times, return_inverse=True)
        return _labels(codes, unique.astype(f"{times.dtype.kind}8[us]").tolist())
    second = np.timedelta64(1, "s")
    return ((times - np.datetime64(0, "s")) / second).view(Times) if times.dtype.kind == "M" else times / second


def _from_objects(codes: NDArray[Any], objects: list[Any], kind: Kind) -> Column:
    """Numbers and times that are stored as objects are still numbers and times."""
    if kind != "labels" and objects and all(isinstance(item, datetime.date) or _is_missing(item) for item in objects):
        import pandas as pd

        times = pd.to_datetime([*objects, None], utc=True).tz_localize(None).to_numpy()
        return _from_times(times[codes], kind)
    return _labels(codes, objects, "objects")


def _from_pandas(values: Any, name: str, kind: Kind) -> Column:
    import pandas as pd

    dtype = values.dtype
    if isinstance(dtype, np.dtype) and (dtype.kind == "f" or (dtype.kind in "biu" and kind != "labels")):
        return values.values
    array = getattr(values, "array", values)
    if isinstance(dtype, pd.CategoricalDtype):
        return _labels(array.codes, dtype.categories.tolist(), "declared")
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(array.__arrow_array__(), name, kind)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _from_times(array.tz_convert(None).to_numpy(), kind)
    if kind != "labels" and dtype.kind == "O" and pd.api.types.infer_dtype(values, skipna=False) == "floating":
        return np.asarray(values, dtype=np.float64)
    if dtype.kind == "O" or (kind == "labels" and dtype.kind in "biu"):
        try:
            codes, unique = pd.factorize(values)
        except TypeError as error:
            raise DataError(f"{name} must hold one number or label in each row ({error}).") from None
        return _from_objects(codes, unique.tolist(), kind)
    if isinstance(dtype, np.dtype):
        return _from_numpy(values.to_numpy(), name, kind)
    return values.to_numpy(dtype=np.float64, na_value=np.nan) if pd.isna(array).any() else np.asarray(values)


def _from_arrow(array: Any, name: str, kind: Kind) -> Column:
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):
        return _from_dictionary(array, "declared" if array.type.ordered else "unordered")
    if pa.types.is_nested(array.type):
        raise DataError(f"{name} has the type {array.type}, but must hold one number or label in each row.")
    numeric = any(test(array.type) for test in (pa.types.is_integer, pa.types.is_boolean, pa.types.is_null))
    if numeric and not array.null_count and len(array):
        return array.to_numpy(zero_copy_only=False)
    if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type) or (numeric and kind != "labels"):
        return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if pa.types.is_temporal(array.type):
        return _from_numpy(array.to_numpy(zero_copy_only=False), name, kind)
    return _from_dictionary(array.dictionary_encode(), "found")


def _from_dictionary(array: Any, origin: Origin) -> Labels:
    array = array.combine_chunks() if hasattr(array, "chunks") else array
    return _labels(array.indices.cast("int32").fill_null(-1).to_numpy(), array.dictionary.to_pylist(), origin)


def _is_missing(item: Any) -> bool:
    if item is None or type(item).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(item, float | np.floating | Decimal) and not np.isfinite(float(item))


def _level(item: Any) -> Level | None:
    """The same value in a type that JSON keeps."""
    if _is_missing(item):
        return None
    if isinstance(item, bool | np.bool_):
        return bool(item)
    if isinstance(item, numbers.Integral):
        return int(item)
    if isinstance(item, numbers.Real | Decimal):
        return float(item)
    if isinstance(item, datetime.date):
        return item.isoformat().removesuffix("T00:00:00")
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)


def _labels(codes: NDArray[Any], items: list[Any], origin: Origin = "found") -> Labels:
    if set(map(type, items)) <= {str, int}:
        return Labels(codes, items, origin)
    levels = [_level(item) for item in items]
    index = {level: code for code, level in enumerate(dict.fromkeys(x for x in levels if x is not None))}
    table = np.array([-1 if level is None else index[level] for level in levels] + [-1], dtype=np.int32)
    return Labels(table[codes], list(index), origin)


def _number_labels(values: NDArray[Any]) -> Labels:
    if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and (largest := int(values.max())) < 1024:
        return Labels(values.astype(np.int16), range(largest + 1))
    unique, codes = np.unique(values, return_inverse=True)
    return _labels(codes, unique.tolist())


def _label_numbers(labels: Labels, name: str, start: int) -> NDArray[Any]:
    labels = replace(labels, levels=[number_spelled(level) for level in labels.levels])
    is_text = np.array([isinstance(level, str) for level in labels.levels] + [False])
    if is_text.any() and (bad := is_text[labels.codes]).any():
        first, where = locate(bad, range(start, start + len(bad)))
        raise DataError(
            f"{name} must hold numbers, but has the text {show(labels.levels[labels.codes[first]])} in {where}. "
            "Convert it to numbers, or write a factor as C(...) in a formula. "
            "A response of labels needs a family such as bernoulli or categorical."
        )
    if set(map(type, labels.levels)) == {int} and gaps(labels) is None and max(map(abs, labels.levels)) < 2**63:  # type: ignore[arg-type]
        return np.array(labels.levels)[labels.codes]
    values = [np.nan if isinstance(level, str) or abs(level) > sys.float_info.max else level for level in labels.levels]
    return np.array([*values, np.nan], dtype=np.float64)[labels.codes]
