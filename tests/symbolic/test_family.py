"""Family files, records, the cache and explain()."""

import copy
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import symglm
from symglm import atomic, cache, definition
from symglm.families import build

FILE = """description = "Décès par an"
density = "λ^y * exp(-λ) / y!"
support = "{0, 1, ...}"

[params]
"λ" = "(0, oo)"
"""


def saved(folder, content):
    path = folder / "counts.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content", ["\ufeff" + FILE, FILE.replace("\n", "\r\n"), "# mine\n\n" + FILE.rstrip(), FILE.replace('"', "'")]
)
def test_a_file_as_people_save_it(tmp_path, content):
    clean = symglm.family(saved(tmp_path, FILE))
    assert clean.name == "counts"
    assert symglm.family(str(saved(tmp_path, content))) == clean


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (FILE.encode("utf-16"), "encoding UTF-8"),
        (FILE.replace("density", "densty"), "Did you mean 'density'"),
        (FILE.replace('"{0, 1, ...}"', "“{0, 1, ...}”"), "straight quotes"),
        (FILE.replace("support =", "support\u00a0="), "NO-BREAK SPACE: type a plain space"),
        (FILE + 'λ = "(0, oo)"', "letter λ needs quotes"),
        (FILE + "normalize = true\n", "Move it above"),
        ('normalize = "yes"\n' + FILE, "true or false"),
        ('variance = "mu"\n' + FILE, "exactly one"),
        (FILE + "#" * 70_000, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, words):
    with pytest.raises(symglm.ParseError, match=rf"counts\.toml.*{words}"):
        symglm.family(saved(tmp_path, content))


def test_a_missing_file_is_not_taken_for_a_misspelt_name(tmp_path):
    with pytest.raises(symglm.SymglmError, match=r"^No such family file: .*poisson\.toml"):
        symglm.family(str(tmp_path / "poisson.toml"))


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits and pipes")
def test_writing_keeps_a_file_private_and_a_pipe_a_pipe(tmp_path):
    private, pipe = tmp_path / "private", tmp_path / "pipe"
    private.touch(0o600)
    atomic.write_text(private, "new")
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        atomic.write_text(pipe, "new")
        assert reader.read() == "new" and pipe.is_fifo()


def test_a_misspelt_name():
    with pytest.raises(symglm.SymglmError, match="Did you mean 'poisson'"):
        symglm.family("Poison")


@pytest.mark.parametrize("name", definition.builtin_names())
def test_a_built_in_survives_copying_and_explains_itself(name):
    family = symglm.family(name)
    twin = pickle.loads(pickle.dumps(family))
    assert twin == family and hash(twin) == hash(family) and twin.form == family.form
    assert definition.Definition.from_json(family.definition.to_json()) == family.definition
    assert "update rule" in family.explain()
    latex = family.explain("latex")
    assert latex.isascii() and latex.count("{") == latex.count("}") and "**" not in latex


def test_families_differ_and_deep_copies_do_not():
    assert copy.deepcopy(symglm.family("poisson")) == symglm.family("poisson") != symglm.family("bernoulli")


def test_a_record_is_read_as_it_stands():
    record = symglm.family("poisson").to_record()
    record["natural"]["a"] = "2*exp(eta)"
    assert str(symglm.Family.from_record(record).a) == "2*exp(eta)"


@pytest.mark.parametrize(
    "change", [{"a": "__import__('os').getcwd()"}, {"eta_names": ["x; y"]}, {"T": []}, {"a": 3}, {"eta_sets": None}]
)
def test_a_damaged_record_is_a_parse_error(change):
    record = symglm.family("poisson").to_record()
    record["natural"] |= change
    with pytest.raises(symglm.ParseError):
        symglm.Family.from_record(record)


def test_explain_shows_the_steps_in_order():
    text = symglm.family("bernoulli").explain()
    steps = ["y*log(p)", "T(y) = y", "eta = log(p/(1 - p))", "p = exp(eta)/", "a = log(exp(eta) + 1)", "(y - mu) x"]
    assert sorted(steps, key=text.index) == steps
    assert r"$$\eta = \log{\left(\frac{p}{1 - p} \right)}$$" in symglm.family("bernoulli")._repr_markdown_()
    with pytest.raises(symglm.SymglmError, match="markdown"):
        symglm.family("bernoulli").explain("html")


def test_a_description_stays_text():
    family = symglm.family(replace(definition.read("poisson"), description=r"<b>[x](y) 5% \input"))
    assert "<b>" not in family.explain("markdown") and "[x]" not in family.explain("markdown")
    assert r"5\% \textbackslash{}input" in family.explain("latex")


def test_the_cache_spares_deriving_and_shrugs_off_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMGLM_CACHE", str(tmp_path))
    poisson, derive, derived = definition.read("poisson"), build._form, []
    monkeypatch.setattr(build, "_form", lambda given: derived.append(given) or derive(given))
    fresh = build.build.__wrapped__(poisson)
    assert build.build.__wrapped__(poisson) == fresh and len(derived) == 1
    [entry] = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"exp(eta)", b"sin(eta)"))
    assert build.build.__wrapped__(poisson) == fresh and len(derived) == 2


def test_a_folder_that_cannot_be_written_is_only_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMGLM_CACHE", str(saved(tmp_path, "a file, not a folder") / "cache"))
    cache.write(cache.key("a"), "text")
    assert cache.read(cache.key("a")) is None


def test_writers_at_once_leave_one_whole_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMGLM_CACHE", str(tmp_path))
    texts = [str(digit) * 200_000 for digit in range(8)]
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda text: cache.write("key", text) or cache.read("key"), texts))
    assert set(seen) - {None} <= set(texts) and cache.read("key") in texts
    assert len(list(tmp_path.iterdir())) == 1


def test_derivation_does_not_depend_on_the_hash_seed(tmp_path):
    names = ["beta", "dirichlet", "negative_binomial", "tweedie"]
    script = f"import json, symglm; print(json.dumps([symglm.family(name).to_record() for name in {names}]))"
    environment = os.environ | {"PYTHONHASHSEED": "12345", "SYMGLM_CACHE": str(tmp_path)}
    other = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert json.loads(other.stdout) == [symglm.family(name).to_record() for name in names]
