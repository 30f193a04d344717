"""A fitted model as a table, for a terminal and for a notebook."""

from html import escape
from math import isnan
from typing import Any

from symglm.kernels.contract import Array
from symglm.model import covariance, hypotheses, intervals, statistics
from symglm.model.estimate import Estimate
from symglm.model.options import FRACTION, require

Facts = list[tuple[str, str]]


class Summary(str):
    """The text of a summary. A notebook shows it as tables."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def coefficient_columns(estimate: Estimate, level: float, kind: str, groups: Any) -> dict[str, Array]:
    """The coefficients and, where they have standard errors, their tests and intervals."""
    columns = {"coef": estimate.coef}
    require("level", level, FRACTION)
    if kind == "model" and groups is None and statistics.why_no_errors(estimate):
        return columns
    errors = covariance.standard_errors(estimate, kind, groups)
    ratios, p_values = hypotheses.test_statistics(estimate, errors)
    low, high = intervals.wald(estimate, errors, level).T
    ratio = "z" if estimate.test_df is None else "t"
    return columns | {"se": errors, ratio: ratios, "p_value": p_values, "low": low, "high": high}


def summary(estimate: Estimate, level: float, kind: str, groups: Any) -> Summary:
    table = _table(estimate, coefficient_columns(estimate, level, kind, groups), level)
    head, foot, notes = _description(estimate, kind), _fit(estimate), _notes(estimate)
    table = [[_printable(cell) for cell in line] for line in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip() for name, *cells in table]
    lines.insert(1, "-" * max(map(len, lines)))
    sections = [_facts_text(head), lines, _facts_text(foot), [_printable(note) for note in notes]]
    result = Summary("\n\n".join("\n".join(section) for section in sections if section))
    paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
    result.html = f"<div>{_facts_html(head)}{_table_html(table)}{_facts_html(foot)}{paragraphs}</div>"
    return result


def _description(estimate: Estimate, kind: str) -> Facts:
    info, options, classes = estimate.kernel.info, estimate.options, estimate.coding.classes
    facts = [("Family", info["family"]), ("Link", info["link"])]
    if estimate.formula is not None:
        facts.append(("Formula", estimate.formula))
    if classes is not None and info["response"] == "binary" and classes != (0, 1):
        facts.append(("Response", f"y = 1 for {classes[1]}, 0 for {classes[0]}"))
    elif classes is not None and info["baseline"]:
        facts.append(("Baseline", str(classes[0])))
    sides = [side for side in estimate.coding.sides if side.role != "fixed"]
    for role in ("offset", "weights"):
        sources = [side.column or _number(side.values, "per row") for side in sides if side.role == role]
        facts += [(role.capitalize(), ", ".join(sources))] * bool(sources)
    if constants := statistics.constants(estimate):
        facts.append(("Constants", ", ".join(_constant(estimate, *item) for item in constants.items())))
    if estimate.penalised:
        facts.append(("Penalty", f"alpha = {options.alpha:.6g}, l1_ratio = {options.l1_ratio:.6g}"))
    if options.firth:
        facts.append(("Penalty", "Firth's correction"))
    dropped = f"; {estimate.n_dropped:,} dropped for missing values" if estimate.n_dropped else ""
    facts.append(("Rows", f"{estimate.n_obs:,}{dropped}"))
    if kind != "model":
        facts.append(("Covariance", kind))
    return facts


def _constant(estimate: Estimate, name: str, value: float | str) -> str:
    if isinstance(value, str):
        return f"{name} = {value}"
    return f"{name} = {_number(value)}" + ("" if name in estimate.given else " (estimated)")


def _table(estimate: Estimate, columns: dict[str, Array], level: float) -> list[list[str]]:
    titles = {"p_value": "p", "low": f"[{50 * (1 - level):.4g}%", "high": f"{50 * (1 + level):.4g}%]"}
    table = [["", *(titles.get(name, name) for name in columns)]]
    for position, name in enumerate(estimate.layout.names):
        cells = [_cell(column, values[position]) for column, values in columns.items()]
        if estimate.solution.aliased[position]:
            cells = ["aliased"] + [""] * (len(cells) - 1)
        table.append([name, *cells])
    return table


def _cell(column: str, value: float) -> str:
    if isnan(value):
        return "-"
    if column == "p_value":
        return "<1e-16" if value < 1e-16 else f"{value:.4f}" if value >= 1e-3 else f"{value:.1e}"
    if column in ("t", "z"):
        return f"{value:.2f}" if abs(value) < 1e6 else f"{value:.2e}"
    return f"{value:#.5g}".removesuffix(".") if value else "0"


def _number(value: float | None, otherwise: str = "undefined") -> str:
    return otherwise if value is None or isnan(value) else f"{value:.7g}"


def _df(value: float) -> str:
    if isnan(value):
        return "unknown"
    return f"{value:,.0f}" if value == round(value) else f"{value:,.2f}"


def _fit(estimate: Estimate) -> Facts:
    kernel, solution = estimate.kernel, estimate.solution
    name = "deviance" if kernel.has("row_deviance") else "-2 log-likelihood"
    null_df = estimate.n_obs - sum(estimate.layout.intercepts)
    facts = [
        (name.capitalize(), f"{_number(statistics.deviance(estimate))} on {_df(statistics.df_resid(estimate))} df"),
        (f"Null {name}", f"{_number(statistics.null_deviance(estimate))} on {_df(null_df)} df"),
    ]
    if kernel.info["has_dispersion"]:
        source = "Pearson's estimate" if estimate.estimates_dispersion else "given"
        facts.append(("Dispersion", f"{_number(statistics.dispersion(estimate))} ({source})"))
    if kernel.info["has_density"]:
        facts.append(("Log-likelihood", _number(statistics.loglik(estimate))))
        facts.append(("AIC, BIC", f"{_number(statistics.aic(estimate))}, {_number(statistics.bic(estimate))}"))
    steps = len(solution.history) - 1
    facts.append(
        ("Solver", f"{estimate.options.solver}, {steps} iteration{'s' * (steps != 1)}; {solution.stop_reason}")
    )
    return facts


def _notes(estimate: Estimate) -> list[str]:
    notes = []
    if count := int(estimate.solution.aliased.sum()):
        notes.append(f"{count} aliased: each is a linear combination of the columns before it, and was left out.")
    if reason := statistics.why_no_errors(estimate):
        notes.append(reason)
    if estimate.estimates_dispersion and statistics.df_resid(estimate) <= 0:
        notes.append("No residual degrees of freedom are left to estimate the dispersion.")
    if not estimate.kernel.info["has_density"]:
        notes.append(
            "The family is known only by its variance function, so the log-likelihood and AIC are unavailable."
        )
    return notes


def _printable(text: str) -> str:
    # Levels and column names are users' text, and a control character would act on the terminal.
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _facts_text(facts: Facts) -> list[str]:
    width = max(len(name) for name, _ in facts)
    return [f"{name:{width}}  {_printable(value)}" for name, value in facts]


def _row_html(name: str, cells: list[str], tag: str, align: str) -> str:
    rest = "".join(f'<{tag} style="text-align: {align}">{escape(cell)}</{tag}>' for cell in cells)
    return f'<tr><th style="text-align: left">{escape(name)}</th>{rest}</tr>'


def _facts_html(facts: Facts) -> str:
    return f"<table>{''.join(_row_html(name, [value], 'td', 'left') for name, value in facts)}</table>"


def _table_html(table: list[list[str]]) -> str:
    body = "".join(_row_html(name, cells, "td", "right") for name, *cells in table[1:])
    return f"<table><thead>{_row_html('', table[0][1:], 'th', 'right')}</thead><tbody>{body}</tbody></table>"
