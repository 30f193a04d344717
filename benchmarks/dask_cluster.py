"""Time logistic regression on a Dask cluster beside dask-glm at equal accuracy, and measure the cost of a pass.

python benchmarks/dask_cluster.py [--rows 4000000] [--columns 20] [--workers 2]

Both fit the same persisted arrays on worker processes of one thread each. Each of dask-glm's solvers gets the loosest
tolerance at which its fitted means are within ACCURACY of scikit-learn's tightly converged ones. The fastest counts.
"""

import argparse
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import dask.array as da
import numpy as np
from dask_glm import algorithms
from dask_glm.families import Logistic
from distributed import Client, LocalCluster, wait
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import symglm
from symglm.design.streamed import reporting

ACCURACY, TARGET = 1e-6, 3
TOLERANCES = [10.0**-k for k in range(13)]
# Its solvers for a smooth problem that use curvature.
PEERS = {"newton": algorithms.newton, "lbfgs": algorithms.lbfgs}


def make_data(n_rows: int, n_columns: int, partition_rows: int) -> tuple[da.Array, da.Array]:
    """Correlated, unevenly scaled columns after a column of ones, which dask-glm needs stored."""
    rng, chunked = np.random.default_rng(0), da.random.default_rng(0)
    mixing = np.eye(n_columns) + rng.normal(0, 0.15, (n_columns, n_columns))
    X = chunked.standard_normal((n_rows, n_columns), chunks=(partition_rows, -1)) @ mixing
    z = X @ rng.normal(0, n_columns**-0.5, n_columns) - 0.5
    y = (chunked.random(n_rows, chunks=partition_rows) < 1 / (1 + da.exp(-z))).astype(float)
    X = (X + rng.normal(size=n_columns)) * 10 ** rng.uniform(-0.5, 0.5, n_columns)
    return da.hstack([da.ones((n_rows, 1), chunks=partition_rows), X]).rechunk((partition_rows, -1)), y


def timed(run: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    coef = np.asarray(run())
    return time.perf_counter() - start, coef


def median_seconds(run: Callable[[], np.ndarray]) -> float:
    return statistics.median(timed(run)[0] for _ in range(3))


def qualified_peers(X: da.Array, y: da.Array, error: Callable[[np.ndarray], float]) -> Iterator[tuple[float, str]]:
    best = np.inf
    for name, solver in PEERS.items():
        for tolerance in TOLERANCES:
            run = partial(solver, X, y, family=Logistic, tol=tolerance, max_iter=200)
            seconds, coef = timed(run)
            print(f"  dask-glm {name:6} tol {tolerance:.0e}  {seconds:7.2f} s  error {error(coef):.0e}", flush=True)
            if seconds > 2 * best:
                break
            if error(coef) <= ACCURACY:
                best = min(best, seconds := median_seconds(run))
                yield seconds, name
                break


def pass_seconds(run: Callable[[], np.ndarray]) -> list[float]:
    starts: dict[int, float] = {}
    with reporting(lambda number, rows_read, n_rows: starts.setdefault(number, time.perf_counter())):
        run()
    return np.diff([*starts.values(), time.perf_counter()]).tolist()


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--partition-rows", type=int, default=500_000)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    cluster = LocalCluster(
        n_workers=args.workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    )
    with cluster, Client(cluster) as client, warnings.catch_warnings(action="ignore"):
        X, y = client.persist(list(make_data(args.rows, args.columns, args.partition_rows)))
        wait([X, y])
        reference = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
        exact, head = reference.fit(X.compute(), y.compute()).coef_[0], X[:2000].compute()

        def error(coef: np.ndarray) -> float:
            return float(np.abs(expit(head @ coef) - expit(head @ exact)).max())

        def ours() -> np.ndarray:
            return symglm.fit(X, y, "bernoulli", intercept=False).coef

        peer_seconds, peer = min(qualified_peers(X, y, error))
        miss, seconds, passes = error(ours()), median_seconds(ours), pass_seconds(ours)
    print(f"{args.rows:,} x {args.columns} in {X.numblocks[0]} partitions on {args.workers} workers")
    print(f"  dask-glm ({peer}) {peer_seconds:.2f} s, symglm {seconds:.2f} s (error {miss:.0e})")
    print(f"  {peer_seconds / seconds:.1f}x, target {TARGET}x")
    print(f"  {len(passes)} passes, with the client's work after each: {', '.join(f'{s:.2f}' for s in passes)} s")
    per_million = statistics.median(passes[2:]) * args.workers / args.rows * 1e6
    print(f"  a Newton pass takes {per_million:.3f} s for a million rows on one worker")
    print(f"  estimate for 1e9 rows on 100 workers, if it scales evenly: {len(passes) * per_million * 10:.0f} s")
    return miss <= ACCURACY and peer_seconds / seconds >= TARGET


if __name__ == "__main__":
    sys.exit(not main())
