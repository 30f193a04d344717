"""A formula and a table, in memory or in chunks, as a Design."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from symglm.design.memory import MemoryDesign
from symglm.kernels.kernel import Kernel
from symglm.tables.coding import Encoded, carrying, require_rows
from symglm.tables.expressions import Functions, Scope
from symglm.tables.frames import Frame
from symglm.tables.plan import make_plan, read
from symglm.tables.sides import Extra, bind_constants, sides_of
from symglm.tables.sources import open_table
from symglm.tables.survey import settle, survey
from symglm.tables.table_coding import response_in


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
    constants = bind_constants(kernel, fixed)
    kernel = constants.kernel
    sides = sides_of(kernel, weights, offset, constants.per_row, extra)
    table = open_table(data, read_options)
    plan = make_plan(formula, formulas, kernel.info, functions, missing, table.names, sides)
    assert isinstance(table, Frame)
    reading = read(table, plan.kinds(kernel.info), sides, plan.drop_missing)
    require_rows(len(reading.rows), reading.n_counted, reading.n_dropped)
    scope = Scope(reading.columns, plan.functions, {}, reading.counted, learning=True)
    values, y = {factor.name: scope.value(factor) for factor in plan.factors}, response_in(scope, plan, kernel)
    coding = settle(survey(reading, values, y, kernel), plan, kernel, sides, values, scope.states)
    block = coding.block_of(reading, scope, values, y)
    design, with_extra = (
        MemoryDesign(block, coding.layout),
        partial(carrying, block, coding.layout, table, len(table.rows)),
    )
    return Encoded(design, kernel, constants.dispersion, constants.given, reading.n_dropped, coding, with_extra)
