"""Paired bytes, the table of squares, skipped zeros and sparse weights, against exact sums and ONNX Runtime."""

import re

import numpy as np
import product
import pytest
from helpers import FORMATS, exact_convolution, floats, integer_convolution, model_of, nodes_model, saved


def assembly_of(model, folder, *options):
    product.report("compile", saved(model, folder), "--emit", "asm", "-o", folder / "net.s", *options)
    return (folder / "net.s").read_text()


def techniques(model, folder, *options):
    assembly = assembly_of(model, folder, *options)
    found = set(re.findall(r"^\w*?(paired|sparse|or_1x\d+_skipping|skipping)\w*:", assembly, re.MULTILINE))
    return {re.sub(r"or_1x\d+_skipping", "fallback", name) for name in found} | (
        {"table"} if "quarter squares" in assembly else set()
    )


def bytes_of(random, dtype, shape, spread):
    """Normal bytes around the middle of the type. A wide spread puts most of them at its two ends."""
    least = np.iinfo(dtype).min
    return (np.rint(random.normal(0, spread, shape)).clip(-128, 127) + 128 + least).astype(dtype)


def integer_layer(seed):
    """A layer whose first filters and pixels are all at the ends of their types, and its exact sums."""
    random = np.random.default_rng(seed)
    input_type, weight_type = [np.int8, np.uint8][seed % 2], [np.int8, np.uint8][seed // 2 % 2]
    size = [1, 1, 2][seed % 3]
    channels, outputs, rows, columns = random.integers([30, 25, 13, 13], [50, 40, 18, 18]).tolist()
    x = bytes_of(random, input_type, (1, channels, rows, columns), 150)
    x[:, :, 0], x[:, :, 1], x[:, :, 2, ::2] = np.iinfo(input_type).min, np.iinfo(input_type).max, 0
    weights = bytes_of(random, weight_type, (outputs, channels, size, size), random.choice([8, 30, 45]))
    weights[0], weights[1] = np.iinfo(weight_type).min, np.iinfo(weight_type).max
    zero, weight_zero = int(x[0, 0, 5, 5]), 0 if weight_type == np.int8 else int(random.integers(120, 136))
    pads = random.integers(0, size, 4).tolist()
    model = integer_convolution(x, weights, zero, pads, weight_zero)
    return model, {"x": x}, exact_convolution(x, weights, zero, pads, weight_zero)


@pytest.mark.parametrize("seed", range(12))
def test_pairs_are_exact(seed, tmp_path):
    model, feeds, expected = integer_layer(seed)
    options = ["--march", "rv32imc", "--harts", 2 if seed % 4 == 3 else 1]
    assert techniques(model, tmp_path, *options) == {"paired"}
    np.testing.assert_array_equal(product.run(model, feeds, *options).outputs[0], expected)


@pytest.mark.parametrize(
    ("weight", "pixel"), [(-51, -128), (51, -128), (-51, 127), (63, -128), (-64, -128), (-85, -128)]
)
def test_runs_that_fill_their_halves_are_exact(weight, pixel, tmp_path):
    x = np.full((1, 60, 12, 12), pixel, np.int8)
    x[..., 1::3] = -1 - pixel
    weights = np.full((24, 60, 1, 1), weight, np.int8)
    model = integer_convolution(x, weights, 0, [0] * 4)
    assert techniques(model, tmp_path, "--march", "rv32imc") == {"paired"}
    actual = product.run(model, {"x": x}, "--march", "rv32imc").outputs[0]
    np.testing.assert_array_equal(actual, exact_convolution(x, weights, 0, [0] * 4))


@pytest.mark.parametrize("outputs", [100, 103])
def test_paired_weights_are_held_in_blocks(outputs, tmp_path):
    random = np.random.default_rng(outputs)
    x, weights = bytes_of(random, np.int8, (1, 300, 9, 9), 90), bytes_of(random, np.int8, (outputs, 300, 1, 1), 45)
    model = integer_convolution(x, weights, 5, [0] * 4)
    options = ["--board", "esp32c3", "--max-ram", "80K"]
    assert re.search(r"paired_\d+x\d+_in_blocks", assembly_of(model, tmp_path, *options))
    actual = product.run(model, {"x": x}, *options).outputs[0]
    np.testing.assert_array_equal(actual, exact_convolution(x, weights, 5, [0] * 4))


@pytest.mark.parametrize("seed", range(4))
def test_the_table_of_squares_is_exact(seed, tmp_path):
    model, feeds, expected = integer_layer(seed)
    march = ["rv32ec", "rv32i"][seed // 2]
    assert techniques(model, tmp_path, "--march", march) == {"table"}
    result = product.run(model, feeds, "--march", march)
    np.testing.assert_array_equal(result.outputs[0], expected)
    assert result.report["instructions"] < 12 * product.compile_report(model)["macs"]


def quantized_network(random, side, kept=1.0):
    """A pointwise layer after a depthwise one with a Relu."""
    channels, outputs = (48, 60) if side > 1 else (200, 100)
    weights = {
        "s": np.float32(0.05),
        "z": np.int8(-128),
        "d": random.integers(1, 128, (channels, 1, 3, 3)).astype(np.int8),
        "ds": np.float32(random.uniform(0.001, 0.002, channels)),
        "w": bytes_of(random, np.int8, (outputs, channels, 1, 1), 35)
        * (random.random((outputs, channels, 1, 1)) < kept),
        "ws": np.float32(random.uniform(0.001, 0.002, outputs)),
        "n": np.int8(0),
        "b": np.int32(random.integers(-3000, 3000, outputs)),
    }
    graph = f"""(int8[1, {channels}, {side}, {side}] x) => (y) {{
        h = QLinearConv <pads = [1, 1, 1, 1], group = {channels}> (x, s, n, d, ds, n, s, z)
        y = QLinearConv(h, s, z, w, ws, n, s, n, b) }}"""
    return model_of(graph, **weights), (1, channels, side, side)


@pytest.mark.parametrize(
    ("march", "side", "kept", "expected"),
    [
        ("rv32imc", 1, 1, {"skipping"}),
        ("rv32imc", 11, 1, {"paired"}),
        ("rv32imc", 11, 0.2, {"sparse"}),
        ("rv64imac", 1, 0.1, {"sparse"}),
        ("rv32ec", 7, 1, {"table", "skipping"}),
        ("rv32ec", 7, 0.1, {"table", "sparse"}),
    ],
)
def test_every_technique_gives_the_same_bits(march, side, kept, expected, tmp_path):
    random = np.random.default_rng(side)
    model, shape = quantized_network(random, side, kept)
    assert {name.replace("fallback", "skipping") for name in techniques(model, tmp_path, "--march", march)} == expected
    assert techniques(model, tmp_path, "--march", "rv32imc_zve32x_zvl128b") == set()
    for x in (bytes_of(random, np.int8, shape, 150), np.full(shape, 127, np.int8)):
        plain = product.run(model, {"x": x}, "--march", "rv32imc_zve32x_zvl128b").outputs[0]
        assert np.abs(plain.astype(int) - product.reference(model, {"x": x})[0]).max() <= 1
        assert len(np.unique(plain)) > 8
        np.testing.assert_array_equal(product.run(model, {"x": x}, "--march", march).outputs[0], plain)


def test_upper_words_need_no_multiplier():
    x = np.float32([[-32768, 32767, 1e-4, -1e-4], [0, 1, -1, 3000], [-32768, 0, 0, 0]])
    model = nodes_model(["MatMul(x, w)"], {"x": x}, w=floats(4, 9, scale=0.2))
    for precision in ("q16", "fixed"):
        without, with_it = (
            product.run(model, {"x": x}, "--march", march, "--precision", precision).outputs[0]
            for march in ("rv32ec", "rv32emc")
        )
        np.testing.assert_array_equal(without, with_it)
        assert product.error_over_peak(without, product.reference(model, {"x": x})[0]) < 1e-4


def after(activation, rows, weights):
    terms = len(weights)
    return model_of(f"(float[{rows}, {terms}] x) => (y) {{ h = {activation}(x) y = MatMul(h, w) }}", w=weights)


@pytest.mark.parametrize(
    ("options", "rows", "expected"),
    [
        (["--march", "rv32imac"], 1, "skipping"),
        (["--march", "rv32imac"], 62, "fallback"),
        (["--march", "rv32imac", "--precision", "q16"], 62, "fallback"),
        (["--march", "rv64imac", "--harts", 2], 62, "fallback"),
        (["--march", "rv32imafc"], 1, "skipping"),
        (["--march", "rv32imac", "--weights", "f16"], 1, "skipping"),
    ],
)
def test_zeros_are_skipped_and_dense_data_loses_little(options, rows, expected, tmp_path):
    weights = np.float32(np.float16(floats(97, 120, scale=0.1)))
    model = after("Relu", rows, weights)
    assert expected in techniques(model, tmp_path, *options)
    noise = floats(rows, 97)
    # In the last, only some of the pixels are dense.
    counts = []
    for x in (noise - 0.5, np.abs(noise), noise + 5 * (np.arange(rows, dtype=np.float32)[:, None] // 8 % 2)):
        result = product.run(model, {"x": x}, *options)
        assert product.error_over_peak(result.outputs[0], product.reference(model, {"x": x})[0]) < 1e-4
        counts.append(result.report["instructions"])
    plain = after("Abs", rows, weights)
    assert techniques(plain, tmp_path, *options) == set()
    plain_count = product.run(plain, {"x": noise}, *options).report["instructions"]
    assert counts[0] < 0.75 * plain_count
    assert counts[1] < 1.1 * plain_count


@pytest.mark.parametrize("rows", [1, 62])
def test_the_worst_case_bounds_dense_data(rows, tmp_path):
    model, noise = after("Relu", rows, floats(200, 120, scale=0.1)), floats(rows, 200)
    options = ["--board", "pico2", "--max-ram", "8K" if rows == 1 else "400K"]
    compiled = product.report("compile", saved(model, tmp_path), "-o", tmp_path / "net.elf", *options)
    sparse, dense = (product.run(model, {"x": x}, *options).report for x in (noise, np.abs(noise)))
    assert sparse["estimated_milliseconds"] == pytest.approx(compiled["estimated_milliseconds"], rel=0.1)
    assert sparse["estimated_milliseconds"] < dense["estimated_milliseconds"] <= compiled["worst_milliseconds"]
    assert compiled["worst_milliseconds"] == dense["worst_milliseconds"] < 1.1 * dense["estimated_milliseconds"]
    steady = product.compile_report(after("Abs", rows, floats(200, 120)), *options)
    assert steady["worst_milliseconds"] == steady["estimated_milliseconds"]


def test_a_nan_is_no_zero():
    model, x = after("Relu", 1, floats(64, 64)), floats(1, 64)
    x[0, 7] = np.nan
    for march in ("rv32imafc", "rv32imac"):
        assert np.isnan(product.run(model, {"x": x}, "--march", march).outputs[0]).all()


@pytest.mark.parametrize("march", FORMATS)
@pytest.mark.parametrize("size", [1, 2])
def test_a_pruned_layer_costs_what_is_not_zero(march, size, tmp_path):
    weights = floats(30, 41, size, size)
    # One filter is whole, with an odd number of terms where it is pointwise, and one is empty.
    weights[2:] *= np.random.default_rng(0).random(weights[2:].shape) < 0.1
    weights[1] = 0
    feeds = {"x": floats(1, 41, 9, 11)}
    node = f"Conv <pads = [{size - 1}, 0, 0, {size - 1}]> (x, w, b)"
    pruned, whole = (nodes_model([node], feeds, w=w, b=floats(30)) for w in (weights, floats(*weights.shape)))
    assert techniques(pruned, tmp_path, "--march", march) == {"sparse"}
    result = product.run(pruned, feeds, "--march", march)
    assert product.error_over_peak(result.outputs[0], product.reference(pruned, feeds)[0]) <= 1e-5
    assert result.report["instructions"] < 0.75 * product.run(whole, feeds, "--march", march).report["instructions"]
    sizes = [product.compile_report(model, "--march", march)["weight_bytes"] for model in (pruned, whole)]
    assert sizes[0] < 0.4 * sizes[1]
