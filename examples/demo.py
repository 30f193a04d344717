"""The whole pipeline: a typed density is derived, verified, turned into code, tested, and fitted to real data."""

import tempfile
import textwrap
from pathlib import Path

from rich.console import Console

import symglm

DATA = Path(__file__).parent / "data" / "doctor_visits.csv"
FORMULA = "visits ~ log1p(coinsurance) + deductible + diseases + health"

console = Console(markup=False, highlight=False, emoji=False)


def step(title: str) -> None:
    console.rule(title, align="left")


def show(text: object) -> None:
    console.print(str(text).rstrip(), soft_wrap=True, end="\n\n")


step("1. Derive the exponential-family form of a typed density")
family = symglm.derive(
    "mu^y / (1 + mu)^(y + 1)",
    support="{0, 1, ...}",
    params={"mu": "(0, oo)"},
    name="visits",
    description="a geometric count with mean mu",
)
show(family)

step("2. Verify it")
report = family.verify()
show(report)

with tempfile.TemporaryDirectory() as folder:
    step("3. Generate NumPy code, under the log link")
    module = symglm.generate(family, Path(folder) / "visits.py", link="log")
    source = module.read_text(encoding="utf-8")
    show(f"{module.name} has {len(source.splitlines())} lines. The solver's inner loop is this function:")
    function = source[source.index("def row_second_order") :].split("\n\n\n")[0]
    show(textwrap.indent(function, "    "))

    step("4. Property-test that code")
    result = symglm.check(module)
    show(str(result).replace(str(module), module.name))

if not (report.ok and result.ok):
    raise SystemExit("The family failed its checks, so it is not fitted.")

step("5. Fit it to real data")
show("Doctor visits in the RAND Health Insurance Experiment (public domain; see examples/data/CREDIT.md).")
model = symglm.glm(FORMULA, DATA, family=family, link="log")
show(model.summary())

poisson = symglm.glm(FORMULA, DATA, family="poisson")
free, paying = model.predict({"coinsurance": [0, 95], "deductible": 0, "diseases": 10, "health": "good"})
show(f"Its AIC is {model.aic:,.0f}, against {poisson.aic:,.0f} for a Poisson model with the same terms.")
show(f"Someone in good health makes {free:.2f} visits a year if care is free, and {paying:.2f} if they pay 95%.")
