"""The own parser against protobuf's, on every model at hand. The loop is in tests/frontend/parsers_test.cpp."""

import hashlib
import json
import os
import subprocess

import onnx_suite
import product
import pytest
from helpers import MODELS, floats, model_of, needs_corpus, saved
from onnx import TensorProto, helper


@pytest.mark.parametrize(
    "folder",
    [
        pytest.param(onnx_suite.DATA, id="suite"),
        pytest.param(MODELS, id="models"),
        pytest.param(product.CORPUS, id="corpus", marks=needs_corpus),
    ],
)
@pytest.mark.long
def test_both_parsers_give_the_same_models_and_ir(folder, tmp_path):
    paths = sorted(folder.rglob("*.onnx"))
    (tmp_path / "list").write_text("".join(f"{path}\n" for path in paths))
    program = product.PROGRAM.with_name("unit_tests")
    result = subprocess.run(
        [program, "--gtest_filter=ListedModels.*", f"--gtest_output=json:{tmp_path / 'report.json'}"],
        env={**os.environ, "ONNX2RV_MODEL_LIST": str(tmp_path / "list")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads((tmp_path / "report.json").read_text())["testsuites"][0]["testsuite"][0]
    if report["result"] == "SKIPPED":
        pytest.skip("this build has only one parser")
    assert int(report["compared"]) == len(paths)
    # Equal errors alone would prove little.
    assert int(report["imported"]) > len(paths) / 2


@pytest.mark.parametrize("source", ["file", "pipe"])
def test_weights_that_are_large_enough_to_map_give_the_same_assembly(source, tmp_path):
    model = model_of("(float[1, 520] x) => (float[] y) { h = MatMul(x, a) y = MatMul(h, b) }", a=floats(520, 512))
    model.graph.initializer.append(helper.make_tensor("b", TensorProto.FLOAT, [512, 513], floats(512, 513).ravel()))
    path = saved(model, tmp_path)

    def assembly(*options):
        output = tmp_path / "model.s"
        name, piped = (path, None) if source == "file" else ("/dev/stdin", path.read_bytes())
        command = [product.PROGRAM, "compile", name, "--march", "rv64gc", "-o", output, *options]
        subprocess.run(command, input=piped, check=True)
        return output.read_bytes()

    usual = assembly()
    assert len(usual) > 2 << 20, "the weights are not in it"
    assert hashlib.sha256(assembly("--standalone")).digest() == hashlib.sha256(usual).digest()
