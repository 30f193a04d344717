"""The groups of flags that commands share."""

import os
import re
from dataclasses import asdict, dataclass, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import symglm
from symglm.cli.exits import UsageError
from symglm.cli.flags import Words, constants_of, link_of, named, offset_of, options_in, split
from symglm.tables.options import ReadOptions

if TYPE_CHECKING:
    from symglm.families import Family

_FAMILY = "A built-in family's name, a TOML family file, or a density in y (with --support and --param)."
_LINK = "canonical, a name such as log, or an expression in mu. For each parameter: --link mu=log --link sigma=log."


def _formula(last: str) -> str:
    """Python's `glm` takes the formula first, and a shell splits one that lacks its quotes."""
    if "~" not in last:
        raise UsageError('The data come first, and then the formula in quotes: data.csv "y ~ x + z".')
    return last


FamilyArgument = Annotated[str, typer.Argument(metavar="FAMILY", help=_FAMILY)]
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="A file that `symglm fit --out` wrote.")]
DataArgument = Annotated[list[str], typer.Argument(metavar="DATA", help="CSV or Parquet files, folders or globs.")]
FormulaArgument = Annotated[
    str, typer.Argument(metavar="FORMULA", callback=_formula, is_eager=True, help='Such as "claims ~ age + region".')
]
LinkOption = Annotated[Words, typer.Option(help=_LINK, metavar="LINK")]

_typed = options_in("A typed density")
_model = options_in("The model")
_reading = options_in("Reading files")


@dataclass(frozen=True)
class Typed:
    """What turns a density on the command line into a family."""

    support: Annotated[str | None, _typed('The set of y, such as "(0, oo)" or "{0, 1, ...}".', "SET")] = None
    param: Annotated[Words, _typed('A parameter and its interval: "lam=(0, oo)". Repeat for each.', "NAME=SET")] = None
    normalize: Annotated[bool, _typed("It is a kernel: find its normaliser.", None, "--normalize")] = False
    likelihood: Annotated[bool, _typed("It need not be an exponential family.", None, "--likelihood")] = False
    name: Annotated[str | None, _typed("What to call the family.", "TEXT")] = None

    def family(self, source: str, constants: Words) -> "str | Family":
        """A name or a path as it is, since fitting a built-in family needs no SymPy; a density, derived."""
        if self == Typed() and not constants:
            if re.search(r"[*^(]", source) and not source.endswith(".toml") and not os.path.isfile(source):
                raise UsageError('A typed density needs its sets, as in --support "(0, oo)" --param "lam=(0, oo)".')
            return source
        if source.endswith(".toml") or re.fullmatch(r"\w+", source):
            raise UsageError(f"The family {source!r} has its own definition. Leave out the flags of a typed density.")
        if self.support is None or not self.param:
            raise UsageError('A typed density needs both --support and --param, as in --param "lam=(0, oo)".')
        if self.likelihood and self.normalize:
            raise UsageError("--likelihood takes a density that is normalised, so leave out --normalize.")
        sets = named("--param", self.param, '"lam=(0, oo)"'), named("--fixed", constants, '"n={1, 2, ...}"')
        if self.likelihood:
            return symglm.likelihood(source, self.support, *sets, name=self.name or "custom")
        return symglm.derive(source, self.support, *sets, normalize=self.normalize, name=self.name or "custom")

    def with_values(self, source: str, fixed: Words) -> tuple["str | Family", dict[str, float | str] | None]:
        """The family and its constants' values, where --fixed both declares sets and gives values."""
        sets = [word for word in fixed or () if self.support and split(word)[1].startswith(("(", "[", "{"))]
        values = constants_of([word for word in fixed or () if word not in sets])
        return self.family(source, sets), values


DeclaredConstants = Annotated[Words, _typed('A constant and its set: "n={1, 2, ...}". Repeat for each.', "NAME=SET")]


@dataclass(frozen=True)
class ModelFlags:
    """What a fit and a penalty path both take."""

    family: Annotated[str, _model(_FAMILY, "FAMILY", "--family", "-f")] = "gaussian"
    link: Annotated[Words, _model(_LINK, "LINK")] = None
    weights: Annotated[str | None, _model("The column of prior weights.", "COLUMN")] = None
    offset: Annotated[
        Words, _model("A column added to the predictor. For a computed one, put offset(log(t)) in FORMULA.", "COLUMN")
    ] = None
    fixed: Annotated[
        Words, _model("A constant's number or column: n=10, n=trials. A typed density needs its set too.", "NAME=VALUE")
    ] = None
    further: Annotated[Words, _model('The terms of a further parameter: "sigma ~ age".', "FORMULA", "--formula")] = None
    missing: Annotated[Literal["error", "drop"], _model("What becomes of a row with a missing value.")] = "error"
    threads: Annotated[int | None, _model("How many threads to use; by default, one for each CPU.", "N")] = None

    def keywords(self, typed: Typed) -> dict[str, Any]:
        """The keywords of `glm`."""
        formulas: dict[str, str] = {}
        for word in self.further or ():
            name, tilde, terms = (part.strip() for part in word.partition("~"))
            if not (name and tilde) or name in formulas:
                raise UsageError(f'--formula takes each parameter once, as in --formula "sigma ~ age", not {word!r}.')
            formulas[name] = f"~ {terms}"
        link, offset = link_of(self.link), offset_of(self.offset)
        family, fixed = typed.with_values(self.family, self.fixed)
        given = {"family": family, "link": link, "offset": offset, "fixed": fixed, "formulas": formulas}
        return given | {"weights": self.weights, "missing": self.missing, "threads": self.threads}


def _read_flag(option: Any) -> tuple[str, Any, None]:
    repeats = option.default == ()
    help = option.metadata["help"] + " Repeat for each." * repeats
    return option.name, Annotated[Words if repeats else option.type, _reading(help, "TEXT" if repeats else None)], None


ReadFlags: Any = make_dataclass("ReadFlags", map(_read_flag, fields(ReadOptions)), frozen=True)


def given(group: Any) -> dict[str, Any]:
    """The flags of a group that were passed, as keywords."""
    return {name: value for name, value in asdict(group).items() if value is not None}
