"""Sums and integrals over a support, in closed form or as numbers."""

from symglm.symbolic.totals.closed import closed_form, conditional_form
from symglm.symbolic.totals.evaluate import UnresolvedError, numeric_value
from symglm.symbolic.totals.numeric import numeric_total
from symglm.symbolic.totals.total import Total

__all__ = ["Total", "UnresolvedError", "closed_form", "conditional_form", "numeric_total", "numeric_value"]
