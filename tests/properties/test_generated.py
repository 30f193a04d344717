"""Every shipped module passes every property. benchmarks/false_alarms.py runs more seeds and examples."""

from importlib import import_module
from pathlib import Path

import pytest
import symglm.generated

import symglm

MODULES = sorted(path.stem for path in Path(symglm.generated.__file__).parent.glob("[!_]*.py"))


@pytest.mark.parametrize("name", MODULES)
def test_module(name):
    module = import_module(f"symglm.generated.{name}")
    result = symglm.check(module, examples=8, shrink=False)
    assert result.ok, str(result)
    required = ["gradient", "hessian", "symmetry", "density", "additivity", "weights", "accuracy", "domain", "support"]
    for prop in required + ["convexity"] * module.INFO["canonical"]:
        assert result.checks[prop].status == "passed", str(result)
