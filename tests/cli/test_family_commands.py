from importlib.metadata import version
from pathlib import Path

import pytest

import symglm
from symglm.definition import builtin_names

COUNTS = '--support "{0, 1, ...}" --param "lam=(0, oo)"'


def test_version_and_help(cli):
    assert cli("--version").out == f"symglm {version('symglm')}\n"
    assert "Exit codes" in cli("").out
    for command in ("derive", "verify", "generate", "check", "families", "fit", "predict", "export", "plot effect"):
        assert "--json" in cli(f"{command} --help").out


def test_families(cli):
    assert [entry["name"] for entry in cli("families --json").json] == list(builtin_names())
    assert "fixed n in {1, 2, ...}" in cli("families").out


def test_a_name_a_file_and_a_typed_density_give_the_same_form(cli, family_file):
    typed = f'"lam^y * exp(-lam) / y!" {COUNTS}', f'"lam^y / y!" {COUNTS} --normalize'
    for source in ("poisson", "mine.toml", *typed):
        form = cli(f"derive {source} --json").json["natural"]
        assert (form["eta"], form["mean"], form["variance"]) == (["log(lam)"], ["exp(eta)"], [["exp(eta)"]])
    assert "1. The density" in cli("derive poisson --steps").out
    assert r"\paragraph" in cli("derive poisson --format latex").out


def test_users_text_is_neither_markup_nor_a_terminal_code(cli, family_file):
    printed = cli("verify mine.toml").out
    assert "[bold]mine[/] :smile:" in printed
    assert "\x1b" not in printed
    assert "[/red]" in cli("derive [/red]", 3).err


def test_a_failed_verification_exits_with_1(cli):
    assert cli("verify poisson --json").json["checks"]["mean"]["status"] == "proved"
    Path("wrong.toml").write_text(
        'a = "eta^2"\nb = "exp(-y^2/2) / sqrt(2*pi)"\nsupport = "(-oo, oo)"\nparams = {eta = "(-oo, oo)"}'
    )
    assert cli("verify wrong.toml --json", 1).json["ok"] is False


def test_generate_writes_what_the_library_does(cli, family_file):
    expected = symglm.generate("mine.toml", "expected.py", "sqrt").read_text(encoding="utf-8")
    cli("generate mine.toml --link sqrt --out module.py")
    assert Path("module.py").read_text(encoding="utf-8") == expected == cli("generate mine.toml --link sqrt").out


def test_check_tells_right_derivatives_from_wrong(cli):
    source = "def loss(theta, X, y):\n    return ((X @ theta - y) ** 2).sum()\n"
    source += "def gradient(theta, X, y):\n    return {} * X.T @ (X @ theta - y)\n"
    line = 'check own.py --support "(-oo, oo)" --only gradient --examples 5'
    Path("own.py").write_text(source.format(2))
    assert cli(f"{line} --json").json["checks"]["gradient"]["examples"] == 5
    Path("own.py").write_text(source.format(2.1))
    assert "with --only gradient" in cli(line, 1).out


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        (f'derive "lam^y * exp(-lam) / factoril(y)" {COUNTS}', 3, "/  --> factoril(y)"),
        (f'verify "lam^y / y!" {COUNTS}', 1, "--normalize"),
        ('derive "1/(pi*(1 + (y - m)^2))" --support "(-oo, oo)" --param "m=(-oo, oo)"', 3, "--likelihood"),
        ("derive lam^y", 2, "--support"),
        ('derive lam^y --support "{0, 1}" --param lam', 2, "a name and a value"),
        (f"derive poisson {COUNTS}", 2, "its own definition"),
        ("derive poison", 3, "Did you mean 'poisson'"),
        ("generate zero_truncated_poisson --link log", 3, "--link lam=log"),
        ("generate poisson --out absent/module.py", 6, "folder does not exist"),
        ("generate poisson --out .", 2, "regular file"),
        ("verfy poisson", 2, "Did you mean 'verify'"),
    ],
)
def test_errors(cli, line, code, words):
    ran = cli(line, code)
    assert words in ran.err
    assert ran.out == ""
