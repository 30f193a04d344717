"""What a fit leaves behind: the state that every statistic is computed from."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from symglm.design.block import Design, Layout
from symglm.design.threads import limit
from symglm.errors import SymglmError
from symglm.kernels.kernel import Kernel
from symglm.train.problem import Options, Solution

if TYPE_CHECKING:
    from symglm.tables import Coding


@dataclass(slots=True)
class Estimate:
    """A solution, how to read new data for it, and the training rows if they are still at hand."""

    solution: Solution
    layout: Layout
    coding: "Coding"
    options: Options
    formula: str | None
    given: Mapping[str, float | str]  # the constants that the user gave, by name: a number, or where the rows' are
    given_dispersion: float | None
    n_obs: int
    n_dropped: int
    threads: int | None = None
    design: Design | None = None
    with_columns: Callable[[Sequence[str]], Design] | None = None  # the design again, carrying these table columns
    known: dict[str, Any] = field(default_factory=dict)  # the statistics computed so far

    @property
    def kernel(self) -> Kernel:
        return self.solution.kernel

    @property
    def rank(self) -> int:
        return int((~self.solution.aliased).sum())

    @property
    def penalised(self) -> bool:
        return self.options.alpha > 0

    @property
    def estimates_dispersion(self) -> bool:
        return self.kernel.info["has_dispersion"] and self.given_dispersion is None

    def training_design(self) -> Design:
        if self.design is None:
            raise SymglmError(
                "This needs the training rows, which a saved or copied model does not hold. Fit the model again."
            )
        return self.design


def thread_limit(threads: int | None) -> AbstractContextManager[Any]:
    """The context of the `threads` option."""
    return nullcontext() if threads is None else limit(threads)
