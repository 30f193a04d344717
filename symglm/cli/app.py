"""The commands, put together."""

from collections.abc import Callable
from typing import Annotated

import typer

from symglm.cli import export, family, fit, plot, predict
from symglm.cli.flags import with_groups
from symglm.cli.terminal import say

_EXAMPLE = 'Example: symglm fit data.csv "claims ~ age + region" --family poisson --out model.json'
_CODES = (
    "Exit codes: 0 success; 1 verification or a check failed; 2 wrong usage; 3 a family, formula, option or model "
    "file was refused; 4 the data were refused; 5 no estimate; 6 a file or a library is not available."
)

app = typer.Typer(
    epilog=f"{_EXAMPLE}\n\n{_CODES}",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_plots = typer.Typer(help="Draw a family or a model.")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"symglm {version('symglm')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _symglm(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Write a density; get its exponential-family form, proved, and a fast GLM."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def _add(group: typer.Typer, *commands: Callable[..., None]) -> None:
    for command in commands:
        group.command()(with_groups(command))


_add(app, family.derive, family.verify, family.generate, family.check, family.families)
_add(app, fit.fit, predict.predict, export.export)
_add(_plots, plot.family, plot.coefficients, plot.effect, plot.residuals, plot.convergence, plot.path)
app.add_typer(_plots, name="plot")
