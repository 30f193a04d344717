"""Find the module for a family and a link: shipped, cached on disk, or generated now. Only the last needs SymPy."""

import json
import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from symglm import cache, definition
from symglm.definition import Definition
from symglm.errors import ParseError
from symglm.generated import INDEX
from symglm.kernels.contract import Module
from symglm.kernels.kernel import Kernel, from_source
from symglm.spelling import key_of, spelling_of

if TYPE_CHECKING:
    from symglm.families import Family


def kernel_for(family: "str | os.PathLike[str] | Family", link: Any = None) -> Kernel:
    """The kernel of a built-in family by name, of a family file, or of a Family, with no constants bound."""
    key = key_of(spelling_of(link))
    if isinstance(family, str) and (name := INDEX.get(family, {}).get(key)):
        return _shipped(name)
    if hasattr(family, "to_record"):
        return _of_family(cast("Family", family), key)
    return _of_definition(definition.read(family), key)


def kernel_from_record(record: Mapping[str, Any]) -> Kernel:
    """The kernel that a model file's RECORD describes. Its text is only ever parsed, and nothing is derived anew."""
    if not isinstance(record, Mapping) or not isinstance(record.get("family"), Mapping) or not record.get("link"):
        raise ParseError("This is not the record of a family and its link, or it is damaged.")
    kernel = _of_record(json.dumps(record["family"], sort_keys=True), key_of(spelling_of(record["link"])))
    if record != kernel.module.RECORD:
        from symglm.codegen.recorded import require_same_link

        require_same_link(record, kernel.module.RECORD)
    return kernel


@lru_cache(maxsize=256)
def _shipped(name: str) -> Kernel:
    module = import_module(f"symglm.generated.{name}")
    return Kernel(cast(Module, module), Path(str(module.__file__)).read_text(encoding="utf-8"))


@lru_cache(maxsize=256)
def _of_family(family: "Family", key: str) -> Kernel:
    return _of_record(json.dumps(family.to_record(), sort_keys=True), key)


@lru_cache(maxsize=256)
def _of_definition(entered: Definition, key: str) -> Kernel:
    def family() -> "Family":
        from symglm import families

        return families.family(entered)

    content = entered.to_json()
    return _find(entered.name, key, content, lambda record: record["definition"] == content, family)


@lru_cache(maxsize=256)
def _of_record(text: str, key: str) -> Kernel:
    content = json.loads(text)

    def family() -> "Family":
        from symglm.families import Family

        return Family.from_record(content)

    name = Definition.from_json(content.get("definition")).name
    return _find(name, key, content, lambda record: record == content, family)


def _find(name: str, key: str, content: Any, matches: Callable[[Any], bool], family: "Callable[[], Family]") -> Kernel:
    """`matches` tells whether a module's record of its family is that of `content`."""
    if (shipped := INDEX.get(name, {}).get(key)) and matches(_shipped(shipped).module.RECORD["family"]):
        return _shipped(shipped)
    entry = cache.key("module", json.dumps(content, sort_keys=True), key)
    if (source := cache.read(entry)) is not None and matches(from_source(source).module.RECORD["family"]):
        return from_source(source)
    from symglm.codegen import module_source

    source = module_source(family(), json.loads(key))
    cache.write(entry, source)
    kernel = from_source(source)
    # A model file asks by the record and the link's one spelling, and should find this without SymPy too.
    record = kernel.module.RECORD
    cache.write(cache.key("module", json.dumps(record["family"], sort_keys=True), key_of(record["link"])), source)
    return kernel
