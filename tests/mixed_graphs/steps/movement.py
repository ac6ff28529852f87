"""Operators that move elements to places that are known at compile time."""

import math

from ..builder import ANY_TYPE, need

END = 2**62


def transpose(b):
    x = b.operand(ANY_TYPE, range(2, 6))
    b.add("Transpose", x, perm=b.shuffled(range(x.rank)), exact=True)


def flatten(b):
    x = b.operand(ANY_TYPE)
    b.add("Flatten", x, axis=b.between(0, x.rank), exact=True)


def unsqueeze(b):
    x = b.operand(ANY_TYPE)
    b.add("Unsqueeze", x, b.ints([b.between(0, x.rank)]), exact=True)


def squeeze(b):
    x = b.operand(ANY_TYPE)
    b.add("Squeeze", x, b.ints([b.axis(x)]), exact=True)


def regroup(b):
    x = b.operand(ANY_TYPE)
    kept = b.between(0, x.rank - 1)
    rest = math.gcd(*(math.prod(world.shape[kept:]) for world in x.worlds))
    factors = []
    for _ in range(b.between(0, 3)):
        factors.append(b.pick([factor for factor in range(1, min(rest, 40) + 1) if rest % factor == 0]))
        rest //= factors[-1]
    factors.insert(b.between(0, len(factors)), -1)
    b.add("Reshape", x, b.ints([0] * kept + factors), exact=True)


def reshape(b):
    b.pick([flatten, unsqueeze, squeeze, regroup, regroup, regroup])(b)


def strided_slice(b):
    x = b.operand(ANY_TYPE)
    axes = b.random.sample(range(x.rank), b.between(1, min(x.rank, 2)))
    steps = [b.pick([1, 1, 1, 2, 3, -1, -1, -2]) for _ in axes]
    starts = []
    ends = []
    for axis, step in zip(axes, steps, strict=True):
        extent = x.shape[axis]
        if step > 0:
            starts.append(b.pick([0, b.between(0, extent // 2), -b.between(1, extent)]))
            ends.append(b.pick([END, END, -1, b.between(extent // 2, extent + 1)]))
        else:
            starts.append(b.pick([-1, -2, extent + 3]))
            ends.append(b.pick([-END, -END, 0, 1]))
    b.add("Slice", x, b.ints(starts), b.ints(ends), b.ints(axes), b.ints(steps), exact=True)


def concat(b):
    x = b.operand(ANY_TYPE)
    axis = b.between(0, x.rank - 1)

    def cross_section(tensor):
        return tensor.dtype, tensor.rank, tensor.shape[:axis], tensor.shape[axis + 1 :]

    fitting = [tensor for tensor in b.live if cross_section(tensor) == cross_section(x)]
    parts = [x] + [b.pick(fitting) for _ in range(b.between(1, 2))]
    b.add("Concat", *b.shuffled(parts), axis=axis, exact=True)


def split(b):
    x = b.operand(ANY_TYPE)
    axis = b.axis(x)
    need(x.shape[axis] > 1)
    first = b.between(1, x.shape[axis] - 1)
    parts = b.add("Split", x, b.ints([first, x.shape[axis] - first]), axis=axis, results=2, exact=True)
    if b.chance(0.3):
        b.add("Concat", *reversed(parts), axis=axis, exact=True)


def pad(b):
    x = b.operand("fi")
    mode = b.pick(["constant", "constant", "reflect", "edge", "wrap"])
    pads = [b.between(0, min(2, extent - 1)) if b.chance(0.4) else 0 for extent in x.least_shape * 2]
    value = []
    if mode == "constant" and b.chance(0.2):
        pads[b.between(0, len(pads) - 1)] = -1
    if mode == "constant" and b.chance(0.5):
        value.append(b.constant(b.pick([0, 1.5, -2]), x.dtype))
    b.add("Pad", x, b.ints(pads), *value, mode=mode, exact=True)


def tile(b):
    x = b.operand(ANY_TYPE)
    b.add("Tile", x, b.ints([b.pick([1, 1, 2, 3]) for _ in x.shape]), exact=True)


def expand(b):
    x = b.operand(ANY_TYPE)
    shape = [2] * b.between(0, 1) + [b.between(1, 4) if extent == 1 else 1 for extent in x.shape]
    b.add("Expand", x, b.ints(shape), exact=True)


def expand_like(b):
    x = b.operand(ANY_TYPE)
    b.add("Expand", x, b.add("Shape", b.operand(ANY_TYPE)), exact=True)


def repeat(b):
    b.pick([tile, expand, expand_like])(b)


def depth_to_space(b):
    b.add("DepthToSpace", b.operand(ranks=(4,)), blocksize=2, mode=b.pick(["DCR", "CRD"]), exact=True)


def space_to_depth(b):
    b.add("SpaceToDepth", b.operand(ranks=(4,)), blocksize=2, exact=True)


def triangle(b):
    b.add("Trilu", b.operand(ranks=(2, 3, 4)), b.ints(b.between(-2, 2)), upper=b.between(0, 1), exact=True)


def rearrange(b):
    b.pick([depth_to_space, space_to_depth, triangle])(b)
