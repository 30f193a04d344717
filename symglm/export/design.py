"""The statements of a scoring module that take new rows to their linear predictors `z`, (rows, predictors)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symglm.codegen.source import literal, quoted
from symglm.kernels.contract import Array
from symglm.model.estimate import Estimate
from symglm.tables.arrays import ArrayCoding
from symglm.tables.columns import listed

if TYPE_CHECKING:
    from symglm.tables.syntax import Expression
    from symglm.tables.table_coding import TableCoding
    from symglm.tables.terms import Columns


@dataclass(frozen=True)
class Statements:
    lines: list[str]
    offsets: list[tuple[int, str]]  # those of the formulas, by predictor
    tables: dict[str, Any]  # the module's constants that they refer to
    takes: str  # what `data` must be, for the docstring


def statements(estimate: Estimate) -> Statements:
    coding: Any = estimate.coding
    of = _of_arrays if isinstance(coding, ArrayCoding) else _of_formulas
    theta, relations, k = estimate.solution.theta, estimate.solution.relations, len(coding.layout.predictors)
    if relations is None:
        return of(coding, theta[None])
    # Each relation rides along as k further predictors, which stay within 1 of zero in a row that keeps it.
    rows = of(coding, np.vstack([theta, relations]))
    problem = f"The aliased columns ({listed(estimate.aliased, 8)}) leave the prediction undetermined"
    guard = [f"z, breaches = z[:, :{k}], z[:, {k}:]", f"_refuse((abs(breaches) > 1).any(axis=1), {quoted(problem)})"]
    return replace(rows, lines=[*rows.lines, *guard])


def _of_arrays(coding: ArrayCoding, thetas: Array) -> Statements:
    coefficients = thetas.reshape(len(thetas) * len(coding.layout.predictors), -1)
    tables = {"COLUMNS": coding.names, "COEFFICIENTS": coefficients[:, int(coding.intercept) :].tolist()}
    lines = [f"z = _matrix(data, COLUMNS, {coding.width}) @ _real(COEFFICIENTS).T"]
    if coding.intercept:
        tables, lines = {**tables, "INTERCEPTS": coefficients[:, 0].tolist()}, [*lines, "z += INTERCEPTS"]
    named = ", or a data frame with those of COLUMNS" if coding.names else ""
    return Statements(lines, [], tables, f"a matrix with {coding.width} columns{named}")


def _of_formulas(coding: "TableCoding", thetas: Array) -> Statements:
    from symglm.export.expressions import Printer

    printer, plan, k = Printer(coding), coding.plan, len(coding.layout.predictors)
    variables = {factor.name: f"x{number}" for number, factor in enumerate(plan.factors, 1)}
    lines = [f"{variables[factor.name]} = {printer.factor(factor)}" for factor in plan.factors]
    lines.append(f"z = np.zeros(({'len(x1)' if variables else '_row_count(data)'}, {k * len(thetas)}))")
    if len(variables) > 1:
        lengths = ", ".join(f"len({variable})" for variable in variables.values())
        lines.append(f'_refuse(len({{{lengths}}}) > 1, "The columns differ in length")')
    shared = len(coding.columns) == 1
    ends = np.cumsum(coding.layout.widths)[:-1]
    parts = [thetas.reshape(k * len(thetas), -1)] if shared else np.split(thetas, ends, axis=1)
    for position, (formula, columns, part) in enumerate(zip(plan.formulas, coding.columns, parts, strict=True)):
        target = "z" if shared else f"z[:, {position}::{k}]"
        if columns.intercept:
            lines.append(f"{target} += {printer.table('INTERCEPT', part[:, 0].tolist())}")
        for term in formula.terms:
            if positions := columns.terms.get(":".join(factor.name for factor in term)):
                own = np.zeros_like(part)
                own[:, positions] = part[:, positions]
                ordered = sorted(term, key=lambda factor: coding.learned.shapes[factor.name].levels is None)
                table = printer.table("TERM", _effects(coding, columns, ordered, own).tolist())
                lines.append(f"{target} += _term([{', '.join(variables[factor.name] for factor in ordered)}], {table})")
    offsets = [(i, printer.value(offset)) for i, formula in enumerate(plan.formulas) for offset in formula.offsets]
    names = dict.fromkeys(name for expression in (*plan.factors, *plan.offsets) for name, _ in expression.uses)
    takes = "a data frame, or a dict of columns or of single values" + (f", with {', '.join(names)}" if names else "")
    return Statements(lines, offsets, printer.tables, takes)


def _effects(coding: "TableCoding", columns: "Columns", factors: Sequence["Expression"], coefficients: Array) -> Array:
    """A term's contribution at every combination of its factors' levels and unit columns, whatever its contrasts."""
    from symglm.tables.terms import Positioned

    shapes = coding.learned.shapes
    ones = {name: shape.levels is None and shape.spans_intercept for name, shape in shapes.items()}
    widths = {name: len(shape.levels or shape.fields or [name]) for name, shape in shapes.items()}
    grid = np.indices([widths[factor.name] + ones[factor.name] for factor in factors])
    chosen = {factor.name: axis.ravel() for factor, axis in zip(factors, grid, strict=True)}
    values: dict[str, Any] = {}
    for name, shape in shapes.items():
        picks = chosen.get(name, np.zeros(grid[0].size, np.intp))
        if shape.levels is None:
            values[name] = (np.arange(widths[name])[:, None] == picks - ones[name]).astype(float)
        else:
            values[name] = Positioned(picks, np.r_[: widths[name], -1])
    effects = columns.matrix(values, grid[0].size).times(coefficients).T.reshape(*grid.shape[1:], -1)
    for axis, factor in enumerate(factors):
        if ones[factor.name]:  # some of the term's products leave this factor out; they go with its column of ones
            slots = np.moveaxis(effects, axis, 0)
            slots[1:] -= slots[0]
    return effects


def offset_lines(estimate: Estimate, own: list[tuple[int, str]]) -> list[str]:
    """An offset that is passed replaces all those of the fit, as in `Model.predict`."""
    sides = [side for side in estimate.coding.sides if side.role == "offset"]
    passed = f"z += _offset(data, offset, z.shape, {literal(estimate.kernel.info['predictors'])})"
    if any(side.column is None and side.values is None for side in sides):
        return [passed]
    own = own + [
        (s.key, literal(s.values) if s.column is None else f"_numbers(data, {quoted(s.column)})") for s in sides
    ]
    added = [f"    z[:, {position}] += {text}" for position, text in own]
    return ["if offset is not None:", f"    {passed}", *(["else:", *added] if added else [])]
