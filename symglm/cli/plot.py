"""The commands that draw."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import symglm
from symglm import atomic
from symglm.cli.exits import UsageError
from symglm.cli.flags import AsJson, Words, constants_of, named, number, offset_of
from symglm.cli.groups import (
    DataArgument,
    FamilyArgument,
    FormulaArgument,
    ModelArgument,
    ModelFlags,
    ReadFlags,
    Typed,
    given,
)
from symglm.cli.outputs import require_writable
from symglm.cli.terminal import answer, progress

_FORMATS = (".png", ".svg", ".pdf")

Level = Annotated[float, typer.Option(metavar="X", help="The confidence level.")]
FittedData = Annotated[list[str], typer.Argument(metavar="DATA", help="The files that the model was fitted to.")]


@dataclass(frozen=True)
class Picture:
    """Where a figure goes."""

    out: Annotated[str, typer.Option("--out", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")]
    dpi: Annotated[int, typer.Option(metavar="N", min=30, max=1200, help="Dots per inch.")] = 150
    as_json: AsJson = False

    def save(self, draw: Callable[[Any], Any], source: str, data: Words = None) -> None:
        """`draw` is given the module `symglm.plots`. `source` and `data` are its inputs."""
        suffix = Path(self.out).suffix.lower()
        if suffix not in _FORMATS:
            raise UsageError(f"--out must end in .png, .svg or .pdf, which {self.out!r} does not.")
        require_writable(self.out, source, data=data or ())
        with progress("Plotting"), atomic.replacing(self.out) as scratch:
            from symglm import plots

            draw(plots).savefig(scratch, dpi=self.dpi, format=suffix[1:])
        answer(self.as_json, {"out": self.out}, f"Wrote {self.out}.")


def family(
    family: FamilyArgument,
    picture: Picture,
    typed: Typed,
    at: Annotated[Words, typer.Option(metavar="NAME=X,...", help="A parameter's values: lam=1,4,10.")] = None,
    fixed: Annotated[
        Words, typer.Option(metavar="NAME=X", help="A constant's value: n=10. A typed density needs its set too.")
    ] = None,
) -> None:
    """A family's density, a(eta), mean and variance."""
    listed = named("--at", at, "lam=1,4,10")
    values = {name: [number("--at", word) for word in words.split(",")] for name, words in listed.items()}

    def draw(plots: Any) -> Any:
        chosen, constants = typed.with_values(family, fixed)
        return plots.family(chosen, at=values, fixed=constants)

    picture.save(draw, family)


def coefficients(
    model: ModelArgument,
    picture: Picture,
    level: Level = 0.95,
    term: Annotated[Words, typer.Option(metavar="NAME", help="Show this term or coefficient. Repeat for each.")] = None,
) -> None:
    """The coefficients, with their intervals."""
    picture.save(lambda plots: plots.coefficients(symglm.load(model), level, names=term), model)


def effect(
    model: ModelArgument,
    column: Annotated[str, typer.Argument(metavar="COLUMN", help="The column of the data to vary.")],
    picture: Picture,
    reading: ReadFlags,
    data: Annotated[
        Words, typer.Argument(metavar="DATA", help="Files that give the numeric columns' ranges and medians.")
    ] = None,
    at: Annotated[
        Words, typer.Option(metavar="COLUMN=VALUE", help="Hold a column at a value. Repeat for each.")
    ] = None,
    offset: Annotated[Words, typer.Option(metavar="X", help="In place of the fit's offsets; 0 for none.")] = None,
    fixed: Annotated[Words, typer.Option(metavar="NAME=X", help="In place of a constant of the fit: n=1.")] = None,
    level: Level = 0.95,
) -> None:
    """The fitted mean along one column, with its confidence band."""
    about = {"data": data, "read_options": given(reading), "offset": offset_of(offset), "fixed": constants_of(fixed)}
    held = named("--at", at, "region=north")
    picture.save(lambda plots: plots.effect(symglm.load(model), column, level, at=held, **about), model, data)


def residuals(
    model: ModelArgument,
    data: FittedData,
    picture: Picture,
    reading: ReadFlags,
    kind: Annotated[
        Literal["quantile", "deviance", "pearson"] | None, typer.Option(help="By default quantile, where there is one.")
    ] = None,
) -> None:
    """Residual diagnostics."""
    about = {"data": data, "read_options": given(reading)}
    picture.save(lambda plots: plots.residuals(symglm.load(model), kind, **about), model, data)


def convergence(
    model: ModelArgument,
    data: FittedData,
    picture: Picture,
    reading: ReadFlags,
    learning_rate: Annotated[float | None, typer.Option(metavar="X", help="A fixed step for gradient descent.")] = None,
    max_iter: Annotated[int, typer.Option(metavar="N", help="The most iterations to draw.")] = 100,
) -> None:
    """Newton's method against gradient descent."""
    about = {"data": data, "read_options": given(reading), "learning_rate": learning_rate, "max_iter": max_iter}
    picture.save(lambda plots: plots.convergence(symglm.load(model), **about), model, data)


def path(
    data: DataArgument,
    formula: FormulaArgument,
    picture: Picture,
    flags: ModelFlags,
    reading: ReadFlags,
    typed: Typed,
    l1_ratio: Annotated[float, typer.Option(metavar="X", help="From 0 (ridge) to 1 (lasso).")] = 1.0,
    alphas: Annotated[int, typer.Option(metavar="N", help="How many penalties to fit.")] = 50,
    folds: Annotated[int | None, typer.Option(metavar="N", help="Cross-validate, with this many folds.")] = None,
) -> None:
    """The coefficients along a path of penalties."""

    def draw(plots: Any) -> Any:
        keywords = flags.keywords(typed)
        keywords.update(l1_ratio=l1_ratio, alphas=alphas, read_options=given(reading))
        if folds is None:
            return plots.path(symglm.penalty_path(formula, data, **keywords))
        return plots.path(symglm.cross_validate(formula, data, folds=folds, **keywords))

    picture.save(draw, flags.family, data)
