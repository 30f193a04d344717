"""Rows that are not in memory give the same statistics, in few passes."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symglm


class Counted:
    """A design that says that its passes are dear, and counts them."""

    in_memory = False

    def __init__(self, design, passes):
        self.design, self.passes = design, passes

    def __getattr__(self, name):
        return getattr(self.design, name)

    def sum(self, work):
        self.passes.append(work)
        return self.design.sum(work)

    def derived(self, change, layout):
        return Counted(self.design.derived(change, layout), self.passes)


def counted(model):
    passes = []
    return symglm.Model(replace(model.estimate, design=Counted(model.estimate.design, passes), known={})), passes


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("positive ~ x", "gamma"),
        ("yes ~ 0 + x", "bernoulli"),
        ("real ~ x", "gaussian"),
        ("spread ~ x", "gaussian_location_scale"),
    ],
)
def test_summary_takes_two_passes(table, formula, family):
    many = table[[formula.split()[0], "x", "shift"]].sample(120_000, replace=True, random_state=0)
    model = symglm.glm(formula, many, family, offset="shift")
    dear, passes = counted(model)
    dear.summary()
    assert len(passes) <= 2
    for name in ("se", "deviance", "null_deviance", "loglik"):
        assert_allclose(getattr(dear, name), getattr(model, name), rtol=1e-9)


def test_standard_errors_take_one_pass(table):
    dear, passes = counted(symglm.glm("positive ~ x", table, "gamma"))
    assert np.isfinite(dear.se).all()
    assert len(passes) == 1


def test_streamed_file_gives_the_same_inference(table, tmp_path):
    table.to_parquet(tmp_path / "rows.parquet")
    chunked = {"stream": True, "chunk_rows": 40}
    model = symglm.glm("positive ~ x + group", table, "gamma", weights="w")
    streamed = symglm.glm("positive ~ x + group", tmp_path / "rows.parquet", "gamma", weights="w", read_options=chunked)
    for ask in (lambda m: m.cov("cluster", "site"), lambda m: m.cov("HC3"), lambda m: m.anova().p_value):
        assert_allclose(ask(streamed), ask(model), rtol=1e-6)
    chunks = list(streamed.predict_chunks(tmp_path / "rows.parquet", read_options=chunked))
    assert len(chunks) > 1
    assert_allclose(np.concatenate(chunks), model.predict(), rtol=1e-7)


def test_null_model_of_an_event_that_the_sample_misses():
    y = np.zeros(400_000)
    y[[5, 300_001]] = 1
    model = symglm.fit(np.linspace(-1, 1, len(y)), y, "bernoulli")
    assert_allclose(counted(model)[0].null_deviance, -2 * (2 * np.log(5e-6) + 399_998 * np.log1p(-5e-6)), rtol=1e-9)
