"""Model files: versioned JSON with the estimate and its statistics, and no training rows."""

import hashlib
import json
from collections.abc import Callable, Mapping
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from symglm import atomic, tables
from symglm.errors import ParseError, SymglmError
from symglm.kernels.contract import Array
from symglm.kernels.loading import kernel_from_record
from symglm.model import statistics
from symglm.model.estimate import Estimate
from symglm.model.options import solver_options
from symglm.train.problem import Solution
from symglm.train.rank import BLENDS

FORMAT = "symglm-model"
VERSION = 1
MAX_BYTES = 200_000_000

_SAVED_OPTIONS = ("solver", "alpha", "l1_ratio", "firth")
_SCALARS = ("deviance", "null_deviance", "pearson", "loglik", "model_df")


def portable_statistics(estimate: Estimate) -> dict[str, Any]:
    """Those computed so far that go with the model when it leaves its training rows."""
    names = [*_SCALARS, "variances"] + ["covariance_root"] * (len(estimate.solution.theta) <= statistics.MAX_SQUARE)
    return {name: estimate.known[name] for name in names if name in estimate.known}


def write(estimate: Estimate, path: str | PathLike[str]) -> None:
    statistics.complete(estimate)
    solution = estimate.solution
    model = {
        "family": estimate.kernel.module.RECORD,
        "constants": {keyword: float(value) for keyword, value in estimate.kernel.constants.items()},
        "estimated": list(solution.estimated),
        "given": dict(estimate.given),
        "given_dispersion": estimate.given_dispersion,
        "formula": estimate.formula,
        "coding": estimate.coding.to_json(),
        "names": estimate.layout.names,
        "coef": solution.theta.tolist(),
        "aliased": np.flatnonzero(solution.aliased).tolist(),
        **({} if solution.relations is None else {"relations": solution.relations.tolist()}),
        "options": {name: getattr(estimate.options, name) for name in _SAVED_OPTIONS},
        "loss": _spelled(solution.loss),
        "history": _spelled(solution.history),
        "stop_reason": solution.stop_reason,
        "n_obs": int(estimate.n_obs),
        "n_dropped": int(estimate.n_dropped),
        "statistics": {name: _spelled(value) for name, value in portable_statistics(estimate).items()},
    }
    members = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in model.items())
    head = json.dumps({"format": FORMAT, "version": VERSION, "sha256": checksum(model)})
    text = f'{head[:-1]}, "model": {{\n{members}\n}}}}\n'
    if len(text) > MAX_BYTES:
        raise SymglmError(f"This model's file would have {len(text):,} bytes, and the limit is {MAX_BYTES:,}.")
    atomic.write_text(path, text)


def checksum(model: Any) -> str:
    """Of the content, so that white space and line endings may change."""
    return hashlib.sha256(json.dumps(model, separators=(",", ":")).encode()).hexdigest()


def read(path: str | PathLike[str], functions: Mapping[str, Callable[..., Any]] | None) -> Estimate:
    model = _contents(Path(path))
    try:
        return _estimate(model, functions)
    except SymglmError as error:
        raise type(error)(f"{path} cannot be loaded. {error}") from error
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ParseError(f"{path} is not a valid model file ({error!r:.200}). Save the model again.") from error


def _contents(path: Path) -> Any:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ParseError(f"{path} is larger than a model file can be ({MAX_BYTES:,} bytes).")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in data[:100]:
            raise ParseError(f"{path} is cut short or damaged ({error}). Save or copy the model again.") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ParseError(f"{path} is not a symglm model file{'' if data else ': it is empty'}. Model.save writes one.")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ParseError(
            f"{path} is a model file of version {version}, and this symglm reads only up to {VERSION}. Upgrade symglm."
        )
    if version != VERSION or document.get("sha256") != checksum(document.get("model")):
        raise ParseError(
            f"{path} was changed after it was saved: it does not match its checksum. Save the model again."
        )
    return document["model"]


def _estimate(model: dict[str, Any], functions: Mapping[str, Callable[..., Any]] | None) -> Estimate:
    kernel = kernel_from_record(model["family"])
    constants = {keyword: float(value) for keyword, value in model["constants"].items()}
    keywords = {constant["keyword"] for constant in kernel.info["constants"]}
    _expect(set(model["estimated"]) <= set(constants) <= keywords, "its constants are not the family's")
    _expect(all(map(np.all, kernel.module.in_sets(**constants).values())), "a constant is outside its set")
    kernel = kernel.bind(constants)
    coding = tables.coding_from_json(model["coding"], kernel, functions)
    _expect(coding.layout.names == model["names"], "its coding does not give its coefficients' names")
    by_row = {side.key for side in coding.sides if side.role == "fixed"}
    for constant in kernel.info["constants"]:
        has_value = constant["keyword"] in constants or constant["name"] in by_row or constant["role"] == "row_sum"
        _expect(has_value, f"the constant {constant['name']} has no value")
    size = len(model["names"])
    theta, aliased = _array(model["coef"], size), np.isin(np.arange(size), model["aliased"])
    _expect(bool(np.isfinite(theta).all()), "a coefficient is not finite")
    history = tuple(map(float, model["history"]))
    estimated, loss, reason = tuple(model["estimated"]), float(model["loss"]), str(model["stop_reason"])
    relations = _array(model["relations"], BLENDS, size) if aliased.any() else None
    solution = Solution(theta, aliased, kernel, estimated, loss, history, reason, relations=relations)
    saved = model["statistics"]
    known: dict[str, Any] = {name: float(saved[name]) for name in _SCALARS if name in saved}
    for name, shape in {"variances": (size,), "covariance_root": (size, size - int(aliased.sum()))}.items():
        if name in saved:
            known[name] = _array(saved[name], *shape)
    _expect(int(model["n_obs"]) > 0, "it has no rows")
    return Estimate(
        solution=solution,
        layout=coding.layout,
        coding=coding,
        options=solver_options({name: model["options"][name] for name in _SAVED_OPTIONS}),
        formula=None if model["formula"] is None else str(model["formula"]),
        given={name: value if isinstance(value, str) else float(value) for name, value in model["given"].items()},
        given_dispersion=None if model["given_dispersion"] is None else float(model["given_dispersion"]),
        n_obs=int(model["n_obs"]),
        n_dropped=int(model["n_dropped"]),
        known=known,
    )


def _spelled(value: Any) -> Any:
    """Numbers as JSON has them, with "nan", "inf" and "-inf" for those that it lacks."""
    if np.ndim(value):
        return np.asarray(value).tolist() if np.isfinite(value).all() else [_spelled(entry) for entry in value]
    return float(value) if isfinite(value) else str(float(value))


def _array(values: Any, *shape: int) -> Array:
    array = np.array(values, dtype=float)
    _expect(array.shape == shape, f"an array has the shape {array.shape}, not {shape}")
    return array


def _expect(holds: bool, problem: str) -> None:
    if not holds:
        raise ParseError(f"It is not a valid model file: {problem}.")
