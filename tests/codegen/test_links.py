"""Links, and what follows from a family under one: roles of constants, escapes and convexity."""

import numpy as np
import pytest
import sympy as sp

import symglm
from symglm.codegen import links
from symglm.codegen.compose import compose
from symglm.codegen.expectations import Expectations
from symglm.codegen.loss import loss_of
from symglm.codegen.roles import roles_of
from symglm.kernels.loading import kernel_for

POSITIVE, REALS = "(0, oo)", "(-oo, oo)"
GAMMA_BY_SCALE = ("y^(k - 1) * exp(-y/s) / (gamma(k) * s^k)", POSITIVE, {"s": POSITIVE}, {"k": POSITIVE})
PARETO = ("a * m^a / y^(a + 1)", "[m, oo)", {"a": POSITIVE}, {"m": POSITIVE})
LAPLACE = ("exp(-abs(y - m)/b) / (2*b)", REALS, {"b": POSITIVE}, {"m": REALS})
BY_PRECISION = ("sqrt(t/(2*pi)) * exp(-t*(y - m)^2/2)", REALS, {"m": REALS}, {"t": POSITIVE})
FIVE_TRIALS = ("binomial(5, y) * p^y * (1 - p)^(5 - y)", "{0, ..., 5}", {"p": "(0, 1)"})


def composed(family, link):
    chosen = symglm.family(family) if isinstance(family, str) else symglm.derive(*family)
    return compose(Expectations(chosen.form), link)


@pytest.mark.parametrize(
    ("family", "link", "bounds", "z", "parameter"),
    [
        ("bernoulli", "-log(-log(mu))", "(-oo, oo)", 0.3, np.exp(-np.exp(-0.3))),
        ("bernoulli", "tan(pi*(mu - 1/2))", "(-oo, oo)", 1.0, 0.75),
        ("bernoulli", "log", "(-oo, 0)", -1.0, np.exp(-1)),
        ("bernoulli", "inverse", "(1, oo)", 4.0, 0.25),
        ("poisson", {"lam": "lam^(1/3)"}, "(0, oo)", 2.0, 8.0),
        ("gaussian", "log(mu + 1)", "(-oo, oo)", -1.0, np.exp(-1) - 1),
        (FIVE_TRIALS, "probit", "(-oo, oo)", 0.0, 0.5),
        (PARETO, "log", "(log(m), oo)", np.log(3), 3.0),
        (GAMMA_BY_SCALE, "log", "(-oo, oo)", 0.0, 0.5),
    ],
)
def test_a_link_is_inverted_on_its_own_range(family, link, bounds, z, parameter):
    model = composed(family, link)
    ((symbol, values),), (inverse,) = model.predictors.items(), model.params.values()
    assert f"({values.low}, {values.high})" == bounds
    assert float(inverse.subs({symbol: z, **dict.fromkeys(model.family.fixed, 2)})) == pytest.approx(parameter)


@pytest.mark.parametrize(
    ("family", "spellings"),
    [
        ("bernoulli", [None, "canonical", "logit", {"p": "logit"}, "log(mu/(1 - mu))", {"p": "log(p) - log(1 - p)"}]),
        ("binomial", ["probit", {"p": "probit"}]),
        ("gamma", [None, "log", {"mu": "log"}, "ln(mu)", {}]),
        ("beta", [None, "logit", {"phi": "log"}]),
    ],
)
def test_spellings_of_one_link_come_to_the_same(family, spellings):
    assert len({str(composed(family, link).spelling) for link in spellings}) == 1


def test_a_link_that_only_resembles_a_named_one_stays_itself():
    for text in ("log(exp(900*mu) - 1)/900", "log(mu) if mu < 100 else log(100) + mu/100 - 1"):
        assert links.name_of(links.read(text, ("mu",), {})) is None


@pytest.mark.parametrize(
    ("family", "link", "message"),
    [
        ("poisson", "lgo", "Did you mean 'log'"),
        ("poisson", {"lamb": "log"}, "Did you mean 'lam'"),
        ("poisson", "sin(mu)", "monotone"),
        ("poisson", "__import__('os')", None),
        ("poisson", 3, "got int"),
        ("gaussian", "mu^2", "monotone"),
        ("zero_truncated_poisson", "log", r"no closed-form inverse.*\{'lam': 'log'\}"),
        ("weibull", "canonical", "no canonical link"),
        ("categorical", "probit", "fixed sum"),
        ("dirichlet", "log", r"\{'alpha': 'log'\}"),
    ],
)
def test_a_link_that_does_not_suit_is_refused_with_a_remedy(family, link, message, tmp_path):
    with pytest.raises(symglm.SymglmError, match=message):
        symglm.generate(family, tmp_path / "module.py", link)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("family", "link", "role", "phi"),
    [
        ("gaussian", None, "dispersion", "sigma**2"),
        ("inverse_gaussian", "canonical", "dispersion", "1/shape"),
        (BY_PRECISION, "log", "dispersion", "1/t"),
        (GAMMA_BY_SCALE, "log", "dispersion", "1/k"),
        (GAMMA_BY_SCALE, "canonical", "dispersion", "1/k"),
        (GAMMA_BY_SCALE, {"s": "log"}, "estimated", None),
        ("negative_binomial", "log", "estimated", None),
        ("binomial", None, "required", None),
        ("tweedie", None, "required", None),
        (PARETO, None, "required", None),
        (LAPLACE, None, "required", None),
    ],
)
def test_the_role_of_a_constant_follows_from_the_loss(family, link, role, phi):
    model = composed(family, link)
    roles = roles_of(model, loss_of(model))
    assert [roles.of(constant) for constant in model.family.fixed] == [role]
    assert (roles.dispersion and str(roles.dispersion.phi)) == phi


@pytest.mark.parametrize(
    ("family", "link", "fixed", "y", "free"),
    [
        ("bernoulli", "cloglog", {}, [0, 1], ["-", "+"]),
        ("bernoulli", "log", {}, [0, 1], ["-", ""]),
        ("binomial", None, {"n": 4}, [0, 2, 4], ["-", "", "+"]),
        ("poisson", None, {}, [0, 1], ["-", ""]),
        ("poisson", "sqrt", {}, [0, 1], ["", ""]),
        ("gaussian", "log", {"sigma": 1}, [-1, 0, 1], ["-", "-", ""]),
        ("exponential", "inverse", {}, [0, 1], ["+", ""]),
        ("zero_truncated_poisson", None, {}, [1, 2], ["-", ""]),
        ("tweedie", None, {"power": 1.5}, [0, 1], ["-", ""]),
        ("tweedie", "canonical", {"power": 1.5}, [0, 1], ["-", ""]),
        ("tweedie", "canonical", {"power": 0.5}, [0, 1], ["", ""]),
        ("beta_binomial", None, {"n": 4}, [0, 2, 4], ["-", "", "+"]),
        ("categorical", None, {}, np.eye(3), ["-", "+", "-"]),
    ],
)
def test_the_directions_in_which_the_first_predictor_escapes(family, link, fixed, y, free):
    A, applies = kernel_for(family, link).module.escape_constraints(np.array(y), **fixed)
    blocked = {sign: applies[direction * A[:, 0] < 0].any(axis=0) for sign, direction in (("-", -1), ("+", 1))}
    assert ["".join(sign for sign in "-+" if not blocked[sign][row]) for row in range(len(free))] == free


def test_convexity_is_claimed_only_where_it_holds():
    convex = [("bernoulli", "probit"), ("gamma", "log"), ("gaussian", "identity"), ("negative_binomial", "log")]
    others = [("gaussian", "log"), ("gamma", "identity"), ("inverse_gaussian", "log"), ("student_t", None)]
    assert [kernel_for(*pair).info["convex"] for pair in convex + others] == [True] * 4 + [False] * 4


def test_a_link_can_be_a_sympy_expression():
    assert kernel_for("poisson", sp.sqrt(sp.Symbol("mu"))).source == kernel_for("poisson", "sqrt").source
