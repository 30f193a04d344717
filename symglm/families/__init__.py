"""Families: the ways to make one, and what one can tell."""

from symglm.families.entry import derive, family, from_natural, from_variance, likelihood
from symglm.families.view import Family

__all__ = ["Family", "derive", "family", "from_natural", "from_variance", "likelihood"]
