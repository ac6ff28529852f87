"""Arithmetic, activations, logic, casts, reductions and losses, where ONNX's own cases leave off."""

import ml_dtypes
import numpy as np
import onnx
import product
import pytest
from helpers import assert_matches_reference, assert_refused, floats, model_of, nodes_model, saved
from onnx import TensorProto

NARROW_FLOATS = {
    TensorProto.FLOAT16: np.float16,
    TensorProto.BFLOAT16: ml_dtypes.bfloat16,
    TensorProto.FLOAT8E4M3FN: ml_dtypes.float8_e4m3fn,
    TensorProto.FLOAT8E4M3FNUZ: ml_dtypes.float8_e4m3fnuz,
    TensorProto.FLOAT8E5M2: ml_dtypes.float8_e5m2,
    TensorProto.FLOAT8E5M2FNUZ: ml_dtypes.float8_e5m2fnuz,
}


def model_with(nodes, feeds, opset=20, **weights):
    """Every value that a node makes is an output, unless its name starts with an underscore."""
    model = model_of("() => () {" + "\n".join(nodes) + "}", opset, **weights)
    for name, value in feeds.items():
        element_type = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element_type, value.shape))
    names = [name for node in model.graph.node for name in node.output if not name.startswith("_")]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


def each(calls):
    return [f"y{index} = {call}" for index, call in enumerate(calls)]


def assert_calls_match(calls, feeds, opset=20, marches=("rv64gc", "rv32imac"), **weights):
    assert_matches_reference(model_with(each(calls), feeds, opset, **weights), feeds, marches=marches)


def run_nodes(nodes, feeds, march="rv64gc", opset=20, **weights):
    return product.run(model_with(nodes, feeds, opset, **weights), feeds, "--march", march)


@pytest.mark.parametrize("scale", [2, 5000])
def test_activations_stay_in_range(scale):
    names = ["Celu <alpha = 0.5>", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "LogSoftmax", "Mish", "Selu"]
    names += ["Shrink <bias = 0.25>", "Softplus", "Softsign", "ThresholdedRelu"]
    assert_calls_match([f"{name}(x)" for name in names], {"x": floats(20, 30, scale=scale)})


def test_softplus_and_mish_keep_their_tails():
    x = np.linspace(-60, 5, 200, dtype=np.float32)
    softplus, mish = run_nodes(each(["Softplus(x)", "Mish(x)"]), {"x": x}).outputs
    exact = np.log1p(np.exp(x.astype(np.float64)))
    np.testing.assert_allclose(softplus, exact, rtol=1e-4)
    np.testing.assert_allclose(mish, x * np.tanh(exact), rtol=1e-4)


@pytest.mark.parametrize("opset", [9, 13])
def test_rows_are_flattened_before_opset_13(opset):
    calls = [f"{name} <axis = {axis}>(x)" for name in ("LogSoftmax", "Hardmax") for axis in (0, 1, 2)]
    assert_calls_match(calls, {"x": np.round(floats(2, 3, 4))}, opset)


def test_powers_with_constant_exponents():
    exponents = {f"e{index}": np.float32(value) for index, value in enumerate([2, 3, 0, 1, -1, -3, 0.5, -0.5, 1.7])}
    feeds = {"x": np.abs(floats(50)) + 0.5, "signed": floats(50, scale=4)}
    assert_calls_match([f"Pow(x, {name})" for name in exponents] + ["Pow(signed, e1)"], feeds, **exponents)


def test_powers_of_integers_are_exact():
    feeds = {
        "x": np.array([3, -3, 2, -1, -1, 1, 7, 0, 0], np.int64),
        "n": np.array([39, 39, 62, 1001, -3, -2, -1, 0, 100], np.int64),
    }
    nodes = ["y = Pow(x, n)", "_real = Cast <to = 1>(n)", "z = Pow(x, _real)"]
    for march in ("rv32imafc", "rv32imac"):
        result = run_nodes(nodes, feeds, march)
        assert result.report["status"] == 0
        for output in result.outputs:
            assert output.tolist() == [3**39, -(3**39), 2**62, -1, -1, 1, 0, 1, 0]


@pytest.mark.parametrize(("base", "exponent"), [(-2, 0.3), (0, -0.1)])
def test_an_undefined_power_is_reported_in_q16(base, exponent):
    feeds = {"x": np.float32([base]), "e": np.float32([exponent])}
    assert product.run(nodes_model(["Pow(x, e)"], feeds), feeds, "--precision", "q16").report["status"] == 1


def test_a_product_with_a_zero_is_zero():
    feeds = {"x": np.float32([[1000, 0, 1000, 1000, -1000, 1000, 1000], [1, 2, -3, 0.5, 1, 1, 2]])}
    assert_calls_match(["ReduceProd <axes = [1]>(x)"], feeds, 13)


def test_constant_clip_bounds_join_the_product(tmp_path):
    weights = {"w": floats(16, 8), "low": np.float32(0), "high": np.float32(6)}
    feeds = {"x": floats(4, 16)}
    model = model_with(["_sum = MatMul(x, w)", "y = Clip(_sum, low, high)"], feeds, **weights)
    assert_matches_reference(model, feeds)
    assert product.call("compile", saved(model, tmp_path), "-o", tmp_path / "model.ir").returncode == 0
    assert "max(" not in (tmp_path / "model.ir").read_text()


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_arithmetic_and_reductions(dtype):
    x = np.random.default_rng(0).integers(-9, 10, (4, 5)).astype(dtype)
    feeds = {"x": x, "d": np.array([3, -3, 7, -1, 2], dtype)}
    calls = ["Mod(x, d)", "Mod <fmod = 1>(x, d)", "Sign(x)", "Abs(x)", "Min(x, d)", "Max(x, d, x)"]
    calls += [f"Reduce{name} <axes = [0]>(x)" for name in ("L1", "L2", "Max", "Mean", "Min", "Prod", "SumSquare")]
    assert_calls_match(calls, feeds, 13, marches=("rv64gc", "rv32imafc"))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint64])
def test_a_shift_by_the_width_or_more_gives_zero(dtype):
    width = np.iinfo(dtype).bits
    feeds = {"x": np.full(4, np.iinfo(dtype).max, dtype), "n": np.array([0, width - 1, width, 200], dtype)}
    calls = [f'BitShift <direction = "{way}">(x, n)' for way in ("LEFT", "RIGHT")]
    left, right = run_nodes(each(calls), feeds, "rv32imac").outputs
    assert left.tolist() == [2**width - 1, 2 ** (width - 1), 0, 0]
    assert right.tolist() == [2**width - 1, 1, 0, 0]


def round_trips(types, attributes=""):
    return [
        node for to in types for node in (f"_{to} = Cast <to = {to}{attributes}>(x)", f"y{to} = Cast <to = 1>(_{to})")
    ]


def test_narrow_floats_round_exactly():
    halves = np.arange(0, 2**16, 3, dtype=np.uint16).view(np.float16).astype(np.float32)
    anything = np.random.default_rng(0).integers(0, 2**32, 5000, np.uint32).view(np.float32)
    x = np.concatenate([halves, anything, np.float32([np.inf, -np.inf, 65519.9, 65520, 464, 465, 3.4e38])])
    outputs = run_nodes(round_trips(NARROW_FLOATS, ", saturate = 0"), {"x": x}).outputs
    with np.errstate(all="ignore"):
        for actual, dtype in zip(outputs, NARROW_FLOATS.values(), strict=True):
            np.testing.assert_array_equal(actual, x.astype(dtype).astype(np.float32))


def test_16_bit_floats_round_in_q16_without_saturating():
    x = np.concatenate([floats(300, scale=scale) for scale in (0.001, 1, 5000)] + [np.float32([0, 32000])])
    x = np.round(x * 2**10) / 2**10
    types = [TensorProto.FLOAT16, TensorProto.BFLOAT16]
    result = run_nodes(round_trips(types), {"x": x}, "rv32imac")
    assert result.report["status"] == 0
    for actual, to in zip(result.outputs, types, strict=True):
        np.testing.assert_array_equal(actual, x.astype(NARROW_FLOATS[to]).astype(np.float32))


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('round_mode = "up"', [2.0**-127, 1, 2, 2, 2.0**127]),
        ('round_mode = "down"', [2.0**-127, 1, 1, 1, 2.0**127]),
        ('round_mode = "nearest", saturate = 0', [np.nan, 1, 1, 2, np.nan]),
    ],
)
def test_rounding_to_a_power_of_two(attributes, expected):
    nodes = round_trips([TensorProto.FLOAT8E8M0], f", {attributes}")
    outputs = run_nodes(nodes, {"x": np.float32([0, 1, 1.4, 1.5, np.inf])}, opset=24).outputs
    np.testing.assert_array_equal(outputs[0], np.float32(expected))


@pytest.mark.parametrize("bits", [8, 16])
def test_every_pattern_of_a_narrow_float_is_reinterpreted(bits):
    types = NARROW_FLOATS | {TensorProto.FLOAT8E8M0: ml_dtypes.float8_e8m0fnu}
    types = {to: dtype for to, dtype in types.items() if np.dtype(dtype).itemsize * 8 == bits}
    x = np.arange(2**bits).astype(f"uint{bits}")
    back = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    nodes = [
        f"_{to} = BitCast <to = {to}>(x)  real{to} = Cast <to = 1>(_{to})  bits{to} = BitCast <to = {back}>(_{to})"
        for to in types
    ]
    outputs = run_nodes(nodes, {"x": x}, opset=26).outputs
    for reals, patterns, dtype in zip(outputs[::2], outputs[1::2], types.values(), strict=True):
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(reals, x.view(dtype).astype(np.float32))
        np.testing.assert_array_equal(patterns[~np.isnan(reals)], x[~np.isnan(reals)])


def test_reductions_of_an_image_keep_wide_sums():
    names = ("L2", "LogSum", "LogSumExp", "Max", "Mean", "Min")
    calls = [f"Reduce{name} <axes = {axes}, keepdims = 0>(x)" for name in names for axes in ([1], [-1, 2])]
    calls += [f"{name} <axis = 1, select_last_index = {last}>(x)" for name in ("ArgMax", "ArgMin") for last in (0, 1)]
    assert_calls_match(calls, {"x": np.round(floats(1, 5, 64, 64, scale=3)) * 8 + 200}, 12)


def test_log_sum_exp_of_infinities():
    x = np.float32([[-np.inf, -np.inf], [np.inf, 1], [-np.inf, 1]])
    outputs = run_nodes(["y = ReduceLogSumExp <axes = [1], keepdims = 0>(x)"], {"x": x}, opset=13).outputs
    assert outputs[0].tolist() == [-np.inf, np.inf, 1]


@pytest.mark.parametrize("shape", [(3, 1, 4), (2, 0, 3), (1, 2, 20000)])
def test_running_sums(shape):
    axes = {f"axis{axis}": np.int64(axis) for axis in range(3)}
    calls = [f"CumSum <exclusive = {e}, reverse = {r}>(x, {axis})" for axis in axes for e in (0, 1) for r in (0, 1)]
    assert_calls_match(calls, {"x": floats(*shape)}, **axes)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_tensors(shape):
    calls = ["Sum(x, x, x)", "Clip(x)", "Mish(x)", "Less(x, x)", "Cast <to = 10>(x)", "ReduceSum(x)", "Dropout(x)"]
    assert_calls_match(calls, {"x": np.full(shape, 1.5, np.float32)})


def test_a_loss_over_a_large_vocabulary():
    feeds = {"x": floats(4, 10000, scale=5), "labels": np.int32([9999, -100, 0, 17]), "w": np.abs(floats(10000))}
    calls = [
        f'SoftmaxCrossEntropyLoss <ignore_index = -100, reduction = "{mode}">(x, labels, w)'
        for mode in ("mean", "none")
    ]
    assert_calls_match(calls, feeds)


def test_a_label_out_of_range_fails_the_run():
    with pytest.raises(product.Refused, match="index"):
        run_nodes(["y = NegativeLogLikelihoodLoss(x, labels)"], {"x": floats(2, 3), "labels": np.int64([0, 2**32])})


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("y = Dropout(x, , flag)", ["--const flag"]),
        ("y = Dropout(x, , yes)", ["random"]),
        ("y = Cast <to = 8>(x)", ["string"]),
        ("y = BitCast <to = 7>(x)", ["differ in size"]),
        ("y = Clip(x, x)", ["single number"]),
        ("y = SoftmaxCrossEntropyLoss(x, flag)", ["labels of shape [2]"]),
    ],
)
def test_refusals(tmp_path, node, words):
    model = model_with([node], {"x": floats(2, 3), "flag": np.array(True)}, 26, yes=True)
    assert_refused(product.call("compile", saved(model, tmp_path), "-o", tmp_path / "model.ir"), *words)
