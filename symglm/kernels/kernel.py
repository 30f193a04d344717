"""A generated module together with the constants that hold for every row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import ModuleType
from typing import Any, cast

from symglm.kernels.contract import Constant, Info, Module


@dataclass(frozen=True)
class Kernel:
    """Call it as `kernel.module.row_mean(z, **kernel.constants_for(block.fixed))`.

    For fitting, a dispersion's constant is bound to the value at which the dispersion is 1.
    """

    module: Module
    source: str
    constants: Mapping[str, float] = field(default_factory=dict)  # by keyword

    @property
    def info(self) -> Info:
        return self.module.INFO

    def has(self, function: str) -> bool:
        return hasattr(self.module, function)

    def bind(self, constants: Mapping[str, float]) -> "Kernel":
        return replace(self, constants={**self.constants, **constants})

    def constants_for(self, per_row: Mapping[str, Constant]) -> Mapping[str, Constant]:
        return {**self.constants, **per_row} if per_row else self.constants

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask workers get the generated source, so they derive nothing.
        return from_source, (self.source, dict(self.constants))


def from_source(source: str, constants: Mapping[str, float] | None = None) -> Kernel:
    """`source` must be the generator's output, never text from a user or a model file."""
    return Kernel(_run(source), source, constants or {})


@lru_cache(maxsize=256)
def _run(source: str) -> Module:
    module = ModuleType("symglm.generated.derived")
    exec(compile(source, "<symglm generated>", "exec"), module.__dict__)
    return cast(Module, module)
