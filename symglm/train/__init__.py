"""From a design and a kernel to coefficients."""

from symglm.train.driver import solve

__all__ = ["solve"]
