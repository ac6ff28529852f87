"""examples/gpt2 with a tiny model of GPT-2's shape."""

import generation
import numpy as np
import product
import pytest
from helpers import assert_matches_reference, floats, model_of, saved
from step_model import state_options, step_model, vocabulary_header

LAYERS, HEADS, WIDTH = 2, 3, 24
WORDS = [b" t", b"he", b" the", b"'s", b"  ", b"th", b"12", b"s "]
TOKENS = [bytes([byte]) for byte in range(32, 127)] + WORDS + [b"<end>"]


def tiny_gpt2(context):
    shapes = {"wte.weight": (len(TOKENS), WIDTH), "wpe.weight": (32, WIDTH), "ln_f.weight": (WIDTH,)}
    shapes["ln_f.bias"] = (WIDTH,)
    parts = {"ln_1": (1,), "ln_2": (1,), "attn.c_attn": (1, 3), "attn.c_proj": (1, 1)}
    for layer in range(LAYERS):
        for part, widths in (parts | {"mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}).items():
            shapes[f"h.{layer}.{part}.weight"] = tuple(WIDTH * factor for factor in widths)
            shapes[f"h.{layer}.{part}.bias"] = (WIDTH * widths[-1],)
    weights = {name: floats(*shape, seed=seed, scale=0.5) for seed, (name, shape) in enumerate(shapes.items())}
    weights |= {name: weight + 1 for name, weight in weights.items() if name.endswith(("1.weight", "2.weight"))}
    weights |= {name: weight / 10 for name, weight in weights.items() if "bias" in name}
    return step_model(weights, LAYERS, HEADS, context)


def test_the_example_generates_what_onnx_runtime_does(tmp_path):
    model = saved(tiny_gpt2(32), tmp_path)
    (tmp_path / "vocabulary.h").write_text(vocabulary_header(TOKENS, 32))
    prompt = [TOKENS.index(token) for token in (b"he", b"'s", b" ", b" the", b" ", b"12", b"3", b"!")]
    tokens, _ = generation.reference_tokens(model, prompt, 20)
    assert len(set(tokens[len(prompt) :])) > 5
    program = generation.build_program(tmp_path, state_options(LAYERS))
    assert generation.generate(program, "he's  the 123!", 20) == b"".join(TOKENS[token] for token in tokens) + b"\n"


@pytest.mark.parametrize("march", ["rv64gc", "rv64gcv"])
def test_the_caches_are_neither_held_twice_nor_copied(march, tmp_path):
    context = 512
    options = *state_options(LAYERS), "--march", march
    model = saved(tiny_gpt2(context), tmp_path)
    one_cache = context * WIDTH * 4
    assert product.compile_report(model, *options)["arena_bytes"] < (2 * LAYERS + 0.5) * one_cache

    layers = product.report("profile", model, *options)["layers"]
    moves = [row for row in layers if {node["op_type"] for node in row["nodes"]} & {"ScatterND", "Transpose", "Output"}]
    assert len(moves) >= 2 * LAYERS
    assert max(row["instructions"] for row in moves) < 20 * WIDTH


@pytest.mark.parametrize("order", ["0, 1, 3, 2", "0, 2, 3, 1", "1, 0, 3, 2"])
def test_one_query_meets_transposed_and_scaled_keys(order):
    model = model_of(
        f"""(float[5, 5, 1, 5] query, float[5, 5, 5, 5] keys) => (scores) {{
            columns = Transpose<perm = [{order}]>(keys)
            scaled = Mul(columns, scale)
            scores = MatMul(query, scaled)
        }}""",
        scale=np.float32(0.35),
    )
    assert_matches_reference(model, {"query": floats(5, 5, 1, 5), "keys": floats(5, 5, 5, 5)})
    if order == "0, 1, 3, 2":
        assert product.compile_report(model)["arena_bytes"] < 2 * 4 * 5**4


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_a_scatter_between_transposes_is_in_place(reduction):
    """As PyTorch exports index_copy along an inner axis."""
    model = model_of(
        f"""(float[2, 3, 64, 5] cache, int64[3, 1] places, float[3, 2, 3, 5] rows) => (next_cache) {{
            turned = Transpose<perm = [2, 0, 1, 3]>(cache)
            updated = ScatterND<reduction = "{reduction}">(turned, places, rows)
            next_cache = Transpose<perm = [1, 2, 0, 3]>(updated)
        }}"""
    )
    feeds = {"cache": floats(2, 3, 64, 5), "places": np.array([[7], [-1], [0]]), "rows": floats(3, 2, 3, 5)}
    assert_matches_reference(model, feeds)
    result = product.run(model, feeds, "--state", "next_cache=cache", "--march", "rv32imafc")
    assert result.report["instructions"] < feeds["cache"].size
    assert product.compile_report(model, "--state", "next_cache=cache")["arena_bytes"] < 1.2 * feeds["cache"].nbytes
