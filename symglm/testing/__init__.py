"""Property tests, by Hypothesis, of a family's generated code or of hand-written derivatives."""

from symglm.testing.result import Check, Result
from symglm.testing.runner import check
from symglm.testing.suite import properties

__all__ = ["Check", "Result", "check", "properties"]
