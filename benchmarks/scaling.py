"""What the shortcuts cost on data that defeat them, and how time and memory grow with the rows."""

import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
from contenders import symglm_model
from speed import MILLION, clocked, typical
from workloads import Problem, dense, documents, insurance, response

AWKWARD = [
    "as drawn",
    "sorted by response",
    "one event in 10,000",
    "30 huge weights",
    "30 rows of high leverage",
    "a column that is 0 in all but 8 rows",
]


def awkward(kind: str, rng: np.random.Generator) -> tuple[Problem, np.ndarray | None]:
    problem = dense(rng, "bernoulli", MILLION, 20)
    few, weights = rng.choice(MILLION, 30, replace=False), None
    match AWKWARD.index(kind):
        case 1:
            order = np.argsort(problem.y)
            problem = replace(problem, X=problem.X[order], y=problem.y[order])
        case 2:
            problem.y = response("bernoulli", 0.3 * (problem.X[:, 0] - problem.X[:, 0].mean()) - 9.3, rng)
        case 3:
            weights = np.ones(MILLION)
            weights[few] = 1e5
        case 4:
            problem.X[few] *= 200
        case 5:
            problem.X[:, 0] = 0
            problem.X[few[:8], 0], problem.y[few[:8]] = 1, np.arange(8) % 2
    return problem, weights


def measured(problem: Problem, **options: object) -> tuple[float, object]:
    fit, _ = symglm_model(problem, **options)
    first, model = clocked(fit)
    return typical(fit, first), model


def extra_memory(problem: Problem) -> int:
    fit, _ = symglm_model(problem)
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| Logistic, 1,000,000 × 20 | Time ÷ plain Newton's | Largest gap, in standard errors |\n|---|--:|--:|")
    for kind in AWKWARD:
        problem, weights = awkward(kind, rng)
        (quick, model), (slow, plain) = (measured(problem, weights=weights, shortcuts=flag) for flag in (True, False))
        print(f"| {kind} | {quick / slow:.2f} | {np.abs((model.coef - plain.coef) / plain.se).max():.0e} |", flush=True)
    print("\n| From 300,000 to 3,000,000 rows | Time | Extra memory | Extra memory at the end, MB |\n|---|--:|--:|--:|")
    shapes = {
        "Dense, 50 columns": partial(dense, rng, "bernoulli", columns=50),
        "Formula, 300 levels": partial(insurance, rng, levels=(4, 9, 15, 32, 80, 160)),
        "Sparse, 20,000 columns": partial(documents, rng, vocabulary=20_000, length=30),
    }
    for title, shape in shapes.items():
        problems = (shape(rows=rows) for rows in (300_000, 3 * MILLION))
        (time, memory), (more_time, more_memory) = ((measured(each)[0], extra_memory(each)) for each in problems)
        print(
            f"| {title} | {more_time / time:.1f}× | {more_memory / memory:.1f}× | {more_memory / 1e6:.0f} |", flush=True
        )
