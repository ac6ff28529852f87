"""The kinds of graph: how each begins, and how often it takes each step."""

from collections.abc import Callable
from dataclasses import dataclass

from . import inputs
from .steps import (
    control,
    decisions,
    elementwise,
    indexing,
    integers,
    movement,
    nans,
    powers_of_two,
    products,
    quantised,
    reductions,
    windows,
)


@dataclass(frozen=True)
class Kind:
    name: str
    add_inputs: Callable
    # Each step has its weight in the draw.
    steps: dict
    # This many of a cycle of seeds are of this kind.
    share: int = 1
    least_nodes: tuple = (3, 13)
    # This is the chance that a step reads the newest tensor, and not any.
    chaining: float = 0.6
    has_range: bool = False
    has_state: bool = False
    has_nans: bool = False
    # The inputs are scaled by a power of ten from 1e-9 to 1e9, and each tensor is judged against its own peak.
    is_scaled: bool = False
    has_extreme_integers: bool = False
    # A rounding that falls the other way moves a value by a whole step of int8.
    has_coarse_steps: bool = False


ALL_STEPS = {
    windows.conv: 5,
    windows.pool: 2,
    windows.residual_block: 2,
    windows.conv_transpose: 1,
    windows.conv_with_computed_weights: 1,
    windows.resize: 1,
    products.product: 4,
    products.einsum: 1,
    products.recurrent: 1,
    movement.transpose: 3,
    movement.reshape: 3,
    movement.strided_slice: 3,
    movement.concat: 3,
    movement.pad: 2,
    movement.split: 1,
    movement.repeat: 1,
    movement.rearrange: 1,
    indexing.gather: 2,
    indexing.indexed: 2,
    indexing.scatter_rows: 1,
    elementwise.unary: 4,
    elementwise.binary: 4,
    elementwise.several_readers: 2,
    elementwise.shared_chain: 0.5,
    reductions.reduce: 2,
    reductions.normalise: 2,
    reductions.running_sum: 0.5,
    decisions.decide: 2,
    decisions.cast: 2,
    decisions.choose: 1,
    integers.integer_arithmetic: 2,
    integers.layer_on_bytes: 1,
    control.control_flow: 1.5,
    control.through_sequence: 1.5,
}
IMAGE_STEPS = {
    windows.conv: 6,
    windows.residual_block: 2,
    windows.pool: 2,
    windows.resize: 1,
    windows.conv_transpose: 1,
    elementwise.unary: 2,
    elementwise.binary: 2,
    elementwise.several_readers: 1,
    movement.concat: 1,
    movement.pad: 1,
    movement.strided_slice: 1,
    movement.split: 1,
    reductions.normalise: 1,
}
INTEGER_STEPS = {
    integers.integer_arithmetic: 10,
    decisions.cast: 4,
    decisions.choose: 2,
    decisions.decide: 1,
    reductions.reduce: 1,
    indexing.gather: 1,
    movement.concat: 1,
    movement.strided_slice: 1,
    movement.transpose: 1,
    movement.pad: 1,
    movement.repeat: 1,
}
BYTE_STEPS = {integers.layer_on_bytes: 6, elementwise.unary: 1, movement.transpose: 1, windows.pool: 1}
QUANTISED_STEPS = {quantised.quantised_layer: 12, windows.conv: 1, movement.transpose: 1, elementwise.binary: 1}
NAN_STEPS = {
    nans.clamp: 5,
    nans.clamped_layer: 3,
    nans.arithmetic: 2,
    movement.transpose: 1,
    movement.concat: 1,
    movement.strided_slice: 1,
}

KINDS = [
    Kind("plain", inputs.tensors, ALL_STEPS, share=4),
    Kind("range", inputs.tensors, ALL_STEPS, share=3, has_range=True),
    Kind("image", inputs.images, IMAGE_STEPS, share=2, chaining=0.85),
    Kind("state", inputs.data_and_state, ALL_STEPS, has_state=True),
    Kind("integer", inputs.integers, INTEGER_STEPS, has_extreme_integers=True),
    Kind("bytes", inputs.pixels, BYTE_STEPS, least_nodes=(3, 8)),
    Kind("quantised", inputs.floats, QUANTISED_STEPS, least_nodes=(6, 26), has_coarse_steps=True),
    Kind("power_of_two", inputs.floats, {powers_of_two.exact_layer: 1}, least_nodes=(6, 26)),
    Kind("nan", inputs.floats_with_nans, NAN_STEPS, least_nodes=(2, 8), has_nans=True),
    Kind("scaled", inputs.tensors, ALL_STEPS, is_scaled=True),
    Kind("scaled_range", inputs.tensors, ALL_STEPS, has_range=True, is_scaled=True),
    Kind("scaled_image", inputs.images, IMAGE_STEPS, chaining=0.85, is_scaled=True),
]
CYCLE = [kind for kind in KINDS for _ in range(kind.share)]


def kind_of(seed):
    """The kinds take turns, so that a short range of seeds has them all."""
    return CYCLE[seed % len(CYCLE)]
