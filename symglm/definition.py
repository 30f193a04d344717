"""A family as text: the content of a family file. Reading one needs no SymPy."""

import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from symglm.errors import ParseError, SymglmError

CATALOG = Path(__file__).with_name("catalog")
MAX_FILE_BYTES = 64_000

Kind = Literal["density", "likelihood", "variance", "a"]
Declarations = tuple[tuple[str, str], ...]

_SHARED_KEYS = ("name", "description", "support", "params", "fixed")
# The key that holds the expression says what kind of definition it is, and which further keys belong.
_OWN_KEYS: dict[Kind, tuple[str, ...]] = {"density": ("normalize",), "likelihood": (), "variance": (), "a": ("T", "b")}
_KEYS = (*_SHARED_KEYS, *_OWN_KEYS, *(key for keys in _OWN_KEYS.values() for key in keys))


@dataclass(frozen=True)
class Definition:
    """What a user wrote. `expression` is a density, a general likelihood, a variance function or a(η), by `kind`."""

    name: str
    kind: Kind
    expression: str
    support: str
    params: Declarations  # (name, set), in the order given
    fixed: Declarations = ()
    description: str = ""
    normalize: bool = False
    T: tuple[str, ...] = ()
    b: str = "1"

    def to_json(self) -> dict[str, Any]:
        """The keys and values of its family file. Declarations are lists of pairs, since their order matters."""
        own = {"normalize": self.normalize, "T": list(self.T), "b": self.b}
        return {
            "name": self.name,
            "description": self.description,
            self.kind: self.expression,
            "support": self.support,
            "params": [list(pair) for pair in self.params],
            "fixed": [list(pair) for pair in self.fixed],
            **{key: own[key] for key in _OWN_KEYS[self.kind]},
        }

    @classmethod
    def from_json(cls, content: Any) -> "Definition":
        """Check the keys and types of a family file's content, or of what `to_json` gave."""
        if not isinstance(content, Mapping):
            raise ParseError(f"A family's definition must be a table of keys, not {type(content).__name__}.")
        kind = _kind_of(content)
        if not isinstance(normalize := content.get("normalize", False), bool):
            raise ParseError(f"normalize must be true or false, without quotes; got {normalize!r}.")
        statistics = content.get("T", ["y"] if kind == "a" else [])
        statistics = statistics if isinstance(statistics, list | tuple) else [statistics]
        definition = cls(
            name=_text("name", content.get("name", "custom")),
            kind=kind,
            expression=_text(kind, content[kind]),
            support=_text("support", content.get("support")),
            params=_declarations("params", content.get("params", {})),
            fixed=_declarations("fixed", content.get("fixed", {})),
            description=_text("description", content.get("description", "")),
            normalize=normalize,
            T=tuple(_text("T", statistic) for statistic in statistics),
            b=_text("b", str(b) if isinstance(b := content.get("b", "1"), int | float) else b),
        )
        if not definition.params:
            raise ParseError('A family needs a parameter. Declare each with its set: params = {lam = "(0, oo)"}.')
        return definition


def builtin_names() -> tuple[str, ...]:
    """The names of the built-in families, sorted."""
    return tuple(sorted(path.stem for path in CATALOG.glob("*.toml")))


def read(source: str | os.PathLike[str]) -> Definition:
    """The definition of a built-in family, by name, or that in a TOML file."""
    path = _locate(source)
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ParseError(f"{path} is too large for a family file: the limit is {MAX_FILE_BYTES:,} bytes.")
    try:
        return Definition.from_json({"name": path.stem, **tomllib.loads(data.decode("utf-8-sig"))})
    except UnicodeDecodeError:
        raise ParseError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ParseError(f"{path} is not valid TOML: {error}{_advice(str(error), data.decode('utf-8-sig'))}") from None
    except ValueError as error:
        raise ParseError(f"{path}: {error}") from None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest of `choices`, after a space; empty if none is close."""
    by_lower = {choice.lower(): choice for choice in sorted(choices)}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def _advice(error: str, text: str) -> str:
    """The line at which TOML's parser stopped, and what to do about it. The cause is often a pasted look-alike."""
    line, column = (text.split("\n")[-1], len(text))
    if place := re.search(r"line (\d+), column (\d+)", error):
        line, column = text.split("\n")[int(place[1]) - 1].rstrip("\r"), int(place[2]) - 1
    shown, found = f": {line[:100]!r}.", line[column : column + 1]
    if found.isascii():
        return f'{shown} Write key = value, with each expression or set in quotes, as in support = "(0, oo)".'
    if found.isalpha():
        return f'{shown} A name with the letter {found} needs quotes, as in "{found}" = "(0, oo)".'
    remedy = "straight quotes" if found.isprintable() else "a plain space"
    return f"{shown} The character there is U+{ord(found):04X} {unicodedata.name(found, '')}: type {remedy} instead."


def _locate(source: str | os.PathLike[str]) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise SymglmError(f"Expected a family's name or the path of a TOML file, got {type(source).__name__}.")
    names = builtin_names()
    if source in names:
        return CATALOG / f"{source}.toml"
    if os.path.isfile(source):
        return Path(source)
    text = os.fspath(source)[:200]
    if not isinstance(source, str) or text.lower().endswith(".toml"):
        raise SymglmError(f"No such family file: {text} (looked for {os.path.abspath(text)}).")
    raise SymglmError(
        f"{text!r} is neither a built-in family nor a file.{suggestion(Path(source).stem, names)} "
        f"The built-in families are {', '.join(names)}."
    )


def _kind_of(content: Mapping[str, Any]) -> Kind:
    for key in content:
        if key not in _KEYS:
            raise ParseError(f"Unknown key {key!r}.{suggestion(str(key), _KEYS)} The keys are {', '.join(_KEYS)}.")
    for table in ("params", "fixed"):
        entries = content.get(table)
        for key in ("density", "likelihood", "support", "normalize", "description"):
            if isinstance(entries, Mapping) and key in entries:
                raise ParseError(
                    f"{key} stands under [{table}], which makes it a declaration. Move it above that line."
                )
    kinds = [kind for kind in _OWN_KEYS if kind in content]
    if len(kinds) != 1:
        raise ParseError(f"Give exactly one of the keys {', '.join(_OWN_KEYS)}; found {', '.join(kinds) or 'none'}.")
    for key in content:
        if key not in (*_SHARED_KEYS, kinds[0], *_OWN_KEYS[kinds[0]]):
            raise ParseError(f"The key {key} does not go with {kinds[0]}. Remove it.")
    return kinds[0]


def _text(key: str, value: Any) -> str:
    if value is None:
        raise ParseError(f"{key} is missing.")
    if not isinstance(value, str):
        raise ParseError(f"{key} must be text in quotes; got {value!r:.80}.")
    return value.strip()


def _declarations(key: str, entries: Any) -> Declarations:
    pairs = list(entries.items()) if isinstance(entries, Mapping) else entries
    if not isinstance(pairs, list | tuple) or not all(isinstance(p, list | tuple) and len(p) == 2 for p in pairs):
        raise ParseError(f'{key} must give each name a set, as in {{lam = "(0, oo)"}}; got {entries!r:.80}.')
    for name, values in pairs:
        if not isinstance(values, str):
            raise ParseError(
                f'{key} gives each name the set of its possible values, as text such as "(0, oo)"; {name} has '
                f"{values!r:.80}. A constant gets its value when fitting."
            )
    return tuple((_text(f"A name in {key}", name), values.strip()) for name, values in pairs)
