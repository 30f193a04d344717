"""Pictures of families and of fitted models. Each function returns a matplotlib Figure, and none touches pyplot."""

from symglm.plots.diagnostics import residuals
from symglm.plots.distributions import family
from symglm.plots.effects import effect
from symglm.plots.estimates import coefficients, path
from symglm.plots.solvers import convergence

__all__ = ["coefficients", "convergence", "effect", "family", "path", "residuals"]
