"""What a model reads from a table, and the reading of it, with missing values refused or dropped."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symglm.errors import DataError, ParseError
from symglm.kernels.contract import Info, Mask
from symglm.tables.ambiguity import refuse_numbers_as_levels
from symglm.tables.columns import Column, Kind, Labels, Positions, gaps, listed, locate, show
from symglm.tables.expressions import Functions, name_of
from symglm.tables.formula import Formula, has_dot, parse_formula
from symglm.tables.frames import Frame, no_such_column
from symglm.tables.options import ReadOptions
from symglm.tables.response import response_kind
from symglm.tables.sides import Side, counted_rows
from symglm.tables.syntax import Expression


@dataclass(frozen=True)
class Plan:
    """The formulas of a model: one that all of its predictors share, or one for each."""

    formulas: tuple[Formula, ...]
    functions: Functions
    drop_missing: bool
    spelling: Mapping[str, Any]  # the read options that new files are taken to share with the fitted ones
    as_labels: tuple[str, ...] = ()  # the columns that the read option `factors` names

    @property
    def response(self) -> tuple[Expression, ...]:
        return self.formulas[0].response

    @cached_property
    def factors(self) -> list[Expression]:
        return list({e.name: e for formula in self.formulas for term in formula.terms for e in term}.values())

    @property
    def offsets(self) -> list[Expression]:
        return [offset for formula in self.formulas for offset in formula.offsets]

    @property
    def expressions(self) -> list[Expression]:
        return list({e.name: e for e in (*self.response, *self.factors, *self.offsets)}.values())

    def kinds(self, info: Info) -> dict[str, Kind]:
        """What each column must hold."""
        kind = response_kind(info, len(self.response))
        uses = [(e.column, kind) for e in self.response if e.column is not None and e.options is None]
        computed = [e for e in self.response if e.column is None or e.options is not None]
        uses += [use for expression in (*computed, *self.factors, *self.offsets) for use in expression.uses]
        kinds: dict[str, Kind] = {}
        for name, kind in uses:
            kinds[name] = min(kind, kinds.get(name, kind), key=("numbers", "any", "labels").index)
        return kinds | {name: "labels" for name in self.as_labels if kinds.get(name) == "any"}


def make_plan(
    formula: str,
    formulas: Any,
    info: Info,
    functions: Any,
    missing: Any,
    columns: Sequence[str],
    sides: Sequence[Side],
    options: ReadOptions,
) -> Plan:
    """`columns` are the table's. A `.` stands for those that serve as neither the response nor a side."""
    if missing not in ("error", "drop"):
        raise DataError(f'missing must be "error" or "drop", not {missing!r}.')
    functions = checked_functions(functions)
    taken = {side.column for side in sides}

    def parse(text: str) -> Formula:
        dot = [name for name in columns if name not in taken] if has_dot(text) else None
        parsed = parse_formula(text, functions, dot)
        # A typo in `. - name` would otherwise leave the column in.
        if unknown := set(parsed.written).difference(columns):
            raise no_such_column(min(unknown), columns)
        return parsed

    main = parse(formula)
    if not main.response:
        raise ParseError(f"The formula {formula!r} needs a response on the left of a ~, as in 'y ~ x'.")
    taken |= {name for expression in main.response for name, _ in expression.uses}
    formulas, further = {} if formulas is None else formulas, info["predictors"][1:]
    if not isinstance(formulas, Mapping):
        raise ParseError(f'`formulas` must be a dict such as {{"sigma": "~ z"}}, not {type(formulas).__name__}.')
    for name in formulas:
        if name not in further:
            known = f"The further predictors are {listed(further)}." if further else "This model has no further one."
            raise ParseError(f"`formulas` names {name!r}, but the main formula serves the first predictor. {known}")
    others = [parse(formulas.get(name, "~ 1")) for name in further]
    for other in others:
        if other.response:
            raise ParseError(f"The further formula {other.text!r} takes no response. Start it with ~.")
    if main.offsets and not info["predictors"]:
        raise ParseError("A vector response needs an offset for each predictor. Pass offset=[column, ...].")
    plan = Plan((main, *others), functions, missing == "drop", options.spelling, options.factors)
    called = {name_of(call) for expression in plan.expressions for call in expression.stateful}
    return replace(plan, functions={name: functions[name] for name in called & functions.keys()})


def checked_functions(functions: Any) -> dict[str, Any]:
    functions = {} if functions is None else functions
    if not isinstance(functions, Mapping) or not all(isinstance(n, str) and callable(f) for n, f in functions.items()):
        raise ParseError('`functions` must be a dict from names to functions, such as {"logit": logit}.')
    return dict(functions)


@dataclass(frozen=True)
class Reading:
    """The complete rows of a table or of one of its chunks."""

    columns: Mapping[str, Column]
    sides: Sequence[Side]
    rows: Positions
    counted: Mask | None  # those of positive weight; None if all count
    n_dropped: int = 0

    @property
    def n_counted(self) -> int:
        return len(self.rows) if self.counted is None else int(np.count_nonzero(self.counted))

    def take(self, rows: NDArray[np.intp]) -> "Reading":
        return Reading(
            {name: column[rows] for name, column in self.columns.items()},
            [replace(side, values=side.values[rows]) for side in self.sides],
            self.rows.start + rows if isinstance(self.rows, range) else self.rows[rows],
            None if self.counted is None else self.counted[rows],
        )


def read(frame: Frame, kinds: Mapping[str, Kind], given: Iterable[Side], drop: bool | None) -> Reading:
    """Rows to fit, with `drop` as the user chose, or rows to predict (`drop` is None), all of which count."""
    columns = {name: frame.column(name, kind) for name, kind in kinds.items()}
    for name, column in columns.items() if frame.has_numbers_as_text else ():
        # Where other numbers are text, digits no longer show that a factor is meant.
        if kinds[name] == "any" and isinstance(column, Labels) and column.origin == "found":
            refuse_numbers_as_levels(name, column.levels, few=0)
    reading = Reading(columns, [side.read(frame, len(frame.rows)) for side in given], frame.rows, None)
    titled = [(f"Column {name!r}", column) for name, column in columns.items()]
    titled += [(side.title, side.values) for side in reading.sides if side.role != "extra"]
    if holes := [(title, column, bad) for title, column in titled if (bad := gaps(column)) is not None]:
        weighted = drop is not None and reading.sides and reading.sides[0].role == "weights"
        matters = reading.sides[0].values != 0 if weighted else np.ones(len(frame.rows), dtype=bool)
        for title, column, bad in () if drop else holes:
            if (bad & matters).any():
                first, where = locate(bad & matters, frame.rows)
                infinite = not isinstance(column, Labels) and np.isinf(column[first])
                state = f"infinite ({show(column[first])})" if infinite else "missing"
                remedy = "Fill in or remove such rows" + ("." if drop is None else ', or pass missing="drop".')
                raise DataError(f"{title} is {state} in {where}. {remedy}")
        incomplete = np.logical_or.reduce([bad for _, _, bad in holes])
        reading = replace(reading.take(np.flatnonzero(~incomplete)), n_dropped=int((incomplete & matters).sum()))
    counted = counted_rows(reading.sides, reading.rows)
    return reading if counted is None or drop is None else replace(reading, counted=counted)
