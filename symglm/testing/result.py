"""What checking found."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

Status = Literal["passed", "failed", "unavailable"]


class Violation(AssertionError):
    """A property does not hold for one example."""


@dataclass(frozen=True)
class Check:
    """The outcome of one property."""

    claim: str
    status: Status
    examples: int = 0  # how many gave a verdict before any failure
    detail: str = ""  # what went wrong, or why the property is unavailable
    example: Mapping[str, Any] | None = None  # the simplest one found that fails
    replay: str | None = None  # a call that finds it again


@dataclass(frozen=True, repr=False)
class Result:
    """The outcome of each property, by name. It is true only if `ok`."""

    subject: str
    seed: int
    checks: Mapping[str, Check]

    @property
    def ok(self) -> bool:
        """Whether some property passed and none failed."""
        statuses = {check.status for check in self.checks.values()}
        return "passed" in statuses and "failed" not in statuses

    def __bool__(self) -> bool:
        return self.ok

    def to_json(self) -> dict[str, Any]:
        """The same as plain dicts, lists, strings and numbers."""
        checks = {name: asdict(check) for name, check in self.checks.items()}
        return {"subject": self.subject, "ok": self.ok, "seed": self.seed, "checks": checks}

    def __repr__(self) -> str:
        width = max(map(len, self.checks), default=0)
        lines = [f"{self.subject}: {'ok' if self.ok else 'FAILED'} (numeric, seed {self.seed})"]
        for name, check in self.checks.items():
            note = {"passed": f"{check.claim} ({check.examples} examples)", "failed": check.claim}
            lines.append(f"  {name:{width}}  {check.status:11}  {note.get(check.status, check.detail)}")
        for name, check in self.checks.items():
            if check.status == "failed":
                example = ", ".join(f"{key}={value}" for key, value in (check.example or {}).items())
                lines += ["", f"{name}: {check.detail}", f"  example: {example}", f"  replay:  {check.replay}"]
        return "\n".join(lines)
