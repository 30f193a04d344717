"""Judge a family's form: by proof where one is found, and numerically in any case."""

from symglm.verify.judge import verify_form
from symglm.verify.report import Check, Counterexample, Report

__all__ = ["Check", "Counterexample", "Report", "verify_form"]
