"""From a family and a link to the text of a module."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from symglm import atomic, families
from symglm.codegen import description
from symglm.codegen.compose import compose
from symglm.codegen.expectations import Expectations
from symglm.codegen.scalar import ScalarModule
from symglm.codegen.vector import VectorModule
from symglm.errors import SymglmError
from symglm.families import Family
from symglm.spelling import Spelling, spelling_of
from symglm.symbolic.bounded import attempt

MAX_SECONDS = 25  # of CPU time: only a guard against SymPy hanging, as the stabiliser counts its own effort


def module_source(family: Family | str | os.PathLike[str], link: Any = None) -> str:
    """The text that `generate` writes. It is the same on every run, and for every way to spell the same link."""
    chosen, spelling = families.family(family), spelling_of(link)
    chosen.verify().require_ok()
    if (source := attempt(lambda: _source(chosen, spelling), MAX_SECONDS)) is None:
        raise SymglmError(
            f"Gave up on generating code for {chosen.name} after {MAX_SECONDS} s. Try another link, or write the "
            "density in a simpler form."
        )
    return source


def _source(family: Family, link: Spelling) -> str:
    if family.form.density.classes is not None:
        vector = VectorModule(family.form, link)
        return description.finished(family, vector.writer, vector.write())
    model = compose(Expectations(family.form), link)
    module = ScalarModule(model)
    if totalled := module.unfit():
        module = ScalarModule(replace(model, family=Expectations(family.form, totalled)))
    return description.finished(family, module.writer, module.write())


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
    is_file = isinstance(family, str | os.PathLike) and os.path.isfile(family)
    if is_file and os.path.exists(path) and os.path.samefile(str(family), path):
        raise SymglmError(f"{os.fspath(path)} is the family's own file. Write the module to another path.")
    atomic.write_text(path, module_source(family, link))
    return Path(path)
