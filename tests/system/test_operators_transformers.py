"""Normalisations, attention and ONNX Runtime's fused operators, where ONNX's suite has no case."""

import numpy as np
import product
import pytest
from helpers import assert_matches_reference, assert_refused, floats, model_of, saved
from onnx import helper


def model_for(nodes, feeds, opset=23, **weights):
    """The outputs are the results whose names begin with y."""
    model = model_of(f"() => () {{ {nodes} }}", opset, **weights)
    for name, value in feeds.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, value.shape))
    results = [name for node in model.graph.node for name in node.output if name.startswith("y")]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, results))
    return model


def check(nodes, feeds, opset=23, **weights):
    assert_matches_reference(model_for(nodes, feeds, opset, **weights), feeds)


@pytest.mark.parametrize("spread", [0.002, 1, 300])
def test_normalisations_keep_wide_sums(spread):
    x = floats(1, 3, 768, scale=spread)
    x[0, 0] = 0
    nodes = """
        y0 = LayerNormalization <epsilon = 1e-12> (x, scale, bias)
        y1 = RMSNormalization <epsilon = 1e-12> (x, scale)
        y2 = SimplifiedLayerNormalization <epsilon = 1e-12, axis = 1> (x, scales)
        y3 = LpNormalization (x)
        y4 = InstanceNormalization <epsilon = 1e-12> (x, three, three)
    """
    # Inputs that Q16.16 holds exactly leave only the operators' own error.
    feeds = {"x": np.round(x * 65536) / 65536}
    check(nodes, feeds, scale=floats(768), bias=floats(768, seed=1), scales=floats(3, 768), three=floats(3))


@pytest.mark.parametrize(("opset", "parameters"), [(18, 2), (21, 6)])
def test_group_normalization_scales_groups_or_channels(opset, parameters):
    feeds = {"x": floats(2, 6, 5), "scale": floats(parameters), "bias": floats(parameters, seed=1)}
    check("y = GroupNormalization <num_groups = 2> (x, scale, bias)", feeds, opset)


def test_other_normalisations():
    nodes = """
        y0 = LRN <size = 5, alpha = 0.01, beta = 0.6, bias = 2.0> (x)
        y1 = LRN <size = 31> (x)
        y2 = MeanVarianceNormalization <axes = [1, -1]> (x)
        y3 = LpNormalization <p = 1, axis = 1> (x)
        y4 = LRN <size = 3, alpha = 0.01, beta = 0.5> (x)
    """
    check(nodes, {"x": floats(2, 7, 3, 4, scale=100)})


def test_attention_with_a_query_that_sees_no_key():
    mask = floats(5, 5) > 0
    mask[2] = False
    feeds = {"q": floats(1, 4, 5, 8), "k": floats(1, 2, 5, 8), "v": floats(1, 2, 5, 6), "mask": mask}
    check("y = Attention (q, k, v, mask)", feeds)


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min, -1e4])
def test_attention_with_a_constant_mask(hidden):
    mask = np.triu(np.full((9, 9), hidden, np.float32), 1)
    check("y = Attention <q_num_heads = 2, kv_num_heads = 2> (x, x, x, mask)", {"x": floats(1, 9, 16)}, mask=mask)


def test_microsoft_attention_masks():
    feeds = {
        "x": floats(2, 5, 8),
        "ends": np.int32([5, 3]),
        "spans": np.int32([5, 4, 1, 2]),
        "keys": np.int32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]]),
        "pairs": (floats(2, 5, 5) + 9 * np.eye(5) > 0).astype(np.int32),
        "added": floats(1, 2, 5, 5),
        "past": floats(2, 2, 2, 3, 4),
    }
    nodes = """
        y0 = com.microsoft.Attention <num_heads = 2> (x, w, b, ends)
        y1 = com.microsoft.Attention <num_heads = 2, scale = 0.3> (x, w, b, spans)
        y2 = com.microsoft.Attention <num_heads = 2, mask_filter_value = -2.0> (x, w, b, keys, "", added)
        y3 = com.microsoft.Attention <num_heads = 2, qkv_hidden_sizes = [6, 6, 12]> (x, w, b, pairs)
        y4, y5 = com.microsoft.Attention <num_heads = 2, unidirectional = 1> (x, w, b, "", past)
        y6 = com.microsoft.Attention <num_heads = 2, mask_filter_value = -3.4028235e38> (x, w, b, keys)
    """
    check(nodes, feeds, w=floats(8, 24, scale=0.4), b=floats(24))


def test_multi_head_attention():
    feeds = {
        "q": floats(2, 3, 8),
        "k": floats(2, 5, 8),
        "v": floats(2, 5, 12),
        "keys": np.int32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]]),
        "added": floats(2, 1, 3, 5),
        "past": floats(2, 2, 6, 4),
    }
    nodes = """
        y0 = com.microsoft.MultiHeadAttention <num_heads = 2> (q, k, v, b, keys, added)
        y1, y2, y3 = com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1>
            (q, q, q, "", "", "", past, past)
        y4 = com.microsoft.MultiHeadAttention <num_heads = 2> (q, past, past)
    """
    check(nodes, feeds, b=floats(28))


def test_microsoft_rotary_embedding():
    feeds = {"x": floats(2, 3, 16), "heads": floats(2, 2, 3, 4), "at": np.int64([[0, 5, 2], [8, 1, 1]])}
    nodes = """
        y0 = com.microsoft.RotaryEmbedding (x, at, cosines, sines)
        y1 = com.microsoft.RotaryEmbedding <interleaved = 1> (heads, first, cosines, sines)
        y2 = com.microsoft.RotaryEmbedding <num_heads = 2, rotary_embedding_dim = 4> (x, at, cosines, sines)
    """
    check(nodes, feeds | {"first": np.int64([4])}, cosines=np.cos(floats(9, 2)), sines=np.sin(floats(9, 2)))


EMBEDDINGS = {"words": floats(50, 16), "places": floats(9, 16), "segments": floats(2, 16), "g": floats(16)}


def test_fused_normalisations():
    feeds = {
        "ids": np.int32([[3, 49, 0], [7, 7, 1]]),
        "bits": np.int32([[1, 1, 0], [1, 0, 0]]),
        "at": np.int32([[8, 2, 4]]),
        "x": floats(2, 3, 16),
        "skip": floats(3, 16),
    }
    nodes = """
        y0, y1, y2 = com.microsoft.EmbedLayerNormalization (ids, bits, words, places, segments, g, b, bits)
        y3, y4 = com.microsoft.EmbedLayerNormalization (ids, "", words, places, "", g, b, "", at)
        y5, "", "", y6 = com.microsoft.SkipLayerNormalization (x, y0, g, b, g)
        y7 = com.microsoft.SkipSimplifiedLayerNormalization <epsilon = 0.1> (x, skip, g, b)
    """
    check(nodes, feeds, b=floats(16, seed=1), **EMBEDDINGS)


def test_a_token_outside_the_vocabulary_fails_the_run():
    feeds = {"ids": np.int32([[3, 50]])}
    nodes = 'y, y1 = com.microsoft.EmbedLayerNormalization (ids, "", words, places, "", g, g)'
    with pytest.raises(product.Refused, match="index"):
        product.run(model_for(nodes, feeds, **EMBEDDINGS), feeds, "--march", "rv64gc")


def test_fused_gelus():
    nodes = """
        y0 = com.microsoft.Gelu (x)
        y1 = com.microsoft.BiasGelu (x, b)
        y2 = com.microsoft.FastGelu (x)
        y3 = com.microsoft.FastGelu (x, b)
        y4 = com.microsoft.QuickGelu (x)
        y5 = com.microsoft.QuickGelu <alpha = 1.0> (x)
    """
    check(nodes, {"x": floats(3, 10, scale=3)}, b=floats(10))


def test_fused_conv():
    nodes = """
        y0 = com.microsoft.FusedConv <activation = "Relu", pads = [1, 1, 1, 1]> (x, w, b, x)
        y1 = com.microsoft.FusedConv <activation = "Clip", activation_params = [-1.0, 2.0]> (x, w)
        y2 = com.microsoft.FusedConv <activation = "HardSigmoid", activation_params = [0.1, 0.4]> (x, w, b)
        y3 = com.microsoft.FusedConv <activation = "LeakyRelu", activation_params = [0.2], strides = [2, 2]> (x, w, b)
    """
    check(nodes, {"x": floats(1, 3, 6, 6)}, w=floats(3, 3, 3, 3), b=floats(3))


def test_fused_gemm():
    activations = [f'"{name}"' for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")] + [
        '"Elu", activation_alpha = 0.7',
        '"HardSigmoid", activation_alpha = 0.1, activation_beta = 0.4',
        '"Selu", activation_alpha = 1.5, activation_gamma = 1.2',
        '"ThresholdedRelu", activation_alpha = 0.5',
    ]
    nodes = "\n".join(
        f"y{index} = com.microsoft.FusedGemm <transB = 1, alpha = 0.5, activation = {activation}> (x, w, b)"
        for index, activation in enumerate(activations)
    )
    check(nodes, {"x": floats(3, 8)}, w=floats(5, 8), b=floats(5))


def test_fused_matmul():
    nodes = """
        y0 = com.microsoft.FusedMatMul <transB = 1, alpha = 0.25> (a, a)
        y1 = com.microsoft.FusedMatMul <transA = 1> (a, a)
        y2 = com.microsoft.FusedMatMul <transBatchA = 1, transBatchB = 1, transB = 1> (a, a)
        y3 = com.microsoft.FusedMatMul <transBatchA = 1, transBatchB = 1, transA = 1> (a, a)
    """
    check(nodes, {"a": floats(2, 3, 4, 5)})


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("Attention <q_num_heads = 4, kv_num_heads = 3> (x, x, x)", "4 heads"),
        ("GroupNormalization <num_groups = 0> (x, w, w)", "0 groups"),
        ("com.microsoft.Attention <num_heads = 2, do_rotary = 1> (x, w)", "do_rotary"),
        ("com.microsoft.Attention <num_heads = 2, qkv_hidden_sizes = [6]> (x, w)", "cannot be split"),
        ('com.microsoft.FusedGemm <activation = "Swirl"> (w, w)', "Swirl"),
    ],
)
def test_refusals(node, words, tmp_path):
    model = model_for(f"y = {node}", {"x": floats(1, 2, 6)}, w=floats(6, 6))
    assert_refused(product.call("compile", saved(model, tmp_path), "-o", tmp_path / "model.ir"), words)
