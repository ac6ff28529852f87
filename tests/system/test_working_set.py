"""By default, RAM follows what is being worked on, and not the largest tensor."""

import numpy as np
import product
import pytest
from helpers import assert_matches_reference, floats, model_of


def arena_of(model, *options):
    return product.compile_report(model, *options)["arena_bytes"]


@pytest.mark.parametrize("steps", [64, 67])
@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
def test_a_recurrent_layer_projects_a_few_steps_at_a_time(steps, direction):
    count = 1 if direction == "forward" else 2
    graph = f"""(float[{steps}, 2, 3] x, int32[2] n) => (y) {{
        all, y = GRU <hidden_size = 16, direction = "{direction}"> (x, w, r, b, n) }}"""
    model = model_of(graph, w=floats(count, 48, 3), r=floats(count, 48, 16, scale=0.2), b=floats(count, 96))
    assert_matches_reference(model, {"x": floats(steps, 2, 3), "n": np.int32([steps, 30])})
    assert arena_of(model) < steps * 2 * 48 * 4 / 3


@pytest.mark.parametrize("frames", [40, 41])
def test_a_front_end_runs_a_few_frames_at_a_time(frames):
    samples = 128 + 32 * (frames - 1)
    graph = f"""(float[1, {samples}, 1] x) => (y) {{
        s = STFT(x, step, window) p = ReduceSumSquare <keepdims = 0> (s, last) m = MatMul(p, bank) y = Log(m) }}"""
    weights = {"window": np.float32(np.hanning(128)), "bank": np.abs(floats(65, 8))}
    model = model_of(graph, **weights, step=np.int64(32), last=np.int64([-1]))
    assert_matches_reference(model, {"x": floats(1, samples, 1)})
    assert arena_of(model) < 2 * 4 * samples


@pytest.mark.parametrize("march", ["rv64gc", "rv32imac"])
@pytest.mark.parametrize("causal", [0, 1])
def test_attention_never_holds_all_its_scores(causal, march):
    shape = [1, 2, 120, 8]
    graph = (
        f"(float{shape} q, float{shape} k, float{shape} v) => (y) {{ y = Attention <is_causal = {causal}> (q, k, v) }}"
    )
    model = model_of(graph, opset=23)
    feeds = {name: floats(*shape, seed=seed) for seed, name in enumerate("qkv")}
    assert_matches_reference(model, feeds, marches=[march])
    assert arena_of(model, "--march", march) < 2 * 120 * 120 * 4 * 0.6


@pytest.mark.parametrize("march", ["rv32imafc", "rv32imac"])
def test_a_pooled_convolution_never_exists_whole(march):
    graph = """(float[1, 2, 32, 32] x) => (y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, u, b) r = Relu(a) p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
        c = Conv <pads = [1, 1, 1, 1]> (p, v, b) s = Relu(c)
        y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (s) }"""
    model = model_of(graph, u=floats(24, 2, 3, 3), v=floats(24, 24, 3, 3, scale=0.1), b=floats(24))
    assert_matches_reference(model, {"x": floats(1, 2, 32, 32)}, marches=[march])
    assert arena_of(model, "--march", march) < 0.6 * 32 * 32 * 24 * 4


def test_fashion_cnn_takes_under_24_kilobytes():
    report = product.compile_report(product.ROOT / "models/fashion_cnn/model.onnx")
    assert report["arena_bytes"] + report["stack_bytes"] <= 24_000


def test_one_branch_is_finished_before_the_next_begins():
    wide = " ".join(f"a{branch} = MatMul(x, u{branch})" for branch in range(4))
    narrow = " ".join(f"b{branch} = MatMul(a{branch}, v)" for branch in range(4))
    weights = {f"u{branch}": floats(8, 1000, seed=branch) for branch in range(4)}
    graph = f"(float[1, 8] x) => (y) {{ {wide} {narrow} y = Concat <axis = 1> (b0, b1, b2, b3) }}"
    model = model_of(graph, **weights, v=floats(1000, 2))
    assert_matches_reference(model, {"x": floats(1, 8)})
    assert arena_of(model) < 2 * 4000
