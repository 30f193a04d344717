"""Which generated functions are held to mpmath, and to what."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st

from symglm.kernels.contract import Array, Mask
from symglm.symbolic.totals.evaluate import context
from symglm.testing.accuracy import Output, View, hold
from symglm.testing.examples import Fixed, Sweep
from symglm.testing.spans import Span
from symglm.testing.subject import Subject

_OF_Z = {
    "row_information": Output("information", ("information",), is_matrix=True),
    "row_information_slope": Output("information_slope", ("information slope",)),
}
_OF_STATISTIC = {"row_mean": Output("mean", ("mean of y",)), "row_variance": Output("variance", ("variance of y",))}
_OF_ETA = {
    "log_partition": Output("a", ("a",), 1.0),
    "mean": Output("a_gradient", ("mean",), 1.0),
    "variance": Output("a_hessian", ("variance",), is_matrix=True),
}


def _orders(prefix: str) -> dict[str, Output]:
    label = "joint " if prefix == "joint" else ""
    loss = Output("loss", (f"{label}loss",), 1.0, shifted=True)
    gradient = Output("gradient", (f"{label}gradient",), 1.0)
    return {
        f"{prefix}_first_order's loss": loss,
        f"{prefix}_first_order's gradient": gradient,
        f"{prefix}_second_order's loss": loss,
        f"{prefix}_second_order's gradient": gradient,
        f"{prefix}_second_order's Hessian": Output("hessian", (f"{label}hessian",), is_matrix=True),
    }


def _order_values(subject: Subject, prefix: str, z: Array, y: Array, fixed: Fixed) -> dict[str, Array]:
    values = [
        value for order in ("first", "second") for value in subject.call(f"{prefix}_{order}_order", z, y, **fixed)
    ]
    return dict(zip(_orders(prefix), values, strict=True))


def _names(symbols: Sequence[Any], count: int) -> list[str]:
    """A vector family has one symbol for all its predictors."""
    return [symbol.name for symbol in symbols] * (count // len(symbols))


def _repeated(y: Array, z: Array) -> Array:
    return np.repeat(y[..., None], z.shape[1], axis=-1)


def row_sweeps(subject: Subject) -> st.SearchStrategy[Sweep]:
    return subject.space.sweeps(subject.space.spans)


def rows_are_accurate(subject: Subject, example: Sweep) -> bool:
    law, fixed = subject.law(example.y.size), example.fixed
    of_both = {
        "row_loss": Output("loss", ("whole loss", "loss", "lowest loss"), 1.0, not subject.info["has_density"]),
        "row_deviance": Output("deviance", ("loss", "lowest loss", "deviance"), 1.0, shifted=True),
    }
    of_z = {"row_parameters": Output("parameters", tuple(f"parameter {name}" for name in subject.info["parameters"]))}
    if not law.is_numeric:
        of_z |= _OF_Z | (_OF_STATISTIC if law.has_statistic_y else {})
    of_both, of_z = ({name: o for name, o in group.items() if subject.has(name)} for group in (of_both, of_z))

    def evaluate(z: Array) -> dict[str, Array]:
        y = _repeated(example.y, z)
        values = {name: subject.call(name, z, y, **fixed) for name in of_both}
        values |= {name: np.asarray(subject.call(name, z, **fixed)) for name in of_z}
        return values | _order_values(subject, "row", z, y, fixed)

    spans = subject.space.spans(fixed, len(example.z))
    outputs = of_both | _orders("row") | of_z
    names = _names(law.z, len(spans))
    return hold(subject, example, View("z", names, spans, lambda z: subject.space.inside(z, fixed), evaluate, outputs))


def _joint_spans(subject: Subject, fixed: Fixed, k: int) -> list[Span]:
    return subject.space.spans(fixed, k) + [Span()] * len(subject.keywords("estimated"))


def joint_sweeps(subject: Subject) -> st.SearchStrategy[Sweep]:
    return subject.space.sweeps(lambda fixed, k: _joint_spans(subject, fixed, k))


def joint_is_accurate(subject: Subject, example: Sweep) -> bool:
    estimated = subject.keywords("estimated")
    others = {keyword: value for keyword, value in example.fixed.items() if keyword not in estimated}
    k = len(example.z) - len(estimated)

    def inside(z: Array) -> Mask:
        constants: dict[str, Any] = dict(zip(estimated, subject.call("constants_of_predictors", z[k:]), strict=True))
        return subject.space.inside(z[:k], others | constants) & np.ones(z.shape[1], bool)

    def evaluate(z: Array) -> dict[str, Array]:
        constants = np.asarray(subject.call("constants_of_predictors", z[k:]))
        return {"constants_of_predictors": constants} | _order_values(
            subject, "joint", z, _repeated(example.y, z), others
        )

    outputs = {"constants_of_predictors": Output("estimated", ())} | _orders("joint")
    law = subject.law(example.y.size)
    names = [*_names(law.z, k), *(u.name for u, _ in law.estimated.values())]
    return hold(subject, example, View("z", names, _joint_spans(subject, example.fixed, k), inside, evaluate, outputs))


def _eta_spans(subject: Subject, fixed: Fixed, k: int) -> list[Span]:
    law = subject.law(dict(subject.space.sizes)[k])
    return [Span.of(values, subject.space.symbols(fixed)) for values in law.eta_sets]


def eta_sweeps(subject: Subject) -> st.SearchStrategy[Sweep]:
    return subject.space.sweeps(lambda fixed, k: _eta_spans(subject, fixed, k))


def log_partition_is_accurate(subject: Subject, example: Sweep) -> bool:
    law, constants = subject.law(example.y.size), subject.space.symbols(example.fixed)

    def inside(eta: Array) -> Mask:
        if law.eta_condition is None:
            return np.ones(eta.shape[1], bool)
        points = (constants | dict(zip(law.eta_symbols, column, strict=True)) for column in eta.T.tolist())
        return np.array([bool(law.eta_condition({s: context().mpf(v) for s, v in at.items()})) for at in points])

    def evaluate(eta: Array) -> dict[str, Array]:
        return {name: subject.call(name, eta if len(eta) > 1 else eta[0], **example.fixed) for name in _OF_ETA}

    spans = [Span.of(values, constants) for values in law.eta_sets]
    return hold(subject, example, View("eta", _names(law.eta_symbols, len(spans)), spans, inside, evaluate, _OF_ETA))
