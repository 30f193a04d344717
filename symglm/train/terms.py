"""Row-wise losses in the predictors: the family's own, and those that lead to a start or along a boundary."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from symglm.design.block import Block
from symglm.kernels.contract import Array, Constant, Mask
from symglm.kernels.kernel import Kernel


class Terms(Protocol):
    @property
    def convex(self) -> bool: ...

    @property
    def quadratic(self) -> bool: ...

    @property
    def has_dispersion(self) -> bool: ...

    @property
    def unrestricted(self) -> bool: ...

    def inside(self, z: Array, block: Block) -> Mask:
        """Which rows are in the domain."""

    def __call__(self, z: Array, block: Block, second: bool) -> tuple[Array, ...]:
        """Each row's loss and gradient and, if `second`, Hessian."""


class FamilyTerms:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        info = kernel.info
        self.convex, self.quadratic = info["convex"], info["quadratic"]
        self.has_dispersion, self.unrestricted = info["has_dispersion"], info["unrestricted"]

    def split(self, z: Array, block: Block) -> tuple[Array, dict[str, Constant]]:
        """The family's own predictors, and all its constants."""
        return z, dict(self.kernel.constants_for(block.fixed))

    def start(self, block: Block) -> tuple[Array, range]:
        """Predictors inside the domain, and which of them owe nothing to the data."""
        module: Any = self.kernel.module
        z = module.start(block.y, block.weights, **self.kernel.constants_for(block.fixed))
        return z, range(0 if self.kernel.info["start_fits"] else len(z))

    def logarithmic(self, z: Array, row: Block) -> Mask:
        """Which predictors are on a scale like the log's or the logit's, where a change of a few units is large.

        The others are confined, or are a parameter itself, and have the units of the data.
        """
        own, constants = self.split(z[:, None], row)
        found = np.array(np.isinf(self.bounds(z[:, None], row)).all(axis=(0, 2)))
        for index in np.flatnonzero(found[: len(own)]):
            moved = [own + shift * (np.arange(len(own)) == index)[:, None] for shift in (-1, 0, 1)]
            below, at, above = (np.ravel(self.kernel.module.row_parameters(point, **constants)) for point in moved)
            found[index] = (np.abs(above - 2 * at + below) > 1e-3 * np.abs(above - below)).any() or not any(above - at)
        return found

    def inside(self, z: Array, block: Block) -> Mask:
        own, constants = self.split(z, block)
        return self.kernel.module.in_domain(own, **constants)

    def bounds(self, z: Array, block: Block) -> tuple[Array, Array]:
        """The lower and upper ends of each predictor, shaped like z."""
        own, constants = self.split(z, block)
        low, high = np.full_like(z, -np.inf), np.full_like(z, np.inf)
        ends = self.kernel.module.predictor_bounds(**constants)
        for index in range(len(own)):
            low[index], high[index] = ends[index % len(ends)]
        return low, high

    def __call__(self, z: Array, block: Block, second: bool) -> tuple[Array, ...]:
        module: Any = self.kernel.module
        function = module.row_second_order if second else module.row_first_order
        return function(z, block.y, **self.kernel.constants_for(block.fixed))


def _diagonal(values: Array) -> Array:
    return np.eye(len(values))[:, :, None] * values


@dataclass(frozen=True)
class Barrier:
    """The family's loss minus `strength` times the log of the distance to each finite end of the domain."""

    family: FamilyTerms
    strength: float
    quadratic = unrestricted = False

    @property
    def convex(self) -> bool:
        return self.family.convex

    @property
    def has_dispersion(self) -> bool:
        return self.family.has_dispersion

    def inside(self, z: Array, block: Block) -> Mask:
        return self.family.inside(z, block)

    def __call__(self, z: Array, block: Block, second: bool) -> tuple[Array, ...]:
        loss, gradient, *hessian = self.family(z, block, second)
        low, high = self.family.bounds(z, block)
        below, above = z - low, high - z
        logs = sum(np.log(np.where(np.isfinite(gap), gap, 1)).sum(axis=0) for gap in (below, above))
        return (
            loss - self.strength * logs,
            gradient + self.strength * (1 / above - 1 / below),
            *(part + self.strength * _diagonal(below**-2 + above**-2) for part in hessian),
        )


@dataclass(frozen=True)
class Distance:
    """Half the squared distance to a box from `target` to a share `room` of the way to the domain's ends."""

    family: FamilyTerms
    target: Array  # (k,), inside the domain
    room: float
    convex = has_dispersion = unrestricted = True
    quadratic = False

    def inside(self, z: Array, block: Block) -> Mask:
        return np.ones(z.shape[1], bool)

    def __call__(self, z: Array, block: Block, second: bool) -> tuple[Array, ...]:
        away = z - self.target[:, None]
        excess = away
        if self.room:
            low, high = self.family.bounds(np.zeros_like(z) + self.target[:, None], block)
            excess = away - np.clip(away, *(self.room * (end - self.target[:, None]) for end in (low, high)))
        pull = 1e-4 * (1 - self.room) ** 2  # towards the target, so that the optimum is unique
        loss = (excess**2 + pull * away**2).sum(axis=0) / 2
        outside = (excess != 0) | (not self.room)
        return (loss, excess + pull * away, _diagonal(outside + pull))[: 2 + second]
