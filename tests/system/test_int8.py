"""Quantised models as integers, calibration, and the three goals of --optimize."""

import re
import subprocess

import numpy as np
import product
import pytest
from helpers import FASHION, assert_matches_reference, assert_refused, floats, model_of, needs_corpus, saved
from networks import KINDS, Network, ordinary_cnn
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from product import CORPUS, call

GOALS = ["speed", "ram", "size"]
MARCHES = ["rv32imc", "rv64gc", "rv32ec", "rv32imc_zbb"]


def codes(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max + 1, shape).astype(dtype)


def assert_within_one_step(model, feeds, *options):
    """ONNX Runtime, with its optimisations off, computes a QDQ layer in floats, which is as good as exact."""
    expected = product.reference(model, feeds)[0]
    assert len(np.unique(expected)) > min(8, expected.size // 4)
    difference = np.abs(product.run(model, feeds, *options).outputs[0].astype(int) - expected)
    assert difference.max() <= 1
    assert difference.sum() <= 1 + 0.03 * difference.size
    description = product.compile_report(model, *options)
    assert (description["precision"], description["float_nodes"]) == ("int8", [])


@pytest.mark.parametrize("seed", range(48))
def test_a_random_convolution_is_within_one_step(seed):
    random = np.random.default_rng(seed)
    dtype, weight_type = [np.int8, np.uint8][seed % 2], [np.int8, np.int8, np.uint8][seed % 3]
    groups, depth, width = [(1, 7, 9), (13, 1, 1), (2, 3, 5), (1, 33, 2)][random.integers(4)]
    kernel, strides, dilations = (random.integers(1, limit, 2).tolist() for limit in (5, 3, 3))
    shape, outputs = (int(random.integers(1, 3)), groups * depth, *random.integers(7, 14, 2).tolist()), groups * width
    per_channel = (outputs,) if random.integers(2) else ()
    weight_scale = np.float32(random.uniform(0.002, 0.02, per_channel))
    # With few and small weights, some layers have a multiplier above a quarter.
    narrowing, middle = 64 if seed % 7 == 0 else 1, 128 * (weight_type == np.uint8)
    zero_offsets = random.integers(-9, 10, per_channel) * (middle > 0 and narrowing == 1)
    output_scale = np.float32(0.05 * weight_scale.max() * 150 / narrowing * (depth * np.prod(kernel)) ** 0.5)
    weights = {
        "xs": np.float32(0.05),
        "xz": dtype(np.iinfo(dtype).min + random.integers(70, 190)),
        "w": (codes(np.int8, outputs, depth, *kernel, seed=seed).astype(int) // narrowing + middle).astype(weight_type),
        "ws": weight_scale,
        "wz": weight_type(middle + zero_offsets),
        "b": np.float32(random.integers(-3000, 3000, outputs) // narrowing * 0.05 * weight_scale),
        "ys": output_scale,
        "yz": dtype(np.iinfo(dtype).min + 100),
    }
    name = np.dtype(dtype).name
    graph = f"""({name}{list(shape)} x) => ({name}[?,?,?,?] y) {{
        xr = DequantizeLinear(x, xs, xz)
        wr = DequantizeLinear<axis = 0>(w, ws, wz)
        sums = Conv<group = {groups}, strides = {strides}, dilations = {dilations},
                    pads = {random.integers(0, 3, 4).tolist()}>(xr, wr, b)
        active = {"Relu" if seed % 5 == 0 else "Identity"}(sums)
        y = QuantizeLinear(active, ys, yz) }}"""
    options = ["--march", MARCHES[seed // 3 % 4], "--optimize", GOALS[seed // 4 % 3]]
    assert_within_one_step(model_of(graph, **weights), {"x": codes(dtype, *shape)}, *options)


@pytest.mark.parametrize("march", ["rv32imc", "rv64gc"])
@pytest.mark.parametrize(
    ("body", "scale"),
    [
        ("r = Add(a, b)", 0.07),
        ("s = Sub(a, b) r = Relu(s)", 0.04),
        ("r = Mul(a, b)", 0.2),
        ("r = MatMul(a, b)", 0.6),
        ("r = Concat<axis = 1>(a, b)", 0.04),
        ("r = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(a)", 0.031),
        ("r = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(a)", 0.0213),
        ("r = GlobalAveragePool(a)", 0.0071),
        ("r = Softmax(a)", 1 / 256),
        ("s = Sigmoid(a) r = Mul(a, s)", 0.02),
    ],
)
def test_other_layers_stay_integer(body, scale, march):
    graph = f"""(int8[1,12,6,6] x, uint8[1,12,6,6] u) => (int8[?,?,?,?] y) {{
        a = DequantizeLinear(x, xs, xz)
        b = DequantizeLinear(u, us, uz)
        {body}
        y = QuantizeLinear(r, ys, xz) }}"""
    grids = {"xs": np.float32(0.031), "xz": np.int8(-17), "us": np.float32(0.0473), "uz": np.uint8(140)}
    feeds = {"x": codes(np.int8, 1, 12, 6, 6), "u": codes(np.uint8, 1, 12, 6, 6, seed=1)}
    assert_within_one_step(model_of(graph, **grids, ys=np.float32(scale)), feeds, "--march", march)


@pytest.mark.parametrize(
    "node",
    [
        "QLinearAdd(x, xs, xz, u, us, uz, ys, yz)",
        "QLinearMul(x, xs, xz, u, us, uz, ys, yz)",
        "QLinearConcat<axis = 1>(ys, yz, x, xs, xz, u, us, uz)",
        "QLinearSigmoid(x, xs, xz, fine, yz)",
        "QLinearLeakyRelu<alpha = 0.2>(x, xs, xz, ys, yz)",
        "QLinearSoftmax<axis = -1, opset = 13>(x, xs, xz, fine, none)",
        "QLinearAveragePool<kernel_shape = [3, 3], strides = [2, 2]>(x, xs, xz, ys, yz)",
        "QLinearAveragePool<kernel_shape = [3, 3], channels_last = 1>(x, xs, xz, ys, yz)",
        "QLinearGlobalAveragePool<channels_last = 0>(x, xs, xz, fine, yz)",
        "QGemm<transB = 1, alpha = 0.25>(rows, xs, xz, w, us, uz, bias, ys, yz)",
    ],
)
def test_microsofts_qlinear_operators(node):
    graph = f"""(uint8[1,12,7,7] x, uint8[1,12,7,7] u) => (uint8[] y) {{
        rows = Flatten<axis = 2>(x)
        y = com.microsoft.{node} }}"""
    scales = {"xs": 0.031, "us": 0.0473, "ys": 0.0571, "fine": 1 / 256}
    zeros = {"xz": 111, "uz": 140, "yz": 90, "none": 0}
    weights = {name: np.float32(value) for name, value in scales.items()}
    weights |= {name: np.uint8(value) for name, value in zeros.items()}
    model = model_of(graph, **weights, w=codes(np.uint8, 5, 49), bias=np.int32([900, -4000, 0, 77, 2500]))
    feeds = {"x": codes(np.uint8, 1, 12, 7, 7), "u": codes(np.uint8, 1, 12, 7, 7, seed=1)}
    assert_within_one_step(model, feeds, "--march", "rv32imc")


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(({"x": sample} for sample in self.samples), None)


@pytest.mark.parametrize("style", ["qdq", "qlinear", "dynamic"])
@pytest.mark.parametrize("kind", ["separable", "residual"])
@pytest.mark.long
def test_onnx_runtimes_quantiser(kind, style, tmp_path):
    model, shape = ordinary_cnn(kind, seed=1)
    source, target = saved(model, tmp_path), tmp_path / "quantized.onnx"
    if style == "dynamic":
        quantization.quantize_dynamic(source, target, weight_type=QuantType.QUInt8)
    else:
        # uint8 by int8 saturates in ONNX Runtime on some processors, so the QLinear reference is all uint8.
        form, kinds = (
            (QuantFormat.QDQ, QuantType.QInt8) if style == "qdq" else (QuantFormat.QOperator, QuantType.QUInt8)
        )
        reader = Reader(floats(4, *shape))
        quantization.quantize_static(source, target, reader, form, None, style == "qdq", False, kinds, kinds)
    feeds = {"x": floats(*shape)}
    result = product.run(target, feeds, "--march", "rv32imc")
    assert product.error_over_peak(result.outputs[0], product.reference(target, feeds)[0]) <= 0.02
    description = product.compile_report(target, "--optimize", "size")
    assert description["precision"] == "int8"
    # Without Winograd's form: a byte for each weight, and sixteen for each channel's requantisation.
    sizes = [(np.prod(tensor.dims), len(tensor.dims)) for tensor in model.graph.initializer]
    assert description["weight_bytes"] <= sum(count * (16 if rank == 1 else 1) for count, rank in sizes) + 600
    # A dynamically quantised graph has floats between its layers, which are slow without an FPU.
    march, limit = ("rv32imafc", 6) if style == "dynamic" else ("rv32imc", 3.6)
    assert product.run(target, feeds, "--march", march).report["instructions"] <= limit * description["macs"]


@pytest.fixture
def calibrated(tmp_path):
    def options(samples):
        np.save(tmp_path / "calibration.npy", samples)
        return ["--precision", "int8", "--calibrate", tmp_path / "calibration.npy"]

    return options


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long
def test_calibrated_cnns_are_close_and_fast_in_every_mode(kind, calibrated):
    model, shape = ordinary_cnn(kind, seed=100)
    feeds, options = {"x": floats(*shape)}, calibrated(floats(8, *shape))
    fast, *others = (product.run(model, feeds, *options, "--optimize", goal) for goal in GOALS)
    assert product.error_over_peak(fast.outputs[0], product.reference(model, feeds)[0]) <= 0.04
    assert fast.report["instructions"] <= 3.4 * product.compile_report(model)["macs"]
    for other in others:
        np.testing.assert_array_equal(other.outputs[0], fast.outputs[0])


@pytest.mark.parametrize("goal", ["ram", "size"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long
def test_the_goals_serve_floats_too(kind, goal):
    model, shape = ordinary_cnn(kind, seed=101)
    assert_matches_reference(model, {"x": floats(*shape)}, "--optimize", goal)
    field = "arena_bytes" if goal == "ram" else "code_bytes"
    assert product.compile_report(model, "--optimize", goal)[field] < 0.8 * product.compile_report(model)[field]


def random_chain(seed):
    """Wide in the middle and narrow at both ends, so that streaming pays, with awkward windows."""
    random = np.random.default_rng(seed)
    network, shape = Network(random), (1, 3, int(random.integers(23, 50)), int(random.integers(9, 20)))
    network.convolve(int(random.integers(17, 30)), int(random.integers(1, 4)))
    for choice in random.integers(0, 5, 3):
        kernel, pads, before = random.integers(1, 4, 2).tolist(), random.integers(0, 3, 4).tolist(), network.tensor
        if choice == 0:
            network.add(
                ["MaxPool", "AveragePool"][seed % 2], kernel_shape=[3, 2], strides=[int(random.integers(1, 3)), 1]
            )
        elif choice == 1:
            network.convolve(network.channels, 3, relu=False)
            network.add("Add", before)
        elif choice == 2:
            network.add("Sigmoid")
            network.add("Mul", before)
        else:
            groups = network.channels if choice == 3 else 1
            depth = network.channels // groups
            weights = network.weight(0.5 / depth**0.5, network.channels, depth, *kernel)
            steps = {name: [int(random.integers(1, 3)), 1] for name in ("strides", "dilations")}
            network.add("Conv", weights, group=groups, pads=pads, **steps)
    network.convolve(2, 3)
    return network.model(shape), shape


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.long
def test_streaming_a_random_chain_changes_nothing(seed, calibrated):
    model, shape = random_chain(seed)
    feeds, options = {"x": floats(*shape)}, calibrated(floats(3, *shape))
    assert_matches_reference(model, feeds, "--optimize", "ram", marches=[["rv64gc", "rv32imac"][seed % 2]])
    whole, streamed = (product.run(model, feeds, *options, "--optimize", goal) for goal in ("speed", "ram"))
    np.testing.assert_array_equal(streamed.outputs[0], whole.outputs[0])


def test_one_wild_sample_does_not_spoil_the_ranges(calibrated):
    images = np.load(FASHION / "images.npy")
    options = calibrated(np.concatenate([images, images, 1000 * images[:1]]))
    result = product.run(FASHION / "model.onnx", {"image": images}, *options)
    assert result.outputs[0].argmax(1).tolist() == np.load(FASHION / "labels.npy").tolist()


def test_the_report_names_what_is_not_int8(calibrated):
    options = calibrated(np.load(FASHION / "images.npy"))
    description = product.compile_report(FASHION / "model.onnx", *options)
    assert (description["float_precision"], description["float_nodes"][-1]) == ("fixed", "/softmax/Softmax")
    (image,) = description["inputs"]
    assert (image["type"], image["zero_point"], image["scale"]) == ("int8", -128, pytest.approx(1 / 255))
    kept = product.compile_report(FASHION / "model.onnx", *options, "--keep", "/stem/stem.0/Conv", "--march", "rv64gc")
    assert (kept["float_precision"], kept["inputs"][0]["type"]) == ("f32", "float32")
    assert "/stem/stem.0/Conv" in set(kept["float_nodes"]) - set(description["float_nodes"])


def test_quantised_inputs_and_outputs_tell_their_grids():
    graph = """(uint8[2,3] x) => (int8[2,3] y) {
        t = Transpose(x)
        r = DequantizeLinear(t, xs, xz)
        q = QuantizeLinear(r, ys, yz)
        y = Transpose(q) }"""
    model = model_of(graph, xs=np.float32(0.25), xz=np.uint8(7), ys=np.float32(0.5), yz=np.int8(-3))
    description = product.compile_report(model)
    tensors = description["inputs"] + description["outputs"]
    assert [(tensor["scale"], tensor["zero_point"]) for tensor in tensors] == [(0.25, 7), (0.5, -3)]
    assert product.run(model, {"x": np.full((2, 3), 27)}).outputs[0].tolist() == [[7] * 3] * 2


def test_bad_calibration_is_refused(calibrated, tmp_path):
    def compile_with(*options):
        return call("compile", FASHION / "model.onnx", "-o", tmp_path / "m.elf", *options)

    assert_refused(compile_with("--precision", "int8"), "--calibrate FILE")
    assert_refused(compile_with(*calibrated(floats(4, 27, 28))), "calibration.npy", "[4, 27, 28]")
    assert_refused(compile_with(*calibrated(floats(0, 1, 28, 28))), "calibration.npy", "empty")
    assert_refused(compile_with(*calibrated(floats(2, 1, 28, 28) * np.nan)), "calibration.npy", "NaN")
    assert_refused(compile_with(*calibrated(floats(2, 1, 28, 28)), "--keep", "nobody"), "--keep nobody")
    assert_refused(compile_with("--keep", "x"), "--precision int8", status=2)


def scores_of(name, samples, *options):
    model = CORPUS / name / "model.onnx"
    session = product.reference_session(model)
    input_name = session.get_inputs()[0].name
    expected = np.concatenate([session.run(None, {input_name: sample[None]})[0] for sample in samples])
    return product.run(model, {input_name: samples}, "--march", "rv32imc", *options).outputs[0], expected


def data_set(name):
    return (np.load(CORPUS / "data" / name / f"{part}.npy") for part in ("inputs", "labels"))


@needs_corpus
@pytest.mark.parametrize(("data", "scale", "zero"), [("kws", 0.5847029, 83), ("ic", 1, -128)])
@pytest.mark.long
def test_mlperf_models_follow_onnx_runtime(data, scale, zero):
    samples, _ = data_set(data)
    actual, expected = scores_of(f"{data}_int8", np.clip(np.round(samples / scale) + zero, -128, 127).astype(np.int8))
    assert np.abs(actual.astype(int) - expected).mean() <= 0.75
    assert np.mean(actual.argmax(1) == expected.argmax(1)) >= 0.975


@needs_corpus
@pytest.mark.parametrize(("name", "data", "score"), [("ic_ortqdq", "ic", 0.73), ("mnist_int8", "mnist", 0.986)])
@pytest.mark.long
def test_other_quantised_models_keep_their_scores(name, data, score):
    samples, labels = data_set(data)
    assert abs(np.mean(scores_of(name, samples)[0].argmax(1) == labels) - score) <= 0.015 + 1e-9
    # Only the float input and output are left to convert.
    assert len(product.compile_report(CORPUS / name / "model.onnx")["float_nodes"]) <= 4


@needs_corpus
@pytest.mark.parametrize("data", ["kws", "ic", "mnist"])
@pytest.mark.long
def test_calibration_loses_at_most_two_points(data):
    samples, labels = data_set(data)
    actual, expected = scores_of(
        f"{data}_f32", samples, "--precision", "int8", "--calibrate", CORPUS / "data" / data / "calibration.npy"
    )
    assert np.mean(actual.argmax(1) == labels) >= np.mean(expected.argmax(1) == labels) - 0.02 - 1e-9


@needs_corpus
@pytest.mark.parametrize("name", ["kws_int8", "ic_int8", "vww_int8", "ad_int8"])
def test_no_soft_float_is_linked(name, tmp_path):
    product.report("compile", CORPUS / name / "model.onnx", "--march", "rv32imc", "-o", tmp_path / "m.elf")
    symbols = subprocess.check_output(["riscv64-unknown-elf-nm", tmp_path / "m.elf"], text=True)
    assert not re.search(r"__\w+[sd]f\w*$", symbols, re.MULTILINE)
