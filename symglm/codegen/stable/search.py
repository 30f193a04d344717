"""Stabilise each quantity in turn, one case of a Piecewise at a time."""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symglm.codegen.stable import report
from symglm.codegen.stable.bounds import Array, Bounds, Mask
from symglm.codegen.stable.candidates import Candidates
from symglm.codegen.stable.choice import Choice, Workshop, usual_path
from symglm.codegen.stable.graph import Level, Node, make, number, replace, variables, walk
from symglm.codegen.stable.grouping import Response
from symglm.codegen.stable.judge import PROMISED, Judge
from symglm.codegen.stable.lowering import Lowering, as_expression
from symglm.codegen.stable.records import Quantity, Space, Stabilized, Stable
from symglm.codegen.stable.regions import Regions, all_of
from symglm.codegen.stable.sample import draw, levels

_WORK = 1_500_000  # for one space, in the units of `Workshop.work`: a few seconds
_MAX_SPLITS = 4
_MAX_PINS = 3


def stabilize(quantities: Mapping[str, Quantity], space: Space) -> Stabilized:
    """Find an accurate, cheap form of each quantity. Earlier ones choose first; later ones reuse their parts."""
    lower = Lowering(levels(space))
    graphs = {name: lower(sp.sympify(quantity.expression, strict=True)) for name, quantity in quantities.items()}
    with np.errstate(all="ignore"):
        sample = draw(space, list(graphs.values()), lower)
        bounds, everywhere = Bounds(sample.values), np.ones(len(sample.fresh), dtype=bool)
        regions = Regions(bounds, [lower(z) for z in space.predictors], sample.commonness)
        candidates = Candidates(bounds, _response(space, lower), len(space.predictors) > 1)
        search = _Search(Workshop(sample, bounds, candidates, regions, set()), lower)
        budget = _WORK * (2 if len(space.predictors) > 3 else 1)  # for the many entries of their Hessian
        for position, (name, graph) in enumerate(graphs.items()):
            # A quantity may take thrice its share of the work that is left.
            allowance = (budget + search.pinning - search.shop.work) * 3 // (len(graphs) - position + 2)
            form, errors = search.cases(_generic(graph), quantities[name], everywhere, allowance)
            holes = report.holes(sample, errors > PROMISED, variables(graph))
            failures = tuple(map(report.described, holes))
            search.found[name] = Stable(as_expression(form), report.worst(errors), failures, tuple(holes))
    return Stabilized(search.found, report.limits(sample))


def _response(space: Space, lower: Lowering) -> Response | None:
    for symbol, support in space.others.items():
        if lower(symbol).level == Level.RESPONSE:
            return lower(symbol), tuple(
                lower(end) for end in sp.Tuple(support.low, support.high) if not end.is_infinite
            )
    return None


def _choose(graph: Node, condition: Node, holds: bool) -> Node:
    """The graph where a condition is known."""
    while choices := [node for node in walk([graph]) if node.op == "where" and node.args[0] is condition]:
        graph = replace(graph, {node: node.args[1 if holds else 2] for node in choices})
    return graph


def _conditions(graph: Node) -> list[Node]:
    return list(dict.fromkeys(node.args[0] for node in reversed(walk([graph])) if node.op == "where"))


def _almost_always(condition: Node) -> bool | None:
    """The truth of a condition at all but isolated values of the predictors, if it has one."""
    if condition.op in ("eq", "ne") and condition.level == Level.PREDICTOR:
        return condition.op == "ne"
    if condition.op in ("and", "or"):
        left, right = condition.args
        if {left.op, right.op} == {"lt", "gt"} and left.args == right.args and left.level == Level.PREDICTOR:
            return condition.op == "or"
        parts, decisive = [_almost_always(left), _almost_always(right)], condition.op == "or"
        return decisive if decisive in parts else None if None in parts else not decisive
    return None


def _generic(graph: Node) -> Node:
    """The graph without its values at removable singularities: their derivatives are wrong, and a series fills them."""
    for condition in _conditions(graph):
        if (holds := _almost_always(condition)) is not None:
            return _generic(_choose(graph, condition, holds))
    return graph


class _Search:
    def __init__(self, shop: Workshop, lower: Lowering) -> None:
        self.shop, self.lower, self.reference = shop, lower, report.Reference(shop.sample)
        self.done: dict[tuple[Node, bool, bytes], tuple[Node, Array]] = {}
        self.found: dict[str, Stable] = {}
        self.pinning = 0  # the work spent on single values, which has a budget of its own

    def cases(self, graph: Node, asked: Quantity, active: Mask, allowance: int, splits: int = 0) -> tuple[Node, Array]:
        """The form to use at the active points, and its errors there."""
        conditions = _conditions(graph)
        if not conditions or splits == _MAX_SPLITS:
            return self._smooth(graph, asked, active, allowance)
        condition = conditions[0]
        holds = np.atleast_2d(self.shop.bounds(condition).value)[0]
        branches = [_choose(graph, condition, True), _choose(graph, condition, False)]
        if condition.op in ("eq", "ne") and [arg.op for arg in condition.args] == ["variable", "number"]:
            equal = condition.op == "ne"
            branches[equal] = replace(branches[equal], {condition.args[0]: condition.args[1]})
        (first, first_errors), (second, second_errors) = (
            self.cases(branch, asked, active & points, allowance // 2, splits + 1)
            for branch, points in zip(branches, (holds, ~holds), strict=True)
        )
        rare = condition.op == "eq" and condition.level == Level.CONSTANT
        form = first if first is second else make("patch" if rare else "where", condition, first, second)
        return form, np.maximum(first_errors, second_errors)

    def _smooth(self, graph: Node, asked: Quantity, active: Mask, allowance: int) -> tuple[Node, Array]:
        if not graph.args or not (active & ~self.shop.sample.fresh).any():
            return graph, np.zeros(len(active))
        key = (graph, asked.relative, active.tobytes())
        if key not in self.done:
            judge = Judge(self.shop.sample, self.shop.bounds, asked.relative, active)
            choice = Choice(self.shop, graph, judge, allowance)
            form = choice.best()
            if len(self.shop.sample.predictors) == 1:
                form = self._pinned(graph, form, judge, asked.relative)
            if _missed(judge, form).any() and (reserve := asked.reserve(self.found)) is not None:
                other = self.lower(reserve)
                options = choice.patched_with(_flat(other), form), other
                form = min(options, key=lambda option: _missed(judge, option).sum())
            self.shop.in_use.update(usual_path(form))
            self.done[key] = form, self.reference.errors(graph, form, judge)
        return self.done[key]

    def _pinned(self, graph: Node, form: Node, judge: Judge, relative: bool) -> Node:
        """Patch the form at single values of y or of a constant, such as y = 0, where whole terms drop out."""
        shop = self.shop
        for variable, value in self._pins(graph, _missed(judge, form))[:_MAX_PINS]:
            there = shop.sample.column(variable.data) == value
            if not (_missed(judge, form) & there).any() or self.pinning > _WORK // 3:
                continue
            own = Judge(shop.sample, shop.bounds, relative, judge.active & there)
            start = shop.work
            other = Choice(shop, replace(graph, {variable: number(value)}), own, _WORK // 10).best()
            self.pinning += shop.work - start
            before, after = judge.failing(form) & there, own.failing(other)
            mended, harmed = before & ~after, after & ~before
            if mended.any() and (region := shop.regions.find([form, other], mended, harmed, shop.in_use)):
                condition = all_of([make("eq", variable, number(value)), region.condition])
                patched = make("patch", condition, _flat(other), form)
                form = min(form, patched, key=lambda option: judge.failing(option).sum())
        return form

    def _pins(self, graph: Node, missed: Mask) -> list[tuple[Node, int]]:
        """The small whole values that have more than their share of the missed points, the worst first."""
        shares = {
            (variable, value): missed[there].mean()
            for variable in variables(graph)
            for value in range(3)
            if variable.level < Level.PREDICTOR
            and (there := self.shop.sample.column(variable.data) == value).any()
            and not there.all()
            and missed[there].mean() > 2 * missed[~there].mean()
        }
        return sorted(shares, key=lambda pin: -shares[pin])


def _missed(judge: Judge, form: Node) -> Mask:
    return (judge.errors(form) > PROMISED) & ~judge.sample.fresh


def _flat(form: Node) -> Node:
    """A form that is to go inside a patch. Patches of its own would be tested for every row."""
    while patches := [node for node in walk([form]) if node.op == "patch"]:
        form = replace(form, {patch: make("where", *patch.args) for patch in patches})
    return form
