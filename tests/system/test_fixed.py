"""`fixed`, the default without an FPU, is right wherever float32 is. ONNX2RV_SEEDS multiplies the seeded networks."""

import os
import subprocess

import numpy as np
import product
import pytest
from helpers import FASHION, MODELS, floats, model_of, nodes_model, saved
from rescaled_networks import rescaled_network

MODES = [
    ["--march", "rv32imac"],
    ["--march", "rv64imac_zba_zbb", "--harts", 2],
    ["--march", "rv32imc_zve32x_zvl128b", "--standalone"],
    ["--march", "rv32imac", "--optimize", "ram"],
    ["--march", "rv32emc", "--optimize", "size"],
]


def run(model, feeds, *options):
    result = product.run(model, feeds, *options)
    assert (result.report["precision"], result.report["status"], result.report["warnings"]) == ("fixed", 0, [])
    return result.outputs


def assert_close(model, feeds, *options, share=1e-4):
    for actual, expected in zip(run(model, feeds, *options), product.reference(model, feeds), strict=True):
        assert product.error_over_peak(actual, expected) <= share


@pytest.mark.parametrize("seed", range(40 * int(os.environ.get("ONNX2RV_SEEDS", "1"))))
def test_rescaled_networks(seed):
    assert_close(*rescaled_network(seed), *MODES[seed % len(MODES)], share=1e-3)


CONVOLUTIONS = """(float[n, 3, 8, 8] x) => (float[n, 5] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, w1)
    b = Relu(a)
    c = Conv<group = 6>(b, w2)
    d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
    e = Flatten(d)
    y = MatMul(e, w3)
}"""
DENSE = (
    "(float[n, 3, 8, 8] x) => (float[n, 5] y) { a = Flatten(x)\n b = MatMul(a, w4)\n c = Relu(b)\n y = MatMul(c, w3) }"
)
WEIGHTS = {"w1": floats(6, 3, 3, 3), "w2": floats(6, 1, 3, 3), "w3": floats(54, 5), "w4": floats(192, 54)}


@pytest.mark.parametrize("graph", [CONVOLUTIONS, DENSE], ids=["convolutions", "dense"])
@pytest.mark.parametrize("batch", ["n=3", "n=1..5"])
def test_each_sample_of_a_batch_has_its_own_scale(graph, batch):
    model = model_of(graph, **WEIGHTS)
    feeds = {"x": floats(3, 3, 8, 8) * np.float32([1e9, 1e-9, 1]).reshape(3, 1, 1, 1)}
    for actual, expected in zip(run(model, feeds, "--dim", batch)[0], product.reference(model, feeds)[0], strict=True):
        assert product.error_over_peak(actual, expected) <= 1e-5


@pytest.mark.parametrize("graph", [CONVOLUTIONS, DENSE], ids=["convolutions", "dense"])
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_a_nan_or_an_infinity_spoils_its_own_sample_and_no_other(graph, special):
    model = model_of(graph, **WEIGHTS)
    feeds = {"x": floats(2, 3, 8, 8)}
    feeds["x"][0, 1, 4, 4] = special
    spoilt, clean = run(model, feeds, "--dim", "n=2")[0]
    assert np.isnan(spoilt).all()
    assert product.error_over_peak(clean, product.reference(model, feeds)[0][1]) <= 1e-5


@pytest.mark.parametrize("after", ["Relu(a)", "Clip(a, zero, six)", "HardSwish(a)", "Sigmoid(a)", "Mul(a, zero)"])
def test_no_activation_makes_a_nan_plausible(after):
    graph = f"(float[1, 3, 8, 8] x) => (y) {{ a = Conv(x, w1)\n b = {after}\n y = Conv<group = 6>(b, w2) }}"
    model = model_of(graph, **WEIGHTS, zero=np.float32(0), six=np.float32(6))
    x = floats(1, 3, 8, 8)
    x[0, 0, 3, 3] = np.nan
    assert np.isnan(run(model, {"x": x})[0]).all()


def test_silence_gives_exactly_the_bias():
    model = model_of("(float[1, 3, 8, 8] x) => (y, z) { y = Conv(x, w1, b)\n z = Conv(x, w1) }", **WEIGHTS, b=floats(6))
    assert_close(model, {"x": np.zeros((1, 3, 8, 8), np.float32)}, share=0)


def test_a_deep_residual_network_keeps_its_bits():
    blocks = "\n".join(f"b{index} = Conv(x{index}, w)\n x{index + 1} = Add(x{index}, b{index})" for index in range(40))
    model = model_of(f"(float[1, 8, 6, 6] x0) => (x40) {{ {blocks} }}", w=floats(8, 8, 1, 1, scale=0.02))
    assert_close(model, {"x0": floats(1, 8, 6, 6)}, share=1e-5)


def test_rows_of_noise_take_no_column_from_the_others():
    """Weight decay leaves such rows, with entries that lie many decades apart."""
    random = np.random.default_rng(0)
    weights = floats(48, 48)
    weights[8:] *= 10 ** random.uniform(-36, -14, (40, 48))
    weights[8:20, 0] = 1e-9
    assert_close(nodes_model(["Gemm<transB = 1>(x, w)"], feeds := {"x": floats(1, 48)}, w=weights), feeds, share=1e-5)


def test_weights_that_fade_along_each_row_are_no_rescaling():
    distance = np.subtract.outer(np.arange(64), np.arange(64))
    weights = np.where(distance >= 0, 0.5 ** np.abs(distance), 0).astype(np.float32)
    assert_close(nodes_model(["MatMul(x, w)"], feeds := {"x": floats(1, 64)}, w=weights), feeds, share=1e-5)


def test_unlinked_channels_keep_their_own_scales():
    factors = np.float32([1e9, 1e9, 1e-9, 1e-9, 1, 1])
    weights = {"w": np.kron(np.eye(3, dtype=np.float32), floats(2, 2)), "v": floats(6, 4) / factors[:, None]}
    model = model_of("(float[3, 6] x) => (y) { a = MatMul(x, w)\n b = Relu(a)\n y = MatMul(b, v) }", **weights)
    assert_close(model, {"x": floats(3, 6) * factors}, share=1e-5)


def test_two_computed_factors_may_trade_a_scale():
    factors = (10 ** np.random.default_rng(0).uniform(-9, 9, 16)).astype(np.float32)
    feeds = {"a": floats(2, 7, 16) * factors, "b": floats(2, 16, 9) / factors[:, None]}
    assert_close(nodes_model(["MatMul(a, b)"], feeds), feeds)


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min, -np.inf])
def test_masked_attention(mask):
    graph = """(float[6, 8] q, float[8, 6] k, float[6, 6] m) => (y) {
        s = MatMul(q, k)
        t = Add(s, m)
        p = Softmax(t)
        y = MatMul(p, q)
    }"""
    feeds = {"q": floats(6, 8), "k": floats(8, 6), "m": np.triu(np.full((6, 6), mask, np.float32), 1)}
    assert_close(model_of(graph), feeds, share=1e-5)


def test_integers_in_floats_stay_exact():
    graph = "(float[1, 3, 8, 8] x) => (y) { a = Conv(x, w, b)\n r = Relu(a)\n d = Div(r, three)\n y = Floor(d) }"
    weights = {"w": np.round(floats(6, 3, 3, 3, scale=30)), "b": np.round(floats(6, scale=1e5)), "three": np.float32(3)}
    assert_close(model_of(graph, **weights), {"x": np.round(floats(1, 3, 8, 8, scale=100))}, share=0)


def test_a_missing_value_reaches_the_imputer_and_the_tree():
    tree = """ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
        nodes_featureids = [0, 0, 0], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [2e-5, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], nodes_missing_value_tracks_true = [1, 0, 0],
        target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0], target_weights = [1.0, 2.0]>(x)"""
    imputer = "ai.onnx.ml.Imputer<imputed_value_floats = [101325.0], replaced_value_float = nan>(x)"
    feeds = {"x": np.float32([[np.nan], [1.9e-5], [2e-5], [2.1e-5], [np.inf]])}
    model = nodes_model([tree, imputer], feeds)
    for actual, expected in zip(run(model, feeds), product.reference(model, feeds), strict=True):
        np.testing.assert_array_equal(actual, expected)


RATE, FRAME, HOP = 16000, 512, 256
WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32)
ANGLES = 2 * np.pi * np.outer(np.arange(FRAME // 2 + 1), np.arange(FRAME)) / FRAME
BASIS = (np.concatenate([np.cos(ANGLES), -np.sin(ANGLES)]) * WINDOW).astype(np.float32)
POWERS = {
    "stft": "s = STFT(x, hop, window)\n q = Mul(s, s)\n p = ReduceSum<keepdims = 0>(q, last)",
    "convolution": f"""t = Transpose<perm = [0, 2, 1]>(x)
        s = Conv<strides = [{HOP}]>(t, basis)
        q = Mul(s, s)
        re, im = Split<axis = 1, num_outputs = 2>(q)
        u = Add(re, im)
        p = Transpose<perm = [0, 2, 1]>(u)""",
}


def mel_bank():
    edges = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + RATE / 2 / 700), 42) / 2595) - 1)
    hertz = np.arange(FRAME // 2 + 1) * RATE / FRAME
    return np.stack([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(40)], 1).astype(np.float32)


def sound(kind):
    time = np.arange(FRAME + 5 * HOP) / RATE
    noise = np.random.default_rng(0).normal(0, 1, time.size)
    harmonics = sum(np.sin(2 * np.pi * 120 * order * time + order) / order**2 for order in range(1, 30))
    # A syllable swells out of near silence.
    speech = (harmonics + 0.003 * noise) * np.geomspace(1e-3, 1, time.size)
    signal = {"noise": noise, "speech": speech, "tone": np.sin(2 * np.pi * 1013 * time)}[kind]
    return signal / np.abs(signal).max()


@pytest.mark.parametrize("transform", POWERS)
@pytest.mark.parametrize("kind", ["noise", "speech", "tone"])
def test_a_log_mel_front_end_at_any_level(transform, kind):
    body = f"{POWERS[transform]}\n m = MatMul(p, bank)\n e = Max(m, floor)\n y = Log(e)"
    weights = {"window": WINDOW, "basis": BASIS[:, None], "bank": mel_bank(), "floor": np.float32(1e-30)}
    levels = 10 ** (np.array([0, -20, -40, -60, -80]) / 20)
    x = np.outer(levels, sound(kind)).astype(np.float32)
    model = model_of(
        f"(float[1, {x.shape[1]}, 1] x) => (y) {{ {body} }}", **weights, hop=np.int64(HOP), last=np.int64([-1])
    )

    frames = np.lib.stride_tricks.sliding_window_view(x.astype(np.float64), FRAME, axis=1)[:, ::HOP]
    if transform == "stft":
        power = np.abs(np.fft.rfft(frames * WINDOW)) ** 2
    else:
        power = sum(np.split((frames @ BASIS.T.astype(np.float64)) ** 2, 2, axis=-1))
    exact = np.log(power @ mel_bank())
    decibels = 10 / np.log(10)
    reference = np.concatenate([product.reference(model, {"x": row[None, :, None]})[0] for row in x])
    # In a band that float32 cannot resolve, a few of its values are still close by chance.
    resolved = (decibels * np.abs(reference - exact) <= 0.05).all(axis=(0, 1))
    errors = decibels * np.abs(run(model, {"x": x[..., None]})[0] - exact)
    assert resolved.mean() > 0.6
    assert errors[..., resolved].max() <= 0.05


def test_inspect_and_profile_show_each_layers_arithmetic(tmp_path):
    body = f"{POWERS['convolution']}\n m = MatMul(p, bank)\n l = Log(m)\n y = MatMul(l, w)"
    model = model_of(
        f"(float[1, 768, 1] x) => (y) {{ {body} }}", basis=BASIS[:, None], bank=mel_bank(), w=floats(40, 3)
    )
    for node in model.graph.node:
        node.name = node.output[0]
    path = saved(model, tmp_path)
    expected = {"s": ["fixed64"], "m": ["f32"], "l": ["f32"], "y": ["fixed"]}
    inspected = {node["name"]: node["arithmetic"] for node in product.report("inspect", path, "--no-boards")["nodes"]}
    layers = product.report("profile", path)["layers"]
    profiled = {node["name"]: layer["arithmetic"] for layer in layers for node in layer["nodes"]}
    assert expected.items() <= inspected.items()
    assert expected.items() <= profiled.items()
    assert sum(layer["macs"] for layer in layers) == product.compile_report(path)["macs"]
    assert "fixed64" in product.call("inspect", path, "--no-boards").stdout
    assert "fixed64" in product.call("profile", path).stdout


def test_the_arena_holds_floats_and_the_library_needs_no_libm():
    model = nodes_model(["Log(x)", "Sin(x)", "Pow(x, x)", "Atanh(x)", "Mod<fmod = 1>(x, x)"], {"x": floats(4)})
    report = product.compile_report(model, "--standalone")
    assert {tensor["type"] for tensor in report["inputs"] + report["outputs"]} == {"float32"}


def test_the_wide_part_of_an_int8_model_is_fixed():
    report = product.compile_report(
        FASHION / "model.onnx", "--precision", "int8", "--calibrate", FASHION / "images.npy"
    )
    assert (report["float_precision"], report["outputs"][0]["type"]) == ("fixed", "float32")


def test_a_small_dense_model_fits_the_smallest_chip(tmp_path):
    report = product.report("compile", MODELS / "two_layer/model.onnx", "--board", "ch32v003", "-o", tmp_path / "a.elf")
    assert report["precision"] == "fixed"


Q16_PROGRAMS = {
    "a pointer to words": ("int32_t *input = net_input_0(arena); input[0] = 65536;", True),
    "a conversion into Q16.16": ("net_input_0(arena)[0] = q16_from_float(0.5f);", True),
    "a multiple of one": ("net_input_0(arena)[0] = 3 * Q16_ONE;", True),
    "the header's conversions": ("net_input_0(arena)[0] = net_input_0_from_float(0.5f);", False),
}


@pytest.mark.parametrize("name", Q16_PROGRAMS)
@pytest.mark.parametrize("headers", [("net.h", "onnx2rv_q16.h"), ("onnx2rv_q16.h", "net.h")])
def test_a_program_that_writes_q16_is_warned(tmp_path, name, headers):
    statement, is_wrong = Q16_PROGRAMS[name]
    includes = "".join(f'#include "{header}"\n' for header in headers)
    (tmp_path / "main.c").write_text(f"{includes}void feed(void *arena) {{ {statement} }}\n")

    def compiles_cleanly(*options):
        product.report("compile", MODELS / "two_layer/model.onnx", "--emit", "lib", "-o", tmp_path, *options)
        command = ["cc", "-fsyntax-only", "-Werror", "-I", product.ROOT / "runtime/include", tmp_path / "main.c"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    assert compiles_cleanly() != is_wrong
    assert compiles_cleanly("--precision", "q16")
