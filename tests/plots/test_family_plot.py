"""What is drawn of a family is held to SciPy and to closed forms."""

import numpy as np
import pytest
from scipy import stats

import symglm
from symglm import plots


def labels(figure):
    return [axes.get_ylabel() for axes in figure.axes]


def test_a_discrete_family():
    density, *panels = plots.family("poisson", at={"lam": [1, 4]}).axes
    for bars, lam in zip(density.containers, (1, 4), strict=True):
        np.testing.assert_allclose(bars.datavalues, stats.poisson.pmf(np.arange(len(bars)), lam))
        assert bars.datavalues.sum() > 0.98
    for axes in panels:
        curve, *marks = (line.get_xydata() for line in axes.lines)
        np.testing.assert_allclose(curve[:, 1], np.exp(curve[:, 0]))
        np.testing.assert_allclose(np.vstack(marks), [[0, 1], [np.log(4), 4]], atol=1e-9)
    assert [text.get_text() for text in density.get_legend().texts] == ["lam = 1", "lam = 4"]


@pytest.mark.parametrize(
    ("family", "at", "fixed", "law"),
    [
        ("gamma", {"mu": 2e-5}, {"shape": 3}, stats.gamma(3, scale=2e-5 / 3)),
        ("gaussian_location_scale", {"mu": 1000, "sigma": 5}, None, stats.norm(1000, 5)),
        ("weibull", {"scale": 300, "shape": 2}, None, stats.weibull_min(2, scale=300)),
        ("dirichlet", {"alpha[1]": 2, "alpha[2]": 5}, None, stats.beta(5, 2)),
    ],
)
def test_a_continuous_density_covers_its_mass(family, at, fixed, law):
    y, density = plots.family(family, at=at, fixed=fixed).axes[0].lines[0].get_data()
    np.testing.assert_allclose(density, law.pdf(y), rtol=1e-5)
    assert law.cdf(y[-1]) - law.cdf(y[0]) > 0.98


def test_a_derived_family_with_another_statistic():
    rayleigh = symglm.derive("y/s^2 * exp(-y^2/(2*s^2))", "(0, oo)", {"s": "(0, oo)"})
    figure = plots.family(rayleigh, at={"s": 3})
    y, density = figure.axes[0].lines[0].get_data()
    np.testing.assert_allclose(density, stats.rayleigh.pdf(y, scale=3), rtol=1e-6)
    assert labels(figure)[2] == "∂a = E[y^2]"
    assert figure.axes[2].lines[1].get_ydata() == pytest.approx(18)


def test_only_a_pole_is_cut_off():
    assert plots.family("exponential", at={"mu": [0.5, 3]}).axes[0].get_ylim()[1] > 2
    axes = plots.family("gamma", at={"mu": 1}, fixed={"shape": 0.5}).axes[0]
    assert axes.get_ylim()[1] < 3 < axes.lines[0].get_ydata().max()


def test_far_apart_scales_get_log_axes():
    axes = plots.family("exponential", at={"mu": [0.01, 100]}).axes[0]
    y, density = axes.lines[0].get_data()
    assert (axes.get_xscale(), y[0] < 1e-3, y[-1] > 300) == ("log", True, True)
    np.testing.assert_allclose(density, stats.expon.pdf(y, scale=0.01), atol=1e-300)


def test_what_a_family_lacks_is_left_out():
    assert labels(plots.family("tweedie")) == ["a(η)", "∂a = E[y]", "∂²a = Var[y]"]
    cauchy = plots.family("student_t", at={"nu": 0.2})
    assert labels(cauchy) == ["density", *["E[y]", "Var[y]"] * 3]
    assert cauchy.axes[1].texts[0].get_text() == "infinite or undefined"


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"at": {"p": 1.5}}, r"p in \(0, 1\)"),
        ({"at": {"q": 0.5}}, "which are 'p'"),
        ({"at": {"p": "half"}}, "one number"),
        ({"fixed": {"n": 2.5}}, "outside"),
        ({"fixed": {"n": "trials"}}, "must be a number"),
    ],
)
def test_refusals(keywords, words):
    with pytest.raises(symglm.SymglmError, match=words):
        plots.family("binomial", **keywords)
