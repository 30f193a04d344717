"""The functions that all modules share the layout of: sums over rows, and tests of membership."""

import sympy as sp

from symglm.codegen import source
from symglm.codegen.headers import FIXED, WEIGHTS
from symglm.codegen.writer import Names, Writer
from symglm.symbolic.form import ValueSet
from symglm.symbolic.sets import MEMBER, Sets, symbols_of

FLOAT_Y = "y = np.asarray(y, dtype=float)"
OUTSIDE = "the predictors are outside their domain"


def sums_over_rows(writer: Writer, count: int | None, response: list[str], total: sp.Symbol | None = None) -> None:
    """`loss`, `gradient`, `hessian` and `predict`. `response` shapes y; the `total` constant defaults to its sum."""
    optional = [] if total is None else [total]
    predictors = f"z = _predictors(theta, X, {count})"
    checks = [f"_require_sets(in_sets({FIXED}))"] * bool(writer.keywords)
    for symbol in optional:
        name = writer.names[symbol]
        response = [*response, f"{name} = y.sum(axis=0) if {name} is None else {name}"]
    opening = [predictors, *response, *checks, f'_require(in_support(y, {FIXED}), "y is outside the support")']
    inside = f'_require(in_domain(z, {FIXED}), "{OUTSIDE}")'
    bodies = {
        "loss": [
            f"rows = np.where(in_domain(z, {FIXED}), row_loss(z, y, {FIXED}), np.inf)",
            f"return float(_weighted(rows, {WEIGHTS}).sum())",
        ],
        "gradient": [
            inside,
            f"rows = _weighted(row_first_order(z, y, {FIXED})[1], {WEIGHTS})",
            "return (rows @ np.asarray(X, dtype=float)).ravel()",
        ],
        "hessian": [
            inside,
            f"return _coefficient_hessian(_weighted(row_second_order(z, y, {FIXED})[2], {WEIGHTS}), X)",
        ],
    }
    for name, body in bodies.items():
        writer.define(name, [*opening, *body], optional=optional)
    finite = "np.isfinite(rows)" if count else "np.isfinite(rows).all(axis=0)"
    means = [f"rows = row_mean(z, {FIXED})", f'_require({finite}, "E[y] is infinite or undefined")']
    writer.define("predict", [predictors, *checks, inside, *means, "return rows" if count else "return rows.T"])


def tightest_ends(writer: Writer, values: ValueSet) -> str:
    """The ends of the interval that suits the constants of every row."""
    ends = (values.low, "max"), (values.high, "min")
    return ", ".join(writer.text(end) if end.is_number else f"np.{pick}({writer.text(end)})" for end, pick in ends)


def membership(writer: Writer, value: str, values: ValueSet, names: Names | None = None) -> str:
    """A test of whether `value` lies in a set, which is False for NaN."""

    def text(expression: sp.Basic) -> str:
        return writer.text(expression, {**(names or {}), MEMBER: value})

    if values.members and (len(values.members) == 2 or values.step is None):
        exact = "({} == {})" if all(member.is_Integer for member in values.members) else "(abs({} - ({})) <= 1e-12)"
        return " | ".join(exact.format(value, text(member)) for member in values.members)
    if (values.low, values.high) == (-sp.oo, sp.oo):
        tests = [f"np.isfinite({value})"]
    else:
        tests = [
            f"({value} {'>=' if values.low_closed else '>'} {text(values.low)})",
            f"({value} {'<=' if values.high_closed else '<'} {text(values.high)})",
        ]
        # An end that is chosen by the constants may be closed and infinite.
        tests += [f"np.isfinite({value})"] * any(end.has(sp.Piecewise) for end in (values.low, values.high))
    if values.step is not None:
        origin = next((end for end in (values.low, values.high) if not end.is_infinite), sp.S.Zero)
        whole = values.step == 1 and origin.is_integer
        tests.append(
            f"({value} == np.floor({value}))" if whole else f"_on_grid({value}, {text(origin)}, {text(values.step)})"
        )
    if values.condition is not sp.true:
        tests.append(f"({text(values.condition)})")
    return " & ".join(tests)


def in_sets(writer: Writer, fixed: Sets) -> None:
    """A set that depends on another constant is tested only when that one is given too."""
    given = {symbol: f"given[{source.quoted(word)}]" for symbol, word in writer.keywords.items()}
    body = ["given = {name: _floats(value) for name, value in fixed.items()}", "inside = {}"]
    for symbol, values in fixed.items():
        needed = [source.quoted(writer.keywords[other]) for other in fixed if other in {symbol, *symbols_of(values)}]
        body += [
            f"if {' and '.join(f'{word} in given' for word in needed)}:",
            f"    value = {given[symbol]}",
            f"    inside[{source.quoted(writer.keywords[symbol])}] = {membership(writer, 'value', values, given)}",
        ]
    writer.define("in_sets", [*body, "return inside"] if fixed else ["return {}"], constants=())
