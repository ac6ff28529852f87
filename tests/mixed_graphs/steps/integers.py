"""Arithmetic on integers, and layers that read bytes."""

import numpy as np
from onnx import TensorProto

from ..builder import need
from .windows import conv, convolution_over


def integer_unary(b):
    b.add(b.pick(["BitwiseNot", "Neg", "Abs"]), b.operand("iu"))


def integer_binary(b):
    x = b.operand("iu")
    op = b.pick(["Add", "Sub", "Mul", "Mul", "Min", "Max", "BitwiseAnd", "BitwiseXor", "BitwiseOr"])
    other = b.partner(x)
    result = b.add(op, *b.shuffled([x, other]))
    if op in ("Min", "Max"):
        # ONNX Runtime 1.26 gives Max(4294967295, 58) = 58 in int64, so NumPy must agree with it.
        extreme = np.minimum if op == "Min" else np.maximum
        need(np.array_equal(result.values, extreme(x.values, other.values)))


def shift(b):
    x = b.operand("u")
    bits = b.constant(b.between(0, 8 * x.dtype.itemsize - 1), x.dtype)
    b.add("BitShift", x, bits, direction=b.pick(["LEFT", "RIGHT"]))


def division(b):
    x = b.operand("iu")
    divisors = [2, 3, 7, 16, np.iinfo(x.dtype).max]
    if x.dtype.kind == "i":
        divisors += [-3, -4]
    b.add(b.pick(["Div", "Mod"]), x, b.constant(b.pick(divisors), x.dtype))


def integer_arithmetic(b):
    b.pick([integer_binary] * 9 + [integer_unary] * 3 + [division] * 2 + [shift])(b)


def bytes_operand(b, ranks, element=TensorProto.UINT8):
    return b.add("Cast", b.operand("iub", ranks), to=element)


def random_bytes(b, shape=()):
    return b.constant(b.numbers.integers(0, 256, shape), np.uint8)


def conv_integer(b):
    x = bytes_operand(b, (3, 4))
    axes = x.rank - 2
    weights = random_bytes(b, [b.between(1, 9), x.shape[1]] + [3] * axes)
    b.add("ConvInteger", x, weights, random_bytes(b), random_bytes(b), pads=[1] * 2 * axes)


def matmul_integer(b):
    x = bytes_operand(b, (2, 3, 4))
    b.add("MatMulInteger", x, random_bytes(b, [x.shape[-1], 5]), random_bytes(b))


def layer_on_pixels(b):
    floats = b.add("Cast", bytes_operand(b, (2, 3, 4)), to=TensorProto.FLOAT, exact=True)
    pixels = b.add("Div", floats, b.real(255))
    if pixels.rank > 2:
        conv(b, pixels)
    else:
        b.add("MatMul", pixels, b.weight([pixels.shape[-1], 4], pixels.shape[-1]))


def tiny_weights_on_bytes(b):
    """The layer reads whole numbers, and yet no grid of 256 steps holds its weights.

    Its large weights meet only zeros, so the tiny ones make the whole result.
    """
    x = bytes_operand(b, (2, 3, 4), b.pick([TensorProto.UINT8, TensorProto.INT8]))
    convolves = x.rank > 2 and b.chance(0.5)
    axis = 1 if convolves else x.rank - 1
    terms = x.shape[axis]
    need(terms > 1 and not x.has_range(axis))
    mask = np.full([terms] + [1] * (x.rank - 1 - axis), -1).astype(x.dtype)
    mask[0] = 0
    floats = b.add("Cast", b.add("BitwiseAnd", x, b.constant(mask)), to=TensorProto.FLOAT, exact=True)
    large = b.pick([16, 256, 4096])
    if convolves:
        shape, attributes = convolution_over(b, floats)
        need(attributes["group"] == 1)
        weights = b.numbers.integers(-8, 16, shape) / 4096
        weights[:, 0] = large
        b.add("Conv", floats, b.real(weights), **attributes)
    else:
        weights = b.numbers.integers(-8, 16, [terms, b.between(1, 9)]) / 4096
        weights[0] = large
        b.add("MatMul", floats, b.real(weights))


def layer_on_bytes(b):
    b.pick([conv_integer, matmul_integer, layer_on_pixels, tiny_weights_on_bytes, tiny_weights_on_bytes])(b)
