"""A few members of a family to draw, found through its generated module alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from symglm import definition
from symglm.errors import SymglmError
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.kernels.loading import kernel_for
from symglm.model.fitting import FamilyLike
from symglm.model.options import is_number
from symglm.tables.columns import listed
from symglm.tables.sides import bind_constants, constant_named

MOST_MEMBERS = 10
_PLAIN_VALUES = (1.5, 0.5, 10.0, 2.0, 1.0, 100.0, 0.1, 0.0, -0.5, -1.5, -10.0)
_ASIDE = 0.4  # where a predictor stays that is not varied


@dataclass(frozen=True)
class Chart:
    """A kernel with its constants bound, and coordinates u in which every predictor ranges over all reals.

    A vector response has two classes.
    """

    kernel: Kernel
    constants: dict[str, float]  # by name
    bounds: Array  # (k, 2)

    @classmethod
    def of(cls, family: FamilyLike, fixed: Mapping[str, float] | None) -> "Chart":
        """Under the canonical link if there is one, so that the predictors are η."""
        entered = family.definition if hasattr(family, "definition") else definition.read(family)
        kernel = kernel_for(family, None if entered.kind == "likelihood" else "canonical")
        given = {constant_named(kernel, name)["name"]: value for name, value in (fixed or {}).items()}
        bound: dict[str, float] = {}
        for constant in kernel.info["constants"]:
            name, keyword = constant["name"], constant["keyword"]
            if name in given and not is_number(given[name]):
                raise SymglmError(f"The constant {name} must be a number, not {given[name]!r:.80}.")
            fitting = (v for v in _PLAIN_VALUES if kernel.module.in_sets(**bound, **{keyword: v})[keyword])
            if (value := given[name] if name in given else next(fitting, None)) is None:
                raise SymglmError(f'Choose {name} in {constant["set"]}, as in fixed={{"{name}": ...}}.')
            bound[keyword] = given[name] = float(value)
        bind_constants(kernel, given)
        bounds = np.array(kernel.module.predictor_bounds(**bound), dtype=float)
        is_vector = not kernel.info["predictors"]
        return cls(
            kernel.bind(bound), given, np.tile(bounds, (2 - kernel.info["baseline"], 1)) if is_vector else bounds
        )

    def predictors(self, u: Array) -> Array:
        """(k, n) to (k, n)."""
        low, high = self.bounds.T[:, :, None]
        with np.errstate(all="ignore"):
            inside = [low + (high - low) * expit(2 * u), low + np.exp(u), high - np.exp(-u)]
        return np.select([np.isfinite(high - low), np.isfinite(low), np.isfinite(high)], inside, 2 * u)

    def call(self, function: str, z: Array) -> Any:
        return getattr(self.kernel.module, function)(z, **self.kernel.constants)

    def parameters(self, z: Array) -> dict[str, Array]:
        """By name; the entries of a vector are p[1] and p[2]."""
        found: dict[str, Array] = {}
        for name, values in zip(self.kernel.info["parameters"], self.call("row_parameters", z), strict=True):
            found |= {name: values} if values.ndim == 1 else {f"{name}[{i}]": row for i, row in enumerate(values, 1)}
        return found

    def members(self, at: Mapping[str, Any] | None) -> Array:
        """The coordinates, (k, members), of the distributions with these parameters, or else of three plain ones."""
        plain = np.full((len(self.bounds), 3), _ASIDE)
        plain[0] = np.array([-1, 0, 1]) * (1 if self.kernel.info["canonical"] else 0.4)
        plain = plain[:, self.call("in_domain", self.predictors(plain))]
        if not at and plain.size:
            return plain
        start = plain[:, plain.shape[1] // 2] if plain.size else np.zeros(len(self.bounds))
        usual = {name: values[0] for name, values in self.parameters(self.predictors(start[:, None])).items()}
        wanted = _table(at or {}, list(usual))
        # The entries of a vector may be tied together, so those that are not given stay free.
        held = {name: value for name, value in usual.items() if name in self.kernel.info["parameters"]}
        return np.column_stack([self._solve(held | member, start) for member in wanted])

    @np.errstate(all="ignore")
    def _solve(self, wanted: dict[str, float], start: Array) -> Array:
        target = np.array(list(wanted.values()))
        scale = np.where(target == 0, 1.0, np.minimum(np.abs(target), 1.0))

        def gap(u: Array) -> Array:
            found = self.parameters(self.predictors(u[:, None]))
            return np.arcsinh([found[name][0] for name in wanted] / scale) - np.arcsinh(target / scale)

        u = least_squares(gap, start, x_scale="jac", xtol=1e-14, ftol=1e-14, gtol=None, max_nfev=2000).x
        if not (np.abs(gap(u)).max() < 1e-7 and self.call("in_domain", self.predictors(u[:, None])).all()):
            declared = self.kernel.module.RECORD["family"]["definition"]["params"]
            raise SymglmError(
                f"No member of the family was found with {', '.join(f'{n} = {v:g}' for n, v in wanted.items())}. "
                f"It has {', '.join(f'{name} in {values}' for name, values in declared)}."
            )
        return u


def _table(at: Mapping[str, Any], names: list[str]) -> list[dict[str, float]]:
    """From a list of values for each parameter to the parameters of each member."""
    if not at or at.keys() - names:
        raise SymglmError(f"at= gives values to the family's parameters, which are {listed(names)}.")
    try:
        table = np.array(np.broadcast_arrays(*(np.atleast_1d(values) for values in at.values())), dtype=float)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.ndim != 2 or not 0 < table.shape[1] <= MOST_MEMBERS or not np.isfinite(table).all():
        raise SymglmError(f"at= gives each parameter one number, or as many as the others, up to {MOST_MEMBERS}.")
    return [dict(zip(at, member.tolist(), strict=True)) for member in table.T]
