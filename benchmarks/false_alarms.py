"""Run `symglm.check` on every generated module with many seeds, and list every failure.

python benchmarks/false_alarms.py [--seeds 20] [module ...]
"""

import argparse
import sys
import time
from pathlib import Path

import symglm.generated

import symglm

FOLDER = Path(symglm.generated.__file__).parent


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modules", nargs="*", default=sorted(path.stem for path in FOLDER.glob("[!_]*.py")))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    runs = alarms = 0
    for name in arguments.modules:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            result = symglm.check(FOLDER / f"{name}.py", seed=seed, shrink=False)
            runs, alarms = runs + 1, alarms + (not result.ok)
            for prop, check in result.checks.items():
                if check.status == "failed":
                    print(f"{name}, seed {seed}, {prop}: {check.detail} {check.example}", flush=True)
    print(f"{alarms} of {runs} runs failed ({time.process_time():.0f} CPU s)")
    return not alarms


if __name__ == "__main__":
    sys.exit(not main())
