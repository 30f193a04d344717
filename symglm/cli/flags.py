"""Flags that come in groups, and the NAME=VALUE words that several of them take."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, get_origin

import typer

from symglm.cli.exits import UsageError
from symglm.tables.columns import NUMBER

Words = list[str] | None
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]

_NAMED = re.compile(r"\s*(`[^`]+`|[^=`]+?)\s*=(?!=)\s*(.*?)\s*", re.DOTALL)
_NUMBER = re.compile(NUMBER)


def options_in(panel: str) -> Callable[..., Any]:
    """What declares the flags that --help lists under this heading."""

    def option(help: str, metavar: str | None = None, *names: str) -> Any:
        return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel)

    return option


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: a parameter whose type is a dataclass becomes a flag for each field."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in declared if _is_group(p.annotation)}

    @wraps(command)
    def flat(**values: Any) -> None:
        made = {name: group(**{f.name: values.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**values, **made)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [p.replace(kind=keyword) for p in declared if p.name not in groups]
    for field in (field for group in groups.values() for field in fields(group)):
        default = inspect.Parameter.empty if field.default is MISSING else field.default
        parameters.append(inspect.Parameter(field.name, keyword, default=default, annotation=field.type))
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def _is_group(annotation: Any) -> bool:
    return get_origin(annotation) is None and is_dataclass(annotation)


def split(word: str) -> tuple[str | None, str]:
    """The name in NAME=VALUE, if there is one, and the value."""
    found = _NAMED.fullmatch(word)
    return (found[1].strip("`"), found[2]) if found else (None, word.strip())


def named(flag: str, words: Iterable[str] | None, example: str) -> dict[str, str]:
    """The values of a repeated flag, by name."""
    values: dict[str, str] = {}
    for word in words or ():
        name, value = split(word)
        if name is None or not value:
            raise UsageError(f"{flag} takes a name and a value, as in {flag} {example}, not {word!r}.")
        if name in values:
            raise UsageError(f"{flag} gives {name} twice.")
        values[name] = value
    return values


def number_or_column(word: str) -> float | str:
    """Backticks make a column of a name that looks like a number."""
    return float(word) if _NUMBER.fullmatch(word) else word.strip("`")


def number(flag: str, word: str) -> float:
    """The word, which must be a number."""
    if not _NUMBER.fullmatch(word.strip()):
        raise UsageError(f"{flag} takes a number here, not {word!r}.")
    return float(word)


def link_of(words: Words) -> str | dict[str, str] | None:
    """One link for the mean, or a link for each of some parameters."""
    if words and len(words) == 1 and split(words[0])[0] is None:
        return words[0]
    return named("--link", words, "mu=log --link sigma=log") or None


def offset_of(words: Words) -> Any:
    """One offset, a column for each class of a vector response, or offsets by parameter."""
    if not words:
        return None
    if all(split(word)[0] is None for word in words):
        return number_or_column(words[0]) if len(words) == 1 else [word.strip("`") for word in words]
    return {name: number_or_column(value) for name, value in named("--offset", words, "mu=log_exposure").items()}


def constants_of(words: Words) -> dict[str, float | str] | None:
    """The values of a family's constants, each a number or a column."""
    return {name: number_or_column(value) for name, value in named("--fixed", words, "n=10").items()} or None
