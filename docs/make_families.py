"""Write families.md, the table of the built-in families, from their derivations: `python docs/make_families.py`."""

from collections.abc import Iterable
from pathlib import Path

import sympy as sp

import symglm
from symglm.definition import builtin_names
from symglm.families import Family
from symglm.symbolic.parse import to_text

PAGE = Path(__file__).with_name("families.md")
INTRODUCTION = """# Built-in families

<!-- Written by docs/make_families.py. Do not edit. -->

Each family is entered as a density or a variance function, and the rest of this page is derived from that. Pass its
name as `family=`; `symglm.family(name).explain()` shows the steps."""


def code(parts: Iterable[sp.Basic | str]) -> str:
    """Expressions as code in a table's cell."""
    return ", ".join(f"`{part if isinstance(part, str) else to_text(part)}`".replace("|", r"\|") for part in parts)


def table(heading: str, note: str, columns: list[str], rows: Iterable[list[str]]) -> str:
    """A section that holds one table."""
    lines = [columns, ["---"] * len(columns), *rows]
    return f"## {heading}\n\n{note}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def entered(family: Family) -> list[str]:
    """The row of what was typed."""
    given = family.definition
    declared = [code(f"{name} in {values}" for name, values in pairs) for pairs in (given.params, given.fixed)]
    formula = ("variance " if given.kind == "variance" else "") + code([given.expression])
    return [code([family.name]), given.description, formula, code([given.support]), *declared]


def derived(family: Family) -> list[str]:
    """The row of the exponential-family form."""
    base = "unavailable" if family.b is None else code([family.b])
    return [code([family.name]), code(family.eta), code(family.T), code([family.a]), base]


def shown(family: Family) -> list[str]:
    """The row of what `verify()` found."""
    checks = family.verify().checks
    statuses = [checks[name].status for name in ("normalization", "mean", "variance", "convexity")]
    notes = [f"by {checks['normalization'].technique}"] if checks["normalization"].technique else []
    if "variance_function" in checks:
        notes.append(f"{checks['variance_function'].statement}: {checks['variance_function'].status}")
    if family.form.density.classes:
        written_out, beyond, *_ = checks["normalization"].detail.split(". ")
        notes = [f"{' '.join(notes)} {written_out.removeprefix('Proved symbolically ')}. {beyond}"]
    return [code([family.name]), *statuses, ", ".join(notes)]


def page() -> str:
    """The whole text."""
    families = [symglm.family(name) for name in builtin_names()]
    sections = [
        table(
            "As entered",
            "`K` is the number of classes, and `k` runs over them.",
            ["Family", "Meaning", "Density", "Support", "Parameters", "Constants"],
            map(entered, families),
        ),
        table(
            "Exponential-family forms",
            "The density is b(y) exp(η·T(y) − a(η)). The general likelihoods have no such form.",
            ["Family", "η", "T(y)", "a(η)", "b(y)"],
            (derived(family) for family in families if family.form.natural),
        ),
        table(
            "Proof status",
            "[Verification](verification.md) says what each check and each status means.",
            ["Family", "Normalization", "Mean", "Variance", "Convexity", "Notes"],
            map(shown, families),
        ),
    ]
    return "\n\n".join([INTRODUCTION, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
