"""Turn exact SymPy expressions into accurate, fast NumPy statements."""

from symglm.codegen.stable.printing import inline, preamble, statements
from symglm.codegen.stable.records import Code, Quantity, Space, Stabilized, Stable
from symglm.codegen.stable.search import stabilize

__all__ = ["Code", "Quantity", "Space", "Stabilized", "Stable", "inline", "preamble", "stabilize", "statements"]
