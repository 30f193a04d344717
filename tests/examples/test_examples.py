"""Each example runs as a script, leaves nothing behind, and finds what it says that it finds."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SIMULATED = ["compositions", "count_family", "logistic", "softmax"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert not [path for path in tmp_path.iterdir() if path.name != ".hypothesis"]


def test_every_example_is_run():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == {"demo", "insurance", *SIMULATED}


def test_the_demo_matches_statsmodels(run, capsys):
    import statsmodels.api as sm

    found = run("demo")
    model, data = found["model"], pd.read_csv(found["DATA"])
    health = [data.health == level for level in ("fair", "good", "poor")]
    X = np.column_stack([np.ones(len(data)), np.log1p(data.coinsurance), data.deductible, data.diseases, *health])
    # The geometric distribution is the negative binomial with alpha = 1.
    reference = sm.GLM(data.visits.to_numpy(), X, sm.families.NegativeBinomial(alpha=1.0)).fit(tol=1e-12)
    np.testing.assert_allclose(model.coef, reference.params, rtol=1e-6)
    np.testing.assert_allclose(model.se, reference.bse, rtol=1e-6)
    assert model.loglik == pytest.approx(reference.llf, rel=1e-10)
    assert {check.status for check in found["report"].checks.values()} == {"proved"}
    assert found["result"].ok
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("eta = ", "def row_second_order", "passed", "public domain", "health[T"))


@pytest.mark.parametrize("name", SIMULATED)
def test_the_simulated_coefficients_are_recovered(run, name):
    found = run(name)
    model = found["model"]
    assert np.abs((model.coef - found["truth"].ravel()) / model.se).max() < 3.5
    assert "simulated" in found["__doc__"]


def test_both_pricing_models_find_the_true_premiums(run):
    quotes = run("insurance")["quotes"]
    for column in ("frequency × severity", "tweedie"):
        np.testing.assert_allclose(quotes[column], quotes.truth, rtol=0.15)
