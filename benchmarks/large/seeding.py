"""Seeded random weights that behave like trained ones, so that a fault in any layer reaches the output.

Plain random weights let the activations of a deep network die or explode, and its softmax is then flat or one-hot
whatever the layers compute. So each layer is scaled to what it really receives from one picture.
"""

import numpy as np
import onnx
import product
from onnx import helper, numpy_helper
from product import Array

LAYERS = ("Conv", "Gemm")
VIEWS = ("Reshape", "Unsqueeze")
LOGIT_SPREAD = 2
# LRN does next to nothing to small numbers. Caffe's networks feed it pixels of 0 to 255.
SPREAD_FOR_LRN = 50


def picture(shape: tuple[int, ...], seed: int) -> Array:
    """Noise with detail at every scale, as pooling would average white noise away."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices(shape[-2:])
    scales = [random.standard_normal(shape, np.float32)[..., rows >> level, columns >> level] for level in range(9)]
    return np.ascontiguousarray(np.sum(scales, axis=0) / 3)


def evaluate(node: onnx.NodeProto, values: dict[str, Array], model: onnx.ModelProto) -> Array:
    feeds = {name: values[name] for name in node.input}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in feeds.items()
    ]
    graph = helper.make_graph([node], "node", inputs, [onnx.ValueInfoProto(name=node.output[0])])
    return product.reference(helper.make_model(graph, opset_imports=model.opset_import, ir_version=8), feeds)[0]


class Seeder:
    """Runs a graph node by node, and fills in each node's weights just before."""

    def __init__(self, model: onnx.ModelProto, weights: dict[str, Array], feeds: dict[str, Array]) -> None:
        self.model = model
        self.values = weights | feeds
        self.constants = set(weights)
        self.random = np.random.default_rng(0)
        self.spread = SPREAD_FOR_LRN if any(node.op_type == "LRN" for node in model.graph.node) else 1

    def fill(self, name: str, centre: float | Array, spread: float) -> None:
        weight = self.values[name]
        weight[...] = centre + spread * (2 * self.random.random(weight.shape, np.float32) - 1)

    def seed_layer(self, node: onnx.NodeProto) -> None:
        weights, biases = node.input[1], node.input[2:]
        self.fill(weights, 0, 1)
        for bias in biases:
            self.fill(bias, 0, 0)
        sums = evaluate(node, self.values, self.model)
        scale = self.spread / sums.std()
        self.values[weights] *= scale
        # Left alone, the channels' means drown the picture. Without any of them, the network is chaotic.
        centre = -0.5 * scale * sums.mean(axis=(0, 2, 3)) if node.op_type == "Conv" else 0
        for bias in biases:
            self.fill(bias, centre, 0.2 * self.spread)

    def seed_normalization(self, node: onnx.NodeProto) -> None:
        data, scale, shift, mean, variance = node.input
        self.fill(scale, 1, 0.5)
        self.fill(shift, 0.2, 0.3)
        self.fill(mean, self.values[data].mean(axis=(0, 2, 3)), 0.2)
        self.fill(variance, 0.2 + self.values[data].var(axis=(0, 2, 3)), 0.1)

    def seed(self) -> None:
        for node in self.model.graph.node:
            if node.op_type in LAYERS:
                self.seed_layer(node)
            elif node.op_type == "BatchNormalization":
                self.seed_normalization(node)
            elif node.op_type in ("Mul", "Add") and node.input[1] in self.constants:
                self.fill(node.input[1], 1 if node.op_type == "Mul" else 0, 0.3)
            result = evaluate(node, self.values, self.model)
            if node.op_type in VIEWS and node.input[0] in self.constants:
                # A view of the same memory, so that filling it fills the weight.
                result = self.values[node.input[0]].reshape(result.shape)
                self.constants.add(node.output[0])
            self.values[node.output[0]] = result
        self.scale_logits()

    def scale_logits(self) -> None:
        nodes = self.model.graph.node
        logits = nodes[-1].input[0] if nodes[-1].op_type == "Softmax" else nodes[-1].output[0]
        for name in [node for node in nodes if node.op_type in LAYERS][-1].input[1:]:
            self.values[name] *= LOGIT_SPREAD / self.values[logits].std()


def require_telling(model: onnx.ModelProto, name: str, shape: tuple[int, ...]) -> None:
    """An output that hardly depends on the picture would prove nothing."""
    session = product.reference_session(model)
    first, second = (session.run(None, {name: picture(shape, seed)})[0] for seed in (0, 1))
    saturated = model.graph.node[-1].op_type == "Softmax" and not 0.01 < first.max() < 0.9
    if saturated or not product.error_over_peak(second, first) > 0.05:
        raise ValueError(f"the output of {model.graph.name} says too little about its input")


def seed_weights(model: onnx.ModelProto) -> dict[str, Array]:
    """Replaces a CNN's weights, and the ConstantOfShape nodes that stand for weights. Returns an input for it."""
    graph = model.graph
    weights = {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in graph.initializer}
    (data,) = (value for value in graph.input if value.name not in weights)
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        weights[node.output[0]] = np.zeros(weights[node.input[0]], np.float32)
        graph.node.remove(node)
    used = {name for node in graph.node for name in node.input}
    weights = {name: weight for name, weight in weights.items() if name in used}
    shape = tuple(dim.dim_value for dim in data.type.tensor_type.shape.dim)
    feeds = {data.name: picture(shape, 0)}
    Seeder(model, weights, feeds).seed()

    del graph.initializer[:], graph.input[:]
    graph.initializer.extend(numpy_helper.from_array(weight, name) for name, weight in weights.items())
    graph.input.append(data)
    if model.ir_version < 4:  # which lists the weights among the inputs
        graph.input.extend(helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer)
    require_telling(model, data.name, shape)
    return feeds
