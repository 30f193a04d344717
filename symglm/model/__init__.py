"""Fitting, and everything that can be asked of a fitted model."""

from symglm.model.fitting import fit, glm
from symglm.model.model import Model

__all__ = ["Model", "fit", "glm"]
