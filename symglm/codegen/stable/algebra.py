"""Rational functions of generators such as exp(z), seen from one point: the witness.

The witness tells which term of a sum is largest, and which arguments are small. It steers the choice among identities,
and never enters a result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from typing import Any, Literal

from symglm.codegen.stable.bounds import Bounds
from symglm.codegen.stable.exact import Point
from symglm.codegen.stable.graph import Level, Node
from symglm.codegen.stable.products import ONE, Polynomial, Product, Ring, constant, generators_of, lone, powers, whole

_CANCELLATION = 256  # a sum cancels if its largest term is this many times its value
_MAX_REFINEMENTS = 8


class Mode(IntEnum):
    """How far to adapt a form to the witness. Each mode includes those before it."""

    PLAIN = 0  # cancel common factors
    SCALED = 1  # divide each sum by the exponentials of its largest term
    MERGED = 2  # take one exponential for several, scale special functions, and rationalise square roots
    EXPANDED = 3  # split functions into leading terms and a remainder, until what cancels has done so exactly


@dataclass
class Generator:
    """A value that the algebra treats as a symbol."""

    node: Node
    kind: Literal["other", "exp", "log"] = "other"
    argument: Product = ONE  # of exp(multiple × argument), log(argument), or a derivative of log Γ
    multiple: Fraction = Fraction(1)
    refine: Callable[[], Product] | None = None  # the same value, as its leading term and a remainder


class Algebra(Ring):
    """A ring whose generators have values at a witness."""

    def __init__(self, witness: Point, mode: Mode, bounds: Bounds, lowest: Level) -> None:
        super().__init__()
        self.witness, self.mode, self.bounds = witness, mode, bounds
        self.lowest = lowest  # parts that vary less than this are not adapted to the witness
        self.generators: list[Generator] = []
        self.indices: dict[Node, int] = {}
        self.settled: dict[Polynomial, Product] = {}
        self.centres: dict[Polynomial, int] = {}  # sums such as y − z, and the generator that they are linear in

    def adopt(self, generator: Generator) -> Product:
        """The generator as a product; the first with a given node stands for all."""
        if generator.node not in self.indices:
            self.indices[generator.node] = len(self.generators)
            self.generators.append(generator)
        return whole(lone(self.indices[generator.node]))

    def only(self, factor: Polynomial) -> Generator | None:
        """The generator, if the factor is just one."""
        return self.generators[generators_of(factor)[0]] if len(factor) == 1 else None

    def level(self, factor: Polynomial) -> Level:
        """The most variable thing in a factor."""
        return max(self.generators[index].node.level for index in generators_of(factor))

    def term_values(self, factor: Polynomial) -> list[Any]:
        """The value of each term at the witness."""
        values = {index: self.witness(self.generators[index].node) for index in generators_of(factor)}
        return [
            self.witness.mp.fprod([coefficient, *(values[index] ** power for index, power in powers(monomial).items())])
            for monomial, coefficient in factor
        ]

    def value(self, product: Product) -> Any:
        """The value at the witness."""
        parts = [sum(self.term_values(factor)) ** power for factor, power in product.factors]
        return self.witness.mp.fprod([product.coefficient.numerator, *parts]) / product.coefficient.denominator

    def largest_term(self, factor: Polynomial) -> tuple[int, int]:
        """The term that is largest at the witness."""
        sizes = [abs(value) for value in self.term_values(factor)]
        return factor[sizes.index(max(sizes))]

    def settle(self, product: Product) -> Product:
        """The same value without sums that cancel at the witness, as far as the mode and the generators allow."""
        if self.mode < (Mode.MERGED if self.roots else Mode.EXPANDED):
            return product
        for factor, _ in product.factors:
            if factor not in self.settled:
                self.settled[factor] = self._refined(whole(factor), _MAX_REFINEMENTS) or whole(factor)
        parts = (self.power(self.settled[factor], power) for factor, power in product.factors)
        return self._without_pole(self.multiply(constant(product.coefficient), *parts))

    def _without_pole(self, product: Product) -> Product:
        """Where a sum such as z1² + z2² vanishes in a denominator, refining the numerator may reveal it there too."""
        poles = [
            (f, power) for f, power in product.factors if power < 0 and len(f) > 1 and abs(self.value(whole(f))) < 1e-9
        ]
        for factor in (factor for factor, power in product.factors if poles and power == 1 and len(factor) > 1):
            if values := self._refinements(generators_of(factor)):
                refined = self.multiply(self.divide(product, whole(factor)), self.substitute(factor, values))
                if any(dict(refined.factors).get(pole, 0) > power for pole, power in poles):
                    return self._without_pole(refined)
        return product

    def _refinements(self, indices: list[int]) -> dict[int, Product]:
        if self.mode < Mode.EXPANDED:
            return {}
        return {index: refine() for index in indices if (refine := self.generators[index].refine)}

    def _refined(self, product: Product, steps: int) -> Product | None:
        parts = [constant(product.coefficient)]
        for factor, power in product.factors:
            part: Product | None = whole(factor)
            # What cancels with nothing left to refine is exact, or else a true zero of the sum.
            cancelling = self._cancelling(factor)
            values = self._refinements(cancelling)
            if better := self.substitute(factor, values) if values else self._rationalized(factor, cancelling):
                part = self._refined(better, steps - 1) if steps else None
            if part is None:
                return None
            parts.append(self.power(part, power))
        return self.multiply(*parts)

    def _rationalized(self, factor: Polynomial, cancelling: list[int]) -> Product | None:
        """a + b r as (a² − b² r²) / (a − b r), for a square root r, if that takes the cancellation away."""
        for index in (index for index in cancelling if self.roots.get(lone(index), (0,))[0] == 2):
            conjugate = tuple((monomial, -c if index in powers(monomial) else c) for monomial, c in factor)
            if not self._cancelling(conjugate):
                above = self.factor(self.expand(dict(factor), conjugate, 1))
                if not any(index in self._cancelling(part) for part, _ in above.factors):
                    return self.divide(above, self.factor(dict(conjugate)))
        return None

    def _cancelling(self, factor: Polynomial) -> list[int]:
        """The generators of the largest terms, if those cancel."""
        if len(factor) == 1 or self.level(factor) < self.lowest:
            return []
        values = self.term_values(factor)
        small = max(map(abs, values)) / _CANCELLATION
        if abs(sum(values)) >= small:
            return []
        return generators_of(tuple(term for term, value in zip(factor, values, strict=True) if abs(value) > small))
