"""Between NumPy's arrays and ONNX's raw data."""

import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import Error

Array = NDArray[Any]

# NumPy gives each of these a byte, and ONNX packs them.
_PACKED_BITS = {"int4": 4, "uint4": 4, "float4_e2m1fn": 4, "int2": 2, "uint2": 2}


def _dtype_named(name: str) -> np.dtype[Any]:
    try:
        return np.dtype(name)
    except TypeError:
        pass
    try:
        importlib.import_module("ml_dtypes")  # which teaches NumPy its names
        return np.dtype(name)
    except (ImportError, TypeError):
        raise Error(f"NumPy has no {name} of its own; pip install --upgrade ml_dtypes") from None


def as_input(values: ArrayLike, type_name: str) -> Array:
    """An array keeps its type. Python's own numbers and lists take the input's, unless that changes a whole number."""
    array = np.asarray(values)
    if hasattr(values, "dtype") or array.dtype.kind not in "biuf":
        return array
    converted = array.astype(_dtype_named(type_name))
    return converted if "float" in type_name or np.array_equal(converted, array) else array


def to_raw(values: Array) -> bytes:
    raw = (values if values.dtype.isnative else values.byteswap()).tobytes()
    if bits := _PACKED_BITS.get(values.dtype.name):
        rows = np.unpackbits(np.frombuffer(raw, np.uint8)[:, None], axis=1, count=bits, bitorder="little")
        return np.packbits(rows, bitorder="little").tobytes()
    return raw


def from_raw(raw: bytearray, type_name: str, shape: Sequence[int]) -> Array:
    elements: Array = np.frombuffer(raw, np.uint8)
    if bits := _PACKED_BITS.get(type_name):
        rows = np.unpackbits(elements, count=math.prod(shape) * bits, bitorder="little").reshape(-1, bits)
        elements = np.packbits(rows, axis=1, bitorder="little")
    return elements.view(_dtype_named(type_name)).reshape(shape)
