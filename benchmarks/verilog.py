"""Builds a simulator from each core's Verilog with Verilator, and runs a compiled model on it."""

import hashlib
import importlib
import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from product import ROOT

SOURCES = Path(__file__).resolve().with_name("cores")
SIMULATORS = ROOT / "build/cores"
MARCH = "rv32imc"
VERILATOR = [
    *("verilator", "--cc", "--exe", "--build", "--top-module", "wrapper", "-o", "simulator", f"-I{SOURCES}"),
    *("-O3", "--x-assign", "fast", "--x-initial", "fast", "--no-timing", "-MAKEFLAGS", "OPT_FAST=-O2"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),
]
IBEX_CELLS = "vendor/lowrisc_ip/ip/prim/rtl"
# By core: what Verilator needs beside the wrapper. The paths start at the folder of the core's package.
CORES = {
    "cv32e40p": [
        *(f"rtl/include/cv32e40p_{name}.sv" for name in ("apu_core_pkg", "fpu_pkg", "pkg")),
        *("rtl/cv32e40p_register_file_ff.sv", "-y", "rtl", "-Wno-BLKANDNBLK"),
    ],
    "ibex": [
        *(f"{IBEX_CELLS}/prim_{name}_pkg.sv" for name in ("cipher", "secded", "util")),
        *("rtl/ibex_pkg.sv", "-y", "rtl", "-y", IBEX_CELLS, "-Ivendor/lowrisc_ip/dv/sv/dv_utils", "-DSYNTHESIS"),
    ],
    "vexriscv": ["VexRiscv_IMAC.v"],
}


class Failed(Exception):
    """A tool ended with an error, whose last lines this holds."""


@dataclass
class Run:
    output: bytes
    status: int
    cycles: int
    # The lines that the caches fetched, of code, of constants and of RAM.
    misses: list[int]


def tool(folder: Path, *command: object) -> str:
    result = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if result.returncode != 0:
        raise Failed(f"{command[0]}: {(result.stdout + result.stderr).strip()[-2000:]}")
    return result.stdout


def package_of(core: str) -> ModuleType:
    return importlib.import_module(f"pythondata_cpu_{core}")


def build_simulator(core: str) -> Path:
    """An earlier build serves for as long as nothing that went into it has changed."""
    package, folder = package_of(core), SIMULATORS / core
    own = [SOURCES / f"{core}.sv", SOURCES / "harness.cpp"]
    command = [*VERILATOR, "--Mdir", folder, *CORES[core], *own]
    texts = [file.read_text() for file in [*own, SOURCES / "devices.h", *sorted(SOURCES.glob("*.svh"))]]
    ingredients = [tool(ROOT, "verilator", "--version"), package.version_str, command, texts]
    stamp = folder / hashlib.sha256(repr(ingredients).encode()).hexdigest()
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        tool(Path(package.data_location), *command)
        stamp.touch()
    return folder / "simulator"


def run(simulator: Path, library: Path, given: bytes, most_cycles: int) -> Run:
    """`library` is the folder of net.h and libnet.a, and the program is built there too."""
    (library / "input.inc").write_text(",".join(map(str, given)))
    # With the older specification CSRs need no Zicsr, and GCC then finds its libraries for the ISA.
    flags = [f"-march={MARCH}", "-mabi=ilp32", "-misa-spec=2.2", "-O2", "--specs=picolibc.specs", "-nostartfiles"]
    files = ["-I.", "-T", SOURCES / "link.ld", SOURCES / "program.c", "libnet.a"]
    tool(library, "riscv64-unknown-elf-gcc", *flags, *files, "-o", "program.elf")
    tool(library, "riscv64-unknown-elf-objcopy", "-O", "binary", "program.elf", "program.bin")
    counts = json.loads(tool(library, simulator, "program.bin", "output.bin", most_cycles))
    return Run((library / "output.bin").read_bytes(), **counts)
