"""Link functions of one variable: the named ones, the default for an interval, and a user's own expression."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from symglm.codegen import analysis
from symglm.definition import suggestion
from symglm.errors import ParseError, SymglmError
from symglm.symbolic import points
from symglm.symbolic.bounded import attempt
from symglm.symbolic.form import ValueSet
from symglm.symbolic.parse import parse_expression, to_text
from symglm.symbolic.sets import REALS, Sets, assumptions, between, interval, set_text

# A link's argument and its value. No declared name can look like these.
X = sp.Symbol("(mu)", real=True)
Z = sp.Symbol("(z)", real=True)

_UNIT, _POSITIVE = (sp.S.Zero, sp.S.One), (sp.S.Zero, sp.oo)
# The function, its inverse, the ends of its domain, and its values there.
NAMED = {
    "identity": (X, Z, (-sp.oo, sp.oo), (-sp.oo, sp.oo)),
    "log": (sp.log(X), sp.exp(Z), _POSITIVE, (-sp.oo, sp.oo)),
    "logit": (sp.log(X / (1 - X)), 1 / (1 + sp.exp(-Z)), _UNIT, (-sp.oo, sp.oo)),
    "probit": (-sp.sqrt(2) * sp.erfcinv(2 * X), sp.erfc(-Z / sp.sqrt(2)) / 2, _UNIT, (-sp.oo, sp.oo)),
    "cloglog": (sp.log(-sp.log(1 - X)), 1 - sp.exp(-sp.exp(Z)), _UNIT, (-sp.oo, sp.oo)),
    "inverse": (1 / X, 1 / Z, _POSITIVE, (sp.oo, sp.S.Zero)),
    "inverse_squared": (1 / X**2, 1 / sp.sqrt(Z), _POSITIVE, (sp.oo, sp.S.Zero)),
    "sqrt": (sp.sqrt(X), Z**2, _POSITIVE, _POSITIVE),
}
# Where an expression must agree with a named link to be taken for it.
_LANDMARKS = [sp.Rational(text) for text in ("0.4", "0.7", "0.1", "1e-9", "0.999999", "3", "50", "1e9", "-0.3", "-1e9")]


@dataclass(frozen=True)
class Link:
    """z = function(X) on some interval of X."""

    function: sp.Expr
    inverse: sp.Expr  # in Z
    values: ValueSet  # the interval of Z
    condition: sp.Basic = sp.true  # what else Z must meet

    @property
    def name(self) -> str | None:
        """Its name, if it has one."""
        return name_of(self.function)

    def spelled(self, variable: str) -> str:
        """Its name, or else its expression in that variable."""
        return self.name or to_text(self.function.xreplace({X: sp.Symbol(variable)}))

    def applied(self, argument: str) -> str:
        """As one writes it of an argument, such as "logit(E[y]/n)"."""
        if self.name in ("log", "logit", "probit", "cloglog", "sqrt"):
            return f"{self.name}({argument})"
        inner = f"({argument})" if "/" in argument and self.function != X else argument
        return to_text(self.function.xreplace({X: sp.Symbol(inner)}))


def name_of(function: sp.Expr) -> str | None:
    """The name of a function of X, if it is one of the named links as they are written here."""
    return next((name for name, entry in NAMED.items() if entry[0] == function), None)


def read(text: str, variables: tuple[str, ...], declared: Mapping[str, sp.Symbol]) -> sp.Expr:
    """The function of X that a name, or an expression in any of `variables` and the constants, stands for."""
    if text in NAMED:
        return NAMED[text][0]
    advice = (
        f"A link is 'canonical', one of {', '.join(NAMED)}, an expression in {variables[0]} such as "
        f"'-log(-log({variables[0]}))', or one such for each parameter."
    )
    if text.isidentifier() and text not in variables:
        raise ParseError(f"Unknown link {text[:80]!r}.{suggestion(text, [*NAMED, 'canonical'])} {advice}")
    function = parse_expression(text, {**declared, **dict.fromkeys(variables, X)})
    if not function.has(X):
        raise ParseError(f"The link {text[:80]!r} does not depend on {variables[0]}. {advice}")
    for named, _, (low, high), _ in NAMED.values() if function.free_symbols == {X} else ():
        if analysis.agree(function, named, [{X: x} for x in _LANDMARKS if low < x < high]):
            return named
    return function


def default(values: ValueSet) -> Link:
    """The link that stretches an interval over the whole line."""
    low, high = values.low, values.high
    if low == -sp.oo:
        return Link(X, Z, REALS) if high == sp.oo else Link(sp.log(high - X), high - sp.exp(Z), REALS)
    if high == sp.oo:
        return Link(sp.log(X - low), low + sp.exp(Z), REALS)
    return Link(sp.log((X - low) / (high - X)), low + (high - low) / (1 + sp.exp(-Z)), REALS)


def on_interval(function: sp.Expr, values: ValueSet, what: str, sets: Sets) -> Link:
    """The link on as much of an interval as it is defined on. `what` names the argument; `sets` are its ends'."""
    values = interval(values.low, values.high)
    if function == (usual := default(values)).function:
        return usual
    if (name := name_of(function)) is not None:
        return _named(name, values, what)
    return _own(function, values, what, sets)


def _named(name: str, values: ValueSet, what: str) -> Link:
    function, inverse, domain, image = NAMED[name]
    if name == "inverse" and not values.low.is_extended_nonnegative:
        if not values.high.is_extended_nonpositive:
            return Link(function, inverse, REALS, sp.Ne(Z, 0) & between(inverse, values))
        domain, image = (-sp.oo, sp.S.Zero), (sp.S.Zero, -sp.oo)
    ends = _overlap(values, *domain, name, what)
    pairs = zip((ends.low, ends.high), domain, image, strict=True)
    first, second = (limit if end == outer else function.subs(X, end) for end, outer, limit in pairs)
    return Link(function, inverse, interval(first, second) if image[0] < image[1] else interval(second, first))


def _overlap(values: ValueSet, low: sp.Expr, high: sp.Expr, link: str, what: str) -> ValueSet:
    shared = interval(sp.Max(values.low, low), sp.Min(values.high, high))
    if shared.low == shared.high or (shared.high - shared.low).is_extended_nonpositive:
        raise SymglmError(
            f"The link {link} is defined on {set_text(interval(low, high))}, but {what} lies in {set_text(values)}. "
            "Choose another link, or None for one that fits."
        )
    return shared


def _own(function: sp.Expr, values: ValueSet, what: str, sets: Sets) -> Link:
    text = to_text(function.xreplace({X: sp.Symbol("mu")}))

    def undefined(part: ValueSet) -> bool:
        return not all(points.is_finite(points.value(function, point)) for point in points.probe({**sets, X: part}))

    if undefined(values):
        values = _defined_part(function, values, text, what)
    x = sp.Symbol(X.name, **assumptions(values))
    own, at = function.xreplace({X: x}), points.probe({**sets, x: values})
    direction = points.sign(own.diff(x), at)
    ends = analysis.at_ends(own, x, values)[:: direction or 1]
    heights = [(points.value(own, point), point) for point in at]
    low, high = ends
    if low is not None and high is not None and direction:
        # A pole inside the interval shows as values beyond those at its ends.
        slack = 1e-30
        if not all(points.value(low, p) - slack <= z <= points.value(high, p) + slack for z, p in heights):
            direction = 0
    if not direction:
        raise SymglmError(
            f"The link {text} does not rise or fall all the way across {set_text(values)}, where {what} lies, so z "
            f"would not determine {what}. Choose a monotone link."
        )
    inverse = analysis.solved(own, Z, x, {**sets, x: values})
    if inverse is None or low is None or high is None:
        lacking = "inverse" if inverse is None else f"limits at the ends of {set_text(values)}"
        raise SymglmError(f"No closed form was found for the {lacking} of the link {text}. Choose a simpler one.")
    return Link(function, inverse, interval(low, high))


def _defined_part(function: sp.Expr, values: ValueSet, text: str, what: str) -> ValueSet:
    """The highest stretch of the interval on which the function is real."""

    def search() -> sp.Set | None:
        try:
            return sp.calculus.util.continuous_domain(function, X, sp.Interval.open(values.low, values.high))
        except (NotImplementedError, TypeError, ValueError):
            return None

    found = attempt(search, analysis.SECONDS)
    part = found.args[-1] if isinstance(found, sp.Union) else found
    if not isinstance(part, sp.Interval):
        raise SymglmError(
            f"The link {text} has no real value on part of {set_text(values)}, where {what} lies. Choose one that is "
            "defined there."
        )
    return interval(part.start, part.end)
