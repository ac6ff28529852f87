"""Small models for tests, written in ONNX's own text syntax."""

import numpy as np
import onnx
import product
import pytest
from onnx import numpy_helper, parser

MODELS = product.ROOT / "models"
FASHION = MODELS / "fashion_cnn"
needs_corpus = pytest.mark.skipif(not product.CORPUS.is_dir(), reason=f"{product.CORPUS} is absent")

# Each format's usual ISA, and the error that it may make as a share of the output's peak.
FORMATS = {"rv32imafc": 1e-4, "rv64gc": 1e-4, "rv32imac": 1e-3, "rv64imac": 1e-3}

# The start of a C program for qemu-user that has no C library: an arena, and a system call.
BARE_LINUX_PROGRAM = r"""
#include "net.h"
static unsigned char arena[NET_ARENA_SIZE] __attribute__((aligned(NET_ARENA_ALIGN)));
static void call(long number, long first, const void *second, long third) {
  register long a0 __asm__("a0") = first, a1 __asm__("a1") = (long)second, a2 __asm__("a2") = third;
  register long a7 __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}
"""


def model_of(graph, opset=20, **weights):
    opsets = f'"" : {opset}, "com.microsoft" : 1, "ai.onnx.ml" : 3, "local" : 1'
    model = parser.parse_model(f"<ir_version: 9, opset_import: [{opsets}]> graph {graph}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    return model


def nodes_model(nodes, feeds, opset=20, **weights):
    """Each of the nodes, such as "Relu(x)", gives one output."""
    body = "\n".join(f"y{index} = {node}" for index, node in enumerate(nodes))
    model = model_of(f"() => () {{ {body} }}", opset, **weights)
    for name, value in feeds.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, value.shape))
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in model.graph.node)
    return model


def integer_convolution(x, weights, zero, pads, weight_zero=0):
    zeros = {"xz": x.dtype.type(zero), "wz": weights.dtype.type(weight_zero)}
    return nodes_model([f"ConvInteger <pads = {pads}> (x, w, xz, wz)"], {"x": x}, w=weights, **zeros)


def exact_convolution(x, weights, zero, pads, weight_zero=0):
    padded = np.pad(x.astype(np.int64) - zero, [(0, 0), (0, 0), pads[0::2], pads[1::2]])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], (2, 3))
    return np.einsum("ncyxij,kcij->nkyx", windows, weights.astype(np.int64) - weight_zero)


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def floats(*shape, seed=0, scale=1.0):
    return np.random.default_rng([seed, *shape]).normal(0, scale, shape).astype(np.float32)


def assert_matches_reference(model, feeds, *options, marches=("rv64gc", "rv32imac")):
    expected = product.reference(model, feeds)
    for march in marches:
        result = product.run(model, feeds, "--march", march, *options)
        assert result.report["status"] == 0, march
        assert len(result.outputs) == len(expected)
        for actual, wanted in zip(result.outputs, expected, strict=True):
            assert actual.dtype == wanted.dtype
            if np.issubdtype(wanted.dtype, np.floating):
                assert product.error_over_peak(actual, wanted) <= FORMATS[march], march
            else:
                np.testing.assert_array_equal(actual, wanted, strict=True)


def assert_refused(result, *words, status=1):
    assert result.returncode == status, result.stderr
    assert result.stderr.count("error:") == 1, result.stderr
    assert "internal error" not in result.stderr
    for word in words:
        assert str(word) in result.stderr
