"""The command that scores files, a chunk at a time, with one row out for each row in."""

import sys
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

import typer

import symglm
from symglm.cli.flags import AsJson, Words, constants_of, offset_of, options_in
from symglm.cli.groups import DataArgument, ModelArgument, ReadFlags, given
from symglm.cli.outputs import require_writable
from symglm.cli.terminal import answer, progress

_columns = options_in("The output's columns")
_rows = options_in("The new rows")


class Kind(StrEnum):
    """What `Model.predict` can predict. Typer repeats a choice only if it is an enumeration."""

    MEAN = "mean"
    PROBABILITY = "probability"
    CLASS = "class"
    LINK = "link"
    PARAMETERS = "parameters"
    VARIANCE = "variance"


@dataclass(frozen=True)
class Wanted:
    """The columns to write."""

    kind: Annotated[
        list[Kind] | None,
        _columns("mean, probability, class, link, parameters or variance. Repeat for several.", "KIND"),
    ] = None
    interval: Annotated[float | None, _columns("Add a confidence interval for the mean, such as 0.95.", "LEVEL")] = None
    keep: Annotated[Words, _columns("Copy this column of the data, such as an id. Repeat for each.", "COLUMN")] = None
    keep_all: Annotated[bool, _columns("Copy every column of the data.", None, "--keep-all")] = False


@dataclass(frozen=True)
class NewRows:
    """What describes the new rows, where the fit's own offset and constants do not."""

    offset: Annotated[Words, _rows("A column or a number in place of the fit's offsets; 0 for none.", "VALUE")] = None
    fixed: Annotated[Words, _rows("A constant's number or column: n=1, n=trials.", "NAME=VALUE")] = None
    missing: Annotated[Literal["error", "empty"], _rows("Refuse a row with a missing value, or leave it empty.")] = (
        "error"
    )


def predict(
    model: ModelArgument,
    data: DataArgument,
    wanted: Wanted,
    new: NewRows,
    reading: ReadFlags,
    out: Annotated[
        str | None,
        typer.Option("--out", "-o", metavar="FILE", help="A .csv, .tsv or .parquet file; standard output by default."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Predict each row of CSV or Parquet files from a saved model."""
    from symglm.cli.scoring import Request, score
    from symglm.cli.writers import write_file, write_stdout

    require_writable(out, model, data=data)
    sides = {"offset": offset_of(new.offset), "fixed": constants_of(new.fixed)}
    keep = None if wanted.keep_all else list(dict.fromkeys(wanted.keep or ()))
    request = Request([kind.value for kind in wanted.kind or ()], wanted.interval, keep, sides, new.missing == "empty")
    with progress("Predicting", wanted=out is not None or not sys.stdout.isatty()) as show:
        chunks = score(
            symglm.load(model), data, given(reading), request, lambda rows: show(f"{rows:,} rows", rows, None)
        )
        if out is None:
            return write_stdout(chunks, as_json)
        rows, columns = write_file(chunks, out)
    answer(as_json, {"out": out, "rows": rows, "columns": columns}, f"Wrote {rows:,} row{'s' * (rows != 1)} to {out}.")
