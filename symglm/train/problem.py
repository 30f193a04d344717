"""What the solver is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from symglm.design.recombined import Basis
from symglm.kernels.contract import Array, Mask
from symglm.kernels.kernel import Kernel


@dataclass(frozen=True)
class Options:
    solver: Literal["newton", "gd", "sgd"] = "newton"
    alpha: float = 0.0
    l1_ratio: float = 0.0
    firth: bool = False
    shortcuts: bool = True  # False: plain Newton, with the exact Hessian of all rows at every step
    start: Array | None = None  # flat coefficients
    tolerance: float | None = None  # the distance to the optimum that may be left, in standard errors
    max_iter: int | None = None  # iterations; epochs for SGD
    learning_rate: float | None = None  # a plain, fixed step for gd and sgd
    batch_size: int | None = None
    seed: int = 0
    on_step: Callable[[int, float], None] | None = None  # told the iteration and the objective


@dataclass(frozen=True)
class Solution:
    theta: Array  # flat; 0 where aliased
    aliased: Mask
    kernel: Kernel  # with any constants that were estimated bound
    estimated: tuple[str, ...]  # their keywords
    loss: float  # the weighted sum of `row_first_order`'s loss at theta
    history: tuple[float, ...]  # the objective at the start and after each iteration
    stop_reason: str
    bases: tuple[Basis, ...] = ()  # the columns that the solver worked in, where they were not the design's own
    # Where columns are aliased, a few rows of coefficients that give predictors within ±1 only in rows that keep the
    # fitted rows' linear relations. Each is a random blend of those, so that a few serve for any number of them.
    relations: Array | None = None
