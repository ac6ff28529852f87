"""Prints the tables of docs/reference/benchmarks.md. Every output is checked before its figures count.

Exits with 1 if a limit is missed. Where the trained models are absent, seeded ones of the same architectures stand in.
"""

import argparse
import csv
import functools
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import chart
import manual
import numpy as np
import onnx
import peer
import product
from manual import Table
from networks import KINDS, ordinary_cnn, small_transformer
from onnx import numpy_helper
from product import CORPUS, ROOT, Array, Report
from stand_ins import write_stand_ins

MOST_CODE_BYTES = {"speed": 80 * 1024, "ram": 80 * 1024, "size": 20 * 1024}
# By precision: the largest error as a share of the output's peak.
TOLERANCES = {"fixed": 1e-4, "q16": 1e-3, "f32": 1e-4, "int8": 0.05}
# By precision and ISA: the most instructions for a multiply-accumulate of an ordinary CNN.
ORDINARY_LIMITS = {
    ("fixed", "rv32imac"): 3.9,
    ("q16", "rv32imac"): 3.4,
    ("f32", "rv32imafc"): 1.9,
    ("int8", "rv32imc"): 3.2,
    ("f32", "rv64gcv"): 0.40,
}
# The kernels of integers choose among more techniques, so they are tried on more networks.
ORDINARY_SEEDS = {"fixed": 50, "q16": 50, "int8": 50, "f32": 8}
# By the number of harts: how many times less the busiest must do than one alone.
LEAST_SPEEDUPS = {2: 1.8, 4: 3.2}
FORMATS = {"fixed": "rv32imac", "q16": "rv32imac", "f32": "rv32imafc"}
# By model: the most instructions of `fixed`, as a multiple of q16's. Its RAM has one limit for all.
MOST_TIMES_Q16 = {
    "kws_f32": 1.15,
    "ic_f32": 1.15,
    "vww_f32": 1.15,
    "ad_f32": 1.15,
    "go1_policy": 1.3,
    "dtln_lstm": 1.3,
    "ppocr_cls": 1.3,
}
MOST_TIMES_Q16_RAM = 1.1
SHAPES = {"ppocr_cls": ["--shape", "x=1x3x48x192"]}
TIMED_MODELS = ("kws_f32", "ic_f32", "vww_f32", "ad_f32", "mnist_f32", "mnist_dynamo", "go1_policy")
FLOAT_RACES = ("kws_f32", "ic_f32", "vww_f32", "ad_f32", "dtln_lstm", "silero_vad", "go1_policy", "transformer")
INT8_RACES = ("kws_int8", "ic_int8", "vww_int8", "ad_int8")
# By model and board: muRISCV-NN's instructions and stalls, at one cycle for each instruction.
PEER_CYCLES = {
    ("kws_int8", "pico2"): 14_601_266,
    ("ic_int8", "pico2"): 72_054_790,
    ("vww_int8", "pico2"): 45_713_647,
    ("ad_int8", "pico2"): 5_133_009,
    ("kws_int8", "esp32c3"): 14_334_094,
    ("ic_int8", "esp32c3"): 66_899_377,
    ("vww_int8", "esp32c3"): 44_605_015,
    ("ad_int8", "esp32c3"): 3_903_324,
}
MODELS = CORPUS if CORPUS.is_dir() else ROOT / "build/stand-ins"
PAGES = (ROOT / "README.md", ROOT / "docs/reference/benchmarks.md")
CHART = ROOT / "docs/benchmark.svg"

Item = TypeVar("Item")
Result = TypeVar("Result")
Target = dict[str, str]


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The work is in other processes, so threads are enough."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield from pool.map(function, items)


def at_hand(names: Iterable[str]) -> list[str]:
    """Only MLPerf Tiny's models have stand-ins. The transformer is always seeded."""
    return [name for name in names if name == "transformer" or (MODELS / name).is_dir()]


def verified(model: str, *options: object) -> Report:
    report: Report = product.report("verify", MODELS / model, *options)["data_sets"][0]
    return report


def target_rows() -> list[Target]:
    with (ROOT / "benchmarks/targets.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    # The smallest code must be no slower and no larger in RAM than the peer.
    return rows + [
        row | {"group": "size", "optimize": "size", "max_instructions": row["peer_instructions"]}
        for row in rows
        if row["group"] == "int8"
    ]


@functools.cache
def cost_of(model: str, precision: str, march: str, optimize: str) -> dict[str, int]:
    options = ["--precision", precision, "--march", march, "--optimize", optimize]
    report = verified(model, *options) | product.compile_report(
        MODELS / model / "model.onnx", *options, *SHAPES.get(model, [])
    )
    figures = {name: report[name] for name in ("instructions", "estimated_cycles", "code_bytes")}
    return figures | {"ram": report["arena_bytes"] + report["stack_bytes"]}


def cost_of_target(row: Target) -> dict[str, int]:
    return cost_of(row["model"], row["precision"], row["march"], row["optimize"])


def targets() -> Table:
    compared = ["Instructions", "Peer", "Peer / ours", "RAM", "Peer", "Peer / ours"]
    yield ["Group", "Model", "Format", "ISA", "Estimated cycles", *compared, "Code"], True
    rows = target_rows()
    for row, cost in zip(rows, in_parallel(cost_of_target, rows), strict=True):
        cells = [row["group"], row["model"], row["precision"], row["march"], f"{cost['estimated_cycles']:,}"]
        holds = cost["code_bytes"] <= MOST_CODE_BYTES[row["optimize"]]
        for figure in ("instructions", "ram"):
            ours, theirs = cost[figure], int(row[f"peer_{figure}"])
            cells += [f"{ours:,}", f"{theirs:,}", f"{theirs / ours:.2f}"]
            holds &= ours <= int(row[f"max_{figure}"])
        yield [*cells, f"{cost['code_bytes']:,}"], holds


def fixed_beside_q16() -> Table:
    yield ["Model", "Instructions", "In q16", "Ratio", "RAM", "In q16", "Ratio", "Code", "In q16"], True
    for name in at_hand(MOST_TIMES_Q16):
        fixed, q16 = (cost_of(name, precision, "rv32imac", "speed") for precision in ("fixed", "q16"))
        cells, holds = [name], True
        for figure, limit in (("instructions", MOST_TIMES_Q16[name]), ("ram", MOST_TIMES_Q16_RAM)):
            cells += [f"{fixed[figure]:,}", f"{q16[figure]:,}", f"{fixed[figure] / q16[figure]:.2f}"]
            holds &= fixed[figure] <= limit * q16[figure]
        yield [*cells, f"{fixed['code_bytes']:,}", f"{q16['code_bytes']:,}"], holds


@functools.cache
def time_on(board: str, model: str, *options: str) -> Report:
    verified(model, "--board", board, *options)
    return product.compile_report(MODELS / model / "model.onnx", "--board", board, *options)


def chips() -> Table:
    yield ["Model", "Board", "Milliseconds", "Stalls", "RAM", "Peer's milliseconds", "With 300K of RAM"], True
    for board in ("pico2", "esp32c3"):
        for model in (*INT8_RACES, "kws_f32", "ic_f32", "vww_f32"):
            report, roomy = time_on(board, model), time_on(board, model, "--max-ram=300K")
            theirs = PEER_CYCLES.get((model, board))
            cells = [model, board, f"{report['estimated_milliseconds']:.1f}"]
            cells += [f"{report['estimated_stall_cycles'] / report['estimated_cycles']:.0%}"]
            cells += [f"{report['arena_bytes'] + report['stack_bytes']:,}"]
            cells += [f"{1000 * theirs / report['clock_hz']:.1f}" if theirs else ""]
            yield [*cells, f"{roomy['estimated_milliseconds']:.1f}"], True


def headline() -> Table:
    """The README's few rows of the tables above."""
    yield ["Model", "Milliseconds", "muRISCV-NN", "RAM, bytes", "muRISCV-NN"], True
    peer_ram = {row["model"]: int(row["peer_ram"]) for row in target_rows() if row["group"] == "int8"}
    labels = ("Keyword spotting", "Image classification", "Visual wake words", "Anomaly detection")
    for model, label in zip(INT8_RACES, labels, strict=True):
        report = time_on("pico2", model)
        times = (report["estimated_milliseconds"], 1000 * PEER_CYCLES[model, "pico2"] / report["clock_hz"])
        sizes = (report["arena_bytes"] + report["stack_bytes"], peer_ram[model])
        yield [label, *(f"{each:.0f}" for each in times), *(f"{size:,}" for size in sizes)], True


@dataclass
class Race:
    macs: int
    # By ISA. The peer has no entry for a model that it refuses.
    ours: dict[str, Report]
    theirs: dict[str, int]
    outputs_are_right: bool


def model_and_feeds(name: str) -> tuple[onnx.ModelProto, dict[str, Array]]:
    if name == "transformer":
        model, shape = small_transformer()
        return model, {"x": np.random.default_rng(0).normal(size=shape).astype(np.float32)}
    model = onnx.load(MODELS / name / "model.onnx")
    return model, {
        port.name: numpy_helper.to_array(onnx.load_tensor(MODELS / name / f"test_data_set_0/input_{index}.pb"))
        for index, port in enumerate(product.reference_session(model).get_inputs())
    }


@functools.cache
def race(name: str) -> Race:
    """Both compilers get the same file and the same inputs."""
    model, feeds = model_and_feeds(name)
    expected = product.reference(model, feeds)
    model = peer.with_static_shapes(model, feeds)
    feeds = {port.name: feeds[port.name] for port in model.graph.input}
    ours = {march: product.run(model, feeds, "--march", march) for march in peer.CPUS}
    try:
        theirs = peer.run(model, feeds)
    except peer.Refused as refusal:
        print(f"{peer.NAME} refuses {name}. {refusal}", file=sys.stderr)
        theirs = {}
    outputs = [run.outputs for run in ours.values()] + [run.outputs for run in theirs.values()]
    error = max(product.error_over_peak(*pair) for each in outputs for pair in zip(each, expected, strict=True))
    right = error <= TOLERANCES["int8" if name in INT8_RACES else "f32"]
    if not right:
        print(f"an output of {name} is off by {error:.1e} of its peak", file=sys.stderr)
    reports = {march: run.report for march, run in ours.items()}
    counts = {march: run.instructions for march, run in theirs.items()}
    return Race(product.compile_report(model)["macs"], reports, counts, right)


def live_peer() -> Table:
    yield ["Model", "ISA", "Estimated cycles", "Instructions", "Peer", "Peer / ours"], True
    names = at_hand(FLOAT_RACES + INT8_RACES)
    for name, result in zip(names, in_parallel(race, names), strict=True):
        for march, report in result.ours.items():
            ours, theirs = report["instructions"], result.theirs.get(march)
            compared = ["refused", ""] if theirs is None else [f"{theirs:,}", f"{theirs / ours:.2f}"]
            holds = result.outputs_are_right and (theirs is None or ours < theirs)
            yield [name, march, f"{report['estimated_cycles']:,}", f"{ours:,}", *compared], holds


def peer_chart() -> str:
    def bars(result: Race, march: str) -> tuple[float, float | None]:
        theirs = result.theirs.get(march)
        return result.ours[march]["instructions"] / result.macs, None if theirs is None else theirs / result.macs

    titles = {"rv64gc": "Scalar (rv64gc)", "rv64gcv": "Vectors (rv64gcv, VLEN 128)"}
    panels = {title: {name: bars(race(name), march) for name in FLOAT_RACES} for march, title in titles.items()}
    return chart.draw(panels, f"{peer.NAME} with clang -O3 -ffast-math")


def harts() -> Table:
    yield (
        ["Model", "Harts", "Estimated cycles", "Instructions of the busiest", "One hart / busiest", "Arena", "Code"],
        True,
    )
    for model in ("ic_f32", "vww_f32"):
        reports = {count: verified(model, "--march", "rv32imafc", "--harts", count) for count in (1, *LEAST_SPEEDUPS)}
        for count, report in reports.items():
            busiest = max(report["hart_instructions"])
            speedup = reports[1]["instructions"] / busiest
            cells = [model, str(count), f"{report['estimated_cycles']:,}", f"{busiest:,}", f"{speedup:.2f}"]
            sizes = product.compile_report(MODELS / model / "model.onnx", "--march", "rv32imafc", "--harts", count)
            cells += [f"{sizes['arena_bytes']:,}", f"{sizes['code_bytes']:,}"]
            yield cells, speedup >= LEAST_SPEEDUPS.get(count, 1)


def cost_of_ordinary(kind: str, precision: str, march: str, seed: int) -> tuple[float, bool]:
    """The instructions for each multiply-accumulate, and whether they and the output keep their limits."""
    model, shape = ordinary_cnn(kind, seed)
    first, *others = np.random.default_rng(seed).normal(size=(9, *shape)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/calibration.npy", others)
        calibration = ["--calibrate", f"{folder}/calibration.npy"] if precision == "int8" else []
        result = product.run(model, {"x": first}, "--precision", precision, "--march", march, *calibration)
    error = product.error_over_peak(result.outputs[0], product.reference(model, {"x": first})[0])
    cost = result.report["instructions"] / product.compile_report(model)["macs"]
    return cost, error <= TOLERANCES[precision] and cost <= ORDINARY_LIMITS[precision, march]


def ordinary() -> Table:
    yield ["Kind", *(f"{precision} on {march}" for precision, march in ORDINARY_LIMITS)], True
    for kind in KINDS:
        columns = [
            list(
                in_parallel(
                    functools.partial(cost_of_ordinary, kind, precision, march), range(ORDINARY_SEEDS[precision])
                )
            )
            for precision, march in ORDINARY_LIMITS
        ]
        cells = [f"{min(column)[0]:.2f} to {max(column)[0]:.2f}" for column in columns]
        yield [kind, *cells], all(holds for column in columns for _, holds in column)


def models() -> Table:
    yield ["Model", *(f"Error in {precision}" for precision in FORMATS), "Seconds to compile"], True
    for name in at_hand(TIMED_MODELS):
        cells, holds, slowest = [name], True, 0.0
        for precision, march in FORMATS.items():
            outputs = verified(name, "--march", march, "--precision", precision)["outputs"]
            error = max(output["max_error"] / output["peak"] for output in outputs)
            cells.append(f"{error:.0e}")
            holds &= error <= TOLERANCES[precision]
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                options = ["--march", march, "--precision", precision, "-o", Path(folder) / "m.elf"]
                product.report("compile", MODELS / name / "model.onnx", *options)
                slowest = max(slowest, time.perf_counter() - start)
        yield [*cells, f"{slowest:.2f}"], holds and slowest < 2


TABLES: dict[str, Callable[[], Table]] = {
    "targets": targets,
    "fixed": fixed_beside_q16,
    "chips": chips,
    "headline": headline,
    "peer": live_peer,
    "harts": harts,
    "ordinary": ordinary,
    "models": models,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TABLES, nargs="+", default=list(TABLES), help="print just these tables")
    parser.add_argument("--write", action="store_true", help="put the tables, and the chart, into the manual")
    arguments = parser.parse_args()
    if MODELS != CORPUS:
        if arguments.write:
            parser.exit(
                1, f"{CORPUS} is missing, and the manual's tables are of the trained models; set ONNX2RV_SHARED\n"
            )
        print(f"{CORPUS} is missing, so seeded models stand in for MLPerf Tiny's, and the others are left out.")
        shutil.rmtree(MODELS, ignore_errors=True)
        write_stand_ins(MODELS)
    all_hold = True
    for name in arguments.only:
        lines, holds = manual.show(name, TABLES[name]())
        all_hold &= holds
        if arguments.write:
            manual.rewrite(PAGES, name, lines)
        if arguments.write and name == "peer":
            CHART.write_text(peer_chart())
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
