"""Rows that vary one column and hold the others at typical values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from symglm.design.block import Block
from symglm.errors import DataError, SymglmError
from symglm.model import Model
from symglm.tables.columns import Labels, as_column
from symglm.tables.frames import no_such_column
from symglm.tables.sides import Numbers
from symglm.tables.table_coding import TableCoding

_SAMPLE = 100_000  # rows, which give medians and ranges
_SAMPLE_ENTRIES = 4_000_000
_GRID = 200


@dataclass(frozen=True)
class Sweep:
    """New rows for the model, along one column."""

    rows: Any
    values: Sequence[Any]
    separate: bool  # the values are levels, with nothing between them
    held: dict[str, Any]
    seen: Any  # a sample of the column, if data were at hand


def sweep(model: Model, column: str, values: Any, at: Mapping[str, Any], data: Any, about: Mapping[str, Any]) -> Sweep:
    """`about` holds the `offset`, `fixed` and `read_options` that describe `data`."""
    coding = model.estimate.coding
    names, levels, labelled = _columns(coding, about)
    for name in (column, *at):
        if name not in names:
            raise SymglmError(str(no_such_column(name, names)).replace("The data have", "The model uses", 1))
    if column in at:
        raise SymglmError(f"The column {column!r} is the one that varies, so it cannot be held too.")
    unknown = [name for name in names if name not in (*levels, *at) and (name != column or values is None)]
    sample = _sample(model, unknown, labelled, data, about) if unknown else {}
    dated = {name for name in names if isinstance(coding, TableCoding) and coding.learned.kinds.get(name) == "times"}
    dated -= labelled
    held = {name: levels[name][0] for name in levels} | {name: _typical(seen) for name, seen in sample.items()}
    held |= {name: _dates(held[name]) for name in dated & held.keys()}
    held |= {name: value if name in labelled | dated else _number(name, value) for name, value in at.items()}
    held = {name: held[name] for name in names if name != column}
    seen, separate = sample.get(column), column in labelled
    if values is None and seen is not None:
        values = np.unique(seen)
        separate = separate or len(values) <= 2
        values = values if separate else np.linspace(values[0], values[-1], _GRID)
    values = list(levels[column] if values is None else values)
    if not values:
        raise SymglmError("values= is empty. Leave it out to draw the column's whole range.")
    if column in dated:
        seconds = values if seen is not None else as_column(values, column)
        if isinstance(seconds, Labels):
            raise DataError(f"The column {column!r} holds dates, so values= must be dates too.")
        values, seen = list(_dates(seconds)), None if seen is None else _dates(seen)
    rows: Any = {name: [value] * len(values) for name, value in held.items()} | {column: values}
    if not isinstance(coding, TableCoding):
        rows = np.column_stack([rows[name] for name in names])
    return Sweep(rows, values, separate, held, None if separate else seen)


def _columns(coding: Any, about: Mapping[str, Any]) -> tuple[list[str], dict[str, list[Any]], set[str]]:
    """The columns that a prediction reads, the known levels of some, and those that hold labels."""
    if not isinstance(coding, TableCoding):
        return list(coding.layout.columns[0][coding.intercept :]), {}, set()
    plan, learned = coding.plan, coding.learned
    keeps_offsets = about["offset"] is None
    names = [name for e in (*plan.factors, *(plan.offsets if keeps_offsets else ())) for name, _ in e.uses]
    for side in coding.sides:
        wanted = keeps_offsets if side.role == "offset" else side.role == "fixed" and side.key not in about["fixed"]
        names += [side.column] if wanted and side.column is not None else []
    shapes = {factor.column: learned.shapes[factor.name] for factor in plan.factors if factor.column is not None}
    levels = {name: shape.levels for name, shape in shapes.items() if shape.levels is not None}
    return list(dict.fromkeys(names)), levels, {*levels, *(n for n, kind in learned.kinds.items() if kind == "labels")}


def _sample(model: Model, names: list[str], labelled: set[str], data: Any, about: Mapping[str, Any]) -> dict[str, Any]:
    estimate = model.estimate
    coding: Any = estimate.coding
    if data is None and estimate.design is None:
        raise SymglmError(
            f"A saved or copied model holds no rows, so it does not know the range of {names[0]!r}. "
            "Pass a table with that column, as data=."
        )
    if not isinstance(coding, TableCoding):
        design = estimate.training_design() if data is None else coding.encode_new(data, **about)
        columns = coding.layout.columns[0]
        rows = design.sample(min(_SAMPLE, _SAMPLE_ENTRIES // len(columns) + 100))
        matrix = np.concatenate([*rows.map(lambda block: block.matrices[0].to_array())])
        return {name: values for name, values in zip(columns, matrix.T, strict=True) if name in names}
    extra = {name: name if name in labelled else Numbers(name) for name in names}
    if data is not None:
        design = coding.encode_new(data, extra=extra, drop_missing=True, **about)
    else:
        assert estimate.with_extra is not None
        design = estimate.with_extra(extra)
    if not design.n_obs:
        raise DataError("The data have no complete row.")
    parts = design.sum(partial(_thinned, names, min(1.0, _SAMPLE / design.n_obs)))
    return {name: np.concatenate(part) for name, part in zip(names, parts, strict=True)}


def _thinned(names: list[str], share: float, block: Block) -> tuple[list[Any], ...]:
    chosen = np.random.default_rng(int(block.rows[0])).random(len(block)) < share
    return tuple([block.extra[name][chosen]] for name in names)


def _typical(seen: Any) -> Any:
    """The median, always a value that occurs, or the commonest label."""
    if seen.dtype.kind in "fiu":
        return float(np.quantile(seen, 0.5, method="lower"))
    labels, counts = np.unique(seen, return_counts=True)
    return labels.tolist()[counts.argmax()]


def _dates(seconds: Any) -> Any:
    return np.round(np.asarray(seconds) * 1e6).astype(np.int64).astype("datetime64[us]")


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise DataError(f"The column {name!r} holds numbers, so it cannot be held at {value!r:.80}.") from None
