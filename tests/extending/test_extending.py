"""Each example of docs/internals/extending.md is one file and one row, and works as the page shows it."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import product
import pytest

PAGE = (product.ROOT / "docs/internals/extending.md").read_text()
FILES = re.findall(r"^`([\w/.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL)
ROWS = re.findall(r"^A row of `([\w/.-]+)`[^\n]*\n\n```\w+\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL)
MODEL = """<ir_version: 9, opset_import: ["" : 20, "example" : 1]>
graph (float[1,4] x) => (float[1,2] y) <float[4,2] w = {1, -2, 3, 0.5, 0.25, 1, -1, 2}, float four = {4}> {
  cubes = example.Cube<factor = 2.0>(x)
  quarters = Div(cubes, four)
  y = MatMul(quarters, w)
}"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A function that calls the program of the extended copy, and the model to call it with."""
    copy = tmp_path_factory.mktemp("project")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=product.ROOT, text=True).splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(product.ROOT / name, copy / name)
    assert len(FILES) == len(ROWS) == 4
    for name, text in FILES:
        assert not (copy / name).exists()
        (copy / name).write_text(text)
    for name, row in ROWS:
        table = (copy / name).read_text()
        (copy / name).write_text(table.replace("{\n", "{\n" + row, 1) if name.endswith(".json") else table + row)
    options = ["-G", "Ninja", "-DONNX2RV_WERROR=ON", "-DONNX2RV_TESTS=OFF", "-DCMAKE_BUILD_TYPE=None"]
    subprocess.run(["cmake", "-S", copy, "-B", copy / "build", *options], check=True)
    subprocess.run(["cmake", "--build", copy / "build", "-j", str(os.cpu_count()), "--target", "onnx2rv"], check=True)
    onnx.save(onnx.parser.parse_model(MODEL), copy / "model.onnx")

    def call(command, *arguments):
        words = [copy / "build/bin/onnx2rv", command, copy / "model.onnx", *arguments, "--json"]
        return json.loads(subprocess.run(words, check=True, capture_output=True).stdout)

    return call


@pytest.mark.parametrize(("precision", "error"), [("q24", 2**-22), ("q16", 2**-13)])
def test_the_operator_runs_in_the_new_format_and_an_old_one(extended, precision, error, tmp_path):
    x = np.array([[0.5, -0.3, 0.01, 0.7]], np.float32)
    np.save(tmp_path / "x.npy", x)
    extended("run", "--input", tmp_path / "x.npy", "--precision", precision, "--output-dir", tmp_path)
    expected = x.astype(np.float64) ** 3 / 2 @ np.array([[1, -2], [3, 0.5], [0.25, 1], [-1, 2]])
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), expected, atol=error, rtol=0)


def test_the_format_and_the_core_reach_the_library(extended, tmp_path):
    manifest = extended("compile", "--precision", "q24", "--emit", "lib", "-o", tmp_path)
    assert manifest["inputs"][0]["type"] == "q8.24"
    assert "(1.0f / 16777216)" in (tmp_path / "net.h").read_text()
    assert manifest["core"]["instructions"]["multiply_high"]["cycles"] == 5


def test_the_pass_runs(extended, tmp_path):
    extended("compile", "-o", tmp_path / "model.ir")
    assert "* 0.25" in (tmp_path / "model.ir").read_text()
