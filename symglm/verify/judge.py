"""Put the proofs and the numerical checks of a form together into its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from symglm.errors import NotNormalizedError, SymglmError
from symglm.symbolic.bounded import attempt
from symglm.symbolic.form import Form
from symglm.verify.case import Case, cases_of
from symglm.verify.claims import claims
from symglm.verify.numeric import Finding, examine
from symglm.verify.proofs import Proof, Prover
from symglm.verify.report import Check, Report

DIGITS = 25  # of a check that stands without a proof
CROSS_DIGITS = 12  # of one that guards a proof against a fault in the algebra
_CROSS_POINTS = 3
_SECONDS_PER_PROOF = 1.5


def verify_form(form: Form) -> Report:
    """Prove what can be proved of a form, check the rest numerically, and say which is which."""
    cases, checks = cases_of(form), claims(form)
    names = [name for name, check in checks.items() if check.status != "unavailable"]
    judged = [_judge(case, {name: checks[name] for name in names}) for case in cases]
    for name in names:
        checks[name] = _over_classes(cases, [found[name] for found in judged])
    return Report(form.name, checks)


def screen(form: Form) -> None:
    """Raise a `SymglmError` if a form fails at one of the points that `verify_form` uses. It tries no proof."""
    checks = claims(form)
    names = [name for name, check in checks.items() if check.status != "unavailable"]
    for case in cases_of(form)[:2]:
        for name, finding in examine(case, names, len(case.points), CROSS_DIGITS).items():
            if finding.failure:
                where = f"for K = {case.classes}, " if case.classes else ""
                raise (NotNormalizedError if name == "normalization" else SymglmError)(
                    f"The family {form.name} fails its {name} check, {checks[name].statement}: {where}"
                    f"{finding.failure}.\nCorrect the family; its verify() shows every check."
                )


def _judge(case: Case, checks: Mapping[str, Check]) -> dict[str, Check]:
    findings = examine(case, list(checks), _CROSS_POINTS, CROSS_DIGITS)
    prover = Prover(case)
    standing = [name for name, finding in findings.items() if not finding.failure]
    proofs = {name: attempt(partial(prover.prove, name), _SECONDS_PER_PROOF) for name in standing}
    findings |= examine(case, [name for name in standing if proofs[name] is None], len(case.points), DIGITS)
    return {name: _verdict(check, proofs.get(name), findings[name]) for name, check in checks.items()}


def _verdict(check: Check, proof: Proof | None, finding: Finding) -> Check:
    if finding.failure:
        detail = f"{finding.failure[0].upper()}{finding.failure[1:]}."
        return replace(check, status="failed", detail=detail, counterexample=finding.counterexample)
    points = f"{finding.points} point{'s' * (finding.points != 1)}"
    skipped = f" At {finding.skipped} more it could not be computed." if finding.skipped else ""
    if proof:
        guard = f"Cross-checked to {CROSS_DIGITS} digits at {points}.{skipped}"
        return replace(check, status="proved", technique=proof.technique, detail=f"{proof.detail} {guard}".strip())
    if not finding.points:
        detail = "No proof was found, and it could not be computed at any point. Write the density in a simpler form."
        return replace(check, status="failed", detail=detail)
    detail = f"No proof was found. It holds to {DIGITS} digits at {points} across the domain.{skipped}"
    return replace(check, status="numeric", technique="numerical evaluation", detail=detail)


def _over_classes(cases: Sequence[Case], checks: Sequence[Check]) -> Check:
    """The weakest of a vector family's results, with the numbers of classes that each stands for."""
    if cases[0].classes is None:
        return checks[0]
    by_status: dict[str, list[str]] = {}
    for case, check in zip(cases, checks, strict=True):
        by_status.setdefault(check.status, []).append(str(case.classes))
    weakest = min(checks, key=lambda check: ("failed", "numeric", "proved").index(check.status))
    words = {"proved": "Proved symbolically", "numeric": "Checked numerically", "failed": "Fails"}
    scope = " ".join(f"{words[status]} for K = {', '.join(counts)}." for status, counts in by_status.items())
    first = by_status[weakest.status][0]
    return replace(weakest, detail=f"{scope} Nothing is shown for other K. For K = {first}: {weakest.detail}")
