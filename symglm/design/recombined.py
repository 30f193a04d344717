"""Some of a model matrix's columns, a few of them replaced by combinations of columns."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symglm.design.block import Block, Design, Layout, Matrix, Rows
from symglm.kernels.contract import Array


@dataclass(frozen=True)
class Basis:
    """New column i is old column kept[i]; but new column replaced[j] is the old columns weighted by recipes[j]."""

    width: int  # of the old matrix
    kept: NDArray[np.intp]
    replaced: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    recipes: Array = field(default_factory=lambda: np.empty((0, 0)))
    relations: Array | None = None  # of the old columns, where some were aliased: see `Solution.relations`

    @property
    def is_identity(self) -> bool:
        return len(self.kept) == self.width and not len(self.replaced)

    def unreplaced(self, coef: Array) -> Array:
        old = np.zeros((len(coef), self.width))
        old[:, self.kept] = coef
        old[:, self.kept[self.replaced]] = 0
        return old

    def to_old(self, coef: Array) -> Array:
        """(m, new) coefficients as the (m, old) ones that give the same predictors."""
        old = self.unreplaced(coef)
        return old + coef[:, self.replaced] @ self.recipes if len(self.replaced) else old


class RecombinedMatrix:
    """Keeps the structure of `base`: only the replaced columns are ever written out."""

    def __init__(self, base: Matrix, basis: Basis) -> None:
        self.base, self.basis = base, basis
        self.shape = (base.shape[0], len(basis.kept))
        self._written: Array | None = None

    @property
    def row_size(self) -> float:
        return self.base.row_size + len(self.basis.replaced)

    @property
    def gram_cost(self) -> float:
        return self.base.gram_cost

    def take(self, rows: Rows) -> "RecombinedMatrix":
        return RecombinedMatrix(self.base.take(rows), self.basis)

    def _replacements(self) -> Array:
        if self._written is None:
            recipes = self.basis.recipes
            self._written = self.base.times(recipes) if len(recipes) else np.empty((0, self.shape[0]))
        return self._written

    def times(self, coef: Array) -> Array:
        z = self.base.times(self.basis.unreplaced(coef))
        if len(self.basis.replaced):
            z += coef[:, self.basis.replaced] @ self._replacements()
        return z

    def transposed_times(self, values: Array) -> Array:
        sums = self.base.transposed_times(values)[:, self.basis.kept]
        sums[:, self.basis.replaced] = values @ self._replacements().T
        return sums

    def gram(self, weights: Array, rough: bool = False) -> Array:
        kept, replaced = self.basis.kept, self.basis.replaced
        gram = self.base.gram(weights, rough)[np.ix_(kept, kept)]
        if len(replaced):
            gram[replaced] = edge = self.transposed_times(self._replacements() * weights)
            gram[:, replaced] = edge.T
        return gram

    def gram_diagonal(self, weights: Array) -> Array:
        diagonal = self.base.gram_diagonal(weights)[self.basis.kept]
        diagonal[self.basis.replaced] = self._replacements() ** 2 @ weights
        return diagonal

    def to_array(self) -> Array:
        array = self.base.to_array()[:, self.basis.kept]
        array[:, self.basis.replaced] = self._replacements().T
        return array

    def to_sparse(self) -> Any:
        from scipy import sparse

        columns = self.basis.kept.copy()
        columns[self.basis.replaced] = self.basis.width + np.arange(len(self.basis.replaced))
        both = sparse.hstack([self.base.to_sparse(), sparse.csr_array(self._replacements().T)], format="csr")
        return both[:, columns]


def recombine(bases: tuple[Basis, ...], block: Block) -> Block:
    matrices = block.matrices * len(bases) if len(block.matrices) == 1 else block.matrices
    pairs = zip(matrices, bases, strict=True)
    return replace(block, matrices=tuple(m if basis.is_identity else RecombinedMatrix(m, basis) for m, basis in pairs))


def recombined(design: Design, bases: tuple[Basis, ...]) -> Design:
    """The design in new columns. There is a basis for each predictor, or one for a matrix that all share."""
    layout = design.layout
    each = bases * len(layout.predictors) if len(bases) == 1 else bases
    columns, intercepts, baselines = [], [], []
    for index, basis in enumerate(each):
        new = {old: position for position, old in enumerate(basis.kept.tolist())}
        columns.append([layout.columns[index][old] for old in new])
        intercepts.append(layout.intercepts[index] and 0 in new)
        levels = layout.baselines[index] if layout.baselines else {}
        baselines.append({name: [new[j] for j in others if j in new] for name, others in levels.items()})
    new_layout = Layout(layout.predictors, tuple(columns), tuple(intercepts), layout.response, tuple(baselines))
    return design.derived(partial(recombine, bases), new_layout)


def to_old(bases: tuple[Basis, ...], theta: Array) -> Array:
    """(m, new P) flat coefficients of a recombined design as the (m, old P) ones of the original."""
    if len(bases) == 1 and len(bases[0].kept):
        return bases[0].to_old(theta.reshape(-1, len(bases[0].kept))).reshape(len(theta), -1)
    parts = np.split(theta, np.cumsum([len(basis.kept) for basis in bases])[:-1], axis=1)
    return np.hstack([basis.to_old(part) for basis, part in zip(bases, parts, strict=True)])
