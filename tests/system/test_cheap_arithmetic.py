"""Conversions, roundings and divisions that take a short way. numpy says what the long way gives."""

import numpy as np
import product
import pytest
from helpers import assert_matches_reference, floats, model_of, nodes_model

MARCHES = ["rv32imafdc", "rv32imac", "rv64imac", "rv32imafc_zve32f"]


def assert_same_bits(nodes, feeds, march, **constants):
    """`nodes` has the expected output of each node. Any NaN is as good as another."""
    outputs = product.run(nodes_model(nodes, feeds, **constants), feeds, "--march", march, "--precision", "f32").outputs
    for (node, expected), actual in zip(nodes.items(), outputs, strict=True):
        np.testing.assert_array_equal(actual, expected, err_msg=node, strict=True)
        np.testing.assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]), node)


def integers_of_every_length(dtype):
    random = np.random.default_rng(0)
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, 2000, dtype) >> random.integers(0, limits.bits, 2000, dtype)
    # Some of these lie halfway between two floats, and others just beside that.
    edges = [(size << shift) + step for size in (1, 2**24 + 1, 2**24 + 3) for shift in range(64) for step in (-1, 0, 1)]
    inside = [value for edge in edges for value in (edge, -edge) if limits.min <= value <= limits.max]
    return np.hstack([values, np.array(inside, dtype)])


def floats_of_every_size():
    random = np.random.default_rng(0)
    special = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 2**31, -(2**31), 2**63, -(2**63), 2**64, 2**23 - 0.5])
    ordinary = np.float32(random.normal(size=2000) * 2.0 ** random.integers(-4, 66, 2000))
    anything = random.integers(0, 2**32, 4000, np.uint32).view(np.float32)
    return np.hstack([special, np.arange(-9, 10, dtype=np.float32) / 4, ordinary, anything])


def truncated(values, dtype):
    """ONNX leaves open what does not fit. It saturates as on RISC-V, where a NaN gives the upper limit."""
    limits = np.iinfo(dtype)
    clamped = (max(value, limits.min) if value < limits.max else limits.max for value in values.tolist())
    return np.array([int(value) for value in clamped], dtype)


@pytest.mark.parametrize("march", MARCHES)
def test_casts(march):
    x, longs, naturals = floats_of_every_size(), integers_of_every_length(np.int64), integers_of_every_length(np.uint64)
    with np.errstate(invalid="ignore"):
        feeds = {"x": x, "doubles": x.astype(np.float64), "longs": longs, "naturals": naturals}
    types = {6: np.int32, 12: np.uint32, 7: np.int64, 13: np.uint64}
    nodes = {f"Cast<to={to}>({name})": truncated(x, dtype) for to, dtype in types.items() for name in ("x", "doubles")}
    for name in ("longs", "naturals"):
        nodes[f"Cast<to=1>({name})"] = feeds[name].astype(np.float32)
        nodes[f"Cast<to=11>({name})"] = feeds[name].astype(np.float64)
    assert_same_bits(nodes, feeds, march)


@pytest.mark.parametrize("march", MARCHES)
def test_integer_division(march):
    feeds = {"words": integers_of_every_length(np.int32), "longs": integers_of_every_length(np.int64)}
    nodes, divisors = {}, {}
    for name, values in feeds.items():
        others = np.random.default_rng(1).permutation(values) | 1
        for divisor in [*values.dtype.type([2, 7, -12, 2**31 - 1, -(2**31)]), np.where(others == -1, 3, others)]:
            divisors[key := f"d{len(divisors)}"] = divisor
            nodes[f"Div({name}, {key})"] = (values - np.fmod(values, divisor)) // divisor
            nodes[f"Mod({name}, {key})"] = values % divisor
    assert_same_bits(nodes, feeds, march, **divisors)


@pytest.mark.parametrize("march", ["rv32imac", "rv64imac", "rv32imafc"])
def test_floats_that_are_rounded_scaled_or_divided(march):
    x = floats_of_every_size()
    column = np.hstack([x[:5], x[-12:], np.float32([1, 2 - 2**-23, 1 + 2**-23])]).reshape(-1, 1)
    constants = {"tiny": np.float32(2**-100), "eight": np.float32(8), "tenth": np.float32(-0.1)}
    with np.errstate(all="ignore"):
        nodes = {"Floor(x)": np.floor(x), "Ceil(x)": np.ceil(x), "Round(x)": np.rint(x), "Div(x, column)": x / column}
        for name, value in constants.items():
            nodes |= {f"Mul(x, {name})": x * value, f"Div(x, {name})": x / value}
    assert_same_bits(nodes, {"x": x, "column": column}, march, **constants)


@pytest.mark.parametrize("march", ["rv32imac", "rv64imac"])
def test_q16_quotients_are_right_to_a_step(march):
    random = np.random.default_rng(2)
    x = np.float32(random.integers(-(2**24), 2**24, (4, 500)) / 2**16)
    divisors = {
        "alike": np.float32([[3], [-7], [0.9], [11]]),
        "mixed": np.float32([[3000], [0.2], [-1e6], [1]]),
        "spread": np.float32([[0.01], [0.02], [-0.03], [1000]]),
    }
    feeds = {"x": x, "others": np.float32(random.integers(2**10, 2**24, x.shape) / 2**16)}
    model = nodes_model([f"Div(x, {name})" for name in [*divisors, "others"]], feeds, **divisors)
    outputs = product.run(model, feeds, "--march", march, "--precision", "q16").outputs
    for actual, divisor in zip(outputs, [*divisors.values(), feeds["others"]], strict=True):
        # The output comes back as a float32, which rounds it again.
        np.testing.assert_allclose(actual, x.astype(np.float64) / divisor, rtol=2**-23, atol=2**-16)


def test_a_q16_quotient_that_is_whole_keeps_its_floor():
    divisors = np.float32([[3000], [0.25], [7000]])
    model = model_of("(float[3, 4] x) => (y) { q = Div(x, d) \n y = Floor(q) }", d=divisors)
    wholes = np.tile(np.float32([-4, -3, 3, 4]), (3, 1))
    np.testing.assert_array_equal(product.run(model, {"x": wholes * divisors}, "--precision", "q16").outputs[0], wholes)


def test_fixed_divides_the_channels_of_a_layer():
    model = model_of(
        "(float[1, 3, 6, 6] x) => (y) { c = Conv(x, w) \n r = Relu(c) \n q = Div(r, d) \n y = Conv(q, w) }",
        w=floats(3, 3, 1, 1),
        d=np.float32([0.2, -3, 50]).reshape(3, 1, 1),
    )
    assert_matches_reference(model, {"x": floats(1, 3, 6, 6)}, marches=["rv32imac"])


def test_positions_that_all_channels_share():
    feeds = {"x": floats(1, 12, 5, 6), "grid": floats(1, 4, 3, 2, scale=0.7), "rois": np.float32([[0.5, -1, 4, 3.5]])}
    nodes = ["GridSample(x, grid)", "RoiAlign<output_height=2, output_width=3, sampling_ratio=2>(x, rois, images)"]
    assert_matches_reference(nodes_model(nodes, feeds, images=np.zeros(1, np.int64)), feeds)


def test_a_quantized_image_is_resized_within_a_step():
    model = model_of(
        """(int8[1, 3, 5, 6] x) => (y) { r = DequantizeLinear(x, step, zero)
        large = Resize<mode="linear">(r, , scales) y = QuantizeLinear(large, step, zero) }""",
        step=np.float32(0.05),
        zero=np.int8(-3),
        scales=np.float32([1, 1, 2, 1.5]),
    )
    feeds = {"x": np.random.default_rng(3).integers(-128, 128, (1, 3, 5, 6), np.int8)}
    (actual,), (expected,) = product.run(model, feeds).outputs, product.reference(model, feeds)
    assert np.abs(actual.astype(int) - expected).max() <= 1
