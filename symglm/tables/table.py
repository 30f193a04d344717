"""A formula and a table, in memory or in chunks, as a Design."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from symglm.design.block import Design
from symglm.design.memory import MemoryDesign
from symglm.design.streamed import StreamedDesign
from symglm.kernels.kernel import Kernel
from symglm.tables.coding import Encoded, carrying, require_rows
from symglm.tables.expressions import Functions, Scope
from symglm.tables.formula import parse_formula
from symglm.tables.frames import Frame
from symglm.tables.options import read_options_from
from symglm.tables.plan import Plan, checked_functions, make_plan, read
from symglm.tables.sides import Constants, Extra, Side, bind_constants, extra_sides, sides_of
from symglm.tables.sources import Table, chunks_of, columns_read, open_table
from symglm.tables.survey import chunkable_calls, glanced, settle, settle_chunks, survey, survey_chunk
from symglm.tables.table_coding import TableCoding, response_in


def encode_table(
    formula: str,
    data: Any,
    kernel: Kernel,
    *,
    formulas: Mapping[str, str] | None = None,
    weights: Any = None,
    offset: Any = None,
    fixed: Mapping[str, Any] | None = None,
    missing: str = "error",
    functions: Functions | None = None,
    read_options: Mapping[str, Any] | None = None,
    extra: Extra = None,
) -> Encoded:
    """`data` is a pandas, Polars, Arrow or Dask table, a dict of columns, or the path of a file, folder or glob."""
    constants, options = bind_constants(kernel, fixed), read_options_from(read_options)
    sides = sides_of(kernel, weights, offset, constants.per_row, extra)
    table = open_table(data, options, _named_columns(formula, formulas, functions, sides))
    plan = make_plan(formula, formulas, kernel.info, functions, missing, table.names, sides, options)
    with table.explaining_rows():
        frame = table.whole(columns_read(plan.kinds(kernel.info), sides))
        if frame is None:
            return _in_chunks(table, plan, constants, sides)
        return _at_once(frame, plan, constants, sides)


def _at_once(frame: Frame, plan: Plan, constants: Constants, sides: Sequence[Side]) -> Encoded:
    kernel = constants.kernel
    reading = read(frame, plan.kinds(kernel.info), sides, plan.drop_missing)
    require_rows(len(reading.rows), reading.n_counted, reading.n_dropped)
    scope = Scope(reading.columns, plan.functions, {}, reading.counted, learning=True)
    values, y = {factor.name: scope.value(factor) for factor in plan.factors}, response_in(scope, plan, kernel)
    coding = settle(survey(frame, reading, values, y, kernel), plan, kernel, sides, values, scope.states)
    block = coding.block_of(reading, scope, values, y)
    design = MemoryDesign(block, coding.layout)
    with_extra = partial(carrying, block, coding.layout, frame, len(frame.rows))
    return Encoded(design, kernel, constants.dispersion, constants.given, reading.n_dropped, coding, with_extra)


def _in_chunks(table: Table, plan: Plan, constants: Constants, sides: Sequence[Side]) -> Encoded:
    kernel = constants.kernel
    list(chunkable_calls(plan))  # a refusal need not wait for the data
    kinds = plan.kinds(kernel.info)
    chunks = chunks_of(table, kinds, sides)
    found = chunks.survey(partial(survey_chunk, kinds=glanced(table, kinds), plan=plan, kernel=kernel, sides=sides))
    coding = settle_chunks(found, plan, kernel, sides)
    design = StreamedDesign(chunks, _encoder(coding, sides), coding.layout, found.n_counted)
    require_rows(design.n_rows, design.n_obs)  # counting them checks every row
    with_extra = partial(_chunks_carrying, table, design, coding, sides)
    return Encoded(design, kernel, constants.dispersion, constants.given, found.n_dropped, coding, with_extra)


def _encoder(coding: TableCoding, sides: Sequence[Side]) -> Any:
    return partial(coding.encode, kinds=coding.learned.kinds, sides=sides, drop=coding.plan.drop_missing)


def _chunks_carrying(
    table: Table, design: StreamedDesign, coding: TableCoding, sides: Sequence[Side], extra: Extra
) -> Design:
    sides = [*sides, *extra_sides(extra)]
    return design.reread(chunks_of(table, coding.learned.kinds, sides), _encoder(coding, sides))


def _named_columns(formula: str, formulas: Any, functions: Any, sides: Sequence[Side]) -> Iterator[str]:
    """The columns that can be told before the table's own are known, which leaves out those of a `.`."""
    yield from columns_read((), sides)
    for text in (formula, *(formulas.values() if isinstance(formulas, Mapping) else ())):
        parsed = parse_formula(text, list(checked_functions(functions)), ["."])
        for expression in (*parsed.response, *parsed.offsets, *(e for term in parsed.terms for e in term)):
            yield from (name for name, _ in expression.uses if name != ".")
