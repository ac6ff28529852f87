"""The generated functions of a float32 over their whole range, against numpy's in float64."""

import numpy as np
import product
import pytest
from helpers import nodes_model, saved

# Each function with its largest error in units in the last place: with an FPU, and in integers without one.
FUNCTIONS = {
    "Log": (np.log, 1.5, 1),
    "Softplus": (lambda x: np.logaddexp(x, 0), 3, 5),
    "Sin": (np.sin, 3, 1),
    "Cos": (np.cos, 3, 1),
    "Tan": (np.tan, 4, 3),
    "Atan": (np.arctan, 2, 3),
    "Asin": (np.arcsin, 4, 4),
    "Acos": (np.arccos, 4, 4),
    "Sinh": (np.sinh, 6, 12),
    "Cosh": (np.cosh, 4, 8),
    "Asinh": (np.arcsinh, 4, 4),
    "Acosh": (np.arccosh, 4, 4),
    "Atanh": (np.arctanh, 4, 4),
}
MARCHES = ["rv32imafc", "rv64gcv", "rv32imac"]
LIMITS = np.finfo(np.float32)
SIZES = [0, LIMITS.smallest_subnormal, LIMITS.tiny, 0.5, 1 - 2**-24, 1, 1 + 2**-23, 2, 3, 2**24 - 1, LIMITS.max, np.inf]
SPECIAL = np.float32([np.nan, *SIZES, *(-np.float64(size) for size in SIZES)])


def any_floats(random, count):
    return random.integers(0, 2**32, count, np.uint32).view(np.float32)


def arguments():
    random = np.random.default_rng(0)
    # Of all floats, the last is the nearest to a multiple of pi / 2.
    quarter_turns = [*(np.pi / 2 * random.integers(-50000, 50000, 2000)), 16367173 * 2.0**72]
    ordinary = [random.uniform(-limit, limit, 3000) for limit in (1, 6, 110)]
    return np.hstack([SPECIAL, any_floats(random, 6000), *map(np.float32, [quarter_turns, *ordinary])])


def largest_error(actual, exact):
    """What is zero, infinite or NaN must be just that, and a zero must have the right sign."""
    rounded = exact.astype(np.float32)
    special = ~np.isfinite(rounded) | (exact == 0)
    np.testing.assert_array_equal(actual[special], rounded[special])
    np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]))
    unit = 2.0 ** (np.frexp(np.maximum(np.abs(exact[~special]), LIMITS.tiny))[1] - 24)
    return np.max(np.abs(actual[~special] - exact[~special]) / unit)


@pytest.mark.parametrize("march", MARCHES)
def test_functions_of_one_argument(march):
    feeds = {"x": arguments()}
    model = nodes_model([f"{name}(x)" for name in FUNCTIONS], feeds)
    outputs = product.run(model, feeds, "--march", march, "--precision", "f32", "--standalone").outputs
    for (name, (function, with_fpu, without)), actual in zip(FUNCTIONS.items(), outputs, strict=True):
        with np.errstate(all="ignore"):
            error = largest_error(actual, function(feeds["x"].astype(np.float64)))
        assert error <= (without if march == "rv32imac" else with_fpu), name


@pytest.mark.parametrize("march", MARCHES)
def test_powers(march):
    random = np.random.default_rng(1)
    bases = np.hstack([np.abs(any_floats(random, 3000)), np.float32(random.uniform(0.5, 2, 6000))])
    with np.errstate(all="ignore"):
        # These exponents take the results all over the range of floats, and a little beyond it.
        exponents = random.uniform(-155, 135, bases.size) / np.log2(bases)
        pairs = [
            [grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL)],
            [bases, exponents],
            [-bases, np.round(exponents)],
            [any_floats(random, 1000), any_floats(random, 1000)],
        ]
        x, y = (np.hstack(column).astype(np.float32) for column in zip(*pairs, strict=True))
        exact = np.power(x.astype(np.float64), y.astype(np.float64))
    feeds = {"x": x, "y": y}
    options = ["--march", march, "--precision", "f32", "--standalone"]
    (actual,) = product.run(nodes_model(["Pow(x, y)"], feeds), feeds, *options).outputs
    with np.errstate(over="ignore"):
        assert largest_error(actual, exact) <= (6 if march == "rv32imac" else 3)


def test_functions_run_on_vectors(tmp_path):
    nodes = [*(f"{name}(x)" for name in FUNCTIONS), "Pow(x, x)"]
    model = saved(nodes_model(nodes, {"x": np.zeros(256, np.float32)}), tmp_path)
    product.report("compile", model, "--march", "rv64gcv", "--standalone", "--emit", "asm", "-o", tmp_path / "net.s")
    assert "fmadd.s" not in (tmp_path / "net.s").read_text()
