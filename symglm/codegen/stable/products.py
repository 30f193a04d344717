"""Rational functions, kept as products of polynomials.

SymPy's own simplifiers search for all factors, which can take minutes. Derivatives only ever cancel against factors
that have been seen, so trial division by those is enough, and its work can be counted.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

# A monomial is one integer with a field of bits for the power of each generator, so that multiplying is adding.
_BITS = 12
_MAX_GENERATORS = 400
_MAX_POWER = 64
_MAX_TERMS = 600
_BORROWS = sum(1 << (_BITS * (index + 1) - 1) for index in range(_MAX_GENERATORS))

Terms = dict[int, int]
Polynomial = tuple[tuple[int, int], ...]  # (monomial, coefficient), the leading term first and positive


class TooLarge(ArithmeticError):
    """The algebra has outgrown its limits."""


@dataclass(frozen=True)
class Product:
    """coefficient × Π factor**power, where a factor is a lone generator or has no common divisor."""

    coefficient: Fraction
    factors: tuple[tuple[Polynomial, int], ...] = ()

    @property
    def monic(self) -> "Product":
        return Product(Fraction(1), self.factors)


def constant(value: Fraction | int) -> Product:
    """A rational number."""
    return Product(Fraction(value))


ONE, MINUS_ONE, HALF = constant(1), constant(-1), constant(Fraction(1, 2))


def lone(index: int) -> Polynomial:
    """The polynomial that is one generator."""
    if index >= _MAX_GENERATORS:
        raise TooLarge
    return ((1 << (_BITS * index), 1),)


def whole(factor: Polynomial, power: int = 1) -> Product:
    """A power of one factor."""
    return Product(Fraction(1), ((factor, power),))


@lru_cache(maxsize=20_000)
def powers(monomial: int) -> dict[int, int]:
    """The power of each generator in a monomial. The result is shared: do not change it."""
    found = {}
    while monomial:
        index = (monomial.bit_length() - 1) // _BITS
        found[index] = monomial >> (_BITS * index)
        monomial -= found[index] << (_BITS * index)
    return found


def generators_of(factor: Polynomial) -> list[int]:
    """The generators that a polynomial holds."""
    return sorted({index for monomial, _ in factor for index in powers(monomial)})


class Ring:
    """Arithmetic on products, within a budget that counts operations on terms."""

    def __init__(self) -> None:
        self.work_left = 0
        self.roots: dict[Polynomial, tuple[int, Product]] = {}  # generator**degree is that product
        self.divisors: dict[Polynomial, frozenset[int]] = {}  # the factors seen so far, with their generators

    def multiply(self, *parts: Product) -> Product:
        """The product of products."""
        return self._combine([(part, 1) for part in parts])

    def power(self, base: Product, exponent: int) -> Product:
        """A whole power."""
        if abs(exponent) > _MAX_POWER:
            raise TooLarge
        return self._combine([(base, exponent)])

    def divide(self, numerator: Product, denominator: Product) -> Product:
        """A quotient."""
        return self._combine([(numerator, 1), (denominator, -1)])

    def _combine(self, parts: list[tuple[Product, int]]) -> Product:
        coefficient = Fraction(1)
        factors: dict[Polynomial, int] = {}
        self.spend(3 * len(parts))
        for part, exponent in parts:
            if part.coefficient != 1:
                coefficient *= part.coefficient**exponent
            for factor, power in part.factors:
                factors[factor] = factors.get(factor, 0) + power * exponent
        if not coefficient:
            return constant(0)
        carried = []
        for factor in factors:
            if factor in self.roots:
                degree, radicand = self.roots[factor]
                times, factors[factor] = divmod(factors[factor], degree)
                carried += [(radicand, times)] * bool(times)
        result = Product(coefficient, tuple(sorted(pair for pair in factors.items() if pair[1])))
        return self._combine([(result, 1), *carried]) if carried else result

    def add(self, *parts: Product) -> Product:
        """The sum, over a common denominator and with the known factors taken out."""
        parts = tuple(part for part in parts if part.coefficient)
        if len(parts) < 2:
            return parts[0] if parts else constant(0)
        tables = [dict(part.factors) for part in parts]
        common = {factor: min(table.get(factor, 0) for table in tables) for table in tables for factor in table}
        scale = math.lcm(*(part.coefficient.denominator for part in parts))
        terms: Terms = {}
        for part, table in zip(parts, tables, strict=True):
            expanded = {0: int(part.coefficient * scale)}
            for factor, lowest in common.items():
                self.notice(factor)
                expanded = self.expand(expanded, factor, table.get(factor, 0) - lowest)
            for monomial, coefficient in expanded.items():
                terms[monomial] = terms.get(monomial, 0) + coefficient
        return self.multiply(Product(Fraction(1, scale), tuple(common.items())), self.factor(terms))

    def notice(self, factor: Polynomial) -> None:
        """Try this factor as a divisor from now on."""
        if len(factor) > 1 and factor not in self.divisors:
            self.divisors[factor] = frozenset(generators_of(factor))

    def expand(self, terms: Terms, factor: Polynomial, power: int) -> Terms:
        """terms × factor**power, multiplied out."""
        if power > _MAX_POWER:
            raise TooLarge
        for _ in range(power):
            self.spend(len(terms) * len(factor))
            result: Terms = {}
            for monomial, coefficient in terms.items():
                for other, weight in factor:
                    result[monomial + other] = result.get(monomial + other, 0) + coefficient * weight
            terms = result
            if len(terms) > _MAX_TERMS:
                raise TooLarge
        return terms

    def term(self, monomial: int, coefficient: int, values: Mapping[int, Product] | None = None) -> Product:
        """One term as a product, with `values` in the place of some generators."""
        parts = [((values or {}).get(index) or whole(lone(index)), power) for index, power in powers(monomial).items()]
        return self._combine([(constant(coefficient), 1), *parts])

    def substitute(self, factor: Iterable[tuple[int, int]], values: Mapping[int, Product]) -> Product:
        """A polynomial with `values` in the place of some generators."""
        return self.add(*(self.term(monomial, coefficient, values) for monomial, coefficient in factor))

    def factor(self, terms: Terms) -> Product:
        """A polynomial as a product."""
        terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
        if not terms:
            return constant(0)
        tables = [powers(monomial) for monomial in terms]
        self.spend(2 * len(terms))
        for root, (degree, _) in self.roots.items():
            [index] = powers(root[0][0])
            if any(table.get(index, 0) >= degree for table in tables):
                return self.substitute(terms.items(), {})
        shared = sum(min(table.get(index, 0) for table in tables) << (_BITS * index) for index in tables[0])
        content = math.gcd(*terms.values()) * (1 if terms[max(terms)] > 0 else -1)
        terms = {monomial - shared: coefficient // content for monomial, coefficient in terms.items()}
        present = {index for table in tables for index in table}
        parts = [self.term(shared, content)]
        for divisor in sorted((d for d, needed in self.divisors.items() if needed <= present), key=len):
            while len(terms) > 1 and (quotient := self._quotient(terms, divisor)) is not None:
                terms = quotient
                parts.append(whole(divisor))
        if len(terms) > 1:
            parts.append(whole(tuple(sorted(terms.items(), reverse=True))))
        return self.multiply(*parts)

    def _quotient(self, terms: Terms, divisor: Polynomial) -> Terms | None:
        """terms / divisor, if that is a polynomial."""
        (leading, weight), last = divisor[0], min(terms) - divisor[-1][0]
        if last < 0 or last & _BORROWS:
            return None
        rest, quotient = dict(terms), {}
        while rest:
            self.spend(len(divisor))
            top = max(rest)
            shift, (multiple, remainder) = top - leading, divmod(rest[top], weight)
            if shift < last or shift & _BORROWS or remainder:
                return None
            quotient[shift] = multiple
            for monomial, coefficient in divisor:
                rest[monomial + shift] = rest.get(monomial + shift, 0) - multiple * coefficient
                if not rest[monomial + shift]:
                    del rest[monomial + shift]
        return quotient

    def spend(self, work: int) -> None:
        """Count some work against the budget."""
        self.work_left -= work
        if self.work_left < 0:
            raise TooLarge
