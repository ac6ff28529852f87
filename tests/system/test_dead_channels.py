"""Channels that cannot affect the result go, and those that can stay, however small they are."""

import numpy as np
import product
import pytest
from helpers import floats, model_of, saved
from product import call

SHAPE = (1, 4, 10, 10)
DEAD = [1, 2, 5, 11]


def network(between, first=None, bias=None, second=None, pads=0, **constants):
    """Two layers with twelve channels between them, which `between` takes from `a` to `h`."""
    graph = f"""(float{list(SHAPE)} x) => (y) {{
        a = Conv(x, first, bias) {between}
        y = Conv <pads = {[pads] * 4}> (h, second) }}"""
    return model_of(
        graph,
        first=floats(12, 4, 1, 1) if first is None else np.float32(first),
        bias=floats(12) if bias is None else np.float32(bias),
        second=floats(5, 12, 2, 2) if second is None else np.float32(second),
        **constants,
    )


def scaled(weights, factor, axis=0):
    factors = np.ones(weights.shape[axis])
    factors[DEAD] = factor
    return np.float32(weights * np.expand_dims(factors, [other for other in range(weights.ndim) if other != axis]))


def share_left(model, whole, loudness=1):
    """Checks the outputs, and returns the multiply-accumulates as a share of those of `whole`."""
    feeds = {"x": floats(*SHAPE, scale=loudness)}
    expected = product.reference(model, feeds)[0]
    for march in ("rv32imafc", "rv32imac"):
        assert product.error_over_peak(product.run(model, feeds, "--march", march).outputs[0], expected) < 1e-4
    return product.compile_report(model)["macs"] / product.compile_report(whole)["macs"]


CHAINS = {
    "relu": "h = Relu(a)",
    "sigmoid": "h = Sigmoid(a)",
    "slopes": "h = PRelu(a, slopes)",
    "depthwise": "r = Relu(a) d = Conv <group = 12> (r, filters, bias) h = HardSwish(d)",
    "max_pool": "r = Relu(a) h = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)",
    "average_pool": "r = Tanh(a) h = AveragePool <kernel_shape = [3, 3], strides = [2, 2]> (r)",
    "residual": "r = Relu(a) d = Conv <group = 12> (r, points) h = Add(d, r)",
}
CONSTANTS = {"slopes": floats(12, 1, 1), "filters": floats(12, 1, 3, 3), "points": floats(12, 1, 1, 1, seed=1)}


def chained(chain, **weights):
    return network(
        CHAINS[chain], **weights, **{name: value for name, value in CONSTANTS.items() if name in CHAINS[chain]}
    )


@pytest.mark.parametrize("chain", CHAINS)
def test_constant_channels_join_the_next_bias(chain):
    model = chained(chain, first=scaled(floats(12, 4, 1, 1), 1e-30))
    assert share_left(model, chained(chain)) == pytest.approx(8 / 12)


@pytest.mark.parametrize("factor", [0, 1e-30])
def test_channels_that_nothing_weighs_go(factor):
    model = chained("depthwise", second=scaled(floats(5, 12, 2, 2), factor, axis=1), pads=1)
    assert share_left(model, chained("depthwise", pads=1)) == pytest.approx(8 / 12)


def test_a_constant_that_meets_padding_stays_unless_it_is_zero():
    bias = floats(12)
    bias[DEAD] = [-1, -2, 1, 2]
    model = chained("relu", first=scaled(floats(12, 4, 1, 1), 0), bias=bias, pads=1)
    assert share_left(model, chained("relu", pads=1)) == pytest.approx(10 / 12)


@pytest.mark.parametrize("amplifier", ["second", "filters", "slopes", "earlier"])
def test_a_tiny_channel_that_is_amplified_stays(amplifier):
    weights = {"first": scaled(floats(12, 4, 1, 1), 1e-20), "bias": np.zeros(12), "second": floats(5, 12, 2, 2)}
    weights |= {"filters": floats(12, 1, 3, 3), "slopes": floats(12, 1, 1)}
    between = "r = Relu(a) d = Conv <group = 12> (r, filters) e = Abs(d) h = Mul(e, slopes)"
    whole = network(between, filters=weights["filters"], slopes=weights["slopes"])
    if amplifier == "earlier":
        weights |= {"first": scaled(floats(12, 4, 1, 1), 1e20), "second": scaled(weights["second"], 1e-20, axis=1)}
    else:
        weights[amplifier] = scaled(weights[amplifier], 1e20, axis=1 if amplifier == "second" else 0)
    assert share_left(network(between, **weights), whole) == 1


def test_tiny_weights_of_a_huge_feature_stay():
    first = np.float32([[1e-20, 0], [0, 1], [0, -1]])
    model = model_of(
        "(float[1, 2] x) => (y) { a = Gemm <transB = 1> (x, v) h = Relu(a) y = MatMul(h, w) }", v=first, w=floats(3, 2)
    )
    feeds = {"x": np.float32([[3e20, 2]])}
    actual = product.run(model, feeds, "--march", "rv32imafc").outputs[0]
    np.testing.assert_allclose(actual, product.reference(model, feeds)[0], rtol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_features_and_channels_of_any_scale_stay(seed):
    """Few channels share a feature, and some have no bias, so that one says little of another's scale."""
    random = np.random.default_rng(seed)
    features, channels = 10 ** random.uniform(-12, 12, (2, 8))
    links = np.eye(8) + (random.random((8, 8)) < 0.05 * seed)
    weights = {
        "v": floats(8, 8, seed=seed) * links * channels / features[:, None],
        "b": -0.2 * channels * random.integers(0, 2, 8),
        "w": floats(8, 3) / channels[:, None] * 1e6,
        "c": floats(3) * 1e6,
    }
    graph = "(float[16, 8] x) => (y) { a = Gemm(x, v, b) h = Relu(a) y = Gemm(h, w, c) }"
    model = model_of(graph, **{name: np.float32(value) for name, value in weights.items()})
    feeds = {"x": np.float32(floats(16, 8) * features)}
    actual = product.run(model, feeds, "--march", "rv32imafc").outputs[0]
    assert product.error_over_peak(actual, product.reference(model, feeds)[0]) < 1e-5


def test_channels_that_something_mixes_or_returns_stay():
    first = scaled(floats(12, 4, 1, 1), 0)
    assert share_left(network("h = Softmax <axis = 1> (a)", first), network("h = Relu(a)")) == 1
    model = chained("relu", first=first)
    model.graph.output.add(name="h")
    assert share_left(model, chained("relu")) == 1


@pytest.mark.parametrize("seed", range(3))
def test_integers_keep_their_bits(seed, tmp_path):
    random = np.random.default_rng(seed)
    first, second = random.integers(-127, 128, (12, 4, 1, 1)), random.integers(-127, 128, (20, 12, 1, 1))
    first[DEAD], second[:, [0, 7]] = 0, 0
    graph = f"""(int8{list(SHAPE)} x) => (y) {{
        a = QLinearConv(x, s, z, first, ws, n, s, z, bias)
        d = QLinearConv <group = 12> (a, s, z, filters, ws, n, s, z)
        p = MaxPool <kernel_shape = [2, 2]> (d)
        y = QLinearConv(p, s, z, second, ws, n, s, n) }}"""
    weights = {"first": first, "second": second, "filters": random.integers(-127, 128, (12, 1, 3, 3)), "z": -20, "n": 0}
    scales = {"s": np.float32(0.0731), "ws": np.float32(0.00377), "bias": np.int32(random.integers(-9000, 9000, 12))}
    model = model_of(graph, **{name: np.int8(value) for name, value in weights.items()}, **scales)
    notes = call("compile", saved(model, tmp_path), "-o", tmp_path / "net.elf").stderr
    assert "removed 12 of the layers' 44 channels" in notes
    feeds = {"x": random.integers(-128, 128, SHAPE, np.int8)}
    pruned = product.run(model, feeds, "--march", "rv32imc").outputs[0]
    model.graph.output.add(name="p")
    np.testing.assert_array_equal(pruned, product.run(model, feeds, "--march", "rv32imc").outputs[0])
    assert np.abs(pruned.astype(int) - product.reference(model, feeds)[0]).max() <= 1
    assert len(np.unique(pruned)) > 30
