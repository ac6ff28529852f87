"""The installed library, and its examples in each language."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import product
import pytest
from helpers import FASHION, model_of, saved
from installation import run

EXAMPLES = product.ROOT / "examples"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


@pytest.fixture
def library(prefix, monkeypatch):
    (path,) = prefix.glob("lib*/**/libonnx2rv.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(path.parent))
    monkeypatch.setenv("PKG_CONFIG_PATH", str(path.parent / "pkgconfig"))
    return path


def package_flags():
    return shlex.split(run("pkg-config", "--cflags", "--libs", "onnx2rv"))


def build_c(folder, prefix):
    run("cc", "-std=c99", *STRICT, EXAMPLES / "c_api/classify.c", *package_flags(), "-o", folder / "classify")
    return [folder / "classify"]


def build_cpp(folder, prefix):
    run("cmake", "-S", EXAMPLES / "cpp_api", "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return [folder / "classify"]


def build_csharp(folder, prefix):
    sources = [EXAMPLES / "csharp_api/Classify.cs", prefix / "share/onnx2rv/Onnx2rv.cs"]
    run("mcs", "-warnaserror", *sources, f"-out:{folder}/Classify.exe")
    return ["mono", folder / "Classify.exe"]


@pytest.mark.parametrize("build", [build_c, build_cpp, build_csharp])
def test_an_example_classifies_as_onnx_runtime_does(tmp_path, prefix, library, build):
    command = [*build(tmp_path, prefix), FASHION / "model.onnx", "images.raw"]
    images = np.load(FASHION / "images.npy")[:3]
    images.tofile(tmp_path / "images.raw")
    printed = np.loadtxt(run(*command, "--march", "rv32imafc", "--mabi", "ilp32", cwd=tmp_path).splitlines())
    scores = np.concatenate([product.reference(FASHION / "model.onnx", {"image": image[None]})[0] for image in images])
    np.testing.assert_array_equal(printed[:, 0], scores.argmax(axis=1))
    np.testing.assert_allclose(printed[:, 1], scores.max(axis=1), atol=1e-4)

    for options in [["--board", "pico9"], ["--precision", "f33"]]:
        result = subprocess.run([*command, *options], capture_output=True, text=True, cwd=tmp_path)
        words = ["run"] if build is build_c else ["compile", "-o", tmp_path / "own.elf"]
        own = product.call(*words, FASHION / "model.onnx", *options)
        assert (result.returncode, result.stderr) == (own.returncode, own.stderr)
        assert result.returncode != 0


def test_the_python_example():
    environment = {**os.environ, "PYTHONPATH": str(product.ROOT / "build/python")}
    printed = run(sys.executable, EXAMPLES / "python_api/compare_precisions.py", FASHION, env=environment)
    images, labels = np.load(FASHION / "images.npy"), np.load(FASHION / "labels.npy")
    classes = [product.reference(FASHION / "model.onnx", {"image": image[None]})[0].argmax() for image in images]
    right = str(np.sum(labels == classes))
    assert re.findall(r"(\w+): (\d) of 8 right", printed) == [(name, right) for name in ("f32", "fixed", "q16", "int8")]


def test_mistakes_of_a_caller_are_values(tmp_path, library):
    model = model_of("(int32[n] x, bool[2] b) => (int32[n] y, bool[2] z) { y = Neg(x)  z = Not(b) }")
    source = product.ROOT / "tests/system/c_api_checks.cpp"
    run("c++", "-std=c++17", *STRICT, "-pthread", source, *package_flags(), "-o", tmp_path / "checks")
    assert run(tmp_path / "checks", saved(model, tmp_path)) == ""


def test_the_library_exports_its_header_and_nothing_else(prefix, library):
    declared = set(re.findall(r"\b(onnx2rv_\w+)\(", (prefix / "include/onnx2rv.h").read_text()))
    exported = {line.split()[-1] for line in run("nm", "--dynamic", "--defined-only", library).splitlines()}
    assert exported - {"ONNX2RV_0"} == {f"{name}@@ONNX2RV_0" for name in declared}
    assert "[libonnx2rv.so.0]" in run("readelf", "--dynamic", library)
