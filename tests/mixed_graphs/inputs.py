"""The inputs with which each kind of graph begins."""

import numpy as np

from .builder import INTEGERS, RANGED

LARGEST_EXTENT_BY_RANK = {2: 70, 3: 24, 4: 12, 5: 6}


def image_shape(b):
    return [1, b.pick([1, 3, 4, 8, 12, 16]), b.between(6, 28), b.between(6, 24)]


def any_shape(b):
    rank = b.pick([2, 3, 3, 4, 4, 4, 5])
    shape = [b.pick([1, 1, 2, 3])] + [b.between(1, LARGEST_EXTENT_BY_RANK[rank]) for _ in range(rank - 1)]
    if b.kind.has_range:
        shape[b.pick([0, rank - 1, b.between(0, rank - 1)])] = RANGED
    return shape


def add_floats(b, shape):
    for _ in range(b.pick([1, 1, 2])):
        b.input(shape)


def add_mixed(b, shape):
    if b.chance(0.3):
        b.input(shape[b.between(0, len(shape) - 1) :], b.pick([np.int32, np.int64, np.int8, np.uint8]))
    add_floats(b, shape)


def tensors(b):
    add_mixed(b, any_shape(b))


def images(b):
    add_mixed(b, image_shape(b))


def floats(b):
    add_floats(b, b.pick([image_shape, any_shape])(b))


def floats_with_nans(b):
    floats(b)
    for tensor in b.inputs:
        places = b.numbers.integers(0, tensor.values.size, b.between(1, 3))
        tensor.values.flat[places] = np.nan


def integers(b):
    shape = any_shape(b)
    first = b.input(shape, b.pick(INTEGERS))
    b.input(shape, b.pick([first.dtype, b.pick(INTEGERS)]))


def pixels(b):
    b.input(b.pick([image_shape, any_shape])(b), b.pick([np.uint8, np.int8]))


def data_and_state(b):
    shape = any_shape(b)
    for _ in range(b.between(2, 3)):
        b.input(shape)
