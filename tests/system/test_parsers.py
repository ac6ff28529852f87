"""The own parser against protobuf's, on every model at hand. The loop is in tests/frontend/parsers_test.cpp."""

import json
import os
import subprocess

import onnx_suite
import product
import pytest
from helpers import MODELS, needs_corpus


@pytest.mark.parametrize(
    "folder",
    [
        pytest.param(onnx_suite.DATA, id="suite"),
        pytest.param(MODELS, id="models"),
        pytest.param(product.CORPUS, id="corpus", marks=needs_corpus),
    ],
)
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
