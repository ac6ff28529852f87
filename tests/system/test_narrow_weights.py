"""Weights that stay as small as the file has them, and those that --weights makes so."""

import re

import ml_dtypes
import numpy as np
import onnx
import product
import pytest
from helpers import assert_refused, floats, model_of, nodes_model, saved
from networks import ordinary_cnn
from onnx import numpy_helper
from product import call

# Between them, these take every codec through the scalar and the vector generators.
TARGETS = [
    "--march rv64gc",
    "--march rv64gcv",
    "--march rv32imac",
    "--march rv64imac",
    "--march rv32imc_zve32x",
    "--march rv32imafc --harts 3",
    "--march rv32imac --precision q16",
    "--march rv64gc --precision q16",
    "--march rv32ec --optimize size",
    "--march rv64gcv_zvl256b --optimize ram",
]


def assert_close_and_small(model, feeds, expected, options, most_bytes):
    result = product.run(model, feeds, *options.split())
    assert result.report["status"] == 0
    is_float = re.match(r"--march rv\d\d(g|imaf)", options) and "q16" not in options
    assert product.error_over_peak(result.outputs[0], expected) <= (1e-5 if is_float else 1e-3)
    assert product.compile_report(model, *options.split())["weight_bytes"] <= most_bytes


def stored(rng, kind, shape, axis, block_axis):
    """Returns the node that makes the weights `w`, its constants, the weights' numbers and the bytes that they need."""
    if kind in ("float16", "bfloat16"):
        # The faintest of these are subnormal in float16.
        values = rng.normal(0, 0.2, shape) * np.where(rng.random(shape) < 0.1, 1e-5, 1)
        values = values.astype(np.float16 if kind == "float16" else ml_dtypes.bfloat16)
        return "w = Cast<to=1>(q)", {"q": values}, values.astype(np.float32), values.nbytes
    name, grain = kind.split()
    dtype = getattr(ml_dtypes, name, None) or getattr(np, name)
    limits = ml_dtypes.iinfo(dtype)
    steps = rng.integers(limits.min, limits.max + 1, shape)
    if grain == "blocks":
        table = tuple(-(-extent // 8) if which == block_axis else extent for which, extent in enumerate(shape))
        attributes = f"<axis={block_axis}, block_size=8>"

        def spread(entries):
            return np.take(entries, np.arange(shape[block_axis]) // 8, block_axis)
    else:
        table = (shape[axis],) if grain == "channels" else ()
        attributes = f"<axis={axis}>"

        def spread(entries):
            return entries.reshape([-1 if which == axis else 1 for which in range(len(shape))])

    scales = np.asarray(rng.uniform(0.2, 0.6, table) / limits.max, np.float32)
    zeros = np.asarray(rng.integers(limits.max // 4, limits.max, table) if limits.min == 0 else np.zeros(table, int))
    constants = {"q": steps.astype(dtype), "s": scales, "z": zeros.astype(dtype)}
    values = ((steps - spread(zeros)) * spread(scales)).astype(np.float32)
    size = steps.size * limits.bits // 8 + 5 * max(scales.size, shape[axis])
    return f"w = DequantizeLinear{attributes}(q, s, z)", constants, values, size


KINDS = [
    "float16",
    "bfloat16",
    "int8 channels",
    "uint8 tensor",
    "uint8 blocks",
    "int4 channels",
    "int4 blocks",
    "uint4 blocks",
    "uint4 channels",
]
# Each has its node, its input's shape, its weights' shape, their output axis and the axis along which blocks run.
LAYERS = {
    "vector": ("MatMul(x, w)", (1, 77), (77, 45), 1, 0),
    "matrix": ("Gemm<transB=1>(x, w)", (11, 52), (37, 52), 0, 1),
    "convolution": ("Conv<pads=[1,1,1,1]>(x, w)", (1, 16, 7, 6), (21, 16, 3, 3), 0, 1),
    "groups": ("Conv<group=2, strides=[2,1]>(x, w)", (2, 32, 6, 5), (26, 16, 3, 1), 0, 1),
    "depthwise": ("Conv<group=37, pads=[2,2,2,2]>(x, w)", (1, 37, 6, 9), (37, 1, 5, 5), 0, None),
}
CASES = [(kind, layer) for kind in KINDS for layer in LAYERS if LAYERS[layer][4] is not None or "blocks" not in kind]


@pytest.mark.parametrize("turn", range(2))
@pytest.mark.parametrize(("kind", "layer"), CASES)
def test_narrow_weights_are_decoded_in_the_kernel(kind, layer, turn):
    number = CASES.index((kind, layer))
    node, input_shape, shape, axis, block_axis = LAYERS[layer]
    making, constants, values, size = stored(np.random.default_rng(number), kind, shape, axis, block_axis)
    head = f"(float{list(input_shape)} x) => (y)"
    feeds = {"x": floats(*input_shape)}
    expected = product.reference(model_of(f"{head} {{ s = {node} y = Relu(s) }}", w=values), feeds)[0]
    model = model_of(f"{head} {{ {making} t = {node} y = Relu(t) }}", opset=21, **constants)
    model.ir_version = 10
    if layer == "depthwise" and "4" in kind:
        size += values.size // 2
    # Each output has a bias or an exponent, and each hart a header.
    options = TARGETS[(number * 3 + turn * 5) % len(TARGETS)]
    assert_close_and_small(model, feeds, expected, options, size + 9 * shape[axis] + 200)


@pytest.mark.parametrize(
    ("march", "instruction"), [("rv32imafc_zfh", "fcvt.s.h"), ("rva22u64", "fcvt.s.h"), ("rva23u64", "vfwcvt.f.f.v")]
)
def test_float16_takes_the_cores_own_conversions(march, instruction, tmp_path):
    weights = floats(64, 40).astype(np.float16)
    model = model_of("(float[3,64] x) => (y) { w = Cast<to=1>(q) y = MatMul(x, w) }", q=weights)
    feeds = {"x": floats(3, 64)}
    assert product.error_over_peak(product.run(model, feeds, "--march", march).outputs[0], feeds["x"] @ weights) < 1e-6
    product.report("compile", saved(model, tmp_path), "--march", march, "-o", tmp_path / "m.s")
    assert instruction in (tmp_path / "m.s").read_text()


def test_a_batch_normalisation_does_not_widen_float16():
    graph = "(float[1,32,4,4] x) => (y) { w = Cast<to=1>(q) c = Conv(x, w) y = BatchNormalization(c, g, b, m, v) }"
    constants = {name: floats(48, seed=seed) ** 2 + 0.1 for seed, name in enumerate("gbmv")}
    model = model_of(graph, q=floats(48, 32, 3, 3).astype(np.float16), **constants)
    feeds = {"x": floats(1, 32, 4, 4)}
    assert_close_and_small(model, feeds, product.reference(model, feeds)[0], TARGETS[0], 2 * 48 * 32 * 9 + 1500)


@pytest.mark.parametrize("options", [TARGETS[0], TARGETS[1], TARGETS[2], TARGETS[6]])
@pytest.mark.parametrize("kind", ["float16", "bfloat16", "uint8 channels", "int4 blocks"])
def test_a_table_is_decoded_as_it_is_looked_up(kind, options):
    making, constants, values, size = stored(np.random.default_rng(1), kind, (150, 37), 0, 1)
    model = model_of(f"(int64[5] x) => (y) {{ {making} y = Gather(w, x) }}", opset=21, **constants)
    model.ir_version = 10
    rows = np.array([0, 149, 7, -2, 7])
    assert_close_and_small(model, {"x": rows}, values[rows], options, size + 600)


TIED = "(int64[3] x) => (y) {{ {making} e = Gather(w, x) t = Transpose(w) y = MatMul(e, t) }}"


@pytest.mark.parametrize("options", [TARGETS[0], TARGETS[1], TARGETS[5]])
@pytest.mark.parametrize("kind", ["float32", "float16", "int8 channels", "int4 channels"])
def test_a_tied_table_is_stored_once(kind, options):
    if kind == "float32":
        values = floats(300, 64)
        making, constants, size = "w = Identity(q)", {"q": values}, values.nbytes
    else:
        making, constants, values, size = stored(np.random.default_rng(2), kind, (300, 64), 0, 1)
    model = model_of(TIED.format(making=making), opset=21, **constants)
    model.ir_version = 10
    rows = np.array([299, 0, 31])
    assert_close_and_small(model, {"x": rows}, values[rows] @ values.T, options, size + 9 * 300)


@pytest.mark.parametrize("weights", ["f16", "int8", "int4"])
def test_a_tied_table_stays_tied_when_it_is_rounded(weights):
    model = model_of(TIED.format(making="w = Identity(q)"), q=floats(300, 128))
    bits = {"f16": 16, "int8": 8, "int4": 6}[weights]
    size = product.compile_report(model, "--march", "rv64gc", "--weights", weights)["weight_bytes"]
    assert size <= 300 * (128 * bits // 8 + 14)


@pytest.mark.parametrize(
    ("bits", "terms", "extras"),
    [(4, 96, ""), (4, 70, "zeros"), (4, 96, "zeros bias"), (8, 64, "zeros"), (4, 64, "reals"), (4, 64, "order")],
)
def test_matmul_nbits(bits, terms, extras):
    rng = np.random.default_rng(terms)
    outputs, blocks = 19, -(-terms // 32)
    constants = {
        "q": rng.integers(0, 256, (outputs, blocks, 32 * bits // 8), np.uint8),
        "s": rng.uniform(0.01, 0.03, outputs * blocks).astype(np.float32),
    }
    if "zeros" in extras:
        constants["z"] = rng.integers(0, 256, outputs * -(-blocks * bits // 8), np.uint8)
    if "reals" in extras:
        constants["z"] = rng.uniform(6, 9, outputs * blocks).astype(np.float32)
    if "order" in extras:
        constants["g"] = rng.permutation(np.arange(terms) // 32).astype(np.int32)
    if "bias" in extras:
        constants["b"] = floats(outputs)
    feeds = {"x": floats(2, 3, terms)}
    attributes = f"<K={terms}, N={outputs}, bits={bits}, block_size=32>"
    model = nodes_model([f"com.microsoft.MatMulNBits{attributes}(x, q, s)"], feeds, **constants)
    model.graph.node[0].input.extend(name if name in constants else "" for name in "zgb")
    expected = product.reference(model, feeds)[0]
    most = 4 * outputs * terms if extras in ("reals", "order") else outputs * (terms * bits // 8 + 5 * blocks)
    for options in (TARGETS[1], TARGETS[2]):
        assert_close_and_small(model, feeds, expected, options, most + 9 * outputs + 50)


@pytest.mark.parametrize(
    ("dtype", "bits", "has_zeros", "axes"),
    [
        (ml_dtypes.int4, 4, False, (0, 1)),
        (ml_dtypes.uint4, 4, True, (1, 0)),
        (np.uint8, 4, False, (0, 1)),
        (np.uint8, 4, True, (0, 1)),
        (np.uint8, 8, False, (0, 1)),
    ],
)
def test_gather_block_quantized(dtype, bits, has_zeros, axes):
    rng = np.random.default_rng(bits)
    limits = ml_dtypes.iinfo(dtype)
    in_a_byte = 8 // bits if dtype is np.uint8 else 1

    def codes(rows, columns):
        return rng.integers(limits.min, limits.max + 1, (rows, columns // in_a_byte)).astype(dtype)

    table = (64, 4) if axes[1] == 1 else (4, 64)
    constants = {"q": codes(64, 64), "s": floats(*table)} | ({"z": codes(*table)} if has_zeros else {})
    attributes = f"<gather_axis={axes[0]}, quantize_axis={axes[1]}, block_size=16, bits={bits}>"
    feeds = {"x": np.array([[3, -1, 0], [63, 9, 9]])}
    node = f"com.microsoft.GatherBlockQuantized{attributes}(q, x, s{', z' * has_zeros})"
    model = nodes_model([node], feeds, opset=21, **constants)
    model.ir_version = 10
    assert_close_and_small(model, feeds, product.reference(model, feeds)[0], TARGETS[0], 64 * 64 * bits // 8 + 1400)


def test_packed_weights_of_the_wrong_size_are_refused(tmp_path):
    node = "com.microsoft.MatMulNBits<K=64, N=8, bits=4, block_size=32>(x, q, s)"
    model = nodes_model([node], {"x": floats(1, 64)}, q=np.zeros((8, 2, 8), np.uint8), s=floats(16))
    assert_refused(call("compile", saved(model, tmp_path), "-o", tmp_path / "m.elf"), "MatMulNBits", "[8, 2, 8]")


@pytest.mark.parametrize("march", ["rv64gc", "rv32imac"])
@pytest.mark.parametrize(("weights", "bits", "error"), [("f16", 16, 1e-3), ("int8", 8, 0.03), ("int4", 5, 0.3)])
@pytest.mark.long
def test_weights_are_made_narrow_without_data(weights, bits, error, march):
    model, shape = ordinary_cnn("residual", seed=3)
    feeds = {"x": floats(*shape)}
    options = ["--march", march, "--weights", weights]
    actual = product.run(model, feeds, *options).outputs[0]
    assert 1e-6 < product.error_over_peak(actual, product.reference(model, feeds)[0]) <= error
    arrays = [numpy_helper.to_array(tensor) for tensor in model.graph.initializer]
    matrices = [array for array in arrays if array.ndim > 1]
    most = sum(array.size * bits // 8 + 16 * max(array.shape) for array in matrices)
    description = product.compile_report(model, *options)
    assert (description["weights"], "calibration" in description) == (weights, False)
    assert description["weight_bytes"] <= most + 500


def test_weights_beyond_float16_keep_their_size_and_their_value():
    model = model_of("(float[1,64] x) => (y) { y = MatMul(x, w) }", w=floats(64, 32, scale=1e6))
    feeds = {"x": floats(1, 64)}
    result = product.run(model, feeds, "--march", "rv64gc", "--weights", "f16")
    assert product.error_over_peak(result.outputs[0], product.reference(model, feeds)[0]) < 0.01


def test_verify_allows_for_the_rounding_of_weights(tmp_path):
    model, shape = ordinary_cnn("residual", seed=3)
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", floats(*shape))
    np.save(tmp_path / "y.npy", product.reference(model, {"x": floats(*shape)})[0])
    for weights in ("f16", "int8"):
        data = ["--input", tmp_path / "x.npy", "--expect", tmp_path / "y.npy"]
        result = call("verify", tmp_path / "model.onnx", *data, "--weights", weights)
        assert result.returncode == 0, result.stdout + result.stderr
