"""The command that fits a model to files."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import symglm
from symglm.cli.exits import UsageError
from symglm.cli.flags import AsJson, options_in
from symglm.cli.groups import DataArgument, FormulaArgument, ModelFlags, ReadFlags, Typed, given
from symglm.cli.outputs import require_writable
from symglm.cli.terminal import answer, progress

if TYPE_CHECKING:
    from symglm.model import Model

_solver = options_in("Penalty and solver")
_errors = options_in("Standard errors")
_STATISTICS = ("n_obs", "n_dropped", "df_resid", "deviance", "null_deviance", "dispersion")
_OF_LIKELIHOOD = ("loglik", "aic", "bic")


@dataclass(frozen=True)
class Solver:
    """The options that `glm` hands to the solver."""

    alpha: Annotated[float | None, _solver("The strength of an elastic-net penalty.", "X")] = None
    l1_ratio: Annotated[float | None, _solver("From 0 (ridge, the default) to 1 (lasso).", "X")] = None
    firth: Annotated[bool, _solver("Firth's correction, for separated data.", None, "--firth")] = False
    solver: Annotated[Literal["newton", "gd", "sgd"], _solver("Newton's method, or gradient descent.")] = "newton"
    tolerance: Annotated[float | None, _solver("How near the optimum to stop, in standard errors.", "X")] = None
    max_iter: Annotated[int | None, _solver("The most iterations.", "N")] = None
    learning_rate: Annotated[float | None, _solver("A fixed step for gd or sgd.", "X")] = None
    batch_size: Annotated[int | None, _solver("The rows in each step of sgd.", "N")] = None
    seed: Annotated[int | None, _solver("The seed of sgd.", "N")] = None


@dataclass(frozen=True)
class Errors:
    """How the printed standard errors and intervals are computed."""

    robust: Annotated[Literal["HC0", "HC1", "HC2", "HC3"] | None, _errors("Use a sandwich covariance.")] = None
    cluster: Annotated[str | None, _errors("Use a sandwich covariance, clustered by this column.", "COLUMN")] = None
    level: Annotated[float, _errors("The intervals' confidence level.", "X")] = 0.95

    def keywords(self) -> dict[str, Any]:
        """The keywords of `Model.summary`."""
        from symglm.model.options import FRACTION, require

        require("level", self.level, FRACTION)
        if self.robust and self.cluster:
            raise UsageError("--robust and --cluster are two different covariances. Use one of them.")
        return {
            "level": self.level,
            "cov": "cluster" if self.cluster else self.robust or "model",
            "groups": self.cluster,
        }


def fit(
    data: DataArgument,
    formula: FormulaArgument,
    flags: ModelFlags,
    errors: Errors,
    solver: Solver,
    reading: ReadFlags,
    typed: Typed,
    out: Annotated[str | None, typer.Option("--out", "-o", metavar="FILE", help="Save the model, as JSON.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a model to CSV or Parquet files, and print its summary."""
    require_writable(out, flags.family, data=data)
    inference = errors.keywords()
    if solver.alpha and inference["cov"] != "model":
        raise UsageError("A penalised fit has no valid standard errors. Leave out --alpha, or --robust and --cluster.")
    if solver.l1_ratio is not None and solver.alpha is None:
        raise UsageError("--l1-ratio only mixes the penalty. Give its strength too, with --alpha.")
    with progress("Fitting"):
        model = symglm.glm(formula, data, read_options=given(reading), **flags.keywords(typed), **given(solver))
        content = _content(model, inference) if as_json else None
        text = "" if as_json else str(model.summary(**inference))
        if out is not None:
            model.save(out)
    if out is not None:
        caveat = ", with its own covariance and not the sandwich" * (inference["cov"] != "model")
        text = f"{text}\n\nSaved the model to {out}{caveat}."
    answer(as_json, content, text)


def _content(model: "Model", inference: dict[str, Any]) -> dict[str, Any]:
    info = model.estimate.kernel.info
    table = model.coef_table(**inference).rename(columns={"z": "statistic", "t": "statistic"})
    return {
        "family": info["family"],
        "link": info["link"],
        "formula": model.estimate.formula,
        "classes": model.classes,
        "fixed": model.fixed,
        "coefficients": table.reset_index(names="name").to_dict("records"),
        "aliased": model.aliased,
        "covariance": inference["cov"],
        "level": inference["level"],
        **{name: getattr(model, name) for name in _STATISTICS},
        **{name: getattr(model, name) if info["has_density"] else None for name in _OF_LIKELIHOOD},
        "iterations": len(model.history) - 1,
        "stop_reason": model.stop_reason,
    }
