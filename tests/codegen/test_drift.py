"""generated/ is what the generator writes today. After a change, run `python -m symglm.codegen`."""

import json
from pathlib import Path

import pytest

from symglm import generated
from symglm.codegen import module_source, shipped

FOLDER = Path(generated.__file__).parent
# The first spelling of each module's link, by name.
MODULES = {
    name: (family, json.loads(key))
    for family, links in generated.INDEX.items()
    for key, name in reversed(links.items())
}


def test_the_index_is_current():
    assert (FOLDER / "__init__.py").read_text(encoding="utf-8") == shipped.index_source(shipped.all_modules())


def test_no_module_is_an_orphan_or_missing():
    assert {path.stem for path in FOLDER.glob("*.py")} == {"__init__", *MODULES}


@pytest.mark.parametrize("name", sorted(MODULES))
def test_a_module_has_not_drifted(name):
    committed = (FOLDER / f"{name}.py").read_text(encoding="utf-8")
    assert committed.splitlines() == module_source(*MODULES[name]).splitlines()
