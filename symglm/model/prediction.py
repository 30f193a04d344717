"""What the model says about rows: means, classes, predictors and parameters."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypedDict

import numpy as np

from symglm.design.block import Block, Design
from symglm.design.threads import limit
from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array, Constant, Mask
from symglm.kernels.kernel import Kernel
from symglm.model import rowwise, statistics
from symglm.model.estimate import Estimate
from symglm.model.options import require_choice, suggestion
from symglm.model.passes import Verified
from symglm.tables.columns import listed

Kind = Literal["mean", "probability", "class", "link", "parameters", "variance"]

_FUNCTIONS = {
    "mean": "row_mean",
    "probability": "row_mean",
    "class": "row_mean",
    "link": None,
    "parameters": "row_parameters",
    "variance": "row_variance",
}


class NewRows(TypedDict, total=False):
    """What describes new rows. An offset or a constant that is not passed is taken from where the fit took it."""

    offset: Any
    fixed: Mapping[str, Any] | None
    weights: Any
    read_options: Mapping[str, Any] | None


@dataclass
class Faults:
    """The rows that cannot be predicted, under the message for each cause."""

    rows: dict[str, list[int]] = field(default_factory=dict)

    def note(self, good: Mask | np.bool_, block: Block, message: str) -> None:
        """`message` has `<rows>` where the rows are to be named."""
        if not good.all():
            self.rows[message] = np.asarray(block.rows)[~good].tolist()


def raise_faults(faults: Iterable[Faults]) -> None:
    rows: dict[str, list[int]] = {}
    for part in faults:
        for message, positions in part.rows.items():
            rows.setdefault(message, []).extend(positions)
    for message, positions in rows.items():
        raise DataError(message.replace("<rows>", rowwise.name_rows(positions)))


def determined(relations: Array, block: Block) -> Mask:
    """Which rows would get the same prediction whichever of the dependent columns had been left out."""
    return np.all([np.abs(block.times(blend)) <= 1 for blend in relations], axis=(0, 1))


@dataclass(frozen=True)
class Predictor:
    """All that a block needs to be predicted, and small enough to send to a worker."""

    kernel: Kernel
    theta: Array
    relations: Array | None
    aliased: str  # the columns' names, for a message
    dispersion: float | None = None  # None where it makes no difference
    dispersion_by_row: bool = False

    @classmethod
    def of(cls, estimate: Estimate, with_dispersion: bool) -> "Predictor":
        kernel, solution = estimate.kernel, estimate.solution
        aliased = "" if solution.relations is None else listed(estimate.aliased, 8)
        if not with_dispersion:
            return cls(kernel, solution.theta, solution.relations, aliased)
        constant = rowwise.dispersion_constant(kernel.module)
        dispersion = statistics.dispersion(estimate)
        if np.isnan(dispersion):
            raise DataError(
                "This needs the dispersion, and the fit left no residual degrees of freedom to estimate it."
            )
        by_row = constant is not None and isinstance(estimate.given.get(constant["name"]), str)
        return cls(kernel, solution.theta, solution.relations, aliased, dispersion, by_row)

    def predictors(self, block: Block, faults: Faults, check_domain: bool = True) -> Array:
        z = block.predictors(self.theta)
        if not np.isfinite(z.sum()):
            message = "The data have a missing, infinite or overflowing value in <rows>. Remove or fill in such rows."
            faults.note(np.isfinite(z).all(axis=0), block, message)
        if self.relations is not None:
            faults.note(
                determined(self.relations, block) | ~np.isfinite(z).all(axis=0),
                block,
                f"The fit does not determine the prediction in <rows>. The aliased columns ({self.aliased}) were "
                "constant or followed from the others in every fitted row, and there they do not. Leave out such rows, "
                "or fit without those columns or with a penalty (alpha > 0).",
            )
        if check_domain and not self.kernel.info["unrestricted"]:
            faults.note(
                rowwise.in_domain(self.kernel, block, z) | ~np.isfinite(z).all(axis=0),
                block,
                f"The linear predictor is outside the domain of the link {self.kernel.info['link']} in <rows>, so it "
                "gives no distribution there. Leave out such rows, or fit with the default link, which has no outside.",
            )
        return z

    def dispersion_of(self, block: Block) -> Constant | None:
        if self.dispersion is not None and block.dispersion is not None:
            return block.dispersion
        if self.dispersion_by_row:
            raise DataError("The model was fitted with a dispersion for each row. Pass that of the new rows in fixed=.")
        return self.dispersion

    def call(self, function: str, block: Block, z: Array) -> Any:
        z, fixed = rowwise.at_dispersion(self.kernel, block.fixed, z, self.dispersion_of(block))
        return getattr(self.kernel.module, function)(z, **fixed)

    def moment(self, function: str, block: Block, z: Array, faults: Faults) -> Array:
        values = self.call(function, block, z)
        if not faults.rows and not np.isfinite(values.sum()):
            faults.note(
                np.isfinite(np.atleast_2d(values)).all(axis=0),
                block,
                f"The {function.removeprefix('row_')} of the response is infinite, undefined or beyond floating point "
                "in <rows>. Predict with kind='parameters' or kind='link' to see their fitted distribution.",
            )
        return values


def rows_of(estimate: Estimate, new: Any, sides: Mapping[str, Any]) -> Design:
    """New rows, or those of the fit if there are none."""
    for name in sides:
        if name not in NewRows.__annotations__:
            raise SymglmError(f"There is no option {name!r}.{suggestion(name, NewRows.__annotations__)}")
    if new is not None:
        return estimate.coding.encode_new(new, **sides)
    if given := [name for name, value in sides.items() if value is not None]:
        raise SymglmError(f"{given[0]}= describes new rows, but none were passed.")
    return Verified(estimate)


def gather(estimate: Estimate, rows: Design, work: Callable[[Block], tuple[Any, Faults]]) -> list[Any]:
    """The results for every block, unless a row was at fault."""
    with limit(estimate.threads):
        results = list(rows.map(work))
    raise_faults(faults for _, faults in results)
    if not results:
        raise DataError("The data have no rows.")
    return [values for values, _ in results]


def joined(parts: list[Array]) -> Array:
    """The blocks' results as one array whose first axis is the rows."""
    return (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)).T


def predict(estimate: Estimate, rows: Design, kind: str) -> Any:
    return _presented(estimate, kind, gather(estimate, rows, _work(estimate, kind)))


def predict_chunks(estimate: Estimate, rows: Design, kind: str) -> Iterator[Any]:
    def presented(values: Any, faults: Faults) -> Any:
        raise_faults([faults])
        return _presented(estimate, kind, [values])

    return (presented(*result) for result in rows.map(_work(estimate, kind)))


def _work(estimate: Estimate, kind: str) -> Callable[[Block], tuple[Any, Faults]]:
    require_choice("kind", kind, _FUNCTIONS)
    function, info = _FUNCTIONS[kind], estimate.kernel.info
    if kind in ("probability", "class") and info["response"] not in ("binary", "one_hot"):
        raise SymglmError(
            f"kind={kind!r} needs a response of class labels, which the family {info['family']!r} does not have. "
            "Use kind='mean' or kind='parameters'."
        )
    if kind == "variance":
        with_dispersion = info["has_dispersion"]
    else:
        with_dispersion = function is not None and rowwise.depends_on_dispersion(estimate.kernel, function)
    return partial(_predict, Predictor.of(estimate, with_dispersion), function)


def _predict(predictor: Predictor, function: str | None, block: Block) -> tuple[Any, Faults]:
    faults = Faults()
    with np.errstate(all="ignore"):
        z = predictor.predictors(block, faults, check_domain=function is not None)
        if function is None:
            return z[0] if len(z) == 1 else z, faults
        if function == "row_parameters":
            return predictor.call(function, block, z), faults
        values = predictor.moment(function, block, z, faults)
    if function == "row_variance" and predictor.dispersion is not None and not predictor.kernel.has("constant_of"):
        values *= predictor.dispersion  # a variance function alone leaves out the dispersion
    return values, faults


def _presented(estimate: Estimate, kind: str, parts: list[Any]) -> Any:
    if kind == "parameters":
        names = estimate.kernel.info["parameters"]
        return {name: joined([part[position] for part in parts]) for position, name in enumerate(names)}
    values = joined(parts)
    if kind not in ("probability", "class"):
        return values
    probabilities = np.stack([1 - values, values], axis=1) if values.ndim == 1 else values
    return probabilities if kind == "probability" else class_labels(estimate)[probabilities.argmax(axis=1)]


def class_labels(estimate: Estimate) -> Any:
    classes = estimate.coding.classes or ()
    return np.array(classes, dtype=None if len(set(map(type, classes))) == 1 else object)
