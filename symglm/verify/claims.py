"""What is claimed of each kind of family, in words and in LaTeX."""

from dataclasses import replace

from symglm.symbolic.form import Form
from symglm.verify.report import Check


def claims(form: Form) -> dict[str, Check]:
    """The checks by name. One that cannot be made is `unavailable`; the status of any other is yet to be set."""
    discrete = form.density.support.discrete
    total = ("Σ p(y) = 1", r"\sum_y p(y) = 1") if discrete else ("∫ p(y) dy = 1", r"\int p(y)\,dy = 1")
    statements = {
        "form": ("p(y) = b(y) exp(η·T(y) − a(η))", r"p(y) = b(y)\exp(\eta \cdot T(y) - a(\eta))"),
        "normalization": total,
        "mean": ("∂a = E[T]", r"\nabla a(\eta) = \mathrm{E}[T]"),
        "variance": ("∂²a = Var[T]", r"\nabla^2 a(\eta) = \mathrm{Var}[T]"),
        "variance_function": ("∂a = μ and ∂²a = V(μ)", r"a'(\eta) = \mu,\quad a''(\eta) = V(\mu)"),
        "convexity": ("a is convex in η", r"\nabla^2 a(\eta) \succeq 0"),
    }
    checks = {name: Check("failed", *statement) for name, statement in statements.items()}
    if form.density.expression is None:
        del checks["form"]
        lacking, reason = ["normalization", "mean", "variance"], "A variance function gives no b(y), so no density."
    elif form.natural is None:
        del checks["form"], checks["variance_function"]
        lacking, reason = ["mean", "variance", "convexity"], "A general likelihood has no T(y) or a(η)."
    else:
        del checks["variance_function"]
        lacking, reason = [], ""
    return checks | {name: replace(checks[name], status="unavailable", detail=reason) for name in lacking}
