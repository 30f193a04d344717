"""A model with the rows that it was fitted to, which a model from a file has to be given again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from symglm.errors import DataError, SymglmError
from symglm.model import Model
from symglm.model.passes import Verified


def require_model(model: object) -> None:
    """Refuse anything but a fitted model."""
    if not isinstance(model, Model):
        raise SymglmError(f"This plot takes a Model from fit, glm or load, not a {type(model).__name__}.")


def heading(model: Model) -> str:
    """The formula, if there is one, and the family."""
    family = model.estimate.kernel.info["family"]
    return family if model.estimate.formula is None else f"{model.estimate.formula}  ({family})"


def unguarded(model: Model) -> Model:
    """One that also predicts the rows that aliasing leaves open, for a picture that does not draw them."""
    return Model(replace(model.estimate, solution=replace(model.estimate.solution, relations=None)))


def with_rows(model: Model, data: Any, read_options: Mapping[str, Any] | None) -> Model:
    """`data` must be the rows of the fit: a table or files, or (X, y)."""
    require_model(model)
    estimate = model.estimate
    if data is None:
        if estimate.design is None:
            raise SymglmError("A saved or copied model holds no rows. Pass those that it was fitted to, as data=.")
        return model
    if estimate.formula is None and not (isinstance(data, tuple) and len(data) == 2):
        raise SymglmError("This model was fitted to arrays, so its data are the pair (X, y).")
    design = estimate.coding.encode_new(data, with_response=True, read_options=read_options)
    estimate = replace(estimate, design=design, known=dict(estimate.known))
    other = "These are not the data that the model was fitted to"
    if design.n_obs != estimate.n_obs:
        raise DataError(f"{other}: they have {design.n_obs:,} rows, and it had {estimate.n_obs:,}. Pass the fit's own.")
    try:
        Verified(estimate).totals()
    except DataError:
        raise DataError(f"{other}: they give another loss. Pass the fit's own, or fit again.") from None
    return Model(estimate)
