"""Plant faults in the generated modules, and count how many `symglm.check` catches.

    python benchmarks/mutants.py [--per-module N] [--seed S] [module ...]

Whether a mutant changes a value is judged without `check`: it and the original run on the same random points.
"""

import argparse
import ast
import copy
import random
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import symglm.generated

import symglm
from symglm.testing.catalog import OF_ANY_FUNCTIONS, OF_GENERATED_MODULES
from symglm.testing.law import law_of

FOLDER = Path(symglm.generated.__file__).parent
KINDS = ("flipped sign", "dropped term", "constant off by 0.1%", "moved break point")
TARGET = 0.98
# Starting values are guesses, so no other value is wrong. The rest only word error messages.
LEFT_ALONE = {"start", "_average", "_inside", "_require", "_require_sets"}
POINTS = 4000
NOTICEABLE = 1e-8


@dataclass(frozen=True)
class Mutation:
    kind: str
    function: ast.FunctionDef
    node: ast.AST
    replacement: ast.AST

    def __str__(self):
        before, after = (ast.unparse(node)[:70] for node in (self.node, self.replacement))
        return f"{self.function.name}, line {self.node.lineno}, {self.kind}: {before} -> {after}"


def mutations(tree):
    for function in tree.body:
        if isinstance(function, ast.FunctionDef) and function.name not in LEFT_ALONE:
            for statement in function.body:
                yield from (Mutation(kind, function, *change) for kind, *change in _changes(statement, False))


def _changes(node, compared):
    if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub):
        flipped = copy.copy(node)
        flipped.op = ast.Sub() if isinstance(node.op, ast.Add) else ast.Add()
        yield KINDS[0], node, flipped
        if isinstance(node, ast.BinOp):
            yield KINDS[1], node, node.left
            yield KINDS[1], node, node.right if isinstance(node.op, ast.Add) else ast.UnaryOp(ast.USub(), node.right)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        yield KINDS[0], node, node.operand
    elif isinstance(node, ast.Constant) and type(node.value) in (int, float):
        if compared:
            moved = (node.value * 8, node.value / 8) if node.value else (-1, 1)
            yield from ((KINDS[3], node, ast.Constant(value)) for value in moved)
        elif node.value:
            yield KINDS[2], node, ast.Constant(node.value * 1.001)
    inside = isinstance(node, ast.Compare) or (compared and isinstance(node, ast.UnaryOp))
    for child in [node.value] if isinstance(node, ast.Subscript) else ast.iter_child_nodes(node):
        yield from _changes(child, inside)


def built(code, mutation=None):
    module = ModuleType("mutant")
    exec(code, module.__dict__)
    if mutation is not None:
        function = copy.deepcopy(mutation.function, {id(mutation.node): mutation.replacement})
        exec(compile(ast.fix_missing_locations(ast.Module([function], [])), "mutant", "exec"), module.__dict__)
    return module


def _between(low, high, limit, rng):
    """Points from 1e-5 to `limit` away from zero or from an end, evenly in the logarithm."""
    size = np.exp(rng.uniform(np.log(1e-5), np.log(limit), POINTS))
    side = rng.random(POINTS) < 0.5
    from_low = np.isfinite(low) & (side | np.isinf(high))
    size = np.where(np.isfinite(high - low), size % (high - low), size)
    return np.where(from_low, low + size, np.where(np.isfinite(high), high - size, np.where(side, size, -size)))


def sample(module, rng):
    """Predictors, responses and constants in the ranges that `check` covers."""
    info, fixed = module.INFO, {}
    for constant in info["constants"]:
        values = 10 ** rng.uniform(-2, 2, POINTS)
        values = np.where(rng.random(POINTS) < 0.2, np.round(values), values)
        for other in (np.ceil(values), np.ceil(values) + 1):
            values = np.where(module.in_sets(**{constant["keyword"]: values})[constant["keyword"]], values, other)
        fixed[constant["keyword"]] = values
    bounds = module.predictor_bounds(**fixed) * (1 if info["predictors"] else 3 - info["baseline"])
    z = np.array([_between(low, high, 700 if len(bounds) == 1 else 30, rng) for low, high in bounds])
    if info["predictors"]:
        low, high, step = module.support_grid(**fixed)
        y = _response(low, high, step, rng)
    elif info["response"] == "simplex":
        y = rng.dirichlet([2, 2, 2], POINTS).T
    else:
        y = rng.multinomial(np.asarray(next(iter(fixed.values()), np.ones(POINTS)), int), [1 / 3] * 3).T.astype(float)
    keep = module.in_domain(z, **fixed) & module.in_support(y, **fixed)
    return z[:, keep], y[..., keep], {name: values[keep] for name, values in fixed.items()}


def _response(low, high, step, rng):
    y = _between(low, high, 1000, rng)
    y = np.where(np.isfinite(low) & (rng.random(POINTS) < 0.1), low, y)
    return np.round(y) if step else np.where((y != low) & (np.minimum(abs(y - low), abs(high - y)) < 1e-3), np.nan, y)


def observations(module, original, z, y, fixed):
    """Every value that the module gives, each with the size below which a change does not count."""
    tiny, k = 1e-280, len(z)
    usual = original.start(y[..., :1], None, **{name: values[0] for name, values in fixed.items()})[:, None]
    anchor = np.where(original.in_domain(usual + 0 * z, **fixed), usual, z)

    def orders(prefix, z, anchor, fixed):
        for order in ("first", "second"):
            function = getattr(module, f"{prefix}_{order}_order")
            (loss, gradient, *hessian), base = function(z, y, **fixed), function(anchor, y, **fixed)[0]
            # This loss is defined only up to terms that are free of z.
            yield from ((loss - base, 1 + abs(base)), (gradient, 1), *((h, matrix_floor(h)) for h in hessian))

    def matrix_floor(values):
        return tiny + 1e-4 * np.abs(values).max(axis=(0, 1)) if np.ndim(values) == 3 and k + len(joint) > 1 else tiny

    joint = [c["keyword"] for c in module.INFO["constants"] if c["role"] == "estimated"]
    yield from orders("row", z, anchor, fixed)
    for name in ("row_loss", "row_deviance"):
        yield from [(getattr(module, name)(z, y, **fixed), 1)] if hasattr(module, name) else ()
    for name in ("row_information", "row_information_slope", "row_mean", "row_variance", "row_parameters"):
        if hasattr(module, name):
            yield (values := np.array(getattr(module, name)(z, **fixed))), matrix_floor(values)
    if joint:
        u = np.array([_between(-np.inf, np.inf, 30, np.random.default_rng(0))[: z.shape[1]]] * len(joint))
        others = {name: values for name, values in fixed.items() if name not in joint}
        yield from orders("joint", np.vstack([np.clip(z, -30, 30), u]), np.vstack([anchor, 0 * u]), others)
        yield np.array(module.constants_of_predictors(u)), tiny
        yield np.array(module.predictors_of_constants(*(fixed[name] for name in joint))), 1
    if hasattr(module, "dispersion_of"):
        yield from ((module.dispersion_of(np.array([0.3, 7])), tiny), (module.constant_of(np.array([0.3, 7])), tiny))
    if hasattr(module, "log_partition"):
        yield from _of_eta(module, original, z, fixed, matrix_floor)
    yield from _of_sets(module, z, y, fixed)
    few = {name: values[:20] for name, values in fixed.items()}
    theta, X, weights = np.c_[anchor[:, 0], np.zeros(k)].ravel(), np.c_[np.ones(20), np.arange(20)], np.arange(20.0) % 3
    if original.in_domain(anchor[:, [0] * 20], **few).all():
        for name in ("loss", "gradient", "hessian"):
            yield getattr(module, name)(theta, X, y.T[:20], weights=weights, **few), 1


def _of_eta(module, original, z, fixed, matrix_floor):
    count = len(z) + module.INFO["baseline"]
    rng = np.random.default_rng(1)
    eta = np.array([_between(-np.inf, np.inf, 700 if count == 1 else 30, rng)[: z.shape[1]] for _ in range(count)])
    eta = eta[0] if count == 1 else eta
    law = law_of(module.RECORD, count)
    inside = np.isfinite(original.log_partition(eta, **fixed))
    for values, declared in zip(np.atleast_2d(eta), law.eta_sets, strict=True):
        low, high = (float(end) if end.is_number else None for end in (declared.low, declared.high))
        inside &= (low is None or values > low) & (high is None or values < high)
    eta, fixed = eta[..., inside], {name: values[inside] for name, values in fixed.items()}
    yield from ((module.log_partition(eta, **fixed), 1), (module.mean(eta, **fixed), 1))
    yield (values := module.variance(eta, **fixed)), matrix_floor(values)


def _of_sets(module, z, y, fixed):
    for shift in (0, -1, 1, -0.3, 0.3):
        yield module.in_domain(z + shift, **fixed), 1
        yield module.in_support(y + shift, **fixed), 1
        yield from ((inside, 1) for inside in module.in_sets(**{n: v + shift for n, v in fixed.items()}).values())
    yield from ((end, 1) for ends in module.predictor_bounds(**fixed) for end in ends)
    yield from ((part, 1) for part in (module.support_grid(**fixed) if y.ndim == 1 else ()))
    A, applies = module.escape_constraints(y, **fixed)
    yield from ((np.sign(A), 1), (applies, 1))


@np.errstate(all="ignore")
def changes_a_value(mutant, original, points, expected):
    """None for a mutant that raises, since any test would catch that."""
    try:
        found = list(observations(mutant, original, *points))
    except Exception:
        return None
    for (got, _), (true, floor) in zip(found, expected, strict=True):
        got, true = np.asarray(got, float), np.asarray(true, float)
        if got.shape != true.shape:
            return None
        if (
            ((abs(true) < 1e300) | (true.ndim == 0))
            & (got != true)
            & ~(abs(got - true) <= NOTICEABLE * (floor + abs(true)))
        ).any():
            return True
    return False


def is_caught(mutant, function):
    """Every property is tried until one fails; the likeliest go first only to save time."""
    hints = {"joint": "joint", "escape": "escapes", "in_s": "support", "in_d": "domain", "mean": "log_partition"}
    hints |= {"log_p": "log_partition", "variance": "log_partition", "row": "accuracy", "_": "accuracy"}
    first = [name for start, name in hints.items() if function.startswith(start)]
    for name in dict.fromkeys([*first, *OF_ANY_FUNCTIONS, *OF_GENERATED_MODULES]):
        if symglm.check(mutant, only=name, shrink=False).checks[name].status == "failed":
            return True
    return False


def trial(name, count, seed=0):
    """For up to `count` random mutants that change a value, each mutation and whether it was caught."""
    tree = ast.parse((FOLDER / f"{name}.py").read_text(encoding="utf-8"))
    code = compile(tree, name, "exec")
    original = built(code)
    with np.errstate(all="ignore"):
        points = sample(original, np.random.default_rng(seed))
        expected = list(observations(original, original, *points))
    candidates = list(mutations(tree))
    random.Random(f"{name} {seed}").shuffle(candidates)
    outcomes = []
    for mutation in candidates:
        if len(outcomes) == count:
            break
        if changes_a_value(mutant := built(code, mutation), original, points, expected):
            outcomes.append((mutation, is_caught(mutant, mutation.function.name)))
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modules", nargs="*", default=sorted(p.stem for p in FOLDER.glob("[!_]*.py")))
    parser.add_argument("--per-module", type=int, help="a random sample of this size; the default is all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tried, caught = Counter(), Counter()
    for name in arguments.modules:
        if not symglm.check(FOLDER / f"{name}.py", shrink=False).ok:
            print(f"{name}: left out, since it fails unchanged", flush=True)
            continue
        for mutation, found in trial(name, arguments.per_module, arguments.seed):
            tried[mutation.kind] += 1
            caught[mutation.kind] += found
            if not found:
                print(f"{name}: missed {mutation}", flush=True)
    for kind in KINDS:
        print(f"{kind:22} {caught[kind]:5} of {tried[kind]:5}")
    share = caught.total() / max(tried.total(), 1)
    print(f"{'all':22} {caught.total():5} of {tried.total():5}  {share:.1%}  ({time.process_time():.0f} CPU s)")
    return share >= TARGET


if __name__ == "__main__":
    sys.exit(not main())
