"""Convolutions, pools and Resize."""

import math

from ..builder import need

IMAGE_RANKS = (3, 4, 5)
MOST_WEIGHTS = 6000


def window_over(b, x, dilated=True):
    """The attributes of a window."""
    axes = x.rank - 2
    if b.chance(0.35):
        return {"kernel_shape": [3] * axes, "pads": [b.pick([0, 1, 1])] * 2 * axes}
    kernel = [b.between(1, 4) for _ in range(axes)]
    window = {"kernel_shape": kernel, "strides": [b.pick([1, 1, 2, 3]) for _ in kernel]}
    if dilated and b.chance(0.3):
        window["dilations"] = [b.between(1, 3) for _ in kernel]
    elif b.chance(0.2) and skips_nothing(window):
        return window | {"auto_pad": b.pick(["SAME_UPPER", "SAME_LOWER"])}
    return window | {"pads": [b.between(0, extent - 1) for extent in kernel * 2]}


def skips_nothing(window):
    strides = window.get("strides", [])
    return all(stride <= extent for stride, extent in zip(strides, window["kernel_shape"], strict=False))


def holds_window(x, window):
    if "auto_pad" in window:
        return True
    axes = x.rank - 2
    pads = window["pads"]
    dilations = window.get("dilations", [1] * axes)
    return all(
        x.least_shape[2 + axis] + pads[axis] + pads[axes + axis] > (extent - 1) * dilations[axis]
        for axis, extent in enumerate(window["kernel_shape"])
    )


def divisor_of(b, number):
    return b.pick([divisor for divisor in range(1, number + 1) if number % divisor == 0])


def convolution_over(b, x):
    """The shape of the weights, and the attributes."""
    need(x.rank in IMAGE_RANKS)
    channels = x.shape[1]
    window = window_over(b, x)
    group = b.pick([1, 1, channels, divisor_of(b, channels)])
    filters = b.pick([1, 2, 3, 5, 8, 16, 17, channels]) if group == 1 else b.pick([1, 1, 2, 3])
    shape = [group * filters, channels // group, *window["kernel_shape"]]
    need(math.prod(shape) < MOST_WEIGHTS and holds_window(x, window))
    return shape, window | {"group": group}


def conv(b, x=None):
    x = x or b.operand(ranks=IMAGE_RANKS)
    shape, attributes = convolution_over(b, x)
    bias = [b.weight(shape[:1])] if b.chance(0.7) else []
    return b.add("Conv", x, b.weight(shape, math.prod(shape[1:])), *bias, **attributes)


def conv_transpose(b):
    x = b.operand(ranks=IMAGE_RANKS)
    channels = x.shape[1]
    window = window_over(b, x)
    need("auto_pad" not in window)
    group = divisor_of(b, channels)
    filters = b.between(1, 4)
    window["output_padding"] = [b.between(0, stride - 1) for stride in window.get("strides", [1] * (x.rank - 2))]
    weights = b.weight([channels, filters, *window["kernel_shape"]], channels // group * 3)
    bias = [b.weight([group * filters])] if b.chance(0.5) else []
    b.add("ConvTranspose", x, weights, *bias, group=group, **window)


def conv_with_computed_weights(b):
    x = b.operand(ranks=(3, 4))
    b.add("Conv", x, b.operand(ranks=(x.rank,)), pads=[1] * 2 * (x.rank - 2))


def residual_block(b):
    x = b.operand(ranks=(3, 4))
    channels = x.shape[1]
    need(channels <= 24)
    axes = x.rank - 2
    extent = b.pick([1, 3, 3])
    y = x
    for _ in range(b.between(1, 2)):
        group = b.pick([1, channels])
        weights = b.weight([channels, channels // group] + [extent] * axes, channels // group * extent * extent)
        y = b.add("Conv", y, weights, group=group, pads=[extent // 2] * 2 * axes)
        if b.chance(0.4):
            y = b.add("Relu", y, exact=True)
    b.add(b.pick(["Add", "Add", "Sub"]), *b.shuffled([x, y]))


def pool(b):
    x = b.operand(ranks=IMAGE_RANKS)
    op = b.pick(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool", "GlobalAveragePool", "GlobalMaxPool"])
    if op.startswith("Global"):
        b.add(op, x)
        return
    window = window_over(b, x, dilated=op == "MaxPool")
    if op == "AveragePool" and b.chance(0.5):
        window["count_include_pad"] = 1
    elif op != "LpPool" and "pads" in window and b.chance(0.3):
        # ONNX's shape inference, unlike its operators, counts a last window that starts in the padding.
        window |= {"ceil_mode": 1, "pads": [0] * len(window["pads"])}
        need(skips_nothing(window))
    need(holds_window(x, window))
    b.add(op, x, exact=op == "MaxPool", **window)


def resize(b):
    x = b.operand(ranks=(3, 4))
    mode = b.pick(["nearest", "nearest", "linear"])
    scales = [1, 1]
    for axis in range(2, x.rank):
        halves = all(world.shape[axis] % 2 == 0 for world in x.worlds)
        scales.append(b.pick([1, 2, 2, 3, 0.5] if halves else [1, 2, 2, 3]))
    placings = ["asymmetric", "half_pixel"]
    if mode == "linear":
        placings.append("align_corners")
    b.add(
        "Resize",
        x,
        None,
        b.real(scales),
        mode=mode,
        coordinate_transformation_mode=b.pick(placings),
        nearest_mode=b.pick(["floor", "round_prefer_floor"]),
        exact=mode == "nearest",
    )
