"""`--mabi`: libraries and firmware for an ABI that is not the ISA's usual one."""

import subprocess

import numpy as np
import product
import pytest
from helpers import BARE_LINUX_PROGRAM, MODELS, assert_refused, floats, model_of, saved

DENSE = MODELS / "two_layer/model.onnx"
# For each ABI, an ISA for which the toolchain has libraries.
PLAIN = {
    "ilp32e": "rv32e",
    "ilp32": "rv32imac",
    "ilp32f": "rv32imafc",
    "ilp32d": "rv32imafdc",
    "lp64": "rv64imac",
    "lp64f": "rv64imafc",
    "lp64d": "rv64imafdc",
}
PAIRS = [
    ("rv32imafc", "ilp32"),
    ("rv32imafdc", "ilp32"),
    ("rv32imafdc", "ilp32f"),
    ("rv64imafdc", "lp64"),
    ("rv64imafdc", "lp64f"),
    ("rv64imafc", "lp64"),
]

# Floats, doubles and 64-bit integers all go to libm or libgcc and back, while other floats stay alive.
CALLS = model_of(
    """(float[2, 24] x) => (float[2, 24] y) {
    m = MatMul(x, w) l = Log(m) p = Pow(m, l) s = Add(p, m)
    d = Cast<to = 11>(x) dl = Log(d) dp = Pow(d, dl) ds = Add(dp, d) dm = Mul(ds, dl)
    big = Mul(s, thousand) n = Cast<to = 7>(big) back = Cast<to = 1>(n) small = Div(back, thousand)
    narrow = Cast<to = 1>(dm) y = Add(small, narrow) }""",
    w=np.abs(floats(24, 24, scale=0.2)),
    thousand=np.float32(1e6),
)
FEEDS = {"x": np.abs(floats(2, 24)) + np.float32(0.5)}

# Keeps twelve floats alive over the run, which the compiler does in fs0 to fs11 where the ABI preserves those.
CALLER = (
    BARE_LINUX_PROGRAM
    + r"""
#define EACH(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define SET(n) float kept##n = n + 0.5f; __asm__ volatile("" : "+f"(kept##n));
#define CHECK(n) __asm__ volatile("" : "+f"(kept##n)); status |= kept##n != n + 0.5f;
void _start(void) {
  net_reset(arena);
  call(63, 0, net_input_0(arena), NET_INPUT_0_BYTES);
  EACH(SET)
  int status = net_run(arena);
  EACH(CHECK)
  call(64, 1, net_output_0(arena), NET_OUTPUT_0_BYTES);
  call(94, status, 0, 0);
}
"""
)


def gcc(*arguments, **options):
    return subprocess.run(["riscv64-unknown-elf-gcc", *arguments], capture_output=True, text=True, **options)


def library(folder, model, march, abi, *options):
    described = product.report("compile", model, "--emit=lib", "-o", folder, "--march", march, "--mabi", abi, *options)
    assert described["mabi"] == abi


def run_in_c(folder, march, abi):
    (folder / "main.c").write_text(CALLER)
    libgcc = gcc(f"-march={PLAIN[abi]}", f"-mabi={abi}", "-print-libgcc-file-name").stdout.strip()
    flags = [f"-march={march}", f"-mabi={abi}", "-O2", "-mno-relax", "-ffreestanding", "-nostdlib"]
    # The default linker script puts all of so small a program in one segment.
    linked = gcc(*flags, "-Wl,--no-warn-rwx-segments", "main.c", "libnet.a", libgcc, cwd=folder)
    assert (linked.returncode, linked.stderr) == (0, "")
    command = [f"qemu-riscv{march[2:4]}", folder / "a.out"]
    output = subprocess.run(command, input=FEEDS["x"].tobytes(), capture_output=True, check=True).stdout
    return np.frombuffer(output, np.float32).reshape(2, 24)


@pytest.mark.parametrize(("march", "abi"), [*PAIRS, ("rv32imafc", "ilp32f"), ("rv64imafdc", "lp64d")])
def test_a_library_with_libm_links_and_runs(tmp_path, march, abi):
    library(tmp_path, saved(CALLS, tmp_path), march, abi)
    assert product.error_over_peak(run_in_c(tmp_path, march, abi), product.reference(CALLS, FEEDS)[0]) <= 1e-5


@pytest.mark.parametrize(("march", "abi"), PAIRS)
def test_a_standalone_library_links_and_runs(tmp_path, march, abi):
    model = model_of(
        """(float[2, 24] x) => (float[2, 24] y) {
        m = MatMul(x, w) n = Cast<to = 7>(m) d = Cast<to = 11>(n) e = Mul(d, d) y = Cast<to = 1>(e) }""",
        w=floats(24, 24, scale=10),
    )
    library(tmp_path, saved(model, tmp_path), march, abi, "--standalone")
    np.testing.assert_array_equal(run_in_c(tmp_path, march, abi), product.reference(model, FEEDS)[0])


@pytest.mark.parametrize(
    "options",
    [
        "--march rv32imafdc --mabi ilp32f",
        "--march rv64gcv --mabi lp64f --harts 2",
        "--board linux --mabi lp64",
        "--board ch32v307 --mabi ilp32",
    ],
)
def test_a_firmware_runs(options):
    result = product.run(CALLS, FEEDS, *options.split())
    assert product.error_over_peak(result.outputs[0], product.reference(CALLS, FEEDS)[0]) <= 1e-5


@pytest.mark.parametrize(("abi", "saves"), [("ilp32f", True), ("ilp32", False)])
def test_float_registers_are_saved_only_where_the_abi_asks(tmp_path, abi, saves):
    model = MODELS / "fashion_cnn/model.onnx"
    product.report("compile", model, "--march", "rv32imafc", "--mabi", abi, "-o", tmp_path / "m.s")
    text = (tmp_path / "m.s").read_text()
    assert "fs0" in text and f"-mabi={abi}." in text
    assert ("fs0" in text[text.index("net_run:") : text.index(".size net_run")]) == saves


@pytest.mark.parametrize(
    ("march", "abi", "words"),
    [
        ("rv32imac", "ilp32f", ["takes ilp32;"]),
        ("rv64gc", "ilp32d", ["lp64 or lp64f or lp64d"]),
        ("rv32ec", "ilp32", ["takes ilp32e;"]),
        ("rv32imc", "ilp32e", ["takes ilp32;", "rv32emc"]),
    ],
)
def test_an_impossible_pair_is_refused(tmp_path, march, abi, words):
    assert_refused(product.call("compile", DENSE, "--march", march, "--mabi", abi, "-o", tmp_path / "m.s"), *words)


def test_an_unknown_abi_is_wrong_usage(tmp_path):
    assert_refused(product.call("compile", DENSE, "--mabi", "lp32", "-o", tmp_path / "m.s"), "ilp32f", status=2)


@pytest.mark.parametrize("own", PLAIN)
def test_the_header_names_the_option_for_any_other_abi(tmp_path, own):
    library(tmp_path, DENSE, PLAIN[own], own)
    for abi, march in PLAIN.items():
        flags = [f"-march={march}", f"-mabi={abi}", "-ffreestanding", "-Wall", "-Wundef", "-Werror", "-fsyntax-only"]
        result = gcc(*flags, f"-I{tmp_path}", "-xc", "-", input='#include "net.h"')
        assert (result.returncode == 0) == (abi == own), result.stderr
        assert abi == own or f"give onnx2rv --mabi {abi} " in result.stderr
