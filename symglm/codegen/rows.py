"""Lay out exact expressions, once stabilised, as the bodies of row-wise functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from symglm.codegen.public import FLOAT_Y
from symglm.codegen.stable import Quantity, Space, Stabilized, Stable, stabilize
from symglm.codegen.writer import Names, Writer


@dataclass(frozen=True)
class Output:
    """A result of a function: one value for each row, a vector of them, or a symmetric matrix."""

    variable: str
    entries: Mapping[tuple[int, ...], str]  # the quantity at each index; of a matrix, those of its lower triangle


@dataclass
class Sheet:
    """The quantities of one space, which are stabilised together so that they share their parts."""

    writer: Writer
    space: Space
    names: Names  # the Python text of the predictors and y
    shape: str = "z.shape[1:]"
    quantities: dict[str, Quantity] = field(default_factory=dict)
    measured: Stabilized | None = None
    host: "Sheet | None" = None
    # Parts that the stabiliser cannot print: the symbol that stands for each, and the statement that gives it.
    held: Mapping[sp.Expr, tuple[sp.Symbol, str]] = field(default_factory=dict)

    def share(self, host: "Sheet") -> None:
        """Have the quantities stabilised with those of another sheet of the same space."""
        self.host, self.quantities = host, host.quantities

    def scalar(self, name: str, expression: sp.Expr, relative: bool = False, variable: str | None = None) -> Output:
        """Ask for one value for each row."""
        symbols = {part: symbol for part, (symbol, _) in self.held.items()}
        self.quantities[name] = Quantity(expression.xreplace(symbols), relative)
        return Output(variable or name, {(): name})

    def vector(self, name: str, expressions: Sequence[sp.Expr], relative: bool = False) -> Output:
        """Ask for a vector for each row."""
        return self._indexed(name, {(i,): entry for i, entry in enumerate(expressions)}, relative)

    def matrix(self, name: str, lower: Sequence[Sequence[sp.Expr]]) -> Output:
        """Ask for a symmetric matrix for each row, given its rows as far as the diagonal."""
        return self._indexed(name, {(i, j): row[j] for i, row in enumerate(lower) for j in range(i + 1)}, True)

    def _indexed(self, name: str, entries: Mapping[tuple[int, ...], sp.Expr], relative: bool) -> Output:
        labels = {index: name if len(entries) == 1 else f"{name}{list(index)}" for index in entries}
        self.quantities.update({labels[index]: Quantity(entry, relative) for index, entry in entries.items()})
        return Output(name.split()[-1], labels)

    def reserve(self, name: str, form: Callable[[Mapping[str, Stable]], sp.Expr | None]) -> None:
        """Offer another form of a quantity, for where the search fails."""
        if name in self.quantities:
            self.quantities[name] = replace(self.quantities[name], reserve=form)

    def stabilized(self) -> Stabilized:
        """The stable forms. No more can be asked for after this."""
        if self.host is not None:
            return self.host.stabilized()
        if self.measured is None:
            self.measured = stabilize(self.quantities, self.space)
        return self.measured

    def value(self, output: Output) -> sp.Expr:
        """The stable form of a scalar output."""
        return self.stabilized()[output.entries[()]]

    def compute(self, values: Mapping[str, sp.Expr]) -> list[str]:
        """Statements that assign stable forms."""
        used = sp.Tuple(*values.values()).free_symbols
        held = {symbol: line for symbol, line in self.held.values() if symbol in used}
        lines = self.writer.assign(values, {**self.names, **{symbol: symbol.name.strip("()") for symbol in held}})
        uses_y = bool(held) or any(self.names.get(symbol) == "y" for symbol in used)
        return [*[FLOAT_Y] * uses_y, *held.values(), *lines]

    def body(self, *outputs: Output, shape: str | None = None) -> list[str]:
        """Statements that return the outputs, each in an array of its own with the full shape."""
        lines, results = self.lines(outputs, shape)
        return [*lines, "return " + ", ".join(results)]

    def lines(self, outputs: Sequence[Output], shape: str | None = None) -> tuple[list[str], list[str]]:
        """Statements that compute the outputs, and the text of each."""
        stable = self.stabilized()
        before, after, results = [], [], []
        values: dict[str, sp.Expr] = {}
        for output in outputs:
            name, last = output.variable, max(output.entries)
            if len(output.entries) == 1:
                value = stable[output.entries[last]]
                result = name
                if not value.has(*self.names):
                    result = f"np.full({shape or self.shape}, {name}, dtype=float)"
                elif value.is_Symbol or value in values.values():
                    result = f"np.copy({name})"
                values[name] = value
                results.append(result + (f"[{', '.join(['None'] * len(last))}]" if last else ""))
                continue
            before.append(f"{name} = np.empty(({f'{last[0] + 1}, ' * len(last)}*{self.shape}))")
            for index, label in output.entries.items():
                values[f"{name}{list(index)}"] = stable[label]
                after += [f"{name}{list(index[::-1])} = {name}{list(index)}"] * (index != index[::-1])
            results.append(name)
        return [*before, *self.compute(values), *after], results
