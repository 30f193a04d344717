"""Columns that depend on earlier ones are set aside; those that nearly do are replaced by what is new in them.

This is a QR decomposition by repeated Cholesky factorisation, applied only to the columns that need it. It asks the
design for nothing but sums, and sparse or coded columns stay as they are.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lapack, solve_triangular

from symglm.design.block import Block, Design
from symglm.design.recombined import Basis, RecombinedMatrix, recombined
from symglm.errors import DataError
from symglm.kernels.contract import Array, Mask
from symglm.train.curvature import CHAIN_ALLOWANCE
from symglm.train.failures import raise_if_not_finite
from symglm.train.sums import weighted

# A column is sound if at least this share of its sum of squares is new.
SOUND_SHARE = 1e-6
# It is aliased if what is new in it is shorter than this share of its length, as in R's `glm`.
_ALIASED_LENGTH = 1e-11
# A new row keeps a linear relation if it misses it by about this share of the aliased column's standard deviation, as
# typed decimals may, plus this share of the terms' usual size, as single precision may.
_TYPED, _STORED = 1e-2, 1e-6
# Breaches of several relations can cancel in one random blend of them, but hardly in so many.
BLENDS = 3
# The least root mean square of a column whose square keeps all its digits.
_SMALLEST = 1e-145
_LARGEST = 15_000


def find_bases(design: Design) -> tuple[Basis, ...]:
    """One basis for each of the design's matrices."""
    return tuple(_basis(design, index) for index in range(_matrix_count(design)))


def independent(design: Design, chosen: Mask) -> Mask:
    """The chosen coefficients, less those whose columns depend on earlier chosen ones."""
    kept = chosen.copy()
    kept[chosen] = kept_by(find_bases(restricted(design, chosen)))
    return kept


def restricted(design: Design, chosen: Mask) -> Design:
    """With only the chosen coefficients' columns."""
    parts = np.split(chosen, np.cumsum(design.layout.widths[:-1], dtype=int))
    return recombined(design, tuple(Basis(len(part), np.flatnonzero(part)) for part in parts))


def kept_by(bases: tuple[Basis, ...]) -> Mask:
    """From a basis for each predictor, which coefficients stay."""
    return np.concatenate([np.isin(np.arange(basis.width), basis.kept) for basis in bases])


def centring_bases(design: Design) -> tuple[Basis, ...]:
    """Centre the columns that are nearly constant: the one change that leaves a penalty as it is."""
    bases = []
    for index in range(_matrix_count(design)):
        width = design.layout.widths[index]
        totals, squares = design.sum(partial(_moments, index))
        means = totals / design.total_weight
        flat = np.flatnonzero((means * totals > (1 - 1e-3) * squares) & design.layout.intercepts[index])[1:]
        recipes = np.zeros((len(flat), width))
        recipes[np.arange(len(flat)), flat] = 1
        recipes[:, :1] = -means[flat, None]
        bases.append(Basis(width, np.arange(width), flat, recipes))
    return tuple(bases)


def _matrix_count(design: Design) -> int:
    return len(next(design.sample(1).map(lambda block: block.matrices))) if len(design.layout.widths) > 1 else 1


def _moments(index: int, block: Block) -> tuple[Array, Array]:
    matrix, weights = block.matrices[index], weighted(block, np.ones(len(block)))
    return matrix.transposed_times(weights[None])[0], matrix.gram_diagonal(weights)


def _gram(index: int, basis: Basis, block: Block) -> tuple[Array]:
    matrix = block.matrices[index] if basis.is_identity else RecombinedMatrix(block.matrices[index], basis)
    return (matrix.gram(weighted(block, np.ones(len(block)))),)


def _finite(design: Design, lengths: Array) -> Array:
    if not np.isfinite(lengths).all():
        raise_if_not_finite(design)
        raise DataError("A column's values are so large that their squares overflow. Rescale it.")
    return lengths


def _basis(design: Design, index: int) -> Basis:
    width = design.layout.widths[index]
    if not width:
        return Basis(0, np.arange(0))
    lengths = _finite(design, np.sqrt(design.sum(partial(_moments, index))[1])) if width > 1000 else None
    basis = Basis(width, np.arange(width) if lengths is None else np.flatnonzero(lengths))
    if len(basis.kept) > _LARGEST:
        raise DataError(
            f"Some of the {width:,} columns depend on others, and symglm finds which only among {_LARGEST:,} or fewer. "
            "Add a ridge penalty (alpha > 0) or remove the surplus columns."
        )
    dependent: dict[int, Array] = {}
    for _ in range(12):
        (gram,) = design.sum(partial(_gram, index, basis))
        now = _finite(design, np.sqrt(gram.diagonal()))
        lengths = now if lengths is None else lengths
        alive = now > _ALIASED_LENGTH * lengths[basis.kept]
        dependent |= {basis.kept[j]: row for j, row in zip(basis.replaced, basis.recipes, strict=True) if not alive[j]}
        sound, factor = _sound_columns(gram, alive)
        doubtful = np.flatnonzero(alive & ~sound)
        basis = _improved(basis, alive, doubtful, _projections(gram, factor, sound, doubtful))
        if not len(doubtful):
            break
    assert lengths is not None
    sizes = lengths / np.sqrt(design.total_weight)
    if len(basis.kept) == width and sizes.min() >= _SMALLEST:
        return basis
    return replace(basis, relations=_relations(design.sample(1000), index, dependent, sizes))


def _relations(sample: Design, index: int, dependent: dict[int, Array], sizes: Array) -> Array:
    """`Solution.relations`, from each dependent column's vanishing combination and the root mean squares."""
    means, squares = np.array(sample.sum(partial(_moments, index))) / sample.total_weight
    empty = sizes < _SMALLEST
    for column in np.flatnonzero(empty & (means != 0))[:1]:  # it must not pass for a column of zeros
        name = sample.layout.columns[index][column]
        raise DataError(f"The values of the column {name!r} are so small that their squares underflow. Rescale it.")
    spreads = np.sqrt(np.maximum(squares - means**2, 0))
    random = np.random.default_rng(0)
    shares = random.uniform(0.5, 1, (BLENDS, len(sizes))) * random.choice([-1, 1], (BLENDS, len(sizes)))
    blends = shares * empty / _SMALLEST
    for column, recipe in dependent.items():
        blends += np.outer(shares[:, column], recipe / (_TYPED * spreads[column] + _STORED * np.abs(recipe) @ sizes))
    return blends


def _sound_columns(gram: Array, alive: Mask) -> tuple[Mask, Array]:
    """Cholesky's method in column order, passing over the columns with too little that is new."""
    sound = alive.copy()
    factor = np.zeros_like(gram)
    _eliminate(gram.copy(), factor, sound, SOUND_SHARE * gram.diagonal())
    factor = factor[np.ix_(sound, sound)]
    if not len(factor):
        return sound, factor
    # A row of the inverse is long if its column ends a chain of mild dependences.
    inverse = lapack.dtrtri(factor, lower=1)[0]
    chained = np.einsum("ij,ij,j->i", inverse, inverse, gram.diagonal()[sound]) > CHAIN_ALLOWANCE / SOUND_SHARE
    if not chained.any():
        return sound, factor
    sound[sound] = ~chained
    return _sound_columns(gram, sound)


def _eliminate(rest: Array, factor: Array, sound: Mask, floors: Array) -> None:
    """Fill `factor` and narrow `sound` in place. Halving keeps the work in LAPACK however many columns fail."""
    attempt, failed = lapack.dpotrf(rest, lower=1) if sound.all() else (rest, 1)
    if not failed and (attempt.diagonal() ** 2 > floors).all():
        factor[:] = attempt
    elif len(rest) == 1:
        sound[0] = False
    else:
        head, tail = slice(len(rest) // 2), slice(len(rest) // 2, None)
        _eliminate(rest[head, head], factor[head, head], sound[head], floors[head])
        good = np.flatnonzero(sound[head])
        edge = solve_triangular(factor[np.ix_(good, good)], rest[good, tail], lower=True, check_finite=False)
        factor[tail, good] = edge.T
        _eliminate(rest[tail, tail] - edge.T @ edge, factor[tail, tail], sound[tail], floors[tail])


def _projections(gram: Array, factor: Array, sound: Mask, doubtful: np.ndarray) -> Array:
    """For each doubtful column, its regression on the sound columns before it, as a row over all columns."""
    good = np.flatnonzero(sound)
    forward = solve_triangular(factor, gram[np.ix_(good, doubtful)], lower=True, check_finite=False)
    forward[good[:, None] > doubtful] = 0
    projections = np.zeros((len(doubtful), len(gram)))
    projections[:, good] = solve_triangular(factor, forward, lower=True, trans="T", check_finite=False).T
    return projections


def _improved(basis: Basis, alive: Mask, doubtful: np.ndarray, projections: Array) -> Basis:
    residuals = -projections
    residuals[np.arange(len(doubtful)), doubtful] = 1
    recipes = dict(zip(basis.replaced.tolist(), basis.recipes, strict=True))
    recipes |= dict(zip(doubtful.tolist(), basis.to_old(residuals), strict=True))
    replaced = [column for column in sorted(recipes) if alive[column]]
    rows = np.array([recipes[column] for column in replaced]).reshape(len(replaced), basis.width)
    return Basis(basis.width, basis.kept[alive], (np.cumsum(alive) - 1)[replaced], rows)
