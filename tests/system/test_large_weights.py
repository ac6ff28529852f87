"""Weights of over 16 MiB: mapped from their file, kept out of the assembly text, and any distance from the code."""

import re
import subprocess

import numpy as np
import onnx
import product
import pytest
from helpers import BARE_LINUX_PROGRAM, assert_refused, floats, model_of

X = floats(1, 1024)

# The weights come after 5 GiB of zeros, which take no room in the file and are never touched.
PROGRAM = (
    BARE_LINUX_PROGRAM
    + r"""
static const float x[] = {INPUT};
void _start(void) {
  net_reset(arena);
  for (int index = 0; index < NET_INPUT_0_SIZE; ++index) net_input_0(arena)[index] = x[index];
  const int status = net_run(arena);
  call(64, 1, net_output_0(arena), 4 * NET_OUTPUT_0_SIZE);
  call(94, status, 0, 0);
}
"""
)


def tool(name, *arguments, folder=None):
    command = [f"riscv64-unknown-elf-{name}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, cwd=folder).stdout


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its weights start at an odd byte of their file, and a double's Sin brings in the maths library's constants."""
    folder = tmp_path_factory.mktemp("large")
    graph = """(float[1,1024] x) => (y) {
        t = Transpose(w) p = MatMul(x, t) d = Cast<to = 11>(p) e = Sin(d) s = Cast<to = 1>(e) y = Mul(s, scale) }"""
    made = model_of(graph, odd=np.zeros(1, np.uint8), w=floats(4200, 1024, scale=0.03), scale=floats(4200))
    onnx.save(made, folder / "model.onnx", save_as_external_data=True, size_threshold=0)
    return folder / "model.onnx"


def assert_right(actual, model, tolerance=1e-4):
    assert product.error_over_peak(actual, product.reference(model, {"x": X})[0]) < tolerance


@pytest.mark.parametrize("options", [["--board", "linux", "--harts", "2"], ["--march", "rv32imafc"]])
def test_runs(model, options):
    assert_right(product.run(model, {"x": X}, *options).outputs[0], model)


def test_library_reaches_weights_gigabytes_away(model, tmp_path):
    product.report("compile", model, "--board", "linux", "--emit", "lib", "-o", tmp_path)
    (tmp_path / "main.c").write_text(PROGRAM.replace("INPUT}", ",".join(f"{each:.9e}f" for each in X.flat) + "}"))
    (tmp_path / "gap.s").write_text(".bss\n.zero 5 << 30\n")
    files = ["main.c", "libnet.a", "gap.s", "-lgcc", "-T", "net.ld", "-o", "main"]
    tool("gcc", "-O1", "-mno-relax", "-ffreestanding", "-nostdlib", *files, folder=tmp_path)
    symbols = tool("nm", tmp_path / "main")
    end, weights = (int(re.search(rf"(\w+) \w {name}\n", symbols)[1], 16) for name in ("_end", "net_constant_0_far"))
    assert weights > end > 5 << 30
    output = subprocess.run(["qemu-riscv64", tmp_path / "main"], check=True, capture_output=True).stdout
    assert_right(np.frombuffer(output, np.float32)[None], model)


def test_assembly_keeps_its_weights_beside_it(model, tmp_path):
    source = tmp_path / 'a "net".s'
    described = product.report("compile", model, "--board", "linux", "-o", source)
    assert source.stat().st_size < 100_000
    assert source.with_suffix(".weights.bin").stat().st_size > 4200 * 1024 * 4
    tool("as", f"-march={described['march']}", source.name, "-o", "net.o", folder=tmp_path)
    assert (tmp_path / "net.o").stat().st_size > 4200 * 1024 * 4
    assert_refused(product.call("compile", model, "--emit", "asm", "-o", "/dev/stdout"), "beside its assembly")


def test_rv32_refuses_over_2_gib(tmp_path):
    rows = (2 << 30) // 4096 + 1
    made = model_of("(int64[1] row) => (y) { y = Gather(table, row) }")
    table = made.graph.initializer.add(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, 1024])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    (tmp_path / "model.onnx").write_bytes(made.SerializeToString())
    with (tmp_path / "table.bin").open("wb") as sparse:
        sparse.write(X.tobytes())
        sparse.truncate(rows * 4096)
    result = product.call("compile", tmp_path / "model.onnx", "--march", "rv32imafc", "-o", tmp_path / "net.elf")
    assert_refused(result, "Gather", "more than RV32 can address")
