"""Turn exact SymPy expressions into accurate, fast NumPy statements."""

from symglm.codegen.stable.printing import inline, statements
from symglm.codegen.stable.records import Quantity, Space, Stabilized, Stable
from symglm.codegen.stable.search import stabilize

__all__ = ["Quantity", "Space", "Stabilized", "Stable", "inline", "stabilize", "statements"]
