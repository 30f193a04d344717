import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from symglm.cli import main


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and holds it to its exit code. An error is always one line."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        ran = Ran(main(shlex.split(line)), *capsys.readouterr())
        assert ran.code == code, ran.err
        assert ran.err == "" if code == 0 else ran.err.count("\n") <= 1
        assert not [path for path in Path().rglob(".*") if path.is_file() and ".hypothesis" not in path.parts]
        return ran

    return run


@pytest.fixture
def table(cli):
    """Simulated rows, also written to data.csv."""
    rng = np.random.default_rng(0)
    x, region = rng.normal(size=200).round(3), rng.choice(["NA", "north", "south"], 200)
    rows = pd.DataFrame({"id": [f"{row:04}" for row in range(200)], "x": x, "region": region})
    rows["t"], rows["w"] = rng.uniform(0.5, 1, 200).round(2), rng.integers(1, 4, 200)
    rows["claims"], rows["cost"] = rng.poisson(np.exp(0.5 * x)), rng.gamma(3, np.exp(0.3 * x)).round(3)
    rows["plan"], rows["lapsed"] = rng.choice(["=1+1", "basic", "plus"], 200), rng.choice(["no", "yes"], 200)
    rows[["a", "b", "c"]] = rng.multinomial(9, [0.2, 0.3, 0.5], 200)
    rows.to_csv("data.csv", index=False)
    return rows


@pytest.fixture
def model(cli, table):
    """A Poisson model of the table, also saved in model.json."""
    import symglm

    fitted = symglm.glm("claims ~ x + region + offset(log(t))", table, "poisson")
    fitted.save("model.json")
    return fitted


@pytest.fixture
def family_file(cli):
    Path("mine.toml").write_text(
        'name = "[bold]mine[/] :smile: \\u001b[2J"\ndensity = "lam^y * exp(-lam) / y!"\n'
        'support = "{0, 1, ...}"\nparams = { lam = "(0, oo)" }\n'
    )
