"""Winograd's convolutions and packed int8 products, against ONNX Runtime and against the tiled kernel."""

import json
import re

import numpy as np
import product
import pytest
from helpers import FORMATS, exact_convolution, floats, integer_convolution, model_of, nodes_model, saved
from product import call


def shortcuts(model, folder, *options):
    """The kinds of kernel in the assembly, of those that form fewer products."""
    product.report("compile", saved(model, folder), "--emit", "asm", "-o", folder / "net.s", *options)
    return set(re.findall(r"^\w*?(packed_winograd|winograd|packed)\w*:", (folder / "net.s").read_text(), re.MULTILINE))


def awkward_layer(random):
    """The input's shape, the output channels, and the padding of a 3x3 layer that is worth transforming."""
    channels, outputs = random.integers(12, 30, 2).tolist()
    shape = (int(random.integers(1, 3)), channels, *random.integers(11, 19, 2).tolist())
    return shape, outputs, random.choice([0, 1, 1, 2, 5], 4).tolist()


@pytest.mark.parametrize("seed", range(8))
def test_a_float_block_matches_the_reference(seed, tmp_path):
    march = list(FORMATS)[seed % 4]
    shape, outputs, pads = awkward_layer(np.random.default_rng(seed))
    graph = f"""(float{list(shape)} x) => (float[?,?,?,?] y) {{
        a = Conv <pads = {pads}> (x, v, b)
        r = Relu(a)
        c = Conv <pads = [1, 1, 1, 1]> (r, w)
        s = Add(c, r)
        t = Conv <pads = [1, 1, 1, 1]> (s, w, b)
        u = Add(t, r)
        y = Clip(u, low, high) }}"""
    weights = {"v": floats(outputs, shape[1], 3, 3, scale=0.1), "w": floats(outputs, outputs, 3, 3, scale=0.1)}
    model = model_of(graph, b=floats(outputs), low=np.float32(-3), high=np.float32(6), **weights)
    feeds = {"x": floats(*shape)}
    assert shortcuts(model, tmp_path, "--march", march) == {"winograd"}
    result = product.run(model, feeds, "--march", march)
    assert result.report["status"] == 0
    assert product.error_over_peak(result.outputs[0], product.reference(model, feeds)[0]) <= FORMATS[march]


@pytest.mark.parametrize("march", ["rv32imac", "rv64imac"])
@pytest.mark.parametrize("scale", [0.01, 1.0])
def test_q16_inputs_that_fill_their_words_never_wrap(march, scale, tmp_path):
    x = np.float32(32767 * np.sign(floats(1, 16, 12, 12)))
    model = nodes_model(["Conv <pads = [1, 1, 1, 1]> (x, w)"], {"x": x}, w=floats(16, 16, 3, 3, scale=scale))
    options = ["--march", march, "--precision", "q16"]
    assert shortcuts(model, tmp_path, *options) == {"winograd"}
    expected = product.reference(model, {"x": x})[0]
    assert product.error_over_peak(product.run(model, {"x": x}, "--march", march).outputs[0], expected) <= 1e-5
    result = product.run(model, {"x": x}, *options)
    assert result.report["status"] == (np.abs(expected).max() > 32768)
    assert product.error_over_peak(result.outputs[0], expected.clip(-32768, 32768)) <= 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_a_quantised_layer_gives_the_tiled_kernels_bits(seed, tmp_path):
    random = np.random.default_rng(seed)
    march, kinds, size = [
        ("rv32imc", {"winograd"}, 3),
        ("rv64imac_zba_zbb", {"packed_winograd"}, 3),
        ("rv64imac", {"packed"}, int(random.choice([1, 2, 4]))),
    ][seed % 3]
    dtype = [np.int8, np.uint8][seed % 2]
    least = np.iinfo(dtype).min
    shape, outputs, pads = awkward_layer(random)
    outputs += 16
    feeds = {"x": random.integers(least, least + 256, shape).astype(dtype)}
    weights = {
        "xs": np.float32(0.05),
        "xz": dtype(least + random.integers(70, 190)),
        "w": random.integers(least, least + 256, (outputs, shape[1], size, size)).astype(dtype),
        "ws": np.float32(random.uniform(0.002, 0.004, outputs)),
        "wz": dtype(np.full(outputs, 0 if least else 121)),
        "ys": np.float32(0.1 * size),
        "yz": dtype(least + 100),
        "b": np.int32(random.integers(-3000, 3000, outputs)),
    }
    model = nodes_model([f"QLinearConv <pads = {pads}> (x, {', '.join(weights)})"], feeds, **weights)
    assert shortcuts(model, tmp_path, "--march", march) == kinds
    tiled = product.run(model, feeds, "--march", march, "--optimize", "size").outputs[0]
    assert len(np.unique(tiled)) > 50
    np.testing.assert_array_equal(product.run(model, feeds, "--march", march).outputs[0], tiled)


# Each pair of cases lies on either side of a limit: of three lanes, of two lanes in Winograd's form, and of that form.
@pytest.mark.parametrize(
    ("march", "size", "channels", "kind", "lanes"),
    [
        ("rv64imac", 1, 32, "packed", 3),
        ("rv64imac", 1, 33, "packed", 2),
        ("rv64imac", 3, 228, "packed_winograd", 2),
        ("rv64imac", 3, 229, "winograd", 1),
        ("rv32imc", 3, 1827, "winograd", 1),
        ("rv32imc", 3, 1828, None, 1),
    ],
)
def test_the_largest_sums_are_exact(march, size, channels, kind, lanes, tmp_path):
    x = np.full((1, channels, 12, 12), 255, np.uint8)
    x[:, :, 5:, 5:] *= np.random.default_rng(0).integers(0, 2, (7, 7), np.uint8)
    weights = np.full((16 if channels < 1000 else 8, channels, size, size), -128, np.int8)
    weights[1::2] = 127
    model = integer_convolution(x, weights, 3, [0] * 4)
    assert shortcuts(model, tmp_path, "--march", march) == {kind} - {None}
    assert (f"put {lanes} inputs" in (tmp_path / "net.s").read_text()) or lanes == 1
    actual = product.run(model, {"x": x}, "--march", march).outputs[0]
    np.testing.assert_array_equal(actual, exact_convolution(x, weights, 3, [0] * 4))


@pytest.mark.parametrize("march", ["rv32ec", "rv32emc", "rv64i"])
def test_small_cores_are_exact(march, tmp_path):
    random = np.random.default_rng(0)
    x = random.integers(-128, 128, (1, 13, 11, 13), np.int8)
    weights = random.integers(-128, 128, (15, 13, 3, 3), np.int8)
    model = integer_convolution(x, weights, -7, [1] * 4, 5)
    # On RV32 without a multiplier, the table of squares is faster still.
    assert shortcuts(model, tmp_path, "--march", march) == (set() if march == "rv32ec" else {"winograd"})
    actual = product.run(model, {"x": x}, "--march", march).outputs[0]
    np.testing.assert_array_equal(actual, exact_convolution(x, weights, -7, [1] * 4, 5))


def float_convolution(channels, side):
    feeds = {"x": floats(1, channels, side, side)}
    return nodes_model(["Conv <pads = [1, 1, 1, 1]> (x, w)"], feeds, w=floats(channels, channels, 3, 3, scale=0.1))


@pytest.mark.parametrize("options", [["--optimize", "size"], ["--optimize", "ram"], ["--march", "rv64gcv"]])
def test_other_goals_and_vectors_leave_it_out(options, tmp_path):
    assert shortcuts(float_convolution(16, 16), tmp_path) == {"winograd"}
    assert shortcuts(float_convolution(16, 16), tmp_path, *options) == set()


def test_weights_that_serve_few_pixels_stay_as_they_are(tmp_path):
    assert shortcuts(float_convolution(64, 2), tmp_path) == set()


def test_the_larger_weights_give_way_to_a_boards_flash(tmp_path):
    model = float_convolution(48, 12)
    assert shortcuts(model, tmp_path, "--board", "pico2") == {"winograd"}
    # The weights take 81 KiB as they are, and 144 KiB transformed.
    board = tmp_path / "mine.json"
    board.write_text(json.dumps({"format_version": 1, "name": "mine", "base": "pico2", "flash": {"size": "128K"}}))
    assert shortcuts(model, tmp_path, "--board", board) == set()
    notes = call("compile", tmp_path / "model.onnx", "--board", board, "-o", tmp_path / "net.elf").stderr
    assert "left out Winograd" in notes
    assert "optimised for" not in notes
