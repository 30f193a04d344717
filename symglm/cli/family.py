"""The commands about a family: derive, verify, generate, check and families."""

import textwrap
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import typer

import symglm
from symglm import definition
from symglm.cli.exits import Exit, UsageError
from symglm.cli.flags import AsJson, Words, link_of, named, options_in
from symglm.cli.groups import DeclaredConstants, FamilyArgument, LinkOption, Typed
from symglm.cli.outputs import require_writable
from symglm.cli.terminal import answer, emit, progress

_own = options_in("Hand-written functions (with --support and --fixed, unless --family is given)")


def derive(
    family: FamilyArgument,
    typed: Typed,
    fixed: DeclaredConstants = None,
    steps: Annotated[bool, typer.Option("--steps", help="Show each step of the derivation.")] = False,
    format: Annotated[Literal["text", "markdown", "latex"], typer.Option(help="How to write the steps.")] = "text",
    as_json: AsJson = False,
) -> None:
    """Find a density's exponential-family form."""
    from symglm.symbolic.parse import to_text

    with progress("Deriving"):
        found = symglm.family(typed.family(family, fixed))
        text = found.explain(format) if steps or format != "text" else str(found)
        record = found.to_record()
        if as_json and found.form.natural is not None:
            record["natural"]["mean"] = [to_text(entry) for entry in found.mean]
            record["natural"]["variance"] = [[to_text(entry) for entry in row] for row in found.variance.tolist()]
    answer(as_json, record, text)


def verify(family: FamilyArgument, typed: Typed, fixed: DeclaredConstants = None, as_json: AsJson = False) -> None:
    """Prove that a density sums to 1 and has the derived moments."""
    with progress("Verifying"):
        report = symglm.family(typed.family(family, fixed)).verify()
    _judge(report, as_json)


def generate(
    family: FamilyArgument,
    typed: Typed,
    fixed: DeclaredConstants = None,
    out: Annotated[
        str | None, typer.Option("--out", "-o", metavar="FILE", help="The module; standard output by default.")
    ] = None,
    link: LinkOption = None,
    as_json: AsJson = False,
) -> None:
    """Write a family's loss, gradient and Hessian as a NumPy module."""
    from symglm import atomic
    from symglm.kernels.loading import kernel_for

    require_writable(out, family)
    with progress("Generating"):
        kernel = kernel_for(typed.family(family, fixed), link_of(link))
    info, accuracy = kernel.info, kernel.module.ACCURACY
    content = {"family": info["family"], "link": info["link"], "accuracy": accuracy}
    if out is not None:
        atomic.write_text(out, kernel.source)
        note = " Its docstring says where no accurate form was found." * bool(accuracy["failures"])
        answer(as_json, content | {"out": out}, f"Wrote {out}: {info['family']}, with {info['link']}.{note}")
    elif as_json:
        answer(as_json, content | {"source": kernel.source}, None)
    else:
        emit(kernel.source.encode())


@dataclass(frozen=True)
class Handwritten:
    """What a user says about a Python file of their own."""

    family: Annotated[str | None, _own("The family that the functions are for.", "FAMILY")] = None
    domain: Annotated[Words, _own("The set of the linear predictor. Repeat for several.", "SET")] = None
    convex: Annotated[bool | None, _own("Whether the loss is claimed to be convex.")] = None


@dataclass(frozen=True)
class Trials:
    """Which properties to test, and on what."""

    only: Annotated[Words, typer.Option(metavar="PROPERTY", help="Test just this one. Repeat for each.")] = None
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the examples.")] = 0
    examples: Annotated[int | None, typer.Option(metavar="N", help="How many examples each property gets.")] = None


def check(
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="A family as for `symglm derive`, or a Python file, which is run.")
    ],
    trials: Trials,
    typed: Typed,
    own: Handwritten,
    fixed: DeclaredConstants = None,
    link: LinkOption = None,
    as_json: AsJson = False,
) -> None:
    """Property-test a family's code, or your own loss, gradient and Hessian."""
    keywords: dict[str, Any] = {"family": own.family, "domain": own.domain, "convex": own.convex}
    keywords |= {"only": trials.only, "examples": trials.examples, "link": link_of(link), "seed": trials.seed}
    with progress("Checking") as show:
        if not target.endswith(".py"):
            keywords["target"] = typed.family(target, fixed)
        elif typed == Typed(support=typed.support):
            keywords |= {"target": target, "support": typed.support}
            keywords["fixed"] = named("--fixed", fixed, '"n={1, 2, ...}"') or None
        else:
            raise UsageError("A Python file takes none of --param, --normalize, --likelihood and --name.")
        result = symglm.check(progress=show, **{name: value for name, value in keywords.items() if value is not None})
    checks = {
        name: replace(outcome, replay=outcome.replay and f"the same command, with --only {name}")
        for name, outcome in result.checks.items()
    }
    _judge(replace(result, checks=checks), as_json)


def families(as_json: AsJson = False) -> None:
    """List the built-in families."""
    entries = [definition.read(name) for name in definition.builtin_names()]
    width = max(len(entry.name) for entry in entries) + 2
    lines = []
    for entry in entries:
        sets = "; ".join(f"{name} in {values}" for name, values in (("y", entry.support), *entry.params))
        sets += "".join(f"; fixed {name} in {values}" for name, values in entry.fixed)
        for head, text in ((entry.name, entry.description), ("", sets)):
            lines += textwrap.wrap(text, 100, initial_indent=head.ljust(width), subsequent_indent=" " * width)
    answer(as_json, [entry.to_json() for entry in entries], "\n".join(lines))


def _judge(report: Any, as_json: bool) -> None:
    answer(as_json, report.to_json(), report)
    if not report.ok:
        raise typer.Exit(Exit.FAILED)
