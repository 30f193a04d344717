"""Constants that are estimated by maximum likelihood join the fit as further predictors with only an intercept."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symglm.design.block import Block, Design, Layout
from symglm.design.dense import DenseMatrix
from symglm.kernels.contract import Array, Constant
from symglm.kernels.kernel import Kernel
from symglm.train.sums import per_predictor
from symglm.train.terms import FamilyTerms


def unknown_constants(design: Design, kernel: Kernel) -> tuple[str, ...]:
    if len(kernel.constants) == len(kernel.info["constants"]):
        return ()
    return tuple(key for key in _estimable(kernel) if key not in kernel.constants and key not in design.per_row)


def _estimable(kernel: Kernel) -> dict[str, str]:
    return {c["keyword"]: c["name"] for c in kernel.info["constants"] if c["role"] == "estimated"}


class JointTerms(FamilyTerms):
    def __init__(self, kernel: Kernel, unknown: tuple[str, ...]) -> None:
        super().__init__(kernel)
        self.keywords, self.unknown = tuple(_estimable(kernel)), unknown
        self.convex = self.quadratic = False

    def _constants(self, u: Array) -> dict[str, Array]:
        return dict(zip(self.keywords, self.kernel.module.constants_of_predictors(u), strict=True))

    def guessed(self) -> Kernel:
        """The kernel with each unknown constant somewhere in its set."""
        guesses = self._constants(np.zeros((len(self.keywords), 1)))
        return self.kernel.bind({key: float(guesses[key][0]) for key in self.unknown})

    def split(self, z: Array, block: Block) -> tuple[Array, dict[str, Constant]]:
        count = len(self.keywords)
        return z[:-count], {**self.kernel.constants_for(block.fixed), **self._constants(z[-count:])}

    def start(self, block: Block) -> tuple[Array, range]:
        z, unfitted = FamilyTerms(self.guessed()).start(block)
        assert block.offset is not None or self.keywords == self.unknown
        given = np.zeros(len(self.keywords)) if block.offset is None else block.offset[len(z) :].mean(axis=1)
        return np.concatenate([z, given]), range(0 if unfitted else len(z), len(z) + len(given))

    def __call__(self, z: Array, block: Block, second: bool) -> tuple[Array, ...]:
        module: Any = self.kernel.module
        constants = self.kernel.constants_for(block.fixed)
        others = {key: value for key, value in constants.items() if key not in self.keywords}
        return (module.joint_second_order if second else module.joint_first_order)(z, block.y, **others)

    def extended(self, design: Design) -> Design:
        old = design.layout
        free = tuple(key in self.unknown for key in self.keywords)
        layout = Layout(
            old.predictors + tuple(_estimable(self.kernel).values()),
            old.columns + tuple(["Intercept"] * is_free for is_free in free),
            old.intercepts + free,
            old.response,
        )
        return design.derived(partial(_extend, self.guessed(), len(old.predictors), free), layout)

    def separate(self, theta: Array) -> tuple[Array, Kernel]:
        """The family's own coefficients, and the kernel with the estimates bound."""
        u = np.zeros((len(self.keywords), 1))
        u[[key in self.unknown for key in self.keywords], 0] = theta[-len(self.unknown) :]
        values = self._constants(u)
        return theta[: -len(self.unknown)], self.kernel.bind({key: float(values[key][0]) for key in self.unknown})


def _extend(guessed: Kernel, k: int, free: tuple[bool, ...], block: Block) -> Block:
    """A constant that was given has no coefficient; its value goes in the offset."""
    matrices = per_predictor(block, k) + tuple(DenseMatrix(np.empty((len(block), 0)), is_free) for is_free in free)
    if block.offset is None and all(free):
        return replace(block, matrices=matrices)
    offset = np.zeros((k + len(free), len(block)))
    offset[:k] = 0 if block.offset is None else block.offset
    constants = guessed.constants_for(block.fixed)
    for row, u in zip(
        offset[k:],
        guessed.module.predictors_of_constants(*map(constants.__getitem__, _estimable(guessed))),
        strict=True,
    ):
        row[:] = u
    return replace(block, matrices=matrices, offset=offset)
