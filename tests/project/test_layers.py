"""Imports go one way only."""

import ast
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ["errors", "spelling", "atomic", "cache", "definition", "kernels.contract"]
SYMPY_SIDE = ["symbolic", "verify", "families", "codegen"]
NUMPY_SIDE = ["kernels", "design", "train", "tables", "model"]
FRONTS = ["testing", "export", "plots", "sklearn", "cli", "__main__"]
ORDER = SHARED + SYMPY_SIDE + NUMPY_SIDE + FRONTS
SOURCES = sorted(path for path in (ROOT / "symglm").rglob("*.py") if path != ROOT / "symglm" / "__init__.py")


def layer(dotted):
    return max((name for name in ORDER if f"{dotted}.".startswith(f"symglm.{name}.")), key=len, default=None)


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imports(node):
    """What the code imports when it runs."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "a relative import"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imports(child)


def imported(path):
    return set(imports(ast.parse(path.read_text(encoding="utf-8"))))


def test_each_layer_imports_only_those_above_it():
    upward = [
        f"{module_name(path)} imports {name}"
        for path in SOURCES
        for name in imported(path)
        if layer(name) and ORDER.index(layer(name)) > ORDER.index(layer(module_name(path)))
    ]
    assert all(layer(module_name(path)) for path in SOURCES)
    assert not upward


def test_only_the_loader_reaches_from_the_numpy_side_to_the_sympy_side():
    crossing = {
        module_name(path)
        for path in SOURCES
        if layer(module_name(path)) in SHARED + NUMPY_SIDE
        and any(layer(name) in SYMPY_SIDE or name.split(".")[0] in ("sympy", "mpmath") for name in imported(path))
    }
    assert crossing == {"symglm.kernels.loading"}


@pytest.mark.parametrize("path", sorted((ROOT / "generated").glob("[!_]*.py")), ids=lambda path: path.stem)
def test_generated_modules_need_only_numpy_and_scipy(path):
    assert {name.split(".")[0] for name in imported(path)} - sys.stdlib_module_names <= {"numpy", "scipy"}


def test_every_package_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    found = {module_name(path.parent) for path in (ROOT / "symglm").rglob("__init__.py")}
    assert set(listed) == found | {"symglm.generated"}
