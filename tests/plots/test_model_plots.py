"""What is drawn of a model is held to the model's own numbers."""

import copy

import numpy as np
import pandas as pd
import pytest

import symglm
from symglm import plots

FORMULA = "claims ~ poly(age, 2) + area + offset(log(years))"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.uniform(18, 80, 401), "area": rng.choice(["city", "rural", "town"], 401)})
    rows["years"] = rng.uniform(0.5, 2, 401)
    rows["claims"] = rng.poisson(rows.years * np.exp(((rows.age - 50) / 30) ** 2 + 0.5 * (rows.area == "city")))
    return rows


@pytest.fixture(scope="module")
def model(table):
    return symglm.glm(FORMULA, table, "poisson")


def segments(axes):
    return np.array(axes.collections[0].get_segments())[:, :, 0]


def ticks(axes):
    return [text.get_text() for text in axes.get_yticklabels()]


def titles(figure):
    return [axes.get_title().split(" (")[0] for axes in figure.axes]


def test_coefficients(model):
    (axes,) = plots.coefficients(model, 0.9, cov="HC0").axes
    assert ticks(axes) == model.names[1:]
    np.testing.assert_allclose(axes.lines[1].get_xdata(), model.coef[1:])
    np.testing.assert_allclose(segments(axes), model.conf_int(0.9, cov="HC0")[1:])
    assert ticks(plots.coefficients(model, names="area").axes[0]) == ["area[T.rural]", "area[T.town]"]


def test_each_parameter_has_a_panel(table):
    model = symglm.glm("years ~ age", table, "gaussian_location_scale", formulas={"sigma": "~ area"})
    first, second = plots.coefficients(model).axes
    assert (ticks(first), ticks(second)) == (["mu/age"], ["sigma/area[T.rural]", "sigma/area[T.town]"])
    np.testing.assert_allclose(segments(second), model.conf_int()[3:])


def test_the_effect_of_a_number(model, table):
    figure = plots.effect(model, "age", at={"area": "town"})
    age, mean = figure.axes[0].lines[0].get_data()
    expected = model.predict_interval({"age": age, "area": "town", "years": table.years.median()})
    assert (age[0], age[-1]) == (table.age.min(), table.age.max())
    np.testing.assert_allclose(mean, expected.mean)
    band = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(band), np.unique([expected.low, expected.high]))
    assert f"area = town, years = {table.years.median():.4g}" in figure.get_supxlabel()


def test_the_effect_of_a_factor_needs_no_rows(model):
    (axes,) = plots.effect(copy.copy(model), "area", at={"age": 40}, offset=0).axes
    expected = model.predict_interval({"age": 40, "area": ["city", "rural", "town"]}, offset=0)
    assert ticks(axes) == ["city", "rural", "town"]
    np.testing.assert_allclose(segments(axes).T, [expected.low, expected.high])


def test_the_effect_on_classes_and_of_an_arrays_column(table):
    shares = plots.effect(symglm.glm("area ~ age", table, "categorical"), "age").axes[0].lines
    np.testing.assert_allclose(sum(line.get_ydata() for line in shares), 1)
    line = symglm.fit(table[["age", "years"]].to_numpy(), table.claims)
    x, mean = plots.effect(line, "x1").axes[0].lines[0].get_data()
    np.testing.assert_allclose(mean, line.coef[0] + line.coef[1] * table.age.median() + line.coef[2] * x)


def test_residuals(model):
    trend, spread, normal, influence = plots.residuals(model).axes
    quantile = model.residuals("quantile")
    np.testing.assert_allclose(trend.lines[1].get_data(), [model.predict(), quantile])
    np.testing.assert_allclose(normal.lines[1].get_ydata(), np.sort(quantile))
    assert np.mean(spread.lines[2].get_ydata()) == pytest.approx(1, abs=0.15)
    assert influence.texts[0].get_text() == str(model.cooks_distance().argmax())


def test_an_outlier_among_many_rows_is_drawn_and_named():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=30_000), rng.normal(size=30_000), np.arange(30_000) > 9
    y[12_345] = 50
    trend, _, influence = plots.residuals(symglm.fit(x, y, weights=weights), "pearson").axes
    assert len(trend.lines[1].get_ydata()) < 6000
    assert trend.lines[1].get_ydata().max() > 40
    assert influence.texts[0].get_text() == "12345"


def test_what_a_fit_lacks_is_left_out(table):
    assert titles(plots.residuals(symglm.glm("area ~ age", table, "categorical"))) == ["Trend", "Spread", "Influence"]
    lasso = symglm.glm(FORMULA, table, "poisson", alpha=0.01, l1_ratio=1)
    assert titles(plots.residuals(lasso)) == ["Trend", "Spread", "Normal Q-Q"]
    assert not plots.coefficients(lasso).axes[0].collections
    assert "no valid band" in plots.effect(lasso, "age").get_supxlabel()
    with pytest.raises(symglm.SymglmError, match="lasso"):
        plots.convergence(lasso)


def test_newton_outruns_gradient_descent_from_the_same_start(model, table):
    newton, descent, _ = (line.get_ydata() for line in plots.convergence(model, learning_rate=0.1).axes[0].lines)
    assert newton[0] == descent[0] > descent[1] > descent[-1] > 1e-6
    assert len(newton) < 9
    assert newton[-1] < 1e-14
    assert len(descent) == 101


def test_the_path_and_its_cross_validation(table):
    chosen = symglm.cross_validate(FORMULA, table, "poisson", alphas=8)
    above, below = plots.path(chosen).axes
    for text, line in zip(above.get_legend().texts, above.lines, strict=False):
        np.testing.assert_allclose(
            line.get_data(), [chosen.alphas, chosen.coef[:, chosen.names.index(text.get_text())]]
        )
    assert len(above.get_legend().texts) == 4
    np.testing.assert_allclose(below.lines[0].get_ydata(), chosen.deviance)
    assert below.lines[1].get_xdata()[0] == chosen.alpha


@pytest.mark.parametrize(
    "plot", [plots.residuals, plots.convergence, lambda *given, **data: plots.effect(*given, "age", **data)]
)
def test_a_saved_model_is_given_its_rows_again(model, table, tmp_path, plot):
    model.save(tmp_path / "model.json")
    table.to_csv(tmp_path / "data.csv", index=False)
    saved = symglm.load(tmp_path / "model.json")
    with pytest.raises(symglm.SymglmError, match="holds no rows"):
        plot(saved)
    expected = plot(model).axes[0].lines
    for streamed in (False, True):
        found = plot(saved, data=tmp_path / "data.csv", read_options={"stream": streamed}).axes[0].lines
        for one, other in zip(found, expected, strict=True):
            np.testing.assert_allclose(one.get_ydata()[:2], other.get_ydata()[:2], rtol=1e-6, atol=1e-12)


def test_refusals(model, table):
    for other in (table[1:], table.assign(claims=table.claims[::-1].to_numpy())):
        with pytest.raises(symglm.DataError, match="not the data that the model was fitted to"):
            plots.residuals(model, data=other)
    with pytest.raises(symglm.SymglmError, match="Did you mean 'age'"):
        plots.effect(model, "agee")
    with pytest.raises(symglm.DataError, match="holds numbers"):
        plots.effect(model, "area", at={"age": "old"})
    with pytest.raises(symglm.SymglmError, match="penalty_path"):
        plots.path(model)


def test_users_text_is_not_read_as_mathematics(table):
    priced = table.assign(area=table.area.map({"city": r"$\oops{$", "rural": "$5 to $9", "town": "_\x1b"}))
    for formula, family, column in (("claims ~ area", "poisson", "area"), ("area ~ age", "categorical", "age")):
        assert plots.effect(symglm.glm(formula, priced, family), column)._repr_png_().startswith(b"\x89PNG")


def test_an_effect_shows_only_what_aliasing_determines(table):
    rows = table.assign(old=np.where(table.age > 50, "yes", "no"), sum=table.age + table.years)
    cells = symglm.glm("claims ~ area * old", rows.query("not (area == 'town' and old == 'no')"), "poisson")
    figure = plots.effect(cells, "area")
    means = rows.query("old == 'no'").groupby("area").claims.mean()
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xdata(), [means.city, means.rural, np.nan])
    assert "does not determine" in figure.get_supxlabel()
    with pytest.raises(symglm.DataError, match="does not determine the mean along 'age'"):
        plots.effect(symglm.glm("claims ~ age + years + sum", rows, "poisson"), "age")


def test_dates_are_drawn_and_held_as_dates(table):
    rows = table.assign(day=pd.date_range("2023-01-01", periods=len(table)))
    model = symglm.glm("claims ~ day + age", rows, "poisson")
    days, mean = plots.effect(model, "day", at={"age": 40}).axes[0].lines[0].get_data()
    assert (days[0], days[-1]) == (rows.day.min(), rows.day.max())
    np.testing.assert_allclose(mean[0], model.predict(rows[:1].assign(age=40)))
    assert "day = 2023-07-20." in plots.effect(model, "age").get_supxlabel()
    _, mean = plots.effect(model, "age", at={"day": "2023-01-01"}, values=[40, 50, 60]).axes[0].lines[0].get_data()
    np.testing.assert_allclose(mean[0], model.predict(rows[:1].assign(age=40)))
