"""Seeded networks: ordinary CNNs, to show that speed does not depend on convenient shapes, and a transformer."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

KINDS = ("plain", "separable", "residual", "inverted", "mixing")


class Network:
    """A chain of layers under construction; `tensor` and `channels` describe its end."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.tensor = "x"
        self.channels = 3

    def add(self, op_type: str, *inputs: str, **attributes: int | list[int]) -> None:
        output = f"{op_type}_{len(self.nodes)}"
        node = helper.make_node(op_type, [self.tensor, *inputs], [output])
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
        self.nodes.append(node)
        self.tensor = output

    def weight(self, scale: float, *shape: int) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(self.random.normal(0, scale, shape).astype(np.float32), name))
        return name

    def constant(self, value: np.ndarray[Any, Any]) -> str:
        self.weights.append(numpy_helper.from_array(value, f"constant_{len(self.weights)}"))
        return self.weights[-1].name

    def convolve(
        self,
        channels: int,
        size: int,
        stride: int = 1,
        groups: int = 1,
        relu: bool = True,
        pads: list[int] | None = None,
    ) -> None:
        depth = self.channels // groups
        kernel = self.weight((2 / (depth * size * size)) ** 0.5, channels, depth, size, size)
        pads = pads or [size // 2] * 4
        self.add("Conv", kernel, self.weight(0.1, channels), pads=pads, strides=[stride] * 2, group=groups)
        self.channels = channels
        if relu:
            self.add("Relu")

    def model(self, input_shape: tuple[int, ...]) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)]
        outputs = [helper.make_tensor_value_info(self.tensor, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "network", inputs, outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def block(self, kind: str, channels: int, stride: int) -> None:
        if kind == "plain":
            self.convolve(channels, 3)
            if stride > 1:
                self.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
        elif kind == "separable":
            self.convolve(self.channels, 3, stride, groups=self.channels)
            self.convolve(channels, 1)
        elif kind == "residual":
            self.convolve(channels, 1, stride)
            shortcut = self.tensor
            self.convolve(channels, 3)
            self.convolve(channels, 3, relu=False)
            self.add("Add", shortcut)
            self.add("Relu")
        elif kind == "mixing":
            self.convolve(channels, 1, stride)
            for _ in range(2 if stride == 1 else 0):
                shortcut = self.tensor
                self.convolve(channels, 3, groups=channels, relu=False)
                self.add("Add", shortcut)
                self.add("Relu")
        else:
            narrow = self.channels
            self.convolve(channels, 1)
            self.convolve(channels, 3, stride, groups=channels)
            self.convolve(narrow, 1, relu=False)


def ordinary_cnn(kind: str, seed: int) -> tuple[onnx.ModelProto, tuple[int, ...]]:
    """A model of 3x3, 1x1 and depthwise layers with 18 to 60 channels, and its input's shape."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    shape = (1, 3, *map(int, random.integers(17, 42, 2)))
    widest = int(random.choice([24, 60]))
    network = Network(random)
    network.convolve(int(random.integers(18, widest + 1)), 3)
    for stride in (1, 2, 1):
        network.block(kind, int(random.integers(18, widest + 1)), stride)
    network.add("GlobalAveragePool")
    network.add("Flatten")
    network.add("Gemm", network.weight(0.2, network.channels, 10), network.weight(0.1, 10))
    return network.model(shape), shape


def small_transformer(seed: int = 0) -> tuple[onnx.ModelProto, tuple[int, ...]]:
    """An encoder of two layers, with 32 tokens of 64 features and 4 heads, as exporters write one."""
    tokens, width, heads = 32, 64, 4
    network = Network(np.random.default_rng(seed))
    constant = network.constant

    def apply(op_type: str, first: str, *others: str, **attributes: int | list[int]) -> str:
        network.tensor = first
        network.add(op_type, *others, **attributes)
        return network.tensor

    def linear(x: str, inputs: int, outputs: int) -> str:
        product = apply("MatMul", x, network.weight(inputs**-0.5, inputs, outputs))
        return apply("Add", product, network.weight(0.1, outputs))

    def normalise(x: str) -> str:
        scale = constant(network.random.normal(1, 0.1, width).astype(np.float32))
        return apply("LayerNormalization", x, scale, network.weight(0.1, width))

    def split_heads(x: str, order: list[int]) -> str:
        split = apply("Reshape", linear(x, width, width), constant(np.array([1, tokens, heads, width // heads])))
        return apply("Transpose", split, perm=order)

    def attend(x: str) -> str:
        scores = apply("MatMul", split_heads(x, [0, 2, 1, 3]), split_heads(x, [0, 2, 3, 1]))
        shares = apply("Softmax", apply("Mul", scores, constant(np.array((width / heads) ** -0.5, np.float32))))
        mixed = apply("Transpose", apply("MatMul", shares, split_heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return linear(apply("Reshape", mixed, constant(np.array([1, tokens, width]))), width, width)

    def gelu(x: str) -> str:
        root, one, half = (constant(np.array(value, np.float32)) for value in (2**0.5, 1, 0.5))
        return apply("Mul", apply("Mul", x, apply("Add", apply("Erf", apply("Div", x, root)), one)), half)

    x = "x"
    for _ in range(2):
        x = apply("Add", x, attend(normalise(x)))
        x = apply("Add", x, linear(gelu(linear(normalise(x), width, 4 * width)), 4 * width, width))
    normalise(x)
    return network.model((1, tokens, width)), (1, tokens, width)
