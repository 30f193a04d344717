"""Hold a model file's inverse link against that of the module generated for it."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symglm.codegen import analysis
from symglm.codegen.compose import compose
from symglm.codegen.expectations import Expectations
from symglm.errors import ParseError
from symglm.families import Family
from symglm.symbolic.parse import parse_expression


def require_same_link(saved: Mapping[str, Any], generated: Mapping[str, Any]) -> None:
    """Another version may write the same inverse link in another way, but a different one would change predictions."""
    form, texts, names = (
        Family.from_record(generated["family"]).form,
        saved.get("inverse_link"),
        saved.get("predictors"),
    )
    if form.density.classes is not None:
        same = saved.get("eta") == generated["eta"]
    elif isinstance(texts, Mapping) and isinstance(names, list) and all(isinstance(t, str) for t in texts.values()):
        model = compose(Expectations(form), generated["link"])
        scope: dict[str, sp.Basic] = {symbol.name: symbol for symbol in form.density.fixed}
        scope |= dict(zip(map(str, names), model.z, strict=False))
        same = all(
            name.name in texts and analysis.agree(parse_expression(texts[name.name], scope), value, model.points)
            for name, value in model.params.items()
        )
    else:
        same = False
    if not same:
        raise ParseError(
            f"The recorded inverse link is not that of the link {generated['link']!r} for {form.name}, so the record "
            "is damaged or was edited. Fit and save the model again."
        )
