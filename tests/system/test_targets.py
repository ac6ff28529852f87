"""What a board file says of its core and its flash reaches the choice of kernels and the estimate of cycles."""

import json

import numpy as np
import product
import pytest
from helpers import FASHION, assert_refused, floats, model_of, saved

DATA = FASHION / "test_data_set_0/input_0.pb"


def board_with(folder, **fields):
    path = folder / "board.json"
    path.write_text(json.dumps({"format_version": 1, "name": "mine", "base": "pico2", **fields}))
    return path


def small_cnn():
    graph = """(float[1,3,12,12] x) => (y) {
        a = Conv<pads=[1,1,1,1]>(x, w) b = Relu(a) c = Conv<group=12, strides=[2,2]>(b, d) y = Conv(c, p) }"""
    return model_of(graph, w=floats(12, 3, 3, 3), d=floats(12, 1, 3, 3), p=floats(20, 12, 1, 1))


def routines_for(model, board, folder, *options):
    product.report("compile", model, "--board", board, "-o", folder / "net.s", *options)
    return [line[:-1] for line in (folder / "net.s").read_text().splitlines() if line.startswith("net_conv")]


def test_a_slow_multiplier_shows_in_the_estimate_of_a_model_and_of_its_elf(tmp_path):
    model = FASHION / "model.onnx"
    usual = product.report("run", model, "--input", DATA, "--board", board_with(tmp_path, core="generic"))
    board = board_with(tmp_path, core={"instructions": {"multiply_high": {"cycles": 5}}})
    slow = product.report("run", model, "--input", DATA, "--board", board)
    # Each product takes one `mulh`. Winograd's form saves at most 20 of every 36 of them.
    macs = product.report("compile", model, "--board", board, "-o", tmp_path / "net.elf")["macs"]
    assert 4 * macs * 16 / 36 < slow["estimated_cycles"] - usual["estimated_cycles"] < 4 * macs
    assert product.report("run", tmp_path / "net.elf", "--input", DATA)["estimated_cycles"] == slow["estimated_cycles"]


def test_the_choice_of_a_plan_follows_the_core_and_the_flash(tmp_path):
    graph = "(float[1,16,8,8] x) => (y) { y = Conv<pads=[1,1,1,1]>(x, w) }"
    model = saved(model_of(graph, w=floats(16, 16, 3, 3, scale=0.1)), tmp_path)
    assert "winograd" in routines_for(model, "pico2", tmp_path)[0]
    # Winograd's weights are larger, and this flash takes longer to deliver them than they save.
    flash = {"waits": {"line_cycles": 400, "next_line_cycles": 400}}
    assert "tile" in routines_for(model, board_with(tmp_path, flash=flash), tmp_path)[0]
    # Fewer products are worth those waits where each takes long.
    slow = {"instructions": {"multiply_high": {"cycles": 32}}}
    assert "winograd" in routines_for(model, board_with(tmp_path, flash=flash, core=slow), tmp_path)[0]


@pytest.mark.parametrize("board", ["qemu-virt", "esp32c3", "hifive1-revb"])
def test_every_command_gives_the_same_time(tmp_path, board):
    model, options = saved(small_cnn(), tmp_path), ["--board", board, "--optimize", "ram"]
    np.save(tmp_path / "x.npy", floats(1, 3, 12, 12))
    compiled = product.report("compile", model, *options, "-o", tmp_path / "net.elf")
    ran = product.report("run", tmp_path / "net.elf", "--input", tmp_path / "x.npy")
    profile = product.report("profile", model, *options, "--input", tmp_path / "x.npy")
    cells = product.report("inspect", model, *options, "--precision", compiled["precision"])["boards"]
    # One estimate comes from the code alone, and the other from the instructions that ran.
    assert compiled["estimated_cycles"] == pytest.approx(ran["estimated_cycles"], rel=0.1)
    assert cells[0]["estimated_milliseconds"] == compiled["estimated_milliseconds"]
    stalls = sum(layer["estimated_stall_cycles"] for layer in profile["layers"])
    assert stalls == pytest.approx(ran["estimated_stall_cycles"], rel=0.01)
    assert (stalls > 0) == (board != "qemu-virt")
    for report in (compiled, ran, profile):
        milliseconds = None if board == "qemu-virt" else 1000 * report["estimated_cycles"] / compiled["clock_hz"]
        assert report["estimated_milliseconds"] == pytest.approx(milliseconds)


@pytest.mark.parametrize("march", ["rv32imac", "rv32imafc", "rv64gcv"])
@pytest.mark.parametrize("kind", ["recurrent", "rows", "harts"])
def test_the_estimate_without_an_emulator_follows_loops_and_harts(kind, march):
    options = ["--march", march]
    if kind == "recurrent":
        graph = "(float[9,1,24] x) => (y) { y = GRU<hidden_size=32>(x, w, r) }"
        model, x = model_of(graph, w=floats(1, 96, 24, scale=0.2), r=floats(1, 96, 32, scale=0.2)), floats(9, 1, 24)
    elif kind == "rows":
        model, x = model_of("(float[n,64] x) => (y) { y = MatMul(x, w) }", w=floats(64, 48)), floats(37, 64)
        options += ["--dim", "n=1..37"]
    else:
        model, x = small_cnn(), floats(1, 3, 12, 12)
        options += ["--harts", 2]
    traced = product.run(model, {"x": x}, *options).report["estimated_cycles"]
    assert product.compile_report(model, *options)["estimated_cycles"] == pytest.approx(traced, rel=0.15)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"core": "generik"}, ['no core "generik"', 'did you mean "generic"']),
        ({"core": {"base": "nothing"}}, ["core.base", "the cores are"]),
        ({"core": {"instructions": {"mul": {"cycles": 2}}}}, ["core.instructions.mul", "multiply_high"]),
        ({"core": {"instructions": {"load": {"cycles": 0}}}}, ["core.instructions.load.cycles", "at least 1"]),
        ({"core": {"taken_branch": "1M"}}, ["core.taken_branch", "at most"]),
        ({"core": 3}, ["core must be an object"]),
        ({"ram": {"waits": {"line_size": 8}}}, ["ram.waits.line_cycles", "missing"]),
        ({"flash": {"waits": {"cache_ways": 0}}}, ["flash.waits.cache_ways", "at least 1"]),
        ({"more_ram": [{"origin": "0x11000000", "size": "8M"}]}, ["more_ram", "name", "missing"]),
        ({"more_ram": [{"name": "PSRAM", "origin": "0x10000000", "size": "8M"}]}, ["flash and PSRAM overlap"]),
    ],
)
def test_a_mistake_names_its_field(fields, words, tmp_path):
    board = board_with(tmp_path, **fields)
    result = product.call("compile", FASHION / "model.onnx", "--board", board, "-o", tmp_path / "net.s")
    assert_refused(result, board, *words)
