"""Derivatives by the chain rule, for a family and a link that are each within the stabiliser's reach but not together.

The middle variable u is the predictor of the parameter's default link, on which a family's tails are simplest.
"""

from functools import cached_property

import sympy as sp

from symglm.codegen.compose import Composition, compose
from symglm.codegen.loss import loss_of
from symglm.codegen.stable import Quantity, stabilize


class Staged:
    """Each method gives a stable form in z, or None if there is no such u. The first call does the work."""

    def __init__(self, model: Composition) -> None:
        self.model = model

    def gradient(self) -> sp.Expr | None:
        """The first derivative of the loss."""
        return parts["L'"] * parts["u'"] if (parts := self._parts) else None

    def hessian(self) -> sp.Expr | None:
        """Its second derivative."""
        if not (parts := self._parts):
            return None
        return parts["L''"] * parts["u'"] ** 2 + parts["L'"] * parts["u''"]

    @cached_property
    def _parts(self) -> dict[str, sp.Expr]:
        model = self.model
        if len(model.z) > 1 or model.family.density.variance is not None:
            return {}
        inner = compose(model.family, {})
        if inner.params == model.params:
            return {}
        (u,), (z,), loss = inner.z, model.z, loss_of(inner).varying
        of_z = inner.forward[0].xreplace(model.params)
        link = stabilize({"u" + "'" * k: Quantity(of_z.diff(z, k), k > 0) for k in range(3)}, model.space)
        family = stabilize({"L" + "'" * k: Quantity(loss.diff(u, k), True) for k in (1, 2)}, inner.space)
        parts = {name: family[name].xreplace({u: link["u"]}) for name in family.quantities}
        return parts | {name: link[name] for name in link.quantities}
