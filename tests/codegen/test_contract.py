"""Every shipped module, and some of other kinds, keeps the contract that the NumPy side relies on."""

import json
from functools import cache
from importlib import import_module

import numpy as np
import pytest
from scipy import integrate
from symglm.generated import INDEX

import symglm
from symglm.kernels.loading import kernel_for

POSITIVE, REALS, COUNTS = "(0, oo)", "(-oo, oo)", "{0, 1, ...}"
HERMITE = "exp(-t - c*t^2) * t^y * Sum(c^j / (factorial(y - 2*j) * factorial(j)), (j, 0, floor(y/2)))"
DERIVED = {
    "numeric normaliser": lambda: (
        symglm.derive("lam^y / factorial(y)^nu", COUNTS, {"lam": POSITIVE}, {"nu": POSITIVE}, normalize=True),
        {"lam": "sqrt"},
    ),
    "numeric mean": lambda: (
        symglm.likelihood("exp(-(log(y/(1 - y)) - m)^2/2) / (sqrt(2*pi)*y*(1 - y))", "(0, 1)", {"m": REALS}),
        None,
    ),
    "moving bound": lambda: (symglm.derive("a * m^a / y^(a + 1)", "[m, oo)", {"a": POSITIVE}, {"m": POSITIVE}), "log"),
    "a sum in b": lambda: (symglm.derive(HERMITE, COUNTS, {"t": POSITIVE}, {"c": POSITIVE}), None),
    "own link": lambda: ("poisson", "log(exp(mu) - 1)"),
    "constant variance": lambda: (symglm.from_variance("1", REALS), "log"),
    "quasi": lambda: (symglm.from_variance("mu * (1 - mu)", "[0, 1]"), "probit"),
}
NAMES = [*sorted({name for links in INDEX.values() for name in links.values()}), *DERIVED]
ROWS, CLASSES = 7, 3


class Case:
    """A module with constants, responses and predictors that suit it."""

    def __init__(self, module):
        self.module, self.info = module, module.INFO
        self.vector = not self.info["predictors"]
        self.fixed = {}
        for constant in self.info["constants"]:
            word = constant["keyword"]
            suits = (value for value in (1.5, 6.0, 0.4, -1.0) if module.in_sets(**self.fixed, **{word: value})[word])
            self.fixed[word] = next(suits)
        self.y = self._responses()
        self.start = module.start(self.y, None, **self.fixed)
        noise, spread = np.random.default_rng(0).uniform(-1, 1, (len(self.start), ROWS)), 0.3
        while not module.in_domain(self.start[:, None] + 2 * spread * noise, **self.fixed).all():
            spread /= 2
            assert spread > 1e-9
        self.z, self.step = self.start[:, None] + spread * noise, spread * 1e-4

    def _responses(self):
        rng = np.random.default_rng(1)
        if self.info["response"] == "simplex":
            return rng.dirichlet(np.ones(CLASSES), ROWS).T
        if self.vector:
            return np.eye(CLASSES)[:, np.arange(ROWS) % CLASSES] * self.fixed.get("n", 1)
        low, high, step = self.module.support_grid(**self.fixed)
        origin = low if np.isfinite(low) else high - 4 if np.isfinite(high) else 0.0
        tried = origin + (step * np.arange(8) if step else min(high - origin, 4) * np.linspace(0, 1, 8))
        if not step and self.info["has_density"]:
            tried = tried[1:-1]
        return np.resize(tried[self.module.in_support(tried, **self.fixed)], ROWS)

    def call(self, name, *arguments):
        return getattr(self.module, name)(*arguments, **self.fixed)

    def differences(self, function, z):
        moves = self.step * np.eye(len(z))[:, :, None]
        return np.array([(function(z + move) - function(z - move)) / (2 * self.step) for move in moves])

    def expectation(self, function):
        """Over the first row's distribution, by SciPy's quadrature or a long sum."""
        low, high, step = self.call("support_grid")

        def weighted(y):
            y = np.atleast_1d(y)
            z = self.z[:, :1].repeat(len(y), axis=1)
            density = np.exp(-self.call("row_loss", z, y))
            return density * np.where(density > 0, function(z, y), 0.0)

        if step:
            y = np.arange(max(low, -600), min(high, 600) + step / 2, step)
            return weighted(y[self.call("in_support", y)]).sum(axis=-1)
        return integrate.quad_vec(lambda y: weighted(y)[..., 0], float(low), float(high), epsrel=1e-7)[0]


@cache
def case_of(name):
    return Case(kernel_for(*DERIVED[name]()).module if name in DERIVED else import_module(f"symglm.generated.{name}"))


@pytest.fixture(params=NAMES)
def case(request):
    return case_of(request.param)


def close(got, expected, tolerance=1e-6):
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * (1e-3 + np.abs(expected).max()))


def test_results_have_their_shapes_and_their_own_memory(case):
    z, y = case.z.copy(), case.y.copy()
    z.flags.writeable = y.flags.writeable = False
    k, like_y = len(z), y.shape
    shapes = {
        "row_loss": [(ROWS,)],
        "row_first_order": [(ROWS,), (k, ROWS)],
        "row_second_order": [(ROWS,), (k, ROWS), (k, k, ROWS)],
        "row_deviance": [(ROWS,)],
        "row_information": [(k, k, ROWS)],
        "row_information_slope": [(ROWS,)],
        "row_mean": [like_y],
        "row_variance": [like_y],
        "row_parameters": [like_y] * len(case.info["parameters"]),
    }
    by_row = {word: np.full(ROWS, value) for word, value in case.fixed.items()}
    for name, expected in shapes.items():
        if hasattr(case.module, name):
            arguments = (z, y) if name.endswith(("loss", "order", "deviance")) else (z,)
            results, same = (getattr(case.module, name)(*arguments, **fixed) for fixed in (case.fixed, by_row))
            results, same = (part if isinstance(part, tuple) else (part,) for part in (results, same))
            assert [(part.shape, part.dtype) for part in results] == [(shape, float) for shape in expected], name
            for place, part in enumerate(results):
                assert not any(np.shares_memory(part, other) for other in (z, y, *results[:place])), name
                np.testing.assert_allclose(same[place], part, rtol=1e-12, atol=1e-14)
    assert json.loads(json.dumps(case.module.RECORD)) == case.module.RECORD


def test_orders_are_the_derivatives_of_the_loss(case):
    z, y = case.z, case.y
    value, gradient, hessian = case.call("row_second_order", z, y)
    close(case.call("row_first_order", z, y)[0], value, 1e-12)
    close(gradient, case.differences(lambda at: case.call("row_loss", at, y), z))
    close(gradient, case.differences(lambda at: case.call("row_first_order", at, y)[0], z))
    close(hessian, case.differences(lambda at: case.call("row_first_order", at, y)[1], z))
    if hasattr(case.module, "row_information_slope"):
        slope = case.differences(lambda at: case.call("row_information", at)[0, 0], z)[0]
        close(case.call("row_information_slope", z), slope)
    if hasattr(case.module, "row_deviance"):
        assert (case.call("row_deviance", z, y) >= 0).all()
        close(2 * gradient, case.differences(lambda at: case.call("row_deviance", at, y), z))


def test_the_deviance_is_zero_where_the_gradient_is(case):
    if hasattr(case.module, "row_deviance") and case.info["response"] != "binary" and not case.vector:
        z = case.z.copy()
        y = np.full(ROWS, np.sort(case.y)[2])
        z[:] = case.call("start", y, None)
        close(case.call("row_first_order", z, y)[1] / case.call("row_information", z)[0] ** 0.5 + 1, 1.0)
        close(case.call("row_deviance", z, y) + 1, 1.0, 1e-9)


def test_joint_functions_take_the_estimated_constants_as_predictors(case):
    words = [constant["keyword"] for constant in case.info["constants"] if constant["role"] == "estimated"]
    assert hasattr(case.module, "joint_first_order") == bool(words)
    if words:
        module, given = case.module, {word: value for word, value in case.fixed.items() if word not in words}
        u = np.array(module.predictors_of_constants(*(case.fixed[word] for word in words)))
        joint = np.vstack([case.z, u[:, None].repeat(ROWS, axis=1)])

        def loss(at):
            constants = dict(zip(words, module.constants_of_predictors(at[len(case.z) :]), strict=True))
            return module.row_loss(at[: len(case.z)], case.y, **given, **constants)

        close(loss(joint), case.call("row_loss", case.z, case.y), 1e-12)
        _, gradient, hessian = module.joint_second_order(joint, case.y, **given)
        close(gradient, case.differences(loss, joint))
        close(gradient, case.differences(lambda at: module.joint_first_order(at, case.y, **given)[0], joint))
        close(hessian, case.differences(lambda at: module.joint_first_order(at, case.y, **given)[1], joint))


def test_moments_are_those_of_the_density(case):
    mean, variance = (case.call(name, case.z)[..., 0] for name in ("row_mean", "row_variance"))
    if case.vector:
        close(mean.sum(), case.y[:, 0].sum())
        assert (variance > 0).all()
    elif not case.info["has_density"]:
        slope = case.differences(lambda at: case.call("row_mean", at), case.z)[0, 0]
        close(case.call("row_information", case.z)[0, 0, 0], slope**2 / variance)
    else:
        wanted = [1.0, mean, variance][: 1 + np.isfinite([mean, variance]).sum()]
        close(case.expectation(lambda z, y: np.array([y**0, y, (y - mean) ** 2][: len(wanted)])), wanted, 1e-5)
        if hasattr(case.module, "row_information"):
            expected = case.expectation(lambda z, y: case.call("row_second_order", z, y)[2])
            close(case.call("row_information", case.z)[..., 0], expected, 1e-5)


def test_start_is_inside_the_domain_for_any_valid_data(case):
    samples = [case.y, *(case.y[..., [row] * 3] for row in range(ROWS))]
    if not case.vector:
        samples += [y for y in (-case.y, 1e9 + case.y, 1e-9 * case.y, 0 * case.y) if case.call("in_support", y).all()]
    for y in samples:
        for weights in (None, np.arange(y.shape[-1], dtype=float)):
            z = case.call("start", y, weights)[:, None].repeat(y.shape[-1], axis=1)
            assert case.call("in_domain", z).all(), y
            assert np.isfinite(case.call("row_first_order", z, y)[1]).all(), y
    if case.info["start_fits"]:
        weights = np.arange(1.0, ROWS + 1)
        z = case.call("start", case.y, weights)[:, None].repeat(ROWS, axis=1)
        gradient = case.call("row_first_order", z, case.y)[1]
        assert np.abs(gradient @ weights).max() < 1e-6 * np.abs(gradient).max() * weights.sum()


def test_the_loss_never_rises_along_an_escape(case):
    A, applies = case.call("escape_constraints", case.y)
    assert A.shape == (len(applies), len(case.z)) and applies.shape[1] == ROWS
    for direction in np.vstack([np.eye(len(case.z)), -np.eye(len(case.z))]):
        free = ~(applies & (A @ direction < 0)[:, None]).any(axis=0)
        for distance in (0.0, 1.0, 5.0):
            z = case.z + distance * direction[:, None] * free
            assert case.call("in_domain", z).all()
            assert (direction @ case.call("row_first_order", z, case.y)[1][:, free] <= 1e-12).all()


def test_nothing_warns_on_values_that_mean_nothing(case):
    z = np.resize([np.nan, np.inf, -np.inf, 0.0, 1e300, -1e300, -1.0], case.z.shape)
    assert not case.call("in_domain", z)[:3].any()
    assert not case.call("in_support", np.resize([np.nan, np.inf, -np.inf], case.y.shape)).any()
    assert case.call("row_second_order", z, case.y)[0].shape == case.call("row_loss", z, case.y).shape
    assert case.call("row_mean", z[:, :0]).shape[-1] == 0
