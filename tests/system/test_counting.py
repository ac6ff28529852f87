"""The counts that QEMU's plugin gives, against the firmware's own counter, and the estimate of cycles beside them."""

import subprocess

import product
import pytest
from helpers import MODELS, floats
from qemu_plugins import needs_system_plugins, needs_user_plugins

pytestmark = needs_system_plugins

TOUR = MODELS / "operator_tour"


def cost(*options):
    return product.report("verify", TOUR, *options)["data_sets"][0]


@pytest.mark.parametrize("march", ["rv32ec", "rv32imafc", "rv64gcv"])
def test_the_plugin_agrees_with_minstret(march):
    virt = cost("--march", march)
    assert virt["hart_instructions"] == [virt["instructions"]]
    assert virt["instructions"] < virt["estimated_cycles"] < 8 * virt["instructions"]


@needs_user_plugins
@pytest.mark.parametrize("march", ["rv32ec", "rv32imafc", "rv64gcv"])
def test_the_plugin_sees_the_same_on_both_boards(march):
    virt, linux = cost("--march", march), cost("--march", march, "--board", "linux")
    assert linux["hart_instructions"] == [virt["instructions"]]
    busy = linux["estimated_cycles"] - linux["estimated_stall_cycles"]
    assert busy == pytest.approx(virt["estimated_cycles"], rel=1e-3)


def test_a_boards_own_image_gets_an_estimate():
    report = product.report("verify", MODELS / "two_layer", "--board", "hifive1-revb")["data_sets"][0]
    assert report["hart_instructions"] == [report["instructions"]]
    assert report["estimated_cycles"] > report["instructions"]


def test_the_text_has_the_estimate():
    report = cost()
    text = f"{report['instructions']:,} instructions, {report['estimated_cycles']:,} estimated cycles"
    assert text in product.call("verify", TOUR).stdout


def test_symbols_decide_what_is_counted(tmp_path):
    elf = tmp_path / "model.elf"
    product.report("compile", MODELS / "two_layer/model.onnx", "-o", elf)

    def after(*change):
        subprocess.run(["riscv64-unknown-elf-objcopy", *change, elf], check=True)
        return product.run(elf, {"input": floats(1, 16)}).report

    whole = after()
    waiting = after("--redefine-sym", "net_layers=net_layers_wait")
    assert 0 < waiting["instructions"] < whole["instructions"]
    assert waiting["hart_instructions"] == [waiting["instructions"]]
    stripped = after("--strip-all")
    assert (stripped["instructions"], stripped["estimated_cycles"]) == (whole["instructions"], None)
