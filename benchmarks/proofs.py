"""How much of each density in densities.toml `verify()` proves, and in what CPU time. Name some to run only those."""

import statistics
import sys
import time
import tomllib
from collections import Counter
from pathlib import Path

import symglm

IDENTITIES = ("normalization", "mean", "variance")


def main(chosen: list[str]) -> None:
    """Print a line for each family that is not proved in full, and then the totals."""
    densities = tomllib.loads(Path(__file__).with_name("densities.toml").read_text(encoding="utf-8"))
    counts: Counter[str] = Counter()
    seconds = []
    for name in chosen or densities:
        family = symglm.derive(**densities[name])
        start = time.process_time()
        report = family.verify()
        seconds.append(time.process_time() - start)
        counts.update(report.checks[identity].status for identity in IDENTITIES)
        if weaker := {key: check.status for key, check in report.checks.items() if check.status != "proved"}:
            print(f"{name:24} {seconds[-1]:5.2f} s  {weaker}", flush=True)
    print(f"{len(seconds)} families, {counts.total()} identities: {dict(counts)}")
    print(f"CPU time of verify(): median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
