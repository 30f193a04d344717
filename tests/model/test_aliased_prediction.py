"""With aliased columns, a new row is predicted if and only if the fitted rows determine it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import symglm

OPEN = "does not determine the prediction in "


@pytest.mark.parametrize("family", ["poisson", "categorical", "gaussian_location_scale"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_each_kind_of_relation_must_be_kept(table, family, store):
    X = np.column_stack([table.x, table.u, table.x, table.x + table.u, np.full(150, 2020), np.zeros(150)])
    y = table.colour if family == "categorical" else table["count"]
    model, plain = symglm.fit(store(X[:100]), y[:100], family), symglm.fit(X[:100, :2], y[:100], family)
    new = X[100:]
    for copy in (new, new.astype(np.float32), new.round(3)):
        assert_allclose(model.predict(store(copy)), plain.predict(copy[:, :2]), rtol=1e-5)
    for column in range(2, 6):
        broken = new.copy()
        broken[7, column] += 0.1
        for ask in (model.predict, model.predict_interval, model.simulate):
            with pytest.raises(symglm.DataError, match=OPEN + "row 7 "):
                ask(store(broken))


def test_breaches_do_not_cancel():
    rng = np.random.default_rng(0)
    town = rng.permutation(600) % 60
    model = symglm.glm("y ~ C(town) + C(county)", {"y": rng.normal(size=600), "town": town, "county": town // 2})
    every = pd.MultiIndex.from_product([range(60), range(30)], names=["town", "county"]).to_frame(index=False)
    assert len(model.predict(every.query("town // 2 == county"))) == 60
    with pytest.raises(symglm.DataError, match=OPEN + f"rows .*{60 * 29:,} in all"):
        model.predict(every)


@pytest.mark.parametrize("cell", [("a", 0), ("a", 1), ("c", 0), ("c", 1)])
def test_only_an_empty_cell_is_refused(table, tmp_path, cell):
    empty = (table.group == cell[0]) & (table.yes == cell[1])
    symglm.glm("real ~ group * C(yes)", table[~empty]).save(tmp_path / "model.json")
    model = symglm.load(tmp_path / "model.json")
    assert_allclose(model.predict(table[~empty]), table[~empty].groupby(["group", "yes"]).real.transform("mean"))
    with pytest.raises(symglm.DataError, match=OPEN + "row 0 "):
        model.predict(table[empty][:1])


def test_more_columns_than_rows_determine_only_their_mixtures():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 200)), rng.normal(size=30)
    model, shares = symglm.fit(X, y), rng.dirichlet(np.ones(30), 5)
    assert_allclose(model.predict(X.astype(np.float32)), y, atol=1e-5)
    assert_allclose(model.predict(shares @ X), shares @ y, atol=1e-9)
    with pytest.raises(symglm.DataError, match=OPEN + "rows 0, 1 "):
        model.predict(rng.normal(size=(2, 200)))
    assert np.isfinite(symglm.fit(X, y, alpha=0.1).predict(rng.normal(size=(2, 200)))).all()


def test_a_relation_that_only_a_second_parameter_has(table):
    rows = table.assign(twin=table.u)
    model = symglm.glm("spread ~ x", rows, "gaussian_location_scale", formulas={"sigma": "~ u + twin"})
    assert model.aliased == ["sigma/twin"]
    assert len(model.predict(rows)) == 150
    with pytest.raises(symglm.DataError, match=r"\('?sigma/twin'?\)"):
        model.predict(rows.assign(twin=0.0), "variance")
