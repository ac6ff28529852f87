"""`--emit lib`, used as a firmware's author would."""

import json
import re
import subprocess

import numpy as np
import product
import pytest
from helpers import FASHION, MODELS, model_of, saved

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

# Runs the model twice on a dirty arena, checking the psABI's saved registers around it, and prints the output.
PROGRAM = r"""
#include "net.h"
static const float image[] = {IMAGE};
static unsigned char arena[NET_ARENA_SIZE] __attribute__((aligned(NET_ARENA_ALIGN)));
static float result[NET_OUTPUT_0_SIZE];
static void call(long number, long first, const void *second, long third) {
  register long a0 __asm__("a0") = first, a1 __asm__("a1") = (long)second, a2 __asm__("a2") = third;
  register long a7 __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}
void _start(void) {
  register long s1 __asm__("s1") = 101, s5 __asm__("s5") = 105, s11 __asm__("s11") = 111;
  int status = 0, index, turn;
  for (index = 0; index < NET_ARENA_SIZE; ++index) ((volatile unsigned char *)arena)[index] = 0xff;
  net_reset(arena);
  __asm__ volatile("" : "+r"(s1), "+r"(s5), "+r"(s11));
  for (turn = 0; turn < 2; ++turn) {
    for (index = 0; index < NET_INPUT_0_SIZE; ++index) net_input_0(arena)[index] = net_input_0_from_float(image[index]);
    status |= net_run(arena);
  }
  __asm__ volatile("" : "+r"(s1), "+r"(s5), "+r"(s11));
  for (index = 0; index < NET_OUTPUT_0_SIZE; ++index) result[index] = net_output_0_to_float(net_output_0(arena)[index]);
  call(64, 1, result, sizeof result);
  call(94, status || s1 != 101 || s5 != 105 || s11 != 111 || net_output_0_dim(arena, 1) != 10, 0, 0);
}
"""


def tool(name, *arguments):
    return subprocess.run(
        [f"riscv64-unknown-elf-{name}", *arguments], check=True, capture_output=True, text=True
    ).stdout


def library(folder, model, *options):
    printed = product.report("compile", model, "--emit", "lib", "-o", folder, *options)
    assert printed == json.loads(next(folder.glob("*.json")).read_text())
    return printed


@pytest.mark.parametrize("march", ["rv32imac", "rv32imafc", "rv64gc", "rv64imac"])
def test_links_into_a_c_program(tmp_path, march):
    description = library(tmp_path, FASHION / "model.onnx", "--march", march)
    image = np.load(FASHION / "images.npy")[:1]
    (tmp_path / "main.c").write_text(PROGRAM.replace("IMAGE", ",".join(f"{value:.9e}f" for value in image.flat)))
    target = [f"-march={march}", f"-mabi={description['mabi']}", "-mno-relax", "-ffreestanding", "-nostdlib"]
    files = [tmp_path / "main.c", tmp_path / "libnet.a", "-lgcc", "-o", tmp_path / "main"]
    tool("gcc", "-std=c99", "-O1", *STRICT, *target, *files)
    output = subprocess.run([f"qemu-riscv{march[2:4]}", tmp_path / "main"], check=True, capture_output=True).stdout
    expected = product.reference(FASHION / "model.onnx", {"image": image})[0]
    np.testing.assert_allclose(np.frombuffer(output, np.float32), expected[0], atol=1e-4)


# Runs whole, and then step by step: once to the end, and once after a run that was left half done.
STEPPING = r"""
#include "net.h"
static unsigned char arena[NET_ARENA_SIZE] __attribute__((aligned(NET_ARENA_ALIGN)));
static int32_t results[3][2 + NET_OUTPUT_0_SIZE];
static void infer(int (*function)(void *), int32_t *result) {
  for (int index = 0; index < NET_INPUT_0_SIZE; ++index) net_input_0(arena)[index] = (index + 1) * FIRST;
  for (result[1] = 1; (result[0] = function(arena)) == 2;) ++result[1];
  for (int index = 0; index < NET_OUTPUT_0_SIZE; ++index) result[2 + index] = net_output_0(arena)[index];
}
void _start(void) {
  for (int index = 0; index < NET_ARENA_SIZE; ++index) ((volatile unsigned char *)arena)[index] = 0x7f;
  net_reset(arena);
  infer(net_step, results[1]);
  net_step(arena);
  infer(net_run, results[0]);
  infer(net_step, results[2]);
  __asm__ volatile("li a0, 1; mv a1, %0; li a2, %1; li a7, 64; ecall; li a0, 0; li a7, 94; ecall"
                   : : "r"(results), "i"(sizeof results) : "a0", "a1", "a2", "a7", "memory");
}
"""


@pytest.mark.parametrize(("first", "status"), [(1 << 12, 0), (1 << 26, 1)])
def test_stepping_gives_what_running_does(tmp_path, first, status):
    """Through a loop, and with a saturation in the first layer that the last step must still report."""
    model = model_of(
        """(float[1, 3] x) => (float[1, 3] y) {
        a = MatMul(x, w) b = Tanh(a)
        c = Loop(turns, , b) <body = turn (int64 i, bool go, float[1, 3] v) => (bool on, float[1, 3] u) {
            on = Identity(go) t = MatMul(v, w) u = Softmax(t) }>
        y = MatMul(c, w) }""",
        w=np.float32([[9, -2, 1], [8, 1, -1], [7, 0, 2]]),
        turns=np.int64(50),
    )
    library(tmp_path, saved(model, tmp_path), "--precision", "q16")
    (tmp_path / "main.c").write_text(STEPPING)
    target = ["-march=rv32imac", "-mabi=ilp32", "-mno-relax", "-ffreestanding", "-nostdlib", f"-DFIRST={first}"]
    tool("gcc", "-O1", *target, tmp_path / "main.c", tmp_path / "libnet.a", "-lgcc", "-o", tmp_path / "main")
    output = subprocess.run(["qemu-riscv32", tmp_path / "main"], check=True, capture_output=True).stdout
    whole, stepped, again = np.frombuffer(output, np.int32).reshape(3, -1).tolist()
    assert whole[:2] == [status, 1]
    assert stepped == again == [status, stepped[1], *whole[2:]]
    assert stepped[1] > 2 * 50
    expected = product.reference(model, {"x": np.float32([[1, 2, 3]]) * first / 65536})[0]
    np.testing.assert_allclose(np.float32(whole[2:]) / 65536, expected[0], atol=1e-3)


def test_q16_needs_no_float_and_nothing_writable(tmp_path):
    library(tmp_path, MODELS / "operator_tour/model.onnx", "--name", "tour")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["libtour.a", "tour.h", "tour.json"]
    symbols = re.findall(r"(\w) (\S+)$", tool("nm", tmp_path / "libtour.a"), re.MULTILINE)
    assert all(name.startswith("tour_") for kind, name in symbols if kind == "T")
    assert all(re.fullmatch(r"__\w+[sd]i3", name) for kind, name in symbols if kind == "U")
    assert {kind for kind, _ in symbols} <= set("TtrU")


@pytest.mark.parametrize("march", ["rv32imafc", "rv64gc", "rv32imc"])
def test_maths_routines_are_private_and_read_only(tmp_path, march):
    model = model_of("""(float[4] x, double[4] d) => (float[4] y, double[4] e) {
        a = Sin(x) b = Log(a) c = Pow(b, x) f = Atanh(c) y = Acosh(f) g = Tan(d) h = Erf(g) e = Exp(h) }""")
    library(tmp_path / "out", saved(model, tmp_path), "--march", march, "--precision", "f32")
    symbols = re.findall(r"(\w) (\S+)$", tool("nm", tmp_path / "out/libnet.a"), re.MULTILINE)
    assert {kind for kind, _ in symbols} <= set("TtrU")
    assert all(name.startswith("net_") for kind, name in symbols if kind == "T")
    assert all(
        re.fullmatch(r"mem(cpy|set)|__\w*[sdt][fi]\w*|__riscv_\w+", name) for kind, name in symbols if kind == "U"
    )
    assert not re.search(r" WA ", tool("readelf", "-SW", tmp_path / "out/libnet.a"))


def test_q16_firmware_links_no_soft_float(tmp_path):
    product.report("compile", MODELS / "operator_tour/model.onnx", "-o", tmp_path / "m.elf", "--march", "rv32ec")
    assert not re.search(r"__\w+[sd]f\w*$", tool("nm", tmp_path / "m.elf"), re.MULTILINE)


@pytest.mark.parametrize(
    ("options", "precision", "held"), [([], "fixed", "float32"), (["--precision", "q16"], "q16", "q16.16")]
)
def test_describes_itself(tmp_path, options, precision, held):
    description = library(tmp_path, MODELS / "two_layer/model.onnx", "--dim", "batch=5", *options)
    assert (description["march"], description["mabi"], description["precision"]) == ("rv32imac", "ilp32", precision)
    (given,), (result,) = description["inputs"], description["outputs"]
    assert (given["name"], given["shape"], given["type"], given["bytes"]) == ("input", [5, 16], held, 320)
    assert result["offset"] + result["bytes"] <= description["arena_bytes"]


def test_the_header_is_c99_and_cpp_whatever_the_names(tmp_path):
    model = model_of("(float[2] x, int64 n, bool[1] b, uint8[3] u) => (float[2] y) { y = Relu(x) }")
    model.graph.input[1].name = '*/ #error "n" /* ??/\n\\'
    model.graph.node[0].name = 'relu\n    .error "escaped"'
    library(tmp_path / "out", saved(model, tmp_path))
    for language in (["gcc", "-xc", "-std=c99"], ["g++", "-xc++", "-std=c++11"]):
        source = '#include "net.h"\nint shape[] = NET_INPUT_0_SHAPE;\n'
        command = [*language, *STRICT, "-fsyntax-only", "-I", tmp_path / "out", "-"]
        subprocess.run(command, input=source, text=True, check=True)


def test_assembly_names_the_nodes_and_assembles_alone(tmp_path):
    product.report("compile", FASHION / "model.onnx", "-o", tmp_path / "model.s")
    assert 'Conv "/stem/stem.0/Conv"' in (tmp_path / "model.s").read_text()
    tool("as", "-march=rv32imac", "-mabi=ilp32", tmp_path / "model.s", "-o", tmp_path / "model.o")
    assert "T net_run" in tool("nm", tmp_path / "model.o")
