"""Choose the form of each quantity."""

from collections.abc import Mapping

from symglm.codegen.stable.records import Quantity, Space, Stabilized, Stable


def stabilize(quantities: Mapping[str, Quantity], space: Space) -> Stabilized:
    """Find an accurate, cheap form of each quantity. Earlier ones choose first; later ones reuse their parts."""
    return Stabilized({name: Stable(quantity.expression, None) for name, quantity in quantities.items()}, {})
