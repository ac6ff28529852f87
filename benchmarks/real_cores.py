"""Runs models on the Verilog of real cores, checks their outputs, and compares their cycles with our two estimates.

Exits with 1 if an output is wrong, or if an estimate is off by more than 10%.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import manual
import onnx
import product
import verilog
from benchmark import TOLERANCES, in_parallel
from onnx import numpy_helper
from product import CORPUS, ROOT, Array

# By model: the precision that it gets by default on a core without an FPU.
MODELS = {"kws_int8": "int8", "ic_int8": "int8", "vww_int8": "int8", "ad_int8": "int8", "kws_f32": "fixed"}
MOST_ERROR = 0.10
# A program that takes this many times its estimate has hung.
MOST_TIMES_ESTIMATE = 4
# VexRiscv's two caches stall it, although the memory behind them never waits. The cycles are what a loop that always
# misses loses on its Verilog for each line.
VEXRISCV_DATA = {"cache_size": "4K", "cache_ways": 1, "line_size": 32, "line_cycles": 13}
VEXRISCV_CODE = VEXRISCV_DATA | {"line_cycles": 11}
FLASH_WAITS = {"vexriscv": {"waits": VEXRISCV_DATA, "code_waits": VEXRISCV_CODE}}
RAM_WAITS = {"vexriscv": {"waits": VEXRISCV_DATA}}


class Wrong(Exception):
    """A core's result is not the one expected."""


def board_of(core: str) -> dict[str, Any]:
    """The memories are those of cores/link.ld. `run` wants a board's five functions, but never calls these."""
    return {
        "format_version": 1,
        "name": core,
        "march": verilog.MARCH,
        "core": core,
        "flash": {"origin": 0, "size": "1M", **FLASH_WAITS.get(core, {})},
        "ram": {"origin": "1M", "size": "1M", **RAM_WAITS.get(core, {})},
        "clock_hz": 100_000_000,
        "sources": [str(ROOT / "examples/own_board/board.c")],
    }


def tensor(model: str, name: str) -> Array:
    return numpy_helper.to_array(onnx.load_tensor(CORPUS / model / "test_data_set_0" / f"{name}.pb"))


def check(model: str, core: str, measured: verilog.Run, emulated: Array) -> None:
    if measured.status != 0:
        raise Wrong(f"{model} on {core} ended with status {measured.status}")
    if measured.output != emulated.tobytes():
        raise Wrong(f"{model} on {core} gives another output than in QEMU")
    # The core's output has just proved to be the same bytes.
    error = product.error_over_peak(emulated, tensor(model, "output_0"))
    if not error <= TOLERANCES[MODELS[model]]:
        raise Wrong(f"{model} on {core} misses the expected output by {error:.1e} of its peak")


def measure(model: str, core: str, simulator: Path) -> tuple[list[str], bool]:
    file, given = CORPUS / model / "model.onnx", tensor(model, "input_0")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        board = folder / "board.json"
        board.write_text(json.dumps(board_of(core)))
        compiled = product.report("compile", file, "--board", board, "--emit", "lib", "-o", folder)
        # A firmware would copy weights to its spare RAM, and QEMU would then run other code than the library's.
        ram = compiled["arena_bytes"] + compiled["stack_bytes"]
        emulated = product.run(file, {compiled["inputs"][0]["name"]: given}, "--board", board, "--max-ram", ram)
        estimates = [emulated.report["estimated_cycles"], compiled["estimated_cycles"]]
        measured = verilog.run(simulator, folder, given.tobytes(), MOST_TIMES_ESTIMATE * estimates[0])
    check(model, core, measured, emulated.outputs[0])

    cells = [core, model, f"{emulated.report['instructions']:,}", f"{measured.cycles:,}"]
    errors = [estimate / measured.cycles - 1 for estimate in estimates]
    for estimate, error in zip(estimates, errors, strict=True):
        cells += [f"{estimate:,}", f"{error:+.1%}"]
    cells.append(" / ".join(f"{count:,}" for count in measured.misses) if any(measured.misses) else "no cache")
    return cells, all(abs(error) <= MOST_ERROR for error in errors)


def comparison(cores: Sequence[str], models: Sequence[str]) -> manual.Table:
    estimates = ["Estimate of `run`", "Error", "Estimate of `compile`", "Error"]
    yield ["Core", "Model", "Instructions", "Measured cycles", *estimates, "Misses: code / constants / RAM"], True
    simulators = dict(zip(cores, in_parallel(verilog.build_simulator, cores), strict=True))
    rows = [(model, core, simulators[core]) for core in cores for model in models]
    yield from in_parallel(lambda row: measure(*row), rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", nargs="+", choices=verilog.CORES, help="simulate only these cores")
    parser.add_argument("--models", nargs="+", choices=MODELS, help="run only these models")
    parser.add_argument("--write", action="store_true", help="put the table into the manual")
    arguments = parser.parse_args()
    if arguments.write and (arguments.cores or arguments.models):
        parser.error("--write needs the whole table, so leave out --cores and --models")
    if not CORPUS.is_dir():
        parser.exit(1, f"{CORPUS} is missing: set ONNX2RV_SHARED\n")

    cores = [core for core in verilog.CORES if core in (arguments.cores or verilog.CORES)]
    try:
        lines, holds = manual.show("cores", comparison(cores, arguments.models or list(MODELS)))
    except (Wrong, verilog.Failed, product.Refused) as problem:
        parser.exit(1, f"{problem}\n")
    if arguments.write:
        manual.rewrite([ROOT / "docs/reference/benchmarks.md"], "cores", lines)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
