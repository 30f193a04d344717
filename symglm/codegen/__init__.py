"""Compose a family with a link, differentiate, and emit a standalone NumPy module."""

from symglm.codegen.driver import generate, module_source

__all__ = ["generate", "module_source"]
