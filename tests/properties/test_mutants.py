"""The checks bite. benchmarks/mutants.py runs the same on every module."""

import runpy
from pathlib import Path

MUTANTS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "mutants.py"))
MODULES = ["binomial_logit", "bernoulli_cloglog", "gamma_log", "categorical_canonical", "geometric_canonical"]


def test_mutants_that_change_a_value_are_caught():
    outcomes = [outcome for name in MODULES for outcome in MUTANTS["trial"](name, 16)]
    missed = [str(mutation) for mutation, caught in outcomes if not caught]
    assert len(outcomes) == 80
    assert {mutation.kind for mutation, _ in outcomes} == set(MUTANTS["KINDS"])
    assert len(missed) <= (1 - MUTANTS["TARGET"]) * len(outcomes), missed
