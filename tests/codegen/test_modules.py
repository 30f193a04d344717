"""Generated text: standalone, safe from users' names, the same on every run, and found again without SymPy."""

import ast
import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import symglm
from symglm.codegen import module_source
from symglm.kernels.kernel import from_source
from symglm.kernels.loading import kernel_for, kernel_from_record

POSITIVE, WHOLE = "(0, oo)", "{1, 2, ...}"
ONE = np.ones((1, 1))


def run(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_no_name_or_description_becomes_code_or_clashes():
    names = ["theta", "X", "np", "z", "weights", "lambda", "lambda_", "t0", "loss", "float", "μ", "theta_"]
    rate = "*".join(names) + "*eta"
    hostile = '"""\nraise SystemExit\n"""\\N{x}\\" \x00 \u2028 é ' * 8 + "\\"
    fixed = dict.fromkeys(names, WHOLE)
    family = symglm.derive(
        f"{rate}*exp(-{rate}*y)", POSITIVE, {"eta": POSITIVE}, fixed, name='a"""\\b', description=hostile
    )
    source = module_source(family)
    module = from_source(source).module
    assert not any(isinstance(node, ast.Raise) for node in ast.parse(source).body)
    assert max(map(len, source.splitlines())) <= 120
    assert module.RECORD["family"] == family.to_record()
    given = {constant["keyword"]: 1 for constant in module.INFO["constants"]} | {"theta": 2, "np": 3, "lambda__": 5}
    assert module.predict([0.0], ONE, **given) == pytest.approx(1 / 30)
    assert module.loss([0.0], ONE, [2.0], weights_=[2], **given) == pytest.approx(2 * (60 - np.log(30)))


def test_a_module_imports_only_what_it_uses():
    imports = {line for line in kernel_for("gaussian").source.splitlines() if line.startswith(("import ", "from "))}
    assert {line.split()[1].split(".")[0] for line in imports} <= {"collections", "typing", "numpy"}


def test_predict_refuses_an_infinite_mean():
    family = symglm.derive("a * m^a / y^(a + 1)", "[m, oo)", {"a": POSITIVE}, {"m": POSITIVE})
    module = kernel_for(family, {"a": "identity"}).module
    assert module.predict([3.0], ONE, m=2) == pytest.approx(3)
    assert module.loss([-1.0], ONE, [3.0], m=2) == np.inf
    with pytest.raises(ValueError, match="infinite or undefined in row 1"):
        module.predict([3.0], [[1.0], [0.25]], m=2)


def test_a_closed_form_that_scipy_cannot_compute_is_totalled():
    # The normaliser holds the incomplete gamma function of c - 1, which SciPy has only for c > 1.
    family = symglm.derive("t^y / gamma(y + c)", "{0, 1, ...}", {"t": POSITIVE}, {"c": POSITIVE}, normalize=True)
    expected = np.log(special.hyp1f1(1, 0.3, 2))
    assert kernel_for(family).module.loss([np.log(2)], ONE, [0], c=0.3) == pytest.approx(expected, rel=1e-11)


def test_a_removable_singularity_away_from_zero_is_filled():
    module = kernel_for(symglm.derive("y^t", "[1, 2]", {"t": "(-oo, oo)"}, normalize=True)).module
    np.testing.assert_allclose(module.predict([1.0], [[-1.0], [-2.0]]), [1 / np.log(2), 2 * np.log(2)], rtol=1e-11)
    assert module.hessian([-1.0], ONE, [1.5]) == pytest.approx(np.log(2) ** 2 / 12, rel=1e-10)


def test_a_removable_singularity_under_a_log_link_is_filled():
    module = kernel_for(symglm.derive("y^-s", "[1, 2]", {"s": POSITIVE}, normalize=True)).module
    np.testing.assert_allclose(module.predict([1.0], [[0.0], [np.log(2)]]), [1 / np.log(2), 2 * np.log(2)], rtol=1e-11)
    assert module.gradient([0.0], ONE, [1.0]) == pytest.approx(-np.log(2) / 2, rel=1e-11)


def test_a_hard_family_under_a_hard_link_keeps_its_digits():
    module = kernel_for("logarithmic", {"p": "probit"}).module
    # For a small p, the loss at y = 1 is p/2.
    z = np.array([[-9.0, -30.0]])
    hessian = module.row_second_order(z, np.ones(2))[2][0]
    np.testing.assert_allclose(hessian, -z * np.exp(-(z**2) / 2) / np.sqrt(8 * np.pi), rtol=1e-9)


def test_a_power_of_zero_has_derivatives():
    family = symglm.likelihood("exp(-y^k) - exp(-(y + 1)^k)", support="{0, 1, ...}", params={"k": POSITIVE})
    module = kernel_for(family).module
    assert module.gradient([0.3], ONE, [0]) == module.hessian([0.3], ONE, [0]) == 0
    assert module.loss([np.log(2)], ONE, [100]) == pytest.approx(1e4, rel=1e-13)


def test_an_escape_behind_digamma_functions_is_found():
    family = symglm.likelihood("r*beta(y, r + 1)", support=WHOLE, params={"r": POSITIVE})
    assert kernel_for(family).module.escape_constraints(np.array([1, 2]))[1].tolist() == [[True, True], [False, True]]


def test_the_loss_of_a_huge_count_keeps_its_digits():
    loss = kernel_for("poisson").module.loss([np.log(1e12)], ONE, [1e12])
    assert loss == pytest.approx(np.log(2 * np.pi * 1e12) / 2, rel=1e-12)


def test_two_predictors_far_out_at_once():
    z, y = np.array([[-28.6], [27.68]]), 0.9375
    mu, phi = special.expit(z[0]), np.exp(z[1])
    # The digamma terms are of order 1, beside phi = 1e12.
    expected = -phi * (mu * np.log(y) + (1 - mu) * np.log(1 - y))
    assert kernel_for("beta").module.row_first_order(z, np.array([y]))[1][1] == pytest.approx(expected, rel=1e-10)


def test_a_failed_family_cannot_be_generated(tmp_path):
    with pytest.raises(symglm.SymglmError, match="fails its"):
        symglm.generate(symglm.from_natural(a="-log(1 + exp(eta))", support="{0, 1}"), tmp_path / "module.py")


def test_a_family_file_is_never_overwritten(tmp_path):
    path = tmp_path / "rate.toml"
    path.write_text(text := 'density = "r*exp(-r*y)"\nsupport = "(0, oo)"\nparams = {r = "(0, oo)"}')
    with pytest.raises(symglm.SymglmError, match="own file"):
        symglm.generate(path, path)
    assert path.read_text() == text


def test_equal_definitions_and_spellings_reach_the_shipped_module():
    shipped = kernel_for("bernoulli")
    assert shipped.module.__name__ == "symglm.generated.bernoulli_logit"
    assert all(kernel_for("bernoulli", link) is shipped for link in ("logit", "canonical", {"p": "logit"}))
    assert kernel_for(symglm.family("bernoulli"), "logit") is shipped
    assert kernel_from_record(copy.deepcopy(shipped.module.RECORD)) is shipped
    with pytest.raises(symglm.SymglmError, match="Did you mean 'poisson'"):
        kernel_for("poison")


def test_shipped_and_cached_modules_load_without_sympy_and_do_not_vary(tmp_path):
    path = tmp_path / "poisson.toml"  # a built-in's name, but another family
    path.write_text('density = "r*exp(-r*y)"\nsupport = "(0, oo)"\nparams = {r = "(0, oo)"}')
    source = kernel_for(path).source
    assert source != kernel_for("poisson").source
    again = f"""
import sys
from symglm.kernels.loading import kernel_for, kernel_from_record
kernel_for("gamma", "inverse")
kernel = kernel_from_record(kernel_for({str(path)!r}).module.RECORD)
print(kernel.source, "sympy" in sys.modules, end="")
"""
    assert run(again) == f"{source} False"
    assert run(again, SYMGLM_CACHE=str(tmp_path / "empty"), PYTHONHASHSEED="7") == f"{source} True"


def test_a_record_keeps_its_own_eta():
    record = copy.deepcopy(kernel_for("poisson").module.RECORD)
    doubled = {"eta": ["2*log(lam)"], "T": ["y/2"], "a": "exp(eta/2)", "params_of_eta": ["exp(eta/2)"]}
    record["family"]["natural"] |= doubled
    record["inverse_link"] = {"lam": "sqrt(exp(z))"}
    assert kernel_from_record(record).module.predict([2.0], ONE) == pytest.approx(np.e)


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record.update(inverse_link={"lam": "exp(2*z)"}),
        lambda record: record.update(inverse_link={"lam": "__import__('os').getpid()"}),
        lambda record: record.update(inverse_link=None),
        lambda record: record.update(link=None),
        lambda record: record.update(link=["log"]),
        lambda record: record.update(family={}),
        lambda record: record["family"]["natural"].update(a="__import__('os').getpid()"),
        lambda record: record["family"]["natural"].update(a="2*exp(eta)"),
    ],
)
def test_a_damaged_record_is_refused(damage):
    record = copy.deepcopy(kernel_for("poisson").module.RECORD)
    damage(record)
    with pytest.raises(symglm.SymglmError):
        kernel_from_record(record)
