from numpy.testing import assert_allclose

import symglm


def test_summary_states_the_model_and_its_numbers(table):
    model = symglm.glm("positive ~ group + x", table, "gamma", "log", weights="w")
    text = model.summary()
    for expected in ("gamma", "log(E[y]) = z", "positive ~ group + x", f"{model.deviance:.7g} on 146 df", "97.5%"):
        assert expected in text
    line = next(line for line in text.splitlines() if line.startswith("x "))
    frame = model.coef_table()
    assert list(frame) == ["coef", "se", "t", "p_value", "low", "high"]
    assert_allclose([float(cell.lstrip("<")) for cell in line.split()[1:]], frame.loc["x"], rtol=0.01, atol=1e-9)
    assert_allclose(frame[["low", "high"]], model.conf_int())
    assert repr(text) == str(text)


def test_robust_summary(table):
    model = symglm.glm("count ~ x", table, "poisson")
    error = model.cov("cluster", "site")[1, 1] ** 0.5
    assert f"{error:#.5g}" in model.summary(cov="cluster", groups="site")


def test_levels_stay_text(table):
    table["group"] = table.group.replace({"b": "x<script>", "c": "y\x1b[2J"})
    summary = symglm.glm("real ~ group", table).summary()
    assert "&lt;script&gt;" in summary._repr_html_()
    assert "<script>" not in summary._repr_html_()
    assert "\x1b" not in summary
