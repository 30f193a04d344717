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

POISSON = (Path(symglm.generated.__file__).parent / "poisson_log.py").read_text(encoding="utf-8")


def loss(theta, X, y):
    return np.sum(np.exp(X @ theta) - y * (X @ theta))


def gradient(theta, X, y):
    return X.T @ (np.exp(X @ theta) - y)


def hessian(theta, X, y):
    return (X.T * np.exp(X @ theta)) @ X


def failed(result):
    return {name for name, check in result.checks.items() if check.status == "failed"}


def patched(tmp_path, function, change):
    """The Poisson's module, with `value`, the result of one function, changed."""
    path = tmp_path / "patched.py"
    wrapper = f"_true = {function}\n\ndef {function}(z, *others):\n    value = _true(z, *others)\n    return {change}"
    path.write_text(f"{POISSON}\n{wrapper}\n", encoding="utf-8")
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
        ({"loss": loss, "support": "{0, 1}"}, "needs those two"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(symglm.SymglmError, match=message):
        symglm.check(**arguments)
