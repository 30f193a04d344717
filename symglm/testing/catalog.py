"""Every property: what it claims, which examples it takes, and when it applies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hypothesis import strategies as st

from symglm.testing import contract, moments, public, views
from symglm.testing.subject import Subject

Need = tuple[Callable[[Subject], object], str]  # a test, and what to say where it fails


@dataclass(frozen=True)
class Property:
    """`holds` raises a Violation, or returns whether the example gave a verdict."""

    claim: str
    strategy: Callable[[Subject], st.SearchStrategy[Any]]
    holds: Callable[[Subject, Any], bool]
    needs: tuple[Need, ...] = ()


def _has(name: str) -> Need:
    return (lambda subject: subject.has(name)), f"there is no {name}"


def _data(subject: Subject) -> st.SearchStrategy[Any]:
    return subject.space.data()


def _row(subject: Subject) -> st.SearchStrategy[Any]:
    return subject.space.rows(1)


def _rows(subject: Subject) -> st.SearchStrategy[Any]:
    return subject.space.rows(3)


_FAMILY: Need = (lambda subject: subject.described_by is not None), "no family was named"
_CONVEX: Need = (lambda subject: subject.convex), "convexity is not claimed"
_WEIGHTS: Need = public.takes_weights, "the functions take no weights="
_DENSITY: Need = (lambda subject: subject.info["has_density"]), "the family has no b(y)"
_CONVERTS: Need = (
    (lambda subject: subject.keywords("estimated") or subject.keywords("dispersion")),
    "no constant is a dispersion or estimated",
)

OF_ANY_FUNCTIONS = {
    "gradient": Property("matches finite differences of the loss", _data, public.gradient_matches),
    "hessian": Property(
        "matches finite differences of the gradient", _data, public.hessian_matches, (_has("hessian"),)
    ),
    "symmetry": Property("the Hessian is symmetric", _data, public.is_symmetric, (_has("hessian"),)),
    "convexity": Property("the Hessian is positive semi-definite", _data, public.is_convex, (_has("hessian"), _CONVEX)),
    "density": Property("the loss is the negative log density in mpmath", _data, public.matches_density, (_FAMILY,)),
    "additivity": Property("each function is a sum over rows", _data, public.is_additive),
    "weights": Property("weights equal repetition", _data, public.weights_repeat, (_WEIGHTS,)),
}

OF_GENERATED_MODULES = {
    "agreement": Property("the public functions are sums of the row-wise ones", _data, contract.public_sums_rows),
    "accuracy": Property("the row-wise functions match mpmath", views.row_sweeps, views.rows_are_accurate),
    "joint": Property(
        "so do those in the estimated constants",
        views.joint_sweeps,
        views.joint_is_accurate,
        (_has("joint_first_order"),),
    ),
    "log_partition": Property(
        "a(eta) and its derivatives match mpmath",
        views.eta_sweeps,
        views.log_partition_is_accurate,
        (_has("log_partition"),),
    ),
    "moments": Property(
        "E[score] = 0, Var[score] = information, and y has its mean and variance",
        moments.examples,
        moments.moments_hold,
        (_DENSITY,),
    ),
    "deviance": Property("is 0 at a row's best fit", _row, contract.deviance_reaches_zero, (_has("row_deviance"),)),
    "batches": Property(
        "rows with their own constants give together what they give alone",
        lambda subject: subject.space.batches(),
        contract.rows_are_independent,
    ),
    "domain": Property("is where the parameters are in their sets", _row, contract.domain_is_declared),
    "support": Property("y and the constants are tested against their sets", _row, contract.support_is_declared),
    "start": Property("lies in the domain", _rows, contract.start_is_inside),
    "escapes": Property("the loss never rises along a direction of escape", _rows, contract.escapes_never_rise),
    "constants": Property(
        "convert to a dispersion or a predictor and back", _row, contract.constants_convert, (_CONVERTS,)
    ),
}


def properties_of(subject: Subject) -> dict[str, Property]:
    return OF_ANY_FUNCTIONS | (OF_GENERATED_MODULES if subject.generated else {})
