"""Seeded models with the architectures of MLPerf Tiny's four, for a machine that lacks the trained ones.

The cost of a layer depends on its shape and hardly on its weights, so these reproduce the manual's figures closely.
"""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import product
from networks import Network
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from product import Array

CALIBRATION_SAMPLES = 16


def convolve_same(network: Network, channels: int, stride: int, groups: int = 1, relu: bool = True) -> None:
    """A 3x3 convolution that is padded as TensorFlow does it: with a stride, only below and to the right."""
    network.convolve(channels, 3, stride, groups, relu, pads=[0, 0, 1, 1] if stride > 1 else None)


def dense(network: Network, outputs: int) -> None:
    """This is one node, so that the quantiser adds the bias before it rounds, as the published int8 models do."""
    weights = network.weight((2 / network.channels) ** 0.5, network.channels, outputs)
    network.add("Gemm", weights, network.weight(0.1, outputs))
    network.channels = outputs


def classify(network: Network, pool: list[int], classes: int) -> None:
    network.add("AveragePool", kernel_shape=pool, strides=pool)
    network.add("Reshape", network.constant(np.array([1, -1])))
    dense(network, classes)
    network.add("Softmax")


def keyword_spotter(network: Network) -> tuple[int, ...]:
    """DS-CNN, on 49 frames of 10 features."""
    network.add("Reshape", network.constant(np.array([1, 1, 49, 10])))
    network.add("Conv", network.weight(0.2, 64, 1, 10, 4), network.weight(0.1, 64), strides=[2, 2], pads=[4, 1, 5, 1])
    network.add("Relu")
    network.channels = 64
    for _ in range(4):
        network.block("separable", 64, 1)
    classify(network, [25, 5], 12)
    return 1, 49, 10, 1


def image_classifier(network: Network) -> tuple[int, ...]:
    """ResNet-8."""
    network.add("Transpose", perm=[0, 3, 1, 2])
    network.convolve(16, 3)
    for channels, stride in ((16, 1), (32, 2), (64, 2)):
        start = network.tensor, network.channels
        if stride > 1:
            network.convolve(channels, 1, stride, relu=False)
        shortcut = network.tensor
        network.tensor, network.channels = start
        convolve_same(network, channels, stride)
        convolve_same(network, channels, 1, relu=False)
        network.add("Add", shortcut)
        network.add("Relu")
    classify(network, [8, 8], 10)
    return 1, 32, 32, 3


def person_detector(network: Network) -> tuple[int, ...]:
    """MobileNetV1 at a quarter of its width."""
    network.add("Transpose", perm=[0, 3, 1, 2])
    convolve_same(network, 8, 2)
    blocks = [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), *[(128, 1)] * 5, (256, 2), (256, 1)]
    for channels, stride in blocks:
        convolve_same(network, network.channels, stride, groups=network.channels)
        network.convolve(channels, 1)
    classify(network, [3, 3], 2)
    return 1, 96, 96, 3


def anomaly_detector(network: Network) -> tuple[int, ...]:
    """An autoencoder of dense layers."""
    network.channels = 640
    for width in (128, 128, 128, 128, 8, 128, 128, 128, 128):
        dense(network, width)
        network.add("Relu")
    dense(network, 640)
    return 1, 640


ARCHITECTURES: dict[str, Callable[[Network], tuple[int, ...]]] = {
    "kws": keyword_spotter,
    "ic": image_classifier,
    "vww": person_detector,
    "ad": anomaly_detector,
}


class Samples:
    """Calibration data, as ONNX Runtime's quantiser asks for it."""

    def __init__(self, samples: Array) -> None:
        self.rest = iter(samples)

    def get_next(self) -> dict[str, Array] | None:
        return next(({"x": sample} for sample in self.rest), None)


def with_integer_ports(model: onnx.ModelProto, sample: Array) -> tuple[onnx.ModelProto, Array]:
    """The published int8 models take and give int8, so this cuts off the first and the last conversion."""
    graph = model.graph
    first = next(node for node in graph.node if node.op_type == "QuantizeLinear")
    (last,) = (node for node in graph.node if graph.output[0].name in node.output)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    steps = np.round(sample / constants[first.input[1]]) + constants[first.input[2]]
    graph.input[0].type.tensor_type.elem_type = TensorProto.INT8
    graph.output[0].CopyFrom(helper.make_tensor_value_info(last.input[0], TensorProto.INT8, None))
    first.CopyFrom(helper.make_node("Identity", first.input[:1], first.output))
    del graph.value_info[:]
    graph.node.remove(last)
    return model, np.clip(steps, -128, 127).astype(np.int8)


def save(folder: Path, model: onnx.ModelProto, sample: Array) -> None:
    """In the layout of the ONNX model zoo, with ONNX Runtime's output as the expected one."""
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    (expected,) = product.reference(model, {model.graph.input[0].name: sample})
    for name, values in (("input_0", sample), ("output_0", expected)):
        onnx.save_tensor(numpy_helper.from_array(values), folder / f"test_data_set_0/{name}.pb")


def write_stand_ins(corpus: Path) -> None:
    """Makes NAME_f32 and NAME_int8 for each architecture."""
    # The quantiser advises a step of preparation that these plain graphs do not need.
    logging.disable(logging.WARNING)
    for name, build in ARCHITECTURES.items():
        network = Network(np.random.default_rng(0))
        shape = build(network)
        samples = network.random.normal(size=(CALIBRATION_SAMPLES, *shape)).astype(np.float32)
        save(corpus / f"{name}_f32", network.model(shape), samples[0])
        quantized = corpus / f"{name}.onnx"
        quantization.quantize_static(corpus / f"{name}_f32/model.onnx", quantized, Samples(samples), per_channel=True)
        save(corpus / f"{name}_int8", *with_integer_ports(onnx.load(quantized), samples[0]))
        quantized.unlink()
