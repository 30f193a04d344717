"""Inputs survive, and the process behaves as a shell expects."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import symglm
from symglm.cli import scoring

COMMAND = [sys.executable, "-m", "symglm"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs links and signals")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@posix
@pytest.mark.parametrize(
    "line",
    [
        "generate mine.toml --out ./mine.toml",
        'fit data.csv "cost ~ x" --out folder/../data.csv',
        'fit data.csv "claims ~ x" --family mine.toml --out mine.toml',
        'fit data.csv "cost ~ x" --out soft.csv',
        'fit soft.csv "cost ~ x" --out data.csv',
        'fit folder "cost ~ x" --out folder/part.csv',
        'predict model.json "folder/*.csv" --out linked/part.csv',
        "predict model.json data.csv --out hard.csv",
        "predict model.json data.csv --out model.json",
        "export model.json --out model.json",
        "plot residuals model.json data.csv --out soft.png",
    ],
)
def test_no_input_is_overwritten(cli, table, model, family_file, line):
    Path("folder").mkdir()
    table.to_csv("folder/part.csv", index=False)
    for name, target in {"soft.csv": "data.csv", "soft.png": "data.csv", "linked": "folder"}.items():
        Path(name).symlink_to(target)
    Path("hard.csv").hardlink_to("data.csv")
    before = contents()
    assert "would overwrite the input" in cli(line, 2).err
    assert contents() == before


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_write_leaves_nothing(cli, model, monkeypatch, number):
    aligned = scoring._aligned

    def interrupted(model, rows, request, start, count):
        if start:
            signal.raise_signal(number)
        return aligned(model, rows, request, start, count)

    monkeypatch.setattr(scoring, "_aligned", interrupted)
    # A job in the background inherits an ignored SIGINT.
    inherited, before = signal.signal(number, signal.default_int_handler), contents()
    try:
        assert cli("predict model.json data.csv --chunk-rows 50 --out out.csv", 128 + number).err == ""
    finally:
        signal.signal(number, inherited)
    assert contents() == before


def test_a_bug_is_one_line_unless_its_traceback_is_asked_for(cli, monkeypatch):
    monkeypatch.setattr(symglm, "family", lambda source: 1 / 0)
    assert "SYMGLM_TRACEBACK" in cli("derive poisson", 70).err
    monkeypatch.setenv("SYMGLM_TRACEBACK", "1")
    with pytest.raises(ZeroDivisionError):
        cli("derive poisson")


@posix
def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*COMMAND, "families"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")


def test_closed_streams_lose_only_what_would_be_printed(cli, table, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        patch.setattr(sys, "stderr", None)
        cli('fit data.csv "cost ~ x" --out model.json')
        cli("derive absent", 3)
    assert symglm.load("model.json").n_obs == 200


def test_a_terminal_sees_the_passes_of_a_streamed_fit(cli, table, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    assert cli('fit data.csv "cost ~ x" --stream --json').json["n_obs"] == 200
    assert "200 rows" in screen.getvalue()


def test_help_imports_nothing_heavy():
    heavy = {"sympy", "pandas", "scipy", "duckdb", "pyarrow", "matplotlib", "hypothesis", "formulaic"}
    script = (
        f"import sys, symglm.cli; symglm.cli.main(['fit', '--help']); sys.exit(sorted({heavy} & {{*sys.modules}}) or 0)"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("symglm.plots")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delitem(vars(symglm), "plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    assert 'pip install ".[plot]"' in cli("plot family poisson --out family.png", 6).err
    assert not contents()
