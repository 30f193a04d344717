"""From graphs to products: the special functions, with their poles and their growth taken out."""

import math
from collections.abc import Callable
from fractions import Fraction

import sympy as sp

from symglm.codegen.stable import expansions
from symglm.codegen.stable.algebra import Generator, Mode
from symglm.codegen.stable.elementary import SMALL, Elementary, offset
from symglm.codegen.stable.graph import make
from symglm.codegen.stable.lowering import polygamma
from symglm.codegen.stable.products import HALF, MINUS_ONE, ONE, Product, constant

_LARGE = 10  # an argument from this size on is worth an asymptotic series
_TERMS = 12  # of a series that are written out
_TWO = constant(2)


class Converter(Elementary):
    """Converts any graph to a product."""

    def other(self, op: str, *args: Product) -> Product:
        """Near zero, an even or odd function is a series."""
        if op not in expansions.EVEN_OR_ODD or not abs(self.at_witness(args[0], Mode.EXPANDED)) < SMALL:
            return self.opaque(op, *args)
        unit = self.algebra.divide(_TWO, self._of_sqrt(self._pi())) if op.startswith("erf") else ONE
        series = self._series("series", args[0], 2, expansions.taylor(op))
        return self.times(unit, self.algebra.power(args[0], expansions.EVEN_OR_ODD[op]), series)

    def _of_sin(self, x: Product) -> Product:
        return self._circular("sin", "cos", x)

    def _of_cos(self, x: Product) -> Product:
        return self._circular("cos", "sin", x)

    def _circular(self, op: str, partner: str, x: Product) -> Product:
        """Near ±1, it is the square root of 1 less its partner's square."""
        value = self.other(op, x)
        near_one = abs(self.at_witness(value, Mode.MERGED)) > 1 - SMALL**2 / 2
        if near_one and self.algebra.mode == Mode.MERGED:
            self.algebra.roots[value.factors[0][0]] = 2, self.minus(ONE, self._of_square(self.opaque(partner, x)))
        return value

    def _pi(self) -> Product:
        return self(make("constant", data=sp.pi))

    def _series(self, op: str, x: Product, step: int, coefficients: expansions.Coefficients) -> Product:
        if not any(coefficients[1:]):
            return constant(coefficients[0])

        def refine() -> Product:
            rest = self.times(self.algebra.power(x, step), self._series(op, x, step, coefficients[1:]))
            return self.algebra.add(constant(coefficients[0]), rest)

        node = make(op, self.layout(x), data=(step, coefficients[:_TERMS]))
        return self.algebra.adopt(Generator(node, refine=refine if len(coefficients) > _TERMS else None))

    def _asymptotic(self, x: Product, step: int, coefficients: expansions.Coefficients) -> Product:
        return self._series("asymptotic", self.algebra.power(x, -1), step, coefficients)

    def _of_erf(self, x: Product) -> Product:
        if abs(self.at_witness(x, Mode.EXPANDED)) < SMALL:
            return self.other("erf", x)
        return self.minus(ONE, self._of_erfc(x))

    def _of_erfc(self, x: Product) -> Product:
        algebra, at = self.algebra, self.at_witness(x, Mode.MERGED)
        if at > 1:
            scaled = Generator(make("erfcx", self.layout(x)))
            if at > _LARGE:
                divisor = self.times(x, self._of_sqrt(self._pi()))
                scaled.refine = lambda: algebra.divide(self._asymptotic(x, 2, expansions.erfcx()), divisor)
            return self.times(self._of_exp(self.times(MINUS_ONE, x, x)), algebra.adopt(scaled))
        if at < -1 or x.coefficient < 0:
            return self.minus(_TWO, self._of_erfc(self.times(MINUS_ONE, x)))
        generator = Generator(make("erfc", self.layout(x)))
        if abs(at) < SMALL:
            generator.refine = lambda: self.minus(ONE, self.other("erf", x))
        return algebra.adopt(generator)

    def _of_gamma(self, x: Product) -> Product:
        return self._of_exp(self._of_loggamma(x))

    def _of_loggamma(self, x: Product) -> Product:
        return self._log_gamma_derivative(0, x)

    def _of_digamma(self, x: Product) -> Product:
        return self._log_gamma_derivative(1, x)

    def _of_trigamma(self, x: Product) -> Product:
        return self._log_gamma_derivative(2, x)

    def _of_polygamma(self, order: Product, x: Product) -> Product:
        return self._log_gamma_derivative(int(order.coefficient) + 1, x)

    def _log_gamma_derivative(self, order: int, x: Product) -> Product:
        algebra = self.algebra

        def log(k: int) -> Product:
            """The k-th derivative of log(x); for k = −1, its integral."""
            if k <= 0:
                return self.times(x, self.minus(log(0), ONE)) if k else self._of_log(x)
            return self.times(constant(-((-1) ** k) * math.factorial(k - 1)), algebra.power(x, -k))

        if abs(self.at_witness(x, Mode.MERGED)) < SMALL:
            return self.minus(self._log_gamma_derivative(order, algebra.add(ONE, x)), log(order))
        if self.at_witness(x, Mode.EXPANDED) > _LARGE:
            rest = self.times(algebra.power(x, -order - 1), self._asymptotic(x, 2, expansions.stirling(order)))
            unit = constant(0) if order else self._of_log(self.times(_TWO, self._pi()))
            return algebra.add(log(order - 1), self.times(HALF, self.minus(unit, log(order))), rest)
        if not order and x in (ONE, _TWO):
            return constant(0)
        node = polygamma(order - 1, self.layout(x)) if order else make("loggamma", self.layout(x))
        return algebra.adopt(Generator(node, argument=x))

    def _of_i0e(self, x: Product) -> Product:
        return self._scaled_bessel(Fraction(0), x, lambda: self.opaque("i0e", x))

    def _of_i1e(self, x: Product) -> Product:
        return self._scaled_bessel(Fraction(1), x, lambda: self.opaque("i1e", x))

    def _of_ive(self, order: Product, x: Product) -> Product:
        if order.factors:
            return self._bessel_of_any_order(order, x)
        return self._scaled_bessel(order.coefficient, x, lambda: self.opaque("ive", order, x))

    def _bessel_of_any_order(self, order: Product, x: Product) -> Product:
        """Near zero, the recurrence leaves only two orders, and the power of x that would underflow comes out."""
        algebra, half, above = self.algebra, self.times(HALF, x), self.algebra.add(order, ONE)
        is_near = abs(self.at_witness(algebra.divide(self._of_square(half), self._of_abs(above)), Mode.MERGED)) < 1
        if not is_near or algebra.bounds.sign(self.layout(x)) <= 0:
            return self.opaque("ive", order, x)
        if -_LARGE < offset(order) < 1 and self._level(x) >= algebra.lowest:
            nearer = self.times(algebra.divide(above, half), self._bessel_of_any_order(above, x))
            return algebra.add(nearer, self._bessel_of_any_order(algebra.add(above, ONE), x))
        if algebra.bounds.sign(self.layout(above)) <= 0:
            return self.opaque("ive", order, x)
        lead = algebra.divide(self._of_power(half, order), self.times(self._of_gamma(above), self._of_exp(x)))
        return self.times(lead, self.opaque("hyp0f1", above, self._of_square(half)))

    def _scaled_bessel(self, order: Fraction, x: Product, plain: Callable[[], Product]) -> Product:
        algebra, at, size = self.algebra, self.at_witness(x, Mode.EXPANDED), self._of_abs(x)
        if order.denominator == 1 and at < -2 * _LARGE:
            return self.times(
                constant(-1 if order % 2 else 1), self._scaled_bessel(order, self.times(MINUS_ONE, x), plain)
            )
        if at > 2 * _LARGE:
            series = self._asymptotic(x, 1, expansions.bessel_far(order, -1))
            return algebra.divide(series, self._of_sqrt(self.times(_TWO, self._pi(), x)))
        if abs(at) < SMALL and order > -1:
            half, series = self.times(HALF, x), self._series("series", x, 2, expansions.bessel_near_zero(order))
            if order.denominator == 1:
                lead = self.times(algebra.power(half, int(order)), constant(Fraction(1, math.factorial(int(order)))))
            else:
                lead = algebra.divide(self._of_power(half, constant(order)), self._of_gamma(constant(order + 1)))
            return algebra.divide(self.times(lead, series), self._of_exp(size))
        return plain()

    def _of_kve(self, order: Product, x: Product) -> Product:
        if order.factors or not self.at_witness(x, Mode.EXPANDED) > 2 * _LARGE:
            return self.opaque("kve", order, x)
        series = self._asymptotic(x, 1, expansions.bessel_far(order.coefficient, 1))
        return self.times(series, self._of_sqrt(self.algebra.divide(self._pi(), self.times(_TWO, x))))

    def _of_lambertw(self, x: Product, branch: Product) -> Product:
        if branch.coefficient or not abs(self.at_witness(x, Mode.EXPANDED)) < SMALL:
            return self.opaque("lambertw", x, branch)
        return self.times(x, self._series("series", x, 1, expansions.lambert()))

    def _of_zeta(self, s: Product, a: Product, order: Product) -> Product:
        algebra, x, k = self.algebra, self.minus(s, ONE), int(order.coefficient)
        at = self.at_witness(x, Mode.MERGED)
        if abs(at) < SMALL:
            pole = self.times(constant((-1) ** k * math.factorial(k)), algebra.power(x, -k - 1))
            return self.times(self._of_power(a, s), algebra.add(pole, self.opaque("zeta_regular", x, a, order)))
        if at > 4 and a == ONE:
            rest = algebra.divide(self.opaque("zeta", s, _TWO, order), self._of_power(_TWO, s))
            return rest if k else algebra.add(ONE, rest)
        return self.opaque("zeta", s, a, order)

    def _of_lerch(self, x: Product, s: Product, a: Product, order: Product) -> Product:
        algebra = self.algebra
        generator = Generator(make("lerch", *map(self.layout, (x, s, a, order))))
        if not order.coefficient and abs(self.at_witness(x, Mode.EXPANDED)) < SMALL:
            first = self._of_power(a, self.times(MINUS_ONE, s))
            generator.refine = lambda: algebra.add(
                first, self.times(x, self._of_lerch(x, s, algebra.add(a, ONE), order))
            )
        return algebra.adopt(generator)
