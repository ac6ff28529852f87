"""Only what is quantised exactly runs as integers, and with scales that are powers of two it gives ONNX's bits."""

import numpy as np
import product
import pytest
from helpers import assert_matches_reference, floats, model_of, saved

MARCHES = ["rv32imc", "rv32ec", "rv64gc", "rv32imc_zve32x"]


def codes(*shape, limit=128, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-limit, limit, shape).astype(np.int8)


def assert_same_bits(model, feeds, march):
    (expected,) = product.reference(model, feeds)
    assert len(np.unique(expected)) > 8
    np.testing.assert_array_equal(product.run(model, feeds, "--march", march).outputs[0], expected, strict=True)


@pytest.mark.parametrize("small", [1e-5, 1e-3])
def test_small_weights_after_a_cast_are_not_taken_for_zero(small):
    weights = np.float32([[1, 1], [small, -small], [small, 3 * small]])
    model = model_of("(uint8[4, 3] x) => (y) { f = Cast<to = 1>(x) y = MatMul(f, w) }", w=weights)
    feeds = {"x": np.uint8([[0, 255, 7], [0, 3, 200], [0, 0, 1], [0, 90, 90]])}
    (actual,) = product.run(model, feeds, "--march", "rv32imafc").outputs
    np.testing.assert_allclose(actual, product.reference(model, feeds)[0], rtol=1e-5, atol=1e-4 * small)


def test_an_epsilon_is_no_zero_point():
    graph = "(uint8[2, 3] x) => (y) { f = Cast<to = 1>(x) s = Add(f, epsilon) y = MatMul(s, w) }"
    model = model_of(graph, epsilon=np.float32(5e-7), w=np.ones((3, 2), np.float32))
    (actual,) = product.run(model, {"x": np.zeros((2, 3), np.uint8)}, "--march", "rv32imafc").outputs
    np.testing.assert_allclose(actual, np.full((2, 2), 1.5e-6), rtol=1e-5)


@pytest.mark.parametrize("march", MARCHES)
@pytest.mark.parametrize(("terms", "output_scale"), [(1, 2**-6), (1, 2**-7), (5, 2**-5), (40, 2**-3)])
@pytest.mark.parametrize("zero", [0, -3])
def test_a_layer_rounds_once_and_ties_go_to_even(march, terms, output_scale, zero):
    graph = f"""(int8[64, {terms}] x) => (y) {{
        xr = DequantizeLinear(x, xs) wr = DequantizeLinear(w, ws) p = MatMul(xr, wr) s = Add(p, bias)
        y = QuantizeLinear(s, ys, yz) }}"""
    # The bias has fractions of the sum's unit, which a first rounding would lose.
    bias = np.float32(np.arange(-6, 6) * 2**-9)
    scales = {"xs": np.float32(2**-4), "ws": np.float32(2**-3), "ys": np.float32(output_scale)}
    model = model_of(graph, w=codes(terms, 12, limit=6), bias=bias, yz=np.int8(zero), **scales)
    assert_same_bits(model, {"x": codes(64, terms, limit=30)}, march)


@pytest.mark.parametrize("march", MARCHES)
@pytest.mark.parametrize(
    "node", ["Add(a, b)", "Sub(a, b)", "Mul(a, b)", "AveragePool<kernel_shape = [2, 2]>(a)", "Identity(b)"]
)
def test_ties_go_to_even_outside_layers_too(march, node):
    graph = f"""(int8[1, 3, 8, 8] x, int8[1, 3, 8, 8] z) => (y) {{
        a = DequantizeLinear(x, coarse, zero) b = DequantizeLinear(z, fine) r = {node}
        y = QuantizeLinear(r, coarse, zero) }}"""
    model = model_of(graph, coarse=np.float32(2**-3), fine=np.float32(2**-5), zero=np.int8(5))
    assert_same_bits(model, {"x": codes(1, 3, 8, 8, limit=50), "z": codes(1, 3, 8, 8, seed=1, limit=50)}, march)


@pytest.mark.parametrize("march", MARCHES)
@pytest.mark.parametrize(("size", "groups", "outputs"), [(3, 24, 24), (3, 1, 24), (1, 1, 24), (3, 1, 1)])
def test_a_residual_joins_the_sum_before_it_is_rounded(march, size, groups, outputs, tmp_path):
    graph = f"""(int8[1, 24, 13, 14] x, int8[1, 13, 14, {outputs}] r) => (y) {{
        xr = DequantizeLinear(x, xs) wr = DequantizeLinear(w, ws) rr = DequantizeLinear(r, rs, rz)
        c = Conv <pads = {[size // 2] * 4}, group = {groups}> (xr, wr)
        t = Transpose <perm = [0, 2, 3, 1]> (c) s = Add(t, rr) y = QuantizeLinear(s, ys, yz) }}"""
    scales = {"xs": 2**-4, "ws": 2**-4, "rs": 2**-4, "ys": 2**-3}
    weights = {"w": codes(outputs, 24 // groups, size, size, limit=6), "rz": np.int8(9), "yz": np.int8(-3)}
    model = model_of(graph, **weights, **{name: np.float32(scale) for name, scale in scales.items()})
    assert_same_bits(model, {"x": codes(1, 24, 13, 14, limit=30), "r": codes(1, 13, 14, outputs, seed=1)}, march)
    product.report("compile", saved(model, tmp_path), "--emit", "ir", "-o", tmp_path / "net.ir", "--march", march)
    assert "residual_multiplier 0.5" in (tmp_path / "net.ir").read_text()


def test_a_chain_of_shared_sums_between_two_grids():
    chain = " ".join(f"s{n} = Add(t{n}, t{n}) t{n + 1} = Mul(s{n}, half)" for n in range(200))
    graph = f"(int8[64] x) => (y) {{ t0 = DequantizeLinear(x, scale) {chain} y = QuantizeLinear(t200, scale, zero) }}"
    model = model_of(graph, scale=np.float32(0.1), half=np.float32(0.5), zero=np.int8(0))
    assert_same_bits(model, {"x": codes(64)}, "rv32imc")


def test_calibration_keeps_a_bias_within_half_a_unit_of_the_sum(tmp_path):
    # The samples have a mean of zero, so the rounding of the weights calls for no correction of the bias.
    weights, bias, samples = floats(6, 4), floats(4), np.concatenate([floats(25, 6), -floats(25, 6)])
    model = model_of("(float[1, 6] x) => (y) { y = Gemm(x, w, b) }", w=weights, b=bias)
    np.save(tmp_path / "samples.npy", samples)
    options = ["--precision", "int8", "--calibrate", tmp_path / "samples.npy", "--march", "rv32imafc"]
    units = product.compile_report(model, *options)["inputs"][0]["scale"] * np.abs(weights).max(0) / 127
    (actual,) = product.run(model, {"x": np.zeros((1, 6), np.float32)}, *options).outputs
    assert (np.abs(actual - bias) <= 0.51 * units).all()


@pytest.mark.parametrize(("axis", "scales"), [(0, (3, 12)), (1, (10, 3)), (-1, (10, 3))])
def test_blocks_of_constant_weights_run_along_one_axis(axis, scales):
    graph = (
        f"(float[2, 10] x) => (y) {{ w = DequantizeLinear<axis = {axis}, block_size = 4>(q, s, z)\n y = MatMul(x, w) }}"
    )
    weights = {"q": np.int8(floats(10, 12, scale=30)), "s": floats(*scales), "z": np.int8(floats(*scales, scale=5))}
    assert_matches_reference(model_of(graph, 21, **weights), {"x": floats(2, 10)})
