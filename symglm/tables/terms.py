"""A formula's columns: formulaic decides which there are, and they are built here with the factors left in codes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.parser.types import Factor, Term
from formulaic.transforms.contrasts import TreatmentContrasts
from numpy.typing import NDArray
from scipy import sparse

from symglm.design.block import Matrix
from symglm.design.coded import Coded, CodedMatrix
from symglm.design.dense import DenseMatrix
from symglm.errors import DataError
from symglm.kernels.contract import Array
from symglm.tables.columns import Level, listed
from symglm.tables.formula import Formula
from symglm.tables.mapped import MappedMatrix
from symglm.tables.syntax import Expression, FactorOptions

MOST_COLUMNS = 1_000_000
MOST_CONTRASTED = 2_000  # levels under contrasts other than treatment, whose matrix may be dense
_PLAIN = FactorOptions()


@dataclass(frozen=True)
class Shape:
    """What a factor was found to be: labels with `levels`, several columns named by `fields`, or one column."""

    levels: list[Level] | None = None
    fields: list[str] | None = None
    spans_intercept: bool = False


@dataclass(frozen=True)
class Positioned:
    """Labels whose row i has the fitted level `table[codes[i]]`."""

    codes: NDArray[np.signedinteger]
    table: NDArray[np.signedinteger]


@dataclass(frozen=True)
class _Piece:
    """A factor as one product uses it."""

    factor: str
    names: list[str]
    width: int  # its columns before any contrasts
    skipped: int | None = None  # the level or column left out
    is_coded: bool = False
    contrasts: Any = None  # sparse, (width, len(names))


class Columns:
    """The columns of one formula."""

    def __init__(self, formula: Formula, shapes: Mapping[str, Shape]) -> None:
        self.intercept = not formula.terms[0]
        self.names: list[str] = ["Intercept"] * self.intercept
        self.terms: dict[str, list[int]] = {}
        self.baselines: dict[str, list[int]] = {}  # each level that has no column, and its factor's columns
        self._products: list[list[_Piece]] = []
        factors = list({expression.name: expression for term in formula.terms for expression in term}.values())
        numbers = {expression.name: number for number, expression in enumerate(factors)}
        pattern = tuple(tuple(numbers[expression.name] for expression in term) for term in formula.terms)
        spanning = tuple(shapes[expression.name].spans_intercept for expression in factors)
        for term, products in zip(formula.terms, _full_rank_products(pattern, spanning), strict=True):
            name, start = ":".join(expression.name for expression in term), len(self.names)
            for product in filter(None, products):
                self._add(name, [_piece(factors[j], shapes[factors[j].name], reduced) for j, reduced in product])
            if len(self.names) > start:
                self.terms[name] = list(range(start, len(self.names)))
                levels, skipped = shapes[term[0].name].levels, self._products[-1][0].skipped
                if len(term) == 1 and levels is not None and skipped is not None:
                    self.baselines[f"{name}[{levels[skipped]}]"] = self.terms[name]
        self._mapping = _mapping(self._products, self.intercept)

    def _add(self, term: str, pieces: list[_Piece]) -> None:
        width = math.prod(max(piece.width, len(piece.names)) for piece in pieces)
        if len(self.names) + width > MOST_COLUMNS:
            raise DataError(f"The term `{term}` has {width:,} columns, which takes the model past {MOST_COLUMNS:,}.")
        if all(piece.names for piece in pieces):
            # The first factor varies fastest.
            self.names += [":".join(names[::-1]) for names in itertools.product(*(p.names for p in pieces[::-1]))]
            self._products.append(pieces)

    def matrix(self, values: Mapping[str, Array | Positioned], n_rows: int) -> Matrix:
        """`values` holds each numeric factor as (c, n)."""
        parts: list[Any] = []
        for pieces in self._products:
            numeric = [_columns(piece, values[piece.factor]) for piece in pieces if not piece.is_coded]
            product = reduce(_row_products, numeric) if numeric else None
            coded = [piece for piece in pieces if piece.is_coded]
            if coded:
                codes, width = _cells(coded, values)
                parts += [Coded(codes, width, column) for column in ([None] if product is None else product)]
            else:
                parts.append(product)
        if not any(isinstance(part, Coded) for part in parts):
            return DenseMatrix(np.concatenate([np.empty((0, n_rows)), *parts]).T, self.intercept)
        matrix = CodedMatrix.of(parts, self.intercept)
        return matrix if self._mapping is None else MappedMatrix(matrix, self._mapping)


_Product = tuple[tuple[int, bool], ...]


@lru_cache(maxsize=256)
def _full_rank_products(terms: tuple[tuple[int, ...], ...], spanning: tuple[bool, ...]) -> list[list[_Product]]:
    """For each term, its products of factors, and which of those lose a column so that no term repeats another."""
    has_intercept = not terms[0]
    if not any(spanning) or (has_intercept and len(terms[-1]) == 1):
        return [[tuple((j, spanning[j]) for j in term)] for term in terms]
    # That depends on no values, so formulaic is asked about a table of two rows.
    stand_in = {f"f{j}": pd.Categorical([0, 1]) if spans else [0.0, 1.0] for j, spans in enumerate(spanning)}
    one = [Factor("1", eval_method="literal")]
    formula = SimpleFormula([Term([Factor(f"f{j}", eval_method="lookup") for j in term] or one) for term in terms])
    structure = formula.get_model_matrix(
        pd.DataFrame(stand_in), output="numpy", na_action="ignore"
    ).model_spec.structure
    return [
        [tuple((int(part.factor.expr[1:]), part.reduced) for part in scoped.factors) for scoped in entry.scoped_terms]
        for entry in structure
    ]


def _piece(expression: Expression, shape: Shape, reduced: bool) -> _Piece:
    name, levels = expression.name, shape.levels
    if levels is None:
        names = [name] if shape.fields is None else [f"{name}[{field}]" for field in shape.fields[reduced:]]
        return _Piece(name, names, len(names), 0 if reduced else None)
    contrasts = (expression.options or _PLAIN).contrasts
    if isinstance(contrasts, TreatmentContrasts):
        try:
            fields = contrasts.get_coding_column_names(levels, reduced)
        except ValueError:
            raise DataError(f"The baseline in `{name}` is not among its levels: {listed(levels)}.") from None
        pairs = enumerate(zip(fields, levels, strict=False))
        base = next((position for position, (field, level) in pairs if field != level), len(fields))
        skipped, width, matrix = base if reduced else None, len(fields), None
    elif reduced and len(levels) == 1:
        fields, skipped, width, matrix = [], None, 0, None
    else:
        fields, skipped, width = contrasts.get_coding_column_names(levels, reduced), None, len(levels)
        matrix = _contrast_matrix(expression, levels, reduced)
    template = contrasts.get_factor_format(levels, reduced)
    return _Piece(name, [template.format(name=name, field=field) for field in fields], width, skipped, True, matrix)


def _contrast_matrix(expression: Expression, levels: list[Level], reduced: bool) -> Any:
    if len(levels) > MOST_CONTRASTED:
        raise DataError(f"`{expression.name}` has {len(levels):,} levels; its contrasts take {MOST_CONTRASTED:,}.")
    try:
        with np.errstate(all="ignore"):
            matrix = (expression.options or _PLAIN).contrasts.get_coding_matrix(levels, reduced).to_numpy(dtype=float)
    except (ValueError, TypeError) as error:
        raise DataError(f"The contrasts of `{expression.name}` do not fit its levels, {listed(levels)}.") from error
    return sparse.csr_array(matrix)


def _columns(piece: _Piece, values: Any) -> Array:
    return values if piece.skipped is None else values[1:]


def _row_products(fast: Array, slow: Array) -> Array:
    with np.errstate(over="ignore"):  # the solver names a column that is not finite
        return (slow[:, None] * fast).reshape(len(slow) * len(fast), fast.shape[1])


def _cells(pieces: Sequence[_Piece], values: Mapping[str, Any]) -> tuple[NDArray[np.signedinteger], int]:
    """Each row's column in the product of coded factors; the width for a row that has none."""
    width, stride = math.prod(piece.width for piece in pieces), 1
    dtype = np.min_scalar_type(-len(pieces) * width - 1)
    shares = []
    for piece in pieces:
        labels = values[piece.factor]
        position = labels.table.astype(np.intp)
        if piece.skipped is not None:
            position = np.where(position == piece.skipped, -1, position - (position > piece.skipped))
        shares.append(np.where(position < 0, width, position * stride).astype(dtype).take(labels.codes))
        stride *= piece.width
    return shares[0] if len(shares) == 1 else np.minimum(reduce(np.add, shares), width), width


def _mapping(products: Sequence[Sequence[_Piece]], intercept: bool) -> Any:
    """From the columns as built (indicators, which vary fastest) to those named; None if they are the same."""
    if all(_is_direct(pieces) for pieces in products):
        return None
    blocks = [sparse.eye_array(1)] * intercept
    for pieces in products:
        slowest_first = pieces[::-1]
        factors = [sparse.eye_array(p.width) if p.contrasts is None else p.contrasts for p in slowest_first]
        rows = np.arange(math.prod(piece.width for piece in pieces)).reshape([p.width for p in slowest_first])
        built = rows.transpose(np.argsort([piece.is_coded for piece in slowest_first], kind="stable")).ravel()
        blocks.append(reduce(sparse.kron, factors).tocsr()[built])
    return sparse.block_diag(blocks, format="csr")


def _is_direct(pieces: Sequence[_Piece]) -> bool:
    order = [not piece.is_coded for piece in pieces if piece.width > 1]
    return order == sorted(order) and all(piece.contrasts is None for piece in pieces)
