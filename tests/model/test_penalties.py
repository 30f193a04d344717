import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LassoCV

import symglm


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 3))
    return X, 1 + 2 * X[:, 0] - X[:, 1] + rng.normal(size=60)


def test_penalised_fit_has_no_p_values(data):
    model = symglm.fit(*data, alpha=0.3, l1_ratio=1)
    assert list(model.coef_table()) == ["coef"]
    assert "no valid standard errors" in model.summary()
    assert model.df_resid == 60 - np.count_nonzero(model.coef)
    for ask in (lambda: model.se, lambda: model.p_values, model.cov, model.conf_int, model.anova):
        with pytest.raises(symglm.SymglmError, match="penalised"):
            ask()


def test_ridge_uses_the_trace_of_its_hat_matrix(data):
    X, y = data
    squares = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    assert_allclose(symglm.fit(X, y, alpha=0.5).df_resid, 59 - (squares / (squares + 30)).sum())


def test_path_runs_from_no_columns_and_equals_separate_fits(table):
    path = symglm.penalty_path("count ~ x + u + group", table, "poisson", alphas=12, offset="shift", l1_ratio=0.5)
    assert path.coef.shape == (12, len(path.names))
    assert not path.coef[0, 1:].any()
    assert (
        symglm.glm("count ~ x + u + group", table, "poisson", offset="shift", alpha=0.99 * path.alphas[0], l1_ratio=0.5)
        .coef[1:]
        .any()
    )
    for alpha, coef in zip(path.alphas[::4], path.coef[::4], strict=True):
        alone = symglm.glm("count ~ x + u + group", table, "poisson", offset="shift", alpha=alpha, l1_ratio=0.5)
        assert_allclose(coef, alone.coef, atol=1e-7)


@pytest.mark.parametrize(("noise", "centre"), [(1, 0), (1e-7, 20), (1, 1e6)])
def test_gaussian_path_from_one_hessian_equals_separate_fits(noise, centre):
    rng = np.random.default_rng(1)
    X, weights, offset = rng.normal(centre, size=(3000, 5)), rng.integers(0, 3, 3000), rng.normal(size=3000)
    y = 1000 + X @ [1, -2, 0, 0.1, 0] + offset + noise * rng.normal(size=3000)
    keywords = {"weights": weights, "offset": offset, "l1_ratio": 0.8}
    path = symglm.penalty_path(X, y, alphas=[10, 1, 0.01, 1e-6, 0], **keywords)
    for alpha, model in zip(path.alphas, path.models, strict=True):
        alone = symglm.fit(X, y, alpha=alpha, **keywords)
        assert_allclose(model.coef, alone.coef, rtol=1e-7, atol=1e-9)
        assert_allclose((model.deviance, model.history[-1]), (alone.deviance, alone.history[-1]), rtol=1e-5)


def test_cross_validation_matches_scikit_learn(data):
    labels = np.arange(60) % 4
    ours = symglm.cross_validate(*data, alphas=15, folds=labels)
    splits = [(np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)) for fold in range(4)]
    theirs = LassoCV(alphas=ours.alphas, cv=splits, tol=1e-12).fit(*data)
    assert_allclose(ours.deviance, theirs.mse_path_.mean(axis=1), rtol=1e-6)
    assert_allclose(ours.se, theirs.mse_path_.std(axis=1, ddof=1) / 2, rtol=1e-5)
    assert ours.alpha == theirs.alpha_ < ours.alpha_1se
    assert_allclose(ours.model.coef[1:], theirs.coef_, atol=1e-7)


def test_folds_are_seeded_and_share_out_a_rare_class(data):
    X, y = data[0], np.arange(60) < 2
    runs = [symglm.cross_validate(X, y, "bernoulli", alphas=[0.001, 1], folds=2, seed=seed) for seed in (0, 0, 1, 2, 3)]
    assert_array_equal(runs[0].deviance, runs[1].deviance)
    assert runs[0].deviance[1] != runs[2].deviance[1]


def test_rows_of_weight_zero_are_in_no_fold(table):
    table.loc[:9, "w"] = 0.0
    both = [
        symglm.cross_validate("real ~ x + u", rows, alphas=3, folds="group", weights="w")
        for rows in (table, table[10:])
    ]
    assert_allclose(both[0].deviance, both[1].deviance)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1.0}, "alphas="),
        ({"alphas": 0.5}, "alphas must be"),
        ({"alphas": [1, -1]}, "not negative"),
        ({"folds": 1}, "at least 2 folds"),
        ({"folds": 61}, "folds must be"),
        ({"missing": "drop"}, "no option 'missing'"),
    ],
)
def test_bad_options(data, options, message):
    with pytest.raises(symglm.SymglmError, match=message):
        symglm.cross_validate(*data, **options)


def test_a_wide_ridge_never_has_negative_degrees_of_freedom():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2600)), rng.normal(size=30)
    squares = np.linalg.svd(X[:, :1100] - X[:, :1100].mean(axis=0), compute_uv=False) ** 2
    assert_allclose(symglm.fit(X[:, :1100], y, alpha=9).df_resid, 29 - (squares / (squares + 270)).sum())
    assert "on unknown df" in symglm.fit(X, y, alpha=9).summary()


@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "beta"])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_path_starts_with_exact_zeros(table, family, intercept):
    y = table[{"gaussian": "real", "bernoulli": "yes", "beta": "s0"}[family]]
    path = symglm.penalty_path(table[["x", "u", "w"]], y, family, alphas=4, intercept=intercept, l1_ratio=0.5)
    slopes = path.coef[:, ["Intercept" not in name for name in path.names]]
    assert not slopes[0].any()
    assert slopes[1].any()


def test_a_path_down_to_no_penalty_aliases_only_there(table):
    path = symglm.penalty_path("real ~ x + I(2 * x)", table, alphas=[0, 0.1], l1_ratio=0)
    assert [model.aliased for model in path.models] == [[], ["I(2 * x)"]]


def test_a_path_names_a_missing_value(data):
    X, y = data
    X[4, 1] = np.nan
    for family in ("gaussian", "student_t"):
        with pytest.raises(symglm.DataError, match=r"x1.* row 4"):
            symglm.penalty_path(X, y, family)
