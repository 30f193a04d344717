"""What becomes of each constant that the user gives no value for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import sympy as sp

from symglm.codegen import analysis
from symglm.codegen.compose import Composition
from symglm.codegen.loss import Loss, exponent_of
from symglm.symbolic import points
from symglm.symbolic.sets import symbols_of

_KINKS = (sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.Min, sp.Max, sp.Heaviside, sp.Mod, sp.KroneckerDelta)
PHI = sp.Symbol("(phi)", positive=True)


@dataclass(frozen=True)
class Dispersion:
    """A constant that factors out of the score as 1/phi."""

    constant: sp.Symbol
    phi: sp.Expr  # in the constant
    inverse: sp.Expr  # the constant, in PHI


@dataclass(frozen=True)
class Roles:
    """Constants that are in neither field are required."""

    dispersion: Dispersion | None = None
    estimated: tuple[sp.Symbol, ...] = ()
    numeric: bool = False  # the derivatives of a(eta) in those constants have to be totalled numerically

    def of(self, constant: sp.Symbol) -> str:
        """The role as the contract names it."""
        if self.dispersion is not None and constant == self.dispersion.constant:
            return "dispersion"
        return "estimated" if constant in self.estimated else "required"

    @property
    def at_unit_dispersion(self) -> Mapping[sp.Symbol, sp.Expr]:
        """The value that fitting gives the dispersion's constant."""
        return {self.dispersion.constant: self.dispersion.inverse.subs(PHI, 1)} if self.dispersion else {}


def roles_of(model: Composition, loss: Loss) -> Roles:
    """Roles follow from the loss under this link: a scale parameter's shape is a dispersion only for the mean."""
    family = model.family
    if family.density.expression is None:
        return Roles()
    tests = [*loss.whole.atoms(*_KINKS), *loss.whole.atoms(sp.core.relational.Relational)]
    # The likelihood cannot be differentiated where a constant moves a kink past y.
    fixed_by_y = symbols_of(family.support).union(*(part.free_symbols for part in tests if part.has(family.y)))
    free = tuple(
        constant
        for constant, values in family.fixed.items()
        if not values.discrete and constant not in fixed_by_y and loss.whole.has(constant)
    )
    # Another constant's estimate would depend on the dispersion, so then both need the likelihood.
    if len(free) == 1 and (dispersion := _dispersion(model, loss, free[0])) is not None:
        return Roles(dispersion)
    if not family.numeric and _can_differentiate(loss.whole, free):
        return Roles(estimated=free)
    exponent = exponent_of(model)
    smooth = tuple(constant for constant in free if _can_differentiate(exponent or loss.whole, [constant]))
    return Roles(estimated=smooth, numeric=exponent is not None)


def _can_differentiate(expression: sp.Expr, constants: Sequence[sp.Symbol]) -> bool:
    """SciPy has no derivative of a Bessel function in its order, for one."""
    return all(analysis.has_code(expression.diff(constant)) for constant in constants)


def _dispersion(model: Composition, loss: Loss, constant: sp.Symbol) -> Dispersion | None:
    family, natural = model.family, model.family.natural
    sets = (*family.fixed.values(), *family.params.values())
    if len(model.z) > 1 or family.numeric or any(constant in symbols_of(values) for values in sets):
        return None
    (z,) = model.z
    # The growth of log(phi) with the constant.
    if model.canonical and natural is not None:
        if natural.T[0].has(constant):
            return None
        mean = model.at_z(natural.a).diff(z)
        growth = mean.diff(constant) / (z * mean.diff(z))
    else:
        score = loss.varying.diff(z)
        growth = -score.diff(constant) / score
    values = family.fixed[constant]
    if (values.low, values.high) == (0, sp.oo) and (power := _number(growth * constant, model)):
        found = Dispersion(constant, constant**power, PHI ** (1 / power))
    elif (values.low, values.high) == (-sp.oo, sp.oo) and (rate := _number(growth, model)):
        found = Dispersion(constant, sp.exp(rate * constant), sp.log(PHI) / rate)
    else:
        return None
    if natural is not None:
        return found
    # Without information to scale the score by, Pearson's residuals need Var[y] = phi * V(E[y]).
    if family.mean is None or family.variance is None or model.at_z(family.mean.value).has(constant):
        return None
    unit = model.at_z(family.variance.value) / found.phi
    return found if analysis.agree(unit.diff(constant), sp.S.Zero, model.points) else None


def _number(expression: sp.Expr, model: Composition) -> sp.Rational | None:
    """The simple fraction that an expression equals everywhere, if there is one."""
    first = points.value(expression, model.points[0])
    if not points.is_finite(first):
        return None
    fraction = sp.Rational(*Fraction(float(first)).limit_denominator(12).as_integer_ratio())
    return fraction if analysis.agree(expression, fraction, model.points) else None
