"""Operators whose algorithm depends on the shapes or the target: each way gives the right answer, at its cost."""

import numpy as np
import product
import pytest
from helpers import assert_matches_reference, floats, model_of, nodes_model, saved

Q16 = ["--march=rv32imac", "--precision=q16"]


def assert_close(model, feeds, tolerance, *options):
    result = product.run(model, feeds, *options)
    assert result.report["status"] == 0
    for index, (actual, wanted) in enumerate(zip(result.outputs, product.reference(model, feeds), strict=True)):
        assert product.error_over_peak(actual, wanted) <= tolerance, index
    return result.report


def awkward_rows(length):
    rising = np.arange(length, dtype=np.float32) / 8
    ties = np.round(floats(length) * 2)
    return np.stack([rising, -rising, ties, np.zeros_like(rising), np.abs(rising - rising.mean())])


def rows_with_nans(length):
    rows = floats(3, length)
    rows[0, ::7] = np.nan
    rows[1, :-2] = np.nan
    rows[1, -2] = np.inf
    rows[2] = np.where(np.arange(length) % 50 == 49, np.inf, np.nan)
    return rows


def top_items(x, k, largest):
    """NumPy's stable sort has a NaN above every number, as TopK does."""
    if not largest:
        return np.argsort(x, kind="stable")[:, :k]
    return x.shape[1] - 1 - np.argsort(x[:, ::-1], kind="stable")[:, ::-1][:, :k]


def top_k_model(length, k):
    body = "a, largest = TopK(x, k)\n b, smallest = TopK<largest = 0>(x, k)"
    return model_of(f"(float[rows, {length}] x) => (largest, smallest) {{ {body} }}", k=[k])


@pytest.mark.parametrize(
    ("length", "k", "options", "most_instructions"),
    [(1003, 5, ["--march=rv64gcv"], 15), (601, 40, ["--march=rv32imac"], 200), (300, 3, Q16, 50)],
)
def test_top_k_of_awkward_rows(length, k, options, most_instructions):
    x = awkward_rows(length) if options == Q16 else np.concatenate([awkward_rows(length), rows_with_nans(length)])
    result = product.run(top_k_model(length, k), {"x": x}, f"--dim=rows={len(x)}", *options)
    assert result.report["status"] == 0
    np.testing.assert_array_equal(result.outputs, [top_items(x, k, True), top_items(x, k, False)])
    assert result.report["instructions"] <= 2 * most_instructions * x.size


def test_top_k_of_a_run_time_length(tmp_path):
    elf = tmp_path / "model.elf"
    product.report(
        "compile", saved(top_k_model("length", 4), tmp_path), "-o", elf, "--dim=rows=5", "--dim=length=4..500"
    )
    for length in (4, 37, 496):
        x = awkward_rows(length)
        np.testing.assert_array_equal(
            product.run(elf, {"x": x}).outputs, [top_items(x, 4, True), top_items(x, 4, False)]
        )


@pytest.mark.parametrize("options", [[], Q16])
def test_each_frame_of_an_integer_stft_has_its_own_scale(options):
    levels = np.float32([0, 100, 1] if options else [0, 1e-20, 1, 1e20])
    frames = floats(len(levels), 512) * levels[:, None]
    window = np.hanning(512).astype(np.float32)
    feeds = {"x": frames.reshape(1, -1, 1)}
    result = product.run(
        nodes_model(["STFT(x, step, window)"], feeds, step=np.int64(512), window=window), feeds, *options
    )
    assert result.report["status"] == 0
    for actual, wanted in zip(result.outputs[0][0] @ [1, 1j], np.fft.rfft(frames.astype(float) * window), strict=True):
        assert np.abs(actual - wanted).max() <= (1e-4 if options else 2e-6) * np.abs(wanted).max()
    assert result.report["instructions"] <= 105_000 * len(levels)


def test_a_nan_or_an_overflow_in_an_integer_transform_shows():
    x = floats(3, 60, 1)
    model = nodes_model(["DFT(x)"], {"x": x})
    assert product.run(model, {"x": np.full_like(x, 1000)}, *Q16).report["status"] == 1
    x[0, 7], x[1, 9] = np.nan, np.inf
    spectra = product.run(model, {"x": x}).outputs[0]
    assert np.isnan(spectra[:2]).all()
    assert np.abs(spectra[2] @ [1, 1j] - np.fft.fft(x[2, :, 0])).max() <= 1e-5


def test_a_filter_before_an_integer_transform_and_a_logarithm_keeps_its_small_outputs(tmp_path):
    graph = """(float[1, 1, 65] x) => (y) {
        filtered = Conv(x, taps)
        signal = Transpose<perm = [0, 2, 1]>(filtered)
        spectrum = DFT(signal)
        power = Mul(spectrum, spectrum)
        y = Log(power) }"""
    model = saved(model_of(graph, taps=np.float32([[[-0.97, 1]]])), tmp_path)
    assert "fixed64" in product.call("profile", model).stdout


LARGE_POOLS = [
    "MaxPool<kernel_shape=[5,5], pads=[2,2,2,2]>(x)",
    "MaxPool<kernel_shape=[6,9], pads=[0,4,5,1]>(x)",
    "MaxPool<kernel_shape=[5,5]>(x)",
    "MaxPool<kernel_shape=[7,5], strides=[1,2], pads=[3,2,3,2]>(x)",
]


@pytest.mark.parametrize("options", [["--march=rv64gcv", "--harts=2"], Q16])
def test_large_max_pools(options):
    feeds = {"x": np.round(floats(2, 5, 13, 10) * 256) / 256}
    assert_close(nodes_model(LARGE_POOLS, feeds), feeds, 0, *options)


def test_a_large_max_pool_keeps_a_nan_and_is_cheap():
    x = floats(1, 8, 20, 20)
    x[0, 3, 0, 11] = np.nan
    result = product.run(nodes_model(LARGE_POOLS[:1], {"x": x}), {"x": x}, "--march=rv64gc")
    padded = np.pad(x, [(0, 0), (0, 0), (2, 2), (2, 2)], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5), axis=(2, 3))
    np.testing.assert_array_equal(result.outputs[0], windows.max(axis=(4, 5)))
    assert result.report["instructions"] <= 39 * x.size


def test_large_max_pools_of_blocks_and_of_bytes():
    graph = """(float[1, 3, 9, 11] x) => (y, z) {
        features = Conv(x, w)
        y = MaxPool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(features)
        steps = QuantizeLinear(x, scale, zero)
        reals = DequantizeLinear(steps, scale, zero)
        pooled = MaxPool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(reals)
        z = QuantizeLinear(pooled, scale, zero) }"""
    model = model_of(graph, w=floats(6, 3, 1, 1), scale=np.float32(1 / 32), zero=np.int8(-7))
    assert_matches_reference(model, {"x": floats(1, 3, 9, 11)}, marches=["rv32imac"])


@pytest.mark.parametrize("march", ["rv64gcv", "rv32imc_zve32x_zvl128b"])
def test_narrow_groups(march):
    feeds = {"x": floats(2, 12, 21, 19)}
    nodes = [
        "Conv<group=3, pads=[1,1,1,1]>(x, four, bias)",
        "Conv<group=4, pads=[3,0,1,2], strides=[2,1], dilations=[2,1]>(x, three)",
        "Conv<group=4, pads=[0,2,0,0], strides=[1,2]>(x, three)",
    ]
    model = nodes_model(nodes, feeds, four=floats(12, 4, 3, 3), three=floats(12, 3, 3, 3), bias=floats(12))
    report = assert_close(model, feeds, 1e-4, "--march", march)
    assert march != "rv64gcv" or report["instructions"] <= 350_000


def test_narrow_groups_of_integers():
    rng = np.random.default_rng(0)
    feeds = {"x": rng.integers(0, 256, (1, 8, 7, 18), np.uint8)}
    weights = {"w": rng.integers(0, 256, (8, 4, 3, 3), np.uint8), "zero": np.uint8(131)}
    model = nodes_model(["ConvInteger<group=2, pads=[1,1,1,1]>(x, w, zero, zero)"], feeds, **weights)
    assert_matches_reference(model, feeds, marches=["rv32imc_zve32x_zvl128b"])


def test_depthwise_conv_transposes():
    feeds = {"x": floats(2, 5, 4, 6), "signal": floats(1, 5, 7)}
    nodes = [
        "ConvTranspose<group=5, strides=[2,2], pads=[1,1,1,0]>(x, square, bias)",
        "ConvTranspose<group=5, strides=[4,2], dilations=[2,3], pads=[7,0,0,2], output_padding=[1,1]>(x, square, bias)",
        "ConvTranspose<group=5, strides=[5], pads=[6,1]>(signal, taps)",
    ]
    model = nodes_model(nodes, feeds, square=floats(5, 1, 4, 3), taps=floats(5, 1, 3), bias=floats(5))
    assert_matches_reference(model, feeds)


def test_a_depthwise_conv_transpose_is_cheap():
    feeds = {"x": floats(1, 32, 48)}
    model = nodes_model(["ConvTranspose<group=32, strides=[2]>(x, w)"], feeds, w=floats(32, 1, 3))
    assert assert_close(model, feeds, 1e-5, "--march=rv64gc")["instructions"] <= 11 * 32 * 97


@pytest.mark.parametrize("zero", [0, 255])
def test_products_with_a_zero_point_from_the_run_share_a_multiplication(zero):
    rng = np.random.default_rng(zero)
    x, w = rng.integers(0, 256, (12, 200), np.uint8), rng.integers(-128, 128, (200, 64), np.int8)
    x[:2], w[:, 0], w[:, 1] = 255 - zero, -128, 127
    feeds = {"x": x, "zero": np.array(zero, np.uint8)}
    result = product.run(nodes_model(["MatMulInteger(x, w, zero)"], feeds, w=w), feeds, "--march=rv64gc")
    np.testing.assert_array_equal(result.outputs[0], (x.astype(int) - zero) @ w)
    assert result.report["instructions"] <= 1.7 * len(x) * w.size


def test_weights_that_a_loop_passes_on_stay_out_of_ram(tmp_path):
    graph = """(float[1, 48] start, float[3, 1, 48] steps) => (looped, scanned) {
        looped, w1 = Loop(three, , start, w) <body = a (int64 i, bool go, float[1, 48] h, float[48, 48] m)
                                                       => (bool on, float[1, 48] next, float[48, 48] same) {
            on = Identity(go)
            next = MatMul(h, m)
            same = Identity(m) }>
        w2, scanned = Scan<num_scan_inputs = 1, body = b (float[48, 48] n, float[1, 48] g, float[1, 48] step)
                                                      => (float[48, 48] kept, float[1, 48] sum) {
            kept = Identity(n)
            mixed = MatMul(g, n)
            sum = Add(mixed, step) }>(w, start, steps) }"""
    w = floats(48, 48, scale=0.15)
    model = model_of(graph, three=np.int64(3), w=w)
    assert_matches_reference(model, {"start": floats(1, 48), "steps": floats(3, 1, 48)}, marches=["rv32imac"])
    assert product.compile_report(saved(model, tmp_path))["arena_bytes"] < w.nbytes / 2


def test_inspect_sizes_a_transform_as_compile_writes_it(tmp_path):
    graph = "(float[1, 64, 1] x) => (y) { y = STFT(x, step, w) }"
    model = saved(model_of(graph, step=np.int64(32), w=np.float32(np.hanning(32))), tmp_path)
    cells = product.report("inspect", model, "--board", "pico2")["boards"]
    for cell in (cell for cell in cells if cell["precision"] in ("fixed", "q16", "f32")):
        options = ["--board", "pico2", "--precision", cell["precision"], "-o", tmp_path / "net.elf"]
        assert cell["estimated_milliseconds"] == product.report("compile", model, *options)["estimated_milliseconds"]
    assert {"fixed", "q16", "f32"} <= {cell["precision"] for cell in cells}
