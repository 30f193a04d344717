"""The notation of sets: reading it, writing it, and what membership implies."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from symglm.errors import ParseError
from symglm.symbolic import syntax
from symglm.symbolic.form import ValueSet, VectorSet
from symglm.symbolic.parse import COUNT, Builder, read_with, to_text
from symglm.symbolic.syntax import Node

Sets = Mapping[sp.Symbol, ValueSet]

REALS = ValueSet(-sp.oo, sp.oo, False, False)
MEMBER = sp.Symbol("y", real=True)  # stands for the member in a set's condition
MAX_MEMBERS = 100
_EXAMPLES = "(0, oo), [0, 1], {0, 1}, {0, 1, ...}, {0, ..., n} or simplex(K)"
_NAMED = {
    sp.S.Reals: "(-oo, oo)",
    sp.S.Integers: "{..., -1, 0, 1, ...}",
    sp.S.Naturals: "{1, 2, ...}",
    sp.S.Naturals0: "{0, 1, ...}",
}


def interval(low: sp.Expr, high: sp.Expr, low_closed: bool = False, high_closed: bool = False) -> ValueSet:
    """An interval; an infinite end is always open."""
    return ValueSet(low, high, low_closed and low != -sp.oo, high_closed and high != sp.oo)


def parse_set(text: str, symbols: Mapping[str, sp.Basic]) -> ValueSet | VectorSet:
    """The set that `text` spells. For `(0, oo)^K` it is the set of one entry."""
    return read_with(_set, text, symbols)


def is_vector(text: str) -> bool:
    """Whether `text` spells a set of vectors."""
    node = syntax.read(text)
    return node.kind == "call" or (node.kind == "power" and node.parts[1].text == COUNT.name)


def assumptions(values: ValueSet | VectorSet) -> dict[str, bool]:
    """What SymPy may assume of a member, or of each of its entries."""
    if isinstance(values, VectorSet):
        return {"positive": True} if values.kind == "simplex" else {"integer": True, "nonnegative": True}
    low, high = values.low, values.high
    points = values.members or (low if low != -sp.oo else high if high != sp.oo else sp.S.Zero, values.step)
    facts = {
        "real": True,
        "integer": values.discrete and all(point.is_integer for point in points),
        "positive": low.is_positive or (low.is_nonnegative and not values.low_closed),
        "nonnegative": low.is_nonnegative,
        "negative": high.is_negative or (high.is_nonpositive and not values.high_closed),
        "nonpositive": high.is_nonpositive,
    }
    return {fact: True for fact, holds in facts.items() if holds}


def symbols_of(values: ValueSet | VectorSet) -> set[sp.Symbol]:
    """The symbols that a set depends on."""
    parts = (values.total,) if isinstance(values, VectorSet) else (values.low, values.high, values.step or sp.S.One)
    return set().union(*(part.free_symbols for part in (*parts, *(getattr(values, "members", None) or ()))))


def between(value: sp.Expr, values: ValueSet) -> sp.Basic:
    """The condition that `value` lies between the set's ends."""
    above = sp.true if values.low == -sp.oo else (sp.Ge if values.low_closed else sp.Gt)(value, values.low)
    below = sp.true if values.high == sp.oo else (sp.Le if values.high_closed else sp.Lt)(value, values.high)
    return above & below


def listed(values: ValueSet) -> tuple[sp.Expr, ...] | None:
    """All the members, if they are few and their number is known."""
    if values.members or values.step is None:
        return values.members
    steps = (values.high - values.low) / values.step
    if steps.is_Integer and steps < MAX_MEMBERS:
        return tuple(values.low + i * values.step for i in range(steps + 1))
    return None


def set_text(values: ValueSet | VectorSet, declared: Collection[str] = ()) -> str:
    """A set in the notation that `parse_set` reads, less any condition."""
    if isinstance(values, VectorSet):
        return f"counts(K, {to_text(values.total, declared)})" if values.kind == "counts" else f"{values.kind}(K)"
    if not values.discrete:
        ends = f"{to_text(values.low, declared)}, {to_text(values.high, declared)}"
        return f"{'[' if values.low_closed else '('}{ends}{']' if values.high_closed else ')'}"
    return "{" + ", ".join("..." if item is None else to_text(item, declared) for item in outline(values)) + "}"


def outline(values: ValueSet) -> list[sp.Expr | None]:
    """The members that one writes of a discrete set, with None for the dots."""
    low, high, step = values.low, values.high, values.step
    if values.members or step is None:
        return list(values.members or ())
    if low == -sp.oo:
        return [None, -step, sp.S.Zero, step, None] if high == sp.oo else [None, high - step, high]
    if high == sp.oo:
        return [low, low + step, None]
    return [low, None, high] if step == 1 else [low, low + step, None, high]


def sympy_set_text(values: sp.Set) -> str:
    """A SymPy set in the notation that `parse_set` reads."""
    if values in _NAMED:
        return _NAMED[values]
    if isinstance(values, sp.Interval):
        return set_text(interval(values.start, values.end, not values.left_open, not values.right_open))
    if isinstance(values, sp.FiniteSet):
        return "{" + ", ".join(to_text(member) for member in values.args) + "}"
    if isinstance(values, sp.Range):
        start, stop, step = values.args
        low, high = (start, stop - step) if step > 0 else (stop - step, start)
        return set_text(ValueSet(low, high, True, True, abs(step)))
    if isinstance(values, sp.Intersection) and len(values.args) == 2:
        for grid, bounds in (values.args, values.args[::-1]):
            if grid in (sp.S.Integers, sp.S.Naturals0, sp.S.Naturals) and isinstance(bounds, sp.Interval):
                low = sp.Max(grid.inf, bounds.start + int(bool(bounds.left_open)))
                return set_text(ValueSet(low, bounds.end - int(bool(bounds.right_open)), True, True, sp.S.One))
    raise ParseError(f"The set {values} is neither an interval nor evenly spaced points. Write it like {_EXAMPLES}.")


def _set(builder: Builder, node: Node) -> ValueSet | VectorSet:
    if node.kind == "call":
        return _vector_set(builder, node)
    return _scalar_set(builder, node.parts[0] if is_vector(builder.text) else node)


def _vector_set(builder: Builder, node: Node) -> VectorSet:
    sized = bool(node.parts) and node.parts[0].text == COUNT.name
    if sized and node.text == "counts" and len(node.parts) == 2:
        return VectorSet("counts", builder.value(node.parts[1]))
    if sized and node.text in ("one_hot", "simplex") and len(node.parts) == 1:
        return VectorSet("simplex" if node.text == "simplex" else "one_hot", sp.S.One)
    builder.refuse(node, "Expected one_hot(K), counts(K, n) or simplex(K), with the letter K.")


def _scalar_set(builder: Builder, node: Node) -> ValueSet:
    if node.kind == "if":
        return _either(builder, node)
    if node.kind != "group" or not node.parts or (node.text != "{}" and len(node.parts) != 2):
        builder.refuse(node, f"Expected a set, such as {_EXAMPLES}.")
    if node.text == "{}":
        values = _points(builder, node)
    else:
        low, high = map(builder.value, node.parts)
        values = interval(low, high, node.text[0] == "[", node.text[1] == "]")
    if values.low == values.high or (values.high - values.low).is_extended_nonpositive:
        builder.refuse(node, "A set needs more than one value, from the lowest to the highest.")
    return values


def _either(builder: Builder, node: Node) -> ValueSet:
    """Intervals that are chosen by a condition on the constants."""
    first, second = _scalar_set(builder, node.parts[0]), _scalar_set(builder, node.parts[2])
    if first.discrete or second.discrete:
        builder.refuse(node, "Only intervals can be chosen by a condition.")
    chosen = builder.condition(node.parts[1])
    either = interval(
        sp.Piecewise((first.low, chosen), (second.low, True)),
        sp.Piecewise((first.high, chosen), (second.high, True)),
        first.low_closed or second.low_closed,
        first.high_closed or second.high_closed,
    )

    def remaining(part: ValueSet) -> sp.Basic:
        low = part.low if either.low_closed and not part.low_closed else -sp.oo
        high = part.high if either.high_closed and not part.high_closed else sp.oo
        return between(MEMBER, interval(low, high)) & part.condition

    return replace(either, condition=(~chosen | remaining(first)) & (chosen | remaining(second)))


def _points(builder: Builder, node: Node) -> ValueSet:
    items = [None if part.kind == "ellipsis" else builder.value(part) for part in node.parts]
    known = [item for item in items if item is not None]
    if len(known) == len(items):
        return _finite(builder, node, known)
    gaps = {b - a for a, b in pairwise(items) if a is not None and b is not None} or {sp.S.One}
    if not known or len(gaps) > 1 or not (step := gaps.pop()).is_positive:
        builder.refuse(node, "The points around '...' must rise in equal steps, as in {0, 1, ...}.")
    low, high = -sp.oo if items[0] is None else known[0], sp.oo if items[-1] is None else known[-1]
    finite = [point for point in known if not point.is_infinite]
    origin = sp.S.Zero if (low, high) == (-sp.oo, sp.oo) or not finite else finite[0]
    if any((steps := (point - origin) / step).is_number and not steps.is_integer for point in finite):
        builder.refuse(node, f"The points must be whole steps of {step} away from {origin}.")
    return ValueSet(low, high, low != -sp.oo, high != sp.oo, step)


def _finite(builder: Builder, node: Node, members: list[sp.Expr]) -> ValueSet:
    if len(members) > MAX_MEMBERS or any(member.is_infinite for member in members):
        builder.refuse(node, f"List at most {MAX_MEMBERS} finite points, or use '...' as in {{0, 1, ...}}.")
    members = list(dict.fromkeys(members))
    if all(member.is_number for member in members):
        members.sort()
    elif not all((b - a).is_positive for a, b in pairwise(members)):
        builder.refuse(node, "List points that depend on a constant in rising order.")
    gaps = {b - a for a, b in pairwise(members)}
    return ValueSet(members[0], members[-1], True, True, gaps.pop() if len(gaps) == 1 else None, tuple(members))
