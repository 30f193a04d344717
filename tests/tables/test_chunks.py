import os

import numpy as np
import pandas as pd
import pytest

import symglm
from symglm import DataError, SeparationError
from symglm.design.streamed import reporting
from symglm.kernels.loading import kernel_for
from symglm.tables import encode_table

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

rng = np.random.default_rng(0)
N = 3000
TABLE = pd.DataFrame(
    {
        "x": np.sort(rng.normal(size=N)),
        "year": np.sort(rng.uniform(1990, 2020, N))[::-1],
        "g": [*rng.choice(["m", "n", "o"], N - 30), *["a last level"] * 30],
        "w": rng.integers(0, 3, N).astype(float),
        "exposure": rng.uniform(0.5, 2, N),
        "firm": rng.integers(0, 40, N),
    }
)
TABLE["y"] = rng.poisson(TABLE.exposure * np.exp(0.3 * TABLE.x))
FORMULA = "y ~ scale(x) * g + offset(log(exposure))"
EDGES = [0, 0, 7, 1500, 1500, 2900, N]


def partitioned(table):
    return dd.from_map(lambda j: table[EDGES[j] : EDGES[j + 1]], range(len(EDGES) - 1), meta=table[:0])


def blocked(array):
    return da.from_array(array, chunks=(tuple(np.diff(EDGES).tolist()), *(1,) * (array.ndim - 1)))


@pytest.fixture(params=["csv", "parquet", "dask"])
def chunked(request, tmp_path):
    """Turns a table into the keywords that fit it in chunks."""

    def chunked(table):
        if request.param == "dask":
            return {"data": partitioned(table)}
        path = tmp_path / f"data.{request.param}"
        getattr(table, f"to_{request.param}")(path, index=False)
        return {"data": path, "read_options": {"chunk_rows": 1100}}

    return chunked


def assert_same_fit(model, expected):
    assert (list(model.names), model.n_obs) == (list(expected.names), expected.n_obs)
    np.testing.assert_allclose(model.coef, expected.coef, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(model.se, expected.se, rtol=1e-7)
    np.testing.assert_allclose(model.deviance, expected.deviance, rtol=1e-9)


def test_chunks_give_the_answers_of_memory(chunked):
    table = TABLE.assign(x=TABLE.x.mask(TABLE.index % 100 == 5))
    options = {"family": "poisson", "weights": "w", "missing": "drop"}
    model, expected = symglm.glm(FORMULA, **chunked(table), **options), symglm.glm(FORMULA, table, **options)
    assert not model.estimate.design.in_memory
    assert_same_fit(model, expected)
    assert model.estimate.n_dropped == expected.estimate.n_dropped > 0
    np.testing.assert_allclose(model.null_deviance, expected.null_deviance, rtol=1e-9)
    for kind, groups in [("HC3", None), ("cluster", "firm")]:
        np.testing.assert_allclose(model.cov(kind, groups=groups), expected.cov(kind, groups=groups), atol=1e-9)
    new = chunked(TABLE)
    np.testing.assert_allclose(model.predict(new.pop("data"), **new), expected.predict(TABLE), rtol=1e-7)


@pytest.mark.parametrize(
    "term",
    [
        "center(year)",
        "scale(log(year), center=False)",
        "standardize(x)",
        "poly(year, 5)",
        "poly(firm // 10, 3)",
        "poly(x, 2, raw=True)",
        "bs(x, knots=[0, 1])",
        "cr(year, knots=[2000, 2010])",
        "C(firm // 10):I(g == 'm')",
    ],
)
def test_transforms_are_settled_over_all_chunks(term):
    kernel = kernel_for("poisson", None)
    whole, parts = (encode_table(f"y ~ {term}", data, kernel, weights="w") for data in (TABLE, partitioned(TABLE)))
    assert parts.design.layout.names == whole.design.layout.names
    assert parts.design.passes == 2
    ours, theirs = (encoded.design.sample(N).whole.matrices[0].to_array() for encoded in (parts, whole))
    np.testing.assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize("term", ["bs(x, df=6)", "poly(scale(x), 2)", "C(center(x) > 0)"])
def test_a_transform_that_needs_all_rows_at_once_is_refused_by_name(term):
    with pytest.raises(DataError, match="cannot be settled") as refusal:
        symglm.glm(f"y ~ {term}", partitioned(TABLE), "poisson")
    assert term in str(refusal.value)


@pytest.mark.parametrize(("column", "value"), [("y", -1), ("x", np.nan)])
def test_a_bad_row_is_named_by_its_place_in_all_the_data(chunked, column, value):
    table = TABLE.copy()
    table.loc[[2345, 2950], column] = value
    with pytest.raises(DataError, match="in row 2345"):
        symglm.glm(FORMULA, **chunked(table), family="poisson")


def test_numbers_stored_as_text_are_numbers_in_the_shortest_chunk(chunked):
    table = TABLE[:2207] if "read_options" in chunked(TABLE) else TABLE
    model = symglm.glm("y ~ x + g", **chunked(table.astype({"x": str, "y": str})), family="poisson")
    assert_same_fit(model, symglm.glm("y ~ x + g", table, "poisson"))


def test_separation_is_found_in_chunks(chunked):
    table = TABLE.assign(y=TABLE.y.mask(TABLE.g == "o", 0))
    with pytest.raises(SeparationError, match=r"g\[T.o\]"):
        symglm.glm("y ~ x + g", **chunked(table), family="poisson")


def test_a_late_stray_word_does_not_make_a_factor(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("y,x\n" + "1,2\n0,3\n" * 10 + "1,none\n" * 30)
    with pytest.raises(DataError, match="Column 'x'"):
        symglm.glm("y ~ x", path, read_options={"chunk_rows": 7})


def test_a_large_file_streams_by_itself_in_few_passes(tmp_path, monkeypatch):
    monkeypatch.setattr("symglm.tables.files.STREAMED_FROM", 1 << 20)
    n = 400_000
    table = pd.DataFrame({"x": rng.normal(size=n), "g": rng.integers(0, 5, n)})
    table.assign(y=rng.poisson(np.exp(0.3 * table.x))).to_parquet(tmp_path / "data.parquet")
    reports = []
    with reporting(lambda *report: reports.append(report)):
        model = symglm.glm("y ~ x + C(g)", tmp_path / "data.parquet", "poisson")
        model.summary()
    assert 3 <= model.estimate.design.passes <= 8
    assert (reports[0], reports[-1]) == ((1, 0, None), (model.estimate.design.passes, n, n))
    table[1:].assign(y=1).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(DataError, match="has changed"):
        model.cov("HC0")


def test_dask_arrays_with_classes_and_local_weights():
    X, y, w = TABLE[["x", "exposure"]].to_numpy(), TABLE.firm.to_numpy() % 3, TABLE.w.to_numpy()
    expected = symglm.fit(X, y, "categorical", weights=w)
    model = symglm.fit(blocked(X), da.from_array(y, chunks=700), "categorical", weights=w)
    assert_same_fit(model, expected)
    np.testing.assert_allclose(model.predict(blocked(X)), expected.predict(X), rtol=1e-7)
    groups = TABLE.firm.to_numpy()
    np.testing.assert_allclose(model.cov("cluster", groups=groups), expected.cov("cluster", groups=groups), atol=1e-9)
    with pytest.raises(DataError, match="X has 3,000 rows, but y"):
        symglm.fit(blocked(X), y[1:], "categorical")


def test_a_dask_frame_as_a_matrix():
    table = partitioned(TABLE)
    model = symglm.fit(table[["x", "w"]], table.y, "poisson", offset=dd.from_pandas(TABLE.exposure, 4))
    assert_same_fit(model, symglm.fit(TABLE[["x", "w"]], TABLE.y, "poisson", offset=TABLE.exposure))


def test_columns_of_a_shuffled_frame_stay_matched():
    table = dd.from_pandas(TABLE, 3).shuffle("firm", shuffle_method="disk")
    model = symglm.fit(table[["x"]], table.y, "poisson", offset=table.w)
    assert_same_fit(model, symglm.fit(TABLE[["x"]], TABLE.y, "poisson", offset=TABLE.w))


def test_a_response_beside_a_dask_matrix_keeps_its_order_of_classes():
    table = TABLE.assign(y=pd.Categorical.from_codes(TABLE.firm % 3, ["z", "m", "a"]))
    expected, parts = symglm.fit(table[["x"]], table.y, "categorical"), partitioned(table)
    for y in (table.y, parts.y):
        assert_same_fit(symglm.fit(parts[["x"]], y, "categorical"), expected)


def test_worker_processes_one_of_which_dies_in_mid_fit():
    distributed = pytest.importorskip("distributed")
    family = symglm.derive("lam**y / (exp(lam) * factorial(y))", support="{0, 1, ...}", params={"lam": "(0, oo)"})
    expected = symglm.glm(FORMULA, TABLE, "poisson")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}
    cluster = distributed.LocalCluster(n_workers=2, scheduler_kwargs={"dashboard": False}, **options)
    with cluster, distributed.Client(cluster) as client:
        table = partitioned(TABLE).persist()
        distributed.wait(table)
        killed = []

        def kill(number, rows_read, _):
            if (number, rows_read) == (4, 0):
                victim = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
                killed.append(client.run(os.getpid, workers=[victim])[victim])
                os.kill(killed[-1], 9)

        with reporting(kill):
            assert_same_fit(symglm.glm(FORMULA, table, family), expected)
            client.wait_for_workers(2)
            X = TABLE[["x", "exposure"]].to_numpy()
            assert_same_fit(symglm.fit(blocked(X).persist(), TABLE.y, family), symglm.fit(X, TABLE.y, "poisson"))
        assert len(killed) == 2
        assert not any(client.run(lambda: "sympy" in __import__("sys").modules).values())
