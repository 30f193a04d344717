"""From a user's arguments to a fitted model."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

from symglm import tables
from symglm.design.threads import limit
from symglm.kernels.loading import kernel_for
from symglm.model import rowwise, statistics
from symglm.model.estimate import Estimate, response_sum
from symglm.model.model import Model
from symglm.model.options import FLAG, SolverOptions, require, solver_options, thread_count
from symglm.train import solve
from symglm.train.problem import Options, Solution

if TYPE_CHECKING:
    from symglm.families import Family

FamilyLike: TypeAlias = "str | PathLike[str] | Family"
Link: TypeAlias = str | Mapping[str, str] | None


def fit(
    X: Any,
    y: Any,
    family: FamilyLike = "gaussian",
    link: Link = None,
    *,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    fixed: Mapping[str, Any] | None = None,
    threads: int | None = None,
    **options: Unpack[SolverOptions],
) -> Model:
    """Fit a model to a matrix and a response. Neither is copied or changed.

    Args:
        X: (rows, columns): an array of any real type, a numeric data frame, or a SciPy sparse or Dask array.
        y: A number or a class label for each row, or (rows, classes) for a vector response.
        family: A built-in family's name, the path of a family file, or a `Family`.
        link: "canonical", the name of a link, an expression, or {parameter: link}. The default cannot leave the domain.
        intercept: Whether to add an intercept, which is never penalised.
        weights: Prior weights, which multiply each row's log density.
        offset: A number, or one for each row, added to the linear predictor.
        fixed: The family's constants by name, each a number or a value for each row.
        threads: How many threads to use; by default, as many as the process has CPUs.
        **options: `alpha` and `l1_ratio` (an elastic-net penalty), `firth`, `solver` ("newton", "gd" or "sgd"),
            `start`, `tolerance`, `max_iter`, `learning_rate`, `batch_size`, `seed`, `shortcuts` and `on_step`.

    Raises:
        DataError: The data do not suit the model.
        SeparationError: There is no finite estimate.
        ConvergenceError: The solver stopped short of an interior optimum.
    """
    settings = solver_options(options)
    require("intercept", intercept, FLAG)
    with limit(thread_count(threads)):
        encoded = tables.encode_arrays(
            X, y, kernel_for(family, link), intercept=intercept, weights=weights, offset=offset, fixed=fixed
        )
        return model_of(encoded, solve(encoded.design, encoded.kernel, settings), settings, None, threads)


def glm(
    formula: str,
    data: Any,
    family: FamilyLike = "gaussian",
    link: Link = None,
    *,
    formulas: Mapping[str, str] | None = None,
    weights: Any = None,
    offset: Any = None,
    fixed: Mapping[str, Any] | None = None,
    missing: Literal["error", "drop"] = "error",
    functions: Mapping[str, Callable[..., Any]] | None = None,
    read_options: Mapping[str, Any] | None = None,
    threads: int | None = None,
    **options: Unpack[SolverOptions],
) -> Model:
    """Fit a model to a table by a formula, such as `"claims ~ age + region"`.

    It takes the arguments of `fit`. In `weights`, `offset` and `fixed`, a string names a column.

    Args:
        formula: The response and the first predictor's terms. `a + b + c ~ x` has a vector response.
        data: A pandas, Polars, Arrow or Dask table, a dict of columns, or the path of CSV or Parquet files.
        formulas: The terms of further parameters, as {"sigma": "~ z"}. One that is not listed gets an intercept.
        missing: Whether a row with a missing value is an error or is dropped.
        functions: Further functions that the formulas may call, by name.
        read_options: How to read the files, where that cannot be told from them.
    """
    settings = solver_options(options)
    with limit(thread_count(threads)):
        encoded = tables.encode_table(
            formula,
            data,
            kernel_for(family, link),
            formulas=formulas,
            weights=weights,
            offset=offset,
            fixed=fixed,
            missing=missing,
            functions=functions,
            read_options=read_options,
        )
        return model_of(encoded, solve(encoded.design, encoded.kernel, settings), settings, formula, threads)


def model_of(
    encoded: tables.Encoded, solution: Solution, options: Options, formula: str | None, threads: int | None
) -> Model:
    """The model of a solution to the encoded data."""
    design = encoded.design
    estimate = Estimate(
        solution=solution,
        layout=design.layout,
        coding=encoded.coding,
        options=options,
        formula=formula,
        given=encoded.given,
        given_dispersion=encoded.dispersion,
        n_obs=design.n_obs,
        n_dropped=encoded.n_dropped,
        threads=threads,
        design=design,
        with_extra=encoded.with_extra,
        response_sum=response_sum(design),
    )
    if rowwise.depends_on_dispersion(estimate.kernel, "row_mean"):
        statistics.dispersion(estimate)  # predictions must not depend on the training rows staying as they are
    return Model(estimate)
