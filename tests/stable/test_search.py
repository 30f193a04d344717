"""What the search chooses, and what it reports."""

import os
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import sympy as sp
from stable.running import POSITIVE, REALS, c, counts, interval, printed, run, y, z

from symglm.codegen.routines import functions
from symglm.codegen.stable import Quantity, Space, stabilize

LINE = Space({z: REALS})


def stable(expression, space=LINE, relative=True):
    return stabilize({"f": Quantity(expression, relative)}, space).quantities["f"]


def values(result, **inputs):
    return run({"f": result.expression}, **inputs)["f"]


def test_an_accurate_closed_form_is_left_alone():
    result = stable(sp.exp(z) - y * z, Space({z: REALS}, {y: counts(0)}), relative=False)
    assert printed({"f": result.expression}) == ["f = np.exp(z) - y * z"]
    assert result.error == 1e-12


def test_usual_logistic_rows_cost_one_exponential_and_far_ones_are_still_right():
    p = 1 / (1 + sp.exp(-z))
    loss = -y * sp.log(p) - (1 - y) * sp.log(1 - p)
    quantities = {
        "loss": Quantity(loss),
        "gradient": Quantity(loss.diff(z)),
        "hessian": Quantity(loss.diff(z, 2), True),
    }
    result = stabilize(quantities, Space({z: REALS}, {y: counts(0, 1)}))
    outputs = {name: result[name] for name in quantities}
    usual = "\n".join(line for line in printed(outputs) if not line.startswith(" "))
    assert (usual.count("np.exp"), usual.count("np."), usual.count("if ")) == (1, 2, 1)
    far = run(outputs, z=[-1e6, 1e6, -1e6, 1e6, 0], y=[0, 0, 1, 1, 1])
    assert far["loss"].tolist() == [0, 1e6, 1e6, 0, np.log(2)]
    assert far["gradient"].tolist() == [0, 1, -1, 0, -0.5]
    assert far["hessian"].tolist() == [0, 0, 0, 0, 0.25]


def test_a_piecewise_at_a_removable_singularity_gets_its_true_derivatives():
    a = sp.Piecewise((0, sp.Eq(z, 0)), (sp.log((sp.exp(z) - 1) / z), True))
    assert values(stable(a.diff(z)), z=[0, 1e-200]) == pytest.approx([1 / 2] * 2, rel=1e-14)
    assert values(stable(a.diff(z, 2)), z=[0, 1e-200]) == pytest.approx([1 / 12] * 2, rel=1e-14)


def test_a_removable_singularity_in_two_predictors_is_filled():
    other = sp.Symbol("w", real=True)
    a = sp.log(sp.besseli(0, sp.sqrt(z**2 + other**2)))
    result = stable(a.diff(z, 2), Space({z: REALS, other: REALS}))
    assert values(result, z=[0, 1e-9], w=[0, 0]) == pytest.approx([0.5, 0.5], rel=1e-13)


def test_each_case_of_a_piecewise_is_stabilised_where_it_applies():
    cases = sp.Piecewise((sp.log(1 + sp.exp(z)), sp.Eq(y, 0)), ((sp.exp(c * z) - 1) / c, sp.Ne(c, 0)), (z, True))
    result = stable(cases, Space({z: REALS}, {y: counts(0), c: REALS}))
    got = values(result, z=[900, -600, 1e-12, 3], y=[0, 0, 2, 2], c=[1, 1, 0.5, 0])
    assert got == pytest.approx([900, np.exp(-600), 1e-12, 3], rel=1e-12, abs=0)


def test_parts_in_the_response_alone_do_not_overflow():
    result = stable(sp.log(sp.cosh(y) / sp.factorial(y)) - y * z, Space({z: REALS}, {y: counts(0)}), relative=False)
    truth = float(mpmath.log(mpmath.cosh(900) / mpmath.factorial(900)))
    assert values(result, z=[0.0], y=[900]) == pytest.approx(truth, rel=1e-13)


def test_differences_of_digamma_keep_their_digits():
    result = stable(sp.digamma(y + sp.exp(z)) - sp.digamma(sp.exp(z)), Space({z: interval(-30, 30)}, {y: counts(0)}))
    x = np.exp([-20.0, 3, 29])
    assert values(result, z=np.log(x), y=2) == pytest.approx(1 / x + 1 / (x + 1), rel=1e-12, abs=0)


def test_the_pole_of_zeta_is_taken_out():
    result = stable(sp.log(sp.zeta(1 + sp.exp(z))).diff(z), relative=False)
    truth = np.exp(2) * float(mpmath.zeta(1 + mpmath.e**2, 1, 1) / mpmath.zeta(1 + mpmath.e**2))
    assert not result.failures
    assert values(result, z=[-700, -36.5, 2, 800]) == pytest.approx([-1, -1, truth, 0], rel=1e-12)


def test_a_residual_stays_whole_inside_an_exponential():
    result = stable(sp.log(1 + sp.exp(z - y)).diff(z, 2), Space({z: REALS}, {y: REALS}))
    assert values(result, z=[5020, 4980], y=5000) == pytest.approx([1 / (2 + 2 * np.cosh(20))] * 2, rel=1e-10, abs=0)


def test_a_value_of_y_at_which_terms_drop_out_gets_its_own_form():
    result = stable(sp.log(sp.exp(2 * z) + y**2), Space({z: REALS}, {y: REALS}), relative=False)
    assert values(result, z=[-600, -600], y=[0, 1]) == pytest.approx([-1200, 0])


def test_square_roots_are_rationalised():
    assert values(stable(sp.sqrt(1 + sp.exp(z)) - 1), z=[-500]) == pytest.approx(np.exp(-500) / 2, rel=1e-12, abs=0)
    assert values(stable(1 - sp.sin(z) ** 2, Space({z: interval(0, sp.pi / 2)})), z=[1.570796]) == pytest.approx(
        np.cos(1.570796) ** 2, rel=1e-12, abs=0
    )


def test_a_power_that_is_whole_at_the_origin_cancels_exactly():
    result = stable((2 ** sp.exp(z) - 2) / z)
    assert values(result, z=[0, 1e-14]) == pytest.approx([2 * np.log(2)] * 2, rel=1e-12)


def test_where_no_form_is_accurate_it_says_so():
    # No identity is known to it for the tail of the exponential integral.
    result = stable(sp.Ei(z) * sp.exp(-z), Space({z: POSITIVE}))
    assert result.failures == ("z > 700",)
    assert result.holes == ({z: (700, np.inf)},)
    assert result.error <= 1e-11


def test_mpmath_catches_a_routine_that_is_wrong(monkeypatch):
    trigamma = functions._trigamma
    monkeypatch.setattr(functions, "_trigamma", lambda x: trigamma(x) * (1 + 1e-7))
    assert stable(sp.trigamma(z), Space({z: interval(1, 2)})).failures
    monkeypatch.undo()
    assert not stable(sp.trigamma(z), Space({z: interval(1, 2)})).failures


def test_the_range_that_was_measured_is_stated():
    result = stabilize(
        {"f": Quantity(y * sp.log(-z))}, Space({z: interval(-sp.oo, 0)}, {y: counts(1, c), c: counts(1)})
    )
    assert result.limits == {z: (-10000, -1.1e-12), y: (1, 1001), c: (1, 1001)}


SCRIPT = """
import sympy as sp
from symglm.codegen.stable import *
from symglm.symbolic.form import ValueSet
z, y, n = sp.symbols("z y n", real=True)
p = 1 - sp.exp(-sp.exp(z))
loss = -y * sp.log(p) - (n - y) * sp.log(1 - p)
sets = {y: ValueSet(sp.S(0), n, True, True, sp.S(1)), n: ValueSet(sp.S(1), sp.oo, True, False, sp.S(1))}
space = Space({z: ValueSet(-sp.oo, sp.oo, False, False)}, sets)
result = stabilize({f"f{k}": Quantity(loss.diff(z, k), k == 2) for k in range(3)}, space)
print(statements({name: result[name] for name in result.quantities}, {z: "z", y: "y", n: "n"}))
print([stable.error for stable in result.quantities.values()])
"""


def test_the_text_depends_on_neither_hash_seed_nor_vector_instructions():
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    settings = [{"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2", "NPY_DISABLE_CPU_FEATURES": " ".join(found)}]
    first, second = (
        subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | extra) for extra in settings
    )
    assert b"np.where" in first
    assert first == second
