"""What is being checked: a generated module, or a user's own loss, gradient and Hessian."""

import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from symglm.errors import SymglmError
from symglm.kernels.contract import Info
from symglm.kernels.kernel import Kernel
from symglm.kernels.loading import kernel_for
from symglm.symbolic.form import ValueSet
from symglm.symbolic.sets import assumptions, parse_set
from symglm.tables.sides import constant_named
from symglm.testing.examples import Space
from symglm.testing.law import Law, form_of, law_of, marks_of
from symglm.testing.result import Violation
from symglm.testing.spans import Span

PUBLIC = ("loss", "gradient", "hessian")
_ENTRIES = (2, 3, 4, 3)  # of a vector response


@dataclass(frozen=True)
class Subject:
    title: str
    arguments: str  # of the call that checks it again
    functions: Mapping[str, Any]
    space: Space
    convex: bool
    generated: bool
    described_by: Any = None  # a generated module, where the family is known

    @property
    def info(self) -> Info:
        return self.described_by.INFO

    def law(self, entries: int) -> Law:
        return law_of(self.described_by.RECORD, entries)

    def keywords(self, role: str) -> list[str]:
        return [constant["keyword"] for constant in self.info["constants"] if constant["role"] == role]

    def holes(self, quantities: Sequence[str]) -> Iterator[tuple[tuple[int, ...], Mapping[str, Sequence[float]]]]:
        """The entries of these, and the boxes, for which the module itself says that it found no accurate form."""
        for name, boxes in self.described_by.ACCURACY.get("holes", {}).items():
            quantity, _, entry = name.partition("[")
            if quantity in quantities:
                yield from ((tuple(map(int, re.findall(r"\d+", entry))), box) for box in boxes)

    def has(self, name: str) -> bool:
        return name in self.functions

    def call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Call one of its functions, which must leave its arguments alone and, if it is generated, not warn."""
        given = [*arguments, *keywords.values()]
        before = [(value, value.tobytes()) for value in given if isinstance(value, np.ndarray)]
        try:
            with np.errstate(all="raise" if self.generated else "ignore"):
                result = self.functions[name](*arguments, **keywords)
        except Exception as error:  # whatever the code under test raises is a finding
            raise Violation(f"{name} raised {type(error).__name__}: {error}") from error
        if any(value.tobytes() != content for value, content in before):
            raise Violation(f"{name} changed one of its arguments.")
        return result


@dataclass(frozen=True)
class Declared:
    """What the user says about hand-written functions."""

    family: Any = None
    support: str | None = None
    domain: str | Sequence[str] | None = None
    fixed: Mapping[str, str | float] | None = None
    convex: bool | None = None


def subject_of(target: Any, link: Any, functions: Mapping[str, Any], declared: Declared) -> Subject:
    given = {name: value for name, value in {"link": link, **vars(declared)}.items() if value is not None}
    options = [f"{name}={_spelled(value)}" for name, value in given.items()]
    if functions:
        if target is not None:
            raise SymglmError("Give either something to check or loss=, gradient= and hessian=, not both.")
        named = [f"{name}={_spelled(function)}" for name, function in functions.items()]
        return _handwritten("hand-written functions", ", ".join(named + options), functions, link, declared)
    if target is None:
        raise SymglmError("Nothing to check. Give a family, a generated file, or loss=, gradient= and hessian=.")
    arguments = ", ".join([_spelled(target), *options])
    is_path = isinstance(target, str | os.PathLike)
    if is_path and Path(target).suffix == ".py":
        module, title = _run(Path(target)), os.fspath(target)
    elif is_path or hasattr(target, "to_record"):
        module, title = kernel_for(target, given.pop("link", None)).module, ""
    else:
        module, title = target, _spelled(target)
    functions = {name: value for name in dir(module) if callable(value := getattr(module, name))}
    if not hasattr(module, "RECORD"):
        return _handwritten(title, arguments, {n: functions[n] for n in PUBLIC if n in functions}, link, declared)
    if given:
        raise SymglmError(f"A generated module states its own family and link, so leave out {', '.join(given)}.")
    return _described(module, title, arguments, functions)


def _described(module: Any, title: str, arguments: str, functions: Mapping[str, Any]) -> Subject:
    info, form = module.INFO, form_of(module.RECORD)
    density, marks = form.density, marks_of(form)
    declared = {symbol.name: (symbol, values) for symbol, values in density.fixed.items()}
    sizes = [(len(info["predictors"]), 1)] if info["predictors"] else [(K - info["baseline"], K) for K in _ENTRIES]
    space = Space(
        {constant["keyword"]: declared[constant["name"]] for constant in info["constants"]},
        density.support,
        sizes,
        lambda fixed: module.predictor_bounds(**fixed),
        lambda z, fixed: module.in_domain(z, **fixed),
        law_of(module.RECORD, sizes[0][1]).is_numeric,
        {symbol.name: numbers for symbol, numbers in marks.items()},
    )
    model = f"{info['family']} with {info['link']}"
    convex = info["convex"] or info["canonical"]
    return Subject(f"{title} ({model})" if title else model, arguments, functions, space, convex, True, module)


def _handwritten(title: str, arguments: str, functions: Mapping[str, Any], link: Any, declared: Declared) -> Subject:
    if not all(map(callable, functions.values())) or not {"loss", "gradient"} <= functions.keys():
        raise SymglmError(
            f"{title:.200} is not a family or a generated module, and has no functions loss(theta, X, y) and "
            "gradient(theta, X, y). Check needs those two; hessian is optional."
        )
    if declared.family is not None:
        if (declared.support, declared.domain) != (None, None):
            raise SymglmError("The family states the support and the domain, so leave those out.")
        kernel = kernel_for(declared.family, link)
        subject = _described(kernel.module, title, arguments, functions)
        held = _held_constants(kernel, functions, declared.fixed or {})
        constants = {k: (symbol, held.get(k, values)) for k, (symbol, values) in subject.space.constants.items()}
        convex = subject.convex if declared.convex is None else declared.convex
        return replace(subject, space=replace(subject.space, constants=constants), generated=False, convex=convex)
    if declared.support is None or link is not None:
        raise SymglmError(
            'Say what the functions are for: family="poisson" (with its link, if it is not the default), or at least '
            'the support of y, as in support="{0, 1, ...}".'
        )
    return Subject(title, arguments, functions, _declared_space(declared), bool(declared.convex), False)


def _held_constants(kernel: Kernel, functions: Mapping[str, Any], fixed: Mapping[str, Any]) -> dict[str, ValueSet]:
    """The constants that keep one value: those given, and a dispersion that the functions leave out, which is 1."""
    held = {constant_named(kernel, name)["keyword"]: value for name, value in fixed.items()}
    for constant in kernel.info["constants"]:
        keyword = constant["keyword"]
        if keyword in held:
            if not (_is_number(held[keyword]) and kernel.module.in_sets(**{keyword: float(held[keyword])})[keyword]):
                raise SymglmError(
                    f"With a family, {keyword} must be a number in {constant['set']}, not {held[keyword]!r}."
                )
        elif constant["role"] != "row_sum" and not takes(functions["loss"], keyword):
            if constant["role"] != "dispersion":
                raise SymglmError(
                    f"The family has the constant {keyword}, which loss does not take. Add that keyword to the "
                    f'functions, or say which value they assume with fixed={{"{keyword}": ...}}.'
                )
            held[keyword] = kernel.module.constant_of(1.0)
    return {keyword: _only(value) for keyword, value in held.items()}


def takes(function: Any, keyword: str) -> bool:
    """Whether the function names this argument, or accepts any."""
    return any(p.name == keyword or p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())


def _is_number(value: Any) -> bool:
    """On the command line it comes as text."""
    try:
        return bool(np.isfinite(float(value)))
    except (TypeError, ValueError):
        return False


def _only(value: Any) -> ValueSet:
    number = sp.Rational(float(value))
    return ValueSet(number, number, True, True, members=(number,))


def _declared_space(declared: Declared) -> Space:
    names: dict[str, sp.Symbol] = {}
    constants = {}

    def scalar_set(text: Any) -> ValueSet:
        if not isinstance(text, str) or not isinstance(values := parse_set(text, names), ValueSet):
            raise SymglmError(f'Expected a set of numbers such as "(0, oo)", got {text!r}. For vectors, give family=.')
        return values

    for name, text in (declared.fixed or {}).items():
        values = _only(text) if _is_number(text) else scalar_set(text)
        names[name] = sp.Symbol(name, **assumptions(values))
        constants[name] = names[name], values
    texts = declared.domain or "(-oo, oo)"
    domain = [scalar_set(text) for text in ([texts] if isinstance(texts, str) else texts)]

    def bounds(fixed: Mapping[str, float]) -> list[tuple[float, float]]:
        spans = (Span.of(values, {names[name]: value for name, value in fixed.items()}) for values in domain)
        return [(span.low, span.high) for span in spans]

    def inside(z: Any, fixed: Mapping[str, float]) -> Any:
        low, high = np.array(bounds(fixed)).T[..., None]
        return ((low < z) & (z < high)).all(axis=0)

    return Space(constants, scalar_set(declared.support), [(len(domain), 1)], bounds, inside)


def _run(path: Path) -> Any:
    """Import a Python file, as its user would."""
    if not path.is_file():
        raise SymglmError(f"There is no file {os.fspath(path)!r}.")
    specification = importlib.util.spec_from_file_location("_symglm_checked", path)
    assert specification is not None
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    try:
        # Compiled afresh: cached bytecode would hide an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except Exception as error:
        raise SymglmError(f"Importing {os.fspath(path)!r} raised {type(error).__name__}: {error}") from error
    finally:
        sys.modules.pop(specification.name, None)
    return module


def _spelled(value: Any) -> str:
    """How the value would be written in a call."""
    if isinstance(value, str | bool | Mapping | list | tuple):
        return repr(value)
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    name = "family" if hasattr(value, "to_record") else getattr(value, "__name__", type(value).__name__.lower())
    return name if name != "<lambda>" else "..."
