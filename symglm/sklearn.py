"""scikit-learn estimators for any family."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array
from symglm.kernels.loading import kernel_for
from symglm.model import Model, fit
from symglm.model.fitting import FamilyLike, Link

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'symglm.sklearn needs scikit-learn 1.6 or later. In the checkout of symglm, run: pip install ".[sklearn]"'
    ) from error

_FLOATS = (np.float64, np.float32)


class _GLM(BaseEstimator):
    """What the two estimators share."""

    model_: Model

    def __init__(
        self,
        family: "FamilyLike | None" = None,
        link: Link = None,
        *,
        alpha: float = 1e-4,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        fixed: Mapping[str, float] | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.family = family
        self.link = link
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.fixed = fixed
        self.max_iter = max_iter
        self.tol = tol
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _train(self, X: Any, y: Any, family: FamilyLike, weights: Any, offset: Any) -> None:
        self.model_ = fit(
            X,
            y,
            family,
            self.link,
            intercept=self.fit_intercept,
            weights=weights,
            offset=offset,
            fixed=self.fixed,
            threads=self.threads,
            alpha=self.alpha,
            l1_ratio=self.l1_ratio,
            max_iter=self.max_iter,
            tolerance=self.tol,
        )
        coef = self.model_.estimate.solution.theta.reshape(-1, self.n_features_in_ + self.fit_intercept)
        self.coef_ = coef[:, int(self.fit_intercept) :].copy()
        self.intercept_ = coef[:, 0].copy() if self.fit_intercept else np.zeros(len(coef))
        self.n_iter_ = max(len(self.model_.history) - 1, 1)

    def _predict(self, X: Any, kind: Any, offset: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False)
        return self.model_.predict(X, kind, offset=offset)


def _weights(sample_weight: Any, X: Any) -> Array | None:
    return None if sample_weight is None else _check_sample_weight(sample_weight, X, dtype=np.float64)


class GLMRegressor(RegressorMixin, _GLM):
    """A generalised linear model of any family, Gaussian by default, with a small ridge penalty.

    The parameters are those of `symglm.fit`, with `fit_intercept` for `intercept` and `tol` for `tolerance`.

    Attributes:
        coef_: (features,), or (predictors, features) for a family with several predictors.
        intercept_: A number, or one for each predictor.
        n_iter_: The solver's iterations.
        model_: The `symglm.Model`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. For a family with a vector response, `y` has a column for each class."""
        family = "gaussian" if self.family is None else self.family
        vector = not kernel_for(family, self.link).info["predictors"]
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS, y_numeric=True, multi_output=vector)
        self._train(X, y, family, _weights(sample_weight, X), offset)
        if len(self.coef_) == 1:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        return self

    def predict(self, X: Any, offset: Any = None) -> Array:
        """E[y] for each row."""
        return self._predict(X, "mean", offset)


class GLMClassifier(ClassifierMixin, _GLM):
    """Logistic regression for two classes and softmax regression for more, with a small ridge penalty.

    `family` may be any family whose response is binary or one-hot. The other parameters are those of `GLMRegressor`.

    Attributes:
        classes_: The labels, sorted.
        coef_: (predictors, features): a row for each class but the first, which is the baseline.
        intercept_: One for each predictor.
        n_iter_: The solver's iterations.
        model_: The `symglm.Model`, whose classes are positions in `classes_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model to class labels of any type."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS)
        check_classification_targets(y)
        weights = _weights(sample_weight, X)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(np.unique(codes if weights is None else codes[weights != 0])) == 1:
            raise DataError("A classifier needs rows of at least 2 classes, but the data have only one class.")
        family = ("bernoulli" if len(self.classes_) == 2 else "categorical") if self.family is None else self.family
        info = kernel_for(family, self.link).info
        if info["response"] not in ("binary", "one_hot"):
            raise SymglmError(f"The family {info['family']!r} does not model class labels. Use GLMRegressor.")
        if info["response"] == "binary" and len(self.classes_) > 2:
            raise DataError(
                f"Only binary classification is supported by the family {info['family']!r}, but y has "
                f"{len(self.classes_)} classes. Leave out `family`, or pass 'categorical'."
            )
        self._train(X, codes, family, weights, offset)
        return self

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """The probability of each of `classes_`. A class whose rows all had weight zero has none."""
        fitted = self._predict(X, "probability", offset)
        probabilities = np.zeros((len(fitted), len(self.classes_)))
        probabilities[:, self.model_.classes] = fitted
        return probabilities

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """The likeliest class of each row."""
        positions = self._predict(X, "class", offset)
        return self.classes_[positions]
