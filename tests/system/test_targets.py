"""What a board file says of its core and its flash reaches the choice of kernels and the estimate of cycles."""

import json

import product
import pytest
from helpers import FASHION, assert_refused, floats, model_of, saved

DATA = FASHION / "test_data_set_0/input_0.pb"


def board_with(folder, **fields):
    path = folder / "board.json"
    path.write_text(json.dumps({"format_version": 1, "name": "mine", "base": "pico2", **fields}))
    return path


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
    # The plain weights fit this cache and are fetched once. Winograd's would be fetched for every panel.
    flash = {"waits": {"line_size": 8, "line_cycles": 118, "cache_size": "12K"}}
    assert "tile" in routines_for(model, board_with(tmp_path, flash=flash), tmp_path)[0]
    # Fewer products are worth those waits where each takes long.
    slow = {"instructions": {"multiply_high": {"cycles": 32}}}
    assert "winograd" in routines_for(model, board_with(tmp_path, flash=flash, core=slow), tmp_path)[0]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"core": "generik"}, ['no core "generik"', 'did you mean "generic"']),
        ({"core": {"base": "nothing"}}, ["core.base", "the cores are"]),
        ({"core": {"instructions": {"mul": {"cycles": 2}}}}, ["core.instructions.mul", "multiply_high"]),
        ({"core": {"instructions": {"load": {"cycles": 0}}}}, ["core.instructions.load.cycles", "at least 1"]),
        ({"core": {"taken_branch": "1M"}}, ["core.taken_branch", "at most"]),
        ({"core": 3}, ["core must be an object"]),
        ({"flash": {"waits": {"line_size": 8}}}, ["flash.waits.line_cycles", "missing"]),
    ],
)
def test_a_mistake_names_its_field(fields, words, tmp_path):
    board = board_with(tmp_path, **fields)
    result = product.call("compile", FASHION / "model.onnx", "--board", board, "-o", tmp_path / "net.s")
    assert_refused(result, board, *words)
