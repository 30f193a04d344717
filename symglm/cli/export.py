"""The command that turns a saved model into code."""

from typing import Annotated

import typer

import symglm
from symglm.cli.flags import AsJson
from symglm.cli.groups import ModelArgument
from symglm.cli.outputs import require_writable
from symglm.cli.terminal import answer


def export(
    model: ModelArgument,
    out: Annotated[str, typer.Option("--out", "-o", metavar="FILE", help="The Python module to write.")],
    as_json: AsJson = False,
) -> None:
    """Write a saved model as a standalone scoring module."""
    from symglm.export import scorer

    require_writable(out, model)
    scorer(symglm.load(model), out)
    answer(as_json, {"out": out}, f"Wrote {out}.")
