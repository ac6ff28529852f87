"""Models in ONNX's messages, and their sessions in ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

OPSET = 19
# ONNX Runtime's errors share no base but Exception.
RUNTIME_ERRORS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)


def element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def declare(name, dtype, shape=None):
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


def model_of(nodes, inputs, outputs, weights=()):
    graph = helper.make_graph(nodes, "mixed", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9)


def session_of(model):
    """Optimisations are off, because some of them change results."""
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
