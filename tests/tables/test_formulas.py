import json
import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symglm
from symglm import DataError, ParseError, SymglmError
from symglm.kernels.loading import kernel_for
from symglm.tables import coding_from_json, encode_table

rng = np.random.default_rng(0)
N = 120
TABLE = pd.DataFrame(
    {
        "y": rng.poisson(3, N),
        "x": rng.random(N) + 1,
        "z": rng.normal(size=N),
        "a": rng.choice(list("pqr"), N),
        "b": pd.Categorical(rng.choice(["u", "t"], N), ["u", "t"]),
        "k": rng.integers(1, 5, N),
        "flag": rng.random(N) < 0.5,
        "my col": rng.random(N) + 1,
    }
)


def encode(formula, data=TABLE, family="poisson", **options):
    return encode_table(formula, data, kernel_for(family, None), **options)


def dense(design):
    return design.whole.matrices[0].to_array()


def reloaded(encoded, functions=None):
    return coding_from_json(json.loads(json.dumps(encoded.coding.to_json())), encoded.kernel, functions)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x + z + flag",
        "a * b",
        "0 + a + b",
        "a:b",
        "0 + a:b",
        "a / x",
        "x:a",
        "(a + b + x)**3",
        "a * bs(x, df=5)",
        "bs(x, df=5) * a * b",
        "bs(x, df=5, include_intercept=True)",
        "0 + bs(x, knots=[1.4], include_intercept=True) + a",
        "C(a, Sum) * x",
        "0 + C(a, Sum)",
        "C(a, contr.poly):C(k, Helmert)",
        "C(a, contr.SAS) + C(k, Diff)",
        "C(k, Treatment(3))",
        "C(a, levels=['r', 'q', 'p'])",
        "C(a, {'one': [1, 0, -1]})",
        "C(x > 1.5) + C(k // 2)",
        "poly(x, 3):poly(z, 2)",
        "poly(x, 2, raw=True) + {x * z}",
        "scale(x) + center(log(x)) + standardize(z)",
        "cr(z, df=4, constraints='center') + cc(x, df=4)",
        "I(x > 1.5) + I(a == 'p'):z + np.maximum(z, 0)",
        "log(`my col`) + `my col`",
        ". - a",
    ],
)
def test_columns_are_formulaics_at_fit_and_from_a_record(terms):
    expected = formulaic.model_matrix(f"y ~ {terms}", TABLE).rhs
    encoded = encode(f"y ~ {terms}")
    assert encoded.design.layout.names == list(expected.columns)
    matrix, X = encoded.design.whole.matrices[0], expected.to_numpy(float)
    weights, coef = TABLE.x.to_numpy(), np.arange(2.0 * X.shape[1]).reshape(2, -1)
    for ours, theirs in [
        (matrix.to_array(), X),
        (matrix.to_sparse().toarray(), X),
        (matrix.times(coef), coef @ X.T),
        (matrix.transposed_times(weights[None])[0], weights @ X),
        (matrix.gram(weights), X.T * weights @ X),
        (matrix.gram_diagonal(weights), weights @ X**2),
        (dense(reloaded(encoded).encode_new(TABLE[5:9])), X[5:9]),
        (dense(pickle.loads(pickle.dumps(encoded.coding)).encode_new(TABLE[:1])), X[:1]),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        lambda table: pl.from_pandas(table).cast({"b": pl.Enum(["u", "t"]), "a": pl.Categorical}),
        lambda table: pl.from_pandas(table).cast({"b": pl.Enum(["u", "t"])}).lazy(),
        lambda table: {name: column if name == "b" else column.tolist() for name, column in table.items()},
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype({name: object for name in table if name != "b"}),
        lambda table: table.astype({"k": np.int8, "y": np.uint8}),
        lambda table: table.set_axis([3, 1] * (N // 2)).assign(unused=np.nan),
        lambda table: table.assign(a=pd.Categorical(table.a, ["absent", "p", "q", "r"])),
    ],
)
def test_every_kind_of_table_gives_the_same_columns(convert):
    formula = "y ~ x + a + b + flag + C(k) + I(k**5) + I(flag + flag) + I(-flag)"
    clean, other = encode(formula, weights="my col"), encode(formula, convert(TABLE), weights="my col")
    assert other.design.layout.names == clean.design.layout.names
    np.testing.assert_array_equal(dense(other.design), dense(clean.design))
    np.testing.assert_array_equal(dense(clean.coding.encode_new(convert(TABLE))), dense(clean.design))
    np.testing.assert_array_equal(other.design.whole.y, TABLE.y)


def test_times_are_seconds_in_every_library_and_dates_can_be_levels():
    days = pd.to_datetime(["1970-01-02", "1970-01-03"])
    for t in (
        days,
        days.tz_localize("UTC"),
        list(days.date),
        pa.array(days.date),
        pl.Series(days),
        days - days[0] + pd.Timedelta("1D"),
    ):
        assert dense(encode("y ~ 0 + t", {"y": [1, 2], "t": t}).design).ravel().tolist() == [86400, 172800]
    for t in (days, list(days.date), pa.array(days.date)):
        assert encode("y ~ C(t)", {"y": [1, 2], "t": t}).design.layout.names[1] == "C(t)[T.1970-01-03]"


def test_a_wide_factor_stays_codes_in_any_interaction():
    n = 20_000
    table = {"y": np.ones(n), "g": np.arange(n) % 10_000, "x": rng.random(n), "h": np.where(np.arange(n) % 3, "a", "b")}
    matrix = encode("y ~ poly(x, 2) * C(g) + C(g):h", table).design.whole.matrices[0]
    assert matrix.shape == (n, 40_000)
    assert matrix.row_size < 10


def test_awkward_names_and_levels():
    table = pd.DataFrame({"y": TABLE.y, "class": TABLE.a, "Sepal.Length": TABLE.x, "x": TABLE.x, "log": TABLE.z})
    table["bin"] = pd.cut(TABLE.x, [1, 1.5, 2])
    formula = "y ~ C(`class`) + log(Sepal.Length) + exp(`x`) + log\n + C(bin, Treatment('(1.5, 2.0]')) + Q('x')"
    assert reloaded(encode(formula, table)).encode_new(table).layout.names[1:] == [
        "C(`class`)[T.q]",
        "C(`class`)[T.r]",
        "log(Sepal.Length)",
        "exp(`x`)",
        "log",
        "C(bin, Treatment('(1.5, 2.0]'))[T.(1.0, 1.5]]",
        "Q('x')",
    ]


def test_new_rows_one_by_one():
    encoded = encode("y ~ x + a")
    for new in (TABLE.iloc[0], TABLE.iloc[0].to_dict(), TABLE[:1].to_dict("records"), TABLE[:1].to_records()):
        np.testing.assert_array_equal(dense(encoded.coding.encode_new(new)), dense(encoded.design)[:1])


def test_terms_and_baselines():
    encoded = encode("y ~ x * a")
    assert encoded.coding.terms == ({"x": [1], "a": [2, 3], "x:a": [4, 5]},)
    assert encoded.design.layout.baselines == ({"a[p]": [2, 3]},)


def test_a_formula_for_each_parameter():
    encoded = encode("y ~ x", family="student_t", formulas={"sigma": "~ . - x - b - k - `my col` - a + offset(x)"})
    assert encoded.design.layout.columns == (["Intercept", "x"], ["Intercept", "z", "flag"], ["Intercept"])
    np.testing.assert_array_equal(encoded.design.whole.offset, [np.zeros(N), TABLE.x, np.zeros(N)])
    with pytest.raises(ParseError, match="further predictors are 'sigma', 'nu'"):
        encode("y ~ x", family="student_t", formulas={"sd": "~ x"})


def test_a_dot_leaves_out_the_weights_and_the_offset():
    assert encode("y ~ .", TABLE[["y", "x", "z", "k"]], weights="x", offset="z").design.layout.names[1:] == ["k"]


@pytest.mark.parametrize("given", [{"formula": "y ~ z + offset(log(x))"}, {"formula": "y ~ z", "offset": "log_x"}])
def test_prediction_reuses_the_offset(given):
    table = TABLE.assign(log_x=np.log(TABLE.x))
    coding = reloaded(encode(data=table, **given))
    np.testing.assert_allclose(coding.encode_new(table).whole.offset[0], table.log_x)
    assert not coding.encode_new(table[["z"]], offset=0).whole.offset.any()
    with pytest.raises(DataError, match="offset needs the column"):
        coding.encode_new(table[["z"]])


def test_missing_values_are_named_or_dropped():
    table = TABLE.assign(w=1.0)
    table.loc[3, "x"], table.loc[8, "a"], table.loc[9, "w"], table.loc[11, "z"] = np.nan, None, np.nan, np.inf
    for formula, message in [("y ~ log(x)", "'x' is missing in row 3"), ("y ~ a", "row 8"), ("y ~ z", "infinite")]:
        with pytest.raises(DataError, match=message):
            encode(formula, table)
    encoded = encode("y ~ scale(x) + a + z", table, weights="w", offset=np.arange(N), missing="drop")
    kept = table.drop([3, 8, 9, 11])
    assert encoded.n_dropped == 4
    np.testing.assert_array_equal(dense(encoded.design), dense(encode("y ~ scale(x) + a + z", kept).design))
    np.testing.assert_array_equal(encoded.design.whole.offset[0], kept.index)
    np.testing.assert_array_equal(encoded.with_extra(["k"]).whole.extra["k"], kept.k)
    with pytest.raises(DataError, match="is missing in row"):
        encoded.coding.encode_new(table, offset=0)


def test_rows_of_weight_zero_count_for_nothing():
    wild = TABLE[:4].assign(x=[1e6, np.nan, -1, 1.5], a=["p", "p", "p", "a first level"], y=-5, w=0)
    formula = "y ~ bs(x, df=4) + log(x) + scale(z) + a"
    clean = symglm.glm(formula, TABLE, "poisson")
    model = symglm.glm(formula, pd.concat([wild, TABLE.assign(w=1)]), "poisson", weights="w")
    assert (model.names, model.n_obs) == (clean.names, N)
    np.testing.assert_allclose(model.coef, clean.coef, rtol=1e-7)


@pytest.mark.parametrize(
    ("formula", "new", "message"),
    [
        ("y ~ a", {"a": ["p", "s"]}, "`a` is 's' in row 1"),
        ("y ~ C(k)", {"k": 9}, "is 9 in row 0"),
        ("y ~ x", {"x": ["1", "two"]}, "two"),
        ("y ~ bs(x, df=4)", {"x": [1.5, 7]}, "row 1, where x = 7.*extrapolation"),
        ("y ~ log(x)", {"x": [0]}, "row 0, where x = 0"),
        ("y ~ x + z", {"x": [1, 2], "z": [1]}, "'z' has 1 rows"),
    ],
)
def test_new_rows_that_cannot_be_coded(formula, new, message):
    with pytest.raises(DataError, match=message):
        encode(formula).coding.encode_new(new)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ flog", "no column 'flog'. Did you mean 'flag'"),
        ("y ~ . - idd", "no column 'idd'"),
        ("y ~ log(a)", "'a' must hold numbers"),
        ("y ~ log(z)", "no finite value in row"),
        ("y ~ I(k == '1')", "compares text with a number"),
        ("y ~ scale(poly(x, 2))", "takes a single column"),
        ("y ~ poly(k, 4)", "needs more than 4 distinct"),
        ("y ~ C(a, Treatment('s'))", "baseline.*not among its levels"),
        ("y ~ C(a, levels=['p', 'q'])", "is 'r' in row"),
        ("y ~ C(a, [[1], [0]])", "do not fit its levels"),
        ("y ~ C(x):C(z):C(`my col`)", "takes the model past"),
        ("y + k ~ x", "takes one column"),
    ],
)
def test_formulas_that_do_not_suit_the_data(formula, message):
    with pytest.raises(DataError, match=message):
        encode(formula)


@pytest.mark.parametrize("stray", [["1", "2", "n/a"], ["1.5", "2.5", "3,5"], ["0.5", "1.5", "2.5"], [1.0, 2.0, "x"]])
def test_numbers_kept_as_text_are_no_silent_factor(stray):
    table = {"y": [1, 2, 3], "v": stray}
    with pytest.raises(DataError, match=r"Column 'v'.*C\("):
        encode("y ~ v", table)
    assert len(encode("y ~ C(v)", table).design.layout.names) == 3


def test_a_row_without_counts_is_refused_unless_it_has_no_weight():
    table = {"a": [1, 0, 2], "b": [2, 0, 1], "w": [1, 0, 1]}
    with pytest.raises(DataError, match="0 for every class in row 1"):
        encode("a + b ~ 1", table, "multinomial")
    assert encode("a + b ~ 1", table, "multinomial", weights="w").design.n_obs == 2


def test_a_stream_of_arrow_batches_is_no_table():
    with pytest.raises(DataError, match="RecordBatchReader"):
        encode("y ~ x", pa.Table.from_pandas(TABLE).to_reader())


def test_numbers_stored_as_text_are_numbers_unless_they_could_be_codes():
    text = TABLE[["y", "x", "a", "k"]].astype(str)
    encoded = encode("y ~ x + a + C(k)", text)
    np.testing.assert_array_equal(dense(encoded.design), dense(encode("y ~ x + a + C(k)").design))
    np.testing.assert_array_equal(dense(encoded.coding.encode_new(text[:2])), dense(encoded.design)[:2])
    assert encode("x ~ k", text.assign(x=TABLE.x), "gamma").design.layout.names[1] == "k[T.2]"
    with pytest.raises(DataError, match="Column 'k' looks numeric"):
        encode("y ~ k", text)
    for codes in ([f"1.{row}" for row in range(N)], [f"{row:03}.5" for row in range(N)], list(map(str, range(N)))):
        with pytest.raises(DataError, match="Column 'x' looks numeric"):
            encode("y ~ x", TABLE.assign(x=codes))
    np.testing.assert_array_equal(
        symglm.fit(text[["x", "k"]], TABLE.y).coef, symglm.fit(TABLE[["x", "k"]], TABLE.y).coef
    )


@pytest.mark.parametrize("levels", [["4", "6", "rotary"], ["007", "012", "NA"], ["1-2", "3-4", "5+"]])
def test_labels_that_look_a_little_like_numbers_are_a_factor(levels):
    assert len(encode("y ~ v", {"y": [1, 2, 3], "v": levels}).design.layout.names) == 3


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(__import__('os').getcwd())",
        "y ~ open(x)",
        "y ~ np.load('x')",
        "y ~ np.mean(x)",
        "y ~ I(x.sum())",
        "y ~ I(x[0])",
        "y ~ I([v for v in x])",
        "y ~ I((lambda: x)())",
        "y ~ I(f'{x}')",
        "y ~ log(x, z)",
        "y ~ log(x, out=z)",
        "y ~ log(*x)",
        "y ~ maximum(x, [[1], [2]])",
        "y ~ scale(x, _state={})",
        "y ~ C(a, print)",
        "y ~ log(C(k))",
        "y ~ lag(x)",
        "y ~ poly(x, 10**9)",
        "y ~ bs(x, df=1000000000)",
        "y ~ I(x^2)",
        "y ~ x^2",
        "y ~ (x + z)**99999",
        "y ~ " + "*".join(f"v{j}" for j in range(40)),
        "y ~ I(" + "-" * 3000 + "x)",
        "y ~ I(" + "(" * 3000 + "x" + ")" * 3000 + ")",
        "y ~ " + "x + " * 30_000 + "x",
        "y ~ " + "+".join(f"v{j}" for j in range(6000)),
        "y ~ (1 | a)",
        "y ~ my col",
        "y ~ 'x'",
        "y ~ 2:x",
        "y ~ x:offset(z)",
        "y ~ y",
        "y ~ 0",
        "y ~ x ~ z",
        "x + z",
        "",
        None,
    ],
    ids=lambda formula: str(formula)[:30],
)
def test_formulas_outside_the_allow_list(formula):
    with pytest.raises(ParseError):
        encode(formula)


def test_a_tower_of_powers_is_merely_infinite():
    with pytest.raises(DataError, match="no finite value"):
        encode("y ~ I(x + 9**9**9)")


PIECES = (
    "x a k . 0 1 2 + - * : / ** ~ | ( ) ( ) { } [ ] , ` ' = == %in% log( C( I( bs( poly( scale( offset( where( df Sum"
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=9).map(" ".join))
def test_any_text_gives_columns_or_a_clear_error(terms):
    try:
        design = encode(f"y ~ {terms}").design
    except SymglmError as error:
        assert "_quoted_" not in str(error)
    else:
        assert dense(design).shape == (N, len(design.layout.names))


def test_a_callers_function_is_needed_again_to_load():
    functions = {"first": lambda text: [word[0] for word in text], "half": lambda x, by: x / by, "unused": abs}
    encoded = encode("y ~ first(a) + half(x, by=2)", functions=functions)
    np.testing.assert_allclose(dense(encoded.design)[:, -1], TABLE.x / 2)
    with pytest.raises(ParseError, match="calls 'first', 'half'\\. Pass functions"):
        reloaded(encoded)
    np.testing.assert_array_equal(dense(reloaded(encoded, functions).encode_new(TABLE)), dense(encoded.design))


def test_a_function_cannot_change_the_users_column():
    with pytest.raises(DataError, match="read-only"):
        encode("y ~ f(x)", {"y": [1, 2], "x": np.ones(2)}, functions={"f": lambda x: np.negative(x, out=x)})


def test_a_record_keeps_the_types_of_levels_and_no_rows():
    record = encode("y ~ C(k) + C(flag) + a + C(k / 2) + scale(x)", weights=TABLE.x).coding.to_json()
    levels = [shape["levels"] for shape in record["shapes"].values()]
    assert repr(levels) == "[[1, 2, 3, 4], [False, True], ['p', 'q', 'r'], [0.5, 1.0, 1.5, 2.0], None]"
    assert len(json.dumps(record)) < 1200


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record["formulas"][0].update(text="y ~ I(open('x'))"),
        lambda record: record["shapes"]["a"].update(levels=["p", "p"]),
        lambda record: record["states"]["scale(x)"][0].clear(),
        lambda record: record["states"].clear(),
        lambda record: record.update(kind=3),
        lambda record: record.update(sides=[{"role": "offset", "key": -1, "column": "x", "number": None}]),
        lambda record: record.pop("kinds"),
    ],
)
def test_a_damaged_record_is_refused(damage):
    encoded = encode("y ~ a + scale(x)")
    record = encoded.coding.to_json()
    damage(record)
    with pytest.raises(SymglmError):
        coding_from_json(record, encoded.kernel).encode_new(TABLE)
