"""Running properties under Hypothesis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import hypothesis
import numpy as np
from hypothesis.errors import NoSuchExample, Unsatisfiable

from symglm.definition import suggestion
from symglm.errors import SymglmError
from symglm.testing.catalog import OF_ANY_FUNCTIONS, OF_GENERATED_MODULES, Property, properties_of
from symglm.testing.result import Check, Result, Violation
from symglm.testing.subject import PUBLIC, Declared, Subject, subject_of

EXAMPLES = 20
_MOST_SHRINKS = 150  # examples tried after a failure, in search of a simpler one


def check(
    target: Any = None,
    link: Any = None,
    *,
    seed: int = 0,
    examples: int = EXAMPLES,
    only: str | Sequence[str] | None = None,
    shrink: bool = True,
    progress: Callable[[str, int, int], None] | None = None,
    **handwritten: Any,
) -> Result:
    """Test properties of a family's code on `examples` examples each.

    `target` is a Family, a built-in family's name or a family file, with its `link`; or a generated file or module. A
    Python file is run. `only` names the properties to test. `progress` is told each property's name before it starts,
    the number done and the number in all.

    Hand-written functions of (theta, X, y) come as `loss=`, `gradient=` and `hessian=`, or as a file or object that has
    them. Say what they are for with `family=` and `link`, or with sets: `support=`, `domain=` (of the linear predictor,
    or a list for several) and `fixed=`. `convex=True` claims convexity.
    """
    for name, number, least in (("seed", seed, 0), ("examples", examples, 1)):
        if not isinstance(number, int | np.integer) or number < least:
            raise SymglmError(f"{name} must be a whole number of at least {least}, not {number!r}.")
    subject = _subject(target, link, handwritten)
    properties = properties_of(subject)
    names = list(properties) if only is None else [only] if isinstance(only, str) else list(only)
    for name in names:
        if name not in OF_ANY_FUNCTIONS | OF_GENERATED_MODULES:
            raise SymglmError(
                f"There is no property {name!r}.{suggestion(name, properties)} Choose from {', '.join(properties)}."
            )
    checks = {}
    for done, name in enumerate(names):
        if progress is not None:
            progress(name, done, len(names))
        if name not in properties:
            checks[name] = Check(OF_GENERATED_MODULES[name].claim, "unavailable", detail="it is for generated modules")
            continue
        checks[name] = _Trial(subject, properties[name]).run(Random(f"{name} {seed}"), int(examples), shrink)
        if checks[name].status == "failed":
            call = f"symglm.check({subject.arguments}, seed={seed}, examples={examples}, only={name!r})"
            checks[name] = replace(checks[name], replay=call)
    return Result(subject.title, int(seed), checks)


def _subject(target: Any, link: Any, handwritten: Mapping[str, Any]) -> Subject:
    known = (*PUBLIC, *vars(Declared()))
    for name in handwritten.keys() - known:
        raise SymglmError(f"check has no option {name!r}.{suggestion(name, [*known, 'seed', 'examples', 'only'])}")
    functions = {name: value for name, value in handwritten.items() if name in PUBLIC and value is not None}
    declared = Declared(**{name: value for name, value in handwritten.items() if name not in PUBLIC})
    return subject_of(target, link, functions, declared)


@dataclass
class _Trial:
    subject: Subject
    property: Property

    def __post_init__(self) -> None:
        self.verdicts = self.shrinks = 0
        self.failures: dict[str, str] = {}

    def run(self, random: Random, examples: int, shrink: bool) -> Check:
        claim = self.property.claim
        for test, reason in self.property.needs:
            if not test(self.subject):
                return Check(claim, "unavailable", detail=reason)
        settings = hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=examples,
            database=None,
            deadline=None,
            derandomize=False,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink][: 1 + shrink],
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        try:
            with np.errstate(all="ignore"):
                found = hypothesis.find(
                    self.property.strategy(self.subject), self._fails, settings=settings, random=random
                )
        except Unsatisfiable:
            return Check(claim, "failed", detail="No example was found inside the domain.")
        except NoSuchExample:
            if self.verdicts:
                return Check(claim, "passed", self.verdicts)
            return Check(claim, "unavailable", detail="no example could be decided either way")
        return Check(claim, "failed", self.verdicts, self.failures[repr(found.shown())], found.shown())

    def _fails(self, example: Any) -> bool:
        key = repr(example.shown())
        self.shrinks += bool(self.failures)
        if key not in self.failures and self.shrinks <= _MOST_SHRINKS:
            try:
                self.verdicts += self.property.holds(self.subject, example) and not self.failures
            except Violation as violation:
                self.failures[key] = str(violation)
        return key in self.failures
