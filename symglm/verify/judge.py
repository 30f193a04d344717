"""Put the proofs and the numerical checks of a form together into its report."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from symglm.symbolic.form import Form
from symglm.symbolic.totals.closed import search
from symglm.verify.any_count import for_every_count
from symglm.verify.case import POINTS, Case
from symglm.verify.cases import cases_of
from symglm.verify.claims import claims
from symglm.verify.hunt import hunt
from symglm.verify.numeric import Effort, Finding, examine
from symglm.verify.proofs import Proof, Prover
from symglm.verify.report import Check, Report

_IN_PLACE_OF_PROOF = Effort(digits=25, points=POINTS, seconds=3.5)
_CROSS_CHECK = Effort(digits=12, points=3, seconds=2.5)  # guards a proof against a fault in the algebra
_CROSS_CHECK_OF_MULTIPLE_INTEGRAL = Effort(digits=5, points=1, seconds=2.5)
_SECONDS_PER_PROOF = 3
_SECONDS_TO_HUNT = 3
_PROOFS_END, _CHECKS_END = 6.5, 8.5  # in seconds of CPU time from the start


def verify_form(form: Form) -> Report:
    """Prove what can be proved of a form, check the rest numerically, and say which is which."""
    cases, checks = cases_of(form), claims(form)
    open_checks = {name: check for name, check in checks.items() if check.status != "unavailable"}
    start = time.thread_time()
    judged = [_judge(case, open_checks, start) for case in cases]
    beyond = _beyond_the_cases(form)
    for name in open_checks:
        checks[name] = _over_cases(cases, [found[name] for found in judged], beyond.get(name, ""))
    return Report(form.name, checks)


def _beyond_the_cases(form: Form) -> dict[str, str]:
    """By check, what is shown of a vector family for the numbers of classes that are not written out."""
    if form.density.classes is None:
        return {}
    names = ("form", "normalization", "mean", "variance", "convexity")
    if (total := search(partial(for_every_count, form), _SECONDS_PER_PROOF)) is None:
        return dict.fromkeys(names, " Nothing is shown for other K.")
    techniques = {"form": "algebra", "normalization": total}
    return {name: f" Proved for every K by {techniques.get(name, 'differentiating the total')}." for name in names}


def _cross_check(case: Case) -> Effort:
    return _CROSS_CHECK_OF_MULTIPLE_INTEGRAL if case.is_multiple_integral else _CROSS_CHECK


def _judge(case: Case, checks: Mapping[str, Check], start: float) -> dict[str, Check]:
    findings = examine(case, list(checks), _cross_check(case))
    prover, deadline = Prover(case), start + _PROOFS_END
    proofs = {
        name: search(partial(prover.prove, name), min(_SECONDS_PER_PROOF, deadline - time.thread_time()))
        for name, finding in findings.items()
        if not finding.failure
    }
    if not case.is_multiple_integral:
        effort = replace(
            _IN_PLACE_OF_PROOF, seconds=min(_IN_PLACE_OF_PROOF.seconds, start + _CHECKS_END - time.thread_time())
        )
        closer = examine(case, [name for name, proof in proofs.items() if proof is None], effort)
        findings |= {name: finding for name, finding in closer.items() if finding.points or finding.failure}
    if not any(finding.failure for finding in findings.values()):
        proved = [name for name, proof in proofs.items() if proof]
        findings |= search(partial(hunt, prover, proved), _SECONDS_TO_HUNT) or {}
    return {name: _verdict(check, proofs.get(name), findings[name]) for name, check in checks.items()}


def _verdict(check: Check, proof: Proof | None, finding: Finding) -> Check:
    if finding.failure:
        detail = f"{finding.failure[0].upper()}{finding.failure[1:]}."
        return replace(check, status="failed", detail=detail, counterexample=finding.counterexample)
    points = f"{finding.points} point{'s' * (finding.points != 1)}"
    skipped = f" At {finding.skipped} more it could not be computed." if finding.skipped else ""
    if proof:
        checked = f"Cross-checked to {finding.digits} digits at {points}.{skipped}"
        guard = checked if finding.points else "It could not be cross-checked numerically."
        return replace(check, status="proved", technique=proof.technique, detail=f"{proof.detail} {guard}".strip())
    if not finding.points:
        detail = "No proof was found, and it could not be computed at any point. Write the density in a simpler form."
        return replace(check, status="failed", detail=detail)
    detail = f"No proof was found. It holds to {finding.digits} digits at {points} across the domain.{skipped}"
    return replace(check, status="numeric", technique="numerical evaluation", detail=detail)


def _over_cases(cases: Sequence[Case], checks: Sequence[Check], beyond: str) -> Check:
    """The weakest result of a family's cases, with what was shown for each."""
    if len(cases) == 1:
        return checks[0]
    labels: dict[str, list[str]] = {}
    for case, check in zip(cases, checks, strict=True):
        labels.setdefault(check.status, []).append(case.label)
    words = {"failed": "Fails", "numeric": "Checked numerically", "proved": "Proved symbolically"}
    scope = " ".join(f"{words[status]} for {', '.join(found)}." for status, found in labels.items())
    status = next(status for status in words if status in labels)
    weakest = [check for check in checks if check.status == status][-1]
    beyond *= status != "failed"
    return replace(weakest, detail=f"{scope}{beyond} For {labels[status][-1]}: {weakest.detail}")
