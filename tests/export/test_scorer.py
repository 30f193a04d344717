import ast
import runpy
import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import symglm
from symglm.export import scorer


def rows(n, seed):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet([2, 3, 4], n)
    return pd.DataFrame(
        {
            "x": rng.uniform(1, 9, n),
            "w": rng.normal(size=n),
            "g": rng.choice(["a", "b", "c"], n),
            "h": rng.choice([10, 20], n),
            "flag": rng.random(n) < 0.5,
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 3, n) * 12, "h"),
            "exposure": rng.uniform(0.5, 2, n),
            "trials": rng.integers(20, 30, n),
            "count": rng.negative_binomial(3, 0.5, n).clip(max=20),
            "amount": rng.gamma(3, size=n),
            "label": rng.choice(["no", "yes"], n),
            **{name: shares[:, i] for i, name in enumerate("pqr")},
        }
    )


TRAIN = rows(400, 0)
NEW = rows(60, 1).assign(x=np.linspace(TRAIN.x.min(), TRAIN.x.max(), 60))


@pytest.fixture
def exported(tmp_path):
    def load(model):
        scorer(model, tmp_path / "scorer.py")
        return runpy.run_path(str(tmp_path / "scorer.py"))

    return load


def imported(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.split(".")[0] for name in names} - sys.stdlib_module_names


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x + g + C(h) + flag + when",
        "0 + g*x + C(h):w + C(day)",
        "g:C(h) + x:w:g",
        "C(g, Sum)*x + C(h, contr.helmert):C(g, Poly)",
        "C(g, Treatment('b')) + C(x // 3) + C(x > 4)",
        "log(x) + I(w**2 - -x/2) + np.clip(w, -1, 1) + exp10(w/9) + round(w, decimals=1) + I((w > 0) + (x > 2))",
        "I(g == 'a') + I(g not in ['a', 'b']) + I(2 < x < 5 and not flag) + where(w > 0, x, 0) + I(h in [10])",
        "C(where(w > 0, 'up', 'down')) + C(digitize(x, [3, 6]))",
        "center(x) + scale(log(x)):g + standardize(w) + poly(exposure, 3) + poly(w, 2, raw=True):x",
        "bs(x, df=6)*g",
        "bs(x, df=5, include_intercept=True):g + bs(x, df=4, degree=0):w",
        "w + offset(log(exposure))",
    ],
)
def test_predicts_as_the_model_does(terms, exported, tmp_path):
    model = symglm.glm(f"count ~ {terms}", TRAIN, family="poisson")
    np.testing.assert_allclose(exported(model)["predict"](NEW), model.predict(NEW), rtol=1e-9)
    assert imported(tmp_path / "scorer.py") == {"numpy"}


@pytest.mark.parametrize(
    "spline",
    [
        "bs(x, df=5, extrapolation='extend')",
        "bs(x, knots=[3, 3, 6], degree=2, extrapolation='clip')",
        "bs(x, df=4, extrapolation='zero')",
        "cr(x, df=4, constraints='center')",
        "cc(x, df=4, constraints='center')",
    ],
)
def test_splines_beyond_their_bounds(spline, exported):
    model = symglm.glm(f"amount ~ {spline}", TRAIN)
    far = {"x": np.linspace(-30, 40, 141)}
    np.testing.assert_allclose(exported(model)["predict"](far), model.predict(pd.DataFrame(far)), rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("label ~ x + g", {"family": "bernoulli"}),
        ("count ~ x", {"family": "binomial", "fixed": {"n": "trials"}}),
        ("count ~ x", {"family": "negative_binomial", "offset": "w"}),
        ("amount ~ x", {"family": "gamma", "link": "canonical"}),
        ("g ~ x*C(h)", {"family": "categorical"}),
        ("p + q + r ~ x", {"family": "dirichlet"}),
        ("count ~ x", {"family": "zero_inflated_poisson", "formulas": {"p": "~ 1"}}),
        ("p ~ x + g", {"family": "beta", "formulas": {"phi": "~ w"}}),
    ],
)
def test_families(formula, options, exported, tmp_path):
    model = symglm.glm(formula, TRAIN, **options)
    np.testing.assert_allclose(exported(model)["predict"](NEW), model.predict(NEW), rtol=1e-10)
    assert imported(tmp_path / "scorer.py") == {"numpy"}


def test_a_mean_that_depends_on_the_dispersion(exported):
    density = "exp(-(log(y) - m)^2/(2*s^2))/(y*s*sqrt(2*pi))"
    family = symglm.derive(density, support="(0, oo)", params={"m": "(-oo, oo)"}, fixed={"s": "(0, oo)"})
    model = symglm.glm("amount ~ x", TRAIN, family=family)
    expected = np.exp(model.coef[0] + model.coef[1] * NEW.x + model.dispersion / 2)
    np.testing.assert_allclose(exported(model)["predict"](NEW), expected, rtol=1e-10)
    by_row = symglm.glm("amount ~ x", TRAIN, family=family, fixed={"s": "exposure"})
    np.testing.assert_allclose(exported(by_row)["predict"](NEW), by_row.predict(NEW), rtol=1e-10)


@pytest.mark.parametrize(
    ("formula", "family", "passed"),
    [
        ("amount ~ x", "gaussian", {"fixed": {"sigma": 2}}),
        ("amount ~ x", "gaussian_location_scale", {"offset": {"mu": "w", "sigma": 1}}),
        ("g ~ x", "categorical", {"offset": ["w", "x"]}),
        ("count + trials + h ~ x", "multinomial", {}),
    ],
)
def test_offsets_and_constants_of_new_rows(formula, family, passed, exported):
    model = symglm.glm(formula, TRAIN, family=family)
    np.testing.assert_allclose(exported(model)["predict"](NEW, **passed), model.predict(NEW, **passed), rtol=1e-10)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("count ~ x + twice", {"family": "poisson"}),
        ("count ~ C(g, Sum)*C(h)", {"family": "poisson"}),
        ("g ~ x + twice", {"family": "categorical"}),
        ("p ~ x", {"family": "beta", "formulas": {"phi": "~ g*C(h)"}}),
    ],
)
def test_rows_that_aliasing_leaves_open_are_refused(formula, options, exported):
    train = TRAIN[(TRAIN.g != "c") | (TRAIN.h != 20)].assign(twice=2 * TRAIN.x)
    model = symglm.glm(formula, train, **options)
    predict = exported(model)["predict"]
    np.testing.assert_allclose(predict(train), model.predict(train), rtol=1e-9)
    with pytest.raises(ValueError, match=r"aliased columns .* row 1"):
        predict({"x": 2, "twice": [4, 5], "g": "c", "h": [10, 20]})


@pytest.mark.parametrize(
    "change",
    [
        {"when": date(2020, 5, 1)},
        {"when": [np.datetime64("2020-05-01")]},
        {"when": pd.Series(pd.to_datetime(["2020-05-01"])).dt.tz_localize("Asia/Tokyo")},
        {"h": "10.0", "flag": "true"},
        {"h": Decimal(20), "x": ["0.5", "2"]},
    ],
)
def test_values_are_read_as_the_model_reads_them(change, exported):
    model = symglm.glm("count ~ when + C(h) + C(flag) + x", TRAIN, family="poisson")
    row = {"when": 1.6e9, "h": 10, "flag": False, "x": 1} | change
    np.testing.assert_allclose(exported(model)["predict"](row), model.predict(row), rtol=1e-10)


@pytest.mark.parametrize("change", [{"g": 1}, {"flag": 2}, {"x": "007"}, {"x": np.ma.array([1.0], mask=True)}])
def test_values_that_the_model_refuses(change, exported):
    model = symglm.glm("count ~ I(g == 'a') + I(flag & (x > 2))", TRAIN, family="poisson")
    row = {"g": "a", "flag": 1, "x": 1}
    for predict in (model.predict, exported(model)["predict"]):
        assert predict(row).shape == (1,)
        with pytest.raises(ValueError, match=next(iter(change.keys() - {"flag"}), "truth")):
            predict(row | change)


def test_scipy_is_needed_only_for_a_special_function_and_is_announced(exported, tmp_path):
    model = symglm.glm("label ~ x", TRAIN, family="bernoulli", link="probit")
    module = exported(model)
    np.testing.assert_allclose(module["predict"](NEW), model.predict(NEW), rtol=1e-12)
    assert imported(tmp_path / "scorer.py") == {"numpy", "scipy"}
    assert "SciPy" in module["__doc__"]
    assert module["CLASSES"] == ("no", "yes")


def test_arrays_sparse_matrices_and_named_columns(exported):
    X, new = TRAIN[["x", "w"]], NEW[["x", "w"]]
    model = symglm.fit(X, TRAIN["count"], "poisson", offset=TRAIN.w.to_numpy() / 9)
    predict, expected = exported(model)["predict"], model.predict(new, offset=0.5)
    for data in (new.to_numpy(), sparse.csr_array(new.to_numpy()), NEW):
        np.testing.assert_allclose(predict(data, offset=0.5), expected, rtol=1e-12)
    with pytest.raises(ValueError, match="fitted with an offset"):
        predict(new)
    with pytest.raises(ValueError, match=r"shape \(rows, 2\)"):
        predict(np.ones((3, 5)), offset=0)


def test_any_table_and_a_loaded_model(exported, tmp_path):
    model = symglm.glm("count ~ bs(x, df=4) + g*C(h)", TRAIN, family="poisson")
    model.save(tmp_path / "model.json")
    predict, expected = exported(symglm.load(tmp_path / "model.json"))["predict"], model.predict(NEW)
    columns = {name: NEW[name].tolist() for name in "xgh"}
    for data in (columns, pl.DataFrame(columns), pa.table(columns), NEW.astype({"g": "category", "h": str})):
        np.testing.assert_allclose(predict(data), expected, rtol=1e-10)
    np.testing.assert_allclose(predict({name: values[0] for name, values in columns.items()}), expected[:1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g": ["a", "z"]}, "level 'z'.* row 1"),
        ({"g": ["a", None]}, "'g' is missing.* row 1"),
        ({"x": [np.nan, 2]}, "'x' is missing.* row 0"),
        ({"x": [2, 99]}, r"bs\(x, df=4\) has no finite value in row 1"),
        ({"x": [2, "1,5"]}, "'x' must hold numbers"),
        ({"x": [2]}, "differ in length"),
        ({"trials": [5, 2.5]}, "n is outside its set in row 1"),
    ],
)
def test_bad_rows_are_named(change, message, exported):
    model = symglm.glm("count ~ bs(x, df=4) + g", TRAIN, family="binomial", fixed={"n": "trials"})
    with pytest.raises(ValueError, match=message):
        exported(model)["predict"]({"x": [2, 3], "g": ["a", "b"], "trials": [5, 5], **change})


def test_an_own_function_is_refused_by_name(tmp_path):
    model = symglm.glm("count ~ halve(x)", TRAIN, family="poisson", functions={"halve": lambda x: x / 2})
    with pytest.raises(symglm.SymglmError, match=r"`halve\(x\)` cannot be exported"):
        scorer(model, tmp_path / "scorer.py")
    assert not list(tmp_path.iterdir())


def test_names_and_levels_stay_text(exported):
    name = 'x""" + 1/0 #\\ {é}\''
    levels = ['"""\nraise SystemExit\n"""', "'); 1/0; ('", "\\", "a\u2028b" * 80]
    table = pd.DataFrame({name: TRAIN.x, "g": np.resize(levels, len(TRAIN)), "y": TRAIN.amount})
    model = symglm.glm("y ~ .", table)
    np.testing.assert_allclose(exported(model)["predict"](table), model.predict(table), rtol=1e-12)


def test_runs_without_symglm(tmp_path):
    model = symglm.glm("count ~ x + g", TRAIN, family="poisson")
    scorer(model, tmp_path / "scorer.py")
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['symglm', 'scipy', 'pandas', 'sympy', 'formulaic']));"
        "import scorer; print(scorer.predict({'x': 2, 'g': 'b'})[0])"
    )
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(printed.stdout) == pytest.approx(model.predict(pd.DataFrame({"x": [2], "g": ["b"]}))[0])
