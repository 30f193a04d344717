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
from symglm.codegen.writer import Writer
from symglm.symbolic import points
from symglm.symbolic.form import ValueSet
from symglm.symbolic.logs import split_log


def _moments(terms: str, grid: str, z: str = "z") -> str:
    return f"_moments({terms}, {grid}, {z}, {FIXED})"


def support_grid(model: Composition, sheet: Sheet) -> str:
    """The support's ends and step as a tuple's text."""
    support = model.family.support
    step = support.step or (sp.gcd_list([m - support.low for m in support.members]) if support.members else sp.S.Zero)
    low, high, stride = (sheet.writer.text(part) for part in (support.low, support.high, step))
    return f"({low}, {high}, {float(step) if step.is_number else f'float({stride})'})"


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


def total_in_b(model: Composition, writer: Writer, loss: sp.Expr) -> dict[sp.Expr, tuple[sp.Symbol, str]]:
    """For a loss with the log of one sum or integral that no predictor enters: how a sheet is to hold that."""
    logs = [call for call in loss.atoms(sp.log) if isinstance(call.args[0], sp.Sum | sp.Integral)]
    if len(logs) != 1 or logs[0].has(*model.z) or len((total := logs[0].args[0]).limits) != 1:
        return {}
    ((variable, low, high),), y, discrete = total.limits, model.family.y, isinstance(total, sp.Sum)
    # Whole numbers would have SymPy write log-gamma as the log of gamma, which overflows.
    real = {variable: sp.Symbol("(j)", real=True), y: sp.Symbol("(y)", real=True)}
    values = ValueSet(low, high, discrete, discrete, sp.S.One if discrete else None)
    at = points.sample({**model.family.fixed, y: model.family.support, variable: values})
    if points.sign(total.function, at) != 1:
        return {}
    term = split_log(total.function.xreplace(real), [{real.get(s, s): v for s, v in point.items()} for point in at])
    lines = writer.assign({"term": term}, {real[variable]: "y", real[y]: "z[0]"})
    writer.define("_terms_of_b", [*lines, "return (term,)"])
    grid = f"({writer.text(low)}, {writer.text(high)}, {float(discrete)})"
    return {
        logs[0]: (sp.Symbol("(log_total)", real=True), f"log_total = {_moments('_terms_of_b', grid, 'y[None]')}[0]")
    }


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
