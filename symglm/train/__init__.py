"""From a design and a kernel to coefficients."""

from symglm.train.driver import largest_alpha, solve

__all__ = ["largest_alpha", "solve"]
