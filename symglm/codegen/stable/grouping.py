"""Ways to write one product as a sum of weights times functions of the predictors."""

from collections.abc import Callable, Iterator

from symglm.codegen.stable import graph
from symglm.codegen.stable.algebra import Generator
from symglm.codegen.stable.elementary import Elementary
from symglm.codegen.stable.graph import Level, Node, make
from symglm.codegen.stable.layout import Layout
from symglm.codegen.stable.products import Product, Terms, constant, generators_of, lone, powers, whole

Piece = tuple[Product, Product]  # a weight and what it multiplies
Response = tuple[Node, tuple[Node, ...]]  # y, and the finite ends of its support


def _of_response(generator: Generator) -> bool:
    return generator.node.level == Level.RESPONSE


def _transcendental(generator: Generator) -> bool:
    return generator.kind != "exp" and generator.node.op not in ("variable", "constant", "sqrt", "add", "sub")


def _either(generator: Generator) -> bool:
    return _of_response(generator) or _transcendental(generator)


def groupings(convert: Elementary, product: Product, response: Response | None) -> Iterator[list[Piece]]:
    """The product whole, and split by special functions, by functions of y, and by y's distance from its ends."""
    yield [(constant(1), product)]
    settled = convert.algebra.settle(product)
    for source, outer in ((settled, _transcendental), (settled, _either), (product, _of_response)):
        pieces = _split(convert, source, outer)
        if len(pieces) > 1:
            yield pieces
    if response is None or len(pieces) < 2:
        return
    algebra, y, ends = convert.algebra, convert(response[0]), [convert(end) for end in response[1]]
    linear = dict(pieces)
    if y not in linear:
        return
    slope, intercept = linear.pop(y), linear.pop(constant(1), constant(0))
    values = [algebra.add(intercept, convert.times(end, slope)) for end in ends]
    if len(ends) == 2:
        width = convert.minus(ends[1], ends[0])
        weights = [algebra.divide(part, width) for part in (convert.minus(ends[1], y), convert.minus(y, ends[0]))]
        yield [*linear.items(), *zip(weights, values, strict=True)]
    for end, value in zip(ends, values, strict=True):
        if end.coefficient:
            yield [*linear.items(), (constant(1), value), (convert.minus(y, end), slope)]


def _split(convert: Elementary, product: Product, outer: Callable[[Generator], bool]) -> list[Piece]:
    """The longest sum in the numerator, by its monomials in the `outer` generators."""
    algebra = convert.algebra
    sums = [
        factor
        for factor, power in product.factors
        if power == 1
        and len(factor) > 1
        and algebra.level(factor) == Level.PREDICTOR
        and any(outer(algebra.generators[index]) for index in generators_of(factor))
    ]
    if not sums:
        return []
    longest = max(sums, key=len)
    groups: dict[int, Terms] = {}
    for monomial, coefficient in longest:
        part = sum(k * lone(index)[0][0] for index, k in powers(monomial).items() if outer(algebra.generators[index]))
        groups.setdefault(part, {})[monomial - part] = coefficient
    rest = algebra.divide(product, whole(longest))
    return [(algebra.term(part, 1), convert.times(rest, algebra.factor(terms))) for part, terms in groups.items()]


def written(convert: Elementary, layout: Layout, pieces: list[Piece]) -> Node:
    """The sum of the pieces, with one term for each function of the predictors."""
    algebra = convert.algebra
    weights: dict[Product, Product] = {}
    for weight, value in pieces:
        value = algebra.settle(value)
        varying = constant(1)
        for factor, power in value.factors:
            if algebra.level(factor) == Level.PREDICTOR:
                varying = convert.times(varying, whole(factor, power))
        addition = convert.times(weight, algebra.divide(value, varying))
        weights[varying] = algebra.add(weights.get(varying, constant(0)), addition)
    weights = {value: weight for value, weight in weights.items() if weight.coefficient}
    shared = [set(weight.factors) for weight in weights.values()]
    common = convert.times(*(whole(*pair) for pair in sorted(set.intersection(*shared)))) if shared[1:] else constant(1)
    terms = []
    for value, weight in weights.items():
        weight = algebra.divide(weight, common)
        if _zero_meets_infinity(layout, weight, value):
            terms.append(make("times", layout(weight), layout(value)))
        else:
            terms.append(layout(convert.times(weight, value)))
    return graph.product([(layout(common), 1), (graph.total(terms), 1)])


def _zero_meets_infinity(layout: Layout, weight: Product, value: Product) -> bool:
    if not layout.merges or not weight.factors:
        return False
    weights, values = (layout.algebra.bounds(layout(part)).value for part in (weight, value))
    return bool(((weights == 0) & (abs(values) == float("inf"))).any())
