"""The entry point: fit in the design's own columns if they are sound, and in better ones if not."""

from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np

from symglm.design import threads
from symglm.design.block import Design
from symglm.design.memory import MemoryDesign
from symglm.design.recombined import Basis, recombined, to_old
from symglm.errors import SymglmError
from symglm.kernels.contract import Array, Mask
from symglm.kernels.kernel import Kernel
from symglm.train.constants import unknown_constants
from symglm.train.objective import LARGEST_FACTORED
from symglm.train.problem import Options, Solution
from symglm.train.rank import BLENDS, centring_bases, find_bases, kept_by
from symglm.train.run import IllConditioned, Run
from symglm.train.start import in_memory

# BLAS itself uses one thread for products with fewer entries than this.
_TINY = 8000


@np.errstate(all="ignore")
def solve(design: Design, kernel: Kernel, options: Options) -> Solution:
    """`kernel` comes with the given constants bound, and a dispersion's at the value that makes it 1."""
    size = sum(design.layout.widths)
    _check(design, kernel, options, size)
    with nullcontext() if design.n_rows * size < _TINY else threads.single_blas:
        rows = design.packed() if isinstance(design, MemoryDesign) else design
        # A first Hessian shows the columns' rank for free, if the loss is convex and a wasted pass is cheap.
        convex = kernel.info["convex"] and not unknown_constants(design, kernel)
        if (convex and design.in_memory) or size > LARGEST_FACTORED:
            with suppress(IllConditioned):
                return Run(rows, kernel, options, wary=True).solution()
        bases = _bases(rows, options, size)
        if all(basis.is_identity for basis in bases):
            return Run(rows, kernel, options, wary=False).solution()
        kept, relations = _aliasing(design, bases)
        start = None if options.start is None else _to_new(bases, kept, options.start)
        solution = Run(recombined(rows, bases), kernel, replace(options, start=start), wary=False).solution()
        theta = to_old(bases, solution.theta[None])[0]
        return replace(solution, theta=theta, aliased=~kept, bases=bases, relations=relations)


def _check(design: Design, kernel: Kernel, options: Options, size: int) -> None:
    if options.firth:
        if not kernel.has("row_information_slope") or unknown_constants(design, kernel):
            raise SymglmError(
                "Firth's correction needs an exponential family with one predictor and no dispersion or constant to "
                "estimate. Use a ridge penalty (alpha > 0) instead."
            )
        if options.alpha or options.solver != "newton" or size > LARGEST_FACTORED:
            raise SymglmError(
                f"Firth's correction needs solver='newton', alpha=0 and at most {LARGEST_FACTORED:,} columns."
            )
    if options.alpha and options.l1_ratio and options.solver != "newton":
        raise SymglmError("The lasso's exact zeros need solver='newton'. Use it, or set l1_ratio=0.")
    if options.start is not None and np.shape(options.start) != (size,):
        raise SymglmError(f"start has shape {np.shape(options.start)}, but the model has {size} coefficients.")


def _bases(design: Design, options: Options, size: int) -> tuple[Basis, ...]:
    find = centring_bases if options.alpha else find_bases
    sample_rows = max(20_000, 30 * size)
    if (design.n_obs > 5 * sample_rows or not design.in_memory) and size <= LARGEST_FACTORED:
        # Columns that are independent in some rows are so in all.
        bases = find(design.sample(sample_rows) if design.in_memory else in_memory(design))
        if all(len(basis.kept) == basis.width for basis in bases):
            return bases
    return find(design)


def _aliasing(design: Design, bases: tuple[Basis, ...]) -> tuple[Mask, Array | None]:
    """Which coefficients are kept, and the relations that determine the others' columns."""
    each = bases * len(design.layout.predictors) if len(bases) == 1 else bases
    kept = kept_by(each)
    relations = [np.zeros((BLENDS, basis.width)) if basis.relations is None else basis.relations for basis in each]
    return kept, None if kept.all() else np.hstack(relations)


def _to_new(bases: tuple[Basis, ...], kept: Mask, theta: Array) -> Array:
    """A recipe uses only earlier columns, so each round of corrections settles at least one more coefficient."""
    new = theta[kept]
    for _ in range(min(sum(len(basis.replaced) for basis in bases), 12)):
        new = new + (theta - to_old(bases, new[None])[0])[kept]
    return new
