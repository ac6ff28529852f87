"""The networks with random weights. Each function writes a model to its path, and returns inputs for it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from networks import Network
from onnx import TensorProto
from product import Array

from large.seeding import seed_weights

Feeds = dict[str, Array]
Builder = Callable[[Path], Feeds]


def saved_with_seeded_weights(model: onnx.ModelProto, path: Path) -> Feeds:
    feeds = seed_weights(model)
    onnx.save(model, path)
    return feeds


def light(name: str) -> Builder:
    """One of the model zoo's graphs, which the onnx package holds without their weights."""
    source = Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx"
    return lambda path: saved_with_seeded_weights(onnx.load(source), path)


def classify(network: Network, *widths: int) -> None:
    network.add("Flatten")
    for index, (inputs, outputs) in enumerate(zip(widths, widths[1:], strict=False)):
        if index > 0:
            network.add("Relu")
            network.add("Dropout")
        network.add("Gemm", network.weight(0, outputs, inputs), network.weight(0, outputs), transB=1)


def caffenet(path: Path) -> Feeds:
    """As in Caffe's models/bvlc_reference_caffenet/deploy.prototxt: AlexNet, but with each pool before its LRN."""
    network = Network(np.random.default_rng(0))

    def pool() -> None:
        network.add("MaxPool", kernel_shape=[3, 3], strides=[2, 2])

    network.add("Conv", network.weight(0, 96, 3, 11, 11), network.weight(0, 96), strides=[4, 4])
    network.add("Relu")
    network.channels = 96
    pool()
    network.add("LRN", size=5)
    network.convolve(256, 5, groups=2)
    pool()
    network.add("LRN", size=5)
    network.convolve(384, 3)
    network.convolve(384, 3, groups=2)
    network.convolve(256, 3, groups=2)
    pool()
    classify(network, 256 * 6 * 6, 4096, 4096, 1000)
    network.add("Softmax")
    return saved_with_seeded_weights(network.model((1, 3, 227, 227)), path)


def mobilenet_v2(path: Path) -> Feeds:
    """Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks", at a width of 1."""
    network = Network(np.random.default_rng(0))
    bounds = [network.constant(np.array(bound, np.float32)) for bound in (0, 6)]

    def layer(channels: int, size: int, stride: int = 1, groups: int = 1, linear: bool = False) -> None:
        network.convolve(channels, size, stride, groups, relu=False)
        network.add("BatchNormalization", *(network.weight(0, channels) for _ in range(4)))
        if not linear:
            network.add("Clip", *bounds)

    def bottleneck(expansion: int, channels: int, stride: int) -> None:
        shortcut, keeps_shape = network.tensor, stride == 1 and channels == network.channels
        if expansion > 1:
            layer(network.channels * expansion, 1)
        layer(network.channels, 3, stride, groups=network.channels)
        layer(channels, 1, linear=True)
        if keeps_shape:
            network.add("Add", shortcut)

    layer(32, 3, 2)
    stages = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)
    for expansion, channels, repeats, stride in stages:
        for repeat in range(repeats):
            bottleneck(expansion, channels, 1 if repeat else stride)
    layer(1280, 1)
    network.add("GlobalAveragePool")
    classify(network, 1280, 1000)
    return saved_with_seeded_weights(network.model((1, 3, 224, 224)), path)


def ferplus(path: Path) -> Feeds:
    """The VGG13 of microsoft/FERPlus, src/models.py: eight emotions from a grey face."""
    network = Network(np.random.default_rng(0))
    network.channels = 1
    for channels, repeats in (64, 2), (128, 2), (256, 3), (256, 3):
        for _ in range(repeats):
            network.convolve(channels, 3)
        network.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
        network.add("Dropout")
    classify(network, 256 * 4 * 4, 1024, 1024, 8)
    return saved_with_seeded_weights(network.model((1, 1, 64, 64)), path)


def beyond_2gb(path: Path) -> Feeds:
    """A chain of nine dense layers of 256 MiB each, in one external file. The last starts at 2 GiB."""
    width = 8192
    network = Network(np.random.default_rng(0))
    external = path.with_suffix(".onnx.data")
    with external.open("wb") as file:
        for layer in range(9):
            values = (network.random.random((width, width), np.float32) - 0.5) * (24 / width) ** 0.5
            weight = TensorProto(name=f"layer_{layer}", data_type=TensorProto.FLOAT, dims=values.shape)
            weight.data_location = TensorProto.EXTERNAL
            for key, value in {"location": external.name, "offset": file.tell(), "length": values.nbytes}.items():
                weight.external_data.add(key=key, value=str(value))
            values.tofile(file)
            network.weights.append(weight)
            network.add("Gemm", weight.name, network.weight(0.1, width), transB=layer % 2)
            network.add("Tanh")
    onnx.save(network.model((1, width)), path)
    return {"x": network.random.standard_normal((1, width), np.float32)}
