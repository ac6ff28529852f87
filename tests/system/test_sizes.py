"""Sizes that each run chooses: `--dim NAME=LOW..HIGH`."""

import subprocess

import numpy as np
import product
import pytest
from helpers import FASHION, FORMATS, assert_refused, floats, model_of, saved

VECTORS = "rv32imafc_zve32f"


def compiled(folder, model, *options):
    product.report("compile", model, "-o", folder / "model.elf", *options)
    return folder / "model.elf"


def assert_runs_as_reference(elf, model, feeds, tolerance):
    result = product.run(elf, feeds)
    assert result.report["status"] == 0
    for actual, wanted in zip(result.outputs, product.reference(model, feeds), strict=True):
        assert actual.shape == wanted.shape
        assert product.error_over_peak(actual, wanted) <= tolerance
    return result.report["instructions"]


def integers(*values):
    return np.array(values, np.int64)


def perceptron():
    return model_of(
        """(float[batch, 40] x) => (y) {
            h = Gemm(x, w, b) r = Relu(h) s = MatMul(r, v) t = Add(s, x) y = Softmax(t)
        }""",
        w=floats(40, 67, scale=0.2),
        b=floats(67),
        v=floats(67, 40, scale=0.2),
    )


def convolutions():
    return model_of(
        """(float[batch, 3, height, width] x) => (y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, w, b) r = Relu(a)
            p = Conv(r, pointwise, b) d = Conv<pads = [1, 1, 1, 1], group = 8, strides = [2, 2]>(p, depthwise)
            m = MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>(d)
            y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(m)
        }""",
        w=floats(8, 3, 3, 3, scale=0.3),
        b=floats(8),
        pointwise=floats(8, 8, 1, 1, scale=0.3),
        depthwise=floats(8, 1, 3, 3, scale=0.3),
    )


def attention():
    """With the shape arithmetic that exporters write."""
    return model_of(
        """(float[batch, length, 12] x, float[batch, length] mask) => (y) {
            shape = Shape<end = 2>(x) split = Concat<axis = 0>(shape, heads) merged = Concat<axis = 0>(shape, open)
            rows = Reshape(x, flat) projected = Gemm(rows, w, b) r = Reshape(projected, split)
            q = Transpose<perm = [0, 2, 1, 3]>(r) k = Transpose<perm = [0, 2, 3, 1]>(r)
            scores = MatMul(q, k) spread = Unsqueeze(mask, middle) masked = Add(scores, spread) p = Softmax(masked)
            mixed = MatMul(p, q) back = Transpose<perm = [0, 2, 1, 3]>(mixed) joined = Reshape(back, merged)
            out = MatMul(joined, w) y = Add(out, x)
        }""",
        w=floats(12, 12, scale=0.2),
        b=floats(12, scale=0.2),
        heads=integers(2, 6),
        open=integers(-1),
        flat=integers(-1, 12),
        middle=integers(1, 2),
    )


def signal():
    return model_of(
        """(float[batch, 4, length] x) => (y, last) {
            a = Conv<pads = [2, 1], strides = [2]>(x, w) t = Transpose<perm = [2, 0, 1]>(a)
            y, last = GRU<hidden_size = 5, direction = "bidirectional">(t, inward, recurrent)
        }""",
        w=floats(6, 4, 4, scale=0.3),
        inward=floats(2, 15, 6, scale=0.3),
        recurrent=floats(2, 15, 5, scale=0.3),
    )


def spectrogram():
    """With too many sizes to compile for each."""
    return model_of(
        """(float[batch, samples, 1] x) => (y, z) {
            s = STFT(x, step, window)
            y = Resize(s, "", scales)
            z = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(s, "", scales)
        }""",
        step=np.int64(5),
        window=floats(12),
        scales=np.float32([1, 3, 2, 1]),
    )


def margins():
    return model_of(
        """(float[batch, length] x) => (filled, edge, mirrored, wrapped) {
            filled = Pad(x, pads, seven) edge = Pad<mode = "edge">(x, pads)
            mirrored = Pad<mode = "reflect">(x, pads) wrapped = Pad<mode = "wrap">(x, pads)
        }""",
        pads=integers(1, 3, 0, 2),
        seven=np.float32(7),
    )


def needing_fixed_shapes():
    return model_of(
        """(float[batch, 2, 3, 3] x) => (y, d) {
            first = Shape<end = 2>(x) sizes = Concat<axis = 0>(first, picture)
            r = Resize<mode = "linear">(x, "", "", sizes) y = Pad(r, pads) d = Det(x)
        }""",
        picture=integers(5, 4),
        pads=integers(1, 0, 0, 0, 1, 0, 0, 0),
    )


CASES = {
    "perceptron": (perceptron, ["batch=1..40"], [{"x": (1, 40)}, {"x": (31, 40)}]),
    "images": (
        convolutions,
        ["batch=1..3", "height=3..21", "width=3..21"],
        [{"x": (2, 3, 7, 10)}, {"x": (3, 3, 21, 21)}],
    ),
    "attention": (
        attention,
        ["batch=1..3", "length=1..37"],
        [{"x": (1, 1, 12), "mask": (1, 1)}, {"x": (2, 35, 12), "mask": (2, 35)}],
    ),
    "signal": (signal, ["batch=1..2", "length=2..70"], [{"x": (1, 4, 2)}, {"x": (2, 4, 47)}]),
    "frames": (spectrogram, ["batch=1..2", "samples=12..400"], [{"x": (1, 12, 1)}, {"x": (2, 109, 1)}]),
    "margins": (margins, ["batch=2..3", "length=4..300"], [{"x": (2, 4)}, {"x": (3, 41)}]),
    "each size": (needing_fixed_shapes, ["batch=1..4"], [{"x": (1, 2, 3, 3)}, {"x": (3, 2, 3, 3)}]),
}


@pytest.mark.parametrize("march", ["rv32imac", "rv64gc", VECTORS])
@pytest.mark.parametrize("case", CASES)
def test_one_firmware_runs_every_size(tmp_path, case, march):
    make, dims, runs = CASES[case]
    model = saved(make(), tmp_path)
    harts = ["--harts", "2"] if march == "rv64gc" else []
    elf = compiled(tmp_path, model, "--march", march, *harts, *[f"--dim={dim}" for dim in dims])
    for shapes in runs:
        feeds = {name: floats(*shape) for name, shape in shapes.items()}
        assert_runs_as_reference(elf, model, feeds, FORMATS.get(march, 1e-4))


@pytest.mark.parametrize("march", ["rv32imac", VECTORS])
@pytest.mark.parametrize("name", ["perceptron", "images"])
def test_a_run_costs_what_its_size_needs(tmp_path, name, march):
    model = saved(CASES[name][0](), tmp_path)
    fixed = ["--march", march, *([] if name == "perceptron" else ["--dim=height=12", "--dim=width=12"])]
    elf = compiled(tmp_path, model, "--dim=batch=1..8", *fixed)
    for batch in [1, 8]:
        feeds = {"x": floats(batch, 40) if name == "perceptron" else floats(batch, 3, 12, 12)}
        static = product.run(model, feeds, f"--dim=batch={batch}", *fixed).report["instructions"]
        assert product.run(elf, feeds).report["instructions"] <= (1.1 if batch == 1 else 1.25) * static


@pytest.mark.parametrize("axis", ["?", "unk__7"])
def test_batch_names_an_axis_that_the_exporter_did_not(tmp_path, axis):
    model = saved(model_of(f"(float[{axis}, 4] x) => (y) {{ y = MatMul(x, w) }}", w=floats(4, 3)), tmp_path)
    assert_runs_as_reference(compiled(tmp_path, model, "--dim=batch=1..8"), model, {"x": floats(5, 4)}, 1e-3)
    assert product.compile_report(model, "--dim=batch=3")["inputs"][0]["shape"] == [3, 4]


def test_calibration_takes_more_samples_than_a_batch(tmp_path):
    model = saved(perceptron(), tmp_path)
    np.save(tmp_path / "typical.npy", floats(60, 40))
    elf = compiled(tmp_path, model, "--dim=batch=1..8", "--precision=int8", "--calibrate", tmp_path / "typical.npy")
    assert_runs_as_reference(elf, model, {"x": floats(60, 40)[:3]}, 0.06)


def test_sizes_that_do_not_fit_are_refused(tmp_path):
    model = saved(attention(), tmp_path)
    elf = compiled(tmp_path, model, "--dim=batch=1..2", "--dim=length=2..4")

    def run(x, mask):
        np.save(tmp_path / "x.npy", floats(*x))
        np.save(tmp_path / "mask.npy", floats(*mask))
        return product.call("run", elf, "--input", tmp_path / "x.npy", "--input", tmp_path / "mask.npy")

    assert_refused(run((3, 4, 12), (3, 4)), "x.npy", "batch=1..2")
    assert_refused(run((1, 1, 12), (1, 1)), "x.npy", "length=2..4")
    assert_refused(run((1, 3, 12), (1, 4)), "x.npy", "mask.npy", "must agree")
    assert_refused(product.call("compile", model, "-o", elf, "--dim=batch=3..2"), "LOW..HIGH", status=2)
    assert_refused(product.call("compile", FASHION / "model.onnx", "-o", elf, "--dim=rows=1..2"), "rows")
    fixed = saved(needing_fixed_shapes(), tmp_path)
    assert_refused(product.call("compile", fixed, "-o", elf, "--dim=batch=1..500"), "batch", "at most 128")


def test_a_cache_grows_in_place(tmp_path):
    model = saved(
        model_of(
            """(float[1, 2, 1, 8] x, float[1, 2, past, 8] cache) => (y, present) {
                present = Concat<axis = 2>(cache, x) keys = Transpose<perm = [0, 1, 3, 2]>(present)
                scores = MatMul(x, keys) p = Softmax(scores) y = MatMul(p, present)
            }"""
        ),
        tmp_path,
    )
    tokens = floats(5, 2, 1, 8)
    expected, cache = [], np.zeros((1, 2, 0, 8), np.float32)
    for token in tokens:
        output, cache = product.reference(model, {"x": token[None], "cache": cache})
        expected.append(output)
    costs = []
    for bound in [5, 5000]:
        result = product.run(model, {"x": tokens}, "--state=present=cache", f"--dim=past=0..{bound}")
        assert product.error_over_peak(result.outputs[0], np.concatenate(expected)) <= 1e-3
        np.testing.assert_allclose(result.outputs[1], cache, atol=1e-4)
        costs.append(result.report["instructions"])
    assert costs[1] <= 1.3 * costs[0]
    np.save(tmp_path / "x.npy", tokens)
    full = product.call("run", model, "--input", tmp_path / "x.npy", "--state=present=cache", "--dim=past=0..4")
    assert_refused(full, "sample 4", "out of range")


SETTING = r"""
#include "net.h"
static unsigned char arena[NET_ARENA_SIZE] __attribute__((aligned(NET_ARENA_ALIGN)));
static int rows_after_run(void) {
  for (int index = 0; index < NET_INPUT_0_SIZE; ++index) net_input_0(arena)[index] = 0;
  return net_run(arena) == 0 ? (int)net_output_0_dim(arena, 0) : -1;
}
static int first_failure(void) {
  net_reset(arena);
  if (NET_DIM_BATCH_MIN != 2 || NET_DIM_BATCH_MAX != 8 || rows_after_run() != 8) return 1;
  if (net_set_dim_batch(arena, 3) != 0 || net_output_0_dim(arena, 0) != 8) return 2;
  if (rows_after_run() != 3 || rows_after_run() != 3) return 3;
  if (net_set_dim_batch(arena, 9) >= 0 || net_set_dim_batch(arena, 1) >= 0) return 4;
  if (net_set_dim_batch(arena, ((size_t)1 << 32) + 4) >= 0) return 5;
  return rows_after_run() != 3 ? 6 : 0;
}
void _start(void) {
  const long failure = first_failure();
  register long a0 __asm__("a0") = failure, a7 __asm__("a7") = 94;
  __asm__ volatile("ecall" : : "r"(a0), "r"(a7));
}
"""


def test_the_library_sets_a_size(tmp_path):
    options = ["--emit=lib", "-o", tmp_path, "--march=rv64gc", "--dim=batch=2..8"]
    description = product.report("compile", saved(perceptron(), tmp_path), *options)
    assert [(dim["name"], dim["low"], dim["high"]) for dim in description["dims"]] == [("batch", 2, 8)]
    (tmp_path / "main.c").write_text(SETTING)
    files = [tmp_path / "main.c", tmp_path / "libnet.a", "-o", tmp_path / "main"]
    subprocess.run(["riscv64-unknown-elf-gcc", "-mno-relax", "-ffreestanding", "-nostdlib", *files], check=True)
    assert subprocess.run(["qemu-riscv64", tmp_path / "main"], check=False).returncode == 0
