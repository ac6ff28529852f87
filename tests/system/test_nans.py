"""In f32 a NaN survives every minimum and maximum. NumPy is the reference, since ONNX Runtime drops some."""

import numpy as np
import product
import pytest
from helpers import floats, model_of, nodes_model, saved

TARGETS = [
    ("--march", "rv32imafc"),
    ("--march", "rv32imafc", "--optimize", "size"),
    ("--march", "rv64gcv"),
    ("--march", "rv32imafc_zve32f"),
    ("--march", "rv32imac", "--precision", "f32"),
]
BOUNDS = {"low": np.float32(-0.5), "high": np.float32(0.75), "zero": np.float32(0)}


def with_nans(values, *places):
    values.flat[list(places)] = np.nan
    return values


def extremes():
    x, other = with_nans(floats(5, 37), 0, 50, 184), with_nans(floats(5, 37, seed=1), 3, 50)
    expected = {
        "Relu(x)": np.maximum(x, 0),
        "Clip(x, low, high)": np.clip(x, -0.5, 0.75),
        "Min(x, other)": np.minimum(x, other),
        "Max(other, x)": np.maximum(other, x),
        "Max(zero, x)": np.maximum(0, x),
        "HardSigmoid(x)": np.clip(0.2 * x + 0.5, 0, 1),
        "Tanh(x)": np.tanh(x),
        "Exp(x)": np.exp(x),
        "ReduceMax(x, last)": x.max(1, keepdims=True),
        "ReduceMin(x, first)": x.min(0, keepdims=True),
        "ArgMax<axis = 1>(x)": x.argmax(1, keepdims=True),
    }
    feeds = {"x": x, "other": other}
    return nodes_model(expected, feeds, first=[0], last=[1], **BOUNDS), feeds, list(expected.values())


def assert_alike(outputs, expected):
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize("options", TARGETS)
def test_minima_and_maxima_keep_a_nan(options):
    model, feeds, expected = extremes()
    assert_alike(product.run(model, feeds, *options).outputs, expected)


def test_the_interpreter_keeps_it_too(tmp_path):
    model, feeds, expected = extremes()
    np.savez(tmp_path / "feeds.npz", **feeds)
    assert product.report("verify", saved(model, tmp_path), "--input", tmp_path / "feeds.npz", *TARGETS[0])["passed"]
    constants = [word for name in feeds for word in ("--const", f"{name}={tmp_path}/feeds.npz")]
    assert_alike(product.run(model, {}, *constants, *TARGETS[0]).outputs, expected)


@pytest.mark.parametrize("options", TARGETS)
@pytest.mark.parametrize(("low", "high"), [(0, np.inf), (0, 6), (-1, 1), (-np.inf, -0.25), (0.5, 2)])
def test_a_layers_own_clamp_keeps_a_nan(options, low, high):
    x, w = with_nans(floats(13, 9), 0, 60, 116), floats(9, 21)
    graph = "(float[13, 9] x) => (y) { p = MatMul(x, w) y = Clip(p, low, high) }"
    model = model_of(graph, w=w, low=np.float32(low), high=np.float32(high))
    assert_alike(product.run(model, {"x": x}, *options).outputs, [np.clip(x @ w, low, high)])


@pytest.mark.parametrize("options", TARGETS[:3])
@pytest.mark.parametrize("groups", [1, 16])
def test_a_nan_reaches_the_outputs_of_a_convolution_and_a_pool(options, groups):
    x = with_nans(floats(1, 16, 13, 13), 6 * 13 + 6)
    graph = f"""(float[1, 16, 13, 13] x) => (c, r, p) {{
        c = Conv<pads = [1, 1, 1, 1], group = {groups}>(x, w) other = Conv<pads = [1, 1, 1, 1], group = {groups}>(x, w)
        r = Relu(other) p = GlobalMaxPool(r) }}"""
    sums, rectified, peaks = product.run(model_of(graph, w=floats(16, 16 // groups, 3, 3)), {"x": x}, *options).outputs
    assert np.isnan(sums[0, 0, 5:8, 5:8]).all()
    assert_alike([rectified, peaks], [np.maximum(sums, 0), rectified.max((2, 3), keepdims=True)])


@pytest.mark.parametrize("options", TARGETS)
def test_a_nan_is_quantised_to_the_lowest_integer(options):
    feeds = {"x": with_nans(floats(20), 2, 19)}
    model = nodes_model(["QuantizeLinear(x, scale, zero)"], feeds, scale=np.float32(0.05), zero=np.int8(3))
    np.testing.assert_array_equal(product.run(model, feeds, *options).outputs[0], product.reference(model, feeds)[0])
