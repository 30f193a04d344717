"""A fitted model as one Python file that predicts without symglm."""

import ast
import inspect
from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np

from symglm.atomic import write_text
from symglm.codegen import source
from symglm.errors import SymglmError
from symglm.export import design, runtime
from symglm.model import Model, rowwise
from symglm.model.estimate import Estimate
from symglm.model.prediction import Predictor


def scorer(model: Model, path: str | PathLike[str]) -> None:
    """Write a module whose `predict(data)` gives what `model.predict(data)` does.

    It imports NumPy only, unless the family's mean needs one of SciPy's special functions; its docstring says which.
    """
    if not isinstance(model, Model):
        raise SymglmError(f"Expected a fitted model, as fit, glm and load give, not {type(model).__name__}.")
    write_text(path, scorer_source(model.estimate))


def scorer_source(estimate: Estimate) -> str:
    rows = design.statements(estimate)
    predictors = [*rows.lines, *design.offset_lines(estimate, rows.offsets)]
    predictors += ['_refuse(~np.isfinite(z).all(axis=1), "The linear predictor is not finite")', "return z"]
    functions = [
        _function(
            "predict",
            ["fixed: Any = None"],
            "E[y] for each row; a column for each class of a vector.",
            _mean(estimate),
        ),
        _function("linear_predictors", [], "One column for each predictor, with the offset.", predictors),
    ]
    classes = estimate.coding.classes
    tables = {**({} if classes is None else {"CLASSES": classes}), "CONSTANTS": _constants(estimate), **rows.tables}
    wanted = set().union(*map(_read_names, functions))
    imports, helpers = _borrowed(wanted, [estimate.kernel.source, inspect.getsource(runtime)])
    head = _head(estimate, rows.takes, any("scipy" in line for line in imports))
    assignments = [f"{name}: Any = {source.literal(value, used=len(name) + 8)}" for name, value in tables.items()]
    return "\n\n\n".join([head + "\n\n" + "\n".join(imports), *functions, *helpers, "\n".join(assignments)]) + "\n"


def _constants(estimate: Estimate) -> dict[str, tuple[str, Any]]:
    """Each constant's keyword, and where new rows get it from."""
    kernel, coding = estimate.kernel, estimate.coding
    predictor = Predictor.of(estimate, rowwise.depends_on_dispersion(kernel, "row_mean"))
    bound = rowwise.at_dispersion(kernel, {}, np.ones(1), predictor.dispersion)[1]
    columns: dict[str, Any] = {side.key: side.column for side in coding.sides if side.role == "fixed"}
    parts = [part.column for part in coding.plan.response] if hasattr(coding, "plan") else [None]
    constants: dict[str, tuple[str, Any]] = {}
    for constant in kernel.info["constants"]:
        name, keyword = constant["name"], constant["keyword"]
        if keyword in bound and not (constant["role"] == "dispersion" and predictor.dispersion_by_row):
            constants[name] = keyword, float(bound[keyword])
        else:
            constants[name] = keyword, columns.get(name, None if None in parts else parts)
    return constants


def _mean(estimate: Estimate) -> list[str]:
    info, dispersion = estimate.kernel.info, rowwise.dispersion_constant(estimate.kernel.module)
    lines = [
        "z = linear_predictors(data, offset=offset).T",
        "constants = _constants(data, fixed, z.shape[1], CONSTANTS)",
    ]
    if info["constants"]:
        lines += [
            "for name, inside in in_sets(**constants).items():",
            '    _refuse(~inside, f"{name} is outside its set")',
        ]
    if dispersion is not None and info["canonical"]:
        lines.append(f"z = z / dispersion_of(constants[{source.quoted(dispersion['keyword'])}])")
    if not info["unrestricted"]:
        lines.append('_refuse(~in_domain(z, **constants), "The linear predictor is outside the domain of the link")')
    return [
        *lines,
        "values = row_mean(z, **constants)",
        '_refuse(~np.isfinite(np.atleast_2d(values)).all(axis=0), "The mean is infinite or undefined")',
        "return values.T",
    ]


def _function(name: str, options: list[str], summary: str, lines: list[str]) -> str:
    first = source.signature(name, ["data: Any", "*", "offset: Any = None", *options], "Array")
    body = [f'"""{summary}"""', *lines]
    return "\n".join(['@np.errstate(all="ignore")', first, *(source.INDENT + line for line in body)])


def _head(estimate: Estimate, takes: str, needs_scipy: bool) -> str:
    info = estimate.kernel.info
    needs = "NumPy, and SciPy for a special function in the mean" if needs_scipy else "NumPy only"
    return source.docstring(
        [
            f"A fitted model, exported by symglm. It needs {needs}.",
            "",
            f"    family: {info['family']}",
            f"    link: {info['link']}",
            *([] if estimate.formula is None else [f"    formula: {estimate.formula}"]),
            "",
            f"Call predict(data), where data is {takes}. offset= replaces the offsets of the fit, and "
            "fixed={name: values} a constant. Bad input raises a ValueError.",
        ]
    )


def _borrowed(wanted: set[str], modules: Iterable[str]) -> tuple[list[str], list[str]]:
    """The imports and definitions that these names need, directly or not, from the source of some modules."""
    imports: dict[str, str] = {}
    definitions: dict[str, str] = {}
    for text in modules:
        lines = text.splitlines()
        for node in ast.parse(text).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                imports |= {alias.asname or alias.name: f"{origin}import {ast.unparse(alias)}" for alias in node.names}
            elif isinstance(node, ast.FunctionDef | ast.Assign):
                first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                name = node.name if isinstance(node, ast.FunctionDef) else ast.unparse(node.targets[0])
                code = "\n".join(lines[first - 1 : node.end_lineno])
                assert definitions.setdefault(name, code) == code, f"{name} is defined in two ways"
    taken: set[str] = set()
    while missing := (wanted & definitions.keys()) - taken:
        taken |= missing
        wanted = wanted.union(*(_read_names(definitions[name]) for name in missing))
    used = [code for name, code in definitions.items() if name in taken]
    aliases = [code for code in used if not code.startswith(("def ", "@"))]
    header = [line for name, line in imports.items() if name in wanted]
    header.sort(key=lambda line: (line.split()[1].startswith(("numpy", "scipy")), line.split()[1]))
    return [*header, "", *aliases], [code for code in used if code not in aliases]


def _read_names(code: str) -> set[str]:
    """The names that a definition takes from outside itself."""
    names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name | ast.arg)]
    own = {
        node.arg if isinstance(node, ast.arg) else node.id
        for node in names
        if not isinstance(getattr(node, "ctx", None), ast.Load)
    }
    return source.names_in(code) - own
