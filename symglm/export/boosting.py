"""A family's loss, gradient and Hessian as a custom objective and metric for LightGBM and XGBoost."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symglm import tables
from symglm.design.block import Block, Design
from symglm.design.memory import concatenate
from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array, Constant
from symglm.kernels.kernel import Kernel
from symglm.kernels.loading import kernel_for
from symglm.model import rowwise
from symglm.model.fitting import FamilyLike, Link
from symglm.train import solve
from symglm.train.problem import Options

_MOST_KEYS = 2**24  # labels are single precision, which holds the integers up to here
_LEAST_CURVATURE = 1e-30


class Objective:
    """What a booster needs to fit a family. The predictors are `start` plus the booster's raw score.

    `y`, `weights`, `offset` and `fixed` are the training rows', as for `fit`; they give `start`, the fit with only an
    intercept. The booster's data set takes `label` as its label, and the same weights and offset.
    """

    def __init__(
        self,
        family: FamilyLike,
        y: Any,
        link: Link = None,
        *,
        weights: Any = None,
        offset: Any = None,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        kernel = kernel_for(family, link)
        info = kernel.info
        if not info["unrestricted"]:
            raise SymglmError(
                f"Trees can give any score, but under the link {info['link']} not every score gives a distribution. "
                "Leave `link` out: the default one has no such limit."
            )
        encoded = tables.encode_arrays(_no_columns(y), y, kernel, weights=weights, offset=offset, fixed=fixed)
        for constant in info["constants"]:
            if constant["role"] == "estimated" and constant["name"] not in encoded.given:
                raise DataError(
                    f"Boosting does not estimate the constant {constant['name']}. "
                    f'Pass fixed={{"{constant["name"]}": ...}}, for example with the estimate of a GLM.'
                )
        self._kernel, self._coding, self._dispersion = encoded.kernel, encoded.coding, encoded.dispersion
        rows = _whole(encoded.design)
        self._keyed = (
            info["response"] in ("counts", "simplex")
            or "per row" in encoded.given.values()
            or not _fits_single_precision(encoded.kernel, rowwise.response(rows))
        )
        self._kept: Block | None = None
        self._metric = "deviance" if info["has_dispersion"] and kernel.has("row_deviance") else "nll"
        self.start: Array = solve(encoded.design, encoded.kernel, Options()).theta
        self.classes = encoded.coding.classes
        self.label = self.label_of(
            y, {name: (fixed or {})[name] for name, v in encoded.given.items() if v == "per row"}
        )
        # A booster's penalties and its least Hessian for a leaf are absolute, but this curvature has the units of y.
        self._units = np.ones(len(self.start))
        if info["response"] == "continuous":
            score = np.zeros((len(rows), len(self.start))) if rows.offset is None else rows.offset.T
            self._units = np.average(self._derivatives(self.label, score, None)[1], axis=0, weights=rows.weights)

    def label_of(self, y: Any, fixed: Mapping[str, Any] | None = None) -> Array:
        """The label for a data set with this response, such as a validation set. `fixed` has its per-row constants.

        That is y itself, or the number of its class. A booster's label cannot hold a vector, a row's constants or more
        than seven digits, so where those matter it is a key to rows that this object keeps.
        """
        block = _whole(self._coding.encode_new((_no_columns(y), y), fixed=fixed, offset=0, with_response=True))
        values = rowwise.response(block)
        if not self._keyed:
            return values.argmax(axis=0).astype(float) if values.ndim == 2 else values
        first = len(self._kept or ())
        if first + len(block) > _MOST_KEYS:
            raise DataError(f"Where the label cannot be y itself, boosting takes up to {_MOST_KEYS:,} rows.")
        self._kept = block if self._kept is None else concatenate([self._kept, block])
        return np.asarray(-1.0 - np.arange(first, first + len(block)), dtype=float)

    @property
    def lightgbm_params(self) -> dict[str, Any]:
        """Parameters for `lightgbm.train` and `lightgbm.cv`, the objective included."""
        return {"objective": self.lightgbm, "num_class": len(self.start), "metric": "None"}

    def lightgbm(self, score: Array, data: Any) -> tuple[Array, Array]:
        """LightGBM's `objective`."""
        return self(data.get_label(), score, data.get_weight())

    def lightgbm_metric(self, score: Array, data: Any) -> tuple[str, float, bool]:
        """LightGBM's `feval`."""
        return self._metric, self.loss(data.get_label(), score, data.get_weight()), False

    @property
    def xgboost_params(self) -> dict[str, Any]:
        """Parameters for `xgboost.train` and `xgboost.cv`."""
        several = {"objective": "multi:softmax", "num_class": len(self.start)} if len(self.start) > 1 else {}
        return {"base_score": 0.0, "disable_default_eval_metric": True, **several}

    def xgboost(self, score: Array, data: Any) -> tuple[Array, Array]:
        """XGBoost's `obj`."""
        return self(data.get_label(), score, data.get_weight())

    def xgboost_metric(self, score: Array, data: Any) -> tuple[str, float]:
        """XGBoost's `custom_metric`."""
        return self._metric, self.loss(data.get_label(), score, data.get_weight())

    def __call__(self, y_true: Array, y_pred: Array, sample_weight: Array | None = None) -> tuple[Array, Array]:
        """Each row's gradient and positive curvature, in the form that both libraries' scikit-learn classes take."""
        gradient, curvature = (values / self._units for values in self._derivatives(y_true, y_pred, sample_weight))
        if not (np.abs([gradient, curvature]) <= np.finfo(np.float32).max).all():
            raise DataError(
                "The gradient or Hessian no longer fits the booster's single precision, so boosting has diverged. "
                "Lower the learning rate, or set max_delta_step."
            )
        return gradient.reshape(np.shape(y_pred)), curvature.reshape(np.shape(y_pred))

    def _derivatives(self, label: Array, score: Array, sample_weight: Array | None) -> tuple[Array, Array]:
        z, y, fixed, weights = self._rows(label, score, sample_weight)
        module = self._kernel.module
        _, gradient, hessian = module.row_second_order(z, y, **fixed)
        if self._kernel.info["convex"]:
            curvature = np.diagonal(hessian)
        elif self._kernel.has("row_information"):
            curvature = np.diagonal(module.row_information(z, **fixed))
        else:
            # Either has the information as its mean; the larger gives the shorter step.
            curvature = np.maximum(np.diagonal(hessian), gradient.T**2)
        return gradient.T * weights[:, None], np.maximum(curvature, _LEAST_CURVATURE) * weights[:, None]

    def loss(self, y_true: Array, y_pred: Array, sample_weight: Array | None = None) -> float:
        """The weighted mean of the negative log density; of the deviance, for a family with a dispersion."""
        z, y, fixed, weights = self._rows(y_true, y_pred, sample_weight)
        module = self._kernel.module
        loss = module.row_deviance if self._metric == "deviance" else module.row_loss
        return float(np.average(loss(z, y, **fixed), weights=weights))

    def predict(self, score: Array, *, offset: Any = None, fixed: Mapping[str, Any] | None = None) -> Array:
        """E[y] from a booster's raw score: (n,), or (n, K) for a vector response."""
        z, constants = self._distribution("row_mean", score, offset, fixed)
        mean = self._kernel.module.row_mean(z, **constants)
        if not np.isfinite(mean).all():
            row = np.nonzero(~np.isfinite(mean))[-1].min()
            raise DataError(f"E[y] is not finite in row {row}. Use `parameters` to describe its distribution.")
        return mean.T

    def parameters(
        self, score: Array, *, offset: Any = None, fixed: Mapping[str, Any] | None = None
    ) -> dict[str, Array]:
        """The family's parameters, by name, from a booster's raw score."""
        z, constants = self._distribution("row_parameters", score, offset, fixed)
        values = self._kernel.module.row_parameters(z, **constants)
        return {name: value.T for name, value in zip(self._kernel.info["parameters"], values, strict=True)}

    def _predictors(self, score: Array, n_rows: int) -> Array:
        if np.size(score) != n_rows * len(self.start):
            raise DataError(
                f"The family has {len(self.start)} predictors, but the booster gave scores of shape {np.shape(score)}. "
                "Train with lightgbm_params or xgboost_params, and predict with XGBoost's output_margin=True."
            )
        return np.ascontiguousarray((np.reshape(score, (n_rows, -1)) + self.start).T)

    def _rows(
        self, label: Array, score: Array, weights: Array | None
    ) -> tuple[Array, Array, Mapping[str, Constant], Array]:
        y = np.asarray(label, float)
        z = self._predictors(score, len(y))
        weights = np.ones(len(y)) if weights is None or not len(weights) else np.asarray(weights, float)
        fixed: Mapping[str, Constant] = self._kernel.constants
        if self._kept is not None:
            valid = (y == np.round(y)) & (y < 0) & (y >= -len(self._kept))
            block = self._kept.take(np.where(valid, -1 - y, 0).astype(np.intp))
            y, fixed = rowwise.response(block), self._kernel.constants_for(block.fixed)
            weights = weights if block.dispersion is None else weights / block.dispersion
        else:
            if self._kernel.info["response"] == "one_hot":
                y = (y == np.arange(len(self.classes or ()))[:, None]).astype(float)
            valid = self._kernel.module.in_support(y, **fixed)
        if not valid.all():
            raise DataError(
                f"The label {label[valid.argmin()]} of row {valid.argmin()} is not one of this objective's, in single "
                "precision. Give the data set `objective.label`, or `objective.label_of(y)` for further rows."
            )
        return z, y, fixed, weights

    def _distribution(
        self, function: str, score: Array, offset: Any, fixed: Mapping[str, Any] | None
    ) -> tuple[Array, Mapping[str, Constant]]:
        block = _whole(self._coding.encode_new(_no_columns(score), offset=offset, fixed=fixed))
        z = self._predictors(score, len(block)) + (0 if block.offset is None else block.offset)
        dispersion = self._dispersion if block.dispersion is None else block.dispersion
        if dispersion is None and rowwise.depends_on_dispersion(self._kernel, function):
            raise DataError("This depends on the dispersion, which boosting does not estimate. Give it in `fixed`.")
        return rowwise.at_dispersion(self._kernel, block.fixed, z, dispersion)


@np.errstate(over="ignore")
def _fits_single_precision(kernel: Kernel, y: Array) -> bool:
    """Whether rounding keeps y in the support, and keeps the differences between rows."""
    rounded = y.astype(np.float32).astype(float)
    inside = kernel.module.in_support(rounded, **kernel.constants).all()
    return bool(inside and np.abs(rounded - y).max() <= 1e-4 * y.std())


def _no_columns(rows: Any) -> Array:
    return np.empty((len(rows), 0))


def _whole(design: Design) -> Block:
    return concatenate(list(design.map(lambda block: block)))
