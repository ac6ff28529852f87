"""The operators that must pass a NaN on, although the instructions for a minimum and a maximum drop it."""

import numpy as np

from ..builder import need
from . import products, windows
from .elementwise import clip_bounds


def add_keeping_nans(b, op, *operands):
    y = b.add(op, *operands, exact=True)
    # ONNX's reference keeps every NaN, and ONNX Runtime stands in for it only where it does too.
    need(all(np.all(np.isnan(y.values) | ~np.isnan(operand.values)) for operand in operands))


def clamp(b):
    x = b.operand()
    op = b.pick(["Relu", "Relu", "Clip", "Min", "Max"])
    if op == "Relu":
        add_keeping_nans(b, op, x)
    elif op == "Clip":
        add_keeping_nans(b, op, x, *clip_bounds(b)[: b.between(1, 2)])
    else:
        add_keeping_nans(b, op, *b.shuffled([x, b.partner(x)]))


def clamped_layer(b):
    """The clamp is fused into the layer."""
    b.pick([windows.conv, products.matmul_by_weights, products.gemm])(b)
    y = b.live[-1]
    if b.chance(0.6):
        add_keeping_nans(b, "Relu", y)
    else:
        add_keeping_nans(b, "Clip", y, *clip_bounds(b))
    b.hide(y)


def arithmetic(b):
    x = b.operand()
    b.add(b.pick(["Add", "Sub", "Mul"]), *b.shuffled([x, b.partner(x)]))
