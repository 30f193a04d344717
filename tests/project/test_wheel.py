import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAM = """
import sys, symglm, symglm.generated
assert symglm.__file__.startswith(sys.argv[1]) and symglm.generated.__file__.startswith(sys.argv[1])
assert symglm.family("poisson").verify().ok
assert abs(symglm.fit([[0], [0], [1], [1]], [1, 1, 1, 1], "poisson").coef).max() < 1e-9
"""


def test_the_wheel_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__"))
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert "symglm/py.typed" in wheel.namelist()
        wheel.extractall(site)
    environment = {**os.environ, "PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", PROGRAM, str(site)], cwd=tmp_path, env=environment, check=True)
