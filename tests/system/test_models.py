"""The project's own models, run as RISC-V code."""

import numpy as np
import product
import pytest
from helpers import FASHION, FORMATS, MODELS, floats
from networks import KINDS, ordinary_cnn
from qemu_plugins import needs_user_plugins


@pytest.mark.parametrize("march", FORMATS)
@pytest.mark.parametrize("name", ["fashion_cnn", "two_layer", "operator_tour"])
def test_gives_the_expected_outputs(name, march):
    (checked,) = product.report("verify", MODELS / name, "--march", march)["data_sets"]
    assert checked["status"] == 0
    for output in checked["outputs"]:
        assert output["max_error"] <= FORMATS[march] * output["peak"]


@pytest.mark.parametrize(
    "march",
    ["rv32ec", "rv32emc", "rv32i", "rv32imc", "rv32imac_zicsr_zifencei_zba_zbb_zbs_zbkb", "rv32gc", "rv32imf"]
    + ["rv32i2p1_m2p0_c2p0", "rv32ic_zmmul", "rv64i", "rv64imafc", "RV64GCV", "rv64imc_zba_zbb"],
)
@pytest.mark.parametrize("precision", ["q16", "f32"])
def test_any_sensible_isa(march, precision):
    assert product.report("verify", MODELS / "operator_tour", "--march", march, "--precision", precision)["passed"]


@pytest.mark.parametrize("march", ["rv64gc", "rv32imac", "rv32ec"])
@needs_user_plugins
def test_both_boards_count_the_same_instructions(march):
    def count(board):
        report = product.report("verify", MODELS / "operator_tour", "--march", march, "--board", board)
        return report["data_sets"][0]["instructions"]

    assert count("linux") == count("qemu-virt") > 0


def test_the_cnn_names_the_clothes():
    result = product.run(FASHION / "model.onnx", {"image": np.load(FASHION / "images.npy")})
    assert result.report["samples"] == 8
    assert result.outputs[0].argmax(1).tolist() == np.load(FASHION / "labels.npy").tolist()


@pytest.mark.parametrize(
    ("march", "precision", "limit"), [("rv32imac", "fixed", 3.9), ("rv32imac", "q16", 3.4), ("rv32imafc", "f32", 1.9)]
)
@pytest.mark.parametrize("kind", KINDS)
def test_ordinary_cnns_take_few_instructions(kind, march, precision, limit):
    model, shape = ordinary_cnn(kind, seed=100)
    feeds = {"x": floats(*shape)}
    result = product.run(model, feeds, "--march", march, "--precision", precision)
    assert product.error_over_peak(result.outputs[0], product.reference(model, feeds)[0]) <= FORMATS[march]
    assert result.report["instructions"] <= limit * product.compile_report(model)["macs"]
