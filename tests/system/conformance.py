"""Runs ONNX's backend suite as RISC-V code, and prints the cases that do not pass."""

import argparse
import os
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from onnx_suite import TARGETS, all_cases, passing_cases, run_case
from operator_table import FORMATS, write_results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names of the cases")
    parser.add_argument("--target", choices=TARGETS, action="append", help="default: f32, fixed and q16")
    parser.add_argument(
        "--vlen",
        type=int,
        choices=[128, 256, 512, 1024],
        help="run the listed passing cases with vectors on, in registers of this many bits; each must pass",
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--write", action="store_true", help="renew docs/reference/operators.md and the passing cases")
    arguments = parser.parse_args()
    if arguments.write and (arguments.pattern or arguments.target or arguments.vlen):
        parser.error("--write needs all the cases, without vectors")
    named = [case for case in all_cases() if re.search(arguments.pattern, case)]
    passing = passing_cases()
    failed, results = False, {}
    for target in arguments.target or FORMATS:
        listed = target.removesuffix("-rv32")
        cases = [case for case in named if not arguments.vlen or listed in passing.get(case, [])]
        with ThreadPoolExecutor(arguments.jobs) as pool:
            outcomes = dict(
                zip(cases, pool.map(partial(run_case, target=target, vlen=arguments.vlen), cases), strict=True)
            )
        results[target] = outcomes
        for case, outcome in outcomes.items():
            if outcome.verdict != "passed":
                print(f"{target} {outcome.verdict} {case}: {' '.join(outcome.detail.split())[:200]}")
        verdicts = Counter(outcome.verdict for outcome in outcomes.values())
        print(f"{target}: {dict(verdicts)}")
        failed |= verdicts["passed"] < len(cases) if arguments.vlen else verdicts["wrong"] + verdicts["crashed"] > 0
    if arguments.write:
        write_results(results)

    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
