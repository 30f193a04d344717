"""From graphs to products: arithmetic, exponentials and logarithms."""

import math
from fractions import Fraction

import sympy as sp

from symglm.codegen.stable import graph
from symglm.codegen.stable.algebra import Algebra, Generator, Mode
from symglm.codegen.stable.exact import literal
from symglm.codegen.stable.graph import Level, Node, make, number
from symglm.codegen.stable.layout import Layout
from symglm.codegen.stable.operations import CHOICES, CONDITIONS
from symglm.codegen.stable.products import HALF, MINUS_ONE, ONE, Polynomial, Product, constant, lone, powers, whole

SMALL = 0.3  # an argument up to this size is worth a series
_DOMINATED = 0.1  # the share of its largest term below which the rest of a sum is a correction
_LARGEST_SPLIT = 8  # exp(c x) is a power of a generator for numerators and denominators of c up to this


def offset(x: Product) -> Fraction:
    """The number among the terms of a sum."""
    is_sum = [power for _, power in x.factors] == [1]
    return x.coefficient * (dict(x.factors[0][0]).get(0, 0) if is_sum else 0)


class Elementary:
    """Converts graphs to products. A method named `_of_<op>` converts that operation, from converted arguments."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra, self.layout = (
            algebra,
            Layout(algebra, merges=algebra.mode >= Mode.MERGED, steps=algebra.lowest < Level.PREDICTOR),
        )
        self.done: dict[Node, Product] = {}

    def __call__(self, node: Node) -> Product:
        if node not in self.done:
            self.done[node] = self._convert(node)
        return self.done[node]

    def _convert(self, node: Node) -> Product:
        algebra, op = self.algebra, node.op
        if op == "number":
            return constant(node.data)
        if not node.args or op in CHOICES or op in CONDITIONS:
            return algebra.adopt(Generator(node))
        if op in ("add", "sub", "neg"):
            return algebra.add(*(self.times(constant(sign), self(term)) for term, sign in graph.summands(node)))
        args = [self(arg) for arg in node.args]
        if node.args == (graph.ZERO,) and (value := literal(node)).is_integer():
            return constant(int(value))
        # These identities hold for real logarithms only.
        if op in ("sqrt", "power", "gamma") and algebra.bounds.sign(node.args[0]) <= 0:
            return self.opaque(op, *args)
        rule = getattr(self, f"_of_{op}", None)
        return rule(*args) if rule else self.other(op, *args)

    def other(self, op: str, *args: Product) -> Product:
        """An operation with no method of its own."""
        return self.opaque(op, *args)

    def opaque(self, op: str, *args: Product) -> Product:
        """A function as a generator about which nothing is known."""
        return self.algebra.adopt(Generator(make(op, *map(self.layout, args))))

    def times(self, *parts: Product) -> Product:
        """The product."""
        return self.algebra.multiply(*parts)

    def minus(self, first: Product, second: Product) -> Product:
        """The difference."""
        return self.algebra.add(first, self.times(MINUS_ONE, second))

    def at_witness(self, x: Product, mode: Mode) -> float:
        """The value of x if it varies enough and the mode is reached. Otherwise NaN, which passes no test."""
        if self.algebra.mode < mode or self._level(x) < self.algebra.lowest:
            return math.nan
        return self.algebra.value(self.algebra.settle(x))

    def _of_mul(self, a: Product, b: Product) -> Product:
        return self.times(a, b)

    def _of_div(self, a: Product, b: Product) -> Product:
        return self.algebra.divide(a, b)

    def _of_square(self, x: Product) -> Product:
        return self.algebra.power(x, 2)

    def _of_power(self, base: Product, exponent: Product) -> Product:
        if not base.coefficient:
            return base
        # x**n and x**(n − 1) must share a generator, whatever becomes of log(x).
        shift = math.trunc(offset(exponent))
        rest = self.times(self.minus(exponent, constant(shift)), self._of_log(base))
        return self.times(self.algebra.power(base, shift), self._of_exp(rest))

    def _of_sqrt(self, x: Product) -> Product:
        return self._of_power(x, HALF)

    def _of_abs(self, x: Product) -> Product:
        parts = (self.algebra.power(self._magnitude(whole(factor)), power) for factor, power in x.factors)
        return self.times(constant(abs(x.coefficient)), *parts)

    def _of_sinh(self, x: Product) -> Product:
        return self.times(HALF, self.minus(self._of_exp(x), self.algebra.power(self._of_exp(x), -1)))

    def _of_cosh(self, x: Product) -> Product:
        return self.minus(self._of_exp(x), self._of_sinh(x))

    def _of_tanh(self, x: Product) -> Product:
        return self.algebra.divide(self._of_sinh(x), self._of_cosh(x))

    def _of_atanh(self, x: Product) -> Product:
        return self.times(HALF, self._of_log(self.algebra.divide(self.algebra.add(ONE, x), self.minus(ONE, x))))

    def _of_exp(self, x: Product) -> Product:
        """Multiples of one generator get exponentials of their own. Higher modes part more terms, to cancel more."""
        algebra = self.algebra
        sums = [pair for pair in x.factors if len(pair[0]) > 1]
        terms = [x]
        if len(sums) == 1 and sums[0][1] == 1:
            others = algebra.divide(x, whole(sums[0][0]))
            terms = [self.times(others, algebra.term(*term)) for term in sums[0][0]]
        simple = [term for term in terms if [(len(f), power) for f, power in term.factors] in ([], [(1, 1)])]
        # Apart, the two in exp(y − z) would overflow where it is 1.
        if any(self._is_response(term) for term in simple):
            simple = [term for term in simple if not term.factors]
        elif algebra.mode == Mode.EXPANDED:
            simple = terms
        rest = [term for term in terms if term not in simple]
        fixed = [term for term in rest if algebra.mode >= Mode.MERGED and self._level(term) <= Level.CONSTANT]
        groups = algebra.add(*fixed), algebra.add(*(term for term in rest if term not in fixed))
        return self.times(*(self._exponential(term) for term in (*simple, *groups) if term.coefficient))

    def _level(self, x: Product) -> Level:
        return max((self.algebra.level(factor) for factor, _ in x.factors), default=Level.NUMBER)

    def _is_response(self, x: Product) -> bool:
        return self._level(x) == Level.RESPONSE and not self.layout(x.monic).args

    def _exponential(self, x: Product) -> Product:
        algebra, multiple, argument = self.algebra, x.coefficient, x.monic
        inner = algebra.only(x.factors[0][0]) if [power for _, power in x.factors] == [1] else None
        if max(abs(multiple.numerator), multiple.denominator) > _LARGEST_SPLIT:
            return algebra.power(self._exp_generator(argument, abs(multiple)), 1 if multiple > 0 else -1)
        degree = multiple.denominator
        if inner is None or inner.kind != "log":
            base = root = self._exp_generator(argument, Fraction(1))
            if degree > 1:
                root = self._exp_generator(argument, Fraction(1, degree))
        else:
            base = root = inner.argument
            if degree > 1:
                radicand, exponent = self.layout(base), number(Fraction(1, degree))
                node = make("sqrt", radicand) if degree == 2 else make("power", radicand, exponent)
                root = algebra.adopt(Generator(node))
        if degree > 1:
            algebra.roots[root.factors[0][0]] = degree, base
        return algebra.power(root, multiple.numerator)

    def _exp_generator(self, argument: Product, multiple: Fraction) -> Product:
        x = Product(multiple, argument.factors)
        generator = Generator(make("exp", self.layout(x)), "exp", argument, multiple)
        if abs(self.at_witness(x, Mode.EXPANDED)) < SMALL:
            generator.refine = lambda: self.algebra.add(ONE, self.times(x, self._tail("exp_tail", x, 1)))
        elif near_one := self._exponentials_near_one(x):
            # The constant part comes out of the exponent, as from 2**exp(z) near z = 0.
            parts = [(self.algebra.substitute(factor, near_one), power) for factor, power in x.factors]
            split = self.times(constant(multiple), *(self.algebra.power(*part) for part in parts))
            generator.refine = lambda: self._of_exp(split)
        return self.algebra.adopt(generator)

    def _exponentials_near_one(self, x: Product) -> dict[int, Product]:
        """Those that are factors of x, each as 1 and a remainder."""
        found = (self.algebra.only(factor) for factor, power in x.factors if power == 1)
        return {self.algebra.indices[g.node]: g.refine() for g in found if g and g.kind == "exp" and g.refine}

    def _tail(self, op: str, x: Product, order: int) -> Product:
        """What is left of exp(x) or log(1 + x) from x**order on, divided by that power."""
        leading, sign = (Fraction(1, math.factorial(order)), 1) if op == "exp_tail" else (Fraction(1, order), -1)

        def refine() -> Product:
            return self.algebra.add(constant(leading), self.times(constant(sign), x, self._tail(op, x, order + 1)))

        return self.algebra.adopt(Generator(make(op, self.layout(x), number(order)), refine=refine))

    def _of_log(self, x: Product) -> Product:
        """log |x|, as a sum over the factors of x."""
        x = self.algebra.settle(x)
        if not x.coefficient:
            raise ZeroDivisionError
        primes = sp.factorrat(abs(sp.Rational(x.coefficient)), limit=100)
        terms = [self.times(constant(int(k)), self._log_generator(constant(int(p)))) for p, k in primes.items()]
        return self.algebra.add(*terms, *(self.times(constant(k), self._log_of_factor(f)) for f, k in x.factors))

    def _log_of_factor(self, factor: Polynomial) -> Product:
        algebra = self.algebra
        algebra.notice(factor)
        if generator := algebra.only(factor):
            if generator.kind == "exp":
                return Product(generator.multiple, generator.argument.factors)
            if factor in algebra.roots:
                degree, radicand = algebra.roots[factor]
                return self.times(constant(Fraction(1, degree)), self._of_log(radicand))
            return self._log_generator(self._magnitude(whole(factor)))
        if algebra.mode == Mode.PLAIN or algebra.level(factor) < self.algebra.lowest:
            if len(factor) == 2 and factor[1] == (0, 1):
                return self._log1p(algebra.term(*factor[0]), whole(factor))
            return self._log_generator(self._magnitude(whole(factor)))
        top = algebra.largest_term(factor)
        lead = algebra.term(*top)
        rest = algebra.divide(algebra.factor(dict(term for term in factor if term != top)), lead)
        if abs(algebra.value(rest)) < _DOMINATED:
            return algebra.add(self._of_log(lead), self._log1p(rest, algebra.divide(whole(factor), lead)))
        exponentials = [(index, k) for index, k in powers(top[0]).items() if algebra.generators[index].kind == "exp"]
        scale = self.times(*(whole(lone(index), k) for index, k in exponentials))
        scaled = self._magnitude(algebra.divide(whole(factor), scale))
        return algebra.add(self._of_log(scale), self._log_generator(scaled))

    def _log1p(self, x: Product, one_plus_x: Product) -> Product:
        if abs(self.at_witness(x, Mode.EXPANDED)) < SMALL:
            return self.times(x, self._tail("log_tail", x, 1))
        return self.algebra.adopt(Generator(make("log1p", self.layout(x)), "log", one_plus_x))

    def _log_generator(self, x: Product) -> Product:
        return self.algebra.adopt(Generator(make("log", self.layout(x)), "log", x))

    def _magnitude(self, x: Product) -> Product:
        sign = self.algebra.bounds.sign(self.layout(x))
        return self.times(constant(sign), x) if sign else self.opaque("abs", x)
