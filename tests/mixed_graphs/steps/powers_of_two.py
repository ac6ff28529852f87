"""Quantised layers whose scales are powers of two.

Nothing rounds in these but QuantizeLinear, and many of its operands are ties, so every bit must be ONNX's.
"""

import math

import numpy as np

from ..builder import need
from . import elementwise, movement, windows
from .quantised import span_of, through_grid

# A product of two such steps is still a whole number of Q16.16's.
FINEST_SCALE = 2.0**-7


def requantised(b, x):
    low, high = span_of(x)
    exponent = math.ceil(math.log2((high - low) / 255)) + b.pick([-1, 0, 0, 1])
    return through_grid(b, x, max(2.0**exponent, FINEST_SCALE), exact=True)


def scale_of(b, x):
    """The step of a dequantised tensor."""
    node = next(node for node in b.nodes if x.name in node.output)
    return next(np.frombuffer(weight.raw_data, np.float32)[0] for weight in b.weights if weight.name == node.input[1])


def weights_and_bias(b, x, shape, axis):
    channels = shape[axis]
    largest = b.pick([1, 3, 15, 127])
    coarsest = 2.0 ** -math.ceil(math.log2(largest * math.sqrt(math.prod(shape) / channels)))
    scale = np.maximum(coarsest / b.numbers.choice([1, 2], channels if b.chance(0.5) else ()), FINEST_SCALE)
    steps = b.constant(b.numbers.integers(-largest, largest + 1, shape), np.int8)
    weights = b.hide(b.add("DequantizeLinear", steps, b.real(scale), axis=axis, exact=True))
    # A bias that is finer than the sum's steps shows whether it is rounded by itself.
    bias_scale = scale * scale_of(b, x) / b.pick([1, 1, 2, 4])
    bias_steps = b.numbers.integers(-200, 200, channels)
    if b.chance(0.3):
        return weights, b.real(bias_steps * bias_scale)
    bias = b.add("DequantizeLinear", b.constant(bias_steps, np.int32), b.real(bias_scale), axis=0, exact=True)
    return weights, b.hide(bias)


def conv(b, x):
    shape, attributes = windows.convolution_over(b, x)
    b.add("Conv", x, *weights_and_bias(b, x, shape, axis=0), exact=True, **attributes)


def dense(b, x):
    weights, bias = weights_and_bias(b, x, [x.shape[-1], b.between(1, 20)], axis=1)
    b.add("Add", b.add("MatMul", x, weights, exact=True), bias, exact=True)


def pool(b, x):
    window = [2] * (x.rank - 2)
    need(window and min(x.least_shape[2:]) >= 2)
    strides = [b.between(1, 2) for _ in window]
    b.add(b.pick(["AveragePool", "MaxPool"]), x, kernel_shape=window, strides=strides, exact=True)


def arithmetic(b, x):
    b.add(b.pick(["Add", "Sub", "Mul", "Max"]), x, requantised(b, b.twin(x)), exact=True)


def without_arithmetic(b, _):
    b.pick([movement.concat, movement.transpose, movement.strided_slice, elementwise.shared_chain])(b)


def exact_layer(b):
    x = b.operand()
    if x in b.inputs:
        x = requantised(b, x)
    first = len(b.live)
    b.pick([conv, conv, dense, dense, pool, arithmetic, arithmetic, without_arithmetic])(b, x)
    y = b.live[-1]
    if b.chance(0.3):
        y = b.add("Relu", y, exact=True)
    y = requantised(b, y)
    b.live[first:] = [y]
