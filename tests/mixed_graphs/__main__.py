"""Tries a range of seeds, prints each that is not ok, and fails on a wrong answer, a crash or a hang."""

import argparse
import collections
import functools
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .graphs import make_graph
from .kinds import KINDS, kind_of
from .modes import mode_for
from .trials import Verdict, compile_only, run_and_compare, try_graph


def absolute_path(text):
    return Path(text).resolve()


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/mixed-graphs", description=__doc__, allow_abbrev=False)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, help="the last seed")
    parser.add_argument("--keep", type=absolute_path, metavar="DIR", help="write each graph that is not ok there")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N", help="try so many graphs at once")
    parser.add_argument("--kind", choices=[kind.name for kind in KINDS], help="skip the seeds of other kinds")
    parser.add_argument("--sanitize", action="store_true", help="only compile, under AddressSanitizer and UBSan")
    parser.add_argument("--program", type=absolute_path, required=True, metavar="PATH", help="use this; build nothing")
    return parser.parse_args()


def try_seed(arguments, seed):
    graph = make_graph(seed)
    mode = mode_for(graph)
    outcome = try_graph(arguments.program, graph, mode, compile_only if arguments.sanitize else run_and_compare)
    options = " ".join(mode.options + graph.options)
    if arguments.keep and outcome.verdict != Verdict.OK:
        folder = arguments.keep / f"seed_{seed}"
        graph.save(folder)
        (folder / "options").write_text(options + "\n")
    return outcome.verdict, f"{seed} {graph.kind.name} {outcome.verdict.value} [{options}] {outcome.reason}"


def main():
    arguments = parse_arguments()
    seeds = range(arguments.first, arguments.last + 1)
    seeds = [seed for seed in seeds if arguments.kind in (None, kind_of(seed).name)]
    if not seeds:
        sys.exit("error: the range holds no seed to try")
    counts = collections.Counter()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for verdict, line in pool.map(functools.partial(try_seed, arguments), seeds):
            counts[verdict] += 1
            if verdict != Verdict.OK:
                print(line, flush=True)
    print(", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict))
    return 1 if any(verdict.is_fault for verdict in counts) else 0


if __name__ == "__main__":
    sys.exit(main())
