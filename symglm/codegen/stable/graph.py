"""Floating-point programs as graphs. Unlike a SymPy expression, a graph fixes the order of its operations."""

import threading
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from functools import reduce
from typing import Any
from weakref import WeakValueDictionary


class Level(IntEnum):
    """The most variable thing that a value depends on."""

    NUMBER = 0
    CONSTANT = 1
    RESPONSE = 2
    PREDICTOR = 3


@dataclass(frozen=True, eq=False)
class Node:
    """One operation. Equal nodes are the same object, so common parts are shared from the start."""

    op: str
    args: tuple["Node", ...]
    data: Any
    level: Level
    depth: int
    digest: int  # orders nodes in the same way on every run


_nodes: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
_lock = threading.Lock()


def make(op: str, *args: Node, data: Any = None, level: Level = Level.NUMBER) -> Node:
    """The one node with this operation and these arguments."""
    key = (op, args, data, level)
    with _lock:
        node = _nodes.get(key)
        if node is None:
            digest = zlib.crc32(f"{op} {getattr(data, 'name', data)} {[arg.digest for arg in args]}".encode())
            depth = max((arg.depth + 1 for arg in args), default=0)
            node = _nodes[key] = Node(op, args, data, max((arg.level for arg in args), default=level), depth, digest)
    return node


def number(value: Fraction | int) -> Node:
    """An exact rational."""
    return make("number", data=Fraction(value))


ZERO, ONE = number(0), number(1)


def walk(roots: Iterable[Node], skip: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """Every node under `roots` once, arguments first, without entering those that `skip` accepts."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, entered = stack.pop()
        if entered:
            done[node] = None
        elif node not in done and not skip(node):
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))
    return list(done)


def variables(*roots: Node) -> list[Node]:
    """The variables under `roots`."""
    return [node for node in walk(roots) if node.op == "variable"]


def replace(root: Node, changes: Mapping[Node, Node]) -> Node:
    """`root` with some of its nodes exchanged."""
    new = dict(changes)
    for node in walk([root], changes.__contains__):
        new[node] = make(node.op, *(new[arg] for arg in node.args), data=node.data) if node.args else node
    return new[root]


def negate(node: Node) -> Node:
    """−node, with the sign put where it costs nothing if there is such a place."""
    if node.op == "number":
        return number(-node.data)
    if node.op == "neg":
        return node.args[0]
    if node.op == "sub":
        return make("sub", *reversed(node.args))
    if _starts_with_scalar(node):
        return make(node.op, negate(node.args[0]), node.args[1])
    return make("neg", node)


def _starts_with_scalar(node: Node) -> bool:
    return node.op in ("mul", "div") and (node.args[0].level <= Level.CONSTANT or _starts_with_scalar(node.args[0]))


def is_negated(node: Node) -> bool:
    """Whether the node is written with a leading minus sign."""
    if node.op == "number":
        return bool(node.data < 0)
    return node.op == "neg" or (node.op in ("mul", "div") and is_negated(node.args[0]))


def _order(node: Node) -> tuple[int, int, int]:
    return node.level, node.depth, node.digest


def total(terms: Iterable[Node]) -> Node:
    """A sum in which scalars meet first, and no sign is changed needlessly."""
    terms = list(terms)
    constant = number(sum(term.data for term in terms if term.op == "number"))
    rest = sorted((term for term in terms if term.op != "number"), key=_order)
    return reduce(_add, rest, constant)


def _add(left: Node, right: Node) -> Node:
    if left is ZERO:
        return right
    if is_negated(right):
        if is_negated(left) and left.level > Level.CONSTANT:
            return negate(make("add", negate(left), negate(right)))
        return make("sub", left, negate(right))
    return make("sub", right, negate(left)) if is_negated(left) else make("add", left, right)


def power(base: Node, exponent: int) -> Node:
    """A positive whole power, by squaring: NumPy's general power is several times slower."""
    if exponent == 1:
        return base
    return make("mul", base, power(base, exponent - 1)) if exponent % 2 else make("square", power(base, exponent // 2))


def product(factors: Iterable[tuple[Node, int]], coefficient: Fraction | int = 1) -> Node:
    """The product of whole powers, in which scalars meet first."""
    coefficient = Fraction(coefficient)
    powers: dict[Node, int] = {}
    for base, exponent in factors:
        if base.op == "number" and (base.data or exponent > 0):
            coefficient *= base.data**exponent
            continue
        if is_negated(base):
            base, coefficient = negate(base), coefficient * Fraction(-1) ** exponent
        powers[base] = powers.get(base, 0) + exponent
    if not coefficient:
        return ZERO
    for node in [node for node in powers if node.op == "power" and powers[node] == 1 and node.args[0] in powers]:
        # x * x**e is 0 at x = 0 for e > -1, though x**e may be infinite.
        base, rest = node.args
        powers[make("power", base, total([number(powers.pop(base, 0)), rest]))] = powers.pop(node)
    ordered = [(base, powers[base]) for base in sorted(powers, key=_order)]
    result = number(abs(coefficient))
    for levels in ((Level.NUMBER,), (Level.CONSTANT,), (Level.RESPONSE, Level.PREDICTOR)):
        result = _quotient(result, [pair for pair in ordered if pair[0].level in levels])
    return negate(result) if coefficient < 0 else result


def _quotient(start: Node, factors: Sequence[tuple[Node, int]]) -> Node:
    above = reduce(_multiply, (power(base, exponent) for base, exponent in factors if exponent > 0), start)
    below = reduce(_multiply, (power(base, -exponent) for base, exponent in factors if exponent < 0), ONE)
    return above if below is ONE else make("div", above, below)


def _multiply(left: Node, right: Node) -> Node:
    return right if left is ONE else make("mul", left, right)


def summands(node: Node, sign: int = 1) -> list[tuple[Node, int]]:
    """The terms of a sum, each with its sign."""
    if node.op == "neg":
        return summands(node.args[0], -sign)
    if node.op in ("add", "sub"):
        return summands(node.args[0], sign) + summands(node.args[1], sign if node.op == "add" else -sign)
    return [(node, sign)]
