"""From a user's arguments to a fitted model."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from symglm import tables
from symglm.design.block import Design
from symglm.errors import SymglmError
from symglm.kernels.loading import kernel_for
from symglm.model.estimate import Estimate, thread_limit
from symglm.model.model import Model
from symglm.model.options import COUNT, FLAG, SolverOptions, require, solver_options
from symglm.train import solve
from symglm.train.problem import Options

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
    """Fit a model to a matrix `X` (dense, SciPy sparse or Dask) and a response `y`."""
    settings = solver_options(options)
    require("intercept", intercept, FLAG)
    if threads is not None:
        require("threads", threads, COUNT)
    with thread_limit(threads):
        encoded = tables.encode_arrays(
            X, y, kernel_for(family, link), intercept=bool(intercept), weights=weights, offset=offset, fixed=fixed
        )
        return Model(trained(encoded, settings, None, threads))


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
    missing: str = "error",
    functions: Mapping[str, Callable[..., Any]] | None = None,
    read_options: Mapping[str, Any] | None = None,
    threads: int | None = None,
    **options: Unpack[SolverOptions],
) -> Model:
    """Fit a model to a table or to files."""
    settings = solver_options(options)
    if threads is not None:
        require("threads", threads, COUNT)
    with thread_limit(threads):
        encoded = tables.encode_table(
            formula, data, kernel_for(family, link), formulas=formulas, weights=weights, offset=offset, fixed=fixed,
            missing=missing, functions=functions, read_options=read_options, extra=None,
        )
        return Model(trained(encoded, settings, formula, threads))


def trained(encoded: "tables.Encoded", options: Options, formula: str | None, threads: int | None) -> Estimate:
    design = encoded.design
    solution = solve(design, encoded.kernel, options)
    return Estimate(
        solution, design.layout, encoded.coding, options, formula, encoded.given, encoded.dispersion, design.n_obs,
        encoded.n_dropped, threads, design,
    )
