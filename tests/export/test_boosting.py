import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy import special, stats

import symglm
from symglm.export import Objective

rng = np.random.default_rng(0)
N = 1500
X = rng.uniform(-1, 1, (N, 2))
STEP = np.where(X[:, 0] > 0, 1.0, -0.5)
OTHER = np.where(X[:, 1] > 0, 0.5, -0.5)
WEIGHTS = rng.uniform(0.5, 2, N)
COUNTS = rng.poisson(np.exp(STEP))
LIGHT = {"verbose": -1, "num_threads": 1, "num_leaves": 4, "learning_rate": 0.3}
EXTREME = {"nthread": 1, "max_depth": 2, "eta": 0.3}


def with_lightgbm(objective, rounds=25, **data):
    """The raw scores, and the metric after each round."""
    train, history = lgb.Dataset(X, objective.label, **data), {}
    booster = lgb.train(
        LIGHT | objective.lightgbm_params,
        train,
        rounds,
        valid_sets=[train],
        feval=objective.lightgbm_metric,
        callbacks=[lgb.record_evaluation(history)],
    )
    [losses] = history["training"].values()
    return booster.predict(X), losses


def with_xgboost(objective, rounds=25, **data):
    train, history = xgb.DMatrix(X, objective.label, nthread=1, **data), {}
    booster = xgb.train(
        EXTREME | objective.xgboost_params,
        train,
        rounds,
        obj=objective.xgboost,
        custom_metric=objective.xgboost_metric,
        evals=[(train, "train")],
        evals_result=history,
        verbose_eval=False,
    )
    [losses] = history["train"].values()
    return booster.predict(xgb.DMatrix(X, nthread=1), output_margin=True), losses


both = pytest.mark.parametrize("boost", [with_lightgbm, with_xgboost])


def test_equals_lightgbms_own_logistic_objective_with_weights():
    y = rng.random(N) < special.expit(STEP)
    objective = Objective("bernoulli", y, weights=WEIGHTS)
    own = lgb.train(LIGHT | {"objective": "binary"}, lgb.Dataset(X, y, weight=WEIGHTS), 10)
    np.testing.assert_allclose(objective.predict(with_lightgbm(objective, 10, weight=WEIGHTS)[0]), own.predict(X), 1e-5)


def test_equals_xgboosts_own_gamma_objective_with_weights():
    y = rng.gamma(3, np.exp(STEP))
    objective, data = Objective("gamma", y, weights=WEIGHTS), xgb.DMatrix(X, y, weight=WEIGHTS, nthread=1)
    own = xgb.train(EXTREME | {"objective": "reg:gamma", "base_score": np.average(y, weights=WEIGHTS)}, data, 10)
    np.testing.assert_allclose(
        objective.predict(with_xgboost(objective, 10, weight=WEIGHTS)[0]), own.predict(data), 1e-4
    )


@both
def test_the_metric_is_the_mean_negative_log_density(boost):
    objective = Objective("poisson", COUNTS, weights=WEIGHTS)
    score, losses = boost(objective, weight=WEIGHTS)
    expected = -np.average(stats.poisson.logpmf(COUNTS, objective.predict(score)), weights=WEIGHTS)
    assert losses[-1] == pytest.approx(expected, rel=1e-5)


@both
def test_several_predictors_and_a_hessian_that_is_not_positive(boost):
    objective = Objective("student_t", 3 * STEP + np.exp(OTHER) * np.random.default_rng(1).standard_t(3, N))
    gradient, curvature = objective(objective.label, np.zeros((N, 3)))
    assert (curvature > 0).all()
    np.testing.assert_allclose(gradient.mean(axis=0), 0, atol=1e-6)
    parameters = objective.parameters(boost(objective, 60)[0])
    assert np.median(np.abs(parameters["mu"] - 3 * STEP)) < 0.2
    assert np.median(np.abs(np.log(parameters["sigma"]) - OTHER)) < 0.2


@both
@pytest.mark.parametrize(("family", "shift", "unit"), [("gaussian_location_scale", 0, 1e4), ("gaussian", 1e9, 1)])
def test_the_units_of_the_response_make_no_difference(boost, family, shift, unit):
    objective = Objective(family, shift + unit * np.random.default_rng(6).normal(STEP))
    assert np.abs((objective.predict(boost(objective, 12)[0]) - shift) / unit - STEP).mean() < 0.15


@both
def test_class_labels(boost):
    truth = special.softmax([0 * STEP, STEP, 2 * OTHER], axis=0).T
    labels = np.array(["a", "b", "c"])[np.random.default_rng(2).multinomial(1, truth).argmax(axis=1)]
    objective = Objective("categorical", labels)
    assert objective.classes == ("a", "b", "c")
    assert np.abs(objective.predict(boost(objective, 12)[0]) - truth).mean() < 0.04


@both
def test_a_vector_response(boost):
    alpha = np.exp([1 + STEP, 1 + OTHER, 1 + 0 * STEP]).T
    draws = np.random.default_rng(3).gamma(alpha)
    objective = Objective("dirichlet", draws / draws.sum(axis=1, keepdims=True))
    assert np.abs(objective.predict(boost(objective)[0]) - alpha / alpha.sum(axis=1, keepdims=True)).mean() < 0.02


def test_constants_of_each_row_follow_it_through_cross_validation_and_into_a_validation_set():
    n = rng.integers(1, 40, N)
    y = rng.binomial(n, special.expit(STEP))
    objective = Objective("binomial", y[:1000], fixed={"n": n[:1000]})
    train = lgb.Dataset(X[:1000], objective.label)
    valid = lgb.Dataset(X[1000:], objective.label_of(y[1000:], {"n": n[1000:]}))
    params, history = LIGHT | objective.lightgbm_params, {}
    folds = lgb.cv(params, train, 15, nfold=2, stratified=False, feval=objective.lightgbm_metric)
    assert folds["valid nll-mean"][-1] == pytest.approx(-stats.binom.logpmf(y, n, special.expit(STEP)).mean(), rel=0.05)
    booster = lgb.train(
        params, train, 15, [valid], feval=objective.lightgbm_metric, callbacks=[lgb.record_evaluation(history)]
    )
    p = objective.predict(booster.predict(X[1000:]), fixed={"n": 1})
    assert history["valid_0"]["nll"][-1] == pytest.approx(-stats.binom.logpmf(y[1000:], n[1000:], p).mean())
    with pytest.raises(symglm.DataError, match=r"objective\.label"):
        objective(y[:5], np.zeros(5))


@pytest.mark.parametrize(("boost", "keyword"), [(with_lightgbm, "init_score"), (with_xgboost, "base_margin")])
def test_an_offset_is_never_forgotten(boost, keyword):
    offset = np.random.default_rng(4).normal(3, 1, N)
    objective = Objective("poisson", np.random.default_rng(5).poisson(np.exp(offset + STEP)), offset=offset)
    score = boost(objective, **{keyword: offset})[0]
    assert np.median(np.abs(np.log(objective.predict(score, offset=offset)) - offset - STEP)) < 0.02
    with pytest.raises(symglm.DataError, match="offset"):
        objective.predict(score)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_scikit_learn_classes(library):
    objective = Objective("poisson", COUNTS, weights=WEIGHTS)
    if library == "lightgbm":
        regressor, boost = lgb.LGBMRegressor(objective=objective, n_estimators=25, n_jobs=1, **LIGHT), with_lightgbm
    else:
        regressor = xgb.XGBRegressor(
            objective=objective, base_score=0, n_estimators=25, n_jobs=1, max_depth=2, learning_rate=0.3
        )
        boost = with_xgboost
    regressor.fit(X, objective.label, sample_weight=WEIGHTS)
    np.testing.assert_allclose(regressor.predict(X), boost(objective, weight=WEIGHTS)[0], atol=1e-5)


def test_refusals():
    with pytest.raises(symglm.SymglmError, match="not every score gives a distribution"):
        Objective("poisson", COUNTS, link="identity")
    with pytest.raises(symglm.DataError, match="does not estimate the constant r"):
        Objective("negative_binomial", COUNTS)
    with pytest.raises(symglm.DataError, match="outside the support"):
        Objective("poisson", COUNTS - 1)
    with pytest.raises(symglm.DataError, match="has 2 predictors"):
        Objective("gaussian_location_scale", STEP)(STEP, np.zeros(N))
    with pytest.raises(symglm.DataError, match="diverged"):
        Objective("poisson", COUNTS)(COUNTS, np.full(N, 200.0))
