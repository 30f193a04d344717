"""Join a family and a link: its parameters as functions of the linear predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symglm.codegen import analysis, links
from symglm.codegen.expectations import TARGET, Expectations
from symglm.codegen.links import Link, X, Z
from symglm.codegen.stable import Space
from symglm.codegen.writer import fresh
from symglm.definition import suggestion
from symglm.errors import SymglmError
from symglm.spelling import Spelling
from symglm.symbolic import points
from symglm.symbolic.form import Form, ValueSet
from symglm.symbolic.parse import to_text
from symglm.symbolic.points import Point
from symglm.symbolic.sets import REALS, Sets, assumptions, between, interval, symbols_of


@dataclass(frozen=True)
class Composition:
    """A family with a scalar response, seen through its predictors."""

    family: Expectations
    spelling: str | dict[str, str]  # the same for all the ways to write this link
    names: tuple[str, ...]
    sides: tuple[str, ...]  # what each predictor equals; empty under the canonical link
    predictors: Sets
    condition: sp.Basic  # what the domain asks beyond the predictors' intervals
    params: Mapping[sp.Symbol, sp.Expr]  # in the predictors
    forward: tuple[sp.Expr, ...]  # the predictors, in the parameters
    mean: sp.Expr | None = None  # E[y] in the predictors, where the link gives it at once

    @property
    def canonical(self) -> bool:
        """Whether z = eta."""
        return self.spelling == "canonical"

    @property
    def z(self) -> tuple[sp.Symbol, ...]:
        """The predictors' symbols."""
        return tuple(self.predictors)

    @cached_property
    def eta(self) -> tuple[sp.Expr, ...]:
        """The natural parameters in the predictors; none for a general likelihood."""
        if self.family.natural is None:
            return ()
        return self.z if self.canonical else tuple(part.xreplace(self.params) for part in self.family.natural.eta)

    @property
    def space(self) -> Space:
        """Where its row-wise functions are evaluated."""
        return Space(self.predictors, {self.family.y: self.family.support, **self.family.fixed}, self.condition)

    @cached_property
    def points(self) -> list[dict]:
        """Values of the constants, the predictors and y."""
        return self.sample(6, 0.6)

    def sample(self, count: int, decades: float) -> list[dict]:
        """Points inside the domain, spread over that many powers of ten."""
        sets = {**self.family.fixed, **self.predictors, self.family.y: self.family.support}
        if self.condition is sp.true:
            return points.sample(sets, count, decades=decades)
        return [at for at in points.sample(sets, 4 * count, decades=decades) if points.value(self.condition, at)][
            :count
        ]

    def at_z(self, expression: sp.Basic) -> sp.Basic:
        """An expression in the parameters or in eta as one in the predictors."""
        symbols = self.family.natural.eta_symbols if self.family.natural else ()
        return analysis.replaced(expression, {**self.params, **dict(zip(symbols, self.eta, strict=True))})


def compose(family: Expectations, link: Spelling) -> Composition:
    """Resolve a link as the user gave it. Spellings that mean the same give the same result."""
    natural = family.natural
    if link == "canonical" or (link is None and spans_all_reals(family.form)):
        return _canonical(family)
    if isinstance(link, str):
        composition = _on_mean(family, link)
    else:
        composition = _on_parameters(family, parameter_functions(family.form, link or {}))
    if natural is None:
        return composition

    def is_eta(at: Sequence[Point]) -> bool:
        return all(analysis.agree(eta, z, at) for eta, z in zip(natural.eta, composition.forward, strict=True))

    return _canonical(family) if is_eta(family.points) and is_eta(points.probe(family.sets)) else composition


def spans_all_reals(form: Form) -> bool:
    """Whether eta can be anything, which makes the canonical link the default."""
    natural = form.natural
    if natural is None or natural.eta_condition is not sp.true:
        return False
    return all((values.low, values.high) == (-sp.oo, sp.oo) for values in natural.eta_sets)


def parameter_functions(form: Form, link: Mapping[str, str]) -> dict[sp.Symbol, sp.Expr]:
    """The function of X that a link gives each parameter that it names."""
    params = {str(symbol): symbol for symbol in form.density.params}
    constants = {symbol.name: symbol for symbol in form.density.fixed}
    functions = {}
    for name, text in link.items():
        if name not in params:
            raise SymglmError(
                f"The link names {name!r}, which is not a parameter of {form.name}.{suggestion(name, params)} "
                f"Its parameters are {', '.join(params)}."
            )
        if text == "canonical":
            raise SymglmError(
                f'The canonical link is not that of one parameter. Pass link="canonical", not for {name}.'
            )
        variables = (name,) if "mu" in constants else (name, "mu")
        functions[params[name]] = links.read(text, variables, constants)
    return functions


def predictor_symbols(form: Form, sets: list[ValueSet], stem: str = "z") -> dict[sp.Symbol, ValueSet]:
    """A symbol for each set, unlike any that the user declared."""
    taken = [form.density.y, *form.density.params, *form.density.fixed]
    names = [stem] if len(sets) == 1 else [f"{stem}{place + 1}" for place in range(len(sets))]
    opened = [interval(values.low, values.high) for values in sets]
    return {fresh(name, taken, **assumptions(values)): values for name, values in zip(names, opened, strict=True)}


def _canonical(family: Expectations) -> Composition:
    if (natural := family.natural) is None:
        raise SymglmError(
            f"{family.form.name} is a general likelihood, so it has no canonical link. Leave the link out, or give one "
            f"for each parameter, as in {_example(family)}."
        )
    predictors = predictor_symbols(family.form, list(natural.eta_sets))
    renamed = dict(zip(natural.eta_symbols, predictors, strict=True))
    params = {name: natural.params_of_eta[name].xreplace(renamed) for name in family.params}
    if len(predictors) == 1:
        names = tuple(map(str, params))
    else:
        names = tuple(f"eta{place + 1}" for place in range(len(predictors)))
    condition = natural.eta_condition.xreplace(renamed)
    return Composition(family, "canonical", names, (), predictors, condition, params, natural.eta)


def _on_parameters(family: Expectations, functions: Mapping[sp.Symbol, sp.Expr]) -> Composition:
    chosen = _parameter_links(family, functions)
    spelling = {str(name): link.spelled(str(name)) for name, link in chosen.items()}
    sides = tuple(link.applied(called(family, name)) for name, link in chosen.items())
    return _joined(family, chosen, spelling, tuple(spelling), sides, {})


def _parameter_links(family: Expectations, functions: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, Link]:
    return {
        name: links.on_interval(functions[name], values, str(name), family.sets)
        if name in functions
        else links.default(values)
        for name, values in family.params.items()
    }


def called(family: Expectations, parameter: sp.Symbol) -> str:
    """The name of a parameter in a link's equation."""
    is_mean = len(family.params) == 1 and family.y_is_statistic and family.of_statistics == (parameter,)
    return "E[y]" if is_mean else str(parameter)


def _on_mean(family: Expectations, text: str) -> Composition:
    function = links.read(text, ("mu",), {symbol.name: symbol for symbol in family.fixed})
    size = _size(family.support, function)
    what = "E[y]" if size == 1 else f"E[y]/{to_text(size) if size.is_Atom else f'({to_text(size)})'}"
    advice = f"Put the link on a parameter instead, as in link={_example(family)}"
    advice += ', or use link="canonical".' if family.natural else "."
    if family.mean is None or not (movers := [name for name in family.params if family.mean.value.has(name)]):
        problem = "has no closed form" if family.mean is None else f"is {family.mean.value} whatever the parameters"
        raise SymglmError(f"The link {text} acts on {what}, which {problem}. {advice}")
    share, parameter = family.mean.value / size, movers[0]
    for name in movers:
        if analysis.agree(share, name, family.points):
            return _on_parameters(family, {name: function})
    if (inverse := analysis.solved(share, TARGET, parameter, family.sets)) is None:
        raise SymglmError(
            f"The link {text} acts on {what} = {to_text(share)}, which has no closed-form inverse. {advice}"
        )
    reach, exact = _reach(family, share, size, parameter, inverse)
    link = links.on_interval(function, reach, what, family.fixed)
    chosen = _parameter_links(family, {}) | {parameter: link}
    names = tuple("mean" if name == parameter and "mean" not in map(str, chosen) else str(name) for name in chosen)
    sides = tuple(own.applied(what if name == parameter else str(name)) for name, own in chosen.items())
    through = {parameter: (share, inverse, sp.true if exact else between(parameter, family.params[parameter]))}
    model = _joined(family, chosen, link.spelled("mu"), names, sides, through)
    mean = size * link.inverse.xreplace({Z: model.z[list(chosen).index(parameter)]})
    return replace(model, mean=mean if exact and family.mean.condition is sp.true else None)


def _size(support: ValueSet, function: sp.Expr) -> sp.Expr:
    """What E[y] is divided by: a constant that ends the support, or a number if the link needs a proportion."""
    name = links.name_of(function)
    needs_proportion = name is not None and links.NAMED[name][2] == (0, 1)
    bounded = support.low.is_nonnegative and support.high.is_positive
    return support.high if bounded and (support.high.free_symbols or needs_proportion) else sp.S.One


def _reach(
    family: Expectations, share: sp.Expr, size: sp.Expr, parameter: sp.Symbol, inverse: sp.Expr
) -> tuple[ValueSet, bool]:
    """An interval that holds every mean, and whether each of its points is one."""
    values = family.params[parameter]
    hull = interval(*(end if end.is_infinite else end / size for end in (family.support.low, family.support.high)))
    others = {name: own for name, own in family.sets.items() if name != parameter}

    def reached(part: ValueSet) -> bool:
        at = points.probe({**others, TARGET: part})
        found = points.extended(at, {parameter: inverse})
        inside = all(points.holds(points.at(values, point), point[parameter]) for point in found)
        return bool(at) and len(found) == len(at) and inside and analysis.agree(share, TARGET, found)

    if reached(hull):
        return hull, True
    ends = analysis.at_ends(share, parameter, values)
    low, high = ends[:: points.sign(share.diff(parameter), family.points) or 1]
    for first, second in ((low, high), (low, hull.high), (hull.low, high)):
        if first is not None and second is not None and first != second:
            part = interval(first, second)
            if symbols_of(part) <= set(family.fixed) and reached(part):
                return part, True
    return hull, False


def _joined(
    family: Expectations,
    chosen: Mapping[sp.Symbol, Link],
    spelling: str | dict[str, str],
    names: tuple[str, ...],
    sides: tuple[str, ...],
    through: Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr, sp.Basic]],
) -> Composition:
    """`through` gives, for a parameter whose link acts on the mean: that mean, its inverse and a condition."""
    # An interval that moves with another parameter is no box, so it becomes a condition.
    moving = {name for name, link in chosen.items() if symbols_of(link.values) & set(chosen)}
    predictors = predictor_symbols(family.form, [REALS if name in moving else chosen[name].values for name in chosen])
    params, forward, condition = {}, [], sp.true
    for z, (name, link) in zip(predictors, chosen.items(), strict=True):
        argument, inverse, needed = through.get(name, (name, TARGET, sp.true))
        params[name] = inverse.xreplace({TARGET: link.inverse.xreplace({Z: z})})
        forward.append(link.function.xreplace({X: argument}))
        condition &= link.condition.xreplace({Z: z}) & needed & (between(z, link.values) if name in moving else sp.true)
    for _ in params:
        params = {name: value.xreplace(params) for name, value in params.items()}
    return Composition(family, spelling, names, sides, predictors, condition.xreplace(params), params, tuple(forward))


def _example(family: Expectations) -> str:
    name, values = next(iter(family.params.items()))
    return repr({str(name): links.default(values).spelled(str(name))})
