"""Print expressions as NumPy statements, to be run on float64 values under `np.errstate(all="ignore")`."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction

import sympy as sp

from symglm.codegen.stable.exact import literal
from symglm.codegen.stable.graph import ONE, Level, Node, make, walk
from symglm.codegen.stable.lowering import Lowering, as_expression
from symglm.codegen.stable.operations import CHOICES, CONDITIONS, FUNCTIONS, OPERATORS, SERIES

_ATOM = 9  # the precedence of what never needs brackets
_LONGEST_PART = 48  # characters; a longer part gets a name of its own

Text = tuple[str, int]  # with its precedence


def inline(expression: sp.Basic, names: Mapping[sp.Symbol, str]) -> str:
    """One Python expression for a value or a condition."""
    return _Writer(names, ()).text(Lowering()(sp.sympify(expression, strict=True)))[0]


def statements(
    outputs: Mapping[str, sp.Basic], names: Mapping[sp.Symbol, str], reserved: Iterable[str] = ()
) -> list[str]:
    """Assign each output to its key, such as "loss" or "hessian[0, 1]", computing shared parts once.

    `names` gives the Python text of each symbol. Temporaries avoid those, the keys and `reserved`. An output has only
    the shape that its symbols broadcast to, and may be one of the inputs or another output.
    """
    lower = Lowering()
    writer = _Writer(names, {*names.values(), *outputs, *reserved})
    writer.assign({target: lower(sp.sympify(value, strict=True)) for target, value in outputs.items()})
    return [*(f"# {value} is {meaning}" for value, meaning in writer.meanings.items()), *writer.lines]


def _is_leaf(node: Node) -> bool:
    return not node.args or (node.level == Level.NUMBER and node.op not in CONDITIONS)


def _number(value: Fraction | float) -> Text:
    if isinstance(value, Fraction) and abs(value) < 2**53:
        if value.denominator == 1:
            return str(value), _ATOM if value >= 0 else OPERATORS["neg"].precedence
        if 10**6 % value.denominator and max(abs(value.numerator), value.denominator) < 10**6:
            return f"{value.numerator} / {value.denominator}", OPERATORS["div"].precedence
    value = float(value)
    text = repr(value) if math.isfinite(value) else repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return text, OPERATORS["neg"].precedence if value < 0 else _ATOM


def _meaning(node: Node) -> sp.Expr | None:
    """A node that has no variables as a SymPy number, if it takes only arithmetic, roots and logarithms."""
    if not node.args:
        return as_expression(node)
    function = OPERATORS[node.op].function if node.op in OPERATORS else {"sqrt": sp.sqrt, "log": sp.log}.get(node.op)
    arguments = [_meaning(argument) for argument in node.args]
    return None if function is None or None in arguments else function(*arguments)


def _call(name: str, arguments: list[Text]) -> Text:
    return f"{name}({', '.join(text for text, _ in arguments)})", _ATOM


class _Writer:
    """Writes the lines of one function. A patch is computed only if some row needs it."""

    def __init__(self, names: Mapping[sp.Symbol, str], taken: Iterable[str]) -> None:
        self.names, self.taken = names, set(taken)
        self.lines: list[str] = []
        self.meanings: dict[str, str] = {}  # of the irrational numbers in the lines
        self.held: dict[Node, str] = {}  # the variable that holds each node
        self.uses: Counter[Node] = Counter()
        self.wanted: dict[Node, str] = {}  # the names that the caller asked for
        self.started: dict[Node, str] = {}
        self.assigned: set[str] = set()
        self.indent = ""

    def assign(self, outputs: Mapping[str, Node]) -> None:
        nodes = walk(outputs.values())
        self.uses.update([*outputs.values(), *(arg for node in nodes for arg in node.args)])
        taken = set(self.names.values())
        for target, node in outputs.items():
            if target.isidentifier() and target not in taken and self.uses[node] == 1:
                self.wanted[node] = target
        pending = [node for node in nodes if node.op == "patch"]
        waits = {node: {part for part in walk(node.args) if part.op == "patch"} for node in pending}
        # What needs no patch comes first, so that patches can use its parts.
        for target, node in outputs.items():
            while node.op == "patch" and waits[node]:
                node = next((arg for arg in reversed(node.args) if arg.op == "patch"), ONE)
            if node.op == "patch":
                self._start(node)
            elif not any(part in waits for part in walk([node])) and node is outputs[target]:
                self._assign(target, node)
        while pending:
            ready = [node for node in pending if waits[node].isdisjoint(pending)]
            # One block serves all patches with a condition, unless some of them must wait.
            later = [node.args[0] for node in pending if node not in ready]
            condition = min((node.args[0] for node in ready), key=later.count)
            self._patch([node for node in ready if node.args[0] is condition])
            pending = [node for node in pending if node not in self.held]
        for target, node in outputs.items():
            self._assign(target, node)

    def _assign(self, target: str, node: Node) -> None:
        if target not in self.assigned:
            self.assigned.add(target)
            self._prepare(node, self.uses)
            if self.held.get(node) != target:
                self._emit(target, node)

    def _start(self, patch: Node) -> str:
        """The variable of a patch, holding its usual value."""
        if patch not in self.started:
            name = self.started[patch] = self._name_of_patch(patch)
            self._assign(name, patch.args[2])
        return self.started[patch]

    def _patch(self, group: list[Node]) -> None:
        targets = [self._start(node) for node in group]
        condition = group[0].args[0]
        self._prepare(condition, self.uses)
        if condition not in self.held:
            self._hold(condition, self._fresh("rows"))
        rows, outside = self.held[condition], dict(self.held)
        values = [node.args[1] for node in group]
        uses = Counter([*values, *(arg for node in walk(values, outside.__contains__) for arg in node.args)])
        self.lines.append(f"if {rows}.any():")
        self.indent = "    "
        for value, target in zip(values, targets, strict=True):
            self._prepare(value, uses)
            self.lines.append(f"    {target} = np.where({rows}, {self.text(value)[0]}, {target})")
        self.indent = ""
        self.held = outside | dict(zip(group, targets, strict=True))

    def _name_of_patch(self, patch: Node) -> str:
        """A chain of patches updates one variable."""
        usual = patch.args[2]
        if usual.op == "patch" and self.uses[usual] == 1:
            return self.held[usual]
        for node, name in self.wanted.items():
            while node is not patch and node.op == "patch" and self.uses[node.args[2]] == 1:
                node = node.args[2]
            if node is patch:
                return name
        return self._fresh("t")

    def _prepare(self, root: Node, uses: Counter[Node]) -> None:
        """Give names to the parts of `root` that are used twice, or are long."""
        for node in walk([root], lambda node: node in self.held or _is_leaf(node)):
            if uses[node] > 1 or (node is not root and len(self.text(node)[0]) > _LONGEST_PART):
                self._hold(node, self._fresh("rows" if node.op in CONDITIONS else "t"))

    def _hold(self, node: Node, name: str) -> None:
        self._emit(name, node)
        self.held[node] = name

    def _emit(self, target: str, node: Node) -> None:
        self.lines.append(f"{self.indent}{target} = {self.text(node)[0]}")

    def _fresh(self, stem: str) -> str:
        name = next(name for count in itertools.count() if (name := f"{stem}{count}") not in self.taken)
        self.taken.add(name)
        return name

    def text(self, node: Node) -> Text:
        if node in self.held:
            return self.held[node], _ATOM
        if node.op == "variable":
            return self.names[node.data], _ATOM
        if node.op == "truth":
            return f"np.{bool(node.data)}_", _ATOM
        if _is_leaf(node):
            return self._literal(node)
        if node.op in OPERATORS:
            return self._operator(node)
        if node.op in SERIES:
            step, coefficients = node.data
            variable = make("square", node.args[0]) if step == 2 else node.args[0]
            return _call("_series", [self.text(variable), *map(_number, coefficients)])
        name = "np.where" if node.op in CHOICES else FUNCTIONS[node.op].name
        return _call(name, [self.text(arg) for arg in node.args])

    def _literal(self, node: Node) -> Text:
        if node.op == "number" and abs(node.data) < 2**53:
            return _number(node.data)
        value = literal(node)
        if node.args and math.isfinite(value) and not value.is_integer():
            meaning = _meaning(node)
            if meaning is not None and len(text := str(meaning if value > 0 else -meaning)) <= _LONGEST_PART:
                self.meanings.setdefault(repr(abs(value)), text)
        return _number(value)

    def _operator(self, node: Node) -> Text:
        operator = OPERATORS[node.op]
        lowest = [operator.precedence, operator.precedence + 1]  # of each operand that needs no brackets
        if node.op in ("square", "power"):
            lowest[0] += 1
        if node.op == "neg":
            lowest[0] -= 1  # (-a) * b is -(a * b) to the last bit
        parts = [self.text(arg) for arg in node.args]
        texts = [text if rank >= needed else f"({text})" for (text, rank), needed in zip(parts, lowest, strict=False)]
        precedence = OPERATORS["mul"].precedence if node.op == "neg" and parts[0][1] == lowest[0] else None
        return operator.template.format(*texts), precedence or operator.precedence
