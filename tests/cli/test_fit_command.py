from pathlib import Path

import numpy as np
import pytest

import symglm

BINOMIAL = '"binomial(n, y) * p^y * (1 - p)^(n - y)" --support "{0, ..., n}" --param "p=(0, 1)" --fixed "n={1, 2, ...}"'


def column(ran, name):
    return [entry[name] for entry in ran.json["coefficients"]]


@pytest.mark.parametrize(
    ("formula", "flags", "keywords"),
    [
        ("cost ~ x", "", {}),
        (
            "claims ~ x + region",
            "-f mine.toml --weights w --offset t",
            {"family": "poisson", "weights": "w", "offset": "t"},
        ),
        ("claims ~ x", "-f poisson --stream --chunk-rows 64", {"family": "poisson"}),
        (
            "cost ~ x",
            "-f gamma --link inverse --fixed shape=3",
            {"family": "gamma", "link": "inverse", "fixed": {"shape": 3}},
        ),
        ("a ~ x", f"-f {BINOMIAL} --fixed n=9", {"family": "binomial", "fixed": {"n": 9}}),
        ("cost ~ x", "--fixed sigma=w", {"fixed": {"sigma": "w"}}),
        ("cost ~ x + region", "--alpha 0.1 --l1-ratio 1", {"alpha": 0.1, "l1_ratio": 1}),
        ("lapsed ~ x", "-f bernoulli --firth", {"family": "bernoulli", "firth": True}),
        ("a + b + c ~ x", "-f multinomial --offset t --offset w", {"family": "multinomial", "offset": ["t", "w"]}),
        (
            "cost ~ x",
            '-f gaussian_location_scale --link mu=identity --link sigma=log --formula "sigma ~ x" --offset sigma=t',
            {"family": "gaussian_location_scale", "formulas": {"sigma": "~ x"}, "offset": {"sigma": "t"}},
        ),
    ],
)
def test_flags_mean_what_the_keywords_do(cli, table, family_file, formula, flags, keywords):
    ran = cli(f'fit data.csv "{formula}" {flags} --json --out model.json')
    expected = symglm.glm(formula, table, **keywords)
    assert column(ran, "name") == expected.names
    np.testing.assert_allclose(column(ran, "coef"), expected.coef, atol=1e-7)
    assert ran.json["deviance"] == pytest.approx(expected.deviance)
    assert symglm.load("model.json").coef.tolist() == column(ran, "coef")


def test_robust_errors(cli, table):
    model = symglm.glm("cost ~ x", table)
    for flags, cov in (("--robust HC3", model.cov("HC3")), ("--cluster region", model.cov("cluster", "region"))):
        np.testing.assert_allclose(column(cli(f'fit data.csv "cost ~ x" {flags} --json'), "se"), np.diag(cov) ** 0.5)
    assert model.summary(0.9) in cli('fit data.csv "cost ~ x" --level 0.9').out


def test_json_has_null_for_what_is_undefined(cli, table):
    ran = cli('fit data.csv "cost ~ x + I(2 * x)" -f tweedie --fixed power=1.5 --json')
    assert (column(ran, "coef")[2], ran.json["aliased"], ran.json["aic"]) == (None, ["I(2 * x)"], None)


def test_several_files_are_one_table(cli, table):
    table[:90].to_csv("first.csv", index=False)
    table[90:].to_csv("second.csv", index=False)
    assert cli('fit first.csv second.csv "cost ~ x"').out == cli('fit data.csv "cost ~ x"').out


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        (b"y;x\n1,5;1\n2,5;2\n3,75;4\n", "--decimal ','"),
        (b"y,x\n1,1\n2,\n3,4\n4,4\n", "--missing drop"),
        ("y,x,é\n1,1,a\n2,2,b\n3,4,c\n".encode("cp1252"), "--encoding 'cp1252'"),
    ],
)
def test_the_flag_that_an_error_names_mends_it(cli, content, flag):
    Path("odd.csv").write_bytes(content)
    message = cli('fit odd.csv "y ~ x"', 4).err
    assert flag in message
    assert "=" not in message
    assert cli(f'fit odd.csv "y ~ x" {flag} --json').json["n_obs"] == 3


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ('data.csv "a ~ x" -f binomial', 4, "--fixed n=..."),
        ('data.csv "cost ~ x" -f poisson', 4, "outside the support"),
        ('absent.csv "cost ~ x"', 4, "no file 'absent.csv'"),
        ('data.csv "I(x > 0) ~ x" -f bernoulli', 5, "--firth"),
        ('data.csv "claims ~ x" -f poisson --solver gd --max-iter 1', 5, "--max-iter"),
        ('data.csv "cost ~ x" --alpha -1', 3, "--alpha must be"),
        ('data.csv "cost ~ x" --formula "sigma ~ x"', 3, "--formula names 'sigma'"),
        ("data.csv \"cost ~ open('x')\"", 3, "not allowed"),
        ('"cost ~ x" data.csv', 2, "data come first"),
        ("data.csv", 2, "then the formula"),
        ('data.csv "cost ~ x" --l1-ratio 1', 2, "--alpha"),
        ('data.csv "cost ~ x" --alpha 1 --robust HC0', 2, "penalised"),
        ('data.csv "cost ~ x" --fixed sigma=1 --fixed sigma=2', 2, "twice"),
        ('data.csv "cost ~ x" --cluster nothing', 4, "no column 'nothing'"),
    ],
)
def test_a_failed_fit_leaves_the_old_model(cli, table, arguments, code, words):
    Path("model.json").write_text("old")
    assert words in cli(f"fit {arguments} --out model.json", code).err
    assert Path("model.json").read_text() == "old"
