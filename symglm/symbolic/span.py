"""Linear relations between functions: found numerically, then solved exactly."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import sympy as sp

from symglm.symbolic import points
from symglm.symbolic.points import Number, Point
from symglm.symbolic.sets import Sets
from symglm.symbolic.tidy import tidy
from symglm.symbolic.totals.evaluate import context

_ROWS = 14


@dataclass(frozen=True)
class Grid:
    """Exact points of some variables, and a few settings of the constants that they and the functions may hold."""

    places: Sequence[Point]
    settings: Sequence[Point]
    sets: Sets

    @classmethod
    def over(cls, sets: Sets, constants: Sets, landmarks: Sequence[Point] = ()) -> "Grid":
        """A grid over `sets` that takes in the landmarks, such as the places where a Piecewise changes."""
        rng = random.Random(0)
        places = []
        for turn in range(_ROWS):
            place: dict[sp.Symbol, sp.Expr] = {}
            for symbol, values in sets.items():
                place[symbol] = points.member(values, turn, rng).subs(place)
            places.append(place)
        # Landmarks lead, since exact solutions use the first rows, and only there is a test such as y == k settled.
        distinct = {tuple(place.values()): place for place in (*landmarks, *places)}
        return cls(list(distinct.values()), points.sample(constants, points.TYPICAL if constants else 1), sets)

    def table(self, functions: Sequence[sp.Expr], setting: Point) -> dict[int, list[Number]]:
        """By place, the functions' values, for the places that lie in the sets and give finite ones."""
        rows = {}
        for position, place in enumerate(self.places):
            point = {**setting, **{symbol: exact.subs(setting) for symbol, exact in place.items()}}
            if points.inside(self.sets, point):
                rows[position] = [points.value(function, point) for function in functions]
        return {position: row for position, row in rows.items() if all(map(points.is_finite, row))}


def relation(target: sp.Expr, basis: Sequence[sp.Expr], grid: Grid) -> list[sp.Expr] | None:
    """r with target = r[0] + r[1]*basis[0] + ... on the grid's sets, or None. The r may hold constants."""
    functions = [sp.S.One, *basis, target]
    solutions = []
    for setting in grid.settings:
        rows = grid.table(functions, setting)
        found = pivots(rows)
        if len(functions) - 1 in found or not rows:
            return None
        solutions.append((found, rows))
    found, rows = max(solutions, key=lambda solution: len(solution[0]))
    candidates = _rational(found, rows, len(functions) - 1)
    if candidates is not None and _fits(functions, candidates, grid):
        return candidates
    system = sp.Matrix([[functions[j].subs(grid.places[i]) for j in (*found, -1)] for i in found.values()])
    exact = dict(zip(found, system[:, :-1].LUsolve(system[:, -1]), strict=True))
    return [tidy(exact.get(column, sp.S.Zero), grid.settings) for column in range(len(functions) - 1)]


def pivots(rows: dict[int, list[Number]]) -> dict[int, int]:
    """For each column that is no combination of those before it, a row that shows so."""
    found: dict[int, int] = {}
    with context().workdps(points.DIGITS + 10):
        # Each entry carries the size of what was added up to make it, which tells a true zero from rounding.
        left = {position: [(entry, abs(entry)) for entry in row] for position, row in rows.items()}
        for column in range(max(map(len, rows.values()), default=0)):
            clear = [i for i, row in left.items() if abs(row[column][0]) > 1e-30 * row[column][1] + 1e-45]
            if not clear:
                continue
            found[column] = next((i for i in clear if abs(left[i][column][0]) > 1e-6 * left[i][column][1]), clear[0])
            pivot = left.pop(found[column])
            for position, row in left.items():
                ratio = row[column][0] / pivot[column][0]
                left[position] = [
                    (a - ratio * b, m + abs(ratio) * n) for (a, m), (b, n) in zip(row, pivot, strict=True)
                ]
    return found


def _rational(found: dict[int, int], rows: dict[int, list[Number]], count: int) -> list[sp.Expr] | None:
    """The simple fractions nearest to the coefficients at one setting."""
    ctx = context()
    with ctx.workdps(points.DIGITS + 10):
        matrix = ctx.matrix([[rows[i][j] for j in found] for i in found.values()])
        try:
            numbers = dict(zip(found, ctx.lu_solve(matrix, [rows[i][-1] for i in found.values()]), strict=True))
        except ZeroDivisionError:
            return None
    if any(abs(number) > 1e9 for number in numbers.values()):
        return None
    fractions = [Fraction(float(numbers.get(column, 0))).limit_denominator(1000) for column in range(count)]
    return [sp.Rational(fraction.numerator, fraction.denominator) for fraction in fractions]


def _fits(functions: Sequence[sp.Expr], coefficients: Sequence[sp.Expr], grid: Grid) -> bool:
    combination = sp.Add(*(r * function for r, function in zip(coefficients, functions, strict=False)))
    tables = (grid.table([combination, functions[-1]], setting) for setting in grid.settings)
    return all(points.close(*row) for table in tables for row in table.values())
