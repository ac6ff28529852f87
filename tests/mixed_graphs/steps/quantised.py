"""Layers between DequantizeLinear and QuantizeLinear, with any scales."""

import math

import numpy as np

from ..builder import need
from . import elementwise, movement, reductions, windows

OTHER_LAYERS = [
    windows.pool,
    windows.resize,
    elementwise.unary,
    elementwise.binary,
    elementwise.binary,
    elementwise.shared_chain,
    movement.concat,
    movement.transpose,
    movement.pad,
    movement.strided_slice,
    reductions.reduce,
    reductions.normalise,
]


def is_dequantised(b, x):
    return any(node.op_type == "DequantizeLinear" and node.output[0] == x.name for node in b.nodes)


def span_of(x):
    return min(x.values.min(), 0), max(x.values.max(), 0.1)


def through_grid(b, x, scale, exact=False):
    dtype = b.pick([np.int8, np.int8, np.uint8])
    zero = np.clip(round(-span_of(x)[0] / scale), 0, 255) + np.iinfo(dtype).min
    grid = b.real(scale), b.constant(zero, dtype)
    return b.add("DequantizeLinear", b.hide(b.add("QuantizeLinear", x, *grid)), *grid, exact=exact)


def requantised(b, x):
    low, high = span_of(x)
    scale = (high - low) / 255 * b.pick([1, 1, 0.6, 1.5])
    y = through_grid(b, x, scale)
    # A rounding may fall the other way.
    y.disturb(scale * b.numbers.choice([-1, 0, 0, 0, 0, 0, 1], y.shape))
    return y


def quantised_weights(b, shape, terms, axis):
    count = shape[axis] if b.chance(0.6) else ()
    scale = b.real(b.numbers.uniform(0.5, 1.5, count) / 70 / math.sqrt(terms))
    steps = b.constant(b.numbers.integers(-127, 128, shape), np.int8)
    return b.hide(b.add("DequantizeLinear", steps, scale, axis=axis))


def quantised_conv(b, x):
    shape, attributes = windows.convolution_over(b, x)
    bias = [b.weight(shape[:1])] if b.chance(0.7) else []
    b.add("Conv", x, quantised_weights(b, shape, math.prod(shape[1:]), axis=0), *bias, **attributes)


def quantised_matmul(b, x):
    terms = x.shape[-1]
    b.add("MatMul", x, quantised_weights(b, [terms, b.between(1, 20)], terms, axis=1))


def quantised_layer(b):
    x = b.operand()
    if not is_dequantised(b, x):
        x = requantised(b, x)
    first = len(b.live)
    if b.chance(0.5):
        b.pick(OTHER_LAYERS)(b)
    elif x.rank > 2 and b.chance(0.75):
        quantised_conv(b, x)
    else:
        quantised_matmul(b, x)
    y = b.live[-1]
    need(y.is_float)
    if b.chance(0.3):
        y = b.add("Relu", y, exact=True)
    y = requantised(b, y)
    b.live[first:] = [y]
