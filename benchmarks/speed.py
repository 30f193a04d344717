"""Time symglm, at its defaults, beside the fastest peer that is as accurate. Prints Markdown tables.

A peer runs at the loosest tolerance that brings it within ACCURACY of a tightly converged fit.
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import contenders as c
import numpy as np
from workloads import Problem, dense, documents, insurance

import symglm

ACCURACY = 1e-6
MILLION = 1_000_000
CHOLESKY = {"scikit-learn, Cholesky": partial(c.scikit_learn, "newton-cholesky")}
LBFGS = {"scikit-learn, L-BFGS": partial(c.scikit_learn, "lbfgs")}
RUSTY, GLUM = {"rustystats": c.rustystats}, {"glum": c.glum}
GENERAL = RUSTY | GLUM | CHOLESKY | LBFGS


@dataclass
class Case:
    title: str
    problem: Callable[[np.random.Generator], Problem]
    peers: dict[str, c.Contender]
    ours: Callable[..., c.Timed] = c.symglm_fit
    accuracy: float = ACCURACY


def simulated(kind: str, rows: int, columns: int, **settings: Any) -> Callable[[np.random.Generator], Problem]:
    return partial(dense, kind=kind, rows=rows, columns=columns, **settings)


def stored_as(convert: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator) -> Problem:
    problem = dense(rng, "bernoulli", MILLION, 30)
    return replace(problem, X=convert(problem.X))


def truncated(rng: np.random.Generator) -> Problem:
    family = symglm.derive("m**y / ((exp(m) - 1) * factorial(y))", support="{1, 2, ...}", params={"m": "(0, oo)"})
    return dense(rng, "truncated", 200_000, 10, family=family)


def statsmodels(name: str) -> dict[str, c.Contender]:
    return {f"statsmodels, {title}": partial(c.statsmodels, name, title.lower()) for title in ("BFGS", "Newton")}


CASES = {
    "logistic": Case("Logistic, 1,000,000 × 50", simulated("bernoulli", MILLION, 50), GENERAL),
    "poisson": Case("Poisson, 1,000,000 × 50", simulated("poisson", MILLION, 50), GENERAL),
    "gamma": Case("Gamma, 1,000,000 × 20", simulated("gamma", MILLION, 20, link="log"), GENERAL),
    "gaussian": Case("Gaussian, 1,000,000 × 50", simulated("gaussian", MILLION, 50), CHOLESKY | RUSTY | GLUM),
    "softmax": Case(
        "Softmax, 200,000 × 30, 8 classes", simulated("categorical", 200_000, 30, classes=8), LBFGS | CHOLESKY
    ),
    "wide": Case("Logistic, 40,000 × 800", simulated("bernoulli", 40_000, 800), LBFGS | CHOLESKY | GLUM),
    "factors": Case(
        "Formula, 1,000,000 rows, 300 levels", partial(insurance, rows=MILLION, levels=(4, 9, 15, 32, 80, 160)), GLUM
    ),
    "sparse": Case(
        "Sparse ridge, 300,000 × 20,000",
        partial(documents, rows=300_000, vocabulary=20_000, length=30),
        {"scikit-learn, Newton-CG": partial(c.scikit_learn, "newton-cg")} | LBFGS,
    ),
    "lasso": Case(
        "Lasso, 100,000 × 200",
        simulated("bernoulli", 100_000, 200, penalty={"alpha": 2e-3, "l1_ratio": 1}),
        GLUM | {"skglm": c.skglm},
    ),
    "medium": Case("Poisson, 20,000 × 20", simulated("poisson", 20_000, 20), GENERAL | statsmodels("Poisson")),
    "small": Case("Logistic, 300 × 5", simulated("bernoulli", 300, 5), GENERAL | statsmodels("Logit")),
    "errors": Case(
        "Logistic with standard errors, 1,000,000 × 30",
        simulated("bernoulli", MILLION, 30),
        {"rustystats": c.rustystats_errors, "glum": c.glum_errors},
        c.symglm_errors,
    ),
    "predict": Case(
        "Predict, 1,000,000 × 30",
        simulated("bernoulli", MILLION, 30),
        {"scikit-learn": c.scikit_learn_predict, "glum": c.glum_predict},
        c.symglm_predict,
    ),
    "table": Case(
        "Formula, 500 rows, 8 levels",
        partial(insurance, rows=500, levels=(3, 5)),
        RUSTY | GLUM | {"statsmodels": c.statsmodels_formula},
    ),
    "path": Case(
        "Lasso path of 100, 20,000 × 100", simulated("bernoulli", 20_000, 100), {"glum": c.glum_path}, c.symglm_path
    ),
    # Peers that compute in single precision cannot do better than this.
    "float32": Case("Logistic, float32, 1,000,000 × 30", partial(stored_as, np.float32), GENERAL, accuracy=1e-4),
    "fortran": Case("Logistic, Fortran order, 1,000,000 × 30", partial(stored_as, np.asfortranarray), GENERAL),
    "negative_binomial": Case(
        "Negative binomial, r estimated, 200,000 × 20",
        simulated("negative_binomial", 200_000, 20),
        RUSTY | statsmodels("NegativeBinomial"),
    ),
    "tweedie": Case(
        "Tweedie, 1,000,000 × 20", simulated("tweedie", MILLION, 20, link="log", fixed={"power": 1.5}), GENERAL
    ),
    "truncated": Case("Derived zero-truncated Poisson, 200,000 × 10", truncated, statsmodels("TruncatedLFPoisson")),
    "dirichlet": Case(
        "Dirichlet, 50,000 × 10, 4 parts",
        simulated("dirichlet", 50_000, 10, classes=4),
        {"statsmodels": c.statsmodels_dirichlet},
    ),
}


def clocked(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def typical(call: Callable[[], Any], first: float) -> float:
    """The median of at least three runs, and of about a second's worth."""
    return float(np.median([first] + [clocked(call)[0] for _ in range(min(max(int(1 / first), 2), 300))]))


def miss(answer: Any, reference: np.ndarray) -> float:
    return float((np.abs(np.asarray(answer) - reference) / (1 + np.abs(reference))).max())


def fastest_peer(case: Case, problem: Problem, reference: np.ndarray) -> tuple[float, str]:
    best = np.inf, "none was accurate enough"
    for name, peer in case.peers.items():
        for exponent in range(4, 13):
            run = peer(problem, 10.0**-exponent)
            seconds, answer = clocked(run)
            if seconds > 1.3 * best[0] + 0.05:
                break
            if miss(answer(), reference) <= case.accuracy:
                best = min(best, (typical(run, seconds), name))
                break
    return best


def compare(case: Case, seed: int) -> tuple[str, float]:
    problem = case.problem(np.random.default_rng(seed))
    reference = np.asarray(case.ours(problem, shortcuts=False, tolerance=1e-9)()())
    run = case.ours(problem)
    first, answer = clocked(run)
    if not miss(answer(), reference) <= ACCURACY:
        raise SystemExit(f"{case.title}: symglm is off by {miss(answer(), reference):.1e}")
    seconds, reads = typical(run, first), ""
    if isinstance(problem.X, np.ndarray) and problem.X.size > 5 * MILLION:
        read = partial(np.matmul, problem.X, np.ones(problem.X.shape[1], problem.X.dtype))
        reads = f"{seconds / typical(read, clocked(read)[0]):.0f}"
    with warnings.catch_warnings(action="ignore"):
        peer_seconds, peer = fastest_peer(case, problem, reference)
    ratio = peer_seconds / seconds
    return f"| {case.title} | {peer} | {peer_seconds:.3g} | {seconds:.3g} | {ratio:.1f}× | {reads} |", ratio


def cold_start() -> tuple[str, float]:
    data = "import numpy as np; X = np.random.default_rng(0).normal(size=(300, 5)); y = np.arange(300.0) % 2; "
    programs = (
        "import glum; glum.GeneralizedLinearRegressor(family='binomial', alpha=0).fit(X, y)",
        "import symglm; symglm.fit(X, y, 'bernoulli')",
    )
    runs = [partial(subprocess.run, [sys.executable, "-c", data + program], check=True) for program in programs]
    theirs, ours = (typical(run, clocked(run)[0]) for run in runs)
    return (
        f"| New process, import and small fit | glum | {theirs:.3g} | {ours:.3g} | {theirs / ours:.1f}× | |",
        theirs / ours,
    )


def chart(ratios: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 1 + 0.27 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ratios), np.array(list(ratios.values())) - 1, left=1, color="#3b7ea1")
    axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios.values()], padding=3)
    axes.set(xscale="log", xlabel="Fastest peer's time ÷ symglm's, at equal accuracy", ylim=(len(ratios) - 0.4, -0.6))
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], [f"{tick}×" for tick in ticks])
    axes.set_xlim(min(1, 0.7 * min(ratios.values())), 1.6 * max(ratios.values()))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, "start"], help=", ".join([*CASES, "start"]))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--chart", type=Path, help="also draw the ratios in this image file")
    arguments = parser.parse_args()
    print("| Case | Fastest peer | Peer, s | symglm, s | Ratio | Reads of X |\n|---|---|--:|--:|--:|--:|")
    ratios = {}
    for key in arguments.cases:
        line, ratio = cold_start() if key == "start" else compare(CASES[key], arguments.seed)
        ratios[line.split("|")[1].strip()] = ratio
        print(line, flush=True)
    if arguments.chart:
        chart(ratios, arguments.chart)
