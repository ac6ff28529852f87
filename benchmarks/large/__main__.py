"""Builds, compiles, runs and checks full-size networks, and prints the tables of docs/reference/benchmarks.md.

Exits with 1 if a limit is missed or a measurement fails. Models and results stay in the cache, and the tables
hold the latest result of each measurement, so several calls with --only add up to a whole one.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import manual
import product

from large.measuring import MEASUREMENTS
from large.tables import TABLES

PAGE = product.ROOT / "docs/reference/benchmarks.md"


def measure(name: str, cache: Path) -> bool:
    print(f"Measuring {name}", file=sys.stderr)
    result = cache / f"{name}.json"
    result.unlink(missing_ok=True)
    try:
        result.write_text(json.dumps(MEASUREMENTS[name](cache=cache)))
    except (product.Refused, subprocess.CalledProcessError) as error:
        print(f"{name} FAILED: {error}", file=sys.stderr)
    return result.is_file()


def main() -> int:
    parser = argparse.ArgumentParser("scripts/large-models", description=__doc__)
    parser.add_argument("--cache", type=Path, default=product.ROOT / "build/large-models", help="needs about 10 GB")
    choices = f"measure just these, or with no name nothing: {', '.join(MEASUREMENTS)}"
    parser.add_argument("--only", nargs="*", action="extend", choices=MEASUREMENTS, metavar="NAME", help=choices)
    parser.add_argument("--write", action="store_true", help="put the tables into the manual")
    arguments = parser.parse_args()
    cache = arguments.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)

    passed = all([measure(name, cache) for name in (MEASUREMENTS if arguments.only is None else arguments.only)])
    stored = {name: cache / f"{name}.json" for name in MEASUREMENTS}
    results = {name: json.loads(path.read_text()) for name, path in stored.items() if path.is_file()}
    for name, table in TABLES.items():
        lines, holds = manual.show(name, table(results))
        passed &= holds
        if arguments.write:
            manual.rewrite([PAGE], name, lines)
    if missing := [name for name in MEASUREMENTS if name not in results]:
        print(f"\nNot measured: {', '.join(missing)}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
