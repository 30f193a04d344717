"""The functions that need a sum or an integral over the support, which the module then works out numerically.

With l = log(b) + eta*T, the loss is log(total of exp(l)) - l. Its gradient is E[l'] - l', and its Hessian is
Cov[l'] + E[l''] - l''.
"""

from collections.abc import Sequence

import sympy as sp

from symglm.codegen.compose import Composition
from symglm.codegen.headers import FIXED
from symglm.codegen.loss import derivatives, split
from symglm.codegen.rows import Sheet


def _moments(terms: str, grid: str, z: str = "z") -> str:
    return f"_moments({terms}, {grid}, {z}, {FIXED})"


def support_grid(model: Composition, sheet: Sheet) -> str:
    """The support's ends and step as a tuple's text."""
    support = model.family.support
    step = support.step or (sp.gcd_list([m - support.low for m in support.members]) if support.members else sp.S.Zero)
    low, high, stride = (sheet.writer.text(part) for part in (support.low, support.high, step))
    return f"({low}, {high}, {f'{stride}.0' if step.is_Integer else f'float({stride})'})"


class Terms:
    """A function that gives a log weight and some functions of y, for `_moments` to total."""

    def __init__(self, name: str, sheet: Sheet, log_weight: sp.Expr, functions: Sequence[sp.Expr]) -> None:
        self.name, self.sheet = name, sheet
        self.outputs = [
            sheet.scalar(f"{name[1:].replace('_', ' ')} {place}", part, variable=f"term{place}")
            for place, part in enumerate((log_weight, *functions))
        ]

    def define(self, constants: Sequence[sp.Symbol] | None = None) -> None:
        """Emit it."""
        values = {output.variable: self.sheet.value(output) for output in self.outputs}
        self.sheet.writer.define(self.name, [*self.sheet.compute(values), f"return {', '.join(values)}"], constants)


class Orders:
    """The loss and its derivatives in the predictors of a sheet, from l alone."""

    def __init__(self, name: str, sheet: Sheet, exponent: sp.Expr, y: sp.Symbol, grid: str) -> None:
        gradient, hessian = derivatives(exponent, sheet.space.predictors)
        self.count = len(gradient)
        self.curved = {(i, j): entry for i, row in enumerate(hessian) for j, entry in enumerate(row) if entry.has(y)}
        self.terms = Terms(name, sheet, exponent, [*gradient, *self.curved.values()])
        self.moments = _moments(name, grid)

    def loss(self) -> list[str]:
        """The body of `row_loss`."""
        return [f"return {self.moments}[0] - {self.terms.name}(y, z, {FIXED})[0]"]

    def first(self) -> list[str]:
        """The body of the first-order function."""
        return [*self._opening("_"), f"return total - own[0], excess[:{self.count}]"]

    def second(self) -> list[str]:
        """The body of the second-order function."""
        lines = [*self._opening("covariances"), f"hessian = covariances[:{self.count}, :{self.count}]"]
        for place, index in enumerate(self.curved, self.count):
            lines += [f"hessian{list(entry)} += excess[{place}]" for entry in sorted({index, index[::-1]})]
        return [*lines, f"return total - own[0], excess[:{self.count}], hessian"]

    def information(self) -> list[str]:
        """The body of `row_information`."""
        return [f"return {self.moments}[2][:{self.count}, :{self.count}]"]

    def _opening(self, covariances: str) -> list[str]:
        return [
            f"total, means, {covariances} = {self.moments}",
            f"own = np.array(np.broadcast_arrays(total, *{self.terms.name}(y, z, {FIXED}))[1:])",
            "excess = means - own[1:]",
        ]


def response_moments(model: Composition, sheet: Sheet, loss: sp.Expr) -> tuple[Terms, list[str], list[str]]:
    """The terms for E[y] and Var[y], and the bodies of `row_mean` and `row_variance`."""
    y = model.family.y
    terms = Terms("_terms_of_y", sheet, -split(loss, [y]).varying, [y])
    moments = _moments(terms.name, support_grid(model, sheet))
    return terms, [f"return {moments}[1][0]"], [f"return {moments}[2][0, 0]"]


def cumulants(model: Composition, sheet: Sheet) -> None:
    """`log_partition`, `mean` and `variance`, on a sheet whose predictors are eta."""
    natural = model.family.natural
    assert natural is not None and natural.log_b is not None
    exponent = sum(eta * statistic for eta, statistic in zip(sheet.space.predictors, natural.T, strict=True))
    terms = Terms("_terms_in_eta", sheet, exponent + natural.log_b, natural.T)
    terms.define()
    single = len(natural.T) == 1
    moments = _moments(terms.name, support_grid(model, sheet), "np.asarray(eta, dtype=float)" + "[None]" * single)
    for name, part in (
        ("log_partition", "[0]"),
        ("mean", "[1]" + "[0]" * single),
        ("variance", "[2]" + "[0, 0]" * single),
    ):
        sheet.writer.define(name, [f"return {moments}{part}"])
