"""Convolutions and products at vector width. ONNX2RV_SEEDS runs more of them."""

import os

import numpy as np
import product
import pytest
from helpers import FASHION, assert_refused, floats, model_of

SEEDS = range(int(os.environ.get("ONNX2RV_SEEDS", 18)))
INTEGER_ISAS = [
    "rv32imc_zve32x_zvl128b",
    "rv64gcv",
    "rv32imc_zve32x",
    "rv64imac_zve64x_zvl256b",
    "rv32ec_zve32x_zvl64b",
]
FLOAT_ISAS = ["rv64gcv", "rv32imafc_zve32f_zvl128b", "rv64gcv_zvl256b"]


def options_for(seed, isas):
    goal = ["speed", "speed", "ram", "size"][seed // 2 % 4]
    return ["--march", isas[seed % len(isas)], "--vlen", [256, 1024][seed // 5 % 2], "--optimize", goal]


def random_window(seed):
    """The shapes of the input and the weights, and the attributes."""
    random = np.random.default_rng([seed, 6])
    some = lambda: int(random.integers(3, 75))  # noqa: E731
    groups, depth, width = [(1, some(), some()), (some(), 1, 1), (3, some() // 3, some() // 3 + 2), (1, 1, some())][
        seed % 4
    ]
    if seed % 3 == 2:  # so few outputs that pixels go in the lanes
        groups, depth, width = (int(random.integers(1, limit)) for limit in (3, 6, 3))
    kernel, strides, dilations = (random.integers(1, limit, 2).tolist() for limit in (6, 3, 3))
    pads = random.integers(0, 3, 4).tolist()
    if seed % 8 == 0:
        kernel, strides, pads = [1, 1], [1, 1], [0] * 4
    shape = [int(random.integers(1, 3)), groups * depth, *random.integers(9, [16, 16 if width > 2 else 60]).tolist()]
    attributes = f"group = {groups}, strides = {strides}, dilations = {dilations}, pads = {pads}"
    return shape, [groups * width, depth, *kernel], attributes


@pytest.mark.parametrize("seed", SEEDS)
def test_floats_match_onnx_runtime(seed):
    shape, kernel, attributes = random_window(seed)
    graph = f"""(float{shape} x) => (float[] y, float[] z) {{
        a = Conv<{attributes}>(x, w, b) c = Conv<{attributes}>(x, v) d = Add(c, a) y = Clip(d, low, high)
        t = Transpose<perm = [0, 1, 3, 2]>(x) p = MatMul(x, t) z = MatMul(p, x) }}"""
    weights = {"w": floats(*kernel, scale=0.2), "v": floats(*kernel, seed=1, scale=0.2), "b": floats(kernel[0])}
    model, feeds = model_of(graph, **weights, low=np.float32(-1), high=np.float32(6)), {"x": floats(*shape)}
    for precision, isas, tolerance in [("f32", FLOAT_ISAS, 1e-5), ("q16", INTEGER_ISAS, 1e-3)]:
        result = product.run(model, feeds, "--precision", precision, *options_for(seed, isas))
        for actual, expected in zip(result.outputs, product.reference(model, feeds), strict=True):
            assert product.error_over_peak(actual, expected) <= tolerance


@pytest.mark.parametrize("seed", SEEDS)
def test_int8_equals_the_scalar_code(seed):
    shape, kernel, attributes = random_window(seed)
    random = np.random.default_rng(seed)
    dtype, weight_type = [np.int8, np.uint8][seed // 4 % 2], [np.int8, np.int8, np.uint8][seed % 3]

    def codes(of, shape=()):
        return random.integers(np.iinfo(of).min, np.iinfo(of).max + 1, shape).astype(of)

    graph = f"""({np.dtype(dtype).name}{shape} x) => ({np.dtype(dtype).name}[] y, int32[] sums) {{
        y = QLinearConv<{attributes}>(x, one, xz, w, ws, wz, ys, yz, b)
        sums = ConvInteger<{attributes}>(x, w, xz, wz) }}"""
    # One channel's multiplier is large, which takes another path.
    scales = np.float32([*random.uniform(0.5, 2, kernel[0] - 1), 500 if seed % 5 == 0 else 1])
    weights = {"w": codes(weight_type, kernel), "wz": weight_type(131 if weight_type == np.uint8 else 0), "ws": scales}
    grids = {
        "one": np.float32(1),
        "xz": codes(dtype),
        "ys": np.float32(200 * np.prod(kernel[1:]) ** 0.5),
        "yz": codes(dtype),
    }
    model = model_of(graph, **weights, **grids, b=random.integers(-9000, 9000, kernel[0]).astype(np.int32))
    feeds = {"x": codes(dtype, shape)}
    scalar = product.run(model, feeds, "--march", "rv32imc")
    vector = product.run(model, feeds, *options_for(seed, INTEGER_ISAS))
    assert len(np.unique(scalar.outputs[1])) > 20
    for actual, expected in zip(vector.outputs, scalar.outputs, strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_doubles_and_saturation():
    model = model_of("(double[5, 19] x) => (double[5, 21] y) { y = MatMul(x, w) }", w=floats(19, 21).astype(np.float64))
    for scale, march, precision, status in [(1, "rv64gcv", "f32", 0), (9000, "rv32imc_zve32x_zvl128b", "q16", 1)]:
        feeds = {"x": floats(5, 19).astype(np.float64) * scale}
        result = product.run(model, feeds, "--march", march, "--precision", precision)
        expected = np.clip(product.reference(model, feeds)[0], -32768, 32768)
        assert result.report["status"] == status
        assert product.error_over_peak(result.outputs[0], expected) < (1e-14 if status == 0 else 1e-6)


@pytest.mark.parametrize(("march", "words"), [("rv64gcv_zvl256b", "at least 256"), ("rv64gc", "no vectors")])
def test_too_short_a_vlen_is_refused(march, words):
    assert_refused(product.call("verify", FASHION, "--march", march, "--vlen", 128), "--vlen 128", words)
