"""Stabilise each quantity in turn, one case of a Piecewise at a time."""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symglm.codegen.stable import report
from symglm.codegen.stable.bounds import Array, Bounds, Mask
from symglm.codegen.stable.candidates import Candidates
from symglm.codegen.stable.choice import Choice, Workshop, usual_path
from symglm.codegen.stable.graph import Level, Node, make, replace, variables, walk
from symglm.codegen.stable.grouping import Response
from symglm.codegen.stable.judge import PROMISED, Judge
from symglm.codegen.stable.lowering import Lowering, as_expression
from symglm.codegen.stable.records import Quantity, Space, Stabilized, Stable
from symglm.codegen.stable.regions import Regions
from symglm.codegen.stable.sample import draw, levels

_WORK = 1_500_000  # for one space, in the units of `Workshop.work`: a few seconds
_MAX_SPLITS = 4


def stabilize(quantities: Mapping[str, Quantity], space: Space) -> Stabilized:
    """Find an accurate, cheap form of each quantity. Earlier ones choose first; later ones reuse their parts."""
    lower = Lowering(levels(space))
    graphs = {name: lower(sp.sympify(quantity.expression, strict=True)) for name, quantity in quantities.items()}
    with np.errstate(all="ignore"):
        sample = draw(space, list(graphs.values()), lower)
        bounds, everywhere = Bounds(sample.values), np.ones(len(sample.fresh), dtype=bool)
        regions = Regions(bounds, [lower(z) for z in space.predictors], sample.commonness)
        candidates = Candidates(bounds, _response(space, lower), len(space.predictors) > 1)
        search = _Search(Workshop(sample, bounds, candidates, regions, set()))
        results = {}
        for position, (name, graph) in enumerate(graphs.items()):
            # A quantity may take thrice its share of the work that is left.
            allowance = (_WORK - search.shop.work) * 3 // (len(graphs) - position + 2)
            form, errors = search.cases(_generic(graph), quantities[name].relative, everywhere, allowance)
            holes = report.holes(sample, errors > PROMISED, variables(graph))
            failures = tuple(map(report.described, holes))
            results[name] = Stable(as_expression(form), report.worst(errors), failures, tuple(holes))
    return Stabilized(results, report.limits(sample))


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
    def __init__(self, shop: Workshop) -> None:
        self.shop, self.reference = shop, report.Reference(shop.sample)
        self.done: dict[tuple[Node, bool, bytes], tuple[Node, Array]] = {}

    def cases(self, graph: Node, relative: bool, active: Mask, allowance: int, splits: int = 0) -> tuple[Node, Array]:
        """The form to use at the active points, and its errors there."""
        conditions = _conditions(graph)
        if not conditions or splits == _MAX_SPLITS:
            return self._smooth(graph, relative, active, allowance)
        condition = conditions[0]
        holds = np.atleast_2d(self.shop.bounds(condition).value)[0]
        branches = [_choose(graph, condition, True), _choose(graph, condition, False)]
        if condition.op in ("eq", "ne") and [arg.op for arg in condition.args] == ["variable", "number"]:
            equal = condition.op == "ne"
            branches[equal] = replace(branches[equal], {condition.args[0]: condition.args[1]})
        (first, first_errors), (second, second_errors) = (
            self.cases(branch, relative, active & points, allowance // 2, splits + 1)
            for branch, points in zip(branches, (holds, ~holds), strict=True)
        )
        rare = condition.op == "eq" and condition.level == Level.CONSTANT
        form = first if first is second else make("patch" if rare else "where", condition, first, second)
        return form, np.maximum(first_errors, second_errors)

    def _smooth(self, graph: Node, relative: bool, active: Mask, allowance: int) -> tuple[Node, Array]:
        if not graph.args or not (active & ~self.shop.sample.fresh).any():
            return graph, np.zeros(len(active))
        key = (graph, relative, active.tobytes())
        if key not in self.done:
            judge = Judge(self.shop.sample, self.shop.bounds, relative, active)
            form = Choice(self.shop, graph, judge, allowance).best()
            self.shop.in_use.update(usual_path(form))
            self.done[key] = form, self.reference.errors(graph, form, judge)
        return self.done[key]
