import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import symglm.generated
from scipy import special

import symglm
from symglm.testing import properties
from symglm.testing.examples import Sweep
from symglm.testing.subject import Declared, subject_of
from symglm.testing.views import rows_are_accurate

GENERATED = Path(symglm.generated.__file__).parent


def loss(theta, X, y):
    return np.sum(np.exp(X @ theta) - y * (X @ theta))


def gradient(theta, X, y):
    return X.T @ (np.exp(X @ theta) - y)


def hessian(theta, X, y):
    return (X.T * np.exp(X @ theta)) @ X


def failed(result):
    return {name for name, check in result.checks.items() if check.status == "failed"}


def patched(tmp_path, function, change, module="poisson_log", more=""):
    """A built-in module, with `value`, the result of one function, changed."""
    path = tmp_path / "patched.py"
    wrapper = f"def {function}(z, *y, **fixed):\n    value = _true(z, *y, **fixed)\n    return {change}"
    source = (GENERATED / f"{module}.py").read_text(encoding="utf-8")
    path.write_text(f"{source}\n_true = {function}\n{wrapper}\n{more}\n", encoding="utf-8")
    return path


test_the_one_liner = properties(loss=loss, gradient=gradient, hessian=hessian, family="poisson", examples=5)


def test_right_functions_pass_with_only_a_support():
    result = symglm.check(loss=loss, gradient=gradient, hessian=hessian, support="{0, 1, ...}", convex=True)
    assert result.ok
    assert [name for name, check in result.checks.items() if check.status != "passed"] == ["density", "weights"]


@pytest.mark.parametrize(
    ("wrong", "expected"),
    [
        ({"hessian": lambda *data: 1.00001 * hessian(*data)}, {"hessian"}),
        ({"hessian": lambda *data: np.triu(hessian(*data))}, {"hessian", "symmetry"}),
        ({"hessian": lambda *data: -hessian(*data)}, {"hessian", "convexity"}),
        ({"gradient": lambda theta, X, y: X.T @ (np.exp(X @ theta) - 0.999 * y)}, {"gradient"}),
        ({"loss": lambda *data: loss(*data) + 1}, {"additivity"}),
        ({"family": "geometric"}, {"density"}),
    ],
)
def test_each_slip_fails_its_own_properties(wrong, expected):
    given = {"loss": loss, "gradient": gradient, "hessian": hessian, "family": "poisson", **wrong}
    assert failed(symglm.check(**given, shrink=False, examples=10)) == expected


def of_rows(row_loss, row_gradient):
    return {
        "loss": lambda theta, X, y: row_loss(X @ theta, y).sum(),
        "gradient": lambda theta, X, y: X.T @ row_gradient(X @ theta, y),
    }


def test_constants_that_the_functions_assume():
    least_squares = of_rows(lambda z, y: (z - y) ** 2 / 2, lambda z, y: z - y)
    assert symglm.check(**least_squares, family="gaussian", examples=5).ok
    ten_trials = of_rows(lambda z, y: 10 * np.logaddexp(0, z) - y * z, lambda z, y: 10 * special.expit(z) - y)
    assert symglm.check(**ten_trials, family="binomial", fixed={"n": 10}, examples=5).ok
    assert failed(symglm.check(**ten_trials, family="binomial", fixed={"n": 9}, shrink=False)) == {"density"}


def test_any_slope_between_the_two_sides_of_a_kink_is_right():
    def pinball(low):
        return of_rows(lambda z, y: np.maximum(9 * (y - z), z - y), lambda z, y: np.where(y > z, low, 1))

    assert symglm.check(**pinball(-9), support="(-oo, oo)").ok
    assert failed(symglm.check(**pinball(-9.001), support="(-oo, oo)", shrink=False)) == {"gradient"}


def test_several_predictors_a_restricted_domain_constants_and_weights():
    def gamma_loss(theta, X, y, scale, weights=1):
        shape, rate = theta.reshape(2, -1) @ X.T
        return np.sum(weights * (special.gammaln(shape) - shape * np.log(rate * y / scale) + rate * y / scale))

    def gamma_gradient(theta, X, y, scale, weights=1):
        shape, rate = theta.reshape(2, -1) @ X.T
        rows = np.array([special.psi(shape) - np.log(rate * y / scale), y / scale - shape / rate])
        return (rows * weights @ X).ravel()

    sets = {"support": "(0, oo)", "domain": ["(0, oo)", "(0, oo)"], "fixed": {"scale": "(0, oo)"}}
    result = symglm.check(loss=gamma_loss, gradient=gamma_gradient, **sets)
    assert result.ok
    assert result.checks["gradient"].examples == result.checks["weights"].examples == 20

    def unweighted(theta, X, y, scale, weights=1):
        return gamma_gradient(theta, X, y, scale)

    assert failed(symglm.check(loss=gamma_loss, gradient=unweighted, **sets, shrink=False)) == {"weights"}


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda theta, X, y: 1 / 0, "raised ZeroDivisionError"),
        (lambda theta, X, y: None, r"must give the shape \(2,\)"),
        (lambda theta, X, y: np.full(2, np.nan), "is .nan, nan."),
        (lambda theta, X, y: np.add(theta, 1, out=theta), "changed one of its arguments"),
    ],
)
def test_misbehaviour_is_a_finding(wrong, message):
    result = symglm.check(loss=loss, gradient=wrong, support="{0, 1}", only="gradient", shrink=False)
    assert not result
    assert re.search(message, str(result))


def test_a_failure_is_shrunk_and_its_replay_works_in_another_process(tmp_path):
    path = patched(tmp_path, "row_mean", "np.where(z[0] > 300, 1.000001 * value, value)")
    result = symglm.check(path, seed=3, only=["symmetry", "accuracy"])
    check = result.checks["accuracy"]
    assert failed(result) == {"accuracy"}
    assert "row_mean at z = [30" in check.detail
    assert check.example == {"z": [0.0], "y": 0.0, "along": 0}
    assert check.replay in str(result)
    code = f"import json, symglm; print(json.dumps({check.replay}.to_json()))"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(printed.stdout)["checks"]["accuracy"] == result.to_json()["checks"]["accuracy"]
    assert [entry.name for entry in tmp_path.iterdir()] == [path.name]


@pytest.mark.parametrize(
    ("function", "change", "prop"),
    [
        ("row_deviance", "value + 1e-5", "deviance"),
        ("row_variance", "1.0001 * value", "moments"),
        ("row_information", "1.0001 * value", "moments"),
        ("row_loss", "value + 1e-6", "moments"),
        ("row_mean", "value[:1]", "batches"),
        ("in_domain", "value & (z[0] > -1)", "domain"),
        ("in_support", "value | (z == 0.5)", "support"),
        ("escape_constraints", "-value[0], value[1]", "escapes"),
        ("start", "value * np.nan", "start"),
    ],
)
def test_row_wise_functions_are_held_to_account(tmp_path, function, change, prop):
    assert failed(symglm.check(patched(tmp_path, function, change), only=prop, shrink=False)) == {prop}


@pytest.mark.parametrize(
    ("module", "function", "change", "prop"),
    [
        ("bernoulli_cloglog", "row_loss", "value * (1 + 1e-3 * (z[0] > 32))", "accuracy"),
        ("bernoulli_cloglog", "row_information", "value * (1 + 1e-3 * (z[0] > 4))", "accuracy"),
        ("bernoulli_logit", "row_information", "value * np.where(z[0] > 32, -1, 1)", "accuracy"),
        ("poisson_log", "row_variance", "value[:1]", "accuracy"),
        ("bernoulli_logit", "row_loss", "np.where(z[0] < -32, np.exp(z[0]), value)", "accuracy"),
        ("tweedie_log", "row_variance", "value * (1 + 1e-3 * (fixed['power'] == 2))", "accuracy"),
        ("gaussian_log", "escape_constraints", "value[0], value[1] | True", "escapes"),
    ],
)
def test_faults_in_far_corners(tmp_path, module, function, change, prop):
    assert failed(symglm.check(patched(tmp_path, function, change, module), only=prop, shrink=False)) == {prop}


@pytest.mark.parametrize(
    ("holes", "ok"),
    [
        ({"gradient[1]": [{"z2": [5, 99]}]}, True),
        ({"gradient[0]": [{"z2": [5, 99]}]}, False),
        ({"gradient[1]": [{"z2": [5, 99], "y": [0.4, 0.6]}]}, False),
    ],
)
def test_a_declared_hole_excuses_only_itself(tmp_path, holes, ok):
    change = "value[0], value[1] + [[0], [1]] * (z[1] > 6)"
    path = patched(
        tmp_path, "row_first_order", change, "gaussian_location_scale_identity_log", f"ACCURACY['holes'] = {holes}"
    )
    assert symglm.check(path, only="accuracy", shrink=False).ok == ok


def test_no_alarm_where_the_reference_runs_out_of_bits():
    subject = subject_of("logarithmic", "canonical", {}, Declared())
    with np.errstate(all="ignore"):
        assert rows_are_accurate(subject, Sweep({}, np.array([-657.0]), np.array(29.0), 0))


def test_an_escape_at_a_lone_response_need_not_be_listed():
    density = "exp(k*cos(y)) / (2*pi*besseli(0, k))"
    assert symglm.check(symglm.derive(density, "(-pi, pi)", {"k": "(0, oo)"}), only="escapes", examples=3).ok


def test_a_family_file_and_progress(tmp_path):
    path = tmp_path / "rayleigh.toml"
    path.write_text('density = "y/s^2 * exp(-y^2/(2*s^2))"\nsupport = "(0, oo)"\nparams = {s = "(0, oo)"}\n')
    told = []
    result = symglm.check(path, examples=6, progress=lambda *step: told.append(step))
    assert result.ok, str(result)
    assert told == [(name, done, len(result.checks)) for done, name in enumerate(result.checks)]


def test_a_result_with_nothing_passed_is_not_ok():
    assert not symglm.check("poisson", only="joint").ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Nothing to check"),
        ({"target": "poison"}, "Did you mean 'poisson'"),
        ({"target": "missing.py"}, "no file 'missing.py'"),
        ({"target": "poisson", "only": "gradiant"}, "Did you mean 'gradient'"),
        ({"target": "poisson", "examples": 0}, "at least 1"),
        ({"target": "poisson", "sead": 1}, "Did you mean 'seed'"),
        ({"target": "poisson", "support": "{0, 1}"}, "leave out support"),
        ({"loss": loss, "gradient": gradient}, "Say what the functions are for"),
        ({"loss": loss, "gradient": gradient, "family": "binomial"}, "constant n, which loss does not take"),
        ({"loss": loss, "gradient": gradient, "family": "binomial", "fixed": {"n": 2.5}}, "n must be a number in"),
        ({"loss": loss, "support": "{0, 1}"}, "needs those two"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(symglm.SymglmError, match=message):
        symglm.check(**arguments)
