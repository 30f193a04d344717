import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import symglm
from symglm import DataError
from symglm.kernels.loading import kernel_for
from symglm.tables import coding_from_json, encode_arrays

rng = np.random.default_rng(0)
X = rng.integers(-3, 4, (60, 3)).astype(float)
COUNTS = rng.poisson(np.exp(0.2 * X[:, 0])).astype(float)
COIN = rng.random(60) < 0.5


def encode(X, y, family="poisson", **options):
    return encode_arrays(X, y, kernel_for(family, None), **options)


def changed(values, row, value):
    values = np.array(values, dtype=object if isinstance(value, str | None) else float)
    values[row] = value
    return values


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda X: X.astype(np.int8),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(object),
        lambda X: X.astype(">f8"),
        np.ma.masked_array,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: pl.DataFrame(X, orient="row"),
        sparse.csc_matrix,
        sparse.coo_array,
    ],
)
def test_every_kind_of_matrix_gives_the_same_fit(convert):
    clean, model = symglm.fit(X, COUNTS, "poisson"), symglm.fit(convert(X), COUNTS.tolist(), "poisson")
    np.testing.assert_allclose(model.coef, clean.coef, rtol=1e-7)
    np.testing.assert_allclose(model.predict(convert(X)), clean.predict(X), rtol=1e-7)


def test_arrays_are_not_copied():
    single = np.asfortranarray(X, dtype=np.float32)
    block = encode(single, COUNTS).design.whole
    assert block.matrices[0].X is single
    assert np.shares_memory(block.y, COUNTS)


def test_repeated_sparse_entries_add_up_in_a_copy():
    matrix = sparse.csr_array(([1.0, 2.0, 5.0], [0, 0, 0], [0, 2, 3]), shape=(2, 1))
    block = encode(matrix, [1, 2], intercept=False).design.whole
    assert block.matrices[0].gram_diagonal(np.ones(2)) == [34]
    assert matrix.data.tolist() == [1, 2, 5]


def test_arrays_need_no_table_library():
    code = (
        "import sys, numpy as np, symglm; symglm.fit(np.arange(4.0), [1, 0, 3, 2], 'poisson').predict([1.5]);"
        "print({'pandas', 'formulaic', 'pyarrow', 'duckdb', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_frame_is_matched_by_name_at_prediction():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = symglm.fit(frame, COUNTS, "poisson")
    assert list(model.names) == ["Intercept", "a", "b", "c"]
    np.testing.assert_allclose(model.predict(frame[["c", "a", "b"]].assign(other="x")), model.predict(X))
    with pytest.raises(DataError, match="no column 'b'"):
        model.predict(frame.drop(columns="b"))
    with pytest.raises(DataError, match="fitted on 3 columns, but X has 2"):
        model.predict(X[:, :2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": changed(COUNTS, 7, -1)}, "is -1 in row 7, outside the support"),
        ({"y": changed(COUNTS, 7, 1.5)}, "is 1.5 in row 7"),
        ({"y": changed(COUNTS, 7, np.nan)}, r"missing \(NaN\) in row 7"),
        ({"y": changed(COUNTS, 7, None)}, r"missing \(NaN\) in row 7"),
        ({"y": changed(COUNTS, 7, "n/a")}, "text 'n/a' in row 7"),
        ({"y": np.ma.masked_array(COUNTS, np.arange(60) == 7)}, "row 7"),
        ({"y": COUNTS[:-1]}, "X has 60 rows, but y has 59"),
        ({"y": X}, "takes one column as its response, but 3"),
        ({"y": None}, "is None"),
        ({"X": X[:0], "y": []}, "no rows"),
        ({"X": X[..., None]}, r"shape is \(60, 3, 1\)"),
        ({"X": X + 0j}, "complex128"),
        ({"X": [[1, 2], [3]]}, "differ in length"),
        ({"X": "data.csv"}, "use glm"),
        ({"X": pd.DataFrame({"g": ["a", "b"] * 30})}, "'g' of X holds labels"),
        ({"weights": changed(np.ones(60), 3, -2)}, "weight is -2 in row 3"),
        ({"weights": changed(np.ones(60), 3, np.nan)}, "weight is nan in row 3"),
        ({"weights": np.zeros(60)}, "Every row has weight zero"),
        ({"weights": "w"}, "needs a formula"),
        ({"offset": changed(np.ones(60), 4, -np.inf)}, "offset is -inf in row 4"),
        ({"offset": np.ones(59)}, "59 values, but the data have 60"),
        ({"fixed": {"n": 3}}, "no fixed constant 'n'"),
        ({"family": "binomial"}, "needs its constant n"),
        ({"family": "binomial", "fixed": {"n": 2.5}}, "n is 2.5, outside"),
        ({"family": "binomial", "fixed": {"n": changed(np.full(60, 20), 5, -1)}}, "n is -1 in row 5"),
        ({"family": "binomial", "fixed": {"n": 20}, "y": changed(COUNTS, 2, 21)}, "21 in row 2.*n = 20"),
        ({"family": "gaussian", "fixed": {"sigma": 0}}, "sigma is 0, outside"),
        ({"family": "bernoulli", "y": ["a", "b", "c"] * 20}, "needs two classes.*categorical"),
        ({"family": "bernoulli", "y": ["a", "b"] * 29 + ["a", np.nan]}, "missing in row 59"),
        ({"family": "categorical", "y": np.linspace(0, 1, 60)}, "holds measurements"),
        ({"family": "categorical", "y": np.ones((60, 3))}, "sums to 3, in row 0"),
        ({"family": "categorical", "y": [0, 1, 2] * 20, "offset": np.ones(60)}, "offset for each of its predictors"),
        ({"family": "dirichlet", "y": np.full((60, 2), 50)}, "sums to 100"),
        ({"family": "multinomial"}, "a column for each class"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(DataError, match=message):
        encode(**{"X": X, "y": COUNTS} | arguments)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (COIN, (False, True)),
        (COIN.astype(np.uint8), (0, 1)),
        (np.where(COIN, "yes", "no"), ("no", "yes")),
        (pd.Categorical(np.where(COIN, "a", "z"), ["unused", "z", "a"]), ("z", "a")),
        (pd.Categorical(COIN, [True, False]), (False, True)),
    ],
)
def test_the_second_class_is_modelled(y, classes):
    encoded = encode(X, y, "bernoulli")
    assert repr(encoded.coding.classes) == repr(classes)
    np.testing.assert_array_equal(encoded.design.whole.y, COIN)


def test_rows_of_weight_zero_bring_neither_a_class_nor_an_error():
    y, weights = np.array(["b", "a", "c"] * 19 + ["0", None, "a"]), np.r_[np.ones(57), 0, 0, 1]
    encoded = encode(X, y, "categorical", weights=weights)
    assert encoded.design.layout.predictors == ("b", "c")
    assert encoded.design.whole.y.dtype == bool
    assert encoded.design.n_obs == 58


def test_a_multinomial_total_is_the_row_sum():
    y = rng.integers(1, 5, (60, 3))
    model = symglm.fit(X, y, "multinomial")
    np.testing.assert_allclose(model.predict().sum(axis=1), y.sum(axis=1))
    np.testing.assert_allclose(model.predict(X, fixed={"n": 1}).sum(axis=1), 1)
    with pytest.raises(DataError, match="need their total n"):
        model.predict(X)


def test_rounded_proportions_are_rescaled():
    y = np.tile([0.33, 0.33, 0.33], (60, 1))
    np.testing.assert_allclose(encode(X, y, "dirichlet").design.whole.y, 1 / 3)
    assert (y == 0.33).all()


def test_a_dispersion_is_split_from_its_constant():
    given = encode(X, COUNTS, "gaussian", fixed={"sigma": 3})
    assert (given.dispersion, given.given, given.kernel.constants) == (9, {"sigma": 3}, {"sigma": 1})
    by_row = encode(X, COUNTS, "gaussian", fixed={"sigma": np.full(60, 2)}, weights=np.full(60, 3))
    np.testing.assert_allclose(by_row.design.whole.weights, 3 / 4)
    assert encode(X, COUNTS, "gaussian").dispersion is None


def test_an_offset_is_never_forgotten_even_by_a_saved_coding():
    encoded = encode(X, COUNTS, offset=X[:, 1])
    coding = coding_from_json(json.loads(json.dumps(encoded.coding.to_json())), encoded.kernel)
    with pytest.raises(DataError, match="fitted with an offset"):
        coding.encode_new(X)
    assert not coding.encode_new(X, offset=0).whole.offset.any()
