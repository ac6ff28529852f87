"""GPT-2 as a model that reads one token a run, and keeps the keys and values of earlier tokens in caches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper, parser

# `scale` is 1 over the root of a head's width, and `mask` is very negative past the position.
# Each ScatterND replaces one row for each head, which is what PyTorch exports for `cache[:, position] = row`.
BLOCK = """
    {p}normal_1 = LayerNormalization(x_{layer}, "h.{layer}.ln_1.weight", "h.{layer}.ln_1.bias")
    {p}packed = Gemm({p}normal_1, "h.{layer}.attn.c_attn.weight", "h.{layer}.attn.c_attn.bias")
    {p}heads = Reshape({p}packed, by_head)
    {p}query, {p}key, {p}value = Split<num_outputs = 3>({p}heads)
    next_keys_{layer} = ScatterND(keys_{layer}, rows, {p}key)
    next_values_{layer} = ScatterND(values_{layer}, rows, {p}value)
    {p}columns = Transpose<perm = [0, 2, 1]>(next_keys_{layer})
    {p}scaled = Mul({p}query, scale)
    {p}scores = MatMul({p}scaled, {p}columns)
    {p}masked = Add({p}scores, mask)
    {p}shares = Softmax({p}masked)
    {p}mixed = MatMul({p}shares, next_values_{layer})
    {p}joined = Flatten<axis = 0>({p}mixed)
    {p}attention = Gemm({p}joined, "h.{layer}.attn.c_proj.weight", "h.{layer}.attn.c_proj.bias")
    {p}middle = Add(x_{layer}, {p}attention)
    {p}normal_2 = LayerNormalization({p}middle, "h.{layer}.ln_2.weight", "h.{layer}.ln_2.bias")
    {p}wide = Gemm({p}normal_2, "h.{layer}.mlp.c_fc.weight", "h.{layer}.mlp.c_fc.bias")
    {p}active = Gelu<approximate = "tanh">({p}wide)
    {p}narrow = Gemm({p}active, "h.{layer}.mlp.c_proj.weight", "h.{layer}.mlp.c_proj.bias")
    x_{following} = Add({p}middle, {p}narrow)
"""

MODEL = """
<ir_version: 9, opset_import: ["" : 20]>
gpt2 (int64[1] token, int64[1] position, {caches}) => (float[1, {vocabulary}] logits, {next_caches}) {{
    word = Gather("wte.weight", token)
    place = Gather("wpe.weight", position)
    x_0 = Add(word, place)
    row = Mul(position, second_axis)
    rows = Add(first_rows, row)
    future = Greater(positions, position)
    mask = Where(future, never, zero)
    {blocks}
    normal = LayerNormalization(x_{layers}, "ln_f.weight", "ln_f.bias")
    logits = Gemm<transB = 1>(normal, "wte.weight")
}}
"""


def cache_names(layers: int) -> list[str]:
    return [f"{kind}_{layer}" for layer in range(layers) for kind in ("keys", "values")]


def state_options(layers: int) -> list[str]:
    """The options that make each cache's output the next run's input."""
    return [word for name in cache_names(layers) for word in ("--state", f"next_{name}={name}")]


def step_model(weights: Mapping[str, NDArray[Any]], layers: int, heads: int, context: int) -> onnx.ModelProto:
    """`weights` are named as in the published model.safetensors. The caches hold `context` tokens."""
    vocabulary, width = weights["wte.weight"].shape
    cache = f"float[{heads}, {context}, {width // heads}]"
    blocks = (BLOCK.format(p=f"h{layer}_", layer=layer, following=layer + 1) for layer in range(layers))
    model = parser.parse_model(
        MODEL.format(
            caches=", ".join(f"{cache} {name}" for name in cache_names(layers)),
            next_caches=", ".join(f"{cache} next_{name}" for name in cache_names(layers)),
            vocabulary=vocabulary,
            blocks="".join(blocks),
            layers=layers,
        )
    )
    constants = {
        "by_head": np.array([3 * heads, 1, width // heads]),
        "first_rows": np.array([[[head, 0]] for head in range(heads)]),
        "second_axis": np.array([0, 1]),
        "positions": np.arange(context),
        "scale": np.array((width // heads) ** -0.5, np.float32),
        "never": np.array(-1e4, np.float32),
        "zero": np.array(0, np.float32),
    }
    used = {name for node in model.graph.node for name in node.input}
    for name, value in {**weights, **constants}.items():
        if name in used:
            model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model


def vocabulary_header(tokens: list[bytes], context: int) -> str:
    """What generate.c needs beside the library. The last token ends a text."""
    strings = "".join('"' + "".join(f"\\{byte:03o}" for byte in token) + '",\n' for token in tokens)
    sizes = f"enum {{ CONTEXT = {context}, END_OF_TEXT = {len(tokens) - 1} }};\n"
    return f"{sizes}static const char* const VOCABULARY[] = {{\n{strings}}};\n"
