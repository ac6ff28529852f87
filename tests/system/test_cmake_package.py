"""The installed CMake package, and examples/two_models built with it."""

import json
import re
import shutil
import subprocess

import numpy as np
import product
import pytest
from helpers import FASHION, MODELS, model_of, saved
from installation import run

EXAMPLE = product.ROOT / "examples/two_models"
QEMU = ["qemu-system-riscv32", "-M", "virt", "-bios", "none", "-nographic", "-semihosting", "-kernel"]
PRINT_OUTPUT = r"""
#include <stdio.h>
#include "my_model.h"
#include "onnx2rv_q16.h"
static _Alignas(MY_MODEL_ARENA_ALIGN) char arena[MY_MODEL_ARENA_SIZE];
int main(void) {
  my_model_reset(arena);
  for (int i = 0; i < MY_MODEL_INPUT_0_SIZE; ++i) my_model_input_0(arena)[i] = 10;
  int status = my_model_run(arena);
  for (int i = 0; i < MY_MODEL_OUTPUT_0_SIZE; ++i) printf("%d ", (int)my_model_output_0(arena)[i]);
  return status;
}
"""


def configure(source, build, prefix, generator="Ninja"):
    toolchain = EXAMPLE / "qemu-virt.cmake"
    run("cmake", "-S", source, "-B", build, "-G", generator, "--toolchain", toolchain, f"-DCMAKE_PREFIX_PATH={prefix}")


def write_project(folder, languages, *lines):
    start = ["cmake_minimum_required(VERSION 3.20)", f"project(p {languages})", "find_package(onnx2rv 0.1 REQUIRED)"]
    (folder / "CMakeLists.txt").write_text("\n".join([*start, *lines, ""]))


def test_two_models_share_an_arena(tmp_path, prefix):
    configure(EXAMPLE, tmp_path, prefix)
    assert "warning" not in run("cmake", "--build", tmp_path)
    heading, *lines = run(*QEMU, tmp_path / "two_models").splitlines()

    sizes = [json.loads(path.read_text())["arena_bytes"] for path in tmp_path.glob("onnx2rv/*/*.json")]
    assert max(sizes) <= int(re.search(r"\d+", heading)[0]) < sum(sizes)
    image = np.zeros((1, 1, 28, 28), np.float32)
    image[..., 9:19] = 0.75
    image[..., 9:, 13:15] = 0
    ramp = (np.arange(16, dtype=np.float32)[None] - 8) / 4
    fashion = product.reference(FASHION / "model.onnx", {"image": image})[0]
    dense = product.reference(MODELS / "two_layer/model.onnx", {"input": ramp})[0]
    for line, expected in zip(lines, [fashion, dense] * 2, strict=True):
        np.testing.assert_allclose(np.array(line.split(":")[1].split(), float), expected[0], atol=2e-4)
    assert int(re.match(r"fashion, in (\d+) steps", lines[0])[1]) > 3


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_rebuilds_when_the_model_or_its_data_changes(tmp_path, prefix, generator):
    if generator != "Ninja" and not shutil.which("make"):
        pytest.skip("make is absent")
    source, build = tmp_path / "my source", tmp_path / "my build"
    source.mkdir()

    def write_model(size, operator):
        saved(model_of(f"(int32[{size}] x, int32[1] k) => (int32[{size}] y) {{ y = {operator}(x, k) }}"), source)

    def output():
        run("cmake", "--build", build)
        return run(*QEMU, build / "main").split()

    write_model(1, "Add")
    np.save(source / "k.npy", np.int32([3]))
    (source / "main.c").write_text(PRINT_OUTPUT)
    write_project(
        source,
        "C",
        "onnx2rv_add_model(my-model MODEL model.onnx MARCH rv32imafc MABI ilp32 OPTIONS --const k=k.npy)",
        "add_executable(main main.c)",
        "target_link_libraries(main PRIVATE my-model)",
    )
    configure(source, build, prefix, generator)
    assert output() == ["13"]
    assert "Compiling the model" not in run("cmake", "--build", build)
    write_model(2, "Mul")
    assert output() == ["30", "30"]
    np.save(source / "k.npy", np.int32([4]))
    assert output() == ["40", "40"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("MARCH rv32imac", "with MODEL"),
        ("MODEL a.onnx", "MARCH rv32imac"),
        ("MODEL a.onnx MARCH rv32imac --optimize ram", "follow OPTIONS"),
        ("MODEL a.onnx MARCH rv32imac OPTIONS --name b", "NAME sets"),
    ],
)
def test_a_wrong_call_gets_advice(tmp_path, prefix, arguments, advice):
    write_project(tmp_path, "NONE", f"onnx2rv_add_model(net {arguments})")
    command = ["cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert advice in " ".join(result.stderr.split())
