"""A model's predictions for files, as Arrow tables with named columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from symglm.cli.exits import UsageError
from symglm.design.block import Design
from symglm.errors import DataError
from symglm.model import Model, intervals, prediction
from symglm.tables.files import FileTable
from symglm.tables.options import read_options_from
from symglm.tables.sides import sides_of
from symglm.tables.sources import columns_read
from symglm.tables.table_coding import for_tables


@dataclass(frozen=True)
class Request:
    """What to write for each row."""

    kinds: Sequence[str]  # none: the classes and their probabilities if the response has classes, or else the mean
    level: float | None  # of an interval for the mean
    keep: Sequence[str] | None  # the data's columns to copy; None for all
    sides: Mapping[str, Any]  # `offset` and `fixed`
    allows_missing: bool


def score(
    model: Model, data: Sequence[str], read: Mapping[str, Any], request: Request, told: Callable[[int], None]
) -> Iterator[pa.Table]:
    """The tables have a row for each of the data's, in order. `told` hears how many rows are done."""
    coding = for_tables(model.estimate.coding)
    options = read_options_from(read, coding.plan.spelling)
    passed = sides_of(model.estimate.kernel, None, **request.sides)
    used = columns_read(coding.learned.kinds, [*coding.sides, *passed])
    files = FileTable(list(data), options, {*used, *(request.keep or ())})
    keep = files.names if request.keep is None else request.keep
    columns = list(dict.fromkeys([*keep, *(name for name in used if name in files.names)])) or files.names[:1]
    size = None if options.stream is False else files.chunk_rows(columns)
    start = 0
    with files.explaining_rows():
        for table in files.tables(columns, size):
            if not len(table):
                continue
            rows = coding.encode_new(files.frame(table, start), drop_missing=request.allows_missing, **request.sides)
            result = {name: table[name] for name in keep} or {"row": np.arange(start, start + len(table))}
            for name, values in _aligned(model, rows, request, start, len(table)).items():
                while name in result:
                    name = f"predicted_{name}"
                result[name] = values
            yield pa.table(result)
            told(start := start + len(table))
    if not start:
        raise DataError("The data have no rows.")


def _aligned(model: Model, rows: Design, request: Request, start: int, count: int) -> dict[str, pa.Array]:
    """The predictions, with a null for each row that was left out."""
    place = np.full(count, -1)
    place[np.concatenate([*rows.map(lambda block: np.asarray(block.rows, dtype=int))]) - start] = range(rows.n_rows)
    positions = pa.array(place, mask=place < 0)
    return {name: _arrow(values).take(positions) for name, values in _predictions(model, rows, request).items()}


def _arrow(values: Any) -> pa.Array:
    # Classes of mixed types share a column only as text.
    return pa.array(values.astype(str) if values.dtype == object else values)


def _predictions(model: Model, rows: Design, request: Request) -> dict[str, Any]:
    estimate = model.estimate
    has_labels = estimate.kernel.info["response"] in ("binary", "one_hot")
    found: dict[str, Any] = {}
    for kind in request.kinds or (("class", "probability") if has_labels else ("mean",)):
        values = prediction.predict(estimate, rows, kind)
        found |= values if kind == "parameters" else {kind: values}
    if request.level is not None:
        if not 0 < request.level < 1:
            raise UsageError(f"--interval takes a level between 0 and 1, such as 0.95, not {request.level:g}.")
        found |= intervals.mean_interval(estimate, rows, request.level, "model", None)._asdict()
    columns = {}
    for name, values in found.items():
        if values.ndim == 1:
            columns[name] = values
        else:
            labels = estimate.layout.predictors if name == "link" else estimate.coding.classes or ()
            columns |= {f"{name}_{label}": column for label, column in zip(labels, values.T, strict=True)}
    return columns
