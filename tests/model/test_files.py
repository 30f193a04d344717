import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symglm
from symglm.model import files

MODELS = {
    "spline": lambda t: symglm.glm("positive ~ bs(x, df=4) + group", t, "gamma", "log", offset="shift", weights="w"),
    "aliased": lambda t: symglm.glm("wins ~ x + I(2 * x)", t, "binomial", fixed={"n": "trials"}),
    "estimated": lambda t: symglm.glm("clumped ~ scale(x)", t, "negative_binomial", "log"),
    "softmax": lambda t: symglm.glm("colour ~ x", t, "categorical", alpha=0.01),
    "two": lambda t: symglm.glm("spread ~ x", t, "gaussian_location_scale", formulas={"sigma": "~ u"}),
    "arrays": lambda t: symglm.fit(t[["x", "u"]], t.real),
    "saturated": lambda t: symglm.glm("real ~ x", t[:2]),
}


@pytest.mark.parametrize("name", MODELS)
def test_copies_predict_and_summarise_alike(table, tmp_path, name):
    MODELS[name](table).save(tmp_path / "model.json")
    copies = symglm.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(MODELS[name](table)))
    model = MODELS[name](table)
    for other in (*copies, copy.deepcopy(model)):
        assert_array_equal(other.predict(table), model.predict(table))
        assert other.summary() == model.summary()
        if name != "softmax":
            assert_array_equal(other.predict_interval(table), model.predict_interval(table))
        with pytest.raises(symglm.SymglmError, match="needs the training rows"):
            other.residuals("response")
    copies[0].save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "model.json").read_text()


def test_no_training_rows_are_kept(table, tmp_path):
    model = MODELS["spline"](pd.concat([table] * 100))
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 10_000
    assert len(pickle.dumps(model)) < len(model.estimate.kernel.source) + 20_000


def test_derived_family_in_a_fresh_process(table, truncated, tmp_path, monkeypatch):
    model = symglm.fit(table.x.to_numpy(), table["count"] + 1, truncated)
    model.save(tmp_path / "model.json")
    monkeypatch.setenv("SYMGLM_CACHE", str(tmp_path / "empty"))
    script = "import sys, symglm; m = symglm.load(sys.argv[1]); print(m.summary(), m.predict([-1, 2]).tolist())"
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "model.json"], capture_output=True, text=True)
    assert result.stdout == f"{model.summary()} {model.predict([-1, 2]).tolist()}\n", result.stderr


def test_version_1_still_loads():
    model = symglm.load(Path(__file__).with_name("version-1.json"))
    assert_allclose(model.coef, [0.33106211, 0.88515247, 0.82606031, 0.45527436], rtol=1e-7)
    assert_allclose(model.se, [0.65250338, 0.3097348, 0.72674412, 0.7591753], rtol=1e-6)
    rate = np.exp(model.coef @ [1, (70 - 52.8) / 18.480019240009224, 0, 1] + 0.5)
    assert_allclose(model.predict(pd.DataFrame({"age": [70], "ward": "c", "shift": 0.5})), rate / -np.expm1(-rate))
    assert "19.17656 on 9 df" in model.summary()


def test_version_1_with_two_predictors_and_an_aliased_column_still_loads():
    model = symglm.load(Path(__file__).with_name("version-1-aliased.json"))
    assert model.aliased == ["shift/total"]
    location, scale = model.coef[:3] @ [1, 2, 3], np.exp(model.coef[4:].sum())
    new = {"a": [2], "b": [3], "total": [5], "ward": ["b"]}
    assert_allclose(list(model.predict(new, "parameters").values()), [[location], [scale]])
    assert_allclose(model.predict(new), location + np.euler_gamma * scale)
    with pytest.raises(symglm.DataError, match="does not determine"):
        model.predict(new | {"total": [6]})


def test_functions_are_passed_again(table, tmp_path):
    functions = {"soft": lambda x: np.log1p(np.exp(x))}
    model = symglm.glm("real ~ soft(x)", table, functions=functions)
    model.save(tmp_path / "model.json")
    assert_array_equal(symglm.load(tmp_path / "model.json", functions=functions).predict(table), model.predict(table))
    with pytest.raises(symglm.ParseError, match="soft"):
        symglm.load(tmp_path / "model.json")


@pytest.fixture
def saved(table, tmp_path):
    symglm.glm("count ~ log(w) + group", table, "poisson").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_reformatting_does_no_harm(saved):
    expected = symglm.load(saved).summary()
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=4), encoding="utf-8-sig", newline="\r\n")
    assert symglm.load(saved).summary() == expected


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"", "it is empty"),
        (lambda data: b"[1, 2]", "not a symglm model file"),
        (lambda data: b"[" * 100_000, "not a symglm model file"),
        (lambda data: pickle.dumps({"format": 1}), "not a symglm model file"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2', 1), "version 2.*Upgrade"),
        (lambda data: data.replace(b'"n_obs": 150', b'"n_obs": 151'), "changed after it was saved"),
    ],
)
def test_bad_files(saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(symglm.ParseError, match=message):
        symglm.load(saved)


def rewrite(path, change):
    """Edit the model and mend the checksum, as only a deliberate edit would."""
    document = json.loads(path.read_text())
    document["model"] = change(document["model"])
    path.write_text(json.dumps(document | {"sha256": files.checksum(document["model"])}))


@pytest.mark.parametrize(
    "change",
    [{"coef": [1.0]}, {"coef": ["nan"] * 4}, {"family": None}, {"coding": []}, {"constants": {"n": 1}}, {"n_obs": "x"}],
)
def test_inconsistent_contents(saved, change):
    rewrite(saved, lambda model: model | change)
    with pytest.raises(symglm.SymglmError, match=r"model\.json"):
        symglm.load(saved)


@pytest.mark.parametrize("text", ["log(w)", "exp("])
def test_loading_runs_no_code(saved, tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    assert text in saved.read_text()
    rewrite(saved, lambda model: json.loads(json.dumps(model).replace(text, f"I(open('ran', 'w')) + {text}")))
    with pytest.raises(symglm.ParseError):
        symglm.load(saved)
    assert not (tmp_path / "ran").exists()


def test_failed_save_leaves_the_old_file(table, saved):
    before, X = saved.read_text(), table[["x"]].to_numpy().copy()
    model = symglm.fit(X, table.real)
    expected = model.predict([[1.0]])
    X *= 2
    with pytest.raises(symglm.DataError, match="changed since the fit"):
        model.save(saved)
    assert saved.read_text() == before
    assert copy.deepcopy(model).predict([[1.0]]) == expected
