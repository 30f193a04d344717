"""The fitted model that users hold. The work is done in the modules that it calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array
from symglm.model import (
    covariance,
    files,
    hypotheses,
    influence,
    intervals,
    prediction,
    residuals,
    simulation,
    statistics,
    summary,
)
from symglm.model.estimate import Estimate
from symglm.model.prediction import NewRows

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A fitted model, from `fit`, `glm` or `load`.

    Statistics are computed from the training data when first asked for, and it is a `DataError` if those have changed
    since the fit. A saved, pickled or copied model keeps all that its summary shows, and no rows.

    Where a method takes `cov` and `groups`, they choose the covariance as in `Model.cov`. Where it takes `new`, that is
    data like the fit's, or None for the training rows, and `offset`, `fixed` and `read_options` describe it.
    """

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate

    @property
    def names(self) -> list[str]:
        """The coefficients' names; `<predictor>/<column>` where there are several predictors."""
        return self.estimate.layout.names

    @property
    def coef(self) -> Array:
        """The coefficients in the order of `names`; NaN where a column is aliased."""
        return self.estimate.coef

    @property
    def aliased(self) -> list[str]:
        """The columns that were left out, each being a linear combination of those before it."""
        return self.estimate.aliased

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels of a binary or vector response, in the order of the predicted columns; otherwise None."""
        return None if self.estimate.coding.classes is None else prediction.class_labels(self.estimate)

    @property
    def fixed(self) -> dict[str, float | str]:
        """The family's constants, given or estimated. One that differs by row has its column's name, or "per row"."""
        return statistics.constants(self.estimate)

    @property
    def history(self) -> tuple[float, ...]:
        """The solver's objective at the start and after each iteration."""
        return self.estimate.solution.history

    @property
    def stop_reason(self) -> str:
        """Why the solver stopped."""
        return self.estimate.solution.stop_reason

    @property
    def n_obs(self) -> int:
        """The number of rows of positive weight."""
        return self.estimate.n_obs

    @property
    def n_dropped(self) -> int:
        """The number of rows that were dropped for a missing value."""
        return self.estimate.n_dropped

    @property
    def rows(self) -> NDArray[np.intp]:
        """The positions in the data of the rows that residuals, leverages and fitted values belong to."""
        return np.concatenate(list(self.estimate.training_design().map(lambda block: np.asarray(block.rows))))

    @property
    def df_resid(self) -> float:
        """`n_obs` less the rank or, under a penalty, less the effective number of coefficients."""
        return statistics.df_resid(self.estimate)

    @property
    def dispersion(self) -> float:
        """As given, or else Pearson's estimate; 1 for a family that has none."""
        return statistics.dispersion(self.estimate)

    @property
    def deviance(self) -> float:
        """The residual deviance; −2 × `loglik` for a family whose saturated fit is infinite."""
        return statistics.deviance(self.estimate)

    @property
    def null_deviance(self) -> float:
        """The deviance of the intercepts alone, with the offset and weights; NaN if that model has no optimum."""
        return statistics.null_deviance(self.estimate)

    @property
    def loglik(self) -> float:
        """The weighted sum of the rows' log densities. An estimated dispersion is taken as the mean deviance."""
        return statistics.loglik(self.estimate)

    @property
    def aic(self) -> float:
        """Akaike's criterion, which counts the coefficients and every estimated constant."""
        return statistics.aic(self.estimate)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with `n_obs` as the sample size."""
        return statistics.bic(self.estimate)

    @property
    def se(self) -> Array:
        """Standard errors from the expected information, or the observed one for a general likelihood."""
        return covariance.standard_errors(self.estimate)

    @property
    def p_values(self) -> Array:
        """Two-sided, from t where the dispersion is estimated and from the normal distribution elsewhere."""
        return hypotheses.test_statistics(self.estimate, self.se)[1]

    def cov(self, kind: covariance.Kind = "model", groups: Any = None) -> Array:
        """The coefficients' covariance: the model's own, a sandwich from "HC0" to "HC3", or "cluster".

        "cluster" needs `groups`: a label for each row of the data, or the name of a column.
        """
        return covariance.matrix(self.estimate, kind, groups)

    def conf_int(
        self,
        level: float = 0.95,
        method: Literal["wald", "profile"] = "wald",
        *,
        names: str | Sequence[str] | None = None,
        cov: covariance.Kind = "model",
        groups: Any = None,
    ) -> Array:
        """Confidence intervals, (coefficients, 2), for all coefficients or for those named."""
        return intervals.coefficient_intervals(self.estimate, level, method, names, cov, groups)

    def test(
        self,
        hypothesis: Any,
        value: Any = 0.0,
        *,
        method: hypotheses.Method | None = None,
        cov: covariance.Kind = "model",
        groups: Any = None,
    ) -> hypotheses.Significance:
        """Test that the named terms or coefficients equal `value` or, for a matrix R, that R @ coef does.

        `method` is "lr", "score" or "wald". It defaults to "lr" where that applies: a matrix, a robust covariance and
        Firth's correction need "wald".
        """
        return hypotheses.test(self.estimate, hypothesis, value, method, cov, groups)

    def compare(self, other: "Model") -> hypotheses.Significance:
        """The likelihood-ratio test between this model and another of the same rows, one nested in the other."""
        if not isinstance(other, Model):
            raise SymglmError(f"A model is compared with another Model, not with a {type(other).__name__}.")
        return hypotheses.compare(self.estimate, other.estimate)

    def anova(
        self, order: Literal["sequential", "drop"] = "sequential", *, method: Literal["lr", "score"] = "lr"
    ) -> "pd.DataFrame":
        """The analysis of deviance, adding the terms one after another or dropping each from the whole model."""
        return hypotheses.anova(self.estimate, order, method)

    def predict(self, new: Any = None, kind: prediction.Kind = "mean", **about: Unpack[NewRows]) -> Any:
        """E[y] for each row, with a column for each class of a vector response.

        Other kinds are "class" (the likeliest label), "probability" (a column for each of `classes`), "link" (the
        linear predictors), "parameters" (a dict of the family's parameters) and "variance".
        """
        return prediction.predict(self.estimate, prediction.rows_of(self.estimate, new, about), kind)

    def predict_chunks(self, new: Any, kind: prediction.Kind = "mean", **about: Unpack[NewRows]) -> Iterator[Any]:
        """`predict` for consecutive chunks of rows, so that files larger than memory can be scored."""
        return prediction.predict_chunks(self.estimate, prediction.rows_of(self.estimate, new, about), kind)

    def predict_interval(
        self,
        new: Any = None,
        level: float = 0.95,
        *,
        cov: covariance.Kind = "model",
        groups: Any = None,
        **about: Unpack[NewRows],
    ) -> intervals.MeanInterval:
        """The `mean` of each row, its `se`, and the ends `low` and `high` of a confidence interval for that mean."""
        return intervals.mean_interval(self.estimate, prediction.rows_of(self.estimate, new, about), level, cov, groups)

    def simulate(
        self, new: Any = None, *, seed: int | np.random.Generator | None = None, **about: Unpack[NewRows]
    ) -> NDArray[Any]:
        """Draw a response for each row from its fitted distribution. Classes are drawn as their labels."""
        return simulation.simulate(self.estimate, prediction.rows_of(self.estimate, new, about), seed)

    def residuals(self, kind: residuals.Kind = "deviance", *, seed: int | np.random.Generator | None = 0) -> Array:
        """The "deviance", "pearson", "response" or "quantile" residuals; `seed` jitters the last for a discrete y."""
        return residuals.residuals(self.estimate, kind, seed)

    def leverage(self) -> Array:
        """Each row's part of the trace of the hat matrix; they add up to the rank."""
        return influence.leverage(self.estimate)

    def cooks_distance(self) -> Array:
        """How far, in one Newton step, leaving out each row would move the coefficients; NaN where leverage is 1."""
        return influence.cooks_distance(self.estimate)

    def coef_table(self, level: float = 0.95, *, cov: covariance.Kind = "model", groups: Any = None) -> "pd.DataFrame":
        """A pandas data frame of the coefficients with, unless they are penalised, their tests and intervals."""
        import pandas as pd

        return pd.DataFrame(summary.coefficient_columns(self.estimate, level, cov, groups), index=self.names)

    def summary(self, level: float = 0.95, *, cov: covariance.Kind = "model", groups: Any = None) -> summary.Summary:
        """The model, its coefficients and its fit as text, which a notebook shows as tables."""
        return summary.summary(self.estimate, level, cov, groups)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, without its training rows. `symglm.load` reads it."""
        files.write(self.estimate, path)

    def __repr__(self) -> str:
        estimate, info = self.estimate, self.estimate.kernel.info
        formula = "" if estimate.formula is None else f"{estimate.formula!r}; "
        size = f"{len(estimate.solution.theta):,} coefficients, {estimate.n_obs:,} rows"
        return f"<Model {formula}{info['family']}, {info['link']}; {size}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # If the data have changed, the copy still predicts, and says what it lacks when asked for it.
        with suppress(DataError):
            statistics.complete(self.estimate)
        options = replace(self.estimate.options, on_step=None, start=None)
        known = files.portable_statistics(self.estimate)
        return Model, (replace(self.estimate, options=options, design=None, with_extra=None, known=known),)


def load(path: str | PathLike[str], *, functions: Mapping[str, Callable[..., Any]] | None = None) -> Model:
    """Read a file that `Model.save` wrote. No code in it is run, so any `functions` of the fit are passed again."""
    return Model(files.read(path, functions))
