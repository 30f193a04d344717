"""Candidate forms of a quantity, each adapted to a witness."""

from collections.abc import Mapping
from contextlib import suppress

import sympy as sp

from symglm.codegen.stable.algebra import Algebra, Mode
from symglm.codegen.stable.bounds import Bounds
from symglm.codegen.stable.exact import Witness
from symglm.codegen.stable.graph import Level, Node, walk
from symglm.codegen.stable.grouping import Response, groupings, written
from symglm.codegen.stable.layout import Layout
from symglm.codegen.stable.special import Converter

_GROWTH = 360  # operations; a form that is longer than the original by more is not worth reading
_WORK = 100_000  # operations on terms, for the forms of one quantity at one witness


class Candidates:
    """Quantities that share a witness share its algebra too, and so their converted parts."""

    def __init__(self, bounds: Bounds, response: Response | None, several: bool) -> None:
        self.bounds, self.response = bounds, response
        self.several = several  # predictors, whose range is then too short for exponentials to overflow
        self.converters: dict[tuple[tuple[float, ...], Mode, Level], Converter] = {}
        self.work = 0

    def forms(self, quantity: Node, witness: Mapping[sp.Symbol, float], mode: Mode, lowest: Level) -> list[Node]:
        """Graphs that equal `quantity`; none if the algebra outgrows its limits or the witness is singular."""
        key = (tuple(witness.values()), mode, lowest)
        if key not in self.converters:
            self.converters[key] = Converter(Algebra(Witness(witness), mode, self.bounds, lowest))
        convert = self.converters[key]
        convert.algebra.work_left = _WORK
        found: list[Node] = []
        layouts = [convert.layout]
        if mode >= Mode.MERGED and self.several:
            layouts.append(Layout(convert.algebra, merges=False))
        if mode in (Mode.PLAIN, Mode.SCALED) or self.several:
            layouts.append(Layout(convert.algebra, merges=False, steps=True))
        with suppress(ArithmeticError):
            # The whole product goes last, being the likeliest to use up the work.
            for pieces in reversed(list(groupings(convert, convert(quantity), self.response))):
                with suppress(ArithmeticError):
                    found.extend(written(convert, layout, pieces) for layout in layouts)
        self.work += _WORK - convert.algebra.work_left
        longest = len(walk([quantity])) + (_GROWTH // 6 if self.several else _GROWTH)
        return [form for form in dict.fromkeys(found) if len(walk([form])) <= longest]
