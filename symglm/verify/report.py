"""What verification found, as text, mathematics or JSON."""

import html
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from symglm.errors import NotNormalizedError, SymglmError

Status = Literal["proved", "numeric", "failed", "unavailable"]


@dataclass(frozen=True)
class Counterexample:
    """A point at which the two sides of an identity differ. Numbers are text, as they may exceed a float."""

    point: Mapping[str, str]
    left: str
    right: str


@dataclass(frozen=True)
class Check:
    """One claim about a family, and how far it was shown."""

    status: Status
    statement: str
    latex: str  # the statement as mathematics
    technique: str = ""
    detail: str = ""
    counterexample: Counterexample | None = None


@dataclass(frozen=True, repr=False)
class Report:
    """The checks of one family, by name."""

    name: str
    checks: Mapping[str, Check]

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    @property
    def failures(self) -> dict[str, Check]:
        """The checks that failed, by name."""
        return {name: check for name, check in self.checks.items() if check.status == "failed"}

    def require_ok(self) -> None:
        """Raise a `SymglmError` that tells of the failure, if any. A wrong total causes others, so it leads."""
        if self.ok:
            return
        name = "normalization" if "normalization" in self.failures else next(iter(self.failures))
        check = self.checks[name]
        failure = f"The family {self.name} fails its {name} check, {check.statement}. {check.detail}"
        if check.counterexample is None:
            raise SymglmError(failure)
        raise (NotNormalizedError if name == "normalization" else SymglmError)(
            f"{failure}\nCorrect its formula or narrow its sets, and write constants exactly: 1/sqrt(2*pi), not "
            "0.3989. Its verify() shows every check."
        )

    def __bool__(self) -> bool:
        return self.ok

    def to_json(self) -> dict[str, Any]:
        """The report as plain data for `json.dumps`."""
        return {"name": self.name, "ok": self.ok, "checks": {name: asdict(c) for name, c in self.checks.items()}}

    def _verdict(self) -> str:
        statuses = [check.status for check in self.checks.values()]
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        return f"{'ok' if self.ok else 'FAILED'} ({counts})"

    def __repr__(self) -> str:
        width = max(map(len, self.checks))
        lines = [f"{self.name}: {self._verdict()}"]
        for name, check in self.checks.items():
            lines.append(f"  {name:{width}}  {check.status:11}  {check.statement}")
            lines += [" " * (width + 17) + note for note in _notes(check)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th>{name}</th><td><b>{check.status}</b></td><td style="text-align: left">'
            rf"\({html.escape(check.latex)}\)"
            + "".join(f"<br><code>{html.escape(note)}</code>" for note in _notes(check))
            + "</td></tr>"
            for name, check in self.checks.items()
        )
        return f"<table><caption><code>{html.escape(self.name)}</code>: {self._verdict()}</caption>{rows}</table>"

    def _repr_markdown_(self) -> str:
        lines = [f"{_plain(self.name)}: **{self._verdict()}**", ""]
        for name, check in self.checks.items():
            lines.append(f"- {_plain(name)}, **{check.status}**: ${check.latex}$")
            lines += [f"  - {_plain(note)}" for note in _notes(check)]
        return "\n".join(lines)


def _notes(check: Check) -> list[str]:
    return [note for note in (check.technique and f"by {check.technique}", check.detail) if note]


def _plain(text: str) -> str:
    """Text that Markdown and MathJax leave as it is."""
    return re.sub(r"[\\`*_\[\]$<>&|~#!]", lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
