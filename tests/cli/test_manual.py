"""The commands in the manual run as they are written, and it names every flag."""

import re
from pathlib import Path

import typer

from symglm.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
SIGNATURES = {".png": b"\x89PNG", ".svg": b"<?xml", ".pdf": b"%PDF", ".parquet": b"PAR1", ".json": b"{"}


def test_the_commands_run(cli):
    for language, title, body in re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', PAGE, re.M | re.S):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        for line in body.splitlines() if language == "sh" else ():
            assert cli(line.removeprefix("symglm ")).out
            for out in map(Path, re.findall(r"--out (\S+)", line)):
                assert out.read_bytes().startswith(SIGNATURES.get(out.suffix, b'"'))
    assert Path("predictions.csv").read_text().splitlines()[1].startswith('"001",')


def flags(command):
    yield from (name for parameter in command.params for name in parameter.opts if name.startswith("--"))
    for child in getattr(command, "commands", {}).values():
        yield from flags(child)


def test_every_flag_is_named():
    assert not set(flags(typer.main.get_command(app))) - set(re.findall(r"--[\w-]+", PAGE))
