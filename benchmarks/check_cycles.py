"""Compares the model of a pipeline with llvm-mca's, on the hottest loop of some vector builds.

Exits with 1 if the two differ by more than a factor of two, which the cores' differences would not explain.
"""

import argparse
import csv
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import manual
import product
from product import CORPUS, ROOT

# An in-order core with vectors that LLVM describes. real_cores.py checks scalar code.
CORE, MARCH = "sifive-x280", "rv64gcv"
BUILDS = [(f"{task}_{precision}", precision) for precision in ("f32", "int8") for task in ("kws", "ic", "ad")]
FEATURES = "--mattr=+m,+a,+f,+d,+c"
TURNS = 100
TAKEN_BRANCH_CYCLES = 2


def output_of(*command: object, given: str = "") -> str:
    return subprocess.run(list(map(str, command)), input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def hottest_loop(elf: Path) -> tuple[range, int, float]:
    """Its addresses, the cycles of one turn, and its share of the run's. QEMU may have cut it into several blocks."""
    table = output_of(product.PROGRAM.with_name("hot_blocks"), elf).splitlines()
    edges = [{name: int(value) for name, value in row.items()} for row in csv.DictReader(table, delimiter="\t")]
    edges.sort(key=lambda edge: edge["count"])
    # By block: the commonest edge on to the block that lies after it.
    ends = {edge["to"]: edge["to"] + edge["bytes"] for edge in edges}
    onwards = {edge["from"]: edge for edge in edges if ends.get(edge["from"]) == edge["to"]}
    loops = []
    for back in (edge for edge in edges if edge["to"] <= edge["from"]):
        turn = [back]
        while (last := turn[-1])["to"] < back["from"] and last["to"] in onwards:
            turn.append(onwards[last["to"]])
        if last["to"] == back["from"]:
            cycles = sum(edge["cycles"] for edge in turn)
            loops.append(
                (cycles * min(edge["count"] for edge in turn), cycles, range(back["to"], last["to"] + last["bytes"]))
            )
    total, cycles, addresses = max(loops, key=lambda loop: loop[0])
    return addresses, cycles, total / sum(edge["cycles"] * edge["count"] for edge in edges)


def loop_text(elf: Path, addresses: range) -> tuple[list[str], str]:
    """Its instructions, and a note for llvm-mca of the vector type that holds on entering it."""
    listing = output_of(
        "riscv64-unknown-elf-objdump", "-d", "--no-show-raw-insn", f"--stop-address={addresses.stop}", elf
    )
    lines, note = [], ""
    for address, instruction in re.findall(r"^ *([0-9a-f]+):\t(.*)", listing, re.MULTILINE):
        if int(address, 16) in addresses:
            lines.append(re.sub(r"[0-9a-f]+ <.*", "loop", instruction.split("#")[0]))
        elif setting := re.match(r"vseti?vli.*,(e\d+),(mf?\d)", instruction):
            note = f"# LLVM-MCA-RISCV-SEW {setting[1].upper()}\n# LLVM-MCA-RISCV-LMUL {setting[2].upper()}\n"
    return lines, note


def mca_cycles(text: str) -> float:
    options = ["--mtriple=riscv64", f"--mcpu={CORE}", FEATURES, f"--iterations={TURNS}"]
    return int(re.findall(r"Total Cycles: +(\d+)", output_of("llvm-mca-19", *options, given=text))[0]) / TURNS


def comparison() -> manual.Table:
    yield ["Model", "Format", "Share", "Instructions", "Our cycles", "llvm-mca's", "Ratio"], True
    for model, precision in BUILDS:
        with tempfile.TemporaryDirectory() as folder:
            elf = Path(folder) / "model.elf"
            product.report(
                "compile", CORPUS / model / "model.onnx", "--precision", precision, "--march", MARCH, "-o", elf
            )
            addresses, cycles, share = hottest_loop(elf)
            lines, note = loop_text(elf, addresses)
        ours = cycles - TAKEN_BRANCH_CYCLES  # which llvm-mca knows nothing of
        theirs = mca_cycles(note + "loop:\n" + "\n".join(lines) + "\n")
        figures = [f"{share:.0%}", str(len(lines)), str(ours), f"{theirs:.0f}", f"{theirs / ours:.2f}"]
        yield [model, precision, *figures], 0.5 <= theirs / ours <= 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="put the table into the manual")
    write = parser.parse_args().write
    if not CORPUS.is_dir():
        parser.exit(1, f"{CORPUS} is missing: set ONNX2RV_SHARED\n")
    lines, holds = manual.show("loops", comparison())
    if write:
        manual.rewrite([ROOT / "docs/reference/benchmarks.md"], "loops", lines)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
