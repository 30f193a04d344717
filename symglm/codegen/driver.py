"""From a family and a link to the text of a module."""

import os
from pathlib import Path
from typing import Any

from symglm import atomic, families, verify
from symglm.codegen import description
from symglm.codegen.compose import compose
from symglm.codegen.expectations import Expectations
from symglm.codegen.scalar import ScalarModule
from symglm.codegen.vector import VectorModule
from symglm.errors import SymglmError
from symglm.families import Family
from symglm.spelling import spelling_of


def module_source(family: Family | str | os.PathLike[str], link: Any = None) -> str:
    """The text that `generate` writes. It is the same on every run, and for every way to spell the same link."""
    chosen, spelling = families.family(family), spelling_of(link)
    verify.screen(chosen.form)
    module: ScalarModule | VectorModule
    if chosen.form.density.classes is None:
        module = ScalarModule(compose(Expectations(chosen.form), spelling))
    else:
        module = VectorModule(chosen.form, spelling)
    return description.finished(chosen, module.writer, module.write())


def generate(family: Family | str | os.PathLike[str], path: str | os.PathLike[str], link: Any = None) -> Path:
    """Write a standalone NumPy module with a family's loss, gradient, Hessian and predictions under a link.

    Args:
        family: A Family, a built-in's name or the path of a family file.
        path: The file to write, which is replaced whole or not at all.
        link: "canonical"; a name such as "log" or an expression in `mu`, which acts on E[y]; or a dictionary of those
            by parameter. None is canonical if eta can be any real number, and otherwise fits each parameter's interval.

    Raises:
        SymglmError: The link does not suit the family, or the family fails verification.
    """
    if isinstance(family, str | os.PathLike) and os.path.isfile(family) and os.path.exists(path):
        if os.path.samefile(family, path):
            raise SymglmError(f"{os.fspath(path)} is the family's own file. Write the module to another path.")
    atomic.write_text(path, module_source(family, link))
    return Path(path)
