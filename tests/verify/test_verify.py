import json
import runpy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import sympy as sp

import symglm
from symglm.definition import builtin_names
from symglm.symbolic.parse import to_text
from symglm.symbolic.sets import set_text
from symglm.verify import proofs, verify_form
from symglm.verify.any_count import for_every_count

POSITIVE, REAL, UNIT, COUNTS = "(0, oo)", "(-oo, oo)", "(0, 1)", "{0, 1, ...}"
IDENTITIES = ("normalization", "mean", "variance")


def statuses(report):
    return {name: check.status for name, check in report.checks.items()}


def bernoulli(a, **options):
    return symglm.from_natural(a=a, support="{0, 1}", **options)


@pytest.mark.parametrize("name", builtin_names())
def test_all_that_can_be_shown_of_a_built_in_is_proved(name):
    family = symglm.family(name)
    found = statuses(family.verify())
    lacking = {name for name, status in found.items() if status != "proved"}
    if family.form.natural is None:
        assert lacking == {"mean", "variance", "convexity"}
    else:
        assert lacking == (set(IDENTITIES) if family.b is None else set())
    assert all(found[name] == "unavailable" for name in lacking) and family.verify().ok


@pytest.mark.parametrize("name", builtin_names())
def test_a_wrong_form_of_a_built_in_is_refused(name):
    form = symglm.family(name).form
    if form.natural is None:
        wrong = replace(
            form, density=replace(form.density, expression=form.density.expression * sp.Rational(1001, 1000))
        )
    else:
        wrong = replace(form, natural=replace(form.natural, a=form.natural.a * sp.Rational(1001, 1000)))
    with pytest.raises(symglm.SymglmError, match=f"{name} fails its .* check"):
        verify_form(wrong).require_ok()


SCALAR = [
    name
    for name in builtin_names()
    if symglm.definition.read(name).kind == "density" and "K" not in symglm.definition.read(name).support
]


@pytest.mark.parametrize("name", SCALAR)
def test_a_hand_derived_form_of_a_built_in_with_a_stray_term_fails(name):
    family = symglm.family(name)
    natural, density = family.form.natural, family.form.density
    report = symglm.from_natural(
        T=[to_text(part) for part in natural.T],
        a=to_text(natural.a + natural.eta_symbols[0] / 10),
        b=to_text(family.b),
        support=set_text(density.support),
        params={str(eta): set_text(values) for eta, values in zip(natural.eta_symbols, natural.eta_sets, strict=True)},
        fixed={str(symbol): set_text(values) for symbol, values in density.fixed.items()},
    ).verify()
    assert set(report.failures) == set(IDENTITIES)


def test_the_bernoulli_slip_fails_with_the_identity_a_point_and_both_values():
    assert set(statuses(bernoulli("log(1 + exp(eta))").verify()).values()) == {"proved"}
    report = bernoulli("-log(1 + exp(eta))").verify()
    assert not report.ok and not report
    assert set(report.failures) == {*IDENTITIES, "convexity"}
    found = report.checks["mean"].counterexample
    odds = float(sp.exp(float(found.point["eta"])))
    assert float(found.left) == pytest.approx(-odds / (1 + odds))
    assert float(found.right) == pytest.approx(odds * (1 + odds))
    assert all(part in str(report) for part in ("∂a = E[T]", f"eta = {found.point['eta']}", found.left, found.right))


def test_a_failed_family_is_neither_generated_nor_fitted(tmp_path):
    slip = bernoulli("-log(1 + exp(eta))")
    with pytest.raises(symglm.NotNormalizedError, match="normalization"):
        symglm.generate(slip, tmp_path / "slip.py")
    with pytest.raises(symglm.NotNormalizedError, match="normalization"):
        symglm.fit([[0.0], [1.0], [2.0], [3.0]], [0, 1, 0, 1], family=slip)
    assert not list(tmp_path.iterdir())


def test_an_error_below_the_cross_check_is_still_found():
    check = bernoulli("log(1 + exp(eta)) + 1/10^20").verify().checks["normalization"]
    assert check.status == "failed" and check.counterexample.left != check.counterexample.right


@pytest.mark.parametrize("values", [REAL, "(-oo, 1/100)"])
def test_a_domain_that_is_declared_too_wide_fails(values):
    assert not symglm.from_natural(a="-log(1 - exp(eta))", support=COUNTS, params={"eta": values}).verify().ok


def test_a_wrong_value_at_a_removable_singularity_fails():
    def report(filled):
        a = f"Piecewise(({filled}, eta == 0), (log((exp(eta) - 1)/eta), True))"
        return symglm.from_natural(a=a, support="[0, 1]").verify()

    assert set(statuses(report(0)).values()) == {"proved"}
    assert set(report(1).failures) == {"normalization"}


def test_a_form_that_is_right_only_for_two_classes_fails():
    form = symglm.family("categorical").form
    extra = (form.density.classes.count - 2) * form.natural.a
    check = verify_form(replace(form, natural=replace(form.natural, a=form.natural.a + extra))).checks["mean"]
    assert check.status == "failed"
    assert "Proved symbolically for K = 2. Fails for K = 3, K = 4." in check.detail


@pytest.mark.parametrize("name", ["categorical", "multinomial", "dirichlet"])
def test_a_vector_family_is_proved_for_every_count_only_if_it_is_right_for_all(name):
    family = symglm.family(name)
    assert all("Proved for every K" in check.detail for check in family.verify().checks.values())
    density, natural = family.form.density, family.form.natural
    late = sp.prod(density.classes.count - count for count in (2, 3, 4))
    wrong_form = replace(family.form, natural=replace(natural, a=natural.a + late))
    wrong_total = replace(wrong_form, density=replace(density, expression=density.expression * sp.exp(-late)))
    assert for_every_count(wrong_form) is None and for_every_count(wrong_total) is None


def test_a_fault_in_the_algebra_cannot_prove_a_wrong_form(monkeypatch):
    monkeypatch.setattr(proofs.Algebra, "is_zero", lambda self, expr: True)
    assert statuses(verify_form(bernoulli("log(2 + exp(eta))").form))["normalization"] == "failed"


def test_what_is_not_proved_is_checked_to_25_digits_and_called_numeric():
    density = "2 * exp(-y^2/2) / sqrt(2*pi) * Phi(shape*y)"
    check = symglm.likelihood(density, support=REAL, params={"shape": POSITIVE}).verify().checks["normalization"]
    assert check.status == "numeric" and "25 digits at 8 points" in check.detail


def test_a_kernel_with_no_closed_normaliser_is_judged_by_its_definition():
    family = symglm.derive(
        "lam^y / factorial(y)^nu", support=COUNTS, params={"lam": POSITIVE}, fixed={"nu": "(1, oo)"}, normalize=True
    )
    report = family.verify()
    assert set(statuses(report).values()) == {"proved"}
    assert "definition" in report.checks["normalization"].technique
    (held,) = family.form.natural.a.atoms(sp.Sum)
    short = sp.log(sp.Sum(held.function, (held.variables[0], 1, sp.oo)))
    assert "normalization" in verify_form(replace(family.form, natural=replace(family.form.natural, a=short))).failures


@pytest.mark.parametrize(
    ("density", "support", "params"),
    [
        (
            "Piecewise((1 - p, y == 0), (p * r^y / ((exp(r) - 1) * factorial(y)), True))",
            COUNTS,
            {"r": POSITIVE, "p": UNIT},
        ),
        ("y^(-s) / zeta(s)", "{1, 2, ...}", {"s": "(1, oo)"}),
        ("exp(-mu*y) * (mu*y)^(y - 1) / factorial(y)", "{1, 2, ...}", {"mu": UNIT}),
        ("cos(t) * exp(t*y) / (2*cosh(pi*y/2))", REAL, {"t": "(-pi/2, pi/2)"}),
        ("exp(k*cos(y - mu)) / (2*pi*besseli(0, k))", "(-pi, pi)", {"mu": "(-pi, pi)", "k": POSITIVE}),
        ("exp(-(y - mu)^2/2) / (sqrt(2*pi) * Phi(mu))", POSITIVE, {"mu": REAL}),
    ],
)
def test_families_beyond_the_built_ins_are_proved(density, support, params):
    assert set(statuses(symglm.derive(density, support=support, params=params).verify()).values()) == {"proved"}


def test_threads_get_the_same_reports():
    forms = [symglm.family(name).form for name in ("poisson", "exponential", "geometric")]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(verify_form, forms)) == [verify_form(form) for form in forms]


def test_a_report_renders_as_json_and_as_mathematics_with_its_text_escaped():
    report = replace(bernoulli("-log(1 + exp(eta))").verify(), name="<script>*$x$")
    data = json.loads(json.dumps(report.to_json()))
    assert data["ok"] is False and data["checks"]["mean"]["counterexample"]["point"].keys() == {"eta"}
    for text in (report._repr_html_(), report._repr_markdown_()):
        assert r"\nabla a(\eta) = \mathrm{E}[T]" in text and "<script>" not in text
    assert "$x$" not in report._repr_markdown_()


def test_the_table_of_families_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make_families.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python docs/make_families.py"
