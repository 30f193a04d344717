"""The manual's examples run, its links lead somewhere, and every public name is explained."""

import inspect
import re
from pathlib import Path

import pytest

import symglm

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in text(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names, ran = {"__name__": "example"}, 0
    for language, title, body in FENCE.findall(text(page)):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile(body, page.name, "exec"), names)
            ran += 1
    assert ran == text(page).count("```python\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`|\$[^$\n]*\$", "", FENCE.sub("", text(page)))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", prose):
        destination = page.parent / target if target else page
        assert destination.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(destination), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in text(ROOT / "README.md")]


@pytest.mark.parametrize("name", symglm.__all__)
def test_public_names_have_docstrings(name):
    public = getattr(symglm, name)
    members = vars(public).items() if inspect.isclass(public) else ()
    routines = [(key, value) for key, value in members if inspect.isroutine(value) or isinstance(value, property)]
    assert public.__doc__
    assert not [key for key, value in routines if not key.startswith("_") and not inspect.getdoc(getattr(public, key))]
