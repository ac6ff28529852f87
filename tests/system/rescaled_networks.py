"""Seeded networks in which inputs, layers and single channels are rescaled without changing the function.

Each tensor carries a factor for every channel. A layer divides its weights by those of its input, and draws new ones.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper


@dataclass
class Scaled:
    name: str
    factors: np.ndarray
    # This is the side of an image, or 0 for a vector.
    side: int

    @property
    def channels(self):
        return len(self.factors)


class Network:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes = []
        self.weights = []
        self.density = self.random.choice([1, 1, 0.3])

    def draw_factors(self, channels):
        """The whole tensor is rescaled, or a few of its channels, or each of them."""
        powers = self.random.uniform(-9, 9, channels)
        kind = self.random.integers(3)
        if kind == 0:
            powers[:] = powers[0]
        elif kind == 1:
            powers *= self.random.random(channels) < 0.2
        return 10**powers

    def constant(self, values):
        name = f"c{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def node(self, op, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], f"{op}{len(self.nodes)}", **attributes))
        return name

    def layer(self, x, factors=None, size=1, groups=1):
        if factors is None:
            factors = self.draw_factors(x.channels if groups > 1 else self.random.integers(4, 25))
        width = x.channels // groups
        weights = self.random.normal(0, (width * size * size) ** -0.5, (len(factors), width, size, size))
        if groups == 1:
            weights *= self.random.random((len(factors), width, 1, 1)) < self.density
        of_inputs = np.repeat(x.factors.reshape(groups, width), len(factors) // groups, axis=0)
        weights *= (factors[:, None] / of_inputs)[:, :, None, None]
        bias = self.constant(self.random.normal(0, 0.2, len(factors)) * factors)
        if x.side == 0:
            return Scaled(self.node("Gemm", x.name, self.constant(weights[:, :, 0, 0]), bias, transB=1), factors, 0)
        name = self.node("Conv", x.name, self.constant(weights), bias, group=groups, pads=[size // 2] * 4)
        return Scaled(name, factors, x.side)

    def unary(self, op, x, **attributes):
        return Scaled(self.node(op, x.name, **attributes), x.factors, x.side)

    def plain(self, x):
        size = self.random.choice([1, 3]) if x.side else 1
        return self.unary(self.random.choice(["Relu", "LeakyRelu"]), self.layer(x, size=int(size)))

    def residual(self, x):
        branch = self.layer(self.plain(x), x.factors)
        return self.unary("Relu", Scaled(self.node("Add", branch.name, x.name), x.factors, x.side))

    def saturating(self, x):
        """These functions do not commute with a factor, so it is taken out before them and put back after."""
        inner = self.layer(x, np.ones(self.random.integers(4, 17)))
        factors = self.draw_factors(inner.channels)
        name = self.node(self.random.choice(["Tanh", "Sigmoid", "HardSwish"]), inner.name)
        return Scaled(
            self.node("Mul", name, self.constant(factors.reshape(-1, *[1, 1][: 2 * (x.side > 0)]))), factors, x.side
        )

    def joined(self, x):
        parts = [self.plain(x), x]
        name = self.node("Concat", *(part.name for part in parts), axis=1)
        return Scaled(name, np.concatenate([part.factors for part in parts]), x.side)

    def depthwise(self, x):
        return self.unary("Relu", self.layer(x, size=3, groups=x.channels))

    def pooled(self, x):
        if x.side < 4:
            return x
        name = self.node(self.random.choice(["MaxPool", "AveragePool"]), x.name, kernel_shape=[2, 2], strides=[2, 2])
        return Scaled(name, x.factors, x.side // 2)

    def flattened(self, x):
        if self.random.random() < 0.5:
            x = Scaled(self.node("GlobalAveragePool", x.name), x.factors, 1)
        return Scaled(self.node("Flatten", x.name), np.repeat(x.factors, x.side**2), 0)

    def steps(self, x, choices):
        for _ in range(self.random.integers(1, 6)):
            x = self.random.choice(choices)(x)
        return x


def rescaled_network(seed):
    """Returns a model and its input."""
    network = Network(seed)
    random = network.random
    side = int(random.choice([0, 8, 12]))
    x = Scaled("x", network.draw_factors(random.integers(2, 13)), side)
    shape = [int(random.choice([1, 1, 3])), x.channels, *[side, side][: 2 * (side > 0)]]
    data = random.normal(0, 1, shape) * x.factors.reshape(-1, *[1] * (len(shape) - 2))

    dense = [network.plain, network.plain, network.residual, network.saturating, network.joined]
    if side:
        x = network.flattened(network.steps(x, [*dense, network.depthwise, network.depthwise, network.pooled]))
    y = network.layer(network.steps(x, dense), np.full(5, 10 ** random.uniform(-9, 9)))
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
    outputs = [helper.make_tensor_value_info(y.name, TensorProto.FLOAT, None)]
    graph = helper.make_graph(network.nodes, "rescaled", inputs, outputs, network.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return model, {"x": data.astype(np.float32)}
