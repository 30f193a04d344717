"""Fitting, and everything that can be asked of a fitted model."""

from symglm.model.fitting import fit, glm
from symglm.model.model import Model, load
from symglm.model.selection import CrossValidation, PenaltyPath, cross_validate, penalty_path

__all__ = ["CrossValidation", "Model", "PenaltyPath", "cross_validate", "fit", "glm", "load", "penalty_path"]
