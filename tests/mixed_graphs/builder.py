"""Grows a graph node by node.

Each node is run in ONNX Runtime as it is added. It stays only if it is valid in every world, keeps its values moderate,
and takes no decision that rounding could change.
"""

import math
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .models import RUNTIME_ERRORS, declare, model_of, session_of
from .tensor import NOISE, NOISE_SHARE, NOISY, REAL, Tensor

LARGEST_VALUE = 256
LARGEST_SIZE = 12000
LARGEST_RANK = 5
LARGEST_SLACK = 0.01
# With scaled inputs, a square of any value is still a normal float32.
SCALED_PEAKS = (1e-18, 1e18)
LARGEST_SLACK_SHARE = 1e-4
RANGED = "n"
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
# These are NumPy's letters for the kinds of type.
ANY_TYPE = "fiub"


class Unfit(Exception):
    """The step cannot be taken here."""


def need(condition):
    if not condition:
        raise Unfit


class Builder:
    def __init__(self, seed, kind):
        self.kind = kind
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        low = self.between(1, 4)
        self.range = (low, low + self.between(1, 9))
        # This is the extent of the ranged dimension in each world.
        self.sizes = [self.between(*self.range)] * 2
        if kind.has_range:
            self.sizes += self.range
        self.input_scale = np.float32(10.0 ** self.between(-9, 9) if kind.is_scaled else 1)
        self.nodes = []
        self.weights = []
        self.inputs = []
        self.declared_inputs = []
        # Later steps may read these.
        self.live = []
        self.name_count = 0

    def pick(self, choices):
        return self.random.choice(choices)

    def between(self, low, high):
        return self.random.randint(low, high)

    def chance(self, probability):
        return self.random.random() < probability

    def shuffled(self, items):
        return self.random.sample(items, len(items))

    def name(self, prefix):
        self.name_count += 1
        return f"{prefix}{self.name_count}"

    def floats(self, shape, scale=1.0):
        """Q16.16 holds these exactly."""
        return np.asarray(np.round(self.numbers.normal(0, scale, shape) * 256) / 256, np.float32)

    def integers(self, shape, dtype):
        small = self.numbers.integers(-60, 60, shape).astype(dtype)
        if not self.kind.has_extreme_integers:
            return small
        span = np.iinfo(dtype)
        ends = self.numbers.choice(np.array([span.min, span.max, 0, 1], dtype), shape)
        anything = self.numbers.integers(span.min, span.max, shape, dtype)
        return np.asarray(np.choose(self.numbers.integers(0, 3, shape), [small, ends, anything]), dtype)

    def input(self, shape, dtype=np.float32):
        def draw(size):
            extents = [size if extent == RANGED else extent for extent in shape]
            return (
                np.asarray(self.floats(extents) * self.input_scale)
                if dtype == np.float32
                else self.integers(extents, dtype)
            )

        real = draw(self.sizes[REAL])
        tensor = Tensor(self.name("x"), [real, real] + [draw(size) for size in self.sizes[2:]])
        self.inputs.append(tensor)
        self.declared_inputs.append(declare(tensor.name, dtype, shape))
        self.live.append(tensor)
        return tensor

    def constant(self, value, dtype=None):
        array = np.asarray(value, dtype)
        tensor = Tensor(self.name("c"), [array] * len(self.sizes), constant=True)
        self.weights.append(numpy_helper.from_array(array, tensor.name))
        return tensor

    def ints(self, values):
        return self.constant(values, np.int64)

    def real(self, values):
        return self.constant(values, np.float32)

    def weight(self, shape, terms=1):
        return self.constant(self.floats(shape, 1 / math.sqrt(terms)))

    def operand(self, types="f", ranks=range(1, LARGEST_RANK + 1)):
        fitting = [tensor for tensor in self.live if tensor.dtype.kind in types and tensor.rank in ranks]
        need(fitting)
        return fitting[-1] if self.chance(self.kind.chaining) else self.pick(fitting)

    def axis(self, x):
        return self.between(-x.rank, x.rank - 1)

    def twin(self, x):
        """A live tensor of x's type and shape, which may be x."""
        return self.pick([tensor for tensor in self.live if tensor.is_like(x)])

    def partner(self, x):
        """Another tensor that broadcasts with x."""

        def broadcasts(other):
            extents = zip(reversed(other.shape), reversed(x.shape), strict=False)
            return other.dtype == x.dtype and all(a == b or 1 in (a, b) for a, b in extents)

        others = [tensor for tensor in self.live if tensor is not x and broadcasts(tensor)]
        if others and self.chance(0.7):
            return self.pick(others)
        shape = [extent if self.chance(0.5) and not x.has_range(axis) else 1 for axis, extent in enumerate(x.shape)]
        shape = shape[self.between(0, x.rank) :]
        if x.is_float:
            return self.weight(shape)
        return self.constant(self.integers(shape, x.dtype))

    def hide(self, tensor):
        """Keeps later steps from reading it, and the model from returning it."""
        self.live.remove(tensor)
        return tensor

    def node(self, op, inputs, results=1, **attributes):
        outputs = [self.name("t") for _ in range(results)]
        return helper.make_node(op, inputs, outputs, self.name(op), **attributes)

    def add(self, op, *operands, results=1, exact=False, decides=False, captured=(), **attributes):
        """Appends a node. An `exact` one rounds nothing, and one that `decides` is not continuous in its operands."""
        node = self.node(op, [tensor.name if tensor else "" for tensor in operands], results, **attributes)
        read = [tensor for tensor in (*operands, *captured) if tensor]
        made = self.add_nodes([node], read, exact=exact, decides=decides)
        return made[0] if results == 1 else made

    def add_nodes(self, nodes, read, exact=False, decides=False):
        """Appends nodes that read `read`, of which only the last one's results become live."""
        operands = {tensor.name: tensor for tensor in read}
        names = list(nodes[-1].output)
        inputs = [declare(name, tensor.dtype) for name, tensor in operands.items()]
        try:
            session = session_of(model_of(nodes, inputs, [onnx.ValueInfoProto(name=name) for name in names]))
            worlds = [
                session.run(None, {name: tensor.worlds[world] for name, tensor in operands.items()})
                for world in range(len(self.sizes))
            ]
        except RUNTIME_ERRORS as error:
            raise Unfit from error
        if decides:
            self.need_firm_decision(session, operands, worlds[REAL], exact)
        made = [Tensor(name, [world[index] for world in worlds]) for index, name in enumerate(names)]
        for tensor in made:
            need(tensor.rank <= LARGEST_RANK and tensor.worlds[NOISY].shape == tensor.values.shape)
            need(all(0 < world.size <= LARGEST_SIZE and world.ndim == tensor.rank for world in tensor.worlds))
            if tensor.is_float:
                tensor.exact = exact and all(operand.exact for operand in read)
                if not exact:
                    # The manual bounds a layer's error by its largest input, even where no window reads that one.
                    sources = [tensor, read[0]] if nodes[-1].op_type == "Conv" else [tensor]
                    tensor.disturb(max(map(self.noise_of, sources)) * self.numbers.uniform(-1, 1, tensor.shape))
                self.need_moderate(tensor)
            elif nodes[-1].op_type != "QuantizeLinear":
                need(np.array_equal(tensor.worlds[NOISY], tensor.values))
        self.nodes += nodes
        self.live += made
        return made

    def noise_of(self, tensor):
        return NOISE_SHARE * tensor.peak if self.kind.is_scaled else NOISE

    def need_moderate(self, tensor):
        if self.kind.is_scaled:
            need(all(np.all(np.abs(world) < SCALED_PEAKS[1]) for world in tensor.worlds))
            need(tensor.peak > SCALED_PEAKS[0] and tensor.slack < LARGEST_SLACK_SHARE * tensor.peak)
            return
        for world in tensor.worlds:
            missing = np.isnan(world)
            need(self.kind.has_nans or not missing.any())
            need(np.all(missing | (np.abs(world) < LARGEST_VALUE)))
        need(self.kind.has_coarse_steps or tensor.slack < LARGEST_SLACK)

    def need_firm_decision(self, session, operands, results, passes_floats_on):
        # The worlds hold only the first inference of a model with state.
        need(not self.kind.has_state)
        if all(tensor.exact for tensor in operands.values()):
            return
        for sign in (-1, 1, -1, 1):
            shaken = session.run(None, {name: self.shaken(tensor, sign) for name, tensor in operands.items()})
            for moved, unmoved in zip(shaken, results, strict=True):
                need((passes_floats_on and moved.dtype.kind == "f") or np.array_equal(moved, unmoved))

    def shaken(self, tensor, sign):
        if tensor.exact:
            return tensor.values
        reach = sign * 4 * max(tensor.slack, self.noise_of(tensor))
        return np.asarray(tensor.values + reach * self.numbers.choice([-1, 1], tensor.shape), np.float32)

    def attempt(self, step):
        """Takes the step wholly, or not at all."""
        before = list(self.nodes), list(self.weights), list(self.live)
        try:
            step(self)
        except Unfit:
            self.nodes, self.weights, self.live = before
