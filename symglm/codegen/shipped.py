"""The modules under generated/: which there are, and the index by which each is found without SymPy."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from symglm import definition, families
from symglm.codegen import links, source
from symglm.codegen.compose import compose
from symglm.codegen.expectations import Expectations
from symglm.codegen.vector import VectorModule
from symglm.errors import SymglmError
from symglm.spelling import Spelling, key_of

# Shipped besides each family's default and canonical links. Any other is generated when first asked for.
USUAL_LINKS = {
    "bernoulli": ("probit", "cloglog", "log", "identity"),
    "binomial": ("probit", "cloglog", "log", "identity"),
    "exponential": ("inverse",),
    "gamma": ("inverse", "identity"),
    "gaussian": ("identity", "log", "inverse"),
    "inverse_gaussian": ("inverse_squared", "inverse", "identity"),
    "poisson": ("identity", "sqrt"),
}


@dataclass(frozen=True)
class Shipped:
    """One module, and the spellings of its link; the first is the one that it records."""

    name: str
    family: str
    spellings: tuple[Spelling, ...]


def modules_of(family: str) -> list[Shipped]:
    """The shipped modules of one built-in family."""
    form = families.family(family).form
    expectations = None if form.density.classes else Expectations(form)

    def resolved(link: Spelling) -> Spelling:
        try:
            return VectorModule(form, link).spelling if expectations is None else compose(expectations, link).spelling
        except SymglmError:
            return None

    wanted = [resolved(link) for link in (None, "canonical", *USUAL_LINKS.get(family, ()))]
    params = [str(name) for name in form.density.params]
    tried: list[Spelling] = [None, "canonical", *links.NAMED]
    tried += [{params[0]: name} for name in links.NAMED] if len(params) == 1 else _parts(wanted[0])
    meanings = [(link, resolved(link)) for link in tried]
    modules = []
    for spelling in [link for place, link in enumerate(wanted) if link is not None and link not in wanted[:place]]:
        same = [link for link, meaning in meanings if meaning == spelling and link != spelling]
        modules.append(Shipped(f"{family}_{_label(spelling, same)}", family, (spelling, *same)))
    return modules


def all_modules() -> list[Shipped]:
    """Every shipped module."""
    return [module for family in definition.builtin_names() for module in modules_of(family)]


def index_source(modules: list[Shipped]) -> str:
    """The text of generated/__init__.py."""
    index: dict[str, Any] = {}
    for module in modules:
        index.setdefault(module.family, {}).update(dict.fromkeys(map(key_of, module.spellings), module.name))
    head = '"""A module for each built-in family and usual link. Made by `python -m symglm.codegen`: do not edit."""'
    comment = "# The module for each family, by its link as JSON."
    return f"{head}\n\n{comment}\nINDEX: dict[str, dict[str, str]] = {source.literal(index, used=40)}\n"


def _parts(default: Spelling) -> Iterator[Spelling]:
    """The default link with some of its parameters left out."""
    pairs = list(default.items()) if isinstance(default, dict) else []
    return (dict(part) for size in range(1, len(pairs)) for part in combinations(pairs, size))


def _label(spelling: str | dict[str, str], same: list[Spelling]) -> str:
    """The link's name if it has one, else those of its parameters' links."""
    if isinstance(spelling, dict) and len(spelling) > 1:
        return "_".join(spelling.values())
    names = [link for link in same if isinstance(link, str)]
    return names[0] if names else spelling if isinstance(spelling, str) else "_".join(*spelling.items())
