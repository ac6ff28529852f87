"""Whether the outputs are as near to ONNX Runtime's as rounding explains."""

import numpy as np

from .tensor import NOISE

SHARE_OF_PEAK = 1e-4
SCALED_SHARE_OF_PEAK = 1e-3
LAYERS = {"Conv", "ConvTranspose", "MatMul", "Gemm"}


def allowed_error(graph, mode, output, peak):
    # Later samples read state that was rounded.
    if output.exact and not graph.kind.has_state:
        return 0
    if graph.kind.is_scaled:
        return SCALED_SHARE_OF_PEAK * peak
    if graph.kind.has_coarse_steps:
        margin = 3
    elif mode.target.precision != "q16":
        margin = 1
    elif graph.kind.has_state:
        margin = 16
    else:
        margin = 8
    return margin * max(output.slack, NOISE) + SHARE_OF_PEAK * peak


def problem_of_output(graph, mode, output, actual, expected):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if not output.is_float:
        wrong = np.count_nonzero(actual != expected)
        return f"differs in {wrong} of {expected.size} elements" if wrong else None
    numbers = ~np.isnan(expected)
    # In `fixed`, a NaN that reaches a layer spreads over its sample.
    if graph.kind.has_nans and mode.target.precision == "fixed" and graph.operators & LAYERS:
        numbers &= ~np.isnan(actual)
    misplaced = np.count_nonzero(np.isnan(actual) == numbers)
    if misplaced:
        return f"has lost or gained a NaN in {misplaced} of {expected.size} elements"
    # Equal infinities have no difference, and must not set the limit.
    differing = numbers & (actual != expected)
    error = np.abs(actual[differing] - expected[differing]).max(initial=0)
    peak = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    limit = allowed_error(graph, mode, output, peak)
    if error > limit:
        return f"is off by {error:.3g}, with a peak of {peak:.3g} and a limit of {limit:.3g}"
    return None


def problem_of(graph, mode, results):
    """What is wrong with the first output that is wrong, or None."""
    for output, actual, expected in zip(graph.outputs, results, graph.expected(), strict=True):
        if problem := problem_of_output(graph, mode, output, actual, expected):
            return f"{output.name} {problem}"
    return None
