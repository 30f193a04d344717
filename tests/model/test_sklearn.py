import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import symglm
from symglm.sklearn import GLMClassifier, GLMRegressor


@pytest.mark.parametrize("estimator", [GLMRegressor(), GLMClassifier()], ids=repr)
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
    assert len(results) > 40


def test_same_answers_as_scikit_learn(table):
    X = table[["x", "u"]]
    ours = GLMRegressor("poisson", alpha=0.1).fit(X, table["count"], table.w)
    theirs = PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, table["count"], table.w)
    assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], rtol=1e-6)
    labels = np.where(table.yes, "yes", "no")
    ours = GLMClassifier(alpha=1 / 150).fit(X, labels)
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, labels)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-6)
    assert list(ours.predict(X)) == list(theirs.predict(X))


def test_grid_search_over_processes_with_a_derived_family(table, truncated):
    X, y = table[["x", "u"]].to_numpy(), table["count"].to_numpy() + 1
    pipeline = make_pipeline(StandardScaler(), GLMRegressor(truncated))
    search = GridSearchCV(pipeline, {"glmregressor__alpha": [0.01, 100.0]}, cv=2, n_jobs=2, error_score="raise").fit(
        X, y
    )
    assert search.best_params_ == {"glmregressor__alpha": 0.01}
    assert_allclose(
        search.predict(X), symglm.fit(StandardScaler().fit_transform(X), y, truncated, alpha=0.01).predict()
    )


def test_class_of_weight_zero_has_no_probability(table):
    X = table[["x"]]
    probabilities = GLMClassifier().fit(X, table.colour, table.colour != "green").predict_proba(X)
    kept = table.colour != "green"
    assert_allclose(
        probabilities[:, [0, 2]], GLMClassifier().fit(X[kept], table.colour[kept]).predict_proba(X), rtol=1e-6
    )


def test_classifier_refuses_an_unfit_family(table):
    with pytest.raises(symglm.SymglmError, match="Use GLMRegressor"):
        GLMClassifier("poisson").fit(table[["x"]], table.yes)
    with pytest.raises(symglm.DataError, match="3 classes"):
        GLMClassifier("bernoulli", "probit").fit(table[["x"]], table.colour)


def test_missing_extra_gives_the_install_command():
    script = "import sys; sys.modules['sklearn'] = None; import symglm.sklearn"
    assert (
        'pip install ".[sklearn]"'
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
