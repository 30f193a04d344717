"""Fit a file larger than memory, and report the peak memory, the passes and the agreement with a fit in memory.

python benchmarks/streaming.py [--rows 100000000] [--format parquet|csv] [--folder DIR]

The table (a Poisson count, four numeric columns, two factors and an exposure) takes about 0.9 GB on disk per 100
million rows as Parquet and 4.3 GB as CSV. Each fit runs in a fresh process, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FORMULA = "claims ~ x0 + x1 + x2 + scale(x3) + region + product + offset(log(exposure))"
FACTORS = {"region": 20, "product": 6}
ROWS_PER_WRITE = 1_000_000
MOST_BYTES, MOST_PASSES, AGREEMENT = 1e9, 8, 1e-8


@dataclass(frozen=True)
class Run:
    coef: np.ndarray
    se: np.ndarray
    fit_seconds: float
    fit_passes: int
    seconds: float
    passes: int
    peak_bytes: int


def write(path: Path, n_rows: int) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    rng, writer = np.random.default_rng(0), None
    for start in range(0, n_rows, ROWS_PER_WRITE):
        n = min(ROWS_PER_WRITE, n_rows - start)
        X, exposure = rng.standard_normal((4, n)).round(3), rng.uniform(0.1, 1, n).round(2)
        columns = {f"x{j}": x for j, x in enumerate(X)}
        z = np.array([0.3, -0.2, 0.1, 0.05]) @ X - 1
        for name, count in FACTORS.items():
            codes = rng.integers(count, size=n)
            columns[name] = pa.array([f"{name[0]}{level}" for level in range(count)]).take(codes)
            z += np.linspace(-0.3, 0.3, count)[codes]
        table = pa.table(columns | {"exposure": exposure, "claims": rng.poisson(exposure * np.exp(z))})
        writer = writer or (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(path, table.schema)
        writer.write_table(table)
    if writer:
        writer.close()


def fit(path: Path, stream: bool) -> Run:
    import symglm

    start = time.perf_counter()
    model = symglm.glm(FORMULA, path, "poisson", read_options={"stream": stream})
    design = model.estimate.design
    fitted = time.perf_counter() - start, getattr(design, "passes", 1)
    model.summary()
    summarised = time.perf_counter() - start, getattr(design, "passes", 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(model.coef, model.se, *fitted, *summarised, peak)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--compared-rows", type=int, default=2_000_000, help="a size that also fits in memory")
    parser.add_argument("--format", choices=("parquet", "csv"), default="parquet")
    parser.add_argument("--folder", help="where to write the files, which are removed afterwards")
    args = parser.parse_args()
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory(dir=args.folder) as folder:
        path = Path(folder, f"claims.{args.format}")
        fresh.submit(write, path, args.compared_rows).result()
        streamed, whole = (fresh.submit(fit, path, stream).result() for stream in (True, False))
        gap = max(np.abs(streamed.coef - whole.coef).max(), np.abs(streamed.se / whole.se - 1).max())
        print(f"{args.compared_rows:,} rows, streamed against in memory: coefficients and errors differ by {gap:.1e}")
        fresh.submit(write, path, args.rows).result()
        run = fresh.submit(fit, path, True).result()
        print(f"{args.rows:,} rows, {path.stat().st_size / 1e9:.2f} GB of {args.format}, {len(run.coef)} coefficients")
    print(f"  fit           {run.fit_seconds:7.1f} s  {run.fit_passes} passes")
    print(f"  with summary  {run.seconds:7.1f} s  {run.passes} passes")
    print(f"  peak memory   {run.peak_bytes / 1e6:7.0f} MB")
    return gap <= AGREEMENT and run.passes <= MOST_PASSES and run.peak_bytes < MOST_BYTES


if __name__ == "__main__":
    sys.exit(not main())
