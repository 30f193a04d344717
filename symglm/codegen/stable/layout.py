"""From products back to graphs: scale sums, pair terms into expm1 and erfc, and nest what is left."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from symglm.codegen.stable import graph
from symglm.codegen.stable.algebra import Algebra, Generator, Mode
from symglm.codegen.stable.graph import Level, Node, make
from symglm.codegen.stable.products import (
    MINUS_ONE,
    Polynomial,
    Product,
    TooLarge,
    constant,
    generators_of,
    lone,
    powers,
    whole,
)

_MAX_TERMS = 150  # a longer sum is not worth reading
_WORK_PER_TERM = 30

Exponent = dict[Product, Fraction]  # a sum of multiples


@dataclass(frozen=True)
class _Term:
    coefficient: int
    factors: dict[Node, int]
    exponent: Exponent


def _plus(first: Exponent, second: Exponent, times: int) -> Exponent:
    both = {part: first.get(part, Fraction(0)) + times * second.get(part, 0) for part in first | second}
    return {part: multiple for part, multiple in both.items() if multiple}


def _with(factors: dict[Node, int], function: Node) -> dict[Node, int]:
    """The factors and one more, which comes last."""
    return {node: power for node, power in factors.items() if node is not function} | {
        function: factors.get(function, 0) + 1
    }


class Layout:
    """Writes the products of one algebra as graphs."""

    def __init__(self, algebra: Algebra, *, merges: bool, steps: bool = False) -> None:
        self.algebra = algebra
        self.merges = merges  # whether a term gets one exponential, which overflows only if the term does
        self.steps = steps  # whether f(x + d) − f(x) is one function, for the logarithm and log Γ's derivatives
        self.done: dict[Product, Node] = {}

    def __call__(self, product: Product) -> Node:
        if product not in self.done:
            factors = self.algebra.settle(product)
            centred = (self.algebra.power(self._centred(factor), power) for factor, power in factors.factors)
            self.done[product] = self._write(self.algebra.multiply(constant(factors.coefficient), *centred))
        return self.done[product]

    def _write(self, product: Product) -> Node:
        factors: list[tuple[Node, int]] = []
        exponent: Exponent = {}
        coefficient = product.coefficient
        for factor, power in product.factors:
            if len(factor) > _MAX_TERMS:
                raise TooLarge
            self.algebra.spend(_WORK_PER_TERM * len(factor))
            scaled = len(factor) == 1 or self.algebra.mode >= Mode.SCALED
            lead = factor[0] if len(factor) == 1 or not scaled else self.algebra.largest_term(factor)
            shift = self._term(*lead, {}).exponent if scaled else {}
            exponent = _plus(exponent, shift, power)
            node = _nested([self._atoms(term) for term in self._paired([self._term(*t, shift) for t in factor])])
            if len(factor) > 1 and node.op == "sub" and self.algebra.bounds.sign(node) < 0:
                node, coefficient = graph.negate(node), coefficient * Fraction(-1) ** power
            factors.append((node, power))
        return graph.product([*factors, *self._exponentials(exponent).items()], coefficient)

    def _term(self, monomial: int, coefficient: int, shift: Exponent) -> _Term:
        factors, exponent = {}, _plus({}, shift, -1)
        for index, power in powers(monomial).items():
            generator = self.algebra.generators[index]
            if generator.kind == "exp":
                exponent = _plus(exponent, {generator.argument: generator.multiple}, power)
            else:
                factors[generator.node] = power
        return _Term(coefficient, factors, exponent)

    def _atoms(self, term: _Term) -> tuple[int, dict[Node, int]]:
        return term.coefficient, term.factors | self._exponentials(term.exponent)

    def _argument(self, exponent: Exponent) -> Node:
        return graph.total(self(Product(multiple, part.factors)) for part, multiple in exponent.items())

    def _exponentials(self, exponent: Exponent) -> dict[Node, int]:
        if self.merges and len(exponent) > 1:
            return {make("exp", self._argument(exponent)): 1}
        found = {}
        for part, multiple in exponent.items():
            # Powers of the finest exponential in use share its work.
            units = [g.multiple for g in self.algebra.generators if g.kind == "exp" and g.argument == part]
            unit = min((u for u in units if (multiple / u).denominator == 1), default=abs(multiple))
            found[make("exp", self._argument({part: unit if multiple > 0 else -unit}))] = int(abs(multiple) / unit)
        return found

    def _paired(self, terms: list[_Term]) -> list[_Term]:
        """The same sum, with exp(x) − 1 and 2 − erfc(x) as single functions."""
        by_size: dict[int, list[_Term]] = {}
        for term in terms:
            by_size.setdefault(term.coefficient, []).append(term)
        options = []
        for first in terms:
            partners = [*by_size.get(-first.coefficient, ()), *by_size.get(-2 * first.coefficient, ())]
            self.algebra.spend(len(partners))
            options += [(pair, first, second) for second in partners if (pair := self._pair(first, second))]
        if not options:
            return terms
        # The simplest pair first: of f(x + 1), f(x + z) and f(x), those that differ by 1.
        pair, first, second = min(options, key=lambda option: [*option[0].factors][-1].args[-1].depth)
        return self._paired([pair, *(term for term in terms if term is not first and term is not second)])

    def _pair(self, first: _Term, second: _Term) -> _Term | None:
        if second.coefficient == -first.coefficient and first.factors == second.factors:
            if first.exponent and not second.exponent:
                return _Term(first.coefficient, _with(first.factors, make("expm1", self._argument(first.exponent))), {})
        elif second.coefficient == -first.coefficient and first.exponent == second.exponent and self.steps:
            if sum(first.factors.values()) != sum(second.factors.values()):
                return None
            one, other = Counter(first.factors), Counter(second.factors)
            differing = [*(one - other).elements(), *(other - one).elements()]
            if (one - other).total() == 1 and len(differing) == 2 and (step := self._step(*differing)):
                return _Term(first.coefficient, _with(one & other, step), first.exponent)
        elif second.coefficient == -2 * first.coefficient and first.exponent == second.exponent:
            for node in first.factors:
                if node.op == "erfc" and Counter(first.factors) == Counter(second.factors) + Counter([node]):
                    complement = make("erfc", graph.negate(node.args[0]))
                    return _Term(-first.coefficient, _with(second.factors, complement), first.exponent)
        return None

    def _step(self, end: Node, start: Node) -> Node | None:
        """end − start, if they are one function, at positive arguments of which the first is never the less."""
        algebra = self.algebra
        if end.op != start.op or end.op not in ("log", "loggamma", "digamma", "trigamma"):
            return None
        high, low = (algebra.generators[algebra.indices[node]].argument for node in (end, start))
        size = algebra.add(high, algebra.multiply(MINUS_ONE, low))
        # Only a shift by something simple is known more exactly than the arguments are.
        if len(graph.walk([self(size)])) > len(graph.walk(end.args + start.args)) + 1:
            return None
        if algebra.bounds.sign(self(size)) <= 0 or algebra.bounds.sign(start.args[0]) <= 0:
            return None
        if end.op == "log":
            return make("log1p", self(algebra.divide(size, low)))
        return make(f"{end.op}_step", start.args[0], self(size))

    def _centred(self, factor: Polynomial) -> Product:
        """A polynomial in y as one in a residual such as y − z, if that is shorter: its powers cancel less."""
        algebra, best = self.algebra, whole(factor)
        if len(factor) < 3 or algebra.level(factor) < Level.PREDICTOR:
            return best
        for index in generators_of(factor):
            degree = max(powers(monomial).get(index, 0) for monomial, _ in factor)
            if degree < 2 or algebra.generators[index].node.level != Level.RESPONSE:
                continue
            if degree == 2:
                [(unit, _)] = lone(index)
                slope = {m - unit: c * powers(m)[index] for m, c in factor if index in powers(m)}
                for part, _ in algebra.factor(slope).factors:
                    if len(part) > 1 and index in generators_of(part) and algebra.level(part) == Level.PREDICTOR:
                        algebra.centres[part] = index
            for centre in [centre for centre, linear_in in algebra.centres.items() if linear_in == index]:
                moved = algebra.substitute(factor, {index: self._from_residual(centre, index)})
                best = min(best, moved, key=lambda product: sum(len(part) - 1 for part, _ in product.factors))
        return best

    def _from_residual(self, centre: Polynomial, index: int) -> Product:
        """Generator `index`, in terms of a new generator that stands for `centre`."""
        algebra, [(unit, _)] = self.algebra, lone(index)
        residual = algebra.adopt(Generator(self._write(whole(centre))))
        slope = algebra.factor({m - unit: c for m, c in centre if index in powers(m)})
        offset = algebra.factor({m: -c for m, c in centre if index not in powers(m)})
        return algebra.divide(algebra.add(residual, offset), slope)


def _nested(terms: list[tuple[int, dict[Node, int]]]) -> Node:
    """A sum of products by Horner's rule, taking out functions of the predictors first."""
    free = [term for term in terms if all(node.level < Level.PREDICTOR for node in term[1])]
    if 1 < len(free) < len(terms):  # these may cancel exactly, so they meet first
        return graph.total([_nested(free), _nested([term for term in terms if term not in free])])
    counts = Counter(node for _, factors in terms for node in factors)
    repeated = [node for node, count in counts.items() if count > 1]
    if not repeated:
        return graph.total(graph.product(factors.items(), coefficient) for coefficient, factors in terms)
    common = max(repeated, key=lambda node: (node.level == Level.PREDICTOR, counts[node], node.depth, node.digest))
    inside = [term for term in terms if common in term[1]]
    shared = {node: min(factors.get(node, 0) for _, factors in inside) for node in inside[0][1]}
    scale = min(abs(coefficient) for coefficient, _ in inside)
    scale = scale if all(coefficient % scale == 0 for coefficient, _ in inside) else 1
    inner = _nested([(c // scale, dict(Counter(factors) - Counter(shared))) for c, factors in inside])
    outside = _nested([term for term in terms if common not in term[1]])
    return graph.total([graph.product([*shared.items(), (inner, 1)], scale), outside])
