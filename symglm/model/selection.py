"""A path of penalties, and choosing among them by cross-validation."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symglm import tables
from symglm.design.block import Block, Design
from symglm.design.memory import MemoryDesign
from symglm.design.threads import limit
from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array
from symglm.kernels.loading import kernel_for
from symglm.model import rowwise
from symglm.model.fitting import FamilyLike, Link, model_of
from symglm.model.model import Model
from symglm.model.options import COUNT, FLAG, require, solver_options, thread_count
from symglm.train.path import Path, path_of
from symglm.train.problem import Options, Solution
from symglm.train.sums import weighted

_ARRAY_KEYWORDS = ("weights", "offset", "fixed", "intercept")
_TABLE_KEYWORDS = ("weights", "offset", "fixed", "formulas", "missing", "functions", "read_options")
# No ridge penalty makes the coefficients zero, so its path starts where one with this much lasso in it would.
_LEAST_L1_RATIO = 1e-3


@dataclass(frozen=True, repr=False)
class PenaltyPath:
    """A model for each of `alphas`, from the strongest penalty to the weakest."""

    alphas: Array
    models: tuple[Model, ...]

    @property
    def names(self) -> list[str]:
        """The coefficients' names."""
        return self.models[0].names

    @property
    def coef(self) -> Array:
        """The coefficients, with a row for each alpha."""
        return np.array([model.coef for model in self.models])

    def __repr__(self) -> str:
        return f"<PenaltyPath of {len(self.alphas)} alphas, from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}>"


@dataclass(frozen=True, repr=False)
class CrossValidation(PenaltyPath):
    """A path fitted to all rows, with each alpha's mean `deviance` on held-out rows and its standard error `se`."""

    deviance: Array
    se: Array

    @property
    def model(self) -> Model:
        """The model with the least held-out deviance."""
        return self.models[self._best]

    @property
    def alpha(self) -> float:
        """The penalty of `model`."""
        return float(self.alphas[self._best])

    @property
    def model_1se(self) -> Model:
        """The most penalised model whose held-out deviance is within one standard error of the least."""
        return self.models[int(np.argmax(self.deviance <= self.deviance[self._best] + self.se[self._best]))]

    @property
    def alpha_1se(self) -> float:
        """The penalty of `model_1se`."""
        return self.model_1se.estimate.options.alpha

    @property
    def _best(self) -> int:
        return int(self.deviance.argmin())

    def __repr__(self) -> str:
        return f"<CrossValidation of {len(self.alphas)} alphas: alpha={self.alpha:.4g}, alpha_1se={self.alpha_1se:.4g}>"


def penalty_path(
    X: Any, y: Any, /, family: FamilyLike = "gaussian", link: Link = None, *, alphas: Any = 100, **keywords: Any
) -> PenaltyPath:
    """Fit a sequence of penalties, each from the solution of the one before.

    It takes `X, y` and the keywords of `fit`, or `formula, data` and those of `glm`. `l1_ratio` defaults to 1, the
    lasso. `alphas` is a list of them, or how many to space evenly on a log scale, down from the least that selects no
    column.
    """
    problem = _Problem.read(X, y, family, link, keywords)
    with limit(problem.threads):
        return problem.path(alphas)


def cross_validate(
    X: Any,
    y: Any,
    /,
    family: FamilyLike = "gaussian",
    link: Link = None,
    *,
    alphas: Any = 100,
    folds: Any = 5,
    **keywords: Any,
) -> CrossValidation:
    """Fit the path of `penalty_path`, and choose `alpha` by the deviance of held-out rows.

    `folds` is how many to draw, with `seed` and keeping the classes' shares, or a label for each row, or the name of a
    column of such labels.
    """
    problem = _Problem.read(X, y, family, link, keywords)
    design = problem.encoded.design
    if not isinstance(design, MemoryDesign):
        raise SymglmError(
            "Cross-validation fits a path for each fold, which needs the rows in memory. "
            "Pass a table or an array, or use penalty_path and judge its models on other data."
        )
    codes = _fold_codes(problem, design.whole, folds)
    with limit(problem.threads):
        path = problem.path(alphas)
        scores = [_held_out(problem, design, codes, fold, path.alphas) for fold in range(codes.max() + 1)]
    sizes, means = np.array([size for size, _ in scores]), np.array([mean for _, mean in scores])
    deviance = np.average(means, axis=0, weights=sizes)
    if not np.isfinite(deviance).any():
        raise DataError("At every alpha, some held-out row is outside the link's domain. Use the default link.")
    with np.errstate(all="ignore"):
        se = np.sqrt(np.average((means - deviance) ** 2, axis=0, weights=sizes) / (len(sizes) - 1))
    return CrossValidation(path.alphas, path.models, deviance, se)


@dataclass(frozen=True)
class _Problem:
    encoded: tables.Encoded
    options: Options
    formula: str | None
    threads: int | None

    @classmethod
    def read(cls, first: Any, second: Any, family: FamilyLike, link: Link, keywords: dict[str, Any]) -> "_Problem":
        formula = first if isinstance(first, str) else None
        about_data = _ARRAY_KEYWORDS if formula is None else _TABLE_KEYWORDS
        sides = {name: keywords.pop(name) for name in about_data if name in keywords}
        require("intercept", sides.get("intercept", True), FLAG)
        threads = thread_count(keywords.pop("threads", None))
        options = solver_options({"l1_ratio": 1.0, **keywords})
        if options.alpha or options.firth:
            raise SymglmError("A path takes neither alpha nor firth. Pass its penalties as alphas=[...].")
        with limit(threads):
            encode: Any = tables.encode_arrays if formula is None else tables.encode_table
            return cls(encode(first, second, kernel_for(family, link), **sides), options, formula, threads)

    def path(self, wanted: Any) -> PenaltyPath:
        path = self.on(self.encoded.design)
        alphas = self._alphas(wanted, path)
        models = (
            model_of(self.encoded, solution, replace(self.options, alpha=alpha), self.formula, self.threads)
            for alpha, solution in zip(alphas.tolist(), path.solutions(alphas), strict=True)
        )
        return PenaltyPath(alphas, tuple(models))

    def on(self, design: Design) -> Path:
        return path_of(design, self.encoded.kernel, self.options)

    def _alphas(self, wanted: Any, path: Path) -> Array:
        if np.ndim(wanted) == 1 and len(wanted):
            return np.unique([solver_options({"alpha": alpha}).alpha for alpha in wanted])[::-1]
        require("alphas", wanted, (COUNT[0], "a positive integer, or a list of penalties"))
        design, lasso = path.design, path.largest_alpha()
        if not lasso > 0:
            raise DataError("No column bears on the response, so no penalty would change the fit.")
        span = 1e-4 if design.n_obs > sum(design.layout.widths) else 1e-2
        return np.geomspace(lasso / max(self.options.l1_ratio, _LEAST_L1_RATIO), lasso * span, wanted)


def _fold_codes(problem: _Problem, block: Block, folds: Any) -> NDArray[np.intp]:
    """Each row's fold, from 0; −1 for a row of weight zero."""
    counted = np.arange(len(block)) if block.weights is None else np.flatnonzero(block.weights)
    codes = np.full(len(block), -1)
    if isinstance(folds, str) or np.ndim(folds):
        (labelled,) = problem.encoded.with_extra({"folds": folds}).sum(_fold_labels)
        codes[counted] = np.unique(np.concatenate(labelled), return_inverse=True)[1]
    else:
        require("folds", folds, (lambda count: COUNT[0](count) and count <= len(counted), "at most the number of rows"))
        order = np.random.default_rng(problem.options.seed).permutation(counted)
        if problem.encoded.kernel.info["response"] in ("binary", "one_hot"):
            y = rowwise.response(block)
            order = order[np.argsort((y if y.ndim == 1 else y.argmax(axis=0))[order], kind="stable")]
        codes[order] = np.arange(len(order)) % folds
    if codes.max() < 1:
        raise SymglmError("Cross-validation needs at least 2 folds.")
    return codes


def _fold_labels(block: Block) -> tuple[list[NDArray[Any]]]:
    rowwise.require_labels(block, "folds")
    return ([block.extra["folds"]],)


def _held_out(
    problem: _Problem, design: MemoryDesign, codes: NDArray[np.intp], fold: int, alphas: Array
) -> tuple[float, Array]:
    """The fold's weight, and its mean deviance under each penalty fitted to the other folds."""
    others = MemoryDesign(design.whole.take(np.flatnonzero((codes != fold) & (codes >= 0))), design.layout)
    held = MemoryDesign(design.whole.take(np.flatnonzero(codes == fold)), design.layout)
    try:
        totals = [held.sum(partial(_score, solution))[0] for solution in problem.on(others).solutions(alphas)]
    except SymglmError as error:
        raise type(error)(f"With fold {fold} held out: {error}") from error
    return held.total_weight, np.array(totals) / held.total_weight


def _score(solution: Solution, block: Block) -> tuple[float]:
    kernel, z = solution.kernel, block.predictors(solution.theta)
    if not rowwise.in_domain(kernel, block, z).all():
        return (np.inf,)
    # Deviances at different values of an estimated constant are not comparable.
    measure = rowwise.twice_loss if solution.estimated else rowwise.deviance
    with np.errstate(over="ignore"):
        return (float(np.nan_to_num(weighted(block, measure(kernel, block, z)).sum(), nan=np.inf, posinf=np.inf)),)
