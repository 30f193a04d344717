"""Run what the stabiliser prints, as a generated module would."""

import numpy as np
import sympy as sp

from symglm.codegen.routines import functions
from symglm.codegen.stable import statements
from symglm.symbolic.form import ValueSet

z, y, c = sp.symbols("z y c", real=True)


def interval(low, high, closed=False):
    return ValueSet(sp.S(low), sp.S(high), closed, closed)


def counts(low, high=sp.oo):
    return ValueSet(sp.S(low), sp.S(high), True, high != sp.oo, sp.S.One)


REALS, POSITIVE = interval(-sp.oo, sp.oo), interval(0, sp.oo)


def printed(outputs):
    symbols = sp.Tuple(*outputs.values()).free_symbols
    return statements(outputs, {symbol: symbol.name for symbol in symbols})


def run(outputs, **inputs):
    scope = vars(functions) | {name: np.asarray(value, dtype=float) for name, value in inputs.items()}
    with np.errstate(all="ignore"):
        exec("\n".join(printed(outputs)), scope)
    return {name: scope[name] for name in outputs}
