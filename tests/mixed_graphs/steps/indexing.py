"""Gathers and scatters, at constant indices and at those that the graph computes."""

from onnx import TensorProto

from ..builder import ANY_TYPE

RANKS = (2, 3, 4)


def gather_at_constants(b):
    x = b.operand(ANY_TYPE)
    axis = b.axis(x)
    extent = x.least_shape[axis]
    indices = b.numbers.integers(-extent, extent, b.pick([[], [1], [3], [extent], [2, 2]]))
    b.add("Gather", x, b.ints(indices), axis=axis, exact=True)


def gather_at_data(b):
    x = b.operand(ANY_TYPE)
    axis = b.axis(x)
    wide = b.add("Cast", b.operand("iub", (1, 2)), to=TensorProto.INT64)
    b.add("Gather", x, b.add("Mod", wide, b.ints(x.least_shape[axis])), axis=axis, exact=True)


def gather_elements(b):
    x = b.operand(ANY_TYPE)
    axis = b.axis(x)
    extent = x.least_shape[axis]
    shape = x.shape
    shape[axis] = b.between(1, 4)
    b.add("GatherElements", x, b.ints(b.numbers.integers(-extent, extent, shape)), axis=axis, exact=True)


def gather(b):
    b.pick([gather_at_constants, gather_at_constants, gather_at_data, gather_elements])(b)


def scatter_rows(b):
    x = b.operand()
    extent = x.least_shape[0]
    rows = b.random.sample(range(extent), b.between(1, extent))
    updates = b.add("Gather", b.twin(x), b.ints(rows[::-1]), exact=True)
    places = b.ints([[row] for row in rows])
    b.add("ScatterND", x, places, updates, reduction=b.pick(["none", "add", "max"]), exact=True)


def scatter_with_repeats(b):
    x = b.operand(ranks=RANKS)
    axis = b.axis(x)
    extent = x.least_shape[axis]
    indices = b.ints(b.numbers.integers(-extent, extent, x.shape))
    b.add("ScatterElements", x, indices, x, axis=axis, reduction=b.pick(["add", "max", "min"]), exact=True)


def gather_at_best(b):
    x = b.operand(ranks=RANKS)
    axis = b.axis(x)
    best = b.add("ArgMax", x, axis=axis, decides=True)
    b.add("GatherElements", b.add("Neg", x, exact=True), best, axis=axis, exact=True)


def gather_above_threshold(b):
    x = b.operand(ranks=RANKS)
    places = b.add("NonZero", b.add("Greater", x, b.real(0.2), decides=True))
    b.add("GatherND", x, b.add("Transpose", places), exact=True)


def reverse_sequence(b):
    x = b.operand(ranks=RANKS)
    lengths = b.ints(b.numbers.integers(1, x.least_shape[0] + 1, x.shape[1]))
    b.add("ReverseSequence", x, lengths, time_axis=0, batch_axis=1, exact=True)


def one_hot(b):
    x = b.operand(ranks=RANKS)
    axis = b.axis(x)
    least = b.add("ArgMin", x, axis=axis, keepdims=0, decides=True)
    b.add("OneHot", least, b.ints(x.shape[axis]), b.real([-1, 2]), axis=b.axis(x), exact=True)


def indexed(b):
    b.pick([scatter_with_repeats, gather_at_best, gather_above_threshold, reverse_sequence, one_hot])(b)
